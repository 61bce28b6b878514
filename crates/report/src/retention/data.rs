//! CSV and JSON, which have the same columns.

use std::io::{self, Write};

use cohortkit_core::Estimate;
use serde::{Serialize, Serializer};
use serde_json::json;

use super::RetentionReport;

#[derive(Serialize)]
struct Row<'a> {
    cohort: &'a str,
    segment: Option<&'a str>,
    size: Option<Count>,
    offset: usize,
    state: &'static str,
    users: Option<Count>,
    low: Option<Count>,
    high: Option<Count>,
    rate: Option<f64>,
}

/// A whole number if it is one, else to two decimals.
struct Count(f64);

impl Count {
    fn of(
        estimate: Option<Estimate>,
        part: fn(Estimate) -> f64,
        round: fn(f64) -> f64,
    ) -> Option<Self> {
        estimate.map(|estimate| Self(round(part(estimate) * 100.0) / 100.0))
    }
}

impl Serialize for Count {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        if self.0.fract() == 0.0 {
            to.serialize_u64(self.0 as u64)
        } else {
            to.serialize_f64(self.0)
        }
    }
}

impl RetentionReport<'_> {
    /// Writes `cohort,segment,size,offset,state,users,low,high,rate`, a row for each cell.
    pub fn write_csv(&self, out: impl Write) -> io::Result<()> {
        let mut writer = csv::Writer::from_writer(out);
        self.for_each_row(|row| {
            writer.serialize(row).map_err(|error| match error.into_kind() {
                csv::ErrorKind::Io(error) => error,
                other => io::Error::other(format!("{other:?}")),
            })
        })?;
        writer.flush()
    }

    /// Writes the definition, the CSV's rows, and the mean rate at each offset.
    pub fn write_json(&self, mut out: impl Write) -> io::Result<()> {
        let definition = json!({
            "period": self.calendar.unit().to_string(),
            "zone": self.calendar.zone(),
            "week_start": self.calendar.week_start().to_string(),
            "mode": "on",
            "as_of": self.as_of.to_string(),
            "backend": self.backend,
        });
        write!(out, "{{\"definition\":{definition},\n\"rows\":[")?;
        let mut separator = "\n";
        self.for_each_row(|row| {
            out.write_all(std::mem::replace(&mut separator, ",\n").as_bytes())?;
            Ok(serde_json::to_writer(&mut out, &row)?)
        })?;
        let mean = self.matrix.mean().into_iter().enumerate();
        let mean = mean.map(|(offset, rate)| {
            let mut row =
                json!({"segment": null, "offset": offset, "rate": rate.map(|rate| rate.value)});
            if let Some(rate) = rate.filter(|rate| !rate.is_exact()) {
                (row["rate_low"], row["rate_high"]) = (rate.low.into(), rate.high.into());
            }
            row
        });
        writeln!(out, "],\n\"mean\":{}}}", serde_json::Value::from_iter(mean))?;
        out.flush()
    }

    fn for_each_row(&self, mut write: impl FnMut(Row) -> io::Result<()>) -> io::Result<()> {
        for cohort in self.matrix.cohorts() {
            let label = self.calendar.label(cohort.period);
            for cell in cohort.cells() {
                write(Row {
                    cohort: &label,
                    segment: None,
                    size: Count::of(cohort.size, |size| size.value, f64::round),
                    offset: cell.offset,
                    state: cell.state.name(),
                    users: Count::of(cell.users, |users| users.value, f64::round),
                    low: Count::of(cell.users, |users| users.low, f64::floor),
                    high: Count::of(cell.users, |users| users.high, f64::ceil),
                    rate: cell.rate(),
                })?;
            }
        }
        Ok(())
    }
}
