//! The answer to any cohort question, for people and for programs.

mod ab;
mod active;
mod funnel;
mod html;
mod lifecycle;
mod retention;
mod sheet;
mod terminal;
mod view;

use cohortkit_analytics::{Catalog, Question, Scope};
use serde_json::{Value as Json, json};
use sheet::Sheet;
pub(crate) use sheet::write_csv_text;
pub use terminal::Terminal;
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
    /// The rows, then any others that JSON adds.
    sheets: Vec<Sheet<'a>>,
    /// Lays it out for people, with no use for more than this many columns of figures.
    view: Box<dyn Fn(usize) -> View + 'a>,
}

impl Report<'_> {
    /// What a reader must know before trusting the figures. CSV has no place for these.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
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
