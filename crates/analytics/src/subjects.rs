//! Event names and segment values, as the subjects of sets.

use cohortkit_core::{Dictionary, Error, Labels, Result, Subject};

/// The most distinct values in a segment column. Each costs a set in every period.
pub const MAX_SEGMENT_VALUES: usize = 1024;

/// The most distinct event names.
pub const MAX_EVENT_NAMES: usize = 10_000;

/// What a blank segment value or event name is called.
pub const BLANK: &str = "(none)";

/// The numbers of the two subjects that have no label.
pub const ACTIVE: usize = 0;
pub const SIGNUP: usize = 1;

/// The subject of a label in a segment column, or with no column, of an event's name.
pub fn labelled(column: Option<&str>, label: &str) -> Subject {
    let label = Some(label.trim_ascii()).filter(|label| !label.is_empty()).unwrap_or(BLANK).into();
    match column {
        Some(column) => Subject::Segment { column: column.into(), value: label },
        None => Subject::Event(label),
    }
}

/// Fails if a segment column, or with no column the event names, may not have this many labels.
pub fn check_distinct(column: Option<&str>, labels: usize) -> Result<()> {
    Err(Error::TooLarge(match column {
        Some(column) if labels > MAX_SEGMENT_VALUES => format!(
            "the column {column:?} has more distinct values than the limit of \
             {MAX_SEGMENT_VALUES} for a segment: use a coarser column"
        ),
        None if labels > MAX_EVENT_NAMES => format!(
            "there are more distinct event names than the limit of {MAX_EVENT_NAMES}: \
             name another column with --event"
        ),
        _ => return Ok(()),
    }))
}

/// Numbers subjects in order of first appearance.
#[derive(Debug)]
pub struct Subjects {
    pub all: Vec<Subject>,
    columns: Vec<Column>,
}

#[derive(Debug, Default)]
struct Column {
    name: Option<String>,
    labels: Dictionary,
    /// Each label's subject.
    subjects: Vec<u32>,
}

impl Default for Subjects {
    fn default() -> Self {
        Self { all: vec![Subject::Active, Subject::Signup], columns: Vec::new() }
    }
}

impl Subjects {
    /// The number of each label's subject.
    pub fn number(&mut self, name: Option<&str>, labels: &Labels) -> Result<Vec<u32>> {
        let column = match self.columns.iter().position(|column| column.name.as_deref() == name) {
            Some(position) => &mut self.columns[position],
            None => {
                self.columns.push_mut(Column { name: name.map(Into::into), ..Column::default() })
            }
        };
        let mut numbers = labels.number(&mut column.labels)?;
        check_distinct(name, column.labels.ids().len())?;
        for label in column.labels.ids().iter().skip(column.subjects.len()) {
            // Two labels can be one subject: a blank, and its name spelled out.
            let subject = labelled(name, &label.to_string());
            let is_twin = || self.all.iter().position(|known| *known == subject);
            let number =
                (subject == labelled(name, BLANK)).then(is_twin).flatten().unwrap_or_else(|| {
                    self.all.push(subject);
                    self.all.len() - 1
                });
            column.subjects.push(number as u32);
        }
        numbers.iter_mut().for_each(|number| *number = column.subjects[*number as usize]);
        Ok(numbers)
    }
}
