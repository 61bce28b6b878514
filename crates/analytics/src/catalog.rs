use std::{
    collections::BTreeMap,
    ops::{Range, RangeInclusive},
};

use cohortkit_core::{Error, Period, Result, Store, Subject};
use jiff::civil::Date;

use crate::{Calendar, PartialPeriods, State, Strays, Timeline, subjects::normal, writing::Record};

/// The most names that an error lists.
const LISTED: usize = 12;

/// What a store holds: all that a [`Question`](crate::Question) must know besides the sets.
#[derive(Debug, Clone)]
pub struct Catalog {
    /// The calendar whose periods are asked about.
    pub calendar: Calendar,
    /// Every period that counts. A [`Scope`](crate::Scope) picks those that are shown.
    pub timeline: Timeline,
    /// The period in which the history begins. It may come before the timeline's first.
    pub origin: Period,
    /// The periods that were written only in part.
    pub partial: PartialPeriods,
    /// Runs of periods that were loaded before the store had a segment column, or with no column,
    /// before it had event names.
    pub lacking: Vec<(Option<String>, Range<i32>)>,
    /// The last day that it includes, for reports.
    pub as_of: Date,
    /// The backend's name, for reports.
    pub backend: String,
    /// The events and segment values that were seen, in normal form, and [`Subject::Signup`] if signups were.
    pub subjects: Vec<Subject>,
    /// Whether [`Activity::load`](crate::Activity::load) filled the store for the question at hand.
    /// Its signup sets are then the cohorts, and it may hold no more of a segment than is needed.
    pub cohorts_are_precomputed: bool,
    /// The first period that has not been dropped, if any have been.
    pub horizon: Option<Period>,
    /// The rows of the log that are in no figure, for reports.
    pub left_out: LeftOut,
    /// Whether the store was also given the sets that depend on the order of events.
    pub knows_order: bool,
    /// For a subject, the other spellings of it under which the store has sets.
    pub spellings: BTreeMap<Subject, Vec<Subject>>,
}

/// The rows of a log that are in no figure.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct LeftOut {
    /// How many had no user id.
    pub without_user: u64,
    /// How many could not be read, and were skipped on request.
    pub bad: u64,
    /// Those dated well before the rest.
    pub early: Option<Strays>,
    /// Those dated well after the rest.
    pub late: Option<Strays>,
}

impl Catalog {
    /// What a store holds over a timeline that ends on the day `as_of`.
    ///
    /// A store may have sets under several spellings of one value. They are read as one.
    pub fn new(
        store: &dyn Store,
        calendar: Calendar,
        timeline: Timeline,
        as_of: Date,
    ) -> Result<Self> {
        let mut subjects = Vec::new();
        let mut spellings = BTreeMap::<_, Vec<_>>::new();
        for stored in store.subjects()? {
            let subject = normal(&stored);
            if subject != stored {
                spellings.entry(subject.clone()).or_default().push(stored);
            }
            subjects.push(subject);
        }
        subjects.sort();
        subjects.dedup();
        let first = timeline.period(0);
        let first_recorded = store.recorded(first.unit)?.first().copied();
        Ok(Self {
            origin: first_recorded.map_or(first, |recorded| recorded.min(first)),
            partial: PartialPeriods::default(),
            lacking: Vec::new(),
            horizon: store.horizon(calendar.unit())?,
            calendar,
            timeline,
            as_of,
            backend: store.capabilities().backend.into(),
            subjects,
            cohorts_are_precomputed: false,
            left_out: LeftOut::default(),
            knows_order: false,
            spellings,
        })
    }

    /// What a store's writers have covered. If it was filled without one, that is its recorded
    /// periods, with the last still running, as of the day that it began.
    pub fn of_store(store: &dyn Store, calendar: Calendar) -> Result<Self> {
        let unit = calendar.unit();
        let nothing = || Error::Invalid(format!("no {unit} has been recorded"));
        if let Some(record) = Record::read(store)? {
            record.definition.require_calendar(&calendar)?;
            return record.catalog(store, unit, None)?.ok_or_else(nothing);
        }
        let recorded = store.recorded(unit)?;
        let (&first, &last) = recorded.first().zip(recorded.last()).ok_or_else(nothing)?;
        let timeline = Timeline::new(first, last.index.abs_diff(first.index) as usize + 1, false)?;
        let as_of = calendar.date(calendar.start(last));
        Self::new(store, calendar, timeline, as_of)
    }

    /// The state of a figure that counts the periods with these indexes.
    pub(crate) fn state(&self, indexes: RangeInclusive<i32>) -> State {
        match self.timeline.state(*indexes.end()) {
            State::Complete if self.partial.any_in(indexes) => State::Partial,
            state => state,
        }
    }

    /// Whether any of the periods with these indexes was loaded without a subject's column.
    pub(crate) fn lacks(&self, subject: &Subject, indexes: Range<i32>) -> bool {
        let column = match subject {
            Subject::Event(_) => None,
            Subject::Segment { column, .. } => Some(column),
            Subject::Active | Subject::Signup => return false,
        };
        let overlaps = |run: &Range<i32>| run.start < indexes.end && indexes.start < run.end;
        self.lacking.iter().any(|(lacked, run)| lacked.as_ref() == column && overlaps(run))
    }

    /// The events' names, in order.
    pub fn events(&self) -> Vec<&str> {
        self.names(|subject| if let Subject::Event(name) = subject { Some(name) } else { None })
    }

    /// Fails unless there is an event of this name, and lists the names that are most like it.
    pub fn require_event(&self, name: &str) -> Result<()> {
        require_known("event", name, &self.events())
    }

    /// Every spelling under which the store has an event's name or a segment's value. Fails if it
    /// has none, and lists those that are most like it.
    pub fn spellings_of(&self, subject: &Subject) -> Result<Vec<Subject>> {
        let subject = normal(subject);
        match &subject {
            Subject::Event(name) => self.require_event(name)?,
            Subject::Segment { column, value } => {
                require_known("segment column", column, &self.columns())?;
                require_known(&format!("{column} called"), value, &self.values(column))?;
            }
            _ => return Err(Error::Invalid("name an event or a segment's value".into())),
        }
        let others = self.spellings.get(&subject).cloned().unwrap_or_default();
        Ok([subject].into_iter().chain(others).collect())
    }

    /// The segment columns, in order.
    pub fn columns(&self) -> Vec<&str> {
        self.names(|subject| match subject {
            Subject::Segment { column, .. } => Some(column),
            _ => None,
        })
    }

    /// A segment column's values, in order.
    pub fn values(&self, of: &str) -> Vec<&str> {
        self.names(|subject| match subject {
            Subject::Segment { column, value } if column == of => Some(value),
            _ => None,
        })
    }

    /// The subject of each of a segment column's values.
    pub fn subjects_in(&self, column: &str) -> Vec<Subject> {
        let subject = |value: &str| Subject::Segment { column: column.into(), value: value.into() };
        self.values(column).into_iter().map(subject).collect()
    }

    /// Whether signups were recorded apart from the events.
    pub fn has_signups(&self) -> bool {
        self.subjects.contains(&Subject::Signup)
    }

    fn names<'a>(&'a self, name: impl Fn(&'a Subject) -> Option<&'a String>) -> Vec<&'a str> {
        let mut names = Vec::from_iter(self.subjects.iter().filter_map(name).map(String::as_str));
        names.sort_unstable();
        names.dedup();
        names
    }
}

/// Fails unless `name` is one of `known`, listing those that are most like it.
pub fn require_known(kind: &str, name: &str, known: &[&str]) -> Result<()> {
    if known.contains(&name) {
        return Ok(());
    }
    let likeness = |other: &str| strsim::jaro_winkler(&name.to_lowercase(), &other.to_lowercase());
    let mut ranked = Vec::from_iter(known.iter().map(|&other| (likeness(other), other)));
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    let list = |count: usize| {
        Vec::from_iter(ranked.iter().take(count).map(|(_, name)| format!("{name:?}"))).join(", ")
    };
    let advice = match (ranked.partition_point(|(likeness, _)| *likeness > 0.8), known.len()) {
        (_, 0) => "none was recorded".into(),
        (0, ..=LISTED) => format!("choose from {}", list(LISTED)),
        (0, all) => format!("the nearest of the {all} are {}", list(LISTED)),
        (near, _) => format!("did you mean {}?", list(near.min(LISTED / 2))),
    };
    Err(Error::Invalid(format!("there is no {kind} {name:?}: {advice}")))
}
