//! The sets that a profile's store is expected to hold.

use cohortkit_backends::model::{Group, Members};
use cohortkit_core::Unit;

use super::{History, Profile, Role, SubjectShape, at_least_one, middle, share, widening_runs};

/// Which sets to count.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Contents {
    /// Those that active users are counted from: each period's users and segments.
    Periods,
    /// Those and the cohorts, which a comparison gives every backend.
    Measured,
    /// Those that `ingest` writes: periods, segments, events and signups.
    Ingested,
    /// First-seen's one set of everyone.
    Seen,
}

impl Contents {
    fn has(self, role: Role) -> bool {
        match role {
            Role::Active | Role::Segment | Role::SignupSegment => self != Self::Seen,
            Role::Cohort => self == Self::Measured,
            Role::Signup => matches!(self, Self::Measured | Self::Ingested),
            Role::Event => self == Self::Ingested,
        }
    }
}

impl Profile {
    /// Passes `visit` a typical set, and the number of sets that it stands for, until all have
    /// been covered.
    pub fn for_each_set(&self, contents: Contents, mut visit: impl FnMut(&Members, f64)) {
        let history = &self.history;
        if contents == Contents::Seen {
            return visit(&self.seen_set(), 1.0);
        }
        visit(&Members(vec![Group { users: history.known, share: 1.0 }]), 1.0);
        for history in self.histories() {
            let kept = self.questions.kept(&history);
            let subjects = || self.subjects.iter().filter(|subject| contents.has(subject.role));
            for run in widening_runs(kept.clone()) {
                let period = middle(&run);
                let returning = history.returning_members(period);
                let start = |subject: &SubjectShape| subject.since.min(history.log_start);
                for subject in subjects().filter(|subject| start(subject) <= period) {
                    let members = subject.members(&returning, history.arrivals[period]);
                    visit(&members, run.len() as f64 * subject.count);
                }
            }
            // Each subject keeps one set of its users from the dropped periods.
            let dropped = history.arrivals[..kept.start].iter().sum();
            for subject in subjects().filter(|_| kept.start > 0) {
                let known = Group { users: history.known, share: 0.0 };
                let earlier = Group { users: dropped, share: subject.of_everyone };
                visit(&Members(vec![known, earlier]), subject.count);
            }
        }
    }

    /// First-seen's one set.
    pub fn seen_set(&self) -> Members {
        Members(vec![Group { users: self.users_seen(), share: 1.0 }])
    }

    /// How many periods the store keeps, in all its units.
    pub fn kept_in_all_units(&self) -> usize {
        self.histories().iter().map(|history| self.questions.kept(history).len()).sum()
    }

    /// Its own history, then that of each longer unit that is kept.
    fn histories(&self) -> Vec<History> {
        let units = self.questions.units.iter().copied();
        let longer = units.filter(|&unit| unit > self.history.unit);
        let mut histories = vec![self.history.clone()];
        histories.extend(longer.map(|unit| self.history.in_unit(unit)));
        histories
    }
}

impl SubjectShape {
    /// Its set in a period that has these returning users and this many arrivals.
    fn members(&self, returning: &Members, arrivals: f64) -> Members {
        let thinned = |group: &Group| Group { share: group.share * self.of_returning, ..*group };
        let new = Group { users: arrivals, share: self.of_arrivals };
        Members(returning.0.iter().map(thinned).chain([new]).collect())
    }
}

impl History {
    /// The users who are active in a period and arrived before it.
    fn returning_members(&self, period: usize) -> Members {
        let group = |ages: std::ops::Range<usize>| {
            let cohorts = ages.map(|age| period - age);
            let users: f64 = cohorts.clone().map(|arrived| self.arrivals[arrived]).sum();
            let active: f64 = cohorts.map(|it| self.arrivals[it] * self.chance(it, period)).sum();
            Group { users, share: if users > 0.0 { active / users } else { 0.0 } }
        };
        // From the latest to arrive, with the first period's arrivals kept apart.
        let mut groups = Vec::from_iter(widening_runs(1..period.max(1)).map(group));
        groups.extend((period > 0).then(|| group(period..period + 1)));
        groups.push(Group { users: self.known, share: self.known_activity[period] });
        groups.reverse();
        Members(groups)
    }

    /// The same users in longer periods, within which they are active independently.
    fn in_unit(&self, unit: Unit) -> Self {
        let length = hours(unit) / hours(self.unit);
        let periods = (self.periods() as f64 / length).ceil() as usize;
        let start = |period: usize| ((period as f64 * length).round() as usize).min(self.periods());
        let within = |series: &[f64], period| series[start(period)..start(period + 1)].to_vec();
        let chances = |series: &[f64]| {
            (0..periods).map(|period| at_least_one(within(series, period).into_iter())).collect()
        };
        let mean_pace = |period| {
            let paces = within(&self.pace, period);
            share(paces.iter().sum(), paces.len() as f64)
        };
        Self {
            unit,
            pace: (0..periods).map(mean_pace).collect(),
            arrivals: (0..periods).map(|it| within(&self.arrivals, it).iter().sum()).collect(),
            known_activity: chances(&self.known_activity),
            first_activity: chances(&self.first_activity),
            retention: chances(&self.retention),
            log_start: (self.log_start as f64 / length) as usize,
            ..*self
        }
    }
}

/// The mean length of a period.
pub fn hours(unit: Unit) -> f64 {
    match unit {
        Unit::Hour => 1.0,
        Unit::Day => 24.0,
        Unit::Week => 168.0,
        Unit::Month => 730.5,
    }
}
