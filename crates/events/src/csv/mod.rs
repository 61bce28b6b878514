//! Delimited text. It is cut into chunks of whole records as it streams in, so plain files,
//! archives and pipes all take one path, and chunks are parsed on every core.

mod chunks;
mod header;
mod rows;
mod scanner;

use std::io::Read;

use chunks::{Chunk, Chunks};
use header::Header;
use rows::Rows;

use crate::{Batch, Error, Options, Place, Summary, pipeline};

/// Something wrong at a field of a chunk.
#[derive(Debug)]
struct Fault {
    /// Lines since the chunk began.
    line: u64,
    /// From 0.
    column: usize,
    problem: String,
}

#[derive(Default)]
struct Job {
    chunk: Chunk,
    rows: Rows,
}

pub fn read(
    file: &str,
    text: impl Read + Send,
    options: &Options,
    mut consume: impl FnMut(&Batch) -> cohortkit_core::Result<()> + Send,
) -> Result<Summary, Error> {
    let io_error = |cause| Error::Io { file: file.into(), cause };
    let mut chunks = Chunks::new(text).map_err(io_error)?;
    let header = Header::find(chunks.pending(), options)
        .map_err(|(line, problem)| Error::Header { file: file.into(), line, problem })?;
    chunks.skip(header.bytes);

    let (user, time) = (header.columns.user, header.columns.time);
    let (user_column, time_column) = (header.names[user].clone(), header.names[time].clone());
    let event_column = header.columns.event.map(|column| header.names[column].clone());
    let mut summary = Summary { user_column, time_column, event_column, ..Summary::default() };
    let mut first_line = header.lines + 1;
    let deliver = |Job { rows, .. }: &mut Job| {
        let place = |line, column: usize| Place {
            file: file.into(),
            line: first_line + line,
            column: column + 1,
            column_name: header.names.get(column).cloned().filter(|name| !name.is_empty()),
        };
        if let Some(Fault { line, column, problem }) = rows.fault.take() {
            return Err(Error::Row { place: place(line, column), problem });
        }
        let extremes =
            [(&mut summary.earliest, rows.earliest, -1), (&mut summary.latest, rows.latest, 1)];
        for (known, found, sign) in extremes {
            if let Some((found, line)) = found
                && known
                    .as_ref()
                    .is_none_or(|known| sign * found.seconds() > sign * known.0.seconds())
            {
                *known = Some((found, place(line, time)));
            }
        }
        summary.events += rows.batch.users.len() as u64;
        summary.anonymous += rows.anonymous;
        first_line += rows.lines;
        Ok(consume(&rows.batch)?)
    };
    pipeline::run(
        |job: &mut Job| chunks.next(header.delimiter, &mut job.chunk).map_err(io_error),
        |job| job.rows.parse(&job.chunk, &header, options),
        deliver,
    )?;
    Ok(summary)
}
