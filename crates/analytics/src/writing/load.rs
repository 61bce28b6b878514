//! Writes a whole log. Its days read as missing from before the first set is written until after
//! the last, so a load that is cut off at any step leaves no smaller number.

use std::ops::{Range, RangeInclusive};

use cohortkit_core::{Error, Period, Result, Store, Time, Unit};
use jiff::civil::Date;

use super::{
    Coverage, Extent, Writer,
    admission::check_span,
    date, days, hull, overlap,
    record::periods_shown,
    spell,
    witnesses::Witnesses,
    writer::{hours_within, record_days},
};
use crate::{Activity, Calendar, subjects::ACTIVE};

/// A log that is this many days from all that a store has, which is ten years, must be declared.
const FAR: i32 = 3653;

/// How to load a log.
#[derive(Debug, Clone, Default)]
pub struct Ingest {
    /// The days that it covers, the last taken as finished. By default, those of its bulk. Events
    /// outside them are stored, and cover nothing.
    pub covers: Option<RangeInclusive<Date>>,
    /// How many periods of a unit to keep, counting back from the newest that is not in the future.
    pub keep: Vec<(Unit, usize)>,
    /// Whether it holds every event of the days that it covers, and is to replace what the store
    /// has of them. That mends those that have lost data.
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

/// A load that has been checked, and of which nothing has been written.
#[derive(Debug)]
pub struct Load<'a> {
    log: Option<&'a Activity>,
    extent: Extent,
    is_declared: bool,
    /// The hours to record, if the store keeps hours.
    hours: Range<i32>,
    /// The day of the log's earliest signup, if that is before its days.
    signups_from: Option<i32>,
    /// The first period to keep in each unit that drops any.
    horizons: Vec<Period>,
    today: i32,
}

impl Load<'_> {
    /// The days that it covers, without any thin end.
    pub fn days(&self) -> Range<i32> {
        self.extent.bulk.clone()
    }
}

/// What a load did.
#[derive(Debug, Clone)]
pub struct Loaded {
    /// The store's id for each of the log's users.
    pub ids: Vec<u64>,
    /// The days that the log was taken to cover.
    pub covered: Range<i32>,
    /// How many of its events are dated outside those. They are stored, and cover nothing.
    pub stragglers: u64,
}

impl Writer {
    /// Works out how to load a log that was recorded in the store's
    /// [`finest_calendar`](super::Definition::finest_calendar), or with none, days on which nothing
    /// happened. `now` only serves to refuse what must be a mistake.
    pub fn plan<'a>(
        &mut self,
        store: &dyn Store,
        log: Option<&'a Activity>,
        ingest: &Ingest,
        now: Time,
    ) -> Result<Load<'a>> {
        self.refresh(store)?;
        log.map_or(Ok(()), |log| self.check_recording(store, log))?;
        check_keep(&ingest.keep)?;
        let tomorrow = self.calendar.day(now) as i32 + 1;
        let declared = ingest.covers.as_ref().map(days).filter(|days| !days.is_empty());
        let extent = match (declared.clone(), log) {
            (Some(days), _) => declared_extent(days, log, tomorrow)?,
            (None, Some(log)) if ingest.covers.is_none() => {
                self.own_extent(log, ingest, tomorrow)?
            }
            _ => return Err(Error::Invalid("an ingest must cover at least one day".into())),
        };
        check_span(self.record.coverage.span().into_iter().fold(extent.days.clone(), hull))?;

        let busy_hours = log.into_iter().flat_map(busy_periods);
        let mut hours = hours_within(&self.calendar, &extent.days, busy_hours)?;
        if let Some(days) = declared {
            let declared_hours = self.calendar.periods_of_days(days)?;
            hours = if hours.is_empty() { declared_hours } else { hull(declared_hours, hours) };
        }
        let first_signup = log.and_then(Activity::first_signup).filter(|it| it.index < hours.start);
        hours.start = first_signup.map_or(hours.start, |period| period.index);
        let signups_from = first_signup.map(|it| self.calendar.day(self.calendar.start(it)) as i32);

        let is_declared = ingest.covers.is_some();
        let today = tomorrow - 1;
        let horizons = Vec::new();
        let mut load = Load { log, extent, is_declared, hours, signups_from, horizons, today };
        for &(unit, kept) in &ingest.keep {
            let horizon = self.horizon(store, &load, unit, kept, tomorrow)?;
            load.horizons.extend(horizon);
        }
        Ok(load)
    }

    /// Fails unless a log was recorded in the store's calendar, with every user that it keeps.
    fn check_recording(&self, store: &dyn Store, log: &Activity) -> Result<()> {
        log.check_suits(store.capabilities())?;
        let of = |calendar: &Calendar| {
            (calendar.zone().to_owned(), calendar.week_start(), calendar.unit())
        };
        if of(log.calendar()) != of(&self.calendar) {
            return Err(Error::Invalid("the log was not recorded in the store's calendar".into()));
        }
        Ok(())
    }

    /// What a log covers when nobody says.
    fn own_extent(&self, log: &Activity, ingest: &Ingest, tomorrow: i32) -> Result<Extent> {
        let events = days(&(log.earliest_event()..=log.latest_event()));
        let extent = match log.rows_by_day.extent() {
            Some(extent) if !ingest.has_whole_periods => extent,
            _ => {
                let definition = &self.record.definition;
                let shortest = definition.calendar(definition.units[0])?;
                let whole = shortest.days_of_periods(shortest.periods_of_days(events.clone())?);
                Extent::firm(events.start..whole.end)
            }
        };
        let is_far = |span: Range<i32>| {
            extent.days.end + FAR < span.start || span.end + FAR < extent.days.start
        };
        let doubt = match self.record.coverage.span() {
            _ if extent.bulk.start > tomorrow => "in the future",
            Some(span) if is_far(span.clone()) => "over ten years from the store's days",
            _ => return Ok(extent),
        };
        let days = spell(&extent.days);
        Err(Error::Invalid(format!(
            "the log's days, {days}, are {doubt}: if that is no mistake, say so with --covers {days}"
        )))
    }

    /// The first period to keep in a unit, if keeping this many drops any.
    fn horizon(
        &self,
        store: &dyn Store,
        load: &Load,
        unit: Unit,
        kept: usize,
        tomorrow: i32,
    ) -> Result<Option<Period>> {
        let calendar = self.record.definition.calendar(unit)?;
        let own = match unit {
            Unit::Hour => load.hours.clone(),
            _ => calendar.periods_of_days(load.recorded_days())?,
        };
        let stored = self.record.coverage.shown().map(|days| periods_shown(store, &calendar, days));
        let all = stored.transpose()?.into_iter().fold(own.clone(), hull);
        // Were days in the future to be counted back from, every real period would be dropped.
        let latest_end = calendar.periods_of_days(tomorrow..tomorrow + 1)?.end;
        let end = [all.end, own.end].into_iter().find(|&end| end <= latest_end);
        let first_kept = end.map(|end| end - kept.min(1 << 30) as i32);
        // With nothing older, a horizon would only make the periods before the first read as missing.
        Ok(first_kept.filter(|&index| index > all.start).map(|index| Period { unit, index }))
    }

    /// Writes what was planned, without committing it. Doing it again changes nothing, but mends a
    /// load that was cut off, as does loading any log that holds that one.
    pub fn load(&mut self, store: &mut dyn Store, load: &Load) -> Result<Loaded> {
        let witnesses = load.log.map(Witnesses::of).unwrap_or_default();
        let name = format!("{} in days {:?}", witnesses.name(), load.extent.days);
        let event_days = load.log.into_iter().flat_map(|log| log.rows_by_day.iter());
        let event_days = Vec::from_iter(event_days.map(|(day, _)| day..day + 1));
        self.record.update(store, |record| {
            load.log.into_iter().for_each(|log| record.add_columns_of(log));
            let coverage = &mut record.coverage;
            let span = coverage.span().unwrap_or_default();
            let shown = event_days.iter().filter(|days| span.contains(&days.start)).cloned();
            let touched = shown.fold(load.extent.days.clone(), hull);
            coverage.unfinished.insert(name.clone(), touched);
            coverage.witnesses.insert(name.clone(), witnesses.clone());
            coverage.uncovered.extend(event_days.iter().cloned());
            record.is_fixed |= load.log.is_some();
            Ok(())
        })?;

        let ids = self.insert_log(store, load)?;
        record_days(store, &self.record.definition, load.recorded_days(), load.hours.clone())?;
        self.record.update(store, |record| {
            load.finish(&mut record.coverage);
            record.coverage.unfinished.remove(&name);
            Ok(())
        })?;

        let covered = overlap(&load.extent.days, &self.record.coverage.run_with(load.days().start));
        let inside = load.log.map_or(0, |log| log.rows_by_day.rows_in(covered.clone()));
        let stragglers = load.log.map_or(0, |log| log.rows_by_day.total() - inside);
        Ok(Loaded { ids, covered, stragglers })
    }

    /// Adds the log's sets in every unit, and gives the store's id for each of its users.
    fn insert_log(&self, store: &mut dyn Store, load: &Load) -> Result<Vec<u64>> {
        let ids = load.log.map_or(Ok(Vec::new()), |log| store.resolve(log.users()))?;
        for &unit in &self.record.definition.units {
            // Dropping comes first, so that what is too old goes straight to the earlier sets.
            // Dropping again what was dropped finishes a drop that was cut off.
            let asked = load.horizons.iter().copied().find(|horizon| horizon.unit == unit);
            if let Some(horizon) = asked.max(store.horizon(unit)?) {
                store.drop_before(horizon)?;
            }
            if let Some(log) = load.log {
                log.in_unit(unit)?.insert_into(store, &ids)?;
            }
        }
        Ok(ids)
    }
}

impl Load<'_> {
    /// The days whose periods it records. Cohorts from before the log began are shown too.
    fn recorded_days(&self) -> Range<i32> {
        let days = &self.extent.days;
        self.signups_from.map_or(days.start, |day| day.min(days.start))..days.end
    }

    /// Takes the days that it covers to be whole again, and those that only had stragglers like its
    /// own. A log of today may be just the latest part of it, so only `covers` mends today.
    fn mend_rollback(&self, coverage: &mut Coverage) {
        let end = if self.is_declared { i32::MAX } else { self.today };
        let firm = coverage.firm();
        let event_days = self.log.into_iter().flat_map(|log| log.rows_by_day.iter());
        for (day, _) in event_days.filter(|(day, _)| !firm.contains(day) && *day != self.today) {
            coverage.mend(day..day + 1);
        }
        coverage.mend(overlap(&self.days(), &(i32::MIN..end)));
    }

    /// Covers its days, and ends every interrupted load that it has made good.
    fn finish(&self, coverage: &mut Coverage) {
        self.mend_rollback(coverage);
        coverage.add(&self.extent);
        if self.is_declared {
            coverage.declared.insert(self.days());
        }
        coverage.signups_from = coverage.signups_from.into_iter().chain(self.signups_from).min();

        let Some(log) = self.log else { return };
        // A thin end counts only where it is the store's own, and not another log's day.
        let firm = coverage.firm();
        let thin = firm.gaps(&self.extent.days);
        for days in Vec::from_iter(thin.chain([self.days()])) {
            coverage.note_columns_of(log, &days);
        }
        let reached = hull(days(&(log.earliest_event()..=log.latest_event())), self.days());
        coverage.unfinished.retain(|name, days| match coverage.witnesses.get(name) {
            Some(witnesses) if witnesses.has_rows() => !witnesses.are_in(log),
            // An earlier release kept no witnesses, and a load of no log has none.
            _ => overlap(days, &reached) != *days,
        });
    }
}

/// What is covered when these days are declared.
fn declared_extent(days: Range<i32>, log: Option<&Activity>, tomorrow: i32) -> Result<Extent> {
    let own = log.and_then(|log| log.rows_by_day.extent());
    if let Some((log, own)) = log.zip(own.as_ref())
        && log.rows_by_day.rows_in(days.clone()) == 0
    {
        return Err(Error::Invalid(format!(
            "the log has no event in {} (--covers): its days are {}. If nothing happened then, \
             give --covers with no log",
            spell(&days),
            spell(&own.days)
        )));
    }
    let known_end = own.as_ref().map_or(i32::MIN, |own| own.days.end).max(tomorrow + 1);
    if days.end > known_end {
        return Err(Error::Invalid(format!(
            "{} (--covers) is in the future: today is {}",
            date(days.end - 1),
            date(tomorrow - 1)
        )));
    }
    // If the log goes on in earnest, the day after those that were declared is running.
    let goes_on = own.is_some_and(|own| own.bulk.contains(&days.end));
    Ok(Extent { days: days.start..days.end + i32::from(goes_on), bulk: days })
}

/// The indexes of the periods in which a log has events, ascending.
fn busy_periods(log: &Activity) -> impl DoubleEndedIterator<Item = i32> {
    let positions = 0..log.timeline.periods().len();
    positions.filter(|&at| !log.set(at, ACTIVE).is_empty()).map(|at| log.timeline.period(at).index)
}
