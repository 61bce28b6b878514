//! The members of a set that share their highest 32 bits: a 32-bit Roaring bitmap.
//!
//! Methods take whole ids, and read only their low halves.

use std::ops::RangeInclusive;

use cohortkit_bits::combine_tiles;
use cohortkit_core::exact::SetOperation;
use fearless_simd::{Level, dispatch};

use crate::container::{Bits, Container, Run, set_bit};

/// A batch with this many ids for each container that it spans repays turning them all into bits.
const DENSE_BATCH: usize = 512;

/// A batch with fewer ids than this is inserted one at a time.
const SMALL_BATCH: usize = 16;

#[derive(Clone, Default)]
pub struct Part {
    /// Ascending by key; none is empty.
    pub containers: Vec<Container>,
}

#[inline(always)]
fn key_of(id: u64) -> u16 {
    (id >> 16) as u16
}

/// The lowest and the highest of some ids, or `None` if there are none.
pub fn span(ids: &[u64]) -> Option<RangeInclusive<u64>> {
    let first = *ids.first()?;
    dispatch!(Level::new(), _ => {
        let mut lowest = first;
        let mut highest = first;
        for &id in ids {
            lowest = lowest.min(id);
            highest = highest.max(id);
        }
        Some(lowest..=highest)
    })
}

impl Part {
    pub fn len(&self) -> u64 {
        self.containers.iter().map(|container| u64::from(container.len)).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.containers.is_empty()
    }

    #[inline]
    pub fn container(&self, key: u16) -> Option<&Container> {
        self.position(key).ok().map(|position| &self.containers[position])
    }

    /// Where a container is, or else where it belongs.
    #[inline]
    fn position(&self, key: u16) -> Result<usize, usize> {
        // With dense ids no container is absent, and the key gives the position.
        let guess = usize::from(key.wrapping_sub(self.containers.first().ok_or(0_usize)?.key));
        match self.containers.get(guess) {
            Some(container) if container.key == key => Ok(guess),
            _ => self.containers.binary_search_by_key(&key, |container| container.key),
        }
    }

    /// The container of a key. The caller must not leave it empty.
    #[inline]
    fn container_mut(&mut self, key: u16) -> &mut Container {
        match self.position(key) {
            Ok(position) => &mut self.containers[position],
            Err(position) => {
                // Scattered 64-bit ids give most parts only one container.
                self.containers.reserve_exact(usize::from(self.is_empty()));
                self.containers.insert_mut(position, Container::new(key))
            }
        }
    }

    #[inline]
    pub fn contains(&self, id: u64) -> bool {
        self.container(key_of(id)).is_some_and(|container| container.contains(id as u16))
    }

    #[inline]
    pub fn insert(&mut self, id: u64) -> bool {
        self.container_mut(key_of(id)).insert(id as u16)
    }

    pub fn remove(&mut self, id: u64) -> bool {
        let Ok(position) = self.position(key_of(id)) else { return false };
        let was_there = self.containers[position].remove(id as u16);
        if self.containers[position].len == 0 {
            self.containers.remove(position);
        }
        was_there
    }

    /// Adds ids in any order, all of which lie in `span`.
    pub fn insert_many(&mut self, ids: &[u64], span: RangeInclusive<u64>) {
        let keys = key_of(*span.start())..=key_of(*span.end());
        if ids.len() < SMALL_BATCH {
            ids.iter().for_each(|&id| _ = self.insert(id));
        } else if ids.len() >= DENSE_BATCH * keys.len() {
            self.as_bits(keys, |mut bits| ids.iter().for_each(|&id| _ = bits.insert(id)));
        } else {
            let (mut lows, groups) = group_by_key(ids, keys);
            let mut rest = &mut lows[..];
            let mut added = Vec::new();
            for (key, len) in groups {
                let group;
                (group, rest) = rest.split_at_mut(len);
                match self.position(key) {
                    Ok(position) => self.containers[position].insert_many(group),
                    Err(_) => added.push_mut(Container::new(key)).insert_many(group),
                }
            }
            self.add_containers(added);
        }
    }

    /// Adds ids in order, all of which lie in `span`, and says of each whether it was new.
    pub fn test_and_add(&mut self, ids: &[u64], span: RangeInclusive<u64>) -> Vec<bool> {
        let keys = key_of(*span.start())..=key_of(*span.end());
        if ids.len() >= DENSE_BATCH * keys.len() {
            self.as_bits(keys, |mut bits| ids.iter().map(|&id| bits.insert(id)).collect())
        } else {
            ids.iter().map(|&id| self.insert(id)).collect()
        }
    }

    /// Has `change` set bits in the containers of these keys, which are plain bits meanwhile.
    fn as_bits<T>(&mut self, keys: RangeInclusive<u16>, change: impl FnOnce(PlainBits) -> T) -> T {
        let absent = keys.clone().filter(|&key| self.position(key).is_err());
        self.add_containers(absent.map(Container::new).collect());
        let first_key = *keys.start();
        let first = self.containers.partition_point(|container| container.key < first_key);
        let containers = &mut self.containers[first..][..keys.len()];
        let mut bits = Vec::from_iter(containers.iter_mut().map(Container::make_bits));
        let result = change(PlainBits { first_key, bits: &mut bits });
        containers.iter_mut().for_each(Container::recount);
        if containers.iter().any(|container| container.len == 0) {
            self.containers.retain(|container| container.len > 0);
        }
        result
    }

    /// Takes in containers whose keys are new and ascending.
    fn add_containers(&mut self, containers: Vec<Container>) {
        if !containers.is_empty() {
            self.containers.extend(containers);
            self.containers.sort_by_key(|container| container.key);
        }
    }

    /// Adds every id of a range, and returns how many were new.
    pub fn fill(&mut self, range: RangeInclusive<u64>) -> u64 {
        let (first, last) = range.into_inner();
        let mut added = 0;
        for key in key_of(first)..=key_of(last) {
            let run = Run {
                first: if key == key_of(first) { first as u16 } else { 0 },
                last: if key == key_of(last) { last as u16 } else { u16::MAX },
            };
            let container = self.container_mut(key);
            let before = container.len;
            container.combine(SetOperation::Union, &Container::of_runs(key, Box::new([run])));
            added += u64::from(container.len - before);
        }
        added
    }

    pub fn combine(&mut self, operation: SetOperation, other: &Self) {
        let combine = |mine: &mut Container, theirs: &Container| {
            mine.combine(operation, theirs);
            mine.len > 0
        };
        combine_tiles(operation, &mut self.containers, &other.containers, |it| it.key, combine);
    }

    pub fn intersection_len(&self, other: &Self) -> u64 {
        if other.containers.len() < self.containers.len() {
            return other.intersection_len(self);
        }
        let common = |mine: &Container| Some(mine.intersection_len(other.container(mine.key)?));
        self.containers.iter().filter_map(common).map(u64::from).sum()
    }

    pub fn compact(&mut self) {
        self.containers.iter_mut().for_each(Container::compact);
        self.containers.shrink_to_fit();
    }

    /// The heap bytes that it holds.
    pub fn bytes(&self) -> usize {
        let members: usize = self.containers.iter().map(Container::bytes).sum();
        self.containers.capacity() * size_of::<Container>() + members
    }
}

/// The bits of containers with consecutive keys.
struct PlainBits<'a, 'b> {
    first_key: u16,
    bits: &'a mut [&'b mut Bits],
}

impl PlainBits<'_, '_> {
    #[inline(always)]
    fn insert(&mut self, id: u64) -> bool {
        set_bit(self.bits[usize::from(key_of(id) - self.first_key)], id as u16)
    }
}

/// The ids' lowest 16 bits, ordered by key, and each key that occurs with its number of ids.
fn group_by_key(ids: &[u64], keys: RangeInclusive<u16>) -> (Vec<u16>, Vec<(u16, usize)>) {
    if ids.len() * 4 < keys.len() {
        let mut sorted = ids.to_vec();
        sorted.sort_unstable();
        let groups = sorted.chunk_by(|&a, &b| key_of(a) == key_of(b));
        let groups = groups.map(|group| (key_of(group[0]), group.len())).collect();
        return (sorted.into_iter().map(|id| id as u16).collect(), groups);
    }
    // A counting sort.
    let first_key = *keys.start();
    let index_of = |id: u64| usize::from(key_of(id) - first_key);
    let mut lens = vec![0; keys.len()];
    ids.iter().for_each(|&id| lens[index_of(id)] += 1);
    let mut next = Vec::with_capacity(lens.len());
    let mut start = 0;
    for len in &lens {
        next.push(start);
        start += len;
    }
    let mut lows = vec![0; ids.len()];
    for &id in ids {
        let position = &mut next[index_of(id)];
        lows[*position] = id as u16;
        *position += 1;
    }
    (lows, keys.zip(lens).filter(|&(_, len)| len > 0).collect())
}
