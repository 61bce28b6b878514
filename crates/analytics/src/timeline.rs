use std::ops::{Range, RangeInclusive};

use cohortkit_core::{Error, Estimate, Period, Result};
use rangemap::RangeSet;
use serde::Serialize;

/// How far a figure can be trusted to stay as it is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    /// Its periods have ended.
    Complete,
    /// Its last period is still running, its window begins before the log does, or one of its
    /// periods was written only in part.
    Partial,
    /// Its first period has not begun. It has no number.
    Future,
    /// It depends on a period that was never recorded, or was dropped. It has no number.
    Missing,
}

impl State {
    /// Its name in output.
    pub fn name(self) -> &'static str {
        match self {
            Self::Complete => "complete",
            Self::Partial => "partial",
            Self::Future => "future",
            Self::Missing => "missing",
        }
    }
}

/// A count of users or a share of them, and how far it can be trusted to stay as it is.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Figure {
    /// Whether it is final.
    pub state: State,
    /// The number, if it has one.
    pub value: Option<Estimate>,
}

impl Figure {
    /// A count in this state, or else a missing one.
    pub fn new(state: State, value: Option<Estimate>) -> Self {
        Self { state: if value.is_some() { state } else { State::Missing }, value }
    }
}

/// The consecutive periods that a question covers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Timeline {
    first: Period,
    periods: usize,
    last_is_finished: bool,
}

impl Timeline {
    /// The most periods: over a year of hours, or 27 years of days. A matrix grows with the square.
    pub const MAX_PERIODS: usize = 10_000;

    /// `periods` periods from `first`, of which only the last may still be running.
    pub fn new(first: Period, periods: usize, last_is_finished: bool) -> Result<Self> {
        if periods > Self::MAX_PERIODS {
            let (unit, limit) = (first.unit, Self::MAX_PERIODS);
            let cause = format!("{periods} {unit}s are more than the limit of {limit} periods");
            return Err(Error::TooLarge(format!("{cause}: use a longer period")));
        }
        if periods == 0 || first.index.checked_add(periods as i32).is_none() {
            return Err(Error::Invalid("a timeline needs at least one period".into()));
        }
        Ok(Self { first, periods, last_is_finished })
    }

    /// The periods, in order.
    pub fn periods(self) -> impl ExactSizeIterator<Item = Period> + DoubleEndedIterator {
        (0..self.periods).map(move |position| self.period(position))
    }

    /// The period at a position.
    pub fn period(self, position: usize) -> Period {
        Period { index: self.first.index.wrapping_add(position as i32), ..self.first }
    }

    /// The periods' indexes.
    #[inline]
    pub fn indexes(self) -> Range<i32> {
        self.first.index..self.first.index + self.periods as i32
    }

    /// The state of the period with this index, by the clock alone.
    #[inline]
    pub(crate) fn state(self, index: i32) -> State {
        match index {
            _ if index >= self.indexes().end => State::Future,
            _ if index >= self.first.index + self.finished() as i32 => State::Partial,
            _ => State::Complete,
        }
    }

    /// The number of periods that have ended: all, or all but the last.
    pub fn finished(self) -> usize {
        self.periods - usize::from(!self.last_is_finished)
    }
}

/// The periods that lack some of their events, because a live writer ran for only part of them.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct PartialPeriods(pub(crate) RangeSet<i32>);

impl PartialPeriods {
    /// Whether any period with one of these indexes is among them.
    #[inline]
    pub fn any_in(&self, indexes: RangeInclusive<i32>) -> bool {
        !self.0.is_empty() && self.0.overlaps(&(*indexes.start()..indexes.end() + 1))
    }
}
