//! The flags that say which event logs to read, and how.

use std::{
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use anyhow::Result;
use cohortkit_compare::units;
use cohortkit_core::Ids;
use cohortkit_events::{Batch, Event, Options, Source, Summary};

use crate::console;

#[derive(Clone, Default, clap::Args)]
#[command(next_help_heading = "Reading events")]
pub struct Logs {
    /// CSV event logs, plain or gzip; - is standard input
    #[arg(value_name = "FILE", help_heading = "Arguments")]
    pub files: Vec<PathBuf>,
    /// The column of user ids [default: the one with a usual name]
    #[arg(long, value_name = "COLUMN", requires = "files")]
    pub user: Option<String>,
    /// The column of times [default: the one with a usual name]
    #[arg(long, value_name = "COLUMN", requires = "files")]
    pub time: Option<String>,
    /// How times are written if not in ISO 8601 or Unix time, such as '%d/%m/%Y %H:%M'
    #[arg(long, value_name = "FORMAT", requires = "files")]
    pub time_format: Option<String>,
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
        let Self { user, time, time_format, .. } = self.clone();
        Options { user, time, time_format, ..Options::default() }
    }

    fn read_with(
        &self,
        options: &Options,
        mut sink: impl FnMut(&Batch) -> cohortkit_core::Result<()> + Send,
    ) -> Result<Summary> {
        let read = Arc::new(AtomicU64::new(0));
        let size = self.files.iter().map(|path| size(path)).sum::<Option<u64>>();
        let of = size.map(|size| format!(" of {}", units::bytes(size))).unwrap_or_default();
        let watched = read.clone();
        let progress = console::progress(move || {
            format!("Reading: {}{of}", units::bytes(watched.load(Ordering::Relaxed)))
        });
        let mut all = Summary::default();
        for path in &self.files {
            let one = Source::open(path)?.counting(read.clone()).read(options, &mut sink)?;
            if (self.user.is_none() || self.time.is_none())
                && (&one.user_column, &one.time_column) != (&all.user_column, &all.time_column)
                && !options.only_users
            {
                let (user, time) = (&one.user_column, &one.time_column);
                progress.suspend(|| {
                    console::notice(format_args!(
                        "note: the user is {user:?} and the time is {time:?}"
                    ))
                });
            }
            (all.user_column, all.time_column) = (one.user_column, one.time_column);
            all.event_column = all.event_column.or(one.event_column);
            all.events += one.events;
            all.anonymous += one.anonymous;
            all.earliest =
                all.earliest.into_iter().chain(one.earliest).min_by_key(|end| end.0.seconds());
            all.latest = all.latest.into_iter().chain(one.latest).max_by_key(|end| end.0.seconds());
        }
        drop(progress);
        if all.anonymous > 0 {
            let count = units::count(all.anonymous);
            console::notice(format_args!("note: rows skipped for having no user id: {count}"));
        }
        Ok(all)
    }
}

fn size(path: &Path) -> Option<u64> {
    path.metadata().ok().filter(|file| file.is_file()).map(|file| file.len())
}
