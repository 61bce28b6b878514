use std::{cmp::Reverse, iter::from_fn, ops::Range};

use crate::{Cohort, Error, Estimate, Result, Sample, hints};

/// A row of a matrix: a set, and the columns to count it against.
///
/// ```
/// use cohortkit_core::Row;
///
/// let rows = Row::triangle(["week 1", "week 2"], 3);
/// assert_eq!(rows[1], Row { set: "week 2", columns: 1..3 });
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Row<S> {
    /// The row's set.
    pub set: S,
    /// Indexes into the matrix's columns.
    pub columns: Range<usize>,
}

impl<S> Row<S> {
    /// The rows of a retention matrix: set `i` against columns `i..columns`.
    pub fn triangle(sets: impl IntoIterator<Item = S>, columns: usize) -> Vec<Self> {
        let row = |(i, set): (usize, S)| Self { set, columns: i.min(columns)..columns };
        sets.into_iter().enumerate().map(row).collect()
    }
}

/// Which cells a matrix has, and where each lies when the rows are laid end to end.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Shape {
    /// Each row's first cell and its columns.
    rows: Vec<(usize, Range<usize>)>,
    cells: usize,
}

impl Shape {
    /// The shape of these rows. Fails if one names a column that does not exist.
    pub fn new<S>(rows: &[Row<S>], columns: usize) -> Result<Self> {
        let mut shape = Self::default();
        for Row { columns: range, .. } in rows {
            if range.start > range.end || range.end > columns {
                return Err(Error::Invalid(format!("a row wants columns {range:?} of {columns}")));
            }
            shape.rows.push((shape.cells, range.clone()));
            shape.cells += range.len();
        }
        Ok(shape)
    }

    /// A copy of `value` for each cell. Fails if they do not fit in memory.
    pub fn filled<T: Clone>(&self, value: T) -> Result<Vec<T>> {
        let too_large =
            |_| Error::TooLarge(format!("a matrix of {} cells does not fit in memory", self.cells));
        hints::table(value, self.cells).map_err(too_large)
    }

    /// The position of a cell, if the matrix has it.
    #[inline]
    pub fn position(&self, row: usize, column: usize) -> Option<usize> {
        let (first, columns) = self.rows.get(row)?;
        columns.contains(&column).then(|| first + (column - columns.start))
    }

    /// A matrix of this shape with exact counts, given row after row.
    pub fn with_counts(self, counts: Vec<u64>) -> Matrix {
        Matrix { shape: self, cells: Cells::Exact(counts) }
    }

    /// The same with estimates.
    pub fn with_estimates(self, estimates: Vec<Estimate>) -> Matrix {
        Matrix { shape: self, cells: Cells::Estimated(estimates) }
    }
}

/// The overlaps of row sets with column sets, from [`Cohort::overlaps`].
#[derive(Debug, Clone)]
pub struct Matrix {
    shape: Shape,
    cells: Cells,
}

#[derive(Debug, Clone)]
enum Cells {
    Exact(Vec<u64>),
    Estimated(Vec<Estimate>),
}

impl Matrix {
    /// Counts cell by cell, after passing each set through `prepare` once.
    pub fn pairwise<'a, C: Cohort, P>(
        rows: &[Row<&'a C>],
        columns: &[&'a C],
        prepare: impl Fn(&'a C) -> P,
        overlap: impl Fn(&P, &P) -> Result<Estimate>,
    ) -> Result<Self> {
        let shape = Shape::new(rows, columns.len())?;
        let prepared: Vec<P> = rows.iter().map(|row| prepare(row.set)).collect();
        let mut cells = match C::CAPABILITIES.exact {
            true => Cells::Exact(shape.filled(0)?),
            false => Cells::Estimated(shape.filled(Estimate::exact(0))?),
        };
        // Columns are the large sets, so each stays in cache while the rows pass by.
        let mut waiting = Vec::from_iter((0..rows.len()).rev());
        waiting.sort_by_key(|&row| Reverse(rows[row].columns.start));
        let mut current = Vec::new();
        for (column, set) in columns.iter().enumerate() {
            current.extend(from_fn(|| waiting.pop_if(|row| rows[*row].columns.start <= column)));
            current.retain(|&row| column < rows[row].columns.end);
            if current.is_empty() {
                continue;
            }
            let set = prepare(set);
            for &row in &current {
                let overlap = overlap(&prepared[row], &set)?;
                let position = shape.rows[row].0 + (column - rows[row].columns.start);
                match &mut cells {
                    Cells::Exact(counts) => counts[position] = overlap.value as u64,
                    Cells::Estimated(estimates) => estimates[position] = overlap,
                }
            }
        }
        Ok(Self { shape, cells })
    }

    /// For a structure with only a union: each set is counted once, and each cell counts a union.
    pub fn by_inclusion_exclusion<C: Cohort>(rows: &[Row<&C>], columns: &[&C]) -> Result<Self> {
        Self::pairwise(
            rows,
            columns,
            |set| (set, set.count()),
            |(a, a_count), (b, b_count)| {
                Ok(Estimate::overlap(*a_count, *b_count, a.union_count(b)?))
            },
        )
    }

    /// Adds the cells of a matrix of the same shape over other users.
    pub(crate) fn add(&mut self, other: &Self) {
        match (&mut self.cells, &other.cells) {
            (Cells::Exact(mine), Cells::Exact(theirs)) => {
                mine.iter_mut().zip(theirs).for_each(|(mine, theirs)| *mine += theirs);
            }
            (Cells::Estimated(mine), Cells::Estimated(theirs)) => {
                mine.iter_mut().zip(theirs).for_each(|(mine, theirs)| *mine = mine.and(*theirs));
            }
            // One of them has no column that is present, so neither has the sum.
            _ => self.cells = Cells::Exact(Vec::new()),
        }
    }

    /// Turns counts of sampled users into estimates for everyone.
    pub(crate) fn scale(&mut self, sample: Sample) -> Result<()> {
        // A matrix with no column present has no counts, and needs no estimates.
        if let Cells::Exact(counts) = &self.cells
            && !counts.is_empty()
        {
            let mut estimates = self.shape.filled(Estimate::exact(0))?;
            for (estimate, &count) in estimates.iter_mut().zip(counts) {
                *estimate = sample.estimate(count);
            }
            self.cells = Cells::Estimated(estimates);
        }
        Ok(())
    }

    /// One cell, or `None` outside the row's range of columns.
    #[inline]
    pub fn get(&self, row: usize, column: usize) -> Option<Estimate> {
        let position = self.shape.position(row, column)?;
        match &self.cells {
            Cells::Exact(counts) => counts.get(position).copied().map(Estimate::exact),
            Cells::Estimated(estimates) => estimates.get(position).copied(),
        }
    }
}
