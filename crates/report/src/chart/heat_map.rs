use std::fmt::Write;

use cohortkit_compare::{HeatMap, units::percent};

use super::escape;

/// How figures become colours.
#[derive(Debug, Clone, Copy)]
pub enum Shading {
    /// Shares, in equal steps up to this one.
    Rates(f64),
    /// Signed errors, on one scale for every map.
    Errors,
}

/// The errors at which the shade deepens.
const ERROR_STEPS: [f64; 5] = [0.001, 0.005, 0.02, 0.05, 0.15];

impl Shading {
    /// Steps that reach a map's highest rate, rounded up to 5%.
    pub fn of_rates(map: &HeatMap) -> Self {
        let highest = map.rows.iter().flatten().flatten().copied().fold(0.0, f64::max);
        Self::Rates((highest * 20.0).ceil().max(1.0) / 20.0)
    }

    fn class(self, figure: f64) -> String {
        match self {
            Self::Rates(highest) => {
                format!("b{}", (figure / highest * 5.0).ceil().min(5.0) as usize)
            }
            Self::Errors => {
                let depth = ERROR_STEPS.iter().filter(|&&step| figure.abs() >= step).count();
                format!("{}{depth}", if figure < 0.0 || depth == 0 { 'b' } else { 'r' })
            }
        }
    }

    /// Each colour's class and meaning.
    pub fn legend(self) -> Vec<(String, String)> {
        match self {
            Self::Rates(highest) => {
                let entry =
                    |step: u8| (format!("b{step}"), percent(highest * f64::from(step) / 5.0));
                (0..=5).map(entry).collect()
            }
            Self::Errors => {
                let entry = |error: f64| (self.class(error), format!("{:+}", error * 100.0));
                let (below, above) =
                    (ERROR_STEPS.iter().rev().map(|step| entry(-step)), ERROR_STEPS.map(entry));
                below.chain([("b0".into(), "0".into())]).chain(above).collect()
            }
        }
    }
}

/// Cohorts down, offsets across. Each tile's tooltip has its figure.
pub fn heat_map(map: &HeatMap, shading: Shading, title: &str) -> String {
    const SIDE: f64 = 200.0;
    const TOP: f64 = 16.0;
    let left = 6.0 + 5.6 * map.cohorts.iter().map(String::len).max().unwrap_or(0) as f64;
    let (tiles, step) =
        (map.rows.iter().map(Vec::len).fold(map.rows.len().max(1), usize::max), map.step);
    let tile = SIDE / tiles as f64;
    let mut svg = format!(
        r#"<svg class="chart" viewBox="0 0 {:.0} {}" role="img" aria-label="{}"><g transform="translate({left:.1} {TOP}) scale({tile:.4})">"#,
        left + SIDE + 4.0,
        TOP + (map.rows.len() as f64 * tile).max(8.0).round() + 4.0,
        escape(title),
    );
    for (y, (row, cohort)) in map.rows.iter().zip(&map.cohorts).enumerate() {
        for (x, figure) in row.iter().enumerate().filter_map(|(x, figure)| Some((x, (*figure)?))) {
            let value = match shading {
                Shading::Rates(_) => percent(figure),
                Shading::Errors => format!("{:+.2} points", figure * 100.0),
            };
            let (class, cohort, offset) = (shading.class(figure), escape(cohort), x * step + 1);
            _ = write!(
                svg,
                r#"<path class="{class}" d="M{x} {y}h.94v.94h-.94"><title>{cohort} +{offset}: {value}</title></path>"#
            );
        }
    }
    svg += "</g>";
    for index in (0..tiles).step_by(tiles.div_ceil(6)) {
        let middle = (index as f64 + 0.47) * tile;
        _ = write!(
            svg,
            r#"<text class="small" x="{:.1}" y="{:.1}" text-anchor="end">{}</text><text class="small" x="{:.1}" y="11" text-anchor="middle">+{}</text>"#,
            left - 4.0,
            TOP + middle + 3.0,
            escape(map.cohorts.get(index).map_or("", String::as_str)),
            left + middle,
            index * step + 1,
        );
    }
    svg + "</svg>"
}
