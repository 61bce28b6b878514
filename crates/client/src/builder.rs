//! Opens a store, or creates it, and starts its client.

use std::{
    fmt,
    path::Path,
    sync::{Arc, Mutex},
    time::{Duration, Instant, SystemTime},
};

use cohortkit_analytics::{
    WeekStart,
    writing::{Admission, Definition, Record},
};
use cohortkit_archive::Archive;
use cohortkit_backends::{Backend, Options, Place};
use cohortkit_core::{Error, Result, Store, Unit};
use cohortkit_durable::Structure;
use cohortkit_live::Presence;

use crate::{
    Client,
    queue::Queue,
    shared::{Clock, Connect, Notice, Shared, Status, Totals},
};

/// The location of a store that lasts as long as its client.
const MEMORY: &str = ":memory:";

/// How to open a [`Client`].
///
/// The backend, the calendar and the units are fixed when a store is created. An existing store is
/// followed in whatever is not set here, and refused if it differs in what is.
///
/// ```
/// use cohortkit_client::{Client, Unit};
///
/// let client = Client::builder(":memory:")
///     .backend("bitmap")
///     .zone("Europe/Paris")
///     .units([Unit::Day, Unit::Week])
///     .segments(["country"])
///     .open()?;
/// assert_eq!(client.definition().zone, "Europe/Paris");
/// # Ok::<(), cohortkit_client::Error>(())
/// ```
#[must_use]
pub struct Builder {
    source: Source,
    options: Options,
    backend: Option<String>,
    capacity: Option<u64>,
    zone: Option<String>,
    week_start: Option<WeekStart>,
    units: Option<Vec<Unit>>,
    segments: Vec<String>,
    queue: usize,
    presence_timeout: Duration,
    is_read_only: bool,
    is_always_on: bool,
    clock: Clock,
    notice: Notice,
}

enum Source {
    Location(Box<Path>),
    Connect(Connect),
}

impl Builder {
    pub(crate) fn at(location: &Path) -> Self {
        Self::new(Source::Location(location.into()))
    }

    /// For a place that the caller knows how to reach. Each call of `connect` must give it with
    /// connections of its own, so that a broken read cannot pass for a broken write.
    pub fn connecting(connect: impl Fn() -> Result<Place> + Send + Sync + 'static) -> Self {
        Self::new(Source::Connect(Arc::new(connect)))
    }

    fn new(source: Source) -> Self {
        Self {
            source,
            options: Options::default(),
            backend: None,
            capacity: None,
            zone: None,
            week_start: None,
            units: None,
            segments: Vec::new(),
            queue: 1 << 20,
            presence_timeout: Duration::from_secs(60),
            is_read_only: false,
            is_always_on: false,
            clock: Box::new(SystemTime::now),
            notice: Box::new(|message| eprintln!("cohortkit: {message}")),
        }
    }

    /// A backend's name, such as `bitmap`, `hll-p14` or `sample-0.05`. By default, `roaring`.
    pub fn backend(self, name: &str) -> Self {
        Self { backend: Some(name.into()), ..self }
    }

    /// The users that each Bloom filter is sized for. A new `bloom` store needs it.
    pub fn capacity(self, users: u64) -> Self {
        Self { capacity: Some(users), ..self }
    }

    /// The calendar's IANA zone. By default, UTC.
    pub fn zone(self, name: &str) -> Self {
        Self { zone: Some(name.into()), ..self }
    }

    /// The first day of a week. By default, Monday.
    pub fn week_start(self, day: WeekStart) -> Self {
        Self { week_start: Some(day), ..self }
    }

    /// The lengths of period to keep. By default, days, weeks and months.
    pub fn units(self, units: impl IntoIterator<Item = Unit>) -> Self {
        Self { units: Some(units.into_iter().collect()), ..self }
    }

    /// The segment columns of a new store. Events add any others that they carry, until a log is
    /// first loaded, so name here those that a backfill with `cohortkit ingest` is to have.
    pub fn segments(self, columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { segments: columns.into_iter().map(Into::into).collect(), ..self }
    }

    /// Which data set, on Redis. By default, `default`.
    pub fn namespace(mut self, name: &str) -> Self {
        self.options.namespace = name.into();
        self
    }

    /// The longest wait for Redis to answer, or to come back. By default, 10 seconds.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.options.timeout = timeout;
        self
    }

    /// The most events that may wait for the store. By default, about a million.
    pub fn queue(self, events: usize) -> Self {
        Self { queue: events, ..self }
    }

    /// How long a user stays online after a heartbeat. By default, a minute.
    pub fn presence_timeout(self, timeout: Duration) -> Self {
        Self { presence_timeout: timeout, ..self }
    }

    /// Whether to refuse every write. The store must then exist.
    pub fn read_only(self, is_read_only: bool) -> Self {
        Self { is_read_only, ..self }
    }

    /// Whether every event that happens while the client is open will be sent to it, as to a
    /// server. It then watches the store, and covers quiet times, from the start. By default that
    /// begins with its first event of the present day.
    pub fn always_on(self, is_always_on: bool) -> Self {
        Self { is_always_on, ..self }
    }

    /// Where the present time comes from. By default, the system's clock.
    pub fn clock(self, now: impl Fn() -> SystemTime + Send + Sync + 'static) -> Self {
        Self { clock: Box::new(now), ..self }
    }

    /// Takes what an operator should know and no caller is waiting to hear: that the store has
    /// failed or come back, or that events were never stored. By default it goes to standard error.
    pub fn on_notice(self, notice: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self { notice: Box::new(notice), ..self }
    }

    /// Connects, and opens the store or creates it. This waits for the store.
    pub fn open(self) -> Result<Client> {
        let connect = self.source.connect(&self.options)?;
        let place = connect()?;
        let presence = match &place {
            Place::Redis(redis) => Presence::on_redis(redis, self.presence_timeout),
            _ if self.options.namespace != Options::default().namespace => {
                Err(Error::Invalid("a namespace is for Redis: a file holds one data set".into()))
            }
            _ => Presence::in_memory(self.presence_timeout),
        }?;
        let (structure, record) = self.find_or_create(&place)?;
        let queue = Queue::new(self.queue, Admission::of(&record)?);
        let status = Status {
            definition: record.definition,
            columns: record.columns,
            checked: self.is_always_on.then(Instant::now),
            failure: None,
            was_lost: false,
            losses: Vec::new(),
            totals: Totals::default(),
        };
        Client::start(Shared {
            connect,
            clock: self.clock,
            notice: self.notice,
            location: place.describe(),
            structure,
            is_on_redis: matches!(place, Place::Redis(_)),
            is_read_only: self.is_read_only,
            is_always_on: self.is_always_on,
            presence,
            queue,
            status: Mutex::new(status),
        })
    }

    fn find_or_create(&self, place: &Place) -> Result<(Structure, Record)> {
        let store = place.open()?;
        let structure = store.as_ref().map(|store| store.structure().clone());
        structure.iter().try_for_each(|structure| self.require_structure(structure))?;
        let record = store.map(|store| Record::read(&store)).transpose()?.flatten();
        if let Some((structure, record)) = structure.clone().zip(record) {
            record.definition.require(&self.definition_over(record.definition.clone()))?;
            return Ok((structure, record));
        }
        if self.is_read_only {
            return Err(Error::Storage(format!("there is no store at {}", place.describe())));
        }

        let usual =
            Definition { events: true, segments: self.segments.clone(), ..Definition::default() };
        let definition = self.definition_over(usual).normal()?;
        let store = match structure {
            Some(structure) => place.create_like(&structure)?,
            None => {
                let backend = Backend::named(self.backend.as_deref().unwrap_or(Backend::USUAL))?;
                if (backend.capabilities().backend == "bloom") != self.capacity.is_some() {
                    let cause = "a new Bloom store needs a capacity, and no other takes one";
                    return Err(Error::Invalid(cause.into()));
                }
                place.create(&backend, self.capacity.unwrap_or(0))?
            }
        };
        let mut archive = Archive::create(store, definition)?;
        archive.store.commit()?;
        Ok((archive.store.structure().clone(), archive.record()?))
    }

    fn require_structure(&self, stored: &Structure) -> Result<()> {
        let asked = self.backend.as_deref().map(Backend::named).transpose()?;
        let asked = Structure {
            backend: asked.map_or(stored.backend.clone(), |backend| backend.name().into()),
            capacity: self.capacity.or(stored.capacity),
        };
        if asked != *stored {
            return Err(Error::Invalid(format!("the store's backend is {stored}, not {asked}")));
        }
        Ok(())
    }

    /// A definition with the calendar and the units that were asked for, if any were.
    fn definition_over(&self, usual: Definition) -> Definition {
        Definition {
            zone: self.zone.clone().unwrap_or(usual.zone),
            week_start: self.week_start.unwrap_or(usual.week_start),
            units: self.units.clone().unwrap_or(usual.units),
            ..usual
        }
    }
}

impl Source {
    fn connect(&self, options: &Options) -> Result<Connect> {
        let path = match self {
            Self::Connect(connect) => return Ok(connect.clone()),
            Self::Location(path) => path,
        };
        let place = match path.to_str() {
            Some(MEMORY) => Place::in_memory()?,
            Some(text) => Place::at(text, options)?,
            None => Place::File(path.to_path_buf()),
        };
        Ok(Arc::new(move || Ok(place.fork())))
    }
}

/// The location is left out, since it may hold a password.
impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder").field("backend", &self.backend).finish_non_exhaustive()
    }
}
