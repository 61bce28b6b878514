use cohortkit_analytics::{Catalog, Figure, Lifecycle, LifecycleRow};
use serde_json::json;

use super::{
    Report, Reportable, counting, events_json,
    sheet::{Sheet, Value},
    view::{Chart, Grid, Shown, View},
};
use crate::chart::Lines;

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
            sheets: vec![rows],
            view: Box::new(|_| view(self, catalog, answer)),
        }
    }
}

fn view(question: &Lifecycle, catalog: &Catalog, answer: &[LifecycleRow]) -> View {
    let mut grid = Grid::of_periods(&question.scope, TITLES);
    for row in answer {
        grid.push(catalog, (Some(row.period), &row.segment), row.groups.map(Shown::count));
    }
    let note = format!(
        "Returning users were also active the {0} before. Resurrected ones were not, and are not \
         new. Dormant ones were active the {0} before, but not in this one.",
        catalog.calendar.unit()
    );
    let mut view = View { grids: vec![grid], notes: vec![note], ..View::default() };

    let periods = Vec::from_iter(answer.chunk_by(|a, b| a.period == b.period));
    let labels = Vec::from_iter(periods.iter().map(|rows| catalog.calendar.label(rows[0].period)));
    let series = |segment: usize| periods.iter().map(move |rows| rows[segment].groups);
    let size = |segment| {
        series(segment).flatten().filter_map(|users| users.value).map(|users| users.value).sum()
    };
    for segment in view.largest((0..periods.first().map_or(0, |rows| rows.len())).map(size)) {
        let curve = |group: usize| {
            (TITLES[group].into(), series(segment).map(|groups| groups[group]).collect())
        };
        let lines = Lines {
            labels: labels.clone(),
            curves: (0..4).map(curve).collect(),
            are_shares: false,
        };
        let caption = periods[0][segment].segment.clone().unwrap_or("Users".into());
        view.charts.push(Chart::of_lines(caption, &lines));
    }
    view
}
