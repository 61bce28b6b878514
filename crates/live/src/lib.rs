#![doc = include_str!("../README.md")]

mod first_seen;
mod presence;
mod raw_filter;
mod seen_set;
mod shared;

pub use cohortkit_core::{Error, Id, Ids, Result};
pub use first_seen::FirstSeen;
pub use presence::Presence;
pub use seen_set::Spelling;
