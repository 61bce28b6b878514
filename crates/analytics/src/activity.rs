use std::{borrow::Cow, sync::Arc};

use cohortkit_core::{
    Capabilities, Error, Estimate, Ids, Key, Period, Result, Sample, Store, Subject, Unit,
};
use jiff::civil::Date;

use crate::{
    Calendar, LeftOut, RowsByDay, Timeline,
    event_times::EventTimes,
    members::{Members, of_subject},
    subjects::{ACTIVE, SIGNUP},
    writing::Extent,
};

/// Exactly who did what in each period of a log. It gives any backend its cohorts, which a sketch
/// could not work out for itself.
#[derive(Debug, Clone)]
pub struct Activity {
    pub(crate) calendar: Calendar,
    pub(crate) timeline: Timeline,
    pub(crate) span: Span,
    pub(crate) events: u64,
    pub(crate) rows_by_day: RowsByDay,
    pub(crate) sample: Option<Sample>,
    pub(crate) users: Arc<Ids>,
    pub(crate) subjects: Vec<Subject>,
    pub(crate) known: Members,
    /// From the timeline's first period, a set for each subject. Signups may outlast the timeline.
    pub(crate) periods: Vec<Vec<Members>>,
    pub(crate) left_out: LeftOut,
    /// The needs of the one question that it was recorded for, as text, if there was one.
    pub(crate) purpose: Option<String>,
    /// The rows that this question needs in order, if it needs any.
    pub(crate) times: Option<Arc<EventTimes>>,
}

/// The days of a log's earliest and latest events, and the day that it was declared to end.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Span {
    pub earliest: Date,
    pub latest: Date,
    pub as_of: Option<Date>,
}

impl Span {
    /// From `first` to the declared end, or else to the last period with activity.
    pub fn timeline(
        self,
        calendar: &Calendar,
        first: Period,
        periods: &[Vec<Members>],
    ) -> Result<Timeline> {
        let Some(as_of) = self.as_of else {
            let is_active =
                |sets: &Vec<Members>| sets.get(ACTIVE).is_some_and(|set| !set.is_empty());
            return Timeline::new(
                first,
                periods.iter().rposition(is_active).unwrap_or(0) + 1,
                false,
            );
        };
        let (last, is_finished) = calendar.end_of(as_of)?;
        Timeline::new(first, (last.index - first.index + 1) as usize, is_finished)
    }
}

/// One period's users, as ascending positions in [`Activity::users`].
#[derive(Debug, Clone)]
pub struct PeriodUsers {
    /// The period.
    pub period: Period,
    /// Those who were active in it.
    pub active: Vec<u32>,
    /// Those of them who were active in no earlier period, and are not known: its cohort.
    pub joined: Vec<u32>,
}

impl Activity {
    /// The calendar that cut it into periods.
    pub fn calendar(&self) -> &Calendar {
        &self.calendar
    }

    /// Every period from the first event's or signup's to the last event's, or to the as-of day's.
    pub fn timeline(&self) -> Timeline {
        self.timeline
    }

    /// The last day that it includes.
    pub fn as_of(&self) -> Date {
        self.span.as_of.unwrap_or(self.span.latest)
    }

    /// The day of the earliest event.
    pub fn earliest_event(&self) -> Date {
        self.span.earliest
    }

    /// The day of the latest event that it includes.
    pub fn latest_event(&self) -> Date {
        self.span.latest
    }

    /// The number of events that it includes.
    pub fn events(&self) -> u64 {
        self.events
    }

    /// Each user's own id, once. If it has a [`sample`](Self::sample), these are
    /// [`Sample::STAND_IN`] and then the sampled users.
    pub fn users(&self) -> &Ids {
        &self.users
    }

    /// How many users the log had. That is an estimate if some were left out.
    pub fn user_count(&self) -> Estimate {
        let kept = self.users.len() as u64;
        self.sample.map_or(Estimate::exact(kept), |sample| sample.estimate(kept - 1))
    }

    /// The sample that it was [recorded with](crate::Recorder::sampling), if that left anyone out.
    pub fn sample(&self) -> Option<Sample> {
        self.sample
    }

    /// Fails if it has left out users whom a store with these capabilities would keep.
    pub fn check_suits(&self, capabilities: Capabilities) -> Result<()> {
        let needed = capabilities.sample().map_or(1.0, Sample::rate);
        match self.sample {
            Some(sample) if sample.rate() < needed => Err(Error::Invalid(format!(
                "the log was recorded with a sample of {}, and the store keeps more users than that",
                sample.rate()
            ))),
            _ => Ok(()),
        }
    }

    /// The sum of every period's active users.
    pub fn memberships(&self) -> u64 {
        self.periods.iter().filter_map(|sets| sets.get(ACTIVE)).map(Members::len).sum()
    }

    /// The users of each period of the timeline, in order.
    pub fn periods(&self) -> impl Iterator<Item = PeriodUsers> {
        self.timeline.periods().zip(self.firsts(vec![ACTIVE])).enumerate().map(
            |(position, (period, joined))| PeriodUsers {
                period,
                active: self.set(position, ACTIVE).to_vec(),
                joined,
            },
        )
    }

    /// Each period's cohort: its signups if any were recorded, or else those who were first active.
    pub fn cohorts(&self) -> impl Iterator<Item = Vec<u32>> {
        self.firsts(vec![self.joining()]).take(self.timeline.periods().len())
    }

    /// The number of the subject that gives cohorts when no event is named.
    pub(crate) fn joining(&self) -> usize {
        if self.has_signups() { SIGNUP } else { ACTIVE }
    }

    /// Every set that has users, as ascending positions in [`users`](Self::users): those of each
    /// period's activity, events and segment values, then each user's first recorded signup, then
    /// the known users as [`Key::Known`]. No cohort is derived from the activity.
    pub fn sets(&self) -> impl Iterator<Item = (Key, Vec<u32>)> {
        let signups = (0..)
            .map(|position| Key::signup(self.timeline.period(position)))
            .zip(self.firsts(vec![SIGNUP]));
        let known = (Key::Known, self.known.to_vec());
        let recorded = self.periods.iter().enumerate().flat_map(move |(position, sets)| {
            let sets = self.subjects.iter().zip(sets);
            let sets =
                sets.filter(|(subject, set)| **subject != Subject::Signup && !set.is_empty());
            let period = self.timeline.period(position);
            sets.map(move |(subject, set)| (Key::Period(subject.clone(), period), set.to_vec()))
        });
        recorded.chain(signups).chain([known]).filter(|(_, users)| !users.is_empty())
    }

    /// Adds its [`sets`](Self::sets) to a store, given the store's id for each of its users.
    pub fn insert_into(&self, store: &mut dyn Store, ids: &[u64]) -> Result<()> {
        if ids.len() != self.users.len() {
            return Err(Error::Invalid("each of the log's users needs one id".into()));
        }
        self.sets().try_for_each(|(key, users)| {
            store.insert(&key, &Vec::from_iter(users.iter().map(|&user| ids[user as usize])))
        })
    }

    /// The period of the earliest signup, if any were recorded.
    pub(crate) fn first_signup(&self) -> Option<Period> {
        let position = (0..self.periods.len()).find(|&at| !self.set(at, SIGNUP).is_empty())?;
        Some(self.timeline.period(position))
    }

    /// The days that it shows to be covered.
    pub fn extent(&self) -> Option<Extent> {
        self.rows_by_day.extent()
    }

    /// The same recording in longer periods, with the same positions for its users. Fails unless
    /// it was recorded in hours, in days, or in that unit.
    pub fn in_unit(&self, unit: Unit) -> Result<Self> {
        let (own, calendar) = (self.calendar.unit(), self.calendar.in_unit(unit));
        if unit < own || (own, unit) == (Unit::Week, Unit::Month) {
            return Err(Error::Invalid(format!("{unit}s cannot be made of {own}s")));
        }
        if unit == own {
            return Ok(self.clone());
        }
        if self.purpose.is_some() {
            return Err(Error::Invalid(format!("the log was recorded for a question in {own}s")));
        }
        let longer = |position| calendar.period(calendar.start(self.timeline.period(position)));
        let (first, users, mut periods) = (longer(0)?, self.users.len(), Vec::new());
        for (position, sets) in self.periods.iter().enumerate() {
            let position = (longer(position)?.index - first.index).max(0) as usize;
            periods.resize_with(periods.len().max(position + 1), Vec::new);
            for (subject, set) in sets.iter().enumerate() {
                of_subject(&mut periods[position], subject).add(set, users);
            }
        }
        periods.iter_mut().flatten().for_each(|set| set.settle(users));
        Ok(Self {
            timeline: self.span.timeline(&calendar, first, &periods)?,
            calendar,
            periods,
            users: self.users.clone(),
            subjects: self.subjects.clone(),
            known: self.known.clone(),
            rows_by_day: self.rows_by_day.clone(),
            purpose: None,
            times: None,
            ..*self
        })
    }

    /// The users for whom each period was the first with any of some subjects, in ascending order.
    pub(crate) fn firsts(&self, subjects: Vec<usize>) -> impl Iterator<Item = Vec<u32>> {
        let mut seen = vec![0; self.users.len().div_ceil(64)];
        self.known.first_seen(&mut seen);
        (0..self.periods.len().max(self.timeline.periods().len()))
            .map(move |position| self.any_of(position, &subjects).first_seen(&mut seen))
    }

    /// A period's users who had any of some subjects.
    pub(crate) fn any_of(&self, position: usize, subjects: &[usize]) -> Cow<'_, Members> {
        if let [subject] = *subjects {
            return Cow::Borrowed(self.set(position, subject));
        }
        let mut users = Members::default();
        for &subject in subjects {
            users.add(self.set(position, subject), self.users.len());
        }
        users.settle(self.users.len());
        Cow::Owned(users)
    }

    pub(crate) fn set(&self, position: usize, subject: usize) -> &Members {
        self.periods.get(position).and_then(|sets| sets.get(subject)).unwrap_or(Members::NONE)
    }
}
