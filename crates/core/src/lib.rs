#![doc = include_str!("../README.md")]

mod bits;
mod capabilities;
mod cohort;
pub mod encoding;
mod error;
mod estimate;
mod evaluate;
pub mod hints;
mod ids;
mod key;
mod labels;
mod matrix;
mod memory;
mod notes;
mod parts;
mod query;
mod sample;
mod sorted;
mod store;

pub use capabilities::{Capabilities, IdSpace, Operation};
pub use cohort::Cohort;
pub use error::{Error, Result};
pub use estimate::{Estimate, Z_95};
pub use ids::{AmbiguousId, Dictionary, Id, IdMap, Ids, UserId, hash_id};
pub use key::{Key, Period, Subject, Time, Unit};
pub use labels::Labels;
pub use matrix::{Matrix, Row, Shape};
pub use memory::MemoryStore;
pub use notes::Notes;
pub use query::{Answer, Node, Query, SetId};
pub use sample::Sample;
pub use sorted::count_common;
pub use store::Store;
