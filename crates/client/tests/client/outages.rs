//! Nothing is dropped silently while the store is away.

use std::{sync::mpsc, time::Duration};

use cohortkit_client::{Client, Error, Event};
use cohortkit_testkit::{RedisServer, wait_until};

use crate::active_today;

/// Makes a server refuse every write, or take them again.
fn set_full(server: &RedisServer, is_full: bool) {
    server.run::<()>(&format!("CONFIG SET maxmemory {}", u8::from(is_full)));
}

#[test]
fn a_flush_says_why_not_and_a_full_queue_refuses_until_the_store_is_back() {
    let server = RedisServer::start(&[]);
    let client = Client::builder(server.url()).queue(10).on_notice(|_| ()).open().unwrap();
    set_full(&server, true);
    (0..10).for_each(|user: u32| client.track(Event::now(user)).unwrap());
    assert!(matches!(client.track(Event::now(10)), Err(Error::Busy(_))));
    assert!(client.flush().wait().unwrap_err().to_string().contains("out of memory"));
    assert!(client.health().is_err());

    set_full(&server, false);
    wait_until(|| client.totals().written.events == 10);
    assert_eq!(active_today(&client), 10.0);
}

#[test]
fn a_client_that_is_dropped_says_how_many_events_were_never_stored() {
    let server = RedisServer::start(&[]);
    let (notices, heard) = mpsc::channel();
    let builder = Client::builder(server.url()).timeout(Duration::from_millis(100));
    let client = builder.on_notice(move |it| notices.send(it.to_owned()).unwrap()).open().unwrap();
    drop(server);
    (0..3).for_each(|user: u32| client.track(Event::now(user)).unwrap());
    drop(client);
    assert!(heard.try_iter().last().unwrap().starts_with("3 tracked events were never stored"));
}
