//! A key-value store in memory that runs one client at a time, and picks the next from a seed
//! before each access to a value. A seed therefore always gives the same interleaving.

use std::{
    collections::BTreeMap,
    sync::{
        Arc, Condvar, Mutex, MutexGuard,
        atomic::{AtomicU64, Ordering},
    },
    thread,
};

use cohortkit_core::{Error, Result, hash_id};
use cohortkit_durable::{Name, Space, Swap};

pub type Values = BTreeMap<(String, u64), Vec<u8>>;

/// The work of one simulated process.
pub type Process<'a> = Box<dyn FnOnce(Client) + Send + 'a>;

#[derive(Clone)]
pub struct World(Arc<(Mutex<State>, Condvar)>);

struct State {
    values: Values,
    random: u64,
    /// The processes that have not ended, and the one whose turn it is.
    running: Vec<usize>,
    turn: usize,
    /// The mean number of accesses in a turn. Long turns let a whole operation pass inside another.
    turn_length: u64,
    /// How often each node has gone back in time. A value's node is its part, modulo their number.
    /// With no nodes, the world is like a file.
    rollbacks: Vec<u64>,
}

impl State {
    fn below(&mut self, bound: u64) -> u64 {
        self.random = hash_id(self.random);
        self.random % bound
    }

    fn pass_turn(&mut self) {
        if !self.running.is_empty() {
            let next = self.below(self.running.len() as u64);
            self.turn = self.running[next as usize];
        }
    }
}

impl World {
    pub fn new(seed: u64) -> Self {
        let state = State {
            values: Values::new(),
            random: seed,
            running: Vec::new(),
            turn: 0,
            turn_length: 2 << (seed % 5),
            rollbacks: Vec::new(),
        };
        Self(Arc::new((Mutex::new(state), Condvar::new())))
    }

    /// A world whose values are spread over servers.
    pub fn with_nodes(seed: u64, nodes: usize) -> Self {
        let world = Self::new(seed);
        world.state().rollbacks = vec![0; nodes];
        world
    }

    pub fn snapshot(&self) -> Values {
        self.state().values.clone()
    }

    /// Restarts a node with what it held in a snapshot.
    pub fn roll_back(&self, node: u64, snapshot: &Values) {
        let mut state = self.state();
        let nodes = state.rollbacks.len() as u64;
        state.values.retain(|(_, part), _| part % nodes != node);
        let restored = snapshot.iter().filter(|((_, part), _)| part % nodes == node);
        state.values.extend(restored.map(|(name, value)| (name.clone(), value.clone())));
        state.rollbacks[node as usize] += 1;
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.0.lock().unwrap()
    }

    /// A client for use while no processes are running.
    pub fn client(&self) -> Client {
        Client {
            world: self.clone(),
            process: None,
            life: u64::MAX.into(),
            links: Mutex::default(),
        }
    }

    /// Runs processes to their ends, interleaved.
    pub fn run(&self, processes: Vec<Process>) {
        let mut state = self.state();
        state.running = (0..processes.len()).collect();
        state.pass_turn();
        drop(state);
        thread::scope(|scope| {
            for (number, process) in processes.into_iter().enumerate() {
                scope.spawn(move || {
                    let _exit = Exit { world: self, process: number };
                    drop(self.wait_for_turn(self.state(), number));
                    process(Client { process: Some(number), ..self.client() });
                });
            }
        });
    }

    fn wait_for_turn<'a>(&self, state: MutexGuard<'a, State>, me: usize) -> MutexGuard<'a, State> {
        self.0.1.wait_while(state, |state| state.turn != me).unwrap()
    }

    pub fn lose(&self, path: &str, part: u64) {
        assert!(self.state().values.remove(&(path.into(), part)).is_some());
    }

    /// Replaces a value by these bytes and their checksum.
    pub fn put(&self, path: &str, part: u64, mut bytes: Vec<u8>) {
        bytes.extend(xxhash_rust::xxh3::xxh3_64(&bytes).to_le_bytes());
        self.state().values.insert((path.into(), part), bytes);
    }

    /// Whether any value has this text in it.
    pub fn holds(&self, text: &str) -> bool {
        let has_text = |value: &Vec<u8>| value.windows(text.len()).any(|it| it == text.as_bytes());
        self.state().values.values().any(has_text)
    }
}

/// Passes the turn on when a process ends, even by a panic.
struct Exit<'a> {
    world: &'a World,
    process: usize,
}

impl Drop for Exit<'_> {
    fn drop(&mut self) {
        let mut state = self.world.state();
        state.running.retain(|&process| process != self.process);
        state.pass_turn();
        self.world.0.1.notify_all();
    }
}

pub struct Client {
    world: World,
    process: Option<usize>,
    /// The accesses that are left before it crashes.
    life: AtomicU64,
    links: Mutex<Links>,
}

/// A client's connections, which behave as those of the Redis client.
#[derive(Default)]
struct Links {
    /// For each node that has been used, how often it had gone back in time by then.
    rollbacks: BTreeMap<u64, u64>,
    disruptions: u64,
    has_written: bool,
}

impl Client {
    /// Makes every access after so many fail, as if the process had been killed.
    pub fn crashing_after(self, accesses: u64) -> Self {
        Self { life: accesses.into(), ..self }
    }

    /// Lets other processes run for a while.
    pub fn idle(&self, accesses: u64) {
        (0..accesses).for_each(|_| _ = self.access(0, |_| {}));
    }

    fn write<T>(&self, part: u64, act: impl FnOnce(&mut Values) -> T) -> Result<T> {
        self.links.lock().unwrap().has_written = true;
        self.access(part, act)
    }

    /// A read goes on over a new connection, unless there are writes that the node may have lost.
    fn connect(&self, part: u64, rollbacks: &[u64]) -> Result<()> {
        let Some(node) = part.checked_rem(rollbacks.len() as u64) else { return Ok(()) };
        let mut links = self.links.lock().unwrap();
        let now = rollbacks[node as usize];
        if links.rollbacks.insert(node, now).is_some_and(|before| before != now) {
            links.disruptions += 1;
            if std::mem::take(&mut links.has_written) {
                return Err(Error::Storage("the connection failed".into()));
            }
        }
        Ok(())
    }

    fn access<T>(&self, part: u64, act: impl FnOnce(&mut Values) -> T) -> Result<T> {
        let mut state = self.world.state();
        let turn_length = state.turn_length;
        if let Some(me) = self.process
            && state.below(turn_length) == 0
        {
            state.pass_turn();
            self.world.0.1.notify_all();
            state = self.world.wait_for_turn(state, me);
        }
        let life = self.life.load(Ordering::Relaxed).checked_sub(1);
        self.life.store(life.ok_or(Error::Storage("crashed".into()))?, Ordering::Relaxed);
        self.connect(part, &state.rollbacks)?;
        Ok(act(&mut state.values))
    }
}

fn key(name: &Name) -> (String, u64) {
    (name.path.into(), name.part)
}

impl Space for Client {
    fn describe(&self) -> String {
        "simulation".into()
    }

    fn get(&self, names: &[Name]) -> Result<Vec<Option<Vec<u8>>>> {
        names
            .iter()
            .map(|name| self.access(name.part, |values| values.get(&key(name)).cloned()))
            .collect()
    }

    fn swap(&self, swaps: &[Swap]) -> Result<Vec<bool>> {
        let swap = |swap: &Swap, values: &mut Values| {
            let old = values.get(&key(&swap.name)).map(Vec::as_slice);
            let is_unchanged = Swap::checksum(old) == swap.seen;
            if is_unchanged {
                values.insert(key(&swap.name), swap.value.clone());
            }
            is_unchanged
        };
        swaps.iter().map(|one| self.write(one.name.part, |values| swap(one, values))).collect()
    }

    fn delete(&self, names: &[Name]) -> Result<()> {
        names
            .iter()
            .try_for_each(|name| self.write(name.part, |values| _ = values.remove(&key(name))))
    }

    fn is_empty(&self) -> Result<bool> {
        self.access(0, |values| values.is_empty())
    }

    fn delete_unlisted(&self, ending: &str) -> Result<()> {
        let names = self.names()?;
        let unlisted = names.iter().filter(|(path, _)| path.ends_with(ending));
        self.delete(&Vec::from_iter(unlisted.map(|(path, part)| Name { path, part: *part })))
    }

    fn other_nodes(&self) -> Option<Vec<u64>> {
        let nodes = self.world.state().rollbacks.len() as u64;
        (nodes > 0).then(|| (1..nodes).collect())
    }

    fn disruptions(&self) -> u64 {
        self.links.lock().unwrap().disruptions
    }

    fn names(&self) -> Result<Vec<(String, u64)>> {
        let nodes = self.world.state().rollbacks.len().max(1) as u64;
        let mut names = Vec::new();
        for node in 0..nodes {
            let is_there = |(_, part): &&(String, u64)| part % nodes == node;
            self.access(node, |values| names.extend(values.keys().filter(is_there).cloned()))?;
        }
        Ok(names)
    }

    fn commit(&self) -> Result<()> {
        self.links.lock().unwrap().has_written = false;
        Ok(())
    }

    fn seed(&self) -> Option<u64> {
        Some(0)
    }
}
