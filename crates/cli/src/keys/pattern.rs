//! Patterns of key names, such as `active:{period}` and `country:{value}:{period}`.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use cohortkit_analytics::Calendar;
use cohortkit_backends::Redis;
use cohortkit_core::{Period, Unit};

use crate::console;

const PERIOD: &str = "{period}";
const VALUE: &str = "{value}";

/// Literal text around one or two placeholders.
#[derive(Clone)]
pub struct Pattern {
    /// The pattern as it was given.
    text: String,
    /// The text before the first placeholder.
    before: String,
    placeholders: Placeholders,
    /// The text after the last.
    after: String,
}

#[derive(Clone)]
enum Placeholders {
    Period,
    Value,
    ValueThenPeriod { separator: String },
    PeriodThenValue { separator: String },
}

/// A key that a pattern matches.
#[derive(Clone)]
pub struct FoundKey {
    pub name: String,
    /// What stands for `{value}`. It is empty if the pattern has none.
    pub value: String,
    /// `None` if the pattern has no `{period}`, or what stands for it cannot be read.
    period: Option<Period>,
}

/// Keys whose periods all have one unit.
pub type KeysByPeriod = BTreeMap<Period, Vec<FoundKey>>;

impl Pattern {
    /// Parses a pattern that has one key for each period.
    pub fn of_periods(text: &str) -> Result<Self> {
        let Some((before, after)) = text.split_once(PERIOD) else {
            bail!("the pattern must have {PERIOD} in it");
        };
        Ok(Self::new(text, before, Placeholders::Period, after))
    }

    /// Parses a pattern that has one key for each value, or for each value and period.
    pub fn of_values(text: &str) -> Result<Self> {
        if text.matches(VALUE).count() > 1 || text.matches(PERIOD).count() > 1 {
            bail!("the pattern may have {VALUE} and {PERIOD} only once each");
        }
        let Some((before, after)) = text.split_once(VALUE) else {
            bail!("the pattern must have {VALUE} in it");
        };
        Ok(match (before.split_once(PERIOD), after.split_once(PERIOD)) {
            (Some((_, "")), _) | (_, Some(("", _))) => {
                bail!("the pattern needs some text between {VALUE} and {PERIOD}")
            }
            (Some((before, separator)), _) => {
                let placeholders = Placeholders::PeriodThenValue { separator: separator.into() };
                Self::new(text, before, placeholders, after)
            }
            (_, Some((separator, after))) => {
                let placeholders = Placeholders::ValueThenPeriod { separator: separator.into() };
                Self::new(text, before, placeholders, after)
            }
            (None, None) => Self::new(text, before, Placeholders::Value, after),
        })
    }

    fn new(text: &str, before: &str, placeholders: Placeholders, after: &str) -> Self {
        Self { text: text.into(), before: before.into(), placeholders, after: after.into() }
    }

    pub fn has_period(&self) -> bool {
        !matches!(self.placeholders, Placeholders::Value)
    }

    /// The names of the keys that match, without any whose period cannot be read.
    pub fn key_names(&self, redis: &Redis, calendar: &Calendar) -> Result<Vec<String>> {
        let keys = self.scan(redis, calendar)?.into_iter();
        let usable = keys.filter(|key| key.period.is_some() || !self.has_period());
        Ok(usable.map(|key| key.name).collect())
    }

    /// The keys that match. Fails if there are none.
    pub fn find(&self, redis: &Redis, calendar: &Calendar) -> Result<Vec<FoundKey>> {
        let keys = self.scan(redis, calendar)?;
        if keys.is_empty() {
            bail!("no key matches {:?}", self.text);
        }
        Ok(keys)
    }

    /// The keys of the longest unit that the `wanted` ones can be made of. Fails if there are none.
    pub fn find_by_period(
        &self,
        redis: &Redis,
        calendar: &Calendar,
        wanted: &[Unit],
    ) -> Result<KeysByPeriod> {
        let mut found = group_by_period(self.find(redis, calendar)?)?;
        if let [unit @ (Unit::Week | Unit::Month)] = *wanted {
            found = named_by_first_days(&found, &calendar.in_unit(unit)).unwrap_or(found);
        }
        let serves = |unit: &Unit| {
            wanted.iter().all(|wanted| unit == wanted || (unit < wanted && *unit <= Unit::Day))
        };
        let units = || found.keys().map(|period| period.unit);
        match (units().filter(serves).max(), units().next()) {
            (Some(unit), _) => found.retain(|period, _| period.unit == unit),
            (None, Some(unit)) => bail!("the keys are of {unit}s: give --period {unit}"),
            (None, None) => {}
        }
        Ok(found)
    }

    fn scan(&self, redis: &Redis, calendar: &Calendar) -> Result<Vec<FoundKey>> {
        let mut keys = Vec::new();
        for (name, middle) in redis.keys_between(&self.before, &self.after)? {
            let readings = self.readings(&middle);
            let parsed =
                readings.iter().map(|&(value, label)| (value, calendar.parse_label(label)));
            // A key that has no readable period is kept, so that it can be reported.
            let best = parsed.min_by_key(|(_, period)| period.is_none());
            keys.extend(best.map(|(value, period)| FoundKey { name, value: value.into(), period }));
        }
        Ok(keys)
    }

    /// Every way to split the middle of a key into a value and a period's label. The separator may
    /// also occur within either, so the longest label comes first.
    fn readings<'a>(&self, middle: &'a str) -> Vec<(&'a str, &'a str)> {
        let splits = |separator: &str| -> Vec<(&'a str, &'a str)> {
            let split = |(at, _)| (&middle[..at], &middle[at + separator.len()..]);
            middle.match_indices(separator).map(split).collect()
        };
        match &self.placeholders {
            Placeholders::Period => vec![("", middle)],
            Placeholders::Value => vec![(middle, "")],
            Placeholders::ValueThenPeriod { separator } => splits(separator),
            Placeholders::PeriodThenValue { separator } => {
                splits(separator).into_iter().rev().map(|(label, value)| (value, label)).collect()
            }
        }
    }
}

/// Groups keys by their periods, and reports any that have none. Fails if that is all of them.
fn group_by_period(keys: Vec<FoundKey>) -> Result<KeysByPeriod> {
    let mut found = KeysByPeriod::new();
    let mut unread = Vec::new();
    for key in keys {
        match key.period {
            Some(period) => found.entry(period).or_default().push(key),
            None => unread.push(key.name),
        }
    }
    match unread.first() {
        Some(example) if found.is_empty() => bail!(
            "cannot read the period in a key such as {example:?}: expected one like 2026-06-01T09, \
             2026-06-01, 20260601, 2026-06, or with weeks from Monday, 2026-W23"
        ),
        Some(example) => console::notice(format_args!(
            "note: keys left out for naming no period, such as {example:?}: {}",
            unread.len()
        )),
        None => {}
    }
    Ok(found)
}

/// The keys as weeks or months of the calendar, if every one is named by the first day of one.
fn named_by_first_days(found: &KeysByPeriod, calendar: &Calendar) -> Option<KeysByPeriod> {
    let mut renamed = KeysByPeriod::new();
    for (&day, keys) in found {
        let longer = calendar.period(calendar.start(day)).ok()?;
        if day.unit != Unit::Day || calendar.start(longer) != calendar.start(day) {
            return None;
        }
        renamed.insert(longer, keys.clone());
    }
    Some(renamed)
}
