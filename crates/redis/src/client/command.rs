use std::sync::LazyLock;

use redis::{Cmd, ToRedisArgs};

use super::Address;

/// A Lua script, which is sent to a server only when that says it lacks it.
pub struct Script {
    pub source: String,
    hash: String,
}

pub type Lua = LazyLock<Script>;

impl Script {
    pub fn new(source: &str) -> Self {
        Self { source: source.into(), hash: redis::Script::new(source).get_hash().into() }
    }
}

#[derive(Clone)]
pub enum Route {
    Slot(u16),
    Node(Address),
}

/// A command, and what the client must know to send it safely.
#[derive(Clone)]
pub struct Command {
    pub(super) words: Cmd,
    pub(super) route: Route,
    pub(super) script: Option<&'static Script>,
    /// Its first key, or empty.
    pub key: String,
    /// If it writes: the most by which its key may grow.
    pub grows: Option<usize>,
}

impl Command {
    /// One whose words are followed by a key.
    pub fn new(words: &str, key: String) -> Self {
        let route = Route::Slot(slot(&key));
        Self { key: key.clone(), ..Self::routed(words, route).arg(key) }
    }

    /// One with no key.
    pub fn on(node: &Address, words: &str) -> Self {
        Self::routed(words, Route::Node(node.clone()))
    }

    /// A script on keys of one slot.
    pub fn script(script: &'static Lua, keys: &[String]) -> Self {
        let key = keys.first().cloned().unwrap_or_default();
        let call = Self::routed("EVALSHA", Route::Slot(slot(&key)));
        Self { script: Some(script), key, ..call.arg(&script.hash).arg(keys.len()).arg(keys) }
    }

    fn routed(words: &str, route: Route) -> Self {
        let empty =
            Self { words: Cmd::new(), route, script: None, key: String::new(), grows: None };
        empty.args(words.split(' '))
    }

    pub fn arg(mut self, argument: impl ToRedisArgs) -> Self {
        self.words.arg(argument);
        self
    }

    pub fn args(self, arguments: impl IntoIterator<Item: ToRedisArgs>) -> Self {
        arguments.into_iter().fold(self, Self::arg)
    }

    /// Marks it as a write, which is never sent twice.
    pub fn writing(self, grows: usize) -> Self {
        Self { grows: Some(grows), ..self }
    }
}

/// A key's slot in a cluster: that of its first `{tag}`, if it has one that is not empty.
pub fn slot(key: &str) -> u16 {
    let tag = key.split_once('{').and_then(|(_, rest)| rest.split_once('}')).map(|(tag, _)| tag);
    let hashed = tag.filter(|tag| !tag.is_empty()).unwrap_or(key);
    crc16::State::<crc16::XMODEM>::calculate(hashed.as_bytes()) % 16_384
}
