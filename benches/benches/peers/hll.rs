//! HyperLogLog with 2^14 registers: inserting, and counting the union of two full sketches.

use cohortkit_benches::peers::{Counter, PlusPlus};
use cohortkit_hll::Hll;
use criterion::Criterion;
use datasketches::hll::HllSketch;
use foldhash::quality::FixedState;
use hyperloglogplus::{HyperLogLog, HyperLogLogPF};

const IDS: usize = 3_000_000;

pub fn run(criterion: &mut Criterion) {
    let ids = Vec::from_iter(0..IDS as u64);
    bench::<Hll>(criterion, &ids);
    bench::<PlusPlus>(criterion, &ids);
    bench::<HllSketch>(criterion, &ids);

    // The same library's plain sketch has no small form, and may insert faster for that.
    let plain = || {
        let mut sketch = HyperLogLogPF::<u64, _>::new(14, FixedState::default()).unwrap();
        ids.iter().for_each(|id| sketch.insert(id));
        sketch
    };
    cohortkit_benches::group(criterion, "hll/insert".into(), IDS as u64).bench_function(
        "hyperloglogplus/plain",
        |bencher| {
            assert_near(plain().count());
            bencher.iter(plain);
        },
    );
}

fn bench<S: Counter>(criterion: &mut Criterion, ids: &[u64]) {
    cohortkit_benches::group(criterion, "hll/insert".into(), IDS as u64).bench_function(
        S::NAME,
        |bencher| {
            assert_near(S::of(ids).size());
            bencher.iter(|| S::of(ids));
        },
    );
    cohortkit_benches::group(criterion, "hll/union".into(), 1).bench_function(S::NAME, |bencher| {
        let (a, b) = (S::of(&ids[..IDS * 2 / 3]), S::of(&ids[IDS / 3..]));
        assert_near(a.in_either(&b));
        bencher.iter(|| std::hint::black_box(&a).in_either(&b));
    });
}

#[track_caller]
fn assert_near(count: f64) {
    assert!((count / IDS as f64 - 1.0).abs() < 0.03, "{count} is wrong");
}
