use cohortkit_core::{Capabilities, Cohort, Estimate, IdSpace, Result};
use roaring::RoaringBitmap;

use crate::{Roaring, encoding, halves};

impl Cohort for Roaring {
    const CAPABILITIES: Capabilities = Capabilities::exact("roaring", IdSpace::Dense);

    fn insert_many(&mut self, ids: &[u64]) {
        if let &[id] = ids {
            self.insert(id);
            return;
        }
        // In order, an id is appended to its container; out of order, it shifts half of it.
        let mut ids = ids.to_vec();
        ids.sort_unstable();
        ids.dedup();
        for group in ids.chunk_by(|a, b| a >> 32 == b >> 32) {
            let part = self.parts.entry(halves(group[0]).0).or_default();
            let lows = group.iter().map(|&id| halves(id).1);
            // A merge rewrites each container that it touches, which only a large batch repays.
            if (group.len() as u64) < part.len() / 64 {
                part.extend(lows);
            } else {
                *part |= RoaringBitmap::from_sorted_iter(lows).expect("sorted and distinct");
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
        Ok(ids.iter().map(|&id| self.insert(id)).collect())
    }

    fn remove_many(&mut self, ids: &[u64]) -> Result<()> {
        ids.iter().for_each(|&id| _ = self.remove(id));
        Ok(())
    }

    fn members(&self) -> Result<Vec<u64>> {
        Ok(self.iter().collect())
    }
}
