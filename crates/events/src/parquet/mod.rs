//! Parquet. Only the wanted columns are read, a slice of a row group at a time on every core.

mod column;
mod fields;
mod file;
mod runs;
mod texts;
mod usual;

use std::{
    fs::File,
    ops::Range,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
};

use fields::{Field, Origin};
use parquet::file::reader::{FileReader, SerializedFileReader};

use crate::{
    Error,
    columns::{Columns, Names},
    layout::{Fault, Layout},
    rows::Rows,
    scan::{Scan, Scanned},
    shared_file::SharedFile,
    source::Progress,
    value::Value,
};

/// The most rows in a slice. A page that two slices share is unpacked twice, so they are large.
const SLICE_ROWS: u64 = 1 << 18;

/// The rows that are decoded at a time, to stay in the cache.
const STEP_ROWS: usize = 2048;

type Reader = SerializedFileReader<SharedFile>;

/// A file that is being read.
struct Input {
    reader: Reader,
    /// Where each of the layout's own columns is.
    origins: Vec<Origin>,
    layout: Arc<Layout>,
}

/// A thread's next slice. It keeps its fields open while its slices are of one row group.
#[derive(Default)]
struct Job {
    group: usize,
    rows: Range<u64>,
    /// The row group that `fields` are in, and their next row.
    position: Option<(usize, u64)>,
    /// `None` for a column that is not read.
    fields: Vec<Option<Field>>,
}

pub fn scan(scan: Scan, file: File, progress: &Progress) -> Scanned {
    let file = SharedFile::new(file).map_err(|cause| Error::io(&scan.file, cause))?;
    let size = file.size;
    let input = Input::open(&scan, file)?;

    let groups = input.reader.metadata().row_groups().iter();
    let groups = groups.map(|group| group.num_rows().max(0) as u64);
    let total = groups.clone().fold(0, u64::saturating_add);
    let mut slices = groups.enumerate().flat_map(|(group, rows)| {
        let step = rows.div_ceil(rows.div_ceil(SLICE_ROWS).max(1)).max(1);
        (0..rows).step_by(step as usize).map(move |start| (group, start..rows.min(start + step)))
    });
    let fetch = |job: &mut Job| {
        let Some((group, rows)) = slices.next() else { return Ok(false) };
        progress.add((size as f64 * (rows.end - rows.start) as f64 / total as f64) as u64);
        job.group = group;
        job.rows = rows;
        Ok(true)
    };
    scan.parse_all(&input.layout, 1, fetch, |job, rows| job.parse(&input, rows))?;
    Ok(Some(input.layout.columns_so_far()))
}

impl Input {
    /// Reads the file's footer, and chooses its columns.
    fn open(scan: &Scan, file: SharedFile) -> Result<Self, Error> {
        let reader = guarded(|| Reader::new(file)).map_err(|cause| {
            let problem = format!("it is not a whole Parquet file ({cause}): is it cut short?");
            Error::io(&scan.file, problem)
        })?;
        let schema = reader.metadata().file_metadata().schema_descr();
        let (names, origins): (_, Vec<_>) =
            fields::list(schema, scan.request.options).into_iter().unzip();
        let unfit = |problem| Error::Columns { file: scan.file.clone(), line: None, problem };
        let mut columns = Columns::find(names, Names::Header, scan.request)
            .map_err(|missed| unfit(missed.problem))?;
        for column in Vec::from_iter(columns.used()) {
            match origins[column] {
                Origin::Leaf(leaf) if schema.column(leaf).max_rep_level() > 0 => {
                    return Err(unfit(format!(
                        "column {} is a list, not a single value",
                        leaf + 1
                    )));
                }
                Origin::Leaf(_) => {}
                Origin::Entry { .. } => {
                    let name = &columns.names[column];
                    let problem = format!("there is no column {name:?}: no row's map has that key");
                    columns.awaited.push((column, problem));
                }
            }
        }
        let layout = Arc::new(Layout::new(&scan.file, "row", false, columns));
        Ok(Self { reader, origins, layout })
    }
}

impl Job {
    /// Parses the slice, and returns how many rows it had.
    fn parse(&mut self, input: &Input, rows: &mut Rows) -> Result<u32, Fault> {
        let mut skip = self.open_fields(input)?;
        let count = (self.rows.end - self.rows.start) as u32;
        for first in (0..count).step_by(STEP_ROWS) {
            let step = STEP_ROWS.min((count - first) as usize);
            for (column, field) in self.fields.iter_mut().enumerate() {
                if let Some(field) = field {
                    guarded(|| field.advance(skip, step))
                        .map_err(|cause| damaged(first, column, &cause))?;
                }
            }
            skip = 0;
            self.push_decoded(&input.layout, first..first + step as u32, rows);
        }
        Ok(count)
    }

    /// Opens the slice's row group if need be, and returns how many rows lie before the slice.
    fn open_fields(&mut self, input: &Input) -> Result<usize, Fault> {
        if let Some((group, next_row)) = self.position.replace((self.group, self.rows.end))
            && group == self.group
        {
            return Ok((self.rows.start - next_row) as usize);
        }
        self.fields = input.origins.iter().map(|_| None).collect();
        for column in input.layout.columns.used() {
            let origin = &input.origins[column];
            let field = guarded(|| Field::open(&*input.reader.get_row_group(self.group)?, origin));
            if field.is_err() {
                // The next slice must not take these fields for open.
                self.position = None;
            }
            self.fields[column] = Some(field.map_err(|cause| damaged(0, column, &cause))?);
        }
        Ok(self.rows.start as usize)
    }

    /// Adds the records that the fields last decoded.
    fn push_decoded(&self, layout: &Layout, lines: Range<u32>, rows: &mut Rows) {
        let wanted = &layout.columns;
        let field = |column: usize| self.fields[column].as_ref().expect("every used field is open");
        // A map's entry is awaited, since no row need have its key.
        let are_plain_columns = wanted.derived.is_empty() && wanted.awaited.is_empty();
        if are_plain_columns
            && usual::push_all(rows, wanted, lines.clone(), |column| field(column).column())
        {
            return;
        }
        for (row, line) in lines.enumerate() {
            let pushed = rows.push(
                wanted,
                line,
                #[inline(always)]
                |column| match field(column).get(row) {
                    Some(value) => {
                        layout.mark_seen(column);
                        value
                    }
                    None => Value::NULL,
                },
            );
            rows.tally(pushed);
        }
    }
}

fn damaged(line: u32, column: usize, cause: &str) -> Fault {
    Fault::new(line, Some(column), format!("cannot be read from here on: {cause}"))
}

/// The library panics on some damaged files.
fn guarded<T>(read: impl FnOnce() -> parquet::errors::Result<T>) -> Result<T, String> {
    match catch_unwind(AssertUnwindSafe(read)) {
        Ok(read) => read.map_err(|cause| cause.to_string().escape_debug().to_string()),
        Err(_) => Err("its data is damaged".into()),
    }
}
