use crate::Id;

/// A list of ids that owns their text, with no allocation for each.
#[derive(Debug, Clone, Default)]
pub struct Ids {
    entries: Vec<Entry>,
    text: Vec<u8>,
}

#[derive(Debug, Clone, Copy)]
enum Entry {
    Integer(u64),
    /// In halves, since a `u128`'s alignment would make every entry a third larger.
    Uuid([u64; 2]),
    Text(usize, usize),
}

impl Ids {
    /// Appends an id.
    #[inline]
    pub fn push(&mut self, id: Id) {
        let entry = self.entry(id);
        self.entries.push(entry);
    }

    /// The id at a position.
    #[inline]
    pub fn get(&self, position: usize) -> Option<Id<'_>> {
        self.entries.get(position).map(|&entry| self.id(entry))
    }

    /// The ids, in order.
    #[inline]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Id<'_>> + Clone {
        self.entries.iter().map(|&entry| self.id(entry))
    }

    /// The number of ids.
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Empties the list and keeps its memory.
    pub fn clear(&mut self) {
        self.entries.clear();
        self.text.clear();
    }

    /// A list of `len` ids, given with their positions in any order.
    pub(super) fn scattered<'a>(len: usize, ids: impl Iterator<Item = (u32, Id<'a>)>) -> Self {
        let mut list = Self { entries: vec![Entry::Integer(0); len], text: Vec::new() };
        ids.for_each(|(position, id)| list.entries[position as usize] = list.entry(id));
        list
    }

    #[inline]
    fn entry(&mut self, id: Id) -> Entry {
        match id {
            Id::Integer(integer) => Entry::Integer(integer),
            Id::Uuid(uuid) => Entry::Uuid([uuid as u64, (uuid >> 64) as u64]),
            Id::Text(text) => {
                self.text.extend_from_slice(text);
                Entry::Text(self.text.len() - text.len(), self.text.len())
            }
        }
    }

    #[inline]
    fn id(&self, entry: Entry) -> Id<'_> {
        match entry {
            Entry::Integer(integer) => Id::Integer(integer),
            Entry::Uuid([low, high]) => Id::Uuid(u128::from(high) << 64 | u128::from(low)),
            Entry::Text(start, end) => Id::Text(&self.text[start..end]),
        }
    }
}

impl<'a, I: Into<Id<'a>>> Extend<I> for Ids {
    fn extend<T: IntoIterator<Item = I>>(&mut self, ids: T) {
        let ids = ids.into_iter();
        self.entries.reserve(ids.size_hint().0);
        ids.for_each(|id| self.push(id.into()));
    }
}

impl<'a, I: Into<Id<'a>>> FromIterator<I> for Ids {
    fn from_iter<T: IntoIterator<Item = I>>(ids: T) -> Self {
        let mut list = Self::default();
        list.extend(ids);
        list
    }
}
