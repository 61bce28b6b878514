//! The flags that say when users joined, where the log does not.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use cohortkit_analytics::Recorder;
use cohortkit_core::Ids;
use cohortkit_events::{Event, Options, Source};

use crate::{input::segments, logs::Logs};

#[derive(Default, clap::Args)]
#[command(next_help_heading = "Who is new")]
pub struct Joining {
    /// Users from before the log began, who are never new: one id a line, or a table
    #[arg(long, value_name = "FILE")]
    known: Option<PathBuf>,
    /// A table of users and when they signed up, which gives the cohorts
    #[arg(long, value_name = "FILE", requires = "files")]
    signups: Option<PathBuf>,
    /// Its column of user ids [default: as in the log, or the one with a usual name]
    #[arg(long, value_name = "COLUMN", requires = "signups")]
    signup_user: Option<String>,
    /// Its column of times [default: as in the log, or the one with a usual name]
    #[arg(long, value_name = "COLUMN", requires = "signups")]
    signup_time: Option<String>,
}

impl Joining {
    pub fn is_given(&self) -> bool {
        self.known.is_some() || self.signups.is_some()
    }

    pub fn has_signups(&self) -> bool {
        self.signups.is_some()
    }

    /// Records the known users, and the signups with whichever segment columns they have. Returns
    /// the columns that are left to read from the logs.
    pub fn record(
        &self,
        recorder: &mut Recorder,
        logs: &Logs,
        columns: &[String],
    ) -> Result<Vec<String>> {
        if let Some(path) = &self.known {
            read_known(path, logs, |users| recorder.record_known(users))?;
        }
        let Some(path) = &self.signups else { return Ok(columns.into()) };
        let choices = |given: &Option<String>, in_log: &Option<String>| {
            [given.clone().or(in_log.clone()), given.clone()]
        };
        let [users, times] =
            [choices(&self.signup_user, &logs.user), choices(&self.signup_time, &logs.time)];
        let [a, b, c, fallback] = [(0, 0), (0, 1), (1, 0), (1, 1)].map(|(user, time)| Logs {
            files: vec![path.clone()],
            user: users[user].clone(),
            time: times[time].clone(),
            ..logs.clone()
        });
        let signups = [a, b, c]
            .into_iter()
            .find(|table| has(table, |_| {}) == Some(true))
            .unwrap_or(fallback);

        let has_column =
            |table, column: &String| has(table, |options| options.segments.push(column.clone()));
        let own = columns.iter().filter(|column| has_column(&signups, column) == Some(true));
        let own = Vec::from_iter(own.cloned());
        signups
            .read(Event::Unread, &own, |batch| {
                recorder.record_signups(&batch.users, &batch.times, &segments(&own, batch))
            })
            .context("--signups, whose columns are named by --signup-user and --signup-time")?;
        let is_in_logs =
            |column: &&String| !own.contains(column) || has_column(logs, column) == Some(true);
        Ok(columns.iter().filter(is_in_logs).cloned().collect())
    }
}

/// Reads a list of users, whose column may or may not have the name that it has in the logs.
pub fn read_known(
    path: &Path,
    logs: &Logs,
    sink: impl FnMut(&Ids) -> cohortkit_core::Result<()> + Send,
) -> Result<()> {
    let mut list = Logs { files: vec![path.into()], ..logs.clone() };
    if has(&list, |options| options.only_users = true) == Some(false) {
        list.user = None;
    }
    list.read_users(sink).map(drop).context("--known")
}

/// Whether a table's first rows have the columns of these options. A pipe cannot be looked into.
fn has(table: &Logs, adjust: impl FnOnce(&mut Options)) -> Option<bool> {
    let path = table.files.first().filter(|path| path.is_file() || path.is_dir())?;
    let mut options = table.options();
    adjust(&mut options);
    Source::open_all(path).ok()?.first()?.has_columns(&options)
}
