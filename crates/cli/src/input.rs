//! The flags that say how to read event logs.

use std::{
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use anyhow::{Context, Result, anyhow};
use cohortkit_analytics::{Activity, Calendar, Date, Recorder, WeekStart};
use cohortkit_compare::{Source, units};
use cohortkit_core::{Error, Unit};
use cohortkit_events::{Options, Summary};

use crate::console;

#[derive(clap::Args)]
#[command(next_help_heading = "Reading events")]
pub struct Input {
    /// CSV event logs, plain or gzip; - is standard input
    #[arg(value_name = "FILE", help_heading = "Arguments")]
    pub files: Vec<PathBuf>,
    /// The column of user ids [default: the one with a usual name]
    #[arg(long, value_name = "COLUMN", requires = "files")]
    user: Option<String>,
    /// The column of times [default: the one with a usual name]
    #[arg(long, value_name = "COLUMN", requires = "files")]
    time: Option<String>,
    /// How times are written if not in ISO 8601 or Unix time, such as '%d/%m/%Y %H:%M'
    #[arg(long, value_name = "FORMAT", requires = "files")]
    time_format: Option<String>,
    /// The calendar's zone, in which times with no offset are also read
    #[arg(long, value_name = "ZONE", default_value = "UTC", requires = "files")]
    tz: String,
    /// monday or sunday
    #[arg(long, value_name = "DAY", default_value = "monday", requires = "files")]
    week_start: WeekStart,
    /// The last day to include, taken as finished [default: the latest event's, still running]
    #[arg(long, value_name = "DATE", requires = "files")]
    as_of: Option<Date>,
}

impl Input {
    pub fn read(&self, unit: Unit) -> Result<(Activity, Source)> {
        let calendar = Calendar::new(unit, &self.tz, self.week_start).context("--tz")?;
        let mut recorder = match self.as_of {
            Some(day) => Recorder::as_of(calendar, day).context("--as-of")?,
            None => Recorder::new(calendar),
        };
        let summaries = self.record(&mut recorder)?;
        let anonymous = summaries.iter().map(|summary| summary.anonymous).sum();

        if self.user.is_none() || self.time.is_none() {
            let mut columns = Vec::from_iter(
                summaries.iter().map(|summary| (&summary.user_column, &summary.time_column)),
            );
            columns.dedup();
            columns.iter().for_each(|(user, time)| {
                console::notice(format_args!("note: the user is {user:?} and the time is {time:?}"))
            });
        }
        if anonymous > 0 {
            console::notice(format_args!(
                "note: rows skipped for having no user id: {}",
                units::count(anonymous)
            ));
        }
        let activity = recorder.finish().map_err(|error| self.explain(error, &summaries))?;
        let first = activity.calendar().label(activity.timeline().period(0));
        console::notice(format_args!(
            "note: the first cohort, {first}, may hold users from before the log began"
        ));

        let (latest, as_of) = (activity.latest_event(), activity.as_of());
        if latest < as_of {
            console::notice(format_args!(
                "note: the last event is on {latest}, so nobody counts as active from then until {as_of} (--as-of)"
            ));
        }

        let events = activity.events();
        let name = |path: &PathBuf| match path.file_name() {
            Some(name) if name != "-" => name.to_string_lossy().into_owned(),
            _ => "standard input".into(),
        };
        Ok((
            activity,
            Source::Files { names: self.files.iter().map(name).collect(), events, anonymous },
        ))
    }

    fn record(&self, recorder: &mut Recorder) -> Result<Vec<Summary>> {
        let options = Options {
            user: self.user.clone(),
            time: self.time.clone(),
            time_format: self.time_format.clone(),
            ..Options::default()
        };
        let (read, size) = (
            Arc::new(AtomicU64::new(0)),
            self.files.iter().map(|path| size(path)).sum::<Option<u64>>(),
        );
        let (watched, of) = (
            read.clone(),
            size.map(|size| format!(" of {}", units::bytes(size))).unwrap_or_default(),
        );
        let _progress = console::progress(move || {
            format!("Reading: {}{of}", units::bytes(watched.load(Ordering::Relaxed)))
        });
        let read_file = |path: &PathBuf| {
            let source = cohortkit_events::Source::open(path)?.counting(read.clone());
            Ok(source.read(&options, |batch| recorder.record(&batch.users, &batch.times))?)
        };
        self.files.iter().map(read_file).collect()
    }

    /// Points a complaint about the span of the times at the rows that bound it.
    fn explain(&self, error: Error, summaries: &[Summary]) -> anyhow::Error {
        let earliest = summaries
            .iter()
            .filter_map(|summary| summary.earliest.as_ref())
            .min_by_key(|(time, _)| time.seconds());
        let latest = summaries
            .iter()
            .filter_map(|summary| summary.latest.as_ref())
            .max_by_key(|(time, _)| time.seconds());
        match (&error, earliest, latest) {
            (Error::TooLarge(_), Some((_, earliest)), Some((_, latest))) => {
                let end = self.as_of.map_or(format!("the latest time is at {latest}"), |day| {
                    format!("--as-of is {day}")
                });
                anyhow!("{error}\n  the earliest time is at {earliest}\n  {end}")
            }
            _ => anyhow!(
                "{}: {error}",
                Vec::from_iter(self.files.iter().map(|path| path.display().to_string())).join(", ")
            ),
        }
    }
}

fn size(path: &Path) -> Option<u64> {
    path.metadata().ok().filter(|file| file.is_file()).map(|file| file.len())
}
