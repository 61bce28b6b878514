//! What every request shares.

use std::{sync::Arc, thread::available_parallelism};

use axum::extract::State;
use cohortkit_client::Client;
use tokio::sync::Semaphore;

use crate::{
    Config,
    cache::Cache,
    metrics::Metrics,
    reply::{Failure, Reply},
    segment::LastNotice,
};

/// How many bodies of the largest size may be held at once.
const BODIES: usize = 16;

pub type Shared = State<Arc<App>>;

pub struct App {
    pub config: Config,
    pub client: Client,
    pub cache: Arc<Cache>,
    pub metrics: Metrics,
    /// A permit for each byte of a large body that is being read, or whose write has not ended.
    pub body_room: Arc<Semaphore>,
    pub parsers: Pool,
    pub last_batch_notice: LastNotice,
}

impl App {
    pub fn new(config: Config, client: Client) -> Arc<Self> {
        let room = config.max_body.saturating_mul(BODIES).min(Semaphore::MAX_PERMITS);
        Arc::new(Self {
            cache: Arc::new(Cache::new(config.cache_bytes, config.refresh)),
            metrics: Metrics::default(),
            body_room: Arc::new(Semaphore::new(room)),
            parsers: Pool::new(available_parallelism().map_or(1, usize::from)),
            last_batch_notice: LastNotice::default(),
            config,
            client,
        })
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
        let work = move || {
            let _turn = turn;
            work()
        };
        tokio::task::spawn_blocking(work).await.map_err(Failure::internal)?
    }
}
