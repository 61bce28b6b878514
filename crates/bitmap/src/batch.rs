//! Adding many ids at once.

use std::collections::BTreeMap;

use crate::{Bitmap, block::Block};

/// With this many ids for each block, counting every block afterwards costs less than keeping count.
const RECOUNTED: usize = 128;

/// A bitmap with more blocks than this fetches the word of the id that is [`AHEAD`].
const CACHED_BLOCKS: usize = 256;
const AHEAD: usize = 24;

/// Moving this many list entries costs about as much as inserting a block's worth of ids.
const SHIFTS_WORTH_MAKING: usize = 8192;

impl Bitmap {
    /// Adds ids in order, and sets each one's mark from whether it was new.
    #[inline]
    pub(crate) fn insert_batch<M>(
        &mut self,
        ids: &[u64],
        marks: &mut [M],
        mark: impl Fn(bool) -> M,
    ) {
        let blocks = self.blocks.len();
        if blocks > CACHED_BLOCKS {
            self.insert_each::<true, _>(ids, marks, |block, id| mark(block.insert(id)));
        } else if ids.len() < RECOUNTED * blocks {
            self.insert_each::<false, _>(ids, marks, |block, id| mark(block.insert(id)));
        } else {
            self.insert_each::<false, _>(ids, marks, |block, id| mark(block.set_bit(id)));
            self.blocks.iter_mut().for_each(Block::recount);
        }
    }

    /// Calls `insert` for each id and its block, which is made if need be.
    #[inline]
    fn insert_each<const PREFETCHES: bool, M>(
        &mut self,
        ids: &[u64],
        marks: &mut [M],
        insert: impl Fn(&mut Block, u64) -> M,
    ) {
        // A new block far from the list's end waits here, so that scattered ids do not shift the
        // list once each. That distance never shrinks, so no key ends up in both places.
        let mut added = BTreeMap::new();
        let mut done = 0;
        loop {
            let rest = &ids[done..];
            done +=
                insert_dense::<PREFETCHES, _>(&mut self.blocks, rest, &mut marks[done..], &insert);
            let Some(&id) = ids.get(done) else { break };
            let key = Block::key_of(id);
            let block = match self.position(key) {
                Ok(position) => &mut self.blocks[position],
                Err(position) if self.blocks.len() - position < SHIFTS_WORTH_MAKING => {
                    self.blocks.insert_mut(position, Block::new(key))
                }
                Err(_) => added.entry(key).or_insert_with(|| Block::new(key)),
            };
            marks[done] = insert(block, id);
            done += 1;
        }
        if !added.is_empty() {
            self.blocks.extend(added.into_values());
            self.blocks.sort_by_key(|block| block.key);
        }
    }
}

/// Inserts ids while each one's block is where its key says, and returns how many that was.
///
/// As a function of its own, this loop keeps all its state in registers.
#[inline(never)]
fn insert_dense<const PREFETCHES: bool, M>(
    blocks: &mut [Block],
    ids: &[u64],
    marks: &mut [M],
    insert: impl Fn(&mut Block, u64) -> M,
) -> usize {
    let first = blocks.first().map_or(0, |block| block.key);
    let position_of = |id| Block::key_of(id).wrapping_sub(first) as usize;
    for (index, (&id, mark)) in ids.iter().zip(marks).enumerate() {
        match blocks.get_mut(position_of(id)) {
            Some(block) if block.key == Block::key_of(id) => *mark = insert(block, id),
            _ => return index,
        }
        if PREFETCHES
            && let Some(&ahead) = ids.get(index + AHEAD)
            && let Some(block) = blocks.get(position_of(ahead))
        {
            block.prefetch(ahead);
        }
    }
    ids.len()
}
