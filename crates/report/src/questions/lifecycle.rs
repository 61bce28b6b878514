use cohortkit_analytics::{Catalog, Figure, Lifecycle, LifecycleRow};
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

const TITLES: [&str; 4] = ["New", "Returning", "Resurrected", "Dormant"];

impl Reportable for Lifecycle {
    fn report<'a>(&'a self, catalog: &'a Catalog, answer: &'a Vec<LifecycleRow>) -> Report<'a> {
        let rows = Sheet::new("rows", "period,segment,group,state,users,low,high", move |emit| {
            for row in answer {
                let (label, segment) = (catalog.calendar.label(row.period), (&row.segment).into());
                for (group, Figure { state, value }) in Self::GROUPS.into_iter().zip(row.groups) {
                    let [users, low, high] = Value::counts(value);
                    emit(&[
                        Value::Text(&label),
                        segment,
                        group.into(),
                        state.name().into(),
                        users,
                        low,
                        high,
                    ])?;
                }
            }
            Ok(())
        });
        Report {
            title: format!(
                "Lifecycle by {}{}",
                catalog.calendar.unit(),
                counting(self.did.as_ref())
            ),
            catalog,
            scope: &self.scope,
            settings: json!({"start_event": self.start_event, "did": events_json(self.did.as_ref())}),
            warnings: Vec::new(),
            dashboard_warnings: None,
            sheets: vec![rows],
            view: Box::new(|medium| view(self, catalog, answer, medium)),
        }
    }
}

fn view(question: &Lifecycle, catalog: &Catalog, answer: &[LifecycleRow], medium: Medium) -> View {
    let mut view = View::default();
    view.notes.push(format!(
        "Returning users were also active the {0} before. Resurrected ones were not, and are not \
         new. Dormant ones were active the {0} before, but not in this one.",
        catalog.calendar.unit()
    ));
    let has_figure = |row: &LifecycleRow| row.groups.iter().any(|users| users.value.is_some());
    let answer = view.skip_missing(answer, catalog, medium, |row| Some(row.period), has_figure);

    let mut grid = Grid::of_periods(&question.scope, TITLES);
    for row in answer {
        grid.push(catalog, Some(row.period), row.segment.as_deref(), row.groups.map(Shown::count));
    }
    view.grids.push(grid);

    // Every period has a row for each segment, in the same order.
    let by_period = Vec::from_iter(answer.chunk_by(|a, b| a.period == b.period));
    let Some(first_rows) = by_period.first() else { return view };
    let periods = Vec::from_iter(by_period.iter().map(|rows| rows[0].period));
    let groups_of = |segment: usize| by_period.iter().map(move |rows| rows[segment].groups);
    let size = |segment| {
        groups_of(segment).flatten().filter_map(|users| users.value).map(|users| users.value).sum()
    };
    for segment in view.largest((0..first_rows.len()).map(size), medium) {
        let curve = |group: usize| Curve {
            name: TITLES[group].into(),
            figures: groups_of(segment).map(|groups| groups[group]).collect(),
        };
        let lines = over_periods(catalog, &periods, (0..TITLES.len()).map(curve).collect(), false);
        let caption = first_rows[segment].segment.as_deref().unwrap_or("Users");
        view.charts.extend(Chart::of_lines(caption, &lines, Intervals::Confidence));
    }
    view
}
