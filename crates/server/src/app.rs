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
use cohortkit_archive::{Archive, Definition, LogColumns};
use cohortkit_backends::Place;
use cohortkit_core::{Error, Result, Sample, Store};
use cohortkit_durable::Structure;
use cohortkit_flags as flags;
use cohortkit_live::Presence;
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
    writer::{Jobs, Writer},
};

/// How many bodies of the largest size may be held at once.
const BODIES: usize = 16;

/// Requests about presence that may wait on Redis at once.
const PRESENCE_CALLS: usize = 8;

pub type Connect = Box<dyn Fn() -> Result<Place> + Send + Sync>;
pub type Shared = State<Arc<App>>;

pub struct App {
    pub config: Config,
    pub connect: Connect,
    pub structure: Structure,
    pub definition: Definition,
    /// The columns that the store's logs were read from, when the server started.
    pub columns: Option<LogColumns>,
    /// The sample of users that the store keeps, if it has one.
    pub sample: Option<Sample>,
    pub writer: Writer,
    pub cache: Arc<Cache>,
    pub presence: Presence,
    pub is_on_redis: bool,
    pub metrics: Metrics,
    /// A permit for each byte of a body that is being read, or whose write has not ended.
    pub body_room: Arc<Semaphore>,
    pub parsers: Pool,
    pub presence_calls: Pool,
}

impl App {
    pub fn new(config: Config, connect: Connect) -> Result<(Arc<Self>, Jobs)> {
        let (place, (writer, jobs)) = (connect()?, Writer::new());
        let archive = open(&place)?;
        let presence = match &place {
            Place::Redis(redis) => Presence::on_redis(redis, config.presence_timeout),
            Place::File(_) => Presence::in_memory(config.presence_timeout),
        }?;
        let room = config.max_body.saturating_mul(BODIES).min(Semaphore::MAX_PERMITS);
        let app = Self {
            structure: archive.store.structure().clone(),
            definition: archive.definition().clone(),
            columns: archive.columns()?,
            sample: archive.store.capabilities().sample(),
            cache: Arc::new(Cache::new(config.cache_bytes, config.refresh)),
            metrics: Metrics::default(),
            is_on_redis: matches!(place, Place::Redis(_)),
            body_room: Arc::new(Semaphore::new(room)),
            parsers: Pool::new(available_parallelism().map_or(1, usize::from)),
            presence_calls: Pool::new(PRESENCE_CALLS),
            config,
            connect,
            writer,
            presence,
        };
        Ok((Arc::new(app), jobs))
    }

    /// The archive as it is now, to read. Nothing is kept between calls that an outage could spoil.
    pub fn archive(&self) -> Result<Archive> {
        open(&(self.connect)()?)
    }

    pub fn router(self: &Arc<Self>) -> Router {
        let writes = Router::new()
            .route("/api/events", post(events::post))
            .route("/api/first-seen", post(users::first_seen))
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

fn open(place: &Place) -> Result<Archive> {
    let archive = place.open()?.map(Archive::open).transpose()?.flatten();
    archive.ok_or_else(|| Error::Storage(format!("there is no store at {}", place.describe())))
}

/// It needs no token, so it gives no cause.
async fn health(State(app): Shared) -> Response {
    match app.writer.health() {
        Ok(()) => Json(json!({"status": "ok"})).into_response(),
        Err(failure) => (failure.status, Json(json!({"status": "unavailable"}))).into_response(),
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
