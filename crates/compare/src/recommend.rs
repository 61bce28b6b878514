//! The least memory within the budgets; within a quarter of that, the fastest.

use crate::{
    BackendResult, Budgets, Job, Measurement, Recommendation, Recommendations,
    units::{bytes, duration, percent},
};

/// How much more memory a faster backend may take.
const SLACK: f64 = 1.25;

impl Recommendations {
    /// Chooses a backend for each job.
    pub fn new(backends: &[BackendResult], budgets: &Budgets) -> Self {
        let [retention, active, first_seen] = Job::ALL.map(|job| {
            let mut choice = recommend(job, backends, budgets);
            // Whoever names a server also wants to know what to use there.
            let remote =
                Vec::from_iter(backends.iter().filter(|backend| backend.is_on_server()).cloned());
            let there = recommend(job, &remote, budgets);
            if !remote.is_empty() && there.backend != choice.backend {
                choice.reason += &format!(" On Redis alone: {}", there.reason);
            }
            choice
        });
        Self { retention, active, first_seen }
    }

    /// The choice for one job.
    pub fn get(&self, job: Job) -> &Recommendation {
        match job {
            Job::Retention => &self.retention,
            Job::Active => &self.active,
            Job::FirstSeen => &self.first_seen,
        }
    }
}

impl Budgets {
    /// The budgets that a backend misses at a job: for each, what it needs and by what factor it
    /// is over. Empty if it qualifies.
    pub fn misses(&self, backend: &BackendResult, measured: &Measurement) -> Vec<(String, f64)> {
        let over = |used: u64, budget: Option<u64>, show: fn(u64) -> String| {
            let budget = budget.filter(|&budget| used > budget)?;
            Some((
                format!("takes {} (budget {})", show(used), show(budget)),
                used as f64 / budget as f64,
            ))
        };
        let error = match (measured.error.map(|error| error.max), self.max_error) {
            _ if backend.exact => measured
                .is_inexact()
                .then(|| ("claims to be exact but gave wrong answers".into(), f64::INFINITY)),
            (_, None) => {
                Some(("is approximate, and no error budget was given".into(), f64::INFINITY))
            }
            (None, _) => {
                Some(("has no complete answer to judge its error by".into(), f64::INFINITY))
            }
            (Some(worst), Some(budget)) => (worst > budget).then(|| {
                (
                    format!("is off by up to {} (budget {})", percent(worst), percent(budget)),
                    worst / budget,
                )
            }),
        };
        let latency = over(measured.latency.median_ns, self.max_latency_ns, duration);
        [over(measured.bytes, self.max_bytes, bytes), error, latency]
            .into_iter()
            .flatten()
            .collect()
    }
}

fn recommend(job: Job, backends: &[BackendResult], budgets: &Budgets) -> Recommendation {
    let measured =
        backends.iter().filter_map(|backend| Some((backend, backend.operations.get(job).ok()?)));
    let fitting =
        measured.clone().filter(|(backend, measured)| budgets.misses(backend, measured).is_empty());
    let Some((smallest, least)) = fitting.clone().min_by_key(|(_, measured)| measured.bytes) else {
        return Recommendation { backend: None, reason: why_none(measured, budgets) };
    };
    let near = fitting.filter(|(_, measured)| measured.bytes as f64 <= least.bytes as f64 * SLACK);
    let (best, measured) =
        near.min_by_key(|(_, measured)| measured.latency.median_ns).unwrap_or((smallest, least));

    let accuracy = match measured.error {
        Some(error) if !best.exact => format!("was off by at most {} here", percent(error.max)),
        _ => "is exact".into(),
    };
    let field =
        if *budgets == Budgets::default() { "exact backend" } else { "backend within the budgets" };
    let why = if best.name == smallest.name {
        format!("no {field} needs less memory")
    } else {
        let (name, size, time) =
            (&smallest.name, bytes(least.bytes), duration(least.latency.median_ns));
        format!("{name} needs about as little ({size}) but is slower ({time})")
    };
    let (size, time) = (bytes(measured.bytes), duration(measured.latency.median_ns));
    let reason = format!("{} {accuracy}, needs {size} and takes {time}; {why}.", best.name);
    Recommendation { backend: Some(best.name.clone()), reason }
}

fn why_none<'a>(
    mut measured: impl Iterator<Item = (&'a BackendResult, &'a Measurement)> + Clone,
    budgets: &Budgets,
) -> String {
    let worst = |misses: &[(String, f64)]| misses.iter().map(|miss| miss.1).fold(0.0, f64::max);
    let misses = measured
        .clone()
        .map(|(backend, measured)| (&backend.name, budgets.misses(backend, measured)));
    match misses.min_by(|a, b| worst(&a.1).total_cmp(&worst(&b.1))) {
        None => "None of the backends compared could be measured at this job.".into(),
        Some(_) if budgets.max_error.is_none() && measured.all(|(backend, _)| !backend.exact) => {
            "No backend fits: only sketches were measured, and they need an error budget (--max-error).".into()
        }
        Some((name, misses)) => {
            let misses = Vec::from_iter(misses.into_iter().map(|miss| miss.0)).join(" and ");
            format!("No backend fits the budgets: the closest, {name}, {misses}.")
        }
    }
}
