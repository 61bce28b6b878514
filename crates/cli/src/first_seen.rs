use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use cohortkit_backends::{Backend, Kind, Place};
use cohortkit_compare::units;
use cohortkit_core::Operation;
use cohortkit_events::{Options, Relay, Source};
use cohortkit_stream::{Marker, Tally};

use crate::{console, joining, kafka::KafkaFlags, logs, logs::DialectFlags, store};

/// The users that a Bloom filter is sized for, unless it is told.
const CAPACITY: u64 = 10_000_000;

/// The error rate of a new `--bloom-key`, unless it is told.
const ERROR_RATE: f64 = 0.01;

/// Pass rows on in order, with is_new added: true for each user's first row only
///
/// Who has been seen is kept in memory, or with --store from one run to the next. Workers that share
/// a Redis agree on each user's first row.
#[derive(clap::Args)]
#[command(
    mut_arg("delimiter", |flag| flag.conflicts_with("kafka")),
    mut_arg("quote", |flag| flag.conflicts_with("kafka")),
    mut_arg("encoding", |flag| flag.conflicts_with("kafka")),
    mut_arg("count", store::without_counting),
    after_help = "Examples:
  tail -f events.jsonl | cohortkit first-seen --known users.txt --only-new
  cohortkit first-seen today.csv --store redis://localhost --event-id event_id > marked.csv
  cohortkit first-seen today.csv --store redis://localhost --bloom-key users:seen
  cohortkit first-seen --kafka localhost:9092 --from-topic events --to-topic marked \\
    --store redis://localhost --backend bloom --capacity 600M"
)]
pub struct FirstSeen {
    /// Rows of CSV or JSON Lines, perhaps gzip, zstd or zip, or folders of them [default: standard input]
    #[arg(value_name = "FILE", conflicts_with = "kafka")]
    files: Vec<PathBuf>,
    /// The column of user ids: a name, a dotted path or a number [default: the one with a usual name]
    #[arg(long, value_name = "COLUMN")]
    user: Option<String>,
    /// A column that tells each row from every other, so that a row tried again gets the same mark
    #[arg(long, value_name = "COLUMN", requires = "store")]
    event_id: Option<String>,
    /// The name of the field to add
    #[arg(long, value_name = "NAME", default_value = "is_new")]
    flag: String,
    /// Pass on only the rows that are new
    #[arg(long)]
    only_new: bool,
    /// Leave out and count the rows that cannot be used, instead of stopping at the first
    #[arg(long, conflicts_with = "kafka")]
    skip_bad_rows: bool,
    /// Users who are never new: one id a line, or a table
    #[arg(long, value_name = "FILE")]
    known: Option<PathBuf>,
    /// Its column of user ids [default: as in the rows, or the one with a usual name]
    #[arg(long, value_name = "COLUMN", requires = "known")]
    known_user: Option<String>,
    #[command(flatten)]
    dialect: DialectFlags,
    /// set, bitmap or roaring, which are exact, or bloom [default: an exact one, or the store's]
    #[arg(long, value_name = "NAME", value_parser = store::parse_backend)]
    backend: Option<String>,
    /// Use this RedisBloom key of raw ids on the --store server, and create it if there is none
    #[arg(long, value_name = "KEY", requires = "store", conflicts_with_all = ["backend", "namespace"])]
    bloom_key: Option<String>,
    /// The users that the Bloom filter is sized for; it grows past them [default: 10M]
    #[arg(long, value_name = "USERS", value_parser = units::parse_count)]
    capacity: Option<u64>,
    /// The share of new users that the Bloom filter may call old, such as 0.1% [default: 1%]
    #[arg(long, value_name = "RATE", value_parser = units::parse_share)]
    error_rate: Option<f64>,
    #[command(flatten)]
    store: store::StoreFlags,
    #[command(flatten)]
    kafka: KafkaFlags,
}

impl FirstSeen {
    pub fn run(self) -> Result<()> {
        let (topics, sources) = (self.kafka.topics(&self.store)?, self.sources()?);
        let new_file = self.new_file()?;
        let (mut first_seen, filter) = self.open()?;
        let dialect = self.dialect.into();
        if let Some(path) = &self.known {
            let in_rows = Options { user: self.user.clone(), dialect, ..Options::default() };
            let column = self.known_user.as_deref();
            joining::read_known(path, column, &in_rows, |users| first_seen.preload(users))?;
            first_seen.commit()?;
        }
        let mut fill = filter.map(|filter| Fill::new(filter, &first_seen)).transpose()?;
        let (mut named, mut is_first) = (self.user.clone(), true);
        let watch = |tally: &Tally| {
            fill.iter_mut().for_each(|fill| fill.watch(tally));
            let column = &tally.user_column;
            if tally.rows > 0 && named.replace(column.clone()).as_ref() != Some(column) {
                console::notice(format_args!("note: the users are in {column:?}"));
            }
            if tally.rows > 0 && std::mem::take(&mut is_first) && tally.anonymous == tally.rows {
                console::notice(format_args!("note: no row so far has a user in {column:?}"));
            }
        };

        let Self { user, event_id, flag, skip_bad_rows, only_new, .. } = self;
        let rows = Relay { user, event_id, flag, skip_bad_rows, dialect };
        let mut marker = Marker { rows, only_new, ..Marker::new(first_seen) };
        match topics {
            Some(topics) => topics.relay(&mut marker, watch)?,
            None => {
                for mut summary in marker.pipe(sources, console::data_output(), watch)? {
                    // These are told elsewhere.
                    (summary.anonymous, summary.columns) = Default::default();
                    logs::explain(&Options::default(), &summary);
                }
            }
        }
        report(&marker.tally);
        fill.map_or(Ok(()), |fill| fill.report(&marker.first_seen))?;
        drop(marker);
        new_file.iter().for_each(store::trim);
        Ok(())
    }

    /// The store's place, if it is a file that this run is to create.
    fn new_file(&self) -> Result<Option<Place>> {
        let place = self.store.is_given().then(|| self.store.place_with_any_timeout());
        let place = place.transpose()?;
        if !self.kafka.is_given() {
            self.store.check_timeout(place.as_ref())?;
        }
        Ok(place.filter(|place| matches!(place, Place::File(path) if !path.exists())))
    }

    fn sources(&self) -> Result<Vec<Source<'static>>> {
        let paths = if self.files.is_empty() { &["-".into()] } else { &self.files[..] };
        if self.known.as_ref().is_some_and(|known| known == "-" && paths.contains(known))
            && !self.kafka.is_given()
        {
            bail!("standard input cannot be both the rows and --known");
        }
        let sources = paths.iter().map(|path| Source::open_all(path));
        Ok(sources.collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect())
    }

    fn open(&self) -> Result<(cohortkit_live::FirstSeen, Option<Filter>)> {
        if self.capacity == Some(0) {
            bail!("--capacity must be at least 1");
        }
        match &self.bloom_key {
            Some(key) => self.open_bloom_key(key),
            None => self.open_backend(),
        }
    }

    fn open_bloom_key(&self, key: &str) -> Result<(cohortkit_live::FirstSeen, Option<Filter>)> {
        let Place::Redis(redis) = self.store.place()? else {
            bail!("--bloom-key needs a server: give --store redis://HOST");
        };
        let capacity = self.capacity.unwrap_or(CAPACITY);
        let error_rate = self.error_rate.unwrap_or(ERROR_RATE);
        let bloom_key = redis.bloom_key(key, capacity, error_rate).context("--bloom-key")?;
        if bloom_key.is_new() {
            console::notice(format_args!(
                "note: there was no key {key}, so it is now an empty Bloom filter"
            ));
        } else if self.capacity.is_some() || self.error_rate.is_some() {
            // This is no error, since a worker is restarted with the flags that created its filter.
            console::notice(format_args!(
                "note: {key} exists and keeps its size: --capacity and --error-rate are for a new key"
            ));
        }
        let filter = Filter { capacity: bloom_key.info()?.capacity.max(1), error_rate: None };
        Ok((cohortkit_live::FirstSeen::in_bloom_key(bloom_key), Some(filter)))
    }

    fn open_backend(&self) -> Result<(cohortkit_live::FirstSeen, Option<Filter>)> {
        let place = self.store.is_given().then(|| self.store.place()).transpose()?;
        let stored = place.as_ref().map(|place| place.open()).transpose()?.flatten();
        let stored = stored.map(|store| store.structure().clone());
        let name = match (self.backend.as_deref(), &stored) {
            (None, None) if place.is_none() => "bitmap",
            (None, None) => Backend::USUAL,
            (None, Some(stored)) => &stored.backend,
            (Some(asked), Some(stored)) if store::is_family(asked, &stored.backend) => {
                &stored.backend
            }
            (Some(asked), _) => asked,
        };
        let mut backend = Backend::named(name)?;
        backend
            .capabilities()
            .require(Operation::TestAndAdd)
            .context("first-seen must know who is in a set")?;
        let is_bloom = backend.kind() == Some(Kind::Bloom);
        if !is_bloom && (self.capacity.is_some() || self.error_rate.is_some()) {
            bail!("--capacity and --error-rate are for --backend bloom, not {name}");
        }
        if let Some(rate) = self.error_rate {
            backend = Backend::named(&format!("bloom-{rate}")).context("--error-rate")?;
        }
        let capacity = self.capacity.or(stored.and_then(|it| it.capacity)).unwrap_or(CAPACITY);
        let first_seen = match place {
            Some(place) => cohortkit_live::FirstSeen::durable(place.create(&backend, capacity)?)?,
            None => cohortkit_live::FirstSeen::new(backend.in_memory(capacity)?)?,
        };
        Ok((first_seen, is_bloom.then(|| Filter { capacity, error_rate: backend.size() })))
    }
}

fn report(&Tally { rows, new, anonymous, unreadable, .. }: &Tally) {
    let others =
        [(anonymous, "had no user id, so were not new"), (unreadable, "more were unreadable")];
    let others = others.into_iter().filter(|(count, _)| *count > 0);
    let others =
        String::from_iter(others.map(|(count, what)| format!("; {} {what}", units::count(count))));
    console::notice(format_args!(
        "Marked {} of {} rows new{others}",
        units::count(new),
        units::count(rows)
    ));
}

struct Filter {
    capacity: u64,
    /// `None` for a server's own filter, whose rate the server does not tell.
    error_rate: Option<f64>,
}

/// Says how full a Bloom filter is: at the end, and on the way at each tenth, then each doubling.
struct Fill {
    filter: Filter,
    at_start: u64,
    tenths: u64,
}

impl Fill {
    fn new(filter: Filter, first_seen: &cohortkit_live::FirstSeen) -> Result<Self> {
        let at_start = first_seen.count()?.value as u64;
        Ok(Self { tenths: at_start * 10 / filter.capacity, filter, at_start })
    }

    /// Other workers' users are not in this count.
    fn watch(&mut self, tally: &Tally) {
        let tenths = (self.at_start + tally.new) * 10 / self.filter.capacity;
        if tenths >= if self.tenths < 10 { self.tenths + 1 } else { 2 * self.tenths } {
            self.tenths = tenths;
            console::notice(format_args!(
                "note: the Bloom filter has passed {}% of its capacity",
                tenths * 10
            ));
        }
    }

    fn report(&self, first_seen: &cohortkit_live::FirstSeen) -> Result<()> {
        let (Filter { capacity, error_rate }, users) = (&self.filter, first_seen.count()?);
        let [value, low, high] =
            [users.value, users.low, users.high].map(|count| units::count(count.round() as u64));
        let share = users.value / *capacity as f64;
        let fill =
            format!("{} of its capacity of {}", units::percent(share), units::count(*capacity));
        console::notice(match error_rate {
            Some(rate) => format!(
                "The Bloom filter holds about {value} users ({low} to {high}), {fill}, and calls at most {} of new users old",
                units::percent(*rate),
            ),
            None => format!("The Bloom filter holds {value} ids, {fill}"),
        });
        if share > 1.05 {
            console::notice(
                "note: it has grown to keep that rate; a larger --capacity would be smaller and faster",
            );
        }
        Ok(())
    }
}
