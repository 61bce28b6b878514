//! Accepts connections, and sees that none stays for ever.

use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tokio::{
    net::{TcpListener, TcpStream},
    select,
    sync::{Notify, watch},
    task::JoinSet,
    time::{sleep, timeout},
};

/// Further ones wait in the system's queue.
const MAX_CONNECTIONS: usize = 512;

const MAX_HEAD_BYTES: usize = 32 << 10;

/// After this long a connection takes no further request, and twice that is the end of it, even if
/// its client has stopped reading.
const LIFE: Duration = Duration::from_secs(300);

/// How long the requests in hand have to finish, once the server is stopped.
const GRACE: Duration = Duration::from_secs(10);

pub async fn serve(listener: TcpListener, router: Router, patience: Duration, stop: &Notify) {
    let (mut open, stopping) = (JoinSet::new(), watch::Sender::new(()));
    loop {
        select! {
            () = stop.notified() => break,
            Some(_) = open.join_next() => {}
            accepted = listener.accept(), if open.len() < MAX_CONNECTIONS => match accepted {
                Ok((stream, _)) => {
                    open.spawn(converse(stream, router.clone(), patience, stopping.subscribe()));
                }
                // Most likely there are no file descriptors until another connection ends.
                Err(_) => sleep(Duration::from_millis(20)).await,
            },
        }
    }
    drop((listener, stopping));
    _ = timeout(GRACE, async { while open.join_next().await.is_some() {} }).await;
}

async fn converse(
    stream: TcpStream,
    router: Router,
    patience: Duration,
    mut stopping: watch::Receiver<()>,
) {
    _ = stream.set_nodelay(true);
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(patience)
        .max_buf_size(MAX_HEAD_BYTES)
        .serve_connection(TokioIo::new(stream), TowerToHyperService::new(router));
    let mut connection = std::pin::pin!(connection);
    select! {
        _ = &mut connection => return,
        _ = timeout(LIFE, stopping.changed()) => connection.as_mut().graceful_shutdown(),
    }
    _ = timeout(LIFE, connection).await;
}
