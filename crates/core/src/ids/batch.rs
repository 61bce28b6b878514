use crate::{
    Id,
    hints::{self, prefetch},
};

/// A list of ids that owns their text, with no allocation for each. A list of only integers or
/// only UUIDs takes 8 or 16 bytes an id.
///
/// ```
/// use cohortkit_core::{Id, Ids};
///
/// let users = Ids::from_iter(["ada", "17850.0"]);
/// assert_eq!(users.get(1), Some(Id::Integer(17_850)));
/// ```
#[derive(Debug, Clone)]
pub struct Ids(Layout);

#[derive(Debug, Clone)]
enum Layout {
    Integers(Vec<u64>),
    Uuids(Vec<u128>),
    /// Each id's bytes, and for each where they end, times four, plus its kind.
    Mixed(Vec<u8>, Vec<u64>),
}

const INTEGER: u64 = 0;
const UUID: u64 = 1;
const TEXT: u64 = 2;

impl Ids {
    /// Appends an id.
    #[inline(always)]
    pub fn push(&mut self, id: Id) {
        match (&mut self.0, id) {
            (Layout::Integers(integers), Id::Integer(integer)) => integers.push(integer),
            (Layout::Uuids(uuids), Id::Uuid(uuid)) => uuids.push(uuid),
            // Taken apart, the usual kinds of id stay in registers.
            (_, Id::Integer(integer)) => self.push_other(Id::Integer(integer)),
            (_, Id::Uuid(uuid)) => self.push_other(Id::Uuid(uuid)),
            (_, Id::Text(text)) => self.push_other(Id::Text(text)),
        }
    }

    /// Appends integers, faster than one at a time.
    #[inline]
    pub fn extend_integers(&mut self, integers: impl Iterator<Item = u64>) {
        match &mut self.0 {
            Layout::Integers(all) => all.extend(integers),
            _ => self.extend(integers),
        }
    }

    fn push_other(&mut self, id: Id) {
        if let Layout::Mixed(bytes, ends) = &mut self.0 {
            let (kind, content): (_, &[u8]) = match id {
                Id::Integer(integer) => (INTEGER, &integer.to_le_bytes()),
                Id::Uuid(uuid) => (UUID, &uuid.to_le_bytes()),
                Id::Text(text) => (TEXT, text),
            };
            bytes.extend_from_slice(content);
            return ends.push(bytes.len() as u64 * 4 + kind);
        }
        let layout = match id {
            Id::Integer(_) if self.is_empty() => Layout::Integers(Vec::new()),
            Id::Uuid(_) if self.is_empty() => Layout::Uuids(Vec::new()),
            _ => Layout::Mixed(Vec::new(), Vec::new()),
        };
        let earlier = std::mem::replace(self, Self(layout));
        self.extend(earlier.iter());
        self.push(id);
    }

    /// The id at a position.
    #[inline(always)]
    pub fn get(&self, position: usize) -> Option<Id<'_>> {
        match &self.0 {
            Layout::Integers(integers) => integers.get(position).copied().map(Id::Integer),
            Layout::Uuids(uuids) => uuids.get(position).copied().map(Id::Uuid),
            Layout::Mixed(bytes, ends) => {
                let end = *ends.get(position)?;
                let start = position.checked_sub(1).map_or(0, |before| ends[before] / 4);
                let content = &bytes[start as usize..(end / 4) as usize];
                Some(match end % 4 {
                    INTEGER => Id::Integer(u64::from_le_bytes(*content.as_array()?)),
                    UUID => Id::Uuid(u128::from_le_bytes(*content.as_array()?)),
                    _ => Id::Text(content),
                })
            }
        }
    }

    /// The ids, in order.
    #[inline]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Id<'_>> + Clone {
        (0..self.len()).map(
            #[inline(always)]
            |position| self.get(position).expect("it is in range"),
        )
    }

    /// The ids at these positions. Positions past the end are passed over.
    pub fn select(&self, positions: impl Iterator<Item = usize>) -> Self {
        match &self.0 {
            Layout::Integers(all) => {
                Self(Layout::Integers(positions.filter_map(|at| all.get(at)).copied().collect()))
            }
            Layout::Uuids(all) => {
                Self(Layout::Uuids(positions.filter_map(|at| all.get(at)).copied().collect()))
            }
            Layout::Mixed(..) => positions.filter_map(|at| self.get(at)).collect(),
        }
    }

    /// The number of ids.
    #[inline]
    pub fn len(&self) -> usize {
        match &self.0 {
            Layout::Integers(words) | Layout::Mixed(_, words) => words.len(),
            Layout::Uuids(uuids) => uuids.len(),
        }
    }

    /// The bytes that the ids take, without spare capacity.
    pub fn bytes(&self) -> usize {
        match &self.0 {
            Layout::Integers(integers) => size_of_val(&integers[..]),
            Layout::Uuids(uuids) => size_of_val(&uuids[..]),
            Layout::Mixed(bytes, ends) => bytes.len() + size_of_val(&ends[..]),
        }
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Empties the list and keeps its memory.
    pub fn clear(&mut self) {
        self.truncate(0);
    }

    /// Keeps only the first `len` ids.
    pub fn truncate(&mut self, len: usize) {
        match &mut self.0 {
            Layout::Integers(integers) => integers.truncate(len),
            Layout::Uuids(uuids) => uuids.truncate(len),
            Layout::Mixed(bytes, ends) => {
                ends.truncate(len);
                bytes.truncate(ends.last().map_or(0, |end| end / 4) as usize);
            }
        }
    }

    /// Gives back the memory that was held for growth.
    pub fn compact(&mut self) {
        match &mut self.0 {
            Layout::Integers(integers) => integers.shrink_to_fit(),
            Layout::Uuids(uuids) => uuids.shrink_to_fit(),
            Layout::Mixed(bytes, ends) => _ = (bytes.shrink_to_fit(), ends.shrink_to_fit()),
        }
    }

    /// The ids, if the list holds nothing but integers.
    pub fn integers(&self) -> Option<&[u64]> {
        if let Layout::Integers(integers) = &self.0 { Some(integers) } else { None }
    }

    /// Moves to memory that suits random access, with room for this many ids in all.
    pub(super) fn make_room(&mut self, ids: usize) {
        match &mut self.0 {
            Layout::Integers(integers) => hints::make_room(integers, ids),
            Layout::Uuids(uuids) => hints::make_room(uuids, ids),
            Layout::Mixed(bytes, ends) => {
                hints::make_room(
                    bytes,
                    bytes.len().div_ceil(ends.len().max(1)).saturating_mul(ids),
                );
                hints::make_room(ends, ids);
            }
        }
    }

    /// A value for each id, with the kind of list settled outside the loop.
    #[inline(always)]
    pub(crate) fn map<T>(&self, value: impl Fn(Id) -> T) -> Vec<T> {
        match &self.0 {
            Layout::Integers(all) => all.iter().map(|&id| value(Id::Integer(id))).collect(),
            Layout::Uuids(all) => all.iter().map(|&id| value(Id::Uuid(id))).collect(),
            Layout::Mixed(..) => self.iter().map(value).collect(),
        }
    }

    /// Whether there is an id at `position`, and it is the one at `row` of `others`.
    #[inline(always)]
    pub(super) fn is_same(&self, position: usize, others: &Self, row: usize) -> bool {
        match (&self.0, &others.0) {
            (Layout::Integers(a), Layout::Integers(b)) => a.get(position) == Some(&b[row]),
            (Layout::Uuids(a), Layout::Uuids(b)) => a.get(position) == Some(&b[row]),
            _ => self.get(position).is_some_and(|id| others.get(row) == Some(id)),
        }
    }

    /// Starts loading the id at a position, if there is one, or what says where its text is.
    #[inline(always)]
    pub(super) fn prefetch(&self, position: usize) {
        match &self.0 {
            Layout::Integers(words) | Layout::Mixed(_, words) => words.get(position).map(prefetch),
            Layout::Uuids(uuids) => uuids.get(position).map(prefetch),
        };
    }

    /// Starts loading both ends of its text, some time after [`prefetch`](Self::prefetch).
    #[inline(always)]
    pub(super) fn prefetch_text(&self, position: usize) {
        if let Layout::Mixed(bytes, ends) = &self.0
            && let Some(&[before, end]) = ends.get(position.wrapping_sub(1)..=position)
        {
            bytes.get((before / 4) as usize).map(prefetch);
            bytes.get(((end / 4) as usize).wrapping_sub(1)).map(prefetch);
        }
    }
}

impl Default for Ids {
    fn default() -> Self {
        Self(Layout::Integers(Vec::new()))
    }
}

impl<'a, I: Into<Id<'a>>> Extend<I> for Ids {
    fn extend<T: IntoIterator<Item = I>>(&mut self, ids: T) {
        ids.into_iter().for_each(|id| self.push(id.into()));
    }
}

impl<'a, I: Into<Id<'a>>> FromIterator<I> for Ids {
    fn from_iter<T: IntoIterator<Item = I>>(ids: T) -> Self {
        let mut list = Self::default();
        list.extend(ids);
        list
    }
}
