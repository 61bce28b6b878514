//! The whole retention matrix on the standard workload, beside the fastest exact sets.

use std::cell::LazyCell;

use cohortkit_benches::{Group, Sets, peers::ExactSet};
use cohortkit_bitmap::{Bitmap, Cohort, Row};
use cohortkit_compare::{IdKind, Workload};
use cohortkit_roaring::Roaring;
use criterion::Criterion;

/// A peer counts cell by cell. Which loop is best outermost depends on the peer and the ids, so
/// both are timed.
fn peer<S: ExactSet>(group: &mut Group, sets: &LazyCell<Sets, impl FnOnce() -> Sets>) {
    let set = |ids: &[u32]| {
        let mut set = S::default();
        set.add_all(&mut ids.to_vec());
        set.settle();
        set
    };
    let (name, built) = (S::NAME, LazyCell::new(|| sets.build(set)));
    for by_cohort in [true, false] {
        let matrix = |[cohorts, periods]: &[Vec<S>; 2]| {
            let n = periods.len();
            let mut counts = vec![vec![0; n]; n];
            for outer in 0..n {
                for inner in if by_cohort { outer..n } else { 0..outer + 1 } {
                    let (cohort, period) = if by_cohort { (outer, inner) } else { (inner, outer) };
                    counts[cohort][period] = cohorts[cohort].in_both(&periods[period]);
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

fn ours<C: Cohort + FromIterator<u64>>(
    group: &mut Group,
    name: &str,
    sets: &LazyCell<Sets, impl FnOnce() -> Sets>,
) {
    let set = |ids: &[u32]| {
        let mut set = C::from_iter(ids.iter().map(|&id| id.into()));
        set.compact();
        set
    };
    let built = LazyCell::new(|| sets.build(set));
    let matrix = |[cohorts, periods]: &[Vec<C>; 2]| {
        C::overlaps(&Row::triangle(cohorts, periods.len()), &Vec::from_iter(periods)).unwrap()
    };
    group.bench_function(name, |bencher| {
        let answer = matrix(&built);
        for (cohort, truth) in sets.truth.iter().enumerate() {
            let row = (0..truth.len())
                .map(|period| answer.get(cohort, period).map_or(0, |n| n.value as u64));
            assert!(row.eq(truth.iter().copied()), "{name} is wrong");
        }
        bencher.iter(|| matrix(&built));
    });
}

pub fn run(criterion: &mut Criterion) {
    for (users, periods) in [(2_000_000, 365), (20_000_000, 52)] {
        for ids in [IdKind::Shuffled, IdKind::Sequential] {
            let sets = LazyCell::new(|| {
                Sets::new(Workload { users, periods, ids, ..Workload::default() })
            });
            let group = &mut cohortkit_benches::group(
                criterion,
                format!("matrix/{}Mx{periods}/{ids}", users / 1_000_000),
                1,
            );
            ours::<Bitmap>(group, "cohortkit", &sets);
            ours::<Roaring>(group, "cohortkit-roaring", &sets);
            peer::<croaring::Bitmap>(group, &sets);
            peer::<roaring::RoaringBitmap>(group, &sets);
            peer::<fixedbitset::FixedBitSet>(group, &sets);
        }
    }
}
