use cohortkit_analytics::{Active, ActiveUsers, Catalog, Figure};
use cohortkit_core::Unit;
use serde_json::json;

use super::{
    Report, Reportable, counting, events_json,
    sheet::{Sheet, Value},
    view::{Chart, Grid, Shown, View, drawn},
};
use crate::chart::Lines;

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
            sheets: vec![rows, stickiness],
            view: Box::new(|_| view(self, catalog, answer)),
        }
    }
}

fn view(question: &Active, catalog: &Catalog, answer: &[ActiveUsers]) -> View {
    let (windows, unit) = (&question.windows, catalog.calendar.unit());
    let name = |window: &usize| window_name(*window, unit);
    let ends = [windows.iter().min(), windows.iter().max()];
    let ratio =
        (ends[0] != ends[1]).then(|| ends.map(|end| end.map(name).unwrap_or_default()).join("/"));

    let mut grid = Grid::of_periods(&question.scope, windows.iter().map(name).chain(ratio.clone()));
    for row in answer {
        let share = question.stickiness(row).map(|share| Shown::share(share, true).shaded(None));
        let figures = row.windows.iter().copied().map(Shown::count).chain(share);
        grid.push(catalog, (Some(row.period), &row.segment), figures);
    }
    let mut view = View { grids: vec![grid], ..View::default() };
    if ends[1] > Some(&1) {
        view.notes.push(format!("Each window ends with its row's {unit}, and counts a user once."));
    }

    let periods = Vec::from_iter(answer.chunk_by(|a, b| a.period == b.period));
    let labels = Vec::from_iter(periods.iter().map(|rows| catalog.calendar.label(rows[0].period)));
    let series = |segment: usize| periods.iter().map(move |rows| &rows[segment]);
    let size = |segment| {
        series(segment).filter_map(|row| row.windows[0].value).map(|users| users.value).sum()
    };
    let segments = view.largest((0..periods.first().map_or(0, |rows| rows.len())).map(size));
    let mut chart = |caption: String, curves, are_shares| {
        view.charts
            .push(Chart::of_lines(caption, &Lines { labels: labels.clone(), curves, are_shares }));
    };
    let of_segments = |figure: &dyn Fn(&ActiveUsers) -> Option<Figure>| {
        let name =
            |segment: usize| periods[0][segment].segment.clone().unwrap_or("Everyone".into());
        Vec::from_iter(
            segments
                .iter()
                .map(|&segment| (name(segment), series(segment).filter_map(figure).collect())),
        )
    };
    if question.scope.by.is_empty() {
        let curve = |(position, window)| {
            (name(window), series(0).map(|row| row.windows[position]).collect())
        };
        chart("Active users".into(), windows.iter().enumerate().map(curve).collect(), false);
    } else {
        for (position, window) in windows.iter().enumerate() {
            chart(name(window), of_segments(&|row| Some(row.windows[position])), false);
        }
    }
    if let Some(ratio) = ratio {
        chart(ratio, of_segments(&|row| question.stickiness(row).map(drawn)), true);
    }
    view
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
