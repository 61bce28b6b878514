//! Reads a request's body, so that neither its size nor its pace can hold up other clients.
//!
//! A small body needs no room, since the limit on connections bounds those. A larger one reserves
//! all that it may need, once it has proved to be large. No request waits for room while it holds
//! some, so they cannot deadlock. While others wait, an upload keeps its room only at a good pace.

use std::{io::Read, sync::Arc, time::Duration};

use axum::{
    body::HttpBody,
    extract::{FromRequest, Request},
    http::{HeaderMap, StatusCode, header::CONTENT_ENCODING},
};
use flate2::read::MultiGzDecoder;
use http_body_util::BodyExt;
use tokio::{
    select,
    sync::OwnedSemaphorePermit,
    time::{Instant, sleep_until},
};

use crate::{
    app::App,
    connections::ClientWait,
    reply::{Failure, Reply},
};

/// A body of up to this many bytes needs no room.
const SMALL: usize = 256 << 10;

/// While others wait for room, an upload that has some must bring [`SMALL`] bytes in this time.
const PACE: Duration = Duration::from_secs(1);

/// A whole body, inflated if it was compressed. Whatever is made of it should keep its `room`, so
/// that a slow store holds clients back instead of filling the memory.
pub struct Body {
    pub bytes: Vec<u8>,
    pub room: Option<OwnedSemaphorePermit>,
}

impl FromRequest<Arc<App>> for Body {
    type Rejection = Failure;

    async fn from_request(request: Request, app: &Arc<App>) -> Reply<Self> {
        let limit = app.config.max_body;
        let is_gzip = is_gzip(request.headers())?;
        let declared = request.body().size_hint().exact().unwrap_or(limit as u64);
        if declared > limit as u64 {
            return Err(too_large(limit));
        }
        let most = if is_gzip { limit } else { declared as usize };
        let mut body = Self::receive(request, app, most).await?;
        if is_gzip {
            body.reserve(app, most).await?;
            body = app.parsers.run(move || body.inflate(limit)).await?;
        }
        if let Some(room) = &mut body.room {
            drop(room.split(most - body.bytes.len()));
        }
        Ok(body)
    }
}

impl Body {
    /// Reads the bytes as they were sent. If they prove to be many, it reserves `most` of room.
    async fn receive(request: Request, app: &App, most: usize) -> Reply<Self> {
        let client_wait = request.extensions().get::<ClientWait>().cloned().unwrap_or_default();
        let mut frames = request.into_body();
        let mut body = Self { bytes: Vec::new(), room: None };
        let mut deadline = Instant::now() + app.config.client_timeout;
        let mut next_check = deadline;
        let mut bytes_at_check = 0;
        loop {
            client_wait.begin();
            let frame = select! {
                biased;
                frame = frames.frame() => frame,
                () = sleep_until(next_check.min(deadline)) => {
                    let is_slow = body.bytes.len() - bytes_at_check < SMALL;
                    let is_in_the_way = is_slow && app.body_room.available_permits() == 0;
                    if is_in_the_way || Instant::now() >= deadline {
                        let cause = "the body came too slowly";
                        return Err(Failure::new(StatusCode::REQUEST_TIMEOUT, cause));
                    }
                    next_check = Instant::now() + PACE;
                    bytes_at_check = body.bytes.len();
                    continue;
                }
            };
            client_wait.end();
            let Some(frame) = frame else { return Ok(body) };
            let unreadable = |cause| Failure::invalid(format!("cannot read the body: {cause}"));
            let data = frame.map_err(unreadable)?.into_data().unwrap_or_default();
            if body.bytes.len() + data.len() > most {
                return Err(too_large(app.config.max_body));
            }
            body.bytes.extend_from_slice(&data);
            if body.bytes.len() > SMALL && body.room.is_none() {
                // The wait for room is not the client's fault.
                let asked = Instant::now();
                body.reserve(app, most).await?;
                deadline += asked.elapsed();
                next_check = Instant::now() + PACE;
                bytes_at_check = body.bytes.len();
            }
        }
    }

    async fn reserve(&mut self, app: &App, bytes: usize) -> Reply<()> {
        if self.room.is_none() {
            let room = app.body_room.clone().acquire_many_owned(bytes as u32).await;
            self.room = Some(room.map_err(Failure::internal)?);
        }
        Ok(())
    }

    fn inflate(self, limit: usize) -> Reply<Self> {
        let mut bytes = Vec::new();
        let mut inflated = MultiGzDecoder::new(&self.bytes[..]).take(limit as u64 + 1);
        let unreadable = |cause| Failure::invalid(format!("the body is not whole gzip: {cause}"));
        inflated.read_to_end(&mut bytes).map_err(unreadable)?;
        if bytes.len() > limit {
            return Err(too_large(limit));
        }
        Ok(Self { bytes, room: self.room })
    }
}

/// Whether a body is gzipped. Fails if it has any other encoding.
fn is_gzip(headers: &HeaderMap) -> Reply<bool> {
    let encoding = headers.get(CONTENT_ENCODING).map(|name| name.as_bytes().to_ascii_lowercase());
    match encoding.as_deref() {
        None | Some(b"identity") => Ok(false),
        Some(b"gzip") => Ok(true),
        Some(_) => {
            let cause = "the only Content-Encoding that is read is gzip";
            Err(Failure::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, cause))
        }
    }
}

fn too_large(limit: usize) -> Failure {
    let cause = format!("the body is larger than {limit} bytes (--max-body): split it");
    Failure::new(StatusCode::PAYLOAD_TOO_LARGE, cause)
}
