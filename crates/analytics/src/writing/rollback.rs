//! The days that a server has lost events of, by failing over or restarting from an older state.

use std::ops::Range;

use cohortkit_core::{Loss, Result, Unit};
use rangemap::RangeSet;

use super::{Coverage, Record, coverage::list};

impl Record {
    /// Takes account of what a store says that it has lost.
    pub(super) fn absorb(&mut self, mut losses: Vec<(Loss, Unit, Range<i32>)>) -> Result<()> {
        self.has_unsaved_losses = !losses.is_empty();
        losses.retain(|(_, unit, _)| self.definition.units.contains(unit));
        losses.sort_by_key(|(_, unit, _)| *unit);
        let coverage = &mut self.coverage;
        for (loss, unit, indexes) in losses {
            let lost_days = match loss {
                Loss::Erasure => {
                    coverage.mark_stale(unit, indexes);
                    continue;
                }
                Loss::Users | Loss::Drop => &mut coverage.torn,
                Loss::LatestUsers => &mut coverage.cut_short,
            };
            let calendar = self.definition.calendar(unit)?;
            // An event goes to every unit, so the shortest says which days of a week were written.
            let is_explained = |days: &Range<i32>| loss != Loss::Drop && lost_days.overlaps(days);
            let days = indexes.map(|index| calendar.days_of_periods(index..index + 1));
            let days = RangeSet::from_iter(days.filter(|days| !is_explained(days)));
            lost_days.extend(days);
        }
        Ok(())
    }
}

impl Coverage {
    /// Takes these days' events to have been sent again.
    pub(super) fn mend(&mut self, days: Range<i32>) {
        if !days.is_empty() {
            self.torn.remove(days.clone());
            self.cut_short.remove(days);
        }
    }

    /// Says which days a server has lost events of, and what mends them.
    pub fn explain_rollback(&self) -> Vec<String> {
        let explain = |(days, state): (&RangeSet<i32>, &str)| {
            Some(format!(
                "a server went back in time and lost events of {}, so those days are {state}: \
                 ingest them again, or post them again and say so with `ingest --covers`. \
                 Repeat any `forget` since then too",
                list(days.iter().cloned())?
            ))
        };
        [(&self.torn, "missing"), (&self.cut_short, "partial")]
            .into_iter()
            .filter_map(explain)
            .collect()
    }
}
