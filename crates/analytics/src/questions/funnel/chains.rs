//! Who did some steps in turn within each window of periods, at a cost that does not grow with
//! the window.
//!
//! The periods are cut into blocks of the window's length. A window is then the end of one block
//! and the beginning of the next, and a user's first few steps lie in that end and the rest in that
//! beginning. Ends are built up backward and beginnings forward, each from its neighbour.

use cohortkit_core::{Query, SetId};

/// A set, or `None` for one that is known to be empty.
pub type Users = Option<SetId>;

/// Whether consecutive steps may share a period.
#[derive(Clone, Copy, PartialEq)]
pub enum Spacing {
    SamePeriodOrLater,
    LaterPeriod,
}

/// Calls `visit` with the position of each period, and for each step, the users who did all the
/// steps up to that one within the `window` periods that begin there.
///
/// `periods` has each period's set for each step. The calls are not in order of period.
pub fn for_each_window(
    query: &mut Query,
    periods: &[Vec<SetId>],
    window: usize,
    spacing: Spacing,
    mut visit: impl FnMut(&mut Query, usize, &[Users]),
) {
    let steps = periods.first().map_or(0, Vec::len);
    if window == 0 {
        return;
    }
    for (number, block) in periods.chunks(window).enumerate() {
        let block_start = number * window;
        let next_block = &periods[block_start + block.len()..];
        let next_block = &next_block[..next_block.len().min(window - 1)];
        let beginnings = beginnings(query, next_block, steps, spacing);

        // `ends[last]` runs backward from the step `last`, so it is complete at the first step.
        let mut ends = Vec::from_iter((0..steps).map(|last| Chain::new((0..=last).rev())));
        for (offset, period) in block.iter().enumerate().rev() {
            ends.iter_mut().for_each(|chain| chain.advance(query, period, spacing));
            let mut reached = Vec::from_iter(ends.iter().map(Chain::complete));
            let beginning = &beginnings[offset.min(next_block.len())];
            for (split, rest) in beginning.iter().enumerate() {
                for (step, &in_next_block) in (split..).zip(&rest.done) {
                    let users = match split.checked_sub(1) {
                        Some(last) => both(query, in_next_block, ends[last].complete()),
                        None => in_next_block,
                    };
                    reached[step] = either(query, reached[step], users);
                }
            }
            visit(query, block_start + offset, &reached);
        }
    }
}

/// For each number of a block's first periods, from none, the chain that starts with each step.
fn beginnings(
    query: &mut Query,
    block: &[Vec<SetId>],
    steps: usize,
    spacing: Spacing,
) -> Vec<Vec<Chain>> {
    let mut chains = Vec::from_iter((0..steps).map(|first| Chain::new(first..steps)));
    let mut beginnings = vec![chains.clone()];
    for period in block {
        chains.iter_mut().for_each(|chain| chain.advance(query, period, spacing));
        beginnings.push(chains.clone());
    }
    beginnings
}

/// Who has done the first of some steps, who the first two in turn, and so on.
#[derive(Clone)]
struct Chain {
    steps: Vec<usize>,
    done: Vec<Users>,
}

impl Chain {
    fn new(steps: impl Iterator<Item = usize>) -> Self {
        let steps = Vec::from_iter(steps);
        Self { done: vec![None; steps.len()], steps }
    }

    /// Takes in one more period, given its set for each step.
    fn advance(&mut self, query: &mut Query, period: &[SetId], spacing: Spacing) {
        let mut ready = None;
        for (position, (&step, done)) in self.steps.iter().zip(&mut self.done).enumerate() {
            let did = Some(period[step]);
            let passed = if position == 0 { did } else { both(query, did, ready) };
            let before = *done;
            *done = either(query, before, passed);
            ready = if spacing == Spacing::LaterPeriod { before } else { *done };
        }
    }

    fn complete(&self) -> Users {
        self.done.last().copied().flatten()
    }
}

/// The union of two sets.
pub fn either(query: &mut Query, a: Users, b: Users) -> Users {
    match (a, b) {
        (Some(a), Some(b)) => Some(query.union(a, b)),
        _ => a.or(b),
    }
}

/// The intersection of two sets.
pub fn both(query: &mut Query, a: Users, b: Users) -> Users {
    Some(query.intersection(a?, b?))
}
