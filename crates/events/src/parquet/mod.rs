//! Parquet. Only the wanted columns are read, a slice of a row group at a time on every core.

mod column;
mod file;
mod runs;
mod texts;

use std::{
    fs::File,
    ops::Range,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
};

pub use column::Column;
use file::SharedFile;
use parquet::file::reader::{FileReader, Length, SerializedFileReader};

use crate::{
    Error,
    columns::{Columns, Names},
    format::{Scan, Scanned},
    rows::{Fault, Layout, Rows, parse_all},
    source::Progress,
};

/// The most rows in a slice. A page that two slices share is unpacked twice, so they are large.
const SLICE_ROWS: u64 = 1 << 18;

/// The rows that are decoded at a time, to stay in the cache.
const STEP_ROWS: usize = 2048;

type Reader = SerializedFileReader<SharedFile>;

/// A thread's next slice. It keeps its columns open while its slices are of one row group.
#[derive(Default)]
struct Job {
    group: usize,
    rows: Range<u64>,
    /// The row group that `columns` are in, and their next row.
    position: Option<(usize, u64)>,
    columns: Vec<Option<Column>>,
}

pub fn scan(scan: Scan, file: File, progress: &Progress) -> Scanned {
    let (name, file) = (scan.file.clone(), SharedFile::new(file));
    let size = file.len();
    let reader = guarded(|| Reader::new(file)).map_err(|cause| {
        Error::io(&name, format!("it is not a whole Parquet file ({cause}): is it cut short?"))
    })?;
    let leaves = reader.metadata().file_metadata().schema_descr().columns();
    // A column inside a list has no one value for a row.
    let names = leaves.iter().map(|leaf| match leaf.max_rep_level() {
        0 => leaf.path().string(),
        _ => String::new(),
    });
    let unfit = |problem| Error::Columns { file: name.clone(), line: None, problem };
    let columns = Columns::find(names.collect(), Names::Header, scan.options)
        .map_err(|missed| unfit(missed.problem))?;
    if let Some(list) = columns.used().find(|&column| leaves[column].max_rep_level() > 0) {
        return Err(unfit(format!("column {} is a list, not a single value", list + 1)));
    }

    let groups = reader.metadata().row_groups().iter().map(|group| group.num_rows().max(0) as u64);
    let total = groups.clone().fold(0, u64::saturating_add);
    let mut slices = groups.enumerate().flat_map(|(group, rows)| {
        let step = rows.div_ceil(rows.div_ceil(SLICE_ROWS).max(1)).max(1);
        (0..rows).step_by(step as usize).map(move |start| (group, start..rows.min(start + step)))
    });
    let fetch = |job: &mut Job| {
        let Some((group, rows)) = slices.next() else { return Ok(false) };
        progress.add((size as f64 * (rows.end - rows.start) as f64 / total as f64) as u64);
        (job.group, job.rows) = (group, rows);
        Ok(true)
    };
    let layout =
        Layout { file: name.clone(), unit: "row", numbered: false, columns: columns.clone() };
    parse_all(scan, &Arc::new(layout), 1, fetch, |job, rows| job.parse(&reader, &columns, rows))?;
    Ok(Some(columns))
}

impl Job {
    fn parse(&mut self, reader: &Reader, wanted: &Columns, rows: &mut Rows) -> Result<u32, Fault> {
        let damaged = |line, column| {
            move |cause| Fault {
                line,
                column: Some(column),
                problem: format!("cannot be read from here on: {cause}"),
            }
        };
        let next_row = match self.position.replace((self.group, self.rows.end)) {
            Some((group, next_row)) if group == self.group => next_row,
            _ => {
                self.columns = wanted.names.iter().map(|_| None).collect();
                for index in wanted.used() {
                    let column =
                        guarded(|| Column::open(&*reader.get_row_group(self.group)?, index));
                    self.columns[index] = Some(column.map_err(damaged(0, index))?);
                }
                0
            }
        };
        let (mut skip, count) =
            ((self.rows.start - next_row) as usize, (self.rows.end - self.rows.start) as u32);
        for first in (0..count).step_by(STEP_ROWS) {
            let step = STEP_ROWS.min((count - first) as usize);
            for (index, column) in self.columns.iter_mut().enumerate() {
                if let Some(column) = column {
                    guarded(|| column.advance(skip, step)).map_err(damaged(first, index))?;
                }
            }
            skip = 0;
            let column =
                |index: usize| self.columns[index].as_ref().expect("every used column is open");
            if rows.push_usual(wanted, first..first + step as u32, column) {
                continue;
            }
            for row in 0..step {
                let pushed = rows.push(
                    wanted,
                    first + row as u32,
                    #[inline(always)]
                    |index| column(index).get(row),
                );
                rows.tally(pushed);
            }
        }
        Ok(count)
    }
}

/// The library panics on some damaged files.
fn guarded<T>(read: impl FnOnce() -> parquet::errors::Result<T>) -> Result<T, String> {
    match catch_unwind(AssertUnwindSafe(read)) {
        Ok(read) => read.map_err(|cause| cause.to_string().escape_debug().to_string()),
        Err(_) => Err("its data is damaged".into()),
    }
}
