//! The commands that deal with a store's users one by one.

use std::{io::Write, path::PathBuf};

use anyhow::{Context, Result, bail};
use cohortkit_archive::Archive;
use cohortkit_backends::Place;
use cohortkit_compare::units;
use cohortkit_core::{Id, Ids, Operation, Store, Unit};
use cohortkit_durable::Forgotten;
use cohortkit_live::Presence;
use cohortkit_report::export::{self, Format};

use crate::{
    console,
    saving::{Draft, Readers},
    store::{self, StoreFlags},
};

/// Write who was in each set, by their own ids, for a warehouse
#[derive(clap::Args)]
#[command(
    mut_arg("store", |store| store.required(true)),
    mut_arg("count", store::without_counting),
    after_help = "Example:\n  cohortkit export --store users.cohorts --period week --out weeks.parquet"
)]
pub struct Export {
    /// hour, day, week or month [default: day, or the store's shortest if it has no days]
    #[arg(long)]
    period: Option<Unit>,
    /// The file to write [default: standard output]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// csv or parquet [default: parquet if the file is named so, else csv]
    #[arg(long)]
    format: Option<Format>,
    #[command(flatten)]
    store: StoreFlags,
}

impl Export {
    pub fn run(self) -> Result<()> {
        let place = self.store.place()?;
        let archive = store::open(&place)?;
        if let (Place::File(store), Some(out)) = (&place, &self.out)
            && out.canonicalize().ok() == Some(store.canonicalize()?)
        {
            bail!("--out is the store itself");
        }
        require(&archive.store, Operation::Enumeration, "list its users")?;
        let units = &archive.definition().units;
        let unit =
            self.period.unwrap_or(if units.contains(&Unit::Day) { Unit::Day } else { units[0] });
        let named = self.out.as_ref().and_then(|path| path.extension()?.to_str()?.parse().ok());
        let format = self.format.or(named).unwrap_or(Format::Csv);
        let write = |out: &mut (dyn Write + Send)| export::write(&archive, unit, format, out);
        let missing = match &self.out {
            None => {
                let mut out = console::data_output();
                let missing = write(&mut out)?;
                out.flush()?;
                missing
            }
            Some(path) => {
                let mut draft = Draft::new(path, Readers::Owner)?;
                let missing = draft.write(write)?;
                draft.commit()?;
                missing
            }
        };
        if missing > 0 {
            console::notice(format_args!(
                "note: {missing} of the sets are missing, and each has a row that says so"
            ));
        }
        Ok(())
    }
}

/// Erase users from every set of a store, and from its dictionary
#[derive(clap::Args)]
#[command(
    mut_arg("store", |store| store.required(true)),
    mut_arg("count", store::without_counting),
    after_help = "Example:\n  cohortkit forget 17850 ada@example.com --store users.cohorts"
)]
pub struct Forget {
    /// Their ids, as the logs have them
    #[arg(value_name = "USER", required = true, allow_negative_numbers = true)]
    users: Vec<String>,
    #[command(flatten)]
    store: StoreFlags,
}

impl Forget {
    pub fn run(self) -> Result<()> {
        let place = self.store.place()?;
        let mut store = store::open_to_write(&place)?;
        require(&store, Operation::Removal, "forget a user")?;
        let users = Ids::from_iter(self.users.iter().map(Id::from));
        let Forgotten { memberships, mut not_found } = store.forget(&users)?;
        store.commit()?;
        if let Place::Redis(redis) = &place {
            let were_present = Presence::forget_on_redis(redis, &users)?;
            not_found.retain(|&position| !were_present[position]);
        }
        console::notice(format_args!("Memberships erased: {}", units::count(memberships as u64)));
        for position in not_found {
            console::notice(format_args!("note: {:?} was not found", self.users[position]));
        }
        if let Some(archive) = Archive::open(store)?
            && archive.record()?.coverage.has_unfinished_ingest()
        {
            console::notice(
                "note: an ingest is running or was interrupted, and may have more: forget them again once it has ended",
            );
        }
        place.scrub().context("they are in no answer now, but old copies may be left in the file's free space until this is run again")
    }
}

/// Fails unless the store has the operation that `wish` needs, and says what to do instead.
fn require(store: &dyn Store, operation: Operation, wish: &str) -> Result<()> {
    let capabilities = store.capabilities();
    if capabilities.supports(operation) {
        return Ok(());
    }
    let reason = match capabilities.sample() {
        Some(_) => "it keeps a hash in place of each id, so there are no ids to give",
        None => "a sketch holds traces of hashes, not ids",
    };
    bail!(
        "a {} store cannot {wish}: {reason}. \
         Load the events that you want into a new store, or use set, bitmap or roaring",
        capabilities.backend
    )
}
