//! The one thread that writes. All that arrives during a commit goes into the next, so the commits
//! grow with the load, and nothing is acknowledged before its own.

use std::{
    sync::{
        Mutex,
        mpsc::{self, Receiver, SyncSender},
    },
    time::{Duration, Instant, SystemTime},
};

use cohortkit_analytics::Activity;
use cohortkit_archive::{Archive, Feed};
use cohortkit_core::{Error, Ids, Result, Store};
use cohortkit_live::FirstSeen;
use tokio::sync::{OwnedSemaphorePermit, oneshot};

use crate::{
    app::App,
    lock,
    reply::{Failure, Reply},
};

/// The most writes that wait.
const QUEUE: usize = 1024;

/// With nothing to write, how often the store is checked and the present is covered.
const TICK: Duration = Duration::from_millis(500);

/// A store that takes longer than this over one commit is not healthy.
const STALL: Duration = Duration::from_secs(30);

/// Users to mark, and each row's identity if it has one.
pub type Rows = (Ids, Option<Vec<u64>>);

enum Job {
    Events(Box<Errand<Activity, ()>>),
    Marks(Errand<Rows, Vec<bool>>),
    Stop,
}

struct Errand<T, A> {
    input: T,
    answer: oneshot::Sender<Result<A>>,
    _room: OwnedSemaphorePermit,
}

pub struct Writer {
    queue: SyncSender<Job>,
    status: Mutex<Status>,
}

struct Status {
    checked: Instant,
    failure: Option<Error>,
    was_lost: bool,
}

impl Writer {
    pub fn new() -> (Self, Jobs) {
        let (queue, jobs) = mpsc::sync_channel(QUEUE);
        let status = Status { checked: Instant::now(), failure: None, was_lost: false };
        (Self { queue, status: status.into() }, Jobs(jobs))
    }

    pub async fn add(&self, log: Activity, room: OwnedSemaphorePermit) -> Reply<()> {
        self.send(|errand| Job::Events(errand.into()), log, room).await
    }

    pub async fn mark(&self, rows: Rows, room: OwnedSemaphorePermit) -> Reply<Vec<bool>> {
        self.send(Job::Marks, rows, room).await
    }

    pub fn stop(&self) {
        _ = self.queue.send(Job::Stop);
    }

    /// How the store answered when it was last used, a moment ago.
    pub fn health(&self) -> Reply<()> {
        let status = lock(&self.status);
        if status.checked.elapsed() > STALL {
            return Err(Failure::unavailable("the store is not answering, or an ingest holds it"));
        }
        status.failure.as_ref().map_or(Ok(()), |error| Err(Failure::unavailable(error)))
    }

    /// What a reader must know, if the store has ever had to be created again.
    pub fn loss(&self) -> Option<&'static str> {
        lock(&self.status).was_lost.then_some(LOSS)
    }

    async fn send<T, A>(
        &self,
        job: impl FnOnce(Errand<T, A>) -> Job,
        input: T,
        room: OwnedSemaphorePermit,
    ) -> Reply<A> {
        let (answer, answered) = oneshot::channel();
        let sent = self.queue.try_send(job(Errand { input, answer, _room: room }));
        sent.map_err(|_| Failure::unavailable("too many writes are waiting for the store"))?;
        Ok(answered.await.map_err(Failure::internal)??)
    }
}

const LOSS: &str = "the store vanished while the server ran, and an empty one was begun: \
                    its earlier events are gone, and its earlier users count as new";

pub struct Jobs(Receiver<Job>);

impl Jobs {
    /// Writes until it is stopped.
    pub fn run(self, app: &App) {
        let (mut handles, mut first) = (Handles::default(), None);
        loop {
            let (mut logs, mut marks) = (Vec::new(), Vec::new());
            for job in first.into_iter().chain(self.0.try_iter().take(QUEUE)) {
                match job {
                    Job::Events(errand) => logs.push(*errand),
                    // A mark that nobody hears of would only lose a new user.
                    Job::Marks(errand) if errand.answer.is_closed() => {}
                    Job::Marks(errand) => marks.push(errand),
                    Job::Stop => return,
                }
            }
            let added = match app.config.read_only {
                true => app.archive().map(|_| Vec::new()),
                false => handles.add(app, &logs),
            };
            let failure = added.as_ref().err().cloned();
            report(app, failure.clone());
            answer(logs, added);
            if !marks.is_empty() {
                let marked = failure.map_or_else(|| handles.mark(app, &marks), Err);
                answer(marks, marked);
            }
            first = self.0.recv_timeout(TICK).ok();
        }
    }
}

fn answer<T, A>(errands: Vec<Errand<T, A>>, outcome: Result<Vec<Result<A>>>) {
    let answers =
        outcome.unwrap_or_else(|error| errands.iter().map(|_| Err(error.clone())).collect());
    errands.into_iter().zip(answers).for_each(|(errand, answer)| _ = errand.answer.send(answer));
}

/// Notes how the store answered, and tells the operator when that changes.
fn report(app: &App, failure: Option<Error>) {
    let mut status = lock(&app.writer.status);
    let before = std::mem::replace(&mut status.failure, failure.clone());
    status.checked = Instant::now();
    drop(status);
    match (before, failure) {
        (None, Some(error)) => (app.config.notice)(&format!("the store has failed: {error}")),
        (Some(_), None) => (app.config.notice)("the store answers again"),
        _ => {}
    }
}

/// One that fails is let go, with all that it remembers or holds back, and is opened afresh.
#[derive(Default)]
struct Handles {
    feed: Option<Feed>,
    first_seen: Option<FirstSeen>,
}

impl Handles {
    fn add(&mut self, app: &App, errands: &[Errand<Activity, ()>]) -> Result<Vec<Result<()>>> {
        let mut feed = self.feed.take().map_or_else(|| self.open(app), Ok)?;
        let logs = Vec::from_iter(errands.iter().map(|errand| &errand.input));
        let verdicts = feed.add(&logs, SystemTime::now().into())?;
        app.metrics.count_commit(logs.len());
        self.feed = Some(feed);
        Ok(verdicts)
    }

    fn open(&mut self, app: &App) -> Result<Feed> {
        let place = (app.connect)()?;
        let is_lost = place.open()?.is_none();
        let mut archive =
            Archive::create(place.create_like(&app.structure)?, app.definition.clone())?;
        archive.store.commit()?;
        if is_lost {
            lock(&app.writer.status).was_lost = true;
            (app.config.notice)(LOSS);
        }
        // Now, so that the users of the events to come are not taken for known ones. A store that
        // cannot tell who is new says so when it is asked.
        self.first_seen = first_seen(app).ok();
        Feed::new(archive)
    }

    fn mark(
        &mut self,
        app: &App,
        errands: &[Errand<Rows, Vec<bool>>],
    ) -> Result<Vec<Result<Vec<bool>>>> {
        let mut first_seen = self.first_seen.take().map_or_else(|| first_seen(app), Ok)?;
        // All that have event ids go first and together, since that is a commit of its own.
        let (mut users, mut event_ids) = (Ids::default(), Vec::new());
        for Errand { input: (own, ids), .. } in errands.iter().filter(|it| it.input.1.is_some()) {
            users.extend(own.iter());
            event_ids.extend(ids.iter().flatten());
        }
        let mut identified = first_seen.mark_events(&users, &event_ids)?.into_iter();
        let marks = errands.iter().map(|errand| match &errand.input {
            (users, Some(_)) => Ok(Ok(identified.by_ref().take(users.len()).collect())),
            (users, None) => first_seen.mark(users).map(Ok),
        });
        let marks = marks.collect::<Result<_>>()?;
        first_seen.commit()?;
        self.first_seen = Some(first_seen);
        Ok(marks)
    }
}

fn first_seen(app: &App) -> Result<FirstSeen> {
    FirstSeen::durable((app.connect)()?.create_like(&app.structure)?)
}
