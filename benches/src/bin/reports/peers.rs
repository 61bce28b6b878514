//! Our crates against other libraries, with every loss shown.

use anyhow::{Context, Result};
use askama::Template;
use cohortkit_benches::Case;
use cohortkit_compare::{
    Results, Task,
    units::{duration, percent},
};
use cohortkit_report::Table;

use crate::{
    experiments::{Experiments, TRIALS},
    files::{self, measured},
    kernels::Timing,
    page,
};

/// Each benchmark's name, its title, and the ratio that the project aims for.
const KERNELS: [(&str, &str, f64); 9] = [
    ("matrix/2Mx365/shuffled", "Matrix, 2M users × 365, shuffled", 20.0),
    ("matrix/20Mx52/shuffled", "Matrix, 20M × 52, shuffled", 4.0),
    ("matrix/2Mx365/sequential", "Matrix, 2M × 365, sequential", 5.0),
    ("matrix/20Mx52/sequential", "Matrix, 20M × 52, sequential", 2.0),
    ("bloom/200M", "Bloom test-and-add, sized for 200M ids", 4.0),
    ("bloom/1M", "The same, for 1M", 1.0),
    ("bloom/10k", "The same, for 10k", 1.0),
    ("hll/insert", "HLL insert, 2^14 registers", 2.0),
    ("hll/union", "HLL count of a union", 2.0),
];

const EXACT_PEERS: &[&str] = &["croaring", "roaring-rs", "fixedbitset"];

#[derive(Template)]
#[template(path = "peers.md", escape = "none")]
struct Peers {
    kernels: String,
    trials: u64,
    overlap: String,
    bloom_sizes: String,
    /// Each title, and its table.
    grids: Vec<(String, String)>,
}

pub fn render() -> Result<()> {
    let experiments: Experiments = files::load("experiments")?;
    let cases = Case::grid().into_iter().chain([Case::largest()]);
    let results =
        cases.map(|case| Ok((files::results(&case)?, case.name))).collect::<Result<Vec<_>>>()?;
    let contests: [(&str, &[&str]); 3] = [
        ("bitmap", EXACT_PEERS),
        ("roaring", &EXACT_PEERS[..2]),
        ("hll-p14", &["hyperloglogplus", "datasketches"]),
    ];
    let grid = |(ours, peers): (&str, &[&str])| {
        (
            format!("`{ours}` against the best of {}", peers.join(", ")),
            grid(&results, ours, peers).to_markdown(),
        )
    };
    let page = Peers {
        kernels: kernels()?.to_markdown(),
        trials: TRIALS,
        overlap: overlap(&experiments).to_markdown(),
        bloom_sizes: bloom_sizes(&experiments).to_markdown(),
        grids: contests.map(grid).into(),
    };
    page::publish("peers", page, &[])
}

pub fn ratio(ratio: f64) -> String {
    let decimals = usize::from(ratio < 10.0) + usize::from(ratio < 1.0);
    format!("{ratio:.decimals$}×{}", if ratio < 0.995 { " (loss)" } else { "" })
}

fn kernels() -> Result<Table> {
    let builds: [Vec<Timing>; 2] =
        [files::load("kernels-default")?, files::load("kernels-native")?];
    let mut table = Table::new([
        "Work",
        "cohortkit",
        "Fastest peer",
        "Its time",
        "Ratio",
        "Target",
        "Met",
        "Native ratio",
    ]);
    for (work, title, target) in KERNELS {
        let fastest = |timings: &'_ [Timing], is_ours: bool| {
            let runs = timings
                .iter()
                .filter(|timing| timing.work == work && (timing.library == "cohortkit") == is_ours);
            let best = runs
                .min_by(|a, b| a.nanoseconds.total_cmp(&b.nanoseconds))
                .with_context(|| format!("{work} was not run"))?;
            anyhow::Ok((
                best.library.split('/').next().unwrap_or_default().to_owned(),
                best.nanoseconds,
            ))
        };
        let ((_, ours), (peer, theirs)) = (fastest(&builds[0], true)?, fastest(&builds[0], false)?);
        let native = fastest(&builds[1], false)?.1 / fastest(&builds[1], true)?.1;
        let time = |nanoseconds: f64| {
            if nanoseconds < 100.0 {
                format!("{nanoseconds:.1} ns")
            } else {
                duration(nanoseconds as u64)
            }
        };
        let met = if theirs / ours >= target { "yes" } else { "no" };
        table.rows.push(vec![
            title.into(),
            time(ours),
            peer,
            time(theirs),
            ratio(theirs / ours),
            format!("{target}×"),
            met.into(),
            ratio(native),
        ]);
    }
    Ok(table)
}

fn overlap(experiments: &Experiments) -> Table {
    let mut table = Table::new(["Estimator", "RMS error of the rate", "Over the joint estimate's"]);
    let joint = experiments.overlap[0].1;
    table.rows.extend(
        experiments
            .overlap
            .iter()
            .map(|(name, error)| vec![name.clone(), percent(*error), ratio(error / joint)]),
    );
    table
}

fn bloom_sizes(experiments: &Experiments) -> Table {
    let mut table =
        Table::new(["Asked for", "Measured when full", "Bits for each id", "Textbook", "Ratio"]);
    for &(rate, bits, measured) in &experiments.bloom_sizes {
        let textbook = -rate.ln() / 2_f64.ln().powi(2);
        table.rows.push(vec![
            percent(rate),
            percent(measured),
            format!("{bits:.2}"),
            format!("{textbook:.2}"),
            format!("{:.2}×", bits / textbook),
        ]);
    }
    table
}

/// For each case, the best peer's time and memory over ours.
fn grid(cases: &[(Results, String)], ours: &str, peers: &[&str]) -> Table {
    let mut table =
        Table::new(["Case", "Insertion", "Matrix", "Active users", "First-seen", "Memory"]);
    for (results, name) in
        cases.iter().filter(|(results, _)| measured(results, peers[0], Task::Insert).is_some())
    {
        let cell = |task: Task, figure: fn(&cohortkit_compare::Measurement) -> u64| {
            let best =
                peers.iter().filter_map(|peer| measured(results, peer, task)).map(figure).min();
            best.zip(measured(results, ours, task))
                .map_or("-".into(), |(best, ours)| ratio(best as f64 / figure(ours) as f64))
        };
        let times = Task::ALL.map(|task| cell(task, |measured| measured.latency.median_ns));
        table.rows.push(
            [name.clone()]
                .into_iter()
                .chain(times)
                .chain([cell(Task::Insert, |measured| measured.bytes)])
                .collect(),
        );
    }
    table
}
