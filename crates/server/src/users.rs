//! Requests about a list of users: first-seen and presence.

use std::{sync::Arc, time::SystemTime};

use axum::extract::State;
use cohortkit_archive::MAX_TEXT;
use cohortkit_core::{Id, Ids, Result};
use cohortkit_live::Presence;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::{
    app::{App, Shared},
    reply::{Failure, Json, Reply},
    request::Body,
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = r#"{"users": [...]}"#)]
struct Users {
    users: Vec<Value>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = r#"{"users": [...], "event_ids": [...]}"#)]
struct Rows {
    users: Vec<Value>,
    event_ids: Option<Vec<Value>>,
}

pub async fn first_seen(State(app): Shared, body: Body) -> Reply {
    let read = move || {
        let Rows { users, event_ids } = parse(&body.bytes)?;
        let event_ids = event_ids.map(|all| ids("event_ids", &all)).transpose()?;
        if event_ids.as_ref().is_some_and(|all| all.len() != users.len()) {
            return Err(Failure::invalid("event_ids needs one id for each of users"));
        }
        let event_ids = event_ids.map(|all| all.iter().map(|id| id.fingerprint()).collect());
        Ok(((ids("users", &users)?, event_ids), body.room))
    };
    let (rows, room) = app.parsers.run(read).await?;
    Ok(Json(json!({"is_new": app.writer.mark(rows, room).await?})))
}

pub async fn heartbeat(State(app): Shared, body: Body) -> Reply {
    with_users(&app, body, Presence::heartbeat).await.map(|()| Json(json!({})))
}

pub async fn sign_out(State(app): Shared, body: Body) -> Reply {
    with_users(&app, body, Presence::sign_out).await.map(|()| Json(json!({})))
}

pub async fn are_online(State(app): Shared, body: Body) -> Reply {
    Ok(Json(json!({"online": with_users(&app, body, Presence::are_online).await?})))
}

pub async fn count_online(State(app): Shared) -> Reply {
    let count = with_presence(&app, |presence| Ok(presence.count(SystemTime::now())?)).await?;
    Ok(Json(json!({"count": count, "timeout_seconds": app.config.presence_timeout.as_secs_f64()})))
}

async fn with_users<T: Send + 'static>(
    app: &Arc<App>,
    body: Body,
    call: fn(&Presence, &Ids, SystemTime) -> Result<T>,
) -> Reply<T> {
    let Body { bytes, room: _room } = body;
    with_presence(app, move |presence| {
        let Users { users } = parse(&bytes)?;
        Ok(call(presence, &ids("users", &users)?, SystemTime::now())?)
    })
    .await
}

async fn with_presence<T: Send + 'static>(
    app: &Arc<App>,
    call: impl FnOnce(&Presence) -> Reply<T> + Send + 'static,
) -> Reply<T> {
    match (app.is_on_redis, app.config.read_only) {
        // Otherwise each call in turn would wait for a Redis that is known to be away.
        (true, _) => app.writer.health()?,
        (false, true) => {
            let cause =
                "with a file, only the server that takes the heartbeats knows who is online";
            return Err(Failure::invalid(cause));
        }
        (false, false) => {}
    }
    let shared = app.clone();
    app.presence_calls.run(move || call(&shared.presence)).await
}

fn parse<T: DeserializeOwned>(body: &[u8]) -> Reply<T> {
    serde_json::from_slice(body).map_err(|cause| Failure::invalid(format!("the body: {cause}")))
}

fn ids(field: &str, values: &[Value]) -> Reply<Ids> {
    let mut ids = Ids::default();
    for (position, value) in values.iter().enumerate() {
        let refuse = |fault: &str| Err(Failure::invalid(format!("{field}[{position}] {fault}")));
        match value {
            Value::String(text) if text.trim_ascii().is_empty() => return refuse("is blank"),
            Value::String(text) if text.len() > MAX_TEXT => {
                return refuse(&format!("is longer than {MAX_TEXT} bytes"));
            }
            Value::String(text) => ids.push(text.into()),
            Value::Number(number) if is_whole(number) => ids.push(Id::from(&number.to_string())),
            _ => return refuse("is neither a string nor an integer of 64 bits"),
        }
    }
    Ok(ids)
}

/// A larger float may have lost digits, and so be another user's id.
fn is_whole(number: &serde_json::Number) -> bool {
    !number.is_f64() || number.as_f64().is_some_and(|it| it.fract() == 0.0 && it.abs() < 1e15)
}
