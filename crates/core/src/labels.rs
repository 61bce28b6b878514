use std::hash::{BuildHasher, Hasher};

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
    /// By hash, the position of the text that came last. It may be stale.
    recent: Vec<u32>,
}

/// Enough that few of a thousand values share an entry.
const RECENT: usize = 1 << 14;

impl Labels {
    /// Appends a label, without its outer spaces.
    #[inline]
    pub fn push(&mut self, label: &str) {
        self.push_text(label.trim_ascii().as_bytes());
    }

    #[inline]
    fn push_text(&mut self, text: &[u8]) {
        if self.recent.is_empty() {
            self.recent = vec![0; RECENT];
        }
        let mut hasher = FixedState::default().build_hasher();
        hasher.write(text);
        let code = &mut self.recent[hasher.finish() as usize % RECENT];
        if self.texts.get(*code as usize) != Some(Id::Text(text)) {
            *code = self.texts.len() as u32;
            self.texts.push(Id::Text(text));
        }
        self.codes.push(*code);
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
    }

    /// The labels at these positions.
    pub fn select(&self, positions: impl Iterator<Item = usize>) -> Self {
        let mut selected = Self::default();
        for &code in positions.filter_map(|position| self.codes.get(position)) {
            if let Some(Id::Text(text)) = self.texts.get(code as usize) {
                selected.push_text(text);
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
