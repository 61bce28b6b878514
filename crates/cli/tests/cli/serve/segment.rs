//! Segment's batch endpoint, and the OpenAPI document. `scripts/test-sdks` runs the real SDKs.

use serde_json::{Value, json};

use super::{DAY, Server};
use crate::{Folder, stores::column};

fn message(kind: &str, user: impl Into<Value>, more: Value) -> Value {
    let time = format!("{}T10:00:00.000+00:00", *DAY);
    let mut message = json!({"type": kind, "userId": user.into(), "timestamp": time});
    message.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    message
}

#[test]
fn messages_of_every_type_are_stored_and_a_bad_one_spoils_no_other() {
    let folder = Folder::new();
    let server = Server::start(&folder, "--store s --segment plan --segment context.locale");
    let batch = [
        message("track", "ada", json!({"event": "Paid", "properties": {"plan": "pro"}})),
        message("identify", 7, json!({"traits": {"plan": "free"}})),
        message("page", "7", json!({"context": {"traits": {"plan": "free"}, "locale": "de"}})),
        message("track", Value::Null, json!({"event": "Paid", "anonymousId": "x"})),
        message("track", "eve", json!({"event": "Paid", "timestamp": "2099-01-01T00:00:00Z"})),
        message("track", "eve", json!({})),
    ];
    let answer = server.post("/v1/batch", json!({"batch": batch, "context": {"locale": "fr"}}));
    let answer = answer.json();
    assert_eq!(["stored", "anonymous", "bad_rows"].map(|name| &answer[name]), [3, 1, 2]);
    assert!(answer["problem"].as_str().unwrap().starts_with("batch[4]: an event on 2099-01-01"));
    assert!(folder.read("log").contains("/v1/batch left out a message"));
    assert_eq!(server.metric("bad_rows_total"), 2);

    let store = server.fresh("/api/store").json();
    assert_eq!(store["events"], json!(["Paid", "identify", "page"]));
    assert_eq!(store["segments"], json!({"plan": ["free", "pro"], "context.locale": ["de", "fr"]}));
    assert_eq!(column(&folder, "active --store s --by plan", "users"), "1,1");

    server.post("/v1/batch", json!({"batch": [{"userId": 1}]})).refuses(400, "no type");
    server.post("/v1/batch", "{}").refuses(400, "batch");
}

#[test]
fn the_write_key_is_the_token_in_any_of_its_three_places() {
    let folder = Folder::with("token", "abc123");
    let server = Server::start(&folder, "--store s --token-file token");
    let post = |header: &str, key: Option<&str>| {
        let body = json!({"batch": [{"type": "identify", "userId": "ada"}], "writeKey": key});
        server.send("POST /v1/batch", header, &body.to_string())
    };
    post("", None).refuses(401, "write key");
    post("", Some("abc124")).refuses(401, "wrong");
    post("Authorization: Basic YWJjMTI0Og==\r\n", None).refuses(401, "wrong");
    folder.refuses("cohortkit active --store s", "no events");

    post("", Some("abc123")).ok();
    post("Authorization: Basic YWJjMTIzOg==\r\n", None).ok();
    post("Authorization: Bearer abc123\r\n", None).ok();
    assert_eq!(column(&folder, "active --store s", "users"), "1");

    let reader = Server::start(&folder, "--store s --read-only");
    reader.post("/v1/batch", json!({"batch": []})).refuses(403, "read-only");
}

#[test]
fn the_openapi_document_has_each_route_with_its_flags_and_fields() {
    let folder = Folder::new();
    let server = Server::start(&folder, "--store s");
    let document = server.get("/openapi.json").json();
    let paths = document["paths"].as_object().unwrap();
    assert!(paths.len() >= 15);
    for (path, methods) in paths {
        for method in methods.as_object().unwrap().keys() {
            let status = server.send(&format!("{} {path}", method.to_uppercase()), "", "").status;
            assert!([200, 400].contains(&status), "{method} {path}: {status}");
        }
    }
    let parameters = paths["/api/funnel"]["get"]["parameters"].as_array().unwrap();
    let step = parameters.iter().find(|parameter| parameter["name"] == "step").unwrap();
    assert_eq!(step["schema"]["type"], "array");

    let answer = &paths["/api/store"]["get"]["responses"]["200"]["content"]["application/json"];
    let described = answer["schema"]["properties"].as_object().unwrap();
    assert!(described.keys().eq(server.get("/api/store").json().as_object().unwrap().keys()));
    assert!(!document.to_string().contains("$ref"));
}
