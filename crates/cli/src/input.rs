//! The flags that say how to turn event logs into activity.

use anyhow::{Context, Result, anyhow};
use cohortkit_analytics::{Activity, Calendar, Date, Recorder, WeekStart};
use cohortkit_compare::Source;
use cohortkit_core::{Error, Labels, Unit};
use cohortkit_events::{Batch, Event, Summary};

use crate::{console, logs::Logs};

#[derive(clap::Args)]
#[command(next_help_heading = "Reading events")]
pub struct Input {
    #[command(flatten)]
    pub logs: Logs,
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
    /// Who was active in each period, and nothing more.
    pub fn read(&self, unit: Unit) -> Result<(Activity, Source)> {
        let (activity, summary) = self.record(self.recorder(unit)?, Event::Unread, &[])?;
        console::notice(format_args!("note: {}", first_cohort(&activity)));
        let (names, events) = (self.logs.names(), activity.events());
        Ok((activity, Source::Files { names, events, anonymous: summary.anonymous }))
    }

    pub fn recorder(&self, unit: Unit) -> Result<Recorder> {
        let calendar = Calendar::new(unit, &self.tz, self.week_start).context("--tz")?;
        match self.as_of {
            Some(day) => Recorder::as_of(calendar, day).context("--as-of"),
            None => Ok(Recorder::new(calendar)),
        }
    }

    /// Adds the logs to a recording, with their events' names and these segments, and ends it.
    pub fn record(
        &self,
        mut recorder: Recorder,
        event: Event,
        columns: &[String],
    ) -> Result<(Activity, Summary)> {
        let summary = self.logs.read(event, columns, |batch| {
            let (events, segments) = (batch.events.as_ref(), segments(columns, batch));
            recorder.record(&batch.users, &batch.times, events, &segments)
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

/// A batch's segment values, each with its column's name.
pub fn segments<'a>(columns: &'a [String], batch: &'a Batch) -> Vec<(&'a str, &'a Labels)> {
    columns.iter().map(String::as_str).zip(&batch.segments).collect()
}

pub fn first_cohort(activity: &Activity) -> String {
    let first = activity.calendar().label(activity.timeline().period(0));
    format!("the first cohort, {first}, may hold users from before the log began")
}
