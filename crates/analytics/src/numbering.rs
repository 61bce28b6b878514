use cohortkit_core::{Dictionary, Ids, Result};

/// The shortcut has this many entries for each user, and this many more.
const ENTRIES_PER_USER: usize = 8;
const SPARE_ENTRIES: usize = 1 << 21;

const UNKNOWN: u32 = Dictionary::CAPACITY;

/// A dictionary with a shortcut for integers that lie close together, as a database's do: their
/// indexes are also kept in a plain array, which is several times faster to look in.
#[derive(Debug, Default)]
pub struct Numbering {
    pub dictionary: Dictionary,
    /// The index of each integer from `first`.
    shortcut: Vec<u32>,
    first: u64,
}

impl Numbering {
    pub fn resolve(&mut self, users: &Ids) -> Result<Vec<u32>> {
        let Some(integers) = users.integers() else { return self.dictionary.resolve(users) };
        if self.dictionary.ids().is_empty() {
            self.first =
                integers.iter().min().map_or(0, |low| low.saturating_sub(SPARE_ENTRIES as u64 / 4));
        }
        let entry =
            |integer: u64| usize::try_from(integer.wrapping_sub(self.first)).unwrap_or(usize::MAX);
        let mut indexes = Vec::from_iter(
            integers.iter().map(|&id| self.shortcut.get(entry(id)).copied().unwrap_or(UNKNOWN)),
        );
        let unknown = Vec::from_iter((0..indexes.len()).filter(|&row| indexes[row] == UNKNOWN));
        let found = self.dictionary.resolve(&users.select(unknown.iter().copied()))?;

        let limit = self.dictionary.ids().len() * ENTRIES_PER_USER + SPARE_ENTRIES;
        for (row, index) in unknown.into_iter().zip(found) {
            indexes[row] = index;
            let entry = entry(integers[row]);
            if entry < limit {
                self.shortcut.resize(self.shortcut.len().max(entry + 1), UNKNOWN);
                self.shortcut[entry] = index;
            }
        }
        Ok(indexes)
    }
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
        });
    }
}
