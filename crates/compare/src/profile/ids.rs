//! What a log's ids are like.

use cohortkit_backends::model::{IdShape, Integers};
use cohortkit_core::{Id, Ids};

use super::share;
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
    let range = inner_range * sorted.len() as f64 / inner.len() as f64;
    Integers {
        start: inner[0].0.saturating_sub(((range - inner_range) / 2.0) as u64).max(sorted[0].0),
        range: range.max(all.len() as f64),
        highest: integers.max().unwrap_or(0) as f64,
        ordered: ordered_share(&Vec::from_iter(sorted.iter().map(|user| user.1))),
    }
}

/// The share of a list of arrival times that is in order. It goes by how often neighbours arrived
/// close together: 0 if no more often than two users who are picked at random, and 1 if as often as
/// when the list is sorted.
fn ordered_share(arrivals: &[f64]) -> f64 {
    let is_close = |a: f64, b: f64| (a - b).abs() < 0.05;
    let users = arrivals.len();
    let close_neighbours = |arrivals: &[f64]| {
        let close = arrivals.windows(2).filter(|pair| is_close(pair[0], pair[1]));
        share(close.count() as f64, (users - 1) as f64)
    };
    let stranger = |at: usize| (cohortkit_core::hash_id(at as u64) % users as u64) as usize;
    let close_strangers = (0..users).filter(|&at| is_close(arrivals[at], arrivals[stranger(at)]));
    let by_chance = close_strangers.count() as f64 / users as f64;
    let mut sorted = arrivals.to_vec();
    sorted.sort_by(f64::total_cmp);
    let most_gain = close_neighbours(&sorted) - by_chance;
    // Where everyone arrived at once, any order is the order of joining.
    if most_gain < 0.05 {
        return 1.0;
    }
    ((close_neighbours(arrivals) - by_chance) / most_gain).clamp(0.0, 1.0)
}

/// The shape of the built-in workload's ids.
pub fn planned(kind: IdKind, users: f64) -> IdShape {
    let dense = |ordered| IdShape {
        bytes: 8.0,
        stored_bytes: (users.log2() / 8.0).ceil(),
        text_bytes: users.log10().ceil().max(1.0),
        integers: Some(Integers { start: 0, range: users, highest: users, ordered }),
        ordered_when_numbered: 1.0,
    };
    let any_integer = u64::MAX as f64;
    match kind {
        IdKind::Sequential => dense(1.0),
        IdKind::Shuffled => dense(0.0),
        IdKind::Sparse => IdShape {
            stored_bytes: 8.0,
            text_bytes: 19.4,
            integers: Some(Integers {
                start: 0,
                range: any_integer,
                highest: any_integer,
                ordered: 0.0,
            }),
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
