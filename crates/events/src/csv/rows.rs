//! Turns a chunk's records into events.

use cohortkit_core::Time;

use super::{
    Fault,
    chunks::{Chunk, MAX_RECORD_BYTES},
    header::Header,
    scanner::{Scanner, unquote},
};
use crate::{Batch, Options, time::TimeParser, user};

#[derive(Default)]
pub struct Rows {
    pub batch: Batch,
    pub anonymous: u64,
    pub lines: u64,
    /// Each with its line in the chunk.
    pub earliest: Option<(Time, u64)>,
    pub latest: Option<(Time, u64)>,
    pub fault: Option<Fault>,
    marks: Vec<u32>,
}

impl Rows {
    pub fn parse(&mut self, chunk: &Chunk, header: &Header, options: &Options) {
        self.batch.users.clear();
        self.batch.times.clear();
        self.batch.events = header.columns.event.map(|_| Default::default());
        self.batch.segments = vec![Default::default(); header.columns.segments.len()];
        (self.anonymous, self.earliest, self.latest) = (0, None, None);
        self.fault = self.parse_records(chunk.text(), header, options).err();
        if chunk.overlong {
            let column = self.fault.as_ref().map_or(0, |fault| fault.column);
            let limit = MAX_RECORD_BYTES >> 20;
            let problem = format!("the row is longer than {limit} MiB: is a quote left unclosed?");
            self.fault = Some(Fault { line: 0, column, problem });
        }
    }

    fn parse_records(
        &mut self,
        text: &[u8],
        header: &Header,
        options: &Options,
    ) -> Result<(), Fault> {
        let mut scanner = Scanner::new(text, header.delimiter, &mut self.marks);
        let mut times = TimeParser::new(options.time_format.as_deref());
        let (columns, named) = (&header.columns, header.names.len());
        let labelled = Vec::from_iter(columns.event.iter().chain(&columns.segments).copied());
        let mut cells = vec![0..0; labelled.iter().max().map_or(0, |last| last + 1)];
        while !scanner.is_done() {
            let (start, line) = (scanner.position, scanner.lines);
            let fault = |column| move |problem| Fault { line, column, problem };
            let (mut user, mut time, mut overflows) = (0..0, 0..0, false);
            let fields = scanner.record(|column, field| {
                if let Some(cell) = cells.get_mut(column) {
                    *cell = field.clone();
                }
                if column == columns.user {
                    user = field;
                } else if column == columns.time {
                    time = field;
                } else if column >= header.width {
                    overflows |= !is_blank(&text[field], header.delimiter);
                }
            })?;
            let is_empty =
                || is_blank(&text[start..scanner.position.min(text.len())], header.delimiter);
            if (fields < named || overflows) && !is_empty() {
                return Err(fault(fields.min(named))(misshapen(fields, named)));
            }

            let user = unquote(&text[user]);
            let Some(user) = user::parse(&user).map_err(fault(columns.user))? else {
                self.anonymous += u64::from(!is_empty());
                continue;
            };
            self.batch.users.push(user);
            for (labels, &column) in
                self.batch.events.iter_mut().chain(&mut self.batch.segments).zip(&labelled)
            {
                labels.push(&String::from_utf8_lossy(&unquote(&text[cells[column].clone()])));
            }
            if options.only_users {
                continue;
            }
            let time = times.parse(&unquote(&text[time])).map_err(fault(columns.time))?;
            if self.earliest.is_none_or(|(earliest, _)| time.seconds() < earliest.seconds()) {
                self.earliest = Some((time, line));
            }
            if self.latest.is_none_or(|(latest, _)| time.seconds() > latest.seconds()) {
                self.latest = Some((time, line));
            }
            self.batch.times.push(time);
        }
        self.lines = scanner.lines;
        Ok(())
    }
}

/// Whether fields hold nothing. Some systems end a file with Ctrl-Z.
fn is_blank(text: &[u8], delimiter: u8) -> bool {
    text.iter().all(|&byte| byte.is_ascii_whitespace() || [delimiter, b'"', 0x1a].contains(&byte))
}

/// Fields may have shifted, so even the ones that are there cannot be trusted.
#[cold]
fn misshapen(fields: usize, named: usize) -> String {
    let hint = if fields > named {
        "quote any field that holds the delimiter"
    } else {
        "is it cut short?"
    };
    let noun = if fields == 1 { "field" } else { "fields" };
    format!("the row has {fields} {noun} where the header has {named}: {hint}")
}
