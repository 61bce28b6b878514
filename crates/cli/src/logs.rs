//! The flags that say which event logs to read, and how.

use std::{
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use anyhow::Result;
use cohortkit_compare::units;
use cohortkit_core::Ids;
use cohortkit_events::{Batch, Chosen, Event, Options, Source, Summary};

use crate::console;

#[derive(Clone, Default, clap::Args)]
#[command(next_help_heading = "Reading events")]
pub struct Logs {
    /// Event logs, or folders of them: CSV, JSON, Parquet or xlsx, perhaps gzip or zstd; - is standard input
    #[arg(value_name = "FILE", help_heading = "Arguments")]
    pub files: Vec<PathBuf>,
    /// The column of user ids: a name, a dotted path or a number [default: the one with a usual name]
    #[arg(long, value_name = "COLUMN", requires = "files")]
    pub user: Option<String>,
    /// The column of times [default: the one with a usual name]
    #[arg(long, value_name = "COLUMN", requires = "files")]
    pub time: Option<String>,
    /// How times are written, if the column leaves doubt, such as '%d/%m/%Y %H:%M'
    #[arg(long, value_name = "FORMAT", requires = "files")]
    pub time_format: Option<String>,
    /// The sheet of a workbook [default: the one that has the columns]
    #[arg(long, value_name = "NAME", requires = "files")]
    pub sheet: Option<String>,
    /// Leave out and count the rows that cannot be used, instead of stopping at the first
    #[arg(long, requires = "files")]
    pub skip_bad_rows: bool,
}

impl Logs {
    /// Passes every event to `sink`, with progress and notices, and sums up all the files.
    pub fn read(
        &self,
        event: Event,
        segments: &[String],
        sink: impl FnMut(&Batch) -> cohortkit_core::Result<()> + Send,
    ) -> Result<Summary> {
        self.read_with(&Options { event, segments: segments.into(), ..self.options() }, sink)
    }

    /// The same for a list of users, which needs no times.
    pub fn read_users(
        &self,
        mut sink: impl FnMut(&Ids) -> cohortkit_core::Result<()> + Send,
    ) -> Result<Summary> {
        self.read_with(&Options { only_users: true, ..self.options() }, |batch| sink(&batch.users))
    }

    /// The names of the files, without their folders.
    pub fn names(&self) -> Vec<String> {
        let name = |path: &PathBuf| match path.file_name() {
            Some(name) if name != "-" => name.to_string_lossy().into_owned(),
            _ => "standard input".into(),
        };
        self.files.iter().map(name).collect()
    }

    pub fn options(&self) -> Options {
        let Self { user, time, time_format, sheet, skip_bad_rows, .. } = self.clone();
        Options { user, time, time_format, sheet, skip_bad_rows, ..Options::default() }
    }

    fn read_with(
        &self,
        options: &Options,
        sink: impl FnMut(&Batch) -> cohortkit_core::Result<()> + Send,
    ) -> Result<Summary> {
        let (read, mut sources) = (Arc::new(AtomicU64::new(0)), Vec::new());
        for path in &self.files {
            sources.extend(
                Source::open_all(path)?.into_iter().map(|source| source.counting(read.clone())),
            );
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
