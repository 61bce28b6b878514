//! Reads several sources as one log, and makes the judgements that no single row allows: the order
//! of its dates, which of its times are strays, and which columns it has. Rows wait in a backlog until
//! they can be judged.

mod choice;
mod eras;

use std::collections::VecDeque;

use choice::Choice;
use eras::Eras;

use crate::{Batch, Error, Options, Source, Summary, format, rows::Rows, time::Orders};

/// The most memory that waiting rows take.
const BACKLOG_BYTES: usize = 64 << 20;

/// Passes every event of the sources to `consume`, in order and one batch at a time, though not
/// always on the calling thread.
///
/// On an error, earlier batches have been consumed already, perhaps with a stray time among them:
/// what was made of them must be discarded.
pub fn read(
    sources: Vec<Source>,
    options: &Options,
    mut consume: impl FnMut(&Batch) -> cohortkit_core::Result<()> + Send,
) -> Result<Summary, Error> {
    let sources = unpack(sources)?;
    let mut choice = Choice::new(options, &sources);
    let mut log = Log {
        options: choice.options.clone(),
        consume: &mut consume,
        unfinished: sources.iter().map(Source::again).collect(),
        orders: Orders::default(),
        eras: Eras::default(),
        undated: VecDeque::new(),
        unjudged: VecDeque::new(),
        held_bytes: 0,
        summary: Summary::default(),
    };
    for source in sources {
        let file = source.name.clone();
        let is_excerpt = source.is_excerpt;
        let mut sink = |rows: &mut Rows| log.admit(rows).map(|()| true);
        let scanned = format::scan(source, &choice.options, &mut sink)?;
        log.unfinished.pop_front();
        let Some(columns) = scanned else {
            log.summary.empty.push(file);
            continue;
        };
        choice.learn(&file, &columns, is_excerpt);
        log.summary.has_workbook |= columns.in_workbook;
        let chosen = columns.chosen();
        log.summary.event_column = log.summary.event_column.or(chosen.event.clone());
        if !log.summary.columns.contains(&chosen) {
            log.summary.columns.push(chosen);
        }
    }
    if let ([], [file, ..]) = (&log.summary.columns[..], &log.summary.empty[..]) {
        return Err(Error::io(file, "it is empty, so there are no events"));
    }
    choice.require_all_found()?;
    log.finish()
}

/// The sources, with each zip archive replaced by its files.
fn unpack(sources: Vec<Source>) -> Result<Vec<Source>, Error> {
    let mut files = Vec::new();
    for source in sources {
        files.extend(source.unpack()?);
    }
    if files.len() > 1 {
        files.iter_mut().for_each(|file| file.is_one_of_many = true);
    }
    Ok(files)
}

struct Log<'a> {
    options: Options,
    consume: &'a mut (dyn FnMut(&Batch) -> cohortkit_core::Result<()> + Send),
    /// The source being read and those after it. A stream is `None`.
    unfinished: VecDeque<Option<Source<'static>>>,
    orders: Orders,
    eras: Eras,
    /// Rows that wait for the order of dates.
    undated: VecDeque<Rows>,
    /// Earlier rows that wait for enough others to tell strays by.
    unjudged: VecDeque<Rows>,
    held_bytes: usize,
    summary: Summary,
}

impl Log<'_> {
    fn admit(&mut self, rows: &mut Rows) -> Result<(), Error> {
        self.summary.anonymous += rows.anonymous;
        self.summary.bad_rows += rows.bad;
        if self.summary.bad_row.is_none() {
            self.summary.bad_row = rows.first_bad();
        }
        self.orders.learn(rows)?;
        if rows.lines.is_empty() {
            return Ok(());
        }
        if self.undated.is_empty() && self.orders.apply(rows) {
            return self.admit_dated(rows);
        }
        self.held_bytes += rows.bytes();
        self.undated.push_back(rows.take());
        self.release_dated()?;
        if self.held_bytes > BACKLOG_BYTES && self.unjudged.is_empty() && !self.undated.is_empty() {
            self.look_ahead()?;
            self.release_dated()?;
            self.require_dated()?;
        }
        self.release_judged(BACKLOG_BYTES)
    }

    fn release_dated(&mut self) -> Result<(), Error> {
        while let Some(mut rows) = self.undated.pop_front() {
            let bytes = rows.bytes();
            if !self.orders.apply(&mut rows) {
                self.undated.push_front(rows);
                break;
            }
            self.held_bytes -= bytes;
            self.admit_dated(&mut rows)?;
        }
        Ok(())
    }

    /// Reads on through the files, keeping nothing, until a date settles the order.
    fn look_ahead(&mut self) -> Result<(), Error> {
        for source in self.unfinished.iter().flatten().filter_map(Source::again) {
            let orders = &mut self.orders;
            let scanned = format::scan(source, &self.options, &mut |rows| {
                orders.learn(rows).map(|()| !orders.is_settled())
            });
            if self.orders.is_settled() {
                break;
            }
            scanned?;
        }
        Ok(())
    }

    fn require_dated(&self) -> Result<(), Error> {
        let reason = if self.unfinished.iter().any(Option::is_none) {
            "a stream cannot wait any longer for one that settles it"
        } else {
            "no date in the column settles it"
        };
        self.undated.front().map_or(Ok(()), |rows| Err(self.orders.unsettled(rows, reason)))
    }

    fn admit_dated(&mut self, rows: &mut Rows) -> Result<(), Error> {
        self.eras.add(rows);
        if !self.options.skip_bad_rows {
            // A stray will fail the whole read, so nothing need wait.
            return self.deliver(&rows.batch);
        }
        self.held_bytes += rows.bytes();
        self.unjudged.push_back(rows.take());
        self.release_judged(BACKLOG_BYTES)
    }

    fn release_judged(&mut self, keep_bytes: usize) -> Result<(), Error> {
        while let Some(rows) = self.unjudged.pop_front_if(|_| self.held_bytes > keep_bytes) {
            self.held_bytes -= rows.bytes();
            let kept = self.eras.without_strays(&rows.batch);
            self.deliver(kept.as_ref().unwrap_or(&rows.batch))?;
        }
        Ok(())
    }

    fn deliver(&mut self, batch: &Batch) -> Result<(), Error> {
        self.summary.events += batch.users.len() as u64;
        match (self.consume)(batch) {
            // A stray time is the likelier cause, and the more useful message.
            Err(error @ cohortkit_core::Error::TooLarge(_)) if !self.options.skip_bad_rows => {
                self.eras.conclude(false, &mut self.summary).and(Err(error.into()))
            }
            consumed => Ok(consumed?),
        }
    }

    fn finish(mut self) -> Result<Summary, Error> {
        self.release_dated()?;
        self.require_dated()?;
        self.release_judged(0)?;
        self.eras.conclude(self.options.skip_bad_rows, &mut self.summary)?;
        Ok(self.summary)
    }
}
