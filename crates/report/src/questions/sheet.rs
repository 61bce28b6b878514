//! CSV and JSON, which have the same columns.

use std::io::{self, Write};

use cohortkit_analytics::Offset;
use cohortkit_core::Estimate;

use super::{Report, medium::Medium};

/// Takes one row.
pub type Emit<'e> = &'e mut dyn FnMut(&[Value]) -> io::Result<()>;

/// Rows for programs, made one at a time as they are written.
pub struct Sheet<'a> {
    /// Its key in JSON.
    name: &'static str,
    /// The columns' names, with commas between them.
    header: Box<dyn Fn() -> &'static str + 'a>,
    rows: Box<dyn Fn(Emit) -> io::Result<()> + 'a>,
}

impl<'a> Sheet<'a> {
    /// A row may have more values than the header has names. Those are not written.
    pub fn new(
        name: &'static str,
        header: &'static str,
        rows: impl Fn(Emit) -> io::Result<()> + 'a,
    ) -> Self {
        Self::with_lazy_header(name, move || header, rows)
    }

    /// The same, for a header that takes work to choose. A format that has no use for the sheet
    /// does not pay for that.
    pub fn with_lazy_header(
        name: &'static str,
        header: impl Fn() -> &'static str + 'a,
        rows: impl Fn(Emit) -> io::Result<()> + 'a,
    ) -> Self {
        Self { name, header: Box::new(header), rows: Box::new(rows) }
    }
}

#[derive(Clone, Copy)]
pub enum Value<'a> {
    Blank,
    Text(&'a str),
    Whole(u64),
    Fraction(f64),
    Range(Offset),
}

impl Value<'_> {
    /// A count and the ends of its interval: whole if they are, else to two decimals.
    #[inline]
    pub fn counts(count: Option<Estimate>) -> [Self; 3] {
        let Some(Estimate { value, low, high }) = count else { return [Self::Blank; 3] };
        let whole =
            |count: f64| (count as u64 as f64 == count).then_some(Self::Whole(count as u64));
        let rounded = |count: f64, round: fn(f64) -> f64| {
            let cents = || round(count * 100.0) / 100.0;
            whole(count).or_else(|| whole(cents())).unwrap_or_else(|| Self::Fraction(cents()))
        };
        [rounded(value, f64::round), rounded(low, f64::floor), rounded(high, f64::ceil)]
    }

    /// A share and the ends of its interval.
    #[inline]
    pub fn shares(share: Option<Estimate>) -> [Self; 3] {
        share.map_or([Self::Blank; 3], |share| {
            [share.value, share.low, share.high].map(Self::Fraction)
        })
    }

    fn write_json(self, out: &mut impl Write) -> io::Result<()> {
        Ok(match self {
            Self::Blank => serde_json::to_writer(out, &()),
            Self::Text(text) => serde_json::to_writer(out, text),
            Self::Whole(number) => serde_json::to_writer(out, &number),
            Self::Fraction(number) => serde_json::to_writer(out, &number),
            Self::Range(range) => serde_json::to_writer(out, &range.to_string()),
        }?)
    }

    fn write_csv(self, out: &mut impl Write) -> io::Result<()> {
        match self {
            Self::Blank => Ok(()),
            Self::Range(range) => write!(out, "{range}"),
            Self::Text(text) => write_csv_text(out, text),
            number => number.write_json(out),
        }
    }
}

/// Writes one field of users' text.
pub fn write_csv_text(out: &mut impl Write, text: &str) -> io::Result<()> {
    // A spreadsheet would run this as a formula, unless it is just a signed number.
    let is_formula = text.starts_with(['=', '+', '-', '@', '\t', '\r'])
        && !text.parse().is_ok_and(f64::is_finite);
    if !is_formula && !text.bytes().any(|byte| b",;\"\t\r\n".contains(&byte)) {
        return out.write_all(text.as_bytes());
    }
    write!(out, "\"{}{}\"", if is_formula { "'" } else { "" }, text.replace('"', "\"\""))
}

impl<'a> From<&'a str> for Value<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(text)
    }
}

impl<'a> From<&'a Option<String>> for Value<'a> {
    fn from(text: &'a Option<String>) -> Self {
        text.as_deref().map_or(Self::Blank, Self::Text)
    }
}

impl From<Offset> for Value<'_> {
    fn from(offset: Offset) -> Self {
        if offset.first == offset.last {
            Self::Whole(offset.first.into())
        } else {
            Self::Range(offset)
        }
    }
}

impl From<Option<u64>> for Value<'_> {
    fn from(count: Option<u64>) -> Self {
        count.map_or(Self::Blank, Self::Whole)
    }
}

impl From<Option<f64>> for Value<'_> {
    fn from(fraction: Option<f64>) -> Self {
        fraction.map_or(Self::Blank, Self::Fraction)
    }
}

impl Report<'_> {
    /// Writes a header and the rows. Text that a spreadsheet would run gets an apostrophe first.
    pub fn write_csv(&self, mut out: impl Write) -> io::Result<()> {
        let Sheet { header, rows, .. } = &self.sheets[0];
        let header = header();
        writeln!(out, "{header}")?;
        let columns = header.split(',').count();
        rows(&mut |row| {
            let row = &row[..columns.min(row.len())];
            for (position, value) in (1..).zip(row) {
                value.write_csv(&mut out)?;
                out.write_all(if position < row.len() { b"," } else { b"\n" })?;
            }
            Ok(())
        })?;
        out.flush()
    }

    /// Writes an object with the `definition`, the CSV's `rows`, and what else the question adds.
    pub fn write_json(&self, mut out: impl Write) -> io::Result<()> {
        write!(out, "{{\"definition\":{}", self.definition())?;
        for Sheet { name, header, rows } in &self.sheets {
            write!(out, ",\n\"{name}\":[")?;
            let openings = ["{"].into_iter().chain(std::iter::repeat(","));
            let keys = openings
                .zip(header().split(','))
                .map(|(before, key)| format!("{before}\"{key}\":"));
            let (keys, mut separator) = (Vec::from_iter(keys), "\n");
            rows(&mut |row| {
                out.write_all(std::mem::replace(&mut separator, ",\n").as_bytes())?;
                for (key, value) in keys.iter().zip(row) {
                    out.write_all(key.as_bytes())?;
                    value.write_json(&mut out)?;
                }
                out.write_all(b"}")
            })?;
            out.write_all(b"]")?;
        }
        if let Some(rows) = self.left_out() {
            write!(out, ",\n\"rows_left_out\":{rows}")?;
        }
        let warnings = self.all_warnings(Medium::Page);
        if !warnings.is_empty() {
            write!(out, ",\n\"warnings\":{}", serde_json::json!(warnings))?;
        }
        writeln!(out, "}}")?;
        out.flush()
    }
}
