//! Bounds against the errors of hashings that they did not see.

use cohortkit_compare::{Backend, Comparison, Design, IdKind, Job, Results, Workload};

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

/// Each bound must hold on 95 seeds of 100, and must not be far above what they need.
#[track_caller]
fn assert_calibrated(log: Log, names: &[&str], design: Design) {
    let comparison = Comparison { design: Design { jobs: Vec::new(), ..design }, ..quick(names) };
    let cases = errors_by_seed(log, &comparison, 100);
    assert!(cases.len() >= names.len());
    for (case, bound, errors) in cases {
        let needed = errors[94];
        assert!(needed <= bound, "{case}: the bound is {bound}, and 95 seeds need {needed}");
        // A bound allows for one collision of ids, which fewer than five seeds may show.
        assert!(bound <= 2.0 * needed + 0.002, "{case}: the bound is {bound}, for {needed}");
    }
}

const EVERY_REGIME: [&str; 9] = [
    "hll-p7",
    "hll-p11",
    "hll-p16",
    "theta-k64",
    "theta-k1024",
    "bloom-0.05",
    "sample-0.05",
    "sample-0.5",
    "sample-0.95",
];

fn log(users: u64, periods: usize, activity: Option<f64>) -> Log {
    Log::of(Workload { users, periods, ids: IdKind::Sparse, activity, ..Workload::default() })
}

#[test]
fn bounds_hold_on_unseen_seeds() {
    let names = ["hll-p8", "hll-p12", "theta-k256", "sample-0.2"];
    assert_calibrated(log(6000, 7, None), &names, Design::default());
}

#[test]
fn bounds_hold_by_segment_and_for_ranges_of_offsets() {
    let offsets = vec![1.into(), "2-4".parse().unwrap()];
    let design = Design { offsets, ..Design::default() };
    let log = Log { countries: 4, ..log(6000, 6, None) };
    assert_calibrated(log, &["hll-p9", "theta-k512", "sample-0.4"], design);
}

#[test]
#[ignore = "slow: a hundred seeds of every family, on each shape"]
fn slow_bounds_hold_on_unlike_shapes() {
    let shapes = [
        log(20_000, 3, None),
        log(12_000, 12, None),
        log(8000, 40, Some(0.6)),
        log(20_000, 20, Some(0.01)),
        log(6000, 8, Some(0.95)),
        Log { countries: 6, ..log(15_000, 8, None) },
    ];
    shapes.into_iter().for_each(|log| assert_calibrated(log, &EVERY_REGIME, Design::default()));
}

#[test]
fn a_choice_keeps_its_budget_on_unseen_seeds() {
    const BUDGET: f64 = 0.06;
    let log = log(10_000, 5, None);
    let mut comparison = quick(&[]);
    comparison.backends = Backend::all();
    comparison.budgets.max_error = Some(BUDGET);
    let verdict = log.compare(&comparison).recommendations;
    for job in Job::ALL {
        let chosen = verdict.get(job).chosen().unwrap();
        assert!(!chosen.exact && chosen.bound > Some(BUDGET / 2.0), "{chosen:?}");
        let design = Design { jobs: Vec::new(), ..Design::default() };
        let cases = errors_by_seed(log, &Comparison { design, ..quick(&[&chosen.backend]) }, 100);
        let (_, _, errors) = cases.iter().find(|case| case.0.ends_with(&job.to_string())).unwrap();
        assert!(errors[94] <= BUDGET, "{} at {job}: {errors:?}", chosen.backend);
    }
}
