//! A structure at one size, in one location.

use std::{fmt, sync::Arc};

use cohortkit_core::{Capabilities, Cohort, Error, Ids, Result, Store};
use cohortkit_redis::{Counting, Scratch};

use crate::{
    Kind,
    constructors::Constructors,
    model::{Model, Setting},
};

/// Where a backend keeps its sets while it is measured or planned.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Location {
    /// On this process's heap.
    Process,
    /// On a Redis server, with the counting done here or there.
    Redis(Counting),
}

impl Location {
    /// Splits a name such as `redis-bitmap-server` into its location and the rest.
    pub fn split_name(name: &str) -> (Self, &str) {
        let Some(rest) = name.strip_prefix("redis-") else { return (Self::Process, name) };
        match rest.strip_suffix("-server") {
            Some(rest) => (Self::Redis(Counting::Server), rest),
            None => (Self::Redis(Counting::Fetch), rest),
        }
    }

    /// Whether the sets are on a server.
    pub fn is_redis(self) -> bool {
        self != Self::Process
    }

    fn qualify(self, structure: &str) -> String {
        match self {
            Self::Process => structure.into(),
            Self::Redis(Counting::Fetch) => format!("redis-{structure}"),
            Self::Redis(Counting::Server) => format!("redis-{structure}-server"),
        }
    }
}

/// A structure at one size, ready to be opened as a store.
#[derive(Clone)]
pub struct Backend {
    /// With its size and its location.
    name: String,
    kind: Option<Kind>,
    size: Option<f64>,
    is_resizable: bool,
    location: Location,
    server: Option<Arc<Scratch>>,
    pub(crate) constructors: Arc<Constructors>,
}

impl Backend {
    /// The backend of a new store, unless another is chosen. Every writer creates the same one, so
    /// any may be the first.
    pub const USUAL: &str = "roaring";

    /// A backend of your own. `new_set` makes an empty cohort, given the number of users in all.
    pub fn new<C: Cohort>(
        name: impl Into<String>,
        new_set: impl Fn(u64) -> Result<C> + Clone + Send + Sync + 'static,
    ) -> Self {
        Self::with_constructors(name.into(), Constructors::of_cohort(new_set))
    }

    /// A built-in structure. With no size, one that has sizes gets its usual one.
    pub fn of_kind(kind: Kind, size: Option<f64>) -> Result<Self> {
        let family = kind.family();
        let size = family.size_or_default(size)?;
        let constructors = (family.constructors)(size.unwrap_or_default())?;
        let backend = Self::with_constructors(family.name_at(size), constructors);
        Ok(Self { kind: Some(kind), size, ..backend })
    }

    fn with_constructors(name: String, constructors: Constructors) -> Self {
        Self {
            name,
            kind: None,
            size: None,
            is_resizable: false,
            location: Location::Process,
            server: None,
            constructors: Arc::new(constructors),
        }
    }

    /// The backend with this name, such as `roaring`, `hll` or `hll-p12`.
    pub fn named(name: &str) -> Result<Self> {
        let (kind, size) = Kind::parse_store(name)?;
        Self::of_kind(kind, size)
    }

    /// Like [`named`](Self::named), but a sketch's bare name gives several sizes of it, which are
    /// [resizable](Self::is_resizable).
    pub fn sizes(name: &str) -> Result<Vec<Self>> {
        match Kind::parse_store(name)? {
            (kind, None) => Ok(Self::usual_sizes(kind)),
            (kind, size) => Ok(vec![Self::of_kind(kind, size)?]),
        }
    }

    /// Every built-in backend that can be a store, with sketches at several sizes.
    pub fn all() -> Vec<Self> {
        let kinds = Kind::all().filter(|kind| !kind.is_baseline());
        kinds.flat_map(Self::usual_sizes).collect()
    }

    fn usual_sizes(kind: Kind) -> Vec<Self> {
        let sizes = match &kind.family().sizes {
            Some(sizes) => sizes.compared.iter().copied().map(Some).collect(),
            None => vec![None],
        };
        let build = |size| Self::of_kind(kind, size).expect("the table's sizes are valid");
        sizes.into_iter().map(build).map(Self::resizable).collect()
    }

    /// The same backend, marked as standing for its whole family.
    pub fn resizable(self) -> Self {
        Self { is_resizable: true, ..self }
    }

    /// Whether it was asked for by its family's name alone. A comparison may then add another
    /// size that fits the budget better, and may leave this one out if it cannot win.
    pub fn is_resizable(&self) -> bool {
        self.is_resizable
    }

    /// Its family in the same location at every size that a comparison may choose, from the
    /// smallest.
    pub fn every_size(&self) -> impl Iterator<Item = Self> {
        let sizes = self.kind.and_then(|kind| kind.family().sizes.as_ref());
        let sizes = sizes.map(|sizes| (sizes.all)()).unwrap_or_default();
        sizes.into_iter().filter_map(|size| {
            let resized = Self::of_kind(self.kind?, Some(size)).ok()?.resizable();
            Some(Self { server: self.server.clone(), ..resized.at(self.location) })
        })
    }

    /// Its name, with its size and its location.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its name without its location, which is what `--backend` takes.
    pub fn structure(&self) -> &str {
        if self.location.is_redis() { Location::split_name(&self.name).1 } else { &self.name }
    }

    /// Which built-in structure it is, unless it is one of your own.
    pub fn kind(&self) -> Option<Kind> {
        self.kind
    }

    /// The number in a built-in sketch's name.
    pub fn size(&self) -> Option<f64> {
        self.size
    }

    /// Where it keeps its sets.
    pub fn location(&self) -> Location {
        self.location
    }

    /// What it can do.
    pub fn capabilities(&self) -> Capabilities {
        self.constructors.capabilities
    }

    /// What to expect of it in a setting. `None` for a backend of your own, which has no model.
    pub fn model(&self, setting: &Setting) -> Result<Option<Box<dyn Model>>> {
        let model = |kind: Kind| (kind.family().model)(self.size.unwrap_or_default(), setting);
        self.kind.map(model).transpose()
    }

    /// The same structure in another location, to plan for. Measuring on Redis takes
    /// [`on_redis`](Self::on_redis).
    pub fn at(&self, location: Location) -> Self {
        Self { name: location.qualify(self.structure()), location, server: None, ..self.clone() }
    }

    /// This backend in a scratch namespace on Redis, named `redis-NAME`; and where the server can
    /// count it, also `redis-NAME-server`. Each store that they open replaces the last.
    pub fn on_redis(&self, scratch: &Arc<Scratch>) -> Vec<Self> {
        let mut ways = vec![Counting::Fetch];
        if self.constructors.counts_on_server {
            ways.push(Counting::Server);
        }
        let place = |way| Self { server: Some(scratch.clone()), ..self.at(Location::Redis(way)) };
        ways.into_iter().map(place).collect()
    }

    /// The namespace that it opens stores in, unless it does so in this process.
    pub fn server(&self) -> Option<&Scratch> {
        self.server.as_deref()
    }

    /// An empty store, with its id mapping and sizes fitted to these distinct users.
    pub fn open(&self, users: &Ids) -> Result<Box<dyn Store>> {
        let capacity = users.len().max(1) as u64;
        let Location::Redis(counting) = self.location else {
            return self.constructors.in_memory(Some(users), capacity);
        };
        let no_server = || Error::Invalid(format!("{} has no server to open on", self.name));
        let redis = self.server().ok_or_else(no_server)?.empty(counting)?;
        self.constructors.to_measure(&redis, self.structure(), users)
    }

    /// An empty store in this process, for users who are not known yet. Only a Bloom filter has a
    /// `capacity`.
    pub fn in_memory(&self, capacity: u64) -> Result<Box<dyn Store>> {
        self.constructors.in_memory(None, capacity)
    }
}

impl fmt::Debug for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Backend").field(&self.name).finish()
    }
}
