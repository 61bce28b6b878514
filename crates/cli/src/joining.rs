//! The flags that say when users joined, where the log does not.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use cohortkit_analytics::Recorder;
use cohortkit_core::Ids;
use cohortkit_events::{Earlier, Options, Source, Summary};

use crate::{
    input::segments,
    logs::{self, Logs},
    user_table::UserList,
};

#[derive(Default, clap::Args)]
#[command(next_help_heading = "Who is new")]
pub struct Joining {
    /// Users from before the log began, who are never new: one id a line, or a table
    #[arg(long, value_name = "FILE")]
    known: Option<PathBuf>,
    /// Its column of user ids [default: as in the log, or the one with a usual name]
    #[arg(long, value_name = "COLUMN", requires = "known")]
    known_user: Option<String>,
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
        let in_logs = logs.options(recorder.calendar());
        if let Some(path) = &self.known {
            let mut list = UserList::default();
            let summary = read_known(path, self.known_user.as_deref(), &in_logs, |users| {
                list.add(users);
                recorder.record_known(users)
            })?;
            if let Some(table) = list.finish(path, ["--known", "--known-user"], &summary) {
                logs.expect_users_of(table);
            }
        }
        let Some(path) = &self.signups else { return Ok(columns.into()) };

        let wanted = Options { flag_prefix: "signup-", ..in_logs.clone() };
        let given = [self.signup_user.as_deref(), self.signup_time.as_deref()];
        let mut options = table_options(path, given, wanted);
        let own = columns.iter().filter(|column| has_segment(path, &options, column));
        options.segments = own.cloned().collect();
        let mut list = UserList::default();
        let summary = logs::read(std::slice::from_ref(path), &options, |batch| {
            list.add(&batch.users);
            recorder.record_signups(&batch.users, &batch.times, &segments(&options.segments, batch))
        });
        let summary = summary.context("--signups")?;
        if let Some(table) = list.finish(path, ["--signups", "--signup-user"], &summary) {
            logs.expect_users_of(table);
        }

        let is_in_logs = |column: &&String| {
            !options.segments.contains(column)
                || logs.files.iter().any(|log| has_segment(log, &in_logs, column))
        };
        Ok(columns.iter().filter(is_in_logs).cloned().collect())
    }
}

/// Reads a list of users. Unless `column` names it, theirs may be the one that the logs have.
pub fn read_known(
    path: &Path,
    column: Option<&str>,
    in_logs: &Options,
    mut sink: impl FnMut(&Ids) -> cohortkit_core::Result<()> + Send,
) -> Result<Summary> {
    let wanted = Options { only_users: true, flag_prefix: "known-", ..in_logs.clone() };
    let options = table_options(path, [column, None], wanted);
    logs::read(&[path.into()], &options, |batch| sink(&batch.users)).context("--known")
}

/// How to read a table that goes with the logs. `given` are its own flags for the user and the time.
///
/// Where it has no flag, it takes the logs' if that fits it, and otherwise the default.
fn table_options(path: &Path, given: [Option<&str>; 2], in_logs: Options) -> Options {
    let choices = |given: Option<&str>, in_logs: &Option<String>| match (given, in_logs) {
        (Some(given), _) => vec![Some(given.to_owned())],
        (None, Some(_)) => vec![in_logs.clone(), None],
        (None, None) => vec![None],
    };
    let mut candidates = Vec::new();
    for delimiter in [None].into_iter().chain(in_logs.dialect.delimiter.map(Some)) {
        for user in choices(given[0], &in_logs.user) {
            for time in choices(given[1], &in_logs.time) {
                let mut options = Options { user: user.clone(), time, ..in_logs.clone() };
                options.dialect.delimiter = delimiter;
                options.earlier = Earlier::Nothing;
                candidates.push(options);
            }
        }
    }
    let fitting = candidates.iter().position(|options| has_columns(path, options));
    // A pipe cannot be looked into. A list from one is likely to be named as the logs are.
    let is_list_in_pipe = in_logs.only_users && !can_look_into(path);
    let fallback = if is_list_in_pipe { 0 } else { candidates.len() - 1 };
    candidates.swap_remove(fitting.unwrap_or(fallback))
}

fn has_segment(path: &Path, options: &Options, column: &str) -> bool {
    has_columns(path, &Options { segments: vec![column.into()], ..options.clone() })
}

/// Whether the first rows of a table, or of some file in a folder, have these columns.
fn has_columns(path: &Path, options: &Options) -> bool {
    can_look_into(path)
        && Source::open_all(path).is_ok_and(|sources| {
            // A column that was added on some day is in the newest file.
            let ends = [sources.first(), sources.last()];
            ends.into_iter().flatten().any(|source| source.has_columns(options) == Some(true))
        })
}

fn can_look_into(path: &Path) -> bool {
    path.is_file() || path.is_dir()
}
