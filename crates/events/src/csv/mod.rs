//! Tables in text. They are cut into chunks of whole records as they stream in, so plain files,
//! archives and pipes all take one path, and chunks are parsed on every core.

mod header;
mod plain;
mod printed;
mod records;
mod scanner;
mod spaces;

use std::{borrow::Cow, io::Read, sync::Arc};

pub use header::Header;

use crate::{
    Error,
    chunks::{Chunk, Chunks, last_line_end},
    json,
    layout::{Fault, Layout},
    scan::{Scan, Scanned},
};

#[derive(Clone, Copy, PartialEq)]
pub enum Table {
    Text,
    /// Text in a box of Unicode lines.
    Boxed,
    /// A workbook's sheet, written out with commas. Its cells cannot have shifted, so a row may
    /// have any number of them.
    Sheet,
}

pub fn scan(mut scan: Scan, mut chunks: Chunks<impl Read + Send>, table: Table) -> Scanned {
    let file = scan.file.clone();
    if chunks.is_blank() {
        return Ok(None);
    }
    let is_boxed = table == Table::Text && printed::is_boxed(chunks.pending());
    let table = if is_boxed { Table::Boxed } else { table };
    let header = loop {
        match find_header(&mut scan, chunks.pending(), table) {
            Err(_)
                if chunks.is_just_begun(2)
                    && chunks.read_ahead().map_err(|cause| Error::io(&file, cause))? => {}
            found => break found?,
        }
    };
    chunks.skip(header.bytes);

    let unit = if table == Table::Sheet { "row" } else { "line" };
    let layout = Arc::new(Layout::new(&file, unit, true, header.columns.clone()));
    let fetch = |(chunk, marks): &mut (Chunk, Vec<u32>)| {
        let last_end = |text: &[u8]| match header.delimiter {
            Some(delimiter) if header.has_quotes => {
                scanner::last_record_end(text, delimiter, marks)
            }
            _ => last_line_end(text),
        };
        chunks.next(chunk, last_end).map_err(|cause| Error::io(&file, cause))
    };
    scan.parse_all(&layout, header.lines + 1, fetch, |(chunk, marks), rows| {
        if let Some(problem) = chunk.overlong() {
            let problem =
                format!("{problem}: is a quote left unclosed?\n  {}", scanner::IF_QUOTES_ARE_TEXT);
            let open = header.delimiter.and_then(|delimiter| {
                scanner::Scanner::new(chunk.text(), delimiter, header.has_quotes, marks)
                    .record(|_, _| {})
                    .err()
            });
            return Err(Fault::new(0, open.and_then(|open| open.column), problem));
        }
        if is_boxed {
            printed::unbox(chunk.text_mut());
        }
        match header.delimiter {
            Some(delimiter) => {
                records::parse_delimited(chunk.text(), delimiter, &header, marks, rows)
            }
            None => Ok(records::parse_spaced(chunk.text(), &header, rows)),
        }
    })?;
    Ok(Some(layout.columns_so_far()))
}

fn find_header(scan: &mut Scan, text: &[u8], table: Table) -> Result<Header, Error> {
    let mut text = Cow::Borrowed(text);
    if table == Table::Boxed {
        printed::unbox(text.to_mut());
    }
    let text = &*text;
    let unfit = |line, problem| {
        let (line, problem) =
            json_below_text(text).map_or((line, problem), |(at, json)| (Some(at), json));
        Error::Columns { file: scan.file.clone(), line, problem }
    };
    let header = Header::find(text, table, scan.request)
        .map_err(|(line, problem)| unfit(Some(line), problem))?;
    if let Some(frame) = &mut scan.frame {
        frame
            .fit_table(&header, text, scan.request.options)
            .map_err(|problem| unfit(None, problem))?;
    }
    Ok(header)
}

/// Why text that is no table has come here, if it is JSON under a comment or a fence.
fn json_below_text(text: &[u8]) -> Option<(u64, String)> {
    let is_opening = |line: &[u8]| json::begins(line) || line.trim_ascii() == b"{";
    let line =
        spaces::lines(text).take(Header::ROWS).position(is_opening).filter(|&line| line > 0)?;
    Some((
        line as u64 + 1,
        "this looks like JSON, which must begin the file: remove the text above".into(),
    ))
}
