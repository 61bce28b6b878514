use std::{fmt, io};

/// A field's position in a source.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Place {
    /// The file's name.
    pub file: String,
    /// The line, from 1.
    pub line: u64,
    /// The column, from 1.
    pub column: usize,
    /// The column's name, if it has one.
    pub column_name: Option<String>,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, line {}, column {}", self.file, self.line, self.column)?;
        self.column_name.iter().try_for_each(|name| write!(f, " ({})", excerpt(name.as_bytes())))
    }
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
    /// Its header does not settle which columns to use.
    #[error("{file}, line {line}: {problem}")]
    Header {
        /// The file's name.
        file: String,
        /// The line that looks most like a header.
        line: u64,
        /// What is wrong, and how to mend it.
        problem: String,
    },
    /// A row is malformed.
    #[error("{place}: {problem}")]
    Row {
        /// Where.
        place: Place,
        /// What is wrong, and how to mend it.
        problem: String,
    },
    /// The batches' consumer failed.
    #[error(transparent)]
    Consumer(#[from] cohortkit_core::Error),
}

/// A file's text made safe and short enough for a message.
pub fn excerpt(text: &[u8]) -> String {
    const LIMIT: usize = 60;
    let shown = String::from_utf8_lossy(&text[..text.len().min(LIMIT)]).escape_debug().to_string();
    if text.len() > LIMIT { shown + "…" } else { shown }
}
