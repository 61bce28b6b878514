//! An id dictionary that many writers share, with nothing but compare-and-swap on single values.
//!
//! It is a trie on the ids' hashes, whose leaves are buckets of sorted entries. A full bucket is
//! frozen, its entries are copied to four children, and it is left as an empty marker. Any writer
//! that meets a frozen bucket finishes the job. Every node always exists, so a lost one is noticed.

use std::collections::HashSet;

use cohortkit_core::{Id, Ids, Result};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::{Name, Space, Swap, space::seal};

/// The index of an id that is not there.
pub const UNKNOWN: u32 = u32::MAX;

/// The most entries in a bucket, and the most nodes fetched at once.
const BUCKET: usize = 192;
const FETCH: usize = 2048;

/// A node is a 1 followed by two bits of the hash for each level.
const ROOT: u64 = 1;
const DEEPEST: u64 = 1 << 62;

/// A node's first byte.
const OPEN: u8 = 0;
const FROZEN: u8 = 1;
const SPLIT: u8 = 2;

/// An id's first byte. Up to 8 it is the length of an integer, and from `TEXT` that of a text.
const UUID: u8 = 9;
const LONG_TEXT: u8 = 10;
const TEXT: u8 = 11;

/// An encoded id, and its index.
type Entry<'a> = (&'a [u8], u32);

#[derive(Clone, Copy, PartialEq)]
pub enum Action {
    /// Sets the index of each id that is there.
    Find,
    /// Likewise, and adds the others with the indexes that they came with.
    Add,
    /// Removes each id that still has the index that it came with.
    Remove,
}

pub struct Trie {
    seed: u64,
    /// Nodes that are known to be markers, as they stay.
    split: HashSet<u64>,
}

struct Wanted<'a> {
    hash: u64,
    id: &'a [u8],
    position: usize,
}

impl Trie {
    pub fn new(seed: u64) -> Self {
        Self { seed, split: HashSet::new() }
    }

    /// Makes the root, unless it is there.
    pub fn plant(space: &dyn Space) -> Result<()> {
        space.swap(&[Swap::new(name(ROOT), None, bucket(OPEN, &[]))]).map(drop)
    }

    /// Acts on distinct ids, whose indexes are in the same positions.
    pub fn visit(
        &mut self,
        space: &dyn Space,
        action: Action,
        ids: &Ids,
        indexes: &mut [u32],
    ) -> Result<()> {
        let mut bytes = Vec::with_capacity(ids.bytes() + ids.len());
        ids.iter().for_each(|id| encode(id, &mut bytes));
        let mut rest = &bytes[..];
        let encoded = std::iter::from_fn(|| take_id(&mut rest)).enumerate();
        let mut wanted = Vec::from_iter(encoded.map(|(position, id)| Wanted {
            hash: self.hash(id),
            id,
            position,
        }));
        wanted.sort_unstable_by_key(|wanted| wanted.hash);

        let mut pending = vec![(ROOT, &wanted[..])];
        while let batch @ [_, ..] = &self.next_leaves(&mut pending)[..] {
            let values = fetch(space, batch.iter().map(|(node, _)| *node))?;
            let (mut swaps, mut retries, mut children, mut markers) =
                (vec![], vec![], vec![], vec![]);
            for (&(node, wanted), value) in batch.iter().zip(&values) {
                let (state, entries) = read(space, node, value)?;
                let replace =
                    |state, entries| Swap::new(name(node), Some(value), bucket(state, entries));
                match state {
                    SPLIT => _ = self.split.insert(node),
                    FROZEN => {
                        children.extend(self.children(node, &entries));
                        markers.push(replace(SPLIT, &[]));
                    }
                    _ if action == Action::Add
                        && entries.len() + wanted.len() > BUCKET
                        && node < DEEPEST =>
                    {
                        markers.push(replace(FROZEN, &entries));
                    }
                    _ => {
                        if let Some(changed) = act(action, &entries, wanted, indexes) {
                            swaps.push(Swap::new(name(node), Some(value), bucket(OPEN, &changed)));
                            retries.push((node, wanted));
                        }
                        continue;
                    }
                }
                pending.push((node, wanted));
            }
            // These fail only where another writer has done the same.
            space.swap(&children)?;
            space.swap(&markers)?;
            let made = space.swap(&swaps)?;
            pending
                .extend(retries.into_iter().zip(made).filter(|done| !done.1).map(|retry| retry.0));
        }
        Ok(())
    }

    /// Every id, and each one's index.
    pub fn entries(space: &dyn Space) -> Result<(Ids, Vec<u32>)> {
        let (mut ids, mut indexes, mut pending) = (Ids::default(), Vec::new(), vec![ROOT]);
        while !pending.is_empty() {
            let batch = pending.split_off(pending.len().saturating_sub(FETCH));
            for (value, &node) in fetch(space, batch.iter().copied())?.iter().zip(&batch) {
                let (state, entries) = read(space, node, value)?;
                pending.extend((0..4).map(|child| node << 2 | child).filter(|_| state == SPLIT));
                ids.extend(entries.iter().map(|(id, _)| decode(id)));
                indexes.extend(entries.iter().map(|(_, index)| index));
            }
        }
        Ok((ids, indexes))
    }

    fn hash(&self, id: &[u8]) -> u64 {
        xxh3_64_with_seed(id, self.seed)
    }

    /// Takes pending nodes, and hands their ids down past the markers that are known.
    fn next_leaves<'a>(
        &self,
        pending: &mut Vec<(u64, &'a [Wanted<'a>])>,
    ) -> Vec<(u64, &'a [Wanted<'a>])> {
        let mut leaves = Vec::new();
        while leaves.len() < FETCH
            && let Some((node, mut wanted)) = pending.pop()
        {
            while self.split.contains(&node)
                && let Some(first) = wanted.first().map(|first| child(node, first.hash))
            {
                let mine;
                (mine, wanted) =
                    wanted.split_at(wanted.partition_point(|id| child(node, id.hash) == first));
                pending.push((first, mine));
            }
            leaves.extend((!wanted.is_empty()).then_some((node, wanted)));
        }
        leaves
    }

    fn children(&self, node: u64, entries: &[Entry]) -> [Swap<'static>; 4] {
        [0, 1, 2, 3].map(|branch| node << 2 | branch).map(|below| {
            let mine =
                entries.iter().copied().filter(|(id, _)| child(node, self.hash(id)) == below);
            Swap::new(name(below), None, bucket(OPEN, &Vec::from_iter(mine)))
        })
    }
}

/// A bucket's new entries, if they change.
fn act<'a>(
    action: Action,
    entries: &[Entry<'a>],
    wanted: &[Wanted<'a>],
    indexes: &mut [u32],
) -> Option<Vec<Entry<'a>>> {
    let (mut added, mut removed) = (Vec::new(), Vec::new());
    for &Wanted { id, position, .. } in wanted {
        match (entries.binary_search_by_key(&id, |entry| entry.0), action) {
            (Ok(at), Action::Remove) => {
                removed.extend(Some(entries[at]).filter(|entry| entry.1 == indexes[position]));
            }
            (Ok(at), _) => indexes[position] = entries[at].1,
            (Err(_), Action::Add) => added.push((id, indexes[position])),
            (Err(_), _) => {}
        }
    }
    (added.len() + removed.len() > 0).then(|| {
        let kept = entries.iter().copied().filter(|entry| !removed.contains(entry));
        let mut changed = Vec::from_iter(kept.chain(added));
        changed.sort();
        changed
    })
}

fn name(node: u64) -> Name<'static> {
    Name { path: "ids", part: node }
}

fn child(node: u64, hash: u64) -> u64 {
    node << 2 | hash << node.ilog2() >> 62
}

fn fetch(space: &dyn Space, nodes: impl Iterator<Item = u64>) -> Result<Vec<Vec<u8>>> {
    let values: Option<_> = space.get(&Vec::from_iter(nodes.map(name)))?.into_iter().collect();
    values.ok_or_else(|| {
        space.error(
            "part of the id dictionary has been deleted or evicted, so users can no longer be \
             recognised: load the events into a new store",
        )
    })
}

fn bucket(state: u8, entries: &[Entry]) -> Vec<u8> {
    let mut bytes = vec![state];
    for (id, index) in entries {
        bytes.extend_from_slice(id);
        bytes.extend(index.to_le_bytes());
    }
    seal(bytes)
}

fn read<'a>(space: &dyn Space, node: u64, value: &'a [u8]) -> Result<(u8, Vec<Entry<'a>>)> {
    let mut rest = space.unseal(name(node), value)?;
    let mut parse = || {
        let (state, mut entries) = (*rest.split_off_first()?, Vec::with_capacity(BUCKET));
        while !rest.is_empty() {
            entries
                .push((take_id(&mut rest)?, u32::from_le_bytes(*rest.split_off(..4)?.as_array()?)));
        }
        (state == OPEN || (state <= SPLIT && node < DEEPEST)).then_some((state, entries))
    };
    parse().ok_or_else(|| space.error("the id dictionary is damaged"))
}

fn encode(id: Id, out: &mut Vec<u8>) {
    let (tag, content): (u8, &[u8]) = match id {
        Id::Integer(integer) => {
            let length = 8 - integer.leading_zeros() as usize / 8;
            (length as u8, &integer.to_le_bytes()[..length])
        }
        Id::Uuid(uuid) => (UUID, &uuid.to_be_bytes()),
        Id::Text(text) => match u8::try_from(text.len() + usize::from(TEXT)) {
            Ok(tag) => (tag, text),
            Err(_) => (LONG_TEXT, &[&(text.len() as u64).to_le_bytes(), text].concat()),
        },
    };
    out.push(tag);
    out.extend_from_slice(content);
}

fn take_id<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = match *bytes.first()? {
        UUID => 16,
        LONG_TEXT => {
            usize::try_from(u64::from_le_bytes(*bytes[1..].first_chunk()?)).ok()?.checked_add(8)?
        }
        tag @ TEXT.. => (tag - TEXT).into(),
        tag => tag.into(),
    };
    bytes.split_off(..length.checked_add(1)?)
}

/// Reads what `take_id` took.
fn decode(id: &[u8]) -> Id<'_> {
    let append = |number: u128, &byte: &u8| number << 8 | u128::from(byte);
    match id[0] {
        UUID => Id::Uuid(id[1..].iter().fold(0, append)),
        LONG_TEXT => Id::Text(&id[9..]),
        TEXT.. => Id::Text(&id[1..]),
        _ => Id::Integer(id[1..].iter().rev().fold(0, append) as u64),
    }
}
