//! Ids mean over HTTP what they mean in a log.

use serde_json::json;

use super::{Server, days_ago};
use crate::Folder;

#[test]
fn requests_read_ids_as_logs_do() {
    let folder = Folder::new();
    let server = Server::start(&folder, "--store users");
    let users =
        json!({"users": ["None", "1.2345678E7", 12_345_678, "ada"], "event_ids": [1, 2, 3, 4]});
    let marks = server.post("/api/first-seen", users).json();
    assert_eq!(marks["is_new"], json!([false, true, false, true]));
    assert_eq!(
        server.post("/api/first-seen", json!({"users": ["None"]})).json()["is_new"][0],
        false
    );
    server.post("/api/heartbeat", json!({"users": ["undefined", "ada"]})).ok();
    assert_eq!(server.get("/api/online").json()["count"], 1);
    server.post("/api/first-seen", json!({"users": ["1.23457E+15"]})).refuses(400, "rounded");

    let event = json!({"user": "ada", "time": days_ago(0)});
    server.post("/api/events?user=typo", event).refuses(400, "there is no column");
}

#[test]
fn events_are_read_from_the_column_that_the_store_was_loaded_from() {
    let today = days_ago(0);
    let folder = Folder::with("log", &format!("login,time\nada,{today}\n"));
    folder.ok("cohortkit ingest log --store users --user login");
    let server = Server::start(&folder, "--store users");
    server.post("/api/events", json!({"login": "ada", "user_id": 1, "time": today})).ok();
    assert_eq!(server.active(), 1);
    server.post("/api/events", json!({"user_id": 1, "time": today})).refuses(400, "login");
}
