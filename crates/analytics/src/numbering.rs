use cohortkit_core::{Dictionary, Ids, Result, hints};
use fearless_simd::{Level, dispatch};

/// The shortcut has this many entries for each user, and this many more.
const ENTRIES_PER_USER: usize = 8;
const SPARE_ENTRIES: usize = 1 << 21;

/// How many rows ahead an entry is fetched.
const AHEAD: usize = 32;

/// How many rows' new users are collected before they are appended to the list.
const BLOCK: usize = 1024;

const UNKNOWN: u32 = Dictionary::CAPACITY;

/// A dictionary with a shortcut for integers that lie close together, as a database's do: their
/// indexes are also kept in a plain array, which is several times faster to look in.
#[derive(Debug, Default)]
pub struct Numbering {
    /// Empty for as long as the shortcut has had room for everyone.
    dictionary: Dictionary,
    /// The users until then.
    early: Ids,
    /// The index of each integer from `first`.
    shortcut: Vec<u32>,
    first: u64,
}

impl Numbering {
    pub fn resolve(&mut self, users: &Ids) -> Result<Vec<u32>> {
        let Some(integers) = users.integers() else { return self.dictionary()?.resolve(users) };
        if self.len() == 0 {
            self.first =
                integers.iter().min().map_or(0, |low| low.saturating_sub(SPARE_ENTRIES as u64 / 4));
        }
        // The shortcut grows to hold every integer that is close enough.
        let limit = self.len().saturating_mul(ENTRIES_PER_USER).saturating_add(SPARE_ENTRIES);
        let limit = limit.min(UNKNOWN as usize);
        let entries = integers.iter().map(|&integer| self.entry(integer));
        let last = dispatch!(Level::new(), _ => entries.clone().fold(0, usize::max));
        if last < limit && self.dictionary.ids().is_empty() {
            self.extend_shortcut(last);
            return Ok(self.resolve_without_dictionary(integers));
        }
        if let Some(last) = entries.filter(|&entry| entry < limit).max() {
            self.extend_shortcut(last);
        }
        self.resolve_with_dictionary(users, integers)
    }

    /// The position in the shortcut that an integer would have.
    #[inline(always)]
    fn entry(&self, integer: u64) -> usize {
        usize::try_from(integer.wrapping_sub(self.first)).unwrap_or(usize::MAX)
    }

    /// Makes the shortcut long enough to have this entry.
    fn extend_shortcut(&mut self, last: usize) {
        if last >= self.shortcut.capacity() {
            hints::make_room(&mut self.shortcut, last.saturating_mul(2));
        }
        self.shortcut.resize(self.shortcut.len().max(last + 1), UNKNOWN);
    }

    /// Starts loading the entry of a row that is soon to come.
    #[inline(always)]
    fn prefetch_after(&self, integers: &[u64], row: usize) {
        if let Some(&later) = integers.get(row + AHEAD) {
            self.shortcut.get(self.entry(later)).map(hints::prefetch);
        }
    }

    /// Numbers integers that all have an entry. New users come at random, so this has no branch on
    /// them: [`UNKNOWN`] is above any index, so an entry's index is the lesser of it and the next.
    fn resolve_without_dictionary(&mut self, integers: &[u64]) -> Vec<u32> {
        let mut indexes = vec![0; integers.len()];
        let mut new_users = [0; BLOCK];
        for (integers, indexes) in integers.chunks(BLOCK).zip(indexes.chunks_mut(BLOCK)) {
            let first_new = self.early.len() as u32;
            let mut next = first_new;
            for (row, (&integer, index)) in integers.iter().zip(indexes).enumerate() {
                self.prefetch_after(integers, row);
                let entry = self.entry(integer);
                let known = self.shortcut[entry];
                *index = known.min(next);
                self.shortcut[entry] = *index;
                new_users[(next - first_new) as usize] = integer;
                next += u32::from(known == UNKNOWN);
            }
            self.early.extend_integers(new_users[..(next - first_new) as usize].iter().copied());
        }
        indexes
    }

    /// Numbers users, who are these integers, by the dictionary unless the shortcut knows them.
    fn resolve_with_dictionary(&mut self, users: &Ids, integers: &[u64]) -> Result<Vec<u32>> {
        let mut indexes = vec![0; integers.len()];
        for (row, index) in indexes.iter_mut().enumerate() {
            self.prefetch_after(integers, row);
            *index = self.shortcut.get(self.entry(integers[row])).copied().unwrap_or(UNKNOWN);
        }
        let unknown = unknown_rows(&indexes);
        let found = self.dictionary()?.resolve(&users.select(unknown.iter().copied()))?;
        for (row, index) in unknown.into_iter().zip(found) {
            indexes[row] = index;
            let entry = self.entry(integers[row]);
            if let Some(known) = self.shortcut.get_mut(entry) {
                *known = index;
            }
        }
        Ok(indexes)
    }

    /// How many users it has numbered.
    pub fn len(&self) -> usize {
        self.early.len() + self.dictionary.ids().len()
    }

    /// Each user's id, at the position of their index.
    pub fn into_ids(self) -> Ids {
        if self.early.is_empty() { self.dictionary.into_ids() } else { self.early }
    }

    /// The dictionary, with everyone in it.
    fn dictionary(&mut self) -> Result<&mut Dictionary> {
        self.dictionary.resolve(&std::mem::take(&mut self.early))?;
        Ok(&mut self.dictionary)
    }
}

/// The rows whose index is [`UNKNOWN`]. They come at random, so a branch on each row would often be
/// mispredicted: this takes a mask of 64 rows at a time, and branches only on its set bits.
fn unknown_rows(indexes: &[u32]) -> Vec<usize> {
    let mut rows = Vec::new();
    for (block, indexes) in indexes.chunks(64).enumerate() {
        let mut mask = 0_u64;
        for (bit, &index) in indexes.iter().enumerate() {
            mask |= u64::from(index == UNKNOWN) << bit;
        }
        while mask != 0 {
            rows.push(block * 64 + mask.trailing_zeros() as usize);
            mask &= mask - 1;
        }
    }
    rows
}

#[cfg(test)]
mod tests {
    use cohortkit_testkit::for_all;
    use proptest::{collection::vec, prelude::*};

    use super::*;

    #[test]
    fn a_batch_of_several_blocks_is_numbered_in_order() {
        let ids = cohortkit_testkit::random(1).map(|draw| draw % 3000);
        let users = Ids::from_iter((0..BLOCK as u64 + 1).chain(ids.take(3 * BLOCK)));
        assert_eq!(Numbering::default().resolve(&users), Dictionary::default().resolve(&users));
    }

    #[test]
    fn the_shortcut_changes_no_index() {
        let id = prop_oneof![20 => "[1-9]", 20 => "(2|3|4)00000[0-9]", 5 => "1844674407370955161[0-5]", 1 => "[ab]"];
        for_all(64, vec(vec(id, 0..30), 1..8), |batches| {
            let (mut numbering, mut plain) = (Numbering::default(), Dictionary::default());
            for users in batches.iter().map(Ids::from_iter) {
                assert_eq!(numbering.resolve(&users), plain.resolve(&users));
            }
            assert!(numbering.into_ids().iter().eq(plain.ids().iter()));
        });
    }
}
