//! What a column's stored numbers and bytes stand for.

use cohortkit_core::Time;
use parquet::{
    basic::{ConvertedType, LogicalType, TimeUnit, Type},
    schema::types::ColumnDescriptor,
};

use crate::value::Value;

#[derive(Clone, Copy, PartialEq)]
pub enum Meaning {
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
    pub fn of(column: &ColumnDescriptor) -> Self {
        use ConvertedType as Old;
        let instant = |unit| Self::Timestamp { unit, is_utc: true };
        match (column.logical_type_ref(), column.converted_type()) {
            (Some(LogicalType::Timestamp(timestamp)), _) => {
                Self::Timestamp { unit: timestamp.unit, is_utc: timestamp.is_adjusted_to_u_t_c }
            }
            (Some(LogicalType::Uuid), _) => Self::Uuid,
            // This is Spark's timestamp, which is asked for in microseconds.
            _ if column.physical_type() == Type::INT96 => instant(TimeUnit::MICROS),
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
            (_, Old::UINT_64) => Self::Unsigned,
            _ => Self::Plain,
        }
    }

    #[inline(always)]
    pub fn of_integer(self, signed: i64) -> Value<'static> {
        match self {
            Self::Unsigned => Value::Integer(signed.cast_unsigned().into()),
            Self::Date => Value::Date(signed.saturating_mul(86_400)),
            Self::Clock(unit) => Value::Clock(signed.saturating_mul(unit)),
            Self::Decimal(one) => decimal(signed.into(), one),
            Self::Timestamp { unit, is_utc } => {
                let split = |per_second: i64| {
                    let nanos = signed.rem_euclid(per_second) * (1_000_000_000 / per_second);
                    (signed.div_euclid(per_second), nanos as u32)
                };
                let (seconds, nanos) = match unit {
                    TimeUnit::MILLIS => split(1_000),
                    TimeUnit::MICROS => split(1_000_000),
                    TimeUnit::NANOS => split(1_000_000_000),
                };
                Value::Time(if is_utc { Time::Utc(seconds) } else { Time::Local(seconds) }, nanos)
            }
            Self::Plain | Self::Uuid => Value::Integer(signed.into()),
        }
    }

    #[inline(always)]
    pub fn of_bytes(self, bytes: &[u8]) -> Value<'_> {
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

pub fn decimal(units: i128, one: i128) -> Value<'static> {
    match units % one {
        0 => Value::Integer(units / one),
        _ => float(units as f64 / one as f64, f64::MANTISSA_DIGITS),
    }
}

#[inline(always)]
pub fn float(value: f64, bits: u32) -> Value<'static> {
    let exact_below = (1_u64 << bits) as f64;
    match value as i64 {
        _ if value.is_nan() => Value::NULL,
        whole if whole as f64 == value && value.abs() < exact_below => Value::Integer(whole.into()),
        _ => Value::Float { value, exact_below },
    }
}
