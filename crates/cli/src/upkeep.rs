//! The commands that look after a store as a whole.

use std::process::ExitCode;

use anyhow::{Result, bail};
use cohortkit_analytics::writing::{Record, spell};
use cohortkit_backends::{Backend, Options, Place};
use cohortkit_compare::units;
use cohortkit_durable::Damage;

use crate::{
    console,
    store::{self, StoreFlags},
};

/// Copy a store to a file, a server or a cluster, or back it up
///
/// An exact store can be copied to any backend. A file is copied as it was when the copy began. A
/// store on Redis must not be written to meanwhile.
#[derive(clap::Args)]
#[command(
    mut_arg("store", |store| store.required(true)),
    mut_arg("count", store::without_counting),
    after_help = "Examples:
  cohortkit copy --store redis://localhost --to backup.cohorts
  cohortkit copy --store users.cohorts --to redis://localhost --to-namespace shop --backend bitmap"
)]
pub struct Copy {
    /// Where the new store goes: a file, or a Redis URL
    #[arg(long, value_name = "LOCATION")]
    to: String,
    /// The new store's data set, on Redis [default: default]
    #[arg(long, value_name = "NAME")]
    to_namespace: Option<String>,
    /// The new store's backend [default: the same]
    #[arg(long, value_name = "NAME", value_parser = store::parse_backend)]
    backend: Option<String>,
    /// The users that each Bloom filter of the new store is sized for
    #[arg(long, value_name = "USERS", value_parser = units::parse_count)]
    capacity: Option<u64>,
    #[command(flatten)]
    store: StoreFlags,
}

impl Copy {
    pub fn run(self) -> Result<()> {
        let from = self.store.place_with_any_timeout()?;
        let to = self.destination()?;
        if !matches!(from, Place::Redis(_)) {
            self.store.check_timeout(Some(&to))?;
        }
        let source = store::open_store(&from)?;
        if to.open()?.is_some() {
            bail!("{} holds a store already: copy to a new file or namespace", to.describe());
        }
        let stored = source.structure();
        let asked = self.backend.as_deref().filter(|it| !store::is_family(it, &stored.backend));
        let backend = Backend::named(asked.unwrap_or(&stored.backend))?;
        let is_bloom = backend.capabilities().backend == "bloom";
        let capacity = match self.capacity.or(stored.capacity) {
            None if is_bloom => bail!("a new Bloom store needs --capacity"),
            _ if !is_bloom && self.capacity.is_some() => bail!("--capacity is for --backend bloom"),
            capacity => capacity.unwrap_or(0),
        };

        let progress = console::progress(|| "Copying".into());
        let mut copy = to.create(&backend, capacity)?;
        let copied = source.copy_to(&mut copy);
        drop(copy);
        drop(progress);
        if let Err(cause) = copied {
            match to.delete() {
                Ok(()) => bail!("{cause}\n  nothing was copied"),
                Err(left) => bail!("{cause}\n  the unfinished copy is left: {left}"),
            }
        }
        store::trim(&to);
        let [from, to] = [from, to].map(|place| place.describe());
        console::notice(format_args!("Copied {from} to {to}, as {}", backend.name()));
        Ok(())
    }

    fn destination(&self) -> Result<Place> {
        let namespace = self.to_namespace.clone().unwrap_or(Options::default().namespace);
        let place = Place::at(&self.to, &Options { namespace, ..self.store.options() })?;
        if matches!(place, Place::File(_)) && self.to_namespace.is_some() {
            bail!("--to-namespace is for Redis: a file holds one data set");
        }
        Ok(place)
    }
}

/// Read all of a store, and list what is lost or inconsistent, with what mends it
///
/// It exits with 1 if anything is.
#[derive(clap::Args)]
#[command(
    mut_arg("store", |store| store.required(true)),
    mut_arg("count", store::without_counting),
    after_help = "Example:\n  cohortkit check --store redis://localhost"
)]
pub struct Check {
    #[command(flatten)]
    store: StoreFlags,
}

impl Check {
    pub fn run(self) -> Result<ExitCode> {
        let place = self.store.place()?;
        let store = store::open_store(&place)?;
        let record = Record::read(&store)?;
        let mut faults = record.as_ref().map_or(Vec::new(), |it| it.coverage.explain_faults());
        let mut notes = record.as_ref().map_or(Vec::new(), |record| record.coverage.explain());
        notes.retain(|note| !faults.contains(note));

        let progress = console::progress(|| "Reading the store".into());
        for damage in store.check()? {
            faults.push(explain(damage, record.as_ref())?);
        }
        drop(progress);
        notes.iter().for_each(|note| console::notice(format_args!("note: {note}")));
        if faults.is_empty() {
            console::print(&format!("{} is sound\n", place.describe()))?;
            return Ok(ExitCode::SUCCESS);
        }
        console::print(&(faults.join("\n") + "\n"))?;
        Ok(ExitCode::FAILURE)
    }
}

fn explain(damage: Damage, record: Option<&Record>) -> Result<String> {
    const START_AFRESH: &str = "load the events into a new store, or restore a copy";
    Ok(match (damage, record) {
        (Damage::Period(period), Some(record)) => {
            let calendar = record.definition.calendar(period.unit)?;
            let days = spell(&calendar.days_of_periods(period.index..period.index + 1));
            format!(
                "the {} {} has lost data: `ingest --replace --covers {days}`, with every event of \
                 those days, mends it",
                period.unit,
                calendar.label(period)
            )
        }
        (Damage::Period(period), None) => {
            format!("a {} has lost data: {START_AFRESH}", period.unit)
        }
        (Damage::Earlier(unit), _) => format!("the dropped {unit}s have lost data: {START_AFRESH}"),
        (Damage::Lasting, _) => format!("the known or seen users have lost data: {START_AFRESH}"),
        (Damage::Dictionary(cause), _) => cause,
    })
}
