//! A generation is some hashes, among which users are dealt. A worker is a counter that it keeps raising.

use std::{
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::Duration,
};

use cohortkit_core::{Result, hash_id};
use cohortkit_durable::{Claim, JOURNAL_LIFE, Journal, Name, Worker};
use redis::Value;

use crate::{
    Redis,
    client::{Command, Lua, Script},
    deal::{Deal, PARTS},
};

static CLAIM: Lua = Lua::new(|| Script::new(include_str!("lua/claim.lua")));
static RELEASE: Lua = Lua::new(|| Script::new(include_str!("lua/release.lua")));

/// How often a worker gives a sign of life, and the silence after which it is taken for dead.
const PULSE: Duration = Duration::from_millis(50);
const SILENCE: Duration = Duration::from_secs(5);

impl Redis {
    /// The current one first: a reader then misses nothing when they turn over.
    fn generations(&self, part: u64) -> [String; 2] {
        ["journal", "journal:previous"].map(|path| self.key(Name { path, part }))
    }

    /// Whether a claim has ever been made in this namespace.
    pub(crate) fn has_journal(&self) -> Result<bool> {
        let keys = (0..PARTS).flat_map(|part| self.generations(part));
        let exist: Vec<bool> = self.query(keys.map(|key| Command::new("EXISTS", key)))?;
        Ok(exist.contains(&true))
    }

    fn worker(&self, token: u64) -> String {
        self.key(Name { path: "worker", part: token })
    }
}

fn deal(users: impl Iterator<Item = u64>) -> Deal {
    Deal::new(users.map(hash_id))
}

impl Journal for Redis {
    fn claim(&self, claims: &[Claim]) -> Result<Vec<u64>> {
        let deal = deal(claims.iter().map(|claim| claim.0));
        let command = |(part, positions): (u64, &[usize])| {
            let pairs = positions.iter().flat_map(|&at| <[u64; 2]>::from(claims[at]));
            let packed = Vec::from_iter(pairs.map(u64::to_le_bytes)).into_flattened();
            let script = Command::script(&CLAIM, &self.generations(part));
            script.arg(JOURNAL_LIFE.as_secs()).arg(packed).writing(80 * positions.len())
        };
        let replies = self.query::<Vec<u8>>(deal.hands().map(command))?;
        let tokens = replies.iter().flat_map(|packed| packed.as_chunks().0);
        Ok(deal.gather(tokens.map(|token| u64::from_le_bytes(*token))))
    }

    fn tokens(&self, users: &[u64]) -> Result<Vec<Option<u64>>> {
        let deal = deal(users.iter().copied());
        let commands = deal.hands().flat_map(|(part, positions)| {
            let fields = Vec::from_iter(positions.iter().map(|&at| users[at].to_le_bytes()));
            self.generations(part).map(|key| Command::new("HMGET", key).args(&fields))
        });
        let token = |reply: &Value| match reply {
            Value::BulkString(bytes) => bytes.as_array().copied().map(u64::from_le_bytes),
            _ => None,
        };
        let replies = self.query::<Vec<Value>>(commands)?;
        let both = replies.chunks(2).flat_map(|both| both[0].iter().zip(&both[1]));
        Ok(deal.gather(both.map(|(current, previous)| token(current).or(token(previous)))))
    }

    fn release(&self, users: &[u64], token: Option<u64>) -> Result<()> {
        let token = token.map_or(Vec::new(), |token| token.to_le_bytes().into());
        let command = |(part, positions): (u64, &[usize])| {
            let fields = Vec::from_iter(positions.iter().map(|&at| users[at].to_le_bytes()));
            Command::script(&RELEASE, &self.generations(part)).arg(&token).args(&fields).writing(0)
        };
        self.query::<()>(deal(users.iter().copied()).hands().map(command)).map(drop)
    }

    fn enlist(&self, token: u64) -> Result<Option<Box<dyn Worker>>> {
        let redis = Redis { ledger: None, ..self.fork() };
        let (key, own) = (redis.worker(token), redis.clone());
        let pulse = move |count: u64| {
            let set = Command::new("SET", own.worker(token)).arg(count);
            own.query::<()>([set.arg("PX").arg(SILENCE.as_millis() as u64)])
        };
        pulse(0)?;
        let ((stop, stopped), own) = (mpsc::channel::<()>(), redis.clone());
        let beat = move || {
            let wanted = |_: &u64| stopped.recv_timeout(PULSE) == Err(RecvTimeoutError::Timeout);
            // If these fail, others take this worker for dead, which can only repeat a mark.
            (1..).take_while(wanted).for_each(|count| _ = pulse(count));
            _ = own.query::<()>([Command::new("DEL", key)]);
        };
        thread::Builder::new().spawn(beat).map_err(|cause| redis.client.error(cause))?;
        Ok(Some(Box::new(Pulse { redis, _stop: stop })))
    }
}

struct Pulse {
    redis: Redis,
    _stop: mpsc::Sender<()>,
}

impl Worker for Pulse {
    fn is_alive(&self, other: u64) -> Result<bool> {
        let read = || {
            let counts = self.redis.query([Command::new("GET", self.redis.worker(other))]);
            counts.map(|mut counts: Vec<Option<u64>>| counts.pop().flatten())
        };
        let (first, mut last) = read().map(|count| (count, count))?;
        while last.is_some() && last == first {
            thread::sleep(PULSE / 10);
            last = read()?;
        }
        Ok(last.is_some())
    }
}
