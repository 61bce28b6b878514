//! Bounds on a funnel, from sets that know only who did what in each period.
//!
//! The upper bound gives every doubt to the user: steps of one period came in the right order, and
//! a value that they carried in a period was on the first step. The lower bound gives them none.

use std::ops::Range;

use cohortkit_core::{Error, Result, SetId, Subject};

use super::{
    Funnel, Reached,
    chains::{Spacing, Users, both, either, for_each_window},
};
use crate::{Catalog, planner::Planner, question::doing, segments::Condition};

/// The most segments times periods times steps. Each takes up to a kilobyte while the query runs.
const MAX_SETS: usize = 2_000_000;

#[derive(Clone, Copy, PartialEq)]
enum Bound {
    Upper,
    Lower,
}

/// One segment's starts.
struct Starts {
    /// For each period, those who may have started in it.
    possible: Vec<SetId>,
    /// For each period, those who certainly did.
    certain: Vec<Users>,
    /// Those whom a negated filter may leave out.
    possibly_unwanted: Users,
    /// Those whom one certainly does.
    certainly_unwanted: Users,
}

/// Who reached each step in each segment. A funnel with cohorts has one entry, for everyone.
pub fn bounds(funnel: &Funnel, plan: &mut Planner, catalog: &Catalog) -> Result<Vec<Reached>> {
    let start_periods = start_periods(funnel, plan, catalog)?;
    let starts = match funnel.has_cohorts() {
        true => vec![starts(funnel, plan, catalog, start_periods.clone(), &[], &[])],
        false => starts_of_segments(funnel, plan, catalog, start_periods.clone())?,
    };
    let later_steps = &funnel.step_subjects()[1..];
    let periods = Vec::from_iter(
        (start_periods.start..plan.end())
            .map(|index| Vec::from_iter(later_steps.iter().map(|step| plan.set(step, index)))),
    );
    let [upper, lower] = [Bound::Upper, Bound::Lower].map(|bound| {
        let limit = period_limit(funnel, plan, catalog, start_periods.start, bound);
        reached(plan, &starts, &periods, limit, bound)
    });
    let bounds = upper.into_iter().zip(lower);
    Ok(bounds.map(|(possible, certain)| Reached { possible, certain: Some(certain) }).collect())
}

/// The periods in which the first step may come. Never none.
fn start_periods(funnel: &Funnel, plan: &Planner, catalog: &Catalog) -> Result<Range<i32>> {
    let shown = plan.shown.clone();
    if !funnel.has_cohorts() {
        // If all the periods that were asked for are dropped, naming one makes the answer missing.
        let first_kept = catalog.horizon.map_or(shown.start, |horizon| horizon.index);
        return Ok(first_kept.clamp(shown.start, shown.end - 1)..shown.end);
    }
    // If nobody can begin before joining, no earlier period matters. Otherwise a dropped one does,
    // and naming it makes the answer missing.
    let entry = doing(funnel.start_event.as_ref());
    let begins_on_joining = entry == funnel.step_subjects()[0]
        || (entry == Subject::Active && !plan.cohorts_are_signups());
    let first = match begins_on_joining {
        true => shown.start,
        false => plan.origin()?.unwrap_or(plan.oldest()? - 1),
    };
    Ok(first.min(plan.end() - 1)..plan.end())
}

fn starts_of_segments(
    funnel: &Funnel,
    plan: &mut Planner,
    catalog: &Catalog,
    periods: Range<i32>,
) -> Result<Vec<Starts>> {
    if plan.segments.len() * periods.len() * funnel.steps.len() > MAX_SETS {
        return Err(Error::TooLarge(format!(
            "{} segments over {} periods and {} steps need more sets than the limit of \
             {MAX_SETS}: use a longer --period, or --from and --to",
            plan.segments.len(),
            periods.len(),
            funnel.steps.len()
        )));
    }
    let columns = funnel.scope.columns();
    let values = Vec::from_iter(columns.iter().map(|column| catalog.subjects_in(column)));
    let mut ambiguous = Vec::new();
    for index in periods.clone() {
        let mut users = None;
        for values in &values {
            let sets = Vec::from_iter(values.iter().map(|value| plan.set(value, index)));
            let with_two_values = plan.in_two_or_more(&sets);
            users = either(&mut plan.query, users, with_two_values);
        }
        ambiguous.push(users);
    }
    let segments = 0..plan.segments.len();
    let of_segment = |segment: usize| {
        let conditions = plan.segments[segment].conditions.clone();
        starts(funnel, plan, catalog, periods.clone(), &conditions, &ambiguous)
    };
    Ok(segments.map(of_segment).collect())
}

/// The starts that meet some conditions. `ambiguous` has each period's users who carried two values
/// of a column, either of which may have been on the first step.
fn starts(
    funnel: &Funnel,
    plan: &mut Planner,
    catalog: &Catalog,
    periods: Range<i32>,
    conditions: &[Condition],
    ambiguous: &[Users],
) -> Starts {
    let first_step = &funnel.step_subjects()[0];
    let allowed = funnel.start_instants(&catalog.calendar);
    let mut starts = Starts {
        possible: Vec::new(),
        certain: Vec::new(),
        possibly_unwanted: None,
        certainly_unwanted: None,
    };
    for (position, index) in periods.enumerate() {
        let mut possible = plan.set(first_step, index);
        let mut unwanted = None;
        for condition in conditions {
            let carriers = plan.any_of(&condition.values, index);
            match condition.is_negated {
                true => unwanted = either(&mut plan.query, unwanted, Some(carriers)),
                false => possible = plan.query.intersection(carriers, possible),
            }
        }
        // A date may cut a week or a month, and then no start in it is certain.
        let instants = catalog.calendar.period_instants(plan.period(index));
        let is_whole = allowed.start <= instants.start && instants.end <= allowed.end;
        let certain = is_whole.then(|| match ambiguous.get(position).copied().flatten() {
            Some(ambiguous) => plan.query.difference(possible, ambiguous),
            None => possible,
        });

        let query = &mut plan.query;
        let possibly_unwanted = both(query, Some(possible), unwanted);
        starts.possibly_unwanted = either(query, starts.possibly_unwanted, possibly_unwanted);
        let certainly_unwanted = both(query, certain, unwanted);
        starts.certainly_unwanted = either(query, starts.certainly_unwanted, certainly_unwanted);
        starts.possible.push(possible);
        starts.certain.push(certain);
    }
    starts
}

/// The most periods from a start to a later step: for the upper bound, that may be within the
/// funnel's limits, and for the lower, that must be. Periods differ in length, so all are tried.
fn period_limit(
    funnel: &Funnel,
    plan: &Planner,
    catalog: &Catalog,
    first: i32,
    bound: Bound,
) -> usize {
    let periods = first..plan.end();
    let by_periods = funnel.within.unwrap_or(usize::MAX).min(periods.len());
    let Some(limit) = funnel.time_limit() else { return by_periods };
    let instants = |index| catalog.calendar.period_instants(plan.period(index));
    let periods = Vec::from_iter(periods.map(instants));
    let reaches = periods.iter().enumerate().filter_map(|(position, start)| {
        let later = &periods[position + 1..];
        let reach = match bound {
            Bound::Upper => {
                later.partition_point(|period| period.start.saturating_sub(start.end) < limit)
            }
            Bound::Lower => {
                later.partition_point(|period| period.end.saturating_sub(start.start) <= limit)
            }
        };
        // A start that certainly reaches the timeline's end does not narrow the lower bound.
        (bound == Bound::Upper || reach < later.len()).then_some(reach)
    });
    let by_time = if bound == Bound::Upper { reaches.max() } else { reaches.min() };
    by_time.map_or(by_periods, |by_time| by_time.min(by_periods))
}

/// One bound on who reached each step, for each segment. `periods` has the sets of the steps after
/// the first, and `limit` is the most periods from a start to any of them.
fn reached(
    plan: &mut Planner,
    segments: &[Starts],
    periods: &[Vec<SetId>],
    limit: usize,
    bound: Bound,
) -> Vec<Vec<SetId>> {
    let started = |starts: &Starts, position: usize| match bound {
        Bound::Upper => starts.possible.get(position).copied(),
        Bound::Lower => starts.certain.get(position).copied().flatten(),
    };
    let query = &mut plan.query;
    let mut reached = vec![vec![None; 1 + periods[0].len()]; segments.len()];
    for (starts, reached) in segments.iter().zip(&mut reached) {
        for position in 0..starts.possible.len() {
            reached[0] = either(query, reached[0], started(starts, position));
        }
    }

    // For the lower bound the later steps begin in the period after the start's.
    let (later, window, spacing) = match bound {
        Bound::Upper => (periods, limit + 1, Spacing::SamePeriodOrLater),
        Bound::Lower => (&periods[1..], limit, Spacing::LaterPeriod),
    };
    for_each_window(query, later, window, spacing, |query, position, went_on| {
        for (starts, reached) in segments.iter().zip(&mut reached) {
            for (reached, &went_on) in reached[1..].iter_mut().zip(went_on) {
                let users = both(query, started(starts, position), went_on);
                *reached = either(query, *reached, users);
            }
        }
    });

    let finish = |(starts, reached): (&Starts, Vec<Users>)| {
        let nobody = query.difference(starts.possible[0], starts.possible[0]);
        let unwanted = match bound {
            Bound::Upper => starts.certainly_unwanted,
            Bound::Lower => starts.possibly_unwanted,
        };
        let kept = |users: Users| match (users, unwanted) {
            (Some(users), Some(unwanted)) => query.difference(users, unwanted),
            _ => users.unwrap_or(nobody),
        };
        reached.into_iter().map(kept).collect()
    };
    segments.iter().zip(reached).map(finish).collect()
}
