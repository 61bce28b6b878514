//! The flags that say where a store is.

use std::{ops::RangeInclusive, time::Duration};

use anyhow::{Context, Result, bail};
use cohortkit_analytics::Date;
use cohortkit_archive::Archive;
use cohortkit_backends::{Backend, Counting, Options, Place};
use cohortkit_compare::units;

use crate::console;

#[derive(clap::Args)]
#[command(next_help_heading = "Stores")]
pub struct StoreFlags {
    /// A file, or the redis:// or rediss:// URL of a server or of any node of a cluster
    #[arg(long, value_name = "LOCATION")]
    store: Option<String>,
    /// Which data set, on Redis [default: default]
    #[arg(long, value_name = "NAME", requires = "store")]
    namespace: Option<String>,
    /// Where counting is done, on Redis
    #[arg(long, value_enum, value_name = "WHERE", default_value_t = Count::Fetch, requires = "store")]
    count: Count,
    /// The longest wait for Redis to answer, or to come back
    #[arg(long, value_name = "TIME", default_value = "10s", value_parser = units::parse_duration)]
    timeout: u64,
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
        let counting =
            if matches!(self.count, Count::Server) { Counting::Server } else { Counting::Fetch };
        let namespace = self.namespace.clone().unwrap_or(Options::default().namespace);
        Options { namespace, counting, timeout: Duration::from_nanos(self.timeout) }
    }

    pub fn place(&self) -> Result<Place> {
        let place = Place::at(
            self.store.as_deref().context("name the store with --store")?,
            &self.options(),
        )?;
        if matches!(place, Place::File(_)) && self.namespace.is_some() {
            bail!("--namespace is for Redis: a file holds one data set");
        }
        Ok(place)
    }
}

/// The archive in a place, only to read, if there is one.
pub fn find(place: &Place) -> Result<Option<Archive>> {
    Ok(place.open()?.map(Archive::open).transpose()?.flatten())
}

/// The same where there must be one.
pub fn open(place: &Place) -> Result<Archive> {
    find(place)?.with_context(|| {
        format!("there is no store at {}: `cohortkit ingest` makes one", place.describe())
    })
}

/// The same, to write.
pub fn open_to_write(place: &Place) -> Result<Archive> {
    let (structure, definition) =
        open(place).map(|it| (it.store.structure().clone(), it.definition().clone()))?;
    let store =
        place.create(&Backend::named(&structure.backend)?, structure.capacity.unwrap_or(0))?;
    Archive::open(store)?
        .filter(|archive| *archive.definition() == definition)
        .context("the store was replaced meanwhile")
}

/// Fails unless a backend that was asked for is the store's. A sketch's bare name fits any size.
pub fn require_backend(archive: &Archive, asked: Option<&str>) -> Result<()> {
    let stored = &archive.store.structure().backend;
    match asked
        .filter(|asked| !asked.eq_ignore_ascii_case(archive_family(stored)))
        .map(Backend::named)
        .transpose()?
    {
        Some(asked) if asked.name() != stored => {
            bail!("the store's backend is {stored}, not {} (--backend)", asked.name())
        }
        _ => Ok(()),
    }
}

fn archive_family(backend: &str) -> &str {
    backend.split('-').next().unwrap_or(backend)
}

/// A backend's name as it was typed, once it is known to be one.
pub fn parse_backend(name: &str) -> Result<String> {
    Ok(Backend::named(name).map(|_| name.trim().into())?)
}

/// Says why some of an archive's periods are missing, and what mends them.
pub fn explain_missing(archive: &Archive) -> Result<()> {
    let list = |runs: Vec<RangeInclusive<Date>>| {
        let shown = runs.iter().take(3).map(|days| format!("{}..{}", days.start(), days.end()));
        (!runs.is_empty()).then(|| {
            Vec::from_iter(shown).join(", ") + if runs.len() > 3 { " and more" } else { "" }
        })
    };
    if let Some(days) = list(archive.unfinished()?) {
        console::notice(format_args!(
            "note: an ingest of {days} is running or was interrupted, so those days are missing: running it again mends them"
        ));
    }
    if let Some(days) = list(archive.gaps()?) {
        console::notice(format_args!(
            "note: no ingest has covered {days}, so those days are missing: if nothing happened then, say so with `ingest --covers`"
        ));
    }
    Ok(())
}
