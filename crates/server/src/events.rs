//! `POST /api/events`

use axum::extract::State;
use cohortkit_analytics::EventBatch;
use cohortkit_client::{Events, LogColumns, Written};
use cohortkit_core::Unit;
use cohortkit_events::{Chosen, Earlier, Error, Event, Options, Source, Summary, Zone};
use serde::Serialize;
use utoipa::ToSchema;

use crate::{
    app::{App, Shared},
    body::Body,
    query::Flags,
    reply::{Failure, Json, Reply},
};

/// The flags of the commands that read logs, as far as they apply.
#[derive(clap::Args)]
pub struct Reading {
    /// The field of user ids: a name or a dotted path
    #[arg(long)]
    user: Option<String>,
    /// The field of times
    #[arg(long)]
    time: Option<String>,
    /// How times are written, such as %d/%m/%Y %H:%M
    #[arg(long)]
    time_format: Option<String>,
    /// The zone of times that have no offset
    #[arg(long)]
    input_tz: Option<Zone>,
    /// The field of event names
    #[arg(long)]
    event: Option<String>,
    /// Leave out and count the events that cannot be read, instead of refusing them all
    #[arg(long)]
    skip_bad_rows: bool,
}

/// What became of some events.
#[derive(Serialize, ToSchema)]
pub struct Stored {
    /// How many are now durable.
    stored: u64,
    /// How many were left out for having no user.
    anonymous: u64,
    /// How many were left out as unusable.
    bad_rows: u64,
    /// How many names and values were stored as `(other)`, if any were.
    #[serde(skip_serializing_if = "Option::is_none")]
    other: Option<u64>,
}

pub async fn post(
    State(app): Shared,
    Flags(reading): Flags<Reading>,
    body: Body,
) -> Reply<Json<Stored>> {
    let shared = app.clone();
    let read = move || Ok((reading.read(&body.bytes, &shared)?, body.room));
    // The body keeps its room until its events are stored.
    let ((events, summary), _room) = app.parsers.run(read).await?;
    store(&app, events, summary.anonymous, summary.bad_rows).await.map(Json)
}

/// Stores the events of a request, of which some others were left out.
pub async fn store(app: &App, events: Events, anonymous: u64, bad_rows: u64) -> Reply<Stored> {
    let written =
        if events.is_empty() { Written::default() } else { app.client.write(events).await? };
    app.metrics.count_left_out(anonymous, bad_rows);
    let other = (written.other > 0).then_some(written.other);
    Ok(Stored { stored: written.events, anonymous, bad_rows, other })
}

impl Reading {
    fn read(self, body: &[u8], app: &App) -> Reply<(Events, Summary)> {
        let text = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
        let mut signs = text.iter().filter(|byte| !byte.is_ascii_whitespace());
        // The reader takes other formats too, but what is compressed could swell past any limit.
        match [signs.next(), signs.next(), signs.next()] {
            [Some(b'['), Some(b']'), None] => return Ok(Default::default()),
            [Some(b'['), Some(b'{'), _] | [Some(b'{'), Some(b'"'), _] => {}
            _ => {
                let cause = "expected events as JSON: an object, a list of them, or one to a line";
                return Err(Failure::invalid(cause));
            }
        }
        let Self { user, time, time_format, input_tz, event, skip_bad_rows } = self;
        let definition = app.client.definition();
        let event = match (event, definition.events) {
            (Some(_), false) => return Err(Failure::invalid("the store keeps no event names")),
            (None, false) => Event::Unread,
            (field, true) => field.map_or(Event::Usual, Event::Column),
        };
        let calendar = definition.finest_calendar()?;
        let options = Options {
            user,
            time,
            time_format,
            input_zone: input_tz,
            calendar_zone: calendar.zone().parse().ok(),
            needs_hours: calendar.unit() == Unit::Hour,
            event,
            segments: definition.event_segments(),
            skip_bad_rows,
            earlier: earlier(app.client.log_columns()),
            ..Options::default()
        };

        let mut events = Events::default();
        let summary = Source::new("the body", text).excerpt().read(&options, |batch| {
            let columns = options.segments.iter().map(String::as_str);
            let segments = Vec::from_iter(columns.zip(&batch.segments));
            events.push_batch(EventBatch {
                users: &batch.users,
                times: &batch.times,
                nanos: &batch.nanos,
                events: batch.events.as_ref(),
                segments: &segments,
            })
        });
        let summary = summary.map_err(|error| match error {
            Error::Row(row) => Failure::invalid(row),
            other => Failure::invalid(other),
        })?;
        Ok((events, summary))
    }
}

/// A request cannot be asked a question once, so a store that records no columns gets the choice
/// that every earlier request got.
fn earlier(columns: Option<LogColumns>) -> Earlier {
    match columns {
        Some(LogColumns { user, time, event }) => {
            Earlier::Known { columns: Chosen { user, time, event }, origin: "the store".into() }
        }
        None => Earlier::AssumeLoginIds,
    }
}
