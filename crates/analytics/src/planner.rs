//! What the questions share: cohorts and segments, as sets of one query.

use std::{ops::Range, rc::Rc};

use cohortkit_core::{
    Answer, Error, Estimate, Key, Operation, Period, Query, Result, Sample, SetId, Store, Subject,
    Time,
};
use foldhash::HashMap;

use crate::{
    BLANK, Calendar, Catalog, MAX_SEGMENT_VALUES, Needs, catalog::require_known, subjects::labelled,
};

/// The most combinations of values when breaking down by several columns.
const MAX_SEGMENTS: usize = 4 * MAX_SEGMENT_VALUES;

/// The most segments times periods. Each takes a kilobyte or two while the query runs.
const MAX_ROWS: usize = 2_000_000;

/// Builds a question's query. Periods are given by their indexes.
pub struct Planner<'a> {
    pub query: Query,
    /// The cohorts or periods to show.
    pub shown: Range<i32>,
    /// Each segment's name. With no breakdown there is one, which has none.
    pub segments: Vec<Option<String>>,
    /// For each segment, the subjects that its users have in common.
    conditions: Vec<Rc<[Subject]>>,
    /// How many of those, from the first, are the filters.
    filters: usize,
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
        let (segments, conditions): (Vec<_>, _) =
            segments(catalog, needs)?.into_iter().map(|(name, all)| (name, all.into())).unzip();
        let (shown, entry) =
            (shown(catalog, needs)?, needs.entry.clone().unwrap_or(Subject::Active));
        if segments.len() * shown.len() > MAX_ROWS {
            return Err(Error::TooLarge(format!(
                "{} segments over {} periods are more rows than the limit of {MAX_ROWS}: \
                 use a longer --period, or --from and --to",
                segments.len(),
                shown.len()
            )));
        }
        let (query, filters) = (Query::default(), needs.scope.filters.len());
        let has_signups = catalog.has_signups();
        let is_trimmed = catalog.cohorts_are_precomputed && needs.segments_at_entry;
        Ok(Self {
            query,
            shown,
            segments,
            conditions,
            filters,
            entry,
            has_signups,
            is_trimmed,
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
        let segments = self.segments.iter().zip(counts.chunks(counts.len() / self.segments.len()));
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

    pub fn set(&mut self, subject: &Subject, index: i32) -> SetId {
        self.query.key(Key::Period(subject.clone(), self.period(index)))
    }

    /// The period in which the log began, unless periods have been dropped.
    pub fn origin(&self) -> Result<Option<i32>> {
        let unit = self.catalog.calendar.unit();
        Ok(self.store.horizon(unit)?.is_none().then_some(self.oldest()?))
    }

    /// The first period whose users are not in the [`Key::Earlier`] sets.
    pub fn oldest(&self) -> Result<i32> {
        let first = self.catalog.timeline.period(0);
        let oldest = match self.store.horizon(first.unit)? {
            None => self.store.recorded(first.unit)?.first().map(|&oldest| oldest.min(first)),
            horizon => horizon,
        };
        Ok(oldest.unwrap_or(first).index)
    }

    /// Everyone who has had a subject, from before the log began to the timeline's end.
    pub fn ever(&mut self, subject: &Subject) -> Result<SetId> {
        let earlier = self.query.key(Key::Earlier(subject.clone(), self.catalog.calendar.unit()));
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
        let (entry, oldest) = (self.entry.clone(), self.oldest()?);
        let dropped = Key::Earlier(entry.clone(), self.catalog.calendar.unit());
        let [dropped, known] = [dropped, Key::Known].map(|key| self.query.key(key));
        let (mut earlier, mut sets) = (self.query.union(dropped, known), Vec::new());
        for index in oldest.min(self.shown.start)..self.shown.end {
            let present = self.set(&entry, index);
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
            match self.conditions[segment].last() {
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
        self.meeting(&self.conditions[segment].clone(), index, cohort)
    }

    /// The members of a period's cohort whom the filters keep, in whatever segment.
    pub fn filtered(&mut self, index: i32, cohort: SetId) -> SetId {
        self.meeting(&self.conditions[0].clone()[..self.filters], index, cohort)
    }

    fn meeting(&mut self, conditions: &[Subject], index: i32, cohort: SetId) -> SetId {
        conditions.iter().fold(cohort, |members, subject| {
            let mut carriers = self.set(subject, index);
            if let Subject::Segment { column, value } = subject
                && value == BLANK
                && self.cohorts_are_signups()
                && self.store.capabilities().supports(Operation::Difference)
            {
                // Whoever signed up and did nothing has no value at all.
                let silent = self.catalog.values(column).into_iter().fold(cohort, |rest, value| {
                    let set = self.set(&labelled(Some(column), value), index);
                    self.query.difference(rest, set)
                });
                carriers = self.query.union(carriers, silent);
            }
            if self.is_trimmed && members == cohort {
                carriers
            } else {
                self.query.intersection(carriers, members)
            }
        })
    }

    /// The users who were active in a period, and in a segment then.
    pub fn active_in(&mut self, segment: usize, index: i32) -> SetId {
        let period = self.period(index);
        // A value can also come with a signup, which is not activity.
        let needs_activity = self.conditions[segment].is_empty()
            || (self.store.capabilities().supports(Operation::Intersection) && self.has_signups);
        let subjects =
            self.conditions[segment].iter().chain(needs_activity.then_some(&Subject::Active));
        let sets = subjects.map(|subject| self.query.key(Key::Period(subject.clone(), period)));
        let sets = Vec::from_iter(sets);
        sets[1..].iter().fold(sets[0], |common, &set| self.query.intersection(common, set))
    }
}

/// Whether a count is missing, or could be above 0.
pub fn may_have_users(count: Option<Estimate>) -> bool {
    count.is_none_or(|count| count.high > 0.0)
}

fn shown(catalog: &Catalog, needs: &Needs) -> Result<Range<i32>> {
    let (Catalog { calendar, timeline, .. }, scope) = (catalog, needs.scope);
    let all = timeline.indexes();
    let index = |day, seconds: i64| {
        let time = Calendar::midnight(day).seconds() + seconds;
        let time = Time::Local(time.clamp(Time::RANGE.start, Time::RANGE.end - 1));
        calendar.period(time).map(|period| period.index)
    };
    let start = scope.from.map_or(Ok(all.start), |day| index(day, 0))?.max(all.start);
    let end = (scope.to.map_or(Ok(all.end), |day| index(day, 86_399))? + 1).min(all.end);
    if start >= end {
        let [first, last] = [0, all.len() - 1].map(|at| calendar.label(timeline.period(at)));
        let cause = format!("--from and --to leave nothing: the data runs from {first} to {last}");
        return Err(Error::Invalid(cause));
    }
    Ok(start..end)
}

/// Each segment's name and conditions.
fn segments(catalog: &Catalog, needs: &Needs) -> Result<Vec<(Option<String>, Vec<Subject>)>> {
    let values = |column: &str| {
        require_known("segment column", column, &catalog.columns())?;
        let mut values = catalog.values(column);
        if let (Err(position), true) = (values.binary_search(&BLANK), catalog.has_signups()) {
            values.insert(position, BLANK);
        }
        Ok(values)
    };
    let filters = Vec::from_iter(needs.scope.filters.iter().map(|filter| filter.subject()));
    for filter in &filters {
        if let Subject::Segment { column, value } = filter {
            require_known(&format!("{column} called"), value, &values(column)?)?;
        }
    }
    let mut segments = vec![(None::<String>, filters)];
    for column in &needs.scope.by {
        let values = values(column)?;
        if segments.len() * values.len() > MAX_SEGMENTS {
            return Err(Error::TooLarge(format!(
                "{} have more combinations than the limit of {MAX_SEGMENTS}: \
                 keep one value of a column with --where",
                needs.scope.by.join(" and ")
            )));
        }
        let split = |(name, conditions): &(Option<String>, Vec<Subject>)| {
            let before = name.as_ref().map(|name| format!("{name} / ")).unwrap_or_default();
            Vec::from_iter(values.iter().map(|value| {
                let conditions = [conditions, &[labelled(Some(column), value)][..]].concat();
                (Some(before.clone() + value), conditions)
            }))
        };
        segments = segments.iter().flat_map(split).collect();
    }
    Ok(segments)
}
