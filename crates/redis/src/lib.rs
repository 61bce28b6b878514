#![doc = include_str!("../README.md")]

mod client;
mod counting;
mod deal;
mod foreign;
mod journal;
mod layouts;
mod presence;
mod raw_ids;
mod recipes;
mod scratch;
mod server;
mod server_bloom;
mod space;

use std::{sync::Arc, time::Duration};

pub use client::Traffic;
use client::{Client, Command};
use cohortkit_bitmap::Bitmap;
use cohortkit_bloom::Bloom;
use cohortkit_core::{Cohort, Result};
use cohortkit_durable::{DurableStore, Encoded, Layout, Name, Structure, escape};
use cohortkit_hll::Hll;
pub use layouts::{BITMAP_CHUNK, SET_CHUNK};
pub use presence::{Board, Buckets, Touch, Who};
pub use raw_ids::id_text;
pub use recipes::Recipe;
use redis::FromRedisValue;
use scratch::Ledger;
pub use scratch::Scratch;
pub use server_bloom::{BloomKey, FilterInfo, SERVER_BLOOM};

/// Where a query's counting is done.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Counting {
    /// Here, after fetching each set once. It is usually the faster, and only reads.
    #[default]
    Fetch,
    /// In the server, which moves far fewer bytes. What the server cannot or will not count, as a
    /// replica will not, is fetched after all.
    Server,
}

/// How to use a server.
#[derive(Debug, Clone)]
pub struct Options {
    /// Separates data sets: every key starts with `cohortkit:NAMESPACE:`. By default, `default`.
    pub namespace: String,
    /// The longest wait for a connection, for a reply, or for a server to come back. By default, 10 s.
    pub timeout: Duration,
    /// Where counting is done.
    pub counting: Counting,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            namespace: "default".into(),
            timeout: Duration::from_secs(10),
            counting: Counting::Fetch,
        }
    }
}

/// One namespace of a server or a cluster. Clones share connections.
#[derive(Clone)]
pub struct Redis {
    client: Arc<Client>,
    prefix: Arc<str>,
    counting: Counting,
    /// For a scratch namespace.
    ledger: Option<Arc<Ledger>>,
}

impl Redis {
    /// Connects to the server, or to the cluster of the node, at a `redis://` or `rediss://` URL.
    pub fn connect(url: &str, options: &Options) -> Result<Self> {
        Ok(Self {
            client: Arc::new(Client::connect(url, options.timeout)?),
            prefix: format!("cohortkit:{}:", escape(&options.namespace)).into(),
            counting: options.counting,
            ledger: None,
        })
    }

    /// The same namespace, with connections of its own. It shares what is known of a cluster's
    /// nodes, so it works even if the one in the URL has died.
    pub fn fork(&self) -> Self {
        Self { client: Arc::new(self.client.fork()), ..self.clone() }
    }

    /// Opens or creates a store of Redis sets.
    pub fn sets(&self) -> Result<DurableStore> {
        self.store(Structure::named("set"), layouts::Sets(self.clone()))
    }

    /// Opens or creates a store of Redis bitmaps.
    pub fn bitmaps(&self) -> Result<DurableStore> {
        let layout = layouts::Bitmaps(self.clone());
        self.store_of_strings(Structure::named("bitmap"), layout, || Ok(Bitmap::new()))
    }

    /// Opens or creates a store of Redis HyperLogLogs, which have 2^14 registers.
    pub fn hyperloglogs(&self) -> Result<DurableStore> {
        let layout = layouts::HyperLogLogs(self.clone());
        self.store_of_strings(Structure::named("hll-p14"), layout, || Hll::new(14))
    }

    /// Opens or creates a store of Bloom filters on plain strings, each sized for `capacity` ids.
    pub fn bloom_filters(&self, capacity: u64, error_rate: f64) -> Result<DurableStore> {
        let structure =
            Structure { backend: format!("bloom-{error_rate}"), capacity: Some(capacity) };
        let layout = layouts::Filters::new(self.clone(), capacity, error_rate)?;
        let chunk_capacity = Bloom::split(capacity, error_rate)?.capacity;
        self.store_of_strings(structure, layout, move || Bloom::new(chunk_capacity, error_rate))
    }

    /// All that has passed over its connections.
    pub fn traffic(&self) -> Traffic {
        *client::lock(&self.client.traffic)
    }

    /// The eviction policy of a node that may evict keys with no expiry, as a store's are. `None`
    /// if none may, or none will say.
    pub fn eviction_policy(&self) -> Option<String> {
        let nodes = self.info("memory").ok()?;
        let limited = nodes.iter().filter(|node| node.get::<u64>("maxmemory") > Some(0));
        limited
            .filter_map(|node| node.get::<String>("maxmemory_policy"))
            .find(|policy| policy.starts_with("allkeys"))
    }

    fn store(&self, structure: Structure, layout: impl Layout + 'static) -> Result<DurableStore> {
        DurableStore::open(Arc::new(self.clone()), structure, Box::new(layout))
    }

    /// Opens a store whose layout relies on Redis's bitmaps and HyperLogLogs being plain strings.
    ///
    /// In Kvrocks they are types of their own: `BITOP` refuses a string, and `GET` a HyperLogLog.
    /// There each chunk is instead an encoded cohort from `new_chunk`, which needs only strings.
    fn store_of_strings<C: Cohort>(
        &self,
        structure: Structure,
        layout: impl Layout + 'static,
        new_chunk: impl Fn() -> Result<C> + Send + Sync + 'static,
    ) -> Result<DurableStore> {
        if self.is_kvrocks()? {
            Encoded::store(Arc::new(self.clone()), structure, layout.partition(), new_chunk)
        } else {
            self.store(structure, layout)
        }
    }

    /// The part is the hash tag, so a cluster keeps each part of every set on one node.
    fn key(&self, Name { path, part }: Name) -> String {
        format!("{}{path}:{{{part}}}", self.prefix)
    }

    fn query<T: FromRedisValue>(
        &self,
        commands: impl IntoIterator<Item = Command>,
    ) -> Result<Vec<T>> {
        let commands = Vec::from_iter(commands);
        let _admitted =
            self.ledger.as_ref().map(|ledger| ledger.admit(self, &commands)).transpose()?;
        self.client.query(&commands)
    }

    /// The reply to one command.
    fn one<T: FromRedisValue>(&self, command: Command) -> Result<T> {
        Ok(self.query([command])?.remove(0))
    }

    fn info(&self, section: &str) -> Result<Vec<redis::InfoDict>> {
        let nodes = self.client.primaries();
        self.client
            .query(&Vec::from_iter(nodes.iter().map(|node| Command::on(node, "INFO").arg(section))))
    }
}
