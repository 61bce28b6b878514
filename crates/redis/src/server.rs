//! What a server says of itself: its kind, the room that it has left, and the size of its keys.

use cohortkit_core::Result;
use redis::{InfoDict, Value};

use crate::{Redis, client::Command};

/// The 16,384 registers of a HyperLogLog, at 6 bits each.
const SKETCH_BYTES: u64 = 12_288;

/// How many members of a set on Kvrocks are read to find their usual length.
const KVROCKS_SAMPLES: usize = 1000;

impl Redis {
    /// Whether the server is Kvrocks. One that refuses `INFO`, as an ACL may, is taken not to be.
    pub(crate) fn is_kvrocks(&self) -> Result<bool> {
        if let Some(&known) = self.client.is_kvrocks.get() {
            return Ok(known);
        }
        let command = Command::on(self.client.named_node(), "INFO").arg("server");
        let reply = self.aside(|| self.client.try_one(&command))?;
        let info = match reply {
            Value::ServerError(_) => None,
            reply => redis::from_redis_value::<InfoDict>(reply).ok(),
        };
        let is_kvrocks = info.is_some_and(|info| info.contains_key(&"kvrocks_version"));
        Ok(*self.client.is_kvrocks.get_or_init(|| is_kvrocks))
    }

    /// The server's kind and version, and its number of primaries if it is a cluster.
    pub(crate) fn describe_server(&self) -> Result<String> {
        let nodes = self.info("server")?;
        let describe = |kind: &str| {
            let version: String =
                nodes.first()?.get(&format!("{}_version", kind.to_lowercase()))?;
            Some(format!("{kind} {version}"))
        };
        // The others also give a `redis_version`, so Redis comes last.
        let server = ["Kvrocks", "Valkey", "Redis"].into_iter().find_map(describe);
        let server = server.unwrap_or_else(|| "Redis".into());
        Ok(if nodes.len() > 1 { format!("{server}, {} nodes", nodes.len()) } else { server })
    }

    /// The bytes that can safely be written to the fullest node.
    pub(crate) fn room(&self) -> Result<u64> {
        let least = if self.is_kvrocks()? {
            self.info("keyspace")?.iter().map(room_on_disk).min()
        } else {
            self.info("memory")?.iter().map(room_in_memory).min()
        };
        least
            .flatten()
            .ok_or_else(|| self.client.error("the server does not say how much memory it has"))
    }

    /// The bytes that these keys take in all, by `MEMORY USAGE`. A key that does not exist takes
    /// none. A set is judged by `samples` of its members, or with 0 by all of them, which holds the
    /// server for as long as it takes to read them. Fails if the server will not say.
    ///
    /// On Kvrocks this is the size of the keys' names and contents, with no overhead and no
    /// compression. Its `MEMORY USAGE` counts overwritten and deleted versions too, which can be
    /// hundreds of times as much, and gives nothing for a Bloom filter or a HyperLogLog.
    pub fn key_bytes(&self, keys: &[String], samples: u32) -> Result<u64> {
        if self.is_kvrocks()? {
            return keys.iter().map(|key| self.kvrocks_key_bytes(key)).sum();
        }
        let usage =
            |key: &String| Command::new("MEMORY USAGE", key.clone()).arg(("SAMPLES", samples));
        let sizes: Vec<Option<u64>> = self.query(keys.iter().map(usage))?;
        Ok(sizes.into_iter().flatten().sum())
    }

    fn kvrocks_key_bytes(&self, key: &str) -> Result<u64> {
        let command = |words| Command::new(words, key.into());
        let contents = match self.one::<String>(command("TYPE"))?.as_str() {
            "none" => return Ok(0),
            "string" => self.one(command("STRLEN"))?,
            "hyperloglog" => SKETCH_BYTES,
            "MBbloom--" => self.filter_info(key)?.bytes,
            "bitmap" => {
                // STRLEN refuses a bitmap, but a clear bit from its last byte on shows where it ends.
                let near_the_end: u64 = self.one(command("BITPOS").arg((0, -1)))?;
                near_the_end / 8 + 1
            }
            "set" => {
                let members: u64 = self.one(command("SCARD"))?;
                let (_, sample): (String, Vec<Vec<u8>>) =
                    self.one(command("SSCAN").arg((0, "COUNT", KVROCKS_SAMPLES)))?;
                let sample_bytes: usize = sample.iter().map(Vec::len).sum();
                members * sample_bytes as u64 / sample.len().max(1) as u64
            }
            other => {
                return Err(self.client.error(format_args!("cannot measure the {other} {key}")));
            }
        };
        Ok(key.len() as u64 + contents)
    }
}

/// What a node can take and stay under nine tenths of `maxmemory`, or with none set, under half its
/// machine's memory.
fn room_in_memory(node: &InfoDict) -> Option<u64> {
    let limit = match node.get::<u64>("maxmemory")? {
        0 => node.get::<u64>("total_system_memory")? / 2,
        limit => limit / 10 * 9,
    };
    Some(limit.saturating_sub(node.get("used_memory")?))
}

/// What a Kvrocks node can take and stay under nine tenths of `max-db-size`, and within half of the
/// free space on its disk.
fn room_on_disk(node: &InfoDict) -> Option<u64> {
    let free = node.get::<u64>("disk_capacity")?.saturating_sub(node.get("used_disk_size")?);
    let allowed = match node.get::<u64>("max_db_size")? {
        0 => u64::MAX,
        limit => (limit / 10 * 9).saturating_sub(node.get("used_db_size")?),
    };
    Some(allowed.min(free / 2))
}
