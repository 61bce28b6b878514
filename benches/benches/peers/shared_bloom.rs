//! Two threads adding new ids to one filter that is sized for 1% when full.

use std::time::{Duration, Instant};

use cohortkit_benches::Group;
use cohortkit_bloom::AtomicBloom;
use cohortkit_core::hash_id;
use criterion::Criterion;
use fastbloom::AtomicBloomFilter;

const THREADS: u64 = 2;

/// Ids in one call.
const BATCH: u64 = 10_000;

pub fn run(criterion: &mut Criterion) {
    for (capacity, label) in [(1_000_000, "1M"), (20_000_000, "20M")] {
        let name = format!("shared-bloom/{label}");
        let group = &mut cohortkit_benches::group(criterion, name, capacity);
        let ours = || AtomicBloom::new(capacity, 0.01).unwrap();
        bench(group, "cohortkit/batches", capacity, ours, |filter, ids| filter.insert_each(ids));
        bench(group, "cohortkit/singly", capacity, ours, |filter, ids| {
            ids.iter().map(|id| filter.insert(id)).collect()
        });
        // The peer takes a hash, and gets ours.
        let peer = || AtomicBloomFilter::with_false_pos(0.01).expected_items(capacity as usize);
        bench(group, "fastbloom", capacity, peer, |filter, ids| {
            ids.iter().map(|&id| !filter.insert_hash(hash_id(id))).collect()
        });
    }
}

/// Each iteration fills a new filter.
fn bench<F: Sync>(
    group: &mut Group,
    name: &str,
    capacity: u64,
    new: impl Fn() -> F,
    add: impl Fn(&F, &[u64]) -> Vec<bool> + Sync,
) {
    let count_called_old = |filter: &F, thread: u64| -> usize {
        let firsts = (thread * BATCH..capacity).step_by((THREADS * BATCH) as usize);
        let marks = firsts.map(|first| add(filter, &Vec::from_iter(first..first + BATCH)));
        marks.map(|are_new| are_new.iter().filter(|&&is_new| !is_new).count()).sum()
    };
    let fill = || -> Duration {
        let filter = &new();
        let began = Instant::now();
        let called_old: usize = std::thread::scope(|scope| {
            let spawn = |thread| scope.spawn(move || count_called_old(filter, thread));
            let threads = Vec::from_iter((0..THREADS).map(spawn));
            threads.into_iter().map(|thread| thread.join().unwrap()).sum()
        });
        let time = began.elapsed();
        let forgets = add(filter, &Vec::from_iter(0..THREADS * BATCH)).contains(&true);
        assert!((called_old as u64) < capacity / 100 && !forgets, "{name} is wrong");
        time
    };
    group.bench_function(name, |bencher| {
        bencher.iter_custom(|iterations| (0..iterations).map(|_| fill()).sum());
    });
}
