use std::{fmt, str::FromStr};

use cohortkit_core::Error;

/// An operation that is measured.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Task {
    /// Mapping the ids and building every cohort and period set.
    Insert,
    /// The whole matrix.
    Retention,
    /// Every rolling window of active users.
    Active,
    /// Marking each period's users as new or not.
    FirstSeen,
}

impl Task {
    /// Every operation.
    pub const ALL: [Self; 4] = [Self::Insert, Self::Retention, Self::Active, Self::FirstSeen];

    /// Its name in the results file.
    pub fn name(self) -> &'static str {
        ["insert", "retention", "active", "first_seen"][self as usize]
    }
}

impl From<Job> for Task {
    fn from(job: Job) -> Self {
        match job {
            Job::Retention => Self::Retention,
            Job::Active => Self::Active,
            Job::FirstSeen => Self::FirstSeen,
        }
    }
}

/// What a backend is chosen for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Job {
    /// The retention matrix.
    Retention,
    /// Counting active users over rolling windows.
    Active,
    /// Telling new users from old.
    FirstSeen,
}

impl Job {
    /// Every job.
    pub const ALL: [Self; 3] = [Self::Retention, Self::Active, Self::FirstSeen];
}

impl fmt::Display for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Retention => "Retention",
            Self::Active => "Active users",
            Self::FirstSeen => "First-seen",
        })
    }
}

impl FromStr for Job {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let name = name.trim().to_lowercase().replace('-', "_");
        let job = Self::ALL.into_iter().find(|&job| Task::from(job).name() == name);
        job.ok_or_else(|| Error::Invalid("a job is retention, active or first-seen".into()))
    }
}
