//! JSON Lines, a list of objects, or objects one after another. As with tables, the text is cut into
//! chunks of whole records that are parsed on every core.

mod extractor;
mod fields;
mod messages;
mod walker;

use std::{
    io::Read,
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering::Relaxed},
    },
};

pub use extractor::Extractor;
use fields::{Picker, Sample};
pub use messages::Messages;
use walker::Walker;

use crate::{
    Error,
    chunks::{Chunk, Chunks, first_line_end, last_line_end},
    columns::{Columns, Names},
    layout::{Fault, Layout},
    rows::Rows,
    scan::{Scan, Scanned},
};

/// Whether text begins as JSON does, and not as a table whose first field is in brackets.
pub fn begins(text: &[u8]) -> bool {
    let mut bytes = text.iter().filter(|byte| !byte.is_ascii_whitespace());
    matches!(
        (bytes.next(), bytes.next()),
        (Some(b'{'), Some(b'"' | b'}' | b'\'')) | (Some(b'['), Some(b'{' | b'[' | b']') | None)
    )
}

/// Whether text is JSON Lines whose first line has lost its beginning, as `tail -c` leaves it.
pub fn begins_mid_line(text: &[u8]) -> bool {
    let (first, rest) = text.split_at(first_line_end(text));
    first.trim_ascii_end().ends_with(b"}") && rest.trim_ascii_start().starts_with(b"{\"")
}

/// How records lie in the text.
#[derive(Clone, Copy, PartialEq)]
enum Shape {
    /// One to a line, so a malformed one spoils no other.
    Lines,
    /// In a list, or indented.
    Spread,
    /// With no line break between them, so they are numbered instead.
    OneLine,
}

impl Shape {
    fn of(text: &[u8]) -> Self {
        let text = text.trim_ascii();
        let (first, rest) = text.split_at(first_line_end(text));
        let is_whole = first.trim_ascii().ends_with(b"}") || rest.trim_ascii().starts_with(b"{");
        match first {
            [b'{', ..] if is_whole => Self::Lines,
            _ if begins_mid_line(text) => Self::Lines,
            _ if rest.is_empty() => Self::OneLine,
            _ => Self::Spread,
        }
    }

    fn last_record_end(self, text: &[u8], marks: &mut Vec<u32>) -> Option<usize> {
        if self == Self::Lines { last_line_end(text) } else { walker::last_record_end(text, marks) }
    }
}

pub fn scan(scan: Scan, mut chunks: Chunks<impl Read + Send>) -> Scanned {
    let file = scan.file.clone();
    let failed = |cause| Error::io(&file, cause);
    while walker::last_record_end(chunks.pending(), &mut Vec::new()).is_none()
        && chunks.read_ahead().map_err(failed)?
    {}
    let shape = Shape::of(chunks.pending());
    let unfit = |line, problem| Error::Columns { file: file.clone(), line, problem };
    let (paths, malformed) = sample(chunks.pending(), shape);
    if paths.is_empty() && malformed.is_none() && chunks.pending().trim_ascii_end().ends_with(b"]")
    {
        return Ok(None);
    }
    let names = paths.iter().map(|path| path.join(".")).collect();
    let columns = match (Columns::find(names, Names::Sample, scan.request), malformed) {
        (Ok(columns), _) => columns,
        (Err(_), Some((line, problem))) => return Err(unfit(Some(line), problem)),
        (Err(_), None) if paths.is_empty() => {
            return Err(unfit(None, "no record has a field".into()));
        }
        (Err(missed), None) => return Err(unfit(None, missed.problem)),
    };
    if scan.frame.is_some() || scan.is_excerpt {
        columns.require_sure_user(scan.request.options).map_err(|problem| unfit(None, problem))?;
    }

    let unit = if shape == Shape::OneLine { "record" } else { "line" };
    let layout = Arc::new(Layout::new(&file, unit, false, columns.clone()));
    let picker = Picker::new(&columns, &paths);
    let open_lists = AtomicI64::new(0);
    let fetch = |(chunk, marks): &mut (Chunk, Vec<u32>)| {
        chunks.next(chunk, |text| shape.last_record_end(text, marks)).map_err(failed)
    };
    let end = scan.parse_all(&layout, 1, fetch, |(chunk, marks), rows| {
        let (text, mut picker) = (chunk.text(), picker.clone());
        let mut walker = Walker::new(text, shape != Shape::Lines, marks);
        if let Some(problem) = chunk.overlong() {
            return Err(overlong(&mut walker, &mut picker, problem));
        }
        let lines = parse(text, shape, &columns, &mut walker, &mut picker, rows);
        open_lists.fetch_add(walker.open_lists, Relaxed);
        columns.used().filter(|&i| picker.has_seen(i)).for_each(|i| layout.mark_seen(i));
        lines
    })?;
    if open_lists.into_inner() != 0 {
        let problem = "the list's brackets do not match: is the file cut short?";
        return Err(Error::unsound(layout.place(end, None), problem.into()));
    }
    Ok(Some(layout.columns_so_far()))
}

/// The paths of the first records' fields. If no record is whole, also the first fault and its line.
fn sample(text: &[u8], shape: Shape) -> (Vec<Vec<String>>, Option<(u64, String)>) {
    let (mut sample, mut marks) = (Sample::default(), Vec::new());
    let mut walker = Walker::new(text, shape != Shape::Lines, &mut marks);
    let (mut malformed, mut has_record) = (None, false);
    while (shape == Shape::Lines || malformed.is_none()) && walker.seek_record() {
        match walker.record(&mut sample) {
            Ok(()) => has_record = true,
            Err(expected) => {
                let fault = (u64::from(walker.lines) + 1, walker.abandon(expected));
                malformed.get_or_insert(fault);
            }
        }
    }
    (sample.paths(), malformed.filter(|_| !has_record))
}

/// Returns how many lines the text had, or records if it is all one line.
fn parse(
    text: &[u8],
    shape: Shape,
    columns: &Columns,
    walker: &mut Walker,
    picker: &mut Picker,
    rows: &mut Rows,
) -> Result<u32, Fault> {
    let mut records = 0;
    let line =
        |walker: &Walker, records| if shape == Shape::OneLine { records } else { walker.lines };
    while walker.seek_record() {
        let first_line = line(walker, records);
        picker.clear();
        let start = walker.position;
        let pushed = match walker.record(picker) {
            Ok(()) => {
                let pushed = rows.push(
                    columns,
                    first_line,
                    #[inline(always)]
                    |column| picker.get(text, column),
                );
                if matches!(pushed, Ok(true)) && rows.keeper.is_none() {
                    records += 1;
                    continue;
                }
                rows.keep(first_line, pushed, |stem| reopen(&text[start..walker.position], stem))
            }
            Err(expected) => {
                let line = line(walker, records);
                let fault = Fault::new(line, None, walker.abandon(expected));
                Err(if shape == Shape::Lines { fault } else { return Err(fault) })
            }
        };
        rows.tally(pushed);
        records += 1;
    }
    Ok(line(walker, records))
}

/// Writes an object on one line, ready for one more field.
fn reopen(object: &[u8], out: &mut Vec<u8>) {
    let (fields, start) = (object[..object.len() - 1].trim_ascii_end(), out.len());
    out.extend_from_slice(fields);
    if last_line_end(fields).is_some() {
        out[start..].iter_mut().filter(|byte| b"\r\n".contains(byte)).for_each(|byte| *byte = b' ');
    }
    out.extend((fields != b"{").then_some(b','));
}

/// A record that seems endless is more often malformed, and then that is the thing to say.
#[cold]
fn overlong(walker: &mut Walker, picker: &mut Picker, problem: String) -> Fault {
    walker.seek_record();
    let first_line = walker.lines;
    match walker.record(picker) {
        Err(expected) if !walker.is_near_end() => {
            Fault::new(walker.lines, None, walker.abandon(expected))
        }
        _ => Fault::new(first_line, None, problem),
    }
}
