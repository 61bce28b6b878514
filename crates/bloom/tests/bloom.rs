//! The Bloom filter against the oracle, and against the error rate that it promises.

use std::ops::Range;

use cohortkit_bloom::{AtomicBloom, Bloom, Cohort, Error};
use cohortkit_testkit::{
    Accuracy, Overlap, RELEASED_KEYS, check_cohort, check_fixture, for_all, released_sketch,
};

fn filter(capacity: u64, error_rate: f64, ids: Range<u64>) -> Bloom {
    let mut filter = Bloom::new(capacity, error_rate).unwrap();
    filter.insert_many(&Vec::from_iter(ids));
    filter
}

/// The share of these ids that the filter says it has.
fn share_found(filter: &Bloom, ids: Range<u64>) -> f64 {
    let found = filter.contains_many(&Vec::from_iter(ids)).unwrap();
    found.iter().filter(|&&found| found).count() as f64 / found.len() as f64
}

fn strangers(count: u64) -> Range<u64> {
    1 << 50..(1 << 50) + count
}

#[test]
fn conforms() {
    check_cohort(&Bloom::new(20_000, 0.01).unwrap());
}

#[test]
fn growing_merging_and_reloading_forget_nobody() {
    for_all(64, (1..300_u64, 0..3000_u64, 0..3000_u64, 0..3000_u64), |(capacity, a, skip, b)| {
        let mut merged = filter(capacity, 0.01, 0..a);
        merged.union_with(&filter(capacity, 0.01, skip..skip + b)).unwrap();
        let mut reloaded = Bloom::decode(&merged.encode()).unwrap();
        let ids = Vec::from_iter((0..a).chain(skip..skip + b));
        assert!(!reloaded.test_and_add(&ids).unwrap().contains(&true));
        assert!(reloaded.encode() == merged.encode());
    });
}

#[test]
fn a_grown_filter_refuses_to_guess_an_overlap() {
    let grown = filter(1000, 0.01, 0..7000);
    assert!(matches!(grown.overlap(&filter(1000, 0.01, 0..500)), Err(Error::TooLarge(_))));
    assert!(grown.union_count(&grown).is_err());
}

#[test]
fn takes_keys_as_they_are() {
    cohortkit_testkit::check_keys(&Bloom::new(1000, 0.0001).unwrap());
}

#[test]
fn opens_version_1() {
    check_fixture(include_bytes!("fixtures/v1.bin"), Bloom::new(200, 0.01).unwrap(), 0..500);
}

#[test]
fn a_released_filter_forgets_no_key_even_when_merged_or_shared() {
    let empty = Bloom::new(1000, 0.0001).unwrap();
    let old_keys = RELEASED_KEYS.map(|(key, _)| key);
    let released = released_sketch(&empty);
    assert!(old_keys.iter().all(|key| released.contains(key)));

    let mut recent = empty;
    assert!(recent.insert("9.0") && !recent.contains("9") && !recent.contains(9));
    for (mut merged, other) in [(released.clone(), &recent), (recent.clone(), &released)] {
        merged.union_with(other).unwrap();
        let mut merged = Bloom::decode(&merged.encode()).unwrap();
        let shared = AtomicBloom::from(merged.clone());
        for key in old_keys.into_iter().chain(["9.0"]) {
            assert!(merged.contains(key) && !merged.insert(key), "{key}");
            assert!(shared.contains(key) && !shared.insert(key), "{key}");
        }
        assert!(!merged.insert_each(old_keys).contains(&true));
        assert!(!shared.insert_each(old_keys).contains(&true));
        assert!(merged.insert("10.0") && merged.contains("10.0") && !merged.contains("10"));
    }
}

#[test]
fn keys_go_in_alike_singly_and_in_batches_as_it_grows() {
    let keys = Vec::from_iter((0..9000).map(|n| format!("user {}", n * n % 7001)));
    let mut singly = Bloom::new(1000, 0.01).unwrap();
    let mut batched = singly.clone();
    let mut extended = singly.clone();
    assert!(keys.iter().map(|key| singly.insert(key)).eq(batched.insert_each(&keys)));
    extended.extend(&keys);
    assert!(singly == batched && singly == extended);
    assert!((0..9000).map(|key| singly.contains(key)).eq(singly.contains_each(0..9000)));
    singly.clear();
    assert!(singly.is_empty() && singly == Bloom::new(1000, 0.01).unwrap());
}

#[test]
fn threads_that_share_a_filter_lose_no_bit() {
    const KEYS: u64 = 200_000;
    let shared = AtomicBloom::new(2 * KEYS, 0.001).unwrap();
    let marks = std::thread::scope(|scope| {
        let singly = || Vec::from_iter((0..KEYS).map(|key| shared.insert(key)));
        let threads =
            [scope.spawn(singly), scope.spawn(singly), scope.spawn(|| shared.insert_each(0..KEYS))];
        threads.map(|thread| thread.join().unwrap())
    });
    let called_old = (0..KEYS as usize).filter(|&key| marks.iter().all(|are_new| !are_new[key]));
    assert!(called_old.count() < 200);
    assert!(!shared.contains_each(0..KEYS).contains(&false));
    let snapshot = shared.snapshot().unwrap();
    assert_eq!(snapshot, filter(2 * KEYS, 0.001, 0..KEYS));
    assert!(snapshot.count().contains(KEYS));
}

#[test]
fn sharing_a_grown_filter_keeps_every_stage() {
    let grown = filter(1000, 0.01, 0..5000);
    let shared = AtomicBloom::from(grown.clone());
    assert!(!shared.insert_each(0..5000).contains(&true));
    assert_eq!(shared.contains_each(0..50_000), grown.contains_each(0..50_000));
    assert_eq!(shared.snapshot().unwrap(), grown);
}

#[test]
fn meets_its_rate_when_full_in_little_more_than_the_textbook_size() {
    for rate in [0.1, 0.01, 0.001, 0.0001] {
        let full = filter(200_000, rate, 0..200_000);
        assert_eq!(share_found(&full, 0..200_000), 1.0);
        let measured = share_found(&full, strangers(4_000_000));
        assert!((0.6 * rate..rate).contains(&measured), "{measured} at {rate}");
        assert!((full.false_positive_rate() / measured - 1.0).abs() < 0.2);

        let textbook_bits = -rate.ln() / 2_f64.ln().powi(2);
        assert!(full.bytes() as f64 * 8.0 / 200_000.0 <= 1.2 * textbook_bits);
        assert_eq!(Bloom::dimensions(200_000, rate).unwrap().bytes, full.bytes() as u64);
    }
}

#[test]
fn keeps_its_rate_far_past_capacity() {
    for rate in [0.5, 0.01, 0.001] {
        let grown = filter(4000, rate, 0..1_000_000);
        assert_eq!(share_found(&grown, 0..1_000_000), 1.0);
        let measured = share_found(&grown, strangers(1_000_000));
        assert!(measured <= rate, "{measured} at {rate}");
    }
}

#[test]
fn old_ids_never_make_a_full_filter_grow() {
    let mut full = filter(100, 0.0001, 0..100);
    let bytes = full.bytes();
    assert_eq!(full.test_and_add(&[5, 99]).unwrap(), [false, false]);
    assert_eq!(full.bytes(), bytes);
    assert_eq!(full.test_and_add(&[5, 100, 99, 100]).unwrap(), [false, true, false, false]);
    assert!(full.bytes() > bytes);
}

#[test]
fn merging_keeps_the_rate_within_capacity_and_adds_rates_past_it() {
    for (other, stages) in [(20_000..50_000, 1), (40_000..90_000, 2)] {
        let mut merged = filter(50_000, 0.01, 0..40_000);
        let bytes = merged.bytes();
        merged.union_with(&filter(50_000, 0.01, other.clone())).unwrap();
        assert_eq!((share_found(&merged, 0..other.end), merged.bytes()), (1.0, stages * bytes));
        assert!(share_found(&merged, strangers(500_000)) <= 0.01 * stages as f64);
        assert!(merged.count().contains(other.end), "{}", merged.count());
    }
}

#[test]
fn counts_and_overlaps_are_unbiased_and_their_intervals_hold() {
    let empty = Bloom::new(10_000, 0.01).unwrap();
    for members in [10, 1000, 10_000, 40_000] {
        assert!(
            Accuracy::of_count(&empty, members, 300).assert_honest().error
                <= 0.004 * members as f64
        );
    }
    let sizes = Overlap { a: 3000, b: 6000, both: 1000 };
    assert!(
        Accuracy::of_overlap(&empty, sizes, 300, |a, b| a.overlap(b).unwrap())
            .assert_honest()
            .error
            < 20.0
    );
}

#[test]
#[ignore = "slow: fills a 660 MB filter"]
fn slow_meets_its_rate_past_four_billion_bits() {
    const IDS: u64 = 500_000_000;
    let mut large = Bloom::new(IDS, 0.01).unwrap();
    assert!(large.bytes() as u64 * 8 > 1 << 32);
    (0..IDS)
        .step_by(1_000_000)
        .for_each(|first| large.insert_many(&Vec::from_iter(first..first + 1_000_000)));
    assert_eq!(share_found(&large, 0..1_000_000), 1.0);
    assert!(share_found(&large, strangers(1_000_000)) < 0.01);
}

#[test]
fn bad_or_unlike_parameters_are_errors() {
    for (capacity, rate) in [(0, 0.01), (10, 0.0), (10, 1.0), (10, f64::NAN), (u64::MAX, 0.01)] {
        assert!(Bloom::new(capacity, rate).is_err());
    }
    let mismatch = filter(10, 0.01, 0..5).union_with(&filter(11, 0.01, 0..5));
    assert!(matches!(mismatch, Err(Error::Mismatch { .. })));
}

#[test]
#[cfg(feature = "serde")]
fn survives_serde() {
    cohortkit_testkit::check_serde(Bloom::new(100, 0.01).unwrap());
}
