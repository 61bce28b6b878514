//! Finds stray times, such as the 1970 or 2099 that stands in for an unknown one.
//!
//! An era is a run of times with no gap of over ten years. A log has one, and the rows of any much
//! smaller era are strays.

use std::sync::Arc;

use cohortkit_core::Time;

use crate::{BadRow, Batch, Error, Place, Summary, layout::Layout, rows::Rows, time::display};

const MAX_GAP_SECONDS: i64 = 3653 * 86_400;

/// A time and its line.
#[derive(Clone)]
struct Event(Time, u64, Arc<Layout>);

impl Event {
    fn place(&self) -> Place {
        self.2.place(self.1, self.2.columns.time)
    }
}

struct Era {
    earliest: Event,
    latest: Event,
    rows: u64,
    skipped: u64,
}

impl Era {
    /// Whether any time from `low` to `high` is near enough to join it.
    fn reaches(&self, low: Time, high: Time) -> bool {
        high.seconds() >= self.earliest.0.seconds() - MAX_GAP_SECONDS
            && low.seconds() <= self.latest.0.seconds() + MAX_GAP_SECONDS
    }

    fn absorb(&mut self, other: Self) {
        if other.earliest.0.seconds() < self.earliest.0.seconds() {
            self.earliest = other.earliest;
        }
        if other.latest.0.seconds() > self.latest.0.seconds() {
            self.latest = other.latest;
        }
        self.rows += other.rows;
        self.skipped += other.skipped;
    }

    fn is_stray_beside(&self, most_rows: u64) -> bool {
        self.rows * 2 <= most_rows
    }
}

/// There is room for only thirty in the years that a time may have.
#[derive(Default)]
pub struct Eras(Vec<Era>);

impl Eras {
    pub fn add(&mut self, rows: &Rows) {
        let times = &rows.batch.times;
        let [Some(&low), Some(&high)] = rows.extremes.map(|row| times.get(row)) else { return };
        let era = |ends: [usize; 2], count: usize| {
            let [earliest, latest] =
                ends.map(|row| Event(times[row], rows.line(row), rows.layout.clone()));
            Era { earliest, latest, rows: count as u64, skipped: 0 }
        };
        let spans = |era: &Era| era.reaches(low, low) && era.reaches(high, high);
        if high.seconds() - low.seconds() <= MAX_GAP_SECONDS || self.0.iter().any(spans) {
            self.join(era(rows.extremes, times.len()));
        } else {
            (0..times.len()).for_each(|row| self.join(era([row; 2], 1)));
        }
    }

    fn join(&mut self, mut new: Era) {
        while let Some(near) =
            self.0.iter().position(|era| era.reaches(new.earliest.0, new.latest.0))
        {
            let mut era = self.0.swap_remove(near);
            era.absorb(new);
            new = era;
        }
        self.0.push(new);
    }

    fn main(&self) -> Option<&Era> {
        self.0.iter().max_by_key(|era| era.rows)
    }

    /// The rest of a batch that was added, if the rows so far show strays in it.
    pub fn without_strays(&mut self, batch: &Batch) -> Option<Batch> {
        let most_rows = self.main().filter(|_| self.0.len() > 1)?.rows;
        let is_kept = |&row: &usize| {
            let time = batch.times[row];
            let era = self.0.iter_mut().find(|era| era.reaches(time, time));
            era.filter(|era| era.is_stray_beside(most_rows)).map(|era| era.skipped += 1).is_none()
        };
        let kept = Vec::from_iter((0..batch.times.len()).filter(is_kept));
        let kept = (kept.len() < batch.times.len()).then_some(kept.iter().copied())?;
        Some(Batch {
            users: batch.users.select(kept.clone()),
            times: kept.clone().map(|row| batch.times[row]).collect(),
            nanos: kept.clone().filter_map(|row| batch.nanos.get(row).copied()).collect(),
            events: batch.events.as_ref().map(|events| events.select(kept.clone())),
            segments: batch.segments.iter().map(|values| values.select(kept.clone())).collect(),
        })
    }

    /// Checks that the rows that were passed on are exactly those of the main era.
    pub fn conclude(&self, was_skipping: bool, summary: &mut Summary) -> Result<(), Error> {
        let Some(main) = self.main() else { return Ok(()) };
        let (from, to) = (display(main.earliest.0), display(main.latest.0));
        for era in self.0.iter().filter(|&era| !std::ptr::eq(era, main)) {
            let (place, time) = (era.earliest.place(), display(era.earliest.0));
            let problem = format!(
                "the time {time} is over ten years from most others, which run from {from} to {to} \
                 (rows in that span: {}; near this time: {})",
                main.rows, era.rows
            );
            if !era.is_stray_beside(main.rows) || (was_skipping && era.skipped < era.rows) {
                let advice = "these are too many to skip as strays, so remove one side";
                return Err(Error::unsound(place, format!("{problem}: {advice}")));
            }
            if !was_skipping {
                return Err(Error::Row(BadRow { place, problem }.into()));
            }
            summary.bad_rows += era.rows;
            summary.bad_row.get_or_insert(BadRow { place, problem });
        }
        if main.skipped > 0 {
            let problem = format!(
                "the times from {from} to {to} came with a gap of over ten years that later rows \
                 filled, so good rows were taken for strays: give the files in order of time"
            );
            return Err(Error::unsound(main.earliest.place(), problem));
        }
        summary.earliest = Some((main.earliest.0, main.earliest.place()));
        summary.latest = Some((main.latest.0, main.latest.place()));
        Ok(())
    }
}
