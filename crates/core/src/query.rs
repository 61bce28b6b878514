use std::{hash::BuildHasher, ops::Range};

use hashbrown::{DefaultHashBuilder, HashTable};

use crate::{Estimate, Key, Matrix, Result, Row, Sample};

/// A set within the [`Query`] that returned it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct SetId(usize);

impl SetId {
    /// Its position in [`Query::nodes`].
    pub fn index(self) -> usize {
        self.0
    }
}

/// How a set is made. Its operands come before it in [`Query::nodes`].
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Node {
    /// A stored set.
    Key(Key),
    /// Members of either.
    Union(SetId, SetId),
    /// Members of both.
    Intersection(SetId, SetId),
    /// Members of the first but not the second.
    Difference(SetId, SetId),
}

/// Sets to count, and a matrix of row sets to count against column sets, as data that a store
/// sees whole.
///
/// Naming a set twice gives the same [`SetId`], so it is built once. A set that is only counted
/// is not built.
///
/// ```
/// use cohortkit_core::{Key, Period, Query, Unit};
///
/// let day = |index| Key::active(Period { unit: Unit::Day, index });
/// let mut query = Query::default();
/// let (yesterday, today) = (query.key(day(20_000)), query.key(day(20_001)));
/// let dormant = query.difference(yesterday, today);
/// query.count(dormant);
/// assert_eq!(query.key(day(20_001)), today);
/// ```
#[derive(Debug, Clone, Default)]
pub struct Query {
    nodes: Vec<Node>,
    /// Each node's hash and place, so that growing the table reads no node.
    known: HashTable<(u64, SetId)>,
    hasher: DefaultHashBuilder,
    counted: Vec<SetId>,
    rows: Vec<Row<SetId>>,
    columns: Vec<SetId>,
}

impl Query {
    /// A stored set.
    pub fn key(&mut self, key: Key) -> SetId {
        self.add(Node::Key(key))
    }

    /// The members of either set.
    pub fn union(&mut self, a: SetId, b: SetId) -> SetId {
        self.add(Node::Union(a, b))
    }

    /// The members of both sets.
    pub fn intersection(&mut self, a: SetId, b: SetId) -> SetId {
        self.add(Node::Intersection(a, b))
    }

    /// The members of `a` that are not in `b`.
    pub fn difference(&mut self, a: SetId, b: SetId) -> SetId {
        self.add(Node::Difference(a, b))
    }

    /// Asks for a set's count, as the next entry of [`Answer::counts`].
    pub fn count(&mut self, set: SetId) {
        self.counted.push(set);
    }

    /// Adds the matrix's next column.
    pub fn column(&mut self, set: SetId) {
        self.columns.push(set);
    }

    /// Adds the matrix's next row, to be counted against these columns.
    pub fn row(&mut self, set: SetId, columns: Range<usize>) {
        self.rows.push(Row { set, columns });
    }

    /// Every set named so far.
    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// The sets to count.
    pub fn counted(&self) -> &[SetId] {
        &self.counted
    }

    /// The matrix's rows.
    pub fn rows(&self) -> &[Row<SetId>] {
        &self.rows
    }

    /// The matrix's columns.
    pub fn columns(&self) -> &[SetId] {
        &self.columns
    }

    fn add(&mut self, node: Node) -> SetId {
        let hash = self.hasher.hash_one(&node);
        let is_same = |known: &(u64, SetId)| known.0 == hash && self.nodes[known.1.0] == node;
        let entry = self.known.entry(hash, is_same, |known| known.0).or_insert_with(|| {
            self.nodes.push(node);
            (hash, SetId(self.nodes.len() - 1))
        });
        entry.get().1
    }
}

/// A store's answer to a [`Query`]. A figure that depends on a missing set is `None`, never 0.
#[derive(Debug, Clone)]
pub struct Answer {
    /// One entry for each call of [`Query::count`].
    pub counts: Vec<Option<Estimate>>,
    pub(crate) matrix: Matrix,
    pub(crate) rows_present: Vec<bool>,
    pub(crate) columns_present: Vec<bool>,
}

impl Answer {
    /// The overlap of a row with a column, if it was asked for and neither is missing.
    #[inline]
    pub fn cell(&self, row: usize, column: usize) -> Option<Estimate> {
        let cell = self.matrix.get(row, column)?;
        (self.rows_present[row] && self.columns_present[column]).then_some(cell)
    }

    /// Turns an answer from exact sets of a sample's users into estimates for everyone. With no
    /// sample it is unchanged. Fails if the estimates do not fit in memory.
    pub fn scaled(mut self, sample: Option<Sample>) -> Result<Self> {
        if let Some(sample) = sample.filter(|sample| !sample.keeps_everyone()) {
            for count in self.counts.iter_mut().flatten() {
                *count = sample.estimate(count.value as u64);
            }
            self.matrix.scale(sample)?;
        }
        Ok(self)
    }
}
