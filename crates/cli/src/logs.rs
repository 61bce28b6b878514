//! The flags that say which event logs to read, and how.

use std::{
    cell::RefCell,
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use anyhow::{Result, bail};
use cohortkit_analytics::Calendar;
use cohortkit_compare::units;
use cohortkit_core::Unit;
use cohortkit_events::{
    Batch, Chosen, Delimiter, Dialect, Earlier, Encoding, Event, Options, Quote, Source, Summary,
    Zone,
};

use crate::{console, user_table::UserTable};

#[derive(Default, clap::Args)]
#[command(
    next_help_heading = "Reading events",
    mut_arg("delimiter", |flag| flag.requires("files")),
    mut_arg("quote", |flag| flag.requires("files")),
    mut_arg("encoding", |flag| flag.requires("files"))
)]
pub struct Logs {
    /// Event logs, or folders of them: CSV, JSON, Parquet or xlsx, perhaps gzip, zstd or zip; - is standard input
    #[arg(value_name = "FILE", help_heading = "Arguments")]
    pub files: Vec<PathBuf>,
    /// The column of user ids: a name, a dotted path or a number [default: the one with a usual name]
    #[arg(long, value_name = "COLUMN", requires = "files")]
    pub user: Option<String>,
    /// The column of times, or DATE_COLUMN+TIME_COLUMN [default: the one with a usual name]
    #[arg(long, value_name = "COLUMN", requires = "files")]
    pub time: Option<String>,
    /// How times are written, if the column leaves doubt, such as '%d/%m/%Y %H:%M'
    #[arg(long, value_name = "FORMAT", requires = "files")]
    pub time_format: Option<String>,
    /// The zone of times that have no offset [default: --tz]
    #[arg(long, value_name = "ZONE", requires = "files")]
    pub input_tz: Option<Zone>,
    #[command(flatten)]
    pub dialect: DialectFlags,
    /// The sheet of a workbook [default: the one that has the columns]
    #[arg(long, value_name = "NAME", requires = "files")]
    pub sheet: Option<String>,
    /// Leave out and count the rows that cannot be used, instead of stopping at the first
    #[arg(long, requires = "files")]
    pub skip_bad_rows: bool,
    /// The columns of the store that the events are for.
    #[arg(skip)]
    pub earlier: Earlier,
    /// Tables that were read before the logs, and that must each share a user with them.
    #[arg(skip)]
    user_tables: RefCell<Vec<UserTable>>,
}

/// The flags that say how a text file is written.
#[derive(Clone, Copy, Default, clap::Args)]
pub struct DialectFlags {
    /// What separates a table's fields: one character, or tab [default: whichever gives a header]
    #[arg(long, value_name = "CHARACTER")]
    delimiter: Option<Delimiter>,
    /// none if quotes are plain text, or double if they enclose fields even across what look like rows
    #[arg(long, value_name = "STYLE")]
    quote: Option<Quote>,
    /// The encoding of text files, such as windows-1252 or shift_jis [default: UTF-8]
    #[arg(long, value_name = "LABEL")]
    encoding: Option<Encoding>,
}

impl From<DialectFlags> for Dialect {
    fn from(DialectFlags { delimiter, quote, encoding }: DialectFlags) -> Self {
        Self { delimiter, quote, encoding }
    }
}

impl Logs {
    /// Passes every event to `sink`, with progress and notices, and sums up all the files. The
    /// events are for this calendar.
    pub fn read(
        &self,
        calendar: &Calendar,
        event: Event,
        segments: &[String],
        mut sink: impl FnMut(&Batch) -> cohortkit_core::Result<()> + Send,
    ) -> Result<Summary> {
        let options = Options { event, segments: segments.into(), ..self.options(calendar) };
        let mut unmatched = self.user_tables.take();
        let has_workbook_table = unmatched.iter().any(|table| table.is_workbook);
        let mut example = None;
        let summary = read(&self.files, &options, |batch| {
            unmatched.retain(|table| !table.has_any(&batch.users));
            example = example.take().or_else(|| Some(batch.users.get(0)?.to_string()));
            sink(batch)
        })?;
        if self.sheet.is_some() && !summary.has_workbook && !has_workbook_table {
            bail!("--sheet names a sheet of an xlsx workbook, and no file is one: leave it out");
        }
        if let (Some(example), Some(columns)) = (example, summary.columns.first()) {
            let is_continued = !matches!(self.earlier, Earlier::Nothing);
            for table in unmatched {
                table.report_no_match(&columns.user, &example, is_continued)?;
            }
        }
        Ok(summary)
    }

    /// Makes the next [`read`](Self::read) check that some user of this table is in the logs.
    pub fn expect_users_of(&self, table: UserTable) {
        self.user_tables.borrow_mut().push(table);
    }

    /// The names of the files, without their folders.
    pub fn names(&self) -> Vec<String> {
        let name = |path: &PathBuf| match path.file_name() {
            Some(name) if name != "-" => name.to_string_lossy().into_owned(),
            _ => "standard input".into(),
        };
        self.files.iter().map(name).collect()
    }

    /// What the flags ask for, when the events are for this calendar.
    pub fn options(&self, calendar: &Calendar) -> Options {
        Options {
            user: self.user.clone(),
            time: self.time.clone(),
            time_format: self.time_format.clone(),
            input_zone: self.input_tz.clone(),
            calendar_zone: calendar.zone().parse().ok(),
            needs_hours: calendar.unit() == Unit::Hour,
            sheet: self.sheet.clone(),
            skip_bad_rows: self.skip_bad_rows,
            dialect: self.dialect.into(),
            earlier: self.earlier.clone(),
            ..Options::default()
        }
    }
}

/// Reads files and folders as one log, with progress and notices.
pub fn read(
    paths: &[PathBuf],
    options: &Options,
    sink: impl FnMut(&Batch) -> cohortkit_core::Result<()> + Send,
) -> Result<Summary> {
    let read = Arc::new(AtomicU64::new(0));
    let mut sources = Vec::new();
    for path in paths {
        let opened = Source::open_all(path)?;
        sources.extend(opened.into_iter().map(|source| source.counting(read.clone())));
    }
    let size = sources.iter().map(Source::size).sum::<Option<u64>>();
    let of = size.map(|size| format!(" of {}", units::bytes(size))).unwrap_or_default();
    let progress = console::progress(move || {
        let read = read.load(Ordering::Relaxed).min(size.unwrap_or(u64::MAX));
        format!("Reading: {}{of}", units::bytes(read))
    });
    let summary = cohortkit_events::read(sources, options, sink)?;
    drop(progress);
    explain(options, &summary);
    Ok(summary)
}

/// Says what was chosen or left out without the user's asking for it by name.
pub fn explain(options: &Options, summary: &Summary) {
    let was_named = |Chosen { user, time, event, .. }: &&Chosen| {
        options.user.as_ref() == Some(user)
            && (time.is_none() || options.time == *time)
            && (event.is_none() || matches!(options.event, Event::Column(_)))
    };
    let columns = summary.columns.iter().filter(move |chosen| !was_named(chosen)).map(|chosen| {
        match (&chosen.user, &chosen.time, &chosen.event) {
            (user, None, _) => format!("the users are in {user:?}"),
            (user, Some(time), None) => format!("the user is {user:?} and the time is {time:?}"),
            (user, Some(time), Some(event)) => {
                format!("the user is {user:?}, the time is {time:?} and the event is {event:?}")
            }
        }
    });
    let empty = summary.empty.first().map(|file| {
        format!(
            "files that are empty: {}, such as {file}",
            units::count(summary.empty.len() as u64)
        )
    });
    let anonymous = (summary.anonymous > 0).then(|| {
        format!("rows skipped for having no user id: {}", units::count(summary.anonymous))
    });
    let bad = summary
        .bad_row
        .as_ref()
        .map(|row| format!("bad rows skipped: {}, such as {row}", units::count(summary.bad_rows)));
    for notice in columns.chain(empty).chain(anonymous).chain(bad) {
        console::notice(format_args!("note: {notice}"));
    }
}
