//! The keys of a sketch that is used alone, outside any store.

use std::borrow::Cow;

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::{Id, Result, encoding};

/// A value that a sketch can hold: an integer of any type, text, bytes, an [`Id`], or with the
/// `uuid` feature, a `uuid::Uuid`.
///
/// Keys are taken as they are. Equal integers are one key whatever their types, and text is the
/// same key as its bytes. To have the spellings of one user's id count as one, as stores do, pass
/// an [`Id`].
///
/// ```
/// use cohortkit_core::{Id, SketchKey};
///
/// assert_eq!(7_u8.fingerprint(), 7_i64.fingerprint());
/// assert_ne!("7".fingerprint(), "7.0".fingerprint());
/// assert_eq!(Id::from("7.0").fingerprint(), 7.fingerprint());
/// ```
pub trait SketchKey {
    /// The `u64` that stands for this key in the methods of [`Cohort`](crate::Cohort). It need not
    /// look random, but stored sketches rely on it being the same on every machine and in every run.
    fn fingerprint(&self) -> u64;

    /// The key's bytes, if it is text or bytes.
    #[doc(hidden)]
    #[inline]
    fn text(&self) -> Option<&[u8]> {
        None
    }
}

// Integers outside the range of `u64` are hashed. The seeds keep them apart from each other, and
// from text with the same bytes. Stored sketches depend on these arbitrary values.
const NEGATIVE_SEED: u64 = 0x8c3f_52d9_17ae_64b1;
const WIDE_SEED: u64 = 0x2b96_e74d_a05c_f183;

macro_rules! integer_keys {
    ($widest:ty: $($integer:ty),*) => {$(
        impl SketchKey for $integer {
            #[inline]
            fn fingerprint(&self) -> u64 {
                let value = *self as $widest;
                let seed = if value > 0 { WIDE_SEED } else { NEGATIVE_SEED };
                u64::try_from(value).unwrap_or_else(|_| xxh3_64_with_seed(&value.to_le_bytes(), seed))
            }
        }
    )*};
}

integer_keys!(u128: u8, u16, u32, u64, u128, usize);
integer_keys!(i128: i8, i16, i32, i64, i128, isize);

macro_rules! text_keys {
    ($([$($generics:tt)*] $text:ty),*) => {$(
        impl<$($generics)*> SketchKey for $text {
            #[inline]
            fn fingerprint(&self) -> u64 {
                xxh3_64(self.as_ref())
            }

            #[inline]
            fn text(&self) -> Option<&[u8]> {
                Some(self.as_ref())
            }
        }
    )*};
}

text_keys!([] str, [] String, [] [u8], [] Vec<u8>, [const N: usize] [u8; N]);

macro_rules! pointer_keys {
    ($([$($bounds:tt)*] $pointer:ty),*) => {$(
        impl<K: SketchKey + ?Sized $($bounds)*> SketchKey for $pointer {
            #[inline]
            fn fingerprint(&self) -> u64 {
                K::fingerprint(self)
            }

            #[inline]
            fn text(&self) -> Option<&[u8]> {
                K::text(self)
            }
        }
    )*};
}

pointer_keys!([] &K, [] Box<K>, [] std::sync::Arc<K>, [+ ToOwned] Cow<'_, K>);

impl SketchKey for Id<'_> {
    #[inline]
    fn fingerprint(&self) -> u64 {
        Id::fingerprint(self)
    }
}

#[cfg(feature = "uuid")]
impl SketchKey for uuid::Uuid {
    #[inline]
    fn fingerprint(&self) -> u64 {
        Id::Uuid(self.as_u128()).fingerprint()
    }
}

/// How a sketch reads text keys. Its number is the sketch's format version: the three versions
/// have one layout, and differ only in this.
///
/// Release 0.1.0 normalised text keys. A sketch that it stored goes on doing so, since it would
/// otherwise take the keys that it holds for new ones.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum KeyRule {
    /// As release 0.1.0 read them.
    Normalized = 1,
    /// As they are.
    #[default]
    Verbatim = 2,
    /// After a merge of both kinds. New keys are taken as they are, but a key may be present in
    /// either form.
    Mixed = 3,
}

impl KeyRule {
    /// Checks a sketch's envelope, then has `read` decode all that is inside it.
    pub fn open<C: crate::Cohort>(
        bytes: &[u8],
        read: impl FnOnce(Self, &mut encoding::Reader) -> Result<C>,
    ) -> Result<C> {
        const BY_VERSION: [KeyRule; 3] = [KeyRule::Normalized, KeyRule::Verbatim, KeyRule::Mixed];
        encoding::open_versions(bytes, 1..=3, |version, data| {
            read(BY_VERSION[usize::from(version - 1)], data)
        })
    }

    /// The fingerprint under which a key is inserted.
    #[inline]
    pub fn fingerprint(self, key: &impl SketchKey) -> u64 {
        match key.text() {
            Some(text) if self == Self::Normalized => normalize_as_released(text).fingerprint(),
            _ => key.fingerprint(),
        }
    }

    /// The same in a filter that can say whether it `has` a fingerprint. If it holds the key in its
    /// older form, that is given.
    #[inline]
    pub fn find(self, key: &impl SketchKey, has: impl FnOnce(u64) -> bool) -> u64 {
        let text = key.text().filter(|_| self == Self::Mixed);
        let older = text.map(|text| normalize_as_released(text).fingerprint());
        older.filter(|&older| has(older)).unwrap_or_else(|| self.fingerprint(key))
    }

    /// The rule of a sketch that combines one of this rule with one of the other. An empty sketch
    /// has no keys to keep a rule for.
    pub fn merged(self, is_empty: bool, other: Self, other_is_empty: bool) -> Self {
        match (is_empty, other_is_empty) {
            (_, true) => self,
            (true, false) => other,
            (false, false) if self == other => self,
            (false, false) => Self::Mixed,
        }
    }
}

/// The normal form of release 0.1.0. It is frozen here, because [`Id::parse`] learns new spellings.
fn normalize_as_released(text: &[u8]) -> Id<'_> {
    let text = text.trim_ascii();
    if let uuid @ Id::Uuid(_) = Id::parse(text)
        && text.len() == 36
    {
        return uuid;
    }
    let text = crate::ids::split_zero_fraction(text).map_or(text, |(whole, _)| whole);
    let is_plain = matches!(text, [b'0'] | [b'1'..=b'9', ..]);
    let integer = str::from_utf8(text).ok().filter(|_| is_plain).and_then(|text| text.parse().ok());
    integer.map_or(Id::Text(text), Id::Integer)
}
