#![doc = include_str!("../README.md")]

mod active;
mod activity;
mod calendar;
mod numbering;
mod recorder;
mod retention;
mod timeline;
mod zone;

pub use active::active_users;
pub use activity::{Activity, PeriodUsers};
pub use calendar::{Calendar, WeekStart};
pub use jiff::civil::Date;
pub use recorder::Recorder;
pub use retention::{Cell, CohortRow, Entry, Retention, retention};
pub use timeline::{State, Timeline};
