use cohortkit_core::{Answer, Error, Estimate, Key, Period, Query, Result, SetId, Store, Subject};

use crate::{State, Timeline};

/// What puts a user in a period's cohort.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Entry {
    /// Being in the period's [`Key::signup`] set.
    Signup,
    /// Being active in it and in nothing earlier that the store has recorded or dropped. Only an
    /// exact backend can work that out.
    FirstActivity,
}

/// Each cohort against every period from its own onward.
#[derive(Debug, Clone)]
pub struct Retention {
    timeline: Timeline,
    /// Each row's position in the timeline, and its size.
    cohorts: Vec<(usize, Option<Estimate>)>,
    answer: Answer,
}

/// Counts the members of each cohort who were active in each later period.
pub fn retention(store: &dyn Store, timeline: Timeline, entry: Entry) -> Result<Retention> {
    let mut query = Query::default();
    let sets = match entry {
        Entry::Signup => timeline.periods().map(|period| query.key(Key::signup(period))).collect(),
        Entry::FirstActivity => newcomers(store, timeline, &mut query)?,
    };

    // Sizes come first, so that periods in which nobody joined cost no row.
    let mut sizes = query.clone();
    sets.iter().for_each(|&set| sizes.count(set));
    let sizes = store.run(&sizes)?.counts.into_iter().enumerate();
    let cohorts: Vec<_> =
        sizes.filter(|(_, size)| size.is_none_or(|size| size.high > 0.0)).collect();

    for period in timeline.periods() {
        let active = query.key(Key::active(period));
        query.column(active);
    }
    for &(position, _) in &cohorts {
        query.row(sets[position], position..sets.len());
    }
    Ok(Retention { timeline, cohorts, answer: store.run(&query)? })
}

fn newcomers(store: &dyn Store, timeline: Timeline, query: &mut Query) -> Result<Vec<SetId>> {
    let (capabilities, first) = (store.capabilities(), timeline.period(0));
    if !capabilities.exact {
        let backend = capabilities.backend;
        return Err(Error::Invalid(format!("{backend} cannot tell who is new: record signups")));
    }
    let oldest = store.horizon(first.unit)?.or(store.recorded(first.unit)?.first().copied());
    let mut earlier = query.key(Key::Earlier(Subject::Active, first.unit));
    let mut sets = Vec::new();
    for index in oldest.unwrap_or(first).index.min(first.index)
        ..first.index + timeline.periods().len() as i32
    {
        let active = query.key(Key::active(Period { index, ..first }));
        if index >= first.index {
            sets.push(query.difference(active, earlier));
        }
        // Older periods are in the earlier set already, or come before the log began.
        if oldest.is_none_or(|oldest| index >= oldest.index) {
            earlier = query.union(earlier, active);
        }
    }
    Ok(sets)
}

impl Retention {
    /// The periods that it covers.
    pub fn timeline(&self) -> Timeline {
        self.timeline
    }

    /// The cohorts, oldest first. A period in which nobody joined has none.
    pub fn cohorts(&self) -> impl ExactSizeIterator<Item = CohortRow<'_>> {
        self.cohorts.iter().enumerate().map(|(row, &(position, size))| {
            let period = self.timeline.period(position);
            CohortRow { period, size, position, row, matrix: self }
        })
    }

    /// For each offset: retained over size, each summed over the complete cells. `None` where
    /// there are no such cells. Cells share sketches, so their intervals are added end to end.
    pub fn mean(&self) -> Vec<Option<Estimate>> {
        let mut sums = vec![[0.0; 4]; self.timeline.periods().len()];
        for cell in self.cohorts().flat_map(CohortRow::cells) {
            if let (State::Complete, Some(users), Some(size)) = (cell.state, cell.users, cell.size)
            {
                let terms = [users.value, users.low, users.high, size.value];
                sums[cell.offset].iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
            }
        }
        let share = |[value, low, high, size]: [f64; 4]| {
            (size > 0.0).then(|| Estimate::new(value / size, low / size, (high / size).min(1.0)))
        };
        sums.into_iter().map(share).collect()
    }
}

/// One cohort's row of a [`Retention`] matrix.
#[derive(Debug, Clone, Copy)]
pub struct CohortRow<'a> {
    /// The period in which its members joined.
    pub period: Period,
    /// How many joined, unless that is missing.
    pub size: Option<Estimate>,
    /// The period's position in the timeline.
    pub position: usize,
    row: usize,
    matrix: &'a Retention,
}

impl CohortRow<'_> {
    /// The cell this many periods after joining, if the timeline reaches that far.
    pub fn cell(self, offset: usize) -> Option<Cell> {
        let (timeline, column) = (self.matrix.timeline, self.position.checked_add(offset)?);
        let users = self.matrix.answer.cell(self.row, column);
        let state = match users {
            _ if column >= timeline.periods().len() => return None,
            None => State::Missing,
            Some(_) if column < timeline.finished() => State::Complete,
            Some(_) => State::Partial,
        };
        Some(Cell { offset, state, users, size: self.size })
    }

    /// Its cells, from offset 0 to the end of the timeline.
    pub fn cells(self) -> impl Iterator<Item = Cell> {
        (0..).map_while(move |offset| self.cell(offset))
    }
}

/// A cohort's members who were active in one period.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Cell {
    /// Periods since joining.
    pub offset: usize,
    /// Whether the figure is final.
    pub state: State,
    /// How many were active, unless that is missing.
    pub users: Option<Estimate>,
    size: Option<Estimate>,
}

impl Cell {
    /// The share of the cohort that was active.
    pub fn rate(&self) -> Option<f64> {
        self.share(self.users?.value)
    }

    /// The ends of the interval on `users`, as shares of the cohort.
    pub fn rate_range(&self) -> Option<(f64, f64)> {
        self.share(self.users?.low).zip(self.share(self.users?.high))
    }

    fn share(&self, users: f64) -> Option<f64> {
        self.size.filter(|size| size.value > 0.0).map(|size| (users / size.value).min(1.0))
    }
}
