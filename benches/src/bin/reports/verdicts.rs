//! Whether a verdict holds on hashings that it did not see, and what a sample of users saves.

use std::time::Duration;

use anyhow::{Context, Result};
use askama::Template;
use cohortkit_compare::{
    Backend, Budgets, Comparison, Design, IdKind, Job, Results, Workload,
    units::{bytes, count, percent},
};
use cohortkit_report::Table;
use serde::{Deserialize, Serialize};

use crate::{files, guide::BUDGET, page, peers::ratio};

/// The seeds that each choice is tried on. None is the one that it was made on.
const UNSEEN_SEEDS: std::ops::Range<u64> = 1001..1101;

/// The fields that a choice is made among. The first is every backend.
const FIELDS: [&[&str]; 4] = [&[], &["hll"], &["theta"], &["sample"]];

/// The workload on which approximate backends' memory and error are set against each other.
const LARGE_USERS: u64 = 2_000_000;
const LARGE_PERIODS: usize = 52;
const LARGE_SEEDS: u64 = 5;
const APPROXIMATE: [&str; 8] = [
    "theta-k4096",
    "theta-k16384",
    "hll-p14",
    "hll-p16",
    "sample-0.02",
    "sample-0.05",
    "sample-0.1",
    "sample-1",
];

#[derive(Serialize, Deserialize)]
pub struct Verdicts {
    trials: Vec<Trial>,
    costs: Vec<Cost>,
}

/// A choice that was made on one seed, and its worst error on each of the unseen ones, ascending.
#[derive(Serialize, Deserialize)]
struct Trial {
    job: String,
    field: String,
    backend: String,
    bound: f64,
    errors: Vec<f64>,
}

/// An approximate backend's figures for retention, as means over some seeds.
#[derive(Default, Serialize, Deserialize)]
struct Cost {
    backend: String,
    bytes: f64,
    dictionary_bytes: f64,
    mean_error: f64,
    coverage: f64,
}

pub fn run() -> Result<Verdicts> {
    Ok(Verdicts { trials: trials()?, costs: costs()? })
}

/// Measures each operation once, and chooses only for `jobs`.
fn compare(workload: Workload, backends: Vec<Backend>, jobs: &[Job]) -> Result<Results> {
    let comparison = Comparison {
        backends,
        budgets: Budgets { max_error: Some(BUDGET), ..Budgets::default() },
        design: Design { jobs: jobs.into(), ..Design::default() },
        time_per_operation: Duration::ZERO,
        builds_stores: false,
        ..Comparison::default()
    };
    Ok(comparison.run(&workload.generate()?, workload.source(), |_| {})?)
}

fn trials() -> Result<Vec<Trial>> {
    let mut trials = Vec::new();
    for field in FIELDS {
        let sizes = field.iter().map(|name| Backend::sizes(name)).collect::<Result<Vec<_>, _>>()?;
        let backends = if field.is_empty() { Backend::all() } else { sizes.concat() };
        let verdict = compare(Workload::default(), backends, &Job::ALL)?.recommendations;
        for job in Job::ALL {
            let Some(chosen) = verdict.get(job).chosen() else { continue };
            let is_tried =
                |(other, trial): &(Job, Trial)| *other == job && trial.backend == chosen.backend;
            if let Some(bound) =
                chosen.bound.filter(|&bound| bound > 0.0 && !trials.iter().any(is_tried))
            {
                let field = field.first().unwrap_or(&"all").to_string();
                let backend = chosen.backend.clone();
                trials.push((
                    job,
                    Trial { job: job.to_string(), field, backend, bound, errors: Vec::new() },
                ));
            }
        }
    }
    let chosen = trials.iter().map(|(_, trial)| Backend::named(&trial.backend));
    let chosen = chosen.collect::<Result<Vec<_>, _>>()?;
    for seed in UNSEEN_SEEDS {
        let results = compare(Workload { seed, ..Workload::default() }, chosen.clone(), &[])?;
        for (job, trial) in &mut trials {
            let error = files::measured(&results, &trial.backend, *job).and_then(|it| it.error);
            trial.errors.push(error.context("a chosen backend has an error")?.max);
        }
    }
    trials.iter_mut().for_each(|(_, trial)| trial.errors.sort_by(f64::total_cmp));
    Ok(trials.into_iter().map(|(_, trial)| trial).collect())
}

fn costs() -> Result<Vec<Cost>> {
    let backends = APPROXIMATE.into_iter().map(Backend::named).collect::<Result<Vec<_>, _>>()?;
    let mut costs = APPROXIMATE.map(|name| Cost { backend: name.into(), ..Cost::default() });
    for seed in 1..=LARGE_SEEDS {
        let workload = Workload {
            users: LARGE_USERS,
            periods: LARGE_PERIODS,
            ids: IdKind::Uuid,
            seed,
            ..Workload::default()
        };
        let results = compare(workload, backends.clone(), &[])?;
        for (cost, backend) in costs.iter_mut().zip(&results.backends) {
            let measured = backend.operations.retention.ok().context("each counts retention")?;
            let error = measured.error.context("the matrix has complete cells")?;
            let share = 1.0 / LARGE_SEEDS as f64;
            cost.bytes += measured.bytes as f64 * share;
            cost.dictionary_bytes += backend.dictionary_bytes.unwrap_or(0) as f64 * share;
            cost.mean_error += error.mean * share;
            cost.coverage += error.coverage.context("a rate has an interval")? * share;
        }
    }
    Ok(costs.into())
}

#[derive(Template)]
#[template(path = "verdicts.md", escape = "none")]
struct Page {
    budget: String,
    trials: String,
    costs: String,
    bytes_per_user: String,
}

pub fn render() -> Result<page::Page> {
    let Verdicts { trials, costs } = files::load("verdicts")?;
    let everyone =
        costs.iter().find(|cost| cost.backend == "sample-1").context("sample-1 was run")?;
    let page = Page {
        budget: percent(BUDGET),
        trials: trial_table(&trials).to_markdown(),
        costs: cost_table(&costs).to_markdown(),
        bytes_per_user: format!("{:.1}", everyone.dictionary_bytes / LARGE_USERS as f64),
    };
    page::Page::new("verdicts", page, &[])
}

fn trial_table(trials: &[Trial]) -> Table {
    let mut table = Table::new([
        "Job",
        "Chosen among",
        "Choice",
        "Bound",
        "95th of the seeds",
        "Worst seed",
        "Seeds over budget",
    ]);
    for Trial { job, field, backend, bound, errors } in trials {
        let over_budget = errors.iter().filter(|&&error| error > BUDGET).count();
        let figures = [*bound, errors[errors.len() * 95 / 100 - 1], errors[errors.len() - 1]];
        let names = [job, field, backend].map(String::clone);
        table.rows.push([&names[..], &figures.map(percent), &[count(over_budget as u64)]].concat());
    }
    table
}

fn cost_table(costs: &[Cost]) -> Table {
    let product = |cost: &Cost| cost.bytes * cost.mean_error * cost.mean_error;
    let best_of = |family: &str| {
        let members = costs.iter().filter(|cost| cost.backend.starts_with(family));
        members.map(product).fold(f64::INFINITY, f64::min)
    };
    let mut table = Table::new([
        "Backend",
        "Memory",
        "Mean error",
        "Coverage",
        "Memory × error²",
        "Under theta",
        "Under hll",
    ]);
    for cost in costs.iter().filter(|cost| cost.mean_error > 0.0) {
        let is_sample = cost.backend.starts_with("sample");
        let under =
            |family| if is_sample { ratio(best_of(family) / product(cost)) } else { String::new() };
        table.rows.push(vec![
            cost.backend.clone(),
            bytes(cost.bytes as u64),
            percent(cost.mean_error),
            percent(cost.coverage),
            format!("{:.0} B", product(cost)),
            under("theta"),
            under("hll"),
        ]);
    }
    table
}
