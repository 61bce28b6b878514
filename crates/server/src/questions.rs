//! `GET /api/retention` and the other questions, and `GET /api/store`.

use std::{collections::BTreeMap, fmt::Debug, sync::Arc};

use axum::{
    extract::State,
    http::{HeaderMap, header},
    response::{IntoResponse, Response},
};
use cohortkit_analytics::{Catalog, Date, Question};
use cohortkit_core::{Error, Store, Unit};
use cohortkit_flags::Asks;
use cohortkit_report::questions::Reportable;
use serde::Serialize;
use utoipa::ToSchema;

use crate::{
    app::{App, Shared},
    cost::{self, Costed},
    query::Flags,
    reply::{Failure, JSON, Json, Reply},
};

#[derive(clap::Args)]
pub struct Asking<F: Asks> {
    #[command(flatten)]
    flags: F,
    /// The last day to include, taken as finished
    #[arg(long)]
    as_of: Option<Date>,
    /// The answer's format
    #[arg(long, value_enum, default_value_t = Format::Json)]
    format: Format,
}

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
enum Format {
    Json,
    Csv,
    Html,
}

pub async fn ask<F>(
    State(app): Shared,
    headers: HeaderMap,
    Flags(Asking { flags, as_of, format }): Flags<Asking<F>>,
) -> Reply<Response>
where
    F: Asks<Question: Reportable + Costed + Debug + Send + Sync + 'static>,
{
    let (unit, question) = flags.question();
    app.client.definition().check(&question.needs()?)?;
    // The parsed question, so that two spellings of it are one entry.
    let key = format!("{question:?} {unit} {as_of:?} {format:?}");
    let kind = match format {
        Format::Json => JSON,
        Format::Csv => "text/csv; charset=utf-8",
        Format::Html => "text/html; charset=utf-8",
    };
    cached(&app, &headers, key, kind, move |app| {
        let (archive, needs) = (app.client.archive()?, question.needs()?);
        needs.check(archive.store.capabilities())?;
        let catalog = archive.catalog(unit, as_of)?;
        let (cells, limit) =
            (cost::cells(&question, needs.scope(), &catalog), app.config.max_cells);
        if cells > limit as f64 {
            return Err(Failure::invalid(format!(
                "this would cost {cells:.0} cells, and the limit is {limit} (--max-cells): \
                 ask for a longer period, fewer segments, or fewer dates with from and to"
            )));
        }
        let answer = question.ask(&archive.store, &catalog)?;
        let (report, mut body) = (question.report(&catalog, &answer), Vec::new());
        match format {
            Format::Json => report.write_json(&mut body).map_err(Failure::internal)?,
            Format::Csv => report.write_csv(&mut body).map_err(Failure::internal)?,
            Format::Html => body = report.html_fragment().into(),
        }
        Ok(body)
    })
    .await
}

/// What there is to ask about.
#[derive(Serialize, ToSchema)]
pub struct Description {
    backend: String,
    zone: String,
    week_start: String,
    /// The lengths of period that the store keeps.
    periods: Vec<String>,
    first_day: Option<String>,
    last_day: Option<String>,
    /// The names of its events.
    events: Vec<String>,
    /// Each segment column, with its values.
    segments: BTreeMap<String, Vec<String>>,
    /// Why any days are missing, partial or not shown.
    notes: Vec<String>,
    read_only: bool,
    /// The age at which a cached answer is computed again.
    refresh_seconds: f64,
}

pub async fn describe(State(app): Shared, headers: HeaderMap) -> Reply<Response> {
    cached(&app, &headers, "store".into(), JSON, |app| {
        let archive = app.client.archive()?;
        let definition = archive.definition();
        let unit =
            if definition.units.contains(&Unit::Day) { Unit::Day } else { definition.units[0] };
        let catalog = match archive.catalog(unit, None) {
            Err(Error::Invalid(_)) => None,
            catalog => Some(catalog?),
        };
        let first_day = |Catalog { calendar, timeline, .. }: &Catalog| {
            calendar.date(calendar.start(timeline.period(0))).to_string()
        };
        let values = |column: &String| {
            let values = catalog.iter().flat_map(|catalog| catalog.values(column));
            (column.clone(), values.map(Into::into).collect())
        };
        let description = Description {
            backend: archive.store.structure().backend.clone(),
            zone: definition.zone.clone(),
            week_start: definition.week_start.to_string(),
            periods: definition.units.iter().map(Unit::to_string).collect(),
            first_day: catalog.as_ref().map(first_day),
            last_day: catalog.as_ref().map(|catalog| catalog.as_of.to_string()),
            events: catalog.iter().flat_map(Catalog::events).map(Into::into).collect(),
            segments: definition.segments.iter().map(values).collect(),
            notes: app.client.notes(&archive)?,
            read_only: app.config.read_only,
            refresh_seconds: app.config.refresh.as_secs_f64(),
        };
        Json(description).to_bytes()
    })
    .await
}

async fn cached(
    app: &Arc<App>,
    headers: &HeaderMap,
    key: String,
    kind: &'static str,
    compute: impl Fn(&App) -> Reply<Vec<u8>> + Send + Sync + 'static,
) -> Reply<Response> {
    let wishes = headers.get(header::CACHE_CONTROL).and_then(|value| value.to_str().ok());
    let must_be_fresh = wishes.is_some_and(|wishes| wishes.contains("no-cache"));
    // The cache is the app's, and must not keep it alive.
    let weak = Arc::downgrade(app);
    let compute = move || compute(&*weak.upgrade().ok_or(Failure::unavailable("it is stopping"))?);
    let (answer, found) = app.cache.get(key, must_be_fresh, compute).await?;
    let age = answer.begun.elapsed().as_secs().to_string();
    let headers = [("content-type", kind), ("age", &age), ("cohortkit-cache", found.name())];
    Ok((headers, answer.body).into_response())
}
