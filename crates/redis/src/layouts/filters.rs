//! Bloom filters on plain strings.
//!
//! Test-and-add reads each id's block and decides here, so an old id costs no write. Changed blocks
//! are then swapped in, and the ids of any that another writer changed first are tried again.

use std::{
    collections::HashMap,
    sync::atomic::{AtomicUsize, Ordering},
    thread,
};

use cohortkit_bloom::{Bloom, Geometry, Split};
use cohortkit_core::{Answer, Capabilities, Cohort, Error, Query, Result};
use cohortkit_durable::{Layout, Name, Partition, Target, Window, Write};
use redis::Value;

use super::SLICE;
use crate::{
    Redis,
    client::{Command, Lua, Script},
};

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

    /// What each chunk has for its ids, or `None` if it is lost. Many are read on two connections, so
    /// that the server is busy with one while the other's commands are made and its replies parsed.
    fn read(&self, reads: &[(Name, &[u64])]) -> Result<Vec<Option<Reading>>> {
        if reads.iter().map(|read| read.1.len()).sum::<usize>() < SLICE {
            return self.read_blocks(reads);
        }
        let read = |reads: &[_]| -> Result<Vec<_>> {
            let slices = reads.chunks(16).map(|reads| self.read_blocks(reads));
            Ok(slices.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
        };
        let (first, second) = reads.split_at(reads.len() / 2);
        thread::scope(|scope| {
            let (second, mut readings) = (scope.spawn(|| read(second)), read(first)?);
            readings.extend(second.join().expect("no reader panics")?);
            Ok(readings)
        })
    }

    /// Blocks are asked for in as many stages as any chunk has been seen to have, so one that has
    /// grown since is read again.
    fn read_blocks(&self, reads: &[(Name, &[u64])]) -> Result<Vec<Option<Reading>>> {
        let (stages, mut commands) = (self.stages_seen.load(Ordering::Relaxed), Vec::new());
        // A block costs the server about as much as a kilobyte of a whole string.
        let is_whole = |ids: &[u64]| ids.len() * stages > self.length(stages).unwrap_or(0) / 1024;
        for &(chunk, ids) in reads {
            let key = self.redis.key(chunk);
            if is_whole(ids) {
                commands.push(Command::new("GET", key));
                continue;
            }
            // The length comes first: every stage before the last is then known to be final.
            commands.push(Command::new("STRLEN", key.clone()));
            let range = Command::new("GETRANGE", key);
            commands.push(range.clone().arg((0, COUNTER - 1)));
            for (geometry, start) in &self.stages[..stages] {
                let offsets = ids.iter().map(|&id| start + geometry.offset(id));
                commands.extend(offsets.map(|offset| range.clone().arg((offset, offset + 63))));
            }
        }
        let mut replies = self.redis.query::<Value>(commands)?.into_iter();
        let string = |reply| if let Value::BulkString(bytes) = reply { bytes } else { Vec::new() };
        let mut readings = Vec::new();
        for &(chunk, ids) in reads {
            let (length, bytes) = match replies.next().unwrap_or(Value::Nil) {
                Value::Int(length) => {
                    let pieces = replies.by_ref().take(1 + stages * ids.len()).map(string);
                    (length as usize, Vec::from_iter(pieces).concat())
                }
                whole => (0, string(whole)),
            };
            let is_whole = is_whole(ids);
            let length = if is_whole { bytes.len() } else { length };
            readings.push(
                match (1..=self.stages.len()).find(|&n| self.length(n) == Some(length)) {
                    Some(found) if found > stages && !is_whole => {
                        self.stages_seen.fetch_max(found, Ordering::Relaxed);
                        self.read_blocks(&[(chunk, ids)])?.pop().flatten()
                    }
                    Some(stages) => Some(Reading { stages, bytes, is_whole }).filter(|it| {
                        is_whole || it.bytes.len() >= COUNTER + stages * ids.len() * 64
                    }),
                    None if length == 0 => None,
                    None => return Err(self.redis.foreign(chunk)),
                },
            );
        }
        Ok(readings)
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
        let mut packed = Vec::<u8>::with_capacity(changes.len() * 150);
        for Change { offset, old, new, rows } in changes {
            let ids = rows.iter().filter(|row| row.1).count() as u32;
            packed.extend_from_slice(format!("{offset}\0{}\0", offset + 63).as_bytes());
            [&ids.to_le_bytes()[..], old, new]
                .iter()
                .for_each(|field| packed.extend_from_slice(field));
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

    fn contains(&self, mut reads: &[Write]) -> Result<Vec<Option<Vec<bool>>>> {
        let mut found = Vec::new();
        while !reads.is_empty() {
            let busy = in_flight(0..reads.len(), |at| reads[at].1.len()).len();
            let busy = reads.split_off(..busy).unwrap_or_default();
            let busy = Vec::from_iter(busy.iter().map(|&(target, ids)| (target.chunk, ids)));
            for (reading, (_, ids)) in self.read(&busy)?.iter().zip(busy) {
                let holds = |reading: &Reading, nth| {
                    let find = |stage| self.find(reading, stage, ids[nth], (nth, ids.len()));
                    (0..reading.stages).map(find).any(|(_, bits, block)| has(&block, &bits))
                };
                let all = |reading| (0..ids.len()).map(|nth| holds(reading, nth)).collect();
                found.push(reading.as_ref().map(all));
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
            let busy = (0..writes.len()).filter(|&at| !open[at].is_empty());
            let busy = in_flight(busy, |at| open[at].len());
            if busy.is_empty() {
                return Ok(marks);
            }
            let ids = |&at: &usize| Vec::from_iter(open[at].iter().map(|&row| writes[at].1[row]));
            let ids = Vec::from_iter(busy.iter().map(ids));
            let reads = busy.iter().zip(&ids).map(|(&at, ids)| (writes[at].0.chunk, &ids[..]));
            let readings = self.read(&Vec::from_iter(reads))?;

            let (mut swaps, mut sent) = (Vec::new(), Vec::new());
            for (at, reading) in busy.into_iter().zip(readings) {
                let (Target { chunk, .. }, ids) = writes[at];
                let Some(reading) = reading else {
                    (marks[at], open[at]) = (None, Vec::new());
                    continue;
                };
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
