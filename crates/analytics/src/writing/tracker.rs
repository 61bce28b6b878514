use cohortkit_core::{Error, Result, Store, Time, Unit};

use super::{Definition, Event, Events, Record, Writer, Written};
use crate::{Calendar, Catalog, Question};

/// Records a program's events in any store, and answers questions about them. Each call waits for
/// the store.
///
/// A tracker's events count as one log, so it covers the days of their bulk: a quiet day among
/// them is a true 0, and a few events that are dated apart from the rest cover nothing. A period
/// between one tracker's and the next's is missing, unless either [covers](Self::cover) it.
pub struct Tracker {
    store: Box<dyn Store>,
    writer: Writer,
    written: Written,
}

impl Tracker {
    /// A tracker that keeps periods of these units, in a calendar's zone and with its week start.
    ///
    /// A store that has been written before must have that calendar and those units. If it has
    /// other units too, they are kept up to date.
    pub fn new(store: Box<dyn Store>, calendar: &Calendar, units: &[Unit]) -> Result<Self> {
        let definition = match Record::read(&*store)? {
            Some(Record { definition, .. }) => {
                definition.require_calendar(calendar)?;
                units.iter().try_for_each(|&unit| definition.calendar(unit).map(drop))?;
                definition
            }
            None => Definition {
                zone: calendar.zone().into(),
                week_start: calendar.week_start(),
                units: units.into(),
                ..Definition::default()
            },
        };
        let writer = Writer::new(&*store, &definition)?;
        Ok(Self { store, writer, written: Written::default() })
    }

    /// Records one event and commits it. On a durable store, batches are far quicker.
    pub fn track(&mut self, event: Event) -> Result<()> {
        self.track_all(&[event])
    }

    /// Records events, in any order, and commits them. Recording one again changes nothing.
    ///
    /// Nothing is written unless the store [admits](super::Admission) every one of them.
    pub fn track_all(&mut self, events: &[Event]) -> Result<()> {
        let events = Events::from_iter(events.iter().cloned());
        self.writer.admission()?.check_all(&events, None)?;
        for written in self.writer.write(&mut *self.store, &[&events], None)? {
            self.written += written;
        }
        Ok(())
    }

    /// Declares that tracking was running at a time, though nothing may have happened. Call it with
    /// the present time so that a period with no events yet ends the one before.
    pub fn cover(&mut self, time: impl Into<Time>) -> Result<()> {
        self.writer.cover(&mut *self.store, time.into())
    }

    /// What has become of the events so far.
    pub fn written(&self) -> Written {
        self.written
    }

    /// Answers a question about periods of one unit, the last of which is still running.
    pub fn ask<Q: Question>(&self, unit: Unit, question: &Q) -> Result<Q::Answer> {
        question.ask(self.store(), &self.catalog(unit)?)
    }

    /// What the store holds in one unit. Fails if that is nothing.
    pub fn catalog(&self, unit: Unit) -> Result<Catalog> {
        let record = Record::read_or_new(self.store(), &self.writer.record().definition)?;
        let catalog = record.catalog(self.store(), unit, None)?;
        catalog.ok_or_else(|| Error::Invalid(format!("no {unit} has been recorded")))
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
}
