//! Requests about a list of users: first-seen, presence and forgetting.

use axum::extract::State;
use cohortkit_analytics::writing::MAX_TEXT;
use cohortkit_core::{Id, Ids};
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

/// The ids of a request. An entry such as `"None"` stands for no user.
struct Listed {
    /// The entries that are users.
    ids: Ids,
    /// Whether each entry is one.
    are_users: Vec<bool>,
}

pub async fn first_seen(State(app): Shared, body: Body) -> Reply {
    let read = move || {
        let Rows { users, event_ids } = parse(&body.bytes)?;
        let users = ids("users", &users)?;
        let event_ids = event_ids.map(|all| fingerprints(&all, &users.are_users)).transpose()?;
        Ok((users, event_ids, body.room))
    };
    let (users, event_ids, _room) = app.parsers.run(read).await?;
    let marks = match event_ids {
        Some(event_ids) => app.client.first_seen_events(users.ids.iter().zip(event_ids)),
        None => app.client.first_seen(users.ids.iter()),
    };
    Ok(Json(json!({"is_new": for_each_entry(&users.are_users, marks.await?)})))
}

pub async fn heartbeat(State(app): Shared, body: Body) -> Reply {
    let users = listed_users(&app, body).await?;
    app.client.heartbeat(users.ids.iter()).await?;
    Ok(Json(json!({})))
}

pub async fn sign_out(State(app): Shared, body: Body) -> Reply {
    let users = listed_users(&app, body).await?;
    app.client.sign_out(users.ids.iter()).await?;
    Ok(Json(json!({})))
}

pub async fn are_online(State(app): Shared, body: Body) -> Reply {
    let users = listed_users(&app, body).await?;
    let are_online = app.client.are_online(users.ids.iter()).await?;
    Ok(Json(json!({"online": for_each_entry(&users.are_users, are_online)})))
}

pub async fn count_online(State(app): Shared) -> Reply {
    let count = app.client.count_online().await?;
    Ok(Json(json!({"count": count, "timeout_seconds": app.config.presence_timeout.as_secs_f64()})))
}

pub async fn forget(State(app): Shared, body: Body) -> Reply {
    let users = listed_users(&app, body).await?;
    let forgotten = app.client.forget(users.ids.iter()).await?;
    let mut were_found = vec![true; users.ids.len()];
    forgotten.not_found.iter().for_each(|&position| were_found[position] = false);
    let found = for_each_entry(&users.are_users, were_found);
    Ok(Json(json!({"found": found, "memberships": forgotten.memberships})))
}

/// The users of a body that has nothing else.
async fn listed_users(app: &App, body: Body) -> Reply<Listed> {
    let read = move || ids("users", &parse::<Users>(&body.bytes)?.users);
    app.parsers.run(read).await
}

fn parse<T: DeserializeOwned>(body: &[u8]) -> Reply<T> {
    serde_json::from_slice(body).map_err(|cause| Failure::invalid(format!("the body: {cause}")))
}

fn ids(field: &str, values: &[Value]) -> Reply<Listed> {
    let mut listed = Listed { ids: Ids::default(), are_users: Vec::new() };
    for (position, value) in values.iter().enumerate() {
        let refuse = |fault: &str| Failure::invalid(format!("{field}[{position}] {fault}"));
        let text = match value {
            Value::String(text) if text.trim_ascii().is_empty() => return Err(refuse("is blank")),
            Value::String(text) if text.len() > MAX_TEXT => {
                return Err(refuse(&format!("is longer than {MAX_TEXT} bytes")));
            }
            Value::String(text) => text,
            Value::Number(number) if is_whole(number) => &number.to_string(),
            _ => return Err(refuse("is neither a string nor an integer of 64 bits")),
        };
        let id = Id::read(text.as_bytes()).map_err(|doubt| refuse(&doubt.to_string()))?;
        listed.ids.extend(id);
        listed.are_users.push(id.is_some());
    }
    Ok(listed)
}

/// The fingerprints of the event ids of those entries that are users.
fn fingerprints(event_ids: &[Value], are_users: &[bool]) -> Reply<Vec<u64>> {
    let listed = ids("event_ids", event_ids)?;
    if listed.ids.len() != are_users.len() || event_ids.len() != are_users.len() {
        return Err(Failure::invalid("event_ids needs one id for each of users"));
    }
    let of_users = listed.ids.iter().zip(are_users).filter(|(_, is_user)| **is_user);
    Ok(of_users.map(|(id, _)| id.fingerprint()).collect())
}

/// Spreads the users' answers over a request's entries. An entry that is no user gets `false`.
fn for_each_entry(are_users: &[bool], answers: Vec<bool>) -> Vec<bool> {
    let mut answers = answers.into_iter();
    are_users.iter().map(|&is_user| is_user && answers.next() == Some(true)).collect()
}

/// A larger float may have lost digits, and so be another user's id.
fn is_whole(number: &serde_json::Number) -> bool {
    !number.is_f64() || number.as_f64().is_some_and(|it| it.fract() == 0.0 && it.abs() < 1e15)
}
