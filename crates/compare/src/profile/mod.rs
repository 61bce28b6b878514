//! The shape of a log: who arrives when, who comes back, and what their ids are like.
//!
//! Every prediction is a backend's model applied to a profile. A comparison takes its profile from
//! the events, a plan from its flags, and a projection stretches either one.

mod cells;
mod ids;
mod observed;
mod planned;
mod sets;
mod trend;

use std::ops::Range;

pub use cells::Judged;
use cohortkit_analytics::Offset;
use cohortkit_backends::model::IdShape;
use cohortkit_core::{Result, Unit};
pub use sets::{Contents, hours};

use crate::Target;

#[derive(Debug, Clone)]
pub struct Profile {
    pub history: History,
    pub ids: IdShape,
    pub subjects: Vec<SubjectShape>,
    pub questions: Questions,
    /// The sizes behind the figures that error is judged by.
    pub judged: Judged,
    /// The most that users who repeat the start event can move a rate on a sketch.
    pub start_bias: f64,
    /// The share of users that first-seen holds: the known and the active. The rest only signed up.
    pub share_seen: f64,
}

/// Who arrives in each period, and who is active in it. The first period's arrivals include the
/// log's old users, who behave unlike the later ones, so they have a curve of their own.
#[derive(Debug, Clone)]
pub struct History {
    pub unit: Unit,
    /// Users from before the log began.
    pub known: f64,
    /// The users who are first met in each period.
    pub arrivals: Vec<f64>,
    /// For each period, the chance that a known user is active.
    pub known_activity: Vec<f64>,
    /// For each period, the chance that one of the first period's arrivals is.
    pub first_activity: Vec<f64>,
    /// For each age, the chance that a later arrival is.
    pub retention: Vec<f64>,
    /// The first period with any activity. Signups may begin before it.
    pub log_start: usize,
    /// Whether the last period has ended.
    pub is_finished: bool,
}

/// Subjects whose sets are alike: the active users, the cohorts, or some events or segment values.
#[derive(Debug, Clone, Copy)]
pub struct SubjectShape {
    pub role: Role,
    /// How many such subjects there are.
    pub count: f64,
    /// The share of a period's arrivals that is in the period's set.
    pub of_arrivals: f64,
    /// The share of a period's other active users that is.
    pub of_returning: f64,
    /// The share of all users that is in any of its sets.
    pub of_everyone: f64,
    /// The first period in which it can have a set.
    pub since: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Active,
    /// Cohorts that a comparison works out. No store holds them.
    Cohort,
    /// Cohorts that are recorded signups.
    Signup,
    Event,
    Segment,
    /// A segment value that comes with signups alone.
    SignupSegment,
}

/// What is kept, and what is asked.
#[derive(Debug, Clone)]
pub struct Questions {
    /// The units that the store has.
    pub units: Vec<Unit>,
    pub keep: Vec<(Unit, usize)>,
    pub offsets: Vec<Offset>,
    pub window: usize,
    /// A window's true users over what independent periods would give. People who come often make
    /// it less than 1.
    pub window_overlap: f64,
}

impl History {
    pub fn periods(&self) -> usize {
        self.arrivals.len()
    }

    pub fn finished(&self) -> usize {
        self.periods() - usize::from(!self.is_finished)
    }

    pub fn users(&self) -> f64 {
        self.known + self.arrivals.iter().sum::<f64>()
    }

    /// The chance that a user who arrived in one period is active in another, no earlier.
    fn chance(&self, arrived: usize, period: usize) -> f64 {
        match arrived {
            _ if period < self.log_start => 0.0,
            0 => self.first_activity[period],
            _ => self.retention[period - arrived],
        }
    }

    /// The active users of a period who arrived before it.
    fn returning(&self, period: usize) -> f64 {
        let of_cohort = |arrived| self.arrivals[arrived] * self.chance(arrived, period);
        self.known * self.known_activity[period] + (0..period).map(of_cohort).sum::<f64>()
    }

    /// The chance that a user who arrived in one period is active in any of some periods, were the
    /// periods independent.
    fn chance_in_any(&self, arrived: usize, periods: Range<usize>) -> f64 {
        at_least_one((periods.start.max(arrived)..periods.end).map(|it| self.chance(arrived, it)))
    }

    /// The users who are active in any of some periods, were the periods independent.
    fn active_in_any(&self, periods: Range<usize>) -> f64 {
        let known = at_least_one(self.known_activity[periods.clone()].iter().copied());
        let of_cohort =
            |arrived| self.arrivals[arrived] * self.chance_in_any(arrived, periods.clone());
        self.known * known + (0..periods.end).map(of_cohort).sum::<f64>()
    }
}

fn at_least_one(chances: impl Iterator<Item = f64>) -> f64 {
    1.0 - chances.map(|chance| 1.0 - chance).product::<f64>()
}

impl Profile {
    pub fn users(&self) -> f64 {
        self.history.users()
    }

    /// The users that first-seen holds.
    pub fn users_seen(&self) -> f64 {
        self.users() * self.share_seen
    }

    /// The users that first-seen calls new: all that it holds but the known.
    pub fn new_users(&self) -> f64 {
        self.users_seen() - self.history.known
    }

    /// The positions of the periods that are kept.
    pub fn kept(&self) -> Range<usize> {
        self.questions.kept(&self.history)
    }

    /// The same log with this many times the users, as if it had been a sample of them.
    pub fn scaled(&self, factor: f64) -> Self {
        let mut scaled = self.clone();
        scaled.history.known *= factor;
        scaled.history.arrivals.iter_mut().for_each(|arrivals| *arrivals *= factor);
        scaled.judged.scale(factor);
        // The users who were left out of a sample had ids among those of the others.
        scaled.ids = ids::with_range(self.ids, 1.0, scaled.users());
        scaled
    }

    /// The profile at another size. `extend` carries the history on to a later period.
    pub fn projected(
        &self,
        target: Target,
        extend: impl FnOnce(usize) -> Result<History>,
    ) -> Result<Self> {
        let present = self.history.periods();
        // A horizon counts from the first event, although signups may go further back.
        let log_start = self.history.log_start;
        target.check(self.users().round() as u64, present - log_start)?;
        let periods = target.periods.map(|periods| log_start + periods);
        let mut projected = self.clone();
        if let Some(periods) = periods.filter(|&periods| periods > present) {
            projected.history = extend(periods)?;
            if let Some(users) = target.users {
                projected.history.slow_down_to(users as f64, self.history.finished());
            }
            // Ids that follow the order of joining go on rising. Scattered ones fill their gaps.
            let ordered = self.ids.integers.map_or(0.0, |integers| integers.ordered);
            let widening = 1.0 + ordered * (projected.users() / self.users() - 1.0);
            projected.ids = ids::with_range(self.ids, widening, projected.users());
        }
        if let Some(users) = target.users {
            projected = projected.scaled(users as f64 / projected.users());
        }
        projected.judged = Judged::expected(&projected);
        Ok(projected)
    }
}

impl Questions {
    fn kept(&self, history: &History) -> Range<usize> {
        let kept = self.keep.iter().find(|(unit, _)| *unit == history.unit);
        let first = history.periods().saturating_sub(kept.map_or(usize::MAX, |(_, kept)| *kept));
        first..history.periods()
    }
}

/// Cuts a range into runs that are single at first and then ever longer, since a log changes
/// fastest at its start. No run is more than a fortieth of the range.
fn widening_runs(range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let longest = (range.len() / 40).max(1);
    let mut start = range.start;
    std::iter::from_fn(move || {
        let length = ((start - range.start) / 4).clamp(1, longest);
        let run = start..(start + length).min(range.end);
        start = run.end;
        (!run.is_empty()).then_some(run)
    })
}

fn middle(run: &Range<usize>) -> usize {
    run.start.midpoint(run.end - 1)
}
