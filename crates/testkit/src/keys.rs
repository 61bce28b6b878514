//! The keys of a sketch that is used alone.

use std::fmt::Debug;

use cohortkit_core::{Cohort, Id, SketchKey};

use crate::encoding::with_version;

const UUID: &str = "0A1B2C3D-0000-4000-8000-00000000000F";

/// Text keys, and the id that release 0.1.0 made of each.
pub const RELEASED_KEYS: [(&str, Id<'static>); 10] = [
    ("1.0", Id::Integer(1)),
    (" 2", Id::Integer(2)),
    ("3", Id::Integer(3)),
    ("007", Id::Text(b"007")),
    ("+8", Id::Text(b"+8")),
    ("-5.00", Id::Text(b"-5")),
    ("1e+05", Id::Text(b"1e+05")),
    ("18446744073709551616", Id::Text(b"18446744073709551616")),
    ("ada ", Id::Text(b"ada")),
    (UUID, Id::Uuid(0x0a1b_2c3d_0000_4000_8000_0000_0000_000f)),
];

/// The sketch that release 0.1.0 would have stored after being given [`RELEASED_KEYS`].
pub fn released_sketch<C: Cohort>(empty: &C) -> C {
    let mut sketch = empty.clone();
    sketch.insert_many(&RELEASED_KEYS.map(|(_, id)| id.fingerprint()));
    C::decode(&with_version::<C>(&sketch.encode(), 1)).unwrap()
}

/// Checks that a sketch takes keys as they are, unless release 0.1.0 stored it. `empty` must be
/// large enough to count a few keys exactly.
pub fn check_keys<C>(empty: &C)
where
    C: Cohort + PartialEq + Debug + Extend<Box<dyn SketchKey>>,
{
    fn with<C: Clone + Extend<Box<dyn SketchKey>>, K: SketchKey + 'static>(
        sketch: &C,
        keys: impl IntoIterator<Item = K>,
    ) -> C {
        let mut sketch = sketch.clone();
        sketch.extend(keys.into_iter().map(|key| Box::new(key) as Box<dyn SketchKey>));
        sketch
    }
    let count = |sketch: &C| sketch.count().value.round();

    let spellings = ["2", "2.0", " 2", "2 "];
    let reloaded = C::decode(&empty.encode()).unwrap();
    assert_eq!(count(&with(empty, spellings)), 4.0);
    assert_eq!(with(&reloaded, spellings), with(empty, spellings));
    assert_eq!(with(empty, spellings.map(Id::from)), with(empty, [2]));
    assert_ne!(with(empty, ["2"]), with(empty, [2]));

    assert_eq!(with(empty, [7_u8, 9]), with(empty, [9_i128, 7]));
    assert_eq!(with(empty, [-1_i8]), with(empty, [-1_i64]));
    assert_eq!(
        count(&with(&with(empty, [-1, 1 << 64, u64::MAX.into(), 0_i128]), [u128::MAX])),
        5.0
    );
    assert_eq!(with(empty, [String::from("ada")]), with(empty, [*b"ada"]));

    let released = released_sketch(empty);
    let keys = RELEASED_KEYS.map(|(key, _)| key);
    assert_eq!(with(&released, keys), released);
    assert_eq!(with(&C::decode(&released.encode()).unwrap(), keys), released);
    let mut adopted = empty.clone();
    adopted.union_with(&released).unwrap();
    assert_eq!(with(&adopted, keys), released);
}
