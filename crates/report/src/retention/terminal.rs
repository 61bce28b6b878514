//! The heat map. Each cohort has two lines: its rates, and under them its counts.

use std::io::{self, Write};

use cohortkit_analytics::{Cell, CohortRow, State};
use cohortkit_core::Estimate;

use super::RetentionReport;

/// Backgrounds from the 256-colour palette, pale to deep blue, each with a legible foreground.
const SHADES: [(u8, u8); 7] =
    [(255, 16), (195, 16), (153, 16), (117, 16), (75, 16), (32, 231), (25, 231)];

/// What the output can show.
#[derive(Debug, Clone, Copy, Default)]
pub struct Terminal {
    /// Its columns. Offsets that do not fit are left out, with a note.
    pub width: Option<usize>,
    /// Whether to shade cells with ANSI colours.
    pub color: bool,
}

impl RetentionReport<'_> {
    /// Writes the heat map.
    pub fn write_table(&self, mut out: impl Write, terminal: Terminal) -> io::Result<()> {
        let (unit, mean) = (self.calendar.unit(), self.matrix.mean());
        let names =
            |cohort: CohortRow| [self.calendar.label(cohort.period), count(cohort.size) + " users"];
        let name_width =
            self.matrix.cohorts().flat_map(names).map(|name| name.len()).fold(6, usize::max);
        let widths =
            self.column_widths(&mean, terminal.width.map(|width| width.saturating_sub(name_width)));
        let cells = |cohort: CohortRow| Vec::from_iter(cohort.cells().take(widths.len()));
        // Offset 0 is everyone, and would leave the rest all one shade.
        let shown = self.matrix.cohorts().flat_map(cells).filter(|cell| cell.offset > 0);
        let deepest = shown.filter_map(|cell| cell.rate()).fold(f64::MIN_POSITIVE, f64::max);

        writeln!(
            out,
            "Retention by {unit}, as of {} ({}), on {}\n",
            self.as_of,
            self.calendar.zone(),
            self.backend
        )?;
        let mut line = |name: &str, cells: &mut dyn Iterator<Item = (String, Option<f64>)>| {
            write!(out, "{name:name_width$}")?;
            for ((text, rate), &width) in cells.zip(&widths) {
                match rate.filter(|_| terminal.color) {
                    None => write!(out, "{text:>width$}")?,
                    Some(rate) => {
                        let shade =
                            ((rate / deepest * SHADES.len() as f64) as usize).min(SHADES.len() - 1);
                        let (background, foreground) = SHADES[shade];
                        write!(
                            out,
                            "\x1b[48;5;{background};38;5;{foreground}m{text:>width$}\x1b[0m"
                        )?;
                    }
                }
            }
            writeln!(out)
        };
        line("Cohort", &mut (0..).map(|offset: usize| (offset.to_string(), None)))?;
        for cohort in self.matrix.cohorts() {
            for (part, name) in names(cohort).iter().enumerate() {
                let text = |cell: Cell| (std::mem::take(&mut texts(&cell)[part]), cell.rate());
                line(name, &mut cells(cohort).into_iter().map(text))?;
            }
        }
        line(
            "Mean",
            &mut mean.iter().map(|rate| {
                (rate.map_or("-".into(), |rate| percent_range(rate.low, rate.high)), None)
            }),
        )?;

        writeln!(out, "\nColumns are {unit}s since joining. The mean pools the complete cells.")?;
        let mut shown = self.matrix.cohorts().flat_map(cells);
        if self.matrix.timeline().finished() < mean.len() {
            writeln!(out, "* This {unit} is not over yet.")?;
        }
        if shown.any(|cell| cell.users.is_some_and(|users| !users.is_exact())) {
            writeln!(out, "~ Estimated. A range of rates is a 95% interval.")?;
        }
        if widths.len() < mean.len() {
            writeln!(
                out,
                "Offsets {} to {} do not fit: --format csv has them all.",
                widths.len(),
                mean.len() - 1
            )?;
        }
        out.flush()
    }

    /// The width of each offset's column, for as many as fit.
    fn column_widths(&self, mean: &[Option<Estimate>], room: Option<usize>) -> Vec<usize> {
        let width = |offset: usize| {
            let texts = self
                .matrix
                .cohorts()
                .filter_map(|cohort| cohort.cell(offset))
                .flat_map(|cell| texts(&cell));
            1 + texts
                .chain(mean[offset].map(|rate| percent_range(rate.low, rate.high)))
                .map(|text| text.len())
                .fold(4, usize::max)
        };
        let mut used = 0;
        let fits = |width: &usize| {
            used += width;
            used == *width || room.is_none_or(|room| used <= room)
        };
        (0..self.matrix.timeline().periods().len()).map(width).take_while(fits).collect()
    }
}

/// A cell's rate and its count.
fn texts(cell: &Cell) -> [String; 2] {
    let Some((low, high)) = cell.rate_range() else {
        return [cell.state.name().into(), String::new()];
    };
    let rate = percent_range(low, high);
    [if cell.state == State::Partial { format!("*{rate}") } else { rate }, count(cell.users)]
}

fn percent_range(low: f64, high: f64) -> String {
    let [low, high] = [low, high].map(percent);
    if low == high { low } else { format!("{}-{high}", low.trim_end_matches('%')) }
}

fn percent(rate: f64) -> String {
    match rate * 100.0 {
        percent @ f64::MIN_POSITIVE..0.95 => format!("{:.1}%", percent.max(0.1)),
        percent => format!("{percent:.0}%"),
    }
}

fn count(estimate: Option<Estimate>) -> String {
    match estimate {
        None => "?".into(),
        Some(estimate) => {
            format!("{}{:.0}", if estimate.is_exact() { "" } else { "~" }, estimate.value)
        }
    }
}
