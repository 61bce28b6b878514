#![doc = include_str!("../README.md")]

mod coverage;
mod definition;
mod feed;
mod ingest;

use std::ops::RangeInclusive;

use cohortkit_analytics::{Calendar, Catalog, Date, Timeline};
use cohortkit_core::{Error, Ids, Period, Result, Store, Unit};
use cohortkit_durable::{DurableStore, Forgotten, Notes};
use coverage::{Coverage, date, day};
pub use definition::{Definition, LogColumns};
pub use feed::{Feed, MAX_TEXT};
pub use ingest::{Ingest, check_keep};
use serde::{Deserialize, Serialize};

/// A durable store, with how its time is cut up and what of that it covers.
pub struct Archive {
    /// The store, to ask questions of.
    pub store: DurableStore,
    definition: Definition,
}

/// What an archive keeps in its store's notes.
#[derive(Serialize, Deserialize)]
struct Record {
    definition: Definition,
    coverage: Coverage,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    columns: Option<LogColumns>,
}

impl Record {
    fn read(notes: &Notes) -> Result<Option<Self>> {
        Option::deserialize(&notes.data)
            .map_err(|cause| Error::Storage(format!("the store's notes are damaged: {cause}")))
    }
}

impl Archive {
    /// The archive in a store, if it has one.
    pub fn open(store: DurableStore) -> Result<Option<Self>> {
        Ok(Record::read(&store.notes()?)?
            .map(|record| Self { store, definition: record.definition }))
    }

    /// Like [`open`](Self::open), but gives a store that has none this definition, at the next
    /// commit. Fails if it has another.
    pub fn create(store: DurableStore, definition: Definition) -> Result<Self> {
        let mut archive = Self { store, definition: definition.normal()? };
        archive.change_coverage(|_| ()).map(|()| archive)
    }

    /// What was fixed when it was created.
    pub fn definition(&self) -> &Definition {
        &self.definition
    }

    /// The columns that its events were read from, if an ingest has recorded them.
    pub fn columns(&self) -> Result<Option<LogColumns>> {
        Ok(Record::read(&self.store.notes()?)?.and_then(|record| record.columns))
    }

    /// Records the columns that its events are read from, at the next commit.
    pub fn remember_columns(&mut self, columns: &LogColumns) -> Result<()> {
        self.change_record(|record| record.columns = Some(columns.clone()))
    }

    /// Erases users, as [`DurableStore::forget`] does, and commits.
    pub fn forget(&mut self, users: &Ids) -> Result<Forgotten> {
        let forgotten = self.store.forget(users)?;
        self.store.commit()?;
        Ok(forgotten)
    }

    /// The days between its first and last that no ingest has covered.
    pub fn gaps(&self) -> Result<Vec<RangeInclusive<Date>>> {
        Ok(self.coverage()?.gaps().map(coverage::dates).collect())
    }

    /// The days of each ingest that is running or was cut off.
    pub fn unfinished(&self) -> Result<Vec<RangeInclusive<Date>>> {
        Ok(self.coverage()?.unfinished.into_values().map(coverage::dates).collect())
    }

    /// Says why some of its days are missing, and what mends them.
    pub fn explain_missing(&self) -> Result<Vec<String>> {
        let list = |runs: Vec<RangeInclusive<Date>>| {
            let shown = runs.iter().take(3).map(|days| format!("{}..{}", days.start(), days.end()));
            let more = if runs.len() > 3 { " and more" } else { "" };
            (!runs.is_empty()).then(|| Vec::from_iter(shown).join(", ") + more)
        };
        let unfinished = list(self.unfinished()?).map(|days| {
            format!(
                "an ingest of {days} is running or was interrupted, so those days are missing: \
                 running it again mends them"
            )
        });
        let gaps = list(self.gaps()?).map(|days| {
            format!(
                "no ingest has covered {days}, so those days are missing: \
                 if nothing happened then, say so with `ingest --covers`"
            )
        });
        let coverage = self.coverage()?;
        let first = coverage.span().map_or(i32::MIN, |days| days.start);
        let early = coverage.early.first().filter(|days| days.start < first).map(|days| {
            format!(
                "events from before the store's first day are kept, but their days are not shown: \
                 once all have been sent, say so with `ingest --covers {}..{}`",
                date(days.start),
                date(first - 1)
            )
        });
        Ok(unfinished.into_iter().chain(gaps).chain(early).collect())
    }

    /// What it holds in one unit, from the first period ever covered up to a day that is taken as
    /// finished. Fails unless that day ends a period or is the store's last, since a set does not
    /// know when its users came.
    pub fn catalog(&self, unit: Unit, as_of: Option<Date>) -> Result<Catalog> {
        let (calendar, coverage) = (self.definition.calendar(unit)?, self.coverage()?);
        let (days, recorded) = (coverage.span(), self.store.recorded(unit)?);
        let period = |day| calendar.period(Calendar::midnight(date(day)));
        let ends = match &days {
            Some(days) if unit == Unit::Hour && coverage.finished < Some(days.end - 1) => {
                vec![period(days.start)?, period(days.end - 1)?]
            }
            Some(days) => vec![period(days.start)?, calendar.end_of(date(days.end - 1))?.0],
            None => Vec::new(),
        };
        // A program may have recorded periods of its own, and hours start with the first event's.
        let starts_within_a_day =
            unit == Unit::Hour && self.store.horizon(unit)?.is_none() && !recorded.is_empty();
        let first =
            recorded.first().into_iter().chain(ends.first().filter(|_| !starts_within_a_day)).min();
        let (Some(&first), Some(&last)) =
            (first, recorded.last().into_iter().chain(ends.last()).max())
        else {
            return Err(Error::Invalid(format!("{} holds no events yet", self.store.describe())));
        };
        let first_day = |period| day(calendar.date(calendar.start(period)));
        let last_day = days.map_or(i32::MIN, |days| days.end - 1).max(first_day(last));

        let finished = as_of.or(coverage.finished.filter(|&day| day >= last_day).map(date));
        let (last, is_finished) = finished.map_or(Ok((last, false)), |day| calendar.end_of(day))?;
        let refusal = match finished.map(day) {
            Some(day) if day > last_day => format!("the store's last day is {}", date(last_day)),
            Some(_) if last < first => format!("the store starts with {}", calendar.label(first)),
            Some(day) if day < last_day && !is_finished => {
                format!(
                    "it falls within the {unit} {}, which is stored whole",
                    calendar.label(last)
                )
            }
            _ => {
                let periods = ((last.index - first.index) as usize + 1).min(Timeline::MAX_PERIODS);
                let first = Period { index: last.index + 1 - periods as i32, ..last };
                let timeline = Timeline::new(first, periods, is_finished)?;
                let as_of = finished.unwrap_or(date(last_day));
                let mut catalog = Catalog::new(&self.store, calendar, timeline, as_of)?;
                catalog.backend.clone_from(&self.store.structure().backend);
                return Ok(catalog);
            }
        };
        Err(Error::Invalid(format!("the as-of day cannot be honoured: {refusal}")))
    }

    fn coverage(&self) -> Result<Coverage> {
        Ok(Record::read(&self.store.notes()?)?.map(|record| record.coverage).unwrap_or_default())
    }

    fn change_coverage(&mut self, change: impl Fn(&mut Coverage)) -> Result<()> {
        self.change_record(|record| change(&mut record.coverage))
    }

    /// Changes the record and, in the same step, which periods read as missing.
    fn change_record(&mut self, change: impl Fn(&mut Record)) -> Result<()> {
        let definition = &self.definition;
        self.store.annotate(|notes| {
            let new = || Record {
                definition: definition.clone(),
                coverage: Coverage::default(),
                columns: None,
            };
            let mut record = Record::read(notes)?.unwrap_or_else(new);
            record.definition.require(definition)?;
            change(&mut record);
            for &unit in &definition.units {
                notes.withheld[unit as usize] =
                    record.coverage.doubtful(&definition.calendar(unit)?)?;
            }
            notes.data = serde_json::json!(record);
            Ok(())
        })
    }
}
