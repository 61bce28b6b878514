//! Theta against the oracle, against theory, and against the library's own intersection.

use cohortkit_testkit::{Accuracy, Overlap, check_cohort, check_fixture};
use cohortkit_theta::{Cohort, Error, Theta};

#[test]
fn conforms() {
    check_cohort(&Theta::new(256).unwrap());
    check_cohort(&Theta::default());
}

#[test]
fn takes_keys_as_they_are() {
    cohortkit_testkit::check_keys(&Theta::default());
}

#[test]
fn opens_version_1() {
    check_fixture(include_bytes!("fixtures/v1.bin"), Theta::new(64).unwrap(), 0..5000);
}

#[test]
fn counts_are_unbiased_and_as_precise_as_theory_says() {
    for members in [256, 300, 2000, 20_000] {
        let accuracy = Accuracy::of_count(&Theta::new(256).unwrap(), members, 1000);
        assert!(accuracy.assert_honest().error <= 1.1 / 16.0 * members as f64, "{accuracy:?}");
        assert!(accuracy.margin <= 2.3 * accuracy.error, "needlessly wide: {accuracy:?}");
    }
}

#[test]
fn overlaps_are_unbiased_and_are_the_librarys() {
    let overlap = |a: &Theta, b: &Theta| {
        let (overlap, mut built) = (a.overlap(b).unwrap(), a.clone());
        built.intersect_with(b).unwrap();
        assert_eq!(overlap, built.count().within(a.count(), b.count()));
        overlap
    };
    for (a, b, both) in [(100, 2000, 30), (5000, 5000, 0), (5000, 5000, 2500), (4000, 25_000, 400)]
    {
        let sizes = Overlap { a, b, both };
        Accuracy::of_overlap(&Theta::new(256).unwrap(), sizes, 300, overlap).assert_honest();
    }
}

#[test]
fn bad_or_unlike_sizes_are_errors() {
    assert!([0, 8, 1000, 1 << 27].into_iter().all(|k| Theta::new(k).is_err()));
    let (mut a, b) = (Theta::new(16).unwrap(), Theta::default());
    assert!(matches!(a.union_with(&b), Err(Error::Mismatch { .. })));
    assert!(a.overlap(&b).is_err() && a.intersect_with(&b).is_err());
}

#[test]
#[cfg(feature = "serde")]
fn survives_serde() {
    cohortkit_testkit::check_serde(Theta::default());
}
