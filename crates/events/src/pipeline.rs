//! Work that is fetched in order, processed in parallel, and delivered in order.

use std::{
    sync::{Condvar, Mutex, PoisonError},
    thread,
};

/// Past this the ordered stages are the limit, and more threads only take memory.
const MAX_THREADS: usize = 8;

/// Each thread has a `Job` that it reuses. `fetch` fills it, or says that the input has ended.
/// `deliver` says whether it wants more. The error returned is the first in the input's order.
pub fn run<Job, E: Send>(
    is_parallel: bool,
    new_job: impl Fn() -> Job + Sync,
    fetch: impl FnMut(&mut Job) -> Result<bool, E> + Send,
    process: impl Fn(&mut Job) + Sync,
    deliver: impl FnMut(&mut Job) -> Result<bool, E> + Send,
) -> Result<(), E> {
    let input = Mutex::new((0_u64, Some(fetch)));
    let output = Mutex::new(Output { deliver, turn: 0, outcome: Ok(true), stopped: false });
    let turn_passed = Condvar::new();

    let work = || {
        let _on_exit = StopOnPanic(&output, &turn_passed);
        let mut job = new_job();
        loop {
            let Ok(mut input) = input.lock() else { return };
            let (turn, Some(fetch)) = (input.0, &mut input.1) else { return };
            let fetched = fetch(&mut job);
            input.0 += 1;
            if !matches!(fetched, Ok(true)) {
                input.1 = None;
            }
            drop(input);

            let fetched = match fetched {
                Ok(false) => return,
                fetched => fetched.map(|_| process(&mut job)),
            };
            let waiting = |output: &mut Output<_, E>| output.turn != turn && !output.stopped;
            let Ok(Ok(mut output)) =
                output.lock().map(|lock| turn_passed.wait_while(lock, waiting))
            else {
                return;
            };
            if output.stopped {
                return;
            }
            output.outcome = fetched.and_then(|()| (output.deliver)(&mut job));
            output.stopped = !matches!(output.outcome, Ok(true));
            output.turn += 1;
            turn_passed.notify_all();
        }
    };
    let threads = thread::available_parallelism().map_or(1, |cores| cores.get().min(MAX_THREADS));
    let threads = if is_parallel { threads } else { 1 };
    thread::scope(|scope| {
        // A thread that the system refuses only makes the work slower.
        (1..threads).for_each(|_| drop(thread::Builder::new().spawn_scoped(scope, work)));
        work();
    });
    output.into_inner().unwrap_or_else(PoisonError::into_inner).outcome.map(drop)
}

struct Output<D, E> {
    deliver: D,
    turn: u64,
    outcome: Result<bool, E>,
    stopped: bool,
}

/// Keeps the other threads from waiting for a turn that will never be passed.
struct StopOnPanic<'a, D, E>(&'a Mutex<Output<D, E>>, &'a Condvar);

impl<D, E> Drop for StopOnPanic<'_, D, E> {
    fn drop(&mut self) {
        if thread::panicking() {
            self.0.lock().unwrap_or_else(PoisonError::into_inner).stopped = true;
            self.1.notify_all();
        }
    }
}
