//! What a Parquet file offers to be read: its plain columns, and the entries of its maps.

use parquet::{errors::Result, file::reader::RowGroupReader, schema::types::SchemaDescriptor};

use super::column::Column;
use crate::{Earlier, Event, Options, value::Value};

/// Where a field is in the file, by the numbers of leaf columns.
pub enum Origin {
    Leaf(usize),
    /// The value under a key of the map whose keys are this leaf. Its values are the next leaf.
    Entry {
        keys: usize,
        key: String,
    },
}

/// The name and origin of every leaf, then of each map entry that the options name.
pub fn list(schema: &SchemaDescriptor, options: &Options) -> Vec<(String, Origin)> {
    let mut fields = Vec::new();
    for (index, leaf) in schema.columns().iter().enumerate() {
        // A column inside a list or a map has no one value for a row, so it gets no name.
        let name = if leaf.max_rep_level() == 0 { leaf.path().string() } else { String::new() };
        fields.push((name, Origin::Leaf(index)));
    }
    for (keys, pair) in schema.columns().windows(2).enumerate() {
        let [map @ .., entry, last] = pair[0].path().parts() else { continue };
        let values = [map, &[entry.clone(), "value".into()]].concat();
        if last != "key" || pair[1].path().parts() != values || pair[1].max_rep_level() != 1 {
            continue;
        }
        let prefix = map.join(".") + ".";
        for given in named_columns(options) {
            if let Some(key) = given.strip_prefix(&prefix)
                && fields.iter().all(|(name, _)| name != given)
            {
                fields.push((given.clone(), Origin::Entry { keys, key: key.into() }));
            }
        }
    }
    fields
}

fn named_columns(options: &Options) -> Vec<&String> {
    let mut names =
        Vec::from_iter(options.user.iter().chain(&options.time).chain(&options.segments));
    if let Event::Column(name) = &options.event {
        names.push(name);
    }
    if let Earlier::Known { columns, .. } = &options.earlier {
        names.extend([&columns.user].into_iter().chain(&columns.time).chain(&columns.event));
    }
    names
}

/// A field that is open in one row group.
pub struct Field {
    values: Column,
    /// For an entry of a map, the map's keys and the one that is wanted.
    lookup: Option<(Column, String)>,
}

impl Field {
    pub fn open(group: &dyn RowGroupReader, origin: &Origin) -> Result<Self> {
        Ok(match origin {
            &Origin::Leaf(index) => Self { values: Column::open(group, index)?, lookup: None },
            Origin::Entry { keys, key } => Self {
                values: Column::open(group, keys + 1)?,
                lookup: Some((Column::open(group, *keys)?, key.clone())),
            },
        })
    }

    /// Passes `skip` rows, and decodes the next `rows`.
    pub fn advance(&mut self, skip: usize, rows: usize) -> Result<()> {
        if let Some((keys, _)) = &mut self.lookup {
            keys.advance(skip, rows)?;
        }
        self.values.advance(skip, rows)
    }

    /// The column, which has a value for each row unless the field is an entry of a map.
    pub fn column(&self) -> &Column {
        &self.values
    }

    /// Its value in one of the rows that were last decoded, unless that row's map lacks the key.
    #[inline(always)]
    pub fn get(&self, row: usize) -> Option<Value<'_>> {
        let Some((keys, key)) = &self.lookup else { return Some(self.values.get(row)) };
        let is_wanted =
            |&entry: &usize| matches!(keys.get(entry), Value::Text(text) if text == key.as_bytes());
        keys.entries(row).find(is_wanted).map(|entry| self.values.get(entry))
    }
}
