//! A query is answered a window of parts at a time, so its memory does not grow with the users.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
    sync::Mutex,
    thread,
};

use cohortkit_core::{Answer, Key, Query, Result};
use rangemap::RangeSet;

use crate::{
    DurableStore, Name, Partition, Window,
    catalog::{Header, Shelf},
};

/// The ids that a window's chunks span in all: 1 MiB of bits, which stays in the cache.
const WINDOW: u64 = 1 << 23;

/// More would only queue at a server, or at a disk.
const THREADS: usize = 4;

/// Tries at a query that an ingest keeps cutting across.
const TRIES: usize = 8;

/// A set that is not known to be missing.
pub struct Stored<'a> {
    pub key: &'a Key,
    pub path: String,
    pub parts: RangeSet<u64>,
}

impl Stored<'_> {
    pub fn chunks(&self, within: Range<u64>) -> impl Iterator<Item = Name<'_>> {
        let runs = self.parts.overlapping(within.clone());
        let parts = runs.flat_map(move |run| run.start.max(within.start)..run.end.min(within.end));
        parts.map(|part| Name { path: &self.path, part })
    }
}

impl DurableStore {
    /// Every set that has been written to, in ascending order.
    pub fn keys(&self) -> Result<Vec<Key>> {
        let header = self.header()?;
        let shelves = header.shelves();
        let indexes = header.indexes(&*self.space, &shelves)?.into_iter().zip(shelves);
        let keys = indexes.flat_map(|(index, shelf)| {
            index.into_iter().flatten().map(move |(name, _)| shelf.key(&name))
        });
        Ok(BTreeSet::from_iter(keys).into_iter().collect())
    }

    pub(crate) fn answer(&self, query: &Query) -> Result<Answer> {
        let keys = query.keys();
        let mut header = self.inspected_header()?;
        for _ in 0..TRIES {
            let intact = keys.iter().copied().filter(|key| header.is_intact(key));
            let answer = self.answer_from(query, &self.locate(&header, intact)?)?;
            let before = std::mem::replace(&mut header, self.inspected_header()?);
            if before.revision == header.revision && before.doubts == header.doubts {
                return Ok(answer);
            }
        }
        Err(self.space.error("ingests keep changing the store during the query: try again"))
    }

    /// The sets whose index is not lost.
    pub(crate) fn locate<'k>(
        &self,
        header: &Header,
        keys: impl Iterator<Item = &'k Key>,
    ) -> Result<Vec<Stored<'k>>> {
        let sets = Vec::from_iter(keys.map(|key| (key, Shelf::of(key))));
        let shelves =
            Vec::from_iter(BTreeSet::from_iter(sets.iter().map(|(_, (shelf, _))| *shelf)));
        let indexes =
            BTreeMap::from_iter(shelves.iter().zip(header.indexes(&*self.space, &shelves)?));
        let stored = sets.into_iter().filter_map(|(key, (shelf, name))| {
            let parts = indexes[&shelf].as_ref()?.get(&name).cloned().unwrap_or_default();
            Some(Stored { key, path: shelf.path(&name), parts })
        });
        Ok(stored.collect())
    }

    pub(crate) fn answer_from(&self, query: &Query, sets: &[Stored]) -> Result<Answer> {
        let windows = windows(self.layout.partition(), sets);
        // One more than the cores, since each is sometimes waiting.
        let threads = thread::available_parallelism().map_or(1, usize::from) + 1;
        let threads = threads.min(THREADS).min(windows.len());
        let queue = Mutex::new(windows.into_iter());
        let work = || {
            let windows = std::iter::from_fn(|| queue.lock().ok()?.next());
            sum(windows.map(|parts| self.layout.answer(query, &window(sets, parts))))
        };
        let answer = thread::scope(|scope| {
            let others = Vec::from_iter((1..threads).map(|_| scope.spawn(work)));
            let mine = work();
            let others = others.into_iter().map(|other| other.join().expect("no worker panics"));
            sum(others.chain([mine]).flatten())
        });
        answer.expect("there is always a window")
    }
}

fn sum(mut answers: impl Iterator<Item = Result<Answer>>) -> Option<Result<Answer>> {
    let first = answers.next()?;
    Some(first.and_then(|first| answers.try_fold(first, |sum, answer| Ok(sum.and(answer?)))))
}

/// At least one run of parts, which together hold every chunk.
fn windows(partition: Partition, sets: &[Stored]) -> Vec<Range<u64>> {
    let limit = match partition {
        Partition::Ranges(width) => WINDOW / width.max(1),
        Partition::Hashed(_) => 0,
    };
    let mut chunks = BTreeMap::<u64, u64>::new();
    for chunk in sets.iter().flat_map(|set| set.chunks(0..u64::MAX)) {
        *chunks.entry(chunk.part).or_default() += 1;
    }
    let (mut windows, mut start, mut held) = (Vec::new(), 0, 0);
    for (part, count) in chunks {
        if held > 0 && held + count > limit {
            windows.push(start..part);
            (start, held) = (part, 0);
        }
        held += count;
    }
    windows.push(start..u64::MAX);
    windows
}

fn window<'a>(sets: &'a [Stored], parts: Range<u64>) -> Window<'a> {
    let mut window = Window::default();
    for set in sets {
        let first = window.chunks.len();
        window.chunks.extend(set.chunks(parts.clone()));
        window.sets.insert(set.key, first..window.chunks.len());
    }
    window
}
