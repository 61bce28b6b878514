//! Brings what earlier releases left in a store up to the present [`Record`].

use std::ops::Range;

use cohortkit_core::{Result, Store, Unit};
use serde::Deserialize;

use super::{Extent, Record, hull, record::VERSION};

/// The fields of a version 1 record's coverage that later versions lack.
#[derive(Deserialize)]
pub(super) struct FirstVersion {
    coverage: FirstCoverage,
}

#[derive(Deserialize)]
struct FirstCoverage {
    /// From the first day that had an event or was covered, to the last.
    reached: Option<Range<i32>>,
    /// The last day that was declared.
    finished: Option<i32>,
    #[serde(default)]
    is_live: bool,
}

impl Record {
    /// Fills in what version 1 kept in another form, or left to the store's recorded periods.
    pub(super) fn upgrade(&mut self, old: FirstVersion, store: &dyn Store) -> Result<()> {
        let FirstCoverage { reached, finished, is_live } = old.coverage;
        let recorded = self.recorded_days(store)?;
        let coverage = &mut self.coverage;
        let span = coverage.span();
        self.version = VERSION;
        self.is_fixed = span.is_some();
        coverage.declared.extend(finished.map(|day| day..day + 1));
        coverage.live_since = span.as_ref().filter(|_| is_live).map(|span| span.start);

        if self.definition.signups {
            coverage.signups_from = recorded.first().map(|days| days.start);
            return Ok(());
        }
        // A tracker recorded its periods and told the record nothing. The day after those that an
        // ingest covered was recorded too, but only as running.
        let ingested = span.clone().into_iter().chain(reached).reduce(hull).unwrap_or_default();
        let is_weekly = self.definition.units[0] > Unit::Day;
        for days in recorded.into_iter().filter(|_| !is_weekly || span.is_none()) {
            let before = days.start..days.end.min(ingested.start);
            let after = days.start.max(ingested.end)..days.end;
            coverage.days.extend([before, after].into_iter().filter(|days| !days.is_empty()));
            if let Some(bulk) = span.clone().filter(|span| days.contains(&span.end)) {
                coverage.thin_ends.push(Extent { days: bulk.start..bulk.end + 1, bulk });
            }
        }
        Ok(())
    }

    /// The days of the store's recorded periods of its shortest unit. Of the last period, which
    /// may be running, that is only the first day.
    pub(super) fn recorded_days(&self, store: &dyn Store) -> Result<Vec<Range<i32>>> {
        let calendar = self.definition.calendar(self.definition.units[0])?;
        let recorded = store.recorded(calendar.unit())?;
        let runs = recorded.chunk_by(|a, b| a.index + 1 == b.index);
        let days =
            runs.map(|run| calendar.days_of_periods(run[0].index..run[0].index + run.len() as i32));
        let mut days = Vec::from_iter(days);
        if let Some((run, last)) = days.last_mut().zip(recorded.last()) {
            run.end = calendar.days_of_periods(last.index..last.index + 1).start + 1;
        }
        Ok(days)
    }
}
