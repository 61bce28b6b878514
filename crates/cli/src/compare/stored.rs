//! An exact store as the events of a comparison.

use std::collections::{HashMap, HashSet};

use anyhow::{Result, bail};
use cohortkit_analytics::{Calendar, Recorder, WeekStart};
use cohortkit_archive::{Archive, Definition};
use cohortkit_backends::{Options, Place};
use cohortkit_compare::{Design, Source, flag_words};
use cohortkit_core::{Ids, Key, Labels, Period, Store, Subject as SetSubject, Unit};

use super::{Subject, WORKLOAD};
use crate::{
    choice::DesignFlags, console, input::flags_of, joining::Joining, keys::Keys, logs::Logs, store,
};

/// The flags for what a store has fixed already.
const FIXED: [&str; 5] = ["segment", "event", "tz", "week_start", "as_of"];

/// The flags that have no meaning when the events are a store's.
fn other_inputs() -> Vec<clap::Id> {
    let named = FIXED.into_iter().chain(WORKLOAD).map(clap::Id::from).collect();
    [named, flags_of::<Logs>(), flags_of::<Keys>(), flags_of::<Joining>()].concat()
}

#[derive(clap::Args)]
#[command(next_help_heading = "Reading a store")]
pub struct StoreInput {
    /// Compare on the sets of this exact store, a file or a Redis URL, which is only read
    #[arg(long, value_name = "LOCATION", conflicts_with_all = other_inputs())]
    store: Option<String>,
    /// Which data set, on Redis [default: default]
    #[arg(long, value_name = "NAME", requires = "store", conflicts_with_all = other_inputs())]
    namespace: Option<String>,
}

impl StoreInput {
    pub fn is_given(&self) -> bool {
        self.store.is_some()
    }

    /// The store's sets in one unit, by default its shortest.
    pub fn read(&self, unit: Option<Unit>, flags: &DesignFlags) -> Result<Subject> {
        let archive = self.open()?;
        let definition = archive.definition();
        let unit = unit.unwrap_or(definition.units[0]);
        let catalog = archive.catalog(unit, None)?;
        if let Some(reason) = archive.explain_missing()?.first() {
            bail!("the store cannot be compared while days are missing: {reason}");
        }
        let horizon = archive.store.horizon(unit)?;
        let timeline = catalog.timeline;
        let recorder = if timeline.finished() == timeline.periods().len() {
            Recorder::as_of(catalog.calendar.clone(), catalog.as_of)?
        } else {
            Recorder::new(catalog.calendar.clone())
        };

        let mut keys = archive.store.keys()?;
        keys.retain(|key| match key {
            Key::Period(_, period) => period.unit == unit,
            Key::Earlier(_, of) => *of == unit,
            Key::Known => true,
            Key::Seen => false,
        });
        // Users are numbered as they are met, so the oldest sets come first, as they did in the logs.
        keys.sort_by_key(|key| match key {
            Key::Period(_, period) => Some(period.index),
            _ => None,
        });
        let _progress = console::progress(|| "Reading the store".into());
        let calendar = catalog.calendar;
        let mut replay = Replay { recorder, calendar, definition, horizon, active: HashMap::new() };
        let missing = archive.store.members(&keys, |key, users| replay.record(key, users))?;
        if !missing.is_empty() {
            bail!(
                "the store cannot be compared, since {} of its sets have lost data",
                missing.len()
            );
        }

        let kept = horizon.map(|first| (timeline.indexes().end - first.index) as usize);
        Ok(Subject {
            activity: replay.recorder.finish()?,
            source: Source::Store { backend: catalog.backend },
            design: design(flags.design(unit), definition, unit, kept),
        })
    }

    fn open(&self) -> Result<Archive> {
        let mut options = Options::default();
        options.namespace = self.namespace.clone().unwrap_or(options.namespace);
        let place = Place::at(self.store.as_deref().unwrap_or_default(), &options)?;
        if matches!(place, Place::File(_)) && self.namespace.is_some() {
            bail!("--namespace is for Redis: a file holds one data set");
        }
        let archive = store::open(&place)?;
        if !archive.store.capabilities().exact {
            bail!(
                "a {} store has no exact answers to compare with: compare its logs instead",
                archive.store.structure().backend
            );
        }
        Ok(archive)
    }
}

/// What was asked for, with what the store has fixed. `kept` is its periods, if it has dropped any.
fn design(mut design: Design, definition: &Definition, unit: Unit, kept: Option<usize>) -> Design {
    if let Some(kept) = kept {
        let asked = design.kept(unit).unwrap_or(kept);
        design.keep.retain(|(other, _)| *other != unit);
        design.keep.insert(0, (unit, asked.min(kept)));
    }
    // Only hours and days add up to every longer period.
    let longer = definition.units.iter().filter(|&&other| other > unit && unit <= Unit::Day);
    design.longer_units = longer.copied().collect();
    design.signup_segments = definition.signup_segments.clone();
    if definition.zone != Definition::default().zone {
        design.ingest_flags.extend(flag_words("--tz", &definition.zone));
    }
    if definition.week_start != WeekStart::Monday {
        design.ingest_flags.extend(flag_words("--week-start", &definition.week_start.to_string()));
    }
    design
}

/// Turns a store's sets back into events, each at the start of its period.
struct Replay<'a> {
    recorder: Recorder,
    calendar: Calendar,
    definition: &'a Definition,
    /// The first period that is kept, if any were dropped.
    horizon: Option<Period>,
    /// In a store with signups, the fingerprints of the active users of the period in hand.
    active: HashMap<Period, HashSet<u64>>,
}

impl Replay<'_> {
    /// A period's active users must come before its other sets.
    fn record(&mut self, key: &Key, users: &Ids) -> cohortkit_core::Result<()> {
        let (subject, period) = match (key, self.horizon) {
            (Key::Period(subject, period), _) => (subject, *period),
            // The dropped periods become one, which the comparison drops again.
            (Key::Earlier(subject, _), Some(first)) => {
                (subject, Period { index: first.index - 1, ..first })
            }
            (Key::Known, _) => return self.recorder.record_known(users),
            _ => return Ok(()),
        };
        let start = self.calendar.start(period);
        let times = |users: &Ids| vec![start; users.len()];
        let labels =
            |text: &str, users: &Ids| Labels::from_iter(std::iter::repeat_n(text, users.len()));
        match subject {
            SetSubject::Active => {
                if self.definition.signups && !self.definition.segments.is_empty() {
                    self.active.retain(|other, _| *other == period);
                    let active = self.active.entry(period).or_default();
                    active.extend(users.iter().map(|user| user.fingerprint()));
                }
                self.recorder.record(users, &times(users), None, &[])
            }
            SetSubject::Signup => self.recorder.record_signups(users, &times(users), &[]),
            SetSubject::Event(name) => {
                self.recorder.record(users, &times(users), Some(&labels(name, users)), &[])
            }
            SetSubject::Segment { column, value } => {
                // Whoever carries a value without being active got it with their signup.
                let active = self.active.get(&period);
                let (present, signed_up): (Ids, Ids) = users.iter().partition(|user| {
                    !self.definition.signups
                        || active.is_some_and(|it| it.contains(&user.fingerprint()))
                });
                let values = labels(value, &present);
                self.recorder.record(&present, &times(&present), None, &[(column, &values)])?;
                let values = labels(value, &signed_up);
                self.recorder.record_signups(&signed_up, &times(&signed_up), &[(column, &values)])
            }
        }
    }
}
