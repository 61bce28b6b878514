//! The store that is being chosen, the questions that it must answer, and the size to choose for.

use cohortkit_analytics::{Offset, Question, Retention, Timeline};
use cohortkit_core::{Error, Result, Unit};

use crate::{Job, units};

/// The most users that a projection or a plan covers.
pub const MAX_USERS: u64 = 10_000_000_000;

/// The store that is being chosen, beyond what its events show. Its segments, event names, signups
/// and known users are those of the events.
#[derive(Debug, Clone, PartialEq)]
pub struct Design {
    /// The jobs that it is for. By default, all.
    pub jobs: Vec<Job>,
    /// How many of the newest periods are kept. A longer unit than the events' adds its own sets.
    pub keep: Vec<(Unit, usize)>,
    /// Longer units than the events' that the store has too, with every period kept.
    pub longer_units: Vec<Unit>,
    /// The event whose first occurrence puts a user in a cohort.
    pub start_event: Option<String>,
    /// The retention cells that the error budget is for. With none, every one past offset 0.
    pub offsets: Vec<Offset>,
    /// The segment columns that come with signups alone, and so can only split cohorts.
    pub signup_segments: Vec<String>,
    /// Whether first-seen gets rows with ids of their own, and so keeps a journal of new users.
    pub has_event_ids: bool,
    /// What `ingest` needs to read the same events, such as `--user`. It ends each recommendation's
    /// flags.
    pub ingest_flags: Vec<String>,
    /// The same for `first-seen`.
    pub first_seen_flags: Vec<String>,
}

impl Default for Design {
    fn default() -> Self {
        Self {
            jobs: Job::ALL.into(),
            keep: Vec::new(),
            longer_units: Vec::new(),
            start_event: None,
            offsets: Vec::new(),
            signup_segments: Vec::new(),
            has_event_ids: false,
            ingest_flags: Vec::new(),
            first_seen_flags: Vec::new(),
        }
    }
}

impl Design {
    /// How many periods of a unit are kept, unless all are.
    pub fn kept(&self, unit: Unit) -> Option<usize> {
        self.keep.iter().find(|(kept_unit, _)| *kept_unit == unit).map(|(_, periods)| *periods)
    }

    /// The units that the store has, from `unit`, which the questions are asked in.
    pub(crate) fn units(&self, unit: Unit) -> Vec<Unit> {
        let mut units = Vec::from_iter(self.keep.iter().map(|(unit, _)| *unit).chain([unit]));
        units.extend(self.longer_units.iter().filter(|&&longer| longer > unit));
        units.sort();
        units.dedup();
        units
    }

    /// The offsets in ascending order, each once, as a retention matrix has them.
    pub(crate) fn sorted_offsets(&self) -> Vec<Offset> {
        let mut offsets = self.offsets.clone();
        offsets.sort();
        offsets.dedup();
        offsets
    }

    /// Fails if no store could meet it, when the questions are asked in `unit`.
    pub fn check(&self, unit: Unit) -> Result<()> {
        cohortkit_archive::check_keep(&self.keep)?;
        Retention { offsets: self.offsets.clone(), ..Retention::default() }.needs()?;
        if let Some((shorter, _)) = self.keep.iter().find(|(kept_unit, _)| *kept_unit < unit) {
            return Err(Error::Invalid(format!(
                "to keep {shorter}s, give the workload in {shorter}s (--period), not {unit}s"
            )));
        }
        let furthest = self.offsets.iter().map(|offset| usize::from(offset.last)).max();
        match furthest.zip(self.kept(unit)) {
            Some((offset, kept)) if offset >= kept => Err(Error::Invalid(format!(
                "a store that keeps {kept} {unit}s (--keep) has dropped a cohort before its \
                 offset {offset} (--offsets): keep at least {}",
                offset + 1
            ))),
            _ => Ok(()),
        }
    }

    /// Fails if no cohort completes some offset within this many finished periods, since that
    /// offset's error could not be judged.
    pub(crate) fn check_offsets_are_reached(&self, finished: usize) -> Result<()> {
        match self.offsets.iter().find(|offset| usize::from(offset.last) >= finished) {
            Some(offset) => Err(Error::Invalid(format!(
                "no cohort reaches the offset {offset} (--offsets) in {finished} finished periods: \
                 leave it out, or project with --horizon {} or more",
                usize::from(offset.last) + 2
            ))),
            None => Ok(()),
        }
    }

    /// The periods in a window of active users: as asked, or else the usual number for the unit, or
    /// all the finished periods that are kept if there are fewer.
    pub(crate) fn window(&self, asked: Option<usize>, timeline: Timeline) -> Result<usize> {
        let unit = timeline.period(0).unit;
        let usual = match unit {
            Unit::Hour => 24,
            Unit::Day => 7,
            Unit::Week => 4,
            Unit::Month => 3,
        };
        let periods = timeline.periods().len();
        let dropped = periods.saturating_sub(self.kept(unit).unwrap_or(periods));
        let window = asked.unwrap_or(timeline.finished().saturating_sub(dropped).clamp(1, usual));
        let kept = periods - dropped;
        if !(1..=kept).contains(&window) {
            let which = if dropped > 0 { "are kept (--keep)" } else { "the events cover" };
            let cause = format!("the window must be from 1 to the {kept} {unit}s that {which}");
            return Err(Error::Invalid(cause));
        }
        Ok(window)
    }
}

/// A flag and its value as a command's arguments.
pub fn flag_words(flag: &str, value: &str) -> Vec<String> {
    // A value that begins with a hyphen would be read as a flag if it stood alone.
    if value.starts_with('-') {
        vec![format!("{flag}={value}")]
    } else {
        vec![flag.into(), value.into()]
    }
}

/// The size to choose for, when the events are a sample of the users, a short history, or both.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Target {
    /// The users in all. By default, as many as the events' own arrivals lead to.
    pub users: Option<u64>,
    /// The periods in all. By default, those of the events.
    pub periods: Option<usize>,
}

impl Target {
    /// Whether it asks for any size but the events' own.
    pub fn is_given(&self) -> bool {
        *self != Self::default()
    }

    /// Fails if it is smaller than the events, or past the limits.
    pub fn check(&self, users: u64, periods: usize) -> Result<()> {
        let check = |flag: &str, what: &str, wanted: Option<u64>, had: u64, limit: u64| {
            let problem = match wanted {
                Some(wanted) if wanted < had => {
                    format!("is less than the {} {what} that there are", units::count(had))
                }
                Some(wanted) if wanted > limit => {
                    format!("is past the limit of {} {what}", units::count(limit))
                }
                _ => return Ok(()),
            };
            Err(Error::Invalid(format!("{flag} {problem}: it is the size in all, to choose for")))
        };
        check("--grow-to", "users", self.users, users, MAX_USERS)?;
        let wanted = self.periods.map(|periods| periods as u64);
        check("--horizon", "periods", wanted, periods as u64, Timeline::MAX_PERIODS as u64)
    }
}
