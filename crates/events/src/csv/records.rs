//! Turns a chunk's records into rows. Each function returns how many lines the chunk had.

use super::{
    header::Header,
    printed,
    scanner::{IF_QUOTES_ARE_TEXT, Scanner, unquote},
    spaces::{self, Split},
};
use crate::{
    error::excerpt_of_line,
    layout::{Extent, Fault},
    rows::Rows,
    time::TimeParser,
    value::Value,
};

pub fn parse_delimited(
    text: &[u8],
    delimiter: u8,
    header: &Header,
    marks: &mut Vec<u32>,
    rows: &mut Rows,
) -> Result<u32, Fault> {
    let mut scanner = Scanner::new(text, delimiter, header.has_quotes, marks);
    push_plain(&mut scanner, header, rows);
    let mut cells = vec![0..0; header.columns.width];
    let is_ragged = header.fields.start == 0;
    while !scanner.is_done() {
        let (start, line) = (scanner.position, scanner.lines);
        let mut overflows = false;
        let fields = scanner.record(|column, field| match cells.get_mut(column) {
            Some(cell) => *cell = field,
            None => overflows |= !is_ragged && !is_blank(&text[field]),
        })?;
        let record = || &text[start..scanner.position.min(text.len())];
        if scanner.lines > line + 1 && hides_rows(record(), delimiter, header, &mut rows.times) {
            return Err(swallowed_rows(line, scanner.lines - 1));
        }
        // With no time to fail on, a rule or a repeated header would pass for a user.
        if header.columns.time.is_none() && is_filler(record(), header) {
            scanner.stray_quote = None;
            continue;
        }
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
                |column| unquote(&text[cells[column].clone()], header.has_quotes),
            )
        };
        if rows.keeper.is_some() {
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

/// Adds records a column at a time for as long as they are plain and usual. It stops for good at
/// the first run that is not, so a table with many unusual rows wastes one run in each chunk.
#[inline(never)]
fn push_plain(scanner: &mut Scanner, header: &Header, rows: &mut Rows) {
    let columns = &header.columns;
    // With no time to fail on, a rule or a repeated header would pass for a user.
    if columns.time.is_none() {
        return;
    }
    while let Some(records) = scanner.peek_plain(columns.width) {
        let lines = scanner.lines..scanner.lines + records.lines();
        if !rows.push_by_column(columns, lines, |column| records.column(column)) {
            return;
        }
        scanner.skip_plain(records);
    }
}

pub fn parse_spaced(text: &[u8], header: &Header, rows: &mut Rows) -> u32 {
    let (mut cells, mut line) = (Vec::new(), 0);
    for record in spaces::lines(text) {
        let fits = Split::ALL.into_iter().any(|split| {
            split.apply(record, header.has_quotes, &mut cells);
            header.fields.contains(&cells.len())
        });
        if is_filler(record, header) {
            line += 1;
            continue;
        }
        let pushed = if fits {
            let field = |column: usize| unquote(&record[cells[column].clone()], header.has_quotes);
            rows.push(&header.columns, line, field)
        } else {
            Split::OutsideTimes.apply(record, header.has_quotes, &mut cells);
            Err(misshapen(line, record, cells.len(), header))
        };
        let stem = |stem: &mut Vec<u8>| stem.extend([record.trim_ascii_end(), b" "].concat());
        let pushed = rows.keep(line, pushed, stem);
        rows.tally(pushed);
        line += 1;
    }
    line
}

fn is_blank(field: &[u8]) -> bool {
    field.iter().all(|&byte| byte.is_ascii_whitespace() || byte == b'"')
}

/// Whether a record is empty, decoration, or the header again.
fn is_filler(record: &[u8], header: &Header) -> bool {
    let unmarked = record.strip_prefix("\u{feff}".as_bytes()).unwrap_or(record);
    unmarked.trim_ascii() == header.text || printed::is_decoration(record, header.delimiter)
}

/// Whether a record of several lines is more likely several rows, between two stray quotes. It is
/// if its first two lines would each be a whole row with a valid time, were quotes plain text.
#[inline(never)]
fn hides_rows(record: &[u8], delimiter: u8, header: &Header, times: &mut TimeParser) -> bool {
    let columns = &header.columns;
    let is_row = |line: &[u8]| {
        let fields = Vec::from_iter(line.split(|&byte| byte == delimiter));
        let Some(time) = columns.first_time_column() else {
            return header.fields.contains(&fields.len());
        };
        let time = fields.get(time).map(|field| unquote(field, true));
        fields.len() >= header.fields.start
            && matches!(time, Some(Value::Text(time)) if times.accepts(time))
    };
    let lines = spaces::lines(record).filter(|line| !line.trim_ascii().is_empty());
    !header.trusts_quotes && lines.take(2).map(is_row).eq([true, true])
}

#[cold]
fn swallowed_rows(first_line: u32, last_line: u32) -> Fault {
    let problem = format!(
        "a pair of quotes makes one field of what look like separate rows\n  \
         {IF_QUOTES_ARE_TEXT}; if it really is one field, add --quote double"
    );
    Fault { extent: Extent::Through(last_line), ..Fault::new(first_line, None, problem) }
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
    Fault::new(line, Some(fields.min(wanted)), problem)
}
