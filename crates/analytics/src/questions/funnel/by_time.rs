//! A funnel in time order: one pass over each user's rows, whose result is loaded as sets.
//!
//! Of all the attempts that have passed a step, only the one with the latest deadline matters,
//! since it can go wherever the others can. So the state is one deadline for each step.

use std::{hint::select_unpredictable, ops::Range};

use cohortkit_core::{Key, Result, Subject};
use foldhash::HashMap;

use super::{Funnel, MAX_STEPS, Reached};
use crate::{
    Catalog, Scope,
    event_times::{EventTimes, Row},
    planner::Planner,
    segments::{Segment, segments},
    subjects::derived,
};

/// The deadline of a step that no attempt has passed.
const NOT_PASSED: i64 = i64::MIN;

const NO_SEGMENT: u32 = u32::MAX;

/// The subject under which the users who reached a step, from a start in a segment, are loaded.
fn reached_subject(segment: usize, step: usize) -> Subject {
    derived(format!("segment {segment} reached step {step}"))
}

/// Names the sets that [`Funnel::sets_in_time_order`] gave to the store.
pub fn loaded_sets(funnel: &Funnel, plan: &mut Planner) -> Vec<Reached> {
    let segments = if funnel.has_cohorts() { 1 } else { plan.segments.len() };
    let last_period = plan.end() - 1;
    let of_segment = |segment| {
        let set = |step| plan.set(&reached_subject(segment, step), last_period);
        Reached { possible: (0..funnel.steps.len()).map(set).collect(), certain: None }
    };
    (0..segments).map(of_segment).collect()
}

impl Funnel {
    /// The users who reached each step in each segment, as sets of the timeline's last period.
    pub(crate) fn sets_in_time_order(
        &self,
        times: &EventTimes,
        catalog: &Catalog,
    ) -> Result<Vec<(Key, Vec<u32>)>> {
        // A cohort's segments are applied to these sets afterwards.
        let everyone = Scope::default();
        let scope = if self.has_cohorts() { &everyone } else { &self.scope };
        let segments = segments(catalog, scope)?;
        let search = Search::new(self, times, catalog, &segments, scope.filters.len());

        let steps = self.steps.len();
        let mut sets = vec![Vec::new(); segments.len() * steps];
        for progress in times.search(|rows, found| search.follow_user(rows, found)) {
            let passed = &mut sets[progress.segment as usize * steps..][..progress.steps as usize];
            passed.iter_mut().for_each(|users| users.push(progress.user));
        }
        let last_period = catalog.timeline.period(catalog.timeline.periods().len() - 1);
        let key = |at: usize| Key::Period(reached_subject(at / steps, at % steps), last_period);
        Ok(sets.into_iter().enumerate().map(|(at, users)| (key(at), users)).collect())
    }
}

/// How many steps a user passed from their best start in a segment.
struct Progress {
    user: u32,
    segment: u32,
    steps: u32,
}

/// What a kind of row means to the funnel.
struct Role {
    /// A bit for each step that its event can pass.
    steps: u32,
    /// The segment in which it is a start, if it is the first step and has the wanted values.
    /// Otherwise [`NO_SEGMENT`].
    starts_in: u32,
    /// Whether it has a value that a negated filter names.
    is_unwanted: bool,
}

struct Search {
    /// By kind of row.
    roles: Vec<Role>,
    /// For each step, a bit for each step that has the same event.
    like_steps: Vec<u32>,
    has_one_segment: bool,
    has_negation: bool,
    start_instants: Range<i64>,
    time_limit: Option<i64>,
    period_limit: Option<usize>,
    /// The instant at which each period of the timeline ends.
    period_ends: Vec<i64>,
}

impl Search {
    /// The first `filters` conditions of each segment are the same.
    fn new(
        funnel: &Funnel,
        times: &EventTimes,
        catalog: &Catalog,
        segments: &[Segment],
        filters: usize,
    ) -> Self {
        let steps = funnel.step_subjects();
        let steps_of = |event: &Subject| -> u32 {
            steps.iter().enumerate().map(|(at, step)| u32::from(step == event) << at).sum()
        };
        let mut segment_with_values = HashMap::default();
        for (position, segment) in (0..).zip(segments) {
            let values = segment.conditions[filters..].iter().map(|it| &it.values[0]);
            segment_with_values.insert(Vec::from_iter(values), position);
        }
        let by = &funnel.scope.by[..segments[0].conditions.len() - filters];
        let filters = &segments[0].conditions[..filters];

        let role = |kind: &Vec<Subject>| {
            let has_any = |values: &[Subject]| values.iter().any(|value| kind.contains(value));
            let is_wanted = filters.iter().all(|it| it.is_negated || has_any(&it.values));
            let value_in = |name: &String| {
                kind.iter()
                    .find(|it| matches!(it, Subject::Segment { column, .. } if column == name))
            };
            let values: Option<Vec<_>> = by.iter().map(value_in).collect();
            let segment = values.and_then(|values| segment_with_values.get(&values).copied());
            Role {
                steps: steps_of(&kind[0]),
                starts_in: segment
                    .filter(|_| is_wanted && kind[0] == steps[0])
                    .unwrap_or(NO_SEGMENT),
                is_unwanted: filters.iter().any(|it| it.is_negated && has_any(&it.values)),
            }
        };
        let calendar = &catalog.calendar;
        let periods = catalog.timeline.periods();
        Self {
            roles: times.kinds().iter().map(role).collect(),
            like_steps: steps.iter().map(steps_of).collect(),
            has_one_segment: segments.len() == 1,
            has_negation: filters.iter().any(|filter| filter.is_negated),
            start_instants: funnel.start_instants(calendar),
            time_limit: funnel.time_limit(),
            period_limit: funnel.within,
            period_ends: periods.map(|period| calendar.period_instants(period).end).collect(),
        }
    }

    /// Adds a user's progress in each segment in which they may have a start.
    fn follow_user(&self, rows: &[Row], found: &mut Vec<Progress>) {
        if self.has_one_segment {
            return found.push(self.progress(rows, 0));
        }
        let first_of_user = found.len();
        for segment in rows.iter().map(|row| self.role(row).starts_in) {
            let is_followed = |progress: &Progress| progress.segment == segment;
            if segment != NO_SEGMENT && !found[first_of_user..].iter().any(is_followed) {
                found.push(self.progress(rows, segment));
            }
        }
    }

    /// The most steps that a user's rows pass from any start in a segment: none if one is unwanted.
    fn progress(&self, rows: &[Row], segment: u32) -> Progress {
        let mut deadlines = [NOT_PASSED; MAX_STEPS];
        let deadlines = &mut deadlines[..self.like_steps.len()];
        let is_unwanted = |row: &Row| self.role(row).is_unwanted && self.is_start(row, segment);
        if !(self.has_negation && rows.iter().any(is_unwanted)) {
            for moment in rows.chunk_by(|a, b| a.instant == b.instant) {
                match moment {
                    [row] => self.take_row(row, segment, deadlines),
                    _ => self.take_simultaneous(moment, segment, deadlines),
                }
            }
        }
        let steps = deadlines.iter().filter(|&&deadline| deadline != NOT_PASSED).count() as u32;
        Progress { user: rows[0].user, segment, steps }
    }

    /// Lets one event pass a step of each attempt. Which event comes next cannot be predicted, so
    /// this has no branch on it.
    #[inline]
    fn take_row(&self, row: &Row, segment: u32, deadlines: &mut [i64]) {
        let steps = self.role(row).steps;
        let new_attempt = self.deadline(row.instant);
        let mut waiting =
            select_unpredictable(self.is_start(row, segment), new_attempt, NOT_PASSED);
        for (step, passed) in deadlines.iter_mut().enumerate() {
            let passes = (steps >> step & 1 == 1) & (waiting >= row.instant);
            // The next step waits on the attempt from before this event, which passes only one.
            let before = *passed;
            *passed = before.max(select_unpredictable(passes, waiting, NOT_PASSED));
            waiting = before;
        }
    }

    /// Lets the events of one instant pass as many steps of each attempt as they can.
    fn take_simultaneous(&self, moment: &[Row], segment: u32, deadlines: &mut [i64]) {
        let now = moment[0].instant;
        let has_start = moment.iter().any(|row| self.is_start(row, segment));
        let new_attempt = if has_start { self.deadline(now) } else { NOT_PASSED };
        // Going from the last step back, each attempt is read before this moment changes it.
        for step in (0..deadlines.len()).rev() {
            let waiting = if step == 0 { new_attempt } else { deadlines[step - 1] };
            if waiting >= now {
                for passed in &mut deadlines[step..][..self.steps_in(moment, step)] {
                    *passed = waiting.max(*passed);
                }
            }
        }
    }

    /// How many steps in a row, from `first`, the events of one instant can pass. They may come in
    /// any order, but each passes only one step.
    fn steps_in(&self, moment: &[Row], first: usize) -> usize {
        let has_event_left = |&step: &usize| {
            let earlier_steps = (1 << step) - (1 << first);
            let used = (self.like_steps[step] & earlier_steps).count_ones() as usize;
            moment.iter().filter(|row| self.role(row).steps >> step & 1 == 1).nth(used).is_some()
        };
        (first..self.like_steps.len()).take_while(has_event_left).count()
    }

    /// The last instant at which an attempt that starts now may pass a step.
    #[inline]
    fn deadline(&self, now: i64) -> i64 {
        let by_time = self.time_limit.map_or(i64::MAX, |limit| now.saturating_add(limit));
        let by_periods = self.period_limit.and_then(|limit| {
            let period = self.period_ends.partition_point(|&end| end <= now);
            self.period_ends.get(period.saturating_add(limit))
        });
        by_periods.map_or(by_time, |end| by_time.min(end - 1))
    }

    #[inline]
    fn is_start(&self, row: &Row, segment: u32) -> bool {
        let Range { start, end } = self.start_instants;
        (self.role(row).starts_in == segment) & (start <= row.instant) & (row.instant < end)
    }

    #[inline]
    fn role(&self, row: &Row) -> &Role {
        &self.roles[row.kind as usize]
    }
}
