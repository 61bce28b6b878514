//! Pipelines to one server or to a cluster, over the `redis` crate's connections.
//!
//! That crate's own cluster client refuses some of our commands in a pipeline, and sends a command
//! again after a broken connection, which would make a new user read as seen.

mod command;
mod nodes;

use std::{
    collections::{BTreeMap, HashSet},
    sync::{
        LazyLock, Mutex, OnceLock,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use cohortkit_core::{Error, Result};
pub use command::{Command, Lua, Script};
use command::{Route, slot};
pub use nodes::{Address, lock};
use nodes::{Nodes, Slots};
use redis::{FromRedisValue, IntoConnectionInfo, RedisError, RedisResult, ServerError, Value};

/// The most commands in one pipeline.
const PIPELINE: usize = 2048;

/// How long to wait for a server or a slot that is briefly unavailable.
const PAUSE: Duration = Duration::from_millis(25);

/// The refusals that say where or how to send a command again, and those that pass with time.
/// After either, the command has not run.
const REDIRECTED: [&str; 3] = ["MOVED", "ASK", "NOSCRIPT"];
const PASSING: [&str; 4] = ["TRYAGAIN", "CLUSTERDOWN", "LOADING", "BUSY"];

/// What has passed between a client and its servers.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Traffic {
    /// Commands sent. A script is one.
    pub commands: u64,
    /// Waits for replies. Pipelines sent to several nodes at once are one.
    pub round_trips: u64,
    /// Bytes sent and received, without TLS.
    pub bytes: u64,
}

pub struct Client {
    nodes: Nodes,
    /// The URL, without credentials.
    pub name: String,
    /// Whether anything has been written since the last confirmation. A server that comes back may
    /// have lost it, so a broken connection is then an error.
    unconfirmed: AtomicBool,
    pub traffic: Mutex<Traffic>,
    /// Whether the server is Kvrocks, once it has been asked.
    pub is_kvrocks: OnceLock<bool>,
}

/// A command's position, and the node that a moving slot has sent it to.
type Attempt = (usize, Option<Address>);

impl Client {
    pub fn connect(url: &str, timeout: Duration) -> Result<Self> {
        // The URL may hold a password, so no message repeats it.
        let info = url.into_connection_info().ok().map(with_password_from_environment);
        let nodes = info.and_then(|info| Nodes::new(info, timeout));
        let nodes = nodes.ok_or_else(|| {
            Error::Invalid(
                "a Redis URL is redis://[[USER]:PASSWORD@]HOST[:PORT][/DATABASE], or rediss:// for \
                 TLS, with any of @ : / ? # % in the password percent-encoded"
                    .into(),
            )
        })?;
        let (scheme, (host, port)) = (url.split(':').next().unwrap_or_default(), &nodes.named);
        let name = format!("{scheme}://{host}:{port}");
        let client = Self::new(nodes, name);
        let slots = client.nodes.ask_for_slots(&client.nodes.named);
        slots.map_err(|cause| client.error(format_args!("cannot connect: {cause}")))?;
        Ok(client)
    }

    fn new(nodes: Nodes, name: String) -> Self {
        Self {
            nodes,
            name,
            unconfirmed: false.into(),
            traffic: Mutex::default(),
            is_kvrocks: OnceLock::new(),
        }
    }

    /// Returns a client with its own connections and write state.
    pub fn fork(&self) -> Self {
        Self::new(self.nodes.fork(), self.name.clone())
    }

    /// The node that the URL names.
    pub fn named_node(&self) -> &Address {
        &self.nodes.named
    }

    pub fn error(&self, cause: impl std::fmt::Display) -> Error {
        Error::Storage(format!("{}: {cause}", self.name))
    }

    pub fn primaries(&self) -> Vec<Address> {
        self.nodes.primaries()
    }

    /// Fails on a cluster whose nodes this user may not list.
    pub fn require_every_node(&self) -> Result<()> {
        if self.nodes.is_hidden_cluster() {
            return Err(
                self.error("this needs every node of the cluster: allow the user +cluster|slots")
            );
        }
        Ok(())
    }

    pub fn disruptions(&self) -> u64 {
        self.nodes.disruptions()
    }

    /// A hash tag on each primary but that of tag 0. Each has as high a slot as can be found, since
    /// resharding moves a node's lowest slots first.
    pub fn tags_on_other_nodes(&self) -> Vec<u64> {
        static BY_SLOT: LazyLock<Vec<(u16, u64)>> = LazyLock::new(|| {
            let mut tags = Vec::from_iter((0..16_384).map(|tag| (slot(&tag.to_string()), tag)));
            tags.sort_unstable();
            tags
        });
        let slots = self.nodes.slots();
        if slots.len() == 1 {
            return Vec::new();
        }
        let mut tags = BTreeMap::new();
        for (last, node) in slots.iter() {
            let within = BY_SLOT[..BY_SLOT.partition_point(|(slot, _)| slot <= last)].last();
            tags.extend(within.filter(|(it, _)| owner(&slots, *it) == node).map(|it| (node, it.1)));
        }
        tags.remove(owner(&slots, slot("0")));
        let mut tags = Vec::from_iter(tags.into_values());
        tags.sort_unstable();
        tags
    }

    pub fn confirm(&self) {
        self.unconfirmed.store(false, Ordering::Relaxed);
    }

    /// Each command's reply. Fails if the server refused any.
    pub fn query<T: FromRedisValue>(&self, commands: &[Command]) -> Result<Vec<T>> {
        let read = |(reply, command): (Value, &Command)| match reply {
            Value::ServerError(refusal) => Err(self.refused(command, &refusal)),
            reply => T::from_redis_value(reply).map_err(|_| {
                self.error(format_args!("{} does not hold what it should", command.key))
            }),
        };
        self.send(commands, true)?.into_iter().zip(commands).map(read).collect()
    }

    /// Each command's reply, which may be a refusal. It does not wait for a slot to finish moving.
    pub fn try_each(&self, commands: &[Command]) -> Result<Vec<Value>> {
        self.send(commands, false)
    }

    /// The same for one command.
    pub fn try_one(&self, command: &Command) -> Result<Value> {
        Ok(self.try_each(std::slice::from_ref(command))?.remove(0))
    }

    fn send(&self, commands: &[Command], is_patient: bool) -> Result<Vec<Value>> {
        let mut replies = vec![Value::Nil; commands.len()];
        for (commands, replies) in commands.chunks(PIPELINE).zip(replies.chunks_mut(PIPELINE)) {
            if commands.iter().any(|command| command.grows.is_some()) {
                self.unconfirmed.store(true, Ordering::Relaxed);
            }
            self.send_until_answered(commands, replies, is_patient)?;
        }
        Ok(replies)
    }

    fn send_until_answered(
        &self,
        commands: &[Command],
        replies: &mut [Value],
        is_patient: bool,
    ) -> Result<()> {
        let mut attempts = Vec::from_iter((0..commands.len()).map(|position| (position, None)));
        let (start, mut loading) = (Instant::now(), false);
        let has_writes = commands.iter().any(|command| command.grows.is_some());
        while !attempts.is_empty() {
            let is_late = || start.elapsed() > self.nodes.timeout;
            match self.exchange(commands, &attempts, replies, loading) {
                Ok(()) => {}
                Err(cause) => {
                    self.nodes.refresh();
                    let is_unsafe = has_writes || self.unconfirmed.load(Ordering::Relaxed);
                    if !cause.is_io_error() || is_late() || is_unsafe {
                        return Err(self.broken(&cause));
                    }
                    std::thread::sleep(PAUSE);
                    continue;
                }
            }
            let mut causes = HashSet::new();
            attempts.retain_mut(|(position, redirected)| {
                let Value::ServerError(refusal) = &replies[*position] else { return false };
                let error = RedisError::from(refusal.clone());
                let node = error.redirect_node().map(|(address, _)| address.rsplit_once(':'));
                *redirected = node
                    .flatten()
                    .and_then(|(host, port)| Some(self.nodes.address(host, port.parse().ok()?)));
                if refusal.code() == "READONLY" {
                    // The name may lead to the new primary by now.
                    self.nodes.disconnect(&self.nodes.named);
                }
                let cause = REDIRECTED.into_iter().chain(PASSING).find(|&it| it == refusal.code());
                let cause = cause.filter(|&cause| is_patient || cause != "TRYAGAIN");
                causes.extend(cause);
                cause.is_some() && !is_late()
            });
            loading |= causes.contains("NOSCRIPT");
            if let Some(node) = attempts
                .iter()
                .find_map(|attempt| attempt.1.as_ref())
                .filter(|_| causes.contains("MOVED"))
            {
                _ = self.nodes.ask_for_slots(node);
            }
            if PASSING.iter().any(|cause| causes.contains(cause)) {
                std::thread::sleep(PAUSE);
            }
        }
        Ok(())
    }

    /// Sends every node its pipeline, after its scripts if `loading`, then reads the replies.
    fn exchange(
        &self,
        commands: &[Command],
        attempts: &[Attempt],
        replies: &mut [Value],
        loading: bool,
    ) -> RedisResult<()> {
        let (slots, mut scripts) = (self.nodes.slots_to_use(), HashSet::new());
        // For each node: the bytes, and whose each reply will be.
        let mut pipelines = BTreeMap::<&Address, (Vec<u8>, Vec<Option<usize>>)>::new();
        for (position, redirected) in attempts {
            let command = &commands[*position];
            let node = redirected.as_ref().unwrap_or_else(|| match &command.route {
                Route::Node(node) => node,
                Route::Slot(slot) => owner(&slots, *slot),
            });
            let (bytes, owners) = pipelines.entry(node).or_default();
            let mut push = |words: &redis::Cmd, owner| {
                words.write_packed_command(bytes);
                owners.push(owner);
            };
            if let Some(script) =
                command.script.filter(|script| loading && scripts.insert((node, &script.source)))
            {
                push(redis::cmd("SCRIPT").arg("LOAD").arg(&script.source), None);
            }
            if redirected.is_some() {
                push(&redis::cmd("ASKING"), None);
            }
            push(&command.words, Some(*position));
        }

        let mut connections = Vec::new();
        for (&node, (bytes, _)) in &pipelines {
            let mut connection = self.nodes.take(node)?;
            connection.send_packed_command(bytes).inspect_err(|_| self.nodes.disconnect(node))?;
            connections.push(connection);
        }
        let (mut sent, mut moved) = (0, 0);
        for ((node, (bytes, owners)), mut connection) in pipelines.into_iter().zip(connections) {
            (sent, moved) = (sent + owners.len(), moved + bytes.len());
            for owner in owners {
                let reply =
                    connection.recv_response().inspect_err(|_| self.nodes.disconnect(node))?;
                moved += wire_size(&reply);
                match owner {
                    Some(position) => replies[position] = reply,
                    None => _ = reply.extract_error()?,
                }
            }
            self.nodes.give_back(node, connection);
        }
        let mut traffic = lock(&self.traffic);
        traffic.commands += sent as u64;
        traffic.round_trips += 1;
        traffic.bytes += moved as u64;
        Ok(())
    }

    fn broken(&self, cause: &RedisError) -> Error {
        let writing = match self.unconfirmed.swap(false, Ordering::Relaxed) {
            true => " while writing",
            false => "",
        };
        match cause.is_timeout() {
            true => self.error(format_args!("no answer within {:?}{writing}", self.nodes.timeout)),
            false => self.error(format_args!("the connection failed{writing}: {cause}")),
        }
    }

    /// The error for a command that the server refused.
    pub fn refused(&self, command: &Command, refusal: &ServerError) -> Error {
        let (code, key) = (refusal.code(), &command.key);
        let details = refusal.details().unwrap_or_default();
        let details = details.split(" script: ").next().unwrap_or(details);
        // Kvrocks puts this code after a general one.
        let code = if details.contains("WRONGTYPE") { "WRONGTYPE" } else { code };
        self.error(match code {
            "WRONGTYPE" => format!(
                "the key {key} holds the wrong type of value: something else has written to it"
            ),
            "OOM" => "the server is out of memory (maxmemory), and refuses writes".into(),
            "READONLY" => "the server is a read-only replica: write to its primary".into(),
            "NOAUTH" => "the server needs a password: set COHORTKIT_REDIS_PASSWORD, or give redis://:PASSWORD@HOST".into(),
            _ => format!("the server refused a command: {code} {details}"),
        })
    }
}

fn owner(slots: &Slots, slot: u16) -> &Address {
    &slots[slots.partition_point(|run| run.0 < slot).min(slots.len() - 1)].1
}

/// A reply's bytes in the protocol.
fn wire_size(reply: &Value) -> usize {
    let line = |number: usize| number.checked_ilog10().unwrap_or(0) as usize + 4;
    match reply {
        Value::Int(number) => line(number.unsigned_abs() as usize),
        Value::BulkString(bytes) => line(bytes.len()) + bytes.len() + 2,
        Value::Array(replies) => line(replies.len()) + replies.iter().map(wire_size).sum::<usize>(),
        _ => 5,
    }
}

/// Gives a URL that has no password the one in `COHORTKIT_REDIS_PASSWORD`, if that is set.
fn with_password_from_environment(info: redis::ConnectionInfo) -> redis::ConnectionInfo {
    let settings = info.redis_settings().clone();
    match std::env::var("COHORTKIT_REDIS_PASSWORD") {
        Ok(password) if !password.is_empty() && settings.password().is_none() => {
            info.set_redis_settings(settings.set_password(password))
        }
        _ => info,
    }
}
