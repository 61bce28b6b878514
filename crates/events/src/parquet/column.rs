//! Some rows of one column, as the `parquet` crate's Arrow reader decoded them.

use arrow_array::{
    Array, ArrayRef, ArrowPrimitiveType, BinaryViewArray, BooleanArray, Decimal128Array,
    FixedSizeBinaryArray, Float32Array, Float64Array, Int64Array, cast::AsArray, types::*,
};
use arrow_schema::{DataType, TimeUnit};
use cohortkit_core::{Ids, Time, hints};
use parquet::basic;

use super::meaning::{Meaning, decimal, float};
use crate::{
    rows::by_column::{ColumnValues, push_each_time, push_each_user},
    time::TimeParser,
    value::Value,
};

pub struct Column {
    values: Values,
    meaning: Meaning,
    /// The arrays that have nulls, among this one and the structs that it is inside.
    with_nulls: Vec<ArrayRef>,
    len: usize,
}

enum Values {
    /// Integers of any width, and the dates and times that are stored as integers.
    Integers(Int64Array),
    /// Views leave text in the page that it came in.
    Bytes(BinaryViewArray),
    Fixed(FixedSizeBinaryArray),
    Decimals(Decimal128Array),
    Floats(Float32Array),
    Doubles(Float64Array),
    Booleans(BooleanArray),
    Nulls,
}

impl Column {
    /// Takes the values of `array`, which lies inside the structs in `parents`.
    pub fn new(array: &ArrayRef, parents: &[ArrayRef], meaning: Meaning) -> Result<Self, String> {
        let values = match array.data_type() {
            DataType::Utf8View => Values::Bytes(array.as_string_view().clone().to_binary_view()),
            DataType::BinaryView => Values::Bytes(array.as_binary_view().clone()),
            DataType::FixedSizeBinary(_) => Values::Fixed(array.as_fixed_size_binary().clone()),
            DataType::Decimal128(..) => Values::Decimals(array.as_primitive().clone()),
            DataType::Float32 => Values::Floats(array.as_primitive().clone()),
            DataType::Float64 => Values::Doubles(array.as_primitive().clone()),
            DataType::Boolean => Values::Booleans(array.as_boolean().clone()),
            DataType::Null => Values::Nulls,
            other => Values::Integers(integers(array).ok_or_else(|| {
                format!("its type, {other}, is not read: export the column as text")
            })?),
        };
        let with_nulls = parents.iter().chain([array]).filter(|array| array.null_count() > 0);
        Ok(Self { values, meaning, with_nulls: with_nulls.cloned().collect(), len: array.len() })
    }

    /// The value in one row.
    #[inline(always)]
    pub fn get(&self, row: usize) -> Value<'_> {
        if self.with_nulls.iter().any(|array| array.is_null(row)) {
            return Value::NULL;
        }
        match (&self.values, self.meaning) {
            (Values::Integers(all), meaning) => meaning.of_integer(all.value(row)),
            (Values::Bytes(all), meaning) => meaning.of_bytes(all.value(row)),
            (Values::Fixed(all), meaning) => meaning.of_bytes(all.value(row)),
            (Values::Decimals(all), Meaning::Decimal(one)) => decimal(all.value(row), one),
            (Values::Decimals(all), _) => Value::Integer(all.value(row)),
            (Values::Floats(all), _) => float(all.value(row).into(), f32::MANTISSA_DIGITS),
            (Values::Doubles(all), _) => float(all.value(row), f64::MANTISSA_DIGITS),
            (Values::Booleans(all), _) if all.value(row) => Value::Text(b"true"),
            (Values::Booleans(_), _) => Value::Text(b"false"),
            (Values::Nulls, _) => Value::NULL,
        }
    }

    /// The stored numbers and their meaning, if every row has an integer of some kind.
    fn integers(&self) -> Option<(&[i64], Meaning)> {
        match &self.values {
            Values::Integers(all) if self.with_nulls.is_empty() => {
                Some((all.values(), self.meaning))
            }
            _ => None,
        }
    }
}

impl ColumnValues for &Column {
    /// Plain text and integers have loops of their own.
    #[inline(always)]
    fn for_each(&self, mut each: impl FnMut(Value)) {
        match &self.values {
            Values::Bytes(all) if self.meaning == Meaning::Plain && self.with_nulls.is_empty() => {
                for text in all.bytes_iter() {
                    each(Value::Text(text));
                }
            }
            _ if let Some((all, meaning)) = self.integers() => {
                for &integer in all {
                    each(meaning.of_integer(integer));
                }
            }
            _ => {
                for row in 0..self.len {
                    each(self.get(row));
                }
            }
        }
    }

    fn push_times(&self, parser: &mut TimeParser, times: &mut Vec<Time>) -> bool {
        let Some((all, Meaning::Timestamp { unit, is_utc })) = self.integers() else {
            return push_each_time(self, parser, times);
        };
        match unit {
            basic::TimeUnit::MILLIS => push_timestamps::<1_000>(all, is_utc, times),
            basic::TimeUnit::MICROS => push_timestamps::<1_000_000>(all, is_utc, times),
            basic::TimeUnit::NANOS => push_timestamps::<1_000_000_000>(all, is_utc, times),
        }
    }

    fn push_users(&self, users: &mut Ids) -> bool {
        if let Values::Bytes(all) = &self.values {
            // Text from a dictionary page lies scattered, so its cache misses are overlapped first.
            all.bytes_iter().for_each(|text| hints::warm(text, [0, text.len()].into_iter()));
        }
        let Some((all, Meaning::Plain)) = self.integers() else {
            return push_each_user(self, users);
        };
        users.extend_integers(all.iter().map(|id| id.cast_unsigned()));
        // A negative id is text.
        all.iter().fold(0, |bits, id| bits | id) >= 0
    }
}

/// Adds timestamps, and says whether all are in range. A constant divisor becomes a multiplication.
fn push_timestamps<const PER_SECOND: i64>(
    all: &[i64],
    is_utc: bool,
    times: &mut Vec<Time>,
) -> bool {
    // Counted from the first valid time, none is negative, and unsigned division is the quicker.
    let first = Time::RANGE.start * PER_SECOND;
    let span = Time::RANGE.end.abs_diff(Time::RANGE.start);
    let mut latest = 0;
    let seconds = all.iter().map(|&units| {
        let since_first = units.wrapping_sub(first).cast_unsigned() / PER_SECOND.cast_unsigned();
        latest = latest.max(since_first);
        Time::RANGE.start + since_first.cast_signed()
    });
    match is_utc {
        true => times.extend(seconds.map(Time::Utc)),
        false => times.extend(seconds.map(Time::Local)),
    }
    latest < span
}

/// An array's numbers as they are stored, if it has integers, dates or times.
fn integers(array: &ArrayRef) -> Option<Int64Array> {
    fn widened<T: ArrowPrimitiveType<Native: Into<i64>>>(array: &ArrayRef) -> Int64Array {
        array.as_primitive::<T>().unary(Into::into)
    }
    fn same<T: ArrowPrimitiveType<Native = i64>>(array: &ArrayRef) -> Int64Array {
        array.as_primitive::<T>().reinterpret_cast()
    }
    Some(match array.data_type() {
        DataType::Int8 => widened::<Int8Type>(array),
        DataType::Int16 => widened::<Int16Type>(array),
        DataType::Int32 => widened::<Int32Type>(array),
        DataType::Int64 => same::<Int64Type>(array),
        DataType::UInt8 => widened::<UInt8Type>(array),
        DataType::UInt16 => widened::<UInt16Type>(array),
        DataType::UInt32 => widened::<UInt32Type>(array),
        DataType::UInt64 => array.as_primitive::<UInt64Type>().unary(u64::cast_signed),
        DataType::Date32 => widened::<Date32Type>(array),
        DataType::Time32(TimeUnit::Millisecond) => widened::<Time32MillisecondType>(array),
        DataType::Time64(TimeUnit::Microsecond) => same::<Time64MicrosecondType>(array),
        DataType::Time64(TimeUnit::Nanosecond) => same::<Time64NanosecondType>(array),
        DataType::Timestamp(TimeUnit::Millisecond, _) => same::<TimestampMillisecondType>(array),
        DataType::Timestamp(TimeUnit::Microsecond, _) => same::<TimestampMicrosecondType>(array),
        DataType::Timestamp(TimeUnit::Nanosecond, _) => same::<TimestampNanosecondType>(array),
        _ => return None,
    })
}
