//! A server whose store keeps a sample of users.

use cohortkit_core::Sample;
use serde_json::json;

use super::{DAY, Server, events};
use crate::Folder;

#[test]
fn a_sample_takes_every_event_and_refuses_first_seen() {
    let sample = Sample::new(0.25).unwrap();
    let is_sampled = |user: &u64| sample.contains(&format!("u{user}"));
    let folder = Folder::new();
    let server = Server::start(&folder, "--store s --backend sample-0.25");

    let outsider = (0..).find(|user| !is_sampled(user)).unwrap();
    let refund = json!({"user": format!("u{outsider}"), "time": *DAY, "event": "refund"});
    server.post("/api/events", refund).ok();
    let funnel = server.fresh("/api/funnel?steps=refund").json();
    assert!(funnel["rows"][0]["users"] == 0 && funnel["rows"][0]["high"].as_f64() > Some(1.0));

    assert_eq!(server.post("/api/events", events(0..1000)).json()["stored"], 1000);
    assert_eq!(server.active(), 4 * (0..1000).filter(is_sampled).count() as u64);
    server.post("/api/first-seen", json!({"users": ["ada"]})).refuses(400, "only some users");
}
