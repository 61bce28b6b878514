//! The experiments behind the page on rules of thumb, each at its full size.

use std::collections::{BTreeSet, HashSet};

use anyhow::Result;
use cohortkit_benches::peers::{Counter, PlusPlus};
use cohortkit_bitmap::Bitmap;
use cohortkit_bloom::Bloom;
use cohortkit_compare::{IdKind, Meter, Workload};
use cohortkit_core::{Cohort, Dictionary, Ids, hash_id};
use cohortkit_hll::Hll;
use cohortkit_roaring::Roaring;
use cohortkit_set::IdSet;
use datasketches::hll::HllSketch;
use serde::{Deserialize, Serialize};

/// The users of the large experiments.
pub const MANY: u64 = 507_000_000;

/// The ids over which densities are measured.
pub const ID_RANGE: u64 = 1 << 22;

/// The cohort of the experiment on ratios, and the share of it that is retained.
pub const COHORT: u64 = 20_000;
pub const RATE: f64 = 0.1;
pub const TRIALS: u64 = 200;

const BATCH: u64 = 1_000_000;

/// A name, and points in ascending order.
pub type Curve = (String, Vec<(f64, f64)>);

#[derive(Serialize, Deserialize)]
pub struct Experiments {
    /// Bytes against density; the bitmap is first.
    pub layouts: Vec<Curve>,
    /// RMS error of a retention rate against active users over cohort size; the joint estimator is first.
    pub ratios: Vec<Curve>,
    /// RMS error of the rate with a cohort of 400,000, 2.5 million active and 40,000 retained.
    pub overlap: Vec<(String, f64)>,
    /// Bytes for a million users.
    pub million: Vec<(String, u64)>,
    /// The share of users lost against users hashed into 2^32 bits.
    pub collisions: Vec<(f64, f64)>,
    pub filters: Vec<Filling>,
    /// For each error rate: bits for each id, and the false positives measured when full.
    pub bloom_sizes: Vec<(f64, f64, f64)>,
}

/// A Bloom filter's false positives on its way to holding [`MANY`] ids.
#[derive(Serialize, Deserialize)]
pub struct Filling {
    pub name: String,
    pub bytes: u64,
    /// For each tenth: the mean rate since it was empty, and the rate at that point.
    pub tenths: Vec<(f64, f64)>,
}

pub fn run() -> Result<Experiments> {
    Ok(Experiments {
        layouts: layouts(),
        ratios: ratios(),
        overlap: overlap_errors(400_000, 2_500_000, 40_000, true),
        million: million()?,
        collisions: collisions(),
        filters: filters()?,
        bloom_sizes: [0.01, 0.001, 0.0001].into_iter().map(bloom_size).collect::<Result<_>>()?,
    })
}

fn bytes_of<T>(build: impl FnOnce() -> T) -> u64 {
    Meter::measure(build).1
}

fn compacted<C: Cohort + Default>(ids: &[u64]) -> u64 {
    bytes_of(|| {
        let mut set = C::default();
        set.insert_many(ids);
        set.compact();
        set
    })
}

fn layouts() -> Vec<Curve> {
    type Layout = (&'static str, fn(&[u64]) -> u64);
    let layouts: [Layout; 6] = [
        ("bitmap", compacted::<Bitmap>),
        ("hash set of text", |ids| {
            bytes_of(|| HashSet::<Box<str>>::from_iter(ids.iter().map(|id| id.to_string().into())))
        }),
        ("hash set of u64", compacted::<IdSet>),
        ("B-tree of u64", |ids| bytes_of(|| BTreeSet::from_iter(ids.iter().copied()))),
        ("sorted u32", |ids| bytes_of(|| Vec::from_iter(ids.iter().map(|&id| id as u32)))),
        ("roaring", compacted::<Roaring>),
    ];
    let densities = (0..=36).map(|step| 10_f64.powf(f64::from(step) / 12.0 - 3.5));
    let members = |density: f64| {
        Vec::from_iter((0..ID_RANGE).filter(|&id| (hash_id(id) as f64) < density * u64::MAX as f64))
    };
    let sets = Vec::from_iter(densities.map(|density| (density, members(density))));
    layouts
        .map(|(name, bytes)| {
            (name.into(), sets.iter().map(|(density, ids)| (*density, bytes(ids) as f64)).collect())
        })
        .into()
}

fn ratios() -> Vec<Curve> {
    let ratios = [1, 2, 5, 10, 30, 100, 300];
    let errors = ratios
        .map(|ratio| overlap_errors(COHORT, COHORT * ratio, (COHORT as f64 * RATE) as u64, false));
    let curve = |method: usize| {
        (
            errors[0][method].0.clone(),
            ratios
                .iter()
                .zip(&errors)
                .map(|(&ratio, errors)| (ratio as f64, errors[method].1))
                .collect(),
        )
    };
    (0..errors[0].len()).map(curve).collect()
}

fn overlap_errors(cohort: u64, active: u64, both: u64, with_peers: bool) -> Vec<(String, f64)> {
    fn by_inclusion_exclusion<S: Counter>(a: &[u64], b: &[u64]) -> f64 {
        let (a, b) = (S::of(a), S::of(b));
        ((a.size() + b.size() - a.in_either(&b)) / a.size()).clamp(0.0, 1.0)
    }
    type Method = (&'static str, fn(&[u64], &[u64]) -> f64);
    let methods: [Method; 4] = [
        ("joint estimate", |a, b| {
            let (a, b) = (Hll::of(a), Hll::of(b));
            a.overlap(&b).expect("the precisions are equal").value / a.size()
        }),
        ("inclusion-exclusion", by_inclusion_exclusion::<Hll>),
        (PlusPlus::NAME, by_inclusion_exclusion::<PlusPlus>),
        (HllSketch::NAME, by_inclusion_exclusion::<HllSketch>),
    ];
    let mut squares = vec![0.0; if with_peers { 4 } else { 2 }];
    let mut ids = Vec::new();
    for trial in 0..TRIALS {
        ids.clear();
        ids.extend((0..cohort + active - both).map(|id| trial << 40 | id));
        for (square, (_, rate)) in squares.iter_mut().zip(methods) {
            *square += (rate(&ids[..cohort as usize], &ids[(cohort - both) as usize..])
                - both as f64 / cohort as f64)
                .powi(2);
        }
    }
    methods
        .iter()
        .zip(squares)
        .map(|((name, _), square)| (name.to_string(), (square / TRIALS as f64).sqrt()))
        .collect()
}

fn million() -> Result<Vec<(String, u64)>> {
    let ids = |id: fn(u64) -> u64| Vec::from_iter((0..1_000_000).map(id));
    let uuids: Ids =
        (0..1_000_000).map(Workload { ids: IdKind::Uuid, ..Workload::default() }.ids()).collect();
    let (dictionary, dictionary_bytes) = Meter::measure(|| {
        let mut dictionary = Dictionary::default();
        dictionary.resolve(&uuids).map(|_| dictionary.compact()).map(|()| dictionary)
    });
    dictionary?;
    let dense = compacted::<Bitmap>(&ids(|id| id));
    let cases = [
        ("Ids 0 to 999,999", dense),
        ("One in twenty of 20 million ids", compacted::<Bitmap>(&ids(|id| id * 20))),
        ("UUIDs, with their dictionary", dense + dictionary_bytes),
        ("UUIDs hashed to 32 bits", compacted::<Bitmap>(&ids(|id| hash_id(id) >> 32))),
    ];
    Ok(cases.map(|(name, bytes)| (name.into(), bytes)).into())
}

/// The fingerprints of [`MANY`] UUIDs, a million at a time.
fn many_uuids() -> impl Iterator<Item = Vec<u64>> {
    let id = Workload { ids: IdKind::Uuid, ..Workload::default() }.ids();
    (0..MANY).step_by(BATCH as usize).map(move |first| {
        (first..first + BATCH).map(|user| id(user as u32).fingerprint()).collect()
    })
}

fn collisions() -> Vec<(f64, f64)> {
    let (mut bitmap, mut lost) = (Bitmap::new(), Vec::new());
    for (millions, mut hashes) in (1..).zip(many_uuids()) {
        hashes.iter_mut().for_each(|hash| *hash >>= 32);
        bitmap.insert_many(&hashes);
        if [1, 10, 100, MANY / BATCH].contains(&millions) {
            let users = (millions * BATCH) as f64;
            lost.push((users, 1.0 - bitmap.len() as f64 / users));
        }
    }
    lost
}

fn filters() -> Result<Vec<Filling>> {
    let (ours, bytes) = Meter::measure(|| Bloom::new(MANY, 0.01));
    let ours = fill(
        "cohortkit",
        ours?,
        bytes,
        |filter, ids| count(filter.test_and_add(ids), false),
        |filter, ids| count(filter.contains_many(ids), true),
    );
    // What RedisBloom makes when it is asked for 1%: a textbook filter of 0.5%.
    let (classic, bytes) = Meter::measure(|| {
        fastbloom::BloomFilter::with_num_bits((MANY as f64 * 11.03) as usize).hashes(8)
    });
    let classic = fill(
        "RedisBloom's sizing",
        classic,
        bytes,
        |filter, ids| ids.iter().filter(|&&id| filter.insert_hash(id)).count(),
        |filter, ids| ids.iter().filter(|&&id| filter.contains_hash(id)).count(),
    );
    Ok(vec![ours, classic])
}

fn count(flags: cohortkit_core::Result<Vec<bool>>, wanted: bool) -> usize {
    flags
        .expect("a Bloom filter has the operation")
        .into_iter()
        .filter(|&flag| flag == wanted)
        .count()
}

/// Ids that no filter was given.
fn strangers() -> Vec<u64> {
    (0..10 * BATCH).map(|id| hash_id(!id)).collect()
}

/// `add` and `find` say how many of the ids the filter took for members.
fn fill<F>(
    name: &str,
    mut filter: F,
    bytes: u64,
    add: fn(&mut F, &[u64]) -> usize,
    find: fn(&F, &[u64]) -> usize,
) -> Filling {
    let (strangers, mut tenths, mut mistaken) = (strangers(), Vec::new(), 0);
    for (tenth_millions, ids) in (1..).zip(
        many_uuids().flat_map(|ids| Vec::from_iter(ids.chunks(BATCH as usize / 10).map(Vec::from))),
    ) {
        mistaken += add(&mut filter, &ids);
        if tenth_millions % (MANY / BATCH) == 0 {
            let mean = mistaken as f64 / (tenth_millions * BATCH / 10) as f64;
            tenths.push((mean, find(&filter, &strangers) as f64 / strangers.len() as f64));
        }
    }
    Filling { name: name.into(), bytes, tenths }
}

fn bloom_size(rate: f64) -> Result<(f64, f64, f64)> {
    let (filter, bytes) = Meter::measure(|| Bloom::new(10 * BATCH, rate));
    let (mut filter, strangers) = (filter?, strangers());
    filter.insert_many(&Vec::from_iter(0..10 * BATCH));
    Ok((
        rate,
        bytes as f64 * 8.0 / (10 * BATCH) as f64,
        count(filter.contains_many(&strangers), true) as f64 / strangers.len() as f64,
    ))
}
