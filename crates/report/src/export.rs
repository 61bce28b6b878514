//! An archive's memberships as rows, for a warehouse.

use std::{
    collections::BTreeSet,
    fmt::Write as _,
    io::{self, BufWriter, Write},
    str::FromStr,
    sync::Arc,
};

use cohortkit_analytics::Calendar;
use cohortkit_archive::Archive;
use cohortkit_core::{Error, Ids, Key, Subject, Unit};
use parquet::{
    basic::Compression,
    data_type::{ByteArray, ByteArrayType},
    file::{properties::WriterProperties, writer::SerializedFileWriter},
    schema::parser::parse_message_type,
};

use crate::questions::write_csv_text;

const COLUMNS: [&str; 6] = ["user", "period", "start", "kind", "name", "value"];

/// The rows in each of a Parquet file's groups.
const GROUP: usize = 1 << 18;

/// How the rows are written.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[expect(missing_docs)]
pub enum Format {
    Csv,
    Parquet,
}

impl FromStr for Format {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        match &*name.to_lowercase() {
            "csv" => Ok(Self::Csv),
            "parquet" => Ok(Self::Parquet),
            _ => Err(Error::Invalid("a format is csv or parquet".into())),
        }
    }
}

/// The columns after the user. An empty one is null.
type Set = [String; 5];

/// Writes a row for each user of each set of one unit, and one with no user for each set that is
/// missing. Gives the number of those.
pub fn write(
    archive: &Archive,
    unit: Unit,
    format: Format,
    out: impl Write + Send,
) -> io::Result<usize> {
    let mut out = BufWriter::with_capacity(1 << 16, out);
    let missing = match format {
        Format::Csv => {
            writeln!(out, "{}", COLUMNS.join(","))?;
            each_set(archive, unit, |set, users| write_csv(&mut out, set, users))?
        }
        Format::Parquet => {
            let mut file = Parquet::new(&mut out)?;
            let missing = each_set(archive, unit, |set, users| file.push(set, users))?;
            file.finish().map(|()| missing)?
        }
    };
    out.flush().map(|()| missing)
}

fn each_set(
    archive: &Archive,
    unit: Unit,
    mut sink: impl FnMut(&Set, &Ids) -> io::Result<()>,
) -> io::Result<usize> {
    let (catalog, written) = (archive.catalog(unit, None)?, archive.store.keys()?);
    let wanted = written.into_iter().filter(|key| match key {
        Key::Period(_, period) => period.unit == unit,
        Key::Earlier(_, of) => *of == unit,
        _ => *key == Key::Known,
    });
    // A period that is missing altogether has no key of its own.
    let keys = Vec::from_iter(BTreeSet::from_iter(
        wanted.chain(catalog.timeline.periods().map(Key::active)),
    ));
    let missing = archive
        .store
        .members(&keys, |key, users| sink(&describe(key, &catalog.calendar), users))?;
    for key in &missing {
        let [period, start, ..] = describe(key, &catalog.calendar);
        sink(
            &[period, start, "missing".into(), String::new(), String::new()],
            &Ids::from_iter([""]),
        )?;
    }
    Ok(missing.len())
}

fn describe(key: &Key, calendar: &Calendar) -> Set {
    let (period, start) = match *key {
        Key::Period(_, period) => {
            (calendar.label(period), calendar.date(calendar.start(period)).to_string())
        }
        _ => ("earlier".into(), String::new()),
    };
    let (kind, name, value) = match key.subject() {
        None => ("known", "", ""),
        Some(Subject::Active) => ("active", "", ""),
        Some(Subject::Signup) => ("signup", "", ""),
        Some(Subject::Event(name)) => ("event", &**name, ""),
        Some(Subject::Segment { column, value }) => ("segment", &**column, &**value),
    };
    [period, start, kind.into(), name.into(), value.into()]
}

fn write_csv(out: &mut impl Write, set: &Set, users: &Ids) -> io::Result<()> {
    let (mut rest, mut text) = (Vec::new(), String::new());
    for field in set {
        rest.push(b',');
        write_csv_text(&mut rest, field)?;
    }
    rest.push(b'\n');
    users.iter().try_for_each(|user| {
        text.clear();
        _ = write!(text, "{user}");
        write_csv_text(out, &text).and_then(|()| out.write_all(&rest))
    })
}

struct Parquet<W: Write + Send> {
    file: SerializedFileWriter<W>,
    /// For each column: the values that are not null, and whether each row has one.
    columns: [(Vec<ByteArray>, Vec<i16>); 6],
}

impl<W: Write + Send> Parquet<W> {
    fn new(out: W) -> io::Result<Self> {
        let fields = COLUMNS.map(|name| format!("optional binary {name} (STRING);")).concat();
        let schema = parse_message_type(&format!("message memberships {{ {fields} }}"))?;
        let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
        Ok(Self {
            file: SerializedFileWriter::new(out, Arc::new(schema), Arc::new(properties))?,
            columns: Default::default(),
        })
    }

    fn push(&mut self, set: &Set, users: &Ids) -> io::Result<()> {
        let set = set.each_ref().map(|field| ByteArray::from(&**field));
        for user in users.iter() {
            let row =
                [ByteArray::from(user.to_string().into_bytes())].into_iter().chain(set.clone());
            for ((values, present), value) in self.columns.iter_mut().zip(row) {
                present.push((!value.is_empty()).into());
                values.extend((!value.is_empty()).then_some(value));
            }
            if self.columns[0].1.len() == GROUP {
                self.write_group()?;
            }
        }
        Ok(())
    }

    fn write_group(&mut self) -> io::Result<()> {
        let mut group = self.file.next_row_group()?;
        for (values, present) in &mut self.columns {
            let mut column = group.next_column()?.expect("the schema has each column");
            column.typed::<ByteArrayType>().write_batch(values, Some(present), None)?;
            column.close()?;
            values.clear();
            present.clear();
        }
        Ok(group.close().map(drop)?)
    }

    fn finish(mut self) -> io::Result<()> {
        self.write_group()?;
        Ok(self.file.close().map(drop)?)
    }
}
