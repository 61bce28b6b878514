//! A retention matrix, for people and for programs.

mod data;
mod terminal;

use cohortkit_analytics::{Calendar, Date, Retention};
pub use terminal::Terminal;

/// A matrix and how it was made.
#[derive(Debug, Clone, Copy)]
pub struct RetentionReport<'a> {
    /// The figures.
    pub matrix: &'a Retention,
    /// The calendar that names its periods.
    pub calendar: &'a Calendar,
    /// The last day that it includes.
    pub as_of: Date,
    /// The backend that counted it.
    pub backend: &'a str,
}
