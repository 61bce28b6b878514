//! What all the rows of a source share, and how a fault in them is located.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::{BadRow, Place, columns::Columns};

pub struct Layout {
    pub file: String,
    /// See [`Place::unit`].
    pub unit: &'static str,
    /// Whether a column's position means anything to the user.
    pub numbered: bool,
    pub columns: Columns,
    /// For each column, whether a row has had it. Only awaited columns are tracked.
    seen: Vec<AtomicBool>,
}

impl Layout {
    pub fn new(file: &str, unit: &'static str, numbered: bool, columns: Columns) -> Self {
        let seen = columns.names.iter().map(|_| AtomicBool::new(false)).collect();
        Self { file: file.into(), unit, numbered, columns, seen }
    }

    /// Notes that a row has a column that may be awaited.
    #[inline]
    pub fn mark_seen(&self, column: usize) {
        // Writing each time would make the threads fight over the cache line.
        if !self.seen[column].load(Relaxed) {
            self.seen[column].store(true, Relaxed);
        }
    }

    /// The columns, with only those still awaited that no row so far has had.
    pub fn columns_so_far(&self) -> Columns {
        let mut columns = self.columns.clone();
        columns.awaited.retain(|&(column, _)| !self.seen[column].load(Relaxed));
        columns
    }

    pub fn place(&self, line: u64, column: Option<usize>) -> Place {
        let name = column.and_then(|column| self.columns.names.get(column));
        let has_number =
            |&column: &usize| self.numbered && self.columns.derived_position(column).is_none();
        Place {
            file: self.file.clone(),
            unit: self.unit,
            line,
            column: column.filter(has_number).map(|column| column + 1),
            column_name: name.filter(|name| !name.is_empty()).cloned(),
        }
    }

    /// Places a fault of the stretch of rows that begins at `first_line`.
    pub fn locate(&self, first_line: u64, fault: &Fault) -> BadRow {
        let line = first_line + u64::from(fault.line);
        let problem = match fault.extent {
            Extent::Through(last) => {
                let last = first_line + u64::from(last);
                format!("from line {line} to line {last}, {}", fault.problem)
            }
            Extent::Row | Extent::Source => fault.problem.clone(),
        };
        BadRow { place: self.place(line, fault.column), problem }
    }
}

/// Something wrong in a stretch of rows.
#[derive(Debug)]
pub struct Fault {
    /// Lines since the stretch began.
    pub line: u32,
    /// From 0.
    pub column: Option<usize>,
    pub problem: String,
    pub extent: Extent,
}

/// How much a fault spoils.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Extent {
    /// Its own row.
    Row,
    /// The lines up to this one, counted as [`Fault::line`] is.
    Through(u32),
    /// Any number of rows that are like it, so that skipping them would bias the answer.
    Source,
}

impl Fault {
    pub fn new(line: u32, column: Option<usize>, problem: String) -> Self {
        Self { line, column, problem, extent: Extent::Row }
    }
}
