//! Rules of thumb, against the experiments.

use anyhow::Result;
use askama::Template;
use cohortkit_compare::units::{bytes, count, percent};
use cohortkit_report::Table;

use crate::{
    experiments::{COHORT, Curve, Experiments, ID_RANGE, MANY, RATE, TRIALS},
    files,
    page::{self, Scale, crossing, lines, short},
};

#[derive(Template)]
#[template(path = "rules.md", escape = "none")]
struct Rules {
    crossings: String,
    ratios: String,
    million: String,
    collisions: String,
    filters: String,
}

pub fn render() -> Result<page::Page> {
    let experiments: Experiments = files::load("experiments")?;
    let Experiments { layouts, ratios, million, collisions, filters, .. } = &experiments;

    let crossings = layouts[1..].iter().map(|(name, points)| {
        vec![name.clone(), crossing(&layouts[0].1, points).describe(percent)]
    });
    let errors = ratios[0].1.iter().zip(&ratios[1].1).map(|(&(ratio, joint), &(_, naive))| {
        vec![
            short(ratio),
            percent(joint),
            percent(joint / RATE),
            percent(naive),
            percent(naive / RATE),
        ]
    });
    let lost = collisions.iter().map(|&(users, lost)| {
        let load = users / 2_f64.powi(32);
        vec![
            count(users as u64),
            count((users * lost).round() as u64),
            percent(lost),
            percent(1.0 + (-load).exp_m1() / load),
        ]
    });
    let rates = filters.iter().map(|filter| {
        let (half, full) = (filter.tenths[4], filter.tenths[9]);
        [filter.name.clone(), bytes(filter.bytes)]
            .into_iter()
            .chain([half.0, half.1, full.0, full.1].map(percent))
            .collect()
    });
    let rules = Rules {
        crossings: table(&["The set's layout", "A bitmap is smaller at densities"], crossings),
        ratios: table(
            &[
                "Active over cohort",
                "Joint, in points",
                "Joint, relative",
                "Inclusion-exclusion, in points",
                "Inclusion-exclusion, relative",
            ],
            errors,
        ),
        million: table(
            &["A million users", "Memory"],
            million.iter().map(|(name, size)| vec![name.clone(), bytes(*size)]),
        ),
        collisions: table(&["Users", "Lost", "Share lost", "Theory"], lost),
        filters: table(
            &[
                "Filter",
                "Memory",
                "Mean, to half full",
                "At half full",
                "Mean, to full",
                "When full",
            ],
            rates,
        ),
    };

    let filling = Vec::from_iter(filters.iter().map(|filter| -> Curve {
        let points =
            (1..).zip(&filter.tenths).map(|(tenth, rates)| (f64::from(tenth) / 10.0, rates.1));
        (filter.name.clone(), points.filter(|point| point.1 >= 1e-5).collect())
    }));
    let thinned = Vec::from_iter(
        layouts
            .iter()
            .map(|(name, points)| (name.clone(), points.iter().step_by(3).copied().collect())),
    );
    let charts = [
        ("layouts", lines(&thinned, ("Density", Scale::Share), ("Memory", Scale::Bytes))),
        (
            "ratios",
            lines(
                ratios,
                ("Active users over cohort size", Scale::Count),
                ("RMS error of the rate, in points", Scale::Share),
            ),
        ),
        ("filling", lines(&filling, ("How full", Scale::Share), ("False positives", Scale::Share))),
    ];
    page::Page::new("rules", rules, &charts)
}

fn table(header: &[&str], rows: impl Iterator<Item = Vec<String>>) -> String {
    Table { rows: rows.collect(), ..Table::new(header.iter().copied()) }.to_markdown()
}
