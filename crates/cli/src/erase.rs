use std::ops::RangeInclusive;

use anyhow::{Context, Result, bail};
use cohortkit_analytics::{Date, Filter, writing};
use cohortkit_archive::Archive;
use cohortkit_core::Subject;

use crate::{
    console,
    ingest::parse_days,
    store::{self, StoreFlags},
};

/// Take back days, event names or segment values that were loaded by mistake
///
/// Weeks and months are built again from the days that are left.
#[derive(clap::Args)]
#[command(
    mut_arg("store", |store| store.required(true)),
    mut_arg("count", store::without_counting),
    group(clap::ArgGroup::new("what").args(["days", "event", "values"]).required(true).multiple(true)),
    after_help = "Examples:
  cohortkit erase --store users.cohorts --days 2026-06-03..2026-06-04
  cohortkit erase --store users.cohorts --event debug_ping --where 'country in XX,ZZ'"
)]
pub struct Erase {
    /// Make these days never loaded. With --event or --where, erase those only in these days
    #[arg(long, value_name = "FIRST..LAST", value_parser = parse_days)]
    days: Option<RangeInclusive<Date>>,
    /// Erase this event's sets. Its users stay active; repeats
    #[arg(long, value_name = "NAME")]
    event: Vec<String>,
    /// Erase the sets of COLUMN=VALUE, 'COLUMN in A,B', or all but those with != or 'not in'; repeats
    #[arg(long = "where", value_name = "CONDITION")]
    values: Vec<Filter>,
    #[command(flatten)]
    store: StoreFlags,
}

impl Erase {
    pub fn run(self) -> Result<()> {
        let place = self.store.place()?;
        let mut archive = Archive::open(store::open_to_write(&place)?)?
            .with_context(|| format!("{} holds no events", place.describe()))?;
        let subjects = self.subjects(&archive)?;
        let what = match subjects.len() {
            0 => "everything".into(),
            count => format!("the sets of {count} of the names and values"),
        };
        let days = self.days.as_ref().map(writing::days);
        if let Some(days) = &days
            && !archive.record()?.coverage.may_have_users(days)
        {
            console::notice(format_args!(
                "note: the store has no record of {}",
                writing::spell(days)
            ));
        }
        archive.erase(&cohortkit_archive::Erase { days: self.days, subjects })?;
        let when = days.map_or(String::new(), |days| format!(" in {}", writing::spell(&days)));
        console::notice(format_args!("Erased {what}{when}"));
        store::explain_missing(&archive)
    }

    /// The names and values that the flags stand for.
    fn subjects(&self, archive: &Archive) -> Result<Vec<Subject>> {
        let mut subjects = Vec::from_iter(self.event.iter().cloned().map(Subject::Event));
        for filter in &self.values {
            let named = filter.subjects();
            if !filter.is_negated {
                subjects.extend(named);
                continue;
            }
            let catalog = archive.catalog(archive.definition().units[0], None)?;
            // A misspelt value would otherwise be erased with the rest.
            named.iter().try_for_each(|subject| catalog.spellings_of(subject).map(drop))?;
            let mut others = catalog.subjects_in(&filter.column);
            others.retain(|subject| !named.contains(subject));
            if others.is_empty() {
                bail!("the column {:?} has no other values", filter.column);
            }
            subjects.extend(others);
        }
        Ok(subjects)
    }
}
