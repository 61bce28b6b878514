use std::{fmt, str::FromStr};

use cohortkit_core::{Capabilities, Error, Operation, Result, Store, Subject};
use jiff::civil::Date;

use crate::{Catalog, subjects::labelled};

/// Something to ask of any store. A question is plain data, so it can be a cache's key.
pub trait Question {
    /// Its figures.
    type Answer;

    /// What it takes to answer. Fails if the question makes no sense, whatever the data.
    fn needs(&self) -> Result<Needs<'_>>;

    /// Answers it. Fails if the backend cannot, or if an event, a column or a value is unknown.
    fn ask(&self, store: &dyn Store, catalog: &Catalog) -> Result<Self::Answer>;
}

/// Which periods and users a question shows.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Scope {
    /// A day of the first cohort or period. Earlier events still decide who is new.
    pub from: Option<Date>,
    /// A day of the last. Later events still count as returns.
    pub to: Option<Date>,
    /// Segment columns to break down by. Several give each combination of their values.
    pub by: Vec<String>,
    /// Only the users who are in all these segments.
    pub filters: Vec<Filter>,
}

impl Scope {
    /// Broken down by one column.
    pub fn by(column: impl Into<String>) -> Self {
        Self { by: vec![column.into()], ..Self::default() }
    }

    /// The segment columns that it names, each once.
    pub fn columns(&self) -> Vec<String> {
        let filtered = self.filters.iter().map(|filter| &filter.column);
        let mut columns = Vec::from_iter(self.by.iter().chain(filtered).cloned());
        columns.sort();
        columns.dedup();
        columns
    }

    /// The number of segments that a counted user must be in at once.
    pub(crate) fn conditions(&self) -> usize {
        self.by.len() + self.filters.len()
    }
}

/// A segment to keep, written `COLUMN=VALUE`.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Filter {
    /// The column, such as `country`.
    pub column: String,
    /// Its value. A blank one is [`BLANK`](crate::BLANK).
    pub value: String,
}

impl Filter {
    pub(crate) fn subject(&self) -> Subject {
        labelled(Some(&self.column), &self.value)
    }
}

impl FromStr for Filter {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (column, value) = text
            .split_once('=')
            .ok_or_else(|| Error::Invalid("expected COLUMN=VALUE, such as country=FR".into()))?;
        Ok(Self { column: column.trim().into(), value: value.trim().into() })
    }
}

impl fmt::Display for Filter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={}", self.column, self.value)
    }
}

/// What a question reads and does, known before any data is.
#[derive(Debug, Clone)]
pub struct Needs<'a> {
    pub(crate) scope: &'a Scope,
    /// The activity or events whose sets it reads.
    pub(crate) counted: Vec<Subject>,
    /// If it has cohorts, the subject whose first occurrence puts a user in one.
    pub(crate) entry: Option<Subject>,
    /// Whether it reads segments only in the period in which a user enters a cohort.
    pub(crate) segments_at_entry: bool,
    pub(crate) intersections: bool,
    /// Whether it needs true counts of individual users, be they everyone or a sample.
    pub(crate) true_counts: bool,
}

impl<'a> Needs<'a> {
    pub(crate) fn new(scope: &'a Scope, counted: Vec<Subject>) -> Result<Self> {
        if let Some((from, to)) = scope.from.zip(scope.to).filter(|(from, to)| from > to) {
            return Err(Error::Invalid(format!("--from {from} is later than --to {to}")));
        }
        Ok(Self {
            scope,
            counted,
            entry: None,
            segments_at_entry: false,
            intersections: scope.conditions() > 1,
            true_counts: false,
        })
    }

    /// The question's scope.
    pub fn scope(&self) -> &'a Scope {
        self.scope
    }

    /// Whether it tells new users from old.
    pub fn has_cohorts(&self) -> bool {
        self.entry.is_some()
    }

    /// Whether it reads segments only in the period in which a user enters a cohort.
    pub fn reads_segments_at_entry(&self) -> bool {
        self.segments_at_entry
    }

    /// The events that it names.
    pub fn events(&self) -> impl Iterator<Item = &str> {
        self.counted.iter().chain(&self.entry).filter_map(|subject| match subject {
            Subject::Event(name) => Some(name.as_str()),
            _ => None,
        })
    }

    /// Fails unless a backend with these capabilities can answer.
    pub fn check(&self, capabilities: Capabilities) -> Result<()> {
        if self.true_counts && !capabilities.knows_users() {
            let backend = capabilities.backend;
            let cause = format!(
                "{backend} estimates, and a test of significance needs exact counts, of everyone or of a sample"
            );
            return Err(Error::Invalid(cause));
        }
        if self.intersections { capabilities.require(Operation::Intersection) } else { Ok(()) }
    }
}

/// An event by name, or with none, any activity.
pub fn doing(event: Option<&String>) -> Subject {
    event.map_or(Subject::Active, |name| labelled(None, name))
}
