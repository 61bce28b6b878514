//! Versions 1 to 3, one for each [`KeyRule`]: the capacity, the error rate (`f64`), whether stages
//! overlap (a byte) and the number of stages; then for each its tier and `k` (a byte each), its
//! capacity, its ids, its number of blocks, and each block as 16 `u32`s.

use cohortkit_core::{
    Error, KeyRule, Result,
    encoding::{Reader, ensure, seal},
};

use crate::{
    Bloom,
    sizing::{self, Plan},
    stage::Stage,
};

pub fn encode(filter: &Bloom) -> Vec<u8> {
    seal::<Bloom>(filter.keys as u8, |out| {
        out.extend(filter.capacity.to_le_bytes());
        out.extend(filter.error_rate.to_le_bytes());
        out.push(filter.stages_overlap.into());
        out.extend((filter.stages.len() as u64).to_le_bytes());
        for Stage { plan, len, blocks } in &filter.stages {
            out.extend([plan.tier, plan.k]);
            out.extend([plan.capacity, *len, plan.blocks].map(u64::to_le_bytes).as_flattened());
            blocks
                .iter()
                .for_each(|block| out.extend(block.0.map(u32::to_le_bytes).as_flattened()));
        }
    })
}

pub fn decode(bytes: &[u8]) -> Result<Bloom> {
    KeyRule::open(bytes, |keys, data| {
        let (capacity, error_rate) = (data.u64()?, f64::from_bits(data.u64()?));
        sizing::check(capacity, error_rate).map_err(Error::corrupt)?;
        let stages_overlap = data.u8()?;
        ensure(stages_overlap <= 1, "a flag is neither 0 nor 1")?;
        let stages =
            (0..data.u64()?).map(|_| read_stage(data, capacity)).collect::<Result<Vec<_>>>()?;
        let mut tiers = stages.iter().map(|stage| stage.plan.tier);
        let in_order = tiers.clone().is_sorted_by(|&a, &b| b == a || b == a + 1);
        ensure(in_order && tiers.next() == Some(0), "the stages are out of order")?;
        Ok(Bloom { capacity, error_rate, keys, stages, stages_overlap: stages_overlap == 1 })
    })
}

fn read_stage(data: &mut Reader, first_capacity: u64) -> Result<Stage> {
    let (tier, k, capacity, len, blocks) =
        (data.u8()?, data.u8()?, data.u64()?, data.u64()?, data.u64()?);
    let plan = Plan { tier, capacity, k, blocks };
    // No plan gives an id less than a bit, so growth is bounded by the bytes that were read.
    let consistent = tier < 64
        && first_capacity.checked_mul(1 << tier) == Some(capacity)
        && capacity / 512 < blocks;
    ensure(consistent && plan.checked().is_ok(), "a stage's dimensions are impossible")?;
    Ok(Stage { len, ..Stage::from_bytes(plan, data.arrays(blocks)?)? })
}

#[cfg(feature = "serde")]
cohortkit_core::serde_as_encoded!(Bloom);
