//! A verdict with no data, from a workload's shape. It has the same models and the same rules as a
//! [`Comparison`](crate::Comparison).

mod presence;

use cohortkit_analytics::Timeline;
use cohortkit_backends::{Counting, Kind, Location};
use cohortkit_core::{Error, Operation, Period, Result};
pub use presence::Presence;
use serde::Serialize;

pub use crate::design::MAX_USERS;
use crate::{
    Backend, Budgets, Design, Job, Recommendation, Recommendations, Workload, bound, field,
    prediction::Prediction,
    profile::{Contents, Profile},
    units,
    verdict::{Brief, Judge},
};

/// The most values of one segment column.
pub const MAX_SEGMENT_VALUES: u64 = 1_000_000;

/// A store that does not exist yet.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Plan {
    /// Its users, and how they come and go. The seed plays no part.
    pub workload: Workload,
    /// Users from before it begins, who come on top of the workload's and are never new.
    pub known: u64,
    /// What says when a user joined.
    pub cohorts: Cohorts,
    /// Its segment columns.
    pub segments: Vec<SegmentColumn>,
    /// What it keeps, and what it is asked.
    pub design: Design,
    /// The periods in a window of active users, if not the usual number.
    pub window: Option<usize>,
    /// What a recommended backend must stay within. Time cannot be planned.
    pub budgets: Budgets,
    /// Who is online, if that is one of its jobs.
    pub presence: Option<Presence>,
}

/// What says when a user joined.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Cohorts {
    /// An event of signing up, with one other event for coming back, as in the built-in workload.
    #[default]
    StartEvent,
    /// A table of signups. Events have no names.
    Signups,
    /// Nothing but a user's first activity. Events have no names.
    FirstActivity,
}

/// A column in which each user has one value, and all the values are equally common.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SegmentColumn {
    /// Its name, for the recommended command.
    pub name: String,
    /// How many values it has.
    pub values: u64,
}

/// All that a plan leads to.
#[derive(Debug, Clone, PartialEq)]
pub struct Verdict {
    /// Each backend's figures, with the sizes that were fitted to the error budget.
    pub forecasts: Vec<Forecast>,
    /// The choice for each job.
    pub recommendations: Recommendations,
    /// The best single backend for all of those jobs, if there are several.
    pub all_jobs: Option<Recommendation>,
    /// The same for presence, if that is a job.
    pub presence: Option<Recommendation>,
}

/// What to expect of one backend. Errors are defined as in a comparison's results, and a figure is
/// `None` where the backend cannot give it.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Forecast {
    /// Its name.
    pub backend: String,
    /// The sets that a comparison measures, with the dictionary: periods, segments and cohorts.
    pub bytes: Option<u64>,
    /// The dictionary alone.
    pub dictionary_bytes: u64,
    /// Without the cohort sets.
    pub active_bytes: Option<u64>,
    /// One set of everyone, with the dictionary.
    pub first_seen_bytes: Option<u64>,
    /// The mean error of a retention rate.
    pub retention_error: Option<f64>,
    /// The likely error of the worst cell.
    pub retention_worst: Option<f64>,
    /// The mean relative error of a window's active users.
    pub active_error: Option<f64>,
    /// The share of new users called old, once the set is full.
    pub first_seen_error: Option<f64>,
    /// On Redis, the nodes of a given size that hold it, each three quarters full.
    pub shards: Option<u64>,
    /// What it does not support, and any limit that the plan passes.
    pub note: Option<String>,
    /// The worst cell's error that 95% of hashings stay under.
    pub retention_bound: Option<f64>,
    /// The same for the worst window of active users.
    pub active_bound: Option<f64>,
    /// The memory of the store that `ingest` makes, which has events in place of cohorts.
    pub store_bytes: Option<u64>,
}

impl Plan {
    /// Predicts a built-in backend's figures, wherever it is [located](Backend::at).
    pub fn forecast(&self, backend: &Backend) -> Result<Forecast> {
        let profile = self.profile()?;
        forecast(&self.brief(&profile), backend, None)
    }

    /// Predicts each built-in backend's figures, and chooses among them. With `node_bytes`, those on
    /// Redis also get the number of nodes of that size that they need.
    pub fn verdict(&self, backends: &[Backend], node_bytes: Option<u64>) -> Result<Verdict> {
        let profile = self.profile()?;
        let brief = self.brief(&profile);
        let field = field::with_fitted_sizes(&brief, backends)?;
        let forecasts = field.iter().map(|backend| forecast(&brief, backend, node_bytes));
        let forecasts = forecasts.collect::<Result<_>>()?;
        let (recommendations, all_jobs) = Judge::new(&brief, &field, None).verdict()?;
        let on_redis = field.iter().any(|backend| backend.location().is_redis());
        let presence = self.presence.map(|it| it.recommend(&profile, self.budgets, on_redis));
        Ok(Verdict { forecasts, recommendations, all_jobs, presence })
    }

    fn profile(&self) -> Result<Profile> {
        self.check()?;
        let first = Period { unit: self.workload.unit, index: 0 };
        let timeline = Timeline::new(first, self.workload.periods, true)?;
        Ok(Profile::of_plan(self, self.design.window(self.window, timeline)?))
    }

    fn brief<'a>(&'a self, profile: &'a Profile) -> Brief<'a> {
        let start_event = self.design.start_event.as_deref().unwrap_or(Workload::SIGNUP_EVENT);
        Brief {
            profile,
            design: &self.design,
            budgets: self.budgets,
            segments: self.segments.iter().map(|column| column.name.clone()).collect(),
            has_signups: self.cohorts == Cohorts::Signups,
            start_event: (self.cohorts == Cohorts::StartEvent).then_some(start_event),
            is_projected: false,
            extremes: &[],
        }
    }

    fn check(&self) -> Result<()> {
        let within = |what: &str, value: u64, limit: u64| {
            if (1..=limit).contains(&value) {
                return Ok(());
            }
            let limit = units::count(limit);
            Err(Error::Invalid(format!("a plan has from 1 to {limit} {what}, not {value}")))
        };
        let users = self.workload.users.saturating_add(self.known);
        within("users", self.workload.users, MAX_USERS)?;
        within("users", users, MAX_USERS)?;
        within("periods", self.workload.periods as u64, Timeline::MAX_PERIODS as u64)?;
        for column in &self.segments {
            within("values in a segment column", column.values, MAX_SEGMENT_VALUES)?;
        }
        if let Some(presence) = self.presence {
            within("users online", presence.users, users)?;
        }
        if self.budgets.max_latency_ns.is_some() {
            let cause = "a plan predicts no times, so it takes no --max-latency: compare does";
            return Err(Error::Invalid(cause.into()));
        }
        self.design.check(self.workload.unit)?;
        self.design.check_offsets_are_reached(self.workload.periods)?;
        self.workload.check_activity()
    }
}

fn forecast(brief: &Brief, backend: &Backend, node_bytes: Option<u64>) -> Result<Forecast> {
    let no_model = || Error::Invalid(format!("there is no model of {}", backend.name()));
    let prediction = Prediction::of_measured(brief.profile, backend)?.ok_or_else(no_model)?;
    let mut forecast = Forecast { backend: backend.name().into(), ..Forecast::default() };
    if backend.kind() == Some(Kind::PlainBitmap) && brief.profile.ids.integers.is_none() {
        return Ok(Forecast {
            note: Some("does not support ids that are not integers".into()),
            ..forecast
        });
    }
    let bytes = |contents| Some(prediction.bytes(contents) as u64);
    let mut notes = Vec::new();
    forecast.dictionary_bytes = prediction.dictionary_bytes() as u64;
    if backend.capabilities().supports(Operation::TestAndAdd) {
        forecast.first_seen_bytes = bytes(Contents::Seen);
        forecast.first_seen_error = Some(prediction.false_positives().when_full);
    }
    if backend.kind() != Some(Kind::ServerBloom) {
        forecast.bytes = bytes(Contents::Measured);
        forecast.active_bytes = bytes(Contents::Periods);
        forecast.store_bytes = bytes(Contents::Ingested);
        forecast.active_error = bound::mean(&Vec::from_iter(prediction.figures(Job::Active)));
        forecast.active_bound = prediction.bound(Job::Active);
        match brief.why_unable(backend, Job::Retention) {
            Some(reason) => notes.push(format!("retention is unsupported, because {reason}")),
            None => {
                let cells = Vec::from_iter(prediction.figures(Job::Retention));
                forecast.retention_error = bound::mean(&cells);
                forecast.retention_worst = bound::likely_worst(&cells);
                forecast.retention_bound = bound::bound(&cells);
            }
        }
    }

    let node = node_bytes.filter(|_| backend.location() == Location::Redis(Counting::Fetch));
    let largest = forecast.bytes.or(forecast.first_seen_bytes);
    forecast.shards = largest.zip(node).map(|(bytes, node)| bytes.div_ceil((node / 4 * 3).max(1)));
    let is_on_one_node = backend
        .kind()
        .is_some_and(|kind| kind.is_baseline() || matches!(kind, Kind::Hll | Kind::Theta));
    if forecast.shards > Some(1) && is_on_one_node {
        notes.push("keeps every set on one node, so it needs a larger one".into());
    }
    let stores = brief.dictionaries(backend)?;
    if stores > 1.0 {
        notes.push(format!("needs {stores} stores, since a dictionary holds 4.29 billion ids"));
    }
    forecast.note = (!notes.is_empty()).then(|| notes.join(", and "));
    Ok(forecast)
}
