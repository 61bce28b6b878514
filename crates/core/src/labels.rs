use crate::{Dictionary, Id, Ids, Result};

/// One column of text for a batch of events, such as their names or countries, with no allocation
/// for each.
///
/// Unlike an id, a label is not brought to a normal form: `1.0` is not `1`.
#[derive(Debug, Clone, Default)]
pub struct Labels(Ids);

impl Labels {
    /// Appends a label, without its outer spaces.
    #[inline]
    pub fn push(&mut self, label: &str) {
        self.0.push(Id::Text(label.trim_ascii().as_bytes()));
    }

    /// The number of labels.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Empties the column and keeps its memory.
    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// The labels at these positions.
    pub fn select(&self, positions: impl Iterator<Item = usize>) -> Self {
        Self(self.0.select(positions))
    }

    /// Each label's index among the distinct `values`, adding those that are new.
    pub fn number(&self, values: &mut Dictionary) -> Result<Vec<u32>> {
        values.resolve(&self.0)
    }

    /// The labels, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = String> {
        self.0.iter().map(|label| label.to_string())
    }
}

impl<S: AsRef<str>> FromIterator<S> for Labels {
    fn from_iter<T: IntoIterator<Item = S>>(labels: T) -> Self {
        let mut column = Self::default();
        labels.into_iter().for_each(|label| column.push(label.as_ref()));
        column
    }
}
