//! Keeping the copies of the [ledger](crate::ledger) in step, and noticing when one is not.
//!
//! The *leader* is the copy beside the header, and the *followers* are those on the other nodes.
//! A checkpoint follows the writes that it covers, and has four steps:
//!
//! 1. It adds an entry to the leader.
//! 2. It copies the leader to each follower.
//! 3. It marks the entry as confirmed in the leader.
//! 4. It visits every node once more, and fails if any has been disrupted since the batch began.
//!
//! So a follower is never ahead of the leader, nor behind what the leader has confirmed, unless a
//! node has gone back in time. A writer that stops at any step breaks neither rule. A node that goes
//! back before step 4 fails the checkpoint, and one that goes back later breaks a rule.
//!
//! On a cluster, a write that relies on another node's is therefore preceded by a checkpoint. A lone
//! server goes back as a whole, so it needs one only at a commit, and its only follower is the
//! ledger that a handle remembers.

use std::sync::{Mutex, MutexGuard, PoisonError};

use cohortkit_core::Result;
use rangemap::RangeSet;

use crate::{
    DurableStore, Name, Swap,
    catalog::Header,
    ledger::{Changes, Doubts, Ledger},
};

const LEDGER: &str = "ledger";
const LEADER: Name = Name { path: LEDGER, part: 0 };

/// A handle's place in the protocol.
#[derive(Default)]
pub struct Checkpoints(Mutex<State>);

#[derive(Default)]
struct State {
    batch: Option<Batch>,
    /// The ledger as of this handle's last checkpoint.
    remembered: Option<Ledger>,
}

/// The writes from one commit to the next.
struct Batch {
    /// The space's count of disruptions when the batch began.
    disruptions: u64,
    followers: Vec<u64>,
    /// What has been written since the last checkpoint, if anything has.
    unsaved: Option<Changes>,
    /// The dictionary indexes that a checkpoint is known to cover.
    entered: RangeSet<u32>,
}

/// Every copy of the ledger, as it was read.
struct Copies {
    leader: Ledger,
    leader_bytes: Option<Vec<u8>>,
    rollback: Option<Rollback>,
}

/// The evidence that a node has gone back in time.
pub struct Rollback {
    /// The copy that knows of the most checkpoints.
    pub newest: Ledger,
    /// The last checkpoint that every node still has.
    common: u64,
    /// Whether everything went back together.
    pub is_whole: bool,
}

impl Rollback {
    pub fn doubts(&self) -> Doubts {
        let changes = self.newest.changes_since(self.common);
        if !self.is_whole {
            return Doubts { torn: changes, ..Doubts::default() };
        }
        let Changes { added, emptied, known, .. } = changes;
        Doubts { torn: Changes { emptied, known, ..Changes::default() }, cut_short: added }
    }
}

impl DurableStore {
    fn state(&self) -> MutexGuard<'_, State> {
        self.checkpoints.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// What this handle knows of the store's latest writes, if the store keeps a ledger.
    pub fn ledger(&self) -> Option<Ledger> {
        self.state().remembered.clone()
    }

    /// Gives a new handle what an earlier one [knew](Self::ledger), so that it notices if a lone
    /// server has since gone back in time.
    pub fn remember(&mut self, ledger: Ledger) {
        self.state().remembered = Some(ledger).filter(|ledger| ledger.seed == self.seed);
    }

    /// A number that goes up with each commit, in a store that keeps a ledger.
    pub(crate) fn sequence(&self) -> Result<u64> {
        Ok(self.read_leader()?.0.sequence)
    }

    fn read_leader(&self) -> Result<(Ledger, Option<Vec<u8>>)> {
        let bytes = self.space.get(&[LEADER])?.pop().flatten();
        Ok((self.parse_copy(LEADER, bytes.as_deref())?, bytes))
    }

    /// A copy that is absent, or is left from an earlier store in this place, knows of nothing.
    fn parse_copy(&self, name: Name, bytes: Option<&[u8]>) -> Result<Ledger> {
        let ledger: Option<Ledger> = self.space.parse(name, bytes)?;
        Ok(ledger.filter(|ledger| ledger.seed == self.seed).unwrap_or_default())
    }

    fn read_copies(&self, followers: &[u64]) -> Result<Copies> {
        let remembered = self.ledger();
        let (mut leader, mut leader_bytes) = self.read_leader()?;
        // The slots may have moved, so the parts that were confirmed need not be today's.
        let new_parts = followers.iter().filter(|part| !leader.followers.contains(part));
        let names = follower_names(leader.followers.iter().chain(new_parts));
        let mut others = Vec::new();
        for (&name, bytes) in names.iter().zip(self.space.get(&names)?) {
            others.push(self.parse_copy(name, bytes.as_deref())?);
        }
        let sequences = others[..leader.followers.len()].iter().map(|copy| copy.sequence);
        let behind = sequences.filter(|&sequence| sequence < leader.confirmed).min();

        let furthest = others.into_iter().chain(remembered).max_by_key(|copy| copy.sequence);
        if furthest.as_ref().is_some_and(|copy| copy.sequence > leader.sequence) {
            // Another writer may have made a checkpoint since the leader was read.
            (leader, leader_bytes) = self.read_leader()?;
        }
        let ahead = furthest.filter(|copy| copy.sequence > leader.sequence);
        let rollback = (ahead.is_some() || behind.is_some()).then(|| Rollback {
            newest: ahead.unwrap_or_else(|| leader.clone()),
            common: behind.unwrap_or(leader.sequence),
            is_whole: names.is_empty(),
        });
        Ok(Copies { leader, leader_bytes, rollback })
    }

    /// The rollback that no writer has yet recovered from, if there is one.
    pub(crate) fn pending_rollback(&self) -> Result<Option<Rollback>> {
        let Some(followers) = self.space.other_nodes() else { return Ok(None) };
        Ok(self.read_copies(&followers)?.rollback)
    }

    /// The header, with the doubts that a recovery would give it. This writes nothing.
    pub(crate) fn inspected_header(&self) -> Result<Header> {
        // A recovery changes the header before the ledger, so in this order one of them shows it.
        let rollback = self.pending_rollback()?;
        let mut header = self.header()?;
        rollback.iter().for_each(|rollback| header.doubts.extend(&rollback.doubts()));
        Ok(header)
    }

    /// Begins a batch, after recovering from any rollback. If one has begun, this fails unless no
    /// node has been disrupted since.
    pub(crate) fn begin_batch(&self) -> Result<()> {
        if self.state().batch.is_some() {
            return self.require_undisrupted();
        }
        loop {
            let disruptions = self.space.disruptions();
            let Some(followers) = self.space.other_nodes() else { return Ok(()) };
            let Copies { leader, rollback, .. } = self.read_copies(&followers)?;
            if self.space.disruptions() != disruptions {
                continue;
            }
            let entered = leader.entered.unwrap_or_default();
            self.state().batch = Some(Batch { disruptions, followers, unsaved: None, entered });
            let Some(rollback) = rollback else { return Ok(()) };
            let recovered = self.recover(&rollback).and_then(|()| self.realign(rollback));
            self.state().batch = None;
            recovered?;
        }
    }

    /// Fails, and ends the batch, if a node may have gone back in time since it began.
    fn require_undisrupted(&self) -> Result<()> {
        let began_with = self.state().batch.as_ref().map(|batch| batch.disruptions);
        if began_with == Some(self.space.disruptions()) { Ok(()) } else { self.abandon_batch() }
    }

    /// After an error, lets the next write begin a new batch if this one can no longer be committed.
    pub(crate) fn leave_disrupted_batch(&self) {
        _ = self.require_undisrupted();
    }

    fn abandon_batch(&self) -> Result<()> {
        self.state().batch = None;
        Err(self.space.error("a server restarted or failed over while writing"))
    }

    /// Notes a write for the next checkpoint.
    pub(crate) fn note(&self, change: impl FnOnce(&mut Changes)) {
        if let Some(batch) = &mut self.state().batch {
            change(batch.unsaved.get_or_insert_default());
        }
    }

    /// Notes dictionary indexes that are about to be used, unless a checkpoint covers them.
    pub(crate) fn note_indexes(&self, indexes: impl IntoIterator<Item = u32>) {
        let mut state = self.state();
        let Some(batch) = state.batch.as_mut().filter(|batch| !batch.followers.is_empty()) else {
            return;
        };
        let mut new = Vec::from_iter(indexes.into_iter().filter(|it| !batch.entered.contains(it)));
        new.sort_unstable();
        for run in new.chunk_by(|a, b| b - a <= 1) {
            let indexes = run[0]..run[run.len() - 1] + 1;
            batch.unsaved.get_or_insert_default().indexes.insert(indexes);
        }
    }

    /// Whether a batch has begun on a space of several nodes.
    pub(crate) fn is_on_cluster(&self) -> bool {
        self.state().batch.as_ref().is_some_and(|batch| !batch.followers.is_empty())
    }

    /// On a cluster, makes sure that the loss of any write so far would be noticed.
    pub(crate) fn secure_writes(&self) -> Result<()> {
        if self.is_on_cluster() { self.checkpoint() } else { Ok(()) }
    }

    /// Ends the batch with a checkpoint. A handle that has written before also looks for a rollback
    /// when it has nothing to write, since on a lone server nobody else can see one.
    pub(crate) fn end_batch(&self) -> Result<()> {
        if self.ledger().is_some() {
            self.begin_batch()?;
        }
        let outcome = self.checkpoint();
        self.state().batch = None;
        outcome
    }

    fn checkpoint(&self) -> Result<()> {
        let take = |batch: &mut Batch| Some((batch.unsaved.take()?, batch.followers.clone()));
        let Some((changes, followers)) = self.state().batch.as_mut().and_then(take) else {
            return Ok(());
        };
        loop {
            let header = self.header()?;
            let Copies { leader: mut next, leader_bytes, rollback } =
                self.read_copies(&followers)?;
            self.require_undisrupted()?;
            if rollback.is_some() {
                return self.abandon_batch();
            }
            next.seed = self.seed;
            next.direct = next.direct.or(header.direct);
            next.numbered = next.numbered.max(header.numbered);
            // Whoever was numbered before the store was on a cluster is in no entry of the ledger.
            let earlier = || Some(0..header.numbered).into_iter().filter(|it| !it.is_empty());
            let entered = next.entered.take().unwrap_or_else(|| earlier().collect());
            next.entered = (!followers.is_empty()).then_some(entered);
            next.append(changes.clone());
            let swap = Swap::new(LEADER, leader_bytes.as_deref(), self.space.to_record(&next)?);
            if self.space.swap(&[swap])? == [true] {
                return self.spread(next, followers);
            }
        }
    }

    /// Takes the last three steps of a checkpoint that the leader has.
    fn spread(&self, ledger: Ledger, followers: Vec<u64>) -> Result<()> {
        if followers != ledger.followers || !followers.is_empty() {
            let names = follower_names(&followers);
            self.bring_up_to(&ledger, &names)?;
            self.space.update(&[LEDGER], |_, leader: &mut Option<Ledger>| {
                self.require_undisrupted()?;
                if let Some(leader) = leader.as_mut().filter(|it| it.confirmed < ledger.sequence) {
                    leader.confirmed = ledger.sequence;
                    leader.followers.clone_from(&followers);
                }
                Ok(())
            })?;
            self.space.get(&names)?;
        }
        self.require_undisrupted()?;
        let mut state = self.state();
        if let Some((batch, entered)) = state.batch.as_mut().zip(ledger.entered.clone()) {
            batch.entered = entered;
        }
        state.remembered = Some(ledger);
        Ok(())
    }

    /// Replaces each of some copies that is behind this one.
    fn bring_up_to(&self, ledger: &Ledger, names: &[Name]) -> Result<()> {
        let record = self.space.to_record(ledger)?;
        self.space.rewrite(names, |position, bytes| {
            self.require_undisrupted()?;
            let copy = self.parse_copy(names[position], bytes)?;
            Ok((copy.sequence < ledger.sequence).then(|| record.clone()))
        })
    }

    /// Puts the copies in step again, once a rollback's doubts are in the header. The header's node
    /// could go back in turn, so the doubts are logged again as a new checkpoint.
    fn realign(&self, rollback: Rollback) -> Result<()> {
        let doubts = rollback.doubts();
        let mut ledger = rollback.newest;
        let entered = ledger.entered.take();
        ledger.append(doubts.torn);
        ledger.entered = entered;
        self.bring_up_to(&ledger, &[LEADER])?;
        let (leader, _) = self.read_leader()?;
        let mut followers = self.space.other_nodes().unwrap_or_default();
        followers.extend(&leader.followers);
        followers.sort_unstable();
        followers.dedup();
        self.spread(leader, followers)
    }
}

fn follower_names<'a>(parts: impl IntoIterator<Item = &'a u64>) -> Vec<Name<'static>> {
    parts.into_iter().map(|&part| Name { path: LEDGER, part }).collect()
}
