//! The server's own Bloom filter: the `BF.*` commands of RedisBloom, which Kvrocks also has.

mod key;
mod store;

use std::collections::HashMap;

use cohortkit_core::{Error, Result};
use redis::{FromRedisValue, Value};

pub use key::BloomKey;
pub use store::SERVER_BLOOM;

use crate::{Redis, client::Command, layouts::SLICE};

/// The most items in one command on Kvrocks. It rewrites the filter for each `BF.MADD`, so this is
/// nearly all that a script can unpack.
const KVROCKS_SLICE: usize = 7500;

/// What `BF.INFO` says of a filter.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct FilterInfo {
    /// The items that it can hold before it next grows.
    pub capacity: u64,
    /// The items that were new to it when they were added.
    pub items: u64,
    /// Its size.
    pub bytes: u64,
}

impl Redis {
    /// Whether the server has the `BF.*` commands. Nothing is written to find out.
    pub fn has_bloom_commands(&self) -> Result<bool> {
        // A filter that does not exist holds nothing, so a server with the command answers 0.
        let command = Command::new("BF.EXISTS", format!("{}probe", self.prefix)).arg("probe");
        match self.client.try_one(&command)? {
            Value::ServerError(refusal) => {
                if refusal.details().is_some_and(|text| text.starts_with("unknown command")) {
                    return Ok(false);
                }
                Err(self.client.refused(&command, &refusal))
            }
            _ => Ok(true),
        }
    }

    fn no_bloom_commands(&self) -> Error {
        self.client.error(
            "the server has no BF.* commands: they need the RedisBloom module, or a server such \
             as Kvrocks",
        )
    }

    /// `BF.INFO` of a key. Fails unless the key holds a Bloom filter.
    pub(crate) fn filter_info(&self, key: &str) -> Result<FilterInfo> {
        let fields: HashMap<String, Value> = self.one(Command::new("BF.INFO", key.into()))?;
        let field = |name: &str| {
            let number = fields.get(name).and_then(|value| u64::from_redis_value_ref(value).ok());
            number.ok_or_else(|| self.client.error(format_args!("BF.INFO {key} gives no {name}")))
        };
        Ok(FilterInfo {
            capacity: field("Capacity")?,
            items: field("Number of items inserted")?,
            bytes: field("Size")?,
        })
    }

    /// Sends items to `BF.MADD` or `BF.MEXISTS` in slices, and gives the reply for each item.
    /// `start` makes a command that lacks only its items.
    fn ask_filter(&self, items: &[Vec<u8>], start: impl Fn() -> Command) -> Result<Vec<bool>> {
        let command = |slice| start().args(slice);
        let replies: Vec<Value> = if self.is_kvrocks()? {
            // Each command may be slow, so a pipeline of them could outlast the timeout.
            items
                .chunks(KVROCKS_SLICE)
                .map(|slice| self.one(command(slice)))
                .collect::<Result<_>>()?
        } else {
            self.query(items.chunks(SLICE).map(command))?
        };
        let mut answers = Vec::with_capacity(items.len());
        for reply in replies.iter().flat_map(|reply| reply.as_sequence().unwrap_or_default()) {
            // A full filter that may not grow refuses single items within a successful reply.
            if let Value::ServerError(refusal) = reply {
                return Err(self.client.refused(&start(), refusal));
            }
            answers.push(bool::from_redis_value_ref(reply).map_err(|it| self.client.error(it))?);
        }
        if answers.len() != items.len() {
            return Err(self.filter_is_lost(&start().key));
        }
        Ok(answers)
    }

    fn filter_is_lost(&self, key: &str) -> Error {
        self.client.error(format_args!(
            "the Bloom filter {key} expired or was deleted, evicted or replaced while it was in use"
        ))
    }
}

/// The command that creates a filter. Fails if the size is out of range.
fn reserve(key: &str, capacity: u64, error_rate: f64) -> Result<Command> {
    if capacity == 0 || !(error_rate > 0.0 && error_rate < 1.0) {
        return Err(Error::Invalid(
            "a Bloom filter needs a capacity of at least 1, and an error rate between 0 and 1"
                .into(),
        ));
    }
    let command = Command::new("BF.RESERVE", key.into()).arg((error_rate, capacity));
    Ok(command.writing(most_bytes(capacity, error_rate)))
}

/// An upper bound on the size of a filter that is reserved with these arguments.
fn most_bytes(capacity: u64, error_rate: f64) -> usize {
    // RedisBloom halves the rate to leave room for growth, and Kvrocks rounds the size up to a power
    // of two. Doubling the textbook size for half the rate covers both.
    let bits_per_item = -(error_rate / 2.0).ln() / std::f64::consts::LN_2.powi(2);
    let bytes = 2.0 * capacity as f64 * bits_per_item / 8.0;
    // The limit is beyond any server, and keeps later arithmetic from overflowing.
    (bytes as usize).min(usize::MAX / 64)
}
