#![doc = include_str!("../README.md")]

mod catalog;
mod dictionary;
mod encoded;
mod erasure;
mod expiry;
mod journal;
mod layout;
mod reading;
mod rebuilding;
mod seen;
mod space;
mod store;
mod uncommitted;
mod users;
mod writing;

pub use catalog::{Structure, escape};
pub use encoded::Encoded;
pub use erasure::Forgotten;
pub use journal::{Claim, JOURNAL_LIFE, Journal, Worker};
pub use layout::{Layout, Partition, Target, Window, Write};
pub use space::{Name, Space, Swap};
pub use store::DurableStore;
pub use users::STREAM_SPAN;
