#![doc = include_str!("../README.md")]

mod chunks;
mod columns;
mod csv;
mod error;
mod format;
mod json;
mod log;
mod marks;
#[cfg(feature = "parquet")]
mod parquet;
mod pipeline;
mod relay;
mod rows;
mod source;
mod time;
mod user;
mod value;
#[cfg(feature = "xlsx")]
mod xlsx;

use cohortkit_core::{Ids, Labels, Time};
pub use error::{BadRow, Error, Place};
pub use format::read_text;
pub use json::Messages;
pub use log::read;
pub use relay::{Records, Relay};
pub use source::Source;

/// How to find the user and the time in each row.
///
/// A column is given by its name, its dotted path in nested data, or its number from 1.
#[derive(Debug, Clone, Default)]
pub struct Options {
    /// The column of user ids. By default, the one with a usual name.
    pub user: Option<String>,
    /// The column of times. By default, the one with a usual name.
    pub time: Option<String>,
    /// A `strptime` format, for times whose form is unusual or has several readings.
    pub time_format: Option<String>,
    /// The column of event names, if they are wanted.
    pub event: Event,
    /// Further columns to read as text.
    pub segments: Vec<String>,
    /// Whether this is a list of users, with no times. Batches then have none.
    pub only_users: bool,
    /// The sheet of a workbook. By default, the one that has the columns.
    pub sheet: Option<String>,
    /// Whether to count a [`BadRow`] and go on, instead of failing.
    pub skip_bad_rows: bool,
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

/// The columns that were read from a source. One with no name is `column 1`, and so on.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Chosen {
    /// The users'.
    pub user: String,
    /// The times', unless only users were read.
    pub time: Option<String>,
    /// The events' names', if they were read.
    pub event: Option<String>,
}

/// What a log held.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Summary {
    /// Each distinct choice of columns among its sources.
    pub columns: Vec<Chosen>,
    /// The first column that gave events' names, if one did.
    pub event_column: Option<String>,
    /// Rows that were passed on.
    pub events: u64,
    /// Rows that were skipped because their id was blank or null.
    pub anonymous: u64,
    /// Rows that were skipped because they were bad.
    pub bad_rows: u64,
    /// One of those.
    pub bad_row: Option<BadRow>,
    /// The sources that held nothing at all.
    pub empty: Vec<String>,
    /// The earliest time and where it is.
    pub earliest: Option<(Time, Place)>,
    /// The latest time and where it is.
    pub latest: Option<(Time, Place)>,
}
