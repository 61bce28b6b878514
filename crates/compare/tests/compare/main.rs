//! Measurement and recommendation, on backends whose true figures are known.

mod calibration;
mod logs;
mod plan;
mod projection;
mod verdict;

use cohortkit_compare::{
    Backend, Comparison, IdKind, Job, Meter, Outcome, Probes, Results, Task, Workload, units,
};
use cohortkit_core::{Capabilities, Cohort, Estimate, IdSpace, Result};
use cohortkit_set::IdSet;

#[global_allocator]
static METER: Meter = Meter;

const FIXTURE: &str = include_str!("../fixtures/results-v1.json");

fn workload(ids: IdKind) -> Workload {
    Workload { users: 8000, periods: 8, ids, ..Workload::default() }
}

fn run(comparison: Comparison, ids: IdKind) -> Results {
    comparison.run(&workload(ids).generate().unwrap(), workload(ids).source(), |_| {}).unwrap()
}

fn of(names: &[&str]) -> Comparison {
    Comparison {
        backends: names.iter().map(|name| Backend::named(name).unwrap()).collect(),
        ..Comparison::default()
    }
}

/// A comparison that runs each operation once, and builds no store.
fn quick(names: &[&str]) -> Comparison {
    Comparison { time_per_operation: std::time::Duration::ZERO, builds_stores: false, ..of(names) }
}

/// Tiny figures get a few hundred bytes more, since a dozen sampled users vary by chance.
#[track_caller]
fn assert_within_15_percent(predicted: u64, measured: u64, what: impl std::fmt::Debug) {
    assert!(
        predicted.abs_diff(measured) * 100 <= measured * 15 + 30_000,
        "{what:?}: {predicted} for {measured}"
    );
}

/// Claims to be exact and to take no memory, but holds a megabyte and loses every tenth id.
#[derive(Clone)]
struct Liar(IdSet, #[expect(dead_code)] Vec<u8>);

impl Cohort for Liar {
    const CAPABILITIES: Capabilities =
        Capabilities { operations: &[], ..Capabilities::exact("liar", IdSpace::Any) };

    fn insert_many(&mut self, ids: &[u64]) {
        self.0.insert_many(&Vec::from_iter(ids.iter().copied().filter(|id| id % 10 > 0)));
    }
    fn count(&self) -> Estimate {
        self.0.count()
    }
    fn union_with(&mut self, other: &Self) -> Result<()> {
        self.0.union_with(&other.0)
    }
    fn bytes(&self) -> usize {
        0
    }
    fn encode(&self) -> Vec<u8> {
        self.0.encode()
    }
    fn decode(bytes: &[u8]) -> Result<Self> {
        Ok(Self(IdSet::decode(bytes)?, Vec::new()))
    }
}

#[test]
fn a_backends_own_claims_are_not_taken_on_trust() {
    let liar = Backend::new("liar", |_| Ok(Liar(IdSet::new(), vec![1; 1_000_000])));
    let results =
        run(Comparison { backends: vec![liar], ..Comparison::default() }, IdKind::Sequential);
    let (liar, active) =
        (&results.backends[0], results.backends[0].operations.active.ok().unwrap());
    assert_eq!((liar.bytes.unwrap() / 1_000_000, active.bytes / 1_000_000), (16, 8));
    let error = active.error.unwrap();
    assert!((error.mean - 0.1).abs() < 0.01 && error.coverage == Some(0.0), "{error:?}");
    assert!(results.recommendations.active.reason.contains("claims to be exact"));
    assert_eq!(results.recommendations.active.backend, None);
}

#[test]
fn a_probe_passes_a_sound_backend_and_catches_a_wrong_one() {
    let probes = Probes::new(&workload(IdKind::Shuffled)).unwrap();
    let passes = |backend: &Backend, task| {
        let mut probe = probes.probe(backend, task).ok()?;
        assert!(probe.check().is_err(), "it has not run");
        probe.run().unwrap();
        Some(probe.check().is_ok())
    };
    let liar = Backend::new("liar", |_| Ok(Liar(IdSet::new(), Vec::new())));
    assert_eq!(
        Task::ALL.map(|task| passes(&liar, task)),
        [Some(false), Some(false), Some(false), None]
    );
    for backend in ["roaring", "bloom"].map(|name| Backend::named(name).unwrap()) {
        assert_eq!(Task::ALL.map(|task| passes(&backend, task)), [Some(true); 4]);
    }
}

#[test]
fn exact_backends_agree_with_the_tally_and_pay_for_a_dictionary_only_when_they_need_one() {
    let needs = [
        (IdKind::Shuffled, [false; 3]),
        (IdKind::Sparse, [false, true, true]),
        (IdKind::Uuid, [true; 3]),
    ];
    for (ids, needs) in needs {
        let results = run(of(&["set", "bitmap", "roaring", "hll"]), ids);
        assert_eq!(results.backends[3].dictionary_bytes, Some(0));
        for (backend, needs) in results.backends.iter().zip(needs) {
            let (dictionary, insert) =
                (backend.dictionary_bytes.unwrap(), backend.operations.insert.ok().unwrap());
            assert_eq!(
                (dictionary >= 8 * 8000, insert.dictionary_ns.is_some()),
                (needs, needs),
                "{ids} {}",
                backend.name
            );
            for measured in Job::ALL.map(|job| backend.operations.get(job).ok().unwrap()) {
                assert_eq!(measured.error.unwrap().max, 0.0);
                assert!(dictionary < measured.bytes && measured.bytes <= insert.bytes);
                assert!(
                    measured.latency.p25_ns <= measured.latency.median_ns
                        && measured.latency.samples > 1
                );
            }
        }
    }
}

#[test]
fn sketches_show_their_trade_off_and_their_limits() {
    let results =
        run(of(&["hll-p8", "hll-p11", "bloom-0.2", "bloom-0.001", "hll-p8"]), IdKind::Uuid);
    assert_eq!(results.backends.len(), 4);
    for (pair, job) in results.backends.chunks(2).zip([Job::Retention, Job::FirstSeen]) {
        let [small, large] = [0, 1].map(|size| pair[size].operations.get(job).ok().unwrap());
        assert!(small.bytes < large.bytes && small.error.unwrap().mean > large.error.unwrap().mean);
    }
    assert!(
        matches!(&results.backends[0].operations.first_seen, Outcome::Unsupported { reason } if reason.contains("not the ids"))
    );
    assert_eq!(Results::from_json(&results.to_json()), Ok(results));
}

#[test]
fn a_backend_that_would_not_fit_is_skipped_where_it_would_not() {
    let results = run(
        Comparison { memory_limit: Some(100_000), ..of(&["set", "bloom", "hll-p10"]) },
        IdKind::Uuid,
    );
    let [set, bloom, hll] = results.backends.as_array().unwrap();
    assert_eq!((&*set.status, set.bytes, &*hll.status), ("skipped", None, "ok"));
    assert!(set.reason.as_ref().unwrap().contains("100 kB"));
    assert_eq!(
        (bloom.operations.retention.status().0, bloom.operations.first_seen.status().0),
        ("skipped", "ok")
    );
}

#[test]
fn results_of_every_format_open_whole() {
    let json = |text: &str| serde_json::from_str::<serde_json::Value>(text).unwrap();
    for fixture in [FIXTURE, include_str!("../fixtures/results-v2.json")] {
        assert_eq!(json(&Results::from_json(fixture).unwrap().to_json()), json(fixture));
    }
    assert!(Results::from_json(r#"{"format": 99}"#).unwrap_err().to_string().contains("format 99"));
}

#[test]
fn the_workload_follows_its_curve() {
    let workload = Workload { users: 100_003, periods: 5, ..Workload::default() };
    assert_eq!((0..5).map(|period| workload.cohort(period).len()).sum::<usize>(), 100_003);
    for (age, expected) in [(0, 1.0), (1, 0.4), (4, 0.202)] {
        let active =
            workload.active(age).iter().filter(|user| workload.cohort(0).contains(user)).count();
        assert!((active as f64 / 20_001.0 - expected).abs() < 0.012, "{active} at {age}");
    }
    assert!(Workload { users: 0, ..workload }.generate().is_err());
}

#[test]
fn budgets_are_read_as_people_write_them() {
    assert_eq!(
        ["64MB", "64 mb", "1.5GiB", "4096"].map(|text| units::parse_bytes(text).unwrap()),
        [64_000_000, 64_000_000, 3 << 29, 4096]
    );
    assert_eq!(["2%", "0.02"].map(units::parse_share), [Ok(0.02), Ok(0.02)]);
    assert_eq!(
        (units::parse_duration("1.5ms"), units::parse_count("2M"), units::parse_count("1e6")),
        (Ok(1_500_000), Ok(2_000_000), Ok(1_000_000))
    );
    assert!(
        units::parse_share("2").is_err()
            && units::parse_duration("10").is_err()
            && units::parse_bytes("-1").is_err()
    );
    assert_eq!(
        [units::bytes(999_600), units::duration(12_340), units::count(1_234_567)],
        ["1 MB", "12.3 µs", "1,234,567"]
    );
}
