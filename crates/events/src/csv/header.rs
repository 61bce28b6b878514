//! Finds the header: the first row that, under some delimiter, names the user and the time.

use super::scanner::{Scanner, unquote};
use crate::{Options, columns::Columns};

const DELIMITERS: &[u8] = b",\t;|";

/// The most rows above the header, such as a report's title.
const MAX_TITLE_ROWS: usize = 50;

pub struct Header {
    pub delimiter: u8,
    /// Without the unnamed columns that a spreadsheet leaves at the end.
    pub names: Vec<String>,
    /// How many columns there are with those.
    pub width: usize,
    pub columns: Columns,
    /// What it and the rows above it take up.
    pub bytes: usize,
    pub lines: u64,
}

impl Header {
    /// On failure, gives the line that came closest and what it lacks.
    pub fn find(text: &[u8], options: &Options) -> Result<Self, (u64, String)> {
        if text.trim_ascii().is_empty() {
            return Err((1, "the file is empty".into()));
        }
        if text.iter().take(512).any(|&byte| byte == 0) {
            return Err((
                1,
                "this is not CSV text or a gzip of it: export the events as CSV".into(),
            ));
        }
        let mut closest = ((0, 0), 1, "the header has a stray quote".to_owned());
        let mut marks = Vec::new();
        for &delimiter in DELIMITERS {
            let mut scanner = Scanner::new(text, delimiter, &mut marks);
            for _ in 0..=MAX_TITLE_ROWS {
                let (line, mut names) = (scanner.lines + 1, Vec::new());
                let name = |field| {
                    String::from_utf8_lossy(unquote(&text[field]).trim_ascii()).into_owned()
                };
                if scanner.is_done() || scanner.record(|_, field| names.push(name(field))).is_err()
                {
                    break;
                }
                let width = names.len();
                names.truncate(
                    names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1),
                );
                match Columns::find(&names, options) {
                    Ok(columns) => {
                        let (bytes, lines) = (scanner.position, scanner.lines);
                        return Ok(Self { delimiter, names, width, columns, bytes, lines });
                    }
                    Err(unfit) if (unfit.found, names.len()) > closest.0 => {
                        closest = ((unfit.found, names.len()), line, unfit.problem);
                    }
                    Err(_) => {}
                }
            }
        }
        Err((closest.1, closest.2))
    }
}
