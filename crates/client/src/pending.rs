use std::{
    fmt,
    pin::Pin,
    task::{Context, Poll},
};

use cohortkit_core::{Error, Result};
use futures_channel::oneshot;

/// Where the outcome of some work is sent.
pub(crate) type Reply<T> = oneshot::Sender<Result<T>>;

/// The outcome of work that has already been handed to another thread. `.await` it in any runtime,
/// or [`wait`](Self::wait) for it. Dropping it does not take a write back.
#[must_use = "only the outcome says whether it worked"]
pub struct Pending<T>(oneshot::Receiver<Result<T>>);

impl<T> Pending<T> {
    pub(crate) fn channel() -> (Reply<T>, Self) {
        let (reply, receiver) = oneshot::channel();
        (reply, Self(receiver))
    }

    pub(crate) fn ready(outcome: Result<T>) -> Self {
        let (reply, pending) = Self::channel();
        _ = reply.send(outcome);
        pending
    }

    /// Blocks this thread until the outcome is known.
    pub fn wait(self) -> Result<T> {
        pollster::block_on(self)
    }
}

impl<T> Future for Pending<T> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<T>> {
        let abandoned = |_| Err(Error::Storage("the thread that had this work has failed".into()));
        Pin::new(&mut self.0).poll(context).map(|outcome| outcome.unwrap_or_else(abandoned))
    }
}

impl<T> fmt::Debug for Pending<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pending").finish_non_exhaustive()
    }
}
