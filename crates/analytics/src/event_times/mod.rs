//! When each user did the events that a question needs in order. Sets know only the period.

mod buckets;
mod sorting;

use std::{
    ops::Range,
    sync::atomic::{AtomicUsize, Ordering},
    thread,
};

use buckets::Buckets;
use cohortkit_core::Subject;
use foldhash::HashMap;
use sorting::for_each_user;

/// One event of one user.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Row {
    /// Nanoseconds since 1970 in UTC.
    pub instant: i64,
    /// The user's position in the activity.
    pub user: u32,
    /// The position of what the event was in [`EventTimes::kinds`].
    pub kind: u32,
}

/// The rows of some events, which may be added in any order and are read user by user.
#[derive(Debug, Clone, Default)]
pub struct EventTimes {
    /// The subjects whose rows are kept.
    wanted: Vec<Subject>,
    /// Each distinct kind of row: its wanted subject, then any segment values that were kept.
    /// The first kinds are the wanted subjects alone.
    kinds: Vec<Vec<Subject>>,
    /// The kind that is another kind with one more subject, given by its number.
    longer_kinds: HashMap<(u32, u32), u32>,
    rows: Buckets,
    /// The instants outside which only signups count, if there are any such.
    span: Option<Range<i64>>,
}

/// A batch of rows, by column. Subjects are given by their numbers.
pub struct Columns<'a> {
    pub users: &'a [u32],
    pub instants: &'a [i64],
    /// What all the rows are: activity or signups.
    pub subject: usize,
    pub events: Option<&'a [u32]>,
    /// The segment values to keep with the rows of the first wanted subject.
    pub values: &'a [Vec<u32>],
}

impl EventTimes {
    /// A list that keeps the rows of these subjects.
    pub fn new(wanted: Vec<Subject>) -> Self {
        let kinds = wanted.iter().map(|subject| vec![subject.clone()]).collect();
        Self { wanted, kinds, ..Self::default() }
    }

    /// What each kind of row is: a wanted subject, then its segment values.
    pub fn kinds(&self) -> &[Vec<Subject>] {
        &self.kinds
    }

    /// Adds those of a batch's rows that are wanted, other than one user's. `subjects` are the
    /// recording's, by number, and `user_count` is above every position.
    pub fn add(
        &mut self,
        batch: &Columns,
        subjects: &[Subject],
        user_count: usize,
        left_out: Option<u32>,
    ) {
        let kind_of = |subject: &Subject| {
            (0_u32..).zip(&self.wanted).find(|it| it.1 == subject).map(|it| it.0)
        };
        let kind_of_subject = Vec::from_iter(subjects.iter().map(kind_of));
        self.rows.extend_to(user_count);
        for (row, (&user, &instant)) in batch.users.iter().zip(batch.instants).enumerate() {
            let named = batch.events.and_then(|events| kind_of_subject[events[row] as usize]);
            let Some(mut kind) = named.or(kind_of_subject[batch.subject]) else { continue };
            if Some(user) == left_out {
                continue;
            }
            if !batch.values.is_empty() && kind == 0 {
                for values in batch.values {
                    kind = self.longer_kind(kind, values[row], subjects);
                }
            }
            self.rows.push(Row { instant, user, kind });
        }
    }

    fn longer_kind(&mut self, kind: u32, subject: u32, subjects: &[Subject]) -> u32 {
        *self.longer_kinds.entry((kind, subject)).or_insert_with(|| {
            let mut longer = self.kinds[kind as usize].clone();
            longer.push(subjects[subject as usize].clone());
            self.kinds.push(longer);
            self.kinds.len() as u32 - 1
        })
    }

    /// Leaves out the rows outside a span of instants, other than signups.
    pub fn keep_within(&mut self, span: Range<i64>) {
        self.span = Some(span);
    }

    /// Takes out the rows that [`keep_within`](Self::keep_within) left out.
    fn retain_kept(&self, rows: &mut Vec<Row>) {
        if let Some(span) = &self.span {
            let is_signup = |row: &Row| self.kinds[row.kind as usize][0] == Subject::Signup;
            rows.retain(|row| span.contains(&row.instant) || is_signup(row));
        }
    }

    /// Calls `visit` with each user's rows in time order, on every core, and returns all that it
    /// added to its list, in the order of the users.
    pub fn search<T: Send>(&self, visit: impl Fn(&[Row], &mut Vec<T>) + Sync) -> Vec<T> {
        let next_bucket = AtomicUsize::new(0);
        let work = || {
            let mut results = Vec::new();
            let mut words = Vec::new();
            let mut gathered = Vec::new();
            let mut sorted = Vec::new();
            loop {
                let position = next_bucket.fetch_add(1, Ordering::Relaxed);
                if position >= self.rows.len() {
                    return results;
                }
                let mut found = Vec::new();
                self.rows.read(position, &mut words, &mut gathered);
                self.retain_kept(&mut gathered);
                for_each_user(&mut gathered, &mut sorted, |rows| visit(rows, &mut found));
                results.push((position, found));
            }
        };
        let cores = thread::available_parallelism().map_or(1, usize::from);
        let mut results = thread::scope(|scope| {
            // A thread that the system refuses only makes the search slower.
            let spawn = |_| thread::Builder::new().spawn_scoped(scope, work).ok();
            let helpers = Vec::from_iter((1..cores.min(self.rows.len())).filter_map(spawn));
            let mut results = work();
            for helper in helpers {
                let found = helper.join();
                results.extend(found.unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
            }
            results
        });
        results.sort_unstable_by_key(|(position, _)| *position);
        results.into_iter().flat_map(|(_, found)| found).collect()
    }
}
