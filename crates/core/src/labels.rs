use std::hash::BuildHasher;

use foldhash::fast::FixedState;

use crate::{Dictionary, Id, Ids, Result};

/// One column of text for a batch of events, such as their names or countries, with no allocation
/// for each.
///
/// Unlike an id, a label is not brought to a normal form: `1.0` is not `1`.
#[derive(Debug, Clone, Default)]
pub struct Labels {
    /// Each label's position in `texts`.
    codes: Vec<u32>,
    /// Most repeats are left out, so that numbering them looks up few.
    texts: Ids,
    /// The [`packed`] form of each of those.
    keys: Vec<u128>,
    /// By hash, the position of the text that came last. It may be stale.
    recent: Vec<u32>,
}

/// Enough that few of a thousand values share an entry.
const RECENT: usize = 1 << 14;

const LONG: u128 = u128::MAX;

/// A number that no other text has, which is quicker to hash and compare, or else [`LONG`].
#[inline(always)]
fn packed(text: &[u8]) -> u128 {
    let len = text.len();
    let four = |at: usize| u64::from(u32::from_le_bytes(text[at..].as_chunks().0[0]));
    let eight = |at: usize| u64::from_le_bytes(text[at..].as_chunks().0[0]);
    // The pieces overlap, and between them have every byte.
    let (low, high) = match len {
        0 => (0, 0),
        1..4 => (u32::from_le_bytes([text[0], text[len / 2], text[len - 1], 0]).into(), 0),
        4..8 => (four(0), four(len - 4)),
        8..16 => (eight(0), eight(len - 8) >> 8),
        _ => return LONG,
    };
    u128::from(high << 8 | len as u64) << 64 | u128::from(low)
}

impl Labels {
    /// Appends a label, without its outer spaces.
    #[inline]
    pub fn push(&mut self, label: &str) {
        self.push_utf8(label.as_bytes());
    }

    /// The same for bytes. Any that are not UTF-8 will be shown with replacement characters.
    #[inline(always)]
    pub fn push_utf8(&mut self, label: &[u8]) {
        let text = label.trim_ascii();
        let (key, hasher) = (packed(text), FixedState::default());
        let place = if key == LONG { hasher.hash_one(text) } else { hasher.hash_one(key) };
        let place = place as usize % RECENT;
        let is_same = |&code: &u32| {
            self.keys.get(code as usize) == Some(&key)
                && (key != LONG || self.texts.get(code as usize) == Some(Id::Text(text)))
        };
        let code = self.recent.get(place).copied().filter(is_same);
        let code = code.unwrap_or_else(|| self.add(text, place));
        self.codes.push(code);
    }

    fn add(&mut self, text: &[u8], place: usize) -> u32 {
        self.recent.resize(RECENT, 0);
        self.recent[place] = self.keys.len() as u32;
        self.keys.push(packed(text));
        self.texts.push(Id::Text(text));
        self.recent[place]
    }

    /// The number of labels.
    pub fn len(&self) -> usize {
        self.codes.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.codes.is_empty()
    }

    /// Empties the column and keeps its memory.
    pub fn clear(&mut self) {
        self.codes.clear();
        self.texts.clear();
        self.keys.clear();
    }

    /// The labels at these positions.
    pub fn select(&self, positions: impl Iterator<Item = usize>) -> Self {
        let mut selected = Self::default();
        for &code in positions.filter_map(|position| self.codes.get(position)) {
            if let Some(Id::Text(text)) = self.texts.get(code as usize) {
                selected.push_utf8(text);
            }
        }
        selected
    }

    /// Each label's index among the distinct `values`, adding those that are new.
    pub fn number(&self, values: &mut Dictionary) -> Result<Vec<u32>> {
        let indexes = values.resolve(&self.texts)?;
        Ok(self.codes.iter().map(|&code| indexes[code as usize]).collect())
    }

    /// The labels, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = String> {
        let text = |code| self.texts.get(code).map(|text| text.to_string()).unwrap_or_default();
        self.codes.iter().map(move |&code| text(code as usize))
    }
}

impl<S: AsRef<str>> FromIterator<S> for Labels {
    fn from_iter<T: IntoIterator<Item = S>>(labels: T) -> Self {
        let mut column = Self::default();
        labels.into_iter().for_each(|label| column.push(label.as_ref()));
        column
    }
}
