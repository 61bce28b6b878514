//! Stored forms: damage is refused, and formats do not drift.

use cohortkit_core::{Cohort, Error};
use proptest::{prelude::*, sample::Index};
use serde::{Serialize, de::DeserializeOwned};
use xxhash_rust::xxh3::xxh3_64;

use crate::{assert_count, batches, for_all};

pub fn check_damage<C: Cohort>(empty: &C) {
    let place = prop_oneof![0..64_usize, any::<usize>()];
    for_all(256, (batches(), place, 1..=255_u8, any::<Index>()), |(ids, place, flip, cut)| {
        let mut cohort = empty.clone();
        cohort.insert_many(&ids);
        let mut bytes = cohort.encode();
        let is_refused = |bytes: &[u8]| matches!(C::decode(bytes), Err(Error::Corrupt(_)));
        assert!(is_refused(&bytes[..cut.index(bytes.len())]));
        assert!(is_refused(&[&bytes[..], &[0]].concat()));
        let (place, sealed) = (place % bytes.len(), bytes.len() - 8);
        bytes[place] ^= flip;
        assert!(is_refused(&bytes));

        // With the checksum made good, the backend's own validation is all that stands.
        let checksum = xxh3_64(&bytes[..sealed]);
        bytes[sealed..].copy_from_slice(&checksum.to_le_bytes());
        if let Ok(altered) = C::decode(&bytes) {
            check_usable(altered, &cohort, &ids);
        }
    });
}

/// Checks that a cohort that was decoded from altered bytes can be counted, combined with a sound
/// one, added to and stored again.
pub fn check_usable<C: Cohort>(mut altered: C, sound: &C, ids: &[u64]) {
    assert!(altered.count().high.is_finite());
    match (altered.overlap(sound), altered.union_with(sound)) {
        (Ok(overlap), _) => assert!(overlap.high.is_finite()),
        (Err(Error::TooLarge(_)), _) | (_, Err(_)) => {}
        (Err(error), Ok(())) => panic!("the two can be joined, but not compared: {error}"),
    }
    altered.insert_many(ids);
    C::decode(&altered.encode()).unwrap();
}

/// Checks that `fixture`, which an earlier release wrote from `empty` with `ids` inserted, still
/// opens whole, and that the same ids still hash and encode to the same bytes. Only the number of
/// the version may differ.
pub fn check_fixture<C: Cohort>(fixture: &[u8], mut empty: C, ids: impl IntoIterator<Item = u64>) {
    let ids = Vec::from_iter(ids);
    let opened = C::decode(fixture).unwrap();
    assert_count(opened.count(), ids.len(), C::CAPABILITIES.exact);
    assert!(opened.encode() == fixture, "opening and storing it changes it");
    empty.insert_many(&ids);
    let encoded = with_version::<C>(&empty.encode(), fixture[version_position::<C>()]);
    assert!(encoded == fixture, "the format has changed: give it a new version");
}

/// The version follows the magic bytes, the name's length and the name.
fn version_position<C: Cohort>() -> usize {
    5 + C::CAPABILITIES.backend.len()
}

/// An encoded cohort with the same data, marked as of another version.
pub fn with_version<C: Cohort>(encoded: &[u8], version: u8) -> Vec<u8> {
    let mut bytes = encoded[..encoded.len() - 8].to_vec();
    bytes[version_position::<C>()] = version;
    bytes.extend(xxh3_64(&bytes).to_le_bytes());
    bytes
}

/// Checks that a cohort survives serde, and that damage is an error there too.
pub fn check_serde<C: Cohort + Serialize + DeserializeOwned>(mut cohort: C) {
    cohort.insert_many(&[1, 2, 1 << 40]);
    let json = serde_json::to_string(&cohort).unwrap();
    assert_eq!(serde_json::from_str::<C>(&json).unwrap().encode(), cohort.encode());
    assert!(serde_json::from_str::<C>(&json.replace(']', ",0]")).is_err());
}
