//! What a Parquet file offers to be read: its plain columns, and the entries of its maps.

use std::ops::Range;

use arrow_array::{MapArray, cast::AsArray};
use parquet::{
    arrow::{
        ProjectionMask,
        arrow_reader::{
            ArrowReaderMetadata, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder,
        },
    },
    schema::types::SchemaDescriptor,
};

use super::{STEP_ROWS, column::Column, meaning::Meaning};
use crate::{Earlier, Event, Options, shared_file::SharedFile, value::Value};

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

/// Decodes one field of a slice of a row group, [`STEP_ROWS`] rows at a time.
pub struct FieldReader<'a> {
    batches: ParquetRecordBatchReader,
    origin: &'a Origin,
    meaning: Meaning,
}

impl<'a> FieldReader<'a> {
    pub fn open(
        file: &SharedFile,
        footer: &ArrowReaderMetadata,
        origin: &'a Origin,
        group: usize,
        rows: &Range<usize>,
    ) -> Result<Self, String> {
        let leaves = match *origin {
            Origin::Leaf(leaf) => leaf..=leaf,
            Origin::Entry { keys, .. } => keys..=keys + 1,
        };
        let schema = footer.parquet_schema();
        let meaning = Meaning::of(&schema.column(*leaves.end()));
        let mut builder =
            ParquetRecordBatchReaderBuilder::new_with_metadata(file.clone(), footer.clone())
                .with_projection(ProjectionMask::leaves(schema, leaves))
                .with_row_groups(vec![group])
                .with_batch_size(STEP_ROWS);
        // Selecting rows has a cost, even if all are selected.
        if rows.len() as i64 != footer.metadata().row_group(group).num_rows() {
            builder = builder.with_offset(rows.start).with_limit(rows.len());
        }
        let batches = builder.build().map_err(|cause| cause.to_string())?;
        Ok(Self { batches, origin, meaning })
    }

    /// Decodes the next rows, and fails unless there are this many.
    pub fn next(&mut self, rows: usize) -> Result<Field<'a>, String> {
        let batch = self.batches.next().transpose().map_err(|cause| cause.to_string())?;
        let batch = batch.filter(|batch| batch.num_rows() == rows);
        let batch = batch.ok_or("the column's rows do not match its row group's")?;
        // Only the way to the field is projected, so each struct has one child.
        let mut array = batch.column(0).clone();
        let mut parents = Vec::new();
        while let Some(child) = array.as_struct_opt().map(|parent| parent.column(0).clone()) {
            parents.push(std::mem::replace(&mut array, child));
        }
        let Origin::Entry { key, .. } = self.origin else {
            return Ok(Field {
                values: Column::new(&array, &parents, self.meaning)?,
                lookup: None,
            });
        };
        let map = array.as_map_opt().ok_or("it is a list, not a map")?.clone();
        let keys = Column::new(map.keys(), &[], Meaning::Plain)?;
        let values = Column::new(map.values(), &[], self.meaning)?;
        Ok(Field { values, lookup: Some(Lookup { map, keys, key }) })
    }
}

/// Some decoded rows of a field.
pub struct Field<'a> {
    /// It has a value for each row, or for each entry of every row's map.
    pub values: Column,
    lookup: Option<Lookup<'a>>,
}

struct Lookup<'a> {
    map: MapArray,
    keys: Column,
    key: &'a str,
}

impl Field<'_> {
    /// Its value in a row, unless that row's map lacks the key.
    #[inline(always)]
    pub fn get(&self, row: usize) -> Option<Value<'_>> {
        let Some(Lookup { map, keys, key }) = &self.lookup else {
            return Some(self.values.get(row));
        };
        let offsets = map.value_offsets();
        let mut entries = offsets[row] as usize..offsets[row + 1] as usize;
        let is_wanted =
            |&entry: &usize| matches!(keys.get(entry), Value::Text(text) if text == key.as_bytes());
        entries.find(is_wanted).map(|entry| self.values.get(entry))
    }
}
