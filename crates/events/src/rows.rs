//! Where every format's records become events.

use std::{hint::select_unpredictable, sync::Arc};

use cohortkit_core::{Id, Labels, Time};

use crate::{
    BadRow, Batch, Error, Place,
    columns::Columns,
    error::excerpt,
    format::Scan,
    pipeline,
    relay::Keeper,
    time::{Dates, TimeParser},
    user,
    value::Value,
};

/// Takes each stretch of rows in order, and says whether it wants more.
pub type Sink<'a> = dyn FnMut(&mut Rows) -> Result<bool, Error> + Send + 'a;

/// What all the rows of a source share.
pub struct Layout {
    pub file: String,
    /// See [`Place::unit`].
    pub unit: &'static str,
    /// Whether a column's position means anything to the user.
    pub numbered: bool,
    pub columns: Columns,
}

impl Layout {
    pub fn place(&self, line: u64, column: Option<usize>) -> Place {
        let name = column.and_then(|column| self.columns.names.get(column));
        Place {
            file: self.file.clone(),
            unit: self.unit,
            line,
            column: column.filter(|_| self.numbered).map(|column| column + 1),
            column_name: name.filter(|name| !name.is_empty()).cloned(),
        }
    }
}

/// Something wrong in a stretch of rows.
#[derive(Debug)]
pub struct Fault {
    /// Lines since the stretch began.
    pub line: u32,
    /// From 0.
    pub column: Option<usize>,
    pub problem: String,
}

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
    /// The fault that ended the stretch early.
    fatal: Option<Fault>,
    pub dates: Dates,
    /// The events with the earliest and the latest time.
    pub extremes: [usize; 2],
    /// The records' own text, if that is to be passed on.
    pub keeper: Option<Keeper>,
    /// A record's labels, if they had to be written out or the keeper wants them.
    labels: Vec<Vec<u8>>,
    label_bytes: usize,
    times: TimeParser,
    scratch: Vec<u8>,
}

impl Rows {
    pub fn new(layout: Arc<Layout>, times: TimeParser) -> Self {
        let events = layout.columns.event.map(|_| Labels::default());
        let segments = vec![Labels::default(); layout.columns.segments.len()];
        Self {
            labels: layout.columns.labels().map(|_| Vec::new()).collect(),
            layout,
            batch: Batch { events, segments, ..Batch::default() },
            lines: Vec::new(),
            first_line: 0,
            anonymous: 0,
            bad: 0,
            first_bad: None,
            fatal: None,
            dates: Dates::default(),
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
        let Batch { users, times, events, segments } = &mut self.batch;
        users.clear();
        times.clear();
        events.iter_mut().chain(segments).for_each(Labels::clear);
        self.lines.clear();
        self.dates.clear();
        (self.anonymous, self.bad, self.first_bad, self.label_bytes) = (0, 0, None, 0);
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
        let fault = |column| move |problem| Fault { line, column: Some(column), problem };
        let user = field(columns.user);
        let user = match user::typed(user) {
            Some(id) => id,
            None => match Id::parse(user.text(&mut self.scratch).map_err(fault(columns.user))?) {
                Id::Text(text) if user::is_null(text) => return Ok(false),
                Id::Text(text) if let Some(integer) = user::from_scientific(text) => {
                    Id::Integer(integer.map_err(fault(columns.user))?)
                }
                id => id,
            },
        };
        if let Some(keeper) = &mut self.keeper {
            keeper.note_spelling(user, field(columns.user));
        }
        let has_labels = columns.event.is_some() || !columns.segments.is_empty();
        if has_labels {
            for (column, label) in columns.labels().zip(&mut self.labels) {
                match field(column) {
                    Value::Text(text) if is_utf8(text) && self.keeper.is_none() => {}
                    value => write_label(value, label).map_err(fault(column))?,
                }
            }
        }
        if let Some(column) = columns.time {
            if let Some(time) = self.times.parse_common(field(column)) {
                self.batch.times.push(time);
            } else {
                let row = self.lines.len();
                let time = self
                    .times
                    .parse(field(column), |readings, text| self.dates.push(row, readings, text));
                self.batch.times.push(time.map_err(fault(column))?);
            }
        }
        self.batch.users.push(user);
        self.lines.push(line);
        if has_labels {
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

    /// Adds consecutive records a column at a time, which is faster, and says whether it did. It
    /// adds none unless each is an event whose fields have their usual forms.
    #[cfg(feature = "parquet")]
    pub fn push_usual<'a>(
        &mut self,
        columns: &Columns,
        lines: std::ops::Range<u32>,
        column: impl Fn(usize) -> &'a crate::parquet::Column,
    ) -> bool {
        let (Batch { users, times, events, segments }, mut is_usual) = (&mut self.batch, true);
        if let Some(time) = columns.time {
            column(time).map_into(
                times,
                #[inline(always)]
                |value| {
                    self.times.parse_common(value).unwrap_or_else(|| {
                        is_usual = false;
                        Time::Utc(0)
                    })
                },
            );
        }
        column(columns.user).map_into(
            &mut (),
            #[inline(always)]
            |value| match user::usual(value) {
                Some(id) => users.push(id),
                None => is_usual = false,
            },
        );
        for labels in columns.labels() {
            column(labels).map_into(
                &mut (),
                #[inline(always)]
                |value| {
                    is_usual &= matches!(value, Value::Text(text) if is_utf8(text));
                },
            );
        }
        if !is_usual {
            users.truncate(self.lines.len());
            times.truncate(self.lines.len());
            return false;
        }
        for (from, labels) in columns.labels().zip(events.iter_mut().chain(segments)) {
            column(from).map_into(
                &mut (),
                #[inline(always)]
                |value| {
                    if let Value::Text(text) = value {
                        self.label_bytes += text.len() + 8;
                        labels.push_utf8(text);
                    }
                },
            );
        }
        self.lines.extend(lines);
        true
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
        kept.map(|()| has_user).map_err(|problem| Fault { line, column, problem })
    }

    /// Counts a record that gave no event.
    #[inline(always)]
    pub fn tally(&mut self, pushed: Result<bool, Fault>) {
        match pushed {
            Ok(has_user) => self.anonymous += u64::from(!has_user),
            Err(fault) => {
                self.bad += 1;
                self.first_bad.get_or_insert(fault);
            }
        }
    }

    /// To be called once the times are final.
    pub fn find_extremes(&mut self) {
        let (mut low, mut high) = ((i64::MAX, 0), (i64::MIN, 0));
        if self.layout.columns.in_utc {
            self.batch.times.iter_mut().for_each(|time| *time = Time::Utc(time.seconds()));
        }
        for (row, seconds) in self.batch.times.iter().map(|time| time.seconds()).enumerate() {
            low = select_unpredictable(seconds < low.0, (seconds, row), low);
            high = select_unpredictable(seconds > high.0, (seconds, row), high);
        }
        self.extremes = [low.1, high.1];
    }

    /// Roughly the memory that the rows take.
    pub fn bytes(&self) -> usize {
        let events = self.lines.len() * (size_of::<Time>() + size_of::<u32>());
        size_of::<Self>()
            + self.batch.users.bytes()
            + events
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
        self.first_bad.as_ref().map(|fault| self.locate(fault))
    }

    fn locate(&self, Fault { line, column, problem }: &Fault) -> BadRow {
        let place = self.layout.place(self.first_line + u64::from(*line), *column);
        BadRow { place, problem: problem.clone() }
    }
}

/// Replacing what is not UTF-8 would merge labels that differ.
fn write_label(value: Value, label: &mut Vec<u8>) -> Result<(), String> {
    value.write(label)?;
    if is_utf8(label) {
        return Ok(());
    }
    Err(format!("\"{}\" is not UTF-8: save the file in that encoding", excerpt(label)))
}

#[inline(always)]
fn is_utf8(text: &[u8]) -> bool {
    text.is_ascii() || str::from_utf8(text).is_ok()
}

/// Parses a source on every core, and returns the number of the line after its last.
///
/// `fetch` puts the next stretch in a `Job`, or says that there is none. `parse` turns that into
/// rows, and returns how many lines it took, or the fault after which nothing can be trusted.
pub fn parse_all<Job: Default>(
    scan: Scan,
    layout: &Arc<Layout>,
    mut first_line: u64,
    fetch: impl FnMut(&mut Job) -> Result<bool, Error> + Send,
    parse: impl Fn(&mut Job, &mut Rows) -> Result<u32, Fault> + Sync,
) -> Result<u64, Error> {
    let times = TimeParser::new(scan.options.time_format.clone());
    let new_rows = || Rows {
        keeper: scan.frame.clone().map(Keeper::new),
        ..Rows::new(layout.clone(), times.clone())
    };
    if scan.frame.is_some() {
        // A header is passed on even if no row follows.
        (scan.sink)(&mut new_rows())?;
    }
    pipeline::run(
        // A second thread, waiting on a slow stream, would hold back an error.
        scan.frame.is_none(),
        || (new_rows(), 0),
        fetch,
        |job, (rows, lines)| {
            rows.clear();
            match parse(job, rows) {
                Ok(taken) => *lines = taken,
                Err(fault) => rows.fatal = Some(fault),
            }
            rows.find_extremes();
        },
        |(rows, lines)| {
            rows.first_line = first_line;
            first_line += u64::from(*lines);
            let fatal = rows.fatal.take().map(|fault| rows.locate(&fault));
            match (rows.first_bad().filter(|_| !scan.options.skip_bad_rows), fatal) {
                (Some(bad), _) => Err(Error::Row(bad.into())),
                (None, Some(BadRow { place, problem })) => Err(Error::unsound(place, problem)),
                (None, None) => (scan.sink)(rows),
            }
        },
    )?;
    Ok(first_line)
}
