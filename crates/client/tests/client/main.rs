//! The client, as a service uses it.

mod coverage;
mod handle;
mod outages;

use std::{
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering::Relaxed},
    },
    time::{Duration, SystemTime},
};

use cohortkit_client::{Active, Builder, Client, Event, Events, Place, State, Time, Unit};

/// A store in memory, and a clock that the test drives.
struct Site {
    place: Place,
    units: Vec<Unit>,
    now: Arc<AtomicI64>,
}

/// An hour of a day, counted from Monday 2026-06-01.
fn at(day: i64, hour: i64) -> Time {
    Time::Utc((20_605 + day) * 86_400 + hour * 3600)
}

impl Site {
    fn new(units: &[Unit], now: Time) -> Self {
        let now = Arc::new(now.seconds().into());
        Self { place: Place::in_memory().unwrap(), units: units.into(), now }
    }

    fn client(&self) -> Client {
        let place = self.place.clone();
        let now = self.now.clone();
        Builder::connecting(move || Ok(place.clone()))
            .units(self.units.clone())
            .clock(move || SystemTime::UNIX_EPOCH + Duration::from_secs(now.load(Relaxed) as u64))
            .open()
            .unwrap()
    }

    /// Moves the clock at a stroke, as if no writer ran meanwhile.
    fn skip_to(&self, time: Time) {
        self.now.store(time.seconds(), Relaxed);
    }

    /// Moves the clock in small steps, at each of which the client writes.
    fn run_until(&self, client: &Client, time: Time) {
        while self.now.load(Relaxed) < time.seconds() {
            self.now.fetch_add(240, Relaxed);
            client.write(Events::default()).wait().unwrap();
        }
    }

    /// Each period's active users: `-` if they are missing, and with a `?` if they are partial.
    fn active(&self, unit: Unit) -> String {
        let answer = self.client().ask(unit, Active::default()).wait().unwrap();
        let shown = answer.iter().map(|row| match (row.windows[0].value, row.windows[0].state) {
            (None, _) => "-".into(),
            (Some(users), State::Partial) => format!("{}?", users.value),
            (Some(users), _) => users.value.to_string(),
        });
        Vec::from_iter(shown).join(" ")
    }
}

#[track_caller]
fn write(client: &Client, user: &str, time: Time) {
    client.write(Events::from_iter([Event::new(user, time)])).wait().unwrap();
}

/// The active users of the last day.
#[track_caller]
fn active_today(client: &Client) -> f64 {
    let days = client.ask(Unit::Day, Active::default()).wait().unwrap();
    days.last().unwrap().windows[0].value.unwrap().value
}
