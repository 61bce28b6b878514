use std::{fmt::Display, str::FromStr};

use cohortkit_core::{Error, Result, Unit};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{Calendar, Needs, WeekStart};

/// What every writer of a store must agree on. Were one to leave out a column that another
/// had, that column's sets would read as empty.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Definition {
    /// The calendar's IANA zone.
    pub zone: String,
    /// The first day of its weeks.
    #[serde(serialize_with = "write_name", deserialize_with = "read_name")]
    pub week_start: WeekStart,
    /// The lengths of period that are kept.
    #[serde(serialize_with = "write_names", deserialize_with = "read_names")]
    pub units: Vec<Unit>,
    /// Whether events have names.
    pub events: bool,
    /// Whether cohorts come from a list of signups.
    pub signups: bool,
    /// The segment columns.
    pub segments: Vec<String>,
    /// Those of them that come with signups alone, and so say nothing of later periods.
    #[serde(default)]
    pub signup_segments: Vec<String>,
}

/// The columns that a store's events were read from. Later logs are read from the same ones,
/// since ids from another column would make each person count as two users.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct LogColumns {
    /// The column of user ids.
    pub user: String,
    /// The column of times.
    pub time: Option<String>,
    /// The column of event names.
    pub event: Option<String>,
}

impl Default for Definition {
    /// Days, weeks from Monday and months, in UTC, of activity alone.
    fn default() -> Self {
        Self {
            zone: "UTC".into(),
            week_start: WeekStart::Monday,
            units: vec![Unit::Day, Unit::Week, Unit::Month],
            events: false,
            signups: false,
            segments: Vec::new(),
            signup_segments: Vec::new(),
        }
    }
}

impl Definition {
    /// The calendar of one of its units.
    pub fn calendar(&self, unit: Unit) -> Result<Calendar> {
        if !self.units.contains(&unit) {
            return Err(Error::Invalid(format!(
                "the store has no {unit}s: its periods are {}",
                list(&self.units)
            )));
        }
        Calendar::new(unit, &self.zone, self.week_start)
    }

    /// The calendar to record events in, so that each of its units can be made of them.
    pub fn finest_calendar(&self) -> Result<Calendar> {
        let unit = if self.units.contains(&Unit::Hour) { Unit::Hour } else { Unit::Day };
        Calendar::new(unit, &self.zone, self.week_start)
    }

    /// The segment columns that events have.
    pub fn event_segments(&self) -> Vec<String> {
        let of_events = |column: &&String| !self.signup_segments.contains(column);
        self.segments.iter().filter(of_events).cloned().collect()
    }

    /// Fails if a question would read a column in periods of which it says nothing.
    pub fn check(&self, needs: &Needs) -> Result<()> {
        let columns = needs.scope().columns();
        match columns.iter().find(|column| self.signup_segments.contains(column)) {
            Some(column) if !needs.reads_segments_at_entry() => Err(Error::Invalid(format!(
                "the column {column:?} came with the signups alone, so it can only split cohorts"
            ))),
            _ => Ok(()),
        }
    }

    /// Fails, naming the first difference, unless `asked` means the same.
    pub fn require(&self, asked: &Self) -> Result<()> {
        let aspects = |definition: &Self| {
            let Self { zone, week_start, units, events, signups, segments, signup_segments } =
                definition.clone().normal()?;
            Ok([
                format!("the zone {zone}"),
                format!("weeks that start on {week_start}"),
                format!("the periods {}", list(&units)),
                if events { "event names" } else { "no event names" }.into(),
                if signups { "cohorts from signups" } else { "no signups" }.into(),
                if segments.is_empty() {
                    "no segment columns".into()
                } else {
                    format!("the segment columns {segments:?}")
                },
                format!("the segment columns {signup_segments:?} in its signups alone"),
            ])
        };
        match aspects(self)?
            .into_iter()
            .zip(aspects(asked)?)
            .find(|(stored, asked)| stored != asked)
        {
            Some((stored, asked)) => {
                Err(Error::Invalid(format!("the store has {stored}, and this request has {asked}")))
            }
            None => Ok(()),
        }
    }

    /// Fails unless a calendar has its zone and, if it keeps weeks, their first day.
    pub(crate) fn require_calendar(&self, calendar: &Calendar) -> Result<()> {
        let has_weeks = self.units.contains(&Unit::Week);
        let week_start = if has_weeks { calendar.week_start() } else { self.week_start };
        self.require(&Self { zone: calendar.zone().into(), week_start, ..self.clone() })
    }

    /// Its segment columns, after `None` if it keeps event names.
    pub(super) fn columns(&self) -> impl Iterator<Item = Option<&str>> {
        let segments = self.segments.iter().map(|column| Some(column.as_str()));
        self.events.then_some(None).into_iter().chain(segments)
    }

    /// Whether it keeps a segment column, or with none, event names.
    pub(super) fn keeps(&self, column: Option<&str>) -> bool {
        self.columns().any(|kept| kept == column)
    }

    /// Adds a segment column, or with none, event names.
    pub(super) fn keep(&mut self, column: Option<&str>) {
        match column {
            _ if self.keeps(column) => {}
            None => self.events = true,
            Some(column) => {
                self.segments.push(column.into());
                self.segments.sort();
            }
        }
    }

    /// Whether another keeps every column that it does.
    pub(super) fn is_within(&self, other: &Self) -> bool {
        self.columns().all(|column| other.keeps(column))
    }

    /// The same with its zone's usual name and its lists in order. Fails if no store could have it.
    pub fn normal(mut self) -> Result<Self> {
        self.zone = self.finest_calendar()?.zone().into();
        self.units.sort();
        self.units.dedup();
        self.segments.sort();
        self.segments.dedup();
        self.signup_segments.sort();
        if self.units.is_empty() {
            return Err(Error::Invalid("a store needs at least one length of period".into()));
        }
        Ok(self)
    }
}

fn list(units: &[Unit]) -> String {
    Vec::from_iter(units.iter().map(Unit::to_string)).join(",")
}

fn write_name<S: Serializer>(value: &impl Display, to: S) -> Result<S::Ok, S::Error> {
    to.collect_str(value)
}

fn read_name<'de, D: Deserializer<'de>, T: FromStr<Err: Display>>(from: D) -> Result<T, D::Error> {
    String::deserialize(from)?.parse().map_err(serde::de::Error::custom)
}

fn write_names<S: Serializer>(units: &[Unit], to: S) -> Result<S::Ok, S::Error> {
    to.collect_str(&list(units))
}

fn read_names<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<Unit>, D::Error> {
    String::deserialize(from)?
        .split(',')
        .map(str::parse)
        .collect::<Result<_>>()
        .map_err(serde::de::Error::custom)
}
