//! The profile of a log.

use std::collections::BTreeMap;

use cohortkit_core::{Error, Result, Subject};

use super::{
    History, Judged, Outlook, Profile, Questions, Role, SubjectShape, cells::judged_windows, ids,
    projection::Projector, share, trend::Trend,
};
use crate::{
    Design, Target,
    dataset::Dataset,
    log_sets::{LogSets, NEVER, Series},
};

/// The fewest finished periods that show a trend: the first is unlike the rest, and three more.
const LEAST_HISTORY: usize = 4;

/// Stands for the time of arriving of a user from before the log began.
const KNOWN: u16 = NEVER - 1;

impl Profile {
    /// The profile of a log, and the same at the target's size.
    pub fn observe(
        data: &Dataset,
        sets: &LogSets,
        design: &Design,
        target: Target,
    ) -> Result<(Self, Outlook)> {
        let observer = Observer::new(data, sets);
        let history = observer.history(sets.periods);
        let arrival = |user: usize| match observer.arrival_of[user] {
            KNOWN | NEVER => 0.0,
            period => f64::from(period) / sets.periods as f64,
        };
        let mut present = Self {
            ids: ids::observed(data.activity.users(), arrival),
            subjects: observer.subjects(&history, design),
            questions: Questions {
                units: design.units(history.unit),
                keep: design.keep.clone(),
                offsets: design.sorted_offsets(),
                window: data.window,
                window_overlap: 1.0,
            },
            judged: Judged::observed(data),
            start_bias: start_bias(data, 0.0),
            share_seen: data.users_seen() as f64 / sets.users as f64,
            history,
        };
        present.questions.window_overlap = window_overlap(&present, data);
        if !target.is_given() {
            return Ok((present.clone(), Outlook { likely: present, extremes: Vec::new() }));
        }
        // A horizon counts from the first event, although signups may go further back.
        let logged = sets.periods - data.log_start;
        target.check(sets.users as u64, logged)?;
        let horizon = target.periods.filter(|&periods| periods > logged);
        let trend = horizon.map(|periods| observer.trend(data.log_start + periods)).transpose()?;
        let activity_error = observer.activity_error();
        let mut outlook =
            Projector { present: &present, target, trend, activity_error }.outlook()?;
        if target.users.is_some() {
            outlook.likely.start_bias = start_bias(data, POOLED_USERS);
        }
        Ok((present, outlook))
    }
}

/// In a sample a small cohort's repeated starts are mostly chance, so each cohort is blended with this
/// many users who repeat at the log's overall rate.
const POOLED_USERS: f64 = 500.0;

/// The largest share of a sketch's cohort that is users who repeat the start event.
fn start_bias(data: &Dataset, pooled_users: f64) -> f64 {
    let judged_rows = data.breakdowns.iter().flat_map(|breakdown| {
        breakdown.rows.iter().filter(|row| data.judged_cells(breakdown, row).next().is_some())
    });
    let counts = judged_rows.map(|row| (f64::from(row.repeats), f64::from(row.size + row.repeats)));
    let counts = Vec::from_iter(counts);
    let overall = share(counts.iter().map(|it| it.0).sum(), counts.iter().map(|it| it.1).sum());
    let blended = |&(repeats, users): &(f64, f64)| {
        (repeats + pooled_users * overall) / (users + pooled_users)
    };
    counts.iter().map(blended).fold(0.0, f64::max)
}

fn window_overlap(profile: &Profile, data: &Dataset) -> f64 {
    let everyone = &data.windows[0].counts[&None];
    let ends = Vec::from_iter(judged_windows(profile).map(|(end, _)| end));
    let observed: f64 = ends.iter().map(|&end| f64::from(everyone[end])).sum();
    let independent: f64 = ends.iter().map(|&end| profile.independent_window(end)).sum();
    if independent > 0.0 { observed / independent } else { 1.0 }
}

struct Observer<'a> {
    data: &'a Dataset<'a>,
    sets: &'a LogSets,
    /// The period in which each user is first met, or [`KNOWN`].
    arrival_of: Vec<u16>,
}

impl<'a> Observer<'a> {
    fn new(data: &'a Dataset<'a>, sets: &'a LogSets) -> Self {
        let mut arrival_of = vec![NEVER; sets.users];
        for (period, users) in sets.signups.iter().chain(&sets.active) {
            for &user in users {
                let arrival = &mut arrival_of[user as usize];
                *arrival = (*period as u16).min(*arrival);
            }
        }
        sets.known.iter().for_each(|&user| arrival_of[user as usize] = KNOWN);
        Self { data, sets, arrival_of }
    }

    /// The history of the log's first `periods` periods.
    fn history(&self, periods: usize) -> History {
        let log_start = self.data.log_start;
        let mut arrivals = vec![0.0; periods];
        for &arrival in &self.arrival_of {
            // A signup may be dated after the log ends. The store holds its user all the same.
            let arrival = if arrival == NEVER { self.sets.periods - 1 } else { arrival.into() };
            arrivals.get_mut(arrival).into_iter().for_each(|users| *users += 1.0);
        }

        let mut of_known = vec![0.0; periods];
        let mut of_first = vec![0.0; periods];
        let mut at_age = vec![0.0; periods];
        let mut returning = vec![0.0; periods];
        for (period, users) in self.sets.active.iter().filter(|(period, _)| *period < periods) {
            for &user in users {
                match self.arrival_of[user as usize] {
                    KNOWN => of_known[*period] += 1.0,
                    0 => of_first[*period] += 1.0,
                    arrival => {
                        let age = period - usize::from(arrival);
                        at_age[age] += 1.0;
                        returning[*period] += f64::from(age > 0);
                    }
                }
            }
        }
        let known = self.sets.known.len() as f64;
        let mut history = History {
            unit: self.data.activity.calendar().unit(),
            known,
            known_activity: of_known.iter().map(|&active| share(active, known)).collect(),
            first_activity: of_first.iter().map(|&active| share(active, arrivals[0])).collect(),
            retention: Vec::new(),
            pace: vec![1.0; periods],
            arrivals,
            log_start,
            is_finished: periods <= self.data.activity.timeline().finished(),
        };
        history.retention =
            (0..periods).map(|age| share(at_age[age], history.seen_at(age))).collect();
        (log_start..periods).for_each(|period| history.set_pace(period, returning[period]));
        history
    }

    /// The relative standard error of the mean number of periods in which a user comes back.
    fn activity_error(&self) -> f64 {
        let mut returns = vec![0_u16; self.sets.users];
        for (period, users) in &self.sets.active {
            for &user in users {
                let has_just_arrived = usize::from(self.arrival_of[user as usize]) == *period;
                returns[user as usize] += u16::from(!has_just_arrived);
            }
        }
        let total: f64 = returns.iter().copied().map(f64::from).sum();
        let mean = total / returns.len() as f64;
        let squares: f64 = returns.iter().map(|&count| (f64::from(count) - mean).powi(2)).sum();
        share(squares.sqrt(), total)
    }

    /// The finished periods' trend, up to `periods` in all. A period that is still running would
    /// read as a sudden fall.
    fn trend(&self, periods: usize) -> Result<Trend> {
        let finished = self.data.activity.timeline().finished();
        let with_activity = finished.saturating_sub(self.data.log_start);
        if with_activity < LEAST_HISTORY {
            let unit = self.data.activity.calendar().unit();
            return Err(Error::Invalid(format!(
                "--horizon needs at least {LEAST_HISTORY} finished {unit}s to show a trend, and \
                 the events have {with_activity}: use a longer log or a shorter --period"
            )));
        }
        Ok(Trend::new(self.history(finished), periods))
    }

    /// Every subject's shape, with those that are alike merged.
    fn subjects(&self, history: &History, design: &Design) -> Vec<SubjectShape> {
        let sets = self.sets;
        let cohort_role = if sets.signups.is_empty() { Role::Cohort } else { Role::Signup };
        let labelled = sets.labelled.iter().map(|(subject, series)| match subject {
            Subject::Segment { column, .. } if design.signup_segments.contains(column) => {
                (Role::SignupSegment, series)
            }
            Subject::Segment { .. } => (Role::Segment, series),
            _ => (Role::Event, series),
        });
        let all = [(Role::Active, &sets.active), (cohort_role, &sets.cohorts)]
            .into_iter()
            .chain(labelled);

        let returning: usize =
            sets.active.iter().map(|set| set.1.len() - self.arrived_in(set)).sum();
        let mut last_subject = vec![usize::MAX; sets.users];
        let mut classes = BTreeMap::<_, SubjectShape>::new();
        for (number, (role, series)) in all.enumerate() {
            let members = series.iter().flat_map(|(_, users)| users);
            let is_first = |user: &&u32| {
                std::mem::replace(&mut last_subject[**user as usize], number) != number
            };
            let distinct = members.filter(is_first).count();
            let shape = self.shape(history, role, series, returning as f64, distinct as f64);
            // Four classes to a doubling of each share.
            let class = [shape.of_arrivals, shape.of_returning].map(|it| (it.log2() * 4.0) as i32);
            classes
                .entry((role, shape.since, class))
                .and_modify(|it| it.merge(shape))
                .or_insert(shape);
        }
        classes.into_values().collect()
    }

    /// `returning` is the sum of every period's returning users, and `distinct` the subject's users.
    fn shape(
        &self,
        history: &History,
        role: Role,
        series: &Series,
        returning: f64,
        distinct: f64,
    ) -> SubjectShape {
        let begins_early = series.first().is_some_and(|(period, _)| *period < history.log_start);
        let since = if begins_early { 0 } else { history.log_start };
        let members: usize = series.iter().map(|(_, users)| users.len()).sum();
        let new: usize = series.iter().map(|set| self.arrived_in(set)).sum();
        SubjectShape {
            role,
            count: 1.0,
            of_arrivals: share(new as f64, history.arrivals[since..].iter().sum()),
            of_returning: share((members - new) as f64, returning).min(1.0),
            of_everyone: share(distinct, history.users()),
            since,
        }
    }

    /// The users of a period's set who arrived in that period.
    fn arrived_in(&self, (period, users): &(usize, Vec<u32>)) -> usize {
        users.iter().filter(|&&user| usize::from(self.arrival_of[user as usize]) == *period).count()
    }
}

impl SubjectShape {
    fn merge(&mut self, other: Self) {
        let count = self.count + other.count;
        let mean = |mine: f64, theirs: f64| (mine * self.count + theirs * other.count) / count;
        *self = Self {
            count,
            of_arrivals: mean(self.of_arrivals, other.of_arrivals),
            of_returning: mean(self.of_returning, other.of_returning),
            of_everyone: mean(self.of_everyone, other.of_everyone),
            ..*self
        };
    }
}
