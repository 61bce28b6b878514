//! One client cannot keep the others waiting, and each limit holds.

use std::{
    fs,
    io::{Read, Write},
    net::TcpStream,
};

use super::{Response, Server, events};
use crate::Folder;

/// With this, a request that waited for another to time out would fail its test.
const PATIENT: &str = "--store s --client-timeout 10m";

/// An upload of `length` bytes, which stops after `sent` of them.
fn stalled(server: &Server, length: usize, sent: usize) -> TcpStream {
    let head = format!("Content-Length: {length}\r\n");
    let mut stream = server.begin("POST /api/events", &head).unwrap();
    stream.write_all(&vec![b' '; sent]).unwrap();
    stream
}

#[test]
fn uploads_that_stall_hold_up_no_other_write() {
    let folder = Folder::new();
    let server = Server::start(&folder, &format!("{PATIENT} --max-body 1MB"));
    let _at_once = Vec::from_iter((0..40).map(|_| stalled(&server, 1_000_000, 1)));
    let _midway = Vec::from_iter((0..20).map(|_| stalled(&server, 1_000_000, 300_000)));
    server.post("/api/events", events(0..10)).ok();
    let large = events(0..20_000);
    assert!(large.len() > 500_000);
    server.post("/api/events", large).ok();
    assert_eq!(server.active(), 20_000);
}

#[test]
fn silent_connections_make_way_for_new_ones_oldest_first() {
    let folder = Folder::new();
    let server = Server::start(&folder, PATIENT);
    let mut idle = Vec::from_iter((0..300).map(|_| TcpStream::connect(&server.address).unwrap()));
    let _stalled = Vec::from_iter((0..560).map(|_| stalled(&server, 100, 1)));
    server.get("/health").ok();
    server.post("/api/events", events(0..10)).ok();
    assert_eq!(idle[0].read(&mut [0]).unwrap(), 0);
}

#[test]
fn more_large_bodies_than_there_is_room_for_all_get_their_turn() {
    let folder = Folder::new();
    let server = Server::start(&folder, "--store s --max-body 400kB");
    std::thread::scope(|threads| {
        for first in (0..24).map(|client| client * 1000) {
            let server = &server;
            threads.spawn(move || server.post("/api/events", events(first..first + 9000)).ok());
        }
    });
    assert_eq!(server.active(), 32_000);
}

#[test]
fn a_compressed_body_is_limited_by_its_inflated_size() {
    let folder = Folder::new();
    let server = Server::start(&folder, "--store s --max-body 10kB");
    let gzip = |text: String| {
        fs::write(folder.path("body"), text).unwrap();
        folder.ok("gzip --force body");
        fs::read(folder.path("body.gz")).unwrap()
    };
    let post = |encoding: &str, body: &[u8]| {
        let header = format!("Content-Encoding: {encoding}\r\n");
        server.try_send("POST /api/events", &header, body).unwrap()
    };
    let small = gzip(events(0..100));
    assert_eq!(post("gzip", &small).json()["stored"], 100);
    post("gzip", &gzip(" ".repeat(5_000_000))).refuses(413, "larger than 10000 bytes");
    post("gzip", &small[..small.len() - 9]).refuses(400, "not whole gzip");
    post("br", &small).refuses(415, "gzip");
}

#[test]
fn a_head_that_is_too_large_is_refused() {
    let folder = Folder::new();
    let server = Server::start(&folder, "--store s --presence-timeout 5m");
    let head = format!("Padding: {}\r\n", "a".repeat(100_000));
    assert_eq!(Response::read(server.begin("GET /health", &head).unwrap()).unwrap().status, 431);
    assert_eq!(server.get("/api/online").json()["timeout_seconds"], 300.0);
}
