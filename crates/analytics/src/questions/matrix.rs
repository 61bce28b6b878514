//! The answer to [`Retention`](super::Retention).

use std::ops::Range;

use cohortkit_core::{Answer, Estimate, Period, Sample};
use serde::{Serialize, Serializer, ser::SerializeStruct};

use crate::{Offset, PartialPeriods, State, Timeline, statistics::share};

/// Each cohort, in each segment, against each offset.
#[derive(Debug, Clone)]
pub struct RetentionMatrix {
    pub(super) timeline: Timeline,
    pub(super) partial: PartialPeriods,
    pub(super) layout: Layout,
    /// The first period in which a return could have been seen.
    pub(super) log_start: i32,
    pub(super) segments: Vec<Option<String>>,
    pub(super) rows: Vec<Row>,
    pub(super) cells: Cells,
    pub(super) sample: Option<Sample>,
}

/// Where a matrix's counts are.
#[derive(Debug, Clone)]
pub enum Cells {
    /// In a store's answer, with a row of the query for each row.
    Queried(Answer),
    /// In one list, in which each row's cells are together.
    Tallied(Vec<u32>),
}

/// The query's columns. With no offsets they are the periods, and all cohorts share them.
/// Otherwise each cohort has one for each offset, so that no other cell is counted.
#[derive(Debug, Clone)]
pub struct Layout {
    /// The first cohort's index.
    pub first: i32,
    /// The index after the timeline's last.
    pub end: i32,
    /// Ascending.
    pub offsets: Vec<Offset>,
}

impl Layout {
    pub fn new(first: i32, end: i32, offsets: &[Offset]) -> Self {
        let mut offsets = offsets.to_vec();
        offsets.sort();
        offsets.dedup();
        Self { first, end, offsets }
    }

    /// A cohort's columns that are not in the future.
    #[inline]
    pub fn columns(&self, cohort: i32) -> Range<usize> {
        let (position, reach) = ((cohort - self.first) as usize, (self.end - cohort) as usize);
        if self.offsets.is_empty() {
            return position..position + reach;
        }
        let start = position * self.offsets.len();
        start..start + self.offsets.partition_point(|offset| usize::from(offset.first) < reach)
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Row {
    /// The cohort's period.
    pub index: i32,
    pub segment: usize,
    /// Its row in the query, or the position of its first tallied cell.
    pub number: usize,
    pub size: Option<Estimate>,
}

impl RetentionMatrix {
    /// The offsets, ascending. A cohort has a cell for each that was asked for by name, and
    /// otherwise for as many as the timeline reaches.
    pub fn offsets(&self) -> Vec<Offset> {
        let Layout { first, end, ref offsets } = self.layout;
        if offsets.is_empty() {
            (0..(end - first) as u16).map(Offset::from).collect()
        } else {
            offsets.clone()
        }
    }

    /// The segments' names. With no breakdown there is one, which has none.
    pub fn segments(&self) -> &[Option<String>] {
        &self.segments
    }

    /// The counts of the query that it came from, if it came from one.
    pub(super) fn counts(&self) -> &[Option<Estimate>] {
        match &self.cells {
            Cells::Queried(answer) => &answer.counts,
            Cells::Tallied(_) => &[],
        }
    }

    /// The sample that the counts were scaled up from, if there was one.
    pub fn sample(&self) -> Option<Sample> {
        self.sample
    }

    /// The cohorts, oldest first, each in every segment in which it may have members.
    pub fn cohorts(&self) -> impl ExactSizeIterator<Item = CohortRow<'_>> {
        self.rows.iter().map(|&Row { index, segment, number, size }| {
            let position = (index - self.timeline.indexes().start) as usize;
            let period = self.timeline.period(position);
            CohortRow { period, segment, size, position, number, matrix: self }
        })
    }

    /// For each segment and offset, the users retained and the size, summed over the complete
    /// cells. Cells share sketches, so their intervals are added end to end.
    pub(super) fn pooled(&self) -> Vec<Vec<(Estimate, f64)>> {
        let none = vec![(Estimate::exact(0), 0.0); self.offsets().len()];
        let mut sums = vec![none; self.segments.len()];
        for cohort in self.cohorts() {
            for (cell, (sum, total)) in cohort.cells().zip(&mut sums[cohort.segment]) {
                if let (State::Complete, Some(users), Some(size)) =
                    (cell.state, cell.users, cell.size)
                {
                    let Estimate { value, low, high } = users;
                    *sum = Estimate {
                        value: sum.value + value,
                        low: sum.low + low,
                        high: sum.high + high,
                    };
                    *total += size.value;
                }
            }
        }
        sums
    }

    /// For each segment and offset: retained over size, each summed over the complete cells.
    /// `None` where there are no such cells.
    pub fn means(&self) -> Vec<Vec<Option<Estimate>>> {
        let shares = |sums: Vec<(Estimate, f64)>| {
            sums.into_iter().map(|(users, size)| share(users, size, self.sample)).collect()
        };
        self.pooled().into_iter().map(shares).collect()
    }
}

/// One row of a [`RetentionMatrix`].
#[derive(Debug, Clone, Copy)]
pub struct CohortRow<'a> {
    /// The period in which its members joined.
    pub period: Period,
    /// Its position in [`RetentionMatrix::segments`].
    pub segment: usize,
    /// How many joined, unless that is missing.
    pub size: Option<Estimate>,
    /// The period's position in the timeline.
    pub position: usize,
    number: usize,
    matrix: &'a RetentionMatrix,
}

impl CohortRow<'_> {
    /// The cell at a position in [`RetentionMatrix::offsets`], if the row has it.
    #[inline]
    pub fn cell(self, position: usize) -> Option<Cell> {
        let RetentionMatrix { timeline, partial, layout, cells, .. } = self.matrix;
        let index = self.period.index;
        let columns = layout.columns(index);
        let offset = match layout.offsets[..] {
            [] => (position < columns.len()).then(|| Offset::from(position as u16))?,
            ref named => *named.get(position)?,
        };
        let [first, last] = [offset.first, offset.last].map(|offset| index + i32::from(offset));
        let users = match cells {
            Cells::Queried(answer) => answer.cell(self.number, columns.start + position),
            Cells::Tallied(users) => (position < columns.len())
                .then(|| Estimate::exact(users[self.number + position].into())),
        };
        let users = users.filter(|_| first >= self.matrix.log_start);
        let state = match (users, timeline.state(last)) {
            _ if position >= columns.len() => State::Future,
            (None, _) => State::Missing,
            _ if partial.any_in(index..=index) || partial.any_in(first..=last) => State::Partial,
            (_, State::Complete) => State::Complete,
            _ => State::Partial,
        };
        Some(Cell { offset, state, users, size: self.size, sample: self.matrix.sample })
    }

    /// Its cells, in order.
    pub fn cells(self) -> impl Iterator<Item = Cell> {
        (0..).map_while(move |position| self.cell(position))
    }
}

/// A cohort's members who came back at one offset.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Cell {
    /// Periods since joining.
    pub offset: Offset,
    /// Whether the figure is final.
    pub state: State,
    /// How many came back, unless that is missing or in the future.
    pub users: Option<Estimate>,
    size: Option<Estimate>,
    sample: Option<Sample>,
}

impl Cell {
    /// The share of the cohort that came back. A cohort of which nobody was sampled has none.
    #[inline]
    pub fn rate(&self) -> Option<Estimate> {
        share(self.users?, self.size?.value, self.sample)
    }
}

impl Serialize for RetentionMatrix {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut matrix = serializer.serialize_struct("RetentionMatrix", 5)?;
        matrix.serialize_field("offsets", &self.offsets())?;
        matrix.serialize_field("segments", &self.segments)?;
        matrix.serialize_field("cohorts", &Vec::from_iter(self.cohorts()))?;
        matrix.serialize_field("means", &self.means())?;
        matrix.serialize_field("sample", &self.sample)?;
        matrix.end()
    }
}

impl Serialize for CohortRow<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut row = serializer.serialize_struct("CohortRow", 4)?;
        row.serialize_field("period", &self.period)?;
        row.serialize_field("segment", &self.matrix.segments[self.segment])?;
        row.serialize_field("size", &self.size)?;
        row.serialize_field("cells", &Vec::from_iter(self.cells()))?;
        row.end()
    }
}

impl Serialize for Cell {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut cell = serializer.serialize_struct("Cell", 4)?;
        cell.serialize_field("offset", &self.offset)?;
        cell.serialize_field("state", &self.state)?;
        cell.serialize_field("users", &self.users)?;
        cell.serialize_field("rate", &self.rate())?;
        cell.end()
    }
}
