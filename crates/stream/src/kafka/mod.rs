//! From one Kafka topic of JSON objects to another.
//!
//! A batch is marked, delivered and committed to the store, and only then are its offsets committed.
//! A message is known by its topic, partition and offset, so one that is read again gets the same mark.

mod outlet;
mod settings;

use std::{
    collections::BTreeMap,
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use cohortkit_core::Id;
use cohortkit_events::Messages;
use outlet::Outlet;
use rdkafka::{
    Message, Offset, TopicPartitionList,
    consumer::{BaseConsumer, Consumer},
    error::KafkaError,
    message::BorrowedMessage,
};
pub use {rdkafka, settings::Kafka};

use crate::{Error, Marker, Tally};

/// The most messages in a batch, and the most bytes.
const BATCH: (usize, usize) = (50_000, 16 << 20);

/// The wait for a batch's first message, after which it looks whether it is to stop.
const IDLE: Duration = Duration::from_millis(100);

/// Messages that are unreadable, with none that is not, after which the set-up is taken to be wrong.
const PATIENCE: u64 = 1000;

/// What a relay has to say as it goes.
#[derive(Debug, Clone, Copy)]
pub enum News<'a> {
    /// A batch has been delivered.
    Delivered(&'a Tally),
    /// A message is going to the dead-letter topic: which, and why.
    Unreadable(&'a str),
    /// Something is wrong that may pass, such as a broker's being down.
    Trouble(&'a str),
}

impl Marker {
    /// Relays messages until `stop` is set, then finishes the batch in hand and leaves the group.
    pub fn relay(
        &mut self,
        kafka: &Kafka,
        stop: &AtomicBool,
        mut watch: impl FnMut(News),
    ) -> Result<(), Error> {
        let (consumer, outlet) = (kafka.consumer()?, Outlet::new(kafka)?);
        let mut messages = Messages::new(&self.rows)?;
        while !stop.load(Ordering::Relaxed) {
            let batch = poll(&consumer, &mut watch)?;
            if !batch.is_empty() {
                self.deliver(&batch, &mut messages, &outlet, &mut watch)?;
                self.first_seen.commit()?;
                store_offsets(&consumer, &kafka.input, &batch)?;
                watch(News::Delivered(&self.tally));
            }
        }
        Ok(())
    }

    fn deliver(
        &mut self,
        batch: &[BorrowedMessage],
        messages: &mut Messages,
        outlet: &Outlet,
        watch: &mut impl FnMut(News),
    ) -> Result<(), Error> {
        let (mut readable, mut unreadable) = (Vec::with_capacity(batch.len()), Vec::new());
        for message in batch {
            match message
                .payload()
                .map_or(Err("it has no value".into()), |text| messages.push(text))
            {
                Ok(()) => readable.push(message),
                Err(problem) => unreadable.push((message, problem)),
            }
        }
        self.tally.unreadable += unreadable.len() as u64;
        if let Some((_, problem)) = unreadable.last()
            && !messages.is_settled()
            && self.tally.unreadable >= PATIENCE
        {
            return Err(Error::Kafka(format!("no message so far can be read: {problem}")));
        }

        let mut records = messages.take();
        if self.rows.event_id.is_none() {
            let named = readable.iter().zip(records.have_users()).filter(|(_, has_user)| *has_user);
            records.event_ids = named.map(|(message, _)| identity(message)).collect();
        }
        let marks = self.mark(std::slice::from_ref(&records), true)?;
        let mut value = Vec::new();
        for (number, (is_new, pieces)) in records.lines(&marks).enumerate() {
            if is_new || !self.only_new {
                value.clear();
                pieces.iter().for_each(|piece| value.extend_from_slice(piece));
                outlet.pass_on(readable[number], value.trim_ascii_end(), number);
            }
        }
        // A broker refuses a whole group of messages for its size, so each is tried again alone.
        let refused = outlet.flush()?;
        let lines = records.lines(&marks).enumerate().take(refused.last().map_or(0, |it| it + 1));
        for (number, (is_new, pieces)) in lines {
            if refused.binary_search(&number).is_ok() {
                outlet.pass_on(readable[number], pieces.concat().trim_ascii_end(), number);
                if !outlet.flush()?.is_empty() {
                    let problem = format!("it is too large with its mark, which is {is_new}");
                    unreadable.push((readable[number], problem));
                    self.tally.unreadable += 1;
                }
            }
        }
        set_aside(&unreadable, outlet, watch)?;
        self.tally.add(&[records], &marks);
        Ok(())
    }
}

/// Sends messages to the dead-letter topic, each with its problem.
fn set_aside(
    messages: &[(&BorrowedMessage, String)],
    outlet: &Outlet,
    watch: &mut impl FnMut(News),
) -> Result<(), Error> {
    for (number, (message, problem)) in messages.iter().enumerate() {
        watch(News::Unreadable(&format!("{}: {problem}", outlet::origin(message))));
        outlet.set_aside(message, problem, number);
    }
    for number in outlet.flush()? {
        let (message, problem) = &messages[number];
        outlet.set_aside(message, problem, number);
        if !outlet.flush()?.is_empty() {
            outlet.point_to(message, problem, number);
        }
        if !outlet.flush()?.is_empty() {
            return Err(Error::Kafka(
                "the dead-letter topic takes no message, however small".into(),
            ));
        }
    }
    Ok(())
}

/// The messages that have come, after a short wait for the first.
fn poll<'a>(
    consumer: &'a BaseConsumer,
    watch: &mut impl FnMut(News),
) -> Result<Vec<BorrowedMessage<'a>>, Error> {
    let (mut batch, mut bytes) = (Vec::new(), 0);
    while batch.len() < BATCH.0 && bytes < BATCH.1 {
        match consumer.poll(if batch.is_empty() { IDLE } else { Duration::ZERO }) {
            Some(Ok(message)) => {
                bytes += message.payload_len();
                batch.push(message);
            }
            Some(Err(fatal @ KafkaError::MessageConsumptionFatal(_))) => return Err(fatal.into()),
            Some(Err(passing)) => {
                watch(News::Trouble(&passing.to_string()));
                break;
            }
            None => break,
        }
    }
    Ok(batch)
}

/// Stored claims hold this, so it must not change.
fn identity(message: &BorrowedMessage) -> u64 {
    let stream = Id::Text(message.topic().as_bytes()).fingerprint();
    let stream = cohortkit_core::hash_id(stream.wrapping_add(message.partition() as u64));
    stream.wrapping_add(message.offset() as u64)
}

/// The client commits them every second, and when it gives up a partition or closes.
fn store_offsets(
    consumer: &BaseConsumer,
    topic: &str,
    batch: &[BorrowedMessage],
) -> Result<(), Error> {
    let (mut last, mut offsets) = (BTreeMap::new(), TopicPartitionList::new());
    last.extend(batch.iter().map(|message| (message.partition(), message.offset())));
    for (partition, offset) in last {
        offsets.add_partition_offset(topic, partition, Offset::Offset(offset + 1))?;
    }
    // It is refused for a partition that has gone to another worker, who reads these messages again.
    _ = consumer.store_offsets(&offsets);
    Ok(())
}

impl From<KafkaError> for Error {
    fn from(error: KafkaError) -> Self {
        Self::Kafka(match error {
            // The value may be a password.
            KafkaError::ClientConfig(_, problem, name, _) => format!("setting {name}: {problem}"),
            other => other.to_string(),
        })
    }
}
