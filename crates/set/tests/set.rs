//! The set against the oracle.

use cohortkit_set::IdSet;
use cohortkit_testkit::{check_cohort, check_fixture};

#[test]
fn conforms() {
    check_cohort(&IdSet::new());
}

#[test]
fn opens_version_1() {
    check_fixture(include_bytes!("fixtures/v1.bin"), IdSet::new(), [0, 7, 1 << 40, u64::MAX]);
}

#[test]
#[cfg(feature = "serde")]
fn survives_serde() {
    cohortkit_testkit::check_serde(IdSet::new());
}
