//! Reads a request's body, within limits, and its query string.

use std::sync::Arc;

use axum::{
    body::{Bytes, HttpBody},
    extract::{FromRequest, FromRequestParts, Request},
    http::{StatusCode, request::Parts},
};
use clap::{Arg, Args, Command};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use tokio::{sync::OwnedSemaphorePermit, time::timeout};

use crate::{
    app::App,
    reply::{Failure, Reply},
};

/// A whole body. Whatever is made of it should keep its `room`, so that a slow store holds clients
/// back instead of filling the memory.
pub struct Body {
    pub bytes: Bytes,
    pub room: OwnedSemaphorePermit,
}

impl FromRequest<Arc<App>> for Body {
    type Rejection = Failure;

    async fn from_request(request: Request, app: &Arc<App>) -> Reply<Self> {
        let (body, limit) = (request.into_body(), app.config.max_body);
        let too_large = || {
            let cause = format!("the body is larger than {limit} bytes (--max-body): split it");
            Failure::new(StatusCode::PAYLOAD_TOO_LARGE, cause)
        };
        let length = body.size_hint().exact().unwrap_or(limit as u64);
        if length > limit as u64 {
            return Err(too_large());
        }
        let room = app.body_room.clone().acquire_many_owned(length as u32);
        let room = room.await.map_err(Failure::internal)?;
        match timeout(app.config.client_timeout, Limited::new(body, limit).collect()).await {
            Ok(Ok(whole)) => Ok(Self { bytes: whole.to_bytes(), room }),
            Ok(Err(cause)) if cause.is::<LengthLimitError>() => Err(too_large()),
            Ok(Err(cause)) => Err(Failure::invalid(format!("cannot read the body: {cause}"))),
            Err(_) => Err(Failure::new(StatusCode::REQUEST_TIMEOUT, "the body came too slowly")),
        }
    }
}

/// A query string, read as the command line would be: `by=country` is `--by=country`.
pub struct Flags<T>(pub T);

impl<T: Args, S: Sync> FromRequestParts<S> for Flags<T> {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Reply<Self> {
        let command = Command::new("").no_binary_name(true).disable_help_flag(true);
        let (command, mut words) = (T::augment_args(command), Vec::new());
        let query = parts.uri.query().unwrap_or_default();
        for (name, value) in form_urlencoded::parse(query.as_bytes()) {
            let name = name.replace('_', "-");
            let Some(flag) = command.get_arguments().find(|it| it.get_long() == Some(&name)) else {
                let known = Vec::from_iter(command.get_arguments().filter_map(Arg::get_long));
                let known = known.join(", ");
                return Err(Failure::invalid(format!(
                    "there is no parameter {name:?}: choose from {known}"
                )));
            };
            match (flag.get_action().takes_values(), &*value) {
                (false, "false") => {}
                (false, "" | "true") => words.push(format!("--{name}")),
                _ => words.push(format!("--{name}={value}")),
            }
        }
        let flags = command.try_get_matches_from(words).and_then(|it| T::from_arg_matches(&it));
        flags.map(Self).map_err(|usage| {
            let usage = usage.to_string();
            let cause = usage.trim_start_matches("error: ").split("\n\n").next();
            Failure::invalid(Vec::from_iter(cause.unwrap_or_default().split_whitespace()).join(" "))
        })
    }
}
