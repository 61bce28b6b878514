use std::{borrow::Cow, ops::Range};

use cohortkit_core::{Answer, Capabilities, Cohort, Key, Operation, Query, Result, hash_id};
use foldhash::HashMap;

use crate::Name;

/// How a set is cut into chunks. Every set of a store is cut alike, so their counts add up.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Partition {
    /// Runs of this many ids, for an exact structure.
    Ranges(u64),
    /// This many sketches, among which ids are dealt by hash.
    Hashed(u64),
}

impl Partition {
    /// The chunk that holds an id.
    #[inline]
    pub(crate) fn part(self, id: u64) -> u64 {
        match self {
            Self::Ranges(width) => id / width.max(1),
            Self::Hashed(0 | 1) => 0,
            // Twice, since the sketch goes by the first hash.
            Self::Hashed(parts) => hash_id(hash_id(id)) % parts,
        }
    }
}

/// A chunk to change.
#[derive(Debug, Clone, Copy)]
pub struct Target<'a> {
    /// Its name.
    pub chunk: Name<'a>,
    /// Whether it has been written before. If so and it is absent, it is lost, and must stay absent:
    /// a new one would pass for the whole.
    pub exists: bool,
}

/// A chunk, and ids that belong in it.
pub type Write<'a> = (Target<'a>, &'a [u64]);

/// How a place holds a chunk. Each change of a chunk is atomic. `None` and `false` mark lost ones.
pub trait Layout: Send + Sync {
    /// What the structure can do.
    fn capabilities(&self) -> Capabilities;

    /// How sets are cut up.
    fn partition(&self) -> Partition;

    /// Whether each chunk is an encoded [`Cohort`], and not a place's own structure.
    fn is_encoded(&self) -> bool {
        false
    }

    /// Adds ids.
    fn add(&self, writes: &[Write]) -> Result<Vec<bool>>;

    /// Adds the members of other chunks, each with its target's part.
    fn merge(&self, merges: &[(Target, Name)]) -> Result<Vec<bool>>;

    /// Answers a query over some of the chunks.
    fn answer(&self, query: &Query, window: &Window) -> Result<Answer>;

    /// Whether each id is in its chunk, which exists.
    fn contains(&self, reads: &[Write]) -> Result<Vec<Option<Vec<bool>>>> {
        let chunks = self.members(&Vec::from_iter(reads.iter().map(|read| read.0.chunk)))?;
        let find = |(members, (_, ids)): (Option<Vec<u64>>, &Write)| {
            members.map(|members| ids.iter().map(|id| members.binary_search(id).is_ok()).collect())
        };
        Ok(chunks.into_iter().zip(reads).map(find).collect())
    }

    /// Adds ids in order, and says of each whether it was new.
    fn test_and_add(&self, _writes: &[Write]) -> Result<Vec<Option<Vec<bool>>>> {
        self.capabilities().refuse(Operation::TestAndAdd)
    }

    /// Takes ids out of chunks that exist, and says how many of each write's were there.
    fn remove(&self, _writes: &[Write]) -> Result<Vec<usize>> {
        self.capabilities().refuse(Operation::Removal)
    }

    /// Each chunk's members, in ascending order.
    fn members(&self, _chunks: &[Name]) -> Result<Vec<Option<Vec<u64>>>> {
        self.capabilities().refuse(Operation::Enumeration)
    }
}

/// The chunks of a query's sets, over a run of parts. For a sketch that is one part.
#[derive(Debug, Default)]
pub struct Window<'a> {
    pub(crate) chunks: Vec<Name<'a>>,
    /// Each set's positions among the chunks, unless it is missing.
    pub(crate) sets: HashMap<&'a Key, Range<usize>>,
}

impl<'a> Window<'a> {
    /// Every chunk, set by set.
    pub fn chunks(&self) -> &[Name<'a>] {
        &self.chunks
    }

    /// A set's chunks in ascending order, or `None` if it is missing.
    pub fn chunks_of(&self, key: &Key) -> Option<&[Name<'a>]> {
        self.sets.get(key).map(|positions| &self.chunks[positions.clone()])
    }

    /// Answers a query from the content of each of the [`chunks`](Self::chunks). `build` makes a
    /// set of the parts and contents of its own, which may be none.
    pub fn evaluate<T, C: Cohort>(
        &self,
        query: &Query,
        mut contents: Vec<Option<T>>,
        build: impl Fn(Vec<(u64, T)>) -> Result<C>,
    ) -> Result<Answer> {
        query.evaluate(|key| {
            let take = |at: usize| Some((self.chunks[at].part, contents.get_mut(at)?.take()?));
            let chunks: Option<Vec<_>> =
                self.sets.get(key).and_then(|positions| positions.clone().map(take).collect());
            Ok(chunks.map(&build).transpose()?.map(Cow::<C>::Owned))
        })
    }
}
