//! Bounds against the errors of hashings that they did not see.

use cohortkit_compare::{Comparison, Design, IdKind, Job, Results, Workload};

use crate::{logs::Log, quick};

/// For each backend and job: its bound on the first seed, and the worst error on each later one.
fn errors_by_seed(log: Log, comparison: &Comparison, seeds: u64) -> Vec<(String, f64, Vec<f64>)> {
    let run = |seed| Log { workload: Workload { seed, ..log.workload }, ..log }.compare(comparison);
    let first = run(1);
    let later = Vec::from_iter((1001..1001 + seeds).map(run));
    let mut found = Vec::new();
    for (position, backend) in first.backends.iter().enumerate() {
        for job in Job::ALL {
            let error =
                |results: &Results| results.backends[position].operations.get(job).ok()?.error;
            let Some(bound) = error(&first).and_then(|error| error.bound) else { continue };
            let mut errors = Vec::from_iter(later.iter().filter_map(error).map(|error| error.max));
            errors.sort_by(f64::total_cmp);
            found.push((format!("{} at {job}", backend.name), bound, errors));
        }
    }
    found
}

/// A bound may be passed by 5 seeds in 100. One that was passed exactly that often would be passed
/// by more than 11 in under 1% of trials, so each case is allowed that, and all together 5%.
#[track_caller]
fn assert_calibrated(log: Log, names: &[&str], design: Design, seeds: u64) {
    let comparison = Comparison { design: Design { jobs: Vec::new(), ..design }, ..quick(names) };
    let cases = errors_by_seed(log, &comparison, seeds);
    let mut all_past = 0;
    for (case, bound, errors) in &cases {
        let past = errors.iter().filter(|&error| error > bound).count();
        let percentile = errors[errors.len() * 95 / 100];
        eprintln!(
            "{case}: bound {bound:.5} p95 {percentile:.5} ratio {:.2} past {past}",
            bound / percentile
        );
        all_past += past;
    }
    assert!(all_past as u64 * 20 <= cases.len() as u64 * seeds);
}

const SMALL: [&str; 11] = [
    "hll-p7",
    "hll-p10",
    "hll-p12",
    "hll-p14",
    "theta-k64",
    "theta-k1024",
    "bloom-0.3",
    "bloom-0.01",
    "sample-0.05",
    "sample-0.5",
    "sample-0.95",
];

fn log(users: u64, periods: usize, activity: Option<f64>) -> Log {
    Log::of(Workload { users, periods, ids: IdKind::Sparse, activity, ..Workload::default() })
}

#[test]
fn explore() {
    for (users, periods, activity) in [
        (300, 6, None),
        (20_000, 3, None),
        (12_000, 12, None),
        (8_000, 40, Some(0.6)),
        (20_000, 20, Some(0.01)),
        (6_000, 8, Some(0.95)),
    ] {
        eprintln!("== {users} {periods} {activity:?}");
        assert_calibrated(log(users, periods, activity), &SMALL, Design::default(), 100);
    }
    eprintln!("== segments");
    assert_calibrated(
        Log { countries: 6, ..log(15_000, 8, None) },
        &SMALL,
        Design { offsets: vec![1.into(), "2-4".parse().unwrap()], ..Design::default() },
        100,
    );
}
