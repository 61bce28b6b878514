//! Our kernels head to head with the fastest libraries, on one thread. Each checks its answer.

mod bloom;
mod hll;
mod matrix;

use std::time::Duration;

use cohortkit_benches::criterion;

fn main() {
    let mut criterion = criterion(Duration::from_secs(2));
    matrix::run(&mut criterion);
    bloom::run(&mut criterion);
    hll::run(&mut criterion);
    criterion.final_summary();
}
