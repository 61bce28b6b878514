//! The choice for each job, and how it is made. `compare` and `plan` both come here.

mod choice;
mod growth;
mod judge;
mod wording;

pub(crate) use judge::{Brief, Judge, Purpose, Size};
use serde::{Deserialize, Serialize};

use crate::{Interval, Job};

/// The choice for each job.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[expect(missing_docs)]
pub struct Recommendations {
    pub retention: Recommendation,
    pub active: Recommendation,
    pub first_seen: Recommendation,
}

impl Recommendations {
    /// The choice for one job.
    pub fn get(&self, job: Job) -> &Recommendation {
        match job {
            Job::Retention => &self.retention,
            Job::Active => &self.active,
            Job::FirstSeen => &self.first_seen,
        }
    }
}

/// The backend to use, and how to make its store. With a projection, it is for the projected size.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Recommendation {
    /// `None` when nothing meets the budgets.
    pub backend: Option<String>,
    /// Why, in a few sentences.
    pub reason: String,
    /// What the store takes: a server's memory, or else the size of a file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bytes: Option<u64>,
    /// With a projection, the memory that the log leaves possible for it. Its likely memory is that
    /// of its [`Contender`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory_range: Option<Interval>,
    /// The flags that make the store, without the log and `--store`. They are those of `ingest`,
    /// unless first-seen is the only job.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub flags: Vec<String>,
    /// Those of `first-seen`, when it is one of several jobs.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub first_seen_flags: Vec<String>,
    /// The users past which it breaks a budget, unless it holds for as many as a plan can have.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_users: Option<u64>,
    /// Every backend that it was chosen among.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub contenders: Vec<Contender>,
    /// What becomes of each family's best contender as users grow. These figures are projected.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub growth: Vec<Growth>,
}

/// One backend's case for a job, or for several jobs together.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Contender {
    /// Its name.
    pub backend: String,
    /// Whether it claims exact answers.
    pub exact: bool,
    /// Why it cannot do the job once it is deployed. It then has no figures.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ruled_out: Option<String>,
    /// The memory of its whole store: in the server, or else in a process.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory: Option<u64>,
    /// Whether that store was built and measured at this size. Otherwise a model gave its memory.
    pub is_measured: bool,
    /// The worst error that 95% of independent hashings stay under.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bound: Option<f64>,
    /// The worst error that it had on the events.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed: Option<f64>,
    /// The median time that it took on the events.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub median_ns: Option<u64>,
    /// How it breaks the budgets, if it does.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub misses: Vec<String>,
    /// The largest factor by which it passes a budget. `None` if it passes none, or if no factor
    /// would mend it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub overshoot: Option<f64>,
}

/// One backend's store as its users grow.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Growth {
    /// Its name.
    pub backend: String,
    /// From the size that was chosen for, upward.
    pub points: Vec<GrowthPoint>,
}

/// A store at one number of users.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct GrowthPoint {
    /// The users in all.
    pub users: u64,
    /// As in [`Contender::memory`].
    pub memory: u64,
    /// As in [`Contender::bound`].
    pub bound: Option<f64>,
}
