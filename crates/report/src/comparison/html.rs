use askama::Template;
use cohortkit_compare::{
    BackendResult, Job, Measurement, Results,
    units::{bytes, duration, percent},
};

use super::content::{Section, describe, method};
use crate::chart::{self, Axis, Plot, Point, Series, Shading, heat_map};

#[derive(Template)]
#[template(path = "comparison.html")]
struct Page<'a> {
    chart_style: &'static str,
    description: Vec<String>,
    cards: Vec<Card<'a>>,
    families: Vec<&'a str>,
    parts: Vec<Part<'a>>,
    /// The exact matrix, then each backend's errors.
    maps: Vec<Map>,
    map_step: usize,
    legends: [(&'static str, Vec<(String, String)>); 2],
    method: Vec<(&'static str, String)>,
}

struct Card<'a> {
    job: Job,
    backend: Option<&'a str>,
    reason: &'a str,
}

struct Part<'a> {
    section: Section,
    plots: Vec<String>,
    chosen: &'a str,
}

struct Map {
    title: String,
    detail: String,
    svg: String,
}

/// The whole report as one page that needs no other file and runs no script.
pub fn html(results: &Results) -> String {
    let mut families: Vec<&str> = Vec::new();
    for backend in &results.backends {
        if !families.contains(&&*backend.family) {
            families.push(&backend.family);
        }
    }
    let chosen = |job| results.recommendations.get(job).backend.as_deref();
    let card =
        |job| Card { job, backend: chosen(job), reason: &results.recommendations.get(job).reason };
    let part = |section: Section| Part {
        plots: section.job.map(|job| plots(results, job, &families)).unwrap_or_default(),
        chosen: section.job.and_then(chosen).unwrap_or_default(),
        section,
    };
    let rates = Shading::of_rates(&results.exact_retention);
    let page = Page {
        chart_style: chart::STYLE,
        description: describe(results),
        cards: Job::ALL.map(card).into(),
        parts: Section::all(results).into_iter().map(part).collect(),
        families,
        maps: maps(results, rates),
        map_step: results.exact_retention.step,
        legends: [
            ("Exact rate, up to", rates.legend()),
            ("Estimate minus truth, in points", Shading::Errors.legend()),
        ],
        method: method(results),
    };
    page.to_string()
}

/// Time against memory, and error against memory.
fn plots(results: &Results, job: Job, families: &[&str]) -> Vec<String> {
    let budgets = results.budgets;
    let plot = |y: Axis, value: fn(&Measurement) -> Option<f64>| {
        let point = |backend: &BackendResult| {
            let (name, measured) = (&backend.name, backend.operations.get(job).ok()?);
            let error = measured
                .error
                .map(|error| format!(", worst error {}", percent(error.max)))
                .unwrap_or_default();
            Some(Point {
                x: measured.bytes as f64,
                y: value(measured)?,
                label: name.clone(),
                tooltip: format!(
                    "{name}: {}, {}{error}",
                    bytes(measured.bytes),
                    duration(measured.latency.median_ns)
                ),
                chosen: results.recommendations.get(job).backend.as_ref() == Some(name),
            })
        };
        let series = |(color, family): (usize, &&str)| {
            let members = results.backends.iter().filter(|backend| backend.family == **family);
            Series { color, points: members.filter_map(point).collect() }
        };
        let series: Vec<Series> = families.iter().enumerate().map(series).collect();
        let x = Axis {
            title: "Memory".into(),
            format: |size| bytes(size as u64),
            limit: budgets.max_bytes.map(|size| size as f64),
        };
        series
            .iter()
            .any(|series| !series.points.is_empty())
            .then(|| Plot { x, y, series }.to_svg())
    };
    let time = Axis {
        title: "Time".into(),
        format: |time| duration(time as u64),
        limit: budgets.max_latency_ns.map(|time| time as f64),
    };
    let error = Axis { title: "Worst error".into(), format: percent, limit: budgets.max_error };
    let plots = [
        plot(time, |measured| Some(measured.latency.median_ns as f64)),
        plot(error, |measured| Some(measured.error?.max)),
    ];
    plots.into_iter().flatten().collect()
}

fn maps(results: &Results, rates: Shading) -> Vec<Map> {
    if results.exact_retention.rows.is_empty() {
        return Vec::new();
    }
    let exact = heat_map(&results.exact_retention, rates, "Exact retention rates");
    let errors = results.backends.iter().filter_map(|backend| {
        let measured = backend.operations.retention.ok()?;
        Some(Map {
            title: backend.name.clone(),
            detail: format!("{}, worst {}", bytes(measured.bytes), percent(measured.error?.max)),
            svg: heat_map(
                measured.error_map.as_ref()?,
                Shading::Errors,
                &format!("Errors of {}", backend.name),
            ),
        })
    });
    [Map { title: "Exact".into(), detail: "retention rate".into(), svg: exact }]
        .into_iter()
        .chain(errors)
        .collect()
}
