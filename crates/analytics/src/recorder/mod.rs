mod purpose;

use std::collections::VecDeque;

use cohortkit_core::{Error, Ids, Labels, Period, Result, Sample, Time};
use fearless_simd::{Level, dispatch};
use jiff::civil::Date;
use purpose::Purpose;

use crate::{
    Activity, Calendar, RowsByDay,
    activity::Span,
    members::{Members, of_subject},
    numbering::Numbering,
    subjects::{ACTIVE, SIGNUP, Subjects},
};

/// The position of [`Sample::STAND_IN`] among the users of a sampled recording.
const STAND_IN: u32 = 0;

/// Gathers events, in any order, into an exact [`Activity`]. Its memory follows the users and
/// sets, not the events, unless it is [for a question](Self::for_question) about their order.
#[derive(Debug)]
pub struct Recorder {
    calendar: Calendar,
    as_of: Option<Date>,
    events: u64,
    /// Those of the earliest event and the latest.
    days: (i32, i32),
    rows_by_day: RowsByDay,
    /// Never one that keeps everyone.
    sample: Option<Sample>,
    numbering: Numbering,
    subjects: Subjects,
    known: Members,
    first_index: i32,
    /// Each period's set for each subject.
    periods: VecDeque<Vec<Members>>,
    purpose: Option<Purpose>,
}

/// Consecutive events of a log, by column.
#[derive(Debug, Clone, Copy)]
pub struct EventBatch<'a> {
    /// Whose each was.
    pub users: &'a Ids,
    /// When each happened.
    pub times: &'a [Time],
    /// The nanoseconds past each time's second. Those that are absent are 0.
    pub nanos: &'a [u32],
    /// What each was, if events have names.
    pub events: Option<&'a Labels>,
    /// Each segment column's name and values.
    pub segments: &'a [(&'a str, &'a Labels)],
}

impl Recorder {
    /// A recorder whose timeline ends at the latest event, in a period that is still running.
    pub fn new(calendar: Calendar) -> Self {
        Self {
            calendar,
            as_of: None,
            events: 0,
            days: bounds(&[]),
            rows_by_day: RowsByDay::default(),
            sample: None,
            numbering: Numbering::default(),
            subjects: Subjects::default(),
            known: Members::default(),
            first_index: 0,
            periods: VecDeque::new(),
            purpose: None,
        }
    }

    /// A recorder whose timeline ends with this day, taken as finished. It ignores later events.
    pub fn as_of(calendar: Calendar, last_day: Date) -> Result<Self> {
        calendar.end_of(last_day)?;
        Ok(Self { as_of: Some(last_day), ..Self::new(calendar) })
    }

    /// Keeps only the users of a sample, if one is given, so that memory follows their number.
    /// The activity then suits only a store of that sample, or of a smaller one.
    ///
    /// Everyone else is recorded as one user, [`Sample::STAND_IN`]. The timeline, the event names
    /// and the segment values therefore still come from every row.
    ///
    /// Fails if anything has been recorded already.
    pub fn sampling(mut self, sample: Option<Sample>) -> Result<Self> {
        self.require_empty("a sample")?;
        self.sample = sample.filter(|sample| !sample.keeps_everyone());
        Ok(self)
    }

    fn require_empty(&self, choice: &str) -> Result<()> {
        if self.numbering.len() > 0 || !self.periods.is_empty() {
            return Err(Error::Invalid(format!("choose {choice} before recording anything")));
        }
        Ok(())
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
        self.record_batch(EventBatch { users, times, nanos: &[], events, segments })
    }

    /// The same for events whose times may have fractions of a second.
    pub fn record_batch(&mut self, batch: EventBatch) -> Result<()> {
        self.record_until_as_of(ACTIVE, batch)
    }

    /// Records when users signed up, and the segment values that they carried then. A signup is not
    /// activity. The timeline reaches back to the earliest, but still ends with the events.
    pub fn record_signups(
        &mut self,
        users: &Ids,
        times: &[Time],
        segments: &[(&str, &Labels)],
    ) -> Result<()> {
        // With signups, a user need not join in their first period of activity.
        if let Some(purpose) = self.purpose.as_mut().filter(|_| !users.is_empty())
            && purpose.first_periods.take().is_some_and(|periods| !periods.is_empty())
        {
            let cause = "for a question by segment, record the signups before the events";
            return Err(Error::Invalid(cause.into()));
        }
        let batch = EventBatch { users, times, nanos: &[], events: None, segments };
        self.record_until_as_of(SIGNUP, batch)
    }

    /// Records users from before the log began, who are never new.
    pub fn record_known(&mut self, users: &Ids) -> Result<()> {
        let mut positions = self.positions(users)?;
        if self.sample.is_some() {
            // The stand-in also stands for users who are not known.
            positions.retain(|&position| position != STAND_IN);
        }
        self.known.extend(&positions, self.user_count());
        Ok(())
    }

    /// Each user's position in the activity. Those outside the sample never reach the dictionary.
    fn positions(&mut self, users: &Ids) -> Result<Vec<u32>> {
        let Some(sample) = self.sample else { return self.numbering.resolve(users) };
        let (rows, _) = sample.select(users);
        let indexes = self.numbering.resolve(&users.select(rows.iter().copied()))?;
        let mut positions = vec![STAND_IN; users.len()];
        for (row, index) in rows.into_iter().zip(indexes) {
            positions[row] = index + 1;
        }
        Ok(positions)
    }

    /// How many positions have been given out, the stand-in's included.
    fn user_count(&self) -> usize {
        self.numbering.len() + usize::from(self.sample.is_some())
    }

    fn record_until_as_of(&mut self, subject: usize, batch: EventBatch) -> Result<()> {
        let EventBatch { users, times, nanos, events, segments } = batch;
        let mut labels = events.into_iter().chain(segments.iter().map(|(_, values)| *values));
        if users.len() != times.len() || labels.any(|labels| labels.len() != times.len()) {
            return Err(Error::Invalid("each user needs one time, and one of each label".into()));
        }
        let days = self.calendar.days(times)?;
        let last_day = self.as_of.map(|date| self.day_of(date));
        let Some(last_day) = last_day.filter(|&last| bounds(&days).1 > last) else {
            return self.record_all(subject, batch, days);
        };
        let kept = Vec::from_iter((0..days.len()).filter(|&row| days[row] <= last_day));
        let kept = || kept.iter().copied();
        let values = Vec::from_iter(segments.iter().map(|(_, values)| values.select(kept())));
        let events = events.map(|events| events.select(kept()));
        let batch = EventBatch {
            users: &users.select(kept()),
            times: &Vec::from_iter(kept().map(|row| times[row])),
            nanos: &Vec::from_iter(kept().map_while(|row| nanos.get(row).copied())),
            events: events.as_ref(),
            segments: &Vec::from_iter(segments.iter().map(|(column, _)| *column).zip(&values)),
        };
        self.record_all(subject, batch, kept().map(|row| days[row]).collect())
    }

    fn record_all(&mut self, subject: usize, batch: EventBatch, days: Vec<i32>) -> Result<()> {
        if days.is_empty() {
            return Ok(());
        }
        let mut events = batch.events.map(|names| self.subjects.number(None, names)).transpose()?;
        let mut labelled = Vec::new();
        for &(column, values) in batch.segments {
            labelled.push(self.subjects.number(Some(column), values)?);
        }
        let mut users = self.positions(batch.users)?;
        if subject == ACTIVE {
            self.count_days(&days);
        }
        self.record_times(subject, batch, &users, events.as_deref(), &labelled);
        events.take_if(|_| self.purpose.as_ref().is_some_and(|it| !it.reads_event_sets));
        let segment_columns = labelled.len();
        labelled.extend(events);

        let mut periods = self.calendar.indexes_on(batch.times, days);
        let (low, high) = bounds(&periods);
        self.reach(low);
        self.reach(high);
        if self.purpose.as_ref().is_some_and(|purpose| purpose.reads_only_times) {
            self.mark_periods(subject, &periods, low..=high);
            return Ok(());
        }
        if self.sample.is_some() {
            let sampled = self.record_stand_in(subject, &users, &periods, &labelled);
            select_rows(&sampled, &mut users, &mut periods, &mut labelled);
        }
        if segment_columns > 0
            && let Some(rows) = self.rows_in_first_periods(&users, &periods)
        {
            let values = Vec::from_iter(labelled.drain(..segment_columns));
            self.record_values(&rows, &users, &periods, &values);
        }
        if let Some(order) = by_period(&periods, low, high) {
            select_rows(&order, &mut users, &mut periods, &mut labelled);
        }

        let count = self.user_count();
        let all = self.periods.make_contiguous();
        let mut start = 0;
        while let Some(&period) = periods.get(start) {
            let rows = start..start + run_length(&periods[start..]);
            let sets = &mut all[(period - self.first_index) as usize];
            start = rows.end;
            of_subject(sets, subject).extend(&users[rows.clone()], count);
            for subjects in &labelled {
                for (&user, &subject) in users[rows.clone()].iter().zip(&subjects[rows.clone()]) {
                    of_subject(sets, subject as usize).insert(user, count);
                }
            }
        }
        Ok(())
    }

    /// Counts a batch of events, given the day of each.
    fn count_days(&mut self, days: &[i32]) {
        self.events += days.len() as u64;
        let (first, last) = bounds(days);
        self.days = (self.days.0.min(first), self.days.1.max(last));
        if first == last {
            return self.rows_by_day.add(first, days.len() as u64);
        }
        let mut rows = vec![0; (last - first) as usize + 1];
        days.iter().for_each(|day| rows[(day - first) as usize] += 1);
        (first..).zip(rows).for_each(|(day, rows)| self.rows_by_day.add(day, rows));
    }

    /// Adds the stand-in to the sets of the rows that are outside the sample, and returns the
    /// other rows. Recording it like any user would add it to a list once for each row.
    fn record_stand_in(
        &mut self,
        subject: usize,
        users: &[u32],
        periods: &[i32],
        labelled: &[Vec<u32>],
    ) -> Vec<usize> {
        let mut sampled = Vec::new();
        for (row, &user) in users.iter().enumerate() {
            if user != STAND_IN {
                sampled.push(row);
                continue;
            }
            let sets = &mut self.periods[(periods[row] - self.first_index) as usize];
            of_subject(sets, subject).insert_first_user();
            for subjects in labelled {
                of_subject(sets, subjects[row] as usize).insert_first_user();
            }
        }
        sampled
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

    /// The number of a day, counted from 1970-01-01.
    fn day_of(&self, date: Date) -> i32 {
        self.calendar.day(Calendar::midnight(date)) as i32
    }

    /// Ends the recording. Fails if there were no events, or too many periods.
    pub fn finish(mut self) -> Result<Activity> {
        if self.events == 0 {
            let until = self.as_of.map(|date| format!(" on or before {date}")).unwrap_or_default();
            return Err(Error::Invalid(format!("there are no events with a user id{until}")));
        }
        let left_out = self.leave_out_strays()?;
        let first = Period { unit: self.calendar.unit(), index: self.first_index };
        let [earliest, latest] =
            [self.days.0, self.days.1].map(|day| self.calendar.date_of_day(day));
        let span = Span { earliest, latest, as_of: self.as_of };
        let mut users = self.numbering.into_ids();
        if self.sample.is_some() {
            users = [Sample::STAND_IN].into_iter().chain(users.iter()).collect();
        }
        self.known.settle(users.len());
        self.periods.iter_mut().flatten().for_each(|set| set.settle(users.len()));
        let periods = Vec::from(self.periods);
        Ok(Activity {
            timeline: span.timeline(&self.calendar, first, &periods)?,
            calendar: self.calendar,
            span,
            events: self.events,
            rows_by_day: self.rows_by_day,
            sample: self.sample,
            users: users.into(),
            subjects: self.subjects.all,
            known: self.known,
            periods,
            left_out,
            purpose: self.purpose.as_ref().and_then(|purpose| purpose.name.clone()),
            times: self.purpose.and_then(|purpose| purpose.times).map(Into::into),
        })
    }
}

/// Keeps only these rows of a batch's columns, in this order.
fn select_rows(
    rows: &[usize],
    users: &mut Vec<u32>,
    periods: &mut Vec<i32>,
    labelled: &mut [Vec<u32>],
) {
    for column in labelled.iter_mut().chain([users]) {
        *column = rows.iter().map(|&row| column[row]).collect();
    }
    *periods = rows.iter().map(|&row| periods[row]).collect();
}

/// The rows in order of period, if they are so mixed that sorting pays: cache misses overlap only
/// while one set is being filled.
fn by_period(periods: &[i32], low: i32, high: i32) -> Option<Vec<usize>> {
    let (span, place) = ((high - low) as usize + 1, |period: i32| (period - low) as usize);
    let changes = || periods.iter().zip(&periods[1..]).filter(|(a, b)| a != b).count();
    if span == 1 || span > periods.len() || changes() < periods.len() / 8 {
        return None;
    }
    let mut starts = vec![0; span + 1];
    periods.iter().for_each(|&period| starts[place(period) + 1] += 1);
    (1..span).for_each(|at| starts[at] += starts[at - 1]);
    let mut order = vec![0; periods.len()];
    for (row, &period) in periods.iter().enumerate() {
        order[starts[place(period)]] = row;
        starts[place(period)] += 1;
    }
    Some(order)
}

/// How many periods are the same as the first. Whole blocks are compared as vectors.
fn run_length(periods: &[i32]) -> usize {
    let blocks = periods.as_chunks::<16>().0.iter();
    let is_same = |block: &&[i32; 16]| block.iter().fold(0, |bits, it| bits | it ^ periods[0]) == 0;
    let whole = 16 * blocks.take_while(is_same).count();
    whole + periods[whole..].iter().take_while(|&&period| period == periods[0]).count()
}

/// The least and the greatest.
fn bounds(numbers: &[i32]) -> (i32, i32) {
    let widen = |(low, high): (i32, i32), &number: &i32| (low.min(number), high.max(number));
    dispatch!(Level::new(), _ => numbers.iter().fold((i32::MAX, i32::MIN), widen))
}
