//! Funnels. A log's are searched in time order, and a store's are bounded by set operations.

mod by_period;
mod by_time;
mod chains;

use std::{fmt, ops::Range, str::FromStr, time::Duration};

use cohortkit_core::{Error, Estimate, Period, Result, Sample, SetId, Store, Subject};
use serde::Serialize;

use crate::{
    Calendar, Catalog, Needs, Question, Scope,
    planner::{Planner, may_have_users},
    question::{Timed, doing},
    statistics::share,
    subjects::labelled,
};

/// On sets, the work grows with the square of the steps.
const MAX_STEPS: usize = 20;

/// How many users did each of several events in turn.
///
/// Any occurrence of the first step may be the start, and one event passes one step. Order is known
/// only of an [`Activity`](crate::Activity) that was recorded
/// [for this question](crate::Recorder::for_question). Elsewhere each count is an upper bound.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Funnel {
    /// The events, in order.
    pub steps: Vec<String>,
    /// The most periods from the first step to any other.
    pub within: Option<usize>,
    /// The most time from the first step to any other, inclusive.
    pub within_time: Option<Duration>,
    /// What order the steps must be in. By default, time order wherever that is known.
    pub order: Option<Order>,
    /// Whether each cohort has its own row.
    pub per_cohort: bool,
    /// The event whose first occurrence puts a user in a cohort. By default any, or a recorded signup.
    pub start_event: Option<String>,
    /// The dates and values of the first step, or if the funnel
    /// [has cohorts](Self::has_cohorts), those of the period in which a user joined.
    pub scope: Scope,
}

/// What it means for one step to follow another.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Order {
    /// It comes at the same instant or later.
    Time,
    /// It comes in the same period or later, which gives an upper bound on the count in time order.
    Period,
}

/// The funnel of some users.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct FunnelRow {
    /// Their cohort, unless the row is for all.
    pub cohort: Option<Period>,
    /// The segment's name, if there is a breakdown.
    pub segment: Option<String>,
    /// How many reached each step, unless that is missing. In [`Order::Period`] the value is an
    /// upper bound, and the interval holds the count in time order.
    pub steps: Vec<Option<Estimate>>,
    /// In [`Order::Period`], how many reached each step whatever the order within periods was.
    pub certain: Option<Vec<Option<Estimate>>>,
    /// The sample that the counts were scaled up from, if there was one.
    pub sample: Option<Sample>,
}

impl FunnelRow {
    /// The share of the first step's users who reached the step at this position.
    pub fn rate(&self, position: usize) -> Option<Estimate> {
        self.share(position, 0)
    }

    /// The same, of the users who reached an earlier step.
    pub fn share(&self, position: usize, of: usize) -> Option<Estimate> {
        let part = (*self.steps.get(position)?)?;
        let whole = (*self.steps.get(of)?)?;
        let estimate = share(part, whole.value, self.sample)?;
        let Some(certain) = &self.certain else { return Some(estimate) };
        if position == of {
            return share(Estimate { low: whole.value, ..whole }, whole.value, self.sample);
        }
        // The share is least when the part is at its lower bound and the whole at its upper.
        let least = share((*certain.get(position)?)?, whole.value, self.sample)?;
        let most = share(part, (*certain.get(of)?)?.value, self.sample);
        Some(Estimate::new(estimate.value, least.low, most.map_or(1.0, |most| most.high)))
    }
}

/// For each step, the users who reached it.
struct Reached {
    /// Everyone who may have.
    possible: Vec<SetId>,
    /// Those who certainly did, unless the order is known.
    certain: Option<Vec<SetId>>,
}

impl Reached {
    fn sets(&self) -> impl Iterator<Item = SetId> {
        self.possible.iter().chain(self.certain.iter().flatten()).copied()
    }
}

impl Question for Funnel {
    /// Cohort after cohort, a row for each segment in which anyone took the first step.
    type Answer = Vec<FunnelRow>;

    fn needs(&self) -> Result<Needs<'_>> {
        if !(1..=MAX_STEPS).contains(&self.steps.len()) {
            return Err(Error::Invalid(format!(
                "a funnel has from 1 to {MAX_STEPS} steps (--steps)"
            )));
        }
        let needs = Needs::new(&self.scope, self.step_subjects())?;
        if !self.has_cohorts() {
            self.check_one_event_can_pass_the_filters()?;
        }
        Ok(Needs {
            entry: self.has_cohorts().then(|| doing(self.start_event.as_ref())),
            segments_at_entry: self.has_cohorts(),
            segments_on_first_step: !self.has_cohorts(),
            intersections: true,
            timed: (self.order != Some(Order::Period)).then_some(Timed::Steps(self)),
            ..needs
        })
    }

    fn ask(&self, store: &dyn Store, catalog: &Catalog) -> Result<Self::Answer> {
        let order = self.order_on(catalog);
        if self.order == Some(Order::Time) && order != Order::Time {
            return Err(Error::Invalid(
                "a store knows no order within a period, so --order time needs the log: \
                 without it, the answer has bounds"
                    .into(),
            ));
        }
        let mut plan = Planner::new(store, catalog, &self.needs()?)?;
        let reached = match order {
            Order::Time => by_time::loaded_sets(self, &mut plan),
            Order::Period => by_period::bounds(self, &mut plan, catalog)?,
        };
        let mut rows = match self.has_cohorts() {
            true => self.count_cohorts(&mut plan, &reached[0])?,
            false => self.count_segments(&mut plan, &reached)?,
        };
        let is_whole = |row: &FunnelRow| row.cohort.is_none() && row.segment.is_none();
        rows.retain(|row| may_have_users(row.steps[0]) || is_whole(row));
        Ok(rows)
    }
}

impl Funnel {
    /// Whether it counts the members of cohorts, as it does with `per_cohort` or a start event.
    /// Otherwise it counts everyone, and its scope is about the first step.
    pub fn has_cohorts(&self) -> bool {
        self.per_cohort || self.start_event.is_some()
    }

    /// The order in which it is counted on some data.
    pub fn order_on(&self, catalog: &Catalog) -> Order {
        let is_timed = catalog.knows_order && self.order != Some(Order::Period);
        if is_timed { Order::Time } else { Order::Period }
    }

    /// The first period that it covers, if it would cover earlier ones had they not been dropped.
    pub fn cut_at(&self, catalog: &Catalog) -> Option<Period> {
        let horizon = catalog.horizon.filter(|_| !self.has_cohorts())?;
        let kept_from = catalog.calendar.period_instants(horizon).start;
        (self.start_instants(&catalog.calendar).start < kept_from).then_some(horizon)
    }

    fn step_subjects(&self) -> Vec<Subject> {
        self.steps.iter().map(|step| labelled(None, step)).collect()
    }

    /// The instants at which the first step may come.
    fn start_instants(&self, calendar: &Calendar) -> Range<i64> {
        let Scope { from, to, .. } = self.scope;
        let from = from.filter(|_| !self.has_cohorts());
        let to = to.filter(|_| !self.has_cohorts());
        let start = from.map_or(i64::MIN, |day| calendar.day_instants(day).start);
        start..to.map_or(i64::MAX, |day| calendar.day_instants(day).end)
    }

    /// The time limit in nanoseconds, if there is one.
    fn time_limit(&self) -> Option<i64> {
        self.within_time.map(|limit| i64::try_from(limit.as_nanos()).unwrap_or(i64::MAX))
    }

    /// An event has one value in each column, so filters that want two would silently keep nobody.
    fn check_one_event_can_pass_the_filters(&self) -> Result<()> {
        let wanted = || self.scope.filters.iter().filter(|filter| !filter.is_negated);
        for filter in wanted() {
            let mut common = filter.subjects();
            for other in wanted().filter(|other| other.column == filter.column) {
                let allowed = other.subjects();
                common.retain(|value| allowed.contains(value));
            }
            if common.is_empty() {
                let column = &filter.column;
                return Err(Error::Invalid(format!(
                    "the first step has one value of {column:?}, so it cannot pass all the \
                     filters on it: for either of two values, use '{column} in A,B'"
                )));
            }
        }
        Ok(())
    }

    /// A row for each segment, given who reached each step from a start in that segment.
    fn count_segments(&self, plan: &mut Planner, reached: &[Reached]) -> Result<Vec<FunnelRow>> {
        reached.iter().flat_map(Reached::sets).for_each(|set| plan.query.count(set));
        let counts = plan.run()?.counts;
        let of_segments = counts.chunks(counts.len() / reached.len()).enumerate();
        Ok(of_segments.map(|(segment, counts)| self.row(plan, None, segment, counts)).collect())
    }

    /// A row for each segment of each cohort, or of all cohorts together.
    fn count_cohorts(&self, plan: &mut Planner, reached: &Reached) -> Result<Vec<FunnelRow>> {
        reached.sets().for_each(|set| plan.query.column(set));
        let columns = 0..plan.query.columns().len();
        let populations = self.populations(plan)?;
        populations.iter().for_each(|&(_, _, set)| plan.query.row(set, columns.clone()));
        let answer = plan.run()?;
        let mut rows = Vec::new();
        for (row, (cohort, segment, _)) in populations.into_iter().enumerate() {
            let counts = Vec::from_iter(columns.clone().map(|column| answer.cell(row, column)));
            rows.push(self.row(plan, cohort, segment, &counts));
        }
        Ok(rows)
    }

    /// The cohort, segment and users of each row.
    fn populations(&self, plan: &mut Planner) -> Result<Vec<(Option<Period>, usize, SetId)>> {
        let mut rows: Vec<(_, _, SetId)> = Vec::new();
        for (index, cohort) in plan.shown.clone().zip(plan.cohorts()?) {
            for segment in 0..plan.segments.len() {
                let members = plan.cohort_in(segment, index, cohort);
                match rows.get_mut(segment).filter(|_| !self.per_cohort) {
                    Some((_, _, all)) => *all = plan.query.union(*all, members),
                    None => {
                        rows.push((self.per_cohort.then(|| plan.period(index)), segment, members))
                    }
                }
            }
        }
        Ok(rows)
    }

    /// Makes a row of the counts of [`Reached::sets`].
    fn row(
        &self,
        plan: &Planner,
        cohort: Option<Period>,
        segment: usize,
        counts: &[Option<Estimate>],
    ) -> FunnelRow {
        let (possible, certain) = counts.split_at(self.steps.len());
        let mut steps = possible.to_vec();
        for (step, certain) in steps.iter_mut().zip(certain) {
            let bounds = step.zip(*certain);
            *step = bounds.map(|(most, least)| Estimate::new(most.value, least.low, most.high));
        }
        FunnelRow {
            cohort,
            segment: plan.segments[segment].name.clone(),
            steps,
            certain: (!certain.is_empty()).then(|| certain.to_vec()),
            sample: plan.sample(),
        }
    }
}

impl FromStr for Order {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        [Self::Time, Self::Period]
            .into_iter()
            .find(|order| order.to_string().eq_ignore_ascii_case(name))
            .ok_or_else(|| Error::Invalid("an order is time or period".into()))
    }
}

impl fmt::Display for Order {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Time => "time",
            Self::Period => "period",
        })
    }
}
