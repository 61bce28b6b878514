use std::{borrow::Cow, collections::HashSet};

use cohortkit_analytics::Activity;
use cohortkit_backends::Scratch;
use cohortkit_core::{Error, Result};

use crate::{
    Backend, Budgets, Environment, Meter, Recommendations, Results, Source, WorkloadSummary,
    accuracy, dataset::Dataset, machine, measure::Trial,
};

/// What to compare, and by what standard.
#[derive(Debug, Clone)]
pub struct Comparison {
    /// By default, every built-in one. Of several with one name, the first is measured.
    pub backends: Vec<Backend>,
    /// What a recommended backend must stay within.
    pub budgets: Budgets,
    /// The periods in a window of active users. By default 24 hours, 7 days, 4 weeks or 3 months,
    /// or all the finished periods if there are fewer.
    pub window: Option<usize>,
    /// The bytes past which a backend is skipped. By default, what the machine can spare.
    pub memory_limit: Option<u64>,
}

impl Default for Comparison {
    fn default() -> Self {
        Self {
            backends: Backend::all(),
            budgets: Budgets::default(),
            window: None,
            memory_limit: None,
        }
    }
}

impl Comparison {
    /// Measures each backend in turn, after telling `starting` its name.
    ///
    /// Fails unless [`Meter`] is the global allocator.
    pub fn run(
        &self,
        activity: &Activity,
        source: Source,
        mut starting: impl FnMut(&str),
    ) -> Result<Results> {
        if !Meter::is_installed() {
            let cause =
                "memory cannot be measured: make cohortkit_compare::Meter the #[global_allocator]";
            return Err(Error::Invalid(cause.into()));
        }
        let data = Dataset::new(Cow::Borrowed(activity), self.window)?;
        let memory_limit = spare_memory(activity).min(self.memory_limit.unwrap_or(u64::MAX));
        let (mut names, mut backends) = (HashSet::new(), Vec::new());
        for backend in self.backends.iter().filter(|backend| names.insert(backend.name())) {
            starting(backend.name());
            backends.push(Trial { backend, data: &data, memory_limit }.run()?);
        }
        let server = self.backends.iter().find_map(Backend::server);
        Ok(Results {
            format: Results::FORMAT,
            environment: Environment {
                server: server.map(Scratch::server).transpose()?,
                ..machine::environment()
            },
            workload: summarize(&data, source),
            budgets: self.budgets,
            exact_retention: accuracy::exact_retention(&data),
            recommendations: Recommendations::new(&backends, &self.budgets),
            backends,
        })
    }
}

/// A backend's memory is checked after each batch, so there must be room for the largest step
/// between checks, a table doubling, and for the allocator's own overhead.
fn spare_memory(activity: &Activity) -> u64 {
    let largest_step = activity.users().len() as u64 * 96 + (8 << 20);
    machine::available_memory().saturating_sub(largest_step) / 4 * 3
}

fn summarize(data: &Dataset, source: Source) -> WorkloadSummary {
    let (calendar, timeline) = (data.activity.calendar(), data.activity.timeline());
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
    }
}
