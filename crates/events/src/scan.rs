//! One pass over one source: what every format's parser is given, and the loop that they share.

use std::sync::Arc;

use crate::{
    BadRow, Error, Place,
    columns::{Columns, Request},
    layout::{Fault, Layout},
    pipeline,
    relay::{Frame, Keeper},
    rows::Rows,
    time::TimeParser,
};

/// The most lines in a row that may hold no record. A small archive can hold billions, and a
/// spreadsheet pads a table with at most a million.
const MAX_BLANK_LINES: u64 = 16_000_000;

/// Takes each stretch of rows in order, and says whether it wants more.
pub type Sink<'a> = dyn FnMut(&mut Rows) -> Result<bool, Error> + Send + 'a;

/// The columns that were read, with those still awaited. There are none if the source is empty.
pub type Scanned = Result<Option<Columns>, Error>;

pub struct Scan<'a> {
    pub file: String,
    pub request: Request<'a>,
    /// With no sink, the scan ends as soon as the columns are known.
    pub sink: Option<&'a mut Sink<'a>>,
    /// If the records' own text is to be passed on.
    pub frame: Option<Frame>,
    /// Whether it is a few records of a longer log.
    pub is_excerpt: bool,
    /// Whether it is a workbook that numbers its days from 1904.
    pub counts_from_1904: bool,
}

impl Scan<'_> {
    /// Parses the source on every core, and returns the number of the line after its last.
    ///
    /// `fetch` puts the next stretch in a `Job`, or says that there is none. `parse` turns that into
    /// rows, and returns how many lines it took, or the fault after which nothing can be trusted.
    pub fn parse_all<Job: Default>(
        self,
        layout: &Arc<Layout>,
        first_line: u64,
        fetch: impl FnMut(&mut Job) -> Result<bool, Error> + Send,
        parse: impl Fn(&mut Job, &mut Rows) -> Result<u32, Fault> + Sync,
    ) -> Result<u64, Error> {
        let Some(sink) = self.sink else { return Ok(first_line) };
        let options = self.request.options;
        let times = TimeParser::new(options, layout.columns.in_utc, self.counts_from_1904);
        let new_rows = || {
            let mut rows = Rows::new(layout.clone(), times.clone());
            rows.keeper = self.frame.clone().map(Keeper::new);
            rows
        };
        if self.frame.is_some() {
            // A header is passed on even if no row follows.
            sink(&mut new_rows())?;
        }
        let mut progress = Position { line: first_line, ..Position::default() };
        pipeline::run(
            // A second thread, waiting on a slow stream, would hold back an error.
            self.frame.is_none(),
            || (new_rows(), 0),
            fetch,
            |job, (rows, lines)| {
                rows.clear();
                match parse(job, rows) {
                    Ok(taken) => *lines = taken,
                    Err(fault) => _ = rows.fatal.get_or_insert(fault),
                }
                rows.settle_times();
            },
            |(rows, lines)| {
                progress.advance(rows, *lines)?;
                require_sound(rows, options.skip_bad_rows)?;
                sink(rows)
            },
        )?;
        if options.needs_hours {
            progress.require_hours(options.flag_prefix)?;
        }
        Ok(progress.line)
    }
}

/// Fails on a fault that cannot be skipped.
fn require_sound(rows: &mut Rows, skips_bad_rows: bool) -> Result<(), Error> {
    if !skips_bad_rows && let Some(bad) = rows.first_bad() {
        return Err(Error::Row(bad.into()));
    }
    let Some(fault) = rows.fatal.take() else { return Ok(()) };
    let BadRow { place, problem } = rows.layout.locate(rows.first_line, &fault);
    Err(Error::unsound(place, problem))
}

/// How far a scan has come, and what it has seen on the way.
#[derive(Default)]
struct Position {
    /// The number of the next line.
    line: u64,
    /// The lines since the last stretch that had a record.
    blank_lines: u64,
    first_bare_date: Option<Place>,
    has_time_of_day: bool,
}

impl Position {
    /// Numbers the next stretch of rows, which took this many lines.
    fn advance(&mut self, rows: &mut Rows, lines: u32) -> Result<(), Error> {
        rows.first_line = self.line;
        self.line += u64::from(lines);
        self.has_time_of_day |= rows.bare_dates.len() < rows.lines.len();
        if let (None, Some(&row)) = (&self.first_bare_date, rows.bare_dates.first()) {
            self.first_bare_date = Some(rows.place_of_time(row));
        }
        self.blank_lines = if rows.is_blank() { self.blank_lines + u64::from(lines) } else { 0 };
        if self.blank_lines > MAX_BLANK_LINES {
            let millions = MAX_BLANK_LINES / 1_000_000;
            let problem = format!("over {millions} million lines in a row are blank: remove them");
            let place = rows.layout.place(self.line - self.blank_lines, None);
            return Err(Error::unsound(place, problem));
        }
        Ok(())
    }

    /// Fails if the source had dates and no time of day, which would put everyone in hour 0.
    fn require_hours(&mut self, flag_prefix: &str) -> Result<(), Error> {
        match self.first_bare_date.take() {
            Some(place) if !self.has_time_of_day => {
                let problem = format!(
                    "these are dates with no time of day, so they have no hour: choose a longer \
                     --period, or join two columns, as in --{flag_prefix}time date+time"
                );
                Err(Error::unsound(place, problem))
            }
            _ => Ok(()),
        }
    }
}
