//! The sets that every backend is given, and the exact answers.

use std::borrow::Cow;

use cohortkit_analytics::{Activity, Catalog, PeriodUsers, Question, Retention, RetentionMatrix};
use cohortkit_core::{Error, Ids, Key, Result, Store, Unit, hash_id};

use crate::{machine, workload::shuffle};

/// Ids in one call to a store.
const BATCH: usize = 1 << 16;

/// Part of one set, shuffled as events arrive: sorted ids would flatter bitmaps.
pub struct Batch {
    pub key: Key,
    pub users: Ids,
    /// Whether each user joined in this period.
    pub are_new: Vec<bool>,
}

impl Batch {
    /// The users that test-and-add marked wrongly.
    pub fn mistakes(&self, are_new: &[bool]) -> u64 {
        self.are_new.iter().zip(are_new).filter(|(truth, answer)| truth != answer).count() as u64
    }
}

/// The answers come from a tally over users that shares no code with any backend or query, so
/// exact backends are checked too.
pub struct Dataset<'a> {
    pub activity: Cow<'a, Activity>,
    catalog: Catalog,
    pub window: usize,
    /// Each period's active users, in order.
    pub active_sets: Vec<Batch>,
    pub cohort_sets: Vec<Batch>,
    /// A hash of the sets that does not depend on the order of the events.
    pub fingerprint: u64,
    /// Each cohort's members.
    pub sizes: Vec<u64>,
    /// For each period, its active users from each cohort so far.
    retained: Vec<Vec<u32>>,
    /// For each window, from the one that starts the timeline.
    pub active: Vec<u64>,
}

impl<'a> Dataset<'a> {
    pub fn new(activity: Cow<'a, Activity>, window: Option<usize>) -> Result<Self> {
        let window = choose_window(&activity, window)?;
        let (users, timeline) = (activity.users(), activity.timeline());
        let (count, periods) = (users.len() as u64, timeline.periods().len());
        let id_bytes = (users.bytes() as u64).div_ceil(count);
        let bytes = (id_bytes + 1) * (activity.memberships() + count)
            + 16 * count
            + 2 * (periods * periods) as u64;
        machine::require_memory(bytes, "the comparison")?;

        let (mut active_sets, mut cohort_sets, mut retained, mut active) =
            (vec![], vec![], vec![], vec![]);
        let mut fingerprint = timeline.finished() as u64;
        // For each user: the cohort, and the periods of first and last being active.
        let (mut history, mut sizes) = (vec![(u16::MAX, 0, 0); users.len()], Vec::new());
        // For each period, the users who have not been active since.
        let mut latest = vec![0_u64; periods];
        for ((now, PeriodUsers { period, active: present, joined: new }), joined) in
            (0_u16..).zip(activity.periods()).zip(activity.cohorts())
        {
            new.iter()
                .for_each(|&user| history[user as usize] = (history[user as usize].0, now, now));
            joined.iter().for_each(|&user| history[user as usize].0 = now);
            latest[now as usize] = new.len() as u64;
            sizes.push(joined.len() as u64);
            let mut by_cohort = vec![0; now as usize + 1];
            for &user in &present {
                let (cohort, _, last) = &mut history[user as usize];
                by_cohort.get_mut(*cohort as usize).into_iter().for_each(|count| *count += 1);
                latest[std::mem::replace(last, now) as usize] -= 1;
                latest[now as usize] += 1;
            }
            retained.push(by_cohort);
            if let Some(first) = (now as usize + 1).checked_sub(window) {
                active.push(latest[first..=now as usize].iter().sum());
            }

            let hashes = present
                .iter()
                .filter_map(|&user| users.get(user as usize))
                .map(|id| hash_id(id.fingerprint()));
            fingerprint = hash_id(hashes.fold(fingerprint, u64::wrapping_add));
            let sets = [
                (&mut active_sets, Key::active(period), present),
                (&mut cohort_sets, Key::signup(period), joined),
            ];
            for (batches, key, mut members) in sets {
                shuffle(&mut members, now.into());
                batches.extend(members.chunks(BATCH).map(|members| {
                    let positions = members.iter().map(|&user| user as usize);
                    let are_new = positions.clone().map(|user| history[user].1 == now).collect();
                    let mut users = users.select(positions);
                    users.compact();
                    Batch { key: key.clone(), users, are_new }
                }));
            }
        }
        let catalog = activity.catalog("");
        Ok(Self {
            activity,
            catalog,
            window,
            active_sets,
            cohort_sets,
            fingerprint,
            sizes,
            retained,
            active,
        })
    }

    pub fn periods(&self) -> usize {
        self.retained.len()
    }

    /// Declares every period recorded.
    pub fn record(&self, store: &mut dyn Store) -> Result<()> {
        self.activity.timeline().periods().try_for_each(|period| store.record(period))
    }

    /// The whole matrix, from a store that has been given every set.
    pub fn retention(&self, store: &dyn Store) -> Result<RetentionMatrix> {
        Retention::default().ask(store, &self.catalog)
    }

    /// The cohorts that have members, each with its complete offsets past 0.
    pub fn judged_cells(&self) -> impl Iterator<Item = (usize, std::ops::Range<usize>)> {
        let finished = self.activity.timeline().finished();
        let cohorts = (0..finished).filter(|&cohort| self.sizes[cohort] > 0);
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
