//! Work that is fetched in order, processed in parallel, and delivered in order.

use std::{
    collections::BTreeMap,
    sync::{Condvar, Mutex, PoisonError},
    thread,
};

/// Past this the ordered stages are the limit, and more threads only take memory.
const MAX_THREADS: usize = 8;

/// The products that may wait for their turn before threads stop making more.
const MAX_WAITING: usize = 3;

/// Each thread has a `Job` that it reuses. `fetch` fills it, or says that the input has ended.
/// `process` turns it into a `Product`, which is also reused. `deliver` says whether it wants more.
/// The error returned is the first in the input's order.
///
/// No thread waits for its turn: it leaves its product for the one that is delivering.
pub fn run<Job: Default, Product: Send, E: Send>(
    is_parallel: bool,
    new_product: impl Fn() -> Product + Sync,
    fetch: impl FnMut(&mut Job) -> Result<bool, E> + Send,
    process: impl Fn(&mut Job, &mut Product) + Sync,
    deliver: impl FnMut(&mut Product) -> Result<bool, E> + Send,
) -> Result<(), E> {
    let (input, deliver) = (Mutex::new((0_u64, Some(fetch))), Mutex::new(deliver));
    let (waiting, spare) = (BTreeMap::new(), Vec::new());
    let queue = Mutex::new(Queue { turn: 0, waiting, spare, error: None, stopped: false });
    let turn_passed = Condvar::new();

    // Gives up on a poisoned lock.
    let work = || -> Option<()> {
        let _on_exit = StopOnPanic(&queue, &turn_passed);
        let mut job = Job::default();
        loop {
            let is_full = |queue: &mut Queue<_, _>| queue.waiting.len() >= MAX_WAITING;
            let spare = turn_passed
                .wait_while(queue.lock().ok()?, |queue| is_full(queue) && !queue.stopped)
                .ok()
                .filter(|queue| !queue.stopped)?
                .spare
                .pop();

            let mut input = input.lock().ok()?;
            let (turn, fetched) = (input.0, input.1.as_mut()?(&mut job));
            input.0 += 1;
            if !matches!(fetched, Ok(true)) {
                input.1 = None;
            }
            drop(input);
            if matches!(fetched, Ok(false)) {
                return None;
            }
            let made = fetched.map(|_| {
                let mut product = spare.unwrap_or_else(&new_product);
                process(&mut job, &mut product);
                product
            });

            let mut held = queue.lock().ok()?;
            held.waiting.insert(turn, made);
            // The turn passes only after a delivery, so one thread delivers at a time.
            while let (false, turn) = (held.stopped, held.turn)
                && let Some(made) = held.waiting.remove(&turn)
            {
                drop(held);
                let mut deliver = deliver.lock().ok()?;
                let delivered = made.and_then(|mut product| Ok((deliver(&mut product)?, product)));
                held = queue.lock().ok()?;
                match delivered {
                    Ok((true, product)) => held.spare.push(product),
                    last => (held.stopped, held.error) = (true, last.err()),
                }
                held.turn += 1;
                turn_passed.notify_all();
            }
        }
    };
    let threads = thread::available_parallelism().map_or(1, |cores| cores.get().min(MAX_THREADS));
    let threads = if is_parallel { threads } else { 1 };
    thread::scope(|scope| {
        // A thread that the system refuses only makes the work slower.
        (1..threads).for_each(|_| drop(thread::Builder::new().spawn_scoped(scope, work)));
        work();
    });
    queue.into_inner().unwrap_or_else(PoisonError::into_inner).error.map_or(Ok(()), Err)
}

struct Queue<Product, E> {
    turn: u64,
    waiting: BTreeMap<u64, Result<Product, E>>,
    spare: Vec<Product>,
    error: Option<E>,
    stopped: bool,
}

/// Keeps the other threads from waiting for a turn that will never be passed.
struct StopOnPanic<'a, Product, E>(&'a Mutex<Queue<Product, E>>, &'a Condvar);

impl<Product, E> Drop for StopOnPanic<'_, Product, E> {
    fn drop(&mut self) {
        if thread::panicking() {
            self.0.lock().unwrap_or_else(PoisonError::into_inner).stopped = true;
            self.1.notify_all();
        }
    }
}
