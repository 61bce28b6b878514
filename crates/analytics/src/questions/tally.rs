//! Retention by one segment column, counted user by user straight from a recording.
//!
//! As sets, a thousand cities over a year are 365,000 rows of a few users each, and naming those
//! sets costs far more than counting them. A user is in one cohort, though, so each return can
//! simply be added to that user's row.

use cohortkit_core::{Estimate, Result, Subject};

use super::{
    Mode, Retention,
    matrix::{Cells, Layout, RetentionMatrix, Row},
    retention::MAX_CELLS,
};
use crate::{
    Activity, AnyOf, BLANK, Question,
    members::Members,
    planner::{is_blank, shown},
    segments::segments,
};

/// The cohort of a user who is in none that is shown.
const NO_COHORT: u16 = u16::MAX;

/// Ends a list of memberships.
const END: u32 = u32::MAX;

/// The rows of a matrix, and the rows that each user is in.
struct Rows {
    /// Each row's `number` is the position of its first cell.
    rows: Vec<Row>,
    cells: usize,
    /// For each user, the position of their cohort in the timeline.
    cohorts: Vec<u16>,
    /// For each user, their first entry in `memberships`.
    first_memberships: Vec<u32>,
    memberships: Vec<Membership>,
}

/// A user's place in one row. A user who joined with two values has two.
struct Membership {
    first_cell: usize,
    next: u32,
}

/// The matrix, unless the question or the recording needs a store.
pub fn tally(question: &Retention, activity: &Activity) -> Result<Option<RetentionMatrix>> {
    let needs = question.needs()?;
    let [column] = &question.scope.by[..] else { return Ok(None) };
    let has_plain_cells = question.mode == Mode::On
        && question.offsets.iter().all(|offset| offset.first == offset.last);
    let has_plain_rows = question.scope.filters.is_empty() && !activity.has_signups();
    if !has_plain_cells || !has_plain_rows || activity.sample.is_some() {
        return Ok(None);
    }
    activity.check_purpose(&needs)?;
    let catalog = activity.catalog("");
    needs.events().try_for_each(|name| catalog.require_event(name))?;
    let segments = segments(&catalog, &question.scope)?;
    let shown = shown(&catalog, &needs)?;
    let layout = Layout::new(shown.start, activity.timeline.indexes().end, &question.offsets);

    let values = catalog.subjects_in(column);
    let value_sets = Vec::from_iter(values.iter().map(|value| {
        activity.subjects.iter().position(|subject| subject == value).filter(|_| !is_blank(value))
    }));
    let blank = catalog.values(column).binary_search(&BLANK).ok();
    let mut rows = Rows::new(activity.users.len());
    let cohorts = activity.timeline.indexes().zip(activity.firsts(activity.entries(&needs)));
    for (position, (index, cohort)) in cohorts.enumerate() {
        if shown.contains(&index) {
            let carriers =
                |segment: usize| value_sets[segment].map(|it| activity.set(position, it));
            let carriers = Vec::from_iter((0..segments.len()).map(carriers));
            let width = layout.columns(index).len();
            rows.add_cohort(Cohort { index, position, users: &cohort, width }, &carriers, blank);
        }
    }
    if rows.cells > MAX_CELLS || rows.memberships.len() >= END as usize {
        return Ok(None);
    }

    let returns = AnyOf::subjects(question.return_event.as_ref());
    Ok(Some(RetentionMatrix {
        cells: Cells::Tallied(rows.count_returns(activity, &returns, &layout)),
        timeline: activity.timeline,
        partial: Default::default(),
        layout,
        log_start: i32::MIN,
        segments: segments.into_iter().map(|segment| segment.name).collect(),
        rows: rows.rows,
        sample: None,
    }))
}

#[derive(Clone, Copy)]
struct Cohort<'a> {
    index: i32,
    /// Its period's position in the timeline.
    position: usize,
    users: &'a [u32],
    /// How many cells each of its rows has.
    width: usize,
}

impl Rows {
    fn new(users: usize) -> Self {
        Self {
            rows: Vec::new(),
            cells: 0,
            cohorts: vec![NO_COHORT; users],
            first_memberships: vec![END; users],
            memberships: Vec::new(),
        }
    }

    /// Adds a cohort's rows, given who carried each segment's value in its period. Members who
    /// carried none go in the segment `blank`.
    fn add_cohort(&mut self, cohort: Cohort, carriers: &[Option<&Members>], blank: Option<usize>) {
        let position = cohort.position as u16;
        cohort.users.iter().for_each(|&user| self.cohorts[user as usize] = position);
        let first_row = self.rows.len();
        let mut members = Vec::new();
        for (segment, carriers) in carriers.iter().enumerate() {
            members.clear();
            carriers.unwrap_or(Members::NONE).for_each(|user| {
                if self.cohorts[user as usize] == position {
                    members.push(user);
                }
            });
            self.add_row(cohort, segment, &members);
        }
        if let Some(segment) = blank {
            let has_no_value = |&user: &u32| self.first_memberships[user as usize] == END;
            let members = Vec::from_iter(cohort.users.iter().copied().filter(has_no_value));
            self.add_row(cohort, segment, &members);
            self.rows[first_row..].sort_by_key(|row| row.segment);
        }
    }

    fn add_row(&mut self, cohort: Cohort, segment: usize, members: &[u32]) {
        if members.is_empty() {
            return;
        }
        for &user in members {
            let first = &mut self.first_memberships[user as usize];
            self.memberships.push(Membership { first_cell: self.cells, next: *first });
            *first = (self.memberships.len() - 1) as u32;
        }
        let size = Some(Estimate::exact(members.len() as u64));
        self.rows.push(Row { index: cohort.index, segment, number: self.cells, size });
        self.cells += cohort.width;
    }

    /// The users in each cell who had any of some subjects.
    fn count_returns(&self, activity: &Activity, returns: &[Subject], layout: &Layout) -> Vec<u32> {
        let periods = activity.timeline.periods().len();
        let column_of_offset =
            Vec::from_iter((0..periods).map(|offset| match &layout.offsets[..] {
                [] => Some(offset),
                named => named.iter().position(|named| usize::from(named.first) == offset),
            }));
        let subjects = activity.numbers_of(returns);
        let mut cells = vec![0; self.cells];
        for position in 0..periods {
            activity.any_of(position, &subjects).for_each(|user| {
                // With no cohort, or a later one, the offset wraps around and has no column.
                let offset = position.wrapping_sub(self.cohorts[user as usize].into());
                let Some(&Some(column)) = column_of_offset.get(offset) else { return };
                let mut next = self.first_memberships[user as usize];
                while let Some(membership) = self.memberships.get(next as usize) {
                    cells[membership.first_cell + column] += 1;
                    next = membership.next;
                }
            });
        }
        cells
    }
}
