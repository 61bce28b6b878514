//! The ledger: a numbered log of what a store's recent writes have changed.
//!
//! A server that fails over or restarts may go back in time, and its stale values look as sound as
//! any. So each node of a cluster holds a copy of the ledger. A copy that is behind shows that its
//! node went back, and the other copies' later entries say what may have been lost with it.

use std::ops::Range;

use cohortkit_core::{Key, Loss, Period, Unit};
use rangemap::RangeSet;
use serde::{Deserialize, Serialize};

use crate::catalog::index_range;

/// The most entries in a ledger. Past that, old neighbours are joined.
const MAX_ENTRIES: usize = 48;

/// The indexes of some periods, for each of [`Unit::ALL`].
pub type ByUnit = [RangeSet<i32>; Unit::ALL.len()];

/// What some writes changed.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Changes {
    /// The periods that users were added to.
    #[serde(skip_serializing_if = "is_default")]
    pub added: ByUnit,
    /// The periods whose users were copied to the earlier sets.
    #[serde(skip_serializing_if = "is_default")]
    pub dropped: ByUnit,
    /// The periods of which sets were deleted.
    #[serde(skip_serializing_if = "is_default")]
    pub emptied: ByUnit,
    /// Whether [`Key::Known`] was written.
    #[serde(skip_serializing_if = "is_default")]
    pub known: bool,
    /// Whether [`Key::Seen`] was written.
    #[serde(skip_serializing_if = "is_default")]
    pub seen: bool,
    /// Whether first-seen took in the store's history.
    #[serde(skip_serializing_if = "is_default")]
    pub history: bool,
    /// The dictionary indexes that were given to users.
    #[serde(skip_serializing_if = "is_default")]
    pub indexes: RangeSet<u32>,
}

pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

fn extend(periods: &mut ByUnit, more: &ByUnit) {
    for (periods, more) in periods.iter_mut().zip(more) {
        periods.extend(more.iter().cloned());
    }
}

impl Changes {
    /// Notes that users were added to a set.
    pub fn add_to(&mut self, key: &Key) {
        match key {
            Key::Period(_, period) => self.added[period.unit as usize].insert(index_range(*period)),
            // A write to an earlier set is noted under the period that it was meant for.
            Key::Earlier(..) => {}
            Key::Known => self.known = true,
            Key::Seen => self.seen = true,
        }
    }

    pub fn extend(&mut self, more: &Self) {
        extend(&mut self.added, &more.added);
        extend(&mut self.dropped, &more.dropped);
        extend(&mut self.emptied, &more.emptied);
        self.known |= more.known;
        self.seen |= more.seen;
        self.history |= more.history;
        self.indexes.extend(more.indexes.iter().cloned());
    }

    /// Whether any of these periods was changed.
    pub fn touches(&self, unit: Unit, indexes: &Range<i32>) -> bool {
        let kinds = [&self.added, &self.dropped, &self.emptied];
        kinds.iter().any(|periods| periods[unit as usize].overlaps(indexes))
    }
}

/// What a store's header says may have been lost, until a writer has taken account of it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Doubts {
    /// Changes that some nodes may have and others lack. Their sets read as missing.
    pub torn: Changes,
    /// Periods whose latest users were lost with the whole server. What is left of them is sound.
    pub cut_short: ByUnit,
}

impl Doubts {
    pub fn extend(&mut self, more: &Self) {
        self.torn.extend(&more.torn);
        extend(&mut self.cut_short, &more.cut_short);
    }

    /// Takes a period's users to have been sent again.
    pub fn settle(&mut self, period: Period) {
        for periods in [&mut self.torn.added, &mut self.torn.dropped, &mut self.cut_short] {
            periods[period.unit as usize].remove(index_range(period));
        }
    }

    /// Takes out the doubts about periods, in the form that a store's notes give them.
    pub fn take_losses(&mut self) -> Vec<(Loss, Unit, Range<i32>)> {
        let kinds = [
            (Loss::Users, &mut self.torn.added),
            (Loss::Drop, &mut self.torn.dropped),
            (Loss::Erasure, &mut self.torn.emptied),
            (Loss::LatestUsers, &mut self.cut_short),
        ];
        let mut losses = Vec::new();
        for (loss, by_unit) in kinds {
            for (unit, runs) in Unit::ALL.into_iter().zip(std::mem::take(by_unit)) {
                losses.extend(runs.into_iter().map(|run| (loss, unit, run)));
            }
        }
        losses
    }
}

/// One copy of a store's ledger.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Ledger {
    /// The seed of the store that it belongs to.
    pub(crate) seed: u64,
    /// The number of the latest checkpoint. Every write that it covers was made before it.
    pub(crate) sequence: u64,
    /// The latest checkpoint that has reached every copy.
    pub(crate) confirmed: u64,
    /// The parts that held the other copies at that checkpoint.
    pub(crate) followers: Vec<u64>,
    /// The header's mapping of ids, which must never be made a second time.
    pub(crate) direct: Option<Range<u64>>,
    pub(crate) numbered: u32,
    /// The dictionary indexes whose entries a checkpoint covers. Only a cluster keeps this.
    pub(crate) entered: Option<RangeSet<u32>>,
    /// Oldest first, each with the number of the last checkpoint that it includes.
    entries: Vec<(u64, Changes)>,
}

impl Ledger {
    /// Adds a checkpoint.
    pub(crate) fn append(&mut self, mut changes: Changes) {
        self.sequence += 1;
        if let Some(entered) = &mut self.entered {
            // An index is logged once, so every set that has it was written after its entry.
            let new = changes.indexes.iter().flat_map(|indexes| entered.gaps(indexes));
            changes.indexes = new.collect();
            entered.extend(changes.indexes.iter().cloned());
        }
        match self.entries.last_mut() {
            _ if is_default(&changes) => {}
            Some((sequence, last)) if *last == changes => *sequence = self.sequence,
            _ => self.entries.push((self.sequence, changes)),
        }
        if self.entries.len() > MAX_ENTRIES {
            self.join_closest_entries();
        }
    }

    /// Joins the two neighbours that span the fewest checkpoints for their age. The log so stays
    /// exact about the latest writes, and a deep rollback doubts only a little more than it lost.
    fn join_closest_entries(&mut self) {
        let coarseness = |&older: &usize| {
            let start = older.checked_sub(1).map_or(0, |before| self.entries[before].0);
            let end = self.entries[older + 1].0;
            (end - start) as f64 / (self.sequence - end + 1) as f64
        };
        let pairs = 0..self.entries.len() - 1;
        let older = pairs.min_by(|a, b| coarseness(a).total_cmp(&coarseness(b))).unwrap_or(0);
        let (_, changes) = self.entries.remove(older);
        self.entries[older].1.extend(&changes);
    }

    /// All that may have been changed after a checkpoint.
    pub(crate) fn changes_since(&self, sequence: u64) -> Changes {
        let mut changes = Changes::default();
        for (_, later) in self.entries.iter().filter(|(last, _)| *last > sequence) {
            changes.extend(later);
        }
        changes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_log_stays_short_and_overstates_a_loss_by_less_than_half() {
        let mut ledger = Ledger::default();
        for index in 0..20_000 {
            let indexes = RangeSet::from_iter(Some(index..index + 1));
            ledger.append(Changes { indexes, ..Changes::default() });
        }
        assert_eq!(ledger.entries.len(), MAX_ENTRIES);
        for depth in [0, 1, 2, 30, 500, 9_000, 20_000] {
            let changes = ledger.changes_since(20_000 - depth);
            let doubted = changes.indexes.into_iter().flatten().count() as u64;
            assert!((depth..=depth * 3 / 2).contains(&doubted), "{doubted} for {depth}");
        }
    }
}
