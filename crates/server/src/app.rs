//! What every request shares, and where each one goes.

use std::{sync::Arc, thread::available_parallelism};

use axum::{
    Router,
    extract::State,
    http::StatusCode,
    middleware::from_fn_with_state,
    response::{IntoResponse, Response},
    routing::{get, post},
};
use cohortkit_client::Client;
use cohortkit_flags as flags;
use serde_json::json;
use tokio::sync::Semaphore;

use crate::{
    Config,
    cache::Cache,
    dashboard, events, guard,
    metrics::{self, Metrics},
    questions::{self, ask},
    reply::{Failure, Json, Reply},
    users,
};

/// How many bodies of the largest size may be held at once.
const BODIES: usize = 16;

pub type Shared = State<Arc<App>>;

pub struct App {
    pub config: Config,
    pub client: Client,
    pub cache: Arc<Cache>,
    pub metrics: Metrics,
    /// A permit for each byte of a body that is being read, or whose write has not ended.
    pub body_room: Arc<Semaphore>,
    pub parsers: Pool,
}

impl App {
    pub fn new(config: Config, client: Client) -> Arc<Self> {
        let room = config.max_body.saturating_mul(BODIES).min(Semaphore::MAX_PERMITS);
        Arc::new(Self {
            cache: Arc::new(Cache::new(config.cache_bytes, config.refresh)),
            metrics: Metrics::default(),
            body_room: Arc::new(Semaphore::new(room)),
            parsers: Pool::new(available_parallelism().map_or(1, usize::from)),
            config,
            client,
        })
    }

    pub fn router(self: &Arc<Self>) -> Router {
        let writes = Router::new()
            .route("/api/events", post(events::post))
            .route("/api/first-seen", post(users::first_seen))
            .route("/api/forget", post(users::forget))
            .route("/api/heartbeat", post(users::heartbeat))
            .route("/api/sign-out", post(users::sign_out))
            .route_layer(from_fn_with_state(self.clone(), guard::writable));
        let private = writes
            .route("/api/online", get(users::count_online).post(users::are_online))
            .route("/api/store", get(questions::describe))
            .route("/api/retention", get(ask::<flags::Retention>))
            .route("/api/active", get(ask::<flags::Active>))
            .route("/api/lifecycle", get(ask::<flags::Lifecycle>))
            .route("/api/funnel", get(ask::<flags::Funnel>))
            .route("/api/ab", get(ask::<flags::Ab>))
            .route("/metrics", get(metrics::show))
            .route_layer(from_fn_with_state(self.clone(), guard::token));
        private
            .route("/health", get(health))
            .merge(dashboard::routes())
            .fallback(async || Failure::new(StatusCode::NOT_FOUND, "there is no such path"))
            .method_not_allowed_fallback(async || {
                Failure::new(StatusCode::METHOD_NOT_ALLOWED, "this path takes another method")
            })
            .layer(from_fn_with_state(self.clone(), guard::every_request))
            .layer(from_fn_with_state(self.clone(), metrics::measure))
            .with_state(self.clone())
    }
}

/// It needs no token, so it gives no cause.
async fn health(State(app): Shared) -> Response {
    let unavailable = Json(json!({"status": "unavailable"}));
    match app.client.health() {
        Ok(()) => Json(json!({"status": "ok"})).into_response(),
        Err(_) => (StatusCode::SERVICE_UNAVAILABLE, unavailable).into_response(),
    }
}

/// Runs blocking work on a bounded number of threads.
pub struct Pool(Arc<Semaphore>);

impl Pool {
    pub fn new(threads: usize) -> Self {
        Self(Arc::new(Semaphore::new(threads)))
    }

    /// Work that has begun keeps its turn until it ends, even if its caller gives up.
    pub async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Reply<T> + Send + 'static,
    ) -> Reply<T> {
        let turn = self.0.clone().acquire_owned().await.map_err(Failure::internal)?;
        let work = move || (work(), turn).0;
        tokio::task::spawn_blocking(work).await.map_err(Failure::internal)?
    }
}
