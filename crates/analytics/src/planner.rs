//! What the questions share: cohorts and segments, as sets of one query.

use std::ops::Range;

use cohortkit_core::{
    Answer, Error, Estimate, Key, Operation, Period, Query, Result, Sample, SetId, Store, Subject,
    Time,
};
use foldhash::HashMap;

use crate::{
    BLANK, Catalog, Needs,
    calendar::NANOS_PER_SECOND,
    segments::{Condition, Segment, segments},
};

/// What the blank segment is called where the users who also had a value cannot be taken out of it.
const SOMETIMES_BLANK: &str = "(none on some event)";

/// The most segments times periods. Each takes a kilobyte or two while the query runs.
const MAX_ROWS: usize = 2_000_000;

/// Builds a question's query. Periods are given by their indexes.
pub struct Planner<'a> {
    pub query: Query,
    /// The cohorts or periods to show.
    pub shown: Range<i32>,
    /// With no breakdown there is one, which has no name.
    pub segments: Vec<Segment>,
    /// How many of each segment's conditions, from the first, are the filters.
    filters: usize,
    /// The subjects of which any one makes a user active.
    activity: Vec<Subject>,
    entry: Subject,
    has_signups: bool,
    /// Whether each segment's set holds only members of its period's cohort.
    is_trimmed: bool,
    store: &'a dyn Store,
    catalog: &'a Catalog,
}

impl<'a> Planner<'a> {
    /// Fails if the backend cannot meet the needs, or the catalog lacks something that they name.
    pub fn new(store: &'a dyn Store, catalog: &'a Catalog, needs: &Needs) -> Result<Self> {
        needs.check(store.capabilities())?;
        needs.events().try_for_each(|name| catalog.require_event(name))?;
        let mut segments = segments(catalog, needs.scope)?;
        if !catalog.cohorts_are_precomputed && !store.capabilities().supports(Operation::Difference)
        {
            rename_blanks(&mut segments, needs, catalog)?;
        }
        let shown = shown(catalog, needs)?;
        if segments.len() * shown.len() > MAX_ROWS {
            return Err(Error::TooLarge(format!(
                "{} segments over {} periods are more rows than the limit of {MAX_ROWS}: \
                 use a longer --period, or --from and --to",
                segments.len(),
                shown.len()
            )));
        }
        Ok(Self {
            query: Query::default(),
            shown,
            segments,
            filters: needs.scope.filters.len(),
            activity: needs.activity.clone(),
            entry: needs.entry.clone().unwrap_or(Subject::Active),
            has_signups: catalog.has_signups(),
            is_trimmed: catalog.cohorts_are_precomputed && needs.segments_at_entry,
            store,
            catalog,
        })
    }

    pub fn run(&self) -> Result<Answer> {
        self.store.run(&self.query)
    }

    /// The sample that the store keeps, if it has one.
    pub fn sample(&self) -> Option<Sample> {
        self.store.capabilities().sample()
    }

    /// The first of some periods in which anyone may have been active, given their counts.
    pub fn first_active(
        &self,
        indexes: Range<i32>,
        counts: &[Option<Estimate>],
    ) -> Result<Option<i32>> {
        // A sampled count is never a certain 0, so the store must say which periods had events.
        let had_events = if self.sample().is_some() {
            let keys = indexes.clone().map(|index| Key::active(self.period(index)));
            self.store.may_have_users(&Vec::from_iter(keys))?
        } else {
            counts.iter().copied().map(may_have_users).collect()
        };
        let mut periods = counts.iter().zip(had_events);
        let position = periods.position(|(count, had_events)| count.is_none() || had_events);
        Ok(position.map(|position| indexes.start + position as i32))
    }

    /// Counts some sets by a query of their own.
    pub fn count_apart(&self, sets: impl Iterator<Item = SetId>) -> Result<Vec<Option<Estimate>>> {
        let mut query = self.query.clone();
        sets.for_each(|set| query.count(set));
        Ok(self.store.run(&query)?.counts.split_off(self.query.counted().len()))
    }

    /// Shares counts out equally among the segments, and drops those of a breakdown that are empty.
    pub fn with_users<'c>(
        &self,
        counts: &'c [Option<Estimate>],
    ) -> Vec<(&Option<String>, &'c [Option<Estimate>])> {
        let names = self.segments.iter().map(|segment| &segment.name);
        let segments = names.zip(counts.chunks(counts.len() / self.segments.len()));
        let has_users = |counts: &[Option<Estimate>]| counts.iter().copied().any(may_have_users);
        segments.filter(|(name, counts)| name.is_none() || has_users(counts)).collect()
    }

    pub fn period(&self, index: i32) -> Period {
        Period { unit: self.catalog.calendar.unit(), index }
    }

    /// The index after the timeline's last.
    pub fn end(&self) -> i32 {
        self.catalog.timeline.indexes().end
    }

    /// A period's users who had a subject, in any spelling.
    pub fn set(&mut self, subject: &Subject, index: i32) -> SetId {
        if self.catalog.lacks(subject, index..index + 1) {
            return self.missing();
        }
        let period = self.period(index);
        self.spelled(subject, |subject| Key::Period(subject, period))
    }

    /// The same for all the periods that have been dropped.
    fn earlier(&mut self, subject: &Subject) -> SetId {
        if self.catalog.horizon.is_some_and(|it| self.catalog.lacks(subject, i32::MIN..it.index)) {
            return self.missing();
        }
        let unit = self.catalog.calendar.unit();
        self.spelled(subject, |subject| Key::Earlier(subject, unit))
    }

    /// A set that makes every figure that depends on it missing: no store has recorded its period.
    fn missing(&mut self) -> SetId {
        self.query.key(Key::active(self.period(i32::MAX - 1)))
    }

    fn spelled(&mut self, subject: &Subject, key: impl Fn(Subject) -> Key) -> SetId {
        let mut users = self.query.key(key(subject.clone()));
        for spelling in self.catalog.spellings.get(subject).into_iter().flatten() {
            let set = self.query.key(key(spelling.clone()));
            users = self.query.union(users, set);
        }
        users
    }

    /// A period's users who had any of some subjects, of which there is at least one.
    pub fn any_of(&mut self, subjects: &[Subject], index: i32) -> SetId {
        self.union_of(subjects, |plan, subject| plan.set(subject, index))
    }

    fn union_of(
        &mut self,
        subjects: &[Subject],
        set: impl Fn(&mut Self, &Subject) -> SetId,
    ) -> SetId {
        let mut users = set(self, &subjects[0]);
        for subject in &subjects[1..] {
            let more = set(self, subject);
            users = self.query.union(users, more);
        }
        users
    }

    /// The users who are in more than one of some sets, unless there are fewer than two sets.
    pub fn in_two_or_more(&mut self, sets: &[SetId]) -> Option<SetId> {
        let (&first, rest) = sets.split_first()?;
        let mut seen = first;
        let mut repeated = None;
        for &set in rest {
            let again = self.query.intersection(set, seen);
            repeated = Some(repeated.map_or(again, |users| self.query.union(users, again)));
            seen = self.query.union(seen, set);
        }
        repeated
    }

    /// Everyone who was active in a period.
    pub fn active(&mut self, index: i32) -> SetId {
        self.any_of(&self.activity.clone(), index)
    }

    /// The period in which the log began, unless periods have been dropped.
    pub fn origin(&self) -> Result<Option<i32>> {
        let unit = self.catalog.calendar.unit();
        Ok(self.store.horizon(unit)?.is_none().then_some(self.oldest()?))
    }

    /// The first period whose users are not in the [`Key::Earlier`] sets.
    pub fn oldest(&self) -> Result<i32> {
        let horizon = self.store.horizon(self.catalog.calendar.unit())?;
        Ok(horizon.unwrap_or(self.catalog.origin).index)
    }

    /// Everyone who has had a subject, from before the log began to the timeline's end.
    pub fn ever(&mut self, subject: &Subject) -> Result<SetId> {
        let earlier = self.earlier(subject);
        Ok((self.oldest()?..self.end()).fold(earlier, |all, index| {
            let set = self.set(subject, index);
            self.query.union(all, set)
        }))
    }

    /// Whether the cohorts are recorded signups, whose members may have no event.
    pub fn cohorts_are_signups(&self) -> bool {
        self.entry == Subject::Active && self.has_signups
    }

    /// The cohort of each period that is shown.
    pub fn cohorts(&mut self) -> Result<Vec<SetId>> {
        let capabilities = self.store.capabilities();
        let stored = match &self.entry {
            _ if self.catalog.cohorts_are_precomputed || self.cohorts_are_signups() => {
                Subject::Signup
            }
            _ if capabilities.knows_users() => return self.newcomers(),
            event @ Subject::Event(_) => event.clone(),
            _ => {
                return Err(Error::Invalid(format!(
                    "{} cannot tell who is new: name the event of signing up with --start-event, \
                     or use an exact backend or a sample",
                    capabilities.backend
                )));
            }
        };
        Ok(self.shown.clone().map(|index| self.set(&stored, index)).collect())
    }

    /// Those who have the entry's subject in each period, and in none before it.
    fn newcomers(&mut self) -> Result<Vec<SetId>> {
        self.store.capabilities().require(Operation::Difference)?;
        let entries = match &self.entry {
            Subject::Active => self.activity.clone(),
            event => vec![event.clone()],
        };
        let oldest = self.oldest()?;
        let dropped = self.union_of(&entries, Self::earlier);
        let known = self.query.key(Key::Known);
        let (mut earlier, mut sets) = (self.query.union(dropped, known), Vec::new());
        for index in oldest.min(self.shown.start)..self.shown.end {
            let present = self.any_of(&entries, index);
            if index >= self.shown.start {
                sets.push(self.query.difference(present, earlier));
            }
            // Older periods are in the earlier set already, or come before the log began.
            if index >= oldest {
                earlier = self.query.union(earlier, present);
            }
        }
        Ok(sets)
    }

    /// For each period that is shown, the segments in which its cohort may have members, ascending.
    ///
    /// A small log has no set at all for most of a large breakdown's periods and values.
    pub fn occupied_segments(&self) -> Vec<Vec<usize>> {
        let all = 0..self.segments.len();
        // Elsewhere a cohort may be missing, and then each of its segments is shown to be.
        // In a sample, a segment with no set may still have users who were left out.
        let is_sampled = self.sample().is_some_and(|sample| !sample.keeps_everyone());
        let is_whole = self.catalog.cohorts_are_precomputed && all.len() > 1 && !is_sampled;
        let Some(keys) = is_whole.then(|| self.store.held_keys()).flatten() else {
            return vec![all.collect(); self.shown.len()];
        };
        let (mut needing, mut blanks) = (HashMap::<_, Vec<_>>::default(), Vec::new());
        for segment in all {
            match self.segments[segment].conditions.last().map(|condition| &condition.values[0]) {
                Some(subject @ Subject::Segment { value, .. }) if value != BLANK => {
                    needing.entry(subject).or_default().push(segment);
                }
                // A blank may stand for having no value, which takes no set.
                _ => blanks.push(segment),
            }
        }
        let mut occupied = vec![blanks; self.shown.len()];
        for key in keys {
            if let Key::Period(subject, period) = key
                && self.shown.contains(&period.index)
                && let Some(segments) = needing.get(subject)
            {
                occupied[(period.index - self.shown.start) as usize].extend(segments);
            }
        }
        occupied.iter_mut().for_each(|segments| segments.sort_unstable());
        occupied
    }

    /// The members of a period's cohort who were in a segment then.
    pub fn cohort_in(&mut self, segment: usize, index: i32, cohort: SetId) -> SetId {
        self.meeting(&self.segments[segment].conditions.clone(), index, cohort)
    }

    /// The members of a period's cohort whom the filters keep, in whatever segment.
    pub fn filtered(&mut self, index: i32, cohort: SetId) -> SetId {
        self.meeting(&self.segments[0].conditions.clone()[..self.filters], index, cohort)
    }

    fn meeting(&mut self, conditions: &[Condition], index: i32, cohort: SetId) -> SetId {
        let mut members = cohort;
        for condition in conditions {
            let carriers = self.carriers(condition, index, cohort);
            members = if condition.is_negated {
                self.query.difference(members, carriers)
            } else if self.is_trimmed && members == cohort {
                carriers
            } else {
                self.query.intersection(carriers, members)
            };
        }
        members
    }

    /// The users who carried any of a condition's values in a period. Of those who had no value,
    /// it may hold only the ones in `population`.
    fn carriers(&mut self, condition: &Condition, index: i32, population: SetId) -> SetId {
        // A loaded log's blank sets already hold only the users who had no value.
        let must_work_out_blanks = !self.catalog.cohorts_are_precomputed
            && self.store.capabilities().supports(Operation::Difference);
        self.union_of(&condition.values, |plan, subject| match subject {
            Subject::Segment { column, value } if value == BLANK && must_work_out_blanks => {
                plan.without_value(column, index, population)
            }
            _ => plan.set(subject, index),
        })
    }

    /// Those of a population who carried no value of a column in a period.
    fn without_value(&mut self, column: &str, index: i32, population: SetId) -> SetId {
        let mut users = population;
        for subject in self.catalog.subjects_in(column).iter().filter(|it| !is_blank(it)) {
            let carriers = self.set(subject, index);
            users = self.query.difference(users, carriers);
        }
        users
    }

    /// The users who were active in a period, and in a segment then.
    pub fn active_in(&mut self, segment: usize, index: i32) -> SetId {
        let users = self.active_before_negation(segment, index);
        match self.negated_in(segment, index) {
            Some(left_out) => self.query.difference(users, left_out),
            None => users,
        }
    }

    /// The users who were active in a period and met those of a segment's conditions that are not
    /// negated.
    pub fn active_before_negation(&mut self, segment: usize, index: i32) -> SetId {
        let active = self.active(index);
        // Carrying a value shows that a user was active, unless it may have come with a signup or
        // only some events count.
        let can_intersect = self.store.capabilities().supports(Operation::Intersection);
        let is_implied = self.activity == [Subject::Active] && !(self.has_signups && can_intersect);
        let mut users = (!is_implied).then_some(active);
        for condition in self.segments[segment].conditions.clone().iter() {
            if !condition.is_negated {
                let carriers = self.carriers(condition, index, active);
                users = Some(users.map_or(carriers, |it| self.query.intersection(carriers, it)));
            }
        }
        users.unwrap_or(active)
    }

    /// Those of them who carried a value that the segment negates, unless it negates none.
    pub fn negated_in(&mut self, segment: usize, index: i32) -> Option<SetId> {
        let mut left_out = None;
        for condition in self.segments[segment].conditions.clone().iter() {
            if condition.is_negated {
                let users = self.active_before_negation(segment, index);
                let carriers = self.carriers(condition, index, users);
                let carriers = self.query.intersection(carriers, users);
                left_out = Some(left_out.map_or(carriers, |it| self.query.union(it, carriers)));
            }
        }
        left_out
    }
}

/// Whether a subject is the blank value of a segment column.
pub fn is_blank(subject: &Subject) -> bool {
    matches!(subject, Subject::Segment { value, .. } if value == BLANK)
}

/// A store with no difference has only the users who had a blank on some event. That gets its own
/// name in a breakdown, and is refused as a filter.
fn rename_blanks(segments: &mut [Segment], needs: &Needs, catalog: &Catalog) -> Result<()> {
    if needs.scope.filters.iter().flat_map(|filter| filter.subjects()).any(|it| is_blank(&it)) {
        return Err(Error::Invalid(format!(
            "a {} store cannot tell who had no value at all, so it cannot filter on {BLANK}: \
             --by shows those who had a blank on some event",
            catalog.backend
        )));
    }
    for segment in segments.iter_mut().filter(|segment| segment.name.as_deref() == Some(BLANK)) {
        segment.name = Some(SOMETIMES_BLANK.into());
    }
    Ok(())
}

/// Whether a count is missing, or could be above 0.
pub fn may_have_users(count: Option<Estimate>) -> bool {
    count.is_none_or(|count| count.high > 0.0)
}

/// The indexes of the periods that a question shows. Fails if its dates leave none.
pub fn shown(catalog: &Catalog, needs: &Needs) -> Result<Range<i32>> {
    let (Catalog { calendar, timeline, .. }, scope) = (catalog, needs.scope);
    let all = timeline.indexes();
    let index = |instant: i64| {
        let seconds = instant.div_euclid(NANOS_PER_SECOND);
        let time = Time::Utc(seconds.clamp(Time::RANGE.start, Time::RANGE.end - 1));
        calendar.period(time).map(|period| period.index)
    };
    let first = scope.from.map(|day| index(calendar.day_instants(day).start)).transpose()?;
    let last =
        scope.to.map(|day| index(calendar.day_instants(day).end.saturating_sub(1))).transpose()?;
    let start = first.map_or(all.start, |first| first.max(all.start));
    let end = last.map_or(all.end, |last| all.end.min(last + 1));
    if start >= end {
        let [first, last] = [0, all.len() - 1].map(|at| calendar.label(timeline.period(at)));
        let cause = format!("--from and --to leave nothing: the data runs from {first} to {last}");
        return Err(Error::Invalid(cause));
    }
    Ok(start..end)
}
