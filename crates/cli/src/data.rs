//! The flags that say what a question is asked of.

use anyhow::{Context, Result, bail};
use cohortkit_analytics::{Activity, Catalog, Needs};
use cohortkit_backends::Backend;
use cohortkit_compare::require_memory;
use cohortkit_core::{Sample, Store, Unit};
use cohortkit_events::Event;

use crate::{
    console,
    input::{Input, first_cohort},
    joining::Joining,
    store::{self, StoreFlags},
};

/// A store that is ready for a question, and what it holds.
pub struct Data {
    pub store: Box<dyn Store>,
    pub catalog: Catalog,
}

#[derive(clap::Args)]
#[command(mut_arg("files", |files| files.required_unless_present_any(["store", "from_redis"])), mut_arg("store", |store| store.conflicts_with_all(["files", "from_redis"])))]
pub struct DataFlags {
    /// set, bitmap, roaring, hll, theta, bloom or sample, or a size such as hll-p12 or sample-0.05 [default: an exact one]
    #[arg(long, value_name = "NAME", value_parser = store::parse_backend)]
    backend: Option<String>,
    #[command(flatten)]
    input: Input,
    /// The column of event names [default: the one with a usual name]
    #[arg(long, value_name = "COLUMN", requires = "files", help_heading = "Reading events")]
    event: Option<String>,
    #[command(flatten)]
    store: StoreFlags,
}

impl DataFlags {
    pub fn open(&self, unit: Unit, needs: &Needs, joining: &Joining) -> Result<Data> {
        if self.store.is_given() {
            return self.open_store(unit, needs, joining);
        }
        let asked = self.backend.as_deref().map(Backend::named).transpose()?;
        asked.iter().try_for_each(|backend| check(backend, needs))?;
        let sample = asked.as_ref().and_then(|backend| backend.capabilities().sample());
        let activity = self.read(unit, needs, joining, sample)?;
        let backend = asked.map_or_else(|| exact_backend_for(&activity, needs), Ok)?;
        if needs.has_cohorts() && !backend.capabilities().knows_users() {
            console::notice(
                "note: a sketch cannot tell who is new, so its cohorts came from an exact pass",
            );
        }
        check_memory(&backend, &activity, needs)?;
        let mut store = backend.open(activity.users())?;
        activity.load(&mut *store, needs)?;
        Ok(Data { store, catalog: activity.catalog(backend.name()) })
    }

    fn open_store(&self, unit: Unit, needs: &Needs, joining: &Joining) -> Result<Data> {
        if joining.is_given() {
            bail!("a store remembers who is known: give --known to `cohortkit ingest`");
        }
        let archive = store::open(&self.store.place()?)?;
        store::require_backend(archive.store.structure(), self.backend.as_deref())?;
        archive.definition().require(&self.input.calendar.over(archive.definition().clone()))?;
        check(&Backend::named(&archive.store.structure().backend)?, needs)?;
        archive.definition().check(needs)?;
        let catalog = archive.catalog(unit, self.input.as_of)?;
        store::explain_missing(&archive)?;
        Ok(Data { store: Box::new(archive.store), catalog })
    }

    fn read(
        &self,
        unit: Unit,
        needs: &Needs,
        joining: &Joining,
        sample: Option<Sample>,
    ) -> Result<Activity> {
        let mut recorder = self.input.recorder(unit)?.sampling(sample)?;
        let columns = joining.record(&mut recorder, &self.input.logs, &needs.scope().columns())?;
        let event = match (needs.events().next(), &self.event) {
            (None, _) => Event::Unread,
            (_, None) => Event::Usual,
            (_, Some(column)) => Event::Column(column.clone()),
        };
        let (activity, summary) = self.input.record(recorder, &[unit], event, &columns)?;
        if let (Some(name), None) = (needs.events().next(), summary.event_column) {
            bail!(
                "no column looks like the event, so {name:?} cannot be found: name one with --event"
            );
        }
        if needs.has_cohorts() && !joining.is_given() && !activity.has_signups() {
            console::notice(format_args!("note: {}: --known names them", first_cohort(&activity)));
        }
        Ok(activity)
    }
}

/// Refuses a backend that cannot answer, and names those that can.
pub fn check(backend: &Backend, needs: &Needs) -> Result<()> {
    needs.check(backend.capabilities()).or_else(|error| {
        let able = Backend::all().into_iter().map(|backend| backend.capabilities());
        let mut able =
            Vec::from_iter(able.filter(|&it| needs.check(it).is_ok()).map(|it| it.backend));
        able.dedup();
        bail!("{error}\n  these backends can answer (--backend): {}", able.join(", "))
    })
}

/// The bitmap is the fastest, unless its size would be out of all proportion to the events.
fn exact_backend_for(activity: &Activity, needs: &Needs) -> Result<Backend> {
    let limit = (activity.memberships() * 32).max(64 << 20);
    let fits = bitmap_bytes(activity, needs, limit) <= limit;
    Ok(Backend::named(if fits { "bitmap" } else { "roaring" })?)
}

/// A bitmap has two kilobytes for each run of 16,384 positions in which it has a member. Past
/// `limit`, it may give up and say that there is no end to them.
fn bitmap_bytes(activity: &Activity, needs: &Needs, limit: u64) -> u64 {
    if needs.scope().by.is_empty() {
        let sets = 2 + needs.events().count() + needs.scope().filters.len();
        return (sets * activity.timeline().periods().len() * activity.users().len() / 8) as u64;
    }
    let blocks =
        |(_, users): (_, Vec<u32>)| users.chunk_by(|a, b| a >> 14 == b >> 14).count() as u64;
    let add = |sum: u64, blocks: u64| Some(sum + blocks * 2048).filter(|&sum| sum <= limit);
    activity.sets_for(needs).map(blocks).try_fold(0, add).unwrap_or(u64::MAX)
}

/// Two backends take much memory for a set of few users, and a breakdown has many such sets.
fn check_memory(backend: &Backend, activity: &Activity, needs: &Needs) -> Result<()> {
    let bytes = match (backend.capabilities().backend, backend.size()) {
        _ if needs.scope().by.is_empty() => return Ok(()),
        ("bitmap", _) => bitmap_bytes(activity, needs, u64::MAX),
        ("bloom", Some(rate)) => {
            let each = activity.users().len() as f64 * -rate.log2() * 0.2;
            activity.sets_for(needs).count() as u64 * each as u64
        }
        _ => return Ok(()),
    };
    require_memory(bytes, &format!("this breakdown on {}", backend.name()))
        .context("try --backend roaring")
}
