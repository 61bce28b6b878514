//! Finds the header: the first row that, under some delimiter, names the user and the time.

use std::{cmp::Reverse, ops::Range};

use super::{
    Table,
    scanner::{Scanner, unquote},
    spaces::{self, Split},
};
use crate::{
    Options,
    columns::{self, Columns, Names, Unfit},
    time::TimeParser,
};

const DELIMITERS: &[u8] = b",\t;|";

/// The most rows above the header, such as a report's title.
const MAX_TITLE_ROWS: usize = 50;

pub struct Header {
    /// `None` for runs of spaces.
    pub delimiter: Option<u8>,
    pub columns: Columns,
    /// How many fields a row may have. Those past the last name may be absent, or blank.
    pub fields: Range<usize>,
    /// Its own text, which comes again where files were joined.
    pub text: Vec<u8>,
    /// What the rows above it take up.
    pub start: usize,
    /// What it and the rows above it take up.
    pub bytes: usize,
    pub lines: u64,
}

/// One of the first rows, under one way of splitting them.
struct Row {
    fields: Vec<String>,
    bytes: Range<usize>,
    lines: Range<u64>,
}

impl Header {
    /// How many rows [`find`](Self::find) looks at.
    pub const ROWS: usize = MAX_TITLE_ROWS + 2;

    /// On failure, gives the line that came closest and what it lacks.
    pub fn find(text: &[u8], table: Table, options: &Options) -> Result<Self, (u64, String)> {
        if options.only_users && options.user.is_none() && begins_with_an_id(text) {
            return Ok(Self::of_bare_list());
        }
        let mut search = Search { text, options, closest: None };
        let delimiters = if table == Table::Text { DELIMITERS } else { b"," };
        let fits = delimiters.iter().filter_map(|&delimiter| {
            search.first_fit(&delimited_rows(text, delimiter), Some(delimiter))
        });
        let mut best = fits.min_by_key(|(rank, header)| (*rank, Reverse(header.fields.end)));
        let is_one_column = matches!(search.closest, Some(Miss { nearness: (_, 1), .. }));
        if best.is_none() && table == Table::Text && !search.has_met_table() {
            let fits = Split::ALL.map(|split| spaced_rows(text, split));
            let fits = fits.iter().filter_map(|rows| search.first_fit(rows, None));
            best = fits.min_by_key(|(rank, _)| *rank);
        }
        let mut header = match (best, search.closest) {
            (Some((_, header)), _) => header,
            _ if is_one_column && options.only_users => Self::of_bare_list(),
            (_, Some(Miss { line, problem, .. })) => return Err((line, problem)),
            _ => return Err((1, "the header is blank, or has a stray quote".into())),
        };
        if table == Table::Sheet {
            header.fields = 0..usize::MAX;
        }
        Ok(header)
    }

    /// For one id a line. A header there is taken for one more user.
    fn of_bare_list() -> Self {
        let columns = Columns { names: vec![String::new()], ..Columns::default() };
        Self {
            delimiter: Some(b','),
            columns,
            fields: 1..2,
            text: Vec::new(),
            start: 0,
            bytes: 0,
            lines: 0,
        }
    }
}

/// Whether the first lines are ids such as `auth0|17` or `User 17`, which only look like a table.
fn begins_with_an_id(text: &[u8]) -> bool {
    let is_id = |line: &[u8]| {
        let last = line.trim_ascii().rsplit(|byte| b"| ".contains(byte)).next().unwrap_or_default();
        let digits = last.iter().filter(|byte| byte.is_ascii_digit()).count();
        // A column's name may have a digit or two, but not first.
        (digits > 4 || last.first().is_some_and(u8::is_ascii_digit))
            && !line.iter().any(|byte| b",\t;".contains(byte))
    };
    spaces::lines(text).take(2).all(is_id)
}

struct Search<'a> {
    text: &'a [u8],
    options: &'a Options,
    closest: Option<Miss>,
}

struct Miss {
    /// As [`Unfit::found`], then the number of fields.
    nearness: (usize, usize),
    line: u64,
    problem: String,
}

impl Search<'_> {
    /// The header and its rank: its line, then whether the first row of data belies it.
    fn first_fit(&mut self, rows: &[Row], delimiter: Option<u8>) -> Option<((u64, bool), Header)> {
        let (index, header) = (rows.iter().take(MAX_TITLE_ROWS + 1).enumerate())
            .filter(|(_, row)| row.fields.iter().any(|field| !field.is_empty()))
            .find_map(|(index, row)| {
                let header = self.header(row, delimiter).map_err(|unfit| self.note(row, unfit));
                Some((index, header.ok()?))
            })?;
        let data = rows.get(index + usize::from(!header.text.is_empty()));
        let is_belied = data.zip(header.columns.time).is_some_and(|(Row { fields, .. }, time)| {
            !header.fields.contains(&fields.len()) || !self.is_time(&fields[time])
        });
        Some(((rows[index].lines.start, is_belied), header))
    }

    fn header(&self, row: &Row, delimiter: Option<u8>) -> Result<Header, Unfit> {
        let number = |given: &Option<String>| columns::number(given.as_deref()?);
        let is_data = match (number(&self.options.user), number(&self.options.time)) {
            (Some(user), _) if self.options.only_users => {
                !row.fields.get(user).is_some_and(|name| columns::is_usual_user(name))
            }
            // A time has a digit even if it is malformed.
            (Some(_), Some(time)) => row
                .fields
                .get(time)
                .is_some_and(|field| field.contains(|c: char| c.is_ascii_digit())),
            _ => false,
        };
        let names =
            if is_data { vec![String::new(); row.fields.len()] } else { row.fields.clone() };
        let columns = Columns::find(names, Names::Header, self.options)?;
        let named = row.fields.iter().rposition(|name| !name.is_empty()).into_iter();
        let fields = named.chain(columns.used()).max().unwrap_or(0) + 1..row.fields.len() + 1;
        let (text, bytes, lines) = if is_data {
            (Vec::new(), row.bytes.start, row.lines.start)
        } else {
            (self.text[row.bytes.clone()].trim_ascii().into(), row.bytes.end, row.lines.end)
        };
        Ok(Header { delimiter, columns, fields, text, start: row.bytes.start, bytes, lines })
    }

    fn note(&mut self, row: &Row, Unfit { found, mut problem }: Unfit) {
        let nearness = (found, row.fields.len());
        if self.closest.as_ref().is_some_and(|closest| closest.nearness >= nearness) {
            return;
        }
        if found == 0
            && let Some(time) = row.fields.iter().rposition(|field| self.is_time(field))
        {
            let (user, time) = (1 + usize::from(time == 0), time + 1);
            problem = format!(
                "there is no header: give the columns by number, such as --user {user} --time {time}"
            );
        }
        self.closest = Some(Miss { nearness, line: row.lines.start + 1, problem });
    }

    fn is_time(&self, field: &str) -> bool {
        TimeParser::new(self.options.time_format.clone()).accepts(field.as_bytes())
    }

    /// Whether a delimiter has given something like a header, so that spaces are not worth trying.
    fn has_met_table(&self) -> bool {
        self.closest
            .as_ref()
            .is_some_and(|Miss { nearness: (found, fields), .. }| *found > 0 && *fields > 1)
    }
}

fn name(field: &[u8]) -> String {
    let mut scratch = Vec::new();
    String::from_utf8_lossy(unquote(field).text(&mut scratch).unwrap_or(field).trim_ascii())
        .into_owned()
}

fn delimited_rows(text: &[u8], delimiter: u8) -> Vec<Row> {
    let mut marks = Vec::new();
    let mut scanner = Scanner::new(text, delimiter, &mut marks);
    let next = || {
        let (start, line, mut fields) = (scanner.position, scanner.lines, Vec::new());
        if scanner.is_done() {
            return None;
        }
        scanner.record(|_, field| fields.push(name(&text[field]))).ok()?;
        if scanner.stray_quote.take().is_some() {
            fields.clear();
        }
        let (bytes, lines) =
            (start..scanner.position.min(text.len()), line.into()..scanner.lines.into());
        Some(Row { fields, bytes, lines })
    };
    std::iter::from_fn(next).take(Header::ROWS).collect()
}

fn spaced_rows(text: &[u8], split: Split) -> Vec<Row> {
    let (mut end, mut ranges) = (0, Vec::new());
    let row = |(number, line): (u64, &[u8])| {
        split.apply(line, &mut ranges);
        end += line.len();
        let fields = ranges.iter().map(|field| name(&line[field.clone()])).collect();
        Row { fields, bytes: end - line.len()..end, lines: number..number + 1 }
    };
    (0..).zip(spaces::lines(text)).take(Header::ROWS).map(row).collect()
}
