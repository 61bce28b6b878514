use std::{
    ops::{Range, RangeInclusive},
    time::SystemTime,
};

use cohortkit_analytics::{Activity, Calendar, Date};
use cohortkit_core::{Error, Key, Period, Result, Store, Unit, hash_id};

use crate::{
    Archive,
    coverage::{day, periods},
};

/// How to load a log.
#[derive(Debug, Clone, Default)]
pub struct Ingest {
    /// The days that it covers, the last taken as finished. By default, those from its first event
    /// to its last. Events outside them are stored, and their days are missing until covered.
    pub covers: Option<RangeInclusive<Date>>,
    /// How many periods of a unit to keep, counting back from the newest that is not in the future.
    pub keep: Vec<(Unit, usize)>,
    /// Whether it holds every event of the days that it covers, and is to replace the periods that
    /// lie within them. That mends those that have lost data.
    pub replace: bool,
    /// Whether its events stand for the whole of the store's shortest periods, which it then covers.
    pub has_whole_periods: bool,
}

/// Fails unless each unit in an [`Ingest::keep`] comes once, and keeps something.
pub fn check_keep(keep: &[(Unit, usize)]) -> Result<()> {
    for (position, &(unit, kept)) in keep.iter().enumerate() {
        if kept == 0 || keep[..position].iter().any(|earlier| earlier.0 == unit) {
            let cause = format!("give one number of {unit}s to keep, and at least 1");
            return Err(Error::Invalid(cause));
        }
    }
    Ok(())
}

impl Archive {
    /// Adds a log that was recorded in [`finest_calendar`](crate::Definition::finest_calendar), or
    /// with none, days on which nothing happened; then commits. Doing it again changes nothing,
    /// but mends an ingest that was cut off.
    pub fn ingest(&mut self, log: Option<&Activity>, ingest: &Ingest) -> Result<()> {
        let events = log.map(|log| day(log.earliest_event())..day(log.latest_event()) + 1);
        let declared = ingest.covers.as_ref().map(|days| day(*days.start())..day(*days.end()) + 1);
        let mut covered = declared.clone().or(events.clone()).filter(|days| !days.is_empty());
        if let (Some(days), true, None) = (&mut covered, ingest.has_whole_periods, &declared) {
            let calendar = self.definition.calendar(self.definition.units[0])?;
            let next =
                Period { unit: calendar.unit(), index: periods(&calendar, days.clone())?.end };
            days.end = day(calendar.date(calendar.start(next)));
        }
        let covered = covered
            .ok_or_else(|| Error::Invalid("an ingest must cover at least one day".into()))?;
        let steps = self.steps(log, ingest, &covered)?;

        let touched =
            events.iter().fold(covered.clone(), |a, b| a.start.min(b.start)..a.end.max(b.end));
        let name = format!(
            "{:016x} in days {:?}",
            log.map_or(0, fingerprint),
            events.unwrap_or(covered.clone())
        );
        self.change_coverage(|coverage| {
            coverage.unfinished.insert(name.clone(), touched.clone());
            coverage.reached = Some(coverage.span().unwrap_or(touched.clone()));
        })?;
        let ids = log.map_or(Ok(Vec::new()), |log| self.store.resolve(log.users()))?;
        for Step { unit, log, recorded, cleared, horizon } in steps {
            // First, so that what is too old goes straight to the earlier sets.
            horizon.map_or(Ok(()), |index| self.store.drop_before(Period { unit, index }))?;
            self.store.clear(unit, cleared)?;
            log.iter().try_for_each(|log| self.insert(log, &ids))?;
            recorded.into_iter().try_for_each(|index| self.store.record(Period { unit, index }))?;
        }
        self.change_coverage(|coverage| {
            let is_replaced = |days: &Range<i32>| {
                ingest.replace && covered.start <= days.start && days.end <= covered.end
            };
            coverage.unfinished.retain(|other, days| *other != name && !is_replaced(days));
            coverage.days.insert(covered.clone());
            coverage.finished = coverage.finished.max(declared.as_ref().map(|days| days.end - 1));
        })?;
        self.store.commit()
    }

    /// Adds a log's sets, given the store's id for each of its users.
    pub(crate) fn insert(&mut self, log: &Activity, ids: &[u64]) -> Result<()> {
        log.sets().try_for_each(|(key, users)| {
            self.store.insert(&key, &Vec::from_iter(users.iter().map(|&user| ids[user as usize])))
        })
    }

    /// Fails unless a log was recorded in the store's calendar, with every user that it keeps.
    pub(crate) fn check_recording(&self, log: &Activity) -> Result<()> {
        log.check_suits(self.store.capabilities())?;
        let of = |calendar: &Calendar| {
            (calendar.zone().to_owned(), calendar.week_start(), calendar.unit())
        };
        if of(log.calendar()) != of(&self.definition.finest_calendar()?) {
            return Err(Error::Invalid("the log was not recorded in the store's calendar".into()));
        }
        Ok(())
    }

    /// Works out what to do in each unit, and so refuses a bad request before any write.
    fn steps(
        &self,
        log: Option<&Activity>,
        ingest: &Ingest,
        covered: &Range<i32>,
    ) -> Result<Vec<Step>> {
        log.map_or(Ok(()), |log| self.check_recording(log))?;
        ingest.keep.iter().try_for_each(|keep| self.definition.calendar(keep.0).map(drop))?;
        check_keep(&ingest.keep)?;
        let before = self.coverage()?.span().unwrap_or(covered.clone());
        let step = |&unit: &Unit| {
            let calendar = self.definition.calendar(unit)?;
            let mut recorded = periods(&calendar, covered.clone())?;
            if let (Unit::Hour, Some(log), None) = (unit, log, &ingest.covers) {
                let hours = log.timeline().periods().map(|hour| hour.index);
                let (first, last) =
                    hours.fold((i32::MAX, i32::MIN), |(first, _), hour| (first.min(hour), hour));
                recorded = recorded.start.max(first)..last + 1;
            }
            // A period is replaced only if the store has none of its days from another log.
            let mut cleared = if ingest.replace { recorded.clone() } else { 0..0 };
            if before.start < covered.start {
                cleared.start =
                    cleared.start.max(periods(&calendar, before.start..covered.start)?.end);
            }
            if covered.end < before.end {
                cleared.end = cleared.end.min(periods(&calendar, covered.end..before.end)?.start);
            }
            let log = log.map(|log| log.in_unit(unit)).transpose()?;
            let kept = ingest
                .keep
                .iter()
                .find(|keep| keep.0 == unit)
                .map(|keep| keep.1.min(1 << 30) as i32);
            let newest =
                kept.map_or(Ok(None), |_| self.newest(&calendar, recorded.end - 1, log.as_ref()))?;
            let asked = newest.zip(kept).map(|(newest, kept)| newest - kept + 1);
            if let Some(log) = &log {
                // Cohorts from before the log began are shown, as is the day after it that is running.
                if log.has_signups() {
                    recorded.start = recorded.start.min(log.timeline().period(0).index);
                }
                if day(log.latest_event()) == covered.end {
                    recorded.end = log.timeline().indexes().end;
                }
            }
            // With nothing older, a horizon would only make the periods before the first read as missing.
            let oldest = periods(&calendar, before.clone())?.start.min(recorded.start);
            let oldest =
                log.as_ref().map_or(oldest, |log| oldest.min(log.timeline().period(0).index));
            let asked = asked.filter(|&horizon| horizon > oldest);
            // Dropping again what was dropped finishes a drop that was cut off.
            let horizon = asked.max(self.store.horizon(unit)?.map(|period| period.index));
            Ok(Step { unit, log, recorded, cleared, horizon })
        };
        self.definition.units.iter().map(step).collect()
    }

    /// The period to count back from, once one that ends with `last` is recorded. Were one mistaken
    /// time in the future to decide it, every real period would be dropped.
    fn newest(
        &self,
        calendar: &Calendar,
        last: i32,
        log: Option<&Activity>,
    ) -> Result<Option<i32>> {
        let (unit, now) = (calendar.unit(), calendar.period(SystemTime::now().into())?.index);
        let newest =
            self.store.recorded(unit)?.last().map_or(last, |period| period.index.max(last));
        if newest <= now + 1 {
            return Ok(Some(newest));
        }
        let keys = self
            .store
            .keys()?
            .into_iter()
            .chain(log.into_iter().flat_map(Activity::sets).map(|set| set.0));
        let used = keys
            .filter_map(|key| if let Key::Period(_, period) = key { Some(period) } else { None });
        Ok(used
            .filter(|period| period.unit == unit && period.index <= now)
            .map(|period| period.index)
            .max())
    }
}

/// An ingest's work in one unit, by the indexes of periods.
struct Step {
    unit: Unit,
    log: Option<Activity>,
    recorded: Range<i32>,
    cleared: Range<i32>,
    horizon: Option<i32>,
}

/// Tells one log from another, whatever the order of its rows.
fn fingerprint(log: &Activity) -> u64 {
    let users = log.users().iter().map(|user| hash_id(user.fingerprint()));
    users.fold(hash_id(log.events() ^ hash_id(log.memberships())), u64::wrapping_add)
}
