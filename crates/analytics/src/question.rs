use cohortkit_core::{Capabilities, Error, Operation, Result, Store, Subject};
use jiff::civil::Date;

use crate::{Activity, AnyOf, Catalog, Filter, Funnel, subjects::labelled};

/// Something to ask of any store. A question is plain data, so it can be a cache's key.
pub trait Question {
    /// Its figures.
    type Answer;

    /// What it takes to answer. Fails if the question makes no sense, whatever the data.
    fn needs(&self) -> Result<Needs<'_>>;

    /// Answers it. Fails if the backend cannot, or if an event, a column or a value is unknown.
    fn ask(&self, store: &dyn Store, catalog: &Catalog) -> Result<Self::Answer>;

    /// The same answer as from an exact store, counted straight from a recording, if the question
    /// has a way to. For a breakdown by many values that is several times quicker.
    fn tally(&self, _activity: &Activity) -> Result<Option<Self::Answer>> {
        Ok(None)
    }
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
    /// Only the users whom all of these keep.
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

/// What a question reads and does, known before any data is.
#[derive(Debug, Clone)]
pub struct Needs<'a> {
    pub(crate) scope: &'a Scope,
    /// The activity or events whose sets it reads.
    pub(crate) counted: Vec<Subject>,
    /// The subjects of which any one makes a user active.
    pub(crate) activity: Vec<Subject>,
    /// If it has cohorts, the subject whose first occurrence puts a user in one.
    /// [`Subject::Active`] stands for a recorded signup, or else for any of `activity`.
    pub(crate) entry: Option<Subject>,
    /// Whether it reads segments only in the period in which a user enters a cohort.
    pub(crate) segments_at_entry: bool,
    /// Whether a segment's value is that of a funnel's first step.
    pub(crate) segments_on_first_step: bool,
    /// What it asks about the order of events, where that is known.
    pub(crate) timed: Option<Timed<'a>>,
    pub(crate) intersections: bool,
    /// Whether it needs true counts of individual users, be they everyone or a sample.
    pub(crate) true_counts: bool,
}

/// What a question asks that a period's sets cannot tell.
#[derive(Debug, Clone, Copy)]
pub enum Timed<'a> {
    /// Who did a funnel's steps in time order.
    Steps(&'a Funnel),
    /// Whose returns, in the period in which they joined, all came before their start.
    EarlyReturns,
}

impl<'a> Needs<'a> {
    pub(crate) fn new(scope: &'a Scope, counted: Vec<Subject>) -> Result<Self> {
        if let Some((from, to)) = scope.from.zip(scope.to).filter(|(from, to)| from > to) {
            return Err(Error::Invalid(format!("--from {from} is later than --to {to}")));
        }
        if let Some(filter) = scope.filters.iter().find(|filter| filter.values.is_empty()) {
            return Err(Error::Invalid(format!("the filter on {:?} has no values", filter.column)));
        }
        let has_negation = scope.filters.iter().any(|filter| filter.is_negated);
        Ok(Self {
            scope,
            counted,
            activity: vec![Subject::Active],
            segments_on_first_step: false,
            timed: None,
            entry: None,
            segments_at_entry: false,
            intersections: scope.conditions() > 1 || has_negation,
            true_counts: false,
        })
    }

    /// The needs of a question about who was active, where only some events may count as that.
    pub(crate) fn of_activity(scope: &'a Scope, did: Option<&AnyOf>) -> Result<Self> {
        let activity = AnyOf::subjects(did);
        let mut needs = Self::new(scope, activity.clone())?;
        needs.intersections |= did.is_some() && scope.conditions() > 0;
        Ok(Self { activity, ..needs })
    }

    /// Whether it follows a funnel's steps in time order, where that is known.
    pub fn follows_steps(&self) -> bool {
        matches!(self.timed, Some(Timed::Steps(_)))
    }

    /// Text that is the same for two questions only if one recording can answer both.
    pub(crate) fn purpose(&self) -> String {
        format!("{self:?}")
    }

    /// The subjects whose rows must be kept with their times, if any must.
    pub(crate) fn timed_subjects(&self) -> Option<Vec<Subject>> {
        let mut subjects = self.counted.clone();
        if let Timed::EarlyReturns = self.timed? {
            subjects.push(self.start());
        }
        Some(subjects)
    }

    /// What a user's start is, if their first activity is not: a start event, or else a signup.
    pub(crate) fn start(&self) -> Subject {
        self.entry.clone().filter(|entry| *entry != Subject::Active).unwrap_or(Subject::Signup)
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
