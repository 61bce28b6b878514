//! Unions over sliding windows, at a cost that does not grow with the window.

use cohortkit_core::{Query, SetId};

/// For each set, its union with those before it in a window of this length, or with as many as
/// there are.
///
/// The sets are cut into blocks of that length, and each window is the end of one block joined to
/// the beginning of the next (van Herk, 1992).
pub fn trailing(query: &mut Query, sets: &[SetId], window: usize) -> Vec<SetId> {
    let (mut unions, mut before) = (Vec::with_capacity(sets.len()), &sets[..0]);
    for block in sets.chunks(window) {
        // Longest last, so that each is popped when its window comes.
        let mut ends = running(query, before.iter().skip(1).rev());
        let mut beginning = None;
        for &set in block {
            let longer = beginning.map_or(set, |beginning| query.union(beginning, set));
            unions.push(ends.pop().map_or(longer, |end| query.union(end, longer)));
            beginning = Some(longer);
        }
        before = block;
    }
    unions
}

/// The same for the window that begins at each set.
pub fn leading(query: &mut Query, sets: &[SetId], window: usize) -> Vec<SetId> {
    let mut unions = trailing(query, &Vec::from_iter(sets.iter().rev().copied()), window);
    unions.reverse();
    unions
}

/// The first set, the union of the first two, and so on.
fn running<'a>(query: &mut Query, sets: impl Iterator<Item = &'a SetId>) -> Vec<SetId> {
    let mut all = None;
    sets.map(|&set| *all.insert(all.map_or(set, |all| query.union(all, set)))).collect()
}
