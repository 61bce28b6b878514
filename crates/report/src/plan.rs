//! A capacity plan, for people and for programs.

use cohortkit_compare::{
    plan::{Forecast, Plan},
    units::{bytes, count, percent},
};
use serde_json::json;

use crate::Table;

/// A table, with what its figures mean.
pub fn text(plan: &Plan, forecasts: &[Forecast]) -> String {
    let mut table = Table::new([
        "Backend",
        "Memory",
        "Dictionary",
        "Rate error",
        "Worst cell",
        "Count error",
        "First-seen",
        "Its error",
    ]);
    let has_shards = forecasts.iter().any(|forecast| forecast.shards.is_some());
    table.header.extend(has_shards.then(|| "Shards".into()));
    for forecast in forecasts {
        let or = |figure: Option<String>, absent: &str| figure.unwrap_or_else(|| absent.into());
        let row = table.rows.push_mut(vec![
            forecast.backend.clone(),
            bytes(forecast.bytes),
            or((forecast.dictionary_bytes > 0).then(|| bytes(forecast.dictionary_bytes)), "none"),
            or(forecast.retention_error.map(percent), "-"),
            or(forecast.retention_worst.map(percent), "-"),
            percent(forecast.active_error),
            or(forecast.first_seen_bytes.map(bytes), "unsupported"),
            or(forecast.first_seen_error.map(percent), ""),
        ]);
        row.extend(has_shards.then(|| or(forecast.shards.map(count), "")));
    }
    let workload = &plan.workload;
    let notes = forecasts.iter().filter_map(|forecast| {
        Some(format!("{} {}.\n", forecast.backend, forecast.note.as_ref()?))
    });
    format!(
        "Predicted for {} users with {} ids, over {} {}s\n\n{}\n\
         Memory is every set, with the dictionary. First-seen needs only the memory in its own column.\n\
         Rate error is the mean, in points of a retention rate; count error is relative, for a period.\n{}",
        count(workload.users),
        workload.ids,
        workload.periods,
        workload.unit,
        table.to_text(),
        String::from_iter(notes),
    )
}

/// A row for each backend, with [`Forecast`]'s fields as columns.
pub fn csv(forecasts: &[Forecast]) -> String {
    crate::table::csv("", forecasts)
}

/// The plan as `definition`, and the CSV's `rows`.
pub fn json(plan: &Plan, forecasts: &[Forecast]) -> String {
    let workload = &plan.workload;
    let definition = json!({
        "users": workload.users,
        "periods": workload.periods,
        "period": workload.unit.to_string(),
        "ids": workload.ids.to_string(),
        "activity": workload.activity,
        "segments": plan.segments,
        "keep": serde_json::Map::from_iter(plan.keep.iter().map(|(unit, kept)| (unit.to_string(), json!(kept)))),
    });
    format!("{:#}\n", json!({"definition": definition, "rows": forecasts}))
}
