//! Which days a store covers, and on whose word.

use std::{collections::BTreeMap, ops::Range};

use cohortkit_core::{Period, Result, Time, Unit};
use rangemap::RangeSet;
use serde::{Deserialize, Serialize};

use super::{Extent, date, hull, late_columns::LateColumn, spell, witnesses::Witnesses};
use crate::{Calendar, calendar::NANOS_PER_SECOND};

/// A live writer may be away for this many seconds, as in a restart, and still have run throughout.
/// Its clients are expected to send again what it missed.
pub(super) const LONGEST_PAUSE: i64 = 300;

/// The most stretches of running that are remembered. The hours of older ones read as partial,
/// unless their whole day was covered.
const MAX_STRETCHES: usize = 64;

/// The most streams that can still change their claims. Older claims become permanent.
const MAX_CLAIMS: usize = 16;

/// Which days a store covers. Every change to it gives the same result if it is made twice.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Coverage {
    /// The days that are covered for good.
    pub(super) days: RangeSet<i32>,
    /// Those of them that were declared, and so have ended.
    pub(super) declared: RangeSet<i32>,
    /// The extents of the logs whose thin ends may still count.
    pub(super) thin_ends: Vec<Extent>,
    /// What each stream's events cover so far, by its id, oldest first.
    pub(super) claims: Vec<(u64, Extent)>,
    /// The first day on which an event was written on the day that it happened.
    pub(super) live_since: Option<i32>,
    /// The seconds since 1970 in which a live writer ran.
    pub(super) running: RangeSet<i64>,
    /// The days in some of which a live writer ran.
    pub(super) begun: RangeSet<i32>,
    /// Days that have events, and that nothing covers.
    #[serde(rename = "early")]
    pub(super) uncovered: RangeSet<i32>,
    /// The day of the earliest signup. Cohorts are shown from it, though no activity is covered.
    pub(super) signups_from: Option<i32>,
    /// The days of each ingest that has begun and not ended, by a name that follows from its log.
    pub(super) unfinished: BTreeMap<String, Range<i32>>,
    /// For those names, what tells whether a later log holds that one.
    pub(super) witnesses: BTreeMap<String, Witnesses>,
    /// For each of [`Unit::ALL`], the periods that an erasure has begun to change.
    pub(super) stale: [RangeSet<i32>; Unit::ALL.len()],
    /// Days that are missing, since a node of a cluster went back in time and lost some of their users.
    #[serde(skip_serializing_if = "RangeSet::is_empty")]
    pub(super) torn: RangeSet<i32>,
    /// Days that are partial, since a lone server went back in time and lost their latest events.
    #[serde(skip_serializing_if = "RangeSet::is_empty")]
    pub(super) cut_short: RangeSet<i32>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) late_columns: Vec<LateColumn>,
    /// How many erasures have begun. Writers drop what they remember when this changes.
    pub(super) erasures: u64,
}

impl Coverage {
    /// The days that are covered without any thin end.
    pub(super) fn firm(&self) -> RangeSet<i32> {
        let mut firm = self.days.clone();
        firm.extend(self.claims.iter().map(|(_, extent)| extent.bulk.clone()));
        firm
    }

    /// The days that are covered.
    fn covered(&self) -> RangeSet<i32> {
        let mut covered = self.firm();
        let others = self.begun.iter().chain(self.unfinished.values());
        let Some(ends) = covered.iter().chain(others).cloned().reduce(hull) else { return covered };
        for Extent { days, bulk } in self.extents() {
            if bulk.start == ends.start {
                covered.insert(days.start..bulk.end);
            }
            if bulk.end == ends.end {
                covered.insert(bulk.start..days.end);
            }
        }
        covered
    }

    fn extents(&self) -> impl Iterator<Item = &Extent> {
        self.thin_ends.iter().chain(self.claims.iter().map(|(_, extent)| extent))
    }

    /// The unbroken run of covered days that has this one.
    pub(super) fn run_with(&self, day: i32) -> Range<i32> {
        self.covered().get(&day).cloned().unwrap_or(day..day)
    }

    /// The days that are covered, or that a writer has begun on.
    fn reached(&self) -> RangeSet<i32> {
        let mut reached = self.covered();
        reached.extend(self.begun.iter().chain(self.unfinished.values()).cloned());
        reached
    }

    /// From the store's first day to its last, unless it has none.
    pub fn span(&self) -> Option<Range<i32>> {
        self.reached().into_iter().reduce(hull)
    }

    /// The same, reaching back to the earliest signup.
    pub(super) fn shown(&self) -> Option<Range<i32>> {
        let span = self.span()?;
        Some(self.signups_from.map_or(span.start, |day| day.min(span.start))..span.end)
    }

    /// The days within the span that no writer has reached.
    fn gaps(&self) -> Vec<Range<i32>> {
        self.span().map_or(Vec::new(), |span| self.reached().gaps(&span).collect())
    }

    /// The days on which a live writer ran, but not throughout.
    fn partial_days(&self) -> RangeSet<i32> {
        let mut partial = self.begun.clone();
        self.covered().into_iter().for_each(|days| partial.remove(days));
        partial
    }

    /// Whether any of these days may have users.
    pub fn may_have_users(&self, days: &Range<i32>) -> bool {
        !days.is_empty() && self.used_days().overlaps(days)
    }

    /// The days that may have users.
    pub(super) fn used_days(&self) -> RangeSet<i32> {
        let signups = self.shown().filter(|_| self.signups_from.is_some());
        let thin = self.extents().map(|extent| extent.days.clone());
        let mut used = self.reached();
        used.extend(
            self.uncovered.iter().chain(self.torn.iter()).cloned().chain(thin).chain(signups),
        );
        used
    }

    /// Whether an ingest is running, or was interrupted.
    pub fn has_unfinished_ingest(&self) -> bool {
        !self.unfinished.is_empty()
    }

    /// The periods of a calendar that must read as missing.
    pub(super) fn withheld(&self, calendar: &Calendar) -> Result<RangeSet<i32>> {
        let mut withheld = self.stale[calendar.unit() as usize].clone();
        let unsound = self.unfinished.values().chain(self.torn.iter()).cloned();
        for days in self.gaps().into_iter().chain(unsound) {
            withheld.insert(calendar.periods_of_days(days)?);
        }
        Ok(withheld)
    }

    /// The periods of a calendar that were written only in part.
    pub(super) fn partial(&self, calendar: &Calendar) -> Result<RangeSet<i32>> {
        let runs = self.partial_days().into_iter().map(|days| calendar.periods_of_days(days));
        let mut partial: RangeSet<i32> = runs.collect::<Result<_>>()?;
        if calendar.unit() == Unit::Hour {
            for seconds in self.running.iter() {
                let hours = whole_periods(calendar, seconds)?;
                if !hours.is_empty() {
                    partial.remove(hours);
                }
            }
        }
        for days in self.cut_short.iter() {
            partial.insert(calendar.periods_of_days(days.clone())?);
        }
        Ok(partial)
    }

    /// Covers a log's extent for good.
    pub(super) fn add(&mut self, extent: &Extent) {
        self.days.insert(extent.bulk.clone());
        if !self.thin_ends.contains(extent) {
            self.thin_ends.push(extent.clone());
        }
    }

    /// What a stream's events cover, if it has a claim.
    pub(super) fn claim(&self, stream: u64) -> Option<&Extent> {
        self.claims.iter().find(|(id, _)| *id == stream).map(|(_, extent)| extent)
    }

    /// Replaces a stream's claim. Its first events may turn out to have been strays.
    pub(super) fn set_claim(&mut self, stream: u64, extent: Option<&Extent>) {
        self.claims.retain(|(id, _)| *id != stream);
        self.claims.extend(extent.map(|extent| (stream, extent.clone())));
        if self.claims.len() > MAX_CLAIMS {
            let (_, oldest) = self.claims.remove(0);
            self.add(&oldest);
        }
    }

    /// Notes that a live writer ran in these seconds, and covers the days that this completes.
    pub(super) fn add_running(&mut self, seconds: Range<i64>, calendar: &Calendar) -> Result<()> {
        let nearby = seconds.start - LONGEST_PAUSE - 1..seconds.end + LONGEST_PAUSE + 1;
        let join = |joined: Range<i64>, other: &Range<i64>| {
            joined.start.min(other.start)..joined.end.max(other.end)
        };
        let stretch = self.running.overlapping(&nearby).fold(seconds, join);
        self.running.insert(stretch.clone());
        if self.running.len() > MAX_STRETCHES
            && let Some(oldest) = self.running.first().cloned()
        {
            self.running.remove(oldest);
        }

        let calendar = calendar.in_unit(Unit::Day);
        self.begun.insert(touched_periods(&calendar, &stretch)?);
        let whole_days = whole_periods(&calendar, &stretch)?;
        if !whole_days.is_empty() {
            self.days.insert(whole_days);
        }
        Ok(())
    }

    /// Makes some days never loaded.
    pub fn remove_days(&mut self, days: &Range<i32>, calendar: &Calendar) {
        for (_, extent) in std::mem::take(&mut self.claims) {
            self.add(&extent);
        }
        for extent in &mut self.thin_ends {
            extent.trim(days);
        }
        for set in [&mut self.days, &mut self.declared, &mut self.begun, &mut self.uncovered] {
            set.remove(days.clone());
        }
        self.mend(days.clone());
        self.forget_lacking(days);
        let second = |day| calendar.day_instants(date(day)).start / NANOS_PER_SECOND;
        self.running.remove(second(days.start)..second(days.end));
        self.live_since.take_if(|day| days.contains(day) && self.running.is_empty());
        self.signups_from = self.signups_from.map(|day| match days.contains(&day) {
            true => days.end,
            false => day,
        });
        self.unfinished.retain(|_, other| other.start < days.start || days.end < other.end);
    }

    /// Withholds the periods that an erasure is about to change.
    pub fn mark_stale(&mut self, unit: Unit, indexes: Range<i32>) {
        self.stale[unit as usize].insert(indexes);
    }

    /// Whether an erasure is running, or did not finish.
    pub fn has_unfinished_erasure(&self) -> bool {
        self.stale.iter().any(|periods| !periods.is_empty())
    }

    /// Shows again the periods that an erasure has finished with.
    pub fn end_erasure(&mut self, unit: Unit, indexes: Range<i32>) {
        self.stale[unit as usize].remove(indexes);
    }

    /// Makes running writers drop what they remember of the store. Their claims become permanent.
    pub fn tell_writers_of_erasure(&mut self) {
        self.erasures += 1;
    }

    /// Drops whatever can no longer change an answer.
    pub(super) fn tidy(&mut self) {
        let ends = self.days.iter().cloned().reduce(hull).unwrap_or_default();
        self.thin_ends.retain(|Extent { days, bulk }| {
            let leads = days.start < bulk.start && bulk.start == ends.start;
            let trails = bulk.end < days.end && bulk.end == ends.end;
            leads || trails
        });
        for days in self.days.iter() {
            self.begun.remove(days.clone());
        }
        for days in self.firm() {
            self.uncovered.remove(days);
        }
        self.witnesses.retain(|name, _| self.unfinished.contains_key(name));
    }

    /// Says which writes were cut off or lost, and what mends each.
    pub fn explain_faults(&self) -> Vec<String> {
        let mut notes = self.explain_rollback();
        if let Some(days) = list(self.unfinished.values().cloned()) {
            notes.push(format!(
                "an ingest of {days} is running or was interrupted, so those days are missing: \
                 running it again mends them"
            ));
        }
        if self.has_unfinished_erasure() {
            notes.push(
                "an erasure or a replacement is running, was interrupted or met lost data, so its \
                 periods are missing: running it again, with any days that are lost, mends them"
                    .into(),
            );
        }
        notes
    }

    /// Says why some days are missing, partial or not shown, and what mends each.
    pub fn explain(&self) -> Vec<String> {
        let span = self.span().unwrap_or_default();
        let mut notes = self.explain_faults();
        notes.extend(self.explain_late_columns());
        if let Some(days) = list(self.gaps()) {
            notes.push(format!(
                "no ingest has covered {days}, so those days are missing: \
                 if nothing happened then, say so with `ingest --covers`"
            ));
        }
        // The last day is partial in any case, since it is still running.
        let partial = self.partial_days().into_iter();
        if let Some(days) = list(partial.map(|days| days.start..days.end.min(span.end - 1))) {
            notes.push(format!(
                "a live writer ran for only part of {days}, so those days are partial: \
                 once all their events are in, say so with `ingest --covers`"
            ));
        }
        if let Some(first) = self.uncovered.first().filter(|days| days.start < span.start) {
            notes.push(format!(
                "events from before the store's first day are kept, but their days are not shown: \
                 once all have been sent, say so with `ingest --covers {}`",
                spell(&(first.start..span.start))
            ));
        }
        if let Some(last) = self.uncovered.last().filter(|days| days.end > span.end) {
            notes.push(format!(
                "events from after the store's last day are kept, but their days are not shown: \
                 if they are mistakes, take them out with `erase --days {}`",
                spell(&(span.end..last.end))
            ));
        }
        notes
    }
}

impl Extent {
    /// Takes some days, and all that lies beyond them, off the thin ends.
    fn trim(&mut self, erased: &Range<i32>) {
        if erased.start < self.bulk.start {
            self.days.start = erased.end.clamp(self.days.start, self.bulk.start);
        }
        if self.bulk.end < erased.end {
            self.days.end = erased.start.clamp(self.bulk.end, self.days.end);
        }
    }
}

/// The indexes of the periods that have any of these seconds.
pub(super) fn touched_periods(calendar: &Calendar, seconds: &Range<i64>) -> Result<Range<i32>> {
    let first = calendar.period(Time::Utc(seconds.start))?;
    let last = calendar.period(Time::Utc(seconds.end - 1))?;
    Ok(first.index..last.index + 1)
}

/// The indexes of the periods that lie wholly within these seconds.
fn whole_periods(calendar: &Calendar, seconds: &Range<i64>) -> Result<Range<i32>> {
    let Period { index: before, .. } = calendar.period(Time::Utc(seconds.start - 1))?;
    let Period { index: after, .. } = calendar.period(Time::Utc(seconds.end))?;
    Ok(before + 1..after)
}

/// The first few runs of days, unless there are none.
pub(super) fn list(runs: impl IntoIterator<Item = Range<i32>>) -> Option<String> {
    let runs = Vec::from_iter(runs.into_iter().filter(|days| !days.is_empty()));
    let shown = Vec::from_iter(runs.iter().take(3).map(spell)).join(", ");
    let more = if runs.len() > 3 { " and more" } else { "" };
    (!runs.is_empty()).then(|| shown + more)
}
