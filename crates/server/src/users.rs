//! Requests about a list of users: first-seen, presence and forgetting.

use std::borrow::Cow;

use axum::extract::State;
use cohortkit_analytics::writing::MAX_TEXT;
use cohortkit_core::{Id, Ids};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;
use utoipa::ToSchema;

use crate::{
    app::{App, Shared},
    body::Body,
    reply::{Failure, Json, Reply},
};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields, expecting = r#"{"users": [...]}"#)]
pub struct Users {
    /// Their ids, as strings or integers.
    users: Vec<Value>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields, expecting = r#"{"users": [...], "event_ids": [...]}"#)]
pub struct Rows {
    /// Their ids, as strings or integers.
    users: Vec<Value>,
    /// An id for each user's event, with which a repeated request gets the same answer.
    event_ids: Option<Vec<Value>>,
}

#[derive(Serialize, ToSchema)]
pub struct AreNew {
    /// Whether each user was new.
    is_new: Vec<bool>,
}

#[derive(Serialize, ToSchema)]
pub struct AreOnline {
    /// Whether each user is online.
    online: Vec<bool>,
}

#[derive(Serialize, ToSchema)]
pub struct OnlineCount {
    count: u64,
    /// How long a user stays online after a heartbeat.
    timeout_seconds: f64,
}

#[derive(Serialize, ToSchema)]
pub struct Forgotten {
    /// Whether each user was in the store.
    found: Vec<bool>,
    /// How many memberships of sets were erased.
    memberships: usize,
}

#[derive(Serialize, ToSchema)]
pub struct Done {}

/// The ids of a request. An entry such as `"None"` stands for no user.
struct Listed {
    /// The entries that are users.
    ids: Ids,
    /// Whether each entry is one.
    are_users: Vec<bool>,
}

pub async fn first_seen(State(app): Shared, body: Body) -> Reply<Json<AreNew>> {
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
    Ok(Json(AreNew { is_new: for_each_entry(&users.are_users, marks.await?) }))
}

pub async fn heartbeat(State(app): Shared, body: Body) -> Reply<Json<Done>> {
    let users = listed_users(&app, body).await?;
    app.client.heartbeat(users.ids.iter()).await?;
    Ok(Json(Done {}))
}

pub async fn sign_out(State(app): Shared, body: Body) -> Reply<Json<Done>> {
    let users = listed_users(&app, body).await?;
    app.client.sign_out(users.ids.iter()).await?;
    Ok(Json(Done {}))
}

pub async fn are_online(State(app): Shared, body: Body) -> Reply<Json<AreOnline>> {
    let users = listed_users(&app, body).await?;
    let are_online = app.client.are_online(users.ids.iter()).await?;
    Ok(Json(AreOnline { online: for_each_entry(&users.are_users, are_online) }))
}

pub async fn count_online(State(app): Shared) -> Reply<Json<OnlineCount>> {
    let count = app.client.count_online().await?;
    Ok(Json(OnlineCount { count, timeout_seconds: app.config.presence_timeout.as_secs_f64() }))
}

pub async fn forget(State(app): Shared, body: Body) -> Reply<Json<Forgotten>> {
    let users = listed_users(&app, body).await?;
    let forgotten = app.client.forget(users.ids.iter()).await?;
    let mut were_found = vec![true; users.ids.len()];
    forgotten.not_found.iter().for_each(|&position| were_found[position] = false);
    let found = for_each_entry(&users.are_users, were_found);
    Ok(Json(Forgotten { found, memberships: forgotten.memberships }))
}

/// The users of a body that has nothing else.
async fn listed_users(app: &App, body: Body) -> Reply<Listed> {
    let read = move || ids("users", &parse::<Users>(&body.bytes)?.users);
    app.parsers.run(read).await
}

pub fn parse<T: DeserializeOwned>(body: &[u8]) -> Reply<T> {
    serde_json::from_slice(body).map_err(|cause| Failure::invalid(format!("the body: {cause}")))
}

fn ids(field: &str, values: &[Value]) -> Reply<Listed> {
    let mut listed = Listed { ids: Ids::default(), are_users: Vec::new() };
    for (position, value) in values.iter().enumerate() {
        let refuse = |fault: String| Failure::invalid(format!("{field}[{position}] {fault}"));
        let text = id_text(value).map_err(refuse)?;
        if text.trim_ascii().is_empty() {
            return Err(refuse("is blank".into()));
        }
        let id = Id::read(text.as_bytes()).map_err(|doubt| refuse(doubt.to_string()))?;
        listed.ids.extend(id);
        listed.are_users.push(id.is_some());
    }
    Ok(listed)
}

/// The text of a JSON value that can be an id, or else what is wrong with it.
pub fn id_text(value: &Value) -> Result<Cow<'_, str>, String> {
    match value {
        Value::String(text) if text.len() > MAX_TEXT => {
            Err(format!("is longer than {MAX_TEXT} bytes"))
        }
        Value::String(text) => Ok(text.into()),
        Value::Number(number) if is_whole(number) => Ok(number.to_string().into()),
        _ => Err("is neither a string nor an integer of 64 bits".into()),
    }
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
