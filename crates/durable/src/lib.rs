#![doc = include_str!("../README.md")]

mod bucket;
mod catalog;
mod checking;
mod checkpoint;
mod copying;
mod dictionary;
mod encoded;
mod erasure;
mod expiry;
mod format_1;
mod journal;
mod layout;
mod ledger;
mod reading;
mod rebuilding;
mod recovery;
mod seen;
mod space;
mod store;
mod uncommitted;
mod users;
mod writing;

pub use catalog::{Structure, escape};
pub use checking::Damage;
pub use encoded::Encoded;
pub use erasure::Forgotten;
pub use journal::{Claim, JOURNAL_LIFE, Journal, Worker};
pub use layout::{Layout, Partition, Target, Window, Write};
pub use ledger::Ledger;
pub use space::{Name, Space, Swap};
pub use store::DurableStore;
pub use users::STREAM_SPAN;
