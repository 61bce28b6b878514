#![doc = include_str!("../README.md")]

#[cfg(feature = "kafka")]
pub mod kafka;
mod pipe;
mod queue;

use cohortkit_core::Ids;
use cohortkit_events::{Records, Relay};
use cohortkit_live::FirstSeen;

/// Passes rows on with their marks. A batch's users are committed only once it has been passed on.
pub struct Marker {
    /// Who has been seen.
    pub first_seen: FirstSeen,
    /// How rows are read.
    pub rows: Relay,
    /// Whether to pass on only the rows that are new.
    pub only_new: bool,
    /// What has been done so far.
    pub tally: Tally,
}

impl Marker {
    /// One that finds the users' column by its name, and passes every row on with `is_new`.
    pub fn new(first_seen: FirstSeen) -> Self {
        Self { first_seen, rows: Relay::default(), only_new: false, tally: Tally::default() }
    }

    /// Says of each row that has a user whether it is that user's first.
    fn mark(&mut self, batch: &[Records], has_event_ids: bool) -> Result<Vec<bool>, Error> {
        let mut users = Ids::default();
        let mut spellings = Vec::new();
        let mut event_ids = Vec::new();
        for records in batch {
            spellings.extend(records.spellings().map(|(row, text)| (users.len() + row, text)));
            users.extend(records.users.iter());
            event_ids.extend(&records.event_ids);
        }
        let event_ids = has_event_ids.then_some(event_ids.as_slice());
        Ok(self.first_seen.mark_spelled(&users, &spellings, event_ids)?)
    }
}

/// Counts of rows.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Tally {
    /// Those that were marked.
    pub rows: u64,
    /// Those of them that were new.
    pub new: u64,
    /// Those of them that had no user, and so were not new.
    pub anonymous: u64,
    /// Messages that were no rows, and went to the dead-letter topic.
    pub unreadable: u64,
    /// The column in which the latest rows' users were.
    pub user_column: String,
}

impl Tally {
    fn add(&mut self, batch: &[Records], marks: &[bool]) {
        let rows: usize = batch.iter().map(Records::len).sum();
        batch.last().into_iter().for_each(|last| self.user_column.clone_from(&last.user_column));
        self.rows += rows as u64;
        self.new += marks.iter().filter(|&&is_new| is_new).count() as u64;
        self.anonymous += (rows - marks.len()) as u64;
    }
}

/// Why rows stopped flowing.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The input is at fault.
    #[error(transparent)]
    Input(#[from] cohortkit_events::Error),
    /// A source's rows cannot go under the first one's header.
    #[error("{0} does not have the same format and columns as the input before it")]
    Unlike(String),
    /// The users who have been seen could not be read or written.
    #[error(transparent)]
    State(#[from] cohortkit_core::Error),
    /// The output could not be written.
    #[error("cannot write the output")]
    Output(#[from] std::io::Error),
    /// Kafka could not be used.
    #[error("Kafka: {0}")]
    Kafka(String),
}
