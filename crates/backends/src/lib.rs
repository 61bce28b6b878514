#![doc = include_str!("../README.md")]

mod backend;
mod constructors;
mod families;
pub mod model;
mod place;
mod trial;

pub use backend::{Backend, Location};
pub use cohortkit_redis::{Counting, Options, Redis, Scratch, Traffic};
pub use families::Kind;
pub use place::Place;
