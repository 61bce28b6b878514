//! The bytes of a set, and of the dictionary, in a Redis server.

const BITMAP_CHUNK: u64 = 65_472;
const SET_CHUNK: u64 = 500;
use cohortkit_bloom::Split;

use super::{
    Structure,
    memory::{any, container, over_blocks},
    population::Set,
};

/// A key's name, its object and its entry in the server's table: between Redis 7's and Redis 8's.
const KEY: f64 = 84.0;

/// What a bucket of the dictionary holds before it is split in four.
const BUCKET: f64 = 192.0;

/// What jemalloc gives for a request: there are four sizes to each doubling.
fn allocation(bytes: f64) -> f64 {
    let step = (bytes.log2().floor().exp2() / 4.0).max(8.0);
    (bytes / step).ceil() * step
}

pub fn dictionary(users: u64, id_bytes: u8) -> f64 {
    let (mut total, mut nodes, mut entries) = (0.0, 1.0, users as f64);
    while nodes > 0.01 {
        // A logistic curve stands in for the chance that a bucket's Poisson load passed the limit.
        let split = 1.0 / (1.0 + (1.7 * (BUCKET - entries) / entries.sqrt()).exp());
        let bucket = allocation(15.0 + entries.min(BUCKET) * (f64::from(id_bytes) + 5.0));
        total += nodes * (KEY + (1.0 - split) * bucket);
        (nodes, entries) = (nodes * split * 4.0, entries / 4.0);
    }
    total
}

impl Structure {
    pub fn bytes_on_redis(&self, set: &Set) -> f64 {
        let (members, key) =
            (set.members(), |members: f64, bytes: f64| any(members) * (KEY + allocation(bytes)));
        // The members of a chunk that has any.
        let held = |members: f64| members / any(members).max(f64::MIN_POSITIVE);
        match self {
            Self::Set => over_blocks(set, SET_CHUNK as f64, |members, _| {
                key(members, 10.0 + 2.0 * held(members))
            }),
            Self::Bitmap => {
                over_blocks(set, BITMAP_CHUNK as f64, |members, _| key(members, 8192.0))
            }
            Self::Roaring => over_blocks(set, 65_536.0, |members, runs| {
                key(members, 56.0 + container(members, runs))
            }),
            // The sparse form takes about two bytes a member, with as much again to grow into.
            Self::Hll(_) if members < 1650.0 => key(members, 24.0 + 3.0 * members),
            Self::Hll(_) => key(members, 12_310.0),
            Self::Theta { k } => key(members, 56.0 + 8.0 * members.min(*k)),
            Self::Bloom(dimensions) => {
                let parts = dimensions.bytes.div_ceil(Split::BYTES) as f64;
                parts * key(members / parts, 20.0 + dimensions.bytes as f64 / parts)
            }
        }
    }
}
