//! Version 1: the number of members, then each as a `u64`, ascending.

use cohortkit_core::{
    Result,
    encoding::{ensure, open, seal},
};

use crate::IdSet;

const VERSION: u8 = 1;

pub fn encode(set: &IdSet) -> Vec<u8> {
    seal::<IdSet>(VERSION, |out| {
        out.extend(set.len().to_le_bytes());
        out.extend(set.sorted().into_iter().flat_map(u64::to_le_bytes));
    })
}

pub fn decode(bytes: &[u8]) -> Result<IdSet> {
    open(bytes, VERSION, |data| {
        let count = data.u64()?;
        let ids = data.arrays(count)?.iter().copied().map(u64::from_le_bytes);
        ensure(ids.clone().is_sorted_by(|a, b| a < b), "the ids are out of order")?;
        Ok(IdSet(ids.collect()))
    })
}

#[cfg(feature = "serde")]
cohortkit_core::serde_as_encoded!(IdSet);
