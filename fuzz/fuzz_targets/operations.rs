//! Sequences of operations on two cohorts, beside the oracle.
#![no_main]

use cohortkit_core::Cohort;
use cohortkit_fuzz::{Backend, Batch, Check};
use cohortkit_testkit::{Step, check_steps};

const MAX_STEPS: usize = 12;

struct Sequence(Vec<(u8, Batch)>, Batch);

impl Check for Sequence {
    fn run<C: Cohort>(self, empty: C) {
        let step = |(kind, batch): &(u8, Batch)| match kind % 9 {
            0 => Step::Insert(batch.ids()),
            1 => Step::TestAndAdd(batch.ids()),
            2 => Step::Remove(batch.ids()),
            3 => Step::Union,
            4 => Step::Intersect,
            5 => Step::Subtract,
            6 => Step::Compact,
            7 => Step::Reload,
            _ => Step::Swap,
        };
        check_steps(&empty, self.0.iter().take(MAX_STEPS).map(step), &self.1.ids());
    }
}

libfuzzer_sys::fuzz_target!(|input: (Backend, Batch, Vec<(u8, Batch)>)| {
    let (backend, probes, steps) = input;
    backend.check(Sequence(steps, probes));
});
