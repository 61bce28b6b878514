//! Works out the columns that a source does not hold itself, one record at a time.

use crate::{
    columns::{Columns, Derived},
    json::Extractor,
    layout::{Fault, Layout},
    value::Value,
};

/// The current record's text in each of [`Columns::derived`].
#[derive(Default)]
pub struct DerivedValues {
    texts: Vec<Vec<u8>>,
    /// For each of those columns that is a field of JSON, what reads it.
    extractors: Vec<Option<Extractor>>,
    scratch: Vec<u8>,
}

impl DerivedValues {
    pub fn new(columns: &Columns) -> Self {
        let mut values = Self::default();
        for (_, derived) in &columns.derived {
            values.texts.push(match derived {
                Derived::Constant(text) => text.clone().into_bytes(),
                _ => Vec::new(),
            });
            values.extractors.push(match derived {
                Derived::Inside { path, .. } => Some(Extractor::new(path)),
                _ => None,
            });
        }
        values
    }

    /// Works them out for the record whose own columns `field` gives.
    pub fn update<'a>(
        &mut self,
        layout: &Layout,
        line: u32,
        field: &dyn Fn(usize) -> Value<'a>,
    ) -> Result<(), Fault> {
        let columns = &layout.columns;
        for (position, (column, derived)) in columns.derived.iter().enumerate() {
            let (earlier, rest) = self.texts.split_at_mut(position);
            let out = &mut rest[0];
            let input = |column| match columns.derived_position(column) {
                Some(position) => Value::Text(&earlier[position]),
                None => field(column),
            };
            let fault = |problem| Fault::new(line, Some(*column), problem);
            match (derived, &mut self.extractors[position]) {
                (&Derived::Joined { date, clock }, _) => {
                    let clock = input(clock).text(&mut self.scratch).map_err(fault)?;
                    join(input(date), clock.trim_ascii(), out).map_err(fault)?;
                }
                (&Derived::Inside { column: outer, .. }, Some(extractor)) => {
                    let object = match input(outer) {
                        Value::Json(object) => object,
                        other => other.text(&mut self.scratch).map_err(fault)?,
                    };
                    if extractor.extract(object, out).map_err(fault)? {
                        layout.mark_seen(*column);
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// The current record's value in a column, if that is a derived one.
    pub fn get(&self, columns: &Columns, column: usize) -> Option<Value<'_>> {
        Some(Value::Text(&self.texts[columns.derived_position(column)?]))
    }
}

/// Replaces `out` with a date and a time of day as one time.
fn join(date: Value, clock: &[u8], out: &mut Vec<u8>) -> Result<(), String> {
    // Warehouses keep `event_date` beside an `event_time` that has the date as well.
    let is_whole_time = clock.len() > "09:30:00".len() && !clock[..3].contains(&b':');
    if is_whole_time {
        return Value::Text(clock).write(out);
    }
    date.write(out)?;
    // Some programs give every date a midnight.
    let text = out.trim_ascii_end();
    let midnights = [" 00:00:00", "T00:00:00", " 00:00:00.000", " 00:00", " 0:00"];
    let day = midnights.iter().find_map(|midnight| text.strip_suffix(midnight.as_bytes()));
    out.truncate(day.unwrap_or(text).len());
    out.push(b' ');
    out.extend_from_slice(clock);
    Ok(())
}
