use std::{collections::HashMap, fmt, str::FromStr};

use cohortkit_core::{Error, Result, SetId, Store, Subject};
use serde::Serialize;

use super::{
    matrix::{Cells, Layout, RetentionMatrix, Row},
    tally::tally,
};
use crate::{
    Activity, AnyOf, Catalog, Needs, Question, Scope, Timeline,
    planner::{Planner, may_have_users},
    question::doing,
    windows::leading,
};

/// Above this many cells, empty cohorts are weeded out by a query of their own.
const CELLS_WORTH_WEEDING: usize = 1 << 22;

/// The most cells in a matrix: two gigabytes of exact counts.
pub(super) const MAX_CELLS: usize = 250_000_000;

/// How many of each cohort came back in later periods.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Retention {
    /// The event whose first occurrence puts a user in a cohort. By default any, or a recorded
    /// signup. A sketch store cannot tell a first occurrence, and takes every one.
    pub start_event: Option<String>,
    /// The events that count as coming back. By default, all.
    pub return_event: Option<AnyOf>,
    /// When a return counts.
    pub mode: Mode,
    /// The offsets to count. With none, all that the timeline reaches.
    pub offsets: Vec<Offset>,
    /// The cohorts and segments. A user is in the segments of the period in which they joined.
    pub scope: Scope,
}

/// When a return counts for an offset.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum Mode {
    /// In that period.
    #[default]
    On,
    /// In that period or any later one.
    OnOrAfter,
}

/// Periods since joining: one, such as `7`, or any of a range, such as `4-7`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Offset {
    /// The first.
    pub first: u16,
    /// The last, which is included.
    pub last: u16,
}

impl Question for Retention {
    type Answer = RetentionMatrix;

    fn needs(&self) -> Result<Needs<'_>> {
        for offset in &self.offsets {
            let problem = match self.mode {
                _ if offset.first > offset.last => "ends before it begins",
                Mode::OnOrAfter if offset.first < offset.last => {
                    "has an end, so it needs --mode on"
                }
                _ => continue,
            };
            return Err(Error::Invalid(format!("the range {offset} (--offsets) {problem}")));
        }
        Ok(Needs {
            entry: Some(doing(self.start_event.as_ref())),
            segments_at_entry: true,
            intersections: self.scope.conditions() > 0,
            ..Needs::new(&self.scope, AnyOf::subjects(self.return_event.as_ref()))?
        })
    }

    fn ask(&self, store: &dyn Store, catalog: &Catalog) -> Result<RetentionMatrix> {
        let plan = Planner::new(store, catalog, &self.needs()?)?;
        let matrix = self.count(plan, catalog.timeline, Exclusions::default())?;
        Ok(RetentionMatrix { partial: catalog.partial.clone(), ..matrix })
    }

    fn tally(&self, activity: &Activity) -> Result<Option<RetentionMatrix>> {
        tally(self, activity)
    }
}

/// Whom a matrix leaves out.
#[derive(Default)]
pub(super) struct Exclusions {
    /// Users who are in no cohort.
    pub users: Option<SetId>,
    /// For as many periods as it has, from the first that is shown, the users whose returns in
    /// that period do not count.
    pub returns: Vec<SetId>,
}

impl Retention {
    /// Counts the matrix, leaving out some users. Counts that the plan has already come first in
    /// the matrix's answer.
    pub(super) fn count(
        &self,
        mut plan: Planner,
        timeline: Timeline,
        excluded: Exclusions,
    ) -> Result<RetentionMatrix> {
        let layout = Layout::new(plan.shown.start, plan.end(), &self.offsets);
        let cells = |rows: &[(Row, SetId)]| -> usize {
            rows.iter().map(|(row, _)| layout.columns(row.index).len()).sum()
        };

        let (cohorts, mut rows) = (plan.cohorts()?, Vec::new());
        for ((index, cohort), segments) in
            plan.shown.clone().zip(cohorts).zip(plan.occupied_segments())
        {
            let cohort = excluded.users.map_or(cohort, |set| plan.query.difference(cohort, set));
            for segment in segments {
                let row = Row { index, segment, number: 0, size: None };
                rows.push((row, plan.cohort_in(segment, index, cohort)));
            }
        }
        if cells(&rows) > CELLS_WORTH_WEEDING {
            let mut sizes = plan.count_apart(rows.iter().map(|row| row.1))?.into_iter();
            rows.retain(|_| sizes.next().is_some_and(may_have_users));
        }
        if cells(&rows) > MAX_CELLS {
            return Err(Error::TooLarge(format!(
                "the matrix has more cells than the limit of {MAX_CELLS}: \
                 choose some with --offsets, --from or --to"
            )));
        }

        let sizes = plan.query.counted().len();
        for (row, set) in &rows {
            plan.query.count(*set);
            plan.query.row(*set, layout.columns(row.index));
        }
        self.add_columns(&mut plan, &layout, &excluded.returns);
        // Signups may begin before the log does, and nothing is known of returns until then.
        let before_log = match plan.cohorts_are_signups() {
            true => plan.origin()?.map_or(0..0, |origin| origin..plan.end()),
            false => 0..0,
        };
        for index in before_log.clone() {
            let active = plan.set(&Subject::Active, index);
            plan.query.count(active);
        }

        let answer = plan.run()?;
        let (sizes, activity) = answer.counts[sizes..].split_at(rows.len());
        let rows = rows.into_iter().zip(sizes).enumerate();
        let rows = rows.map(|(number, ((row, _), &size))| Row { number, size, ..row });
        Ok(RetentionMatrix {
            timeline,
            // An experiment still compares periods that were written in part, since every variant
            // lacks the same hours.
            partial: Default::default(),
            layout,
            log_start: plan.first_active(before_log, activity)?.unwrap_or(i32::MIN),
            sample: plan.sample(),
            rows: rows.filter(|row| may_have_users(row.size)).collect(),
            segments: plan.segments.into_iter().map(|segment| segment.name).collect(),
            cells: Cells::Queried(answer),
        })
    }

    fn add_columns(&self, plan: &mut Planner, layout: &Layout, excluded: &[SetId]) {
        let subjects = AnyOf::subjects(self.return_event.as_ref());
        let mut sets = Vec::new();
        for index in layout.first..layout.end {
            let returned = plan.any_of(&subjects, index);
            let excluded = excluded.get(sets.len()).copied();
            sets.push(excluded.map_or(returned, |users| plan.query.difference(returned, users)));
        }
        if self.mode == Mode::OnOrAfter {
            sets = leading(&mut plan.query, &sets, sets.len());
        }
        if layout.offsets.is_empty() {
            return sets.into_iter().for_each(|set| plan.query.column(set));
        }
        let mut by_length = HashMap::new();
        for position in 0..plan.shown.len() {
            for offset in &layout.offsets {
                let length = usize::from(offset.last - offset.first) + 1;
                let unions = by_length
                    .entry(length)
                    .or_insert_with(|| leading(&mut plan.query, &sets, length));
                // No row wants a column in the future, so any set will do for one.
                let set = unions.get(position + usize::from(offset.first)).unwrap_or(&sets[0]);
                plan.query.column(*set);
            }
        }
    }
}

impl From<u16> for Offset {
    fn from(offset: u16) -> Self {
        Self { first: offset, last: offset }
    }
}

impl FromStr for Offset {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (first, last) = text.split_once('-').unwrap_or((text, text));
        match [first, last].map(|number| number.trim().parse()) {
            [Ok(first), Ok(last)] => Ok(Self { first, last }),
            _ => Err(Error::Invalid("expected periods, such as 7, or a range, such as 4-7".into())),
        }
    }
}

impl fmt::Display for Offset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { first, last } = self;
        if first == last { write!(f, "{first}") } else { write!(f, "{first}-{last}") }
    }
}

impl FromStr for Mode {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        [Self::On, Self::OnOrAfter]
            .into_iter()
            .find(|mode| mode.to_string().eq_ignore_ascii_case(name))
            .ok_or_else(|| Error::Invalid("a mode is on or on-or-after".into()))
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::On => "on",
            Self::OnOrAfter => "on-or-after",
        })
    }
}
