//! The one thread that writes. All that arrives during a commit goes into the next, so commits
//! grow with the load, and nothing is acknowledged before its own.

use std::{sync::Arc, time::Instant};

use cohortkit_analytics::{
    Events,
    writing::{Admission, Record, Writer, Written},
};
use cohortkit_archive::Archive;
use cohortkit_core::{Error, Ids, Result, Store};
use cohortkit_durable::{DurableStore, Forgotten, Ledger};
use cohortkit_live::FirstSeen;

use crate::{
    pending::Reply,
    queue::Job,
    shared::{LOSS, OVERFLOW, Shared, lock},
};

/// Users for first-seen, each row's identity if it has one, and who is waiting for the marks.
type Marks = (Ids, Option<Vec<u64>>, Reply<Vec<bool>>);

pub struct WritingThread {
    shared: Arc<Shared>,
    /// After an error a handle is dropped with its buffered writes, and opened again at next use.
    store: Option<(DurableStore, Writer)>,
    /// What the last handle knew of the store's writes, which shows if a lone server has lost any.
    ledger: Option<Ledger>,
    first_seen: Option<FirstSeen>,
    /// Tracked events that have yet to be stored.
    tracked: Vec<Events>,
    /// Whether it has had work. Until then it leaves the store alone.
    is_awake: bool,
}

impl WritingThread {
    pub fn new(shared: Arc<Shared>) -> Self {
        let is_awake = shared.is_always_on;
        Self { shared, store: None, ledger: None, first_seen: None, tracked: Vec::new(), is_awake }
    }

    /// Writes until the queue is closed and empty.
    pub fn run(mut self) {
        if self.is_awake {
            self.handle(Vec::new());
        }
        while let Some(jobs) = self.shared.queue.take() {
            self.is_awake |= !jobs.is_empty();
            if self.is_awake {
                self.handle(jobs);
            }
            if !self.tracked.is_empty() {
                self.shared.queue.back_off();
            }
        }
        if !self.tracked.is_empty() {
            self.handle(Vec::new());
        }
    }

    fn handle(&mut self, jobs: Vec<Job>) {
        let mut flushes = Vec::new();
        let mut writes = Vec::new();
        let mut marks = Vec::new();
        let mut forgets = Vec::new();
        let mut awaited_rows = 0;
        for job in jobs {
            awaited_rows += if matches!(job, Job::Tracked(_)) { 0 } else { job.rows() };
            match job {
                Job::Tracked(events) => self.tracked.push(events),
                Job::Flush(reply) => flushes.push(reply),
                Job::Write(events, reply) => writes.push((events, reply)),
                // A mark that nobody hears of would only lose a new user.
                Job::Mark(.., reply) if reply.is_canceled() => {}
                Job::Mark(users, event_ids, reply) => marks.push((users, event_ids, reply)),
                Job::Forget(users, reply) => forgets.push((users, reply)),
            }
        }

        let (batches, replies): (Vec<_>, Vec<_>) = writes.into_iter().unzip();
        let written = self.write(&batches);
        let outcome = written.clone().map(drop);
        self.report(&outcome);
        self.shared.queue.release(awaited_rows, 0);
        answer(replies, written);
        flushes.into_iter().for_each(|reply| _ = reply.send(outcome.clone()));
        if !marks.is_empty() {
            let marked = outcome.clone().and_then(|()| self.mark(&marks));
            answer(marks.into_iter().map(|(.., reply)| reply).collect(), marked);
        }
        for (users, reply) in forgets {
            // Events that are still to be stored would bring the users back.
            _ = reply.send(outcome.clone().and_then(|()| self.forget(&users)));
        }
    }

    /// Stores these batches and the tracked events, and says what became of each batch.
    fn write(&mut self, batches: &[Events]) -> Result<Vec<Written>> {
        if self.shared.is_read_only {
            self.publish(&self.shared.archive()?.record()?)?;
            return Ok(Vec::new());
        }
        let (mut store, mut writer) = self.store.take().map_or_else(|| self.open(), Ok)?;
        let all = Vec::from_iter(batches.iter().chain(&self.tracked));
        let mut written = writer.write(&mut store, &all, Some((self.shared.clock)().into()))?;
        self.ledger = store.ledger();
        self.count(&written);
        let tracked = self.tracked.drain(..).map(|events| events.len()).sum();
        self.shared.queue.release(tracked, tracked);
        self.publish(writer.record())?;
        self.store = Some((store, writer));
        written.truncate(batches.len());
        Ok(written)
    }

    fn open(&mut self) -> Result<(DurableStore, Writer)> {
        let place = (self.shared.connect)()?;
        let is_lost = place.open()?.is_none();
        let mut store = place.create_like(&self.shared.structure)?;
        self.ledger.iter().for_each(|ledger| store.remember(ledger.clone()));
        // A backup that has taken the store's place may lack columns that were added since.
        let stored = Record::read(&store)?.map(|record| record.definition);
        let definition = stored.unwrap_or_else(|| lock(&self.shared.status).definition.clone());
        let mut archive = Archive::create(store, definition)?;
        archive.mark_as_served()?;
        archive.store.commit()?;
        if is_lost {
            lock(&self.shared.status).was_lost = true;
            (self.shared.notice)(LOSS);
        }
        // First-seen begins now, so that the users of the events to come are not taken for known
        // ones. A store that cannot tell who is new says so when it is asked.
        self.first_seen = self.open_first_seen().ok();
        let mut writer = Writer::new(&archive.store, archive.definition())?;
        if self.shared.is_always_on {
            writer.go_on_duty();
        }
        Ok((archive.store, writer))
    }

    fn open_first_seen(&self) -> Result<FirstSeen> {
        FirstSeen::durable((self.shared.connect)()?.create_like(&self.shared.structure)?)
    }

    /// Lets callers know what the store now keeps and takes.
    fn publish(&self, record: &Record) -> Result<()> {
        self.shared.queue.set_admission(Admission::of(record)?);
        let losses = record.coverage.explain_rollback();
        let mut status = lock(&self.shared.status);
        status.definition.clone_from(&record.definition);
        status.columns.clone_from(&record.columns);
        let known_losses = std::mem::replace(&mut status.losses, losses.clone());
        drop(status);
        for loss in losses.iter().filter(|loss| !known_losses.contains(loss)) {
            (self.shared.notice)(loss);
        }
        Ok(())
    }

    fn count(&self, written: &[Written]) {
        let mut status = lock(&self.shared.status);
        let had_overflowed = status.totals.written.other > 0;
        written.iter().for_each(|&written| status.totals.written += written);
        status.totals.commits += u64::from(!written.is_empty());
        let has_overflowed = status.totals.written.other > 0;
        drop(status);
        if has_overflowed && !had_overflowed {
            (self.shared.notice)(OVERFLOW);
        }
    }

    /// Notes how the store answered, and gives notice when that changes.
    fn report(&self, outcome: &Result<()>) {
        let mut status = lock(&self.shared.status);
        let before = std::mem::replace(&mut status.failure, outcome.clone().err());
        status.checked = Some(Instant::now());
        drop(status);
        match (before, outcome) {
            (None, Err(error)) => (self.shared.notice)(&format!("the store has failed: {error}")),
            (Some(_), Ok(())) => (self.shared.notice)("the store answers again"),
            _ => {}
        }
    }

    fn mark(&mut self, jobs: &[Marks]) -> Result<Vec<Vec<bool>>> {
        let mut first_seen = self.first_seen.take().map_or_else(|| self.open_first_seen(), Ok)?;
        // All that have event ids go first and together, since that is a commit of its own.
        let mut users = Ids::default();
        let mut event_ids = Vec::new();
        for (own_users, own_ids, _) in jobs {
            if let Some(own_ids) = own_ids {
                users.extend(own_users.iter());
                event_ids.extend(own_ids);
            }
        }
        let mut identified = first_seen.mark_events(&users, &event_ids)?.into_iter();
        let marks = jobs.iter().map(|(users, event_ids, _)| match event_ids {
            Some(_) => Ok(identified.by_ref().take(users.len()).collect()),
            None => first_seen.mark(users),
        });
        let marks = marks.collect::<Result<_>>()?;
        first_seen.commit()?;
        self.first_seen = Some(first_seen);
        Ok(marks)
    }

    fn forget(&self, users: &Ids) -> Result<Forgotten> {
        let place = (self.shared.connect)()?;
        let mut store = place.create_like(&self.shared.structure)?;
        let mut forgotten = store.forget(users)?;
        store.commit()?;
        drop(store);
        let were_present = self.shared.presence.forget(users)?;
        forgotten.not_found.retain(|&position| !were_present[position]);
        place.scrub()?;
        Ok(forgotten)
    }
}

/// This also runs if the thread panics, so that no caller waits for ever.
impl Drop for WritingThread {
    fn drop(&mut self) {
        let lost = self.shared.queue.abandon();
        if lost > 0 {
            let failure = lock(&self.shared.status).failure.clone();
            let cause =
                failure.as_ref().map_or("its writing thread failed".into(), Error::to_string);
            (self.shared.notice)(&format!("{lost} tracked events were never stored: {cause}"));
        }
    }
}

/// Gives each caller their own part of an outcome, or its error.
fn answer<T>(replies: Vec<Reply<T>>, outcome: Result<Vec<T>>) {
    match outcome {
        Ok(parts) => replies.into_iter().zip(parts).for_each(|(to, part)| _ = to.send(Ok(part))),
        Err(error) => replies.into_iter().for_each(|to| _ = to.send(Err(error.clone()))),
    }
}
