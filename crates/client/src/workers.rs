//! Threads for work that waits on a store, so that callers do not.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{
        Arc, Mutex, OnceLock,
        mpsc::{self, Receiver, SyncSender, TrySendError},
    },
    thread,
};

use cohortkit_core::{Error, Result};

use crate::{Pending, shared::lock};

/// The most calls that wait for a thread.
const WAITING: usize = 4096;

type Work = Box<dyn FnOnce() + Send>;

/// A fixed number of threads, which start at the first use and end once this is dropped.
pub struct Workers {
    threads: usize,
    queue: OnceLock<SyncSender<Work>>,
}

impl Workers {
    pub fn new(threads: usize) -> Self {
        Self { threads, queue: OnceLock::new() }
    }

    pub fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Pending<T> {
        let (reply, pending) = Pending::channel();
        let queue = self.queue.get_or_init(|| self.start());
        match queue.try_send(Box::new(move || _ = reply.send(work()))) {
            Err(TrySendError::Full(_)) => {
                Pending::ready(Err(Error::Busy("too many calls are waiting for the store".into())))
            }
            // If no thread could be started, the work is dropped, and the outcome says so.
            Ok(()) | Err(TrySendError::Disconnected(_)) => pending,
        }
    }

    fn start(&self) -> SyncSender<Work> {
        let (sender, receiver) = mpsc::sync_channel(WAITING);
        let receiver = Arc::new(Mutex::new(receiver));
        for _ in 0..self.threads {
            let receiver = receiver.clone();
            _ = thread::Builder::new()
                .name("cohortkit-worker".into())
                .spawn(move || serve(&receiver));
        }
        sender
    }
}

fn serve(receiver: &Mutex<Receiver<Work>>) {
    let next = || lock(receiver).recv().ok();
    while let Some(work) = next() {
        // A question may be the caller's own code. If it panics, only its own outcome is an error.
        _ = catch_unwind(AssertUnwindSafe(work));
    }
}
