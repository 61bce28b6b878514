//! Refuses a workbook that would swell out of all proportion. The library holds every shared string
//! in memory before it gives the first cell, and each cell whole.

use std::{
    fs::File,
    io::{self, BufReader},
};

use zip::ZipArchive;

/// The most that a workbook's shared strings may take. A full sheet of UUIDs takes 55 MB.
const MAX_SHARED_STRING_BYTES: u64 = 512 << 20;

/// A part of a workbook may be of any size up to this, however well it is compressed.
const SMALL_PART_BYTES: u64 = 64 << 20;

/// How many times its compressed size a larger part may be. Real sheets are 5 to 30 times.
const MAX_SWELLING: u64 = 100;

/// Judges the sizes that the workbook declares. The `zip` crate fails on a part that exceeds its own.
pub fn check(file: &File) -> io::Result<()> {
    let archive = ZipArchive::new(BufReader::new(file))?;
    for index in 0..archive.len() {
        let part = archive.by_index_data(index)?;
        let is_shared_strings = part.name()?.to_ascii_lowercase().ends_with("sharedstrings.xml");
        let most = part.compressed_size().saturating_mul(MAX_SWELLING).max(SMALL_PART_BYTES);
        let problem = if is_shared_strings && part.size() > MAX_SHARED_STRING_BYTES {
            format!("its texts take over the limit of {} MiB", MAX_SHARED_STRING_BYTES >> 20)
        } else if part.size() > most {
            format!("part of it unpacks to over the limit of {MAX_SWELLING} times its size")
        } else {
            continue;
        };
        return Err(io::Error::other(format!("{problem}: save the sheet as CSV")));
    }
    Ok(())
}
