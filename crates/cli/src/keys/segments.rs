//! Segment columns whose values are in keys: one for each value, or for each value and period.

use std::{collections::HashMap, str::FromStr};

use anyhow::{Context, Result, bail};
use cohortkit_analytics::Calendar;
use cohortkit_backends::Redis;
use cohortkit_core::{Id, Ids, Labels, Period, Unit};

use super::pattern::{FoundKey, KeysByPeriod, Pattern};

/// One `--segment-keys COLUMN=PATTERN`.
#[derive(Clone)]
pub struct SegmentKeys {
    pub column: String,
    pub pattern: Pattern,
}

impl FromStr for SegmentKeys {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let (column, pattern) = text
            .split_once('=')
            .filter(|(column, _)| !column.trim().is_empty())
            .context("expected a column and a pattern, such as 'country=country:{value}'")?;
        Ok(Self { column: column.trim().into(), pattern: Pattern::of_values(pattern)? })
    }
}

/// A column's keys, and which users have which values in the period that was last loaded.
pub struct SegmentColumn {
    name: String,
    calendar: Calendar,
    /// The keys that hold in every period. A column has either these or `by_period`.
    timeless: Vec<FoundKey>,
    by_period: KeysByPeriod,
    /// The keys whose members are in `memberships`.
    loaded: Vec<FoundKey>,
    memberships: Memberships,
}

impl SegmentColumn {
    /// Finds a column's keys, for periods of these units.
    pub fn find(
        keys: &SegmentKeys,
        redis: &Redis,
        calendar: &Calendar,
        units: &[Unit],
    ) -> Result<Self> {
        let mut column = Self {
            name: keys.column.clone(),
            calendar: calendar.clone(),
            timeless: Vec::new(),
            by_period: KeysByPeriod::new(),
            loaded: Vec::new(),
            memberships: Memberships::default(),
        };
        if keys.pattern.has_period() {
            column.by_period = keys.pattern.find_by_period(redis, calendar, units)?;
        } else {
            column.timeless = keys.pattern.find(redis, calendar)?;
        }
        Ok(column)
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Fails if one of these periods has no key at all, since its keys may have expired.
    pub fn refuse_gaps(&self, periods: impl Iterator<Item = Period>) -> Result<()> {
        for period in periods {
            if self.keys_in(period)?.is_empty() {
                bail!(
                    "there is no key for {}: it may have expired. If nobody had a value, pass --allow-gaps",
                    self.calendar.label(period)
                );
            }
        }
        Ok(())
    }

    /// Reads the keys that hold in a period, unless they were the last to be read.
    pub fn load(&mut self, redis: &Redis, period: Period) -> Result<()> {
        let keys = self.keys_in(period)?;
        if keys.iter().map(|key| &key.name).eq(self.loaded.iter().map(|key| &key.name)) {
            return Ok(());
        }
        self.memberships = Memberships::default();
        for (position, key) in keys.iter().enumerate() {
            redis.read_members(&key.name, |users| {
                users.iter().for_each(|user| self.memberships.add(user, position));
                Ok(())
            })?;
        }
        self.loaded = keys;
        Ok(())
    }

    /// How many of the loaded keys have this user.
    pub fn count_values(&self, user: Id) -> usize {
        self.memberships.keys_of(user).count()
    }

    /// Each user's `nth` value. A user who has fewer gets their last again, and one who is in no key
    /// gets a blank, as they would in a log.
    pub fn labels(&self, users: &Ids, nth: usize) -> Labels {
        let label = |user| match self.memberships.keys_of(user).take(nth + 1).last() {
            Some(position) => self.loaded[position].value.as_str(),
            None => "",
        };
        users.iter().map(label).collect()
    }

    /// The keys whose periods overlap this one, which may be of another unit.
    fn keys_in(&self, period: Period) -> Result<Vec<FoundKey>> {
        let mut keys = self.timeless.clone();
        let Some(own_unit) = self.by_period.keys().next().map(|own| own.unit) else {
            return Ok(keys);
        };
        let own_calendar = self.calendar.in_unit(own_unit);
        let next = Period { index: period.index + 1, ..period };
        let first = own_calendar.period(self.calendar.start(period))?;
        let end = own_calendar.period(self.calendar.start(next))?;
        // The range is empty if both starts fall within one longer period of the keys.
        let end = end.max(Period { index: first.index + 1, ..first });
        keys.extend(self.by_period.range(first..end).flat_map(|(_, keys)| keys).cloned());
        Ok(keys)
    }
}

/// Which keys, by their positions, each user is in.
///
/// Most users are in one key, which then costs no allocation. Users are held by their 64-bit
/// fingerprints, which are the ids themselves if those are integers.
#[derive(Default)]
struct Memberships {
    first: HashMap<u64, usize>,
    others: HashMap<u64, Vec<usize>>,
}

impl Memberships {
    /// Adding a user to a key again changes nothing, since `SSCAN` may repeat a member.
    fn add(&mut self, user: Id, key: usize) {
        let user = user.fingerprint();
        if *self.first.entry(user).or_insert(key) != key {
            let others = self.others.entry(user).or_default();
            if !others.contains(&key) {
                others.push(key);
            }
        }
    }

    fn keys_of(&self, user: Id) -> impl Iterator<Item = usize> + use<'_> {
        let user = user.fingerprint();
        let others = self.others.get(&user).into_iter().flatten();
        self.first.get(&user).into_iter().chain(others).copied()
    }
}
