//! Segment columns, and event names, that a log has added to a store that already had days.
//!
//! Those days' sets say nothing of the column, so a question that needs it finds them missing until
//! they are loaded again. Here as elsewhere, the column `None` is the events' names.

use std::{collections::BTreeSet, ops::Range};

use cohortkit_core::Result;
use rangemap::RangeSet;
use serde::{Deserialize, Serialize};

use super::{Coverage, Record, coverage::list, events::label};
use crate::{Activity, Calendar};

/// A column that was added after a store's first log, with the days that lack it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct LateColumn {
    column: Option<String>,
    lacking: RangeSet<i32>,
}

fn columns_of(log: &Activity) -> BTreeSet<Option<&str>> {
    log.subjects.iter().filter_map(label).map(|(column, _)| column).collect()
}

impl Record {
    /// Adds the columns that a log has and the store lacks, before any of the log is written.
    pub(super) fn add_columns_of(&mut self, log: &Activity) {
        for column in columns_of(log) {
            if !self.definition.keeps(column) {
                let mut grown = self.definition.clone();
                grown.keep(column);
                self.grow_to(&grown);
                let lacking = self.coverage.used_days();
                self.coverage
                    .late_columns
                    .push(LateColumn { column: column.map(Into::into), lacking });
            }
        }
    }
}

impl Coverage {
    /// Notes which late columns a log has brought for the days that it covers. Those that it lacks
    /// were added while it was being read.
    pub(super) fn note_columns_of(&mut self, log: &Activity, days: &Range<i32>) {
        let columns = columns_of(log);
        for LateColumn { column, lacking } in &mut self.late_columns {
            match columns.contains(&column.as_deref()) {
                true => lacking.remove(days.clone()),
                false => lacking.insert(days.clone()),
            }
        }
    }

    /// Takes some days to have been emptied, so that they lack nothing.
    pub(super) fn forget_lacking(&mut self, days: &Range<i32>) {
        self.late_columns.iter_mut().for_each(|late| late.lacking.remove(days.clone()));
    }

    /// Each late column, with a run of the periods that lack it. Days that are not shown are in no figure.
    pub(super) fn lacking(&self, calendar: &Calendar) -> Result<Vec<(Option<String>, Range<i32>)>> {
        let mut runs = Vec::new();
        for late in &self.late_columns {
            for days in self.shown_lacking(late) {
                runs.push((late.column.clone(), calendar.periods_of_days(days)?));
            }
        }
        Ok(runs)
    }

    fn shown_lacking(&self, late: &LateColumn) -> Vec<Range<i32>> {
        let shown = RangeSet::from_iter(self.shown());
        late.lacking.intersection(&shown).collect()
    }

    pub(super) fn explain_late_columns(&self) -> impl Iterator<Item = String> {
        self.late_columns.iter().filter_map(|late| {
            let days = list(self.shown_lacking(late))?;
            let what = late.column.as_ref().map_or("event names".into(), |it| format!("{it:?}"));
            Some(format!(
                "{days} were loaded without {what}, so questions that need that find those days \
                 missing: loading them again mends it"
            ))
        })
    }
}
