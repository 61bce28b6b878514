//! From an exact recording to a store that can answer one question.

use std::borrow::Cow;

use cohortkit_core::{Error, Key, Operation, Period, Result, Store, Subject};

use crate::{
    Activity, BLANK, Catalog, Needs,
    members::{Members, set_bit},
    planner::is_blank,
    question::Timed,
    questions::early_returns,
    subjects::{SIGNUP, labelled},
};

/// A set to load, with its users by position.
type Set<'a> = (Key, Cow<'a, Members>);

impl Activity {
    /// What a store holds once this is [loaded](Self::load) into it.
    pub fn catalog(&self, backend: impl Into<String>) -> Catalog {
        let has_signups = self.has_signups();
        let subjects =
            self.subjects.iter().filter(|&subject| has_signups || *subject != Subject::Signup);
        Catalog {
            calendar: self.calendar.clone(),
            timeline: self.timeline,
            origin: self.timeline.period(0),
            partial: Default::default(),
            lacking: Vec::new(),
            as_of: self.as_of(),
            backend: backend.into(),
            subjects: subjects.cloned().collect(),
            cohorts_are_precomputed: true,
            horizon: None,
            left_out: self.left_out,
            knows_order: self.times.is_some(),
            spellings: Default::default(),
        }
    }

    /// Writes the sets that a question needs to an empty store, with exact cohorts. On an exact
    /// store each user's position stands for them, so nothing else may be written to it.
    ///
    /// Fails if the log was recorded [for another question](crate::Recorder::for_question).
    pub fn load(&self, store: &mut dyn Store, needs: &Needs) -> Result<()> {
        self.check_suits(store.capabilities())?;
        self.check_purpose(needs)?;
        let can_intersect = store.capabilities().supports(Operation::Intersection);
        let sets = self.members_for(needs, can_intersect).chain(self.sets_in_order(needs)?);
        let ids = if store.capabilities().exact { None } else { Some(store.resolve(&self.users)?) };
        let mut batch = Vec::new();
        for (key, users) in sets {
            if let (None, Members::Bits(words)) = (&ids, &*users) {
                store.insert_bits(&key, words)?;
                continue;
            }
            for users in users.to_vec().chunks(1 << 14) {
                batch.clear();
                match &ids {
                    None => batch.extend(users.iter().copied().map(u64::from)),
                    Some(ids) => batch.extend(users.iter().map(|&user| ids[user as usize])),
                }
                store.insert(&key, &batch)?;
            }
        }
        self.timeline.periods().try_for_each(|period| store.record(period))?;
        store.commit()
    }

    /// The sets of periods that [`load`](Self::load) writes, as ascending positions in
    /// [`users`](Self::users).
    pub fn sets_for(&self, needs: &Needs) -> impl Iterator<Item = (Key, Vec<u32>)> {
        self.members_for(needs, true).map(|(key, users)| (key, users.to_vec()))
    }

    /// Fails if the log was recorded for another question.
    pub(crate) fn check_purpose(&self, needs: &Needs) -> Result<()> {
        if self.purpose.as_ref().is_some_and(|purpose| *purpose != needs.purpose()) {
            return Err(Error::Invalid("the log was recorded for another question".into()));
        }
        Ok(())
    }

    /// The sets that depend on the order of events, if that was recorded.
    fn sets_in_order(&self, needs: &Needs) -> Result<Vec<Set<'_>>> {
        let sets = match (&self.times, needs.timed) {
            (Some(times), Some(Timed::Steps(funnel))) => {
                funnel.sets_in_time_order(times, &self.catalog(""))?
            }
            (Some(times), Some(Timed::EarlyReturns)) => {
                early_returns(times, needs, &self.catalog(""))
            }
            _ => Vec::new(),
        };
        Ok(sets.into_iter().map(|(key, users)| (key, Cow::Owned(Members::List(users)))).collect())
    }

    /// Each period's sets. Whoever signed up and did nothing joins the blank segments only if the
    /// store `can_intersect`, since it could not otherwise tell that they were not active.
    fn members_for(&self, needs: &Needs, can_intersect: bool) -> impl Iterator<Item = Set<'_>> {
        let read = self.read_by(needs);
        let columns = self.columns_with_blanks(needs);
        let mut cohorts = needs.entry.as_ref().map(|_| self.firsts(self.entries(needs)));
        let has_silent_members =
            can_intersect && self.has_signups() && needs.entry == Some(Subject::Active);
        let trims = needs.segments_at_entry && needs.scope.conditions() > 0;
        // Each user's period of entering, counted from 1, once it has come.
        let mut entered = vec![0_u16; if trims { self.users.len() } else { 0 }];
        self.timeline.periods().zip(1_u16..).flat_map(move |(period, now)| {
            let position = usize::from(now - 1);
            let joined = cohorts.as_mut().and_then(Iterator::next).unwrap_or_default();
            joined.iter().filter(|_| trims).for_each(|&user| entered[user as usize] = now);
            let trimmed = |users: &Members| {
                let mut kept = users.to_vec();
                kept.retain(|&user| !trims || entered[user as usize] == now);
                Cow::Owned(Members::List(kept))
            };

            let mut found = Vec::new();
            for &number in &read {
                let subject = &self.subjects[number];
                let users = match self.set(position, number) {
                    users if users.is_empty() => continue,
                    users if trims && matches!(subject, Subject::Segment { .. }) => trimmed(users),
                    users => Cow::Borrowed(users),
                };
                if !users.is_empty() {
                    found.push((Key::Period(subject.clone(), period), users));
                }
            }
            let silent = if has_silent_members { &joined[..] } else { &[] };
            for column in &columns {
                let users = self.without_value(column, position, silent);
                found.push((column.blank_key(period), trimmed(&users)));
            }
            found.push((Key::signup(period), Cow::Owned(Members::List(joined))));
            found.retain(|(key, users)| !users.is_empty() || *key == Key::signup(period));
            found
        })
    }

    /// The numbers of the subjects whose sets a question reads as they were recorded.
    fn read_by(&self, needs: &Needs) -> Vec<usize> {
        let scope = needs.scope;
        let has_signups = self.has_signups();
        let columns = scope.columns();
        let filtered = Vec::from_iter(scope.filters.iter().flat_map(|filter| filter.subjects()));
        let is_read = |subject: &Subject| match subject {
            // Any other value, a blank included, casts doubt on the one that a first step had.
            Subject::Segment { column, .. } if needs.segments_on_first_step => {
                columns.contains(column)
            }
            Subject::Segment { column, .. } => {
                !is_blank(subject) && (scope.by.contains(column) || filtered.contains(subject))
            }
            _ => needs.counted.contains(subject) || (has_signups && *subject == Subject::Active),
        };
        (0..self.subjects.len()).filter(|&number| is_read(&self.subjects[number])).collect()
    }

    /// The columns of a question in which some users may have had no value for a whole period.
    fn columns_with_blanks(&self, needs: &Needs) -> Vec<Column> {
        let mut columns = Vec::new();
        for name in needs.scope.columns().into_iter().filter(|_| !needs.segments_on_first_step) {
            let is_in_column = |&number: &usize| matches!(&self.subjects[number], Subject::Segment { column, .. } if *column == name);
            let numbers = (0..self.subjects.len()).filter(is_in_column);
            let (blank, values): (Vec<_>, _) =
                numbers.partition(|&it| is_blank(&self.subjects[it]));
            if !blank.is_empty() || self.has_signups() {
                columns.push(Column { name, blank: blank.first().copied(), values });
            }
        }
        columns
    }

    /// Those who carried no value of a column in a period, among its users who had a blank and
    /// some `others`.
    fn without_value(&self, column: &Column, position: usize, others: &[u32]) -> Members {
        let blank = column.blank.map_or(Members::NONE, |number| self.set(position, number));
        if blank.is_empty() && others.is_empty() {
            return Members::default();
        }
        let mut seen = vec![0; self.users.len().div_ceil(64)];
        for &value in &column.values {
            self.set(position, value).first_seen(&mut seen);
        }
        let mut users = blank.first_seen(&mut seen);
        users.extend(others.iter().filter(|&&user| set_bit(&mut seen, user)));
        users.sort_unstable();
        Members::List(users)
    }

    /// The numbers of the subjects of which the first to occur puts a user in a cohort.
    pub(crate) fn entries(&self, needs: &Needs) -> Vec<usize> {
        let entries = match &needs.entry {
            Some(event @ Subject::Event(_)) => std::slice::from_ref(event),
            _ if self.has_signups() => &[Subject::Signup],
            _ => &needs.activity[..],
        };
        self.numbers_of(entries)
    }

    /// The numbers of those of some subjects that were recorded.
    pub(crate) fn numbers_of(&self, subjects: &[Subject]) -> Vec<usize> {
        (0..self.subjects.len()).filter(|&it| subjects.contains(&self.subjects[it])).collect()
    }

    /// Whether any signups were recorded, which then give the cohorts.
    pub fn has_signups(&self) -> bool {
        self.periods.iter().filter_map(|sets| sets.get(SIGNUP)).any(|set| !set.is_empty())
    }
}

/// A segment column, with the numbers of its subjects.
struct Column {
    name: String,
    blank: Option<usize>,
    /// All but the blank.
    values: Vec<usize>,
}

impl Column {
    fn blank_key(&self, period: Period) -> Key {
        Key::Period(labelled(Some(&self.name), BLANK), period)
    }
}
