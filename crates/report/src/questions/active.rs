use cohortkit_analytics::{Active, ActiveUsers, Catalog, Figure};
use cohortkit_core::Unit;
use serde_json::json;

use super::{
    Report, Reportable,
    cell::Shown,
    charts::{Chart, Intervals, over_periods},
    counting, events_json,
    medium::Medium,
    sheet::{Sheet, Value},
    view::{Grid, View},
};
use crate::chart::Curve;

impl Reportable for Active {
    fn report<'a>(&'a self, catalog: &'a Catalog, answer: &'a Vec<ActiveUsers>) -> Report<'a> {
        let periods = || answer.chunk_by(|a, b| a.period == b.period);
        let rows = Sheet::new("rows", "period,segment,window,state,users,low,high", move |emit| {
            for rows in periods() {
                let label = catalog.calendar.label(rows[0].period);
                for row in rows {
                    for (&window, Figure { state, value }) in self.windows.iter().zip(&row.windows)
                    {
                        let (window, [users, low, high]) =
                            (Value::Whole(window as u64), Value::counts(*value));
                        emit(&[
                            Value::Text(&label),
                            (&row.segment).into(),
                            window,
                            state.name().into(),
                            users,
                            low,
                            high,
                        ])?;
                    }
                }
            }
            Ok(())
        });
        let stickiness =
            Sheet::new("stickiness", "period,segment,state,rate,rate_low,rate_high", move |emit| {
                for row in answer {
                    if let Some(Figure { state, value }) = self.stickiness(row) {
                        let (label, [rate, low, high]) =
                            (catalog.calendar.label(row.period), Value::shares(value));
                        emit(&[
                            Value::Text(&label),
                            (&row.segment).into(),
                            state.name().into(),
                            rate,
                            low,
                            high,
                        ])?;
                    }
                }
                Ok(())
            });
        Report {
            title: format!(
                "Active users by {}{}",
                catalog.calendar.unit(),
                counting(self.did.as_ref())
            ),
            catalog,
            scope: &self.scope,
            settings: json!({"windows": self.windows, "did": events_json(self.did.as_ref())}),
            warnings: Vec::new(),
            dashboard_warnings: None,
            sheets: vec![rows, stickiness],
            view: Box::new(|medium| view(self, catalog, answer, medium)),
        }
    }
}

fn view(question: &Active, catalog: &Catalog, answer: &[ActiveUsers], medium: Medium) -> View {
    let unit = catalog.calendar.unit();
    let mut view = View::default();
    let has_figure = |row: &ActiveUsers| row.windows.iter().any(|users| users.value.is_some());
    let answer = view.skip_missing(answer, catalog, medium, |row| Some(row.period), has_figure);
    if question.windows.iter().any(|&window| window > 1) {
        view.notes.push(format!("Each window ends with its row's {unit}, and counts a user once."));
    }

    let titles = question.windows.iter().map(|&window| window_name(window, unit));
    let mut grid = Grid::of_periods(&question.scope, titles.chain(ratio_name(question, unit)));
    for row in answer {
        let share = question.stickiness(row).map(|share| Shown::share(share, true).shaded(None));
        let figures = row.windows.iter().copied().map(Shown::count).chain(share);
        grid.push(catalog, Some(row.period), row.segment.as_deref(), figures);
    }
    view.grids.push(grid);
    add_charts(&mut view, question, catalog, answer, medium);
    view
}

/// Adds a chart of all the windows, or with a breakdown, one for each. Then adds one of their ratio.
fn add_charts(
    view: &mut View,
    question: &Active,
    catalog: &Catalog,
    answer: &[ActiveUsers],
    medium: Medium,
) {
    let unit = catalog.calendar.unit();
    // Every period has a row for each segment, in the same order.
    let by_period = Vec::from_iter(answer.chunk_by(|a, b| a.period == b.period));
    let Some(first_rows) = by_period.first() else { return };
    let periods = Vec::from_iter(by_period.iter().map(|rows| rows[0].period));
    let rows_of = |segment: usize| by_period.iter().map(move |rows| &rows[segment]);
    let size = |segment| {
        rows_of(segment).filter_map(|row| row.windows[0].value).map(|users| users.value).sum()
    };
    let segments = view.largest((0..first_rows.len()).map(size), medium);

    let segment_curves = |figure: &dyn Fn(&ActiveUsers) -> Option<Figure>| {
        let curve = |&segment: &usize| Curve {
            name: first_rows[segment].segment.clone().unwrap_or("Everyone".into()),
            figures: rows_of(segment).filter_map(figure).collect(),
        };
        Vec::from_iter(segments.iter().map(curve))
    };
    let mut add = |caption: &str, curves, are_shares| {
        let lines = over_periods(catalog, &periods, curves, are_shares);
        view.charts.extend(Chart::of_lines(caption, &lines, Intervals::Confidence));
    };
    let windows = question.windows.iter().map(|&window| window_name(window, unit)).enumerate();
    if question.scope.by.is_empty() {
        let curve = |(position, name)| Curve {
            name,
            figures: rows_of(0).map(|row| row.windows[position]).collect(),
        };
        add("Active users", windows.map(curve).collect(), false);
    } else {
        for (position, name) in windows {
            add(&name, segment_curves(&|row| Some(row.windows[position])), false);
        }
    }
    if let Some(name) = ratio_name(question, unit) {
        add(&name, segment_curves(&|row| question.stickiness(row)), true);
    }
}

/// The name of the shortest window over the longest, such as `DAU/MAU`, if those differ.
fn ratio_name(question: &Active, unit: Unit) -> Option<String> {
    let shortest = *question.windows.iter().min()?;
    let longest = *question.windows.iter().max()?;
    let name = format!("{}/{}", window_name(shortest, unit), window_name(longest, unit));
    (shortest < longest).then_some(name)
}

fn window_name(window: usize, unit: Unit) -> String {
    match (window, unit) {
        (1, Unit::Day) => "DAU".into(),
        (7, Unit::Day) | (1, Unit::Week) => "WAU".into(),
        (30, Unit::Day) | (1, Unit::Month) => "MAU".into(),
        (1, _) => format!("1 {unit}"),
        _ => format!("{window} {unit}s"),
    }
}
