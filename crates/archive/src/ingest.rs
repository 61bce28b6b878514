use std::{
    ops::{Range, RangeInclusive},
    time::SystemTime,
};

use cohortkit_analytics::{Activity, Calendar, Date};
use cohortkit_core::{Error, Period, Result, Store, Unit};

use crate::{
    Archive,
    coverage::{date, day, periods},
};

/// How to load a log.
#[derive(Debug, Clone, Default)]
pub struct Ingest {
    /// The days that it covers, the last taken as finished. By default, those from its first event
    /// to its last. Events outside them are added to their periods, and cover nothing.
    pub covers: Option<RangeInclusive<Date>>,
    /// How many periods of a unit to keep, counting back from the newest. Older ones are dropped.
    pub keep: Vec<(Unit, usize)>,
    /// Whether it holds every event of the days that it covers, and is to replace the periods that
    /// lie within them. That mends those that have lost data.
    pub replace: bool,
}

impl Archive {
    /// Adds a log that was recorded in [`finest_calendar`](crate::Definition::finest_calendar), or
    /// with none, days on which nothing happened; then commits. Doing it again changes nothing,
    /// but mends an ingest that was cut off.
    pub fn ingest(&mut self, log: Option<&Activity>, ingest: &Ingest) -> Result<()> {
        let events = log.map(|log| day(log.earliest_event())..day(log.latest_event()) + 1);
        let declared = ingest.covers.as_ref().map(|days| day(*days.start())..day(*days.end()) + 1);
        let covered = declared.clone().or(events.clone()).filter(|days| !days.is_empty());
        let covered = covered
            .ok_or_else(|| Error::Invalid("an ingest must cover at least one day".into()))?;
        let steps = self.steps(log, ingest, &covered)?;

        let touched =
            events.iter().fold(covered.clone(), |a, b| a.start.min(b.start)..a.end.max(b.end));
        let (count, users) = log.map_or((0, 0), |log| (log.events(), log.users().len()));
        let name = format!(
            "{count} events of {users} users in days {:?}",
            events.unwrap_or(covered.clone())
        );
        self.change_coverage(|coverage| {
            _ = coverage.unfinished.insert(name.clone(), touched.clone())
        })?;
        let ids = log.map_or(Ok(Vec::new()), |log| self.store.resolve(log.users()))?;
        for Step { unit, recorded, cleared, horizon } in steps {
            // First, so that what is too old goes straight to the earlier sets.
            horizon.map_or(Ok(()), |index| self.store.drop_before(Period { unit, index }))?;
            self.store.clear(unit, cleared)?;
            for (key, users) in
                log.map(|log| log.in_unit(unit)).transpose()?.iter().flat_map(Activity::sets)
            {
                self.store.insert(
                    &key,
                    &Vec::from_iter(users.into_iter().map(|user| ids[user as usize])),
                )?;
            }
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

    /// Works out what to do in each unit, and so refuses a bad request before any write.
    fn steps(
        &self,
        log: Option<&Activity>,
        ingest: &Ingest,
        covered: &Range<i32>,
    ) -> Result<Vec<Step>> {
        let finest = self.definition.finest_calendar()?;
        let of = |calendar: &Calendar| {
            (calendar.zone().to_owned(), calendar.week_start(), calendar.unit())
        };
        if log.is_some_and(|log| of(log.calendar()) != of(&finest)) {
            return Err(Error::Invalid("the log was not recorded in the store's calendar".into()));
        }
        for (position, &(unit, kept)) in ingest.keep.iter().enumerate() {
            self.definition.calendar(unit)?;
            if kept == 0 || ingest.keep[..position].iter().any(|earlier| earlier.0 == unit) {
                return Err(Error::Invalid(format!(
                    "give one number of {unit}s to keep, and at least 1"
                )));
            }
        }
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
            let newest = self.store.recorded(unit)?.last().map(|period| period.index);
            let kept = ingest
                .keep
                .iter()
                .find(|keep| keep.0 == unit)
                .map(|keep| keep.1.min(1 << 30) as i32);
            let asked =
                kept.map(|kept| newest.unwrap_or(i32::MIN).max(recorded.end - 1) - kept + 1);
            if ingest.covers.is_none()
                && newest.is_some()
                && asked > newest
                && covered.end > today() + 2
            {
                return Err(Error::Invalid(format!(
                    "the last event is in the future, on {}, and keeping {unit}s up to it would drop every \
                     one that is stored: mend its time, or say which days the log covers",
                    date(covered.end - 1)
                )));
            }
            // Dropping again what was dropped finishes a drop that was cut off.
            let horizon = asked.max(self.store.horizon(unit)?.map(|period| period.index));
            Ok(Step { unit, recorded, cleared, horizon })
        };
        self.definition.units.iter().map(step).collect()
    }
}

/// An ingest's work in one unit, by the indexes of periods.
struct Step {
    unit: Unit,
    recorded: Range<i32>,
    cleared: Range<i32>,
    horizon: Option<i32>,
}

fn today() -> i32 {
    (SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() / 86_400) as i32
}
