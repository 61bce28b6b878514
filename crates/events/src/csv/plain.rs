//! Runs of plain records, which nearly every table consists of: each is one line, with the same
//! number of fields and no quotes. The marks of such a run form a grid, with a row for each record,
//! so any field is found without walking through those before it.

use crate::{
    rows::by_column::{ColumnValues, is_each_text},
    value::Value,
};

/// The most records in a run. Their text then stays in the nearest cache while each column is read.
const MAX_RECORDS: usize = 256;

/// Consecutive plain records.
#[derive(Clone, Copy)]
pub struct PlainRecords<'a> {
    /// The whole chunk, in which the marks are positions.
    text: &'a [u8],
    /// Where the first record begins.
    start: usize,
    /// The positions of the records' delimiters and line breaks. It is never empty.
    marks: &'a [u32],
    /// One for each field, and one more if lines end with CRLF.
    marks_per_record: usize,
}

impl<'a> PlainRecords<'a> {
    /// The next run of records from `start`, if all are plain and have this many fields. `marks`
    /// are the positions of every delimiter, line break and quote from there on.
    pub fn find(
        text: &'a [u8],
        start: usize,
        marks: &'a [u32],
        delimiter: u8,
        fields: usize,
    ) -> Option<Self> {
        let delimiters = fields.checked_sub(1)?;
        let byte_at = |mark: u32| text[mark as usize];
        let ends_with_crlf = byte_at(*marks.get(delimiters)?) == b'\r';
        let marks_per_record = fields + usize::from(ends_with_crlf);
        let records = MAX_RECORDS.min(marks.len() / marks_per_record);
        let marks = &marks[..records * marks_per_record];

        let is_plain = |record: &[u32]| {
            let (between_fields, line_break) = record.split_at(delimiters);
            let ends_line = match *line_break {
                [lf] => byte_at(lf) == b'\n',
                [cr, lf] => text[cr as usize..=lf as usize] == *b"\r\n",
                _ => false,
            };
            ends_line && between_fields.iter().all(|&mark| byte_at(mark) == delimiter)
        };
        let are_plain = records > 0 && marks.chunks_exact(marks_per_record).all(is_plain);
        are_plain.then_some(Self { text, start, marks, marks_per_record })
    }

    /// The number of records, which is also that of lines.
    pub fn lines(&self) -> u32 {
        (self.marks.len() / self.marks_per_record) as u32
    }

    /// The number of marks that the records have.
    pub fn mark_count(&self) -> usize {
        self.marks.len()
    }

    /// The position after the last record.
    pub fn end(&self) -> usize {
        self.marks.last().map_or(self.start, |&mark| mark as usize + 1)
    }

    /// One field of every record.
    pub fn column(self, column: usize) -> PlainColumn<'a> {
        PlainColumn { records: self, column }
    }
}

/// One field of some plain records.
pub struct PlainColumn<'a> {
    records: PlainRecords<'a>,
    column: usize,
}

impl ColumnValues for PlainColumn<'_> {
    #[inline(always)]
    fn for_each(&self, mut each: impl FnMut(Value)) {
        let PlainRecords { text, start, marks, marks_per_record } = self.records;
        // A field ends at its own mark, and begins after the mark before, unless it is the first.
        let mut at = self.column;
        while let Some(&end) = marks.get(at) {
            let start = if at == 0 { start } else { marks[at - 1] as usize + 1 };
            each(Value::Text(&text[start..end as usize]));
            at += marks_per_record;
        }
    }

    fn is_text(&self) -> bool {
        // One vector pass over all the fields is quicker than a check of each in this column.
        let PlainRecords { text, start, .. } = self.records;
        text[start..self.records.end()].is_ascii() || is_each_text(self)
    }
}
