use std::{ops::RangeInclusive, time::SystemTime};

use anyhow::{Context, Result, bail};
use cohortkit_analytics::{Activity, Date, writing};
use cohortkit_archive::{Archive, Definition, Loaded, LogColumns};
use cohortkit_backends::{Backend, Place};
use cohortkit_compare::units;
use cohortkit_core::{Sample, Store, Unit};
use cohortkit_events::{Chosen, Earlier, Event, Summary};

use crate::{console, input::Input, joining::Joining, plan::parse_keep, store};

/// How many times the first log's users a Bloom filter is sized for.
const HEADROOM: u64 = 4;

/// Load events into a store, to ask questions of later
///
/// The first ingest fixes the backend, the calendar and the periods. Later ones follow it, and may
/// add segment columns. Loading a log again, or logs in any order, gives the same answers.
#[derive(clap::Args)]
#[command(
    mut_arg("store", |store| store.required(true)),
    mut_arg("count", store::without_counting),
    mut_arg("files", |files| files.required_unless_present_any(["covers", "from_redis"])),
    mut_arg("from_redis", |url| url.conflicts_with("event")),
    mut_arg("as_of", |as_of| {
        as_of.conflicts_with("covers").help("Leave out later events, and take this day as finished")
    }),
    after_help = "Examples:
  cohortkit ingest june.csv.gz --store users.cohorts --segment country
  cohortkit ingest day.csv --store redis://localhost --covers 2026-07-01 --keep day=35,week=53"
)]
pub struct Ingest {
    #[command(flatten)]
    shape: store::Shape,
    /// The column of event names [default: the one with a usual name, if there is one]
    #[arg(long, value_name = "COLUMN", requires = "files")]
    event: Option<String>,
    /// Drop all but the newest periods, such as day=35,week=53 [default: drop nothing]
    #[arg(long, value_name = "PERIODS", value_delimiter = ',', value_parser = parse_keep)]
    keep: Vec<(Option<Unit>, usize)>,
    /// The days that the logs cover, the last taken as finished [default: those of their bulk]
    #[arg(long, value_name = "FIRST..LAST", value_parser = parse_days)]
    covers: Option<RangeInclusive<Date>>,
    /// The logs hold every event of those days: replace what the store has of them
    #[arg(long, requires = "covers")]
    replace: bool,
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    joining: Joining,
    #[command(flatten)]
    store: store::StoreFlags,
}

impl Ingest {
    pub fn run(self) -> Result<()> {
        let place = self.store.place()?;
        self.load(place)
    }

    /// An ingest of some logs that has no other flags.
    pub fn of(shape: store::Shape, input: Input, event: Option<String>, joining: Joining) -> Self {
        let store = store::StoreFlags::default();
        Self { shape, event, keep: Vec::new(), covers: None, replace: false, input, joining, store }
    }

    /// Loads the logs into a place, whatever `--store` says.
    pub fn load(mut self, place: Place) -> Result<()> {
        let (structure, stored) = self.shape.find(&place)?;
        let mut definition = self.definition(stored.as_ref())?;
        let keep = self.keep(&definition)?;
        let backend = self.shape.chosen_backend(structure.as_ref())?;
        let sample = backend.capabilities().sample();
        if stored.is_some() {
            self.input.logs.earlier = earlier_columns(&place)?;
        }
        let (log, summary) = self.read(&mut definition, stored.is_none(), sample)?.unzip();
        let columns = summary.and_then(|summary| self.columns_to_remember(summary));
        match &stored {
            Some(stored) if log.is_none() => stored.require(&definition)?,
            Some(stored) => {
                require_all_but_columns(stored, &definition)?;
                // The store takes its new columns from the log, as that is written.
                definition = stored.clone();
            }
            None if log.is_none() => bail!("a new store needs a log of events"),
            None => {}
        }

        let users = log.as_ref().map_or(0, |log| log.users().len() as u64);
        let has_whole_periods = self.input.logs.files.is_empty()
            && definition.units.iter().all(|&unit| unit > Unit::Day);
        let first_day = log.as_ref().and_then(Activity::extent).map(|extent| extent.days.start);
        let first_day = first_day.map(writing::date);
        let days_until_as_of = first_day.zip(self.input.as_of).map(|(first, last)| first..=last);
        let ingest = cohortkit_archive::Ingest {
            covers: self.covers.or(days_until_as_of),
            keep,
            replace: self.replace,
            has_whole_periods,
        };
        if stored.is_none() {
            check_first(log.as_ref(), &ingest, &definition, &backend)?;
        }
        let progress = console::progress(|| "Writing".into());
        let mut archive = Archive::create(
            self.shape.create(&place, structure, Some(users * HEADROOM))?,
            definition,
        )?;
        let loaded =
            archive.ingest(log.as_ref(), &ingest).map_err(|error| match (&place, &error) {
                (Place::File(_), _) => anyhow::anyhow!("{error}\n  nothing was stored"),
                (_, cohortkit_core::Error::Storage(_)) => {
                    anyhow::anyhow!(
                        "{error}\n  the ingest was interrupted: running it again mends it"
                    )
                }
                _ => error.into(),
            })?;
        if let Some(columns) = &columns {
            archive.remember_columns(columns)?;
            archive.store.commit()?;
        }
        drop(progress);
        report(&archive, &place, log.as_ref(), &loaded)?;
        drop(archive);
        if stored.is_none() {
            store::trim(&place);
        }
        Ok(())
    }

    /// What the flags ask for, with the rest as it is stored.
    fn definition(&self, stored: Option<&Definition>) -> Result<Definition> {
        let mut asked =
            self.shape.over(self.input.calendar.over(stored.cloned().unwrap_or_default()))?;
        asked.events |= self.event.is_some();
        if let Some(stored) = stored {
            asked.segments.extend(stored.segments.iter().cloned());
            asked = asked.normal()?;
            require_all_but_columns(stored, &asked)?;
        }
        Ok(asked)
    }

    fn keep(&self, definition: &Definition) -> Result<Vec<(Unit, usize)>> {
        let with_unit = |&(unit, kept): &(Option<Unit>, usize)| match (unit, &definition.units[..])
        {
            (Some(unit), _) | (None, &[unit]) => {
                definition.calendar(unit).map(|_| (unit, kept)).context("--keep")
            }
            _ => bail!("say which periods to keep, such as --keep day={kept}"),
        };
        self.keep.iter().map(with_unit).collect()
    }

    /// The events, if any were given. What they turn out to have goes into the definition.
    fn read(
        &self,
        definition: &mut Definition,
        is_first: bool,
        sample: Option<Sample>,
    ) -> Result<Option<(Activity, Summary)>> {
        if !self.input.is_given() {
            if self.replace || self.joining.is_given() {
                bail!("--replace, --known and --signups need a log of events");
            }
            return Ok(None);
        }
        let mut recorder =
            self.input.recorder_in(definition.finest_calendar()?)?.sampling(sample)?;
        let columns = self.joining.record(&mut recorder, &self.input.logs, &definition.segments)?;
        definition.signup_segments = definition
            .segments
            .iter()
            .filter(|column| !columns.contains(column))
            .cloned()
            .collect();
        let event = match &self.event {
            Some(column) => Event::Column(column.clone()),
            None if is_first || definition.events => Event::Usual,
            None => Event::Unread,
        };
        let (log, summary) = self.input.record(recorder, &definition.units, event, &columns)?;
        if definition.events && summary.event_column.is_none() {
            bail!(
                "the store has event names, and no column looks like them: name one with --event"
            );
        }
        (definition.events, definition.signups) =
            (summary.event_column.is_some(), log.has_signups() || self.joining.has_signups());
        Ok(Some((log, summary)))
    }

    /// The columns that later logs are to be read from, with a notice if the user's has changed.
    fn columns_to_remember(&self, summary: Summary) -> Option<LogColumns> {
        let Chosen { user, time, event } = summary.columns.into_iter().next()?;
        let logs = &self.input.logs;
        match &logs.earlier {
            // Only a flag changes the choice.
            Earlier::Known { .. }
                if logs.user.is_none() && logs.time.is_none() && self.event.is_none() =>
            {
                return None;
            }
            Earlier::Known { columns, .. } if logs.user.is_some() && columns.user != user => {
                console::notice(format_args!(
                    "note: the store's users came from {:?}, and from now on come from {user:?}",
                    columns.user
                ));
            }
            _ => {}
        }
        // A column with no header has only a number, which says nothing of the next file.
        let is_numbered = logs.user.as_ref().is_some_and(|given| user == format!("column {given}"));
        (!is_numbered).then_some(LogColumns { user, time, event })
    }
}

/// Fails unless a later log suits a store. It may add segment columns and event names.
fn require_all_but_columns(stored: &Definition, asked: &Definition) -> Result<()> {
    let segments = stored.segments.clone();
    Ok(stored.require(&Definition { events: stored.events, segments, ..asked.clone() })?)
}

/// Refuses a new store's first log, if it must be, before the store is created.
fn check_first(
    log: Option<&Activity>,
    ingest: &cohortkit_archive::Ingest,
    definition: &Definition,
    backend: &Backend,
) -> Result<()> {
    // Later logs are held to the store's own days.
    if let Some(extent) = log.and_then(Activity::extent).filter(|_| ingest.covers.is_none())
        && writing::date(extent.days.end - 1).year() == 1970
    {
        let days = writing::spell(&extent.days);
        bail!(
            "the log's days, {days}, are in 1970, where blank times and misread numbers end up: \
             check --time and --time-format, or if that is no mistake, say so with --covers {days}"
        );
    }
    let empty = backend.in_memory(1)?;
    writing::Writer::new(&*empty, definition)?.plan(
        &*empty,
        log,
        ingest,
        SystemTime::now().into(),
    )?;
    Ok(())
}

/// What a store that exists says of the columns that its events came from.
fn earlier_columns(place: &Place) -> Result<Earlier> {
    Ok(match store::open(place)?.columns()? {
        Some(LogColumns { user, time, event }) => {
            Earlier::Known { columns: Chosen { user, time, event }, origin: "the store".into() }
        }
        None => Earlier::Unknown,
    })
}

fn report(archive: &Archive, place: &Place, log: Option<&Activity>, loaded: &Loaded) -> Result<()> {
    if let Some(log) = log {
        let events = units::count(log.events());
        let users = log.user_count().value;
        let what = match log.sample() {
            None => format!("{events} events of {} users", units::count(users as u64)),
            Some(sample) => {
                let sampled = units::count(sample.sampled(users));
                format!("the {sampled} sampled users of a log of {events} events")
            }
        };
        console::notice(format_args!(
            "Stored {what}, from {} to {}, as {} in {}",
            log.earliest_event(),
            log.latest_event(),
            archive.store.structure(),
            place.describe()
        ));
    }
    if loaded.stragglers > 0 {
        console::notice(format_args!(
            "note: the log covers {}. Events dated outside that, which are stored and cover nothing: {}",
            writing::spell(&loaded.covered),
            units::count(loaded.stragglers)
        ));
    }
    if let sets @ 1.. = archive.store.damaged().len() {
        console::notice(format_args!(
            "note: {sets} of the sets had lost data, and stay missing: `ingest --replace`, with all their events, mends them"
        ));
    }
    if let Place::Redis(redis) = place
        && let Some(policy) = redis.eviction_policy()
    {
        console::notice(format_args!(
            "note: the server's policy is {policy}, so it may evict the store when it is full"
        ));
    }
    store::explain_missing(archive)
}

pub fn parse_days(text: &str) -> Result<RangeInclusive<Date>> {
    let (first, last) = text.split_once("..").unwrap_or((text, text));
    let days = first
        .trim()
        .parse()
        .ok()
        .zip(last.trim().parse().ok())
        .filter(|(first, last)| first <= last);
    days.map(|(first, last)| first..=last)
        .context("expected a day, or two in order, such as 2026-06-01..2026-06-30")
}
