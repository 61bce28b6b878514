//! The flags that say where a store is.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use cohortkit_archive::{Archive, Definition};
use cohortkit_backends::{Backend, Counting, Options, Place};
use cohortkit_compare::units;
use cohortkit_core::Unit;
use cohortkit_durable::{DurableStore, Structure};

use crate::console;

#[derive(Default, clap::Args)]
#[command(next_help_heading = "Stores")]
pub struct StoreFlags {
    /// A file, or the redis:// or rediss:// URL of a server or of any node of a cluster
    #[arg(long, value_name = "LOCATION")]
    store: Option<String>,
    /// Which data set, on Redis [default: default]
    #[arg(long, value_name = "NAME", requires = "store")]
    namespace: Option<String>,
    /// Where counting is done, on Redis [default: fetch]
    #[arg(long, value_enum, value_name = "WHERE", requires = "store")]
    count: Option<Count>,
    /// The longest wait for Redis to answer, or to come back [default: 10s]
    #[arg(long, value_name = "TIME", value_parser = units::parse_duration)]
    timeout: Option<u64>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Count {
    /// Here, after fetching each set once: usually the faster, and it only reads
    Fetch,
    /// In the server, as far as it can: far less traffic
    Server,
}

impl StoreFlags {
    pub fn is_given(&self) -> bool {
        self.store.is_some()
    }

    pub fn options(&self) -> Options {
        let counting = if matches!(self.count, Some(Count::Server)) {
            Counting::Server
        } else {
            Counting::Fetch
        };
        let namespace = self.namespace.clone().unwrap_or(Options::default().namespace);
        let timeout = self.timeout.map_or(Options::default().timeout, Duration::from_nanos);
        Options { namespace, counting, timeout }
    }

    /// The place, once every flag is known to apply to it.
    pub fn place(&self) -> Result<Place> {
        let place = self.place_with_any_timeout()?;
        self.check_timeout(Some(&place))?;
        Ok(place)
    }

    /// The same, for a command in which `--timeout` may be for something other than the store.
    pub fn place_with_any_timeout(&self) -> Result<Place> {
        if !self.is_given() {
            bail!("name the store with --store");
        }
        let place = self.connect()?;
        if matches!(place, Place::File(_)) && self.namespace.is_some() {
            bail!("--namespace is for Redis: a file holds one data set");
        }
        if matches!(place, Place::File(_)) && self.count.is_some() {
            bail!("--count is for Redis: a file is always counted here");
        }
        Ok(place)
    }

    /// Refuses `--timeout` unless the store is on Redis.
    pub fn check_timeout(&self, place: Option<&Place>) -> Result<()> {
        if self.timeout.is_some() && !matches!(place, Some(Place::Redis(_))) {
            bail!("--timeout is for Redis, and no store on Redis is named");
        }
        Ok(())
    }

    fn connect(&self) -> cohortkit_core::Result<Place> {
        Place::at(self.store.as_deref().unwrap_or_default(), &self.options())
    }
}

/// Hides and refuses `--count`, in a command that counts nothing.
pub fn without_counting(count: clap::Arg) -> clap::Arg {
    let refuse = |_: &str| Err::<Count, _>("this command counts nothing: it is for the questions");
    count.hide(true).value_parser(refuse)
}

// What is fixed when a store is created, besides its calendar.
#[derive(clap::Args)]
pub struct Shape {
    /// set, bitmap, roaring, hll, theta, bloom or sample, or a size such as theta-k16384 or sample-0.05 [default: roaring]
    #[arg(long, value_name = "NAME", value_parser = parse_backend)]
    pub backend: Option<String>,
    /// The users that each Bloom filter is sized for [default: four times the first log's]
    #[arg(long, value_name = "USERS", value_parser = units::parse_count)]
    capacity: Option<u64>,
    /// The lengths of period to store, from hour, day, week and month [default: day,week,month]
    #[arg(long, alias = "periods", value_name = "LIST", value_delimiter = ',')]
    period: Vec<Unit>,
    /// A column whose values can later be broken down by or filtered on; repeats
    #[arg(long, value_name = "COLUMN")]
    segment: Vec<String>,
}

impl Shape {
    /// A definition with the periods and the segment columns that were asked for, if any were.
    pub fn over(&self, mut usual: Definition) -> Result<Definition> {
        if !self.period.is_empty() {
            usual.units.clone_from(&self.period);
        }
        if !self.segment.is_empty() {
            usual.segments.clone_from(&self.segment);
        }
        usual.finest_calendar().context("--tz")?;
        Ok(usual)
    }

    /// What a place holds already, once it is known to have any backend that was asked for. A store
    /// that only `first-seen` has used has no definition.
    pub fn find(&self, place: &Place) -> Result<(Option<Structure>, Option<Definition>)> {
        let Some(store) = place.open()? else { return Ok((None, None)) };
        require_backend(store.structure(), self.backend.as_deref())?;
        let structure = store.structure().clone();
        match (self.capacity, structure.capacity) {
            (Some(_), None) => bail!("--capacity is for --backend bloom"),
            (Some(asked), Some(stored)) if asked != stored => {
                bail!("the store's capacity is {stored}, not {asked} (--capacity)")
            }
            _ => {}
        }
        Ok((Some(structure), Archive::open(store)?.map(|archive| archive.definition().clone())))
    }

    /// The backend of the store that is there, or else the one that was asked for, or the usual one.
    pub fn chosen_backend(&self, stored: Option<&Structure>) -> Result<Backend> {
        let name = stored.map(|stored| &*stored.backend).or(self.backend.as_deref());
        Ok(Backend::named(name.unwrap_or(Backend::USUAL))?)
    }

    /// Opens a store to write. What is `stored` already comes before the defaults.
    pub fn create(
        &self,
        place: &Place,
        stored: Option<Structure>,
        usual_capacity: Option<u64>,
    ) -> Result<DurableStore> {
        let backend = self.chosen_backend(stored.as_ref())?;
        let capacity = self.capacity.or(stored.and_then(|it| it.capacity)).or(usual_capacity);
        let capacity = match (backend.capabilities().backend, self.capacity) {
            ("bloom", _) => capacity.context("a new Bloom store needs --capacity")?,
            (_, Some(_)) => bail!("--capacity is for --backend bloom"),
            _ => 0,
        };
        Ok(place.create(&backend, capacity)?)
    }
}

/// Gives back the spare room in a file that has had its first events. They are stored whether or not
/// that works, so a failure is only noted.
pub fn trim(place: &Place) {
    if let Err(cause) = place.trim() {
        console::notice(format_args!("note: {cause}"));
    }
}

/// The archive in a place, only to read.
pub fn open(place: &Place) -> Result<Archive> {
    Archive::open(open_store(place)?)?.with_context(|| {
        format!("{} holds no events: `cohortkit ingest` adds them", place.describe())
    })
}

/// The store in a place, to write, whether or not it holds events.
pub fn open_to_write(place: &Place) -> Result<DurableStore> {
    let structure = open_store(place)?.structure().clone();
    Ok(place.create_like(&structure)?)
}

/// The store in a place, only to read, whether or not it holds events.
pub fn open_store(place: &Place) -> Result<DurableStore> {
    place.open()?.with_context(|| {
        format!("there is no store at {}: `cohortkit ingest` makes one", place.describe())
    })
}

/// Fails unless a backend that was asked for is the store's. A sketch's bare name fits any size.
pub fn require_backend(structure: &Structure, asked: Option<&str>) -> Result<()> {
    let stored = &structure.backend;
    match asked.filter(|asked| !is_family(asked, stored)).map(Backend::named).transpose()? {
        Some(asked) if asked.name() != stored => {
            bail!("the store's backend is {stored}, not {} (--backend)", asked.name())
        }
        _ => Ok(()),
    }
}

/// Whether a name is a backend's without its size.
pub fn is_family(name: &str, backend: &str) -> bool {
    backend.split('-').next().is_some_and(|family| family.eq_ignore_ascii_case(name))
}

/// A backend's name as it was typed, once it is known to be one.
pub fn parse_backend(name: &str) -> Result<String> {
    Ok(Backend::named(name).map(|_| name.trim().into())?)
}

/// Says why some of an archive's periods are missing, and what mends them.
pub fn explain_missing(archive: &Archive) -> Result<()> {
    for reason in archive.explain_missing()? {
        console::notice(format_args!("note: {reason}"));
    }
    Ok(())
}
