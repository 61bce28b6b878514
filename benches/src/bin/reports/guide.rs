//! The one-page guide: which backend for which job, kind of id and scale.

use anyhow::Result;
use askama::Template;
use cohortkit_benches::{Case, DENSITIES, PERIODS, SCALES, peers::is_peer};
use cohortkit_compare::{
    Contender, IdKind, Job, Measurement, Results, Task,
    units::{bytes, duration, percent},
};
use cohortkit_report::Table;

use crate::{
    experiments::Curve,
    files::{self, measured},
    page::{self, Scale, crossing, lines, short},
};

/// The error budget of the guide's second choice.
pub const BUDGET: f64 = 0.03;

#[derive(Template)]
#[template(path = "guide.md", escape = "none")]
struct Guide {
    periods: usize,
    budget: String,
    choices: String,
    by_scale: String,
    by_density: String,
    largest: String,
}

/// Results along an axis: users, or density.
type Sweep = Vec<(f64, Results)>;

pub fn render() -> Result<page::Page> {
    let sweep = |ids| {
        SCALES
            .into_iter()
            .map(|users| Ok((users as f64, files::results(&Case::at_scale(users, ids))?)))
            .collect()
    };
    let scales: Vec<Sweep> = IdKind::ALL.into_iter().map(sweep).collect::<Result<_>>()?;
    let densities: Sweep = DENSITIES
        .into_iter()
        .map(|density| Ok((density, files::results(&Case::at_density(density))?)))
        .collect::<Result<_>>()?;

    let guide = Guide {
        periods: PERIODS,
        budget: percent(BUDGET),
        choices: choices(&scales).to_markdown(),
        by_scale: by_scale(&scales).to_markdown(),
        by_density: by_density(&densities).to_markdown(),
        largest: largest(&files::results(&Case::largest())?).to_markdown(),
    };
    let chart = |sweep: &Sweep, x, (figure, y): (fn(&Measurement) -> f64, _)| {
        let backends = ["set", "bitmap", "roaring", "hll-p14", "theta-k16384", "sample-0.01"];
        lines(
            &backends.map(|name| -> Curve {
                (name.into(), curve(sweep, &[name], Job::Retention, figure))
            }),
            x,
            y,
        )
    };
    let (users, activity) = (("Users", Scale::Count), ("Chance of being active", Scale::Share));
    let charts = [
        ("uuid-memory", chart(&scales[3], users, (memory, ("Memory, with UUIDs", Scale::Bytes)))),
        (
            "shuffled-memory",
            chart(&scales[1], users, (memory, ("Memory, with shuffled integers", Scale::Bytes))),
        ),
        ("density-memory", chart(&densities, activity, (memory, ("Memory", Scale::Bytes)))),
        ("density-time", chart(&densities, activity, (time, ("Time of the matrix", Scale::Time)))),
    ];
    page::Page::new("README", guide, &charts)
}

fn memory(measured: &Measurement) -> f64 {
    measured.bytes as f64
}

fn time(measured: &Measurement) -> f64 {
    measured.latency.median_ns as f64
}

/// The lowest figure among some backends, at each point where any was measured.
fn curve(
    sweep: &Sweep,
    backends: &[&str],
    job: Job,
    figure: fn(&Measurement) -> f64,
) -> Vec<(f64, f64)> {
    let lowest = |results| {
        backends.iter().filter_map(|name| measured(results, name, job)).map(figure).reduce(f64::min)
    };
    sweep.iter().filter_map(|(x, results)| Some((*x, lowest(results)?))).collect()
}

fn choices(scales: &[Sweep]) -> Table {
    let mut table = Table::new(["Ids", "Users", "Retention", "Active users", "First-seen"]);
    for (ids, sweep) in IdKind::ALL.iter().zip(scales) {
        for (users, results) in sweep {
            let cell = |job| {
                let contenders = &results.recommendations.get(job).contenders;
                let exact = Contender::choose(contenders.iter().filter(|it| it.exact));
                let describe = |choice: Option<&Contender>| match choice {
                    Some(Contender { backend, memory: Some(memory), .. }) => {
                        format!("{backend} {}", bytes(*memory))
                    }
                    _ => "none".into(),
                };
                let mut both = vec![describe(exact), describe(Contender::choose(contenders))];
                both.dedup();
                both.join(", or ")
            };
            table.rows.push(
                [ids.to_string(), short(*users)].into_iter().chain(Job::ALL.map(cell)).collect(),
            );
        }
    }
    table
}

fn by_scale(scales: &[Sweep]) -> Table {
    let contests =
        [("hll-p14", Job::Retention), ("hll-p14", Job::Active), ("bloom-0.01", Job::FirstSeen)];
    let mut table = Table::new(
        ["Ids".into()].into_iter().chain(contests.map(|(sketch, job)| format!("{job}: {sketch}"))),
    );
    for (ids, sweep) in IdKind::ALL.iter().zip(scales) {
        let cell = |(sketch, job)| {
            let exact = curve(sweep, &["set", "bitmap", "roaring"], job, memory);
            crossing(&curve(sweep, &[sketch], job, memory), &exact)
                .describe(|users| short(users) + " users")
        };
        table.rows.push([ids.to_string()].into_iter().chain(contests.map(cell)).collect());
    }
    table
}

fn by_density(sweep: &Sweep) -> Table {
    let mut table = Table::new([
        "bitmap against",
        "Is smaller",
        "Is within 25% of its size",
        "Is faster at the matrix",
    ]);
    let figures: [fn(&Measurement) -> f64; 3] = [memory, |measured| memory(measured) / 1.25, time];
    for other in ["set", "roaring"] {
        let cell = |(ours, theirs)| {
            crossing(
                &curve(sweep, &["bitmap"], Job::Retention, ours),
                &curve(sweep, &[other], Job::Retention, theirs),
            )
            .describe(percent)
        };
        table.rows.push(
            [other.into()]
                .into_iter()
                .chain(figures.into_iter().zip([memory, memory, time]).map(cell))
                .collect(),
        );
    }
    table
}

fn largest(results: &Results) -> Table {
    let mut table =
        Table::new(["Backend", "Memory", "Insertion", "Matrix", "Worst cell", "First-seen"]);
    for backend in &results.backends {
        let cell = |task: Task, show: fn(&Measurement) -> String| {
            let outcome = backend.operations.get(task);
            outcome.ok().map_or(outcome.status().0.into(), show)
        };
        let took = |measured: &Measurement| duration(measured.latency.median_ns);
        table.rows.push(vec![
            backend.name.clone() + if is_peer(&backend.name) { " (peer)" } else { "" },
            cell(Task::Insert, |measured| bytes(measured.bytes)),
            cell(Task::Insert, took),
            cell(Task::Retention, took),
            cell(Task::Retention, |measured| {
                measured.error.map_or("-".into(), |error| percent(error.max))
            }),
            cell(Task::FirstSeen, took),
        ]);
    }
    table
}
