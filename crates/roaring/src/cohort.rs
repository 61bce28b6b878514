use std::borrow::Cow;

use cohortkit_core::{Capabilities, Cohort, Estimate, IdSpace, Result};
use roaring::RoaringBitmap;

use crate::{Roaring, encoding, halves};

impl Cohort for Roaring {
    const CAPABILITIES: Capabilities = Capabilities::exact("roaring", IdSpace::Dense);

    fn insert_many(&mut self, ids: &[u64]) {
        let mut ids = Cow::Borrowed(ids);
        if !ids.is_sorted_by_key(|id| id >> 32) {
            ids.to_mut().sort_unstable();
        }
        for group in by_high_half(&ids) {
            let part = self.parts.entry(halves(group[0]).0).or_default();
            let lows = group.iter().map(|&id| halves(id).1);
            // A merge rewrites each container that it touches, which only a large batch repays.
            if group.len() < 16 || (group.len() as u64) < part.len() / 1024 {
                part.extend(lows);
            } else {
                *part |= bitmap_of(lows);
            }
        }
    }

    fn count(&self) -> Estimate {
        Estimate::exact(self.len())
    }

    fn union_with(&mut self, other: &Self) -> Result<()> {
        for (&high, part) in &other.parts {
            *self.parts.entry(high).or_default() |= part;
        }
        Ok(())
    }

    fn bytes(&self) -> usize {
        // A container's header takes 40 bytes here and 8 when serialized.
        let bytes = |part: &RoaringBitmap| {
            part.serialized_size() + 32 * (part.statistics().n_containers as usize + 1)
        };
        self.parts.values().map(bytes).sum()
    }

    fn encode(&self) -> Vec<u8> {
        encoding::encode(self)
    }

    fn decode(bytes: &[u8]) -> Result<Self> {
        encoding::decode(bytes)
    }

    fn compact(&mut self) {
        for part in self.parts.values_mut() {
            part.optimize();
            // A copy has no spare capacity.
            *part = part.clone();
        }
    }

    fn overlap(&self, other: &Self) -> Result<Estimate> {
        let common = |(high, part)| Some(other.parts.get(high)?.intersection_len(part));
        Ok(Estimate::exact(self.parts.iter().filter_map(common).sum()))
    }

    fn intersect_with(&mut self, other: &Self) -> Result<()> {
        self.parts.retain(|high, part| {
            *part &= other.parts.get(high).unwrap_or(&RoaringBitmap::new());
            !part.is_empty()
        });
        Ok(())
    }

    fn difference_with(&mut self, other: &Self) -> Result<()> {
        self.parts.retain(|high, part| {
            other.parts.get(high).into_iter().for_each(|other| *part -= other);
            !part.is_empty()
        });
        Ok(())
    }

    fn contains_many(&self, ids: &[u64]) -> Result<Vec<bool>> {
        Ok(ids.iter().map(|&id| self.contains(id)).collect())
    }

    fn test_and_add(&mut self, ids: &[u64]) -> Result<Vec<bool>> {
        let mut are_new = Vec::with_capacity(ids.len());
        for group in by_high_half(ids) {
            let part = self.parts.entry(halves(group[0]).0).or_default();
            are_new.extend(group.iter().map(|&id| part.insert(halves(id).1)));
        }
        Ok(are_new)
    }

    fn remove_many(&mut self, ids: &[u64]) -> Result<()> {
        ids.iter().for_each(|&id| _ = self.remove(id));
        Ok(())
    }

    fn members(&self) -> Result<Vec<u64>> {
        Ok(self.iter().collect())
    }
}

/// Runs of ids that belong to one part.
fn by_high_half(ids: &[u64]) -> impl Iterator<Item = &[u64]> {
    ids.chunk_by(|a, b| a >> 32 == b >> 32)
}

/// Out of order, each id would shift half of its container. So ids are sorted first, or where they
/// lie close enough, set as plain bits, which is several times faster.
fn bitmap_of(ids: impl ExactSizeIterator<Item = u32> + Clone) -> RoaringBitmap {
    let (low, high) =
        ids.clone().fold((u32::MAX, 0), |(low, high), id| (low.min(id), high.max(id)));
    let first = low / 64 * 64;
    if high < u32::MAX - 64 && (high - first) as usize / 256 < ids.len() {
        let mut bits = vec![0_u8; (high - first) as usize / 8 + 1];
        ids.for_each(|id| bits[(id - first) as usize / 8] |= 1 << (id % 8));
        return RoaringBitmap::from_lsb0_bytes(first, &bits);
    }
    let mut ids = Vec::from_iter(ids);
    ids.sort_unstable();
    ids.dedup();
    RoaringBitmap::from_sorted_iter(ids).expect("sorted and distinct")
}
