use std::{collections::VecDeque, iter::repeat};

use cohortkit_core::{Error, Ids, Labels, Period, Result, Time};
use jiff::civil::Date;

use crate::{
    Activity, Calendar,
    activity::Span,
    members::{Members, of_subject},
    numbering::Numbering,
    subjects::{ACTIVE, SIGNUP, Subjects},
};

/// Gathers events, in any order, into an exact [`Activity`]. Its memory follows the users and
/// sets, not the events.
#[derive(Debug)]
pub struct Recorder {
    calendar: Calendar,
    as_of: Option<Date>,
    events: u64,
    /// Those of the earliest event and the latest.
    days: (i64, i64),
    numbering: Numbering,
    subjects: Subjects,
    known: Members,
    first_index: i32,
    /// Each period's set for each subject.
    periods: VecDeque<Vec<Members>>,
}

/// Labels with their segment column, or with none if they name events.
type Labelled<'a> = (Option<&'a str>, &'a Labels);

impl Recorder {
    /// A recorder whose timeline ends at the latest event, in a period that is still running.
    pub fn new(calendar: Calendar) -> Self {
        let (as_of, events, numbering, subjects, known, first_index, periods) = Default::default();
        let days = (i64::MAX, i64::MIN);
        Self { calendar, as_of, events, days, numbering, subjects, known, first_index, periods }
    }

    /// A recorder whose timeline ends with this day, taken as finished. It ignores later events.
    pub fn as_of(calendar: Calendar, last_day: Date) -> Result<Self> {
        calendar.end_of(last_day)?;
        Ok(Self { as_of: Some(last_day), ..Self::new(calendar) })
    }

    /// The calendar that it records in.
    pub fn calendar(&self) -> &Calendar {
        &self.calendar
    }

    /// Records that each user was active at the time in the same position, did the event there, and
    /// carried the value there of each named segment column.
    ///
    /// Fails past [`MAX_EVENT_NAMES`](crate::MAX_EVENT_NAMES) or
    /// [`MAX_SEGMENT_VALUES`](crate::MAX_SEGMENT_VALUES).
    pub fn record(
        &mut self,
        users: &Ids,
        times: &[Time],
        events: Option<&Labels>,
        segments: &[(&str, &Labels)],
    ) -> Result<()> {
        let segments = segments.iter().map(|&(column, values)| (Some(column), values));
        let labels = Vec::from_iter(events.map(|names| (None, names)).into_iter().chain(segments));
        self.record_until_as_of(ACTIVE, users, times, &labels)
    }

    /// Records when users signed up, and the segment values that they carried then. A signup is not
    /// activity. The timeline reaches back to the earliest, but still ends with the events.
    pub fn record_signups(
        &mut self,
        users: &Ids,
        times: &[Time],
        segments: &[(&str, &Labels)],
    ) -> Result<()> {
        let labels =
            Vec::from_iter(segments.iter().map(|&(column, values)| (Some(column), values)));
        self.record_until_as_of(SIGNUP, users, times, &labels)
    }

    /// Records users from before the log began, who are never new.
    pub fn record_known(&mut self, users: &Ids) -> Result<()> {
        let positions = self.numbering.resolve(users)?;
        let count = self.numbering.dictionary.ids().len();
        positions.into_iter().for_each(|user| self.known.insert(user, count));
        Ok(())
    }

    fn record_until_as_of(
        &mut self,
        subject: usize,
        users: &Ids,
        times: &[Time],
        labels: &[Labelled],
    ) -> Result<()> {
        if users.len() != times.len() || labels.iter().any(|(_, all)| all.len() != times.len()) {
            return Err(Error::Invalid("each user needs one time, and one of each label".into()));
        }
        Calendar::check(times)?;
        let last_day = self.as_of.map(|date| self.calendar.day(Calendar::midnight(date)));
        let Some(last_day) =
            last_day.filter(|&last| self.calendar.days(times).any(|day| day > last))
        else {
            return self.record_all(subject, users, times, labels);
        };
        let days = self.calendar.days(times).enumerate();
        let kept = Vec::from_iter(days.filter(|&(_, day)| day <= last_day).map(|(row, _)| row));
        let kept = || kept.iter().copied();
        let selected = Vec::from_iter(labels.iter().map(|(_, all)| all.select(kept())));
        let labels = Vec::from_iter(labels.iter().map(|(column, _)| *column).zip(&selected));
        let times = Vec::from_iter(kept().map(|row| times[row]));
        self.record_all(subject, &users.select(kept()), &times, &labels)
    }

    fn record_all(
        &mut self,
        subject: usize,
        users: &Ids,
        times: &[Time],
        labels: &[Labelled],
    ) -> Result<()> {
        let periods = self.calendar.indexes(times)?;
        let (Some(&low), Some(&high)) = (periods.iter().min(), periods.iter().max()) else {
            return Ok(());
        };
        let number = |&(column, labels): &Labelled| self.subjects.number(column, labels);
        let labelled = labels.iter().map(number).collect::<Result<Vec<_>>>()?;
        let users = self.numbering.resolve(users)?;
        if subject == ACTIVE {
            self.events += times.len() as u64;
            let days = self.calendar.days(times);
            self.days = days.fold(self.days, |(first, last), day| (first.min(day), last.max(day)));
        }
        self.reach(low);
        self.reach(high);
        self.mark(&users, &periods, repeat(subject as u32));
        labelled.into_iter().for_each(|subjects| self.mark(&users, &periods, subjects.into_iter()));
        Ok(())
    }

    fn mark(&mut self, users: &[u32], periods: &[i32], subjects: impl Iterator<Item = u32>) {
        let (sets, count) = (self.periods.make_contiguous(), self.numbering.dictionary.ids().len());
        for ((&user, &period), subject) in users.iter().zip(periods).zip(subjects) {
            let sets = &mut sets[(period - self.first_index) as usize];
            of_subject(sets, subject as usize).insert(user, count);
        }
    }

    /// Extends the list of periods to hold this one.
    fn reach(&mut self, index: i32) {
        if self.periods.is_empty() {
            self.first_index = index;
        }
        while index < self.first_index {
            self.periods.push_front(Vec::new());
            self.first_index -= 1;
        }
        let periods = self.periods.len().max((index - self.first_index) as usize + 1);
        self.periods.resize_with(periods, Vec::new);
    }

    /// Ends the recording. Fails if there were no events, or too many periods.
    pub fn finish(mut self) -> Result<Activity> {
        if self.events == 0 {
            let until = self.as_of.map(|date| format!(" on or before {date}")).unwrap_or_default();
            return Err(Error::Invalid(format!("there are no events with a user id{until}")));
        }
        let first = Period { unit: self.calendar.unit(), index: self.first_index };
        let [earliest, latest] =
            [self.days.0, self.days.1].map(|day| self.calendar.date(Time::Local(day * 86_400)));
        let (span, users) =
            (Span { earliest, latest, as_of: self.as_of }, self.numbering.dictionary.into_ids());
        self.known.settle(users.len());
        self.periods.iter_mut().flatten().for_each(|set| set.settle(users.len()));
        let periods = Vec::from(self.periods);
        Ok(Activity {
            timeline: span.timeline(&self.calendar, first, &periods)?,
            calendar: self.calendar,
            span,
            events: self.events,
            users: users.into(),
            subjects: self.subjects.all,
            known: self.known,
            periods,
        })
    }
}
