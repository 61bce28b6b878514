//! Where each request goes, and the OpenAPI document that says so.

use std::{fmt::Debug, sync::Arc};

use axum::{
    Router,
    extract::State,
    http::{StatusCode, header::CONTENT_TYPE},
    middleware::from_fn_with_state,
    routing::get,
};
use cohortkit_flags::{self as flags, Asks};
use cohortkit_report::questions::Reportable;
use serde::Serialize;
use serde_json::Value;
use utoipa::{
    ToSchema,
    openapi::{
        Components, Info, OpenApi, Paths,
        security::{Http, HttpAuthScheme, SecurityScheme},
    },
};

use crate::{
    app::{App, Shared},
    cost::Costed,
    dashboard, events, guard, metrics,
    questions::{self, Asking},
    reply::{Failure, JSON, Json},
    route::{Access, Route, TOKEN_SCHEME},
    segment, users,
};

/// Events, each an object with a user and a time, in fields of any name.
#[derive(Serialize, ToSchema)]
#[schema(value_type = Vec<Object>)]
struct Posted(Value);

/// What the command of the same name prints with `--format json`.
#[derive(Serialize, ToSchema)]
#[schema(value_type = Object)]
struct Answer(Value);

fn routes() -> Vec<Route> {
    vec![
        Route::post("/api/events", events::post)
            .named("events", "Store events: an object, a list of them, or one to a line")
            .query::<events::Reading>()
            .takes::<Posted>()
            .gives::<events::Stored>(),
        Route::post("/v1/batch", segment::post)
            .access(Access::WriteWithKey)
            .named("batch", "Store a batch from one of Segment's server-side SDKs")
            .takes::<segment::Batch>()
            .gives::<segment::Outcome>(),
        Route::post("/api/first-seen", users::first_seen)
            .named("first_seen", "Mark users as seen, and say which were new")
            .takes::<users::Rows>()
            .gives::<users::AreNew>(),
        Route::post("/api/forget", users::forget)
            .named("forget", "Erase users from the store")
            .takes::<users::Users>()
            .gives::<users::Forgotten>(),
        Route::post("/api/heartbeat", users::heartbeat)
            .named("heartbeat", "Note that users are online")
            .takes::<users::Users>()
            .gives::<users::Done>(),
        Route::post("/api/sign-out", users::sign_out)
            .named("sign_out", "Take users offline")
            .takes::<users::Users>()
            .gives::<users::Done>(),
        Route::post("/api/online", users::are_online)
            .access(Access::Read)
            .named("are_online", "Say which of some users are online")
            .takes::<users::Users>()
            .gives::<users::AreOnline>(),
        Route::get("/api/online", users::count_online)
            .named("count_online", "Count the users who are online")
            .gives::<users::OnlineCount>(),
        Route::get("/api/store", questions::describe)
            .named("store", "Describe what there is to ask about")
            .gives::<questions::Description>(),
        question::<flags::Retention>("/api/retention")
            .named("retention", "Count how many of each cohort came back"),
        question::<flags::Active>("/api/active").named("active", "Count active users"),
        question::<flags::Lifecycle>("/api/lifecycle")
            .named("lifecycle", "Count new, returning, resurrected and dormant users"),
        question::<flags::Funnel>("/api/funnel")
            .named("funnel", "Count the users who did several events in turn"),
        question::<flags::Ab>("/api/ab").named("ab", "Compare the retention of variants"),
        Route::get("/metrics", metrics::show)
            .named("metrics", "Give metrics for Prometheus")
            .gives_text("text/plain"),
        Route::get("/health", health)
            .access(Access::Open)
            .named("health", "Say whether the store answers: 200 or 503")
            .gives::<Health>(),
    ]
}

fn question<F>(path: &'static str) -> Route
where
    F: Asks<Question: Reportable + Costed + Debug + Send + Sync + 'static> + Send + 'static,
{
    Route::get(path, questions::ask::<F>)
        .query::<Asking<F>>()
        .gives::<Answer>()
        .gives_text("text/csv")
        .gives_text("text/html")
}

pub fn router(app: &Arc<App>) -> Router {
    let mut router = dashboard::routes();
    let mut paths = Paths::new();
    for route in routes() {
        let path = route.path;
        let method = route.method.clone();
        let (handler, operation) = route.finish(app);
        router = router.route(path, handler);
        paths.add_path_operation(path, vec![method], operation);
    }
    let document = Json(document(paths)).to_bytes().map(|json| ([(CONTENT_TYPE, JSON)], json));
    router
        .route("/openapi.json", get(async move || document))
        .fallback(async || Failure::new(StatusCode::NOT_FOUND, "there is no such path"))
        .method_not_allowed_fallback(async || {
            Failure::new(StatusCode::METHOD_NOT_ALLOWED, "this path takes another method")
        })
        .layer(from_fn_with_state(app.clone(), guard::every_request))
        .layer(from_fn_with_state(app.clone(), metrics::measure))
        .with_state(app.clone())
}

fn document(paths: Paths) -> OpenApi {
    let mut components = Components::new();
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    components.add_security_scheme(TOKEN_SCHEME, bearer);
    let mut document = OpenApi::new(Info::new("cohortkit", env!("CARGO_PKG_VERSION")), paths);
    document.components = Some(components);
    document
}

#[derive(Serialize, ToSchema)]
struct Health {
    /// `ok` or `unavailable`.
    status: &'static str,
}

/// The health check needs no token, so it gives no cause.
async fn health(State(app): Shared) -> (StatusCode, Json<Health>) {
    match app.client.health() {
        Ok(()) => (StatusCode::OK, Json(Health { status: "ok" })),
        Err(_) => (StatusCode::SERVICE_UNAVAILABLE, Json(Health { status: "unavailable" })),
    }
}
