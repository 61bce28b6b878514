//! `GET /metrics`, in Prometheus's text format.

use std::{
    collections::BTreeMap,
    fmt::{Display, Write},
    sync::{
        Mutex,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Instant,
};

use axum::{
    extract::{MatchedPath, Request, State},
    http::header::CONTENT_TYPE,
    middleware::Next,
    response::{IntoResponse, Response},
};
use cohortkit_client::Totals;

use crate::{app::Shared, cache::Found, lock};

/// In seconds.
const BUCKETS: [f64; 9] = [0.001, 0.005, 0.01, 0.05, 0.1, 0.5, 1.0, 5.0, 30.0];

#[derive(Default)]
pub struct Metrics {
    routes: Mutex<BTreeMap<String, Route>>,
    anonymous: AtomicU64,
    bad_rows: AtomicU64,
}

impl Metrics {
    /// Counts the events that an acknowledged request had, and that were not stored.
    pub fn count_left_out(&self, anonymous: u64, bad_rows: u64) {
        self.anonymous.fetch_add(anonymous, Relaxed);
        self.bad_rows.fetch_add(bad_rows, Relaxed);
    }
}

#[derive(Default, Clone)]
struct Route {
    statuses: BTreeMap<u16, u64>,
    /// The requests that took no longer than each bucket.
    within: [u64; BUCKETS.len()],
    seconds: f64,
}

pub async fn measure(State(app): Shared, request: Request, next: Next) -> Response {
    // Never the client's own path, of which there is no end.
    let route = request.extensions().get::<MatchedPath>().map_or("other", MatchedPath::as_str);
    let (route, start) = (route.to_owned(), Instant::now());
    let response = next.run(request).await;
    let (seconds, mut routes) = (start.elapsed().as_secs_f64(), lock(&app.metrics.routes));
    let route = routes.entry(route).or_default();
    *route.statuses.entry(response.status().as_u16()).or_default() += 1;
    route.seconds += seconds;
    for (count, bucket) in route.within.iter_mut().zip(BUCKETS) {
        *count += u64::from(seconds <= bucket);
    }
    response
}

pub async fn show(State(app): Shared) -> impl IntoResponse {
    let cache = &app.cache;
    let Totals { written, commits } = app.client.totals();
    let computed = cache.computations.load(Relaxed);
    let anonymous = app.metrics.anonymous.load(Relaxed);
    let bad_rows = app.metrics.bad_rows.load(Relaxed);
    let (entries, bytes) = cache.size();
    let is_up = app.client.health().is_ok();
    let routes = lock(&app.metrics.routes).clone();
    let mut page = Page::default();
    for (name, kind, help, value) in [
        ("store_up", "gauge", "Whether the store answers.", is_up.into()),
        ("events_total", "counter", "Events acknowledged.", written.events),
        ("anonymous_total", "counter", "Events left out for having no user.", anonymous),
        ("bad_rows_total", "counter", "Events left out as unusable.", bad_rows),
        ("other_total", "counter", "Names and values stored as (other).", written.other),
        ("commits_total", "counter", "Groups of batches written.", commits),
        ("computations_total", "counter", "Answers computed, refreshes included.", computed),
        ("cache_entries", "gauge", "Answers in the cache.", entries as u64),
        ("cache_bytes", "gauge", "Their size.", bytes as u64),
    ] {
        page.begin(name, kind, help).put("", value);
    }
    page.begin("cache_lookups_total", "counter", "Questions, by what the cache had.");
    for (found, count) in Found::ALL.iter().zip(&cache.lookups) {
        page.put(&format!(r#"{{found="{}"}}"#, found.name()), count.load(Relaxed));
    }
    page.begin("requests_total", "counter", "Requests answered.");
    for (route, Route { statuses, .. }) in &routes {
        for (status, count) in statuses {
            page.put(&format!(r#"{{route="{route}",status="{status}"}}"#), count);
        }
    }
    page.begin("request_seconds", "histogram", "The time from a request's head to its answer.");
    for (route, Route { statuses, within, seconds }) in &routes {
        let all = statuses.values().sum();
        let buckets = BUCKETS.iter().map(f64::to_string).zip(*within);
        for (bucket, count) in buckets.chain([("+Inf".into(), all)]) {
            page.put(&format!(r#"_bucket{{route="{route}",le="{bucket}"}}"#), count);
        }
        page.put(&format!(r#"_sum{{route="{route}"}}"#), seconds);
        page.put(&format!(r#"_count{{route="{route}"}}"#), all);
    }
    ([(CONTENT_TYPE, "text/plain; version=0.0.4")], page.text)
}

#[derive(Default)]
struct Page {
    text: String,
    name: &'static str,
}

impl Page {
    fn begin(&mut self, name: &'static str, kind: &str, help: &str) -> &mut Self {
        _ = writeln!(self.text, "# HELP cohortkit_{name} {help}\n# TYPE cohortkit_{name} {kind}");
        self.name = name;
        self
    }

    fn put(&mut self, labels: &str, value: impl Display) {
        _ = writeln!(self.text, "cohortkit_{}{labels} {value}", self.name);
    }
}
