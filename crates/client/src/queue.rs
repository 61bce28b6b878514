//! The bounded queue between a client's callers and its one writing thread.
//!
//! Tracked events first go to a *lane*, of which each thread has its own, so that threads do not
//! contend for one lock. A lane reserves room in the queue for many events at a time. The lanes are
//! emptied into the queue before any other job joins it, which keeps every job behind the events
//! that were tracked before it. A lane's lock is always taken before the queue's.

use std::{
    collections::VecDeque,
    sync::{
        Condvar, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicUsize, Ordering},
    },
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

/// Threads beyond this many share lanes.
const LANES: usize = 16;

/// The most room that a lane reserves at a time.
const MOST_RESERVED: usize = 1024;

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
    lanes: [AlignedLane; LANES],
    state: Mutex<State>,
    has_work: Condvar,
    capacity: usize,
}

/// A lane that shares no cache line with another.
#[repr(align(128))]
struct AlignedLane(Mutex<Lane>);

struct Lane {
    admission: Admission,
    events: Events,
    /// How many more events it has reserved room for.
    room: usize,
}

#[derive(Default)]
struct State {
    jobs: VecDeque<Job>,
    /// The rows that are waiting or being written, and the room that lanes have reserved.
    rows: usize,
    /// How many of those are for tracked events.
    tracked: usize,
    /// How many of those are still the lanes'.
    in_lanes: usize,
    is_closed: bool,
}

impl State {
    fn has_only_tracked_events(&self) -> bool {
        self.jobs.iter().all(|job| matches!(job, Job::Tracked(_)))
    }
}

impl Queue {
    pub fn new(capacity: usize, admission: Admission) -> Self {
        let lane = |_| {
            let lane = Lane { admission: admission.clone(), events: Events::default(), room: 0 };
            AlignedLane(Mutex::new(lane))
        };
        let lanes = std::array::from_fn(lane);
        Self { lanes, state: Mutex::default(), has_work: Condvar::new(), capacity }
    }

    fn own_lane(&self) -> MutexGuard<'_, Lane> {
        static THREADS: AtomicUsize = AtomicUsize::new(0);
        thread_local!(static LANE: usize = THREADS.fetch_add(1, Ordering::Relaxed) % LANES);
        lock(&self.lanes[LANE.with(|lane| *lane)].0)
    }

    pub fn admission(&self) -> Admission {
        self.own_lane().admission.clone()
    }

    pub fn set_admission(&self, admission: Admission) {
        for lane in &self.lanes {
            lock(&lane.0).admission = admission.clone();
        }
    }

    pub fn check(&self, event: &Event, now: Time) -> Result<()> {
        self.own_lane().admission.check(event, Some(now))
    }

    pub fn track(&self, event: Event, now: Time) -> Result<()> {
        let mut lane = self.own_lane();
        lane.admission.check(&event, Some(now))?;
        if lane.room == 0 {
            lane.room = self.reserve_for_lane()?;
        }
        lane.room -= 1;
        lane.events.push(event);
        Ok(())
    }

    /// Reserves room for some tracked events. It takes less as the queue fills, so that the room
    /// which idle lanes hold does not turn others away.
    fn reserve_for_lane(&self) -> Result<usize> {
        let mut state = lock(&self.state);
        let free = self.capacity.saturating_sub(state.rows);
        let room = (free / (4 * LANES)).clamp(1, MOST_RESERVED);
        self.make_room(&mut state, room)?;
        state.tracked += room;
        state.in_lanes += room;
        self.has_work.notify_one();
        Ok(room)
    }

    /// Moves the lanes' events to the queue, and takes back the room that they have not used.
    fn empty_lanes(&self) {
        for lane in &self.lanes {
            let mut lane = lock(&lane.0);
            if lane.events.is_empty() {
                continue;
            }
            let events = std::mem::take(&mut lane.events);
            let unused = std::mem::take(&mut lane.room);
            let mut state = lock(&self.state);
            state.rows -= unused;
            state.tracked -= unused;
            state.in_lanes -= unused + events.len();
            state.jobs.push_back(Job::Tracked(events));
        }
    }

    pub fn push(&self, job: Job) -> Result<()> {
        self.empty_lanes();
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
        let is_idle = |state: &State| state.jobs.is_empty() && state.in_lanes == 0;
        let state = self.wait(lock(&self.state), TICK, is_idle);
        drop(self.wait(state, LINGER, |state| !is_idle(state) && state.has_only_tracked_events()));
        self.empty_lanes();
        let mut state = lock(&self.state);
        let forget = state.jobs.iter().position(|job| matches!(job, Job::Forget(..)));
        let count = forget.map_or(state.jobs.len(), |position| position + 1);
        (!is_idle(&state) || !state.is_closed).then(|| state.jobs.drain(..count).collect())
    }

    /// Waits a tick after a failure, unless a caller starts to wait or the queue is closed.
    pub fn back_off(&self) {
        drop(self.wait(lock(&self.state), TICK, State::has_only_tracked_events));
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
        self.empty_lanes();
        self.has_work.notify_one();
    }

    /// Closes the queue, and fails the jobs that are waiting. Returns how many tracked events were
    /// never stored.
    pub fn abandon(&self) -> usize {
        self.close();
        let mut state = lock(&self.state);
        state.jobs.clear();
        state.tracked
    }
}
