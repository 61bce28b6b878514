//! The flags that say what a question is asked of.

use std::mem::ManuallyDrop;

use anyhow::{Context, Result, anyhow, bail};
use cohortkit_analytics::{Activity, Catalog, Needs, Question};
use cohortkit_backends::Backend;
use cohortkit_compare::require_memory;
use cohortkit_core::{Sample, Store, Unit};
use cohortkit_durable::DurableStore;
use cohortkit_events::{Event, Summary};

use crate::{
    console,
    input::{Input, first_cohort, flags_of},
    joining::Joining,
    keys::Keys,
    logs::Logs,
    store::{self, StoreFlags},
};

const EVENT_ADVICE: &str = "--event names a column. To count one event, use --did with active and \
    lifecycle, or --start-event and --return-event with retention and ab";

/// With this many segments times periods, a question is tallied from the log if it can be, since
/// so many small sets are slow on any backend.
const ROWS_WORTH_TALLYING: usize = 10_000;

#[derive(clap::Args)]
#[command(
    mut_arg("files", |files| {
        files
            .required_unless_present_any(["store", "from_redis"])
            .conflicts_with_all(flags_of::<StoreFlags>())
    }),
    mut_arg("from_redis", |url| url.conflicts_with_all(flags_of::<StoreFlags>()).conflicts_with("event")),
    mut_arg("store", |store| {
        store
            .conflicts_with_all(flags_of::<Logs>())
            .conflicts_with_all(flags_of::<Keys>())
            .conflicts_with("event")
    })
)]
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
    /// Answers a question from the store or the logs, and says what they held.
    pub fn ask<Q: Question>(
        &self,
        unit: Unit,
        question: &Q,
        joining: &Joining,
    ) -> Result<(Q::Answer, Catalog)> {
        let needs = &question.needs()?;
        if joining.is_given() && !needs.has_cohorts() {
            bail!(
                "--known and --signups decide who is in a cohort, and this question has no \
                 cohorts: add --per-cohort, or leave them out"
            );
        }
        if self.store.is_given() {
            let (store, catalog) = self.open_store(unit, needs, joining)?;
            return Ok((question.ask(&store, &catalog)?, catalog));
        }
        let asked = self.backend.as_deref().map(Backend::named).transpose()?;
        asked.iter().try_for_each(|backend| check(backend, needs))?;
        let sample = asked.as_ref().and_then(|backend| backend.capabilities().sample());
        let (activity, summary) = self.read(unit, needs, joining, sample)?;
        // The process ends after one question, and freeing many small sets would only delay that.
        let activity = ManuallyDrop::new(activity);
        let mut catalog = activity.catalog("tally");
        catalog.left_out.without_user = summary.anonymous;
        catalog.left_out.bad = summary.bad_rows;

        let segments: usize = needs.scope().by.iter().map(|by| catalog.values(by).len()).sum();
        if asked.is_none()
            && segments * catalog.timeline.periods().len() >= ROWS_WORTH_TALLYING
            && let Some(answer) = question.tally(&activity)?
        {
            return Ok((answer, catalog));
        }
        let backend = asked.map_or_else(|| exact_backend_for(&activity, needs), Ok)?;
        let store = ManuallyDrop::new(load(&backend, &activity, needs)?);
        catalog.backend = backend.name().into();
        Ok((question.ask(&**store, &catalog)?, catalog))
    }

    fn open_store(
        &self,
        unit: Unit,
        needs: &Needs,
        joining: &Joining,
    ) -> Result<(DurableStore, Catalog)> {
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
        Ok((archive.store, catalog))
    }

    fn read(
        &self,
        unit: Unit,
        needs: &Needs,
        joining: &Joining,
        sample: Option<Sample>,
    ) -> Result<(Activity, Summary)> {
        let mut recorder = self.input.recorder(unit)?.sampling(sample)?.for_question(needs)?;
        let columns = joining.record(&mut recorder, &self.input.logs, &needs.scope().columns())?;
        let named_event = needs.events().next();
        let event = match (&self.event, named_event) {
            (Some(column), _) => Event::Column(column.clone()),
            (None, Some(_)) => Event::Usual,
            (None, None) => Event::Unread,
        };
        let recorded = self.input.record(recorder, &[unit], event, &columns);
        let (activity, summary) = recorded.map_err(|error| self.explain_event(error))?;
        match (named_event, &summary.event_column) {
            (Some(name), None) => bail!(
                "no column looks like the event, so {name:?} cannot be found: name one with --event"
            ),
            (None, Some(_)) => console::notice(format_args!(
                "note: every event counts, since the question names none: {EVENT_ADVICE}"
            )),
            _ => {}
        }
        if needs.has_cohorts() && !joining.is_given() && !activity.has_signups() {
            console::notice(format_args!("note: {}: --known names them", first_cohort(&activity)));
        }
        Ok((activity, summary))
    }

    /// Adds to a complaint about the column of `--event`, which is easily taken to pick an event.
    fn explain_event(&self, error: anyhow::Error) -> anyhow::Error {
        let is_about_columns =
            matches!(error.downcast_ref(), Some(cohortkit_events::Error::Columns { .. }));
        match &self.event {
            Some(column)
                if is_about_columns && error.to_string().contains(&format!("{column:?}")) =>
            {
                anyhow!("{error:#}\n  {EVENT_ADVICE}")
            }
            _ => error,
        }
    }
}

/// A store of a backend, with the sets that a question needs.
fn load(backend: &Backend, activity: &Activity, needs: &Needs) -> Result<Box<dyn Store>> {
    let needed =
        [(needs.has_cohorts(), "who is new"), (needs.follows_steps(), "the order of steps")];
    for (is_needed, knowledge) in needed {
        if is_needed && !backend.capabilities().knows_users() {
            console::notice(format_args!(
                "note: a sketch cannot tell {knowledge}, so that came from an exact pass"
            ));
        }
    }
    check_memory(backend, activity, needs)?;
    let mut store = backend.open(activity.users())?;
    activity.load(&mut *store, needs)?;
    Ok(store)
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
    if needs.follows_steps() && !needs.scope().by.is_empty() {
        // Each segment has a set for each step, and no matrix is large.
        return Ok(Backend::named("roaring")?);
    }
    let limit = (activity.memberships() * 32).max(64 << 20);
    let fits = bitmap_bytes(activity, needs, limit) <= limit;
    Ok(Backend::named(if fits { "bitmap" } else { "roaring" })?)
}

/// A bitmap has two kilobytes for each run of 16,384 positions in which it has a member. Past
/// `limit`, it may give up and say that there is no end to them.
fn bitmap_bytes(activity: &Activity, needs: &Needs, limit: u64) -> u64 {
    if needs.scope().by.is_empty() {
        let values: usize = needs.scope().filters.iter().map(|filter| filter.values.len()).sum();
        let sets = 2 + needs.events().count() + values;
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
