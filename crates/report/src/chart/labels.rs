//! Finds a clear place for every label of a plot, as near to its point as there is one.

use super::{
    canvas::{Anchor, Position, at},
    text,
};

const LABEL_HEIGHT: f64 = 14.0;

/// The distance from a point's centre to a label that is right beside it.
const CLEARANCE: f64 = 9.0;

/// The distance between the places that are tried, and how many are tried each way from a point.
const STEP: f64 = 7.0;
const STEPS: i32 = 40;

/// A rectangle in pixels.
#[derive(Debug, Clone, Copy)]
pub struct Area {
    pub left: f64,
    pub top: f64,
    pub right: f64,
    pub bottom: f64,
}

impl Area {
    fn around(centre: Position, radius: f64) -> Self {
        let Position { x, y } = centre;
        Self { left: x - radius, top: y - radius, right: x + radius, bottom: y + radius }
    }

    fn overlaps(&self, other: &Self) -> bool {
        self.left < other.right
            && other.left < self.right
            && self.top < other.bottom
            && other.top < self.bottom
    }

    fn contains(&self, other: &Self) -> bool {
        self.left <= other.left
            && other.right <= self.right
            && self.top <= other.top
            && other.bottom <= self.bottom
    }
}

/// Where a label goes.
#[derive(Debug, Clone, Copy)]
pub struct Placement {
    pub position: Position,
    pub anchor: Anchor,
    /// Whether it is too far from its point to be understood without a line between them.
    pub needs_leader: bool,
}

impl Placement {
    /// The label's end is anchored if it is left of its point, so that it stays beside the point
    /// when the chart stretches.
    fn beside(point: Position, anchor: Anchor, across: i32, down: i32) -> Self {
        let distance = CLEARANCE + STEP * f64::from(across);
        let x = if anchor == Anchor::End { point.x - distance } else { point.x + distance };
        let position = at(x, point.y + STEP * f64::from(down));
        Self { position, anchor, needs_leader: across != 0 || down != 0 }
    }

    fn area(&self, width: f64) -> Area {
        let Position { x, y } = self.position;
        let left = if self.anchor == Anchor::End { x - width } else { x };
        let top = y - LABEL_HEIGHT / 2.0;
        Area { left, top, right: left + width, bottom: top + LABEL_HEIGHT }
    }
}

pub struct LabelLayout {
    bounds: Area,
    taken: Vec<Area>,
    /// The bottom of the chart, which grows by a line for each label that fits nowhere in it.
    pub height: f64,
}

impl LabelLayout {
    /// Labels will lie within `bounds` and clear of `points`, in a chart of this height.
    pub fn new(bounds: Area, points: impl Iterator<Item = Position>, height: f64) -> Self {
        Self { bounds, taken: points.map(|point| Area::around(point, 6.0)).collect(), height }
    }

    /// Keeps labels off a line. A label that lies on a curve reads as that curve's name.
    pub fn avoid_line(&mut self, from: Position, to: Position) {
        let steps = ((to.x - from.x).hypot(to.y - from.y) / STEP).ceil() as u32;
        for step in 1..steps {
            let share = f64::from(step) / f64::from(steps);
            let on_line = at(from.x + share * (to.x - from.x), from.y + share * (to.y - from.y));
            self.taken.push(Area::around(on_line, 1.0));
        }
    }

    pub fn place(&mut self, label: &str, point: Position) -> Placement {
        let width = text::width(label);
        let is_clear = |placement: &Placement| {
            let area = placement.area(width);
            self.bounds.contains(&area) && !self.taken.iter().any(|taken| taken.overlaps(&area))
        };
        // The nearest places are tried first, in ever wider diamonds around the point.
        let steps = (0..=STEPS).flat_map(|distance| {
            (0..=distance).flat_map(move |down| [(distance - down, -down), (distance - down, down)])
        });
        let mut candidates = steps.flat_map(|(across, down)| {
            [Anchor::Start, Anchor::End]
                .map(|anchor| Placement::beside(point, anchor, across, down))
        });
        let placement = candidates.find(is_clear).unwrap_or_else(|| self.line_below());
        self.taken.push(placement.area(width));
        placement
    }

    fn line_below(&mut self) -> Placement {
        let position = at(self.bounds.right, self.height + LABEL_HEIGHT / 2.0);
        self.height += LABEL_HEIGHT;
        Placement { position, anchor: Anchor::End, needs_leader: true }
    }
}
