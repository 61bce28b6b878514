#![doc = include_str!("../README.md")]

pub mod chart;
pub mod comparison;
pub mod gate;
pub mod plan;
pub mod retention;
mod table;

pub use table::Table;
