#![doc = include_str!("../README.md")]

mod bits;
mod capabilities;
mod cohort;
pub mod encoding;
mod error;
mod estimate;
mod evaluate;
#[doc(hidden)]
pub mod exact;
#[doc(hidden)]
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
mod sketch_key;
mod sorted;
mod store;

pub use capabilities::{Capabilities, IdSpace, Operation};
pub use cohort::Cohort;
#[doc(hidden)]
pub use cohort::insert_all;
pub use error::{Error, Result};
pub use estimate::{Estimate, Z_95};
pub use ids::{AmbiguousId, Dictionary, Id, IdMap, Ids, UserId, hash_id};
pub use key::{Key, Period, Subject, Time, Unit};
pub use labels::Labels;
pub use matrix::{Matrix, Row, Shape};
pub use memory::MemoryStore;
pub use notes::{Loss, Notes};
pub use query::{Answer, Node, Query, SetId};
pub use sample::Sample;
#[doc(hidden)]
pub use sketch_key::KeyRule;
pub use sketch_key::SketchKey;
pub use sorted::count_common;
#[doc(hidden)]
pub use sorted::{count_common_by_blocks, merge_sorted};
pub use store::Store;
