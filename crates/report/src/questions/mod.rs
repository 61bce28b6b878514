//! The answer to any cohort question, for people and for programs.

mod ab;
mod active;
mod cell;
mod charts;
mod funnel;
mod html;
mod lifecycle;
mod medium;
mod names;
mod retention;
mod retention_map;
mod retention_view;
mod sheet;
mod terminal;
mod view;

use cohortkit_analytics::{AnyOf, Catalog, LeftOut, Question, Scope, Strays};
use cohortkit_compare::units;
use medium::Medium;
use serde_json::{Value as Json, json};
use sheet::Sheet;
pub(crate) use sheet::write_csv_text;
pub use terminal::{Terminal, printable};
use view::View;

/// A question whose answer can be shown.
pub trait Reportable: Question {
    /// Its answer, ready to be written in any format.
    fn report<'a>(&'a self, catalog: &'a Catalog, answer: &'a Self::Answer) -> Report<'a>;
}

/// An answer and how it was made. Nothing is laid out until a format is asked for.
pub struct Report<'a> {
    title: String,
    catalog: &'a Catalog,
    scope: &'a Scope,
    /// The question's own settings, as an object.
    settings: Json,
    warnings: Vec<String>,
    /// The same warnings for the dashboard, if any of them names a flag.
    dashboard_warnings: Option<Vec<String>>,
    /// The rows, then any others that JSON adds.
    sheets: Vec<Sheet<'a>>,
    /// Lays it out for people.
    view: Box<dyn Fn(Medium) -> View + 'a>,
}

impl Report<'_> {
    /// What a reader must know before trusting the figures. CSV has no place for these.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The warnings, and then which rows of the log are in no figure.
    fn all_warnings(&self, medium: Medium) -> Vec<String> {
        let LeftOut { without_user, bad, .. } = self.catalog.left_out;
        let unused = [(without_user, "having no user id"), (bad, "being unreadable")];
        let unused = unused.into_iter().filter(|(rows, _)| *rows > 0);
        let unused = unused
            .map(|(rows, reason)| format!("Rows left out for {reason}: {}.", units::count(rows)));
        let own = match (medium, &self.dashboard_warnings) {
            (Medium::Dashboard, Some(warnings)) => warnings,
            _ => &self.warnings,
        };
        own.iter().cloned().chain(self.stray_warnings()).chain(unused).collect()
    }

    /// Says which rows were left out for being dated far from the rest, and how to count them.
    pub fn stray_warnings(&self) -> Vec<String> {
        let LeftOut { early, late, .. } = self.catalog.left_out;
        let ends = [(early, "before", "--from"), (late, "after", "--as-of")];
        let describe = |(strays, side, flag): (Option<Strays>, &str, &str)| {
            let Strays { rows, farthest } = strays?;
            Some(format!(
                "Rows left out for being dated well {side} the rest: {}. If they are no mistake, \
                 {flag} {farthest} counts them.",
                units::count(rows)
            ))
        };
        ends.into_iter().filter_map(describe).collect()
    }

    /// The number of rows that were left out for each reason, unless none were.
    fn left_out(&self) -> Option<Json> {
        let left_out @ LeftOut { without_user, bad, early, late } = self.catalog.left_out;
        let far_off: u64 = early.iter().chain(&late).map(|strays| strays.rows).sum();
        (left_out != LeftOut::default())
            .then(|| json!({"without_user": without_user, "bad": bad, "far_off": far_off}))
    }

    /// What was counted, as it stands in JSON.
    fn definition(&self) -> Json {
        let (Catalog { calendar, as_of, backend, .. }, scope) = (self.catalog, self.scope);
        let mut definition = json!({
            "period": calendar.unit().to_string(),
            "zone": calendar.zone(),
            "week_start": calendar.week_start().to_string(),
            "mode": null,
            "as_of": as_of.to_string(),
            "backend": backend,
        });
        let filters = scope.filters.iter().map(ToString::to_string);
        let scope = json!({
            "from": scope.from.map(|day| day.to_string()),
            "to": scope.to.map(|day| day.to_string()),
            "by": scope.by,
            "where": Vec::from_iter(filters),
        });
        for (name, value) in
            [&scope, &self.settings].into_iter().flat_map(Json::as_object).flatten()
        {
            if !value.is_null() && *value != json!([]) {
                definition[name] = value.clone();
            }
        }
        definition
    }

    /// The same in a sentence.
    fn subtitle(&self) -> String {
        let (Catalog { calendar, as_of, backend, .. }, scope) = (self.catalog, self.scope);
        let filters = Vec::from_iter(scope.filters.iter().map(ToString::to_string)).join(" and ");
        let parts = [
            Some(format!("As of {as_of} ({})", calendar.zone())),
            scope.from.map(|day| format!("from {day}")),
            scope.to.map(|day| format!("to {day}")),
            (!filters.is_empty()).then(|| format!("where {filters}")),
            Some(format!("on {backend}")),
        ];
        Vec::from_iter(parts.into_iter().flatten()).join(", ")
    }
}

/// Events as they stand in a definition: one name, or a list of several.
fn events_json(events: Option<&AnyOf>) -> Json {
    match events.map(AnyOf::names) {
        Some([name]) => json!(name),
        names => json!(names),
    }
}

/// The end of a title, if only some events count as activity.
fn counting(did: Option<&AnyOf>) -> String {
    did.map(|events| format!(", counting {events}")).unwrap_or_default()
}
