#![doc = include_str!("../README.md")]

mod chunks;
mod columns;
mod csv;
mod error;
mod folder;
mod format;
mod gzip;
mod json;
mod layout;
mod log;
mod marks;
mod options;
#[cfg(feature = "parquet")]
mod parquet;
mod pipeline;
mod read_ahead;
mod relay;
mod rows;
mod scan;
mod shared_file;
mod source;
mod time;
mod user;
mod value;
#[cfg(feature = "xlsx")]
mod xlsx;
mod zip;

use cohortkit_core::{Ids, Labels, Time};
pub use error::{BadRow, Error, Place};
pub use format::read_text;
pub use json::Messages;
pub use log::read;
pub use options::{Delimiter, Dialect, Earlier, Encoding, Event, Options, Quote, Zone};
pub use relay::{Records, Relay};
pub use source::Source;

/// Consecutive events.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Batch {
    /// Whose each was.
    pub users: Ids,
    /// When each happened.
    pub times: Vec<Time>,
    /// The nanoseconds past each time's second. They only decide the order of named events, so
    /// there are none unless a column of names was read.
    pub nanos: Vec<u32>,
    /// What each was, if a column of names was read.
    pub events: Option<Labels>,
    /// A column for each of [`Options::segments`]. A blank or absent value is empty.
    pub segments: Vec<Labels>,
}

/// The columns that were read from a source. One with no name is `column 1`, and so on.
#[derive(Debug, Clone, PartialEq, Eq)]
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
    /// Whether any source was a workbook, without which [`Options::sheet`] has no effect.
    pub has_workbook: bool,
    /// The earliest time and where it is.
    pub earliest: Option<(Time, Place)>,
    /// The latest time and where it is.
    pub latest: Option<(Time, Place)>,
}
