#![doc = include_str!("../README.md")]

mod columns;
mod csv;
mod error;
mod pipeline;
mod source;
mod time;
mod user;

use cohortkit_core::{Ids, Time};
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
}

/// Consecutive events.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Batch {
    /// Whose each was.
    pub users: Ids,
    /// When each happened.
    pub times: Vec<Time>,
}

/// What a source held.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Summary {
    /// The column that gave the users.
    pub user_column: String,
    /// The column that gave the times.
    pub time_column: String,
    /// Rows with a user id.
    pub events: u64,
    /// Rows that were skipped because their id was blank or null.
    pub anonymous: u64,
    /// The earliest time and where it is, to trace a stray one.
    pub earliest: Option<(Time, Place)>,
    /// The latest time and where it is.
    pub latest: Option<(Time, Place)>,
}
