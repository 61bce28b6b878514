//! Finds the header: the first row that, under some delimiter, names the user and the time.

use std::{cmp::Reverse, ops::Range};

use super::{
    Table,
    scanner::{Scanner, unquote},
    spaces::{self, Split},
};
use crate::{
    Delimiter, Options, Quote,
    columns::{self, Columns, Derived, Names, Request, Unfit},
    time::TimeParser,
};

const DELIMITERS: &[u8] = b",\t;|";

/// The most rows above the header, such as a report's title.
const MAX_TITLE_ROWS: usize = 50;

pub struct Header {
    /// `None` for runs of spaces.
    pub delimiter: Option<u8>,
    /// Whether double quotes enclose fields.
    pub has_quotes: bool,
    /// Whether they do so even where they seem to enclose rows.
    pub trusts_quotes: bool,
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
    pub fn find(text: &[u8], table: Table, request: Request) -> Result<Self, (u64, String)> {
        let options = request.options;
        let given = options.dialect.delimiter;
        let has_quotes = match table {
            Table::Text => options.dialect.quote != Some(Quote::None),
            Table::Boxed => false,
            Table::Sheet => true,
        };
        if options.only_users
            && options.user.is_none()
            && given.is_none()
            && begins_with_an_id(text)
        {
            return Ok(Self::of_bare_list(has_quotes));
        }
        let (delimiters, allows_spaces): (&[u8], _) = match (table, &given) {
            (Table::Sheet, _) => (b",", false),
            (Table::Boxed, _) => (b"|", false),
            (Table::Text, Some(Delimiter(b' '))) => (b"", true),
            (Table::Text, Some(Delimiter(byte))) => (std::slice::from_ref(byte), false),
            (Table::Text, None) => (DELIMITERS, true),
        };
        let mut search = Search { text, request, options, has_quotes, closest: None };
        let mut best = search.best_delimited(delimiters);
        let is_one_column = matches!(search.closest, Some(Miss { nearness: (_, 1), .. }));
        match &best {
            None if allows_spaces && !search.has_met_table() => best = search.best_spaced(),
            // A semicolon in some field of a spaced table can make a header that the data belies.
            Some(((_, true), _)) if allows_spaces => {
                best = search.best_spaced().filter(|((_, is_belied), _)| !is_belied).or(best);
            }
            _ => {}
        }
        let mut header = match (best, search.closest) {
            (Some((_, header)), _) => header,
            _ if is_one_column && options.only_users => Self::of_bare_list(has_quotes),
            (_, Some(Miss { line, problem, nearness: (0, 1) })) if table == Table::Text => {
                let hint = "If that is several columns, name what separates them with --delimiter";
                return Err((line, format!("{problem}. {hint}")));
            }
            (_, Some(Miss { line, problem, .. })) => return Err((line, problem)),
            _ => return Err((1, "the header is blank, or has a stray quote".into())),
        };
        if table == Table::Sheet {
            header.fields = 0..usize::MAX;
        }
        Ok(header)
    }

    /// For one id a line. A header there is taken for one more user.
    fn of_bare_list(has_quotes: bool) -> Self {
        Self {
            delimiter: Some(b','),
            has_quotes,
            trusts_quotes: false,
            columns: Columns { names: vec![String::new()], width: 1, ..Columns::default() },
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
    request: Request<'a>,
    options: &'a Options,
    has_quotes: bool,
    closest: Option<Miss>,
}

/// A header after its rank, in which less is better: its line, then whether the first row of data
/// belies it.
type Ranked = ((u64, bool), Header);

struct Miss {
    /// As [`Unfit::found`], then the number of fields.
    nearness: (usize, usize),
    line: u64,
    problem: String,
}

impl Search<'_> {
    /// The best header under any of these delimiters. Among equals, that is the widest.
    fn best_delimited(&mut self, delimiters: &[u8]) -> Option<Ranked> {
        let fits = delimiters.iter().filter_map(|&delimiter| {
            let rows = delimited_rows(self.text, delimiter, self.has_quotes);
            self.first_fit(&rows, Some(delimiter))
        });
        fits.min_by_key(|(rank, header)| (*rank, Reverse(header.fields.end)))
    }

    /// The best header under any way of splitting at spaces.
    fn best_spaced(&mut self) -> Option<Ranked> {
        let tables = Split::ALL.map(|split| spaced_rows(self.text, split, self.has_quotes));
        tables.iter().filter_map(|rows| self.first_fit(rows, None)).min_by_key(|(rank, _)| *rank)
    }

    fn first_fit(&mut self, rows: &[Row], delimiter: Option<u8>) -> Option<Ranked> {
        let (index, mut header) = (rows.iter().take(MAX_TITLE_ROWS + 1).enumerate())
            .filter(|(_, row)| row.fields.iter().any(|field| !field.is_empty()))
            .find_map(|(index, row)| {
                let header = self.header(row, delimiter).map_err(|unfit| self.note(row, unfit));
                Some((index, header.ok()?))
            })?;
        let data = rows.get(index + usize::from(!header.text.is_empty()));
        let mut is_belied = false;
        if let Some((Row { fields, .. }, time)) = data.zip(header.columns.first_time_column()) {
            let joined = self.bracketed_time(fields, time);
            if joined.is_some() {
                let both = Derived::Joined { date: time, clock: time + 1 };
                let name = format!("{}+{}", time + 1, time + 2);
                header.columns.time = Some(header.columns.derive(name, both));
            }
            is_belied = !header.fields.contains(&fields.len())
                || !self.is_time(joined.as_ref().unwrap_or(&fields[time]));
        }
        Some(((rows[index].lines.start, is_belied), header))
    }

    /// The whole time, if a space has cut in two one that a web server wrote, such as
    /// `[01/Jun/2026:10:00:00 +0200]`. A format is taken to describe the named field alone.
    fn bracketed_time(&self, fields: &[String], time: usize) -> Option<String> {
        let [start, offset] = fields.get(time..time + 2)? else { return None };
        let is_cut = start.starts_with('[') && !start.ends_with(']') && offset.ends_with(']');
        let format = self.options.time_format.as_deref();
        (is_cut && format.is_none_or(|format| format.contains(' ')))
            .then(|| format!("{start} {offset}"))
    }

    fn header(&self, row: &Row, delimiter: Option<u8>) -> Result<Header, Unfit> {
        let number = |given: &Option<String>| columns::number(given.as_deref()?.split('+').next()?);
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
        let columns = Columns::find(names, Names::Header, self.request)?;
        let named = row.fields.iter().rposition(|name| !name.is_empty()).into_iter();
        let fields = named.chain(columns.used()).max().unwrap_or(0) + 1..row.fields.len() + 1;
        let (text, bytes, lines) = if is_data {
            (Vec::new(), row.bytes.start, row.lines.start)
        } else {
            (self.text[row.bytes.clone()].trim_ascii().into(), row.bytes.end, row.lines.end)
        };
        Ok(Header {
            delimiter,
            has_quotes: self.has_quotes,
            trusts_quotes: self.options.dialect.quote.is_some(),
            columns,
            fields,
            text,
            start: row.bytes.start,
            bytes,
            lines,
        })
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
            let prefix = self.options.flag_prefix;
            problem = format!(
                "there is no header: give the columns by number, such as --{prefix}user {user}"
            );
            if !self.options.only_users {
                problem += &format!(" --{prefix}time {time}");
            }
        }
        self.closest = Some(Miss { nearness, line: row.lines.start + 1, problem });
    }

    fn is_time(&self, field: &str) -> bool {
        TimeParser::new(self.options, false, false).accepts(field.as_bytes())
    }

    /// Whether a delimiter has given something like a header, so that spaces are not worth trying.
    fn has_met_table(&self) -> bool {
        self.closest
            .as_ref()
            .is_some_and(|Miss { nearness: (found, fields), .. }| *found > 0 && *fields > 1)
    }
}

fn name(field: &[u8], has_quotes: bool) -> String {
    let mut scratch = Vec::new();
    String::from_utf8_lossy(
        unquote(field, has_quotes).text(&mut scratch).unwrap_or(field).trim_ascii(),
    )
    .into_owned()
}

fn delimited_rows(text: &[u8], delimiter: u8, has_quotes: bool) -> Vec<Row> {
    let mut marks = Vec::new();
    let mut scanner = Scanner::new(text, delimiter, has_quotes, &mut marks);
    let next = || {
        let (start, line, mut fields) = (scanner.position, scanner.lines, Vec::new());
        if scanner.is_done() {
            return None;
        }
        scanner.record(|_, field| fields.push(name(&text[field], has_quotes))).ok()?;
        if scanner.stray_quote.take().is_some() {
            fields.clear();
        }
        let (bytes, lines) =
            (start..scanner.position.min(text.len()), line.into()..scanner.lines.into());
        Some(Row { fields, bytes, lines })
    };
    std::iter::from_fn(next).take(Header::ROWS).collect()
}

fn spaced_rows(text: &[u8], split: Split, has_quotes: bool) -> Vec<Row> {
    let (mut end, mut ranges) = (0, Vec::new());
    let row = |(number, line): (u64, &[u8])| {
        split.apply(line, has_quotes, &mut ranges);
        end += line.len();
        let fields = ranges.iter().map(|field| name(&line[field.clone()], has_quotes)).collect();
        Row { fields, bytes: end - line.len()..end, lines: number..number + 1 }
    };
    (0..).zip(spaces::lines(text)).take(Header::ROWS).map(row).collect()
}
