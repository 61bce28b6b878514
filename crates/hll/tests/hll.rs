//! HyperLogLog against the oracle, against theory, and beside another implementation.

use std::hash::{BuildHasherDefault, DefaultHasher};

use cohortkit_hll::{Cohort, Error, Estimate, Hll, Row};
use cohortkit_testkit::{Accuracy, Overlap, check_cohort, check_fixture};
use hyperloglogplus::{HyperLogLog, HyperLogLogPlus};

fn sketch(precision: u8, ids: impl Iterator<Item = u64>) -> Hll {
    let mut sketch = Hll::new(precision).unwrap();
    sketch.insert_many(&Vec::from_iter(ids));
    sketch
}

fn joint(a: &Hll, b: &Hll) -> Estimate {
    a.overlap(b).unwrap()
}

#[test]
fn conforms() {
    for precision in [7, 11, 14] {
        check_cohort(&Hll::new(precision).unwrap());
    }
}

#[test]
fn takes_keys_as_they_are() {
    cohortkit_testkit::check_keys(&Hll::default());
}

#[test]
fn opens_version_1() {
    check_fixture(include_bytes!("fixtures/v1-sparse.bin"), Hll::new(10).unwrap(), 0..100);
    check_fixture(include_bytes!("fixtures/v1-dense.bin"), Hll::new(10).unwrap(), 0..5000);
}

#[test]
fn counts_are_unbiased_and_as_precise_as_theory_says() {
    for members in [1, 200, 300, 1000, 3000, 100_000] {
        let accuracy = Accuracy::of_count(&Hll::new(10).unwrap(), members, 400);
        assert!(
            accuracy.assert_honest().error <= 1.1 * 1.04 / 32.0 * members as f64,
            "{accuracy:?}"
        );
        assert!(accuracy.margin <= 2.7 * accuracy.error + 0.1, "needlessly wide: {accuracy:?}");
    }
}

#[test]
fn overlaps_are_unbiased_and_their_intervals_hold() {
    let empty = Hll::new(10).unwrap();
    let accuracy = |(a, b, both)| Accuracy::of_overlap(&empty, Overlap { a, b, both }, 400, joint);
    for sizes in [(100, 200, 50), (100, 2000, 50), (5000, 5000, 2500), (4000, 25_000, 800)] {
        accuracy(sizes).assert_honest();
    }
    // Disjoint, nested, equal, and too unlike in size to tell much.
    for sizes in
        [(5000, 5000, 0), (4000, 25_000, 4000), (300, 300, 300), (1000, 100_000, 500), (1, 5000, 0)]
    {
        accuracy(sizes).assert_covered();
    }
}

#[test]
fn joint_estimation_beats_inclusion_exclusion() {
    let (empty, sizes) = (Hll::new(10).unwrap(), Overlap { a: 4000, b: 25_000, both: 400 });
    let naive =
        |a: &Hll, b: &Hll| Estimate::overlap(a.count(), b.count(), a.union_count(b).unwrap());
    let naive = Accuracy::of_overlap(&empty, sizes, 400, naive);
    assert!(Accuracy::of_overlap(&empty, sizes, 400, joint).error * 1.5 < naive.error);
}

#[test]
fn is_as_accurate_as_hyperloglogplus() {
    let squared_error = |seed: u64| {
        let hasher = BuildHasherDefault::<DefaultHasher>::default();
        let mut peer = HyperLogLogPlus::<u64, _>::new(10, hasher).unwrap();
        (0..8000).for_each(|id| peer.insert(&(seed << 36 | id)));
        (peer.count() - 8000.0).powi(2)
    };
    let peer = ((0..200).map(squared_error).sum::<f64>() / 200.0).sqrt();
    assert!(Accuracy::of_count(&Hll::new(10).unwrap(), 8000, 200).error < 1.15 * peer);
}

#[test]
fn is_small_while_the_set_is_small() {
    for (members, bytes) in [(0, 0..=0), (100, 400..=400), (1_000_000, 8192..=8320)] {
        let mut sketch = sketch(14, 0..members);
        sketch.compact();
        assert!(bytes.contains(&sketch.bytes()), "{}", sketch.bytes());
    }
}

#[test]
fn the_state_does_not_depend_on_order_or_on_merging() {
    for split in [0, 100, 200, 9000] {
        let mut merged = sketch(10, (0..split).rev());
        merged.union_with(&sketch(10, split..split * 2)).unwrap();
        let mut one_by_one = Hll::new(10).unwrap();
        (0..split * 2).for_each(|id| one_by_one.insert(id));
        assert_eq!(merged, one_by_one, "{split}");
        assert!(merged.encode() == one_by_one.encode(), "{split}");
    }
}

#[test]
fn a_matrix_has_each_pairs_own_overlap() {
    let sketches = Vec::from_iter((0..40).map(|n| sketch(10, n * 100..n * 100 + n * n * 5)));
    let columns = Vec::from_iter(&sketches);
    let matrix = Hll::overlaps(&Row::triangle(&sketches, 40), &columns).unwrap();
    for (row, column) in (0..40).flat_map(|row| (0..40).map(move |column| (row, column))) {
        let expected = (row <= column).then(|| joint(&sketches[row], &sketches[column]));
        assert_eq!(matrix.get(row, column), expected);
    }
}

#[test]
fn bad_or_unlike_precisions_are_errors() {
    assert!(Hll::new(6).is_err() && Hll::new(21).is_err());
    let (mut a, b) = (sketch(10, 0..9), sketch(11, 0..9));
    assert!(matches!(a.union_with(&b), Err(Error::Mismatch { .. })));
    assert!(a.overlap(&b).is_err() && a.union_count(&b).is_err());
}

#[test]
#[cfg(feature = "serde")]
fn survives_serde() {
    cohortkit_testkit::check_serde(Hll::default());
}
