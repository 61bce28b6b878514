//! First-seen in a set that outlives its workers.
//!
//! A user who is not yet in the seen set is first claimed in the journal, and one claim wins. Its
//! token is the row's identity if there is one, and the claim is kept, so a replay finds it.
//! Otherwise it is the worker's, and is withdrawn once the mark has been passed on and the user is
//! in the set. A dead worker's claim goes to whoever meets the user next.

use std::hash::{BuildHasher, RandomState};

use cohortkit_core::{Estimate, Ids, Result, hash_id};
use cohortkit_durable::Worker;
use foldhash::{HashMap, HashSet};

use crate::seen_set::{SeenSet, Spelling};

/// Known users are resolved this many bytes at a time, which is about eight million UUIDs. A large
/// batch rewrites most of a store's dictionary, so many small ones would take quadratic time.
const KNOWN_BYTES: usize = 128 << 20;

pub struct Shared {
    seen: Box<dyn SeenSet>,
    /// With its token. `None` until one is needed, and again after an error, so that what it had
    /// claimed is taken over.
    worker: Option<(u64, Box<dyn Worker>)>,
    /// Users whom the worker has claimed since the last commit.
    claimed: HashSet<u64>,
    /// Known users who have yet to be resolved.
    known: Ids,
    /// Whether users have been inserted that may not have been written yet.
    is_preloading: bool,
}

/// Rows' tokens are even, and workers' odd.
fn row_token(event_id: u64) -> u64 {
    hash_id(event_id) & !1
}

impl Shared {
    pub fn new(seen: Box<dyn SeenSet>) -> Self {
        Self {
            seen,
            worker: None,
            claimed: HashSet::default(),
            known: Ids::default(),
            is_preloading: false,
        }
    }

    pub fn preload(&mut self, users: &Ids) -> Result<()> {
        self.is_preloading = true;
        self.known.extend(users.iter());
        if self.known.bytes() >= KNOWN_BYTES { self.or_resign(Self::insert_known) } else { Ok(()) }
    }

    fn insert_known(&mut self) -> Result<()> {
        let known = std::mem::take(&mut self.known);
        if known.is_empty() {
            return Ok(());
        }
        let ids = self.seen.resolve(&known, &[])?;
        self.seen.insert(&ids)
    }

    pub fn count(&self) -> Result<Estimate> {
        self.seen.count()
    }

    pub fn mark(
        &mut self,
        users: &Ids,
        spellings: &[Spelling],
        event_ids: Option<&[u64]>,
    ) -> Result<Vec<bool>> {
        self.or_resign(|this| {
            if std::mem::take(&mut this.is_preloading) {
                this.insert_known()?;
                this.seen.flush()?;
            }
            let ids = this.seen.resolve(users, spellings)?;
            match event_ids {
                Some(event_ids) => this.mark_events(&ids, event_ids),
                None => this.mark_as_worker(&ids),
            }
        })
    }

    pub fn commit(&mut self) -> Result<()> {
        self.or_resign(|this| {
            this.insert_known()?;
            let claimed = Vec::from_iter(this.claimed.drain());
            this.seen.insert(&claimed)?;
            this.seen.flush()?;
            this.seen.journal()?.release(&claimed, this.worker.as_ref().map(|worker| worker.0))?;
            this.seen.commit()
        })
    }

    /// Does one step. If it fails, the worker gives up its token, so that others take over its claims.
    fn or_resign<T>(&mut self, step: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let result = step(self);
        if result.is_err() {
            self.worker = None;
            self.claimed.clear();
        }
        self.forget_settled_users();
        result
    }

    /// Between steps, only claimed users still have to be added to the set.
    fn forget_settled_users(&mut self) {
        if self.claimed.is_empty() {
            self.seen.forget_resolved();
        }
    }

    fn mark_events(&mut self, ids: &[u64], event_ids: &[u64]) -> Result<Vec<bool>> {
        let Distinct { users, first_rows, of_row } = Distinct::of(ids);
        // The set is read first. Whoever put a user in it had made the claim already.
        let are_seen = self.seen.contains(&users)?;
        let (old, fresh): (Vec<_>, Vec<_>) = (0..users.len()).partition(|&at| are_seen[at]);
        let select = |positions: &[usize]| Vec::from_iter(positions.iter().map(|&at| users[at]));
        let claims = fresh.iter().map(|&at| (users[at], row_token(event_ids[first_rows[at]])));

        let (journal, mut tokens) = (self.seen.journal()?, vec![None; users.len()]);
        let made = journal.claim(&Vec::from_iter(claims))?.into_iter().map(Some);
        let standing = journal.tokens(&select(&old))?.into_iter().chain(made);
        old.iter().chain(&fresh).zip(standing).for_each(|(&at, token)| tokens[at] = token);
        self.seen.insert(&select(&fresh))?;
        // No mark may be given out that a crash could take back.
        self.seen.commit()?;
        let is_first = |(&at, &id): (&usize, &u64)| tokens[at] == Some(row_token(id));
        Ok(of_row.iter().zip(event_ids).map(is_first).collect())
    }

    fn mark_as_worker(&mut self, ids: &[u64]) -> Result<Vec<bool>> {
        if self.worker.is_none() {
            let token = RandomState::new().hash_one(()) | 1;
            self.worker = self.seen.journal()?.enlist(token)?.map(|worker| (token, worker));
        }
        let Some((token, worker)) = &self.worker else {
            return self.seen.test_and_add(ids);
        };
        let Distinct { users, first_rows, .. } = Distinct::of(ids);
        let unseen = self.seen.contains(&users)?.into_iter().map(|is_seen| !is_seen);
        let is_open = |at: &usize| !self.claimed.contains(&users[*at]);
        let mut open = Vec::from_iter(
            (0..).zip(unseen).filter_map(|(at, is)| is.then_some(at)).filter(is_open),
        );

        let (journal, mut won) = (self.seen.journal()?, Vec::new());
        while !open.is_empty() {
            let claims = Vec::from_iter(open.iter().map(|&at| (users[at], *token)));
            let mut holders = HashMap::<u64, Vec<usize>>::default();
            for (at, holder) in open.drain(..).zip(journal.claim(&claims)?) {
                holders.entry(holder).or_default().push(at);
            }
            won.extend(holders.remove(token).unwrap_or_default());
            for (holder, held) in holders {
                if holder % 2 == 1 && !worker.is_alive(holder)? {
                    let orphans = Vec::from_iter(held.iter().map(|&at| users[at]));
                    journal.release(&orphans, Some(holder))?;
                    open.extend(held);
                }
            }
        }

        // Another worker may have claimed, committed and withdrawn since the set was read.
        let (winners, mut marks) =
            (Vec::from_iter(won.iter().map(|&at| users[at])), vec![false; ids.len()]);
        for (at, is_seen) in won.into_iter().zip(self.seen.contains(&winners)?) {
            marks[first_rows[at]] = !is_seen;
        }
        self.claimed.extend(winners);
        Ok(marks)
    }
}

/// A batch's distinct users, in order of appearance.
struct Distinct {
    users: Vec<u64>,
    first_rows: Vec<usize>,
    /// Each row's position among them.
    of_row: Vec<usize>,
}

impl Distinct {
    fn of(ids: &[u64]) -> Self {
        let (mut users, mut first_rows) = (Vec::new(), Vec::new());
        let mut positions = HashMap::with_capacity_and_hasher(ids.len(), Default::default());
        let position = |(row, &id): (usize, &u64)| {
            *positions.entry(id).or_insert_with(|| {
                users.push(id);
                first_rows.push(row);
                users.len() - 1
            })
        };
        let of_row = ids.iter().enumerate().map(position).collect();
        Self { users, first_rows, of_row }
    }
}
