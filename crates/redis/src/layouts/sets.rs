use cohortkit_bitmap::Bitmap;
use cohortkit_core::{Answer, Capabilities, IdSpace, Query, Result};
use cohortkit_durable::{Layout, Name, Partition, Target, Window, Write};

use crate::{
    Redis,
    client::{Command, Lua, Script},
    counting,
};

static MARK: Lua = Lua::new(|| Script::new(include_str!("../lua/mark_members.lua")));

/// The ids in a chunk of a Redis set. Redis keeps up to 512 small integers in two bytes each, where
/// a larger set takes 30 to 60.
pub const SET_CHUNK: u64 = 500;

/// In every chunk, so that an emptied one is not taken for lost.
const PLACEHOLDER: i64 = -1;

/// A chunk is a set of the ids' distances from its first.
pub struct Sets(pub Redis);

fn offsets(ids: &[u64]) -> impl Iterator<Item = u64> {
    ids.iter().map(|id| id % SET_CHUNK)
}

impl Layout for Sets {
    fn capabilities(&self) -> Capabilities {
        Capabilities::exact("set", IdSpace::Dense)
    }

    fn partition(&self) -> Partition {
        Partition::Ranges(SET_CHUNK)
    }

    fn add(&self, writes: &[Write]) -> Result<Vec<bool>> {
        let added = self.0.sliced::<()>(writes, |target, ids| {
            let add = match target.exists {
                true => self.0.guarded(target, 0, "SADD"),
                false => Command::new("SADD", self.0.key(target.chunk)),
            };
            add.arg(PLACEHOLDER).args(offsets(ids)).writing(2 * ids.len())
        })?;
        Ok(added.iter().map(Option::is_some).collect())
    }

    fn merge(&self, merges: &[(Target, Name)]) -> Result<Vec<bool>> {
        self.0.merge(merges, "SUNIONSTORE")
    }

    fn answer(&self, query: &Query, window: &Window) -> Result<Answer> {
        if let Some(answer) = counting::exactly(&self.0, query, window, counting::SETS)? {
            return Ok(answer);
        }
        window.evaluate(query, self.members(window.chunks())?, |chunks| {
            Ok(Bitmap::from_iter(chunks.into_iter().flat_map(|(_, ids)| ids)))
        })
    }

    fn test_and_add(&self, writes: &[Write]) -> Result<Vec<Option<Vec<bool>>>> {
        let added = self.0.sliced::<Vec<bool>>(writes, |target, ids| {
            Command::script(&MARK, &[self.0.key(target.chunk)])
                .arg(target.exists)
                .args(offsets(ids))
                .writing(2 * ids.len())
        })?;
        Ok(added.into_iter().map(|slices| Some(slices?.concat())).collect())
    }

    fn remove(&self, writes: &[Write]) -> Result<Vec<usize>> {
        let removed = self.0.sliced::<usize>(writes, |target, ids| {
            self.0.guarded(target, 0, "SREM").args(offsets(ids))
        })?;
        Ok(removed.into_iter().map(|slices| slices.into_iter().flatten().sum()).collect())
    }

    fn members(&self, chunks: &[Name]) -> Result<Vec<Option<Vec<u64>>>> {
        let mut members = Vec::new();
        // Replies take many times the memory of their numbers.
        for chunks in chunks.chunks(1024) {
            let sets = self.0.query::<Vec<i64>>(
                chunks.iter().map(|&chunk| Command::new("SMEMBERS", self.0.key(chunk))),
            )?;
            for (mut set, &chunk) in sets.into_iter().zip(chunks) {
                set.sort_unstable();
                members.push(match &set[..] {
                    [] => None,
                    [PLACEHOLDER, offsets @ ..]
                        if offsets.last().is_none_or(|&last| last < SET_CHUNK as i64) =>
                    {
                        Some(
                            offsets
                                .iter()
                                .map(|&offset| chunk.part * SET_CHUNK + offset as u64)
                                .collect(),
                        )
                    }
                    _ => return Err(self.0.foreign(chunk)),
                });
            }
        }
        Ok(members)
    }
}
