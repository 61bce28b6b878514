use std::collections::BTreeMap;

use cohortkit_analytics::{Catalog, Figure, Funnel, FunnelRow, Question};
use serde_json::json;

use super::{
    Report, Reportable,
    sheet::{Sheet, Value},
    view::{Chart, Grid, Shown, View, drawn, if_any, if_partial, segment_title, settled},
};
use crate::chart::{Bar, Lines};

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
        let unit = catalog.calendar.unit();
        let limit = match self.within {
            None => String::new(),
            Some(0) => format!(", in one {unit}"),
            Some(1) => format!(", by the next {unit}"),
            Some(periods) => format!(", within {periods} {unit}s"),
        };
        let order = format!(
            "A step counts in the same {unit} as the one before or later: order within that {unit} is not known."
        );
        Report {
            title: format!("Funnel{limit}"),
            catalog,
            scope: &self.scope,
            settings: json!({"steps": self.steps, "within": self.within, "start_event": self.start_event}),
            warnings: vec![order],
            sheets: vec![rows],
            view: Box::new(|_| view(self, catalog, answer)),
        }
    }
}

fn view(question: &Funnel, catalog: &Catalog, answer: &[FunnelRow]) -> View {
    let mut view = View::default();
    if question.needs().is_ok_and(|needs| needs.has_cohorts()) {
        let entry = question.start_event.as_deref().unwrap_or("event");
        let unit = catalog.calendar.unit();
        view.notes.push(format!(
            "Cohorts, dates and segments go by the {unit} of a user's signup or first {entry}."
        ));
    }
    if answer.is_empty() {
        view.notes.push("Nobody in these cohorts and segments took the first step.".into());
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
    for position in view.largest(segments.iter().map(|(_, rows)| size(rows))) {
        let (name, rows) = &segments[position];
        let caption = name.as_deref().unwrap_or("Share of the first step").into();
        view.charts.push(match question.per_cohort {
            true => Chart::of_lines(caption, &lines(question, catalog, rows)),
            false => Chart::of_bars(caption, &bars(question, rows[0])),
        });
    }
    view
}

/// A row for each step of one funnel.
fn steps(question: &Funnel, row: &FunnelRow) -> Grid {
    let mut grid = Grid::new(vec!["Step".into()], ["Users", "Of first", "Of previous"]);
    for (position, name) in names(question).enumerate() {
        let before = position.checked_sub(1).and_then(|before| row.share(position, before));
        let [first, before] = [rate(row, position), if_any(before)]
            .map(|share| Shown::share(share, true).shaded(None));
        grid.rows.push(vec![
            Shown::text(name),
            Shown::count(settled(row.steps[position])),
            first,
            before,
        ]);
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
        let later = (1..row.steps.len())
            .map(|step| Shown::share_of(rate(row, step), row.steps[step], true));
        let figures = [Shown::count(settled(row.steps[0]))].into_iter().chain(later);
        grid.push(catalog, (row.cohort, &row.segment), figures);
    }
    grid
}

fn bars(question: &Funnel, row: &FunnelRow) -> Vec<Bar> {
    let bar = |(position, name)| {
        let Shown { text, detail, .. } =
            Shown::share_of(rate(row, position), row.steps[position], true);
        Bar {
            name,
            figure: format!("{detail} · {text}"),
            length: drawn(rate(row, position)).value,
            color: 1,
        }
    };
    names(question).enumerate().map(bar).collect()
}

/// Each later step's rate, from cohort to cohort.
fn lines(question: &Funnel, catalog: &Catalog, rows: &[&FunnelRow]) -> Lines {
    let labels =
        rows.iter().filter_map(|row| row.cohort).map(|period| catalog.calendar.label(period));
    let curve = |(step, name)| (name, rows.iter().map(|row| drawn(rate(row, step))).collect());
    let curves = names(question).enumerate().skip(1).map(curve).collect();
    Lines { labels: labels.collect(), curves, are_shares: true }
}

fn names(question: &Funnel) -> impl Iterator<Item = String> {
    (1..).zip(&question.steps).map(|(step, event): (u8, _)| format!("{step}. {event}"))
}

fn rate(row: &FunnelRow, position: usize) -> Figure {
    Figure { value: row.rate(position), ..settled(row.steps[position]) }
}
