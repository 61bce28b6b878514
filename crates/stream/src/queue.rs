use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

/// The bytes that may wait, and so about the most in a batch.
const LIMIT: usize = 12 << 20;

/// Between a reader and a marker. The marker takes all that is waiting, so a slow stream's rows go
/// one by one, and the slower the store is, the larger a fast stream's batches are.
pub struct Queue<T> {
    state: Mutex<State<T>>,
    changed: Condvar,
}

struct State<T> {
    items: Vec<T>,
    bytes: usize,
    is_open: bool,
}

impl<T> Queue<T> {
    pub fn new() -> Self {
        let state = State { items: Vec::new(), bytes: 0, is_open: true };
        Self { state: Mutex::new(state), changed: Condvar::new() }
    }

    /// Waits for room. `false` if it has been closed.
    pub fn push(&self, item: T, bytes: usize) -> bool {
        let mut state = self.change_when(|state| state.bytes < LIMIT);
        state.items.push(item);
        state.bytes += bytes;
        state.is_open
    }

    /// Waits for items. `None` once it is closed and empty.
    pub fn take(&self) -> Option<Vec<T>> {
        let mut state = self.change_when(|state| !state.items.is_empty());
        state.bytes = 0;
        Some(std::mem::take(&mut state.items)).filter(|items| !items.is_empty())
    }

    /// Closes it when the result is dropped, however its holder ends.
    pub fn closer(&self) -> Closer<'_, T> {
        Closer(self)
    }

    fn change_when(&self, is_ready: impl Fn(&State<T>) -> bool) -> MutexGuard<'_, State<T>> {
        let state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        let state = self.changed.wait_while(state, |state| state.is_open && !is_ready(state));
        self.changed.notify_all();
        state.unwrap_or_else(PoisonError::into_inner)
    }
}

pub struct Closer<'a, T>(&'a Queue<T>);

impl<T> Drop for Closer<'_, T> {
    fn drop(&mut self) {
        self.0.change_when(|_| true).is_open = false;
    }
}
