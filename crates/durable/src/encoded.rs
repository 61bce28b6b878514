use std::sync::Arc;

use cohortkit_core::{Answer, Capabilities, Cohort, Query, Result, Sample};

use crate::{DurableStore, Layout, Name, Partition, Space, Structure, Target, Window, Write};

/// Holds each chunk as an encoded [`Cohort`], changed by compare-and-swap.
pub struct Encoded<C> {
    space: Arc<dyn Space>,
    partition: Partition,
    capabilities: Capabilities,
    new_set: Box<dyn Fn() -> Result<C> + Send + Sync>,
}

impl<C: Cohort> Encoded<C> {
    /// Opens or creates a store whose empty chunks come from `new_set`.
    pub fn store(
        space: Arc<dyn Space>,
        structure: Structure,
        partition: Partition,
        new_set: impl Fn() -> Result<C> + Send + Sync + 'static,
    ) -> Result<DurableStore> {
        let capabilities = C::CAPABILITIES;
        Self { space, partition, capabilities, new_set: Box::new(new_set) }.open(structure)
    }

    /// Opens or creates a store of a sample of users. `C` must be an exact structure.
    pub fn sampled_store(
        space: Arc<dyn Space>,
        structure: Structure,
        partition: Partition,
        sample: Sample,
    ) -> Result<DurableStore>
    where
        C: Default,
    {
        let capabilities = Capabilities::sampled(sample);
        let new_set = Box::new(|| Ok(C::default()));
        Self { space, partition, capabilities, new_set }.open(structure)
    }

    fn open(self, structure: Structure) -> Result<DurableStore> {
        DurableStore::open(self.space.clone(), structure, Box::new(self))
    }

    fn decode(&self, bytes: &[u8]) -> Result<C> {
        C::decode(bytes).map_err(|cause| self.space.error(cause))
    }

    /// What `change` gave for each chunk on the try that took effect, or `None` for a lost one.
    fn change<U, T>(
        &self,
        changes: &[(Target, U)],
        change: impl Fn(&mut C, &U) -> Result<T>,
    ) -> Result<Vec<Option<T>>> {
        let names = Vec::from_iter(changes.iter().map(|(target, _)| target.chunk));
        let mut results = Vec::from_iter(names.iter().map(|_| None));
        self.space.rewrite(&names, |position, bytes| {
            let ((target, argument), result) = (&changes[position], &mut results[position]);
            *result = None;
            let mut set = match bytes {
                Some(bytes) => self.decode(bytes)?,
                None if target.exists => return Ok(None),
                None => (self.new_set)()?,
            };
            *result = Some(change(&mut set, argument)?);
            set.compact();
            Ok(Some(set.encode()))
        })?;
        Ok(results)
    }
}

impl<C: Cohort> Layout for Encoded<C> {
    fn capabilities(&self) -> Capabilities {
        self.capabilities
    }

    fn partition(&self) -> Partition {
        self.partition
    }

    fn is_encoded(&self) -> bool {
        true
    }

    fn add(&self, writes: &[Write]) -> Result<Vec<bool>> {
        let add = |set: &mut C, ids: &&[u64]| {
            set.insert_many(ids);
            Ok(())
        };
        Ok(self.change(writes, add)?.iter().map(Option::is_some).collect())
    }

    fn merge(&self, merges: &[(Target, Name)]) -> Result<Vec<bool>> {
        let merged = self.change(merges, |set, &source| {
            let source = self.space.get(&[source])?.pop().flatten();
            source.map(|bytes| set.union_with(&self.decode(&bytes)?)).transpose()
        })?;
        Ok(merged.into_iter().map(|merged| merged.flatten().is_some()).collect())
    }

    fn answer(&self, query: &Query, window: &Window) -> Result<Answer> {
        window.evaluate(query, self.space.get(window.chunks())?, |chunks| {
            let mut sets = chunks.into_iter().map(|(_, bytes)| self.decode(&bytes));
            let first = sets.next().unwrap_or_else(&self.new_set)?;
            sets.try_fold(first, |mut union, set| union.union_with(&set?).map(|()| union))
        })
    }

    fn contains(&self, reads: &[Write]) -> Result<Vec<Option<Vec<bool>>>> {
        let mut found = Vec::new();
        // A chunk may be a megabyte.
        for reads in reads.chunks(32) {
            let names = Vec::from_iter(reads.iter().map(|read| read.0.chunk));
            for (bytes, (_, ids)) in self.space.get(&names)?.into_iter().zip(reads) {
                found.push(bytes.map(|bytes| self.decode(&bytes)?.contains_many(ids)).transpose()?);
            }
        }
        Ok(found)
    }

    fn test_and_add(&self, writes: &[Write]) -> Result<Vec<Option<Vec<bool>>>> {
        self.change(writes, |set, ids| set.test_and_add(ids))
    }

    fn remove(&self, writes: &[Write]) -> Result<Vec<usize>> {
        let removed = self.change(writes, |set, ids| {
            let before = set.count().value;
            set.remove_many(ids).map(|()| (before - set.count().value) as usize)
        })?;
        Ok(removed.into_iter().map(Option::unwrap_or_default).collect())
    }

    fn members(&self, chunks: &[Name]) -> Result<Vec<Option<Vec<u64>>>> {
        let members = |bytes: Vec<u8>| self.decode(&bytes)?.members();
        self.space.get(chunks)?.into_iter().map(|bytes| bytes.map(members).transpose()).collect()
    }
}
