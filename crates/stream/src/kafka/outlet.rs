use std::{sync::OnceLock, time::Duration};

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
    producer: BaseProducer<FirstFailure>,
    partitions: i32,
}

#[derive(Default)]
struct FirstFailure(OnceLock<String>);

impl ClientContext for FirstFailure {}

impl ProducerContext for FirstFailure {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult<'_>, (): ()) {
        if let Err((cause, message)) = result {
            self.0.get_or_init(|| format!("cannot write to {}: {cause}", message.topic()));
        }
    }
}

impl<'a> Outlet<'a> {
    /// Fails unless both topics are there.
    pub fn new(kafka: &'a Kafka) -> Result<Self, Error> {
        let producer: BaseProducer<_> =
            kafka.config()?.create_with_context(FirstFailure::default())?;
        let partitions = kafka.partitions(producer.client(), &kafka.output)?;
        kafka.partitions(producer.client(), &kafka.dead_letters)?;
        Ok(Self { kafka, producer, partitions })
    }

    /// With a new value. Messages with no key keep their order by keeping their partition's number.
    pub fn pass_on(&self, message: &BorrowedMessage, value: &[u8]) -> Result<(), Error> {
        let partition = message.key().is_none().then(|| message.partition() % self.partitions);
        self.send(BaseRecord {
            partition,
            payload: Some(value),
            ..copy(message, &self.kafka.output)
        })
    }

    /// Unchanged, with headers that say where it was and what is wrong.
    pub fn set_aside(
        &self,
        message: &BorrowedMessage,
        origin: &str,
        problem: &str,
    ) -> Result<(), Error> {
        let mut record = copy(message, &self.kafka.dead_letters);
        let notes = [("cohortkit.origin", origin), ("cohortkit.problem", problem)];
        let add = |all: OwnedHeaders, (key, note)| all.insert(Header { key, value: Some(note) });
        record.headers = Some(notes.into_iter().fold(record.headers.unwrap_or_default(), add));
        self.send(record)
    }

    /// Waits until the brokers have everything. The client gives up on a message after five minutes.
    pub fn flush(&self) -> Result<(), Error> {
        while self.producer.in_flight_count() > 0 {
            self.producer.poll(PAUSE);
        }
        self.producer.context().0.get().map_or(Ok(()), |failure| Err(Error::Kafka(failure.clone())))
    }

    fn send(&self, mut record: BaseRecord<[u8], [u8]>) -> Result<(), Error> {
        loop {
            record = match self.producer.send(record) {
                Ok(()) => return Ok(()),
                Err((KafkaError::MessageProduction(RDKafkaErrorCode::QueueFull), record)) => record,
                Err((cause, _)) => return Err(cause.into()),
            };
            self.producer.poll(PAUSE);
        }
    }
}

fn copy<'a>(message: &'a BorrowedMessage, topic: &'a str) -> BaseRecord<'a, [u8], [u8]> {
    BaseRecord {
        key: message.key(),
        payload: message.payload(),
        timestamp: message.timestamp().to_millis(),
        headers: message.headers().map(|headers| headers.detach()),
        ..BaseRecord::to(topic)
    }
}
