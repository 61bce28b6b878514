//! Event names and segment values, as the subjects of sets.

use cohortkit_core::{Dictionary, Error, Labels, Result, Subject};
use foldhash::HashMap;

use crate::values::{event_name, segment_value};

/// The most distinct values in a segment column. Each costs a set in every period.
pub const MAX_SEGMENT_VALUES: usize = 1024;

/// The most distinct event names.
pub const MAX_EVENT_NAMES: usize = 10_000;

/// The numbers of the two subjects that have no label.
pub const ACTIVE: usize = 0;
pub const SIGNUP: usize = 1;

/// The subject of a label in a segment column, or with no column, of an event's name.
pub fn labelled(column: Option<&str>, label: &str) -> Subject {
    match column {
        Some(column) => Subject::Segment { column: column.into(), value: segment_value(label) },
        None => Subject::Event(event_name(label)),
    }
}

/// The same subject with its name or value in normal form.
pub fn normal(subject: &Subject) -> Subject {
    match subject {
        Subject::Event(name) => labelled(None, name),
        Subject::Segment { column, value } => labelled(Some(column), value),
        Subject::Active | Subject::Signup => subject.clone(),
    }
}

/// The subject of a set that is worked out while a log is loaded. No recorded event has it, since
/// the normal form of a name never begins with a space.
pub fn derived(description: String) -> Subject {
    Subject::Event(format!(" {description}"))
}

/// Fails if a segment column, or with no column the event names, may not have this many labels.
pub(crate) fn check_distinct(column: Option<&str>, labels: usize) -> Result<()> {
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
    /// The number of each distinct subject. Several labels may be spellings of one.
    numbers: HashMap<Subject, u32>,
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
        for label in column.labels.ids().iter().skip(column.subjects.len()) {
            let subject = labelled(name, &label.to_string());
            let is_new = !column.numbers.contains_key(&subject);
            check_distinct(name, column.numbers.len() + usize::from(is_new))?;
            let number = column.numbers.entry(subject).or_insert_with_key(|subject| {
                self.all.push(subject.clone());
                self.all.len() as u32 - 1
            });
            column.subjects.push(*number);
        }
        numbers.iter_mut().for_each(|number| *number = column.subjects[*number as usize]);
        Ok(numbers)
    }
}
