//! Version 1: the portable 64-bit format.

use cohortkit_core::{
    Error, Result,
    encoding::{Reader, ensure, open, seal},
};
use roaring::RoaringBitmap;

use crate::Roaring;

const VERSION: u8 = 1;

pub fn encode(set: &Roaring) -> Vec<u8> {
    seal::<Roaring>(VERSION, |out| out.extend(set.to_portable64()))
}

pub fn decode(bytes: &[u8]) -> Result<Roaring> {
    open(bytes, VERSION, read_parts)
}

impl Roaring {
    /// Writes the portable format's 64-bit extension.
    pub fn to_portable64(&self) -> Vec<u8> {
        let mut out = (self.parts.len() as u64).to_le_bytes().to_vec();
        for (high, part) in &self.parts {
            out.extend(high.to_le_bytes());
            write_part(part, &mut out);
        }
        out
    }

    /// Writes the portable 32-bit format. Fails if an id does not fit in 32 bits.
    pub fn to_portable32(&self) -> Result<Vec<u8>> {
        if self.parts.keys().any(|&high| high > 0) {
            return Err(Error::Invalid("the set has ids past 32 bits: use to_portable64".into()));
        }
        let mut out = Vec::new();
        write_part(self.parts.get(&0).unwrap_or(&RoaringBitmap::new()), &mut out);
        Ok(out)
    }

    /// Reads and validates the portable format's 64-bit extension.
    pub fn from_portable64(bytes: &[u8]) -> Result<Self> {
        Reader::read_all(bytes, read_parts)
    }

    /// Reads and validates the portable 32-bit format.
    pub fn from_portable32(bytes: &[u8]) -> Result<Self> {
        Ok(Self::from_parts([(0, Reader::read_all(bytes, read_part)?)]))
    }

    fn from_parts(parts: impl IntoIterator<Item = (u32, RoaringBitmap)>) -> Self {
        Self { parts: parts.into_iter().filter(|(_, part)| !part.is_empty()).collect() }
    }
}

fn write_part(part: &RoaringBitmap, out: &mut Vec<u8>) {
    part.serialize_into(out).expect("writing to a Vec cannot fail");
}

fn read_part(data: &mut Reader) -> Result<RoaringBitmap> {
    let part = RoaringBitmap::deserialize_from(data).map_err(Error::corrupt)?;
    part.internal_validate().map_err(Error::corrupt)?;
    Ok(part)
}

fn read_parts(data: &mut Reader) -> Result<Roaring> {
    let mut parts = Vec::new();
    for _ in 0..data.u64()? {
        parts.push((u32::from_le_bytes(data.arrays(1)?[0]), read_part(data)?));
    }
    ensure(parts.is_sorted_by(|a, b| a.0 < b.0), "the high halves are out of order")?;
    Ok(Roaring::from_parts(parts))
}

#[cfg(feature = "serde")]
cohortkit_core::serde_as_encoded!(Roaring);
