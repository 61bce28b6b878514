//! Users' own ids, and the one place where they become the `u64`s that cohorts hold.

mod batch;
mod dictionary;
mod hash_dictionary;
mod id;
mod map;
mod spelling;
mod user;

pub use batch::Ids;
pub use dictionary::Dictionary;
pub use id::{Id, hash_id};
pub use map::IdMap;
pub use spelling::AmbiguousId;
pub use user::UserId;

pub(crate) use spelling::split_zero_fraction;
