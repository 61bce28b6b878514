use cohortkit_core::{Error, Estimate, Result, Sample, SetId, Store};

use crate::{
    BLANK, Catalog, Difference, Needs, Offset, Proportion, Question, Retention, Scope, State,
    catalog::require_known, planner::Planner, statistics::split_p_value, subjects::labelled,
};

/// Whether an experiment's variants retain their users differently.
///
/// A user's variant is their value of a segment column in the period in which they joined. An exact
/// backend or a sample can answer, and a sketch cannot.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct AbTest {
    /// What counts as retained. Its scope breaks down by one column, which holds the variants, and
    /// it needs offsets.
    pub retention: Retention,
    /// The variant that the others are set against. By default the one called `control`, or else
    /// the first in order.
    pub control: Option<String>,
    /// The weight that each variant was meant to have. With none, they are equal.
    pub shares: Vec<(String, u32)>,
}

/// The answer to an [`AbTest`].
#[derive(Debug, Clone, PartialEq)]
pub struct AbResult {
    /// The control, then the others in order.
    pub variants: Vec<Variant>,
    /// The offsets, ascending.
    pub offsets: Vec<Offset>,
    /// The users left out for having been seen in two variants, unless that is missing.
    pub in_two_variants: Option<u64>,
    /// The users left out for having had no variant when they joined, unless that is missing.
    pub in_no_variant: Option<u64>,
    /// The chance of a split at least this far from the shares, by the chi-squared test.
    pub split_p_value: Option<f64>,
    /// The sample that was tested, if there was one. Every count here is then of its users alone,
    /// and is not scaled up, since a test must know how many users were really observed.
    pub sample: Option<Sample>,
}

/// One arm of an experiment.
#[derive(Debug, Clone, PartialEq)]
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
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct AbOutcome {
    /// The users retained, of those for whom the offset is complete.
    pub retained: Proportion,
    /// Against the control, unless this is the control or either has no users.
    pub difference: Option<Difference>,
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
    fn mixed(&self, plan: &mut Planner, variants: &[&str]) -> Result<Option<SetId>> {
        let (mut seen, mut mixed) = (None, None);
        for variant in variants {
            let ever = plan.ever(&labelled(Some(&self.retention.scope.by[0]), variant))?;
            if let Some(seen) = seen {
                let both = plan.query.intersection(ever, seen);
                mixed = Some(mixed.map_or(both, |mixed| plan.query.union(mixed, both)));
            }
            seen = Some(seen.map_or(ever, |seen| plan.query.union(seen, ever)));
        }
        Ok(mixed)
    }

    /// Each variant's share. With shares given, every variant that has users needs one.
    fn weigh(&self, variants: &mut [Variant]) -> Result<()> {
        for variant in variants.iter_mut().filter(|_| !self.shares.is_empty()) {
            let weight =
                self.shares.iter().find(|(name, weight)| *name == variant.name && *weight > 0);
            let unlisted = || Error::Invalid(format!("--shares gives {:?} no share", variant.name));
            variant.share = weight.ok_or_else(unlisted)?.1.into();
        }
        let total: f64 = variants.iter().map(|variant| variant.share).sum();
        variants.iter_mut().for_each(|variant| variant.share /= total);
        Ok(())
    }
}

impl Question for AbTest {
    type Answer = AbResult;

    fn needs(&self) -> Result<Needs<'_>> {
        let Retention { scope, offsets, .. } = &self.retention;
        if scope.by.len() != 1 || offsets.is_empty() {
            let cause = "an A/B test needs one column of variants (--by), and offsets (--offsets)";
            return Err(Error::Invalid(cause.into()));
        }
        Ok(Needs { segments_at_entry: false, true_counts: true, ..self.retention.needs()? })
    }

    fn ask(&self, store: &dyn Store, catalog: &Catalog) -> Result<AbResult> {
        let mut plan = Planner::new(store, catalog, &self.needs()?)?;
        let column = &self.retention.scope.by[0];
        let mut names = catalog.values(column);
        names.retain(|name| *name != BLANK);
        let named = self.control.iter().chain(self.shares.iter().map(|(name, _)| name));
        named.clone().try_for_each(|name| require_known("variant", name, &names))?;
        let too_few = || Error::Invalid(format!("there are not two variants in {column:?} (--by)"));
        let mixed = self.mixed(&mut plan, &names)?.ok_or_else(too_few)?;

        // Cohorts are disjoint, so each user is counted once.
        for (index, cohort) in plan.shown.clone().zip(plan.cohorts()?) {
            let members = plan.filtered(index, cohort);
            let left_out = plan.query.intersection(members, mixed);
            [members, left_out].into_iter().for_each(|set| plan.query.count(set));
        }
        let periods = plan.shown.len();
        let sample = plan.sample();
        let matrix = self.retention.count(plan, catalog.timeline, Some(mixed))?;
        let counts = &matrix.answer.counts[..periods * 2];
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
                (!is_missing).then_some(AbOutcome { retained, difference: None })
            };
            let enrolled = total(cohorts().map(|cohort| cohort.size), sample);
            if name != BLANK && (enrolled != Some(0) || named.clone().any(|named| named == name)) {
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
        self.weigh(&mut variants)?;
        set_against_control(&mut variants, self.control.as_deref());

        let split = variants.iter().map(|variant| Some((variant.enrolled?, variant.share)));
        let split = split.collect::<Option<Vec<_>>>();
        let placed = split.as_ref().map(|split| split.iter().map(|variant| variant.0).sum::<u64>());
        let unplaced = || Some(everyone?.saturating_sub(in_two_variants? + placed?));
        Ok(AbResult {
            offsets: matrix.offsets(),
            in_two_variants,
            in_no_variant: unplaced(),
            split_p_value: split.and_then(|split| split_p_value(&split)),
            variants,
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
