//! The sets that every backend is given, and the exact answers.

use std::borrow::Cow;

use cohortkit_analytics::{Activity, PeriodUsers};
use cohortkit_core::{Error, Ids, Result, Unit, hash_id};

use crate::{machine, workload::shuffle};

/// The answers come from a tally over users that shares no code with any backend or query, so
/// exact backends are checked too.
pub struct Dataset<'a> {
    pub activity: Cow<'a, Activity>,
    /// Shuffled within each period, as events arrive: sorted ids would flatter bitmaps.
    pub periods: Vec<PeriodUsers>,
    pub window: usize,
    /// For each user, the position of the period in which they joined.
    pub joined_in: Vec<u32>,
    /// For each period, its active users from each cohort so far.
    pub retained: Vec<Vec<u32>>,
    /// For each window, from the one that starts the timeline.
    pub active: Vec<u64>,
}

impl<'a> Dataset<'a> {
    pub fn new(activity: Cow<'a, Activity>, window: Option<usize>) -> Result<Self> {
        let window = choose_window(&activity, window)?;
        let (users, length) = (activity.users().len(), activity.timeline().periods().len());
        let bytes = 4 * activity.memberships() + 20 * users as u64 + 2 * (length * length) as u64;
        machine::require_memory(bytes, "the comparison")?;

        let mut periods: Vec<PeriodUsers> = activity.periods().collect();
        let (mut joined_in, mut last_active_in) = (vec![0; users], vec![0; users]);
        // For each period, the users who have not been active since.
        let mut latest = vec![0_u64; length];
        let (mut retained, mut active) = (Vec::new(), Vec::new());
        for (position, period) in periods.iter_mut().enumerate() {
            for &user in &period.joined {
                (joined_in[user as usize], last_active_in[user as usize]) =
                    (position as u32, position as u32);
                latest[position] += 1;
            }
            let mut by_cohort = vec![0; position + 1];
            for &user in &period.active {
                by_cohort[joined_in[user as usize] as usize] += 1;
                latest[std::mem::replace(&mut last_active_in[user as usize], position as u32)
                    as usize] -= 1;
                latest[position] += 1;
            }
            retained.push(by_cohort);
            if let Some(first) = (position + 1).checked_sub(window) {
                active.push(latest[first..=position].iter().sum());
            }
            period.joined.shrink_to_fit();
            shuffle(&mut period.active, position as u64);
            shuffle(&mut period.joined, position as u64);
        }
        Ok(Self { activity, periods, window, joined_in, retained, active })
    }

    /// These users' own ids.
    pub fn ids(&self, users: &[u32]) -> Ids {
        self.activity.users().select(users.iter().map(|&user| user as usize))
    }

    /// A hash of the sets that does not depend on the order of the events.
    pub fn fingerprint(&self) -> u64 {
        let users =
            Vec::from_iter(self.activity.users().iter().map(|id| hash_id(id.fingerprint())));
        self.periods.iter().fold(self.activity.timeline().finished() as u64, |hash, period| {
            hash_id(
                period
                    .active
                    .iter()
                    .fold(hash, |sum, &user| sum.wrapping_add(users[user as usize])),
            )
        })
    }

    /// The cohorts that have members, each with its complete offsets past 0.
    pub fn judged_cells(&self) -> impl Iterator<Item = (usize, std::ops::Range<usize>)> {
        let finished = self.activity.timeline().finished();
        let cohorts = (0..finished).filter(|&cohort| !self.periods[cohort].joined.is_empty());
        cohorts.map(move |cohort| (cohort, 1..finished - cohort))
    }

    /// The members of a cohort who were active at an offset.
    pub fn retained(&self, cohort: usize, offset: usize) -> u64 {
        self.retained[cohort + offset][cohort].into()
    }
}

fn choose_window(activity: &Activity, asked: Option<usize>) -> Result<usize> {
    let (unit, timeline) = (activity.calendar().unit(), activity.timeline());
    let usual = match unit {
        Unit::Hour => 24,
        Unit::Day => 7,
        Unit::Week => 4,
        Unit::Month => 3,
    };
    let (window, periods) =
        (asked.unwrap_or(timeline.finished().clamp(1, usual)), timeline.periods().len());
    if !(1..=periods).contains(&window) {
        return Err(Error::Invalid(format!(
            "the window must be from 1 to the {periods} {unit}s that the events cover"
        )));
    }
    Ok(window)
}
