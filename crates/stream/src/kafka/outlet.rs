use std::{
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use rdkafka::{
    ClientContext, Message,
    error::{KafkaError, RDKafkaErrorCode},
    message::{BorrowedMessage, DeliveryResult, Header, OwnedHeaders},
    producer::{BaseProducer, BaseRecord, Producer, ProducerContext},
};

use super::Kafka;
use crate::Error;

const PAUSE: Duration = Duration::from_millis(1);

/// Writes the output and the dead letters.
pub struct Outlet<'a> {
    kafka: &'a Kafka,
    producer: BaseProducer<Deliveries>,
    partitions: i32,
}

/// A record to send. Its number is the caller's own, by which a refusal names it.
type Record<'a> = BaseRecord<'a, [u8], [u8], usize>;

/// What has gone wrong since the last flush.
#[derive(Default)]
struct Failures {
    /// The numbers of the records that were refused for their size.
    too_large: Vec<usize>,
    /// The first failure of any other kind.
    other: Option<String>,
}

#[derive(Default)]
struct Deliveries(Mutex<Failures>);

impl Deliveries {
    fn failures(&self) -> MutexGuard<'_, Failures> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn note_failure(&self, cause: &KafkaError, topic: &str, number: usize) {
        let mut failures = self.failures();
        match cause.rdkafka_error_code() {
            Some(RDKafkaErrorCode::MessageSizeTooLarge) => failures.too_large.push(number),
            _ => _ = failures.other.get_or_insert(format!("cannot write to {topic}: {cause}")),
        }
    }
}

impl ClientContext for Deliveries {}

impl ProducerContext for Deliveries {
    type DeliveryOpaque = usize;

    fn delivery(&self, result: &DeliveryResult<'_>, number: usize) {
        if let Err((cause, message)) = result {
            self.note_failure(cause, message.topic(), number);
        }
    }
}

impl<'a> Outlet<'a> {
    /// Fails unless both topics are there.
    pub fn new(kafka: &'a Kafka) -> Result<Self, Error> {
        let producer: BaseProducer<_> =
            kafka.config()?.create_with_context(Deliveries::default())?;
        let partitions = kafka.partitions(producer.client(), &kafka.output)?;
        kafka.partitions(producer.client(), &kafka.dead_letters)?;
        Ok(Self { kafka, producer, partitions })
    }

    /// Sends a message to the output with a new value. One with no key keeps its order by keeping
    /// its partition's number.
    pub fn pass_on(&self, message: &BorrowedMessage, value: &[u8], number: usize) {
        let partition = message.key().is_none().then(|| message.partition() % self.partitions);
        let record = copy(message, &self.kafka.output, number);
        self.send(BaseRecord { partition, payload: Some(value), ..record });
    }

    /// Sends a message to the dead letters, with headers that say where it was and what is wrong.
    pub fn set_aside(&self, message: &BorrowedMessage, problem: &str, number: usize) {
        let record = copy(message, &self.kafka.dead_letters, number);
        self.send(with_notes(record, message, problem));
    }

    /// The same with those headers alone, for a message that is too large to take them.
    pub fn point_to(&self, message: &BorrowedMessage, problem: &str, number: usize) {
        let record = BaseRecord::with_opaque_to(&self.kafka.dead_letters, number);
        self.send(with_notes(record, message, problem));
    }

    /// Waits until the brokers have answered for everything, and gives the numbers of the records
    /// that were too large, in order. The client gives up on a message after five minutes.
    pub fn flush(&self) -> Result<Vec<usize>, Error> {
        while self.producer.in_flight_count() > 0 {
            self.producer.poll(PAUSE);
        }
        let Failures { mut too_large, other } =
            std::mem::take(&mut *self.producer.context().failures());
        too_large.sort_unstable();
        other.map_or(Ok(too_large), |failure| Err(Error::Kafka(failure)))
    }

    /// A failure is reported by the next flush.
    fn send(&self, mut record: Record) {
        while let Err((cause, unsent)) = self.producer.send(record) {
            if cause.rdkafka_error_code() != Some(RDKafkaErrorCode::QueueFull) {
                let deliveries = self.producer.context();
                return deliveries.note_failure(&cause, unsent.topic, unsent.delivery_opaque);
            }
            record = unsent;
            self.producer.poll(PAUSE);
        }
    }
}

/// Where a message is: its topic, partition and offset.
pub fn origin(message: &BorrowedMessage) -> String {
    format!("{}/{}/{}", message.topic(), message.partition(), message.offset())
}

fn with_notes<'a>(mut record: Record<'a>, message: &BorrowedMessage, problem: &str) -> Record<'a> {
    let origin = origin(message);
    let notes = [("cohortkit.origin", &*origin), ("cohortkit.problem", problem)];
    let add = |all: OwnedHeaders, (key, note)| all.insert(Header { key, value: Some(note) });
    record.headers = Some(notes.into_iter().fold(record.headers.unwrap_or_default(), add));
    record
}

fn copy<'a>(message: &'a BorrowedMessage, topic: &'a str, number: usize) -> Record<'a> {
    BaseRecord {
        key: message.key(),
        payload: message.payload(),
        timestamp: message.timestamp().to_millis(),
        headers: message.headers().map(|headers| headers.detach()),
        ..BaseRecord::with_opaque_to(topic, number)
    }
}
