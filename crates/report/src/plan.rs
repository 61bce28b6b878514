//! A capacity plan, for people and for programs.

use cohortkit_compare::{
    plan::{Cohorts, Forecast, Plan, Verdict},
    units::{bytes, count, percent},
};
use serde_json::json;

use crate::{
    Table,
    comparison::budgets,
    table::{names_by_reason, wrap},
    verdict::{Choice, Deployment, STORE_URL},
};

const LEGEND: &str = "Store is the memory of all that ingest keeps, with the dictionary. First-seen \
    needs only the memory in its own column, and its error is the share of new users called old when \
    it is full. Rate error is the mean, in points of a retention rate. A bound is the worst error \
    that 95% of hashings stay under: in points for retention, and relative for active users.";

/// Each backend's figures, then the choice for each job. Sentences are wrapped to `width`, if there
/// is one.
pub fn text(plan: &Plan, verdict: &Verdict, width: Option<usize>) -> String {
    let forecasts = &verdict.forecasts;
    let mut text = wrap("", &describe(plan), width) + &wrap("", &budgets(plan.budgets), width);
    text += &format!("\n{}\n{}", table(forecasts).to_text(), wrap("", LEGEND, width));
    let notes = forecasts.iter().filter_map(|it| Some((it.backend.as_str(), it.note.clone()?)));
    for (note, names) in names_by_reason(notes) {
        text += &wrap("", &format!("{names}: {note}."), width);
    }

    let on_redis = forecasts.iter().any(|forecast| forecast.backend.starts_with("redis-"));
    let redis = on_redis.then(|| STORE_URL.into());
    let deployment = Deployment { redis, ..Deployment::default() };
    let mut choices =
        Choice::all(&verdict.recommendations, verdict.all_jobs.as_ref(), plan.budgets, &deployment);
    let presence = verdict.presence.as_ref();
    choices.extend(presence.map(|presence| Choice::bare("Presence".into(), presence, &deployment)));
    text.extend(choices.iter().map(|choice| choice.to_text(width)));
    text
}

fn describe(plan: &Plan) -> String {
    let workload = &plan.workload;
    let known = match plan.known {
        0 => String::new(),
        users => format!(", on top of {} who are known", count(users)),
    };
    let cohorts = match plan.cohorts {
        Cohorts::StartEvent => "an event of signing up",
        Cohorts::Signups => "a table of signups",
        Cohorts::FirstActivity => "first activity",
    };
    format!(
        "Predicted for {} users with {} ids, over {} {}s{known}. Cohorts come from {cohorts}.",
        count(workload.users),
        workload.ids,
        workload.periods,
        workload.unit,
    )
}

fn table(forecasts: &[Forecast]) -> Table {
    let mut table = Table::new([
        "Backend",
        "Store",
        "Dictionary",
        "Rate error",
        "Its bound",
        "Active bound",
        "First-seen",
        "Its error",
    ]);
    let has_shards = forecasts.iter().any(|forecast| forecast.shards.is_some());
    table.header.extend(has_shards.then(|| "Shards".into()));
    for forecast in forecasts {
        let or = |figure: Option<String>, absent: &str| figure.unwrap_or_else(|| absent.into());
        // With one period there is no cell to have an error, and that needs no note.
        let no_rate = if forecast.note.is_some() { "unsupported" } else { "-" };
        let row = table.rows.push_mut(vec![
            forecast.backend.clone(),
            or(forecast.store_bytes.map(bytes), "unsupported"),
            or((forecast.dictionary_bytes > 0).then(|| bytes(forecast.dictionary_bytes)), "none"),
            or(forecast.retention_error.map(percent), no_rate),
            or(forecast.retention_bound.map(percent), "-"),
            or(forecast.active_bound.map(percent), "-"),
            or(forecast.first_seen_bytes.map(bytes), "unsupported"),
            or(forecast.first_seen_error.map(percent), ""),
        ]);
        row.extend(has_shards.then(|| or(forecast.shards.map(count), "")));
    }
    table
}

/// A row for each backend, with [`Forecast`]'s fields as columns.
pub fn csv(verdict: &Verdict) -> String {
    crate::table::csv("", &verdict.forecasts)
}

/// The plan as `definition`, the CSV's `rows`, and the choices as a results file has them.
pub fn json(plan: &Plan, verdict: &Verdict) -> String {
    let workload = &plan.workload;
    let keep = plan.design.keep.iter().map(|(unit, kept)| (unit.to_string(), json!(kept)));
    let definition = json!({
        "users": workload.users,
        "periods": workload.periods,
        "period": workload.unit.to_string(),
        "ids": workload.ids.to_string(),
        "activity": workload.activity,
        "known": plan.known,
        "segments": Vec::from_iter(plan.segments.iter().map(|column| column.values)),
        "keep": serde_json::Map::from_iter(keep),
    });
    let mut recommendations = json!(verdict.recommendations);
    if let Some(presence) = &verdict.presence {
        recommendations["presence"] = json!(presence);
    }
    let document = json!({
        "definition": definition,
        "budgets": plan.budgets,
        "rows": verdict.forecasts,
        "recommendations": recommendations,
        "all_jobs": verdict.all_jobs,
    });
    format!("{document:#}\n")
}
