//! Turns a chunk's records into rows. Each function returns how many lines the chunk had.

use super::{
    header::Header,
    scanner::{Scanner, unquote},
    spaces::{self, Split},
};
use crate::{
    error::excerpt_of_line,
    rows::{Fault, Rows},
};

pub fn parse_delimited(
    text: &[u8],
    delimiter: u8,
    header: &Header,
    marks: &mut Vec<u32>,
    rows: &mut Rows,
) -> Result<u32, Fault> {
    let mut scanner = Scanner::new(text, delimiter, marks);
    let mut cells = vec![0..0; header.columns.names.len()];
    let is_ragged = header.fields.start == 0;
    while !scanner.is_done() {
        let (start, line) = (scanner.position, scanner.lines);
        let mut overflows = false;
        let fields = scanner.record(|column, field| match cells.get_mut(column) {
            Some(cell) => *cell = field,
            None => overflows |= !is_ragged && !is_blank(&text[field]),
        })?;
        let record = || &text[start..scanner.position.min(text.len())];
        let pushed = if scanner.stray_quote.is_some() {
            scanner.stray_quote.take().map_or(Ok(false), Err)
        } else if fields < header.fields.start || overflows {
            Err(misshapen(line, record(), fields, header))
        } else {
            if fields < cells.len() {
                cells[fields..].fill(0..0);
            }
            rows.push(
                &header.columns,
                line,
                #[inline(always)]
                |column| unquote(&text[cells[column].clone()]),
            )
        };
        if rows.keeper.is_some() && !is_filler(record(), header) {
            // Each row gets as many fields as the header has.
            let fields = fields.min(cells.len());
            let pushed = rows.keep(line, pushed, |stem| {
                stem.extend_from_slice(&text[start..cells[fields - 1].end]);
                stem.extend(std::iter::repeat_n(delimiter, cells.len() + 1 - fields));
            });
            rows.tally(pushed);
        } else if !matches!(pushed, Ok(true)) && !is_filler(record(), header) {
            rows.tally(pushed);
        }
    }
    Ok(scanner.lines)
}

pub fn parse_spaced(text: &[u8], header: &Header, rows: &mut Rows) -> u32 {
    let (mut cells, mut line) = (Vec::new(), 0);
    for record in spaces::lines(text) {
        let fits = Split::ALL.into_iter().any(|split| {
            split.apply(record, &mut cells);
            header.fields.contains(&cells.len())
        });
        let pushed = if fits {
            rows.push(&header.columns, line, |column| unquote(&record[cells[column].clone()]))
        } else {
            Split::OutsideTimes.apply(record, &mut cells);
            Err(misshapen(line, record, cells.len(), header))
        };
        if !is_filler(record, header) {
            let pushed = rows
                .keep(line, pushed, |stem| stem.extend([record.trim_ascii_end(), b" "].concat()));
            rows.tally(pushed);
        }
        line += 1;
    }
    line
}

fn is_blank(field: &[u8]) -> bool {
    field.iter().all(|&byte| byte.is_ascii_whitespace() || byte == b'"')
}

/// Whether a record is empty, a ruled line, or the header again. Some systems end a file with Ctrl-Z.
fn is_filler(record: &[u8], header: &Header) -> bool {
    let is_empty = |&byte: &u8| {
        byte.is_ascii_whitespace() || Some(byte) == header.delimiter || b"\"-+=\x1a".contains(&byte)
    };
    let unmarked = record.strip_prefix("\u{feff}".as_bytes()).unwrap_or(record);
    record.iter().all(is_empty) || unmarked.trim_ascii() == header.text
}

/// Fields may have shifted, so even the ones that are there cannot be trusted.
#[cold]
fn misshapen(line: u32, record: &[u8], fields: usize, header: &Header) -> Fault {
    let wanted = header.fields.start;
    let hint = match header.delimiter {
        _ if fields < wanted => "is it cut short?",
        Some(_) => "quote any field that holds the delimiter",
        None => "quote any field that holds a space",
    };
    let noun = if fields == 1 { "field" } else { "fields" };
    let model = if header.text.is_empty() { "first row" } else { "header" };
    let shown = excerpt_of_line(record);
    let problem =
        format!("the row has {fields} {noun} where the {model} has {wanted} (\"{shown}\"): {hint}");
    Fault { line, column: Some(fields.min(wanted)), problem }
}
