//! Version 1: the portable 64-bit format, which is the number of parts, then each one's high half
//! and its 32-bit form.

use cohortkit_core::{
    Error, Result,
    encoding::{Reader, ensure, open, seal},
};

use crate::{Roaring, portable};

const VERSION: u8 = 1;

pub fn encode(set: &Roaring) -> Vec<u8> {
    seal::<Roaring>(VERSION, |out| write_parts(set, out))
}

pub fn decode(bytes: &[u8]) -> Result<Roaring> {
    open(bytes, VERSION, read_parts)
}

impl Roaring {
    /// Writes the portable format's 64-bit extension.
    pub fn to_portable64(&self) -> Vec<u8> {
        let mut out = Vec::new();
        write_parts(self, &mut out);
        out
    }

    /// Writes the portable 32-bit format. Fails if an id does not fit in 32 bits.
    ///
    /// ```
    /// use cohortkit_roaring::Roaring;
    ///
    /// let bytes = Roaring::from([1, 2, 300]).to_portable32()?;
    /// assert_eq!(Roaring::from_portable32(&bytes)?.max(), Some(300));
    /// assert!(Roaring::from([1 << 32]).to_portable32().is_err());
    /// # Ok::<(), cohortkit_roaring::Error>(())
    /// ```
    pub fn to_portable32(&self) -> Result<Vec<u8>> {
        if !self.upper.is_empty() {
            return Err(Error::Invalid("the set has ids past 32 bits: use to_portable64".into()));
        }
        let mut out = Vec::new();
        portable::write(&self.lowest, &mut out);
        Ok(out)
    }

    /// Reads and validates the portable format's 64-bit extension.
    pub fn from_portable64(bytes: &[u8]) -> Result<Self> {
        Reader::read_all(bytes, read_parts)
    }

    /// Reads and validates the portable 32-bit format.
    pub fn from_portable32(bytes: &[u8]) -> Result<Self> {
        Ok(Self { lowest: Reader::read_all(bytes, portable::read)?, ..Self::default() })
    }
}

fn write_parts(set: &Roaring, out: &mut Vec<u8>) {
    let parts = || set.parts().filter(|(_, part)| !part.is_empty());
    out.extend((parts().count() as u64).to_le_bytes());
    for (high, part) in parts() {
        out.extend(high.to_le_bytes());
        portable::write(part, out);
    }
}

fn read_parts(data: &mut Reader) -> Result<Roaring> {
    let mut set = Roaring::new();
    let mut previous = None;
    for _ in 0..data.u64()? {
        let high = portable::read_u32(data)?;
        ensure(previous.replace(high) < Some(high), "the high halves are out of order")?;
        let part = portable::read(data)?;
        if !part.is_empty() {
            *set.part_mut(high) = part;
        }
    }
    Ok(set)
}

#[cfg(feature = "serde")]
cohortkit_core::serde_as_encoded!(Roaring);
