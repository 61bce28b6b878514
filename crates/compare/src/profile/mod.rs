//! The shape of a log: who arrives when, who comes back, and what their ids are like.
//!
//! Every prediction is a backend's model applied to a profile. A comparison takes its profile from
//! the events, a plan from its flags, and a projection stretches either one.

mod cells;
mod ids;
mod observed;
mod planned;
mod projection;
mod regression;
mod sampling;
mod sets;
mod shapes;
mod trend;

use std::ops::Range;

pub use cells::Judged;
use cohortkit_analytics::Offset;
use cohortkit_backends::model::IdShape;
use cohortkit_core::Unit;
pub use projection::Outlook;
pub use sets::{Contents, hours};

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
    /// For each period, how many times likelier than that they are to come back in it. Weekends and
    /// holidays move it from 1.
    pub pace: Vec<f64>,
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
            _ if period == arrived => self.retention[0],
            _ => (self.retention[period - arrived] * self.pace[period]).min(1.0),
        }
    }

    /// The later arrivals who would come back in a period, were its pace 1.
    fn usually_returning(&self, period: usize) -> f64 {
        (1..period).map(|arrived| self.arrivals[arrived] * self.retention[period - arrived]).sum()
    }

    /// Gives a period the pace at which this many later arrivals come back in it.
    fn set_pace(&mut self, period: usize, returning: f64) {
        let usual = self.usually_returning(period);
        self.pace[period] = if usual > 0.0 { returning / usual } else { 1.0 };
    }

    /// The later arrivals who were seen at an age: they reached it after the log began.
    fn seen_at(&self, age: usize) -> f64 {
        let first = self.log_start.saturating_sub(age).max(1);
        self.arrivals.get(first..self.periods() - age).unwrap_or_default().iter().sum()
    }

    /// The lengths of the rhythms that its series may have: a day and a week.
    fn rhythms(&self) -> &'static [usize] {
        match self.unit {
            Unit::Hour => &[24, 168],
            Unit::Day => &[7],
            Unit::Week | Unit::Month => &[],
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

/// A ratio that is 0 when there is no whole.
fn share(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { part / whole } else { 0.0 }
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

    /// The users who signed up before the log began, and are active in it.
    pub fn old_users_seen(&self) -> f64 {
        let history = &self.history;
        let in_log: f64 = history.arrivals[history.log_start..].iter().sum();
        (self.new_users() - in_log).max(0.0)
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
