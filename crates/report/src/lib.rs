#![doc = include_str!("../README.md")]

pub mod chart;
pub mod comparison;
pub mod export;
pub mod gate;
pub mod plan;
pub mod questions;
mod table;
pub mod verdict;

pub use table::Table;

/// The style sheet for a page of text, tables and charts. It needs [`chart::STYLE`] for its colours.
pub const PAGE_STYLE: &str = include_str!("../templates/page.css");
