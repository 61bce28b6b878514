//! A map of a retention matrix that is too large for a table, with neighbouring cells pooled.

use cohortkit_analytics::{Catalog, Cell, CohortRow, Offset, State};
use cohortkit_core::Estimate;

use super::charts::Chart;
use crate::chart::{Heading, Shading, TileMap};

/// The most tiles along a side.
const MAX_TILES: usize = 53;

/// The map, unless no cell is complete.
pub fn chart(catalog: &Catalog, cohorts: &[CohortRow], offsets: &[Offset]) -> Option<Chart> {
    // Offset 0 is usually everyone, which would lift its tiles and leave the rest all one shade.
    let skipped = usize::from(offsets.first() == Some(&Offset::from(0)));
    let offsets = &offsets[skipped..];
    let down = cohorts.len().div_ceil(MAX_TILES).max(1);
    let across = offsets.len().div_ceil(MAX_TILES).max(1);

    let row_heading = |group: &[CohortRow]| {
        let label = |cohort: &CohortRow| catalog.calendar.label(cohort.period);
        Heading::spanning(label(&group[0]), &label(&group[group.len() - 1]))
    };
    let column_heading = |group: &[Offset]| {
        Heading::spanning(format!("+{}", group[0]), &format!("+{}", group[group.len() - 1]))
    };
    let tiles = |group: &[CohortRow]| {
        let mut pools = vec![Pool::default(); offsets.len().div_ceil(across)];
        for cohort in group {
            for (position, cell) in cohort.cells().skip(skipped).enumerate() {
                pools[position / across].add(cohort, cell);
            }
        }
        pools.into_iter().map(Pool::rate).collect()
    };
    let map = TileMap {
        rows: cohorts.chunks(down).map(row_heading).collect(),
        columns: offsets.chunks(across).map(column_heading).collect(),
        tiles: cohorts.chunks(down).map(tiles).collect(),
    };

    let widest = map.figures().map(|rate| rate.high - rate.low).reduce(f64::max)?;
    let shading = Shading::of_rates(&map);
    let mut notes = vec![format!(
        "A tile pools up to {down} × {across} complete cells, and is labelled with its first. Its \
         colour is for a rate up to the one in the legend."
    )];
    if widest > 0.0 {
        let points = (widest * 100.0).ceil();
        notes.push(format!("These are estimates, with intervals up to {points} points wide."));
    }
    if map.figures().any(|rate| shading.is_uncertain(rate)) {
        notes.push("A hatched tile's interval is wider than one shade.".into());
    }
    let caption =
        format!("Every cohort, and every offset{}", if skipped > 0 { " after 0" } else { "" });
    Some(Chart { svg: map.to_svg(shading, &caption), legend: shading.legend(), caption, notes })
}

/// The sums behind one tile.
///
/// Every complete cell counts, however wide its interval: the narrow ones are those near 0% or 100%,
/// so choosing among cells would bias the rate. Cells share users and sketches, so their intervals
/// are added end to end.
#[derive(Clone, Copy, Default)]
struct Pool {
    retained: f64,
    low: f64,
    high: f64,
    size: f64,
}

impl Pool {
    fn add(&mut self, cohort: &CohortRow, cell: Cell) {
        if let (State::Complete, Some(rate), Some(size)) = (cell.state, cell.rate(), cohort.size) {
            self.retained += rate.value * size.value;
            self.low += rate.low * size.value;
            self.high += rate.high * size.value;
            self.size += size.value;
        }
    }

    fn rate(self) -> Option<Estimate> {
        let Self { retained, low, high, size } = self;
        (size > 0.0).then(|| Estimate::new(retained / size, low / size, high / size))
    }
}
