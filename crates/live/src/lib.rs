#![doc = include_str!("../README.md")]

mod first_seen;
mod presence;
mod shared;

pub use cohortkit_core::{Error, Id, Ids, Result};
pub use first_seen::FirstSeen;
pub use presence::Presence;
