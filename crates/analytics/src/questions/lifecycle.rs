use cohortkit_core::{Estimate, Period, Result, Store};
use serde::Serialize;

use crate::{AnyOf, Catalog, Figure, Needs, Question, Scope, planner::Planner, question::doing};

/// How many of each period's users were new, returning or resurrected, and how many went dormant.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Lifecycle {
    /// The event whose first occurrence makes a user new. By default any, or a recorded signup.
    pub start_event: Option<String>,
    /// The events that count as activity, and so by default make a user new. By default, all.
    pub did: Option<AnyOf>,
    /// The periods and segments. A dormant user is in the segments of the period before.
    pub scope: Scope,
}

impl Lifecycle {
    /// The names of [`LifecycleRow::groups`].
    pub const GROUPS: [&str; 4] = ["new", "returning", "resurrected", "dormant"];
}

/// One period's users, in one segment.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct LifecycleRow {
    /// The period.
    pub period: Period,
    /// The segment's name, if there is a breakdown.
    pub segment: Option<String>,
    /// The period's cohort; those active now and the period before; those active now who are
    /// neither; and those active the period before but not now.
    pub groups: [Figure; 4],
}

impl Question for Lifecycle {
    /// Period after period, a row for each segment that has any users.
    type Answer = Vec<LifecycleRow>;

    fn needs(&self) -> Result<Needs<'_>> {
        let entry = Some(doing(self.start_event.as_ref()));
        Ok(Needs { entry, ..Needs::of_activity(&self.scope, self.did.as_ref())? })
    }

    fn ask(&self, store: &dyn Store, catalog: &Catalog) -> Result<Self::Answer> {
        let mut plan = Planner::new(store, catalog, &self.needs()?)?;
        let (shown, origin, cohorts) = (plan.shown.clone(), plan.origin()?, plan.cohorts()?);
        // Each figure is an overlap or a difference that is only counted, which any backend can do.
        for segment in 0..plan.segments.len() {
            for (index, &cohort) in shown.clone().zip(&cohorts) {
                // The log's first period has none before it. Its two figures are replaced below.
                let is_first = origin == Some(index);
                let before = index - i32::from(!is_first);
                let everyone_before = plan.active(before);
                let [before, now] = [before, index].map(|index| plan.active_in(segment, index));
                let everyone_now = plan.active(index);
                let new = plan.cohort_in(segment, index, cohort);
                let query = &mut plan.query;
                let accounted =
                    if is_first { cohort } else { query.union(everyone_before, cohort) };
                let returning = query.intersection(now, everyone_before);
                let resurrected = query.difference(now, accounted);
                let dormant = query.difference(before, everyone_now);
                [new, returning, resurrected, dormant].into_iter().for_each(|set| query.count(set));
            }
        }
        let counts = plan.run()?.counts;
        let (segments, mut rows) = (plan.with_users(&counts), Vec::new());
        for (position, index) in shown.enumerate() {
            for &(segment, counts) in &segments {
                let mut counts: [_; 4] = counts.as_chunks().0[position];
                if origin == Some(index) {
                    [counts[1], counts[3]] = [counts[1].map(|_| Estimate::exact(0)); 2];
                }
                let state = catalog.state(index - 1..=index);
                let groups = counts.map(|count| Figure::new(state, count));
                rows.push(LifecycleRow {
                    period: plan.period(index),
                    segment: segment.clone(),
                    groups,
                });
            }
        }
        Ok(rows)
    }
}
