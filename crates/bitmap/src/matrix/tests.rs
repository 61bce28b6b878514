use std::collections::BTreeSet;

use cohortkit_testkit::{random, simd_levels};

use super::*;
use crate::block::IDS;

/// Sets that are empty, sparse, dense, narrow or full, across a few blocks with a gap.
fn sets(seed: u64, count: usize) -> Vec<BTreeSet<u64>> {
    let mut draws = random(seed);
    let mut below = |limit: usize| draws.next().unwrap() % limit as u64;
    let set = |_| match below(8) {
        0 => BTreeSet::new(),
        1 => (IDS as u64..2 * IDS as u64 + below(100)).collect(),
        2 => (0..below(3000)).map(|id| id + 15_000).collect(),
        3 => (0..9000).map(|_| below(IDS)).collect(),
        _ => (0..below(900))
            .map(|_| below(2 * IDS) + below(2) * (u64::MAX - 2 * IDS as u64 + 1))
            .collect(),
    };
    (0..count).map(set).collect()
}

/// Rows that share out most of two blocks. With `skew`, some overlap in one, or crowd in the other.
fn cohorts(seed: u64, count: usize, skew: bool) -> Vec<BTreeSet<u64>> {
    let mut sets = vec![BTreeSet::new(); count];
    for (id, draw) in (0..2 * IDS as u64).zip(random(seed)).filter(|(_, draw)| draw >> 61 > 0) {
        sets[if skew && id < 400 { 0 } else { draw as usize % count }].insert(id);
    }
    sets[0].extend((0..30).map(|id| IDS as u64 + id * 500).filter(|_| skew));
    sets
}

#[test]
fn the_kernels_match_a_naive_loop_at_every_simd_level() {
    let bitmaps = |sets: &[BTreeSet<u64>]| -> Vec<Bitmap> {
        sets.iter().map(|set| set.iter().copied().collect()).collect()
    };
    let mixed = [(1, 1), (2, 63), (3, 64), (4, 131)].map(|(seed, width)| (sets(seed, 21), width));
    let shared =
        [(3, false, 5), (52, false, 70), (52, true, 20), (255, false, 30), (256, false, 30)];
    let shared = shared.map(|(rows, skew, width)| (cohorts(5, rows, skew), width));
    for ((row_sets, width), seed) in mixed.into_iter().chain(shared).zip(101..) {
        let column_sets = sets(seed, width);
        let (row_maps, column_maps) = (bitmaps(&row_sets), bitmaps(&column_sets));
        let columns: Vec<_> = column_maps.iter().collect();
        let range = |i: usize| match i % 22 {
            i @ ..12 => i.min(width)..width,
            i => width * i / 50..width * i / 21,
        };
        let rows = row_maps.iter().enumerate().map(|(i, set)| Row { set, columns: range(i) });
        let rows: Vec<_> = rows.collect();

        let results = simd_levels().into_iter().flat_map(|level| {
            [true, false].map(|transpose| {
                (level, count_with(level, &rows, &columns, |_| transpose).unwrap())
            })
        });
        let results: Vec<_> = results.collect();
        for (row, column) in (0..rows.len()).flat_map(|row| (0..width).map(move |c| (row, c))) {
            let naive = row_sets[row].intersection(&column_sets[column]).count() as u64;
            let expected = range(row).contains(&column).then_some(naive as f64);
            for (level, matrix) in &results {
                assert_eq!(matrix.get(row, column).map(|cell| cell.value), expected, "{level:?}");
                assert_eq!(count_pair(*level, rows[row].set, columns[column]), naive, "{level:?}");
            }
        }
    }
}
