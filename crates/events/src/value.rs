//! A field as a format hands it over.

use std::io::Write;

use cohortkit_core::{Id, Time};

use crate::{error::excerpt, time};

/// A typed value means what its text would. Keeping the type only spares printing and parsing it.
#[cfg_attr(not(feature = "parquet"), allow(dead_code))]
#[derive(Clone, Copy)]
pub enum Value<'a> {
    Text(&'a [u8]),
    /// Text in a format's own notation, and the function that writes it out or says why it cannot.
    Escaped(&'a [u8], fn(&[u8], &mut Vec<u8>) -> Result<(), String>),
    Integer(i128),
    /// From `exact_below` up, the number's type cannot hold every integer.
    Float {
        value: f64,
        exact_below: f64,
    },
    Uuid(u128),
    /// A time, and the nanoseconds past its second.
    Time(Time, u32),
    /// A date with no time of day, as the seconds from 1970 to its midnight.
    Date(i64),
    /// A time of day, as nanoseconds since midnight.
    Clock(i64),
    /// A JSON object or list. It has no text of its own, but fields can be read out of it.
    Json(&'a [u8]),
}

impl<'a> Value<'a> {
    pub const NULL: Self = Self::Text(b"");

    /// Its text, which may be written to `scratch`.
    #[inline(always)]
    pub fn text<'b>(self, scratch: &'b mut Vec<u8>) -> Result<&'b [u8], String>
    where
        'a: 'b,
    {
        if let Self::Text(text) = self {
            return Ok(text);
        }
        self.write(scratch)?;
        Ok(scratch)
    }

    /// Replaces `out` with its text.
    pub fn write(self, out: &mut Vec<u8>) -> Result<(), String> {
        out.clear();
        let written = match self {
            Self::Text(text) => out.write_all(text),
            Self::Escaped(text, unescape) => return unescape(text, out),
            Self::Integer(integer) => write!(out, "{integer}"),
            // As a spreadsheet writes it, which shows that digits were lost.
            Self::Float { value, exact_below }
                if value.abs() >= exact_below && value.is_finite() =>
            {
                let decimals = (exact_below.log10() as usize).saturating_sub(1);
                out.write_all(format!("{value:.decimals$E}").replace('E', "E+").as_bytes())
            }
            Self::Float { value, .. } => write!(out, "{value}"),
            Self::Uuid(uuid) => write!(out, "{}", Id::Uuid(uuid)),
            Self::Time(time, _) => write!(out, "{}", time::display(time)),
            Self::Date(midnight) => write!(out, "{}", time::display(Time::Local(midnight))),
            Self::Clock(nanoseconds) => {
                let since_midnight = jiff::SignedDuration::from_nanos(nanoseconds);
                write!(out, "{}", jiff::civil::Time::MIN.wrapping_add(since_midnight))
            }
            Self::Json(text) => return Err(format!("{} is not a single value", excerpt(text))),
        };
        written.map_err(|cause| cause.to_string())
    }
}
