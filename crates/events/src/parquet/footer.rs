//! Reads a file's footer, and says in which Arrow types its columns are wanted.

use std::sync::Arc;

use arrow_schema::{DataType, FieldRef, Fields, Schema, TimeUnit};
use parquet::{
    arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions},
    basic::Type,
    errors::Result,
    schema::types::ColumnDescPtr,
};

use crate::shared_file::SharedFile;

/// The types come from Parquet's own schema alone, so that every writer's files read alike.
pub fn load(file: &SharedFile) -> Result<ArrowReaderMetadata> {
    let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
    let plain = ArrowReaderMetadata::load(file, options)?;
    let mut leaves = plain.parquet_schema().columns().iter();
    let fields = plain.schema().fields().iter().map(|field| wanted_type(field, &mut leaves));
    let schema = Arc::new(Schema::new(Fields::from_iter(fields)));
    ArrowReaderMetadata::try_new(
        plain.metadata().clone(),
        ArrowReaderOptions::new().with_schema(schema),
    )
}

/// The same field with views for text, which spare copying it. `leaves` advances past the field's.
fn wanted_type(field: &FieldRef, leaves: &mut std::slice::Iter<ColumnDescPtr>) -> FieldRef {
    let data_type = match field.data_type() {
        DataType::Struct(inner) => {
            DataType::Struct(inner.iter().map(|field| wanted_type(field, leaves)).collect())
        }
        DataType::List(item) => DataType::List(wanted_type(item, leaves)),
        DataType::Map(entries, is_sorted) => {
            DataType::Map(wanted_type(entries, leaves), *is_sorted)
        }
        leaf => match (leaf, leaves.next().map(|leaf| leaf.physical_type())) {
            (DataType::Utf8, _) => DataType::Utf8View,
            (DataType::Binary, _) => DataType::BinaryView,
            // In nanoseconds, a placeholder such as the year 9999 would wrap to a plausible time.
            (_, Some(Type::INT96)) => DataType::Timestamp(TimeUnit::Microsecond, None),
            _ => leaf.clone(),
        },
    };
    Arc::new(field.as_ref().clone().with_data_type(data_type))
}
