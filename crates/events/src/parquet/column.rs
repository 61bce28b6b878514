//! One column of a row group, and what its values mean.

use std::ops::Range;

use cohortkit_core::Time;
use parquet::{
    basic::{ConvertedType, LogicalType, TimeUnit, Type},
    column::reader::{ColumnReader, ColumnReaderImpl},
    data_type::{
        BoolType, ByteArrayType, DataType, DoubleType, FixedLenByteArrayType, FloatType, Int32Type,
        Int64Type, Int96Type,
    },
    errors::{ParquetError, Result},
    file::reader::RowGroupReader,
    schema::types::ColumnDescriptor,
};

use super::texts::Texts;
use crate::value::Value;

pub struct Column {
    values: Values,
    meaning: Meaning,
    /// The definition level of a value that is not null.
    present: i16,
    levels: Levels,
    /// In a column of a map, the entry with which each row begins. Otherwise a row is one entry.
    row_starts: Vec<usize>,
    /// How many rows were last decoded.
    rows: usize,
    /// Each entry's position among the values, or `usize::MAX`. Empty if none is null.
    positions: Vec<usize>,
}

/// Parquet's two numbers for each entry, which say whether it is null and whether it begins a row.
#[derive(Default)]
struct Levels {
    definition: Vec<i16>,
    repetition: Vec<i16>,
}

enum Values {
    Bool(Decoded<BoolType>),
    Int32(Decoded<Int32Type>),
    Int64(Decoded<Int64Type>),
    Int96(Decoded<Int96Type>),
    Float(Decoded<FloatType>),
    Double(Decoded<DoubleType>),
    Bytes(Decoded<ByteArrayType>),
    Fixed(Decoded<FixedLenByteArrayType>),
    Texts(Texts),
}

struct Decoded<T: DataType>(ColumnReaderImpl<T>, Vec<T::T>);

#[derive(Clone, Copy, PartialEq)]
enum Meaning {
    Plain,
    Unsigned,
    Uuid,
    Date,
    /// A time of day, in units of this many nanoseconds.
    Clock(i64),
    /// An integer, over this power of ten.
    Decimal(i128),
    Timestamp {
        unit: TimeUnit,
        is_utc: bool,
    },
}

impl Meaning {
    fn of(column: &ColumnDescriptor) -> Self {
        use ConvertedType as Old;
        let instant = |unit| Self::Timestamp { unit, is_utc: true };
        match (column.logical_type_ref(), column.converted_type()) {
            (Some(LogicalType::Timestamp(timestamp)), _) => {
                Self::Timestamp { unit: timestamp.unit, is_utc: timestamp.is_adjusted_to_u_t_c }
            }
            (Some(LogicalType::Uuid), _) => Self::Uuid,
            (_, Old::TIME_MILLIS) => Self::Clock(1_000_000),
            (_, Old::TIME_MICROS) => Self::Clock(1_000),
            (Some(LogicalType::Time(time)), _) => Self::Clock(match time.unit {
                TimeUnit::MILLIS => 1_000_000,
                TimeUnit::MICROS => 1_000,
                TimeUnit::NANOS => 1,
            }),
            (_, Old::TIMESTAMP_MILLIS) => instant(TimeUnit::MILLIS),
            (_, Old::TIMESTAMP_MICROS) => instant(TimeUnit::MICROS),
            (_, Old::DATE) => Self::Date,
            (_, Old::DECIMAL) => {
                Self::Decimal(10_i128.pow(column.type_scale().clamp(0, 38) as u32))
            }
            (_, Old::UINT_32 | Old::UINT_64) => Self::Unsigned,
            _ => Self::Plain,
        }
    }

    #[inline(always)]
    fn of_integer(self, signed: i64, unsigned: u64) -> Value<'static> {
        match self {
            Self::Unsigned => Value::Integer(unsigned.into()),
            Self::Date => Value::Date(signed.saturating_mul(86_400)),
            Self::Clock(unit) => Value::Clock(signed.saturating_mul(unit)),
            Self::Decimal(one) => decimal(signed.into(), one),
            Self::Timestamp { unit, is_utc } => {
                let seconds = match unit {
                    TimeUnit::MILLIS => signed.div_euclid(1_000),
                    TimeUnit::MICROS => signed.div_euclid(1_000_000),
                    TimeUnit::NANOS => signed.div_euclid(1_000_000_000),
                };
                Value::Time(if is_utc { Time::Utc(seconds) } else { Time::Local(seconds) })
            }
            Self::Plain | Self::Uuid => Value::Integer(signed.into()),
        }
    }

    #[inline(always)]
    fn of_bytes(self, bytes: &[u8]) -> Value<'_> {
        match (self, bytes) {
            (Self::Uuid, _) if let Some(&uuid) = bytes.as_array() => {
                Value::Uuid(u128::from_be_bytes(uuid))
            }
            (Self::Decimal(one), [first, rest @ ..]) if rest.len() < 16 => {
                let sign = i128::from(first.cast_signed());
                decimal(rest.iter().fold(sign, |sum, &byte| sum << 8 | i128::from(byte)), one)
            }
            _ => Value::Text(bytes),
        }
    }
}

fn decimal(units: i128, one: i128) -> Value<'static> {
    match units % one {
        0 => Value::Integer(units / one),
        _ => float(units as f64 / one as f64, f64::MANTISSA_DIGITS),
    }
}

#[inline(always)]
fn float(value: f64, bits: u32) -> Value<'static> {
    let exact_below = (1_u64 << bits) as f64;
    match value as i64 {
        _ if value.is_nan() => Value::NULL,
        whole if whole as f64 == value && value.abs() < exact_below => Value::Integer(whole.into()),
        _ => Value::Float { value, exact_below },
    }
}

impl Column {
    pub fn open(group: &dyn RowGroupReader, index: usize) -> Result<Self> {
        let chunk = group.metadata().column(index);
        let (meaning, present) =
            (Meaning::of(chunk.column_descr()), chunk.column_descr().max_def_level());
        let is_repeated = chunk.column_descr().max_rep_level() > 0;
        let values = match group.get_column_reader(index)? {
            _ if chunk.column_type() == Type::BYTE_ARRAY
                && !is_repeated
                && Texts::can_read(chunk) =>
            {
                Values::Texts(Texts::new(group.get_column_page_reader(index)?, present))
            }
            ColumnReader::BoolColumnReader(reader) => Values::Bool(Decoded(reader, Vec::new())),
            ColumnReader::Int32ColumnReader(reader) => Values::Int32(Decoded(reader, Vec::new())),
            ColumnReader::Int64ColumnReader(reader) => Values::Int64(Decoded(reader, Vec::new())),
            ColumnReader::Int96ColumnReader(reader) => Values::Int96(Decoded(reader, Vec::new())),
            ColumnReader::FloatColumnReader(reader) => Values::Float(Decoded(reader, Vec::new())),
            ColumnReader::DoubleColumnReader(reader) => Values::Double(Decoded(reader, Vec::new())),
            ColumnReader::ByteArrayColumnReader(reader) => {
                Values::Bytes(Decoded(reader, Vec::new()))
            }
            ColumnReader::FixedLenByteArrayColumnReader(reader) => {
                Values::Fixed(Decoded(reader, Vec::new()))
            }
        };
        Ok(Self {
            values,
            meaning,
            present,
            levels: Levels::default(),
            row_starts: Vec::new(),
            rows: 0,
            positions: Vec::new(),
        })
    }

    /// Passes `skip` rows, and decodes the next `rows`.
    pub fn advance(&mut self, skip: usize, rows: usize) -> Result<()> {
        let levels = &mut self.levels;
        let values = match &mut self.values {
            Values::Bool(values) => values.advance(skip, rows, levels),
            Values::Int32(values) => values.advance(skip, rows, levels),
            Values::Int64(values) => values.advance(skip, rows, levels),
            Values::Int96(values) => values.advance(skip, rows, levels),
            Values::Float(values) => values.advance(skip, rows, levels),
            Values::Double(values) => values.advance(skip, rows, levels),
            Values::Bytes(values) => values.advance(skip, rows, levels),
            Values::Fixed(values) => values.advance(skip, rows, levels),
            Values::Texts(texts) => texts.advance(skip, rows).map(|()| rows),
        }?;
        self.rows = rows;
        self.positions.clear();
        self.row_starts.clear();
        let entries = levels.repetition.iter().enumerate();
        self.row_starts.extend(entries.filter(|(_, level)| **level == 0).map(|(entry, _)| entry));
        if values < levels.definition.len() {
            let mut positions = 0..;
            let position = |&level| {
                (level == self.present).then(|| positions.next()).flatten().unwrap_or(usize::MAX)
            };
            self.positions.extend(levels.definition.iter().map(position));
        }
        Ok(())
    }

    /// The entries of one of the rows that were last decoded, in a column of a map.
    pub fn entries(&self, row: usize) -> Range<usize> {
        let start = |row| self.row_starts.get(row).copied().unwrap_or(self.levels.repetition.len());
        start(row)..start(row + 1)
    }

    /// Calls `each` with the value of every row that was last decoded.
    #[inline(always)]
    pub fn for_each<'a>(&'a self, each: impl FnMut(Value<'a>)) {
        self.map_into(&mut (), each);
    }

    /// One of the entries that were last decoded.
    #[inline(always)]
    pub fn get(&self, row: usize) -> Value<'_> {
        self.value(self.positions.get(row).copied().unwrap_or(row)).unwrap_or(Value::NULL)
    }

    /// Extends `out` with something for each row. The usual types have loops of their own.
    #[inline(always)]
    pub fn map_into<'a, T>(
        &'a self,
        out: &mut impl Extend<T>,
        mut each: impl FnMut(Value<'a>) -> T,
    ) {
        let meaning = self.meaning;
        match &self.values {
            Values::Int64(all) if self.positions.is_empty() => out.extend(all.1.iter().map(
                #[inline(always)]
                |&integer| each(meaning.of_integer(integer, integer.cast_unsigned())),
            )),
            Values::Texts(texts) if meaning == Meaning::Plain => out.extend((0..self.rows).map(
                #[inline(always)]
                |row| each(Value::Text(texts.rows.get(row).unwrap_or_default())),
            )),
            _ => out.extend((0..self.rows).map(
                #[inline(always)]
                |row| each(self.get(row)),
            )),
        }
    }

    #[inline(always)]
    fn value(&self, at: usize) -> Option<Value<'_>> {
        Some(match &self.values {
            Values::Bool(all) => {
                Value::Text(if *all.1.get(at)? { "true" } else { "false" }.as_bytes())
            }
            Values::Int32(all) => {
                let integer = *all.1.get(at)?;
                self.meaning.of_integer(integer.into(), integer.cast_unsigned().into())
            }
            Values::Int64(all) => {
                let integer = *all.1.get(at)?;
                self.meaning.of_integer(integer, integer.cast_unsigned())
            }
            // Spark's timestamp.
            Values::Int96(all) => Value::Time(Time::Utc(all.1.get(at)?.to_seconds())),
            Values::Float(all) => float((*all.1.get(at)?).into(), f32::MANTISSA_DIGITS),
            Values::Double(all) => float(*all.1.get(at)?, f64::MANTISSA_DIGITS),
            Values::Bytes(all) => self.meaning.of_bytes(all.1.get(at)?.data()),
            Values::Fixed(all) => self.meaning.of_bytes(all.1.get(at)?.data()),
            Values::Texts(texts) => self.meaning.of_bytes(texts.rows.get(at)?),
        })
    }
}

impl<T: DataType> Decoded<T> {
    /// Returns how many of the entries are not null.
    fn advance(&mut self, skip: usize, rows: usize, levels: &mut Levels) -> Result<usize> {
        let Self(reader, values) = self;
        let Levels { definition, repetition } = levels;
        definition.clear();
        repetition.clear();
        values.clear();
        let skipped = reader.skip_records(skip)?;
        let (read, ..) = reader.read_records(rows, Some(definition), Some(repetition), values)?;
        if (skipped, read) != (skip, rows) {
            return Err(ParquetError::EOF("the column has fewer rows than its row group".into()));
        }
        Ok(values.len())
    }
}
