use cohortkit_analytics::{AbOutcome, AbResult, AbTest, Catalog, Mode, Variant};
use cohortkit_compare::units::{count, percent};
use cohortkit_core::Estimate;
use serde_json::json;

use super::{
    Report, Reportable,
    cell::{Shown, settled},
    charts::{Chart, Intervals},
    medium::Medium,
    retention,
    sheet::{Sheet, Value},
    view::{Grid, MAX_DRAWN, Row, View, if_partial},
};
use crate::chart::Bar;

/// The p-value below which a table calls a difference significant.
const LEVEL: f64 = 0.05;

impl Reportable for AbTest {
    fn report<'a>(&'a self, catalog: &'a Catalog, answer: &'a AbResult) -> Report<'a> {
        let header = match answer.may_count_early_returns {
            true => {
                "offset,variant,size,users,rate,rate_low,rate_high,difference,z,p_value,low,high"
            }
            false => "offset,variant,size,users,rate,rate_low,rate_high,difference,z,p_value",
        };
        let rows = Sheet::new("rows", header, |emit| {
            for (position, &offset) in answer.offsets.iter().enumerate() {
                for Variant { name, outcomes, .. } in &answer.variants {
                    let retained = outcomes[position].map(|outcome| outcome.retained);
                    let [size, users] =
                        retained.map_or([Value::Blank; 2], |r| [r.size, r.users].map(Value::Whole));
                    let certain = outcomes[position].map(|outcome| outcome.certain);
                    let [rate, low, high] =
                        Value::shares(outcomes[position].and_then(|outcome| outcome.rate()));
                    let test = outcomes[position].and_then(|outcome| outcome.difference);
                    let [difference, z, p] = test.map_or([Value::Blank; 3], |test| {
                        [test.value, test.z, test.p_value].map(Value::Fraction)
                    });
                    emit(&[
                        offset.into(),
                        Value::Text(name),
                        size,
                        users,
                        rate,
                        low,
                        high,
                        difference,
                        z,
                        p,
                        certain.into(),
                        users,
                    ])?;
                }
            }
            Ok(())
        });
        let variants = Sheet::new("variants", "variant,enrolled,share", |emit| {
            answer.variants.iter().chain(&answer.without_share).try_for_each(
                |Variant { name, enrolled, share, .. }| {
                    emit(&[Value::Text(name), (*enrolled).into(), Value::Fraction(*share)])
                },
            )
        });
        let checks = Sheet::new("checks", "split_p_value,in_two_variants,in_no_variant", |emit| {
            emit(&[
                answer.split_p_value.into(),
                answer.in_two_variants.into(),
                answer.in_no_variant.into(),
            ])
        });
        let mut settings = retention::settings(&self.retention);
        settings["control"] = json!(answer.variants.first().map(|control| &control.name));
        Report {
            title: format!(
                "A/B retention by {}{}",
                catalog.calendar.unit(),
                retention::events(&self.retention)
            ),
            catalog,
            scope: &self.retention.scope,
            settings,
            warnings: warnings(answer, Medium::Page),
            dashboard_warnings: Some(warnings(answer, Medium::Dashboard)),
            sheets: vec![rows, variants, checks],
            view: Box::new(|_| view(self, catalog, answer)),
        }
    }
}

fn warnings(answer: &AbResult, medium: Medium) -> Vec<String> {
    let left_out = |users: Option<u64>, reason: &str| {
        users
            .filter(|&users| users > 0)
            .map(|users| format!("Users left out for {reason}: {}.", count(users)))
    };
    let uneven = answer.is_split_uneven().then(|| {
        format!(
            "Sample ratio mismatch: the split is too uneven for chance ({}). Check assignment and \
             logging before trusting any result, or give the intended split with {}, which may \
             leave a variant out.",
            split(answer),
            medium.setting("--shares", "Shares")
        )
    });
    let sampled = if_partial(answer.sample).map(|sample| {
        format!(
            "The test is of a sample of users, at a rate of {}. Every count is of the sampled \
             users, and is not scaled up.",
            sample.rate()
        )
    });
    let early_returns = answer.may_count_early_returns.then(|| {
        "Offset 0 is an upper bound: a store knows no order within a period, so it counts returns \
         that came before the user's start. The true count is between low and high, and the \
         tests compare the upper bounds. Ask the log to leave such returns out."
            .to_owned()
    });
    let without_share = answer.without_share.iter().filter_map(|variant| {
        left_out(variant.enrolled, &format!("being in {}, which has no share", variant.name))
    });
    let warnings = [
        sampled,
        early_returns,
        uneven,
        left_out(answer.in_two_variants, "being seen in two variants"),
        left_out(answer.in_no_variant, "having no variant when they joined"),
    ];
    warnings.into_iter().flatten().chain(without_share).collect()
}

fn split(answer: &AbResult) -> String {
    let describe = |Variant { name, enrolled, share, .. }: &Variant| {
        format!("{name} has {} for a share of {}; ", count(enrolled.unwrap_or(0)), percent(*share))
    };
    let variants = String::from_iter(answer.variants.iter().take(MAX_DRAWN).map(describe));
    let more = if answer.variants.len() > MAX_DRAWN { "and so on; " } else { "" };
    format!("{variants}{more}p {}", p_value(answer.split_p_value.unwrap_or(1.0), "= "))
}

fn view(question: &AbTest, catalog: &Catalog, answer: &AbResult) -> View {
    let names = vec!["Offset".into(), "Variant".into()];
    let mut grid = Grid::new(names, ["Size", "Users", "Rate", "95% interval", "Points", "p"]);
    let mut view = View::default();
    let unit = catalog.calendar.unit();
    let later = if question.retention.mode == Mode::On { "" } else { " or later" };
    // All the charts have one scale, so that a longer bar is always a higher rate.
    let outcomes = answer.variants.iter().flat_map(|variant| &variant.outcomes).flatten();
    let rates = outcomes.filter_map(|outcome| outcome.rate());
    let highest = rates.map(|rate| rate.high).fold(0.0, f64::max);

    for (position, offset) in answer.offsets.iter().enumerate() {
        let mut bars = Vec::new();
        for (color, variant) in answer.variants.iter().enumerate() {
            let outcome = variant.outcomes[position];
            let mut cells = vec![Shown::text(offset.to_string()), Shown::text(&variant.name)];
            cells.extend(figures(variant, outcome));
            grid.rows.push(Row { period: None, cells });
            bars.push(bar(variant, outcome, color));
        }
        let caption = format!("Retained at {unit} {offset}{later}");
        view.charts.push(Chart::of_bars(caption, &bars, highest, Intervals::Confidence));
    }
    view.grids.push(grid);
    view.notes.push(format!(
        "Offsets are {unit}s since joining{later}, and size counts the users for whom that is \
         over. Points are the rate less that of {}. \"!\" marks p below {LEVEL}, with no correction \
         for several tests or for looking early.",
        answer.variants[0].name
    ));
    if answer.split_p_value.is_some() && !answer.is_split_uneven() {
        view.notes.push(format!("The split is within chance ({}).", split(answer)));
    }
    view
}

fn bar(variant: &Variant, outcome: Option<AbOutcome>, color: usize) -> Bar {
    let length = outcome.and_then(|outcome| outcome.rate());
    let figure = match (outcome, length) {
        (None, _) => "missing".into(),
        (_, None) => why_no_rate(variant).into(),
        (_, Some(rate)) => format!("{} ({})", share(rate.value), interval(rate)),
    };
    Bar { name: variant.name.clone(), figure, length, color }
}

/// Says why no user of a variant has completed an offset.
fn why_no_rate(variant: &Variant) -> &'static str {
    if variant.enrolled == Some(0) { "no users" } else { "not yet" }
}

fn figures(variant: &Variant, outcome: Option<AbOutcome>) -> Vec<Shown> {
    let Some(outcome) = outcome else {
        return vec![Shown::count(settled(None))];
    };
    let AbOutcome { retained, certain, difference } = outcome;
    let mut users = count(retained.users);
    if certain < retained.users {
        users = format!("{}-{users}", count(certain));
    }
    let mut figures = vec![count(retained.size)];
    match outcome.rate() {
        Some(rate) => figures.extend([users, share(rate.value), interval(rate)]),
        None => figures.extend(["-".into(), why_no_rate(variant).into()]),
    }
    figures.extend(difference.into_iter().flat_map(|test| {
        let mark = if test.p_value < LEVEL { "!" } else { "" };
        [format!("{:+.2}", test.value * 100.0), format!("{mark}{}", p_value(test.p_value, ""))]
    }));
    figures.resize(6, String::new());
    figures.into_iter().map(Shown::text).collect()
}

fn share(share: f64) -> String {
    format!("{:.2}%", share * 100.0)
}

fn interval(rate: Estimate) -> String {
    format!("{:.2}-{}", rate.low * 100.0, share(rate.high))
}

fn p_value(p: f64, equals: &str) -> String {
    if p < 0.0001 { "<0.0001".into() } else { format!("{equals}{p:.4}") }
}
