use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

use cohortkit_analytics::{Activity, Calendar, check_distinct};
use cohortkit_core::{Error, Id, Ids, Period, Result, Store, Subject, Time, Unit};
use rangemap::RangeSet;

use crate::{
    Archive,
    coverage::{date, day, periods},
};

/// How many days an event may be ahead of the clock, before an archive's first day, and in an
/// empty archive, before today.
const AHEAD: i32 = 1;
const BEFORE_FIRST: i32 = 366;
const BEFORE_TODAY: i32 = 3653;

/// The most bytes that a [`Feed`] takes in an id, an event's name or a segment's value.
pub const MAX_TEXT: usize = 1024;

/// Adds events to an archive as they come, in many small logs. Unlike an ingest, it makes nothing
/// read as missing while it writes.
///
/// An archive is *live* once it has been fed an event on the day that it happened. From then on a
/// feed covers the days on which it runs, and late events cover nothing. Until then, a feed's logs
/// are one history, which covers the days from its first to its last, but fills no earlier gap.
/// A history extends the archive back to its first event. A live one goes back only over days that
/// each have events, so that a straggler does not make the days after it read as 0.
pub struct Feed {
    archive: Archive,
    /// In hours if the archive has them, and otherwise in days.
    calendar: Calendar,
    subjects: BTreeSet<Subject>,
    /// The first period after the days that the archive had reached before this feed.
    frontier: i32,
    /// The periods of the history so far.
    history: Option<Range<i32>>,
}

impl Feed {
    /// A feed into an archive that was opened to write.
    pub fn new(archive: Archive) -> Result<Self> {
        let calendar = archive.definition.finest_calendar()?;
        let reached = archive.coverage()?.span().map(|days| periods(&calendar, days));
        let reached = reached.transpose()?.map_or(i32::MIN, |reached| reached.end);
        // Hours end with the last event's, which may be before its day does.
        let last = archive.store.recorded(calendar.unit())?.last().map(|last| last.index + 1);
        let (frontier, subjects) = (last.unwrap_or(reached), archive.store.subjects()?);
        Ok(Self {
            subjects: subjects.into_iter().collect(),
            archive,
            calendar,
            frontier,
            history: None,
        })
    }

    /// Stores logs that were recorded in [`finest_calendar`](crate::Definition::finest_calendar),
    /// in one commit, and says of each whether it was taken. One is refused whole if it has a stray
    /// time, overlong text, or too many new names or values.
    ///
    /// Call it with no logs every so often, to cover quiet periods. If it fails, any of the logs may
    /// have been stored in part: add them again, to a new feed.
    pub fn add(&mut self, logs: &[&Activity], now: Time) -> Result<Vec<Result<()>>> {
        let (coverage, today) = (self.archive.coverage()?, day(self.calendar.date(now)));
        let first_day = coverage.span().map(|days| days.start);
        let verdicts = Vec::from_iter(logs.iter().map(|log| self.admit(log, first_day, today)));
        let taken = logs.iter().zip(&verdicts).filter(|(_, verdict)| verdict.is_ok());
        let taken = Vec::from_iter(taken.map(|(log, _)| *log));
        self.insert(&taken)?;

        let present = self.calendar.period(now)?.index;
        let is_live = coverage.is_live || taken.iter().any(|log| day(log.latest_event()) >= today);
        let mut covered = RangeSet::from_iter(is_live.then_some(present..present + 1));
        let mut early = coverage.early.clone();
        if let Some(first_day) = first_day {
            for log in taken.iter().filter(|log| day(log.earliest_event()) < first_day) {
                match coverage.is_live {
                    true => early.extend(self.days_with_events(log)),
                    false => early.insert(day(log.earliest_event())..first_day),
                }
            }
            if let Some(start) = early.get(&(first_day - 1)).map(|run| run.start) {
                covered.insert(self.periods_before(start..first_day)?);
                early.remove(start..first_day);
            }
            early.remove(first_day..i32::MAX);
        }
        for events in taken.iter().map(|log| log.timeline().indexes()) {
            let new = events.start.max(self.frontier)..events.end.min(present + 1);
            if !coverage.is_live && !new.is_empty() {
                let old = self.history.take().unwrap_or(new.clone());
                let all = old.start.min(new.start)..old.end.max(new.end);
                covered.insert(self.history.insert(all).clone());
            }
        }

        self.record(&covered)?;
        let days = Vec::from_iter(covered.into_iter().map(|run| self.days(run)));
        let is_new = |days| coverage.days.gaps(days).next().is_some();
        if is_live != coverage.is_live || early != coverage.early || days.iter().any(is_new) {
            self.archive.change_coverage(|coverage| {
                coverage.days.extend(days.iter().cloned());
                coverage.is_live |= is_live;
                coverage.early.clone_from(&early);
            })?;
        }
        self.archive.store.commit().map(|()| verdicts)
    }

    fn admit(&mut self, log: &Activity, first_day: Option<i32>, today: i32) -> Result<()> {
        self.archive.check_recording(log)?;
        let (earliest, latest) = (log.earliest_event(), log.latest_event());
        if day(latest) > today + AHEAD {
            let cause = format!("an event on {latest} is in the future: today is {}", date(today));
            return Err(Error::Invalid(cause));
        }
        if day(earliest) < first_day.map_or(today - BEFORE_TODAY, |first| first - BEFORE_FIRST) {
            let age = first_day.map_or("ten years old".into(), |first| {
                format!("a year before the store's first day, {}", date(first))
            });
            return Err(Error::Invalid(format!(
                "an event on {earliest} is over {age}: if that is no mistake, load it with \
                 `cohortkit ingest`"
            )));
        }

        let subjects = log.catalog("").subjects;
        let new = Vec::from_iter(subjects.into_iter().filter(|it| !self.subjects.contains(it)));
        let is_overlong = |id| matches!(id, Id::Text(text) if text.len() > MAX_TEXT);
        if new.iter().filter_map(label).any(|(_, text)| text.len() > MAX_TEXT)
            || log.users().iter().any(is_overlong)
        {
            let cause = format!("an id, a name or a value is longer than {MAX_TEXT} bytes");
            return Err(Error::TooLarge(cause));
        }
        if !new.is_empty() {
            let mut counts = BTreeMap::<_, usize>::new();
            for (column, _) in self.subjects.iter().chain(&new).filter_map(label) {
                *counts.entry(column).or_default() += 1;
            }
            let mut grown = new.iter().filter_map(label);
            grown.try_for_each(|(column, _)| check_distinct(column, counts[&column]))?;
        }
        self.subjects.extend(new);
        Ok(())
    }

    fn insert(&mut self, logs: &[&Activity]) -> Result<()> {
        let users = Ids::from_iter(logs.iter().flat_map(|log| log.users().iter()));
        self.archive.store.expect_stream();
        let (ids, mut start) = (self.archive.store.resolve(&users)?, 0);
        for log in logs {
            for unit in self.archive.definition.units.clone() {
                self.archive.insert(&log.in_unit(unit)?, &ids[start..])?;
            }
            start += log.users().len();
        }
        Ok(())
    }

    fn days_with_events(&self, log: &Activity) -> Vec<Range<i32>> {
        let busy =
            log.timeline().indexes().zip(log.periods()).filter(|(_, it)| !it.active.is_empty());
        busy.map(|(index, _)| self.days(index..index + 1)).collect()
    }

    /// The periods from the start of some days that end where the archive begins.
    fn periods_before(&self, days: Range<i32>) -> Result<Range<i32>> {
        let recorded = self.archive.store.recorded(self.calendar.unit())?;
        let first = periods(&self.calendar, days.end..days.end + 1)?;
        // Hours begin with the first event's, and dropped periods are not recorded.
        let end = recorded.first().map_or(first.start, |it| it.index.clamp(first.start, first.end));
        Ok(periods(&self.calendar, days)?.start..end)
    }

    /// Records the periods, of every unit, that these runs touch. Only new ones cost a write.
    fn record(&mut self, covered: &RangeSet<i32>) -> Result<()> {
        for &unit in &self.archive.definition.units {
            let (calendar, recorded) =
                (self.calendar.in_unit(unit), self.archive.store.recorded(unit)?);
            for run in covered.iter().cloned() {
                let run =
                    if unit == Unit::Hour { run } else { periods(&calendar, self.days(run))? };
                let run = run.map(|index| Period { unit, index });
                run.filter(|period| recorded.binary_search(period).is_err())
                    .try_for_each(|period| self.archive.store.record(period))?;
            }
        }
        Ok(())
    }

    /// The days that a run of the calendar's periods touches.
    fn days(&self, run: Range<i32>) -> Range<i32> {
        let start = |index| self.calendar.start(Period { unit: self.calendar.unit(), index });
        let day_of = |index| day(self.calendar.date(start(index)));
        day_of(run.start)..day_of(run.end - 1) + 1
    }
}

/// A segment's column and value, or with no column, an event's name.
fn label(subject: &Subject) -> Option<(Option<&str>, &str)> {
    match subject {
        Subject::Event(name) => Some((None, name)),
        Subject::Segment { column, value } => Some((Some(column), value)),
        _ => None,
    }
}
