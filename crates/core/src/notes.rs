use std::ops::Range;

use crate::{Period, Unit};

/// What a writer keeps in a [`Store`](crate::Store) beside the sets.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Notes {
    /// JSON that the writer owns, or nothing. The store does not interpret it.
    pub json: String,
    /// For each of [`Unit::ALL`], the indexes of the periods that read as missing although they
    /// may have been recorded.
    pub withheld: [Vec<Range<i32>>; Unit::ALL.len()],
}

impl Notes {
    /// Whether a period reads as missing although it may have been recorded.
    pub fn withholds(&self, period: Period) -> bool {
        self.withheld[period.unit as usize].iter().any(|run| run.contains(&period.index))
    }
}
