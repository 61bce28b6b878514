//! Runs a query on cohorts that are in this process.

use std::borrow::Cow;

use crate::{Answer, Cohort, Error, Estimate, Key, Node, Query, Result, Row, SetId, Shape};

impl Query {
    /// Answers the query from cohorts in this process. `fetch` is called at most once for each
    /// key, and gives `None` for a missing set.
    ///
    /// Sets are built in the order they were named, and freed after their last use.
    pub fn evaluate<'a, C: Cohort>(
        &self,
        mut fetch: impl FnMut(&Key) -> Result<Option<Cow<'a, C>>>,
    ) -> Result<Answer> {
        let mut slots = self.plan::<C>()?;
        for (index, node) in self.nodes().iter().enumerate() {
            let Slot { uses, counted, .. } = slots[index];
            if uses == 0 && !counted {
                continue;
            }
            let (set, count) = match *node {
                Node::Key(ref key) => (fetch(key)?, None),
                Node::Union(a, b) | Node::Intersection(a, b) | Node::Difference(a, b) => {
                    let result = if uses > 0 {
                        (build(node, &mut slots, a, b)?.map(Cow::Owned), None)
                    } else {
                        (None, count_unbuilt(node, &slots, a, b)?)
                    };
                    slots[a.index()].release();
                    slots[b.index()].release();
                    result
                }
            };
            let slot = &mut slots[index];
            slot.count = count.or_else(|| set.as_ref().filter(|_| counted).map(|set| set.count()));
            slot.set = set.filter(|_| uses > 0);
        }

        let set = |id: SetId| slots[id.index()].set.as_deref();
        // Any set can hold a missing one's place, since the answer hides those cells.
        let matrix = match self.columns().iter().find_map(|&id| set(id)) {
            None => Shape::new(self.rows(), self.columns().len())?.with_counts(Vec::new()),
            Some(filler) => {
                let filled = |id| set(id).unwrap_or(filler);
                let row =
                    |row: &Row<SetId>| Row { set: filled(row.set), columns: row.columns.clone() };
                let columns: Vec<_> = self.columns().iter().copied().map(filled).collect();
                C::overlaps(&self.rows().iter().map(row).collect::<Vec<_>>(), &columns)?
            }
        };
        Ok(Answer {
            counts: self.counted().iter().map(|id| slots[id.index()].count).collect(),
            matrix,
            rows_present: self.rows().iter().map(|row| set(row.set).is_some()).collect(),
            columns_present: self.columns().iter().map(|&id| set(id).is_some()).collect(),
        })
    }

    /// Works out how often each set is needed.
    fn plan<'a, C: Cohort>(&self) -> Result<Vec<Slot<'a, C>>> {
        let foreign = || Error::Invalid("the query names a set from another query".into());
        let unused = Slot { uses: 0, counted: false, set: None, count: None };
        let mut slots = vec![unused; self.nodes().len()];
        for id in self.counted() {
            slots.get_mut(id.index()).ok_or_else(foreign)?.counted = true;
        }
        for id in self.rows().iter().map(|row| &row.set).chain(self.columns()) {
            slots.get_mut(id.index()).ok_or_else(foreign)?.uses += 1;
        }
        for (index, node) in self.nodes().iter().enumerate().rev() {
            if let Node::Union(a, b) | Node::Intersection(a, b) | Node::Difference(a, b) = node
                && (slots[index].uses > 0 || slots[index].counted)
            {
                for id in [a, b] {
                    slots[..index].get_mut(id.index()).ok_or_else(foreign)?.uses += 1;
                }
            }
        }
        Ok(slots)
    }
}

#[derive(Clone)]
struct Slot<'a, C: Cohort> {
    /// Rows, columns and later nodes that still need the set.
    uses: usize,
    counted: bool,
    set: Option<Cow<'a, C>>,
    count: Option<Estimate>,
}

impl<C: Cohort> Slot<'_, C> {
    fn release(&mut self) {
        self.uses -= 1;
        if self.uses == 0 {
            self.set = None;
        }
    }
}

fn build<C: Cohort>(node: &Node, slots: &mut [Slot<C>], a: SetId, b: SetId) -> Result<Option<C>> {
    let first = &mut slots[a.index()];
    let first = if first.uses == 1 { first.set.take() } else { first.set.clone() };
    let (Some(first), Some(second)) = (first, &slots[b.index()].set) else { return Ok(None) };
    let mut set = first.into_owned();
    match node {
        Node::Intersection(..) => set.intersect_with(second)?,
        Node::Difference(..) => set.difference_with(second)?,
        _ => set.union_with(second)?,
    }
    Ok(Some(set))
}

fn count_unbuilt<C: Cohort>(
    node: &Node,
    slots: &[Slot<C>],
    a: SetId,
    b: SetId,
) -> Result<Option<Estimate>> {
    let (Some(a), Some(b)) = (&slots[a.index()].set, &slots[b.index()].set) else {
        return Ok(None);
    };
    Ok(Some(match node {
        Node::Intersection(..) => a.overlap(b)?,
        Node::Difference(..) => a.count().minus(a.overlap(b)?),
        _ => a.union_count(b)?,
    }))
}
