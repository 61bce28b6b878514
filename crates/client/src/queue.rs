//! The bounded queue between a client's callers and its one writing thread.

use std::{
    collections::VecDeque,
    sync::{Condvar, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use cohortkit_analytics::{
    Event, Events,
    writing::{Admission, Written},
};
use cohortkit_core::{Error, Ids, Result, Time};
use cohortkit_durable::Forgotten;

use crate::{pending::Reply, shared::lock};

/// The most calls that wait for the writing thread, besides tracked events.
const MAX_JOBS: usize = 4096;

/// With nothing to write, how often the writing thread checks the store and covers the present.
pub const TICK: Duration = Duration::from_millis(500);

/// How long tracked events wait for others to share their commit, unless a caller is waiting too.
const LINGER: Duration = Duration::from_millis(50);

pub enum Job {
    /// Events that nobody waits for. They are tried again until they are stored.
    Tracked(Events),
    /// Asks whether the events that were tracked before it have been stored.
    Flush(Reply<()>),
    Write(Events, Reply<Written>),
    /// Users for first-seen, and each row's identity if it has one.
    Mark(Ids, Option<Vec<u64>>, Reply<Vec<bool>>),
    Forget(Ids, Reply<Forgotten>),
}

impl Job {
    /// The room that it takes in the queue.
    pub fn rows(&self) -> usize {
        match self {
            Self::Tracked(events) | Self::Write(events, _) => events.len(),
            Self::Mark(users, ..) | Self::Forget(users, _) => users.len(),
            Self::Flush(_) => 0,
        }
    }
}

pub struct Queue {
    state: Mutex<State>,
    has_work: Condvar,
    capacity: usize,
}

struct State {
    jobs: VecDeque<Job>,
    /// The rows that are waiting or being written.
    rows: usize,
    /// How many of those are tracked events.
    tracked: usize,
    admission: Admission,
    is_closed: bool,
}

impl Queue {
    pub fn new(capacity: usize, admission: Admission) -> Self {
        let state =
            State { jobs: VecDeque::new(), rows: 0, tracked: 0, admission, is_closed: false };
        Self { state: Mutex::new(state), has_work: Condvar::new(), capacity }
    }

    pub fn admission(&self) -> Admission {
        lock(&self.state).admission.clone()
    }

    pub fn set_admission(&self, admission: Admission) {
        lock(&self.state).admission = admission;
    }

    pub fn check(&self, event: &Event, now: Time) -> Result<()> {
        lock(&self.state).admission.check(event, Some(now))
    }

    pub fn track(&self, event: Event, now: Time) -> Result<()> {
        let mut state = lock(&self.state);
        state.admission.check(&event, Some(now))?;
        self.make_room(&mut state, 1)?;
        state.tracked += 1;
        if let Some(Job::Tracked(events)) = state.jobs.back_mut() {
            events.push(event);
        } else {
            state.jobs.push_back(Job::Tracked(Events::from_iter([event])));
            self.has_work.notify_one();
        }
        Ok(())
    }

    pub fn push(&self, job: Job) -> Result<()> {
        let mut state = lock(&self.state);
        if state.jobs.len() >= MAX_JOBS {
            return Err(Error::Busy("too many writes are waiting for the store".into()));
        }
        self.make_room(&mut state, job.rows())?;
        state.jobs.push_back(job);
        self.has_work.notify_one();
        Ok(())
    }

    /// An empty queue takes a batch of any size, which could otherwise never be written.
    fn make_room(&self, state: &mut State, rows: usize) -> Result<()> {
        if state.is_closed {
            return Err(Error::Storage("the client's writing thread has stopped".into()));
        }
        if state.rows > 0 && rows > 0 && state.rows + rows > self.capacity {
            return Err(Error::Busy(format!(
                "{} events are waiting for the store, and the queue is full: flush, then try again",
                state.rows
            )));
        }
        state.rows += rows;
        Ok(())
    }

    /// Whether any tracked event has yet to be stored.
    pub fn has_tracked(&self) -> bool {
        lock(&self.state).tracked > 0
    }

    /// Waits up to a tick, and takes the jobs that can share a commit. Those end with the first
    /// `Forget`, since an event that came after it must outlast it. `None` once the queue is closed
    /// and empty.
    pub fn take(&self) -> Option<Vec<Job>> {
        let state = self.wait(lock(&self.state), TICK, |state| state.jobs.is_empty());
        let mut state = self.wait(state, LINGER, |state| {
            state.jobs.len() == 1 && matches!(state.jobs[0], Job::Tracked(_))
        });
        let forget = state.jobs.iter().position(|job| matches!(job, Job::Forget(..)));
        let count = forget.map_or(state.jobs.len(), |position| position + 1);
        (count > 0 || !state.is_closed).then(|| state.jobs.drain(..count).collect())
    }

    /// Waits a tick after a failure, unless a caller starts to wait or the queue is closed.
    pub fn back_off(&self) {
        let nobody_waits =
            |state: &State| state.jobs.iter().all(|it| matches!(it, Job::Tracked(_)));
        drop(self.wait(lock(&self.state), TICK, nobody_waits));
    }

    fn wait<'a>(
        &self,
        state: MutexGuard<'a, State>,
        longest: Duration,
        should_wait: impl Fn(&State) -> bool,
    ) -> MutexGuard<'a, State> {
        let waited = self
            .has_work
            .wait_timeout_while(state, longest, |state| !state.is_closed && should_wait(state));
        waited.unwrap_or_else(PoisonError::into_inner).0
    }

    /// Gives back the room of rows that have been dealt with, of which some were tracked events.
    pub fn release(&self, rows: usize, tracked: usize) {
        let mut state = lock(&self.state);
        state.rows -= rows;
        state.tracked -= tracked;
    }

    /// Takes no more jobs. Those that are waiting can still be taken.
    pub fn close(&self) {
        lock(&self.state).is_closed = true;
        self.has_work.notify_one();
    }

    /// Closes the queue, and fails the jobs that are waiting. Returns how many tracked events were
    /// never stored.
    pub fn abandon(&self) -> usize {
        let mut state = lock(&self.state);
        state.is_closed = true;
        state.jobs.clear();
        state.tracked
    }
}
