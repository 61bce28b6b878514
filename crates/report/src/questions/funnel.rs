use std::{collections::BTreeMap, time::Duration};

use cohortkit_analytics::{Catalog, Figure, Funnel, FunnelRow, Order};
use cohortkit_core::Estimate;
use serde_json::json;

use super::{
    Report, Reportable,
    cell::{Shown, if_any, settled},
    charts::{Chart, Intervals, over_periods},
    medium::Medium,
    sheet::{Sheet, Value},
    view::{Grid, Row, View, if_partial, segment_title},
};
use crate::chart::{Bar, Curve, Lines};

impl Reportable for Funnel {
    fn report<'a>(&'a self, catalog: &'a Catalog, answer: &'a Vec<FunnelRow>) -> Report<'a> {
        // A sampled rate's interval does not follow from that of its users, so it has columns.
        let header = match if_partial(answer.first().and_then(|row| row.sample)) {
            Some(_) => "cohort,segment,step,event,users,low,high,rate,rate_low,rate_high",
            None => "cohort,segment,step,event,users,low,high,rate",
        };
        let rows = Sheet::new("rows", header, move |emit| {
            for row in answer {
                let cohort = row.cohort.map(|period| catalog.calendar.label(period));
                for (position, (event, &users)) in self.steps.iter().zip(&row.steps).enumerate() {
                    let [users, low, high] = Value::counts(users);
                    let [rate, rate_low, rate_high] = Value::shares(row.rate(position));
                    let step = Value::Whole(position as u64 + 1);
                    emit(&[
                        (&cohort).into(),
                        (&row.segment).into(),
                        step,
                        Value::Text(event),
                        users,
                        low,
                        high,
                        rate,
                        rate_low,
                        rate_high,
                    ])?;
                }
            }
            Ok(())
        });
        let order = self.order_on(catalog);
        let kept_from = self.cut_at(catalog).map(|period| catalog.calendar.label(period));
        let bound = if order == Order::Period { ": upper bounds" } else { "" };
        Report {
            title: format!("Funnel{}{bound}", limits(self, catalog)),
            catalog,
            scope: &self.scope,
            settings: json!({
                "steps": self.steps,
                "within": self.within,
                "within_seconds": self.within_time.map(|limit| limit.as_secs_f64()),
                "order": order.to_string(),
                "upper_bound": order == Order::Period,
                "kept_from": kept_from,
                "start_event": self.start_event,
            }),
            warnings: warnings(self, catalog, kept_from),
            dashboard_warnings: None,
            sheets: vec![rows],
            view: Box::new(|medium| view(self, catalog, answer, medium)),
        }
    }
}

/// The part of a title that gives the funnel's limits.
fn limits(question: &Funnel, catalog: &Catalog) -> String {
    let unit = catalog.calendar.unit();
    let periods = match question.within {
        None => String::new(),
        Some(0) => format!(", in one {unit}"),
        Some(1) => format!(", by the next {unit}"),
        Some(periods) => format!(", within {periods} {unit}s"),
    };
    let time = question.within_time.map(|limit| format!(", within {}", elapsed(limit)));
    periods + &time.unwrap_or_default()
}

/// A time in the longest unit that it is a whole number of, such as `36h`.
fn elapsed(time: Duration) -> String {
    let seconds = time.as_secs();
    let is_whole = |&(length, _): &(u64, char)| {
        seconds > 0 && seconds.is_multiple_of(length) && time.subsec_nanos() == 0
    };
    match [(86_400, 'd'), (3600, 'h'), (60, 'm')].into_iter().find(is_whole) {
        Some((length, unit)) => format!("{}{unit}", seconds / length),
        None => format!("{}s", time.as_secs_f64()),
    }
}

fn warnings(question: &Funnel, catalog: &Catalog, kept_from: Option<String>) -> Vec<String> {
    let unit = catalog.calendar.unit();
    let bounds = (question.order_on(catalog) == Order::Period).then(|| {
        format!(
            "Each count is an upper bound: order within one {unit} is not known, so steps may \
             have come in any order there. The count in time order is between low and high."
        )
    });
    let dropped = kept_from.map(|first| {
        format!("Earlier {unit}s were dropped, so this covers only first steps from {first} on.")
    });
    bounds.into_iter().chain(dropped).collect()
}

fn view(question: &Funnel, catalog: &Catalog, answer: &[FunnelRow], medium: Medium) -> View {
    let mut view = View::default();
    let has_figure = |row: &FunnelRow| row.steps.iter().any(Option::is_some);
    let answer = view.skip_missing(answer, catalog, medium, |row| row.cohort, has_figure);
    if question.has_cohorts() {
        let entry = question.start_event.as_deref().unwrap_or("event");
        let unit = catalog.calendar.unit();
        view.notes.push(format!(
            "Cohorts, dates and segments go by the {unit} of a user's signup or first {entry}."
        ));
    } else if question.scope != Default::default() {
        view.notes.push("Dates and segments go by the first step.".into());
    }
    if question.order_on(catalog) == Order::Period {
        view.notes.push("A range runs from low to high.".into());
    }
    if answer.is_empty() {
        view.notes.push("Nobody in these periods and segments took the first step.".into());
    }
    view.grids.push(match answer {
        [whole @ FunnelRow { cohort: None, segment: None, .. }] => steps(question, whole),
        _ => rows(question, catalog, answer),
    });

    let mut segments = BTreeMap::<_, Vec<_>>::new();
    answer.iter().for_each(|row| segments.entry(&row.segment).or_default().push(row));
    let segments = Vec::from_iter(segments);
    let size = |rows: &[&FunnelRow]| {
        rows.iter().filter_map(|row| row.steps[0]).map(|users| users.value).sum()
    };
    let intervals = match question.order_on(catalog) {
        Order::Time => Intervals::Confidence,
        Order::Period => Intervals::Bounds,
    };
    for position in view.largest(segments.iter().map(|(_, rows)| size(rows)), medium) {
        let (name, rows) = &segments[position];
        let caption = name.as_deref().unwrap_or("Share of the first step");
        if question.per_cohort {
            view.charts.extend(Chart::of_lines(
                caption,
                &lines(question, catalog, rows),
                intervals,
            ));
        } else {
            view.charts.push(Chart::of_bars(
                caption.into(),
                &bars(question, rows[0]),
                1.0,
                intervals,
            ));
        }
    }
    view
}

/// A row for each step of one funnel.
fn steps(question: &Funnel, row: &FunnelRow) -> Grid {
    let mut grid = Grid::new(vec!["Step".into()], ["Users", "Of first", "Of previous"]);
    for (position, name) in names(question).enumerate() {
        let before = position.checked_sub(1).and_then(|before| row.share(position, before));
        let [first, before] =
            [rate(row, position), if_any(before)].map(|share| shown_share(row, share).shaded(None));
        let cells = vec![Shown::text(name), shown_count(row, position), first, before];
        grid.rows.push(Row { period: None, cells });
    }
    grid
}

/// A row for each cohort and segment, and a column for each step.
fn rows(question: &Funnel, catalog: &Catalog, answer: &[FunnelRow]) -> Grid {
    let titles = question
        .per_cohort
        .then(|| "Cohort".into())
        .into_iter()
        .chain(segment_title(&question.scope));
    let mut grid = Grid::new(titles.collect(), names(question));
    grid.shows_details = answer.len() <= 30;
    for row in answer {
        let later = (1..row.steps.len()).map(|step| shown_step(row, step));
        let figures = [shown_count(row, 0)].into_iter().chain(later);
        grid.push(catalog, row.cohort, row.segment.as_deref(), figures);
    }
    grid
}

fn bars(question: &Funnel, row: &FunnelRow) -> Vec<Bar> {
    let bar = |(position, name)| {
        let Shown { text, detail, .. } = shown_step(row, position);
        let figure = if detail.is_empty() { text } else { format!("{detail} · {text}") };
        Bar { name, figure, length: row.rate(position), color: 1 }
    };
    names(question).enumerate().map(bar).collect()
}

/// Each later step's rate, from cohort to cohort.
fn lines(question: &Funnel, catalog: &Catalog, rows: &[&FunnelRow]) -> Lines {
    let cohorts = Vec::from_iter(rows.iter().filter_map(|row| row.cohort));
    let curve =
        |(step, name)| Curve { name, figures: rows.iter().map(|row| rate(row, step)).collect() };
    let curves = names(question).enumerate().skip(1).map(curve).collect();
    over_periods(catalog, &cohorts, curves, true)
}

fn names(question: &Funnel) -> impl Iterator<Item = String> {
    (1..).zip(&question.steps).map(|(step, event): (u8, _)| format!("{step}. {event}"))
}

fn rate(row: &FunnelRow, position: usize) -> Figure {
    Figure { value: row.rate(position), ..settled(row.steps[position]) }
}

/// A step's users. Bounds are shown as a range, since the true count is not near their middle.
fn shown_count(row: &FunnelRow, position: usize) -> Shown {
    let users = settled(row.steps[position]);
    if row.certain.is_some() {
        Shown::count_bounds(users, is_estimated(row))
    } else {
        Shown::count(users)
    }
}

fn shown_share(row: &FunnelRow, share: Figure) -> Shown {
    match row.certain {
        Some(_) => Shown::share_bounds(share, is_estimated(row)),
        None => Shown::share(share, true),
    }
}

/// A step's rate, with its users as the detail.
fn shown_step(row: &FunnelRow, position: usize) -> Shown {
    let mut shown = shown_share(row, rate(row, position));
    if row.steps[position].is_some() {
        shown.detail = shown_count(row, position).text;
    }
    shown
}

/// Whether a row's bounds are themselves estimates, from a sketch or a sample.
fn is_estimated(row: &FunnelRow) -> bool {
    !row.certain.iter().flatten().flatten().all(Estimate::is_exact)
}
