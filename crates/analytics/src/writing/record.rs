//! What a writer keeps in a store's notes, and the catalog that follows from it.

use std::ops::Range;

use cohortkit_core::{Error, Notes, Period, Result, Store, Unit};
use jiff::civil::Date;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{Coverage, Definition, LogColumns, date, day};
use crate::{Calendar, Catalog, PartialPeriods, Timeline};

/// The version of the record that is written. One that names none is of version 1.
pub(super) const VERSION: u32 = 2;

/// How a store's time is cut up, and what of that it covers.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Record {
    #[serde(default)]
    pub(super) version: u32,
    /// What the store keeps.
    pub definition: Definition,
    /// The definition that it was created with, if events have added to that since.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) created_with: Option<Definition>,
    /// Whether a log has been loaded. Events may then add no column, which that log may have had.
    #[serde(default)]
    pub(super) is_fixed: bool,
    /// Whether a service has used the store, so that logs which are loaded into it are its past.
    #[serde(default)]
    pub is_served: bool,
    /// The columns that its events were read from, if an ingest has recorded them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub columns: Option<LogColumns>,
    /// Which days it covers.
    pub coverage: Coverage,
    /// Whether this copy has taken account of a rollback, and the store's has not.
    #[serde(skip)]
    pub(super) has_unsaved_losses: bool,
}

impl Record {
    /// A store's record, if it has one.
    pub fn read(store: &dyn Store) -> Result<Option<Self>> {
        let notes = store.notes()?;
        let Some(mut record) = Self::parse(&notes)? else { return Ok(None) };
        if record.version < VERSION {
            record.upgrade(from_json(&notes.json)?, store)?;
        }
        record.absorb(notes.losses)?;
        Ok(Some(record))
    }

    /// A store's record, or else a new one that covers whatever periods the store has recorded.
    /// Fails if the store has another definition. Nothing is written.
    pub fn read_or_new(store: &dyn Store, definition: &Definition) -> Result<Self> {
        if let Some(record) = Self::read(store)? {
            return record.require(definition).map(|()| record);
        }
        let mut record = Self {
            version: VERSION,
            definition: definition.clone().normal()?,
            created_with: None,
            is_fixed: false,
            is_served: false,
            columns: None,
            coverage: Coverage::default(),
            has_unsaved_losses: false,
        };
        record.coverage.days = record.recorded_days(store)?.into_iter().collect();
        Ok(record)
    }

    fn parse(notes: &Notes) -> Result<Option<Self>> {
        if notes.json.is_empty() {
            return Ok(None);
        }
        let record: Self = from_json(&notes.json)?;
        if record.version > VERSION || record.definition.units.is_empty() {
            return Err(Error::Storage("the store's notes need another release".into()));
        }
        Ok(Some(record))
    }

    /// Fails unless the store keeps what a definition says, apart from what events have added.
    pub(super) fn require(&self, asked: &Definition) -> Result<()> {
        let basis = |definition: &Definition| Definition {
            events: false,
            segments: Vec::new(),
            ..definition.clone()
        };
        match &self.created_with {
            Some(first) if first.is_within(asked) && asked.is_within(&self.definition) => {
                basis(first).require(&basis(asked))
            }
            _ => self.definition.require(asked),
        }
    }

    /// Adds the names and columns of another definition.
    pub(super) fn grow_to(&mut self, grown: &Definition) {
        if !grown.is_within(&self.definition) {
            self.created_with.get_or_insert_with(|| self.definition.clone());
            grown.columns().for_each(|column| self.definition.keep(column));
        }
    }

    /// Changes the store's record and, in the same step, which periods read as missing. This copy
    /// becomes the result. `change` is applied to the store's own latest record, and again if
    /// another writer came between.
    pub fn update(
        &mut self,
        store: &mut dyn Store,
        change: impl Fn(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let mut updated = self.clone();
        store.annotate(&mut |notes| {
            let latest = Self::parse(notes)?.filter(|record| record.version == VERSION);
            updated = latest.unwrap_or_else(|| self.clone());
            updated.require(&self.definition)?;
            updated.absorb(std::mem::take(&mut notes.losses))?;
            updated.has_unsaved_losses = false;
            change(&mut updated)?;
            updated.coverage.tidy();
            for &unit in &updated.definition.units {
                let withheld = updated.coverage.withheld(&updated.definition.calendar(unit)?)?;
                notes.withheld[unit as usize] = withheld.into_iter().collect();
            }
            notes.json = serde_json::to_string(&updated).map_err(damaged)?;
            Ok(())
        })?;
        *self = updated;
        Ok(())
    }

    /// What a store holds in one unit, from its first day up to one that is taken as finished,
    /// unless it covers nothing. Fails unless that day ends a period or is the store's last, since
    /// a set does not know when its users came.
    pub fn catalog(
        &self,
        store: &dyn Store,
        unit: Unit,
        as_of: Option<Date>,
    ) -> Result<Option<Catalog>> {
        let calendar = self.definition.calendar(unit)?;
        let Some(days) = self.coverage.shown() else { return Ok(None) };
        let periods = periods_shown(store, &calendar, days.clone())?;
        let first = Period { unit, index: periods.start };
        let last_day = days.end - 1;
        let declared = self.coverage.declared.contains(&last_day).then(|| date(last_day));
        let finished_day = as_of.or(declared);
        let (last, is_finished) = match finished_day {
            Some(day) => calendar.end_of(day)?,
            None => (Period { unit, index: periods.end - 1 }, false),
        };

        let refuse = |cause: String| {
            Err(Error::Invalid(format!("the as-of day cannot be honoured: {cause}")))
        };
        match as_of.map(day) {
            Some(day) if day > last_day => {
                return refuse(format!("the store's last day is {}", date(last_day)));
            }
            Some(_) if last < first => {
                return refuse(format!("the store starts with {}", calendar.label(first)));
            }
            Some(day) if day < last_day && !is_finished => {
                let label = calendar.label(last);
                return refuse(format!(
                    "it falls within the {unit} {label}, which is stored whole"
                ));
            }
            _ => {}
        }

        let length = ((last.index - first.index) as usize + 1).min(Timeline::MAX_PERIODS);
        let start = Period { unit, index: last.index + 1 - length as i32 };
        let timeline = Timeline::new(start, length, is_finished)?;
        let partial = PartialPeriods(self.coverage.partial(&calendar)?);
        let as_of = finished_day.unwrap_or(date(last_day));
        let catalog = Catalog::new(store, calendar, timeline, as_of)?;
        let lacking = self.coverage.lacking(&catalog.calendar)?;
        Ok(Some(Catalog { origin: first, partial, lacking, ..catalog }))
    }
}

/// The indexes of the periods that stand for a store's days. Hours begin and end with those that
/// were recorded, which need not be whole days.
pub(super) fn periods_shown(
    store: &dyn Store,
    calendar: &Calendar,
    days: Range<i32>,
) -> Result<Range<i32>> {
    let all = calendar.periods_of_days(days.clone())?;
    if calendar.unit() != Unit::Hour {
        return Ok(all);
    }
    let first_day = calendar.periods_of_days(days.start..days.start + 1)?;
    let last_day = calendar.periods_of_days(days.end - 1..days.end)?;
    let recorded = store.recorded(Unit::Hour)?;
    let mut hours = recorded.iter().map(|hour| hour.index);
    let first = hours.clone().find(|hour| first_day.contains(hour));
    let first = first.filter(|_| store.horizon(Unit::Hour).is_ok_and(|horizon| horizon.is_none()));
    let last = hours.rfind(|hour| last_day.contains(hour));
    Ok(first.unwrap_or(all.start)..last.unwrap_or(last_day.start) + 1)
}

fn from_json<T: DeserializeOwned>(json: &str) -> Result<T> {
    serde_json::from_str(json).map_err(damaged)
}

fn damaged(cause: serde_json::Error) -> Error {
    Error::Storage(format!("the store's notes are damaged: {cause}"))
}
