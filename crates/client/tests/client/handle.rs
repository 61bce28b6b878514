//! What the handle offers, in every kind of place.

use std::{fmt::Debug, thread};

use cohortkit_client::{Client, Error, Event, Funnel, Retention, Unit};
use cohortkit_testkit::RedisServer;
use tempfile::TempDir;

use crate::active_today;

/// Runs a test on memory, on a file and on Redis.
fn in_every_place(test: impl Fn(&str)) {
    let folder = TempDir::new().unwrap();
    let server = RedisServer::start(&[]);
    test(":memory:");
    test(folder.path().join("users.cohorts").to_str().unwrap());
    test(&server.url());
}

#[test]
fn plain_threads_share_a_client_and_an_answer_holds_all_that_was_tracked() {
    fn is_shareable(_: &(impl Clone + Send + Sync + Debug)) {}
    in_every_place(|location| {
        let client = Client::open(location).unwrap();
        is_shareable(&client);
        thread::scope(|threads| {
            for first in [0, 500, 1000, 1500] {
                let client = client.clone();
                let track = move |user: i32| client.track(Event::now(user)).unwrap();
                threads.spawn(move || (first..first + 1000).for_each(track));
            }
        });
        assert_eq!(active_today(&client), 2500.0);
        assert_eq!(client.totals().written.events, 4000);
    });
}

#[tokio::test]
async fn tasks_await_it_on_a_runtime_with_one_thread() {
    let client = Client::open(":memory:").unwrap();
    let mut tasks = tokio::task::JoinSet::new();
    for user in 0..64_u8 {
        let client = client.clone();
        tasks.spawn(async move {
            client.track(Event::now(user).named("view")).unwrap();
            client.flush().await.unwrap();
            client.first_seen([user / 2]).await.unwrap()[0]
        });
    }
    assert_eq!(tasks.join_all().await.into_iter().filter(|&is_new| is_new).count(), 32);
    let matrix = client.ask(Unit::Day, Retention::default()).await.unwrap();
    assert_eq!(matrix.cohorts().last().unwrap().size.unwrap().value, 64.0);
}

#[test]
fn dropping_the_last_clone_stores_what_was_tracked() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("users.cohorts");
    let client = Client::open(&path).unwrap();
    (0..1000).for_each(|user: u32| client.track(Event::now(user)).unwrap());
    drop(client);
    assert_eq!(active_today(&Client::open(&path).unwrap()), 1000.0);
}

#[test]
fn an_id_is_the_same_user_whatever_its_type() {
    let client = Client::open(":memory:").unwrap();
    let sevens = [Event::now(7_u8), Event::now(7_i64), Event::now(7_u128), Event::now("7")];
    let negatives = [Event::now(-7_i32), Event::now(String::from("-7"))];
    sevens.into_iter().chain(negatives).for_each(|event| client.track(event).unwrap());
    assert_eq!(active_today(&client), 2.0);

    #[cfg(feature = "uuid")]
    {
        let id = uuid::Uuid::from_u128(0x1234_5678_9abc_def0_1234_5678_9abc_def0);
        client.track(Event::now(id)).unwrap();
        client.track(Event::now(id.to_string())).unwrap();
        assert_eq!(active_today(&client), 3.0);
    }
}

#[test]
fn an_answer_serializes_with_its_labels() {
    let site = crate::Site::new(&[Unit::Day], crate::at(0, 9));
    let client = site.client();
    for name in ["view", "pay"] {
        client.track(Event::new("ada", crate::at(0, 9)).named(name)).unwrap();
    }
    let matrix = client.ask(Unit::Day, Retention::default()).wait().unwrap();
    let json = serde_json::to_value(matrix).unwrap();
    assert_eq!(json["periods"], serde_json::json!({"20605": "2026-06-01"}));
    assert_eq!(json["backend"], "roaring");

    let steps = Funnel { steps: vec!["view".into(), "pay".into()], ..Funnel::default() };
    let funnel = client.ask(Unit::Day, steps).wait().unwrap();
    assert!(serde_json::to_value(funnel).unwrap()["figures"].is_array());
}

#[test]
fn a_forgotten_user_is_in_no_answer_and_is_new_and_offline() {
    in_every_place(|location| {
        let client = Client::open(location).unwrap();
        let users = ["ada", "bob"];
        assert_eq!(client.first_seen(users).wait().unwrap(), [true, true]);
        client.heartbeat(users).wait().unwrap();
        users.iter().for_each(|&user| client.track(Event::now(user)).unwrap());

        assert_eq!(client.forget(["ada", "nobody"]).wait().unwrap().not_found, [1]);
        assert_eq!(active_today(&client), 1.0);
        assert_eq!(client.are_online(users).wait().unwrap(), [false, true]);
        assert_eq!(client.count_online().wait().unwrap(), 1);
        assert_eq!(client.first_seen(users).wait().unwrap(), [true, false]);
    });
}

#[test]
fn a_store_is_followed_unless_another_is_asked_for() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("users.cohorts");
    drop(Client::builder(&path).zone("Asia/Tokyo").backend("bitmap").open().unwrap());
    assert_eq!(Client::open(&path).unwrap().definition().zone, "Asia/Tokyo");
    for other in [Client::builder(&path).zone("UTC"), Client::builder(&path).backend("set")] {
        assert!(matches!(other.open(), Err(Error::Invalid(_))));
    }
    let reader = Client::builder(&path).read_only(true).open().unwrap();
    assert!(reader.track(Event::now(1)).is_err());
}
