//! Reads pages back as a person would, by their axes, legends and labels, and holds them to the CSV.

mod answers;
mod bars;
mod contrast;
mod lines;
mod maps;
mod plots;
mod svg;
mod tables;
