//! Our kernels head to head with the fastest libraries, on one thread. Each checks its answer.
//!
//! A benchmark is named `WORK/LIBRARY`, perhaps with a variant after it.

mod bloom;
mod hll;
mod matrix;

use std::time::Duration;

use criterion::{BenchmarkGroup, Criterion, SamplingMode, Throughput, measurement::WallTime};

type Group<'a> = BenchmarkGroup<'a, WallTime>;

/// A group whose iterations each handle this many items.
fn group(criterion: &mut Criterion, work: String, items: u64) -> Group<'_> {
    let mut group = criterion.benchmark_group(work);
    group.sampling_mode(SamplingMode::Flat).throughput(Throughput::Elements(items));
    group
}

fn main() {
    let mut criterion = Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(300))
        .measurement_time(Duration::from_secs(2))
        .configure_from_args();
    matrix::run(&mut criterion);
    bloom::run(&mut criterion);
    hll::run(&mut criterion);
    criterion.final_summary();
}
