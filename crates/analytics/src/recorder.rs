use std::collections::VecDeque;

use cohortkit_core::{Error, Ids, Period, Result, Time};
use jiff::civil::Date;

use crate::{Activity, Calendar, Timeline, activity::Members, numbering::Numbering};

/// Events that are further than this from all the others are taken for mistakes.
const MAX_GAP_DAYS: i64 = 3653;

/// Gathers events, in any order, into an exact [`Activity`]. Its memory follows the users and
/// periods, not the events.
#[derive(Debug)]
pub struct Recorder {
    calendar: Calendar,
    as_of: Option<Date>,
    events: u64,
    latest_day: i64,
    numbering: Numbering,
    first_index: i32,
    periods: VecDeque<Members>,
}

impl Recorder {
    /// A recorder whose timeline ends at the latest event, in a period that is still running.
    pub fn new(calendar: Calendar) -> Self {
        let (numbering, periods) = Default::default();
        Self {
            calendar,
            as_of: None,
            events: 0,
            latest_day: i64::MIN,
            numbering,
            first_index: 0,
            periods,
        }
    }

    /// A recorder whose timeline ends with this day, taken as finished. It ignores later events.
    pub fn as_of(calendar: Calendar, last_day: Date) -> Result<Self> {
        calendar.end_of(last_day)?;
        Ok(Self { as_of: Some(last_day), ..Self::new(calendar) })
    }

    /// Records that each user was active at the time in the same position.
    pub fn record(&mut self, users: &Ids, times: &[Time]) -> Result<()> {
        if users.len() != times.len() {
            return Err(Error::Invalid("each user needs one time".into()));
        }
        let Some(last_day) = self.as_of.map(|date| self.calendar.day(Calendar::midnight(date)))
        else {
            return self.record_all(users, times);
        };
        Calendar::check(times)?;
        let kept = (0..times.len()).filter(|&row| self.calendar.day(times[row]) <= last_day);
        self.record_all(&users.select(kept.clone()), &Vec::from_iter(kept.map(|row| times[row])))
    }

    fn record_all(&mut self, users: &Ids, times: &[Time]) -> Result<()> {
        let periods = self.calendar.indexes(times)?;
        let indexes = self.numbering.resolve(users)?;
        self.events += times.len() as u64;
        self.latest_day =
            times.iter().map(|&time| self.calendar.day(time)).fold(self.latest_day, i64::max);

        let (Some(&low), Some(&high)) = (periods.iter().min(), periods.iter().max()) else {
            return Ok(());
        };
        self.reach(low);
        self.reach(high);
        let (members, known) =
            (self.periods.make_contiguous(), self.numbering.dictionary.ids().len());
        for (period, user) in periods.into_iter().zip(indexes) {
            members[(period - self.first_index) as usize].insert(user, known);
        }
        Ok(())
    }

    /// Extends the list of periods to hold this one.
    fn reach(&mut self, index: i32) {
        if self.periods.is_empty() {
            self.first_index = index;
        }
        while index < self.first_index {
            self.periods.push_front(Members::default());
            self.first_index -= 1;
        }
        let periods = self.periods.len().max((index - self.first_index) as usize + 1);
        self.periods.resize_with(periods, Members::default);
    }

    /// Ends the recording. Fails if there were no events, too many periods, or a gap of over ten
    /// years, which a placeholder such as 1970 or 2099 leaves.
    pub fn finish(mut self) -> Result<Activity> {
        if self.periods.is_empty() {
            let until = self.as_of.map(|date| format!(" on or before {date}")).unwrap_or_default();
            return Err(Error::Invalid(format!("there are no events with a user id{until}")));
        }
        let first = Period { unit: self.calendar.unit(), index: self.first_index };
        self.check_gaps(first)?;
        let mut last_is_finished = false;
        if let Some(last_day) = self.as_of {
            let last;
            (last, last_is_finished) = self.calendar.end_of(last_day)?;
            self.reach(last.index);
        }
        let latest_event = self.calendar.date(Time::Local(self.latest_day * 86_400));
        Ok(Activity {
            timeline: Timeline::new(first, self.periods.len(), last_is_finished)?,
            as_of: self.as_of.unwrap_or(latest_event),
            latest_event,
            events: self.events,
            calendar: self.calendar,
            users: self.numbering.dictionary.into_ids(),
            periods: self.periods.into_iter().map(Members::settled).collect(),
        })
    }

    fn check_gaps(&self, first: Period) -> Result<()> {
        let periods = (first.index..).map(|index| Period { index, ..first });
        let used = periods.zip(&self.periods).filter(|(_, members)| !members.is_empty());
        let used: Vec<Period> = used.map(|(period, _)| period).collect();
        let day = |period| self.calendar.day(self.calendar.start(period));
        match used.array_windows().find(|&&[a, b]| day(b) - day(a) > MAX_GAP_DAYS) {
            None => Ok(()),
            Some(gap) => {
                let [before, after] = gap.map(|period| self.calendar.label(period));
                Err(Error::TooLarge(format!(
                    "there are no events for over ten years, from {before} to {after}: \
                     the times on one side are probably wrong"
                )))
            }
        }
    }
}
