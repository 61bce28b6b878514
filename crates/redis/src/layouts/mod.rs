//! How each of Redis's own structures holds a chunk.

mod bitmaps;
mod filters;
mod hyperloglogs;
mod sets;

pub use bitmaps::{BITMAP_CHUNK, Bitmaps, ones};
use cohortkit_core::{Error, Result};
use cohortkit_durable::{Name, Target, Write};
pub use filters::Filters;
pub use hyperloglogs::HyperLogLogs;
use redis::{FromRedisValue, Value};
pub use sets::{SET_CHUNK, Sets};

use crate::{
    Redis,
    client::{Command, Lua, Script},
};

static GUARDED: Lua = Lua::new(|| Script::new(include_str!("../lua/guarded.lua")));
static MERGE: Lua = Lua::new(|| Script::new(include_str!("../lua/merge.lua")));
static MERGE_STRING: Lua = Lua::new(|| Script::new(include_str!("../lua/merge_string.lua")));

/// The most ids in one command: about a millisecond's work, and within what Lua can unpack.
pub const SLICE: usize = 1000;

/// The bytes of whole strings that are built before they are sent.
const BUILT: usize = 4 << 20;

impl Redis {
    /// A command on a chunk whose reply is nil if that is lost. A new string gets `length` bytes.
    fn guarded(&self, target: Target, length: usize, verb: &str) -> Command {
        let script = Command::script(&GUARDED, &[self.key(target.chunk)]);
        script.arg(target.exists).arg(length).arg(verb).writing(if target.exists {
            0
        } else {
            length
        })
    }

    /// Runs a command for each slice of each write's ids, and gives a write's replies unless its
    /// chunk is lost.
    fn sliced<T: FromRedisValue>(
        &self,
        writes: &[Write],
        command: impl Fn(Target, &[u64]) -> Command,
    ) -> Result<Vec<Option<Vec<T>>>> {
        let command = &command;
        let commands = writes
            .iter()
            .flat_map(|&(target, ids)| ids.chunks(SLICE).map(move |ids| command(target, ids)));
        let mut replies = self.query::<Option<T>>(commands)?.into_iter();
        let mut of = |ids: &[u64]| Vec::from_iter(replies.by_ref().take(ids.len().div_ceil(SLICE)));
        Ok(writes.iter().map(|(_, ids)| of(ids).into_iter().collect()).collect())
    }

    /// Merges a string that was built here into a chunk. The reply is nil if that is lost.
    fn merge_string(&self, target: Target, string: &[u8], verb: &str) -> Command {
        let keys =
            [target.chunk, Name { path: "temporary", ..target.chunk }].map(|name| self.key(name));
        let script = Command::script(&MERGE_STRING, &keys).arg(target.exists).arg(string);
        script.args(verb.split(' ')).writing(if target.exists { 0 } else { string.len() })
    }

    /// Adds ids to strings of `length` bytes. `bits` gives an id's bits, of which there are `each`,
    /// numbered as Redis does. A few go one by one, and many as a whole string.
    fn add_bits<I: IntoIterator<Item = usize>>(
        &self,
        writes: &[Write],
        (length, each): (usize, usize),
        bits: impl Fn(Name, u64) -> I,
    ) -> Result<Vec<bool>> {
        let or = |target: Target, string: &[u8]| self.merge_string(target, string, "BITOP OR");
        let whole = |&(target, ids): &Write| {
            let mut string = vec![0_u8; length];
            ids.iter()
                .flat_map(|&id| bits(target.chunk, id))
                .for_each(|bit| string[bit / 8] |= 0x80 >> (bit % 8));
            string
        };
        let is_few = |ids: &[u64]| ids.len() * each <= (length / 256).min(SLICE);
        let command = |write @ &(target, ids): &Write| match target.exists {
            _ if is_few(ids) => {
                let bits = ids.iter().flat_map(|&id| bits(target.chunk, id));
                self.guarded(target, length, "BITFIELD").args(bits.map(|bit| ("SET", "u1", bit, 1)))
            }
            true => or(target, &whole(write)),
            false => Command::new("SET", self.key(target.chunk))
                .arg(whole(write))
                .arg("NX")
                .writing(length),
        };
        let mut added = Vec::new();
        for writes in writes.chunks(BUILT.div_ceil(length)) {
            let replies = self.query::<Option<Value>>(writes.iter().map(command))?;
            // Another writer may have made a new chunk first.
            let beaten = writes
                .iter()
                .zip(&replies)
                .filter(|(write, reply)| !write.0.exists && reply.is_none());
            self.query::<()>(beaten.map(|(write, _)| or(write.0, &whole(write))))?;
            added.extend(
                writes.iter().zip(replies).map(|(write, reply)| !write.0.exists || reply.is_some()),
            );
        }
        Ok(added)
    }

    fn merge(&self, merges: &[(Target, Name)], verb: &str) -> Result<Vec<bool>> {
        let command = |&(target, source): &(Target, Name)| {
            let keys = [target.chunk, source].map(|name| self.key(name));
            Command::script(&MERGE, &keys).arg(target.exists).arg(verb).writing(0)
        };
        Ok(self
            .query::<Option<Value>>(merges.iter().map(command))?
            .iter()
            .map(Option::is_some)
            .collect())
    }

    fn foreign(&self, chunk: Name) -> Error {
        let key = self.key(chunk);
        self.client.error(format_args!(
            "the key {key} does not hold what it should: something else has written to it"
        ))
    }

    /// Each chunk's string as `read` takes it, which gives `None` for one that is not ours.
    fn read<T>(
        &self,
        chunks: &[Name],
        together: usize,
        read: impl Fn(Vec<u8>) -> Option<T>,
    ) -> Result<Vec<Option<T>>> {
        let read = |(string, &chunk): (Option<_>, _)| {
            string.map(|string| read(string).ok_or_else(|| self.foreign(chunk))).transpose()
        };
        self.strings(chunks, together)?.into_iter().zip(chunks).map(read).collect()
    }
}
