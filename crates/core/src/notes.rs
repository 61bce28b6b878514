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
    /// The periods that a server may have lost writes of, by going back in time. A writer that has
    /// taken account of them empties this list. Until then they read as missing, except after a
    /// loss of [`Loss::LatestUsers`].
    pub losses: Vec<(Loss, Unit, Range<i32>)>,
}

/// What a period may have lost when a server went back in time.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Loss {
    /// Some of the users that were added to it, from some of its sets.
    Users,
    /// All that was added to it after some moment.
    LatestUsers,
    /// The copying of its users to the earlier sets, when it was dropped.
    Drop,
    /// The deletion of some of its sets.
    Erasure,
}

impl Notes {
    /// Whether a period reads as missing although it may have been recorded.
    pub fn withholds(&self, period: Period) -> bool {
        self.withheld[period.unit as usize].iter().any(|run| run.contains(&period.index))
    }
}
