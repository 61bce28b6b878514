//! Runs a query on cohorts that are in this process.

use std::borrow::Cow;

use crate::{
    Answer, Cohort, Error, Estimate, Key, Node, Query, Result, Row, SetId, Shape,
    exact::{CountSteps, SetOperation, Step},
};

/// The most sets of a query that are counted in one pass. Such a pass holds all its stored sets at
/// once, and up to 8 KiB for each set that is made of them.
const MAX_STEPS: usize = 1 << 14;

impl Query {
    /// Answers the query from cohorts in this process. `fetch` is called at most once for each
    /// key, and gives `None` for a missing set.
    ///
    /// Sets are built in the order they were named, and freed after their last use. A backend
    /// that can count a query's sets without building them is given the whole query instead.
    pub fn evaluate<'a, C: Cohort>(
        &self,
        mut fetch: impl FnMut(&Key) -> Result<Option<Cow<'a, C>>>,
    ) -> Result<Answer> {
        let mut slots = self.plan::<C>()?;
        if let Some(count_steps) = C::COUNT_STEPS
            && self.rows().is_empty()
            && self.columns().is_empty()
            && slots.iter().filter(|slot| slot.is_needed()).count() <= MAX_STEPS
        {
            return self.count_in_one_pass(slots, fetch, count_steps);
        }
        for (index, node) in self.nodes().iter().enumerate() {
            if !slots[index].is_needed() {
                continue;
            }
            let Slot { uses, counted, .. } = slots[index];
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

    /// Answers a query that has no matrix by handing all its sets to the backend.
    fn count_in_one_pass<'a, C: Cohort>(
        &self,
        mut slots: Vec<Slot<'a, C>>,
        mut fetch: impl FnMut(&Key) -> Result<Option<Cow<'a, C>>>,
        count_steps: CountSteps<C>,
    ) -> Result<Answer> {
        for (node, slot) in self.nodes().iter().zip(&mut slots) {
            if let Node::Key(key) = node
                && slot.is_needed()
            {
                slot.set = fetch(key)?;
            }
        }
        let mut steps = Vec::with_capacity(slots.len());
        // A set that is not needed, or that depends on a missing one, has no step.
        let mut step_of: Vec<Option<usize>> = Vec::with_capacity(slots.len());
        for (node, slot) in self.nodes().iter().zip(&slots) {
            let combined = |operation, a: SetId, b: SetId| {
                let operands = [step_of[a.index()]?, step_of[b.index()]?];
                Some(Step::Combined { operation, operands, is_counted: slot.counted })
            };
            let step = match *node {
                _ if !slot.is_needed() => None,
                Node::Key(_) => slot.set.as_deref().map(Step::Stored),
                Node::Union(a, b) => combined(SetOperation::Union, a, b),
                Node::Intersection(a, b) => combined(SetOperation::Intersection, a, b),
                Node::Difference(a, b) => combined(SetOperation::Difference, a, b),
            };
            step_of.push(step.is_some().then_some(steps.len()));
            steps.extend(step);
        }
        let counts = count_steps(&steps);
        let count = |step: usize| match steps[step] {
            Step::Stored(set) => set.count(),
            Step::Combined { .. } => Estimate::exact(counts[step]),
        };
        Ok(Answer {
            counts: self.counted().iter().map(|id| step_of[id.index()].map(count)).collect(),
            matrix: Shape::default().with_counts(Vec::new()),
            rows_present: Vec::new(),
            columns_present: Vec::new(),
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
                && slots[index].is_needed()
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
    fn is_needed(&self) -> bool {
        self.uses > 0 || self.counted
    }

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
