//! On librdkafka's mock cluster, or on the broker that `COHORTKIT_KAFKA_BROKER` names.

use std::{
    collections::{BTreeMap, BTreeSet},
    pin::pin,
    process::Child,
    task::{Context, Waker},
    time::Duration,
};

use cohortkit_stream::kafka::rdkafka::{
    ClientConfig, Message, Offset, TopicPartitionList,
    admin::{AdminClient, AdminOptions, NewTopic, TopicReplication},
    consumer::{BaseConsumer, Consumer},
    message::{Header, Headers, OwnedHeaders, OwnedMessage},
    mocking::MockCluster,
    producer::{BaseProducer, BaseRecord, DefaultProducerContext, Producer},
    types::{RDKafkaApiKey, RDKafkaRespErr},
};
use cohortkit_testkit::{RedisServer, free_port, random, wait_until};
use serde_json::Value;

use crate::Folder;

const PARTITIONS: i32 = 3;

/// Topics `NAME-in`, `NAME-out` and `NAME-out.unreadable`.
struct Topics {
    name: &'static str,
    brokers: String,
    mock: Option<MockCluster<'static, DefaultProducerContext>>,
    folder: Folder,
}

struct Worker(Child);

impl Topics {
    fn new(name: &'static str) -> Self {
        let Ok(brokers) = std::env::var("COHORTKIT_KAFKA_BROKER") else {
            return Self::mocked(name);
        };
        let this = Self { name, brokers, mock: None, folder: Self::folder() };
        let (admin, names): (AdminClient<_>, _) =
            (this.config().create().unwrap(), Self::names(name));
        let topics = names
            .each_ref()
            .map(|name| NewTopic::new(name, PARTITIONS, TopicReplication::Fixed(1)));
        let mut creation = pin!(admin.create_topics(&topics, &AdminOptions::new()));
        wait_until(|| creation.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_ready());
        this
    }

    fn mocked(name: &'static str) -> Self {
        let mock = MockCluster::new(1).unwrap();
        Self::names(name).iter().for_each(|name| mock.create_topic(name, PARTITIONS, 1).unwrap());
        Self { name, brokers: mock.bootstrap_servers(), mock: Some(mock), folder: Self::folder() }
    }

    fn names(name: &str) -> [String; 3] {
        ["in", "out", "out.unreadable"].map(|topic| format!("{name}-{topic}"))
    }

    /// A killed worker keeps its partitions until its session ends.
    fn folder() -> Folder {
        Folder::with(
            "settings",
            "# Quick\r\nsession.timeout.ms = 6000\r\nheartbeat.interval.ms=500\r\n",
        )
    }

    fn config(&self) -> ClientConfig {
        ClientConfig::new().set("bootstrap.servers", &self.brokers).clone()
    }

    fn send(&self, values: impl IntoIterator<Item = String>) {
        let (producer, topic): (BaseProducer, _) =
            (self.config().create().unwrap(), format!("{}-in", self.name));
        for (value, at) in values.into_iter().zip(0..) {
            let headers = OwnedHeaders::new().insert(Header { key: "trace", value: Some("7") });
            let record = BaseRecord::to(&topic).key("key").payload(&value).headers(headers);
            producer.send(record.partition(at % PARTITIONS)).unwrap();
        }
        producer.flush(Duration::from_secs(30)).unwrap();
    }

    fn command(&self, flags: &str) -> String {
        let Self { name, brokers, .. } = self;
        format!(
            "cohortkit first-seen --kafka {brokers} --from-topic {name}-in --to-topic {name}-out --kafka-config settings {flags}"
        )
    }

    fn start(&self, flags: &str) -> Worker {
        Worker(self.folder.shell(&format!("exec {}", self.command(flags))).spawn().unwrap())
    }

    fn consumer(&self, topic: &str) -> (BaseConsumer, TopicPartitionList) {
        let (mut partitions, group) =
            (TopicPartitionList::new(), format!("cohortkit.{}-out", self.name));
        partitions.add_partition_range(&format!("{}-{topic}", self.name), 0, PARTITIONS - 1);
        (
            self.config()
                .set("group.id", group)
                .set("enable.auto.commit", "false")
                .create()
                .unwrap(),
            partitions,
        )
    }

    /// A topic from its start, until that is enough.
    fn read(&self, topic: &str, is_enough: impl Fn(&[OwnedMessage]) -> bool) -> Vec<OwnedMessage> {
        let ((consumer, mut partitions), mut read) = (self.consumer(topic), Vec::new());
        partitions.set_all_offsets(Offset::Beginning).unwrap();
        consumer.assign(&partitions).unwrap();
        wait_until(|| {
            let more = std::iter::from_fn(|| consumer.poll(Duration::from_millis(20)));
            read.extend(more.map(|message| message.unwrap().detach()));
            is_enough(&read)
        });
        read
    }

    /// How many messages the group has finished with.
    fn committed(&self) -> i64 {
        let (consumer, partitions) = self.consumer("in");
        let offsets = consumer.committed_offsets(partitions, Duration::from_secs(10)).unwrap();
        offsets
            .elements()
            .iter()
            .filter_map(|it| it.offset().to_raw())
            .map(|offset| offset.max(0))
            .sum()
    }
}

impl Worker {
    fn stop(mut self) {
        Folder::new().ok(&format!("kill {}", self.0.id()));
        assert!(self.0.wait().unwrap().success());
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

fn events(ids: std::ops::Range<u64>) -> impl Iterator<Item = String> {
    let users = random(ids.start).map(|user| user % 4000);
    ids.zip(users).map(|(id, user)| format!(r#"{{"id":{id},"user_id":"u{user}"}}"#))
}

/// The distinct ids, users and marks.
fn marks(messages: &[OwnedMessage]) -> BTreeSet<(u64, String, bool)> {
    let mark = |message: &OwnedMessage| {
        let row: Value = serde_json::from_slice(message.payload().unwrap()).unwrap();
        (row["id"].as_u64().unwrap(), row["user_id"].to_string(), row["is_new"].as_bool().unwrap())
    };
    messages.iter().map(mark).collect()
}

/// Every message has one mark however often it came, and every user one new message.
#[track_caller]
fn assert_settled(topics: &Topics, count: usize) {
    let ids = |read: &[_]| BTreeSet::from_iter(marks(read).into_iter().map(|mark| mark.0)).len();
    let (marks, mut firsts) =
        (marks(&topics.read("out", |read| ids(read) == count)), BTreeMap::new());
    assert_eq!(marks.len(), count);
    marks
        .into_iter()
        .for_each(|(_, user, is_new)| *firsts.entry(user).or_insert(0) += u32::from(is_new));
    assert!(firsts.values().all(|&firsts| firsts == 1));
}

fn header<'a>(message: &'a OwnedMessage, name: &str) -> &'a str {
    let header = message.headers().unwrap().iter().find(|header| header.key == name);
    str::from_utf8(header.unwrap().value.unwrap()).unwrap()
}

#[test]
fn messages_are_marked_and_unreadable_ones_set_aside() {
    let topics = Topics::new("plain");
    topics.send(events(0..3000).chain(["{\"user_id\": ".into()]));
    let worker = topics.start("--store file");
    assert_settled(&topics, 3000);
    let first = &topics.read("out", |read| !read.is_empty())[0];
    assert_eq!((first.key(), header(first, "trace")), (Some(&b"key"[..]), "7"));
    let dead = &topics.read("out.unreadable", |read| !read.is_empty())[0];
    assert_eq!(dead.payload(), Some(&b"{\"user_id\": "[..]));
    assert_eq!(header(dead, "cohortkit.origin"), "plain-in/0/1000");
    worker.stop();
    assert_eq!(topics.committed(), 3001);
}

#[test]
fn a_message_that_its_mark_makes_too_large_is_set_aside() {
    let topics = Topics::mocked("large");
    topics.folder.ok("echo message.max.bytes=2000 >>settings");
    let large = format!(r#"{{"user_id": "large", "padding": "{}"}}"#, "a".repeat(1950));
    topics.send([large].into_iter().chain(events(0..300)));
    let worker = topics.start("--store file");
    assert_settled(&topics, 300);
    let dead = &topics.read("out.unreadable", |read| !read.is_empty())[0];
    assert_eq!(header(dead, "cohortkit.origin"), "large-in/0/0");
    assert!(header(dead, "cohortkit.problem").contains("too large with its mark, which is true"));
    worker.stop();
    assert_eq!(topics.committed(), 301);
}

#[test]
fn a_group_survives_a_killed_worker() {
    let (topics, redis) = (Topics::new("group"), RedisServer::start(&[]));
    let store = format!("--store {}", redis.url());
    let (doomed, survivor) = (topics.start(&store), topics.start(&store));
    topics.send(events(0..3000));
    topics.read("out", |read| !read.is_empty());
    topics.send(events(3000..9000));
    drop(doomed);
    topics.send(events(9000..12_000));
    // tansu shares out a dead worker's partitions only when another joins, after its session has ended.
    let _successor = topics.mock.is_none().then(|| {
        std::thread::sleep(Duration::from_secs(12));
        topics.start(&store)
    });
    assert_settled(&topics, 12_000);
    wait_until(|| topics.committed() == 12_000);
    survivor.stop();
}

#[test]
fn a_failed_delivery_commits_no_offset_and_loses_no_user() {
    let (topics, redis) = (Topics::mocked("failed"), RedisServer::start(&[]));
    let (store, mock) = (format!("--store {}", redis.url()), topics.mock.as_ref().unwrap());
    topics.send(events(0..900));
    let refusal = RDKafkaRespErr::RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED;
    mock.request_errors(RDKafkaApiKey::Produce, &[refusal; 100]);
    topics.folder.refuses(&topics.command(&store), "cannot write to failed-out");
    assert_eq!(topics.committed(), 0);

    mock.clear_request_errors(RDKafkaApiKey::Produce);
    let _worker = topics.start(&store);
    assert_settled(&topics, 900);
}

#[test]
fn a_wrong_set_up_is_refused_without_showing_passwords() {
    let mut topics = Topics::mocked("wrong");
    topics.folder.refuses(&topics.command(""), "--store");
    topics.send(events(0..1500));
    topics
        .folder
        .refuses(&topics.command("--in-memory --user who"), "no message so far can be read");
    topics.brokers = format!("127.0.0.1:{}", free_port());
    topics
        .folder
        .refuses(&topics.command("--in-memory --timeout 200ms"), "no answer from 127.0.0.1");
    for line in ["sasl.passwrd=hunter2", "sasl.password: hunter2==", "hunter2"] {
        let run = topics
            .folder
            .run(&format!("echo '{line}' >settings; {}", topics.command("--in-memory")));
        assert!(
            run.code == 2 && run.err.contains("setting") && !run.err.contains("hunter2"),
            "{}",
            run.err
        );
    }
}
