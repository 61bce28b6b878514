//! Where every format's records become events. Formats depend on this module, and it on none of
//! their parsers but the one for JSON inside a column.

pub mod by_column;
mod derived;

use std::sync::Arc;

use cohortkit_core::{Labels, Time};
use derived::DerivedValues;

use crate::{
    BadRow, Batch, Place,
    columns::Columns,
    error::excerpt,
    layout::{Extent, Fault, Layout},
    relay::Keeper,
    time::{self, Dates, TimeParser},
    user,
    value::Value,
};

/// A stretch of consecutive rows, parsed.
pub struct Rows {
    pub layout: Arc<Layout>,
    pub batch: Batch,
    /// Each event's line, counted from `first_line`.
    pub lines: Vec<u32>,
    pub first_line: u64,
    pub anonymous: u64,
    pub bad: u64,
    first_bad: Option<Fault>,
    /// The first fault that skipping a row does not mend.
    pub fatal: Option<Fault>,
    pub dates: Dates,
    /// The events that have a date and no time of day, in order, if the time parser tracks those.
    pub bare_dates: Vec<usize>,
    /// The events with the earliest and the latest time.
    pub extremes: [usize; 2],
    /// The records' own text, if that is to be passed on.
    pub keeper: Option<Keeper>,
    pub times: TimeParser,
    /// Roughly the memory that the batch's labels take.
    pub label_bytes: usize,
    /// A record's labels, if they had to be written out or the keeper wants them.
    labels: Vec<Vec<u8>>,
    derived: DerivedValues,
    scratch: Vec<u8>,
}

impl Rows {
    pub fn new(layout: Arc<Layout>, times: TimeParser) -> Self {
        let events = layout.columns.event.map(|_| Labels::default());
        let segments = vec![Labels::default(); layout.columns.segments.len()];
        Self {
            labels: layout.columns.labels().map(|_| Vec::new()).collect(),
            derived: DerivedValues::new(&layout.columns),
            layout,
            batch: Batch { events, segments, ..Batch::default() },
            lines: Vec::new(),
            first_line: 0,
            anonymous: 0,
            bad: 0,
            first_bad: None,
            fatal: None,
            dates: Dates::default(),
            bare_dates: Vec::new(),
            extremes: [0; 2],
            keeper: None,
            label_bytes: 0,
            times,
            scratch: Vec::new(),
        }
    }

    /// Moves the rows out, and leaves none.
    pub fn take(&mut self) -> Self {
        std::mem::replace(self, Self::new(self.layout.clone(), self.times.clone()))
    }

    pub fn clear(&mut self) {
        let Batch { users, times, nanos, events, segments } = &mut self.batch;
        nanos.clear();
        users.clear();
        times.clear();
        events.iter_mut().chain(segments).for_each(Labels::clear);
        self.lines.clear();
        self.dates.clear();
        self.bare_dates.clear();
        self.anonymous = 0;
        self.bad = 0;
        self.first_bad = None;
        self.label_bytes = 0;
    }

    /// Makes room for this many more events.
    #[cfg(feature = "parquet")]
    pub fn reserve(&mut self, events: usize) {
        self.batch.times.reserve(events);
        self.lines.reserve(events);
    }

    /// Whether the stretch had no record at all, good or bad.
    pub fn is_blank(&self) -> bool {
        self.lines.is_empty() && self.anonymous == 0 && self.bad == 0
    }

    /// Adds the event of a record whose columns `field` gives, and says whether it had a user.
    /// On a fault nothing is added.
    ///
    /// `columns` are the layout's. Borrowed from the caller, they need not be loaded for each row.
    #[inline(always)]
    pub fn push<'a>(
        &mut self,
        columns: &Columns,
        line: u32,
        field: impl Fn(usize) -> Value<'a>,
    ) -> Result<bool, Fault> {
        if columns.derived.is_empty() {
            self.push_fields(columns, line, field)
        } else {
            self.push_with_derived(columns, line, field)
        }
    }

    #[inline(never)]
    fn push_with_derived<'a>(
        &mut self,
        columns: &Columns,
        line: u32,
        field: impl Fn(usize) -> Value<'a>,
    ) -> Result<bool, Fault> {
        self.derived.update(&self.layout, line, &field)?;
        let derived = std::mem::take(&mut self.derived);
        let any_field = |column| derived.get(columns, column).unwrap_or_else(|| field(column));
        let pushed = self.push_fields(columns, line, any_field);
        self.derived = derived;
        pushed
    }

    #[inline(always)]
    fn push_fields<'a>(
        &mut self,
        columns: &Columns,
        line: u32,
        field: impl Fn(usize) -> Value<'a>,
    ) -> Result<bool, Fault> {
        let fault = |column| move |problem| Fault::new(line, Some(column), problem);
        let user = user::read(field(columns.user), &mut self.scratch);
        let Some(user) = user.map_err(fault(columns.user))? else { return Ok(false) };
        if let Some(keeper) = &mut self.keeper {
            keeper.note_spelling(user, field(columns.user));
        }
        let has_labels = columns.event.is_some() || !columns.segments.is_empty();
        if has_labels {
            for (column, label) in columns.labels().zip(&mut self.labels) {
                match field(column) {
                    Value::Text(text) if is_utf8(text) && self.keeper.is_none() => continue,
                    value => value.write(label).map_err(fault(column))?,
                }
                if !is_utf8(label) {
                    return Err(not_utf8(&self.layout, line, column, label));
                }
            }
        }
        if let Some(column) = columns.time {
            let row = self.lines.len();
            let time = match self.times.parse_common(field(column)) {
                Some(time) => time,
                None => {
                    let by_order = |readings, text: &[u8]| self.dates.push(row, readings, text);
                    self.times.parse(field(column), by_order).map_err(fault(column))?
                }
            };
            if self.times.may_be_bare_date(time) && self.times.is_bare_date(field(column)) {
                self.bare_dates.push(row);
            }
            self.batch.times.push(time);
        }
        self.batch.users.push(user);
        self.lines.push(line);
        if has_labels {
            if let (Some(column), Some(_)) = (columns.time, columns.event) {
                self.batch.nanos.push(time::nanos(field(column), &mut self.scratch));
            }
            let Batch { events, segments, .. } = &mut self.batch;
            let all = events.iter_mut().chain(segments).zip(&self.labels);
            for (column, (labels, written)) in columns.labels().zip(all) {
                let label = if let Value::Text(text) = field(column) { text } else { written };
                self.label_bytes += label.len() + 8;
                labels.push_utf8(label);
            }
        }
        Ok(true)
    }

    /// Keeps the text of the record that was just pushed, if text is wanted: `stem` writes all
    /// that comes before a new last field. Gives what became of the record.
    #[inline(always)]
    pub fn keep(
        &mut self,
        line: u32,
        pushed: Result<bool, Fault>,
        stem: impl FnOnce(&mut Vec<u8>),
    ) -> Result<bool, Fault> {
        let (Some(keeper), &Ok(has_user)) = (&mut self.keeper, &pushed) else { return pushed };
        let users = &self.batch.users;
        let user = has_user.then(|| users.get(users.len() - 1)).flatten();
        let column = self.layout.columns.labels().next();
        let label = self.labels.first().and_then(|label| str::from_utf8(label).ok());
        let kept = keeper.keep(user, label, self.bad > 0, stem);
        kept.map(|()| has_user).map_err(|problem| Fault::new(line, column, problem))
    }

    /// Counts a record that gave no event.
    #[inline(always)]
    pub fn tally(&mut self, pushed: Result<bool, Fault>) {
        match pushed {
            Ok(has_user) => self.anonymous += u64::from(!has_user),
            Err(fault) if fault.extent != Extent::Row => _ = self.fatal.get_or_insert(fault),
            Err(fault) => {
                self.bad += 1;
                self.first_bad.get_or_insert(fault);
            }
        }
    }

    /// Puts wall-clock times in the input's zone, and finds the extremes. It must be called again
    /// whenever times have changed.
    pub fn settle_times(&mut self) {
        let times = &mut self.batch.times;
        self.times.apply_zone(times, &self.bare_dates);
        // Comparing neighbours has no chain of dependencies, and most logs are in order.
        if times.is_sorted_by_key(|time| time.seconds()) {
            let last = times.last().map_or(0, |time| time.seconds());
            self.extremes = [0, times.partition_point(|time| time.seconds() < last)];
            return;
        }
        let mut low = (i64::MAX, 0);
        let mut high = (i64::MIN, 0);
        for (row, seconds) in times.iter().map(|time| time.seconds()).enumerate() {
            low = std::hint::select_unpredictable(seconds < low.0, (seconds, row), low);
            high = std::hint::select_unpredictable(seconds > high.0, (seconds, row), high);
        }
        self.extremes = [low.1, high.1];
    }

    /// Roughly the memory that the rows take.
    pub fn bytes(&self) -> usize {
        let events = self.lines.len() * (size_of::<Time>() + size_of::<u32>());
        size_of::<Self>()
            + self.batch.users.bytes()
            + events
            + size_of_val(&self.batch.nanos[..])
            + self.label_bytes
            + self.dates.bytes()
    }

    pub fn line(&self, row: usize) -> u64 {
        self.first_line + u64::from(self.lines[row])
    }

    pub fn place_of_time(&self, row: usize) -> Place {
        self.layout.place(self.line(row), self.layout.columns.time)
    }

    pub fn first_bad(&self) -> Option<BadRow> {
        self.first_bad.as_ref().map(|fault| self.layout.locate(self.first_line, fault))
    }
}

/// Replacing what is not UTF-8 would merge labels that differ. In a text file it means another
/// encoding, and skipping such rows would leave out every label with an accent.
#[cold]
fn not_utf8(layout: &Layout, line: u32, column: usize, label: &[u8]) -> Fault {
    let problem = format!("\"{}\" is not UTF-8", excerpt(label));
    let is_text_file = layout.unit != "row";
    if !is_text_file {
        return Fault::new(line, Some(column), problem);
    }
    let problem = format!("{problem}: name the file's encoding, such as --encoding windows-1252");
    Fault { extent: Extent::Source, ..Fault::new(line, Some(column), problem) }
}

#[inline(always)]
fn is_utf8(text: &[u8]) -> bool {
    text.is_ascii() || str::from_utf8(text).is_ok()
}
