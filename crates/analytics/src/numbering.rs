use cohortkit_core::{Dictionary, Ids, Result, hints};

/// The shortcut has this many entries for each user, and this many more.
const ENTRIES_PER_USER: usize = 8;
const SPARE_ENTRIES: usize = 1 << 21;

/// How many rows ahead an entry is fetched.
const AHEAD: usize = 32;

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
        let (first, shortcut) = (self.first, &self.shortcut[..]);
        let entry =
            |row: usize| usize::try_from(integers[row].wrapping_sub(first)).unwrap_or(usize::MAX);
        let mut indexes = vec![0; integers.len()];
        for (row, index) in indexes.iter_mut().enumerate() {
            if row + AHEAD < integers.len() {
                shortcut.get(entry(row + AHEAD)).map(hints::prefetch);
            }
            *index = shortcut.get(entry(row)).copied().unwrap_or(UNKNOWN);
        }
        let unknown = unknown_rows(&indexes);

        let limit = self.len().saturating_mul(ENTRIES_PER_USER).saturating_add(SPARE_ENTRIES);
        let limit = limit.min(UNKNOWN as usize);
        let entries = || unknown.iter().map(|&row| entry(row));
        let end = entries().filter(|&entry| entry < limit).max().map_or(0, |last| last + 1);
        self.shortcut.resize(self.shortcut.len().max(end), UNKNOWN);
        if self.dictionary.ids().is_empty() && entries().all(|entry| entry < limit) {
            for row in unknown {
                let index = &mut self.shortcut[entry(row)];
                if *index == UNKNOWN {
                    *index = self.early.len() as u32;
                    self.early.push(integers[row].into());
                }
                indexes[row] = *index;
            }
        } else {
            let found = self.dictionary()?.resolve(&users.select(unknown.iter().copied()))?;
            for (row, index) in unknown.into_iter().zip(found) {
                indexes[row] = index;
                if let Some(known) = self.shortcut.get_mut(entry(row)) {
                    *known = index;
                }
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
