use askama::Template;
use cohortkit_compare::Results;

use super::{
    about::{describe, method},
    choices,
    maps::{self, Map},
    plots::{self, PlotFigure},
    sections::Section,
};
use crate::{
    chart::{self, Shading},
    verdict::{Choice, Deployment},
};

#[derive(Template)]
#[template(path = "comparison.html")]
struct Page<'a> {
    chart_style: &'static str,
    description: Vec<String>,
    /// Each choice, with its charts of growth.
    choices: Vec<(Choice<'a>, Vec<PlotFigure>)>,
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
    plots: Vec<PlotFigure>,
    chosen: &'a str,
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
    let rates = maps::rate_shading(results);
    let page = Page {
        chart_style: chart::STYLE,
        description: describe(results),
        choices: choices.collect(),
        parts: Section::all(results).into_iter().map(part).collect(),
        families: plots::families(results),
        maps: maps::all(results),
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
