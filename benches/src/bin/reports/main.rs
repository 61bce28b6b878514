//! Measures the files in `reports/results`, and renders `reports/` from them. `scripts/reports`
//! runs every step.

mod experiments;
mod files;
mod guide;
mod kernels;
mod page;
mod peers;
mod redis;
mod rules;
mod site;
mod verdicts;

use std::{path::Path, time::Duration};

use anyhow::{Result, bail};
use cohortkit_benches::{Case, hll_sizes, peers::is_peer};
use cohortkit_compare::{Budgets, Comparison, Meter, Outcome, Recommendations};

/// The folder for the HTML, which is not committed.
const SITE: &str = "target/site";

#[global_allocator]
static METER: Meter = Meter;

fn main() -> Result<()> {
    // SAFETY: nothing has used croaring yet. From here its memory goes through the meter.
    #[expect(unsafe_code)]
    unsafe {
        croaring::configure_rust_alloc();
    }
    let arguments = Vec::from_iter(std::env::args().skip(1));
    match Vec::from_iter(arguments.iter().map(String::as_str))[..] {
        ["compare"] => Case::grid().into_iter().chain([Case::largest()]).try_for_each(compare),
        ["compare", name] => Case::grid()
            .into_iter()
            .chain([Case::largest()])
            .filter(|case| case.name == name)
            .try_for_each(compare),
        ["experiments"] => files::save("experiments", &experiments::run()?),
        ["hll-sizes"] => files::save("hll-sizes", &hll_sizes::measure()),
        ["verdicts"] => files::save("verdicts", &verdicts::run()?),
        ["kernels", build, folder] => {
            files::save(&format!("kernels-{build}"), &kernels::collect(Path::new(folder))?)
        }
        ["render"] => render(),
        _ => bail!(
            "usage: reports compare [CASE] | experiments | hll-sizes | verdicts | kernels BUILD CRITERION_FOLDER | render"
        ),
    }
}

/// The pages that follow from the results. Scripts write the other reports.
fn pages() -> Result<Vec<page::Page>> {
    Ok(vec![
        guide::render()?,
        peers::render()?,
        redis::render()?,
        rules::render()?,
        verdicts::render()?,
        page::method()?,
    ])
}

/// Writes the Markdown and the charts in `reports`, then every report and document as HTML.
fn render() -> Result<()> {
    let pages = pages()?;
    for (name, text) in pages.iter().flat_map(page::Page::files) {
        files::write(&name, &text)?;
    }
    for (path, content) in site::render(&pages)? {
        files::write_to(&files::in_repository(SITE).join(path), &content)?;
    }
    println!("The reports are in {SITE}/reports/index.html");
    Ok(())
}

fn compare(Case { name, workload, backends }: Case) -> Result<()> {
    let activity = workload.generate()?;
    let run = |backends, max_error| {
        let budgets = Budgets { max_error, ..Budgets::default() };
        let comparison = Comparison {
            backends,
            budgets,
            time_per_operation: Duration::from_secs(1),
            builds_stores: false,
            ..Comparison::default()
        };
        comparison.run(&activity, workload.source(), |step| eprintln!("{name}: {step}"))
    };
    // The choices are among our own backends, so the peers are measured apart.
    let (peers, ours) = backends.into_iter().partition(|backend| is_peer(backend.name()));
    let mut results = run(ours, Some(guide::BUDGET))?;
    results.backends.extend(run(peers, None)?.backends);
    let Recommendations { retention, active, first_seen } = &mut results.recommendations;
    // No page shows the curves of growth.
    [retention, active, first_seen].into_iter().for_each(|choice| choice.growth.clear());
    for backend in &mut results.backends {
        if let Outcome::Ok(retention) = &mut backend.operations.retention {
            // No page shows the maps, and they are most of the file.
            retention.error_map = None;
        }
        let wrong = cohortkit_compare::Task::ALL
            .iter()
            .filter_map(|&task| backend.operations.get(task).ok())
            .any(|measured| measured.is_inexact());
        anyhow::ensure!(!(backend.exact && wrong), "{} is wrong on {name}", backend.name);
    }
    files::save(&name, &results)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_committed_pages_follow_from_the_results() {
        for (name, text) in pages().unwrap().iter().flat_map(page::Page::files) {
            let committed = std::fs::read_to_string(files::path(&name)).unwrap_or_default();
            assert!(committed == text, "reports/{name} is stale: run `just render`");
        }
    }
}
