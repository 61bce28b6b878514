//! An id dictionary that many writers share, with nothing but compare-and-swap on single values.
//!
//! It is a trie on the ids' hashes, whose leaves are buckets of sorted entries. A full bucket is
//! frozen, its entries are copied to four children, and it is left as an empty marker. Any writer
//! that meets a frozen bucket finishes the job. Every node always exists, so a lost one is noticed.
//!
//! The trie has 16 roots, and all that is under one root is in one part. An entry therefore never
//! moves between the nodes of a cluster, and a node that goes back in time loses only new entries.

use cohortkit_core::{Ids, Result};
use foldhash::{HashMap, HashSet};
use rangemap::RangeSet;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::{
    Name, Space, Swap,
    bucket::{self, Entry, State},
};

/// The index of an id that is not there.
pub const UNKNOWN: u32 = u32::MAX;

/// The most entries in a bucket.
const BUCKET: usize = 192;

/// The most nodes that are fetched at once.
const FETCH: usize = 2048;

/// A node's number is a 1, followed by two bits of the hash for each level. These are the roots.
const ROOTS: std::ops::Range<u64> = 16..32;

/// Nodes from this one on have used up the hash, and are never split.
const DEEPEST: u64 = 1 << 62;

/// The most bytes of buckets that a handle keeps: those of about ten million UUIDs.
const CACHE_BYTES: usize = 256 << 20;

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
    /// Buckets as they were last seen. An entry in one holds until its user is forgotten, but an
    /// id that is absent may have been added since.
    cache: HashMap<u64, Vec<u8>>,
    cached_bytes: usize,
    /// The space's count of disruptions, and the void indexes, when those were last true.
    era: (u64, RangeSet<u32>),
}

struct Wanted<'a> {
    hash: u64,
    id: &'a [u8],
    position: usize,
}

/// A node, and the ids that belong under it, in ascending order of their hashes.
type Visit<'a> = (u64, &'a [Wanted<'a>]);

impl Trie {
    pub fn new(seed: u64) -> Self {
        Self {
            seed,
            split: HashSet::default(),
            cache: HashMap::default(),
            cached_bytes: 0,
            era: Default::default(),
        }
    }

    /// Makes each root that is not there.
    pub fn create_roots(space: &dyn Space) -> Result<()> {
        let empty = ROOTS.map(|root| (root, None, bucket::write(State::Open, &[])));
        swap(space, empty.collect()).map(drop)
    }

    /// Drops all that it remembers, if a server may have gone back in time since its last use.
    pub fn expect(&mut self, disruptions: u64, void: &RangeSet<u32>) {
        if self.era.0 != disruptions || self.era.1 != *void {
            *self = Self { era: (disruptions, void.clone()), ..Self::new(self.seed) };
        }
    }

    pub fn clear_cache(&mut self) {
        self.cache = HashMap::default();
        self.cached_bytes = 0;
    }

    fn keep(&mut self, node: u64, value: Vec<u8>) {
        self.evict(node);
        if self.cached_bytes + value.len() <= CACHE_BYTES {
            self.cached_bytes += value.len();
            self.cache.insert(node, value);
        }
    }

    fn evict(&mut self, node: u64) -> Option<Vec<u8>> {
        self.cache.remove(&node).inspect(|value| self.cached_bytes -= value.len())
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
        ids.iter().for_each(|id| bucket::encode(id, &mut bytes));
        let mut rest = &bytes[..];
        let encoded = std::iter::from_fn(|| bucket::take_id(&mut rest)).enumerate();
        let wanted = encoded.map(|(position, id)| Wanted { hash: self.hash(id), id, position });
        let mut wanted = Vec::from_iter(wanted);
        wanted.sort_unstable_by_key(|wanted| wanted.hash);

        let root = |wanted: &Wanted| ROOTS.start + (wanted.hash >> 60);
        let by_root = wanted.chunk_by(|a, b| root(a) == root(b));
        let mut pending = Vec::from_iter(by_root.map(|wanted| (root(&wanted[0]), wanted)));
        while !pending.is_empty() {
            let mut leaves = self.next_leaves(&mut pending);
            if action == Action::Find {
                leaves.retain(|leaf| !self.find_in_cache(leaf, indexes));
            }
            pending.extend(self.visit_leaves(space, action, &leaves, indexes)?);
        }
        Ok(())
    }

    /// Sets the indexes of a leaf's ids from the cache, and says whether it had them all.
    fn find_in_cache(&self, (node, wanted): &Visit, indexes: &mut [u32]) -> bool {
        let Some(value) = self.cache.get(node) else { return false };
        wanted.iter().all(|wanted| {
            bucket::find(value, wanted.id).map(|index| indexes[wanted.position] = index).is_some()
        })
    }

    /// Takes one step at each of some nodes, and returns those that must be visited again.
    fn visit_leaves<'a>(
        &mut self,
        space: &dyn Space,
        action: Action,
        leaves: &[Visit<'a>],
        indexes: &mut [u32],
    ) -> Result<Vec<Visit<'a>>> {
        let values = self.values(space, action, leaves)?;
        let mut again = Vec::new();
        let mut children = Vec::new();
        let mut markers = Vec::new();
        let mut changes = Vec::new();
        let mut changed_leaves = Vec::new();
        let mut unchanged = Vec::new();
        for (position, (&(node, wanted), value)) in leaves.iter().zip(&values).enumerate() {
            let (state, entries) = read(space, node, value)?;
            let replace = |state, entries| (node, Some(&value[..]), bucket::write(state, entries));
            let would_overflow = entries.len() + wanted.len() > BUCKET && node < DEEPEST;
            match state {
                State::Split => _ = self.split.insert(node),
                State::Frozen => {
                    children.extend(self.children(node, &entries));
                    markers.push(replace(State::Split, &[]));
                }
                State::Open if action == Action::Add && would_overflow => {
                    markers.push(replace(State::Frozen, &entries));
                }
                State::Open => {
                    match act(action, &entries, wanted, indexes) {
                        Some(changed) => {
                            changes.push((node, Some(&value[..]), bucket::write(state, &changed)));
                            changed_leaves.push((node, wanted));
                        }
                        None => unchanged.push(position),
                    }
                    continue;
                }
            }
            again.push((node, wanted));
        }
        // These fail only where another writer has done the same.
        swap(space, children)?;
        swap(space, markers)?;
        for (leaf, written) in changed_leaves.into_iter().zip(swap(space, changes)?) {
            match written {
                Some(value) => self.keep(leaf.0, value),
                None => again.push(leaf),
            }
        }
        let mut values = values;
        for position in unchanged {
            self.keep(leaves[position].0, std::mem::take(&mut values[position]));
        }
        Ok(again)
    }

    /// Each leaf's value. An addition may start from a cached one, since its swap fails if that is stale.
    fn values(
        &mut self,
        space: &dyn Space,
        action: Action,
        leaves: &[Visit],
    ) -> Result<Vec<Vec<u8>>> {
        let cached = |(node, _): &Visit| self.evict(*node).filter(|_| action == Action::Add);
        let values = Vec::from_iter(leaves.iter().map(cached));
        let absent = leaves.iter().zip(&values).filter(|(_, value)| value.is_none());
        let nodes = Vec::from_iter(absent.map(|((node, _), _)| *node));
        let mut fetched = fetch(space, &nodes)?.into_iter();
        Ok(values.into_iter().filter_map(|value| value.or_else(|| fetched.next())).collect())
    }

    /// Every id, and each one's index.
    pub fn entries(space: &dyn Space) -> Result<(Ids, Vec<u32>)> {
        let (ids, indexes, _) = walk(space, ROOTS.collect(), |nodes| fetch(space, nodes))?;
        Ok((ids, indexes))
    }

    fn hash(&self, id: &[u8]) -> u64 {
        xxh3_64_with_seed(id, self.seed)
    }

    /// Takes pending nodes, and hands their ids down past the markers that are known.
    fn next_leaves<'a>(&self, pending: &mut Vec<Visit<'a>>) -> Vec<Visit<'a>> {
        let mut leaves = Vec::new();
        while leaves.len() < FETCH
            && let Some((node, mut wanted)) = pending.pop()
        {
            if !self.split.contains(&node) {
                leaves.push((node, wanted));
                continue;
            }
            while let Some(first) = wanted.first().map(|first| child(node, first.hash)) {
                let count = wanted.partition_point(|id| child(node, id.hash) == first);
                pending.push((first, &wanted[..count]));
                wanted = &wanted[count..];
            }
        }
        leaves
    }

    fn children(&self, node: u64, entries: &[Entry]) -> [NodeSwap<'static>; 4] {
        [0, 1, 2, 3].map(|branch| node << 2 | branch).map(|below| {
            let mine =
                entries.iter().copied().filter(|(id, _)| child(node, self.hash(id)) == below);
            (below, None, bucket::write(State::Open, &Vec::from_iter(mine)))
        })
    }
}

/// Every id under some nodes, each one's index, and the nodes that were read, parents first.
pub fn walk(
    space: &dyn Space,
    mut nodes: Vec<u64>,
    fetch: impl Fn(&[u64]) -> Result<Vec<Vec<u8>>>,
) -> Result<(Ids, Vec<u32>, Vec<u64>)> {
    let mut ids = Ids::default();
    let mut indexes = Vec::new();
    let mut done = 0;
    while done < nodes.len() {
        let end = nodes.len().min(done + FETCH);
        for (value, position) in fetch(&nodes[done..end])?.iter().zip(done..) {
            let node = nodes[position];
            let (state, entries) = read(space, node, value)?;
            if state == State::Split {
                nodes.extend((0..4).map(|branch| node << 2 | branch));
            }
            ids.extend(entries.iter().map(|(id, _)| bucket::decode(id)));
            indexes.extend(entries.iter().map(|(_, index)| index));
        }
        done = end;
    }
    Ok((ids, indexes, nodes))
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

fn child(node: u64, hash: u64) -> u64 {
    node << 2 | hash << node.ilog2() >> 62
}

fn path(node: u64) -> String {
    format!("ids:{node:x}")
}

/// A node's part is that of its root.
fn name(node: u64, path: &str) -> Name<'_> {
    let root = node >> (node.ilog2() - ROOTS.start.ilog2());
    Name { path, part: root - ROOTS.start }
}

fn fetch(space: &dyn Space, nodes: &[u64]) -> Result<Vec<Vec<u8>>> {
    let paths = Vec::from_iter(nodes.iter().copied().map(path));
    let names = nodes.iter().zip(&paths).map(|(&node, path)| name(node, path));
    bucket::fetch(space, &Vec::from_iter(names))
}

/// A node, the value that it is expected to have, and its new value.
type NodeSwap<'a> = (u64, Option<&'a [u8]>, Vec<u8>);

/// Tries each swap, and gives back the value of each that was made.
fn swap(space: &dyn Space, changes: Vec<NodeSwap>) -> Result<Vec<Option<Vec<u8>>>> {
    let paths = Vec::from_iter(changes.iter().map(|(node, ..)| path(*node)));
    let changes = changes.into_iter().zip(&paths);
    let swaps = changes.map(|((node, old, new), path)| Swap::new(name(node, path), old, new));
    let swaps = Vec::from_iter(swaps);
    let made = space.swap(&swaps)?;
    Ok(swaps.into_iter().zip(made).map(|(swap, is_made)| is_made.then_some(swap.value)).collect())
}

fn read<'a>(space: &dyn Space, node: u64, value: &'a [u8]) -> Result<(State, Vec<Entry<'a>>)> {
    let (state, entries) = bucket::read(space, Name { path: "ids", part: node }, value)?;
    if state != State::Open && node >= DEEPEST {
        return Err(space.error("the id dictionary is damaged"));
    }
    Ok((state, entries))
}
