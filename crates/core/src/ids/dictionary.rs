use std::hash::BuildHasher;

use foldhash::quality::RandomState;

use super::table::{Table, VACANT};
use crate::{Error, Id, Ids, Result};

/// Numbers distinct ids 0, 1, 2… in order of first appearance.
///
/// It compares whole ids, so two users never share an index, and its hash is randomly seeded.
#[derive(Debug, Clone, Default)]
pub struct Dictionary {
    integers: Table<u64>,
    uuids: Table<u128>,
    texts: Table<TextKey>,
    text: Vec<u8>,
    hasher: RandomState,
    len: u32,
}

/// Where a text id lies in the dictionary's text.
#[derive(Debug, Clone, Copy, Default)]
#[repr(C, packed(4))]
struct TextKey {
    start: usize,
    length: u32,
    /// The top of its hash: enough to place it, and to skip most unequal text unread.
    tag: u32,
}

impl TextKey {
    fn hash(self) -> u64 {
        u64::from(self.tag) << 32
    }

    fn of(self, text: &[u8]) -> &[u8] {
        &text[self.start..][..self.length as usize]
    }
}

impl Dictionary {
    /// The most ids that a dictionary holds.
    pub const CAPACITY: u32 = VACANT;

    /// Passes each id's index to `found`, adding the ids that are new.
    pub fn resolve<'a>(
        &mut self,
        ids: impl Iterator<Item = Id<'a>> + Clone,
        mut found: impl FnMut(u32),
    ) -> Result<()> {
        const AHEAD: usize = 16;
        let mut upcoming = ids.clone();
        let mut start = |this: &Self| upcoming.next().map_or(0, |id| this.hash_and_prefetch(id));
        let mut hashes: [u64; AHEAD] = std::array::from_fn(|_| start(self));
        for (position, id) in ids.enumerate() {
            let hash = std::mem::replace(&mut hashes[position % AHEAD], start(self));
            found(match self.find(id, hash) {
                Some(index) => index,
                None => self.add(id, hash)?,
            });
        }
        Ok(())
    }

    /// The number of distinct ids.
    pub fn len(&self) -> usize {
        self.len as usize
    }

    /// Whether it holds no ids.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Every id, at the position of its index.
    pub fn ids(&self) -> Ids {
        let integers = self.integers.entries().map(|(index, key)| (index, Id::Integer(key)));
        let uuids = self.uuids.entries().map(|(index, key)| (index, Id::Uuid(key)));
        let texts = self.texts.entries().map(|(index, key)| (index, Id::Text(key.of(&self.text))));
        Ids::scattered(self.len(), integers.chain(uuids).chain(texts))
    }

    /// Gives back the memory that was held for growth.
    pub fn compact(&mut self) {
        self.integers.compact(|key| self.hasher.hash_one(key));
        self.uuids.compact(|key| self.hasher.hash_one(key));
        self.texts.compact(TextKey::hash);
        self.text.shrink_to_fit();
    }

    #[inline(always)]
    fn hash_and_prefetch(&self, id: Id) -> u64 {
        let hash;
        match id {
            Id::Integer(key) => {
                hash = self.hasher.hash_one(key);
                self.integers.prefetch(hash);
            }
            Id::Uuid(key) => {
                hash = self.hasher.hash_one(key);
                self.uuids.prefetch(hash);
            }
            Id::Text(text) => {
                hash = self.hasher.hash_one(text) >> 32 << 32;
                self.texts.prefetch(hash);
            }
        }
        hash
    }

    #[inline(always)]
    fn find(&self, id: Id, hash: u64) -> Option<u32> {
        match id {
            Id::Integer(wanted) => self.integers.find(hash, |key| key == wanted),
            Id::Uuid(wanted) => self.uuids.find(hash, |key| key == wanted),
            Id::Text(wanted) => {
                self.texts.find(hash, |key| key.hash() == hash && key.of(&self.text) == wanted)
            }
        }
    }

    fn add(&mut self, id: Id, hash: u64) -> Result<u32> {
        let index = self.len;
        if index == Self::CAPACITY {
            return Err(Error::TooLarge(format!("a dictionary holds at most {index} ids")));
        }
        match id {
            Id::Integer(key) => {
                self.integers.insert(key, index, |key| self.hasher.hash_one(key))?
            }
            Id::Uuid(key) => self.uuids.insert(key, index, |key| self.hasher.hash_one(key))?,
            Id::Text(text) => {
                let length = u32::try_from(text.len())
                    .map_err(|_| Error::TooLarge("an id is longer than 4 GiB".into()))?;
                let key = TextKey { start: self.text.len(), length, tag: (hash >> 32) as u32 };
                self.texts.insert(key, index, TextKey::hash)?;
                self.text.extend_from_slice(text);
            }
        }
        self.len += 1;
        Ok(index)
    }
}
