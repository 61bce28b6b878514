use std::{
    env, fs,
    net::{IpAddr, Ipv4Addr, SocketAddr},
    path::PathBuf,
    process,
    time::Duration,
};

use anyhow::{Context, Result};
use cohortkit_archive::{Archive, Definition};
use cohortkit_backends::Place;
use cohortkit_compare::units;
use cohortkit_core::Store;
use cohortkit_server::{Config, Server};

use crate::{
    console, demo,
    ingest::Ingest,
    input::{CalendarFlags, Input, flags_of},
    joining::Joining,
    logs::Logs,
    store::{self, StoreFlags},
};

/// Gives the store's place, each time with connections of its own.
type Connect = Box<dyn Fn() -> cohortkit_core::Result<Place> + Send + Sync>;

const TOKEN: &str = "COHORTKIT_TOKEN";

/// Serve a store over HTTP: take events, answer questions, and show a dashboard
///
/// A store that is not there is created, with the backend, calendar, periods and segment columns given here.
/// With logs or --demo in place of a store, it serves a temporary one.
#[derive(clap::Args)]
#[command(
    mut_arg("store", |store| {
        store
            .required_unless_present_any(["files", "demo"])
            .conflicts_with_all(flags_of::<Logs>())
            .conflicts_with_all(flags_of::<Joining>())
            .conflicts_with("event")
    }),
    mut_arg("files", |files| files.conflicts_with_all(flags_of::<StoreFlags>()).conflicts_with("no_events")),
    mut_arg("capacity", |capacity| capacity.help("The users that each Bloom filter is sized for")),
    after_help = r#"Examples:
  cohortkit serve --demo
  cohortkit serve events.csv --segment country
  cohortkit serve --store users.cohorts --segment country
  curl localhost:8080/api/events -d '{"user": "ada", "time": "2026-06-01", "country": "FR"}'
  curl 'localhost:8080/api/retention?period=day&by=country'
The dashboard is then at http://localhost:8080"#
)]
pub struct Serve {
    /// Serve an invented shop, with events, segments and an experiment
    #[arg(long, conflicts_with_all = flags_of_data())]
    demo: bool,
    /// An address and port, or a port on loopback. Any other address needs a token
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8080", value_parser = parse_address)]
    listen: SocketAddr,
    /// A file with the token that clients must send [default: $COHORTKIT_TOKEN, if it is set]
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// Write nothing: only answer questions
    #[arg(long)]
    read_only: bool,
    /// How long a user stays online after a heartbeat
    #[arg(long, value_name = "TIME", default_value = "60s", value_parser = units::parse_duration)]
    presence_timeout: u64,
    /// The age at which a cached answer is computed again
    #[arg(long, value_name = "TIME", default_value = "5s", value_parser = units::parse_duration)]
    refresh: u64,
    /// The longest wait for a request's head, and again for its body
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = units::parse_duration)]
    client_timeout: u64,
    /// The most memory for cached answers
    #[arg(long, value_name = "SIZE", default_value = "128MiB", value_parser = units::parse_bytes)]
    cache: u64,
    /// The largest request body
    #[arg(long, value_name = "SIZE", default_value = "8MiB", value_parser = units::parse_bytes)]
    max_body: u64,
    /// The most cells that a question may cost
    #[arg(long, value_name = "CELLS", default_value = "1M", value_parser = units::parse_count)]
    max_cells: u64,
    #[command(flatten, next_help_heading = "A new store")]
    shape: store::Shape,
    /// Keep no event names, so that logs without any can be ingested too
    #[arg(long)]
    no_events: bool,
    #[command(flatten)]
    calendar: CalendarFlags,
    #[command(flatten)]
    logs: Logs,
    /// The column of event names [default: the one with a usual name, if there is one]
    #[arg(long, value_name = "COLUMN", requires = "files", help_heading = "Reading events")]
    event: Option<String>,
    #[command(flatten)]
    joining: Joining,
    #[command(flatten)]
    store: StoreFlags,
}

/// The flags that say what to serve.
fn flags_of_data() -> Vec<clap::Id> {
    let store = [flags_of::<StoreFlags>(), flags_of::<store::Shape>(), flags_of::<CalendarFlags>()];
    let logs =
        [flags_of::<Logs>(), flags_of::<Joining>(), vec!["event".into(), "no_events".into()]];
    [store.concat(), logs.concat()].concat()
}

impl Serve {
    pub fn run(self) -> Result<()> {
        let config = Config {
            address: self.listen,
            token: self.token()?,
            // Events that were posted to a copy of some logs would be lost when it stops.
            read_only: self.read_only || !self.logs.files.is_empty(),
            presence_timeout: Duration::from_nanos(self.presence_timeout),
            refresh: Duration::from_nanos(self.refresh),
            client_timeout: Duration::from_nanos(self.client_timeout),
            cache_bytes: self.cache as usize,
            max_body: self.max_body as usize,
            max_cells: self.max_cells,
            notice: |message| console::notice(format_args!("note: {message}")),
            ..Config::default()
        };
        // First, so that a refusal leaves no new store behind.
        let server = Server::bind(config)?;
        let connect = self.prepare()?;

        let stop = server.stopper();
        let mut is_stopping = false;
        // A second signal does not wait for the requests in hand.
        ctrlc::set_handler(move || match std::mem::replace(&mut is_stopping, true) {
            false => stop(),
            true => process::exit(2),
        })?;
        console::notice(format_args!("Listening on http://{}", server.address()));
        Ok(server.run(connect)?)
    }

    /// Makes ready the store to serve, and gives the way to reach it.
    fn prepare(self) -> Result<Connect> {
        if self.store.is_given() {
            self.prepare_store()?;
            let place = self.store.place()?;
            return Ok(Box::new(move || Ok(place.fork())));
        }
        let place = Place::in_memory()?;
        if self.demo {
            demo::fill(&place)?;
            console::notice("Serving an invented shop, from memory: nothing sent to it is kept");
        } else {
            let Self { shape, logs, calendar, event, joining, .. } = self;
            let input = Input { logs, calendar, as_of: None, keys: Default::default() };
            Ingest::of(shape, input, event, joining).load(place.clone())?;
        }
        Ok(Box::new(move || Ok(place.clone())))
    }

    fn token(&self) -> Result<Option<String>> {
        let token = match &self.token_file {
            // The name is not repeated, in case it is the token itself.
            Some(path) => Some(fs::read_to_string(path).context("cannot read the --token-file")?),
            None => env::var_os(TOKEN).map(|token| token.to_string_lossy().into()),
        };
        Ok(token.map(|token| token.trim().into()))
    }

    /// Checks the store against the flags, or creates it from them.
    fn prepare_store(&self) -> Result<()> {
        let place = self.store.place()?;
        let (structure, stored) = self.shape.find(&place)?;
        let new = Definition { events: true, ..Definition::default() };
        let mut asked = self.shape.over(self.calendar.over(stored.clone().unwrap_or(new)))?;
        asked.events &= !self.no_events;
        if stored.is_some() || self.read_only {
            let archive = store::open(&place)?;
            archive.definition().require(&asked)?;
            return store::explain_missing(&archive);
        }
        let mut store = Archive::create(self.shape.create(&place, structure, None)?, asked)?.store;
        store.commit()?;
        console::notice(format_args!(
            "Began a store, as {} in {}",
            store.structure(),
            place.describe()
        ));
        Ok(())
    }
}

fn parse_address(text: &str) -> Result<SocketAddr> {
    let port = text.strip_prefix("localhost:").unwrap_or(text).parse();
    let local = port.map(|port| SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), port));
    local.or(text.parse()).ok().context("expected a port, or an address such as 0.0.0.0:8080")
}
