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

type Values = BTreeMap<(String, u64), Vec<u8>>;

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
        };
        Self(Arc::new((Mutex::new(state), Condvar::new())))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.0.lock().unwrap()
    }

    /// A client for use while no processes are running.
    pub fn client(&self) -> Client {
        Client { world: self.clone(), process: None, life: u64::MAX.into() }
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
}

impl Client {
    /// Makes every access after so many fail, as if the process had been killed.
    pub fn crashing_after(self, accesses: u64) -> Self {
        Self { life: accesses.into(), ..self }
    }

    fn access<T>(&self, act: impl FnOnce(&mut Values) -> T) -> Result<T> {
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
        names.iter().map(|name| self.access(|values| values.get(&key(name)).cloned())).collect()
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
        swaps.iter().map(|one| self.access(|values| swap(one, values))).collect()
    }

    fn delete(&self, names: &[Name]) -> Result<()> {
        names.iter().try_for_each(|name| self.access(|values| _ = values.remove(&key(name))))
    }

    fn is_empty(&self) -> Result<bool> {
        self.access(|values| values.is_empty())
    }

    fn commit(&self) -> Result<()> {
        Ok(())
    }

    fn seed(&self) -> Option<u64> {
        Some(0)
    }
}
