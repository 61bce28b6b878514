#![doc = include_str!("../README.md")]

mod accuracy;
mod encoding;
mod exact;
mod keys;
mod operations;
mod servers;
mod store;

use std::{collections::BTreeSet, fmt::Debug, path::PathBuf};

pub use accuracy::{Accuracy, Overlap};
use cohortkit_core::{Cohort, Estimate, MemoryStore, Operation};
pub use encoding::{check_fixture, check_serde, check_usable};
pub use exact::shapes;
use fearless_simd::Level;
pub use keys::{RELEASED_KEYS, check_keys, released_sketch};
pub use operations::{Step, check_steps};
use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed, TestRunner},
};
pub use servers::{RedisCluster, RedisServer, free_port, wait_until};
pub use store::check_store;

/// The conformance suite. `empty` carries the parameters to test; a sketch should be small enough
/// that a few thousand ids take it past any exact form.
///
/// # Panics
/// With the smallest failing case, if the backend does not conform.
pub fn check_cohort<C: Cohort>(empty: &C) {
    operations::check(empty);
    encoding::check_damage(empty);
    if C::CAPABILITIES.exact && Operation::ALL.iter().all(|&it| C::CAPABILITIES.supports(it)) {
        exact::check(empty);
    }
    check_store(|| {
        let empty = empty.clone();
        Box::new(MemoryStore::new(move || Ok(empty.clone())))
    });
}

/// Runs a property on `cases` inputs that are the same in every run.
pub fn for_all<T: Debug>(cases: u32, inputs: impl Strategy<Value = T>, property: impl Fn(T)) {
    let config = Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    };
    let outcome = TestRunner::new(config).run(&inputs, |input| {
        property(input);
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
}

/// An endless, repeatable stream of distinct random integers.
pub fn random(seed: u64) -> impl Iterator<Item = u64> {
    (0_u64..).map(move |n| xxhash_rust::xxh3::xxh3_64(&(seed << 40 ^ n).to_le_bytes()))
}

/// Every SIMD level that this CPU has.
pub fn simd_levels() -> Vec<Level> {
    let best = Level::new();
    #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
    let levels = [
        best.as_sse2().map(Level::Sse2),
        best.as_sse4_2().map(Level::Sse4_2),
        best.as_avx2().map(Level::Avx2),
        best.as_avx512().map(Level::Avx512),
    ];
    #[cfg(not(any(target_arch = "x86", target_arch = "x86_64")))]
    let levels = [Some(best)];
    levels.into_iter().flatten().collect()
}

/// A public data file, in the folder that `COHORTKIT_DATASETS` names.
///
/// # Panics
/// If it is not there.
pub fn dataset(name: &str) -> PathBuf {
    let folder = std::env::var_os("COHORTKIT_DATASETS").expect("COHORTKIT_DATASETS is not set");
    let path = PathBuf::from(folder).join(name);
    assert!(path.is_file(), "{} does not exist", path.display());
    path
}

/// What a set should hold.
type Oracle = BTreeSet<u64>;

/// Batches that are small or large, with repeats, runs, block edges and ids past 32 bits.
fn batches() -> impl Strategy<Value = Vec<u64>> {
    let base = prop::sample::select(vec![0, 16_000, 65_000, (1 << 32) - 500, u64::MAX - 4000]);
    let edges = prop::sample::select(vec![0, 1, 16_383, 16_384, 1 << 32, (1 << 32) + 1, u64::MAX]);
    prop_oneof![
        prop::collection::vec(prop_oneof![edges, 0..40_u64, any::<u64>()], 0..20),
        (base.clone(), 0..2000_u64, 0..2000_u64)
            .prop_map(|(base, skip, len)| (base + skip..base + skip + len).collect()),
        (base, 0..1000_u64, 0..2500_usize).prop_map(|(base, seed, len)| random(seed)
            .take(len)
            .map(|n| base + n % 4000)
            .collect()),
    ]
}

/// An exact backend must be right. A sketch's interval misses one time in twenty by design, so
/// here it must only be well formed and near; [`Accuracy`] holds it to its stated coverage.
#[track_caller]
fn assert_count(estimate: Estimate, truth: usize, exact: bool) {
    if exact {
        return assert_eq!(estimate, Estimate::exact(truth as u64));
    }
    let Estimate { value, low, high } = estimate;
    assert!(0.0 <= low && low <= value && value <= high && high.is_finite(), "{estimate:?}");
    let slack = 1.5 * (high - low) + 2.0;
    assert!(
        (low - slack..=high + slack).contains(&(truth as f64)),
        "{estimate:?} is far from {truth}"
    );
}
