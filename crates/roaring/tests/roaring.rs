//! Roaring against the oracle, and against the portable format's published vectors.

use cohortkit_roaring::{Cohort, Roaring};
use cohortkit_testkit::{check_cohort, check_fixture, dataset, shapes};
use roaring::RoaringTreemap;

#[test]
fn conforms() {
    check_cohort(&Roaring::new());
}

#[test]
fn acts_as_a_standard_set() {
    cohortkit_testkit::check_set_api!(Roaring);
}

#[test]
fn opens_version_1() {
    check_fixture(include_bytes!("fixtures/v1.bin"), Roaring::new(), [0, 7, 1 << 40, u64::MAX]);
}

#[test]
fn the_32_bit_format_refuses_larger_ids_and_stray_bytes() {
    assert!(Roaring::from_iter([1 << 32]).to_portable32().is_err());
    let empty = Roaring::new().to_portable32().unwrap();
    assert_eq!(Roaring::from_portable32(&empty), Ok(Roaring::new()));
    assert!(Roaring::from_portable32(&[&empty[..], &[0]].concat()).is_err());
}

#[test]
fn writes_the_same_bytes_as_roaring_rs_and_reads_them() {
    for members in shapes() {
        let mut ours = Roaring::from_iter(&members);
        let mut theirs = RoaringTreemap::from_iter(members.iter().copied());
        for _ in ["as built", "compacted"] {
            let mut bytes = Vec::new();
            theirs.serialize_into(&mut bytes).unwrap();
            assert!(ours.to_portable64() == bytes);
            let read = Roaring::from_portable64(&bytes).unwrap();
            assert!(read.iter().rev().eq(members.iter().rev().copied()));
            ours.compact();
            theirs.optimize();
        }
    }
}

#[test]
fn a_range_of_billions_takes_megabytes() {
    let mut set = Roaring::new();
    assert_eq!(set.insert_range(5..5_000_000_000), 4_999_999_995);
    assert!(set.bytes() < 6_000_000, "{}", set.bytes());
    assert_eq!(Roaring::decode(&set.encode()).unwrap().max(), Some(4_999_999_999));
}

fn vector(name: &str) -> Vec<u8> {
    std::fs::read(dataset(&format!("roaring-format/{name}.bin"))).unwrap()
}

#[test]
#[ignore = "needs COHORTKIT_DATASETS"]
fn reads_and_writes_the_published_32_bit_vectors() {
    let ids =
        (0..100_000).step_by(1000).chain((300_000..600_000).step_by(3)).chain(700_000..800_000);
    let mut set = Roaring::from_iter(ids.clone());
    for name in ["bitmapwithoutruns", "bitmapwithruns"] {
        assert!(Roaring::from_portable32(&vector(name)).unwrap().iter().eq(ids.clone()));
        assert!(set.to_portable32().unwrap() == vector(name), "{name}");
        set.compact();
    }
}

#[test]
#[ignore = "needs COHORTKIT_DATASETS"]
fn reads_and_writes_the_published_64_bit_vectors() {
    let ids = (0..65_536).step_by(2).chain(1 << 32..(1 << 32) + 1_000_000).chain([1 << 48]);
    assert!(Roaring::from_portable64(&vector("bitmap64")).unwrap().iter().eq(ids));
    for (name, len) in [("bitmap64", 1_032_769), ("portable_bitmap64", 188_424)] {
        let set = Roaring::from_portable64(&vector(name)).unwrap();
        assert_eq!(set.len(), len);
        assert!(set.to_portable64() == vector(name), "{name}");
    }
}

#[test]
#[cfg(feature = "serde")]
fn survives_serde() {
    cohortkit_testkit::check_serde(Roaring::new());
}
