use askama::Template;
use cohortkit_compare::{
    Results,
    units::{bytes, percent},
};

use super::{
    about::{describe, method},
    choices, plots,
    sections::Section,
};
use crate::{
    chart::{self, Shading, heat_map},
    verdict::{Choice, Deployment},
};

#[derive(Template)]
#[template(path = "comparison.html")]
struct Page<'a> {
    chart_style: &'static str,
    description: Vec<String>,
    /// Each choice, with its charts of growth.
    choices: Vec<(Choice<'a>, Vec<String>)>,
    families: Vec<&'a str>,
    parts: Vec<Part<'a>>,
    /// The exact matrix, then each backend's errors.
    maps: Vec<Map>,
    map_step: usize,
    legends: [(&'static str, Vec<(String, String)>); 2],
    method: Vec<(&'static str, String)>,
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
    let chosen = |job| results.recommendations.get(job).backend.as_deref();
    let part = |section: Section| Part {
        plots: section.job.map(|job| plots::measured(results, job)).unwrap_or_default(),
        chosen: section.job.and_then(chosen).unwrap_or_default(),
        section,
    };
    let choices = choices(results, &Deployment::of(results)).into_iter().map(|choice| {
        let charts = choice.job.map(|job| plots::growth(results, job)).unwrap_or_default();
        (choice, charts)
    });
    let rates = Shading::of_rates(&results.exact_retention);
    let page = Page {
        chart_style: chart::STYLE,
        description: describe(results),
        choices: choices.collect(),
        parts: Section::all(results).into_iter().map(part).collect(),
        families: plots::families(results),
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

fn is_row_of(row: &[String], backend: &str) -> bool {
    row.first().is_some_and(|name| name == backend)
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
