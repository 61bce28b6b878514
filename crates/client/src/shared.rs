//! What a client's callers and its threads have in common.

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Instant, SystemTime},
};

use cohortkit_analytics::writing::{Definition, LogColumns, Written};
use cohortkit_archive::Archive;
use cohortkit_backends::Place;
use cohortkit_core::{Error, Result};
use cohortkit_durable::Structure;
use cohortkit_live::Presence;

use crate::queue::Queue;

/// Gives a store's place, each time with connections of its own.
pub type Connect = Arc<dyn Fn() -> Result<Place> + Send + Sync>;
pub type Clock = Box<dyn Fn() -> SystemTime + Send + Sync>;
pub type Notice = Box<dyn Fn(&str) + Send + Sync>;

pub const LOSS: &str = "the store vanished while it was in use, and an empty one was begun: \
                        its earlier events are gone, and its earlier users count as new";

pub struct Shared {
    pub connect: Connect,
    pub clock: Clock,
    pub notice: Notice,
    /// Where the store is, with no password.
    pub location: String,
    pub structure: Structure,
    pub is_on_redis: bool,
    pub is_read_only: bool,
    pub is_always_on: bool,
    pub presence: Presence,
    pub queue: Queue,
    pub status: Mutex<Status>,
}

/// What the writing thread last learned of the store.
pub struct Status {
    pub definition: Definition,
    pub columns: Option<LogColumns>,
    /// When it last used the store, if it has had to.
    pub checked: Option<Instant>,
    pub failure: Option<Error>,
    pub was_lost: bool,
    /// The rollbacks that it has given notice of.
    pub losses: Vec<String>,
    pub totals: Totals,
}

/// What a client has stored since it was opened.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize)]
pub struct Totals {
    /// What became of its events.
    pub written: Written,
    /// The commits that they were written in.
    pub commits: u64,
}

impl Shared {
    /// The archive as it is now, to read. Nothing is kept between calls that an outage could spoil.
    pub fn archive(&self) -> Result<Archive> {
        let archive = (self.connect)()?.open()?.map(Archive::open).transpose()?.flatten();
        archive.ok_or_else(|| Error::Storage(format!("there is no store at {}", self.location)))
    }

    pub fn notes(&self, archive: &Archive) -> Result<Vec<String>> {
        let mut notes = archive.explain_missing()?;
        let status = lock(&self.status);
        notes.extend(status.was_lost.then(|| LOSS.into()));
        notes.extend((status.totals.written.other > 0).then(|| OVERFLOW.into()));
        Ok(notes)
    }

    pub fn require_writable(&self) -> Result<()> {
        if self.is_read_only {
            return Err(Error::Invalid("the client was opened only for reading".into()));
        }
        Ok(())
    }
}

pub const OVERFLOW: &str = "the store has as many event names, or values of a column, as it may, so \
                            new ones count as \"(other)\": `erase --event` and `erase --where` make room";

/// No lock here guards anything that a panic could leave half changed.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
