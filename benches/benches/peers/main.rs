//! Our kernels head to head with the fastest libraries, on one thread unless a filter is shared.
//! Each checks its answer.

mod bloom;
mod hll;
mod matrix;
mod shared_bloom;

use std::time::Duration;

use cohortkit_benches::criterion;

fn main() {
    let mut criterion = criterion(Duration::from_secs(2));
    matrix::run(&mut criterion);
    bloom::run(&mut criterion);
    shared_bloom::run(&mut criterion);
    hll::run(&mut criterion);
    criterion.final_summary();
}
