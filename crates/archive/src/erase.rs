//! Taking days, event names or segment values back out of an archive.
//!
//! A week or a month that is erased only in part is emptied, and built again from the days that
//! are left. Every period that will change is marked stale first, and reads as missing until the
//! last step. So an erasure that is cut off leaves no wrong number, and running it again ends it.

use std::ops::{Range, RangeInclusive};

use cohortkit_analytics::{
    Calendar, Date,
    writing::{Coverage, days, spell},
};
use cohortkit_core::{Error, Key, Period, Result, Store, Subject, Unit};

use crate::Archive;

/// What to erase.
#[derive(Debug, Clone, Default)]
pub struct Erase {
    /// These days only. With no `subjects`, they become days that were never loaded.
    pub days: Option<RangeInclusive<Date>>,
    /// The sets of these event names and segment values only. Their users stay active.
    pub subjects: Vec<Subject>,
}

/// An erasure's work in one unit.
struct Step {
    calendar: Calendar,
    /// The indexes of the periods that have any of the days.
    touched: Range<i32>,
    /// Those of them that also have other days with users, and so must be built again.
    shared: Vec<Period>,
}

impl Archive {
    /// Erases and commits. Fails, changing nothing, if a name or a value is unknown, or if a week
    /// or a month could not be made to agree with its days.
    pub fn erase(&mut self, erase: &Erase) -> Result<()> {
        let days = erase.days.as_ref().map(days);
        if days.as_ref().map_or(erase.subjects.is_empty(), Range::is_empty) {
            return Err(Error::Invalid("name the days, the events or the values to erase".into()));
        }
        days.iter().try_for_each(|days| self.require_undropped(days))?;
        match days {
            Some(days) if erase.subjects.is_empty() => self.empty_days(&days)?,
            days => self.erase_subjects(&erase.subjects, days)?,
        }
        self.store.commit()
    }

    /// Makes some days never loaded, at the next commit.
    pub(crate) fn empty_days(&mut self, days: &Range<i32>) -> Result<()> {
        let steps = self.plan(days)?;
        let calendar = self.definition.finest_calendar()?;
        self.change_record(|record| {
            mark_stale(&mut record.coverage, &steps);
            record.coverage.remove_days(days, &calendar);
        })?;
        for Step { calendar, touched, shared } in &steps {
            let recorded = self.store.recorded(calendar.unit())?;
            self.store.clear(calendar.unit(), touched.clone())?;
            for period in shared.iter().filter(|period| recorded.contains(period)) {
                self.store.record(*period)?;
            }
        }
        self.rebuild(&steps)
    }

    fn erase_subjects(&mut self, subjects: &[Subject], days: Option<Range<i32>>) -> Result<()> {
        let steps = days.map(|days| self.plan(&days)).transpose()?;
        let stored = self.spellings(subjects)?;
        let is_erased = |key: &Key| match (key, &steps) {
            _ if !key.subject().is_some_and(|subject| stored.contains(subject)) => false,
            (_, None) => true,
            (Key::Period(_, period), Some(steps)) => steps.iter().any(|step| step.touches(*period)),
            _ => false,
        };
        let keys = Vec::from_iter(self.store.keys()?.into_iter().filter(is_erased));
        let steps = steps.unwrap_or_default();
        self.change_record(|record| mark_stale(&mut record.coverage, &steps))?;
        self.store.delete_sets(&keys)?;
        self.rebuild(&steps)
    }

    /// Every spelling under which the store has these subjects. Fails if it lacks one, unless an
    /// erasure that was cut off may have taken it.
    fn spellings(&self, subjects: &[Subject]) -> Result<Vec<Subject>> {
        let catalog = self.catalog(self.definition.units[0], None)?;
        let is_resumed = self.record()?.coverage.has_unfinished_erasure();
        let mut spellings = Vec::new();
        for subject in subjects {
            match catalog.spellings_of(subject) {
                Ok(stored) => spellings.extend(stored),
                Err(_) if is_resumed => {}
                Err(unknown) => return Err(unknown),
            }
        }
        Ok(spellings)
    }

    /// The unit that longer periods are built from, if the store has one that divides days.
    fn building_unit(&self) -> Option<Unit> {
        [Unit::Day, Unit::Hour].into_iter().find(|unit| self.definition.units.contains(unit))
    }

    /// Works out each unit's step, and so refuses a bad request before any write.
    fn plan(&self, days: &Range<i32>) -> Result<Vec<Step>> {
        let coverage = self.record()?.coverage;
        let mut steps = Vec::new();
        for &unit in &self.definition.units {
            let calendar = self.definition.calendar(unit)?;
            let touched = calendar.periods_of_days(days.clone())?;
            let horizon = self.store.horizon(unit)?;
            let mut shared = Vec::new();
            for index in [touched.start, touched.end - 1] {
                let period = Period { unit, index };
                let whole = calendar.days_of_periods(index..index + 1);
                let others = [whole.start..days.start, days.end..whole.end];
                let has_others = others.iter().any(|days| coverage.may_have_users(days));
                if has_others && Some(period) >= horizon && !shared.contains(&period) {
                    self.require_buildable(&calendar, period, &others, &coverage)?;
                    shared.push(period);
                }
            }
            steps.push(Step { calendar, touched, shared });
        }
        Ok(steps)
    }

    /// Fails unless the store still has a period's other days apart.
    fn require_buildable(
        &self,
        calendar: &Calendar,
        period: Period,
        others: &[Range<i32>],
        coverage: &Coverage,
    ) -> Result<()> {
        let first_kept = match self.building_unit() {
            Some(unit) => self.first_whole_day(unit)?,
            None => i32::MAX,
        };
        let mut gone = others.iter().map(|days| days.start..days.end.min(first_kept));
        if !gone.any(|days| coverage.may_have_users(&days)) {
            return Ok(());
        }
        Err(Error::Invalid(format!(
            "the {} {} would have to be built again from its other days, which the store does \
             not keep apart: name all of {}",
            period.unit,
            calendar.label(period),
            spell(&calendar.days_of_periods(period.index..period.index + 1))
        )))
    }

    /// The first day of which no period of a unit has been dropped.
    fn first_whole_day(&self, unit: Unit) -> Result<i32> {
        let Some(horizon) = self.store.horizon(unit)? else { return Ok(i32::MIN) };
        Ok(self.definition.calendar(unit)?.days_of_periods(horizon.index - 1..horizon.index).end)
    }

    /// Fails if some of these days' users have been mixed with those of every other dropped period.
    fn require_undropped(&self, days: &Range<i32>) -> Result<()> {
        let coverage = self.record()?.coverage;
        for &unit in &self.definition.units {
            let dropped = days.start..days.end.min(self.first_whole_day(unit)?);
            if coverage.may_have_users(&dropped) {
                return Err(Error::Invalid(format!(
                    "the {unit}s of {} have been dropped (--keep), and their users can no longer \
                     be told from other earlier ones",
                    spell(&dropped)
                )));
            }
        }
        Ok(())
    }

    /// Builds the shared periods again, and shows every touched period that is now whole.
    fn rebuild(&mut self, steps: &[Step]) -> Result<()> {
        let mut broken = Vec::new();
        for Step { calendar, shared, .. } in steps {
            for (&period, unit) in shared.iter().zip(self.building_unit().iter().cycle()) {
                let days = calendar.days_of_periods(period.index..period.index + 1);
                let parts = calendar.in_unit(*unit).periods_of_days(days)?;
                if !self.store.merge_periods(period, *unit, parts)? {
                    broken.push(period);
                }
            }
        }
        self.change_record(|record| {
            for step in steps {
                record.coverage.end_erasure(step.calendar.unit(), step.touched.clone());
            }
            for period in &broken {
                record.coverage.mark_stale(period.unit, period.index..period.index + 1);
            }
            record.coverage.tell_writers_of_erasure();
        })
    }
}

impl Step {
    fn touches(&self, period: Period) -> bool {
        period.unit == self.calendar.unit() && self.touched.contains(&period.index)
    }
}

fn mark_stale(coverage: &mut Coverage, steps: &[Step]) {
    for step in steps {
        coverage.mark_stale(step.calendar.unit(), step.touched.clone());
    }
    coverage.tell_writers_of_erasure();
}
