//! Puts users in sets, and keeps the store's record true of them.

use std::{
    collections::BTreeMap,
    ops::{AddAssign, Range},
};

use cohortkit_core::{Ids, Period, Result, Store, Time, Unit};

use super::{
    Admission, Definition, Events, Extent, MAX_COLUMNS, Record,
    coverage::touched_periods,
    events::label,
    sets::{KnownLabels, Resolved, Sets},
    stream::Stream,
};
use crate::Calendar;

/// Writes events, and whole logs, to any store.
///
/// The events that one writer is given count as one log. Every call must be given the same store.
/// After an error any of the events may have been stored: writing them again is harmless.
#[derive(Debug)]
pub struct Writer {
    /// As the store had it when this last wrote.
    pub(super) record: Record,
    /// In hours if the store has them, and otherwise in days.
    pub(super) calendar: Calendar,
    stream: Stream,
    /// The store's event names and segment values, once they have been needed.
    labels: Option<KnownLabels>,
    /// Whether the time that it runs is covered, once the store is live.
    is_on_duty: bool,
}

/// What became of some events.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize)]
pub struct Written {
    /// How many were stored.
    pub events: u64,
    /// How many of their names and values were stored as [`OTHER`](crate::OTHER), because the store already had
    /// as many distinct ones as it may.
    pub other: u64,
}

impl AddAssign for Written {
    fn add_assign(&mut self, more: Self) {
        self.events += more.events;
        self.other += more.other;
    }
}

impl Writer {
    /// A writer of a store, which gets this definition when it is first written to. Fails if the
    /// store has another.
    pub fn new(store: &dyn Store, definition: &Definition) -> Result<Self> {
        let record = Record::read_or_new(store, definition)?;
        Ok(Self {
            calendar: record.definition.finest_calendar()?,
            stream: Stream::new(&record.coverage),
            labels: None,
            is_on_duty: false,
            record,
        })
    }

    /// Says that every event that happens while this runs will be sent to it, as to a server, so
    /// that it covers quiet times from now on. Otherwise that starts with its first live event.
    pub fn go_on_duty(&mut self) {
        self.is_on_duty = true;
    }

    /// The store's record, as of the last write.
    pub fn record(&self) -> &Record {
        &self.record
    }

    /// Which events the store takes, as of the last write.
    pub fn admission(&self) -> Result<Admission> {
        Admission::of(&self.record)
    }

    /// Stores batches that have passed its [`admission`](Self::admission), in one commit.
    ///
    /// A writer that knows the time gives it as `now`, and calls this at least every minute, with
    /// no batches if need be, so that the time that it runs is covered.
    pub fn write(
        &mut self,
        store: &mut dyn Store,
        batches: &[&Events],
        now: Option<Time>,
    ) -> Result<Vec<Written>> {
        self.refresh(store)?;
        let definition = self.grown_definition(batches);
        let periods = batches.iter().map(|events| self.calendar.indexes(&events.times));
        let periods: Vec<Vec<i32>> = periods.collect::<Result<_>>()?;
        let written = self.insert(store, batches, &periods, &definition)?;

        let mut rows = BTreeMap::<i32, u64>::new();
        for run in periods.iter().flat_map(|periods| periods.chunk_by(|a, b| a == b)) {
            *rows.entry(run[0]).or_default() += run.len() as u64;
        }
        let news = self.observe(&rows, now)?;
        self.commit(store, &definition, &news)?;
        Ok(written)
    }

    /// Declares that this writer was running at a time, and since its other events and declared
    /// times, though nothing may have happened.
    pub fn cover(&mut self, store: &mut dyn Store, time: Time) -> Result<()> {
        self.refresh(store)?;
        let period = self.calendar.period(time)?;
        let day = self.calendar.day(time) as i32;
        self.admission()?.check_days(day..day + 1, None)?;
        self.stream.declare(day);
        if period.unit == Unit::Hour {
            self.stream.hours.insert(period.index);
        }
        let news = self.observe(&BTreeMap::new(), None)?;
        self.commit(store, &self.record.definition.clone(), &news)
    }

    /// Reads the record again, since other writers share it.
    pub(super) fn refresh(&mut self, store: &dyn Store) -> Result<()> {
        let Some(record) = Record::read(store)? else { return Ok(()) };
        record.require(&self.record.definition)?;
        self.record = record;
        if !self.stream.is_current(&self.record.coverage) {
            self.stream = Stream::new(&self.record.coverage);
            self.labels = None;
        }
        Ok(())
    }

    /// The store's definition, with the names and columns that these events bring.
    fn grown_definition(&self, batches: &[&Events]) -> Definition {
        let mut definition = self.record.definition.clone();
        for (column, _) in batches.iter().flat_map(|events| events.rows.keys()).filter_map(label) {
            if column.is_none() || definition.segments.len() < MAX_COLUMNS {
                definition.keep(column);
            }
        }
        definition
    }

    /// Inserts batches, given the index of each event's period.
    fn insert(
        &mut self,
        store: &mut dyn Store,
        batches: &[&Events],
        periods: &[Vec<i32>],
        definition: &Definition,
    ) -> Result<Vec<Written>> {
        if batches.iter().all(|events| events.is_empty()) {
            return Ok(vec![Written::default(); batches.len()]);
        }
        store.expect_stream();
        let ids = match batches {
            [events] => store.resolve(&events.users)?,
            _ => store.resolve(&Ids::from_iter(batches.iter().flat_map(|it| it.users.iter())))?,
        };
        let known = match &mut self.labels {
            Some(known) => known,
            unread => unread.insert(KnownLabels::of(store)?),
        };
        let mut later_ids = &ids[..];
        let mut sets = Sets::default();
        let mut written = Vec::new();
        for (events, periods) in batches.iter().zip(periods) {
            let ids = later_ids.split_off(..events.len()).unwrap_or_default();
            written.push(sets.add(&Resolved { events, ids, periods }, definition, known));
        }
        sets.insert(store, definition, &self.calendar)?;
        Ok(written)
    }

    /// Tells the stream of the time, and of the number of new events in each period.
    fn observe(&mut self, rows: &BTreeMap<i32, u64>, now: Option<Time>) -> Result<News> {
        let calendar = &self.calendar;
        let day_of = |index: i32| calendar.days_of_periods(index..index + 1).start;
        // For a writer with no clock, every event is in the past.
        let today = now.map_or(i32::MAX, |now| calendar.day(now) as i32);
        let first_live_period = rows.keys().copied().find(|&index| day_of(index) >= today);
        let was_live_since = self.record.coverage.live_since.filter(|_| now.is_some());
        let live_since = was_live_since.or(first_live_period.map(|_| today));
        self.is_on_duty |= first_live_period.is_some();

        let mut past_days = Vec::new();
        for (&index, &count) in rows {
            let day = day_of(index);
            past_days.extend((day < today).then_some(day));
            if day >= live_since.unwrap_or(today) {
                self.stream.add_live_rows(today, count);
                continue;
            }
            self.stream.history.add(day, count);
            self.stream.hours.extend((calendar.unit() == Unit::Hour).then_some(index));
        }

        let mut running = None;
        if let Some(now) = now.filter(|_| self.is_on_duty && live_since.is_some()) {
            let ends_a_period = |seconds: &Range<i64>| {
                touched_periods(calendar, seconds).is_ok_and(|periods| periods.len() > 1)
            };
            if let Some(seconds) = self.stream.run(now.seconds(), ends_a_period) {
                let mut periods = touched_periods(calendar, &seconds)?;
                // The events that make a store live may be from earlier hours of its first day.
                if let (None, Some(first)) = (was_live_since, first_live_period) {
                    periods.start = periods.start.min(first);
                }
                running = Some((seconds, periods));
            }
        }
        Ok(News { claim: self.stream.claim(live_since), live_since, past_days, running })
    }

    /// Brings the record up to date, if that changes it, and commits.
    fn commit(
        &mut self,
        store: &mut dyn Store,
        definition: &Definition,
        news: &News,
    ) -> Result<()> {
        let Self { record, calendar, stream, .. } = self;
        // Periods are recorded before the record shows them, so that no reader finds them missing.
        let mut claimed = None;
        if let Some(Extent { days, .. }) = &news.claim {
            let hours = hours_within(calendar, days, stream.hours.iter().copied())?;
            claimed = Some((days.clone(), hours.clone()));
            if claimed != stream.claimed {
                record_days(store, definition, days.clone(), hours)?;
            }
        }
        if let Some((_, periods)) = &news.running {
            let days = calendar.days_of_periods(periods.clone());
            record_days(store, definition, days, periods.clone())?;
        }

        let change = |record: &mut Record| {
            record.grow_to(definition);
            let coverage = &mut record.coverage;
            coverage.live_since = coverage.live_since.or(news.live_since);
            coverage.uncovered.extend(news.past_days.iter().map(|&day| day..day + 1));
            if coverage.claim(stream.id) != news.claim.as_ref() {
                coverage.set_claim(stream.id, news.claim.as_ref());
                coverage.uncovered.extend(stream.history.iter().map(|(day, _)| day..day + 1));
            }
            let seconds = news.running.as_ref().map(|(seconds, _)| seconds.clone());
            seconds.map_or(Ok(()), |seconds| coverage.add_running(seconds, calendar))
        };
        let mut expected = record.clone();
        change(&mut expected)?;
        expected.coverage.tidy();
        if expected != *record || record.has_unsaved_losses {
            record.update(store, change)?;
        }
        store.commit()?;
        stream.claimed = claimed;
        Ok(())
    }
}

/// What one write shows about coverage.
struct News {
    claim: Option<Extent>,
    live_since: Option<i32>,
    /// The days before today that it has events of.
    past_days: Vec<i32>,
    /// The seconds that the writer has run since it last said, and the indexes of their periods.
    running: Option<(Range<i64>, Range<i32>)>,
}

/// From the first to the last of some ascending hours that fall within these days.
pub(super) fn hours_within(
    calendar: &Calendar,
    days: &Range<i32>,
    hours: impl DoubleEndedIterator<Item = i32>,
) -> Result<Range<i32>> {
    let all = calendar.periods_of_days(days.clone())?;
    let mut hours = hours.filter(|hour| all.contains(hour));
    let Some(first) = hours.next() else { return Ok(0..0) };
    Ok(first..hours.next_back().unwrap_or(first) + 1)
}

/// Records the periods that have any of these days, or if they are hours, these.
pub(super) fn record_days(
    store: &mut dyn Store,
    definition: &Definition,
    days: Range<i32>,
    hours: Range<i32>,
) -> Result<()> {
    for &unit in &definition.units {
        let mut indexes = match unit {
            Unit::Hour => hours.clone(),
            _ => definition.calendar(unit)?.periods_of_days(days.clone())?,
        };
        indexes.try_for_each(|index| store.record(Period { unit, index }))?;
    }
    Ok(())
}
