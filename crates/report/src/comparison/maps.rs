//! Maps of the exact retention rates, and of each backend's errors in them.

use cohortkit_compare::{
    HeatMap, Results,
    units::{bytes, percent},
};
use cohortkit_core::Estimate;

use crate::chart::{Heading, Shading, TileMap};

pub struct Map {
    pub title: String,
    pub detail: String,
    pub svg: String,
}

/// The shading of the map of exact rates.
pub fn rate_shading(results: &Results) -> Shading {
    Shading::of_rates(&tile_map(&results.exact_retention))
}

/// The exact matrix, then the errors of each backend that has any.
pub fn all(results: &Results) -> Vec<Map> {
    if results.exact_retention.rows.is_empty() {
        return Vec::new();
    }
    let exact = Map {
        title: "Exact".into(),
        detail: "retention rate".into(),
        svg: tile_map(&results.exact_retention)
            .to_svg(rate_shading(results), "Exact retention rates"),
    };
    let errors = results.backends.iter().filter_map(|backend| {
        let measured = backend.operations.retention.ok()?;
        let map = tile_map(measured.error_map.as_ref()?);
        Some(Map {
            title: backend.name.clone(),
            detail: format!("{}, worst {}", bytes(measured.bytes), percent(measured.error?.max)),
            svg: map.to_svg(Shading::Errors, &format!("Errors of {}", backend.name)),
        })
    });
    [exact].into_iter().chain(errors).collect()
}

fn tile_map(map: &HeatMap) -> TileMap {
    let step = map.step;
    let row = |first: &String| Heading {
        first: first.clone(),
        covers: if step == 1 { first.clone() } else { format!("Cohorts from {first},") },
    };
    let column = |index: usize| {
        Heading::spanning(format!("+{}", index * step + 1), &format!("+{}", (index + 1) * step))
    };
    // An error may be negative, which `Estimate::new` would not keep.
    let tile =
        |figure: &Option<f64>| figure.map(|value| Estimate { value, low: value, high: value });
    let columns = map.rows.iter().map(Vec::len).max().unwrap_or(0);
    TileMap {
        rows: map.cohorts.iter().map(row).collect(),
        columns: (0..columns).map(column).collect(),
        tiles: map.rows.iter().map(|row| row.iter().map(tile).collect()).collect(),
    }
}
