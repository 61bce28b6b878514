use cohortkit_compare::units::percent;
use cohortkit_core::Estimate;

use super::{
    axis,
    canvas::{Anchor, Canvas, at},
    text::{self, LINE_HEIGHT},
};

const WIDTH: f64 = 280.0;
const RIGHT: f64 = WIDTH - 8.0;
const TOP: f64 = 20.0;

/// The height of all the rows together, unless that would make a row taller than `TALLEST_ROW`.
const ROWS_HEIGHT: f64 = 240.0;
const TALLEST_ROW: f64 = 24.0;

/// The number of shades above the one for zero.
const SHADES: u8 = 5;

/// The errors at which the shade deepens.
const ERROR_STEPS: [f64; SHADES as usize] = [0.001, 0.005, 0.02, 0.05, 0.15];

/// Coloured tiles, with cohorts down and offsets across.
#[derive(Debug, Clone)]
pub struct TileMap {
    /// The cohorts of each row.
    pub rows: Vec<Heading>,
    /// The offsets of each column.
    pub columns: Vec<Heading>,
    /// Each row's figures. A row may stop short of the last column.
    pub tiles: Vec<Vec<Option<Estimate>>>,
}

/// Names a row or a column of a [`TileMap`].
#[derive(Debug, Clone)]
pub struct Heading {
    /// Its first cohort or offset, which labels the axis.
    pub first: String,
    /// All that it covers, which is in its tiles' tooltips.
    pub covers: String,
}

impl Heading {
    /// The heading of everything from `first` to `last`, which may be the same.
    pub fn spanning(first: String, last: &str) -> Self {
        let covers = if first == last { first.clone() } else { format!("{first} to {last}") };
        Self { first, covers }
    }
}

/// How figures become colours.
#[derive(Debug, Clone, Copy)]
pub enum Shading {
    /// Shares, in equal steps up to this one.
    Rates(f64),
    /// Signed errors, on one scale for every map.
    Errors,
}

impl Shading {
    /// Steps that reach a map's highest rate, rounded up to 5%.
    pub fn of_rates(map: &TileMap) -> Self {
        let highest = map.figures().map(|rate| rate.value).fold(0.0, f64::max);
        Self::Rates((highest * 20.0).ceil().max(1.0) / 20.0)
    }

    /// Whether a figure's interval is wider than one shade, so that its colour cannot be trusted.
    pub fn is_uncertain(self, figure: Estimate) -> bool {
        match self {
            Self::Rates(highest) => figure.high - figure.low > highest / f64::from(SHADES),
            Self::Errors => false,
        }
    }

    /// Each colour's class and meaning.
    pub fn legend(self) -> Vec<(String, String)> {
        match self {
            Self::Rates(highest) => {
                let limit = |shade: u8| highest * f64::from(shade) / f64::from(SHADES);
                (0..=SHADES).map(|shade| (format!("b{shade}"), percent(limit(shade)))).collect()
            }
            Self::Errors => {
                let entry = |error: f64| (self.class(error), format!("{:+}", error * 100.0));
                let below = ERROR_STEPS.iter().rev().map(|step| entry(-step));
                below.chain([("b0".into(), "0".into())]).chain(ERROR_STEPS.map(entry)).collect()
            }
        }
    }

    fn class(self, figure: f64) -> String {
        match self {
            Self::Rates(highest) => {
                let shade = (figure / highest * f64::from(SHADES)).ceil() as u8;
                format!("b{}", shade.min(SHADES))
            }
            Self::Errors => {
                let shade = ERROR_STEPS.iter().filter(|&&step| figure.abs() >= step).count();
                let hue = if figure < 0.0 || shade == 0 { 'b' } else { 'r' };
                format!("{hue}{shade}")
            }
        }
    }

    fn describe(self, figure: Estimate) -> String {
        match self {
            Self::Rates(_) => axis::describe(figure, percent),
            Self::Errors => format!("{:+.2} points", figure.value * 100.0),
        }
    }
}

impl TileMap {
    /// The figure of every tile that has one.
    pub fn figures(&self) -> impl Iterator<Item = Estimate> {
        self.tiles.iter().flatten().flatten().copied()
    }

    /// The chart. Each tile's tooltip has its figure, and an uncertain tile is struck through.
    pub fn to_svg(&self, shading: Shading, title: &str) -> String {
        let left = text::widest(self.rows.iter().map(|row| &row.first)) + 6.0;
        let width = (RIGHT - left) / self.columns.len().max(1) as f64;
        let height = (ROWS_HEIGHT / self.rows.len().max(1) as f64).min(TALLEST_ROW);
        let corner = |column: f64, row: f64| at(left + column * width, TOP + row * height);

        let mut canvas = Canvas::new(WIDTH);
        for (y, (row, tiles)) in self.rows.iter().zip(&self.tiles).enumerate() {
            for (x, (column, tile)) in self.columns.iter().zip(tiles).enumerate() {
                let Some(figure) = *tile else { continue };
                let from = corner(x as f64, y as f64);
                let to = corner(x as f64 + 0.94, y as f64 + 0.94);
                let tooltip =
                    format!("{} {}: {}", row.covers, column.covers, shading.describe(figure));
                canvas.rectangle(&shading.class(figure.value), from, to, &tooltip);
                if shading.is_uncertain(figure) {
                    canvas.line("hatch", at(from.x, to.y), at(to.x, from.y));
                }
            }
        }

        let labels = Vec::from_iter(self.columns.iter().map(|column| column.first.clone()));
        let centres = Vec::from_iter((0..labels.len()).map(|x| corner(x as f64 + 0.47, 0.0).x));
        for x in axis::labels_that_fit(&labels, &centres, WIDTH) {
            canvas.text("x", at(centres[x], 7.0), Anchor::Middle, &labels[x]);
            canvas.line("grid", at(centres[x], TOP - 5.0), at(centres[x], TOP));
        }
        let stride = (1.5 * LINE_HEIGHT / height).ceil() as usize;
        for (y, row) in self.rows.iter().enumerate().step_by(stride) {
            let middle = corner(0.0, y as f64 + 0.47).y;
            canvas.text("y", at(left - 4.0, middle), Anchor::End, &row.first);
        }
        canvas.finish(corner(0.0, self.rows.len() as f64).y + 8.0, title)
    }
}
