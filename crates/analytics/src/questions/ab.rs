use cohortkit_core::{Error, Estimate, Key, Result, Sample, SetId, Store, Subject};
use serde::Serialize;

use super::retention::Exclusions;
use crate::{
    BLANK, Catalog, Difference, Needs, Offset, Proportion, Question, Retention, RetentionMatrix,
    Scope, State,
    catalog::require_known,
    event_times::{EventTimes, Row},
    planner::Planner,
    question::Timed,
    segment_value,
    statistics::split_p_value,
    subjects::{derived, labelled},
};

/// Whether an experiment's variants retain their users differently.
///
/// A user's variant is their value of a segment column in the period in which they joined. An exact
/// backend or a sample can answer, and a sketch cannot. On a log that was recorded
/// [for this question](crate::Recorder::for_question), a return before the user's start does not count.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct AbTest {
    /// What counts as retained. Its scope breaks down by one column, which holds the variants, and
    /// it needs offsets.
    pub retention: Retention,
    /// The variant that the others are set against. By default the one called `control`, or else
    /// the first in order.
    pub control: Option<String>,
    /// The weight that each variant was meant to have. With none, they are equal. Otherwise a
    /// variant that has no weight is left out of the test.
    pub shares: Vec<(String, u32)>,
}

/// The answer to an [`AbTest`].
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct AbResult {
    /// The control, then the others in order.
    pub variants: Vec<Variant>,
    /// The offsets, ascending.
    pub offsets: Vec<Offset>,
    /// The users left out for having been seen in two variants, unless that is missing.
    pub in_two_variants: Option<u64>,
    /// The users left out for having had no variant when they joined, unless that is missing.
    pub in_no_variant: Option<u64>,
    /// The variants that were left out for having no share. They have no outcomes.
    pub without_share: Vec<Variant>,
    /// Whether offset 0 is an upper bound, since it may count returns from before a user's start.
    pub may_count_early_returns: bool,
    /// The chance of a split at least this far from the shares, by the chi-squared test.
    pub split_p_value: Option<f64>,
    /// The sample that was tested, if there was one. Every count here is then of its users alone,
    /// and is not scaled up, since a test must know how many users were really observed.
    pub sample: Option<Sample>,
}

/// One arm of an experiment.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Variant {
    /// Its value in the column.
    pub name: String,
    /// Its users, mature or not, unless that is missing.
    pub enrolled: Option<u64>,
    /// The share of users that it was meant to have.
    pub share: f64,
    /// For each offset, unless that is missing.
    pub outcomes: Vec<Option<AbOutcome>>,
}

/// A variant at one offset.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct AbOutcome {
    /// The users retained, of those for whom the offset is complete.
    pub retained: Proportion,
    /// How many were retained whatever the order of events in their period of joining was. It is
    /// below `retained.users` only if the result [may count early returns](AbResult::may_count_early_returns).
    pub certain: u64,
    /// Against the control, unless this is the control or either has no users.
    pub difference: Option<Difference>,
}

impl AbOutcome {
    /// The share retained, unless there are no users. Its 95% interval reaches down to that of the
    /// users who are certain.
    pub fn rate(&self) -> Option<Estimate> {
        let least = Proportion { users: self.certain, ..self.retained }.rate()?;
        Some(Estimate { low: least.low, ..self.retained.rate()? })
    }
}

impl AbResult {
    /// Below this p-value, a split is taken to show a fault in assignment or logging.
    pub const SPLIT_ALARM: f64 = 0.001;

    /// Whether the variants' sizes are too far from their shares for chance.
    pub fn is_split_uneven(&self) -> bool {
        self.split_p_value.is_some_and(|p| p < Self::SPLIT_ALARM)
    }
}

impl AbTest {
    /// The variants in a column at offsets 1, 7 and 30, with equal shares.
    pub fn by(column: impl Into<String>) -> Self {
        let (offsets, scope) = ([1, 7, 30].map(Offset::from).into(), Scope::by(column));
        let retention = Retention { offsets, scope, ..Retention::default() };
        Self { retention, control: None, shares: Vec::new() }
    }

    /// Everyone who has been seen in two variants.
    fn mixed(&self, plan: &mut Planner, variants: &[&str]) -> Result<SetId> {
        let column = &self.retention.scope.by[0];
        let ever = variants.iter().map(|variant| plan.ever(&labelled(Some(column), variant)));
        let ever = ever.collect::<Result<Vec<_>>>()?;
        let too_few = || Error::Invalid(format!("there are not two variants in {column:?} (--by)"));
        plan.in_two_or_more(&ever).ok_or_else(too_few)
    }

    /// Whether a user can have a return in their period of joining, and none from their start on.
    fn may_return_early(&self, plan: &Planner, needs: &Needs) -> bool {
        let has_own_start = match &self.retention.start_event {
            Some(_) => {
                self.retention.return_event.is_some() && !needs.counted.contains(&needs.start())
            }
            None => plan.cohorts_are_signups(),
        };
        has_own_start && self.counts_period_of_joining()
    }

    /// The matrix without any return in a user's period of joining. Where the order of events is not
    /// known, that is the least that the true one can be.
    fn certain_returns(
        &self,
        store: &dyn Store,
        catalog: &Catalog,
        variants: &[&str],
    ) -> Result<RetentionMatrix> {
        let mut plan = Planner::new(store, catalog, &self.needs()?)?;
        let users = Some(self.mixed(&mut plan, variants)?);
        let returns = plan.cohorts()?;
        self.retention.count(plan, catalog.timeline, Exclusions { users, returns })
    }

    /// Whether an offset includes the period of joining, in which a return can precede the start.
    fn counts_period_of_joining(&self) -> bool {
        self.retention.offsets.iter().any(|offset| offset.first == 0)
    }

    /// The weight that a variant was meant to have.
    fn weight(&self, variant: &str) -> u32 {
        let listed = self.shares.iter().find(|(name, _)| segment_value(name) == variant);
        listed.map_or(u32::from(self.shares.is_empty()), |(_, weight)| *weight)
    }

    /// Gives each variant its share, and takes out those that have none.
    fn weigh(&self, variants: &mut Vec<Variant>, control: Option<&str>) -> Result<Vec<Variant>> {
        let total: f64 = variants.iter().map(|it| f64::from(self.weight(&it.name))).sum();
        let mut without_share =
            Vec::from_iter(variants.extract_if(.., |variant| self.weight(&variant.name) == 0));
        if variants.len() < 2 || control.is_some_and(|control| self.weight(control) == 0) {
            let cause = "--shares must give a share to the control and to one other variant";
            return Err(Error::Invalid(cause.into()));
        }
        without_share.iter_mut().for_each(|variant| variant.outcomes.clear());
        for variant in variants.iter_mut().chain(&mut without_share) {
            variant.share = f64::from(self.weight(&variant.name)) / total;
        }
        Ok(without_share)
    }
}

fn early_returns_subject() -> Subject {
    derived("returned only before starting".into())
}

/// For each period, the users who started in it and had no return from then until its end.
pub(crate) fn early_returns(
    times: &EventTimes,
    needs: &Needs,
    catalog: &Catalog,
) -> Vec<(Key, Vec<u32>)> {
    let start = needs.start();
    let subject = |row: &Row| &times.kinds()[row.kind as usize][0];
    let periods = Vec::from_iter(catalog.timeline.periods());
    let ends = periods.iter().map(|&period| catalog.calendar.period_instants(period).end);
    let ends = Vec::from_iter(ends);
    // A start event is itself activity, so it is a return whenever any event is one.
    let start_is_return = start != Subject::Signup && needs.counted == [Subject::Active];

    let early = times.search(|rows, found| {
        let Some(started) = rows.iter().find(|row| *subject(row) == start) else { return };
        let position = ends.partition_point(|&end| end <= started.instant);
        let Some(&end) = ends.get(position) else { return };
        let is_timely_return = |row: &Row| {
            (started.instant..end).contains(&row.instant) && needs.counted.contains(subject(row))
        };
        if !start_is_return && !rows.iter().any(is_timely_return) {
            found.push((position, started.user));
        }
    });
    let keys = periods.into_iter().map(|period| Key::Period(early_returns_subject(), period));
    let mut sets = Vec::from_iter(keys.map(|key| (key, Vec::new())));
    for (position, user) in early {
        sets[position].1.push(user);
    }
    sets
}

impl Question for AbTest {
    type Answer = AbResult;

    fn needs(&self) -> Result<Needs<'_>> {
        let Retention { scope, offsets, .. } = &self.retention;
        if scope.by.len() != 1 || offsets.is_empty() {
            let cause = "an A/B test needs one column of variants (--by), and offsets (--offsets)";
            return Err(Error::Invalid(cause.into()));
        }
        Ok(Needs {
            segments_at_entry: false,
            true_counts: true,
            timed: self.counts_period_of_joining().then_some(Timed::EarlyReturns),
            ..self.retention.needs()?
        })
    }

    fn ask(&self, store: &dyn Store, catalog: &Catalog) -> Result<AbResult> {
        let needs = self.needs()?;
        let mut plan = Planner::new(store, catalog, &needs)?;
        let column = &self.retention.scope.by[0];
        let mut names = catalog.values(column);
        names.retain(|name| *name != BLANK);
        let control = self.control.as_deref().map(segment_value);
        let with_share = self.shares.iter().map(|(name, _)| segment_value(name));
        let named = Vec::from_iter(with_share.chain(control.clone()));
        named.iter().try_for_each(|name| require_known("variant", name, &names))?;
        let mixed = self.mixed(&mut plan, &names)?;

        // Cohorts are disjoint, so each user is counted once.
        for (index, cohort) in plan.shown.clone().zip(plan.cohorts()?) {
            let members = plan.filtered(index, cohort);
            let left_out = plan.query.intersection(members, mixed);
            [members, left_out].into_iter().for_each(|set| plan.query.count(set));
        }
        let shown = plan.shown.clone();
        let periods = shown.len();
        let sample = plan.sample();
        let may_return_early = self.may_return_early(&plan, &needs);
        let may_count_early_returns = may_return_early && !catalog.knows_order;
        let mut excluded = Exclusions { users: Some(mixed), returns: Vec::new() };
        if may_return_early && catalog.knows_order {
            let early = |index| plan.set(&early_returns_subject(), index);
            excluded.returns = shown.map(early).collect();
        }
        let matrix = self.retention.count(plan, catalog.timeline, excluded)?;
        let certain = match may_count_early_returns {
            true => self.certain_returns(store, catalog, &names)?.pooled(),
            false => matrix.pooled(),
        };
        let counts = &matrix.counts()[..periods * 2];
        let [everyone, in_two_variants] =
            [0, 1].map(|skip| total(counts.iter().copied().skip(skip).step_by(2), sample));

        let mut variants = Vec::new();
        for (segment, (name, pooled)) in
            matrix.segments().iter().flatten().zip(matrix.pooled()).enumerate()
        {
            let cohorts = || matrix.cohorts().filter(|cohort| cohort.segment == segment);
            let outcome = |(position, (users, size)): (usize, (Estimate, f64))| {
                let retained = Proportion {
                    users: observed(users.value, sample),
                    size: observed(size, sample),
                };
                let mut cells = cohorts().filter_map(|cohort| cohort.cell(position));
                let is_missing = cells.any(|cell| cell.state == State::Missing);
                let certain = observed(certain[segment][position].0.value, sample);
                (!is_missing).then_some(AbOutcome { retained, certain, difference: None })
            };
            let enrolled = total(cohorts().map(|cohort| cohort.size), sample);
            if name != BLANK && (enrolled != Some(0) || named.contains(name)) {
                let outcomes = pooled.into_iter().enumerate().map(outcome).collect();
                variants.push(Variant { name: name.clone(), enrolled, share: 1.0, outcomes });
            }
        }
        if variants.len() < 2 {
            let is_sampled = sample.is_some_and(|sample| !sample.keeps_everyone());
            let users = if is_sampled { "sampled users" } else { "users" };
            return Err(Error::Invalid(format!(
                "fewer than two variants in {column:?} have {users} who carried that one alone, in \
                 the period in which they joined: if the experiment began later, name its event \
                 with --start-event"
            )));
        }
        let placed: Option<u64> = variants.iter().map(|variant| variant.enrolled).sum();
        let without_share = self.weigh(&mut variants, control.as_deref())?;
        set_against_control(&mut variants, control.as_deref());

        let split = variants.iter().map(|variant| Some((variant.enrolled?, variant.share)));
        let split = split.collect::<Option<Vec<_>>>();
        let unplaced = || Some(everyone?.saturating_sub(in_two_variants? + placed?));
        Ok(AbResult {
            offsets: matrix.offsets(),
            in_two_variants,
            in_no_variant: unplaced(),
            split_p_value: split.and_then(|split| split_p_value(&split)),
            variants,
            without_share,
            may_count_early_returns,
            sample,
        })
    }
}

/// The number of users who were really counted, given a count that may have been scaled up.
fn observed(count: f64, sample: Option<Sample>) -> u64 {
    sample.map_or(count as u64, |sample| sample.sampled(count))
}

/// The users observed in all, unless a count is missing.
fn total(counts: impl Iterator<Item = Option<Estimate>>, sample: Option<Sample>) -> Option<u64> {
    counts.map(|count| Some(observed(count?.value, sample))).sum()
}

/// Puts the control first, and gives the others their differences from it.
fn set_against_control(variants: &mut [Variant], control: Option<&str>) {
    variants.sort_by_key(|variant| match control {
        Some(control) => variant.name != control,
        None => !variant.name.eq_ignore_ascii_case("control"),
    });
    let Some((control, others)) = variants.split_first_mut() else { return };
    for variant in others {
        for (outcome, control) in variant.outcomes.iter_mut().zip(&control.outcomes) {
            if let (Some(outcome), Some(control)) = (outcome, control) {
                outcome.difference = outcome.retained.against(control.retained);
            }
        }
    }
}
