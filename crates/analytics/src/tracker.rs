use std::{
    collections::{BTreeMap, BTreeSet},
    ops::RangeInclusive,
};

use cohortkit_core::{Error, Id, Ids, Key, Period, Result, Store, Subject, Time, Unit};
use jiff::civil::Date;

use crate::{
    Calendar, Catalog, Question, Timeline,
    subjects::{check_distinct, labelled},
};

/// Something that a user did.
#[derive(Debug, Clone)]
pub struct Event<'a> {
    user: Id<'a>,
    time: Time,
    subjects: Vec<Subject>,
}

impl<'a> Event<'a> {
    /// A user was active at a time: a [`SystemTime`](std::time::SystemTime) or a [`Time`].
    pub fn new(user: impl Into<Id<'a>>, time: impl Into<Time>) -> Self {
        Self { user: user.into(), time: time.into(), subjects: vec![Subject::Active] }
    }

    /// What they did.
    pub fn named(mut self, name: &str) -> Self {
        self.subjects.push(labelled(None, name));
        self
    }

    /// A value that they carried, such as their `country`.
    pub fn with(mut self, column: &str, value: &str) -> Self {
        self.subjects.push(labelled(Some(column), value));
        self
    }
}

/// Records a program's events in any store, and answers questions about them.
///
/// It takes every period from the earliest time that it has been given to the latest as covered,
/// so a quiet one among them is a true 0. A period between one tracker's and the next's is missing,
/// unless either [covers](Self::cover) it.
pub struct Tracker {
    store: Box<dyn Store>,
    /// For each unit, its calendar and the indexes of the periods that this tracker covers.
    units: Vec<(Calendar, Option<RangeInclusive<i32>>)>,
    subjects: BTreeSet<Subject>,
    latest: Option<Date>,
}

impl Tracker {
    /// A tracker that keeps periods of these units, in a calendar's zone and with its week start.
    pub fn new(store: Box<dyn Store>, calendar: &Calendar, units: &[Unit]) -> Result<Self> {
        let units = units.iter().map(|&unit| (calendar.in_unit(unit), None)).collect();
        Ok(Self { subjects: store.subjects()?.into_iter().collect(), store, units, latest: None })
    }

    /// Records one event and commits it. On a durable store, batches are far quicker.
    pub fn track(&mut self, event: Event) -> Result<()> {
        self.track_all(&[event])
    }

    /// Records events, in any order, and commits them. Recording one again changes nothing.
    ///
    /// Nothing is written if an id is blank, if a column gains too many distinct values, or if the
    /// store would come to span over [`Timeline::MAX_PERIODS`].
    pub fn track_all(&mut self, events: &[Event]) -> Result<()> {
        if events.iter().any(|event| event.user == Id::Text(b"")) {
            return Err(Error::Invalid("an event's user id is blank".into()));
        }
        let subjects = events.iter().flat_map(|event| &event.subjects);
        let new = BTreeSet::from_iter(subjects.filter(|subject| !self.subjects.contains(subject)));
        self.check_distinct(&new)?;
        let times = Vec::from_iter(events.iter().map(|event| event.time));
        let spans = self.spans(&times)?;

        let ids = self.store.resolve(&Ids::from_iter(events.iter().map(|event| event.user)))?;
        for (calendar, _) in &self.units {
            let mut sets = BTreeMap::<_, Vec<u64>>::new();
            for ((event, index), &id) in events.iter().zip(calendar.indexes(&times)?).zip(&ids) {
                event
                    .subjects
                    .iter()
                    .for_each(|subject| sets.entry((index, subject)).or_default().push(id));
            }
            for ((index, subject), ids) in sets {
                let period = Period { unit: calendar.unit(), index };
                self.store.insert(&Key::Period(subject.clone(), period), &ids)?;
            }
        }
        self.subjects.extend(new.into_iter().cloned());
        self.commit(spans, &times)
    }

    /// Declares that tracking was running at a time, though nothing may have happened. Call it with
    /// the present time so that a period with no events yet ends the one before.
    pub fn cover(&mut self, time: impl Into<Time>) -> Result<()> {
        let times = [time.into()];
        self.commit(self.spans(&times)?, &times)
    }

    /// Answers a question about periods of one unit, the last of which is still running.
    pub fn ask<Q: Question>(&self, unit: Unit, question: &Q) -> Result<Q::Answer> {
        question.ask(self.store(), &self.catalog(unit)?)
    }

    /// What the store holds in one unit. Fails if that is nothing.
    pub fn catalog(&self, unit: Unit) -> Result<Catalog> {
        let kept = self.units.iter().find(|(calendar, _)| calendar.unit() == unit);
        let (calendar, _) =
            kept.ok_or_else(|| Error::Invalid(format!("{unit}s are not tracked")))?;
        let mut catalog = Catalog::of_store(self.store(), calendar.clone())?;
        catalog.as_of = catalog.as_of.max(self.latest.unwrap_or(Date::MIN));
        Ok(catalog)
    }

    /// The store.
    pub fn store(&self) -> &dyn Store {
        &*self.store
    }

    /// The store, to drop old periods from.
    pub fn store_mut(&mut self) -> &mut dyn Store {
        &mut *self.store
    }

    /// Gives the store back.
    pub fn into_store(self) -> Box<dyn Store> {
        self.store
    }

    fn check_distinct(&self, new: &BTreeSet<&Subject>) -> Result<()> {
        let mut counts = BTreeMap::<Option<&str>, usize>::new();
        for subject in
            self.subjects.iter().take_while(|_| !new.is_empty()).chain(new.iter().copied())
        {
            match subject {
                Subject::Event(_) => *counts.entry(None).or_default() += 1,
                Subject::Segment { column, .. } => *counts.entry(Some(column)).or_default() += 1,
                _ => {}
            }
        }
        counts.into_iter().try_for_each(|(column, count)| check_distinct(column, count))
    }

    /// What each unit will cover with these times.
    fn spans(&self, times: &[Time]) -> Result<Vec<Option<RangeInclusive<i32>>>> {
        let span = |(calendar, covered): &(Calendar, Option<RangeInclusive<i32>>)| {
            let mut indexes = calendar.indexes(times)?;
            indexes.extend(covered.iter().flat_map(|span| [*span.start(), *span.end()]));
            let span = bounds(indexes.iter().copied());
            if span != *covered {
                // One stray time would leave a store that no question could be asked of.
                let unit = calendar.unit();
                let horizon = self.store.horizon(unit)?.map_or(i32::MIN, |period| period.index);
                indexes.extend(self.store.recorded(unit)?.iter().map(|period| period.index));
                if let Some(all) = bounds(indexes.into_iter().map(|index| index.max(horizon))) {
                    Timeline::new(Period { unit, index: *all.start() }, all.count(), false)?;
                }
            }
            Ok(span)
        };
        self.units.iter().map(span).collect()
    }

    fn commit(&mut self, spans: Vec<Option<RangeInclusive<i32>>>, times: &[Time]) -> Result<()> {
        for ((calendar, covered), span) in self.units.iter().zip(&spans) {
            let is_new = |index: &i32| !covered.as_ref().is_some_and(|old| old.contains(index));
            for index in
                span.clone().filter(|_| span != covered).into_iter().flatten().filter(is_new)
            {
                self.store.record(Period { unit: calendar.unit(), index })?;
            }
        }
        self.store.commit()?;
        for ((calendar, covered), span) in self.units.iter_mut().zip(spans) {
            let latest = times.iter().zip(calendar.days(times)?).max_by_key(|(_, day)| *day);
            (*covered, self.latest) =
                (span, self.latest.max(latest.map(|(&time, _)| calendar.date(time))));
        }
        Ok(())
    }
}

fn bounds(indexes: impl Iterator<Item = i32> + Clone) -> Option<RangeInclusive<i32>> {
    Some(indexes.clone().min()?..=indexes.max()?)
}
