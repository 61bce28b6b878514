//! Writes a sheet out as CSV, with a line for each row.

use std::{
    collections::BTreeMap,
    io::{self, Write},
};

use calamine::{DataRef, ExcelDateTime};

use super::Book;
use crate::{error::excerpt, time, value::Value};

/// The format's limits.
const MAX_ROWS: u32 = 1 << 20;
const MAX_COLUMNS: u32 = 1 << 14;

/// A spreadsheet keeps 15 digits of a number.
const EXACT_BELOW: f64 = 1e15;

/// How each column of a sheet writes its dates.
#[derive(Default)]
pub struct DateStyles(BTreeMap<usize, DateStyle>);

#[derive(Default)]
struct DateStyle {
    /// The first row, from 1, with a date cell.
    cell_row: Option<u64>,
    /// The first row with text whose day and month could be in either order, and that text.
    text: Option<(u64, String)>,
    /// Whether a date cell so far has had a time of day.
    has_clock: bool,
}

impl DateStyles {
    /// The first date cell's row and the first date in text, if a column has both.
    pub fn mixed(&self, column: usize) -> Option<(u64, &(u64, String))> {
        let style = self.0.get(&column)?;
        style.cell_row.zip(style.text.as_ref())
    }
}

/// Writes the first `rows` rows.
pub fn write_csv(
    book: &mut Book,
    sheet: &str,
    rows: u32,
    mut out: impl Write,
) -> io::Result<DateStyles> {
    let mut cells = book.worksheet_cells_reader(sheet).map_err(io::Error::other)?;
    let mut styles = DateStyles::default();
    let mut scratch = Vec::new();
    // Where the output has come to, and where the last cell was.
    let mut written = (0, 0);
    let mut last = None;
    while let Some(cell) = cells.next_cell().map_err(io::Error::other)? {
        let (row, column) = cell.get_position();
        if row >= rows {
            break;
        }
        let is_in_order = last.replace((row, column)) < Some((row, column));
        if !is_in_order || row >= MAX_ROWS || column >= MAX_COLUMNS {
            return Err(io::Error::other("its cells are out of order, or outside the sheet"));
        }
        if *cell.get_value() == DataRef::Empty {
            continue;
        }
        while written.0 < row {
            out.write_all(b"\n")?;
            written = (written.0 + 1, 0);
        }
        (written.1..column).try_for_each(|_| out.write_all(b","))?;
        written.1 = column;

        let style = styles.0.entry(column as usize).or_default();
        style.note(u64::from(row) + 1, cell.get_value());
        write_cell(cell.get_value(), style, &mut scratch, &mut out)?;
    }
    out.flush()?;
    Ok(styles)
}

impl DateStyle {
    fn note(&mut self, row: u64, cell: &DataRef) {
        if let DataRef::DateTime(time) = cell {
            self.cell_row.get_or_insert(row);
            self.has_clock |= time.as_f64().fract() != 0.0;
        } else if let (None, Some(text)) = (&self.text, text_of(cell))
            && time::has_open_order(text.as_bytes())
        {
            self.text = Some((row, excerpt(text.as_bytes())));
        }
    }
}

fn text_of<'a>(cell: &'a DataRef) -> Option<&'a str> {
    match cell {
        DataRef::SharedString(text) => Some(text),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => {
            Some(text)
        }
        _ => None,
    }
}

fn write_cell(
    cell: &DataRef,
    style: &DateStyle,
    scratch: &mut Vec<u8>,
    out: &mut impl Write,
) -> io::Result<()> {
    match cell {
        DataRef::Int(integer) => write!(out, "{integer}"),
        DataRef::Bool(truth) => write!(out, "{truth}"),
        // Any formula that failed is a missing value.
        DataRef::Error(_) => out.write_all(b"#N/A"),
        &DataRef::Float(value) => {
            let number = Value::Float { value, exact_below: EXACT_BELOW };
            out.write_all(number.text(scratch).map_err(io::Error::other)?)
        }
        DataRef::DateTime(time) => write_time(time, style, out),
        other => write_quoted(text_of(other).unwrap_or_default(), scratch, out),
    }
}

fn write_time(time: &ExcelDateTime, style: &DateStyle, out: &mut impl Write) -> io::Result<()> {
    let (year, month, day, hour, minute, second, _) = time.to_ymd_hms_milli();
    let date = format_args!("{year:04}-{month:02}-{day:02}");
    let clock = format_args!("{hour:02}:{minute:02}:{second:02}");
    if time.as_f64() < 1.0 {
        write!(out, "{clock}")
    } else if style.has_clock {
        write!(out, "{date}T{clock}")
    } else {
        write!(out, "{date}")
    }
}

/// A line break becomes a space, so that lines and rows have the same numbers.
fn write_quoted(text: &str, scratch: &mut Vec<u8>, out: &mut impl Write) -> io::Result<()> {
    scratch.clear();
    scratch.push(b'"');
    for byte in text.bytes() {
        match byte {
            b'"' => scratch.extend(b"\"\""),
            b'\n' | b'\r' => scratch.push(b' '),
            _ => scratch.push(byte),
        }
    }
    scratch.push(b'"');
    out.write_all(scratch)
}
