//! Who may ask. A browser can be made to send requests here by any page that its user visits.

use std::{hint::black_box, net::IpAddr, time::Duration};

use axum::{
    extract::{Request, State},
    http::{HeaderMap, HeaderValue, Method, StatusCode, header::AUTHORIZATION, uri::Authority},
    middleware::Next,
    response::{IntoResponse, Response},
};

use crate::{
    app::{App, Shared},
    reply::{Failure, Reply},
};

/// The longest that a request waits for its turn and its answer.
const DEADLINE: Duration = Duration::from_secs(120);

const HEADERS: [(&str, &str); 5] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; \
         img-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    ),
    ("cross-origin-resource-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "same-origin"),
    ("cache-control", "no-store"),
];

pub async fn every_request(State(app): Shared, request: Request, next: Next) -> Response {
    let late = |_| Failure::unavailable("no answer in two minutes: a write may yet take effect");
    let mut response = match refusal(&request, app.config.token.is_some()) {
        Some(cause) => Failure::new(StatusCode::FORBIDDEN, cause).into_response(),
        None => {
            tokio::time::timeout(DEADLINE, next.run(request)).await.map_err(late).into_response()
        }
    };
    for (name, value) in HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

fn refusal(request: &Request, has_token: bool) -> Option<&'static str> {
    let host = header(request, "host").unwrap_or_default();
    // A page whose own name has been pointed at loopback is of the same origin, but has no token.
    if !has_token && !is_loopback(host) {
        return Some("with no token, the Host must be localhost or a loopback address");
    }
    let is_ours = |origin: &str| {
        origin.split_once("://").is_some_and(|(_, name)| name.eq_ignore_ascii_case(host))
    };
    let is_foreign = !header(request, "origin").is_none_or(is_ours)
        || !matches!(header(request, "sec-fetch-site"), None | Some("same-origin" | "none"));
    let is_link = request.method() == Method::GET && request.uri().path() == "/";
    (is_foreign && !is_link).then_some("pages of other sites may not use this server")
}

fn is_loopback(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        name.eq_ignore_ascii_case("localhost")
            || name.parse::<IpAddr>().is_ok_and(|address| address.to_canonical().is_loopback())
    })
}

pub async fn token(State(app): Shared, request: Request, next: Next) -> Reply<Response> {
    let given = credentials(request.headers(), "bearer");
    check_token(&app, given, "send the token, as Authorization: Bearer TOKEN")?;
    Ok(next.run(request).await)
}

/// Fails unless the server has no token, or that one was given. `advice` says how to give it.
pub fn check_token(app: &App, given: Option<&str>, advice: &str) -> Reply<()> {
    let cause = match (&app.config.token, given) {
        (Some(_), None) => advice,
        (Some(token), Some(given)) if !is_same(token, given) => "the token is wrong",
        _ => return Ok(()),
    };
    Err(Failure::new(StatusCode::UNAUTHORIZED, cause))
}

/// What follows the scheme in the `Authorization` header, if it has this one.
pub fn credentials<'h>(headers: &'h HeaderMap, scheme: &str) -> Option<&'h str> {
    let (given_scheme, rest) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    given_scheme.eq_ignore_ascii_case(scheme).then(|| rest.trim())
}

/// Takes no longer for a guess that begins well.
fn is_same(token: &str, given: &str) -> bool {
    let pairs = token.bytes().zip(given.bytes());
    pairs.fold(token.len() ^ given.len(), |sum, (a, b)| black_box(sum | usize::from(a ^ b))) == 0
}

pub async fn writable(State(app): Shared, request: Request, next: Next) -> Reply<Response> {
    if app.config.read_only {
        return Err(Failure::new(StatusCode::FORBIDDEN, "this server is --read-only"));
    }
    Ok(next.run(request).await)
}

/// One that is not text reads as blank, and not as absent.
fn header<'r>(request: &'r Request, name: &str) -> Option<&'r str> {
    request.headers().get(name).map(|value| value.to_str().unwrap_or_default())
}
