//! The sets that every backend is given, the questions that it is asked, and the exact answers.

use std::{borrow::Cow, ops::Range};

use cohortkit_analytics::{
    Active, ActiveUsers, Activity, Catalog, Offset, Question, Retention, RetentionMatrix, Scope,
    Timeline, active_users,
};
use cohortkit_core::{Estimate, Id, Ids, Key, Result, Store, Subject, hash_id};

use crate::{
    Design,
    log_sets::{LogSets, Series, users_at},
    machine,
    tally::{Breakdown, Row, Windows},
    workload::shuffle,
};

/// Ids in one call to a store.
const BATCH: usize = 1 << 16;

/// Part of one set, shuffled as events arrive: sorted ids would flatter bitmaps.
pub struct Batch {
    pub key: Key,
    pub users: Ids,
    /// For a period's active users, whether each is met for the first time.
    pub are_new: Vec<bool>,
}

impl Batch {
    /// The users that test-and-add marked wrongly.
    pub fn mistakes(&self, are_new: &[bool]) -> u64 {
        self.are_new.iter().zip(are_new).filter(|(truth, answer)| truth != answer).count() as u64
    }
}

/// A store's answers about active users: for everyone, then by each of [`Dataset::windows`]' columns.
pub struct ActiveAnswers {
    /// From the first whole window of kept periods.
    pub everyone: Vec<Option<Estimate>>,
    pub by_column: Vec<Vec<ActiveUsers>>,
}

pub struct Dataset<'a> {
    pub activity: Cow<'a, Activity>,
    /// Its timeline is of the kept periods.
    catalog: Catalog,
    pub window: usize,
    /// The position of the first period that is kept.
    pub first_kept: usize,
    /// The position of the first period with any activity.
    pub log_start: usize,
    /// The positions of the known users, in ascending order.
    pub known: Vec<u32>,
    pub known_sets: Vec<Batch>,
    /// Each period's active users, in order.
    pub active_sets: Vec<Batch>,
    pub segment_sets: Vec<Batch>,
    pub cohort_sets: Vec<Batch>,
    /// A hash of who was active when, which does not depend on the order of the events.
    pub fingerprint: u64,
    /// Each period's number of active users.
    pub active_counts: Vec<u32>,
    /// The exact retention of everyone, then by each segment column.
    pub breakdowns: Vec<Breakdown>,
    /// The exact active users of everyone, then by each segment column that events have.
    pub windows: Vec<Windows>,
}

impl<'a> Dataset<'a> {
    pub fn new(
        activity: Cow<'a, Activity>,
        sets: &LogSets,
        design: &Design,
        window: Option<usize>,
    ) -> Result<Self> {
        let timeline = activity.timeline();
        let window = design.window(window, timeline)?;
        let unit = activity.calendar().unit();
        let first_kept = sets.periods.saturating_sub(design.kept(unit).unwrap_or(usize::MAX));
        let is_finished = timeline.finished() == sets.periods;
        let kept =
            Timeline::new(timeline.period(first_kept), sets.periods - first_kept, is_finished)?;
        require_memory(&activity, sets)?;

        let columns = sets.columns();
        let everyone_then_columns = || [None].into_iter().chain(columns.iter().map(Some));
        let offsets = design.sorted_offsets();
        let breakdowns = everyone_then_columns()
            .map(|column| Breakdown::new(sets, column.map(String::as_str), &offsets, first_kept))
            .collect::<Result<_>>()?;
        let windows = everyone_then_columns()
            .filter(|column| column.is_none_or(|column| !design.signup_segments.contains(column)))
            .map(|column| Windows::new(sets, column.map(String::as_str), window))
            .collect();

        let of_series = |subject: &Subject, series: &Series| {
            let of_period = |(position, users): &(usize, Vec<u32>)| {
                let key = Key::Period(subject.clone(), timeline.period(*position));
                batches(activity.users(), key, users, *position, |_| None)
            };
            Vec::from_iter(series.iter().flat_map(of_period))
        };
        let segments = sets.labelled.iter().filter(|(it, _)| matches!(it, Subject::Segment { .. }));
        let active_count = |position| users_at(&sets.active, position).len() as u32;
        Ok(Self {
            catalog: Catalog { timeline: kept, ..activity.catalog("") },
            window,
            first_kept,
            log_start: sets.log_start(),
            known: sets.known.clone(),
            known_sets: batches(activity.users(), Key::Known, &sets.known, 0, |_| None),
            active_sets: active_batches(&activity, sets),
            segment_sets: segments
                .flat_map(|(subject, series)| of_series(subject, series))
                .collect(),
            cohort_sets: of_series(&Subject::Signup, &sets.cohorts),
            fingerprint: fingerprint(&activity, sets),
            active_counts: (0..sets.periods).map(active_count).collect(),
            breakdowns,
            windows,
            activity,
        })
    }

    pub fn periods(&self) -> usize {
        self.active_counts.len()
    }

    /// Each active user who is not known, once, in order of first activity.
    pub fn new_users(&self) -> impl Iterator<Item = Id<'_>> {
        let marked =
            self.active_sets.iter().flat_map(|batch| batch.users.iter().zip(&batch.are_new));
        marked.filter_map(|(user, &is_new)| is_new.then_some(user))
    }

    /// How many users first-seen ends with: the known and the active.
    pub fn users_seen(&self) -> usize {
        let known = self.known_sets.iter().map(|batch| batch.users.len());
        known.sum::<usize>() + self.new_users().count()
    }

    /// The sets that active users are counted from, with the known users first.
    pub fn period_sets(&self) -> impl Iterator<Item = &Batch> {
        self.known_sets.iter().chain(&self.active_sets).chain(&self.segment_sets)
    }

    /// The users to number before any set is written, in order. A store meets a user at their
    /// recorded signup, which may be long before their first activity.
    pub fn numbered_first(&self) -> impl Iterator<Item = &Batch> {
        let has_signups = self.activity.has_signups();
        self.known_sets.iter().chain(&self.cohort_sets).filter(move |_| has_signups)
    }

    /// Drops the periods that are not kept, so that writes to them go to the earlier sets.
    pub fn drop_old_periods(&self, store: &mut dyn Store) -> Result<()> {
        if self.first_kept == 0 {
            return Ok(());
        }
        store.drop_before(self.catalog.timeline.period(0))
    }

    /// Declares every period recorded.
    pub fn record(&self, store: &mut dyn Store) -> Result<()> {
        self.catalog.timeline.periods().try_for_each(|period| store.record(period))
    }

    /// Gives an empty store every set, after passing each resolved id through `change`.
    pub fn fill(&self, store: &mut dyn Store, change: impl Fn(&mut [u64])) -> Result<()> {
        self.drop_old_periods(store)?;
        for batch in self.period_sets().chain(&self.cohort_sets) {
            let mut ids = store.resolve(&batch.users)?;
            change(&mut ids);
            store.insert(&batch.key, &ids)?;
        }
        self.record(store)?;
        store.compact()
    }

    /// A matrix for each of [`breakdowns`](Self::breakdowns), from a store that has every set.
    pub fn retention(&self, store: &dyn Store) -> Result<Vec<RetentionMatrix>> {
        let ask = |breakdown: &Breakdown| {
            let question = Retention { offsets: breakdown.offsets.clone(), ..Retention::default() };
            let Some(column) = &breakdown.column else { return question.ask(store, &self.catalog) };
            // The segments' sets are whole, as in a deployed store, so the question must intersect
            // them with the cohorts. It does that when the cohorts are recorded signups.
            let mut catalog = Catalog { cohorts_are_precomputed: false, ..self.catalog.clone() };
            catalog.subjects.push(Subject::Signup);
            Retention { scope: Scope::by(column), ..question }.ask(store, &catalog)
        };
        self.breakdowns.iter().map(ask).collect()
    }

    /// Every window of active users, from a store that has every set.
    pub fn active(&self, store: &dyn Store) -> Result<ActiveAnswers> {
        let everyone = active_users(store, self.catalog.timeline, self.window)?;
        let by_column = |column| {
            Active { windows: vec![self.window], did: None, scope: Scope::by(column) }
                .ask(store, &self.catalog)
        };
        let columns = self.windows.iter().filter_map(|windows| windows.column.as_ref());
        Ok(ActiveAnswers { everyone, by_column: columns.map(by_column).collect::<Result<_>>()? })
    }

    /// The cells of a row that error is judged by, each with its position: those that are complete,
    /// and past offset 0 unless the offsets were named.
    pub fn judged_cells(
        &self,
        breakdown: &Breakdown,
        row: &Row,
    ) -> impl Iterator<Item = (usize, Offset)> {
        let finished = self.activity.timeline().finished();
        let first = usize::from(breakdown.offsets.is_empty());
        let cells = (first..row.retained.len()).map(|at| (at, breakdown.offset(at)));
        cells.filter(move |(_, offset)| {
            row.cohort + usize::from(offset.first) >= self.log_start
                && row.cohort + usize::from(offset.last) < finished
        })
    }

    /// The positions of the periods that end a whole window of finished periods that are kept.
    pub fn judged_windows(&self) -> Range<usize> {
        self.first_kept + self.window - 1..self.activity.timeline().finished()
    }
}

fn require_memory(activity: &Activity, sets: &LogSets) -> Result<()> {
    let users = activity.users();
    let id_bytes = (users.bytes() as u64).div_ceil(users.len() as u64);
    let segments = sets.segments().flat_map(|(.., series)| series);
    let members = segments.map(|(_, users)| users.len() as u64).sum::<u64>()
        + activity.memberships()
        + users.len() as u64;
    let tally = 16 * users.len() + 2 * sets.periods * sets.periods;
    machine::require_memory((id_bytes + 1) * members + tally as u64, "the comparison")
}

/// One set in batches. `is_new` gives each user's mark, in a set that has them.
fn batches(
    ids: &Ids,
    key: Key,
    users: &[u32],
    seed: usize,
    mut is_new: impl FnMut(usize) -> Option<bool>,
) -> Vec<Batch> {
    let mut users = users.to_vec();
    shuffle(&mut users, seed as u64);
    let batch = |users: &[u32]| {
        let positions = users.iter().map(|&user| user as usize);
        let are_new = positions.clone().map_while(&mut is_new).collect();
        let mut users = ids.select(positions);
        users.compact();
        Batch { key: key.clone(), users, are_new }
    };
    users.chunks(BATCH).map(batch).collect()
}

fn active_batches(activity: &Activity, sets: &LogSets) -> Vec<Batch> {
    let mut is_seen = vec![false; sets.users];
    sets.known.iter().for_each(|&user| is_seen[user as usize] = true);
    let of_period = |(position, users): &(usize, Vec<u32>)| {
        let key = Key::active(activity.timeline().period(*position));
        let is_new = |user: usize| Some(!std::mem::replace(&mut is_seen[user], true));
        batches(activity.users(), key, users, *position, is_new)
    };
    sets.active.iter().flat_map(of_period).collect()
}

/// Results files hold this, so it must not change between releases.
fn fingerprint(activity: &Activity, sets: &LogSets) -> u64 {
    let hashes = Vec::from_iter(activity.users().iter().map(|id| hash_id(id.fingerprint())));
    let add_period = |fingerprint: u64, position| {
        let present = users_at(&sets.active, position).iter();
        hash_id(present.map(|&user| hashes[user as usize]).fold(fingerprint, u64::wrapping_add))
    };
    (0..sets.periods).fold(activity.timeline().finished() as u64, add_period)
}
