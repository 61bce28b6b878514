//! Connections, and which node has which slot.

use std::{
    collections::HashMap,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use redis::{
    Connection, ConnectionAddr, ConnectionInfo, FromRedisValue, RedisResult, Value,
    io::tcp::TcpSettings,
};

/// A host and a port.
pub type Address = (Arc<str>, u16);

/// Each run of slots by its last, ascending, with its primary.
pub type Slots = Arc<[(u16, Address)]>;

pub struct Nodes {
    info: ConnectionInfo,
    pub timeout: Duration,
    /// The node that the URL names.
    pub named: Address,
    /// Forks share this, so that a new one can do without a node that has died.
    map: Arc<Mutex<Map>>,
    idle: Mutex<HashMap<Address, Vec<Connection>>>,
    /// The slots that commands were last sent by.
    used: Mutex<Slots>,
    /// How often a node has been found broken or demoted.
    disruptions: AtomicU64,
}

/// What is known of the servers.
struct Map {
    slots: Slots,
    /// A cluster's primaries and replicas, any of which can be asked for its slots.
    members: Vec<Address>,
    /// Whether this is a cluster that refuses to give its slots, so that only redirections lead
    /// to its other nodes.
    is_hidden: bool,
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Nodes {
    /// `None` unless the address is a TCP one.
    pub fn new(info: ConnectionInfo, timeout: Duration) -> Option<Self> {
        let (ConnectionAddr::Tcp(host, port) | ConnectionAddr::TcpTls { host, port, .. }) =
            info.addr()
        else {
            return None;
        };
        let named: Address = (host.as_str().into(), *port);
        let slots = Slots::from([(u16::MAX, named.clone())]);
        let map = Arc::new(Mutex::new(Map { slots, members: Vec::new(), is_hidden: false }));
        let info = info.set_tcp_settings(TcpSettings::default().set_nodelay(true));
        Some(Self {
            info,
            timeout,
            named,
            map,
            idle: Mutex::default(),
            used: Mutex::default(),
            disruptions: 0.into(),
        })
    }

    /// The same nodes, with no connections yet.
    pub fn fork(&self) -> Self {
        Self {
            info: self.info.clone(),
            timeout: self.timeout,
            named: self.named.clone(),
            map: self.map.clone(),
            idle: Mutex::default(),
            used: Mutex::default(),
            disruptions: 0.into(),
        }
    }

    pub fn slots(&self) -> Slots {
        lock(&self.map).slots.clone()
    }

    pub fn is_hidden_cluster(&self) -> bool {
        lock(&self.map).is_hidden
    }

    pub fn primaries(&self) -> Vec<Address> {
        let mut nodes = Vec::from_iter(self.slots().iter().map(|(_, node)| node.clone()));
        nodes.sort();
        nodes.dedup();
        nodes
    }

    /// A node's host may be left out or unknown, when it is that of the node that speaks of it.
    pub fn address(&self, host: &str, port: u16) -> Address {
        (if matches!(host, "" | "?") { self.named.0.clone() } else { host.into() }, port)
    }

    pub fn take(&self, node: &Address) -> RedisResult<Connection> {
        if let Some(connection) = lock(&self.idle).get_mut(node).and_then(Vec::pop) {
            return Ok(connection);
        }
        let mut address = self.info.addr().clone();
        if let ConnectionAddr::Tcp(host, port) | ConnectionAddr::TcpTls { host, port, .. } =
            &mut address
        {
            (*host, *port) = (node.0.to_string(), node.1);
        }
        let client = redis::Client::open(self.info.clone().set_addr(address))?;
        let connection = client.get_connection_with_timeout(self.timeout)?;
        connection.set_read_timeout(Some(self.timeout))?;
        connection.set_write_timeout(Some(self.timeout))?;
        Ok(connection)
    }

    pub fn give_back(&self, node: &Address, connection: Connection) {
        lock(&self.idle).entry(node.clone()).or_default().push(connection);
    }

    /// When one connection to a node breaks, the others probably have.
    pub fn disconnect(&self, node: &Address) {
        lock(&self.idle).remove(node);
        self.disruptions.fetch_add(1, Ordering::Relaxed);
    }

    pub fn disruptions(&self) -> u64 {
        self.disruptions.load(Ordering::Relaxed)
    }

    /// The slots to send by. A node that this has sent to and that no longer has any has been
    /// failed over, though its connections may be sound, so that counts as a disruption.
    pub fn slots_to_use(&self) -> Slots {
        let slots = self.slots();
        let used = std::mem::replace(&mut *lock(&self.used), slots.clone());
        if !Arc::ptr_eq(&used, &slots) {
            let is_demoted = |node: &&Address| slots.iter().all(|(_, primary)| primary != *node);
            let nodes = used.iter().map(|(_, node)| node);
            nodes.filter(is_demoted).for_each(|node| self.disconnect(node));
        }
        slots
    }

    /// Learns the slots from a node. A server that is no cluster keeps them all.
    pub fn ask_for_slots(&self, node: &Address) -> RedisResult<()> {
        let reply = self.ask(node, redis::cmd("CLUSTER").arg("SLOTS"))?;
        if matches!(&reply, Value::ServerError(refusal) if refusal.code() == "NOPERM") {
            // Every user may say hello, and the answer tells a cluster from a lone server.
            let hello = self.ask(node, &redis::cmd("HELLO"))?;
            let is_cluster = |field: &Value| *field == Value::BulkString(b"cluster".into());
            lock(&self.map).is_hidden =
                hello.as_sequence().unwrap_or_default().iter().any(is_cluster);
        }
        let mut runs = Vec::new();
        let mut members = Vec::new();
        for run in reply.as_sequence().unwrap_or_default() {
            let Some([_, Value::Int(last), nodes @ ..]) = run.as_sequence() else { continue };
            runs.extend(nodes.first().and_then(|it| Some((*last as u16, self.address_in(it)?))));
            members.extend(nodes.iter().filter_map(|node| self.address_in(node)));
        }
        runs.sort();
        members.sort();
        members.dedup();
        if !runs.is_empty() {
            *lock(&self.map) = Map { slots: runs.into(), members, is_hidden: false };
        }
        Ok(())
    }

    fn ask(&self, node: &Address, command: &redis::Cmd) -> RedisResult<Value> {
        let mut connection = self.take(node)?;
        let sent = connection.send_packed_command(&command.get_packed_command());
        let reply = sent.and_then(|()| connection.recv_response());
        let reply = reply.inspect_err(|_| self.disconnect(node))?;
        self.give_back(node, connection);
        Ok(reply)
    }

    /// The address in a node's entry in the reply to `CLUSTER SLOTS`.
    fn address_in(&self, entry: &Value) -> Option<Address> {
        let [host, Value::Int(port), ..] = entry.as_sequence()? else { return None };
        let host = String::from_redis_value_ref(host).unwrap_or_default();
        Some(self.address(&host, *port as u16))
    }

    /// Learns a cluster's slots again, from the first node that answers. Those that this has a
    /// connection to come first, since one that has vanished may take the whole timeout to fail.
    pub fn refresh(&self) {
        let mut members = lock(&self.map).members.clone();
        members.sort_by_cached_key(|node| lock(&self.idle).get(node).is_none_or(Vec::is_empty));
        _ = members.iter().any(|node| self.ask_for_slots(node).is_ok());
    }
}
