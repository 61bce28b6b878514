//! What a question would cost, judged before any set is named or read.

use cohortkit_analytics::{
    AbTest, Active, AnyOf, Calendar, Catalog, Date, Funnel, Lifecycle, Retention, Scope,
};
use cohortkit_core::Time;

/// A set that must be built takes about as much memory as this many cells of a matrix.
const SET: f64 = 10.0;

/// The periods that a question shows, those from the first of them to the timeline's end, and all.
pub struct Periods {
    shown: f64,
    onward: f64,
    all: f64,
}

pub trait Costed {
    /// In cells, for one segment.
    fn cells(&self, periods: &Periods) -> f64;

    /// In cells, for each period, whatever the number of segments.
    fn shared_cells(&self, _: &Scope, _: &Catalog) -> f64 {
        0.0
    }
}

pub fn cells(question: &impl Costed, scope: &Scope, catalog: &Catalog) -> f64 {
    let all = catalog.timeline.indexes();
    let index = |day: Date, seconds: i64| {
        let time = Calendar::midnight(day).seconds() + seconds;
        let time = Time::Local(time.clamp(Time::RANGE.start, Time::RANGE.end - 1));
        Some(catalog.calendar.period(time).ok()?.index)
    };
    let first = scope.from.and_then(|day| index(day, 0)).map_or(all.start, |it| it.max(all.start));
    let end = scope.to.and_then(|day| index(day, 86_399)).map_or(all.end, |it| all.end.min(it + 1));
    let [shown, onward, all] = [first..end, first..all.end, all].map(|run| run.len() as f64);
    let segments = scope.by.iter().map(|column| catalog.values(column).len() as f64);
    let values: usize = scope.filters.iter().map(|filter| filter.values.len()).sum();
    let narrowing = shown * SET * (scope.by.len() + values).saturating_sub(1) as f64;
    let shared = question.shared_cells(scope, catalog) * all;
    segments.product::<f64>() * (question.cells(&Periods { shown, onward, all }) + narrowing)
        + shared
}

impl Costed for Retention {
    fn cells(&self, &Periods { shown, onward, .. }: &Periods) -> f64 {
        // Each range has its own unions.
        let ranges = self.offsets.iter().filter(|offset| offset.first < offset.last).count();
        let width = match self.offsets.len() {
            0 => onward - (shown - 1.0) / 2.0,
            offsets => offsets as f64,
        };
        shown * (SET + width) + onward * SET * ranges as f64
    }

    fn shared_cells(&self, _: &Scope, _: &Catalog) -> f64 {
        unions(self.return_event.as_ref())
    }
}

impl Costed for AbTest {
    fn cells(&self, periods: &Periods) -> f64 {
        // Whoever was ever in two variants is looked for first.
        self.retention.cells(periods) + periods.all * SET
    }

    fn shared_cells(&self, scope: &Scope, catalog: &Catalog) -> f64 {
        self.retention.shared_cells(scope, catalog)
    }
}

impl Costed for Active {
    fn cells(&self, &Periods { shown, all, .. }: &Periods) -> f64 {
        self.windows.iter().map(|&window| (shown + window as f64 - 1.0).min(all) * SET).sum()
    }

    fn shared_cells(&self, _: &Scope, _: &Catalog) -> f64 {
        unions(self.did.as_ref())
    }
}

impl Costed for Lifecycle {
    fn cells(&self, periods: &Periods) -> f64 {
        periods.shown * 4.0 * SET
    }

    fn shared_cells(&self, _: &Scope, _: &Catalog) -> f64 {
        unions(self.did.as_ref())
    }
}

impl Costed for Funnel {
    fn cells(&self, &Periods { shown, .. }: &Periods) -> f64 {
        // Each step has an upper and a lower bound.
        let steps = self.steps.len() as f64;
        shown * if self.has_cohorts() { SET + 2.0 * steps } else { SET * steps }
    }

    fn shared_cells(&self, scope: &Scope, catalog: &Catalog) -> f64 {
        // Every value of a column is read, to tell who had two on the day of their first step.
        let columns = if self.has_cohorts() { Vec::new() } else { scope.columns() };
        let values: usize = columns.iter().map(|column| catalog.values(column).len()).sum();
        (2 * self.steps.len().pow(2) + values) as f64
    }
}

/// The cost of joining several events' sets in one period.
fn unions(events: Option<&AnyOf>) -> f64 {
    events.map_or(0, |events| events.names().len() - 1) as f64 * SET
}
