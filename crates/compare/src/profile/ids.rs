//! What a log's ids are like.

use cohortkit_backends::model::{IdShape, Integers};
use cohortkit_core::{Id, Ids};

use crate::IdKind;

/// The most users that are looked at. More are sampled evenly.
const SAMPLE: usize = 50_000;

/// The shape of a log's ids. `arrival` gives each user's time of arriving, as a share of the log.
pub fn observed(ids: &Ids, arrival: impl Fn(usize) -> f64) -> IdShape {
    let positions = (0..ids.len()).step_by(ids.len().div_ceil(SAMPLE));
    let sample = Vec::from_iter(positions.filter_map(|at| Some((ids.get(at)?, arrival(at)))));
    let mean = |bytes: fn(&Id) -> usize| {
        sample.iter().map(|(id, _)| bytes(id)).sum::<usize>() as f64 / sample.len() as f64
    };
    let as_integer = |&(id, arrival): &(Id, f64)| match id {
        Id::Integer(integer) => Some((integer, arrival)),
        _ => None,
    };
    let mut integers = Vec::from_iter(sample.iter().filter_map(as_integer));
    integers.sort_unstable_by_key(|(integer, _)| *integer);
    IdShape {
        bytes: ids.bytes() as f64 / ids.len() as f64,
        stored_bytes: mean(|id| match id {
            Id::Integer(integer) => 8 - integer.leading_zeros() as usize / 8,
            Id::Uuid(_) => 16,
            Id::Text(text) => text.len(),
        }),
        text_bytes: mean(|id| id.to_string().len()),
        integers: (integers.len() * 2 > sample.len()).then(|| of_integers(&integers, ids)),
        ordered_when_numbered: ordered_share(&Vec::from_iter(sample.iter().map(|user| user.1))),
    }
}

/// `sorted` is a sample of the integers, each with its user's time of arriving.
fn of_integers(sorted: &[(u64, f64)], all: &Ids) -> Integers {
    // A few stray ids go to the dictionary, so the outer hundredths are not measured.
    let outer = sorted.len() / 100;
    let inner = &sorted[outer..sorted.len() - outer];
    let inner_range = (inner[inner.len() - 1].0 - inner[0].0) as f64 + 1.0;
    let integers =
        all.iter().filter_map(|id| if let Id::Integer(it) = id { Some(it) } else { None });
    Integers {
        range: (inner_range * sorted.len() as f64 / inner.len() as f64).max(all.len() as f64),
        highest: integers.max().unwrap_or(0) as f64,
        ordered: ordered_share(&Vec::from_iter(sorted.iter().map(|user| user.1))),
    }
}

/// The share of a list of arrival times that is in order: how much more often neighbours arrived
/// close together than two users who are picked at random.
fn ordered_share(arrivals: &[f64]) -> f64 {
    let is_close = |a: f64, b: f64| f64::from(u8::from((a - b).abs() < 0.05));
    let users = arrivals.len();
    let share = |partner: &dyn Fn(usize) -> usize| {
        (0..users).map(|at| is_close(arrivals[at], arrivals[partner(at)])).sum::<f64>()
            / users as f64
    };
    let neighbours = share(&|at| (at + 1) % users);
    let by_chance = share(&|at| (cohortkit_core::hash_id(at as u64) % users as u64) as usize);
    // Where everyone arrived at once, any order is the order of joining.
    if by_chance > 0.95 {
        1.0
    } else {
        ((neighbours - by_chance) / (1.0 - by_chance)).clamp(0.0, 1.0)
    }
}

/// The shape of the built-in workload's ids.
pub fn planned(kind: IdKind, users: f64) -> IdShape {
    let dense = |ordered| IdShape {
        bytes: 8.0,
        stored_bytes: (users.log2() / 8.0).ceil(),
        text_bytes: users.log10().ceil().max(1.0),
        integers: Some(Integers { range: users, highest: users, ordered }),
        ordered_when_numbered: 1.0,
    };
    let any_integer = u64::MAX as f64;
    match kind {
        IdKind::Sequential => dense(1.0),
        IdKind::Shuffled => dense(0.0),
        IdKind::Sparse => IdShape {
            stored_bytes: 8.0,
            text_bytes: 19.4,
            integers: Some(Integers { range: any_integer, highest: any_integer, ordered: 0.0 }),
            ..dense(0.0)
        },
        IdKind::Uuid => IdShape {
            bytes: 16.0,
            stored_bytes: 16.0,
            text_bytes: 36.0,
            integers: None,
            ..dense(0.0)
        },
    }
}

/// The same ids, with integers over a range that is `widening` times as long, and long enough for
/// this many users.
pub fn with_range(ids: IdShape, widening: f64, users: f64) -> IdShape {
    let widen = |integers: Integers| {
        let range = (integers.range * widening).max(users);
        Integers { range, highest: integers.highest + (range - integers.range), ..integers }
    };
    IdShape { integers: ids.integers.map(widen), ..ids }
}
