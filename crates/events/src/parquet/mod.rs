//! Parquet. Only the wanted columns are read, a slice of a row group at a time on every core.
//!
//! The `parquet` crate's Arrow reader decodes the pages. With view arrays it measured 6% to 27%
//! faster than a decoder written for this crate, on 10 million rows and one thread.

mod column;
mod fields;
mod file;
mod footer;
mod meaning;

use std::{
    collections::BTreeMap,
    fs::File,
    ops::Range,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
};

use cohortkit_core::hints;
use fields::{Field, FieldReader, Origin};
use parquet::arrow::arrow_reader::ArrowReaderMetadata;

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
const SLICE_ROWS: usize = 1 << 18;

/// The rows that are decoded at a time, to stay in the cache.
const STEP_ROWS: usize = 2048;

/// A file that is being read.
struct Input {
    file: SharedFile,
    footer: ArrowReaderMetadata,
    /// Where each of the layout's own columns is.
    origins: Vec<Origin>,
    layout: Arc<Layout>,
}

/// Consecutive rows of one row group. Each thread has one, which it reuses.
#[derive(Default)]
struct Slice {
    group: usize,
    rows: Range<usize>,
}

pub fn scan(scan: Scan, file: File, progress: &Progress) -> Scanned {
    let file = SharedFile::new(file).map_err(|cause| Error::io(&scan.file, cause))?;
    let size = file.size;
    let input = Input::open(&scan, file)?;

    let groups = input.footer.metadata().row_groups().iter();
    let groups = groups.map(|group| group.num_rows().max(0) as usize);
    let total = groups.clone().fold(0, usize::saturating_add);
    let mut slices = groups.enumerate().flat_map(|(group, rows)| {
        let step = rows.div_ceil(rows.div_ceil(SLICE_ROWS).max(1)).max(1);
        (0..rows).step_by(step).map(move |start| (group, start..rows.min(start + step)))
    });
    let fetch = |slice: &mut Slice| {
        let Some((group, rows)) = slices.next() else { return Ok(false) };
        progress.add((size as f64 * rows.len() as f64 / total as f64) as u64);
        if slice.rows.is_empty() && total >= SLICE_ROWS {
            // This is the thread's first slice. The library allocates a buffer for every page.
            hints::expect_large_buffers();
        }
        *slice = Slice { group, rows };
        Ok(true)
    };
    scan.parse_all(&input.layout, 1, fetch, |slice, rows| slice.parse(&input, rows))?;
    Ok(Some(input.layout.columns_so_far()))
}

impl Input {
    /// Reads the file's footer, and chooses its columns.
    fn open(scan: &Scan, file: SharedFile) -> Result<Self, Error> {
        let footer = guarded(|| footer::load(&file).map_err(|cause| cause.to_string())).map_err(
            |cause| {
                let problem = format!("it is not a whole Parquet file ({cause}): is it cut short?");
                Error::io(&scan.file, problem)
            },
        )?;
        let schema = footer.parquet_schema();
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
        Ok(Self { file, footer, origins, layout })
    }
}

impl Slice {
    /// Parses the slice, and returns how many rows it had.
    fn parse(&self, input: &Input, rows: &mut Rows) -> Result<u32, Fault> {
        let mut readers = BTreeMap::new();
        for column in input.layout.columns.used() {
            let Input { file, footer, origins, .. } = input;
            let open = || FieldReader::open(file, footer, &origins[column], self.group, &self.rows);
            readers.insert(column, guarded(open).map_err(|cause| damaged(0, column, &cause))?);
        }
        let mut fields = Vec::from_iter(input.origins.iter().map(|_| None));
        let count = self.rows.len() as u32;
        rows.reserve(self.rows.len());
        for first in (0..count).step_by(STEP_ROWS) {
            let lines = first..count.min(first + STEP_ROWS as u32);
            for (&column, reader) in &mut readers {
                // Dropping the last rows first lets their page's memory be used again.
                fields[column] = None;
                let field = guarded(|| reader.next(lines.len()));
                fields[column] = Some(field.map_err(|cause| damaged(first, column, &cause))?);
            }
            push_decoded(&fields, &input.layout, lines, rows);
        }
        Ok(count)
    }
}

/// Adds the records that were decoded. `fields` has `None` for each column that is not read.
fn push_decoded(fields: &[Option<Field>], layout: &Layout, lines: Range<u32>, rows: &mut Rows) {
    let wanted = &layout.columns;
    let field = |column: usize| fields[column].as_ref().expect("every used field is decoded");
    // A map's entries are not read here: the layout awaits them, so this declines such a file.
    if rows.push_by_column(wanted, lines.clone(), |column| &field(column).values) {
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

fn damaged(line: u32, column: usize, cause: &str) -> Fault {
    Fault::new(line, Some(column), format!("cannot be read from here on: {cause}"))
}

/// The library panics on some damaged files.
fn guarded<T>(read: impl FnOnce() -> Result<T, String>) -> Result<T, String> {
    match catch_unwind(AssertUnwindSafe(read)) {
        Ok(read) => read.map_err(|cause| cause.escape_debug().to_string()),
        Err(_) => Err("its data is damaged".into()),
    }
}
