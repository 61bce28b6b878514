//! A comparison from end to end: lay out the sets, measure each backend, then choose.

use std::{borrow::Cow, time::Duration};

use cohortkit_analytics::{Activity, Offset};
use cohortkit_backends::Scratch;
use cohortkit_core::{Error, Result, Unit};

use crate::{
    Backend, BackendResult, Budgets, Design, Environment, Interval, Job, Meter, Outcome,
    ProjectedBackend, Projection, Results, Source, Target, Task, Workload, WorkloadSummary,
    accuracy,
    dataset::Dataset,
    evidence::Evidence,
    field::{self, Screen},
    log_sets::LogSets,
    machine,
    measure::Trial,
    prediction::Prediction,
    profile::{Contents, Outlook, Profile},
    rehash,
    verdict::{Brief, Judge},
};

/// What to compare, and by what standard.
#[derive(Debug, Clone)]
pub struct Comparison {
    /// By default, every built-in one. Of several with one name, the first is measured. A family
    /// that is [resizable](Backend::is_resizable) also gets the size that fits the error budget.
    pub backends: Vec<Backend>,
    /// What a recommended backend must stay within.
    pub budgets: Budgets,
    /// The store that is being chosen.
    pub design: Design,
    /// The size to choose for. By default, that of the events.
    pub target: Target,
    /// The periods in a window of active users. By default 24 hours, 7 days, 4 weeks or 3 months,
    /// or all the finished periods if there are fewer.
    pub window: Option<usize>,
    /// The bytes past which a backend is skipped. By default, what the machine can spare.
    pub memory_limit: Option<u64>,
    /// An operation is run five times or more within this time, three times within four times as
    /// long, and otherwise once. By default, 5 seconds.
    pub time_per_operation: Duration,
    /// Whether to skip costly operations of backends that cannot win. By default, not.
    pub skips_hopeless: bool,
    /// Whether to build each recommended store, in a temporary file or on its server, so that its
    /// size is measured. That is the default. Otherwise a model gives it.
    pub builds_stores: bool,
}

impl Default for Comparison {
    fn default() -> Self {
        Self {
            backends: Backend::all(),
            budgets: Budgets::default(),
            design: Design::default(),
            target: Target::default(),
            window: None,
            memory_limit: None,
            time_per_operation: Duration::from_secs(5),
            skips_hopeless: false,
            builds_stores: true,
        }
    }
}

/// The most sizes that are tried after a fitted one has had an unlucky hash.
const SECOND_CHANCES: usize = 3;

impl Comparison {
    /// Measures each backend in turn and recommends one for each job. `starting` is told of each
    /// step as it begins, in a few words that name its backend.
    ///
    /// Fails unless [`Meter`] is the global allocator.
    pub fn run(
        &self,
        activity: &Activity,
        source: Source,
        mut starting: impl FnMut(&str),
    ) -> Result<Results> {
        self.check(activity)?;
        let sets = LogSets::new(activity, self.design.start_event.as_deref())?;
        let data = Dataset::new(Cow::Borrowed(activity), &sets, &self.design, self.window)?;
        let (present, outlook) = Profile::observe(&data, &sets, &self.design, self.target)?;
        self.design.check_offsets_are_reached(outlook.likely.history.finished())?;
        let brief = self.brief(&outlook, &sets, &source);
        let workload = self.summarize(&data, &sets, source);
        drop(sets);

        let bench = Bench { comparison: self, data: &data, present: &present, brief: &brief };
        let (field, backends) = bench.measure_all(&mut starting)?;

        starting("the recommended stores");
        let evidence =
            || Evidence::new(&data, &self.design, &present, &backends, self.builds_stores);
        let (recommendations, all_jobs) = Judge::new(&brief, &field, Some(evidence())).verdict()?;
        let projection = brief.is_projected.then(|| project(&brief, &field, &evidence()));
        let server = field.iter().find_map(Backend::server);
        Ok(Results {
            format: Results::FORMAT,
            environment: Environment {
                server: server.map(Scratch::server).transpose()?,
                ..machine::environment()
            },
            workload,
            budgets: self.budgets,
            exact_retention: accuracy::exact_retention(&data),
            projection: projection.transpose()?,
            existing_keys: None,
            recommendations,
            all_jobs,
            backends,
        })
    }

    fn check(&self, activity: &Activity) -> Result<()> {
        let unit = activity.calendar().unit();
        let cause = if !Meter::is_installed() {
            "memory cannot be measured: make cohortkit_compare::Meter the #[global_allocator]"
        } else if activity.sample().is_some() {
            "the events were recorded for a sample, so they give no exact answers to compare with"
        } else if self.design.start_event.is_some() && activity.has_signups() {
            "cohorts come from signups or from a start event, not from both"
        } else if self.target.is_given() && self.budgets.max_latency_ns.is_some() {
            "times are not projected, so --max-latency cannot go with --grow-to or --horizon"
        } else if self.design.units(unit) == [Unit::Week, Unit::Month] {
            "months cannot be made of weeks: to keep both, compare with --period day"
        } else {
            return self.design.check(unit);
        };
        Err(Error::Invalid(cause.into()))
    }

    fn brief<'a>(&'a self, outlook: &'a Outlook, sets: &LogSets, source: &Source) -> Brief<'a> {
        let is_generated = matches!(source, Source::Generated { .. });
        let usual_event = is_generated.then_some(Workload::SIGNUP_EVENT);
        Brief {
            profile: &outlook.likely,
            extremes: &outlook.extremes,
            design: &self.design,
            budgets: self.budgets,
            segments: sets.columns(),
            has_signups: !sets.signups.is_empty(),
            start_event: self.design.start_event.as_deref().or(usual_event),
            is_projected: self.target.is_given(),
        }
    }

    fn summarize(&self, data: &Dataset, sets: &LogSets, source: Source) -> WorkloadSummary {
        let calendar = data.activity.calendar();
        let timeline = data.activity.timeline();
        let keep = self.design.keep.iter().map(|(unit, periods)| format!("{unit}={periods}"));
        WorkloadSummary {
            source,
            users: data.activity.users().len() as u64,
            memberships: data.activity.memberships(),
            fingerprint: format!("{:016x}", data.fingerprint),
            periods: data.periods(),
            period: calendar.unit().to_string(),
            first: calendar.label(timeline.period(0)),
            last: calendar.label(timeline.period(data.periods() - 1)),
            as_of: data.activity.as_of().to_string(),
            zone: calendar.zone().into(),
            week_start: calendar.week_start().to_string(),
            window: data.window,
            segments: sets.columns(),
            keep: keep.collect(),
            offsets: self.design.sorted_offsets().iter().map(Offset::to_string).collect(),
            start_event: self.design.start_event.clone(),
            known: Some(sets.known.len() as u64).filter(|&users| users > 0),
        }
    }
}

/// What every backend is measured with.
struct Bench<'a> {
    comparison: &'a Comparison,
    data: &'a Dataset<'a>,
    /// The log at its own size.
    present: &'a Profile,
    brief: &'a Brief<'a>,
}

impl Bench<'_> {
    /// The backends, with the sizes that were fitted to the budget, and each one's figures.
    fn measure_all(
        &self,
        starting: &mut impl FnMut(&str),
    ) -> Result<(Vec<Backend>, Vec<BackendResult>)> {
        let Comparison { backends, skips_hopeless, .. } = self.comparison;
        let mut field = field::with_fitted_sizes(self.brief, backends)?;
        let screen = Screen::new(self.brief, self.present, &field, *skips_hopeless)?;
        let mut results = Vec::new();
        let mut chances = SECOND_CHANCES;
        while let Some(backend) = field.get(results.len()).cloned() {
            starting(&format!("{} ({} of {})", backend.name(), results.len() + 1, field.len()));
            let result = self.measure(&backend, &screen)?;
            if chances > 0
                && let Some(larger) = self.after_bad_luck(&backend, &result)
            {
                chances -= usize::from(field::add(&mut field, larger));
            }
            results.push(result);
        }
        Ok((field, results))
    }

    fn measure(&self, backend: &Backend, screen: &Screen) -> Result<BackendResult> {
        let limit = self.comparison.memory_limit.unwrap_or(u64::MAX);
        let trial = Trial {
            backend,
            data: self.data,
            omissions: screen.omissions(backend)?,
            memory_limit: spare_memory(&self.data.activity).min(limit),
            patience: self.comparison.time_per_operation,
        };
        let mut result = trial.run()?;
        let prediction = Prediction::of_measured(self.present, backend)?;
        for job in Job::ALL {
            let Outcome::Ok(measured) = result.operations.get_mut(job.into()) else { continue };
            let Some(error) = &mut measured.error else { continue };
            error.bound = match &prediction {
                _ if result.exact => Some(error.max),
                Some(prediction) => prediction.bound(job),
                // The rate when full is measured on many strangers, so it varies little.
                None if job == Job::FirstSeen => Some(error.max),
                None if self.brief.budgets.max_error.is_some() => {
                    rehash::bound(self.data, backend, job)?
                }
                None => None,
            };
        }
        Ok(result)
    }

    /// One hashing in twenty passes its bound, and a store's hash is fixed. If that has put a size
    /// over the budget on these very events, this gives a larger one of its family.
    fn after_bad_luck(&self, backend: &Backend, result: &BackendResult) -> Option<Backend> {
        let is_eligible = |other: &Backend| other.location() == backend.location();
        if self.brief.is_projected
            || !backend.is_resizable()
            || !Judge::eligible(&self.comparison.backends).any(is_eligible)
        {
            return None;
        }
        let budget = self.brief.budgets.max_error?;
        [Job::Retention, Job::Active].into_iter().find_map(|job| {
            let error = result.operations.get(job).ok()?.error?;
            let bound = error.bound.filter(|&bound| bound <= budget && budget < error.max)?;
            self.brief.fitted(backend, job, 0.9 * bound * budget / error.max)
        })
    }
}

/// A backend's memory is checked after each batch, so there must be room for the largest step
/// between checks, a table doubling, and for the allocator's own overhead.
fn spare_memory(activity: &Activity) -> u64 {
    let largest_step = activity.users().len() as u64 * 96 + (8 << 20);
    machine::available_memory().saturating_sub(largest_step) / 4 * 3
}

/// Each backend's measured sets at the brief's size.
fn project(brief: &Brief, field: &[Backend], evidence: &Evidence) -> Result<Projection> {
    let mut backends = Vec::new();
    for backend in field {
        let is_unsupported =
            |task| matches!(evidence.outcome(backend, task), Some(Outcome::Unsupported { .. }));
        let prediction = match Prediction::of_measured(brief.profile, backend) {
            Ok(Some(prediction)) if !is_unsupported(Task::Insert) => prediction,
            Ok(_) | Err(Error::TooLarge(_)) => continue,
            Err(error) => return Err(error),
        };
        let missed = evidence.missed_bytes(backend, Task::Insert, Contents::Measured)?;
        let measured = evidence.measured_bytes(backend, Task::Insert);
        let corrected = |prediction: &Prediction| {
            let modelled = prediction.bytes(Contents::Measured);
            evidence.carry_over(brief, Contents::Measured, modelled, missed.unwrap_or(0.0))
        };
        let bytes = corrected(&prediction);
        // An extreme that is past the structure's limits has no prediction, and gives no range.
        let at_extreme =
            |profile| Some(corrected(&Prediction::of_measured(profile, backend).ok()??));
        let extremes: Option<Vec<f64>> = brief.extremes.iter().map(at_extreme).collect();
        let bound = |job: Job| prediction.bound(job).filter(|_| !is_unsupported(job.into()));
        backends.push(ProjectedBackend {
            name: backend.name().into(),
            bytes: bytes.round() as u64,
            bytes_range: extremes.map(|extremes| Interval::of_modelled_bytes(bytes, &extremes)),
            retention_bound: bound(Job::Retention),
            active_bound: bound(Job::Active),
            model_error: missed.zip(measured).map(|(missed, measured)| -missed / measured),
        });
    }
    let history = &brief.profile.history;
    let extremes = Vec::from_iter(brief.extremes.iter().map(Profile::users));
    Ok(Projection {
        users: history.users().round() as u64,
        users_range: Some(Interval::spanning(history.users(), &extremes)),
        periods: history.periods() - history.log_start,
        backends,
    })
}
