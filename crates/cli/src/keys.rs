//! The flags that say to read another program's sets from Redis, in place of a log.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use cohortkit_analytics::{Calendar, Date, Recorder};
use cohortkit_backends::{Options, Redis};
use cohortkit_core::{Ids, Period, Unit};

use crate::console;

#[derive(clap::Args)]
#[command(next_help_heading = "Reading keys that are already in Redis")]
pub struct Keys {
    /// Read sets or bitmaps of users from this server or cluster, which is not written to
    #[arg(long, value_name = "URL", requires = "active_keys", conflicts_with = "files")]
    pub from_redis: Option<String>,
    /// The keys of each period's active users, such as 'active:week:{period}'
    #[arg(long, value_name = "PATTERN", requires = "from_redis")]
    active_keys: Option<String>,
    /// The keys of each period's signups [default: users join when first active]
    #[arg(long, value_name = "PATTERN", requires = "from_redis")]
    cohort_keys: Option<String>,
    /// Take a period with no key, between two that have one, for one in which nobody was active
    #[arg(long, requires = "from_redis")]
    allow_gaps: bool,
}

/// Keys of one unit, by their periods.
type Found = BTreeMap<Period, Vec<String>>;

impl Keys {
    /// Records each member of each key as an event at the start of its period. The keys must be
    /// short enough to make all these units of.
    pub fn record(
        &self,
        url: &str,
        recorder: &mut Recorder,
        units: &[Unit],
        as_of: Option<Date>,
    ) -> Result<()> {
        let (redis, calendar) =
            (Redis::connect(url, &Options::default())?, recorder.calendar().clone());
        let find = |pattern: &Option<String>| {
            pattern.as_ref().map(|pattern| find(&redis, pattern, &calendar, units)).transpose()
        };
        let active = find(&self.active_keys).context("--active-keys")?.unwrap_or_default();
        let mut cohorts = find(&self.cohort_keys).context("--cohort-keys")?.unwrap_or_default();
        let periods = Vec::from_iter(active.keys().copied());
        if let Some([before, _]) = periods
            .array_windows()
            .find(|[a, b]| a.index + 1 != b.index)
            .filter(|_| !self.allow_gaps)
        {
            bail!(
                "there is no key of active users for {}: it may have expired. If nobody was active, pass --allow-gaps",
                calendar.label(Period { index: before.index + 1, ..*before })
            );
        }
        if let Some((last, false)) =
            as_of.map(|day| calendar.in_unit(periods[0].unit).end_of(day)).transpose()?
            && active.contains_key(&last)
        {
            bail!("--as-of falls within {}, whose key cannot be split", calendar.label(last));
        }
        let day = |period: Period| calendar.date(calendar.start(period));
        let older = cohorts.extract_if(.., |&cohort, _| day(cohort) < day(periods[0])).count();
        if older > 0 && cohorts.is_empty() {
            bail!(
                "every cohort is older than the first key of active users, {}",
                calendar.label(periods[0])
            );
        } else if older > 0 {
            console::notice(format_args!(
                "note: cohorts left out for being older than the first key of active users: {older}"
            ));
        }

        let _progress = console::progress(|| "Reading keys".into());
        for (are_signups, found) in [(false, active), (true, cohorts)] {
            for (period, key) in
                found.iter().flat_map(|(period, keys)| keys.iter().map(move |key| (*period, key)))
            {
                redis.read_members(key, |users: &Ids| {
                    let times = vec![calendar.start(period); users.len()];
                    match are_signups {
                        true => recorder.record_signups(users, &times, &[]),
                        false => recorder.record(users, &times, None, &[]),
                    }
                })?;
            }
        }
        Ok(())
    }
}

/// The keys of the longest unit that the wanted ones can be made of.
fn find(redis: &Redis, pattern: &str, calendar: &Calendar, wanted: &[Unit]) -> Result<Found> {
    let (before, after) =
        pattern.split_once("{period}").context("the pattern must have {period} in it")?;
    let keys = redis.keys_between(before, after)?;
    let example = &keys.first().with_context(|| format!("no key matches {pattern:?}"))?.0;
    let mut found = Found::new();
    let mut unread = Vec::new();
    for (key, label) in &keys {
        calendar
            .parse_label(label)
            .map_or(&mut unread, |period| found.entry(period).or_default())
            .push(key.clone());
    }
    if let Some(key) = unread.first().filter(|_| !found.is_empty()) {
        console::notice(format_args!(
            "note: keys left out for naming no period, such as {key:?}: {}",
            unread.len()
        ));
    }
    // A week or a month may be named by its first day.
    if let [unit @ (Unit::Week | Unit::Month)] = *wanted {
        let named = |day: &Period| {
            let longer = calendar.in_unit(unit).period(calendar.start(*day)).ok()?;
            (day.unit == Unit::Day && calendar.start(longer) == calendar.start(*day))
                .then_some(longer)
        };
        found = found
            .iter()
            .map(|(day, keys)| Some((named(day)?, keys.clone())))
            .collect::<Option<_>>()
            .unwrap_or(found);
    }
    let serves = |unit: &Unit| {
        wanted.iter().all(|wanted| unit == wanted || (unit < wanted && *unit <= Unit::Day))
    };
    match (found.keys().map(|period| period.unit).filter(serves).max(), found.keys().next()) {
        (Some(unit), _) => {
            Ok(found.into_iter().filter(|(period, _)| period.unit == unit).collect())
        }
        (None, Some(Period { unit, .. })) => bail!("the keys are of {unit}s: give --period {unit}"),
        (None, None) => bail!(
            "cannot read the period in a key such as {example:?}: expected one like 2026-06-01T09, \
             2026-06-01, 20260601, 2026-06, or with weeks from Monday, 2026-W23"
        ),
    }
}
