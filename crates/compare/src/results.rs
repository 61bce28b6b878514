//! The results file. Reports and the gate are functions of it alone.

use cohortkit_backends::Location;
use cohortkit_core::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::{Interval, Recommendation, Recommendations, Task};

/// Everything that a comparison measured.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Results {
    /// The version of this layout: [`Results::FORMAT`].
    pub format: u32,
    /// Where it was measured.
    pub environment: Environment,
    /// What it was measured on.
    pub workload: WorkloadSummary,
    /// What the recommendations had to meet.
    pub budgets: Budgets,
    /// The exact retention rates.
    pub exact_retention: HeatMap,
    /// Each backend's figures.
    pub backends: Vec<BackendResult>,
    /// The choice for each job.
    pub recommendations: Recommendations,
    /// The best single backend for all the jobs together, if there are several.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub all_jobs: Option<Recommendation>,
    /// The size that the choices are for, if it is larger than the workload.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub projection: Option<Projection>,
    /// What the input takes now, if it was keys in Redis.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub existing_keys: Option<ExistingKeys>,
}

impl Results {
    /// The format that this release writes. Format 1 has no bounds, and its worst error at
    /// first-seen is the mean while the set filled.
    pub const FORMAT: u32 = 2;

    /// The text of `results.json`.
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("the results have only string keys") + "\n"
    }

    /// Reads a `results.json` from this release or an earlier one.
    pub fn from_json(json: &str) -> Result<Self> {
        #[derive(Deserialize)]
        struct Version {
            format: u32,
        }
        let invalid = |cause| Error::Invalid(format!("this is not a results file: {cause}"));
        match serde_json::from_str(json).map_err(invalid)? {
            Version { format: 1..=Self::FORMAT } => serde_json::from_str(json).map_err(invalid),
            Version { format } => {
                Err(Error::Invalid(format!("results format {format} needs another release")))
            }
        }
    }
}

/// The program and the machine.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Environment {
    /// cohortkit's version.
    pub version: String,
    /// The compiler that built it.
    pub toolchain: String,
    /// The architecture and operating system.
    pub platform: String,
    /// The processor's model.
    pub cpu: String,
    /// The vector instructions that the kernels used.
    pub simd: String,
    /// Whether it was a release build. Times from any other say little.
    pub optimized: bool,
    /// The Redis server's kind and version, if one was measured.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub server: Option<String>,
}

/// Where the events came from.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", tag = "kind")]
pub enum Source {
    /// The standard workload.
    Generated {
        /// The kind of ids.
        ids: String,
        /// The chance of being active, if not the standard curve.
        #[serde(skip_serializing_if = "Option::is_none")]
        activity: Option<f64>,
        /// Its seed.
        seed: u64,
    },
    /// Event logs.
    Files {
        /// Their names, without folders, since a report gets forwarded.
        names: Vec<String>,
        /// Rows with a user id, up to the as-of date.
        events: u64,
        /// Rows that were skipped for having none.
        anonymous: u64,
    },
    /// The sets of an exact store.
    Store {
        /// Its backend.
        backend: String,
    },
}

/// The sets that every backend was given.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct WorkloadSummary {
    /// Where the events came from.
    pub source: Source,
    /// Distinct users.
    pub users: u64,
    /// The sum of every period's active users.
    pub memberships: u64,
    /// A hash of who was active when, which tells one workload from another.
    pub fingerprint: String,
    /// The number of periods.
    pub periods: usize,
    /// Their length.
    pub period: String,
    /// The first one's label.
    pub first: String,
    /// The last one's label.
    pub last: String,
    /// The last day included.
    pub as_of: String,
    /// The calendar's zone.
    pub zone: String,
    /// The calendar's first day of the week.
    pub week_start: String,
    /// The periods in a window of active users.
    pub window: usize,
    /// The segment columns.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub segments: Vec<String>,
    /// The periods that are kept, such as `day=35`. With none, all are.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub keep: Vec<String>,
    /// The offsets that retention was counted at. With none, all were.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub offsets: Vec<String>,
    /// The event that was named to give the cohorts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub start_event: Option<String>,
    /// The users from before the events began, if there are any. They are among `users`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub known: Option<u64>,
}

/// What a recommended backend must stay within, for each job.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Budgets {
    /// Bytes.
    pub max_bytes: Option<u64>,
    /// The bound on the worst error, as a fraction. With none, only exact backends qualify.
    pub max_error: Option<f64>,
    /// The median time of the whole operation.
    pub max_latency_ns: Option<u64>,
}

/// A figure for each complete cell of the retention matrix.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct HeatMap {
    /// Periods along each side of a tile. Above 1, neighbouring cells are merged.
    pub step: usize,
    /// The first cohort of each row.
    pub cohorts: Vec<String>,
    /// Each row's tiles, from offset 1. A tile with no complete cell is `None`.
    pub rows: Vec<Vec<Option<f64>>>,
}

/// One backend at one size.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct BackendResult {
    /// Unique within the results.
    pub name: String,
    /// The structure, whatever its size.
    pub family: String,
    /// Whether it claims exact answers.
    pub exact: bool,
    /// `ok`, or why its sets could not be built.
    pub status: String,
    /// The reason for any other status.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// Its cohort and period sets, and those of any segments, with the dictionary.
    pub bytes: Option<u64>,
    /// The dictionary's part of that.
    pub dictionary_bytes: Option<u64>,
    /// Each operation's figures.
    pub operations: Operations,
}

impl BackendResult {
    /// Whether its sets were on a Redis server.
    pub fn is_on_server(&self) -> bool {
        Location::split_name(&self.name).0.is_redis()
    }
}

/// What is measured on each backend.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Operations {
    /// Mapping the ids and building every cohort and period set.
    pub insert: Outcome,
    /// The whole matrix.
    pub retention: Outcome,
    /// Every rolling window of active users.
    pub active: Outcome,
    /// Marking each period's users as new or not.
    pub first_seen: Outcome,
}

impl Operations {
    /// One operation's figures, or those that a job is judged by.
    pub fn get(&self, task: impl Into<Task>) -> &Outcome {
        [&self.insert, &self.retention, &self.active, &self.first_seen][task.into() as usize]
    }

    /// The same, to change.
    pub fn get_mut(&mut self, task: Task) -> &mut Outcome {
        let Self { insert, retention, active, first_seen } = self;
        match task {
            Task::Insert => insert,
            Task::Retention => retention,
            Task::Active => active,
            Task::FirstSeen => first_seen,
        }
    }
}

/// A measurement, or why there is none.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", tag = "status")]
pub enum Outcome {
    /// It was measured.
    Ok(Measurement),
    /// The structure cannot do this.
    Unsupported {
        /// Why not.
        reason: String,
    },
    /// It would not have fitted in memory, or was costly and could not win.
    Skipped {
        /// Which of those.
        reason: String,
    },
}

impl Outcome {
    /// The measurement, if there is one.
    pub fn ok(&self) -> Option<&Measurement> {
        if let Self::Ok(measurement) = self { Some(measurement) } else { None }
    }

    /// `ok`, `unsupported` or `skipped`, and the reason for the last two.
    pub fn status(&self) -> (&'static str, Option<&str>) {
        match self {
            Self::Ok(_) => ("ok", None),
            Self::Unsupported { reason } => ("unsupported", Some(reason)),
            Self::Skipped { reason } => ("skipped", Some(reason)),
        }
    }
}

/// One operation on one backend.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Measurement {
    /// The sets that the operation needs, with the dictionary.
    pub bytes: u64,
    /// The time of the whole operation.
    #[serde(flatten)]
    pub latency: Latency,
    /// The part of that spent on the dictionary, where there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dictionary_ns: Option<u64>,
    /// The instructions that it ran under Callgrind, if they were added.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instructions: Option<u64>,
    /// What passed to and from the server, for a backend on one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub traffic: Option<Traffic>,
    /// For an exact backend, its wrong answers, with those that `error` does not cover.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wrong: Option<u64>,
    /// Absent for insertion, and where no answer is complete enough to judge.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<ErrorSummary>,
    /// For retention, unless all are zero: each tile's largest error, negative where too low.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error_map: Option<HeatMap>,
}

impl Measurement {
    /// Whether any answer differed from the exact one.
    pub fn is_inexact(&self) -> bool {
        self.wrong.is_some_and(|wrong| wrong > 0)
            || self.error.is_some_and(|error| error.max > 0.0 || error.mean > 0.0)
    }
}

/// One run of an operation's exchanges with a server.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Traffic {
    /// Commands sent. A script is one.
    pub commands: u64,
    /// Waits for replies.
    pub round_trips: u64,
    /// Bytes sent and received.
    pub bytes: u64,
}

/// The times of repeated runs.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Latency {
    /// The median.
    pub median_ns: u64,
    /// The lower quartile.
    pub p25_ns: u64,
    /// The upper quartile.
    pub p75_ns: u64,
    /// The number of runs.
    pub samples: usize,
}

/// Errors against the exact answers, as fractions.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct ErrorSummary {
    /// The mean.
    pub mean: f64,
    /// The worst. For first-seen, it is the share of new users called old once the set is full.
    pub max: f64,
    /// The worst error that 95% of independent hashings stay under.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bound: Option<f64>,
    /// The share of intervals that held the truth. First-seen has no intervals.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub coverage: Option<f64>,
}

/// The size that the recommendations are for, when it is not that of the events.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Projection {
    /// The users in all.
    pub users: u64,
    /// The users that the log's trend may lead to. With `--grow-to`, both ends are `users`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub users_range: Option<Interval>,
    /// The periods in all, from that of the first event.
    pub periods: usize,
    /// Each backend that has a model, at that size.
    pub backends: Vec<ProjectedBackend>,
}

/// What one backend's figures would be at a projected size.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ProjectedBackend {
    /// Its name.
    pub name: String,
    /// As in [`BackendResult::bytes`].
    pub bytes: u64,
    /// The bytes that the log leaves possible.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bytes_range: Option<Interval>,
    /// The bound on its worst retention cell.
    pub retention_bound: Option<f64>,
    /// The bound on its worst window of active users.
    pub active_bound: Option<f64>,
    /// How far its model was above the bytes that were measured on the events, as a fraction of them.
    pub model_error: Option<f64>,
}

/// The keys that another program keeps in Redis, which were the events.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct ExistingKeys {
    /// How many there are.
    pub keys: u64,
    /// The server's memory that they take, unless it would not say.
    pub bytes: Option<u64>,
}
