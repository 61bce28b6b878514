//! Accepts connections, and sees that none stays for ever or keeps another client out.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use axum::{Router, extract::Request};
use hyper::{
    body::Incoming,
    server::conn::http1,
    service::{Service, service_fn},
};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tokio::{
    net::{TcpListener, TcpStream},
    select,
    sync::{Notify, watch},
    task::{self, AbortHandle, JoinSet},
    time::{sleep, timeout},
};

use crate::lock;

/// Past this many, a new connection takes the place of the one whose client has been silent for
/// longest. If all are being answered, further ones wait in the system's queue.
const MAX_CONNECTIONS: usize = 512;

/// A client that has been silent for less than this is taken to be in the middle of sending.
const SHORTEST_SILENCE: Duration = Duration::from_millis(250);

/// The wait before trying again to accept a connection, or to make way for one.
const PAUSE: Duration = Duration::from_millis(20);

const MAX_HEAD_BYTES: usize = 32 << 10;

/// After this long a connection takes no further request, and twice that is the end of it, even if
/// its client has stopped reading.
const LIFE: Duration = Duration::from_secs(300);

/// How long the requests in hand have to finish, once the server is stopped.
const GRACE: Duration = Duration::from_secs(10);

/// Since when a connection has been waiting for its client, unless the server is at work for it.
#[derive(Clone, Default)]
pub struct ClientWait(Arc<Mutex<Option<Instant>>>);

impl ClientWait {
    /// Notes that it is the client's turn, unless it already was.
    pub fn begin(&self) {
        lock(&self.0).get_or_insert_with(Instant::now);
    }

    /// Notes that the client has sent something.
    pub fn end(&self) {
        *lock(&self.0) = None;
    }

    fn since(&self) -> Option<Instant> {
        *lock(&self.0)
    }
}

/// The open connections, by the ids of their tasks.
type Open = HashMap<task::Id, (AbortHandle, ClientWait)>;

pub async fn serve(listener: TcpListener, router: Router, patience: Duration, stop: &Notify) {
    let mut tasks = JoinSet::new();
    let mut open = Open::new();
    let stopping = watch::Sender::new(());
    loop {
        if open.len() > MAX_CONNECTIONS {
            close_most_silent(&mut open);
        }
        let is_full = open.len() > MAX_CONNECTIONS;
        select! {
            () = stop.notified() => break,
            Some(ended) = tasks.join_next_with_id() => {
                open.remove(&ended.map_or_else(|error| error.id(), |(id, ())| id));
            }
            () = sleep(PAUSE), if is_full => {}
            accepted = listener.accept(), if !is_full => match accepted {
                Ok((stream, _)) => {
                    let wait = ClientWait::default();
                    let stopping = stopping.subscribe();
                    let connection = converse(stream, router.clone(), wait.clone(), patience, stopping);
                    let task = tasks.spawn(connection);
                    open.insert(task.id(), (task, wait));
                }
                // Most likely there are no file descriptors until another connection ends.
                Err(_) => {
                    close_most_silent(&mut open);
                    sleep(PAUSE).await;
                }
            },
        }
    }
    drop(listener);
    drop(stopping);
    _ = timeout(GRACE, async { while tasks.join_next().await.is_some() {} }).await;
}

/// Closes the connection whose client has been silent for longest, if any has been.
fn close_most_silent(open: &mut Open) {
    let waiting = open.iter().filter_map(|(&id, (_, wait))| Some((wait.since()?, id)));
    if let Some((since, id)) = waiting.min_by_key(|&(since, _)| since)
        && since.elapsed() >= SHORTEST_SILENCE
        && let Some((task, _)) = open.remove(&id)
    {
        task.abort();
    }
}

async fn converse(
    stream: TcpStream,
    router: Router,
    client_wait: ClientWait,
    patience: Duration,
    mut stopping: watch::Receiver<()>,
) {
    _ = stream.set_nodelay(true);
    client_wait.begin();
    let router = TowerToHyperService::new(router);
    let service = service_fn(move |mut request: Request<Incoming>| {
        let client_wait = client_wait.clone();
        client_wait.end();
        request.extensions_mut().insert(client_wait.clone());
        let answering = router.call(request);
        async move {
            let response = answering.await;
            client_wait.begin();
            response
        }
    });
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(patience)
        .max_buf_size(MAX_HEAD_BYTES)
        .serve_connection(TokioIo::new(stream), service);
    let mut connection = std::pin::pin!(connection);
    select! {
        _ = &mut connection => return,
        _ = timeout(LIFE, stopping.changed()) => connection.as_mut().graceful_shutdown(),
    }
    _ = timeout(LIFE, connection).await;
}
