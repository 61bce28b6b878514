#![doc = include_str!("../README.md")]

mod columns;
mod csv;
mod error;
mod pipeline;
mod source;
mod time;
mod user;

use cohortkit_core::{Ids, Labels, Time};
pub use error::{Error, Place};
pub use source::{Source, read_text};

/// How to find the user and the time in each row.
#[derive(Debug, Clone, Default)]
pub struct Options {
    /// The column of user ids. By default, the one with a usual name.
    pub user: Option<String>,
    /// The column of times. By default, the one with a usual name.
    pub time: Option<String>,
    /// A `strptime` format, for times that are neither ISO 8601 nor Unix time.
    pub time_format: Option<String>,
    /// The column of event names, if they are wanted.
    pub event: Event,
    /// Further columns to read as text.
    pub segments: Vec<String>,
    /// Whether this is a list of users, with no times. Batches then have none.
    pub only_users: bool,
}

/// Where to find each event's name.
#[derive(Debug, Clone, Default)]
pub enum Event {
    /// Nowhere: names are not wanted.
    #[default]
    Unread,
    /// In the column with a usual name, if there is one.
    Usual,
    /// In this column.
    Column(String),
}

/// Consecutive events.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Batch {
    /// Whose each was.
    pub users: Ids,
    /// When each happened.
    pub times: Vec<Time>,
    /// What each was, if a column of names was read.
    pub events: Option<Labels>,
    /// A column for each of [`Options::segments`]. A blank or absent value is empty.
    pub segments: Vec<Labels>,
}

/// What a source held.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Summary {
    /// The column that gave the users.
    pub user_column: String,
    /// The column that gave the times.
    pub time_column: String,
    /// The column that gave the events' names, if one did.
    pub event_column: Option<String>,
    /// Rows with a user id.
    pub events: u64,
    /// Rows that were skipped because their id was blank or null.
    pub anonymous: u64,
    /// The earliest time and where it is, to trace a stray one.
    pub earliest: Option<(Time, Place)>,
    /// The latest time and where it is.
    pub latest: Option<(Time, Place)>,
}
