//! The flags that say how to turn event logs into activity.

use anyhow::{Context, Result, anyhow};
use cohortkit_analytics::{Activity, Calendar, Date, EventBatch, Recorder, WeekStart};
use cohortkit_archive::Definition;
use cohortkit_core::{Error, Labels, Unit};
use cohortkit_events::{Batch, Event, Summary};

use crate::{console, keys::Keys, logs::Logs};

#[derive(clap::Args)]
#[command(
    next_help_heading = "Reading events",
    mut_arg("files", |files| files.conflicts_with_all(flags_of::<Keys>())),
    mut_arg("from_redis", |url| url.conflicts_with_all(flags_of::<Logs>()))
)]
pub struct Input {
    #[command(flatten)]
    pub logs: Logs,
    #[command(flatten)]
    pub calendar: CalendarFlags,
    /// The last day to include, taken as finished [default: the latest event's, still running]
    #[arg(long, value_name = "DATE")]
    pub as_of: Option<Date>,
    #[command(flatten)]
    pub keys: Keys,
}

#[derive(clap::Args)]
pub struct CalendarFlags {
    /// The calendar's zone, and unless --input-tz is given, that of times with no offset [default: UTC, or the store's]
    #[arg(long, value_name = "ZONE")]
    tz: Option<String>,
    /// monday or sunday [default: monday, or the store's]
    #[arg(long, value_name = "DAY")]
    week_start: Option<WeekStart>,
}

impl CalendarFlags {
    /// A definition with the zone and the week start that were asked for, if any were.
    pub fn over(&self, usual: Definition) -> Definition {
        let (zone, week_start) =
            (self.tz.clone().unwrap_or(usual.zone), self.week_start.unwrap_or(usual.week_start));
        Definition { zone, week_start, ..usual }
    }
}

impl Input {
    pub fn is_given(&self) -> bool {
        !self.logs.files.is_empty() || self.keys.from_redis.is_some()
    }

    /// Whether any flag speaks of the calendar.
    pub fn has_calendar(&self) -> bool {
        self.calendar.tz.is_some() || self.calendar.week_start.is_some() || self.as_of.is_some()
    }

    pub fn recorder(&self, unit: Unit) -> Result<Recorder> {
        let Definition { zone, week_start, .. } = self.calendar.over(Definition::default());
        self.recorder_in(Calendar::new(unit, &zone, week_start).context("--tz")?)
    }

    /// A recorder in a store's own calendar, up to the as-of day.
    pub fn recorder_in(&self, calendar: Calendar) -> Result<Recorder> {
        match self.as_of {
            Some(day) => Recorder::as_of(calendar, day).context("--as-of"),
            None => Ok(Recorder::new(calendar)),
        }
    }

    /// Adds the logs to a recording, with their events' names and these segments, and ends it. It
    /// is for periods of these units.
    pub fn record(
        &self,
        mut recorder: Recorder,
        units: &[Unit],
        event: Event,
        columns: &[String],
    ) -> Result<(Activity, Summary)> {
        if let Some(url) = &self.keys.from_redis {
            self.keys.record(url, &mut recorder, units, columns, self.as_of)?;
            return Ok((recorder.finish()?, Summary::default()));
        }
        let calendar = recorder.calendar().clone();
        let summary = self.logs.read(&calendar, event, columns, |batch| {
            recorder.record_batch(EventBatch {
                users: &batch.users,
                times: &batch.times,
                nanos: &batch.nanos,
                events: batch.events.as_ref(),
                segments: &segments(columns, batch),
            })
        })?;
        let activity = recorder.finish().map_err(|error| self.explain(error, &summary))?;
        let (latest, as_of) = (activity.latest_event(), activity.as_of());
        if latest < as_of {
            console::notice(format_args!(
                "note: the last event is on {latest}, so nobody counts as active from then until {as_of} (--as-of)"
            ));
        }
        Ok((activity, summary))
    }

    /// Points a complaint about the span of the times at the rows that bound it.
    fn explain(&self, error: Error, summary: &Summary) -> anyhow::Error {
        match (&error, &summary.earliest, &summary.latest) {
            (Error::TooLarge(_), Some((_, earliest)), Some((_, latest))) => {
                let end = self.as_of.map_or(format!("the latest time is at {latest}"), |day| {
                    format!("--as-of is {day}")
                });
                anyhow!("{error}\n  the earliest time is at {earliest}\n  {end}")
            }
            _ => anyhow!(
                "{}: {error}",
                Vec::from_iter(self.logs.files.iter().map(|path| path.display().to_string()))
                    .join(", ")
            ),
        }
    }
}

/// The ids of a group of flags, so that another source of data can refuse them all.
///
/// `requires` is not enough for that: clap waives it when what is required conflicts with a flag
/// that was given, and the flag would then be accepted and have no effect.
pub fn flags_of<Flags: clap::Args>() -> Vec<clap::Id> {
    let command = Flags::augment_args(clap::Command::new(""));
    command.get_arguments().map(|flag| flag.get_id().clone()).collect()
}

/// A batch's segment values, each with its column's name.
pub fn segments<'a>(columns: &'a [String], batch: &'a Batch) -> Vec<(&'a str, &'a Labels)> {
    columns.iter().map(String::as_str).zip(&batch.segments).collect()
}

pub fn first_cohort(activity: &Activity) -> String {
    let first = activity.calendar().label(activity.timeline().period(0));
    format!("the first cohort, {first}, may hold users from before the log began")
}
