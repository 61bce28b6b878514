//! From events to the sets that their users join.

use std::collections::{BTreeMap, BTreeSet};

use cohortkit_core::{Key, Period, Result, Store, Subject};

use super::{Definition, Events, Written, events::label};
use crate::{
    BLANK, Calendar, OTHER,
    subjects::{check_distinct, labelled},
};

/// A store's event names and segment values, so that their number can be limited.
#[derive(Debug, Default)]
pub(super) struct KnownLabels {
    subjects: BTreeSet<Subject>,
    /// How many each segment column has, and under `None`, how many names there are.
    counts: BTreeMap<Option<String>, usize>,
}

impl KnownLabels {
    pub fn of(store: &dyn Store) -> Result<Self> {
        let mut known = Self::default();
        for subject in store.subjects()? {
            known.admit(&subject);
            // A log may have taken a column past the limit that events are held to.
            known.subjects.insert(subject);
        }
        Ok(known)
    }

    /// Whether a name or a value is known, or there is room for it. If so it is known from now on.
    fn admit(&mut self, subject: &Subject) -> bool {
        let Some((column, text)) = label(subject) else { return true };
        if text == BLANK || text == OTHER || self.subjects.contains(subject) {
            return true;
        }
        let count = self.counts.entry(column.map(String::from)).or_default();
        let has_room = check_distinct(column, *count + 1).is_ok();
        if has_room {
            *count += 1;
            self.subjects.insert(subject.clone());
        }
        has_room
    }
}

/// The resolved users of each subject, in each of a store's shortest periods.
#[derive(Default)]
pub(super) struct Sets(BTreeMap<(i32, Subject), Vec<u64>>);

/// A batch of events, with the resolved id and the period's index of each.
pub(super) struct Resolved<'a> {
    pub events: &'a Events,
    pub ids: &'a [u64],
    pub periods: &'a [i32],
}

impl Sets {
    /// Adds a batch's users to the sets of their activity, names and values.
    pub fn add(
        &mut self,
        batch: &Resolved,
        definition: &Definition,
        known: &mut KnownLabels,
    ) -> Written {
        let length = batch.events.len();
        let mut written = Written { events: length as u64, other: 0 };
        self.add_rows(batch, &Subject::Active, (0..length as u32).collect());
        let mut is_blank =
            BTreeMap::from_iter(definition.columns().map(|it| (it, vec![true; length])));
        for (subject, rows) in &batch.events.rows {
            let column = label(subject).and_then(|(column, _)| column);
            let Some(is_blank) = is_blank.get_mut(&column) else {
                // The store got its last column while these events were waiting.
                written.other += rows.len() as u64;
                continue;
            };
            rows.iter().for_each(|&row| is_blank[row as usize] = false);
            if known.admit(subject) {
                self.add_rows(batch, subject, rows.clone());
            } else {
                written.other += rows.len() as u64;
                self.add_rows(batch, &labelled(column, OTHER), rows.clone());
            }
        }
        // An event with no name, or no value, is like a log's row with an empty field.
        for (column, is_blank) in is_blank {
            let rows = (0..length as u32).filter(|&row| is_blank[row as usize]);
            self.add_rows(batch, &labelled(column, BLANK), rows.collect());
        }
        written
    }

    fn add_rows(&mut self, batch: &Resolved, subject: &Subject, mut rows: Vec<u32>) {
        let period = |row: &u32| batch.periods[*row as usize];
        rows.sort_by_key(period);
        for run in rows.chunk_by(|a, b| period(a) == period(b)) {
            let set = self.0.entry((period(&run[0]), subject.clone())).or_default();
            set.extend(run.iter().map(|&row| batch.ids[row as usize]));
        }
    }

    /// Inserts the sets in each of a store's units, given the calendar that they were gathered in.
    pub fn insert(
        &self,
        store: &mut dyn Store,
        definition: &Definition,
        finest: &Calendar,
    ) -> Result<()> {
        for &unit in &definition.units {
            let calendar = finest.in_unit(unit);
            for ((index, subject), ids) in &self.0 {
                let start = finest.start(Period { unit: finest.unit(), index: *index });
                store.insert(&Key::Period(subject.clone(), calendar.period(start)?), ids)?;
            }
        }
        Ok(())
    }
}
