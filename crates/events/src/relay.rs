//! Rows that are passed on as they were written, with one more field: true or false.

use std::sync::Arc;

use cohortkit_core::{Id, Ids};

use crate::{
    Dialect, Error, Options, Source, Summary,
    chunks::first_line_end,
    columns::{self, Columns},
    csv::Header,
    error::{excerpt, excerpt_of_line},
    format,
    rows::Rows,
    value::Value,
};

/// Records with no user, and none with one, after which the field's name is taken to be wrong.
const PATIENCE: u64 = 1000;

/// How to read rows of CSV or JSON that are to be passed on. They need no times.
#[derive(Debug, Clone)]
pub struct Relay {
    /// The column of user ids, as in [`Options::user`].
    pub user: Option<String>,
    /// A column that tells each row from every other.
    pub event_id: Option<String>,
    /// The name of the field to add.
    pub flag: String,
    /// Whether to count a bad row and go on, instead of failing.
    pub skip_bad_rows: bool,
    /// How the text is written. Rows are passed on in UTF-8, whatever their encoding was.
    pub dialect: Dialect,
}

impl Default for Relay {
    /// Adds `is_new`.
    fn default() -> Self {
        Self {
            user: None,
            event_id: None,
            flag: "is_new".into(),
            skip_bad_rows: false,
            dialect: Dialect::default(),
        }
    }
}

impl Relay {
    /// Gives `consume` the rows in order, as soon as they have come, until it returns `false`. The
    /// first stretch has none, and is for the header. Rows before a bad one are given before the error.
    pub fn read(
        &self,
        source: Source,
        mut consume: impl FnMut(Records) -> bool + Send,
    ) -> Result<Summary, Error> {
        let (file, options, mut summary) =
            (source.name.clone(), self.options(), Summary::default());
        let unfit = |problem| Error::Columns { file: file.clone(), line: None, problem };
        let source = Source { frame: Some(self.frame()?), ..source };
        let mut is_wanted = true;
        let scanned = format::scan(source, &options, &mut |rows: &mut Rows| {
            let records = Records::take(rows);
            summary.events += records.users.len() as u64;
            summary.anonymous += (records.len() - records.users.len()) as u64;
            summary.bad_rows += rows.bad;
            summary.bad_row = summary.bad_row.take().or(rows.first_bad());
            let columns = &rows.layout.columns;
            self.check(columns).map_err(unfit)?;
            match columns.awaited.first() {
                Some((_, problem)) if summary.events == 0 && summary.anonymous >= PATIENCE => {
                    return Err(unfit(problem.clone()));
                }
                _ => is_wanted = consume(records),
            }
            match summary.bad_row.take_if(|_| !self.skip_bad_rows) {
                Some(bad) => Err(Error::Row(bad.into())),
                None => Ok(is_wanted),
            }
        })?;
        match scanned {
            Some(mut columns) if is_wanted && !columns.awaited.is_empty() => {
                return Err(unfit(columns.awaited.remove(0).1));
            }
            Some(columns) => summary.columns.push(columns.chosen()),
            None => summary.empty.push(file),
        }
        Ok(summary)
    }

    /// Bad rows reach the sink, which passes on those before them.
    pub(crate) fn options(&self) -> Options {
        Options {
            user: self.user.clone(),
            segments: Vec::from_iter(self.event_id.clone()),
            only_users: true,
            dialect: self.dialect,
            skip_bad_rows: true,
            ..Options::default()
        }
    }

    /// That of JSON, until a table's header is found.
    pub(crate) fn frame(&self) -> Result<Frame, cohortkit_core::Error> {
        let flag = &self.flag;
        if flag.is_empty() || !flag.chars().all(|c| c.is_alphanumeric() || "_-.$".contains(c)) {
            let rule = "the added field's name may have only letters, digits and any of _ - . $";
            return Err(cohortkit_core::Error::Invalid(rule.into()));
        }
        let endings = [false, true].map(|value| format!("\"{flag}\":{value}}}\n"));
        let text = Arc::new(Text { header: Vec::new(), endings });
        Ok(Frame { flag: flag.clone(), text, stops_at_bad_row: !self.skip_bad_rows })
    }

    pub(crate) fn check(&self, columns: &Columns) -> Result<(), String> {
        match columns.names.contains(&self.flag) {
            true => {
                Err(format!("{:?} is there already: name another field with --flag", self.flag))
            }
            false => Ok(()),
        }
    }
}

/// How a source's rows are written out.
#[derive(Clone)]
pub struct Frame {
    flag: String,
    text: Arc<Text>,
    stops_at_bad_row: bool,
}

#[derive(Debug, Default, PartialEq)]
struct Text {
    header: Vec<u8>,
    /// What follows a row's stem, for false and for true.
    endings: [String; 2],
}

impl Frame {
    /// For the table that `text` begins.
    pub fn fit_table(
        &mut self,
        found: &Header,
        text: &[u8],
        options: &Options,
    ) -> Result<(), String> {
        let first = &text[found.start..];
        let first = &first[..first_line_end(first)];
        let is_numbered = options.user.as_deref().and_then(columns::number).is_some();
        // A lone column's first line must not be marked as a user if it may be a name.
        let looks_like_id = first.iter().any(|byte| byte.is_ascii_digit() || *byte == b'@')
            && !first.trim_ascii().ends_with(b"}");
        if found.text.is_empty() && !is_numbered {
            let shown = excerpt_of_line(first);
            match options.user.iter().chain(&options.segments).next() {
                Some(given) => {
                    return Err(format!("there is no column {given:?}, only \"{shown}\""));
                }
                None if looks_like_id => {}
                None => {
                    return Err(format!(
                        "\"{shown}\" may be a header or a user: give it as --user, or --user 1 if there is no header"
                    ));
                }
            }
        }
        let line_break = if first.ends_with(b"\r\n") { "\r\n" } else { "\n" };
        let mut header = text[found.start..found.bytes].to_vec();
        if !header.is_empty() {
            while header.pop_if(|byte| b"\r\n".contains(byte)).is_some() {}
            header.push(found.delimiter.unwrap_or(b' '));
            header.extend([&self.flag, line_break].concat().bytes());
        }
        let endings = [false, true].map(|value| format!("{value}{line_break}"));
        self.text = Arc::new(Text { header, endings });
        Ok(())
    }
}

/// Consecutive rows, each waiting for its flag.
#[derive(Debug, Default)]
pub struct Records {
    /// Whose each row is. Anonymous rows have no entry.
    pub users: Ids,
    /// The fingerprint of each of those rows' event ids, if a column of them was named.
    pub event_ids: Vec<u64>,
    /// The name of the users' column.
    pub user_column: String,
    /// The ids that rows did not write in normal form, as they wrote them, end to end.
    spellings: Vec<u8>,
    /// For each of those, its row's position in `users`, and where it ends.
    spelling_ends: Vec<(usize, usize)>,
    /// Each row's text up to its flag, end to end.
    stems: Vec<u8>,
    /// Where each ends, and whether it has a user.
    ends: Vec<(usize, bool)>,
    text: Arc<Text>,
}

impl Records {
    pub(crate) fn take(rows: &mut Rows) -> Self {
        let Some(Keeper { frame, records, .. }) = &mut rows.keeper else { return Self::default() };
        let user_column = rows.layout.columns.chosen().user;
        Self { text: frame.text.clone(), user_column, ..std::mem::take(records) }
    }

    /// The number of rows, anonymous ones included.
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    /// The size of their text.
    pub fn bytes(&self) -> usize {
        self.stems.len()
    }

    /// Their table's header with the added name. It is empty for JSON, and for a table with none.
    pub fn header(&self) -> &[u8] {
        &self.text.header
    }

    /// No rows, under the same header.
    pub fn form(&self) -> Self {
        Self { text: self.text.clone(), ..Self::default() }
    }

    /// Whether these could be written under the other's header.
    pub fn matches(&self, other: &Self) -> bool {
        let form =
            |text: &Text| (text.header.trim_ascii_end().to_vec(), text.endings[0].starts_with('"'));
        Arc::ptr_eq(&self.text, &other.text) || form(&self.text) == form(&other.text)
    }

    /// The ids that were not written in normal form, such as `17.0` or a UUID in upper case, as they
    /// were written. Each comes after its position in [`users`](Self::users).
    pub fn spellings(&self) -> impl Iterator<Item = (usize, &[u8])> {
        let mut start = 0;
        self.spelling_ends.iter().map(move |&(position, end)| {
            let spelling = &self.spellings[start..end];
            start = end;
            (position, spelling)
        })
    }

    /// Whether each row has a user.
    pub fn have_users(&self) -> impl Iterator<Item = bool> {
        self.ends.iter().map(|end| end.1)
    }

    /// Each row's flag, and its line in two pieces. `flags` has one for each of the
    /// [`users`](Self::users), and an anonymous row's is false.
    pub fn lines(&self, flags: &[bool]) -> impl Iterator<Item = (bool, [&[u8]; 2])> {
        let (mut start, mut flags) = (0, flags.iter());
        self.ends.iter().map(move |&(end, has_user)| {
            let flag = has_user && flags.next() == Some(&true);
            let stem = &self.stems[std::mem::replace(&mut start, end)..end];
            (flag, [stem, self.text.endings[usize::from(flag)].as_bytes()])
        })
    }
}

/// Gathers [`Records`] as they are parsed.
pub struct Keeper {
    frame: Frame,
    records: Records,
    /// How the row being read wrote its user's id. Empty if that was the normal form.
    spelling: Vec<u8>,
}

impl Keeper {
    pub fn new(frame: Frame) -> Self {
        Self { frame, records: Records::default(), spelling: Vec::new() }
    }

    /// Notes the field that `user` was read from, for the next call of [`keep`](Self::keep).
    pub fn note_spelling(&mut self, user: Id, field: Value) {
        // Most fields are plain text in normal form, which need not be copied to be judged.
        let is_plainly_normal = matches!(field, Value::Text(text) if is_normal_form(user, text));
        if is_plainly_normal
            || field.write(&mut self.spelling).is_err()
            || is_normal_form(user, &self.spelling)
        {
            self.spelling.clear();
        }
    }

    pub fn keep(
        &mut self,
        user: Option<Id>,
        event_id: Option<&str>,
        follows_bad_row: bool,
        stem: impl FnOnce(&mut Vec<u8>),
    ) -> Result<(), String> {
        if follows_bad_row && self.frame.stops_at_bad_row {
            return Ok(());
        }
        let records = &mut self.records;
        if let (Some(_), Some(event_id)) = (user, event_id) {
            if crate::user::is_null(event_id.trim().as_bytes()) {
                return Err(format!(
                    "the event id is missing (\"{}\")",
                    excerpt(event_id.as_bytes())
                ));
            }
            records.event_ids.push(Id::from(event_id).fingerprint());
        }
        if user.is_some() && !self.spelling.is_empty() {
            records.spellings.extend_from_slice(&self.spelling);
            records.spelling_ends.push((records.users.len(), records.spellings.len()));
        }
        records.users.extend(user);
        stem(&mut records.stems);
        records.ends.push((records.stems.len(), user.is_some()));
        Ok(())
    }
}

/// Whether the text that an id was read from is that id's normal form.
fn is_normal_form(user: Id, text: &[u8]) -> bool {
    match user {
        Id::Integer(_) => text.iter().all(u8::is_ascii_digit),
        Id::Uuid(_) => text.len() == 36 && !text.iter().any(u8::is_ascii_uppercase),
        Id::Text(normal) => normal.len() == text.len(),
    }
}
