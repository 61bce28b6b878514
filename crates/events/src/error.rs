use std::{fmt, io};

use crate::chunks::first_line_end;

/// A field's position in a source.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Place {
    /// The file's name.
    pub file: String,
    /// What `line` counts: `line` in text, `row` in Parquet and in a sheet, and `record` in JSON
    /// that is all on one line.
    pub unit: &'static str,
    /// The line, from 1.
    pub line: u64,
    /// The column, from 1, if it has a number.
    pub column: Option<usize>,
    /// The column's name, if it has one.
    pub column_name: Option<String>,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, {} {}", self.file, self.unit, self.line)?;
        match (self.column, self.column_name.as_ref().map(|name| excerpt(name.as_bytes()))) {
            (Some(column), Some(name)) => write!(f, ", column {column} ({name})"),
            (Some(column), None) => write!(f, ", column {column}"),
            (None, Some(name)) => write!(f, ", column {name}"),
            (None, None) => Ok(()),
        }
    }
}

/// A row that cannot be used, and that [`Options::skip_bad_rows`](crate::Options) leaves out.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{place}: {problem}")]
pub struct BadRow {
    /// Where.
    pub place: Place,
    /// What is wrong, and how to mend it.
    pub problem: String,
}

/// Why a source could not be read to its end.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// It could not be opened, read or decompressed.
    #[error("cannot read {file}: {cause}")]
    Io {
        /// The file's name.
        file: String,
        /// What the system or the decompressor said.
        cause: io::Error,
    },
    /// It does not settle which columns to use.
    #[error("{file}{}: {problem}", line.map(|line| format!(", line {line}")).unwrap_or_default())]
    Columns {
        /// The file's name.
        file: String,
        /// The line that looks most like a header, in a table.
        line: Option<u64>,
        /// What is wrong, and how to mend it.
        problem: String,
    },
    /// One row is at fault.
    #[error("{0}\n  to leave out such rows and count them, add --skip-bad-rows")]
    Row(Box<BadRow>),
    /// Something is wrong that puts other rows in doubt too, so skipping is no remedy.
    #[error("{place}: {problem}")]
    Unsound {
        /// Where it shows.
        place: Box<Place>,
        /// What is wrong, and how to mend it.
        problem: String,
    },
    /// The batches' consumer failed.
    #[error(transparent)]
    Consumer(#[from] cohortkit_core::Error),
}

impl Error {
    pub(crate) fn io(
        file: &str,
        cause: impl Into<Box<dyn std::error::Error + Send + Sync>>,
    ) -> Self {
        let cause = cause.into().downcast().map_or_else(io::Error::other, |cause| *cause);
        Self::Io { file: file.into(), cause }
    }

    pub(crate) fn unsound(place: Place, problem: String) -> Self {
        Self::Unsound { place: place.into(), problem }
    }
}

/// The same as [`excerpt`], up to the first line break.
pub fn excerpt_of_line(text: &[u8]) -> String {
    excerpt(text[..first_line_end(&text[..text.len().min(100)])].trim_ascii_end())
}

/// A file's text made safe and short enough for a message.
pub fn excerpt(text: &[u8]) -> String {
    const LIMIT: usize = 60;
    let shown = String::from_utf8_lossy(&text[..text.len().min(LIMIT)]).escape_debug().to_string();
    let shown = shown.replace("\\\"", "\"").replace("\\'", "'");
    if text.len() > LIMIT { shown + "…" } else { shown }
}
