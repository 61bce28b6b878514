#![doc = include_str!("../README.md")]

mod place;

use std::{fmt, str::FromStr, sync::Arc};

use cohortkit_bitmap::Bitmap;
use cohortkit_bloom::Bloom;
use cohortkit_core::{Capabilities, Cohort, Error, IdMap, Ids, MemoryStore, Result, Store};
use cohortkit_durable::{DurableStore, Encoded, Partition, Space, Structure};
use cohortkit_hll::Hll;
pub use cohortkit_redis::{BITMAP_CHUNK, Counting, Options, Redis, SET_CHUNK, Scratch, Traffic};
use cohortkit_roaring::Roaring;
use cohortkit_set::IdSet;
use cohortkit_theta::Theta;
pub use place::Place;

struct Family {
    name: &'static str,
    /// The size that a bare name opens, and those that are compared. Empty for an exact backend.
    default: &'static str,
    compared: &'static [&'static str],
    with_size: fn(&str) -> Result<Backend>,
}

const FAMILIES: &[Family] = &[
    Family::exact::<IdSet>(),
    Family::exact::<Bitmap>(),
    Family::exact::<Roaring>(),
    Family {
        name: "hll",
        default: "p14",
        compared: &["p10", "p12", "p14", "p16"],
        with_size: |size| sketch(size, "p", |precision, _| Hll::new(precision)),
    },
    Family {
        name: "theta",
        default: "k4096",
        compared: &["k1024", "k4096", "k16384"],
        with_size: |size| sketch(size, "k", |k, _| Theta::new(k)),
    },
    Family {
        name: "bloom",
        default: "0.01",
        compared: &["0.05", "0.01", "0.001"],
        // Filters merge only if alike, so each is sized for everyone.
        with_size: |size| sketch(size, "", |rate, users| Bloom::new(users.max(1), rate)),
    },
];

impl Family {
    const fn exact<C: Cohort + Default>() -> Self {
        let with_size = |size: &str| match (size, C::CAPABILITIES.backend) {
            ("", name) => Ok(Backend::new(name, |_| Ok(C::default()))),
            (_, name) => Err(Error::Invalid(format!("{name} is exact, and has no size"))),
        };
        Self { name: C::CAPABILITIES.backend, default: "", compared: &[""], with_size }
    }

    /// The family in a name, and the size if it has one.
    fn of(name: &str) -> Result<(&'static Self, Option<&str>)> {
        let (wanted, size) =
            name.trim().split_once('-').map_or((name.trim(), None), |(a, b)| (a, Some(b)));
        let family = FAMILIES.iter().find(|family| family.name.eq_ignore_ascii_case(wanted));
        family.map(|family| (family, size)).ok_or_else(|| {
            let names = Vec::from_iter(FAMILIES.iter().map(|family| family.name)).join(", ");
            Error::Invalid(format!("there is no backend {name:?}: choose from {names}"))
        })
    }
}

fn sketch<C: Cohort, S>(size: &str, prefix: &str, new: fn(S, u64) -> Result<C>) -> Result<Backend>
where
    S: FromStr + Into<f64> + fmt::Display + Copy + Send + Sync + 'static,
{
    let family = C::CAPABILITIES.backend;
    let size: S =
        size.strip_prefix(prefix).and_then(|size| size.parse().ok()).ok_or_else(|| {
            Error::Invalid(format!("a size of {family} is written {family}-{prefix}NUMBER"))
        })?;
    new(size, 1)?;
    let backend = Backend::new(format!("{family}-{prefix}{size}"), move |users| new(size, users));
    Ok(Backend { size: Some(size.into()), ..backend })
}

type Open = dyn Fn(&Ids) -> Result<Box<dyn Store>> + Send + Sync;

type InMemory = dyn Fn(IdMap, u64) -> Box<dyn Store> + Send + Sync;

type OpenEncoded =
    dyn Fn(Arc<dyn Space>, Structure, Partition, u64) -> Result<DurableStore> + Send + Sync;

/// A structure at one size, ready to be opened as a store.
#[derive(Clone)]
pub struct Backend {
    name: String,
    size: Option<f64>,
    capabilities: Capabilities,
    in_memory: Arc<InMemory>,
    open: Arc<Open>,
    encoded: Arc<OpenEncoded>,
    server: Option<Arc<Scratch>>,
}

impl Backend {
    /// A backend of your own. `new_set` makes an empty cohort, given the number of users in all.
    pub fn new<C: Cohort>(
        name: impl Into<String>,
        new_set: impl Fn(u64) -> Result<C> + Clone + Send + Sync + 'static,
    ) -> Self {
        let new_chunk = new_set.clone();
        let encoded = move |space, structure, partition, users| {
            let new_chunk = new_chunk.clone();
            Encoded::store(space, structure, partition, move || new_chunk(users))
        };
        let in_memory = move |ids, users| -> Box<dyn Store> {
            let new_set = new_set.clone();
            Box::new(MemoryStore::with_ids(ids, move || new_set(users)))
        };
        let empty = in_memory.clone();
        let open = move |users: &Ids| {
            Ok(empty(IdMap::fitted(C::CAPABILITIES.ids, users), users.len() as u64))
        };
        Self {
            name: name.into(),
            size: None,
            capabilities: C::CAPABILITIES,
            in_memory: Arc::new(in_memory),
            open: Arc::new(open),
            encoded: Arc::new(encoded),
            server: None,
        }
    }

    /// The backend with this name, such as `roaring`, `hll` or `hll-p12`.
    pub fn named(name: &str) -> Result<Self> {
        let (family, size) = Family::of(name)?;
        (family.with_size)(size.unwrap_or(family.default))
    }

    /// Like [`named`](Self::named), but a sketch's bare name gives several sizes of it.
    pub fn sizes(name: &str) -> Result<Vec<Self>> {
        match Family::of(name)? {
            (family, Some(size)) => Ok(vec![(family.with_size)(size)?]),
            (family, None) => family.compared.iter().copied().map(family.with_size).collect(),
        }
    }

    /// Every built-in backend, with sketches at several sizes.
    pub fn all() -> Vec<Self> {
        FAMILIES
            .iter()
            .flat_map(|family| Self::sizes(family.name).expect("the table is valid"))
            .collect()
    }

    /// Its name, with its size.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The number in a built-in sketch's name.
    pub fn size(&self) -> Option<f64> {
        self.size
    }

    /// What it can do.
    pub fn capabilities(&self) -> Capabilities {
        self.capabilities
    }

    /// An empty store, with its id mapping and sizes fitted to these distinct users.
    pub fn open(&self, users: &Ids) -> Result<Box<dyn Store>> {
        (self.open)(users)
    }

    /// An empty store in this process, for users who are not known yet. Only a Bloom filter has a
    /// `capacity`.
    pub fn in_memory(&self, capacity: u64) -> Box<dyn Store> {
        (self.in_memory)(IdMap::new(self.capabilities.ids), capacity)
    }
}

impl fmt::Debug for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Backend").field(&self.name).finish()
    }
}
