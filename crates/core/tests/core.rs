//! Ids and their mapping. Queries and the store are tested on each backend, by the conformance suite.

use std::collections::{HashMap, HashSet};

use cohortkit_core::{Dictionary, Estimate, Id, IdMap, IdSpace, Ids, Labels, hash_id};
use cohortkit_testkit::{for_all, random};
use proptest::{collection::vec, prelude::*};

const UUID: &str = "0a1b2c3d-4e5f-4000-8000-00000000fffe";

#[test]
fn spellings_of_one_user_are_equal() {
    for (a, b) in
        [("17850.0", "17850"), (" ada\t", "ada"), ("-5.00", "-5"), (UUID, &UUID.to_uppercase())]
    {
        assert_eq!(Id::from(a), Id::from(b));
        assert_eq!(Id::from(a).to_string(), b.to_lowercase());
    }
    assert_eq!(Id::from("18446744073709551615"), Id::Integer(u64::MAX));
}

#[test]
fn different_users_differ() {
    let not_hex = UUID.replace('e', "g");
    let ids = [
        "7",
        "007",
        "+7",
        "7.5",
        "7.",
        "70",
        "v7.0",
        "v7",
        "Ada",
        "ada",
        "0",
        "18446744073709551616",
        UUID,
        &not_hex,
    ];
    assert_eq!(HashSet::<Id>::from_iter(ids.map(Id::from)).len(), ids.len());
    assert_eq!(Id::from(&not_hex), Id::Text(not_hex.as_bytes()));
}

#[test]
fn only_hexadecimal_digits_make_a_uuid() {
    for (place, byte) in (0..36).flat_map(|place| (0..=255).map(move |byte| (place, byte))) {
        let mut text = UUID.as_bytes().to_vec();
        let fits = if text[place] == b'-' { byte == b'-' } else { u8::is_ascii_hexdigit(&byte) };
        text[place] = byte;
        let digits = String::from_utf8_lossy(&text).replace('-', "");
        let expected = fits.then(|| Id::Uuid(u128::from_str_radix(&digits, 16).unwrap()));
        assert_eq!(Some(Id::parse(&text)).filter(|id| matches!(id, Id::Uuid(_))), expected);
    }
}

#[test]
fn only_decimal_digits_make_an_integer() {
    for length in 3..=20 {
        for (place, byte) in
            (1..length - 1).flat_map(|place| (0..=255).map(move |byte| (place, byte)))
        {
            let mut text = b"18273645519182736455"[..length].to_vec();
            text[place] = byte;
            let expected =
                String::from_utf8_lossy(&text).parse().map_or(Id::Text(&text), Id::Integer);
            assert_eq!(Id::parse(&text), expected);
        }
    }
}

/// The expected values are those of the reference XXH3.
#[test]
fn stored_hashes_do_not_drift() {
    assert_eq!(hash_id(1), 0x2fbc_5935_64db_792e);
    assert_eq!(Id::from("ada").fingerprint(), 0x691d_4463_952c_802f);
    assert_eq!(Id::from(UUID).fingerprint(), 0x2372_cceb_4fc6_f2c7);
}

#[test]
fn the_dictionary_numbers_ids_as_a_hash_map_does() {
    let id =
        prop_oneof!["[0-9]{1,3}", "[a-c]{0,6}", "0000000[0-9]-0000-4000-8000-00000000000[a-fA-F]"];
    for_all(48, vec(vec(id, 0..400), 1..5), |batches| {
        let (mut dictionary, mut oracle) = (Dictionary::default(), HashMap::new());
        for batch in &batches {
            let found = dictionary.resolve(&Ids::from_iter(batch)).unwrap();
            for (id, index) in batch.iter().zip(found) {
                let next = oracle.len() as u32;
                assert_eq!(index, *oracle.entry(Id::from(id)).or_insert(next));
            }
            dictionary.compact();
        }
        let ids = dictionary.ids();
        assert_eq!(ids.len(), oracle.len());
        assert!(oracle.iter().all(|(id, &index)| ids.get(index as usize) == Some(*id)));
    });
}

#[test]
fn text_that_arrives_last_never_collides_with_an_integer() {
    let integers: Ids = (0..40).flat_map(|n| [n, n + (1 << 32), u64::MAX - n]).collect();
    let maps = [IdSpace::Any, IdSpace::Dense, IdSpace::Hashed].map(IdMap::new);
    for mut map in maps.into_iter().chain([IdMap::direct(0..20)]) {
        let mut ids = map.resolve(&integers).unwrap();
        ids.extend(map.resolve(&Ids::from_iter(["ada", UUID])).unwrap());
        assert_eq!(HashSet::<&u64>::from_iter(&ids).len(), 122);
        assert_eq!(map.resolve(&integers).unwrap(), ids[..120]);
    }
}

#[test]
fn dense_backends_keep_close_integers_and_renumber_scattered_ones() {
    let resolve = |users: Ids| IdMap::fitted(IdSpace::Dense, &users).resolve(&users).unwrap();
    assert_eq!(resolve(Ids::from_iter([5000, 5002, 10_204_510_554_222_024])), [5000, 5002, 5003]);
    assert_eq!(resolve(random(1).take(1000).collect()), Vec::from_iter(0..1000));
}

#[test]
fn inclusion_exclusion_is_never_negative_nor_more_than_either_set() {
    let (a, b) = (Estimate::normal(100.0, 5.0), Estimate::normal(1000.0, 50.0));
    let disjoint = Estimate::overlap(a, b, Estimate::normal(1300.0, 50.0));
    assert!(disjoint.value == 0.0 && disjoint.low == 0.0 && !disjoint.is_exact());
    let nested = Estimate::overlap(a, b, Estimate::normal(900.0, 50.0));
    assert_eq!((nested.value, nested.high), (a.value, a.high));
}

#[test]
fn labels_that_differ_in_one_byte_or_in_length_stay_apart() {
    let unlike = |len: usize| {
        (0..=len)
            .map(move |at| String::from_iter((0..len).map(|i| if i == at { 'b' } else { '\0' })))
    };
    let texts = Vec::from_iter((0..40).flat_map(unlike));
    let labels = Labels::from_iter(texts.iter().chain(&texts));
    assert!(labels.iter().eq(texts.iter().chain(&texts).cloned()));
}
