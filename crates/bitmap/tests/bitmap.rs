//! The bitmap against the oracle. The kernels' own tests are beside them.

use cohortkit_bitmap::{Bitmap, Cohort};
use cohortkit_testkit::{check_cohort, check_fixture, random};

#[test]
fn conforms() {
    check_cohort(&Bitmap::new());
}

#[test]
fn acts_as_a_standard_set() {
    cohortkit_testkit::check_set_api!(Bitmap);
}

#[test]
fn opens_version_1() {
    check_fixture(include_bytes!("fixtures/v1.bin"), Bitmap::new(), [0, 7, 1 << 40, u64::MAX]);
}

#[test]
fn distant_ids_take_kilobytes() {
    let mut bitmap = Bitmap::from_iter([1, 10_204_510_554_222_024]);
    assert_eq!((bitmap.len(), bitmap.bytes() / 1000), (2, 4));
    assert!(bitmap.remove(1) && !bitmap.remove(1) && bitmap.insert(1) && !bitmap.insert(1));
}

#[test]
fn many_scattered_ids_with_repeats_stay_distinct_and_ordered() {
    let mut ids: Vec<u64> = random(1).take(20_000).collect();
    let mut bitmap = Bitmap::new();
    let are_new = bitmap.test_and_add(&ids.repeat(2)).unwrap();
    assert_eq!(are_new, [vec![true; ids.len()], vec![false; ids.len()]].concat());
    ids.sort_unstable();
    assert_eq!(bitmap.members().unwrap(), ids);
}

#[test]
#[cfg(feature = "serde")]
fn survives_serde() {
    cohortkit_testkit::check_serde(Bitmap::new());
}
