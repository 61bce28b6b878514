use cohortkit_analytics::{Catalog, CohortRow, Retention, RetentionMatrix};
use cohortkit_core::{Estimate, Sample};
use serde_json::{Value as Json, json};

use super::{
    Report, Reportable, events_json, retention_view,
    sheet::{Sheet, Value},
    view::if_partial,
};

impl Reportable for Retention {
    fn report<'a>(&'a self, catalog: &'a Catalog, matrix: &'a RetentionMatrix) -> Report<'a> {
        // A sampled rate's interval does not follow from that of its users, so it has columns.
        let header = match if_partial(matrix.sample()) {
            Some(_) => "cohort,segment,size,offset,state,users,low,high,rate,rate_low,rate_high",
            None => "cohort,segment,size,offset,state,users,low,high,rate",
        };
        let rows = Sheet::new("rows", header, |emit| {
            let labels = catalog.timeline.periods().map(|period| catalog.calendar.label(period));
            let labels = Vec::from_iter(labels);
            for cohort in matrix.cohorts() {
                let label = &labels[cohort.position];
                let (segment, [size, ..]) =
                    ((&matrix.segments()[cohort.segment]).into(), Value::counts(cohort.size));
                for cell in cohort.cells() {
                    let [users, low, high] = Value::counts(cell.users);
                    let [rate, rate_low, rate_high] = Value::shares(cell.rate());
                    let (offset, state) = (cell.offset.into(), cell.state.name().into());
                    emit(&[
                        Value::Text(label),
                        segment,
                        size,
                        offset,
                        state,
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
        let header = || mean_header(matrix);
        let mean = Sheet::with_lazy_header("mean", header, |emit| {
            let offsets = matrix.offsets();
            for Segment { name, means, .. } in segments(matrix) {
                for (&offset, mean) in offsets.iter().zip(means) {
                    let [rate, low, high] = Value::shares(mean);
                    emit(&[name.into(), offset.into(), rate, low, high])?;
                }
            }
            Ok(())
        });
        Report {
            title: format!("Retention by {}{}", catalog.calendar.unit(), events(self)),
            catalog,
            scope: &self.scope,
            settings: settings(self),
            warnings: Vec::new(),
            dashboard_warnings: None,
            sheets: vec![rows, mean],
            view: Box::new(|medium| retention_view::view(self, catalog, matrix, medium)),
        }
    }
}

/// The columns of the means, which have intervals unless everything is exact. A sketch may count a
/// small cohort exactly, and still only estimate who of it returned.
fn mean_header(matrix: &RetentionMatrix) -> &'static str {
    let sizes = matrix.cohorts().map(|cohort| cohort.size);
    let means = matrix.means().into_iter().flatten();
    let is_exact = sizes.chain(means).flatten().all(|figure| figure.is_exact());
    if is_exact { "segment,offset,rate" } else { "segment,offset,rate,rate_low,rate_high" }
}

pub fn settings(question: &Retention) -> Json {
    let Retention { start_event, return_event, mode, .. } = question;
    let return_event = events_json(return_event.as_ref());
    json!({"mode": mode.to_string(), "start_event": start_event, "return_event": return_event})
}

/// The end of a title, if the question names events.
pub fn events(question: &Retention) -> String {
    let returns = question.return_event.as_ref().map(ToString::to_string);
    match [&question.start_event, &returns].map(Option::as_deref) {
        [None, None] => String::new(),
        [start, back] => {
            format!(", from {} to {}", start.unwrap_or("joining"), back.unwrap_or("any event"))
        }
    }
}

/// A segment that has cohorts, or with no breakdown, everyone.
pub struct Segment<'a> {
    pub name: &'a Option<String>,
    pub cohorts: Vec<CohortRow<'a>>,
    pub means: Vec<Option<Estimate>>,
    sample: Option<Sample>,
}

pub fn segments(matrix: &RetentionMatrix) -> Vec<Segment<'_>> {
    let sample = matrix.sample();
    let segment = |(name, means)| Segment { name, cohorts: Vec::new(), means, sample };
    let mut segments = Vec::from_iter(matrix.segments().iter().zip(matrix.means()).map(segment));
    matrix.cohorts().for_each(|cohort| segments[cohort.segment].cohorts.push(cohort));
    segments.retain(|segment| segment.name.is_none() || !segment.cohorts.is_empty());
    segments
}

impl Segment<'_> {
    /// Its users in all, unless a cohort's size is missing.
    pub fn size(&self) -> Option<Estimate> {
        let mut sizes = self.cohorts.iter().map(|cohort| cohort.size);
        let sum = sizes.try_fold(Estimate::exact(0), |sum, size| Some(sum.plus(size?)))?;
        // Cohorts are disjoint, so their sampled users are one sample of the whole segment.
        Some(self.sample.map_or(sum, |sample| sample.estimate(sample.sampled(sum.value))))
    }
}
