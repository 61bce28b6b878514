//! The envelope around every encoded cohort.
//!
//! | Bytes | Content |
//! | --- | --- |
//! | 4 | `CKIT` |
//! | 1 + n | The backend's name, after its length |
//! | 1 | The backend's format version |
//! | any | The backend's parameters, then its data |
//! | 8 | XXH3-64 of all the above |
//!
//! Integers are little-endian.

use std::ops::RangeInclusive;

use xxhash_rust::xxh3::xxh3_64;

use crate::{Cohort, Error, Result};

const MAGIC: &[u8] = b"CKIT";

/// Encodes a cohort whose parameters and data `write` appends.
pub fn seal<C: Cohort>(version: u8, write: impl FnOnce(&mut Vec<u8>)) -> Vec<u8> {
    let name = C::CAPABILITIES.backend.as_bytes();
    let mut bytes = [MAGIC, &[name.len() as u8], name, &[version]].concat();
    write(&mut bytes);
    bytes.extend(xxh3_64(&bytes).to_le_bytes());
    bytes
}

/// Checks the envelope, then has `read` decode all that is inside it.
pub fn open<C: Cohort>(
    bytes: &[u8],
    version: u8,
    read: impl FnOnce(&mut Reader) -> Result<C>,
) -> Result<C> {
    open_versions(bytes, version..=version, |_, data| read(data))
}

/// Like [`open`], for a backend with several format versions. `read` is told which it has.
pub fn open_versions<C: Cohort>(
    bytes: &[u8],
    versions: RangeInclusive<u8>,
    read: impl FnOnce(u8, &mut Reader) -> Result<C>,
) -> Result<C> {
    let (sealed, checksum) = bytes.split_last_chunk().unwrap_or((&[], &[0; 8]));
    let body = sealed.strip_prefix(MAGIC).ok_or_else(|| Error::corrupt("no CKIT header"))?;
    ensure(xxh3_64(sealed).to_le_bytes() == *checksum, "the bytes are damaged or cut short")?;

    let mut reader = Reader(body);
    let length = reader.u8()?;
    let (found, wanted) = (reader.take(length.into())?, C::CAPABILITIES.backend);
    if found != wanted.as_bytes() {
        return Err(Error::corrupt(format!("it is a {}, not a {wanted}", found.escape_ascii())));
    }
    let found = reader.u8()?;
    if !versions.contains(&found) {
        let newest = versions.end();
        let cause = format!("it has format version {found}, and this release reads up to {newest}");
        return Err(Error::corrupt(cause));
    }
    Reader::read_all(reader.0, |data| read(found, data))
}

/// Fails with [`Error::Corrupt`] unless an invariant of the decoded data holds.
pub fn ensure(holds: bool, otherwise: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::corrupt(otherwise)) }
}

/// A cursor over an encoded cohort's parameters and data.
#[derive(Debug)]
pub struct Reader<'a>(&'a [u8]);

impl std::io::Read for Reader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        self.0.read(buffer)
    }
}

impl<'a> Reader<'a> {
    /// Has `read` decode `bytes`, and fails if it leaves any.
    pub fn read_all<T>(bytes: &'a [u8], read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let mut reader = Self(bytes);
        let value = read(&mut reader)?;
        ensure(reader.0.is_empty(), "there are bytes after the data")?;
        Ok(value)
    }

    /// The next `length` bytes.
    pub fn take(&mut self, length: usize) -> Result<&'a [u8]> {
        self.0.split_off(..length).ok_or_else(|| Error::corrupt("the data ends early"))
    }

    /// The next byte.
    pub fn u8(&mut self) -> Result<u8> {
        Ok(self.take(1)?[0])
    }

    /// The next 64-bit integer.
    pub fn u64(&mut self) -> Result<u64> {
        Ok(u64::from_le_bytes(self.arrays(1)?[0]))
    }

    /// The next `count` arrays of `N` bytes.
    pub fn arrays<const N: usize>(&mut self, count: u64) -> Result<&'a [[u8; N]]> {
        let length = usize::try_from(count).unwrap_or(usize::MAX).saturating_mul(N);
        Ok(self.take(length)?.as_chunks().0)
    }

    /// All that is left.
    pub fn rest(&mut self) -> &'a [u8] {
        std::mem::take(&mut self.0)
    }
}

/// Implements `Serialize` and `Deserialize` for a [`Cohort`] as its encoded bytes.
#[cfg(feature = "serde")]
#[macro_export]
macro_rules! serde_as_encoded {
    ($cohort:ty) => {
        const _: () = {
            use $crate::encoding::with_serde::{Deserialize, Deserializer, Serialize, Serializer};

            impl Serialize for $cohort {
                fn serialize<S: Serializer>(
                    &self,
                    to: S,
                ) -> ::std::result::Result<S::Ok, S::Error> {
                    to.serialize_bytes(&$crate::Cohort::encode(self))
                }
            }

            impl<'de> Deserialize<'de> for $cohort {
                fn deserialize<D: Deserializer<'de>>(
                    from: D,
                ) -> ::std::result::Result<Self, D::Error> {
                    $crate::encoding::with_serde::deserialize(from)
                }
            }
        };
    };
}

#[cfg(feature = "serde")]
#[doc(hidden)]
pub mod with_serde {
    use std::{fmt, marker::PhantomData};

    use serde::de::{Error, SeqAccess, Visitor, value::SeqAccessDeserializer};
    pub use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use crate::Cohort;

    pub fn deserialize<'de, C: Cohort, D: Deserializer<'de>>(from: D) -> Result<C, D::Error> {
        from.deserialize_byte_buf(Encoded(PhantomData))
    }

    struct Encoded<C>(PhantomData<C>);

    impl<'de, C: Cohort> Visitor<'de> for Encoded<C> {
        type Value = C;

        fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
            write!(f, "the bytes of an encoded {}", C::CAPABILITIES.backend)
        }

        fn visit_bytes<E: Error>(self, bytes: &[u8]) -> Result<C, E> {
            C::decode(bytes).map_err(E::custom)
        }

        /// Text formats write bytes as a list of numbers.
        fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<C, A::Error> {
            self.visit_bytes(&Vec::deserialize(SeqAccessDeserializer::new(list))?)
        }
    }
}
