use std::{
    fmt,
    path::Path,
    sync::Arc,
    thread::{self, JoinHandle},
    time::Duration,
};

use cohortkit_analytics::{
    Event, Events, Question,
    writing::{Definition, LogColumns, Written},
};
use cohortkit_archive::Archive;
use cohortkit_core::{Error, Result, Store, Time, Unit};

use crate::{
    Answer, Builder, Pending, Totals,
    pending::Reply,
    queue::Job,
    shared::{Shared, lock},
    workers::Workers,
    writing::WritingThread,
};

/// Questions that are computed at once, each on several threads.
const QUESTIONS: usize = 2;

/// Calls about presence that may wait on Redis at once.
const PRESENCE_CALLS: usize = 8;

/// A store that takes longer than this over one commit is not healthy.
const STALL: Duration = Duration::from_secs(30);

/// A handle to a store, which is cheap to clone and can be used from any thread or task.
///
/// Dropping the last clone waits until the tracked events have been stored, or one more try at that
/// has failed, which [gives notice](Builder::on_notice). To handle that failure, or to spare an
/// async thread the wait, [`flush`](Self::flush) first.
#[derive(Clone)]
pub struct Client(Arc<Handle>);

struct Handle {
    shared: Arc<Shared>,
    questions: Workers,
    presence_calls: Workers,
    writing_thread: Option<JoinHandle<()>>,
}

impl Client {
    /// Opens the store at a location, or creates it: `:memory:`, a file's path, or a `redis://` or
    /// `rediss://` URL. This waits for the store.
    pub fn open(location: impl AsRef<Path>) -> Result<Self> {
        Self::builder(location).open()
    }

    /// The same, with a choice of backend, calendar and limits.
    pub fn builder(location: impl AsRef<Path>) -> Builder {
        Builder::at(location.as_ref())
    }

    pub(crate) fn start(shared: Shared) -> Result<Self> {
        let shared = Arc::new(shared);
        let writing = WritingThread::new(shared.clone());
        let thread = thread::Builder::new().name("cohortkit-writer".into()).spawn(|| writing.run());
        let thread =
            thread.map_err(|cause| Error::Storage(format!("cannot start a thread: {cause}")))?;
        Ok(Self(Arc::new(Handle {
            shared,
            questions: Workers::new(QUESTIONS),
            presence_calls: Workers::new(PRESENCE_CALLS),
            writing_thread: Some(thread),
        })))
    }

    /// Queues an event, without waiting for the store. If the store is away, the event is kept and
    /// tried again. Order and repeats do not matter.
    ///
    /// Fails if the store does not [take](Self::check) the event, or with [`Error::Busy`] if the
    /// queue is full. The event has then not been queued.
    pub fn track(&self, event: Event) -> Result<()> {
        self.shared().require_writable()?;
        self.shared().queue.track(event, self.now())
    }

    /// Ends once every event that was tracked before this call is durable, or says why they are
    /// not. They are then still queued.
    pub fn flush(&self) -> Pending<()> {
        if !self.shared().queue.has_tracked() {
            return Pending::ready(Ok(()));
        }
        self.send(Job::Flush)
    }

    /// Stores a batch, and ends once it is durable. It is refused whole unless the store takes
    /// every event. After any other failure a part may have been stored: write it again.
    pub fn write(&self, events: Events) -> Pending<Written> {
        match self.shared().queue.admission().check_all(&events, Some(self.now())) {
            Ok(()) => self.send(|reply| Job::Write(events, reply)),
            Err(refusal) => Pending::ready(Err(refusal)),
        }
    }

    /// Fails, naming the cause, unless the store takes this event. It refuses an id that is blank
    /// or means no user, text of over 1,024 bytes, a column that it cannot keep, and a time that is
    /// later than tomorrow or over a year before its first day.
    pub fn check(&self, event: &Event) -> Result<()> {
        self.shared().queue.check(event, self.now())
    }

    /// Answers a question about periods of one unit. The answer holds every event that was tracked
    /// before this call.
    pub fn ask<Q>(&self, unit: Unit, question: Q) -> Pending<Answer<Q::Answer>>
    where
        Q: Question<Answer: Send> + Send + 'static,
    {
        let flushed = self.flush();
        let shared = self.0.shared.clone();
        self.0.questions.run(move || {
            flushed.wait()?;
            let archive = shared.archive()?;
            let needs = question.needs()?;
            needs.check(archive.store.capabilities())?;
            archive.definition().check(&needs)?;
            let catalog = archive.catalog(unit, None)?;
            let figures = question.ask(&archive.store, &catalog)?;
            Ok(Answer { figures, catalog, notes: shared.notes(&archive)? })
        })
    }

    /// The store as it is now, to read in ways that [`ask`](Self::ask) does not offer. This waits
    /// for the store.
    pub fn archive(&self) -> Result<Archive> {
        self.shared().archive()
    }

    /// What a reader of an [`archive`](Self::archive) must know: why any days are missing, partial
    /// or not shown, and whether this client has seen the store vanish or a column overflow.
    pub fn notes(&self, archive: &Archive) -> Result<Vec<String>> {
        self.shared().notes(archive)
    }

    /// What the store keeps, as of the last write.
    pub fn definition(&self) -> Definition {
        lock(&self.shared().status).definition.clone()
    }

    /// The columns that the store's logs were read from, as of the last write.
    pub fn log_columns(&self) -> Option<LogColumns> {
        lock(&self.shared().status).columns.clone()
    }

    /// What it has stored since it was opened.
    pub fn totals(&self) -> Totals {
        lock(&self.shared().status).totals
    }

    /// How the store answered when it was last used. A client that has written, or is
    /// [always on](Builder::always_on), uses it twice a second.
    pub fn health(&self) -> Result<()> {
        let status = lock(&self.shared().status);
        if status.checked.is_some_and(|checked| checked.elapsed() > STALL) {
            return Err(Error::Busy("the store is not answering, or an ingest holds it".into()));
        }
        status.failure.clone().map_or(Ok(()), |error| Err(Error::Storage(error.to_string())))
    }

    pub(crate) fn shared(&self) -> &Arc<Shared> {
        &self.0.shared
    }

    pub(crate) fn presence_calls(&self) -> &Workers {
        &self.0.presence_calls
    }

    /// Hands a job to the writing thread.
    pub(crate) fn send<T>(&self, job: impl FnOnce(Reply<T>) -> Job) -> Pending<T> {
        let (reply, pending) = Pending::channel();
        let shared = self.shared();
        match shared.require_writable().and_then(|()| shared.queue.push(job(reply))) {
            Ok(()) => pending,
            Err(error) => Pending::ready(Err(error)),
        }
    }

    fn now(&self) -> Time {
        (self.shared().clock)().into()
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        self.shared.queue.close();
        // A thread that panicked has given notice already.
        _ = self.writing_thread.take().map(JoinHandle::join);
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client")
            .field("location", &self.shared().location)
            .field("backend", &self.shared().structure.backend)
            .finish_non_exhaustive()
    }
}
