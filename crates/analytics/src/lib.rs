#![doc = include_str!("../README.md")]

mod activity;
mod calendar;
mod catalog;
mod event_times;
mod experiment;
mod filter;
mod loading;
mod members;
mod numbering;
mod planner;
mod question;
mod questions;
mod recorder;
mod segments;
mod statistics;
mod subjects;
mod timeline;
mod values;
mod windows;
pub mod writing;
mod zone;

pub use activity::{Activity, PeriodUsers};
pub use calendar::{Calendar, WeekStart};
pub use catalog::{Catalog, LeftOut};
pub use experiment::Experiment;
pub use filter::{AnyOf, Filter, parse_list};
pub use jiff::civil::Date;
pub use question::{Needs, Question, Scope};
pub use questions::*;
pub use recorder::{EventBatch, Recorder};
pub use statistics::{Difference, Proportion};
pub use subjects::{MAX_EVENT_NAMES, MAX_SEGMENT_VALUES};
pub use timeline::{Figure, PartialPeriods, State, Timeline};
pub use values::{BLANK, OTHER, segment_value};
pub use writing::{Event, Events, RowsByDay, Strays, Tracker};
