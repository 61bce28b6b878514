//! Events as a program gives them.

use std::collections::BTreeMap;

use cohortkit_core::{Dictionary, Error, Id, Ids, Labels, Result, Subject, Time, UserId};

use crate::{EventBatch, subjects::labelled};

/// Something that a user did.
#[derive(Debug, Clone)]
pub struct Event<'a> {
    user: UserId<'a>,
    pub(super) time: Time,
    /// Its name and its segment values.
    pub(super) labels: Vec<Subject>,
}

impl<'a> Event<'a> {
    /// A user was active at a time: a [`SystemTime`](std::time::SystemTime) or a [`Time`].
    pub fn new(user: impl Into<UserId<'a>>, time: impl Into<Time>) -> Self {
        Self { user: user.into(), time: time.into(), labels: Vec::new() }
    }

    /// A user is active now.
    pub fn now(user: impl Into<UserId<'a>>) -> Self {
        Self::new(user, std::time::SystemTime::now())
    }

    /// What they did.
    pub fn named(mut self, name: &str) -> Self {
        self.labels.push(labelled(None, name));
        self
    }

    /// A value that they carried, such as their `country`.
    pub fn with(mut self, column: &str, value: &str) -> Self {
        self.labels.push(labelled(Some(column), value));
        self
    }

    /// Whose it is.
    pub fn user(&self) -> Id<'_> {
        self.user.id()
    }
}

/// A batch of events, in any order.
#[derive(Debug, Clone, Default)]
pub struct Events {
    pub(super) users: Ids,
    pub(super) times: Vec<Time>,
    /// The positions of the events that have each name or segment value.
    pub(super) rows: BTreeMap<Subject, Vec<u32>>,
}

impl Events {
    /// Adds an event.
    pub fn push(&mut self, event: Event) {
        let row = self.len() as u32;
        self.users.push(event.user.id());
        self.times.push(event.time);
        for label in event.labels {
            self.rows.entry(label).or_default().push(row);
        }
    }

    /// Adds events that are given by column, as a log is read.
    pub fn push_batch(&mut self, batch: EventBatch) -> Result<()> {
        let names = batch.events.map(|names| (None, names));
        let values = batch.segments.iter().map(|&(column, values)| (Some(column), values));
        let mut columns = names.into_iter().chain(values);
        let length = batch.times.len();
        if batch.users.len() != length || columns.clone().any(|(_, it)| it.len() != length) {
            return Err(Error::Invalid("each user needs one time, and one of each label".into()));
        }
        columns.try_for_each(|(column, labels)| self.push_labels(column, labels))?;
        self.users.extend(batch.users.iter());
        self.times.extend(batch.times);
        Ok(())
    }

    /// Adds one column of the events that are about to be added.
    fn push_labels(&mut self, column: Option<&str>, labels: &Labels) -> Result<()> {
        let mut texts = Dictionary::default();
        let numbers = labels.number(&mut texts)?;
        let mut rows_of_text = vec![Vec::new(); texts.ids().len()];
        for (row, number) in (self.len() as u32..).zip(numbers) {
            rows_of_text[number as usize].push(row);
        }
        for (text, rows) in texts.ids().iter().zip(rows_of_text) {
            self.rows.entry(labelled(column, &text.to_string())).or_default().extend(rows);
        }
        Ok(())
    }

    /// How many there are.
    pub fn len(&self) -> usize {
        self.times.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.times.is_empty()
    }
}

impl<'a> Extend<Event<'a>> for Events {
    fn extend<I: IntoIterator<Item = Event<'a>>>(&mut self, events: I) {
        events.into_iter().for_each(|event| self.push(event));
    }
}

impl<'a> FromIterator<Event<'a>> for Events {
    fn from_iter<I: IntoIterator<Item = Event<'a>>>(events: I) -> Self {
        let mut all = Self::default();
        all.extend(events);
        all
    }
}

/// A segment's column and value, or with no column, an event's name.
pub(super) fn label(subject: &Subject) -> Option<(Option<&str>, &str)> {
    match subject {
        Subject::Event(name) => Some((None, name)),
        Subject::Segment { column, value } => Some((Some(column), value)),
        Subject::Active | Subject::Signup => None,
    }
}
