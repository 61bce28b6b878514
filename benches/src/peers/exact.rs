use cohortkit_core::{Capabilities, Cohort, Estimate, IdSpace, Operation, Result};
use fixedbitset::FixedBitSet;
use roaring::RoaringBitmap;

/// An exact peer, through its fastest calls. All have 32-bit ids, which is their faster form.
pub trait ExactSet: Clone + Default + Send + Sync + 'static {
    /// The library.
    const NAME: &'static str;
    /// Adds ids in any order. It may reorder them.
    fn add_all(&mut self, ids: &mut [u32]);
    /// Adds an id, and says whether it was new.
    fn add(&mut self, id: u32) -> bool;
    /// Takes its smallest form.
    fn settle(&mut self);
    /// Adds another's members.
    fn merge(&mut self, other: &Self);
    /// Its members.
    fn size(&self) -> u64;
    /// The members of both.
    fn in_both(&self, other: &Self) -> u64;
    /// The members of either.
    fn in_either(&self, other: &Self) -> u64;
}

impl ExactSet for croaring::Bitmap {
    const NAME: &'static str = "croaring";
    fn add_all(&mut self, ids: &mut [u32]) {
        ids.sort_unstable();
        self.or_inplace(&Self::of(ids));
    }
    fn add(&mut self, id: u32) -> bool {
        self.add_checked(id)
    }
    fn settle(&mut self) {
        self.run_optimize();
        self.shrink_to_fit();
    }
    fn merge(&mut self, other: &Self) {
        self.or_inplace(other);
    }
    fn size(&self) -> u64 {
        self.cardinality()
    }
    fn in_both(&self, other: &Self) -> u64 {
        self.and_cardinality(other)
    }
    fn in_either(&self, other: &Self) -> u64 {
        self.or_cardinality(other)
    }
}

impl ExactSet for RoaringBitmap {
    const NAME: &'static str = "roaring-rs";
    fn add_all(&mut self, ids: &mut [u32]) {
        ids.sort_unstable();
        *self |= Self::from_sorted_iter(ids.iter().copied()).expect("a period has each user once");
    }
    fn add(&mut self, id: u32) -> bool {
        self.insert(id)
    }
    fn settle(&mut self) {
        self.optimize();
        *self = self.clone();
    }
    fn merge(&mut self, other: &Self) {
        *self |= other;
    }
    fn size(&self) -> u64 {
        self.len()
    }
    fn in_both(&self, other: &Self) -> u64 {
        self.intersection_len(other)
    }
    fn in_either(&self, other: &Self) -> u64 {
        self.union_len(other)
    }
}

impl ExactSet for FixedBitSet {
    const NAME: &'static str = "fixedbitset";
    fn add_all(&mut self, ids: &mut [u32]) {
        self.grow(ids.iter().max().map_or(0, |&id| id as usize + 1));
        ids.iter().for_each(|&id| self.insert(id as usize));
    }
    fn add(&mut self, id: u32) -> bool {
        self.grow(id as usize + 1);
        !self.put(id as usize)
    }
    fn settle(&mut self) {
        *self = self.clone();
    }
    fn merge(&mut self, other: &Self) {
        self.union_with(other);
    }
    fn size(&self) -> u64 {
        self.count_ones(..) as u64
    }
    fn in_both(&self, other: &Self) -> u64 {
        self.intersection_count(other) as u64
    }
    fn in_either(&self, other: &Self) -> u64 {
        self.union_count(other) as u64
    }
}

#[derive(Clone, Default)]
pub struct Peer<S>(S);

fn narrow(id: &u64) -> u32 {
    u32::try_from(*id).expect("the workloads' dense ids fit in 32 bits")
}

impl<S: ExactSet> Cohort for Peer<S> {
    const CAPABILITIES: Capabilities = Capabilities {
        operations: &[Operation::TestAndAdd],
        ..Capabilities::exact(S::NAME, IdSpace::Dense)
    };

    fn insert_many(&mut self, ids: &[u64]) {
        self.0.add_all(&mut Vec::from_iter(ids.iter().map(narrow)));
    }
    fn test_and_add(&mut self, ids: &[u64]) -> Result<Vec<bool>> {
        Ok(ids.iter().map(|id| self.0.add(narrow(id))).collect())
    }
    fn compact(&mut self) {
        self.0.settle();
    }
    fn union_with(&mut self, other: &Self) -> Result<()> {
        self.0.merge(&other.0);
        Ok(())
    }
    fn count(&self) -> Estimate {
        Estimate::exact(self.0.size())
    }
    fn overlap(&self, other: &Self) -> Result<Estimate> {
        Ok(Estimate::exact(self.0.in_both(&other.0)))
    }
    fn union_count(&self, other: &Self) -> Result<Estimate> {
        Ok(Estimate::exact(self.0.in_either(&other.0)))
    }
    fn bytes(&self) -> usize {
        0
    }
    fn encode(&self) -> Vec<u8> {
        Vec::new()
    }
    fn decode(_: &[u8]) -> Result<Self> {
        super::not_stored()
    }
}
