#![doc = include_str!("../README.md")]

mod active;
mod activity;
mod calendar;
mod members;
mod numbering;
mod recorder;
mod retention;
mod subjects;
mod timeline;
mod zone;

pub use active::active_users;
pub use activity::{Activity, PeriodUsers};
pub use calendar::{Calendar, WeekStart};
pub use jiff::civil::Date;
pub use recorder::Recorder;
pub use retention::{Cell, CohortRow, Entry, Retention, retention};
pub use subjects::{BLANK, MAX_EVENT_NAMES, MAX_SEGMENT_VALUES};
pub use timeline::{State, Timeline};
