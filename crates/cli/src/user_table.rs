//! Notices a `--known` or `--signups` table that shares no user with the log. That nearly always
//! means that the two hold different kinds of id, and it would make every figure wrong.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use cohortkit_core::Ids;
use cohortkit_events::Summary;

use crate::console;

/// Gathers a table's users while it is read.
#[derive(Default)]
pub struct UserList {
    fingerprints: Vec<u64>,
    example: Option<String>,
}

impl UserList {
    pub fn add(&mut self, users: &Ids) {
        self.example = self.example.take().or_else(|| Some(users.get(0)?.to_string()));
        self.fingerprints.extend(users.iter().map(|user| user.fingerprint()));
    }

    /// The table, unless it had no users. `flags` are those that name its file and its user column.
    pub fn finish(
        mut self,
        path: &Path,
        flags: [&'static str; 2],
        summary: &Summary,
    ) -> Option<UserTable> {
        self.fingerprints.sort_unstable();
        Some(UserTable {
            fingerprints: self.fingerprints,
            example: self.example?,
            path: path.into(),
            column: summary.columns.first()?.user.clone(),
            flags,
            is_workbook: summary.has_workbook,
        })
    }
}

/// The users of a table, and where they came from.
pub struct UserTable {
    /// In ascending order.
    fingerprints: Vec<u64>,
    example: String,
    path: PathBuf,
    column: String,
    flags: [&'static str; 2],
    /// Whether it was read from a workbook, to which `--sheet` applies too.
    pub is_workbook: bool,
}

impl UserTable {
    pub fn has_any(&self, users: &Ids) -> bool {
        users.iter().any(|user| self.fingerprints.binary_search(&user.fingerprint()).is_ok())
    }

    /// Fails, naming both columns. For a log that continues a store it only gives a notice, since
    /// the table's users may well be in the store's other logs.
    pub fn report_no_match(&self, column: &str, example: &str, is_continued: bool) -> Result<()> {
        let [file_flag, column_flag] = self.flags;
        let finding = format!(
            "no id in {file_flag} {} (column {:?}, such as {:?}) matches one in the log \
             (column {column:?}, such as {example:?})",
            self.path.display(),
            self.column,
            self.example,
        );
        if is_continued {
            console::notice(format_args!("note: {finding}"));
            return Ok(());
        }
        bail!(
            "{finding}\n  name the table's column of the same ids with {column_flag}, or if none \
             of its users is in this log, leave out {file_flag}"
        )
    }
}
