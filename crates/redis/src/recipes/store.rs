//! A recipe's keys, and the commands that write them.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Mutex,
};

use cohortkit_core::{
    Answer, Capabilities, Error, Id, Ids, Key, Operation, Period, Query, Result, Store, Subject,
    Unit,
};
use cohortkit_durable::Name;

use super::{Recipe, query};
use crate::{
    Redis,
    client::{Command, lock},
    layouts::SLICE,
    raw_ids::RawIds,
};

/// The most ids that are written between two checks of the server's memory.
const BATCH: usize = 16 * SLICE;

/// `SETBIT` refuses offsets from here up.
const BITMAP_END: u64 = 1 << 32;

/// The most that a member of a set takes besides its text: an entry, a string's header and buckets.
const MEMBER_OVERHEAD: usize = 64;

/// What a set's hash table allocates for each member at the moment when it doubles.
const DOUBLING_BYTES: usize = 16;

/// When Redis grows a string it allocates twice the length, but no more than this much extra.
const STRING_SLACK: usize = 1 << 20;

/// The allocation of a dense HyperLogLog.
const SKETCH_BYTES: usize = 14_336;

/// A key on the server, with an upper bound on its size.
#[derive(Clone)]
pub struct PlainKey {
    pub name: String,
    /// A set's members, or a bitmap's bytes. A HyperLogLog's size is fixed, so this stays 0.
    pub length: usize,
}

pub struct RecipeStore {
    pub redis: Redis,
    pub recipe: Recipe,
    ids: RawIds,
    /// The length of the longest id that has been written to a set.
    longest_id: usize,
    keys: HashMap<Key, PlainKey>,
    /// How many keys have been named, including those that have since been dropped.
    keys_named: usize,
    recorded: BTreeSet<Period>,
    horizons: BTreeMap<Unit, Period>,
    /// Held while a query runs, because all queries use the same temporary keys.
    running: Mutex<()>,
}

impl RecipeStore {
    pub fn new(redis: Redis, recipe: Recipe) -> Self {
        Self {
            redis,
            recipe,
            ids: RawIds::default(),
            longest_id: 0,
            keys: HashMap::new(),
            keys_named: 0,
            recorded: BTreeSet::new(),
            horizons: BTreeMap::new(),
            running: Mutex::default(),
        }
    }

    /// A key that nothing has been written to yet.
    pub fn empty_key(&self, path: &str) -> PlainKey {
        PlainKey { name: self.redis.key(Name { path, part: 0 }), length: 0 }
    }

    /// The key to read a set from, or `None` if the set is missing.
    pub fn find(&self, key: &Key) -> Option<PlainKey> {
        if let Key::Period(_, period) = key
            && !self.recorded.contains(period)
        {
            return None;
        }
        // Redis reads a key that does not exist as an empty set.
        Some(self.keys.get(key).cloned().unwrap_or_else(|| self.empty_key("empty")))
    }

    /// An upper bound on the length of the union of two keys.
    pub fn union_length(&self, a: &PlainKey, b: &PlainKey) -> usize {
        match self.recipe {
            Recipe::Set => (a.length + b.length).min(self.ids.users()),
            Recipe::Bitmap | Recipe::HyperLogLog => a.length.max(b.length),
        }
    }

    /// An upper bound on the server's memory for a key of this length.
    pub fn bytes(&self, length: usize) -> usize {
        match self.recipe {
            Recipe::Set => length * (MEMBER_OVERHEAD + self.longest_id),
            Recipe::Bitmap => length + length.min(STRING_SLACK),
            Recipe::HyperLogLog => SKETCH_BYTES,
        }
    }

    fn is_dropped(&self, period: Period) -> bool {
        self.horizons.get(&period.unit).is_some_and(|&horizon| period < horizon)
    }

    /// The set that takes a key's writes: a dropped period's go to its subject's earlier users.
    fn destination(&self, key: &Key) -> Key {
        match key {
            Key::Period(subject, period) if self.is_dropped(*period) => {
                Key::Earlier(subject.clone(), period.unit)
            }
            _ => key.clone(),
        }
    }

    /// The key that holds a set, which is named the first time that it is asked for.
    fn find_or_name(&mut self, key: &Key) -> PlainKey {
        if let Some(plain) = self.keys.get(key) {
            return plain.clone();
        }
        self.keys_named += 1;
        let plain = self.empty_key(&format!("plain:{}", self.keys_named));
        self.keys.insert(key.clone(), plain.clone());
        plain
    }

    /// Adds ids to a set, up to `per_command` in each command, and gives the commands' replies.
    /// `SETBIT` takes one id whatever `per_command` is.
    fn add(&mut self, key: &Key, ids: &[u64], per_command: usize) -> Result<Vec<usize>> {
        let mut replies = Vec::new();
        for ids in ids.chunks(BATCH) {
            let mut plain = self.find_or_name(key);
            replies.extend(match self.recipe {
                Recipe::Set => self.add_members(&mut plain, ids, per_command)?,
                Recipe::Bitmap => self.set_bits(&mut plain, ids)?,
                Recipe::HyperLogLog => self.add_to_sketch(&plain, ids, per_command)?,
            });
            self.keys.insert(key.clone(), plain);
        }
        Ok(replies)
    }

    fn add_members(
        &mut self,
        set: &mut PlainKey,
        ids: &[u64],
        per_command: usize,
    ) -> Result<Vec<usize>> {
        let texts = self.ids.texts(ids)?;
        self.longest_id = texts.iter().map(Vec::len).fold(self.longest_id, usize::max);
        let mut growth = self.bytes(ids.len());
        if set.length + ids.len() >= set.length.next_power_of_two() {
            growth += set.length * DOUBLING_BYTES;
        }
        let command = |texts| Command::new("SADD", set.name.clone()).args(texts).writing(growth);
        let added: Vec<usize> = self.redis.query(texts.chunks(per_command).map(command))?;
        set.length += added.iter().sum::<usize>();
        Ok(added)
    }

    fn set_bits(&self, bitmap: &mut PlainKey, ids: &[u64]) -> Result<Vec<usize>> {
        let highest = ids.iter().copied().max().unwrap_or(0);
        let length = (bit_offset(Id::Integer(highest))? / 8 + 1) as usize;
        // A string that grows may be moved, so the server needs room for all of it.
        let growth = if length > bitmap.length { self.bytes(length) } else { 0 };
        let command = |id| Command::new("SETBIT", bitmap.name.clone()).arg((id, 1)).writing(growth);
        let old_bits = self.redis.query(ids.iter().map(command))?;
        bitmap.length = bitmap.length.max(length);
        Ok(old_bits)
    }

    fn add_to_sketch(
        &self,
        sketch: &PlainKey,
        ids: &[u64],
        per_command: usize,
    ) -> Result<Vec<usize>> {
        let texts = self.ids.texts(ids)?;
        let command =
            |texts| Command::new("PFADD", sketch.name.clone()).args(texts).writing(SKETCH_BYTES);
        self.redis.query(texts.chunks(per_command).map(command))
    }

    /// Adds one set to another, and deletes the first.
    fn move_into(&mut self, source: &Key, destination: &Key) -> Result<()> {
        let from = self.find_or_name(source);
        let mut to = self.find_or_name(destination);
        to.length = self.union_length(&to, &from);
        let union = self.recipe.union(&to.name, &to.name, &from.name);
        self.redis.query::<()>([union.writing(self.bytes(to.length))])?;
        self.keys.insert(destination.clone(), to);
        self.redis.query::<()>([Command::new("DEL", from.name).writing(0)])?;
        self.keys.remove(source);
        Ok(())
    }
}

/// The offset of a user's bit in a plain bitmap.
fn bit_offset(user: Id) -> Result<u64> {
    match user {
        Id::Integer(offset) if offset < BITMAP_END => Ok(offset),
        _ => Err(Error::Invalid(format!(
            "a plain bitmap needs ids that are integers below 2^32, and \"{user}\" is not one"
        ))),
    }
}

impl Store for RecipeStore {
    fn capabilities(&self) -> Capabilities {
        self.recipe.capabilities()
    }

    fn resolve(&mut self, users: &Ids) -> Result<Vec<u64>> {
        match self.recipe {
            Recipe::Bitmap => users.iter().map(bit_offset).collect(),
            Recipe::Set | Recipe::HyperLogLog => self.ids.resolve(users),
        }
    }

    fn insert(&mut self, key: &Key, ids: &[u64]) -> Result<()> {
        self.add(&self.destination(key), ids, SLICE)?;
        Ok(())
    }

    fn test_and_add(&mut self, key: &Key, ids: &[u64]) -> Result<Vec<bool>> {
        self.capabilities().require(Operation::TestAndAdd)?;
        if self.destination(key) != *key {
            return Err(Error::Invalid("cannot test ids against a dropped period".into()));
        }
        // SADD replies with the number of members added, and SETBIT with the bit's old value.
        let reply_if_new = usize::from(self.recipe == Recipe::Set);
        let replies = self.add(key, ids, 1)?;
        Ok(replies.into_iter().map(|reply| reply == reply_if_new).collect())
    }

    fn has_seen(&self, ids: &[u64]) -> Result<Vec<bool>> {
        self.capabilities().require(Operation::Membership)?;
        let Some(seen) = self.keys.get(&Key::Seen) else {
            return Ok(vec![false; ids.len()]);
        };
        if self.recipe == Recipe::Bitmap {
            let command = |id| Command::new("GETBIT", seen.name.clone()).arg(id);
            return self.redis.query(ids.iter().map(command));
        }
        let texts = self.ids.texts(ids)?;
        let command = |texts| Command::new("SMISMEMBER", seen.name.clone()).args(texts);
        let replies: Vec<Vec<bool>> = self.redis.query(texts.chunks(SLICE).map(command))?;
        Ok(replies.concat())
    }

    fn record(&mut self, period: Period) -> Result<()> {
        if !self.is_dropped(period) {
            self.recorded.insert(period);
        }
        Ok(())
    }

    fn recorded(&self, unit: Unit) -> Result<Vec<Period>> {
        Ok(self.recorded.iter().copied().filter(|period| period.unit == unit).collect())
    }

    fn horizon(&self, unit: Unit) -> Result<Option<Period>> {
        Ok(self.horizons.get(&unit).copied())
    }

    fn subjects(&self) -> Result<Vec<Subject>> {
        let subjects: BTreeSet<&Subject> = self.keys.keys().filter_map(Key::subject).collect();
        Ok(subjects.into_iter().cloned().collect())
    }

    fn held_keys(&self) -> Option<Vec<&Key>> {
        Some(self.keys.keys().collect())
    }

    fn drop_before(&mut self, horizon: Period) -> Result<()> {
        if !self.is_dropped(horizon) {
            self.horizons.insert(horizon.unit, horizon);
        }
        self.recorded.retain(|period| period.unit != horizon.unit || *period >= horizon);
        let keys: Vec<Key> = self.keys.keys().cloned().collect();
        for key in keys {
            let destination = self.destination(&key);
            if destination != key {
                self.move_into(&key, &destination)?;
            }
        }
        Ok(())
    }

    fn compact(&mut self) -> Result<()> {
        Ok(())
    }

    fn commit(&mut self) -> Result<()> {
        self.redis.client.confirm();
        Ok(())
    }

    fn run(&self, query: &Query) -> Result<Answer> {
        let _only_query = lock(&self.running);
        query::answer(self, query)
    }
}
