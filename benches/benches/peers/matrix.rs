//! The whole retention matrix on the standard workload, beside the fastest exact sets.

use std::{cell::LazyCell, time::Duration};

use cohortkit_bitmap::{Bitmap, Cohort, Row};
use cohortkit_compare::{IdKind, Workload};
use cohortkit_core::Unit;
use criterion::{Criterion, SamplingMode};
use fixedbitset::FixedBitSet;

/// Each cohort's and each period's ids, ascending, and the matrix from a tally of users.
struct Sets {
    cohorts: Vec<Vec<u32>>,
    periods: Vec<Vec<u32>>,
    truth: Vec<Vec<u64>>,
}

impl Sets {
    fn new(workload: Workload) -> Self {
        let (id, periods) = (workload.ids(), 0..workload.periods);
        let ids = |users: Vec<u32>| {
            let mut ids =
                Vec::from_iter(users.into_iter().map(|user| id(user).fingerprint() as u32));
            ids.sort_unstable();
            ids
        };
        let cohorts =
            Vec::from_iter(periods.clone().map(|period| ids(workload.cohort(period).collect())));
        let periods = Vec::from_iter(periods.map(|period| ids(workload.active(period))));
        let mut cohort_of = vec![0; workload.users as usize + 1];
        for (cohort, ids) in cohorts.iter().enumerate() {
            ids.iter().for_each(|&id| cohort_of[id as usize] = cohort);
        }
        let mut truth = vec![vec![0; periods.len()]; cohorts.len()];
        for (period, ids) in periods.iter().enumerate() {
            ids.iter().for_each(|&id| truth[cohort_of[id as usize]][period] += 1);
        }
        Self { cohorts, periods, truth }
    }

    fn build<S>(&self, set: impl Fn(&[u32]) -> S) -> [Vec<S>; 2] {
        [&self.cohorts, &self.periods].map(|sets| sets.iter().map(|ids| set(ids)).collect())
    }
}

type Group<'a> = criterion::BenchmarkGroup<'a, criterion::measurement::WallTime>;

/// A peer counts cell by cell. Which loop is best outermost depends on the peer and the ids, so
/// both are timed.
fn peer<S>(
    group: &mut Group,
    name: &str,
    sets: &LazyCell<Sets, impl FnOnce() -> Sets>,
    set: impl Fn(&[u32]) -> S,
    overlap: impl Fn(&S, &S) -> u64,
) {
    let built = LazyCell::new(|| sets.build(&set));
    for by_cohort in [true, false] {
        let matrix = |[cohorts, periods]: &[Vec<S>; 2]| {
            let n = periods.len();
            let mut counts = vec![vec![0; n]; n];
            for outer in 0..n {
                for inner in if by_cohort { outer..n } else { 0..outer + 1 } {
                    let (cohort, period) = if by_cohort { (outer, inner) } else { (inner, outer) };
                    counts[cohort][period] = overlap(&cohorts[cohort], &periods[period]);
                }
            }
            counts
        };
        let checked = LazyCell::new(|| assert!(matrix(&built) == sets.truth, "{name} is wrong"));
        group.bench_function(
            format!("{name}/by-{}", if by_cohort { "cohort" } else { "period" }),
            |bencher| {
                *checked;
                bencher.iter(|| matrix(&built));
            },
        );
    }
}

fn ours(group: &mut Group, sets: &LazyCell<Sets, impl FnOnce() -> Sets>) {
    let built =
        LazyCell::new(|| sets.build(|ids| Bitmap::from_iter(ids.iter().map(|&id| id.into()))));
    let matrix = |[cohorts, periods]: &[Vec<Bitmap>; 2]| {
        Bitmap::overlaps(&Row::triangle(cohorts, periods.len()), &Vec::from_iter(periods)).unwrap()
    };
    group.bench_function("cohortkit", |bencher| {
        let answer = matrix(&built);
        for (cohort, truth) in sets.truth.iter().enumerate() {
            let row = (0..truth.len())
                .map(|period| answer.get(cohort, period).map_or(0, |n| n.value as u64));
            assert!(row.eq(truth.iter().copied()), "cohortkit is wrong");
        }
        bencher.iter(|| matrix(&built));
    });
}

fn main() {
    let mut criterion = Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(300))
        .measurement_time(Duration::from_secs(2))
        .configure_from_args();
    for (users, periods) in [(2_000_000, 365), (20_000_000, 52)] {
        for ids in [IdKind::Shuffled, IdKind::Sequential] {
            let sets = LazyCell::new(|| {
                Sets::new(Workload { users, periods, unit: Unit::Day, ids, ..Workload::default() })
            });
            let mut group =
                criterion.benchmark_group(format!("matrix/{}Mx{periods}/{ids}", users / 1_000_000));
            group.sampling_mode(SamplingMode::Flat);
            ours(&mut group, &sets);
            let croaring = |ids: &[u32]| {
                let mut set = croaring::Bitmap::of(ids);
                set.run_optimize();
                set.shrink_to_fit();
                set
            };
            peer(&mut group, "croaring", &sets, croaring, croaring::Bitmap::and_cardinality);
            let roaring = |ids: &[u32]| {
                let mut set = roaring::RoaringBitmap::from_iter(ids);
                set.optimize();
                set
            };
            peer(&mut group, "roaring", &sets, roaring, roaring::RoaringBitmap::intersection_len);
            let bits = |ids: &[u32]| {
                let mut set =
                    FixedBitSet::with_capacity(ids.last().map_or(0, |&id| id as usize + 1));
                set.extend(ids.iter().map(|&id| id as usize));
                set
            };
            peer(&mut group, "fixedbitset", &sets, bits, |a, b| a.intersection_count(b) as u64);
            group.finish();
        }
    }
    criterion.final_summary();
}
