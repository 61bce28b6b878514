use std::{
    io::{Read, Write},
    net::TcpStream,
};

use serde_json::json;

use super::{DAY, Response, Server, days_ago, events};
use crate::Folder;

#[test]
fn an_unsafe_or_mistaken_start_is_refused_and_leaves_no_store() {
    let folder = Folder::with("blank", "\n");
    let serve = |flags: &str| format!("cohortkit serve --store s.cohorts {flags}");
    folder.refuses(&serve("--listen 0.0.0.0:0"), "needs a token");
    folder.refuses(&serve("--listen 0 --token-file blank"), "a token is one or more");
    folder.refuses(&serve("--listen 0 --read-only"), "there is no store");
    folder.refuses(&serve("--listen 0 --backend bloom"), "needs --capacity");
    assert!(!folder.path("s.cohorts").exists());

    let server = Server::start(&folder, "--store s.cohorts");
    folder.refuses(&serve(&format!("--listen {}", server.address)), "cannot listen");
    folder.refuses(&serve("--listen 0 --tz Asia/Tokyo"), "the store has the zone UTC");
}

#[test]
fn with_a_token_only_the_health_check_and_the_empty_page_are_open() {
    let folder = Folder::with("token", "open-sesame\n");
    let server = Server::start(&folder, "--store s.cohorts --token-file token");
    for request in ["GET /api/store", "GET /metrics", "GET /api/online", "POST /api/events"] {
        let with = |token| format!("Authorization: Bearer {token}\r\nHost: stats.example\r\n");
        server.send(request, "", "[]").refuses(401, "send the token");
        for wrong in ["open", "open-sesamE", "open-sesame!"] {
            server.send(request, &with(wrong), "[]").refuses(401, "wrong");
        }
        server.send(request, &with("open-sesame"), "[]").ok();
    }
    assert_eq!(server.get("/health").json(), json!({"status": "ok"}));
    assert!(!(server.get("/").ok() + &folder.read("log")).contains("sesame"));
}

#[test]
fn a_page_of_another_site_can_neither_read_nor_write() {
    let folder = Folder::new();
    let server = Server::start(&folder, "--store s.cohorts");
    let ours = format!("Origin: http://{}\r\nSec-Fetch-Site: same-origin\r\n", server.address);
    server.send("POST /api/events", &ours, &events([0])).ok();
    for (headers, cause) in [
        ("Origin: https://other.example", "other sites"),
        ("Origin: http://127.0.0.1:1", "other sites"),
        ("Origin: null", "other sites"),
        ("Sec-Fetch-Site: cross-site", "other sites"),
        ("Sec-Fetch-Site: same-site", "other sites"),
        ("Host: rebound.example\r\nOrigin: http://rebound.example", "Host"),
        ("Host: localhost.rebound.example", "Host"),
    ] {
        let headers = format!("{headers}\r\n");
        server.send("POST /api/events", &headers, &events([1])).refuses(403, cause);
        server.send("GET /api/active", &headers, "").refuses(403, cause);
    }
    assert_eq!(server.active(), 1);
    let linked =
        server.send("GET /?view=ab", "Host: [::1]:80\r\nSec-Fetch-Site: cross-site\r\n", "");
    assert!(linked.header("content-security-policy").contains("frame-ancestors 'none'"));
    assert!(linked.ok().contains("dashboard.js"));
}

#[test]
fn users_text_is_escaped_in_every_fragment() {
    let (folder, text) = (Folder::new(), "<b>\"x");
    let server = Server::start(&folder, "--store s.cohorts --segment tag");
    let event = |user, tag| json!({"user": user, "time": *DAY, "event": text, "tag": tag});
    server.post("/api/events", json!([event(1, text), event(2, "plain")])).ok();
    for question in ["retention?", "active?", "lifecycle?", "ab?", "funnel?steps=%3Cb%3E%22x&"] {
        let html = server.get(&format!("/api/{question}by=tag&format=html")).ok();
        assert!(html.contains("&#60;b&#62;&#34;x") && !html.contains(text), "{html}");
    }
}

#[test]
fn bodies_questions_and_slow_clients_are_limited() {
    let folder = Folder::new();
    let server = Server::start(&folder, "--store s.cohorts --max-body 1kB --max-cells 1000");
    let log = json!([{"user": 1, "time": days_ago(100)}, {"user": 1, "time": *DAY}]);
    server.post("/api/events", log).ok();
    server.get("/api/retention?period=day").refuses(400, "the limit is 1000");
    server.get("/api/active?window=1,2,3").refuses(400, "the limit is 1000");
    server.get(&format!("/api/retention?period=day&from={}", days_ago(20))).ok();

    let large = events(0..100);
    server.post("/api/events", &large).refuses(413, "larger than 1000 bytes");
    let mut chunked = server.begin("POST /api/events", "Transfer-Encoding: chunked\r\n").unwrap();
    _ = chunked.write_all(format!("{:x}\r\n{large}\r\n0\r\n\r\n", large.len()).as_bytes());
    Response::read(chunked).unwrap().refuses(413, "larger than 1000 bytes");
    drop(server);

    let server = Server::start(&folder, "--store s.cohorts --client-timeout 500ms");
    let mut silent = TcpStream::connect(&server.address).unwrap();
    let halting = server.begin("POST /api/events", "Content-Length: 100\r\n").unwrap();
    Response::read(halting).unwrap().refuses(408, "too slowly");
    assert_eq!(silent.read(&mut [0]).unwrap(), 0);
}
