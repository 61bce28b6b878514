//! A field as a format hands it over.

use std::{borrow::Cow, io::Write};

use cohortkit_core::{Id, Time};

use crate::time;

/// A typed value means what its text would. Keeping the type only spares printing and parsing it.
#[cfg_attr(not(feature = "parquet"), allow(dead_code))]
pub enum Value<'a> {
    Text(Cow<'a, [u8]>),
    Integer(i128),
    /// From `exact_below` up, the number's type cannot hold every integer.
    Float {
        value: f64,
        exact_below: f64,
    },
    Uuid(u128),
    Time(Time),
}

impl<'a> Value<'a> {
    pub const NULL: Self = Self::Text(Cow::Borrowed(b""));

    /// Its text, which may be written to `scratch`.
    #[inline(always)]
    pub fn text<'b>(&'b self, scratch: &'b mut Vec<u8>) -> &'b [u8] {
        if let Self::Text(text) = self {
            return text;
        }
        scratch.clear();
        self.write(scratch);
        scratch
    }

    fn write(&self, out: &mut Vec<u8>) {
        // Writing to a Vec cannot fail.
        _ = match *self {
            Self::Text(ref text) => out.write_all(text),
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
            Self::Time(time) => write!(out, "{}", time::display(time)),
        };
    }
}
