//! For stores that answer a query in parts, or have a server count for them.

use crate::{Answer, Estimate, Key, Matrix, Node, Query};

impl Query {
    /// The stored sets that its answer depends on.
    pub fn keys(&self) -> Vec<&Key> {
        let mut needed = vec![false; self.nodes().len()];
        let rows = self.rows().iter().map(|row| &row.set);
        let mut pending = Vec::from_iter(rows.chain(self.columns()).chain(self.counted()));
        let mut keys = Vec::new();
        while let Some(set) = pending.pop() {
            if needed.get_mut(set.index()).is_none_or(|seen| std::mem::replace(seen, true)) {
                continue;
            }
            match &self.nodes()[set.index()] {
                Node::Key(key) => keys.push(key),
                Node::Union(a, b) | Node::Intersection(a, b) | Node::Difference(a, b) => {
                    pending.extend([a, b]);
                }
            }
        }
        keys
    }

    /// An answer from figures that were worked out elsewhere, from sets of which none was missing.
    #[doc(hidden)]
    pub fn answer(&self, counts: Vec<Estimate>, matrix: Matrix) -> Answer {
        Answer {
            counts: counts.into_iter().map(Some).collect(),
            matrix,
            rows_present: vec![true; self.rows().len()],
            columns_present: vec![true; self.columns().len()],
        }
    }
}

impl Answer {
    /// Adds the same query's answer over other users. What is missing from either is missing.
    #[doc(hidden)]
    pub fn and(mut self, other: Self) -> Self {
        for (mine, theirs) in self.counts.iter_mut().zip(other.counts) {
            *mine = mine.zip(theirs).map(|(mine, theirs)| mine.and(theirs));
        }
        self.matrix.add(&other.matrix);
        let mine = self.rows_present.iter_mut().chain(&mut self.columns_present);
        let theirs = other.rows_present.into_iter().chain(other.columns_present);
        mine.zip(theirs).for_each(|(mine, theirs)| *mine &= theirs);
        self
    }
}
