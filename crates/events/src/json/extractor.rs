//! Reads one field out of JSON that is held in a column.

use super::{fields::Picker, walker::Walker};
use crate::user;

pub struct Extractor {
    picker: Picker,
    marks: Vec<u32>,
}

impl Extractor {
    /// For the field that these keys lead to.
    pub fn new(path: &[String]) -> Self {
        Self { picker: Picker::of_path(path), marks: Vec::new() }
    }

    /// Replaces `out` with the field's text, and says whether any object so far has had the field.
    /// The text is blank if the field is absent, or if the column is null in this row.
    pub fn extract(&mut self, object: &[u8], out: &mut Vec<u8>) -> Result<bool, String> {
        self.picker.clear();
        // PHP writes an empty object as an empty list.
        if !user::is_null(object) && object != b"[]" {
            let mut walker = Walker::new(object, true, &mut self.marks);
            walker.record(&mut self.picker).map_err(|expected| walker.abandon(expected))?;
        }
        self.picker.get(object, 0).write(out)?;
        Ok(self.picker.has_seen(0))
    }
}
