//! The bytes of a set in each structure.

use super::{Structure, population::Set};

/// A set's key and header in the store's table, which is about two thirds full.
const ENTRY: f64 = 135.0;

/// Each id, and its slot in a table that is three quarters full.
pub fn dictionary(users: u64, id_bytes: u8) -> f64 {
    users as f64 * (f64::from(id_bytes) + 8.0 / 0.75)
}

impl Structure {
    pub fn bytes(&self, set: &Set) -> f64 {
        let members = set.members();
        let content = match self {
            // A power of two of buckets, seven eighths full at most, each an id and a control byte.
            Self::Set => 9.0 * (members * 8.0 / 7.0).max(4.0).log2().ceil().exp2() + 16.0,
            Self::Bitmap => over_blocks(set, 16_384.0, |members, _| any(members) * (2048.0 + 24.0)),
            Self::Roaring => {
                320.0
                    + over_blocks(set, 65_536.0, |members, runs| {
                        any(members) * 40.0 + container(members, runs)
                    })
            }
            Self::Hll(sketch) => (4.0 * members).min(f64::from(1 << sketch.precision())),
            Self::Theta { k } => 8.0 * members.min(*k),
            Self::Bloom(dimensions) => dimensions.bytes as f64 + 224.0,
        };
        // An empty set is not stored. The terms above that count members allow for that already.
        match self {
            Self::Set | Self::Bloom(_) => any(members) * (ENTRY + content),
            _ => any(members) * ENTRY + if members > 0.0 { content } else { 0.0 },
        }
    }
}

/// A Roaring container: an array, runs or bits, whichever is least.
pub fn container(members: f64, runs: f64) -> f64 {
    (2.0 * members).min(4.0 * runs).min(8192.0)
}

/// The chance that there are any, when this many are expected.
pub fn any(members: f64) -> f64 {
    -(-members).exp_m1()
}

/// Adds up `bytes` of each aligned block of ids, given its members and its runs of members.
pub fn over_blocks(set: &Set, width: f64, bytes: impl Fn(f64, f64) -> f64) -> f64 {
    let (mut total, mut members, mut runs) = (0.0, 0.0, 0.0);
    for (ids, density) in &set.0 {
        let part =
            |ids: f64| (ids * density, ids * density * (1.0 - density) + density * ids.min(1.0));
        let (first_edge, last_edge) =
            ((ids.start / width).ceil() * width, (ids.end / width).floor() * width);
        let head = part(ids.end.min(first_edge) - ids.start);
        (members, runs) = (members + head.0, runs + head.1);
        if first_edge <= last_edge {
            let whole = part(width);
            total +=
                bytes(members, runs) + (last_edge - first_edge) / width * bytes(whole.0, whole.1);
            (members, runs) = part(ids.end - last_edge);
        }
    }
    total + bytes(members, runs)
}
