//! An invented shop, for a first look at the dashboard.

use std::time::SystemTime;

use anyhow::Result;
use cohortkit_analytics::{Event, Events, writing::Writer};
use cohortkit_archive::Definition;
use cohortkit_backends::{Backend, Place};
use cohortkit_core::Time;
use fastrand::Rng;

const DAYS: i64 = 120;
const SECONDS_PER_DAY: i64 = 86_400;

/// The users who join on the first day. One more joins on each day after it.
const FIRST_ARRIVALS: i64 = 60;

/// Each value comes as often as it is listed.
const COUNTRIES: [&str; 8] = ["US", "US", "US", "DE", "DE", "FR", "BR", "JP"];

/// Each platform and variant, with how much likelier it makes a user to come back.
const PLATFORMS: [(&str, f64); 3] = [("web", 0.8), ("ios", 1.2), ("android", 1.0)];
const VARIANTS: [(&str, f64); 2] = [("control", 1.0), ("welcome-tour", 1.15)];

/// The steps of a visit, each with the chance of reaching it from the one before.
const STEPS: [(&str, f64); 3] = [("view", 1.0), ("cart", 0.3), ("pay", 0.45)];

/// Creates a store with the shop's last four months, up to the present.
pub fn fill(place: &Place) -> Result<()> {
    let segments = ["country", "platform", "variant"].map(String::from).into();
    let definition = Definition { events: true, segments, ..Definition::default() };
    let mut store = place.create(&Backend::named(Backend::USUAL)?, 0)?;
    let today = Time::from(SystemTime::now()).seconds() / SECONDS_PER_DAY;
    Writer::new(&store, &definition)?.write(&mut store, &[&events(today)], None)?;
    Ok(())
}

/// The same events whenever it is run, moved so that they end on this day.
fn events(today: i64) -> Events {
    let mut random = Rng::with_seed(1);
    let mut events = Events::default();
    let join_days = (0..DAYS).flat_map(|day| (0..FIRST_ARRIVALS + day).map(move |_| day));
    for (user, joined) in (1_u64..).zip(join_days) {
        let country = COUNTRIES[random.usize(..COUNTRIES.len())];
        let (platform, platform_pull) = PLATFORMS[random.usize(..PLATFORMS.len())];
        let (variant, variant_pull) = VARIANTS[random.usize(..VARIANTS.len())];
        let loyalty = random.f64() * 0.8 * platform_pull * variant_pull;
        for day in joined..DAYS {
            let age = (day - joined) as f64;
            if age > 0.0 && random.f64() > loyalty / age.sqrt() {
                continue;
            }
            let time = Time::Utc((today + 1 - DAYS + day) * SECONDS_PER_DAY);
            let visit = Event::new(user, time)
                .with("country", country)
                .with("platform", platform)
                .with("variant", variant);
            let steps = STEPS.iter().take_while(|(_, chance)| random.f64() < *chance);
            let names = (age == 0.0).then_some("signup").into_iter().chain(steps.map(|it| it.0));
            events.extend(names.map(|name| visit.clone().named(name)));
        }
    }
    events
}
