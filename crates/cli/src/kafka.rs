//! The flags that take `first-seen` from one Kafka topic to another.

use std::path::PathBuf;

use anyhow::{Result, bail};
pub use client::Topics;

use crate::store::StoreFlags;

#[derive(clap::Args)]
#[command(next_help_heading = "Kafka (in a build with --features kafka)")]
pub struct KafkaFlags {
    /// Read and write topics of JSON objects on these brokers, until told to stop
    #[arg(long, value_name = "HOST:PORT,...", requires_all = ["from_topic", "to_topic"])]
    kafka: Option<String>,
    /// The topic to read
    #[arg(long, value_name = "TOPIC", requires = "kafka")]
    from_topic: Option<String>,
    /// The topic to write
    #[arg(long, value_name = "TOPIC", requires = "kafka")]
    to_topic: Option<String>,
    /// The topic for unreadable messages [default: the one to write, with .unreadable added]
    #[arg(long, value_name = "TOPIC", requires = "kafka")]
    dead_letter_topic: Option<String>,
    /// The consumer group [default: cohortkit. and the topic to write]
    #[arg(long, value_name = "NAME", requires = "kafka")]
    group: Option<String>,
    /// librdkafka's settings, a name=value to a line, such as those of TLS and SASL
    #[arg(long, value_name = "FILE", requires = "kafka")]
    kafka_config: Option<PathBuf>,
    /// Do without a store: for one worker, which at a restart forgets all but --known
    #[arg(long, requires = "kafka", conflicts_with = "store")]
    in_memory: bool,
}

impl KafkaFlags {
    pub fn is_given(&self) -> bool {
        self.kafka.is_some()
    }

    pub fn topics(&self, store: &StoreFlags) -> Result<Option<Topics>> {
        if self.is_given() && !store.is_given() && !self.in_memory {
            bail!(
                "the group's offsets outlive this process, so who has been seen should too: \
                 give --store, or --in-memory if a restart may call old users new"
            );
        }
        self.is_given().then(|| Topics::new(self, store.options().timeout)).transpose()
    }
}

#[cfg(feature = "kafka")]
mod client {
    use std::{
        fs,
        sync::atomic::{AtomicBool, Ordering},
        time::{Duration, Instant},
    };

    use anyhow::{Context, Result};
    use cohortkit_stream::{
        Marker, Tally,
        kafka::{Kafka, News},
    };

    use crate::console;

    /// The least time between two complaints.
    const QUIET: Duration = Duration::from_secs(10);

    pub struct Topics(Kafka);

    impl Topics {
        pub fn new(flags: &super::KafkaFlags, timeout: Duration) -> Result<Self> {
            let [brokers, input, output] = [&flags.kafka, &flags.from_topic, &flags.to_topic]
                .map(|given| given.clone().unwrap_or_default());
            let properties = flags.kafka_config.as_ref().map(|path| {
                fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))
            });
            Ok(Self(Kafka {
                group: flags.group.clone().unwrap_or(format!("cohortkit.{output}")),
                dead_letters: flags
                    .dead_letter_topic
                    .clone()
                    .unwrap_or(format!("{output}.unreadable")),
                properties: properties.transpose()?.unwrap_or_default(),
                brokers,
                input,
                output,
                timeout,
            }))
        }

        /// Until a signal. A second one does not wait for the batch in hand.
        pub fn relay(&self, marker: &mut Marker, mut watch: impl FnMut(&Tally)) -> Result<()> {
            static STOP: AtomicBool = AtomicBool::new(false);
            ctrlc::set_handler(|| {
                if STOP.swap(true, Ordering::Relaxed) {
                    std::process::exit(130);
                }
            })?;
            let mut quiet_until = Instant::now();
            Ok(marker.relay(&self.0, &STOP, |news| {
                let complaint = match news {
                    News::Delivered(tally) => return watch(tally),
                    _ if Instant::now() < quiet_until => return,
                    News::Unreadable(which) => format!("sent to {}: {which}", self.0.dead_letters),
                    News::Trouble(trouble) => format!("Kafka: {trouble}"),
                };
                console::notice(format_args!("note: {complaint}"));
                quiet_until = Instant::now() + QUIET;
            })?)
        }
    }
}

#[cfg(not(feature = "kafka"))]
mod client {
    use anyhow::{Result, bail};
    use cohortkit_stream::{Marker, Tally};

    pub enum Topics {}

    impl Topics {
        pub fn new(_: &super::KafkaFlags, _: std::time::Duration) -> Result<Self> {
            bail!("this build has no Kafka: install cohortkit with `--features kafka`")
        }

        pub fn relay(&self, _: &mut Marker, _: impl FnMut(&Tally)) -> Result<()> {
            match *self {}
        }
    }
}
