//! `cohortkit serve`, over sockets on loopback.

mod api;
mod faults;
mod guards;
mod ids;
mod limits;
mod sample;
mod segment;
mod temporary;
mod writing;

use std::{
    fs,
    io::{self, Read, Write},
    net::TcpStream,
    process::Child,
    time::Duration,
};

use cohortkit_testkit::wait_until;
use serde_json::Value;

use crate::Folder;

/// A server that is killed when dropped. What it says goes to the file `log`.
struct Server {
    process: Child,
    address: String,
}

#[derive(Debug)]
struct Response {
    status: u16,
    head: String,
    body: String,
}

impl Server {
    fn start(folder: &Folder, flags: &str) -> Self {
        fs::write(folder.path("log"), "").unwrap();
        let mut process = folder.spawn(&format!("cohortkit serve --listen 0 {flags} 2>log"));
        let address = || {
            let log = folder.read("log");
            Some(log.split_once("Listening on http://")?.1.split_once('\n')?.0.to_owned())
        };
        wait_until(|| address().is_some() || process.try_wait().unwrap().is_some());
        Self { process, address: address().unwrap_or_else(|| panic!("{}", folder.read("log"))) }
    }

    /// A connection on which a request's head has been sent. Each of `headers` ends its line.
    fn begin(&self, request: &str, headers: &str) -> io::Result<TcpStream> {
        let mut stream = TcpStream::connect(&self.address)?;
        stream.set_read_timeout(Some(Duration::from_secs(60)))?;
        let host = format!("Host: {}\r\n", self.address);
        let host = if headers.contains("Host:") { "" } else { &host };
        let head = format!("{request} HTTP/1.1\r\n{host}{headers}Connection: close\r\n\r\n");
        stream.write_all(head.as_bytes()).map(|()| stream)
    }

    fn try_send(
        &self,
        request: &str,
        headers: &str,
        body: impl AsRef<[u8]>,
    ) -> io::Result<Response> {
        let body = body.as_ref();
        let headers = format!("{headers}Content-Length: {}\r\n", body.len());
        let mut stream = self.begin(request, &headers)?;
        // A refusal may come before the body has gone.
        _ = stream.write_all(body);
        Response::read(stream)
    }

    fn send(&self, request: &str, headers: &str, body: &str) -> Response {
        self.try_send(request, headers, body).unwrap()
    }

    fn get(&self, path: &str) -> Response {
        self.send(&format!("GET {path}"), "", "")
    }

    fn fresh(&self, path: &str) -> Response {
        self.send(&format!("GET {path}"), "Cache-Control: no-cache\r\n", "")
    }

    fn post(&self, path: &str, body: impl ToString) -> Response {
        self.send(&format!("POST {path}"), "", &body.to_string())
    }

    /// The users of the first day.
    #[track_caller]
    fn active(&self) -> u64 {
        self.fresh("/api/active").json()["rows"][0]["users"].as_u64().unwrap()
    }

    fn metric(&self, name: &str) -> u64 {
        let (page, name) = (self.get("/metrics").body, format!("cohortkit_{name} "));
        page.lines().find_map(|line| line.strip_prefix(&name)?.parse().ok()).unwrap()
    }

    fn signal(&self, name: &str) {
        Folder::new().ok(&format!("kill -{name} {}", self.process.id()));
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

impl Response {
    fn read(mut stream: TcpStream) -> io::Result<Self> {
        let mut text = Vec::new();
        // A reset after the answer takes nothing from it.
        _ = stream.read_to_end(&mut text);
        let text = String::from_utf8(text).unwrap();
        let (head, body) = text.split_once("\r\n\r\n").ok_or(io::ErrorKind::UnexpectedEof)?;
        Ok(Self { status: head[9..12].parse().unwrap(), head: head.into(), body: body.into() })
    }

    #[track_caller]
    fn ok(self) -> String {
        assert_eq!(self.status, 200, "{}", self.body);
        self.body
    }

    #[track_caller]
    fn json(self) -> Value {
        serde_json::from_str(&self.ok()).unwrap()
    }

    fn header(&self, name: &str) -> &str {
        let value = self.head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "));
        value.unwrap_or_default()
    }

    #[track_caller]
    fn refuses(self, status: u16, cause: &str) {
        let error = serde_json::from_str::<Value>(&self.body).unwrap_or_default()["error"].take();
        let names_cause = error.as_str().is_some_and(|error| error.contains(cause));
        assert!(self.status == status && names_cause, "{} {}", self.status, self.body);
    }
}

/// An event of each of these users, all on one day.
fn events(users: impl IntoIterator<Item = u64>) -> String {
    let line = |user| format!("{{\"user\":\"u{user}\",\"time\":\"{}\"}}\n", *DAY);
    users.into_iter().map(line).collect()
}

/// A week ago, which is neither too old for a new store nor live.
static DAY: std::sync::LazyLock<String> = std::sync::LazyLock::new(|| days_ago(7));

fn days_ago(days: u32) -> String {
    let then = std::time::SystemTime::now() - Duration::from_hours(24) * days;
    cohortkit_analytics::Calendar::utc(cohortkit_core::Unit::Day).date(then.into()).to_string()
}
