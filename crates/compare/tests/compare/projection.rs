//! Projections from a part of a log, against a comparison on the whole of it.

use cohortkit_compare::{Comparison, Design, IdKind, Job, Target, Workload};
use cohortkit_core::Unit;

use crate::{logs::Log, quick};

const FAMILIES: [&str; 7] =
    ["set", "bitmap", "roaring", "hll-p14", "theta-k4096", "bloom-0.05", "sample-0.1"];

#[track_caller]
fn assert_projects(part: Log, target: Target, design: Design) {
    let whole = Log { one_in: 1, periods: part.workload.periods, ..part };
    let comparison = Comparison { design, builds_stores: true, ..quick(&FAMILIES) };
    let measured = whole.compare(&comparison);
    let projected = part.compare(&Comparison { target, ..comparison });
    let projection = projected.projection.as_ref().unwrap();
    eprint!(
        "{:?} {target:?} users {:.2}: ",
        part.workload.ids,
        projection.users as f64 / measured.workload.users as f64
    );
    assert_eq!(projection.backends.len(), FAMILIES.len());
    for (backend, truth) in projection.backends.iter().zip(&measured.backends) {
        let ratio = backend.bytes as f64 / truth.bytes.unwrap() as f64;
        let bound = truth
            .operations
            .retention
            .ok()
            .and_then(|it| it.error?.bound)
            .zip(backend.retention_bound)
            .map_or(0.0, |(a, b)| b / a);
        eprint!("{} {ratio:.2}/{bound:.2} ", backend.name);
    }
    for job in [Job::Retention, Job::FirstSeen] {
        eprint!(
            " {:?} {:?} {:.2}",
            projected.recommendations.get(job).backend,
            measured.recommendations.get(job).backend,
            projected.recommendations.get(job).bytes.unwrap() as f64
                / measured.recommendations.get(job).bytes.unwrap() as f64
        );
    }
    eprintln!();
}

#[test]
fn explore() {
    for ids in IdKind::ALL {
        for (users, periods, countries, activity) in
            [(500_000, 90, 0, None), (300_000, 26, 8, None), (400_000, 40, 0, Some(0.02))]
        {
            let workload = Workload { users, periods, unit: Unit::Day, ids, activity, seed: 5 };
            let log = Log { countries, ..Log::of(workload) };
            assert_projects(
                Log { one_in: 100, ..log },
                Target { users: Some(users), periods: None },
                Design::default(),
            );
            assert_projects(
                Log { periods: periods / 4, ..log },
                Target { users: None, periods: Some(periods) },
                Design::default(),
            );
        }
    }
}
