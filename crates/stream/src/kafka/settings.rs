use std::{
    thread,
    time::{Duration, Instant},
};

use rdkafka::{
    ClientConfig, ClientContext,
    client::Client,
    consumer::{BaseConsumer, Consumer},
    error::RDKafkaErrorCode,
};

use crate::Error;

/// What a user's settings may change.
const DEFAULTS: [(&str, &str); 7] = [
    ("client.id", "cohortkit"),
    ("auto.offset.reset", "earliest"),
    ("auto.commit.interval.ms", "1000"),
    // A full queue is otherwise left for a second, however soon it is emptied.
    ("fetch.queue.backoff.ms", "10"),
    ("compression.type", "lz4"),
    // A key goes where Java's client would put it.
    ("partitioner", "murmur2_random"),
    ("message.max.bytes", "16777216"),
];

/// What they may not, since the guarantees rest on it.
const FIXED: [(&str, &str); 3] = [
    ("enable.auto.commit", "true"),
    ("enable.auto.offset.store", "false"),
    ("enable.idempotence", "true"),
];

/// librdkafka's other names for settings that are made here. Were one set under both names, either
/// might win.
const ALIASES: [(&str, &str); 2] =
    [("compression.codec", "compression.type"), ("metadata.broker.list", "bootstrap.servers")];

/// Where messages come from and go.
#[derive(Clone)]
pub struct Kafka {
    /// `host:port`, or several with commas between.
    pub brokers: String,
    /// The consumer group, whose workers share the input's partitions.
    pub group: String,
    /// The topic to read.
    pub input: String,
    /// The topic to write.
    pub output: String,
    /// The topic for messages that cannot be read.
    pub dead_letters: String,
    /// librdkafka's settings, a `name=value` to a line, such as those of TLS and SASL.
    pub properties: String,
    /// The longest wait for the brokers at the start.
    pub timeout: Duration,
}

impl Kafka {
    pub(super) fn config(&self) -> Result<ClientConfig, Error> {
        if [&self.output, &self.dead_letters].contains(&&self.input)
            || self.output == self.dead_letters
        {
            return Err(Error::Kafka(
                "the input, output and dead-letter topics must differ".into(),
            ));
        }
        let lines = self.properties.trim_start_matches('\u{feff}').lines().map(str::trim).zip(1..);
        let own = lines.filter(|(line, _)| !line.is_empty() && !line.starts_with('#'));
        let mut config = ClientConfig::new();
        config.extend(DEFAULTS.map(|(name, value)| (name.into(), value.into())));
        for (line, number) in own {
            // The line may hold a password, so no message repeats it.
            let setting =
                line.split_once('=').filter(|(name, _)| !name.trim().contains([' ', ':']));
            let (name, value) = setting.ok_or_else(|| {
                Error::Kafka(format!("line {number} of the settings is not name=value"))
            })?;
            let alias = ALIASES.iter().find(|(alias, _)| *alias == name.trim());
            config.set(alias.map_or(name.trim(), |(_, usual)| usual), value.trim());
        }
        config.extend(FIXED.map(|(name, value)| (name.into(), value.into())));
        config.set("bootstrap.servers", &self.brokers).set("group.id", &self.group);
        Ok(config)
    }

    pub(super) fn consumer(&self) -> Result<BaseConsumer, Error> {
        let consumer: BaseConsumer = self.config()?.create()?;
        self.partitions(consumer.client(), &self.input)?;
        consumer.subscribe(&[&self.input])?;
        Ok(consumer)
    }

    /// How many a topic has. It may take a moment to appear, if the broker creates it now.
    pub(super) fn partitions(
        &self,
        client: &Client<impl ClientContext>,
        topic: &str,
    ) -> Result<i32, Error> {
        let start = Instant::now();
        loop {
            let metadata = client.fetch_metadata(Some(topic), self.timeout).map_err(|cause| {
                Error::Kafka(format!("no answer from {}: {cause}", self.brokers))
            })?;
            let found = metadata.topics().first();
            match found.map_or(0, |topic| topic.partitions().len()) {
                0 if start.elapsed() < self.timeout => thread::sleep(Duration::from_millis(100)),
                0 => {
                    let cause = found.and_then(|topic| topic.error());
                    let cause = cause.map_or(RDKafkaErrorCode::UnknownTopic, Into::into);
                    return Err(Error::Kafka(format!("cannot use the topic {topic}: {cause}")));
                }
                partitions => return Ok(partitions as i32),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_setting_replaces_the_default_under_either_of_its_names() {
        let [brokers, group, input, output, dead_letters] =
            ["b", "g", "i", "o", "d"].map(Into::into);
        let properties = "compression.codec=zstd".into();
        let timeout = Duration::ZERO;
        let kafka = Kafka { brokers, group, input, output, dead_letters, properties, timeout };
        let config = kafka.config().unwrap();
        assert_eq!(config.get("compression.type"), Some("zstd"));
        assert_eq!(config.get("compression.codec"), None);
    }
}
