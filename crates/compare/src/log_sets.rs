//! A log's sets as plain lists, for the passes that count and describe them.

use std::collections::BTreeMap;

use cohortkit_analytics::Activity;
use cohortkit_core::{Key, Result, Subject};

/// Stands for a user who is in no cohort, or who has not been seen yet.
pub const NEVER: u16 = u16::MAX;

/// A subject's sets, each with its period's position in the timeline, in order. A period in which
/// it has no users is left out. Users are ascending positions in [`Activity::users`].
pub type Series = Vec<(usize, Vec<u32>)>;

pub struct LogSets {
    pub users: usize,
    pub periods: usize,
    /// Users from before the log began.
    pub known: Vec<u32>,
    pub active: Series,
    /// Each user's first recorded signup.
    pub signups: Series,
    /// The sets of each event and of each segment value.
    pub labelled: BTreeMap<Subject, Series>,
    /// The position of each user's cohort, or [`NEVER`].
    pub cohort_of: Vec<u16>,
    /// Each period's cohort.
    pub cohorts: Series,
    /// Those who do the start event again after joining, or although they are known.
    pub repeated_starts: Series,
}

impl LogSets {
    /// Fails if there is no such start event.
    pub fn new(activity: &Activity, start_event: Option<&str>) -> Result<Self> {
        let indexes = activity.timeline().indexes();
        let mut known = Vec::new();
        let mut labelled = BTreeMap::<Subject, Series>::new();
        for (key, users) in activity.sets() {
            match key {
                Key::Period(subject, period) if indexes.contains(&period.index) => {
                    let position = (period.index - indexes.start) as usize;
                    labelled.entry(subject).or_default().push((position, users));
                }
                Key::Known => known = users,
                _ => {}
            }
        }
        let active = labelled.remove(&Subject::Active).unwrap_or_default();
        let signups = labelled.remove(&Subject::Signup).unwrap_or_default();
        let entries = match start_event {
            Some(name) => {
                activity.catalog("").require_event(name)?;
                labelled.get(&Subject::Event(name.into())).map_or(&[][..], Vec::as_slice)
            }
            None if activity.has_signups() => &signups,
            None => &active,
        };

        let users = activity.users().len();
        let mut has_entered = vec![false; users];
        known.iter().for_each(|&user| has_entered[user as usize] = true);
        let mut cohort_of = vec![NEVER; users];
        let mut cohorts = Series::new();
        let mut repeated_starts = Series::new();
        for (position, present) in entries {
            let has_entered_before = |user: &u32| has_entered[*user as usize];
            if start_event.is_some() {
                let again = present.iter().copied().filter(has_entered_before);
                repeated_starts.push((*position, again.collect()));
            }
            let new = Vec::from_iter(present.iter().copied().filter(|it| !has_entered_before(it)));
            for &user in &new {
                has_entered[user as usize] = true;
                cohort_of[user as usize] = *position as u16;
            }
            if !new.is_empty() {
                cohorts.push((*position, new));
            }
        }
        let periods = indexes.len();
        Ok(Self {
            users,
            periods,
            known,
            active,
            signups,
            labelled,
            cohort_of,
            cohorts,
            repeated_starts,
        })
    }

    /// The first period with any activity. Signups may begin before it.
    pub fn log_start(&self) -> usize {
        self.active.first().map_or(0, |(position, _)| *position)
    }

    /// Each segment value's column, value and sets, in order of column and then value.
    pub fn segments(&self) -> impl Iterator<Item = (&str, &str, &Series)> {
        self.labelled.iter().filter_map(|(subject, series)| match subject {
            Subject::Segment { column, value } => Some((column.as_str(), value.as_str(), series)),
            _ => None,
        })
    }

    /// The segment columns, in order.
    pub fn columns(&self) -> Vec<String> {
        let mut columns = Vec::from_iter(self.segments().map(|(column, ..)| column.to_owned()));
        columns.dedup();
        columns
    }
}

/// A series' users in one period.
pub fn users_at(series: &Series, position: usize) -> &[u32] {
    let found = series.binary_search_by_key(&position, |(position, _)| *position);
    found.map_or(&[], |at| &series[at].1)
}
