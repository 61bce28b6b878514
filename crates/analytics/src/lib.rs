#![doc = include_str!("../README.md")]

mod activity;
mod calendar;
mod catalog;
mod experiment;
mod loading;
mod members;
mod numbering;
mod planner;
mod question;
mod questions;
mod recorder;
mod statistics;
mod subjects;
mod timeline;
mod tracker;
mod windows;
mod zone;

pub use activity::{Activity, PeriodUsers};
pub use calendar::{Calendar, WeekStart};
pub use catalog::Catalog;
pub use experiment::Experiment;
pub use jiff::civil::Date;
pub use question::{Filter, Needs, Question, Scope};
pub use questions::*;
pub use recorder::Recorder;
pub use statistics::{Difference, Proportion};
pub use subjects::{BLANK, MAX_EVENT_NAMES, MAX_SEGMENT_VALUES, check_distinct};
pub use timeline::{Figure, State, Timeline};
pub use tracker::{Event, Tracker};
