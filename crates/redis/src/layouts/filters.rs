//! Bloom filters on plain strings.
//!
//! Test-and-add reads each id's block and decides here, so an old id costs no write. Changed blocks
//! are then swapped in, and the ids of any that another writer changed first are tried again.

use std::{
    collections::HashMap,
    sync::atomic::{AtomicUsize, Ordering},
};

use cohortkit_bloom::{Bloom, Geometry, Split};
use cohortkit_core::{Answer, Capabilities, Cohort, Error, Query, Result};
use cohortkit_durable::{Layout, Name, Partition, Target, Window, Write};
use redis::{FromRedisValue, Value};

use super::SLICE;
use crate::{
    Redis,
    client::{Command, Lua, Script},
};

static READ: Lua = Lua::new(|| Script::new(include_str!("../lua/read_blocks.lua")));
static SWAP: Lua = Lua::new(|| Script::new(include_str!("../lua/swap_blocks.lua")));

/// A chunk starts with the number of ids that test-and-add has put in its last stage.
const COUNTER: usize = 8;

/// The longest string that Redis takes.
const LONGEST: usize = 512 << 20;

type Block = [u8; 64];

/// A chunk is an independent filter: its counter, then its stages. Only test-and-add adds a stage.
pub struct Filters {
    redis: Redis,
    split: Split,
    error_rate: f64,
    /// Every stage that fits in a string, and where it starts.
    stages: Vec<(Geometry, usize)>,
    /// The most stages that any chunk has been seen to have.
    stages_seen: AtomicUsize,
}

/// What has been read of a chunk, for some ids.
struct Reading {
    stages: usize,
    /// The whole string, or else the counter, then stage by stage each id's block.
    bytes: Vec<u8>,
    is_whole: bool,
}

/// A block with ids added, and for each row that depends on that, whether it is new.
struct Change {
    offset: usize,
    old: Block,
    new: Block,
    rows: Vec<(usize, bool)>,
}

impl Filters {
    pub fn new(redis: Redis, capacity: u64, error_rate: f64) -> Result<Self> {
        let (split, mut stages, mut start) =
            (Bloom::split(capacity, error_rate)?, Vec::new(), COUNTER);
        while let Ok(stage) = Geometry::new(split.capacity, error_rate, stages.len() as u8)
            && start + stage.bytes() <= LONGEST
        {
            stages.push((stage, start));
            start += stage.bytes();
        }
        Ok(Self { redis, split, error_rate, stages, stages_seen: 1.into() })
    }

    /// That of a chunk with this many stages.
    fn length(&self, stages: usize) -> Option<usize> {
        self.stages.get(stages - 1).map(|(last, start)| start + last.bytes())
    }

    fn locate(&self, stage: usize, id: u64) -> (usize, Block) {
        let (geometry, start) = &self.stages[stage];
        let (offset, bits) = geometry.locate(id);
        (start + offset, bits)
    }

    fn read(
        &self,
        chunk: Name,
        ids: impl ExactSizeIterator<Item = u64> + Clone,
        stages: usize,
    ) -> Command {
        // A block costs the server about as much as a kilobyte of a whole string.
        if ids.len() * stages > (self.length(stages).unwrap_or(0) / 1024).min(2 * SLICE) {
            return Command::new("GET", self.redis.key(chunk));
        }
        let offsets = (0..stages)
            .flat_map(|stage| ids.clone().map(move |id| self.locate(stage, id).0 as u32));
        Command::script(&READ, &[self.redis.key(chunk)])
            .arg(Vec::from_iter(offsets.flat_map(u32::to_le_bytes)))
    }

    /// `None` if the chunk is lost.
    fn reading(&self, chunk: Name, reply: Value) -> Result<Option<Reading>> {
        let (is_whole, (length, bytes)) = match reply {
            Value::BulkString(string) => (true, (string.len(), string)),
            reply => (false, FromRedisValue::from_redis_value(reply).unwrap_or_default()),
        };
        match (1..=self.stages.len()).find(|&stages| self.length(stages) == Some(length)) {
            Some(stages) => Ok(Some(Reading { stages, bytes, is_whole })),
            None if length == 0 => Ok(None),
            None => Err(self.redis.foreign(chunk)),
        }
    }

    /// An id's offset and bits in a stage, and the block there. It was the `nth` of those `read`.
    fn find(
        &self,
        reading: &Reading,
        stage: usize,
        id: u64,
        (nth, read): (usize, usize),
    ) -> (usize, Block, Block) {
        let (offset, bits) = self.locate(stage, id);
        let at = if reading.is_whole { offset } else { COUNTER + (stage * read + nth) * 64 };
        (offset, bits, reading.bytes[at..].as_chunks().0[0])
    }

    /// Whether a chunk turned out to have stages whose blocks were not asked for.
    fn is_short(&self, reading: &Reading, stages_asked: usize) -> bool {
        self.stages_seen.fetch_max(reading.stages, Ordering::Relaxed);
        !reading.is_whole && stages_asked < reading.stages
    }

    /// Takes the rows whose ids are old out of `open`, and gives the changes that add the others,
    /// as far as there is room.
    fn decide(&self, reading: &Reading, ids: &[u64], open: &mut Vec<usize>) -> Vec<Change> {
        let (last, rows) = (reading.stages - 1, std::mem::take(open));
        let held = reading.bytes.first_chunk().map_or(0, |counter| u64::from_be_bytes(*counter));
        let mut room = self.stages[last].0.capacity().saturating_sub(held);
        let mut changes = HashMap::new();
        for (nth, &row) in rows.iter().enumerate() {
            let find = |stage| self.find(reading, stage, ids[row], (nth, rows.len()));
            let (offset, bits, old) = find(last);
            if has(&old, &bits) || (0..last).map(find).any(|(_, bits, block)| has(&block, &bits)) {
                continue;
            }
            let change =
                changes.entry(offset).or_insert(Change { offset, old, new: old, rows: Vec::new() });
            let is_new = !has(&change.new, &bits);
            if is_new && room == 0 {
                open.push(row);
                continue;
            }
            room -= u64::from(is_new);
            change.new.iter_mut().zip(bits).for_each(|(byte, bits)| *byte |= bits);
            change.rows.push((row, is_new));
        }
        changes.into_values().filter(|change| !change.rows.is_empty()).collect()
    }

    /// With no changes, it adds a stage if the last is full.
    fn swap(&self, chunk: Name, stages: usize, changes: &[Change]) -> Result<Command> {
        let full = || {
            Error::TooLarge("the Bloom filter has grown hundreds of times past its capacity".into())
        };
        let longer = self.length(stages + 1).ok_or_else(full)?;
        let mut packed = Vec::<u8>::with_capacity(changes.len() * 136);
        for Change { offset, old, new, rows } in changes {
            let numbers = [*offset, rows.iter().filter(|row| row.1).count()]
                .map(|number| (number as u32).to_le_bytes());
            packed.extend([numbers.as_flattened(), old, new].into_iter().flatten());
        }
        let sizes = (self.length(stages), self.stages[stages - 1].0.capacity(), longer);
        let grows = if changes.is_empty() { longer } else { 0 };
        Ok(Command::script(&SWAP, &[self.redis.key(chunk)]).arg(sizes).arg(packed).writing(grows))
    }
}

fn has(block: &Block, bits: &Block) -> bool {
    block.iter().zip(bits).fold(0, |lacks, (held, bit)| lacks | (bit & !held)) == 0
}

/// The first chunks, as many as should be read at once: 64 if they are read whole.
fn in_flight(chunks: impl Iterator<Item = usize>, ids: impl Fn(usize) -> usize) -> Vec<usize> {
    let mut total = 0;
    let fits = |&at: &usize| {
        total += ids(at).min(SLICE);
        total <= 64 * SLICE
    };
    chunks.take_while(fits).collect()
}

impl Layout for Filters {
    fn capabilities(&self) -> Capabilities {
        Bloom::CAPABILITIES
    }

    fn partition(&self) -> Partition {
        Partition::Hashed(self.split.parts)
    }

    fn add(&self, writes: &[Write]) -> Result<Vec<bool>> {
        let (first, start) = self.stages[0];
        self.redis.add_bits(writes, (start + first.bytes(), 16), |_, id| {
            let (offset, bits) = self.locate(0, id);
            let lanes: [u32; 16] =
                std::array::from_fn(|lane| u32::from_be_bytes(bits.as_chunks().0[lane]));
            let used = lanes.into_iter().enumerate().filter(|&(_, lane)| lane != 0);
            used.map(move |(at, lane)| offset * 8 + at * 32 + lane.leading_zeros() as usize)
        })
    }

    fn merge(&self, merges: &[(Target, Name)]) -> Result<Vec<bool>> {
        self.redis.merge(merges, "BITOP")
    }

    fn answer(&self, query: &Query, window: &Window) -> Result<Answer> {
        let (capacity, rate) = (self.split.capacity, self.error_rate);
        let filters = self.redis.read(window.chunks(), 1, |string| {
            Bloom::from_bits(capacity, rate, string.get(COUNTER..)?).ok()
        })?;
        window.evaluate(query, filters, |mut chunks| {
            chunks.pop().map_or_else(|| Bloom::new(capacity, rate), |(_, filter)| Ok(filter))
        })
    }

    fn contains(&self, reads: &[Write]) -> Result<Vec<Option<Vec<bool>>>> {
        let (mut found, mut open) = (vec![None; reads.len()], Vec::from_iter(0..reads.len()));
        while !open.is_empty() {
            let stages = self.stages_seen.load(Ordering::Relaxed);
            let busy = in_flight(open.iter().copied(), |at| reads[at].1.len());
            open.drain(..busy.len());
            let read =
                |&at: &usize| self.read(reads[at].0.chunk, reads[at].1.iter().copied(), stages);
            for (&at, reply) in busy.iter().zip(self.redis.query(busy.iter().map(read))?) {
                let (Target { chunk, .. }, ids) = reads[at];
                let Some(reading) = self.reading(chunk, reply)? else { continue };
                if self.is_short(&reading, stages) {
                    open.push(at);
                    continue;
                }
                let holds = |(nth, &id): (usize, &u64)| {
                    let find = |stage| self.find(&reading, stage, id, (nth, ids.len()));
                    (0..reading.stages).map(find).any(|(_, bits, block)| has(&block, &bits))
                };
                found[at] = Some(ids.iter().enumerate().map(holds).collect());
            }
        }
        Ok(found)
    }

    fn test_and_add(&self, writes: &[Write]) -> Result<Vec<Option<Vec<bool>>>> {
        let new = writes.iter().filter(|(target, _)| !target.exists);
        let length = self.length(1).unwrap_or_default();
        self.redis
            .query::<()>(new.map(|&(target, _)| self.redis.guarded(target, length, "STRLEN")))?;

        let mut marks = Vec::from_iter(writes.iter().map(|(_, ids)| Some(vec![false; ids.len()])));
        // Each write's rows that are not settled.
        let mut open = Vec::from_iter(writes.iter().map(|(_, ids)| Vec::from_iter(0..ids.len())));
        loop {
            let stages = self.stages_seen.load(Ordering::Relaxed);
            let busy = (0..writes.len()).filter(|&at| !open[at].is_empty());
            let busy = in_flight(busy, |at| open[at].len());
            if busy.is_empty() {
                return Ok(marks);
            }
            let read = |&at: &usize| {
                self.read(writes[at].0.chunk, open[at].iter().map(|&row| writes[at].1[row]), stages)
            };
            let replies = self.redis.query::<Value>(busy.iter().map(read))?;

            let (mut swaps, mut sent) = (Vec::new(), Vec::new());
            for (at, reply) in busy.into_iter().zip(replies) {
                let (Target { chunk, .. }, ids) = writes[at];
                let Some(reading) = self.reading(chunk, reply)? else {
                    (marks[at], open[at]) = (None, Vec::new());
                    continue;
                };
                if self.is_short(&reading, stages) {
                    continue;
                }
                let mut changes = self.decide(&reading, ids, &mut open[at]);
                let mut must_grow = changes.is_empty() && !open[at].is_empty();
                while std::mem::take(&mut must_grow) || !changes.is_empty() {
                    let slice = changes.split_off(changes.len().saturating_sub(SLICE));
                    swaps.push(self.swap(chunk, reading.stages, &slice)?);
                    sent.push((at, slice));
                }
            }
            for ((at, changes), made) in sent.into_iter().zip(self.redis.query::<Vec<bool>>(swaps)?)
            {
                for (nth, change) in changes.into_iter().enumerate() {
                    match (made.get(nth), &mut marks[at]) {
                        (Some(true), Some(marks)) => {
                            change.rows.into_iter().for_each(|(row, is_new)| marks[row] = is_new)
                        }
                        _ => open[at].extend(change.rows.into_iter().map(|(row, _)| row)),
                    }
                }
                open[at].sort_unstable();
            }
        }
    }
}
