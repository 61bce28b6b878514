//! Versions 1 to 3, one for each [`KeyRule`]: `k` as a `u64`, then an ordered compact sketch in
//! DataSketches' own format.

use cohortkit_core::{
    Error, KeyRule, Result,
    encoding::{ensure, seal},
};
use datasketches::theta::CompactThetaSketch;

use crate::Theta;

pub fn encode(sketch: &Theta) -> Vec<u8> {
    seal::<Theta>(sketch.keys as u8, |out| {
        out.extend(u64::from(sketch.k()).to_le_bytes());
        out.extend(sketch.snapshot().serialize());
    })
}

pub fn decode(bytes: &[u8]) -> Result<Theta> {
    KeyRule::open(bytes, |keys, data| {
        let k = u32::try_from(data.u64()?).map_err(Error::corrupt)?;
        let empty = Theta::new(k).map_err(Error::corrupt)?;
        let (settled, rest) =
            CompactThetaSketch::deserialize_frame(data.rest()).map_err(Error::corrupt)?;
        ensure(rest.is_empty(), "there are bytes after the sketch")?;
        ensure(settled.is_ordered(), "the hashes are out of order")?;
        ensure(settled.num_retained() <= k as usize, "there are more than k hashes")?;
        Ok(Theta { settled, keys, ..empty })
    })
}

#[cfg(feature = "serde")]
cohortkit_core::serde_as_encoded!(Theta);
