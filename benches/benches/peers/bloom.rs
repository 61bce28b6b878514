//! Test-and-add of new ids into a filter that is sized for 1% when full.

use std::time::{Duration, Instant};

use cohortkit_benches::Group;
use cohortkit_bloom::{Bloom, Cohort};
use cohortkit_core::hash_id;
use criterion::Criterion;

/// Ids in an iteration.
const BATCH: u64 = 10_000;

pub fn run(criterion: &mut Criterion) {
    for (capacity, label) in [(10_000, "10k"), (1_000_000, "1M"), (200_000_000, "200M")] {
        let group = &mut cohortkit_benches::group(criterion, format!("bloom/{label}"), BATCH);
        let ours = || Bloom::new(capacity, 0.01).unwrap();
        bench(group, "cohortkit", capacity, ours, |filter, ids| filter.test_and_add(ids).unwrap());
        // The peers take a hash, and get ours. Eleven bits an id is the least that gives this one 1%.
        let sbbf = || sbbf_rs_safe::Filter::new(11, capacity as usize);
        bench(group, "sbbf-rs-safe", capacity, sbbf, |filter, ids| {
            ids.iter().map(|&id| !filter.insert_hash(hash_id(id))).collect()
        });
        let fast =
            || fastbloom::BloomFilter::with_false_pos(0.01).expected_items(capacity as usize);
        bench(group, "fastbloom", capacity, fast, |filter, ids| {
            ids.iter().map(|&id| !filter.insert_hash(hash_id(id))).collect()
        });
    }
}

fn bench<F>(
    group: &mut Group,
    name: &str,
    capacity: u64,
    new: impl Fn() -> F,
    add: impl Fn(&mut F, &[u64]) -> Vec<bool>,
) {
    // The first hundredth goes in untimed, so that no library is charged for its page faults.
    let first = capacity / 100 / BATCH * BATCH;
    let start = || {
        let mut filter = new();
        add(&mut filter, &Vec::from_iter(0..first));
        (filter, first)
    };
    let mut state = None;
    group.bench_function(name, |bencher| {
        bencher.iter_custom(|iterations| {
            let mut time = Duration::ZERO;
            for _ in 0..iterations {
                state.take_if(|(_, next)| *next >= capacity);
                let (filter, next) = state.get_or_insert_with(start);
                let ids = Vec::from_iter(*next..*next + BATCH);
                *next += BATCH;
                let began = Instant::now();
                let are_new = add(filter, &ids);
                time += began.elapsed();
                let called_old = are_new.iter().filter(|&&is_new| !is_new).count();
                assert!(
                    called_old < ids.len() / 50 && add(filter, &ids[..8]) == [false; 8],
                    "{name} is wrong"
                );
            }
            time
        });
    });
}
