//! Workbooks. A sheet is written out as CSV with a line for each row, and read as any table is.

use std::{
    fs::File,
    io::{self, BufReader, BufWriter, Write},
};

use calamine::{DataRef, Reader, SheetType, Xlsx};

use crate::{
    Error,
    chunks::Chunks,
    csv::{self, Header, Table},
    format::{Scan, Scanned, spooled},
    source::{Progress, Watched},
    value::Value,
};

/// The format's limits.
const MAX_ROWS: u32 = 1 << 20;
const MAX_COLUMNS: u32 = 1 << 14;

/// A spreadsheet keeps 15 digits of a number.
const EXACT_BELOW: f64 = 1e15;

type Book = Xlsx<BufReader<Watched<File>>>;

pub fn scan(mut scan: Scan, file: File, progress: &Progress) -> Scanned {
    let name = scan.file.clone();
    let mut book = Book::new(BufReader::new(progress.watch(file))).map_err(|cause| {
        let advice = "if it is a zip of other files, unpack it and give the folder";
        Error::io(&name, format!("it is not a whole xlsx workbook ({cause}): {advice}"))
    })?;
    let sheets = book.sheets_metadata().iter().filter(|sheet| sheet.typ == SheetType::WorkSheet);
    let sheets = Vec::from_iter(sheets.map(|sheet| sheet.name.clone()));
    let sheet = choose(&mut book, &sheets, &scan)?;
    if sheets.len() > 1 {
        scan.file = format!("{name}, sheet {sheet:?}");
    }
    let text = spooled(|out| write_csv(&mut book, sheet, u32::MAX, BufWriter::new(out)));
    csv::scan(
        scan,
        text.and_then(|text| Chunks::new(text, false)).map_err(|cause| Error::io(&name, cause))?,
        Table::Sheet,
    )
}

/// The sheet that was asked for, or else the one that has the columns.
fn choose<'a>(book: &mut Book, sheets: &'a [String], scan: &Scan) -> Result<&'a str, Error> {
    let mut fitting = Vec::new();
    let mut used = Vec::new();
    for sheet in sheets {
        if let Some(wanted) = &scan.options.sheet {
            fitting.extend(wanted.eq_ignore_ascii_case(sheet).then_some(sheet));
            continue;
        }
        let mut top = Vec::new();
        write_csv(book, sheet, Header::ROWS as u32, &mut top)
            .map_err(|cause| Error::io(&scan.file, cause))?;
        fitting.extend(Header::find(&top, Table::Sheet, scan.options).is_ok().then_some(sheet));
        used.extend((!top.is_empty()).then_some(sheet));
    }
    let (problem, choices) = match (&fitting[..], &used[..], &scan.options.sheet) {
        // A sheet that does not fit is read too, since that tells what it lacks.
        ([sheet], ..) | ([], [sheet], _) => return Ok(sheet),
        ([], [], None) if let [sheet, ..] = sheets => return Ok(sheet),
        ([], _, Some(wanted)) => (format!("there is no sheet {wanted:?}"), sheets.iter().collect()),
        ([], ..) => ("no sheet has columns that look like the user and the time".into(), used),
        _ => ("several sheets hold events".into(), fitting),
    };
    let choices = Vec::from_iter(choices.iter().map(|sheet| format!("{sheet:?}"))).join(", ");
    let problem = format!("{problem}: name one of {choices} with --sheet");
    Err(Error::Columns { file: scan.file.clone(), line: None, problem })
}

fn write_csv(book: &mut Book, sheet: &str, rows: u32, mut out: impl Write) -> io::Result<()> {
    let mut cells = book.worksheet_cells_reader(sheet).map_err(io::Error::other)?;
    let (mut row, mut column, mut scratch) = (0, 0, Vec::new());
    let mut last = None;
    while let Some(cell) = cells.next_cell().map_err(io::Error::other)? {
        let position = cell.get_position();
        if position.0 >= rows {
            break;
        }
        if last.replace(position) >= Some(position)
            || position.0 >= MAX_ROWS
            || position.1 >= MAX_COLUMNS
        {
            return Err(io::Error::other("its cells are out of order, or outside the sheet"));
        }
        if *cell.get_value() == DataRef::Empty {
            continue;
        }
        while row < position.0 {
            out.write_all(b"\n")?;
            (row, column) = (row + 1, 0);
        }
        (column..position.1).try_for_each(|_| out.write_all(b","))?;
        column = position.1;
        write_cell(cell.get_value(), &mut scratch, &mut out)?;
    }
    out.flush()
}

fn write_cell(cell: &DataRef, scratch: &mut Vec<u8>, out: &mut impl Write) -> io::Result<()> {
    let text = match cell {
        DataRef::Empty => return Ok(()),
        DataRef::Int(integer) => return write!(out, "{integer}"),
        DataRef::Bool(truth) => return write!(out, "{truth}"),
        // Any formula that failed is a missing value.
        DataRef::Error(_) => return out.write_all(b"#N/A"),
        &DataRef::Float(value) => {
            let number = Value::Float { value, exact_below: EXACT_BELOW };
            return out.write_all(number.text(scratch).map_err(io::Error::other)?);
        }
        DataRef::DateTime(time) => {
            let (year, month, day, hour, minute, second, _) = time.to_ymd_hms_milli();
            write!(out, "{year:04}-{month:02}-{day:02}")?;
            return match (hour, minute, second) {
                (0, 0, 0) => Ok(()),
                _ => write!(out, "T{hour:02}:{minute:02}:{second:02}"),
            };
        }
        DataRef::SharedString(text) => *text,
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => text,
    };
    scratch.clear();
    for byte in text.bytes() {
        match byte {
            b'"' => scratch.extend(b"\"\""),
            b'\n' | b'\r' => scratch.push(b' '),
            _ => scratch.push(byte),
        }
    }
    [b"\"", &scratch[..], b"\""].into_iter().try_for_each(|part| out.write_all(part))
}
