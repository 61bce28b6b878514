//! `POST /v1/batch`, the endpoint of Segment's server-side SDKs.
//!
//! An SDK gathers unrelated messages into a batch, and drops them all after a 400. So a message
//! that cannot be stored is left out and reported, and the others are kept.

use std::{
    sync::Mutex,
    time::{Duration, Instant, SystemTime},
};

use axum::{extract::State, http::HeaderMap};
use base64::{Engine, engine::general_purpose::STANDARD};
use cohortkit_client::{Event, Events};
use cohortkit_core::{Id, Time};
use jiff::{Timestamp, civil::DateTime, tz::TimeZone};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use crate::{
    app::{App, Shared},
    body::Body,
    events::{self, Stored},
    guard, lock,
    reply::{Failure, Json, Reply},
    users,
};

/// Where a segment column is looked for in a message, in order. The last is the message itself, so
/// that a column may be a whole path, such as `context.locale`.
const PLACES: [&str; 4] = ["properties", "traits", "context.traits", ""];

/// SDKs do not show the answer, so the operator is told of refused messages, at most this often.
const NOTICE_EVERY: Duration = Duration::from_secs(60);

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", expecting = r#"{"batch": [...]}"#)]
pub struct Batch {
    /// Messages of the types track, identify, page, screen, group and alias.
    batch: Vec<Value>,
    /// The server's token, unless the Authorization header has it.
    write_key: Option<String>,
    /// What each message's own context is added to.
    #[serde(default)]
    context: Value,
}

#[derive(Serialize, ToSchema)]
pub struct Outcome {
    success: bool,
    #[serde(flatten)]
    #[schema(inline)]
    stored: Stored,
    /// Why the first of the bad rows was left out, if any was.
    #[serde(skip_serializing_if = "Option::is_none")]
    problem: Option<String>,
}

/// When the operator was last told of a refused message.
#[derive(Default)]
pub struct LastNotice(Mutex<Option<Instant>>);

/// A batch's messages, sorted into those to store and those to leave out.
#[derive(Default)]
struct Sorted {
    events: Events,
    anonymous: u64,
    bad_rows: u64,
    first_problem: Option<String>,
}

pub async fn post(State(app): Shared, headers: HeaderMap, body: Body) -> Reply<Json<Outcome>> {
    let shared = app.clone();
    let read = move || {
        let batch: Batch = users::parse(&body.bytes)?;
        let key = key_in_header(&headers).or_else(|| batch.write_key.clone());
        guard::check_token(&shared, key.as_deref(), "send the token as the write key")?;
        Ok((batch.sort(&shared), body.room))
    };
    let (sorted, _room) = app.parsers.run(read).await?;
    let Sorted { events, anonymous, bad_rows, first_problem: problem } = sorted;
    if let Some(problem) = &problem {
        give_notice(&app, problem);
        if events.is_empty() {
            return Err(Failure::invalid(problem));
        }
    }
    let stored = events::store(&app, events, anonymous, bad_rows).await?;
    Ok(Json(Outcome { success: true, stored, problem }))
}

/// The write key as a bearer token, or as the user name of basic authentication.
fn key_in_header(headers: &HeaderMap) -> Option<String> {
    if let Some(token) = guard::credentials(headers, "bearer") {
        return Some(token.into());
    }
    let pair = STANDARD.decode(guard::credentials(headers, "basic")?).ok()?;
    let pair = String::from_utf8(pair).ok()?;
    Some(pair.strip_suffix(':').unwrap_or(&pair).into())
}

fn give_notice(app: &App, problem: &str) {
    let mut last = lock(&app.last_batch_notice.0);
    if last.is_none_or(|last| last.elapsed() >= NOTICE_EVERY) {
        *last = Some(Instant::now());
        (app.config.notice)(&format!("/v1/batch left out a message: {problem}"));
    }
}

impl Batch {
    fn sort(&self, app: &App) -> Sorted {
        let definition = app.client.definition();
        // A store that was loaded by anonymous ids would count each person twice by any other.
        let loaded_from = app.client.log_columns().map(|columns| columns.user.to_lowercase());
        let is_by_device = loaded_from.is_some_and(|name| name.replace('_', "") == "anonymousid");
        let reader = MessageReader {
            app,
            user_field: if is_by_device { "anonymousId" } else { "userId" },
            keeps_names: definition.events,
            columns: definition.event_segments(),
            shared: serde_json::json!({"context": self.context}),
            now: (app.config.clock)(),
        };
        let mut sorted = Sorted::default();
        for (position, message) in self.batch.iter().enumerate() {
            match reader.read(message, &mut sorted.events) {
                Ok(has_user) => sorted.anonymous += u64::from(!has_user),
                Err(problem) => {
                    sorted.bad_rows += 1;
                    sorted.first_problem.get_or_insert(format!("batch[{position}]: {problem}"));
                }
            }
        }
        sorted
    }
}

struct MessageReader<'a> {
    app: &'a App,
    user_field: &'static str,
    keeps_names: bool,
    columns: Vec<String>,
    /// The fields that the batch gives all its messages.
    shared: Value,
    now: SystemTime,
}

impl MessageReader<'_> {
    /// Adds a message to the events if it has a user, and says whether it has.
    fn read(&self, message: &Value, events: &mut Events) -> Result<bool, String> {
        let kind = message["type"].as_str().ok_or("it has no type")?;
        let field = self.user_field;
        if message[field].is_null() {
            return Ok(false);
        }
        let user = users::id_text(&message[field]).map_err(|fault| format!("{field} {fault}"))?;
        let user = Id::read(user.as_bytes()).map_err(|doubt| format!("{field} {doubt}"))?;
        let Some(user) = user else { return Ok(false) };

        let mut event = Event::new(user, self.time(message)?);
        if self.keeps_names {
            let name = if kind == "track" { text(&message["event"]) } else { Some(kind.into()) };
            event = event.named(&name.ok_or("a track message needs an event")?);
        }
        for column in &self.columns {
            let value = [message, &self.shared].into_iter().find_map(|from| value_of(column, from));
            event = event.with(column, &value.unwrap_or_default());
        }
        self.app.client.check(&event).map_err(|refusal| refusal.to_string())?;
        events.push(event);
        Ok(true)
    }

    /// A message's ISO 8601 time, which is UTC if it has no offset. With none, it happened now.
    fn time(&self, message: &Value) -> Result<Time, String> {
        let Some(time) = text(&message["timestamp"]).or(text(&message["originalTimestamp"])) else {
            return Ok(self.now.into());
        };
        let in_utc = |_| TimeZone::UTC.to_timestamp(time.parse::<DateTime>()?);
        let instant = time.parse::<Timestamp>().or_else(in_utc);
        let instant = instant.map_err(|_| "its timestamp is not an ISO 8601 time")?;
        Ok(Time::Utc(instant.as_second()))
    }
}

/// A message's value for a segment column.
fn value_of(column: &str, message: &Value) -> Option<String> {
    let places = PLACES.iter().filter_map(|place| follow(place, message));
    places.filter_map(|place| place.get(column).or_else(|| follow(column, place))).find_map(text)
}

/// What is at a dotted path.
fn follow<'v>(path: &str, value: &'v Value) -> Option<&'v Value> {
    path.split_terminator('.').try_fold(value, |inner, name| inner.get(name))
}

fn text(value: &Value) -> Option<String> {
    match value {
        Value::Null => None,
        Value::String(text) => Some(text.clone()),
        other => Some(other.to_string()),
    }
}
