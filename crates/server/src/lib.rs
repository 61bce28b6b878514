#![doc = include_str!("../README.md")]

mod app;
mod body;
mod cache;
mod connections;
mod cost;
mod dashboard;
mod events;
mod guard;
mod metrics;
mod query;
mod questions;
mod reply;
mod route;
mod routes;
mod segment;
mod users;

use std::{
    net::{Ipv4Addr, SocketAddr, TcpListener},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, SystemTime},
};

use app::App;
use cohortkit_backends::Place;
use cohortkit_client::Builder;
use cohortkit_core::{Error, Result};
use cohortkit_live::Presence;
use tokio::sync::Notify;

/// How to serve a store.
#[derive(Clone)]
pub struct Config {
    /// Where to listen. By default, port 8080 of loopback.
    pub address: SocketAddr,
    /// What clients must send as `Authorization: Bearer`. Any address but loopback needs one.
    pub token: Option<String>,
    /// Whether to refuse every write.
    pub read_only: bool,
    /// How long a user stays online after a heartbeat.
    pub presence_timeout: Duration,
    /// The longest wait for a request's head, and again for its body.
    pub client_timeout: Duration,
    /// The age at which a cached answer is computed again.
    pub refresh: Duration,
    /// The most memory for cached answers.
    pub cache_bytes: usize,
    /// The most bytes in a request's body, up to 1 GiB.
    pub max_body: usize,
    /// The most that a question may cost, in cells of a matrix.
    pub max_cells: u64,
    /// Takes what the operator should know, such as that the store has gone or come back.
    pub notice: fn(&str),
    /// Where the present time comes from. By default, the system's clock.
    pub clock: fn() -> SystemTime,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            address: (Ipv4Addr::LOCALHOST, 8080).into(),
            token: None,
            read_only: false,
            presence_timeout: Duration::from_secs(60),
            client_timeout: Duration::from_secs(30),
            refresh: Duration::from_secs(5),
            cache_bytes: 128 << 20,
            max_body: 8 << 20,
            max_cells: 1_000_000,
            notice: |_| (),
            clock: SystemTime::now,
        }
    }
}

impl Config {
    fn check(&self) -> Result<()> {
        Presence::in_memory(self.presence_timeout)?;
        let is_sane = |time| (Duration::from_millis(10)..=Duration::from_hours(24)).contains(time);
        Err(Error::Invalid(match &self.token {
            None if !self.address.ip().to_canonical().is_loopback() => format!(
                "other machines can reach {}, so it needs a token (--token-file)",
                self.address
            ),
            Some(token) if token.is_empty() || !token.bytes().all(|it| it.is_ascii_graphic()) => {
                "a token is one or more ASCII letters, digits or signs, with no spaces".into()
            }
            _ if !(1..=1 << 30).contains(&self.max_body) => {
                "the largest body (--max-body) is from 1 byte to 1 GiB".into()
            }
            _ if ![self.refresh, self.client_timeout].iter().all(is_sane) => {
                "--refresh and --client-timeout are from 10 ms to a day".into()
            }
            _ => return Ok(()),
        }))
    }
}

/// A server that has its address, and answers once it is [run](Self::run).
pub struct Server {
    config: Config,
    listener: TcpListener,
    stop: Arc<Notify>,
}

impl Server {
    /// Fails if the address is taken, or the configuration is unsafe or out of range.
    pub fn bind(config: Config) -> Result<Self> {
        config.check()?;
        let bind = || {
            let listener = TcpListener::bind(config.address)?;
            listener.set_nonblocking(true)?;
            listener.local_addr().map(|address| (listener, address))
        };
        let (listener, address) = bind().map_err(|cause| {
            Error::Invalid(format!("cannot listen on {} (--listen): {cause}", config.address))
        })?;
        Ok(Self { config: Config { address, ..config }, listener, stop: Arc::default() })
    }

    /// Where it listens, with the port that the system chose if it was given 0.
    pub fn address(&self) -> SocketAddr {
        self.config.address
    }

    /// A function that makes [`run`](Self::run) finish the requests that it has begun, and return.
    pub fn stopper(&self) -> impl Fn() + Send + Sync + use<> {
        let stop = self.stop.clone();
        move || stop.notify_one()
    }

    /// Serves the archive in a place until it is stopped. Each call of `connect` must give that
    /// place with connections of its own, so that a broken read cannot pass for a broken write.
    pub fn run(self, connect: impl Fn() -> Result<Place> + Send + Sync + 'static) -> Result<()> {
        let failed = |cause| Error::Storage(format!("cannot start the server: {cause}"));
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(failed)?;
        let client = Builder::connecting(connect)
            .always_on(true)
            .read_only(self.config.read_only)
            .presence_timeout(self.config.presence_timeout)
            // The room for bodies holds writers back first.
            .queue(usize::MAX)
            .clock(self.config.clock)
            .on_notice(self.config.notice)
            .open()?;
        let app = App::new(self.config, client);
        let served = runtime.block_on(async {
            tokio::spawn(app.cache.clone().keep_fresh());
            let listener = tokio::net::TcpListener::from_std(self.listener)?;
            let router = routes::router(&app);
            connections::serve(listener, router, app.config.client_timeout, &self.stop).await;
            Ok(())
        });
        // Whatever is still being computed has nobody to go to.
        runtime.shutdown_background();
        served.map_err(failed)
    }
}

/// No lock here guards anything that a panic could leave half changed.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
