//! Connections, and which node has which slot.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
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
    slots: Mutex<Slots>,
    idle: Mutex<HashMap<Address, Vec<Connection>>>,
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
        let slots = Mutex::new(Slots::from([(u16::MAX, named.clone())]));
        let info = info.set_tcp_settings(TcpSettings::default().set_nodelay(true));
        Some(Self { info, timeout, named, slots, idle: Mutex::default() })
    }

    /// The same nodes, with no connections yet.
    pub fn fork(&self) -> Self {
        let (info, named, slots) = (self.info.clone(), self.named.clone(), self.slots().into());
        Self { info, timeout: self.timeout, named, slots, idle: Mutex::default() }
    }

    pub fn slots(&self) -> Slots {
        lock(&self.slots).clone()
    }

    pub fn primaries(&self) -> Vec<Address> {
        let mut nodes = Vec::from_iter(self.slots().iter().map(|(_, node)| node.clone()));
        nodes.sort();
        nodes.dedup();
        nodes
    }

    /// A node's host may be left out, when it is that of the node that speaks of it.
    pub fn address(&self, host: &str, port: u16) -> Address {
        (if host.is_empty() { self.named.0.clone() } else { host.into() }, port)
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
    }

    /// Learns the slots from a node. A server that is no cluster keeps them all.
    pub fn ask_for_slots(&self, node: &Address) -> RedisResult<()> {
        let mut connection = self.take(node)?;
        connection.send_packed_command(&redis::cmd("CLUSTER").arg("SLOTS").get_packed_command())?;
        let reply = connection.recv_response()?;
        self.give_back(node, connection);
        let runs = reply.as_sequence().unwrap_or_default().iter().filter_map(|run| {
            let [_, Value::Int(last), primary, ..] = run.as_sequence()? else { return None };
            let [host, Value::Int(port), ..] = primary.as_sequence()? else { return None };
            let host = String::from_redis_value_ref(host).unwrap_or_default();
            Some((*last as u16, self.address(&host, *port as u16)))
        });
        let mut runs = Vec::from_iter(runs);
        runs.sort();
        if !runs.is_empty() {
            *lock(&self.slots) = runs.into();
        }
        Ok(())
    }

    /// Learns the slots again, from the first node that answers.
    pub fn refresh(&self) {
        let nodes = self.primaries();
        if nodes != [self.named.clone()] {
            _ = nodes.iter().any(|node| self.ask_for_slots(node).is_ok());
        }
    }
}
