//! Our crates against other libraries, with every loss shown.

use anyhow::{Context, Result};
use askama::Template;
use cohortkit_benches::{
    Case,
    hll_sizes::{self, SketchSize},
};
use cohortkit_compare::{
    Results, Task,
    units::{count, duration, percent},
};
use cohortkit_report::Table;

use crate::{
    experiments::{Experiments, TRIALS},
    files::{self, measured},
    kernels::Timing,
    page,
};

/// The names under which our libraries are timed: each kernel's own, and the Roaring matrix.
const OURS: &str = "cohortkit";
const ROARING: &str = "cohortkit-roaring";

/// Each benchmark's name, our library in it, its title, and the ratio that the project aims for.
const KERNELS: [(&str, &str, &str, f64); 15] = [
    ("matrix/2Mx365/shuffled", OURS, "Matrix, 2M users × 365, shuffled", 30.0),
    ("matrix/20Mx52/shuffled", OURS, "Matrix, 20M × 52, shuffled", 6.0),
    ("matrix/2Mx365/sequential", OURS, "Matrix, 2M × 365, sequential", 5.0),
    ("matrix/20Mx52/sequential", OURS, "Matrix, 20M × 52, sequential", 2.0),
    ("matrix/2Mx365/shuffled", ROARING, "Roaring matrix, 2M × 365, shuffled", 15.0),
    ("matrix/20Mx52/shuffled", ROARING, "Roaring matrix, 20M × 52, shuffled", 1.0),
    ("matrix/2Mx365/sequential", ROARING, "Roaring matrix, 2M × 365, sequential", 1.0),
    ("matrix/20Mx52/sequential", ROARING, "Roaring matrix, 20M × 52, sequential", 1.0),
    ("bloom/200M", OURS, "Bloom test-and-add, sized for 200M ids", 4.0),
    ("bloom/1M", OURS, "The same, for 1M", 1.0),
    ("bloom/10k", OURS, "The same, for 10k", 1.0),
    ("shared-bloom/20M", OURS, "Bloom shared by two threads, sized for 20M", 1.0),
    ("shared-bloom/1M", OURS, "The same, for 1M", 1.0),
    ("hll/insert", OURS, "HLL insert, 2^14 registers", 2.0),
    ("hll/union", OURS, "HLL count of a union", 2.0),
];

const EXACT_PEERS: &[&str] = &["croaring", "roaring-rs", "fixedbitset"];

#[derive(Template)]
#[template(path = "peers.md", escape = "none")]
struct Peers {
    kernels: String,
    trials: u64,
    overlap: String,
    hll_sizes: String,
    hll_members: String,
    hll_trials: String,
    bloom_sizes: String,
    /// Each title, and its table.
    grids: Vec<(String, String)>,
}

pub fn render() -> Result<page::Page> {
    let experiments: Experiments = files::load("experiments")?;
    let cases = Case::grid().into_iter().chain([Case::largest()]);
    let results =
        cases.map(|case| Ok((files::results(&case)?, case.name))).collect::<Result<Vec<_>>>()?;
    let contests: [(&str, &[&str]); 3] = [
        ("bitmap", EXACT_PEERS),
        ("roaring", &EXACT_PEERS[..2]),
        ("hll-p14", &["hyperloglogplus", "datasketches", "datasketches-hll4"]),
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
        hll_sizes: hll_sizes(&files::load::<Vec<_>>("hll-sizes")?).to_markdown(),
        hll_members: count(hll_sizes::MEMBERS),
        hll_trials: count(hll_sizes::TRIALS),
        bloom_sizes: bloom_sizes(&experiments).to_markdown(),
        grids: contests.map(grid).into(),
    };
    page::Page::new("peers", page, &[])
}

pub fn ratio(ratio: f64) -> String {
    let decimals = usize::from(ratio < 10.0) + usize::from(ratio < 1.0);
    format!("{ratio:.decimals$}×{}", if ratio < 0.995 { " (loss)" } else { "" })
}

/// Our best time at some work and the fastest peer's, in nanoseconds.
struct Contest {
    ours: f64,
    peer: String,
    theirs: f64,
}

fn contest(timings: &[Timing], work: &str, library: &str) -> Option<Contest> {
    // A variant's name follows its library's, after a slash.
    let library_of = |timing: &Timing| timing.library.split('/').next().map(str::to_owned);
    let fastest = |is_wanted: &dyn Fn(&str) -> bool| {
        let runs = timings.iter().filter(|timing| timing.work == work);
        let runs = runs.filter(|timing| library_of(timing).is_some_and(|name| is_wanted(&name)));
        runs.min_by(|a, b| a.nanoseconds.total_cmp(&b.nanoseconds))
    };
    let ours = fastest(&|name| name == library)?;
    let peer = fastest(&|name| !name.starts_with(OURS))?;
    Some(Contest { ours: ours.nanoseconds, peer: library_of(peer)?, theirs: peer.nanoseconds })
}

fn kernels() -> Result<Table> {
    let timings: Vec<Timing> = files::load("kernels-default")?;
    let mut table =
        Table::new(["Work", "cohortkit", "Fastest peer", "Its time", "Ratio", "Target", "Met"]);
    for (work, library, title, target) in KERNELS {
        let contest = contest(&timings, work, library);
        let Contest { ours, peer, theirs } =
            contest.with_context(|| format!("{work} was not run for {library} and a peer"))?;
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

fn hll_sizes(sizes: &[SketchSize]) -> Table {
    let mut table =
        Table::new(["Sketch", "Bytes", "Error, merged", "Ratio", "Error, one stream", "Ratio"]);
    for size in sizes {
        let over_ours = |variance: fn(&SketchSize) -> f64| {
            ratio(size.bytes * variance(size) / (sizes[0].bytes * variance(&sizes[0])))
        };
        table.rows.push(vec![
            size.name.clone(),
            count(size.bytes.round() as u64),
            percent(size.merged_variance.sqrt()),
            over_ours(|size| size.merged_variance),
            percent(size.streamed_variance.sqrt()),
            over_ours(|size| size.streamed_variance),
        ]);
    }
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
