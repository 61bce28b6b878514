//! Retention, active users, funnels, new users and presence, from sets of user ids in memory, in a
//! file or on Redis.
//!
//! ```
//! use cohortkit::{Client, Event, Retention, Unit};
//!
//! let client = Client::open(":memory:")?; // or "users.cohorts", or "redis://localhost"
//! client.track(Event::now("ada").named("signup").with("country", "FR"))?;
//! client.flush().wait()?; // or `.await`
//! let matrix = client.ask(Unit::Week, Retention::default()).wait()?;
//! # assert_eq!(matrix.cohorts().count(), 1);
//! # Ok::<(), cohortkit::Error>(())
//! ```
//!
//! Start at [`Client`]. The `cohortkit` command, which compares backends on your own events and
//! reads the same stores, is the default feature `cli`. A service turns it off with
//! `default-features = false`, and then compiles no reader of logs, no server and no clap.

pub use cohortkit_client::*;
