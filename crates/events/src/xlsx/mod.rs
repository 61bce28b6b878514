//! Workbooks. A sheet is written out as CSV with a line for each row, and read as any table is.

mod limits;
mod sheet;

use std::{
    fs::File,
    io::{BufReader, BufWriter},
};

use calamine::{Reader, SheetType, Xlsx};
use sheet::{DateStyles, write_csv};

use crate::{
    Error,
    chunks::Chunks,
    columns::Columns,
    csv::{self, Header, Table},
    format::spooled,
    layout::Layout,
    scan::{Scan, Scanned},
    source::{Progress, Watched},
};

type Book = Xlsx<BufReader<Watched<File>>>;

pub fn scan(mut scan: Scan, file: File, progress: &Progress) -> Scanned {
    let name = scan.file.clone();
    limits::check(&file).map_err(|cause| Error::io(&name, cause))?;
    let mut book = Book::new(BufReader::new(progress.watch(file))).map_err(|cause| {
        let advice = "if it is a zip inside another archive, unpack it and give the folder";
        Error::io(&name, format!("it is not a whole xlsx workbook ({cause}): {advice}"))
    })?;
    let sheets = book.sheets_metadata().iter().filter(|sheet| sheet.typ == SheetType::WorkSheet);
    let sheets = Vec::from_iter(sheets.map(|sheet| sheet.name.clone()));
    let sheet = choose(&mut book, &sheets, &scan)?;
    if sheets.len() > 1 {
        scan.file = format!("{name}, sheet {sheet:?}");
    }
    scan.counts_from_1904 = book.has_1904_epoch();

    let mut styles = DateStyles::default();
    let text = spooled(|out| {
        styles = write_csv(&mut book, sheet, u32::MAX, BufWriter::new(out))?;
        Ok(())
    });
    let chunks = text.and_then(|text| Chunks::new(text, false));
    let chunks = chunks.map_err(|cause| Error::io(&name, cause))?;
    if let Ok(header) = Header::find(chunks.pending(), Table::Sheet, scan.request) {
        require_one_date_style(&scan.file, header, &styles)?;
    }
    let columns = csv::scan(scan, chunks, Table::Sheet)?;
    Ok(columns.map(|columns| Columns { in_workbook: true, ..columns }))
}

/// Fails if the time column has both date cells and text such as `13/06/2026`.
///
/// A spreadsheet leaves that mix when it opens day-first text as month-first, or the reverse. It
/// converts the dates that it can, with their day and month swapped, and leaves the rest as text.
fn require_one_date_style(file: &str, header: Header, styles: &DateStyles) -> Result<(), Error> {
    let Some(column) = header.columns.first_time_column() else { return Ok(()) };
    let Some((cell_row, (text_row, text))) = styles.mixed(column) else { return Ok(()) };
    let problem = format!(
        "date cells (row {cell_row}) are mixed with day-first or month-first text (\"{text}\"), so \
         the spreadsheet may have swapped the cells' day and month: give the file that it was made \
         from, or import that again with this column as text"
    );
    let layout = Layout::new(file, "row", true, header.columns);
    Err(Error::unsound(layout.place(*text_row, Some(column)), problem))
}

/// The sheet that was asked for, or else the one that has the columns.
fn choose<'a>(book: &mut Book, sheets: &'a [String], scan: &Scan) -> Result<&'a str, Error> {
    let mut fitting = Vec::new();
    let mut used = Vec::new();
    for sheet in sheets {
        if let Some(wanted) = &scan.request.options.sheet {
            fitting.extend(wanted.eq_ignore_ascii_case(sheet).then_some(sheet));
            continue;
        }
        let mut top = Vec::new();
        write_csv(book, sheet, Header::ROWS as u32, &mut top)
            .map_err(|cause| Error::io(&scan.file, cause))?;
        fitting.extend(Header::find(&top, Table::Sheet, scan.request).is_ok().then_some(sheet));
        used.extend((!top.is_empty()).then_some(sheet));
    }
    let (problem, choices) = match (&fitting[..], &used[..], &scan.request.options.sheet) {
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
