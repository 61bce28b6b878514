//! The segments that a scope asks for, each as conditions on values.

use std::rc::Rc;

use cohortkit_core::{Error, Result, Subject};

use crate::{BLANK, Catalog, MAX_SEGMENT_VALUES, Scope, catalog::require_known};

/// The most combinations of values when breaking down by several columns.
const MAX_SEGMENTS: usize = 4 * MAX_SEGMENT_VALUES;

/// A user meets it by carrying any of its values, or if it is negated, none of them.
#[derive(Debug, Clone)]
pub struct Condition {
    /// Values of one column. Never empty.
    pub values: Vec<Subject>,
    pub is_negated: bool,
}

/// One segment of a breakdown, or with no breakdown, everyone whom the filters keep.
#[derive(Debug, Clone)]
pub struct Segment {
    pub name: Option<String>,
    /// One for each filter, then one for each column of the breakdown.
    pub conditions: Rc<[Condition]>,
}

/// A scope's segments, in the order of their values. Fails if it names an unknown column or value.
pub fn segments(catalog: &Catalog, scope: &Scope) -> Result<Vec<Segment>> {
    let mut filters = Vec::new();
    for filter in &scope.filters {
        let known = values(catalog, &filter.column)?;
        let subjects = filter.subjects();
        for subject in &subjects {
            if let Subject::Segment { column, value } = subject {
                require_known(&format!("{column} called"), value, &known)?;
            }
        }
        filters.push(Condition { values: subjects, is_negated: filter.is_negated });
    }

    let mut segments = vec![Segment { name: None, conditions: filters.into() }];
    for column in &scope.by {
        let values = values(catalog, column)?;
        if segments.len() * values.len() > MAX_SEGMENTS {
            return Err(Error::TooLarge(format!(
                "{} have more combinations than the limit of {MAX_SEGMENTS}: \
                 keep one value of a column with --where",
                scope.by.join(" and ")
            )));
        }
        let mut narrower = Vec::new();
        for segment in &segments {
            narrower.extend(values.iter().map(|value| segment.narrowed(column, value)));
        }
        segments = narrower;
    }
    Ok(segments)
}

impl Segment {
    /// The part of this segment that carries a value.
    fn narrowed(&self, column: &str, value: &str) -> Self {
        let subject = Subject::Segment { column: column.into(), value: value.into() };
        let condition = Condition { values: vec![subject], is_negated: false };
        let name = match &self.name {
            Some(name) => format!("{name} / {value}"),
            None => value.into(),
        };
        let conditions = self.conditions.iter().cloned().chain([condition]).collect();
        Self { name: Some(name), conditions }
    }
}

/// A column's values. Whoever signed up and did nothing has none, so signups always allow a blank.
fn values<'a>(catalog: &'a Catalog, column: &str) -> Result<Vec<&'a str>> {
    require_known("segment column", column, &catalog.columns())?;
    let mut values = catalog.values(column);
    if let (Err(position), true) = (values.binary_search(&BLANK), catalog.has_signups()) {
        values.insert(position, BLANK);
    }
    Ok(values)
}
