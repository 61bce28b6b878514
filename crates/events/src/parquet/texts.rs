//! Byte strings in the usual encodings, read from the library's unpacked pages. Its own reader
//! counts a reference for each value, which takes longer than parsing the value does.

use std::iter::repeat_n;

use bytes::Bytes;
use parquet::{
    basic::Encoding,
    column::page::{Page, PageReader},
    errors::{ParquetError, Result},
    file::metadata::ColumnChunkMetaData,
};

use super::{STEP_ROWS, runs::Runs};

pub struct Texts {
    pages: Box<dyn PageReader>,
    /// The definition level of a value that is not null.
    present: u32,
    dictionary: List,
    /// The current page's rows that are still to be read, with their levels and values.
    left: usize,
    levels: Runs,
    values: Values,
    /// The rows that were last read. A null is empty.
    pub rows: List,
    scratch: [Vec<u32>; 2],
}

enum Values {
    /// Each after its length.
    Plain(Bytes),
    /// Positions in the dictionary.
    Coded(Runs),
}

/// Byte strings, left in the pages that they came in.
#[derive(Default)]
pub struct List {
    pages: Vec<Bytes>,
    /// Each one's page, start and end.
    spans: Vec<[u32; 3]>,
}

impl List {
    #[inline(always)]
    pub fn get(&self, position: usize) -> Option<&[u8]> {
        let [page, start, end] = self.spans.get(position)?.map(|number| number as usize);
        self.pages.get(page)?.get(start..end)
    }

    /// Adds strings that each follow their length in `bytes`, and gives the bytes that are left.
    fn add_plain(
        &mut self,
        bytes: Bytes,
        are_present: impl Iterator<Item = bool>,
    ) -> Option<Bytes> {
        let (page, mut rest) = (self.pages.len() as u32, &bytes[..]);
        for is_present in are_present {
            let length = if is_present { take(&mut rest)?.len() } else { 0 };
            let end = bytes.len() - rest.len();
            self.spans.push([page, (end - length) as u32, end as u32]);
        }
        let rest = bytes.slice_ref(rest);
        self.pages.push(bytes);
        Some(rest)
    }

    fn clear(&mut self) {
        self.pages.clear();
        self.spans.clear();
    }
}

impl Texts {
    /// Whether a column of byte strings has only encodings that are read here.
    #[expect(deprecated)]
    pub fn can_read(column: &ColumnChunkMetaData) -> bool {
        use Encoding::{BIT_PACKED, PLAIN, PLAIN_DICTIONARY, RLE, RLE_DICTIONARY};
        // Writers list BIT_PACKED for levels that a column lacks. With no RLE, it may be in use.
        let has_runs = column.encodings().any(|encoding| encoding == RLE);
        column.encodings().all(|encoding| match encoding {
            BIT_PACKED => has_runs,
            other => matches!(other, PLAIN | PLAIN_DICTIONARY | RLE | RLE_DICTIONARY),
        })
    }

    pub fn new(pages: Box<dyn PageReader>, present: i16) -> Self {
        let (dictionary, left, levels, rows, scratch) = Default::default();
        let (present, values) = (present.unsigned_abs().into(), Values::Plain(Bytes::new()));
        Self { pages, present, dictionary, left, levels, values, rows, scratch }
    }

    /// Passes `skip` rows, and reads the next `rows`.
    pub fn advance(&mut self, mut skip: usize, rows: usize) -> Result<()> {
        while skip > 0 {
            let next = if self.left == 0 { self.pages.peek_next_page()? } else { None };
            skip -= match next.filter(|page| !page.is_dict).and_then(|page| page.num_levels) {
                Some(whole) if whole <= skip => self.pages.skip_next_page().map(|()| whole)?,
                _ => self.read(skip.min(STEP_ROWS))?,
            };
            self.rows.clear();
        }
        self.rows.clear();
        while self.rows.spans.len() < rows {
            self.read(rows - self.rows.spans.len())?;
        }
        Ok(())
    }

    /// Adds up to `most` rows, all from one page, and says how many.
    fn read(&mut self, most: usize) -> Result<usize> {
        if self.left == 0 {
            let short = || ParquetError::EOF("the column has fewer rows than its row group".into());
            let page = self.pages.get_next_page()?.ok_or_else(short)?;
            self.open(page).ok_or_else(damaged)?;
        }
        let count = most.min(self.left);
        self.left -= count;
        self.decode(count).map(|()| count).ok_or_else(damaged)
    }

    fn open(&mut self, page: Page) -> Option<()> {
        use Encoding::{PLAIN, PLAIN_DICTIONARY, RLE, RLE_DICTIONARY};
        let (buffer, count) = (page.buffer(), page.num_values() as usize);
        let mut rest = &buffer[..];
        let levels = match page {
            Page::DictionaryPage { encoding: PLAIN | PLAIN_DICTIONARY, .. } => {
                self.dictionary.clear();
                return self.dictionary.add_plain(buffer.clone(), repeat_n(true, count)).map(drop);
            }
            Page::DataPage { .. } if self.present == 0 => &[],
            Page::DataPage { def_level_encoding: RLE, .. } => take(&mut rest)?,
            Page::DataPageV2 { rep_levels_byte_len, def_levels_byte_len, .. } => {
                rest.split_off(..rep_levels_byte_len as usize)?;
                rest.split_off(..def_levels_byte_len as usize)?
            }
            _ => return None,
        };
        let width = u32::BITS - self.present.leading_zeros();
        self.levels = Runs::new(buffer.slice_ref(levels), width as u8)?;
        self.values = match page.encoding() {
            PLAIN => Values::Plain(buffer.slice_ref(rest)),
            PLAIN_DICTIONARY | RLE_DICTIONARY => {
                let width = rest.split_off_first().copied().unwrap_or(0);
                Values::Coded(Runs::new(buffer.slice_ref(rest), width)?)
            }
            _ => return None,
        };
        self.left = count;
        Some(())
    }

    fn decode(&mut self, count: usize) -> Option<()> {
        let Self { scratch: [levels, codes], rows, dictionary, present, .. } = self;
        if *present == 0 {
            levels.resize(count, 0);
        } else {
            self.levels.read(count, levels)?;
        }
        let are_present = levels.iter().map(|level| level == present);
        match &mut self.values {
            Values::Plain(bytes) => *bytes = rows.add_plain(bytes.clone(), are_present)?,
            Values::Coded(runs) => {
                runs.read(are_present.clone().filter(|&is_present| is_present).count(), codes)?;
                let (page, mut codes) = (rows.pages.len() as u32, codes.iter());
                rows.pages.push(dictionary.pages.first().cloned().unwrap_or_default());
                for is_present in are_present {
                    let [_, start, end] = if is_present {
                        *dictionary.spans.get(*codes.next()? as usize)?
                    } else {
                        [0; 3]
                    };
                    rows.spans.push([page, start, end]);
                }
            }
        }
        Some(())
    }
}

/// Takes a length, and that many bytes.
#[inline(always)]
fn take<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let (&length, rest) = bytes.split_first_chunk()?;
    *bytes = rest;
    bytes.split_off(..u32::from_le_bytes(length) as usize)
}

fn damaged() -> ParquetError {
    ParquetError::General("a page of text is damaged".into())
}
