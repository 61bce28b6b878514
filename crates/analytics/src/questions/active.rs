use std::ops::Range;

use cohortkit_core::{Error, Estimate, Key, Period, Query, Result, Sample, SetId, Store};
use serde::Serialize;

use crate::{
    AnyOf, Catalog, Figure, Needs, Question, Scope, State, Timeline, planner::Planner, statistics,
    windows::trailing,
};

/// How many users were active in each period, or in the trailing windows that end with it.
///
/// In days, windows of 1, 7 and 30 are DAU, WAU and MAU. The cost does not grow with a window.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Active {
    /// The windows' lengths, in periods. By default, 1.
    pub windows: Vec<usize>,
    /// The events that count as activity. By default, all.
    pub did: Option<AnyOf>,
    /// The periods and segments. A user is in a segment for a period in which they carry its value.
    pub scope: Scope,
}

impl Default for Active {
    fn default() -> Self {
        Self { windows: vec![1], did: None, scope: Scope::default() }
    }
}

/// One period's active users, in one segment.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct ActiveUsers {
    /// The period with which the windows end.
    pub period: Period,
    /// The segment's name, if there is a breakdown.
    pub segment: Option<String>,
    /// A figure for each window. One that begins before the log does is partial.
    pub windows: Vec<Figure>,
    /// The sample that the counts were scaled up from, if there was one.
    pub sample: Option<Sample>,
}

impl Active {
    /// The shortest window's users over the longest's, such as DAU/MAU, if those differ.
    pub fn stickiness(&self, row: &ActiveUsers) -> Option<Figure> {
        let windows = || self.windows.iter().zip(&row.windows);
        let (shortest, part) = windows().min_by_key(|(length, _)| **length)?;
        let (longest, whole) = windows().max_by_key(|(length, _)| **length)?;
        let share = |(part, whole): (Estimate, Estimate)| {
            if row.sample.is_some() {
                return statistics::share(part, whole.value, row.sample);
            }
            let ends = [(part.value, whole.value), (part.low, whole.high), (part.high, whole.low)];
            let [value, low, high] = ends.map(|(part, whole)| (part / whole).min(1.0));
            (whole.value > 0.0).then(|| Estimate::new(value, low, high))
        };
        let value = part.value.zip(whole.value).and_then(share);
        (shortest < longest).then_some(Figure { state: whole.state, value })
    }
}

impl Question for Active {
    /// Period after period, a row for each segment that has any users.
    type Answer = Vec<ActiveUsers>;

    fn needs(&self) -> Result<Needs<'_>> {
        check(&self.windows)?;
        Needs::of_activity(&self.scope, self.did.as_ref())
    }

    fn ask(&self, store: &dyn Store, catalog: &Catalog) -> Result<Self::Answer> {
        let mut plan = Planner::new(store, catalog, &self.needs()?)?;
        let (shown, origin) = (plan.shown.clone(), plan.origin()?.unwrap_or(i32::MIN));
        let start_of = |index: i32, window: usize| index + 1 - window as i32;
        for segment in 0..plan.segments.len() {
            for &window in &self.windows {
                let indexes = start_of(shown.start, window).max(origin)..shown.end;
                let windows = windows_in(&mut plan, segment, indexes, window);
                let shown_windows = &windows[windows.len() - shown.len()..];
                shown_windows.iter().for_each(|&set| plan.query.count(set));
            }
        }
        let counts = plan.run()?.counts;
        let segments = plan.with_users(&counts);
        let mut rows = Vec::new();
        for (position, index) in shown.clone().enumerate() {
            for &(segment, counts) in &segments {
                let figure = |(&window, counts): (&usize, &[Option<Estimate>])| {
                    let start = start_of(index, window);
                    let is_cut = start < origin;
                    let state = if is_cut { State::Partial } else { catalog.state(start..=index) };
                    Figure::new(state, counts[position])
                };
                let windows =
                    self.windows.iter().zip(counts.chunks(shown.len())).map(figure).collect();
                rows.push(ActiveUsers {
                    period: plan.period(index),
                    segment: segment.clone(),
                    windows,
                    sample: plan.sample(),
                });
            }
        }
        Ok(rows)
    }
}

/// A segment's users in the window that ends with each of some periods.
///
/// A negated filter leaves out whoever carried its value in any period of the window, so that it
/// keeps exactly the users whom the plain filter does not.
fn windows_in(
    plan: &mut Planner,
    segment: usize,
    indexes: Range<i32>,
    window: usize,
) -> Vec<SetId> {
    let users = indexes.clone().map(|index| plan.active_before_negation(segment, index));
    let users = Vec::from_iter(users);
    let mut windows = trailing(&mut plan.query, &users, window);
    let left_out = Vec::from_iter(indexes.filter_map(|index| plan.negated_in(segment, index)));
    for (users, left_out) in windows.iter_mut().zip(trailing(&mut plan.query, &left_out, window)) {
        *users = plan.query.difference(*users, left_out);
    }
    windows
}

/// The bare counts of [`Active`], for one window and everyone: from the window that starts the
/// timeline to the one that ends it. One with a missing period is `None`.
pub fn active_users(
    store: &dyn Store,
    timeline: Timeline,
    window: usize,
) -> Result<Vec<Option<Estimate>>> {
    check(&[window])?;
    let mut query = Query::default();
    let sets = Vec::from_iter(timeline.periods().map(|period| query.key(Key::active(period))));
    trailing(&mut query, &sets, window)
        .into_iter()
        .skip(window - 1)
        .for_each(|set| query.count(set));
    Ok(store.run(&query)?.counts)
}

fn check(windows: &[usize]) -> Result<()> {
    let limit = Timeline::MAX_PERIODS;
    if windows.is_empty() || windows.iter().any(|window| !(1..=limit).contains(window)) {
        return Err(Error::Invalid(format!("a window (--window) is from 1 to {limit} periods")));
    }
    Ok(())
}
