//! The flags that say to read another program's sets from Redis, in place of a log.

mod pattern;
mod segments;

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail};
use cohortkit_analytics::{Calendar, Date, Recorder};
use cohortkit_backends::{Options, Redis};
use cohortkit_core::{Ids, Labels, Period, Unit};
use pattern::{KeysByPeriod, Pattern};
use segments::{SegmentColumn, SegmentKeys};

use crate::console;

/// How many members of each set `MEMORY USAGE` looks at. All of a large set would hold the server.
const MEMORY_SAMPLES: u32 = 1000;

#[derive(Default, clap::Args)]
#[command(next_help_heading = "Reading keys that are already in Redis")]
pub struct Keys {
    /// Read sets or bitmaps of users from this server or cluster, which is not written to
    #[arg(long, value_name = "URL", requires = "active_keys", conflicts_with = "files")]
    pub from_redis: Option<String>,
    /// The keys of each period's active users, such as 'active:week:{period}'
    #[arg(long, value_name = "PATTERN", requires = "from_redis", value_parser = Pattern::of_periods)]
    active_keys: Option<Pattern>,
    /// The keys of each period's signups [default: users join when first active]
    #[arg(long, value_name = "PATTERN", requires = "from_redis", value_parser = Pattern::of_periods)]
    cohort_keys: Option<Pattern>,
    /// The keys of a column's segments, such as 'plan=plan:{value}' or 'os=os:{value}:{period}'; repeats
    #[arg(long, value_name = "COLUMN=PATTERN", requires = "from_redis")]
    segment_keys: Vec<SegmentKeys>,
    /// Take a period with no key, between two that have one, for one in which nobody was active
    #[arg(long, requires = "from_redis")]
    allow_gaps: bool,
}

/// What the keys that the patterns match take on their server now.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct KeyUsage {
    pub keys: u64,
    /// `None` if the server will not say.
    pub bytes: Option<u64>,
}

/// What the members of a key did in its period.
#[derive(Clone, Copy)]
enum Members {
    WereActive,
    SignedUp,
}

impl Keys {
    /// The columns that `--segment-keys` names, in order.
    pub fn segment_columns(&self) -> Vec<String> {
        self.segment_keys.iter().map(|keys| keys.column.clone()).collect()
    }

    /// Measures the keys that the patterns match, whatever the length of their periods. `None`
    /// without `--from-redis`.
    pub fn usage(&self) -> Result<Option<KeyUsage>> {
        let Some(url) = &self.from_redis else { return Ok(None) };
        let redis = Redis::connect(url, &Options::default())?;
        let calendar = Calendar::utc(Unit::Day);
        let segment_patterns = self.segment_keys.iter().map(|keys| &keys.pattern);
        let mut keys = BTreeSet::new();
        for pattern in self.active_keys.iter().chain(&self.cohort_keys).chain(segment_patterns) {
            keys.extend(pattern.key_names(&redis, &calendar)?);
        }
        let keys: Vec<String> = keys.into_iter().collect();
        // Hosted services and ACLs often refuse the command, which is no reason to stop.
        let bytes = redis.key_bytes(&keys, MEMORY_SAMPLES).ok();
        Ok(Some(KeyUsage { keys: keys.len() as u64, bytes }))
    }

    /// Records each member of each key as an event at the start of its period, with the values that
    /// they carry then in these segment `columns`. The keys' periods must be short enough to make
    /// all these `units` of.
    pub fn record(
        &self,
        url: &str,
        recorder: &mut Recorder,
        units: &[Unit],
        columns: &[String],
        as_of: Option<Date>,
    ) -> Result<()> {
        let segment_keys = self.segment_keys_for(columns)?;
        let redis = Redis::connect(url, &Options::default())?;
        let calendar = recorder.calendar().clone();
        let find = |pattern: &Option<Pattern>| match pattern {
            Some(pattern) => pattern.find_by_period(&redis, &calendar, units),
            None => Ok(KeysByPeriod::new()),
        };
        let active = find(&self.active_keys).context("--active-keys")?;
        let mut cohorts = find(&self.cohort_keys).context("--cohort-keys")?;
        let first_active = *active.keys().next().context("--from-redis needs --active-keys")?;
        if !self.allow_gaps {
            refuse_gaps(&active, &calendar)?;
        }
        if let Some(day) = as_of {
            refuse_split_key(&active, &calendar.in_unit(first_active.unit), day)?;
        }
        leave_out_older_cohorts(&mut cohorts, first_active, &calendar)?;

        let mut segments = Vec::new();
        for keys in segment_keys {
            let flag = || format!("--segment-keys {}", keys.column);
            let segment = SegmentColumn::find(keys, &redis, &calendar, units).with_context(flag)?;
            if !self.allow_gaps {
                segment.refuse_gaps(active.keys().copied()).with_context(flag)?;
            }
            segments.push(segment);
        }

        let _progress = console::progress(|| "Reading keys".into());
        // A recorder for a question must know of signups before it is given events.
        for (members, found) in [(Members::SignedUp, cohorts), (Members::WereActive, active)] {
            for (period, keys) in found {
                for segment in &mut segments {
                    segment.load(&redis, period)?;
                }
                for key in keys {
                    redis.read_members(&key.name, |users| {
                        record_batch(recorder, members, period, users, &segments)
                    })?;
                }
            }
        }
        Ok(())
    }

    /// The `--segment-keys` of each of these columns. Fails unless each has exactly one.
    fn segment_keys_for(&self, columns: &[String]) -> Result<Vec<&SegmentKeys>> {
        let mut chosen = Vec::new();
        for column in columns {
            let given: Vec<&SegmentKeys> =
                self.segment_keys.iter().filter(|keys| keys.column == *column).collect();
            match given[..] {
                [keys] => chosen.push(keys),
                [] => bail!(
                    "no keys are named for the column {column:?}: give a pattern such as \
                     --segment-keys '{column}={column}:{{value}}'"
                ),
                _ => bail!("--segment-keys names the column {column:?} more than once"),
            }
        }
        for keys in self.segment_keys.iter().filter(|keys| !columns.contains(&keys.column)) {
            console::notice(format_args!(
                "note: the keys of {:?} are not read, since no --by, --where or --segment names it",
                keys.column
            ));
        }
        Ok(chosen)
    }
}

fn refuse_gaps(active: &KeysByPeriod, calendar: &Calendar) -> Result<()> {
    for (before, after) in active.keys().zip(active.keys().skip(1)) {
        let next = Period { index: before.index + 1, ..*before };
        if next != *after {
            bail!(
                "there is no key of active users for {}: it may have expired. If nobody was active, pass --allow-gaps",
                calendar.label(next)
            );
        }
    }
    Ok(())
}

/// Fails if the last day to include is in the middle of a key's period. `calendar` is in their unit.
fn refuse_split_key(active: &KeysByPeriod, calendar: &Calendar, last_day: Date) -> Result<()> {
    let (last, is_whole) = calendar.end_of(last_day)?;
    if !is_whole && active.contains_key(&last) {
        bail!("--as-of falls within {}, whose key cannot be split", calendar.label(last));
    }
    Ok(())
}

/// A cohort from before the first key of active users would seem to have been inactive at first.
fn leave_out_older_cohorts(
    cohorts: &mut KeysByPeriod,
    first_active: Period,
    calendar: &Calendar,
) -> Result<()> {
    let day = |period: Period| calendar.date(calendar.start(period));
    let older = cohorts.extract_if(.., |&cohort, _| day(cohort) < day(first_active)).count();
    if older > 0 && cohorts.is_empty() {
        bail!(
            "every cohort is older than the first key of active users, {}",
            calendar.label(first_active)
        );
    } else if older > 0 {
        console::notice(format_args!(
            "note: cohorts left out for being older than the first key of active users: {older}"
        ));
    }
    Ok(())
}

/// Records some members of a period's key, with their values in each segment column.
///
/// An event has one value in each column, so a user who has several is recorded again in further
/// rounds, until all their values have been given.
fn record_batch(
    recorder: &mut Recorder,
    members: Members,
    period: Period,
    users: &Ids,
    segments: &[SegmentColumn],
) -> cohortkit_core::Result<()> {
    let start = recorder.calendar().start(period);
    let mut users = users.clone();
    let mut round = 0;
    while !users.is_empty() {
        let labels: Vec<Labels> =
            segments.iter().map(|segment| segment.labels(&users, round)).collect();
        let columns: Vec<(&str, &Labels)> =
            segments.iter().map(SegmentColumn::name).zip(&labels).collect();
        let times = vec![start; users.len()];
        match members {
            Members::WereActive => recorder.record(&users, &times, None, &columns)?,
            Members::SignedUp => recorder.record_signups(&users, &times, &columns)?,
        }
        round += 1;
        let has_more = |user| segments.iter().any(|segment| segment.count_values(user) > round);
        users = users.iter().filter(|&user| has_more(user)).collect();
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use cohortkit_testkit::RedisServer;

    use super::*;

    #[test]
    fn usage_counts_each_matching_key_once() {
        let server = RedisServer::start(&[]);
        let matching = ["active:2026-W23", "active:2026-06-08", "plan:pro"];
        for key in matching.iter().chain(&["active:lock", "other"]) {
            server.run::<()>(&format!("SADD {key} ada bo"));
        }
        let mut keys = Keys {
            from_redis: Some(server.url()),
            active_keys: Pattern::of_periods("active:{period}").ok(),
            cohort_keys: Pattern::of_periods("active:{period}").ok(),
            segment_keys: vec!["plan=plan:{value}".parse().unwrap()],
            allow_gaps: false,
        };
        assert_eq!(keys.segment_columns(), ["plan"]);
        let sizes = matching.map(|key| server.run::<u64>(&format!("MEMORY USAGE {key}")));
        let bytes = Some(sizes.iter().sum());
        assert_eq!(keys.usage().unwrap(), Some(KeyUsage { keys: 3, bytes }));

        server.run::<()>("ACL SETUSER default -memory");
        assert_eq!(keys.usage().unwrap(), Some(KeyUsage { keys: 3, bytes: None }));
        keys.from_redis = None;
        assert_eq!(keys.usage().unwrap(), None);
    }
}
