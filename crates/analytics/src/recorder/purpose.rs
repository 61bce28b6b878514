//! What a recorder does differently when it serves one question.

use std::ops::{Range, RangeInclusive};

use cohortkit_core::{Period, Result, Subject};
use jiff::civil::Date;

use super::{EventBatch, Recorder, STAND_IN};
use crate::{
    LeftOut, Needs, Strays,
    event_times::{Columns, EventTimes},
    members::{Members, of_subject},
    subjects::SIGNUP,
};

/// What a recorder does for the one question that it serves.
#[derive(Debug)]
pub struct Purpose {
    /// See [`Needs::purpose`]. `None` if the recording is to answer any question.
    pub name: Option<String>,
    /// The first day that the question names. No row from then on is an early stray.
    from: Option<Date>,
    /// The rows that the question needs in order, if it needs any.
    pub times: Option<EventTimes>,
    /// Whether the question reads events' sets, and not only their times.
    pub reads_event_sets: bool,
    /// Whether the question reads no sets at all, and takes segment values from the timed rows.
    pub reads_only_times: bool,
    /// If the question reads segment values only in a user's first period, each user's earliest
    /// period so far.
    pub first_periods: Option<Vec<i32>>,
}

impl Recorder {
    /// Leaves out [strays](crate::RowsByDay), other than those that an as-of day takes in. The activity
    /// keeps every set, so it can answer any question that needs no order of events.
    ///
    /// Fails if anything has been recorded already.
    pub fn without_strays(mut self) -> Result<Self> {
        self.require_empty("leaving out strays")?;
        self.purpose = Some(Purpose {
            name: None,
            from: None,
            times: None,
            reads_event_sets: true,
            reads_only_times: false,
            first_periods: None,
        });
        Ok(self)
    }

    /// Records for one question only. The activity can then answer no other, but it:
    ///
    /// - knows the order of events, if the question is a [`Funnel`](crate::Funnel) or an
    ///   [`AbTest`](crate::AbTest) that needs it. That takes 8 to 16 bytes for each such event;
    /// - leaves out [strays](crate::RowsByDay), other than those that an as-of day or the scope's `from`
    ///   takes in;
    /// - holds no more of the sets than the question reads.
    ///
    /// Fails if anything has been recorded already.
    pub fn for_question(mut self, needs: &Needs) -> Result<Self> {
        self.require_empty("a question")?;
        let joins_when_first_active = needs.entry == Some(Subject::Active);
        let has_start_event = needs.has_cohorts() && !joins_when_first_active;
        let names_events = needs.events().next().is_some();
        self.purpose = Some(Purpose {
            name: Some(needs.purpose()),
            from: needs.scope.from,
            times: needs.timed_subjects().map(EventTimes::new),
            reads_event_sets: has_start_event || (names_events && !needs.follows_steps()),
            reads_only_times: needs.follows_steps() && needs.segments_on_first_step,
            first_periods: (needs.segments_at_entry && joins_when_first_active).then(Vec::new),
        });
        Ok(self)
    }

    /// Keeps those of a batch's rows that the question needs in order.
    pub(super) fn record_times(
        &mut self,
        subject: usize,
        batch: EventBatch,
        users: &[u32],
        events: Option<&[u32]>,
        values: &[Vec<u32>],
    ) {
        let user_count = self.user_count();
        let Some(Purpose { times: Some(times), reads_only_times, .. }) = &mut self.purpose else {
            return;
        };
        let instants = batch.times.iter().copied().map(self.calendar.instants());
        let mut instants = Vec::from_iter(instants);
        for (instant, &nanos) in instants.iter_mut().zip(batch.nanos) {
            *instant += i64::from(nanos.min(999_999_999));
        }
        let values = if *reads_only_times { values } else { &[] };
        let columns = Columns { users, instants: &instants, subject, events, values };
        times.add(&columns, &self.subjects.all, user_count, self.sample.map(|_| STAND_IN));
    }

    /// Shows which periods had any of a subject, for the timeline, without recording whose.
    pub(super) fn mark_periods(
        &mut self,
        subject: usize,
        periods: &[i32],
        span: RangeInclusive<i32>,
    ) {
        let mut has_rows = vec![false; span.clone().count()];
        periods.iter().for_each(|period| has_rows[(period - span.start()) as usize] = true);
        for (period, _) in span.zip(has_rows).filter(|(_, has_rows)| *has_rows) {
            let sets = &mut self.periods[(period - self.first_index) as usize];
            of_subject(sets, subject).insert_first_user();
        }
    }

    /// The rows that may be in their user's first period, if the question reads no others' values.
    pub(super) fn rows_in_first_periods(
        &mut self,
        users: &[u32],
        periods: &[i32],
    ) -> Option<Vec<usize>> {
        let user_count = self.user_count();
        let purpose = self.purpose.as_mut()?;
        let first_periods = purpose.first_periods.as_mut()?;
        first_periods.resize(user_count, i32::MAX);
        // Before a gap, a user's earliest row may yet turn out to be a stray.
        if self.rows_by_day.may_begin_with_strays() {
            return None;
        }
        let mut rows = vec![0; users.len()];
        let mut kept = 0;
        for (row, (&user, &period)) in users.iter().zip(periods).enumerate() {
            let first_period = &mut first_periods[user as usize];
            *first_period = period.min(*first_period);
            rows[kept] = row;
            kept += usize::from(period == *first_period);
        }
        rows.truncate(kept);
        Some(rows)
    }

    /// Adds the users of some rows to the sets of their segment values.
    pub(super) fn record_values(
        &mut self,
        rows: &[usize],
        users: &[u32],
        periods: &[i32],
        values: &[Vec<u32>],
    ) {
        let user_count = self.user_count();
        for subjects in values {
            for &row in rows {
                let sets = &mut self.periods[(periods[row] - self.first_index) as usize];
                of_subject(sets, subjects[row] as usize).insert(users[row], user_count);
            }
        }
    }

    /// Takes the strays out of a recording for a question, and says what they were.
    pub(super) fn leave_out_strays(&mut self) -> Result<LeftOut> {
        let Some(purpose) = &self.purpose else { return Ok(LeftOut::default()) };
        let Some(extent) = self.rows_by_day.extent() else { return Ok(LeftOut::default()) };
        // Naming a day at or before the early strays, or an as-of day, keeps those at that end.
        let last_early = self.rows_by_day.iter().rfind(|&(day, _)| day < extent.days.start);
        let keeps_early =
            purpose.from.zip(last_early).is_some_and(|(from, (day, _))| self.day_of(from) <= day);
        let first = if keeps_early { self.days.0 } else { extent.days.start };
        let last = if self.as_of.is_some() { self.days.1 } else { extent.days.end - 1 };

        // A set does not know its users' days, so a stray in the bulk's own week or month stays.
        let periods = self.calendar.periods_of_days(first..last + 1)?;
        let kept = self.calendar.days_of_periods(periods.clone());
        let strays = |rows: u64, farthest: i32| {
            (rows > 0).then(|| Strays { rows, farthest: self.calendar.date_of_day(farthest) })
        };
        let early_rows = self.rows_by_day.rows_in(i32::MIN..kept.start);
        let late_rows = self.rows_by_day.rows_in(kept.end..i32::MAX);
        let left_out = LeftOut {
            early: strays(early_rows, self.days.0),
            late: strays(late_rows, self.days.1),
            ..LeftOut::default()
        };
        self.days = (first, last);
        if early_rows + late_rows > 0 {
            self.events -= early_rows + late_rows;
            self.keep_periods(periods);
        }
        Ok(left_out)
    }

    /// Forgets the events outside the periods with these indexes. Signups stay.
    fn keep_periods(&mut self, kept: Range<i32>) {
        if let Some(Purpose { times: Some(times), .. }) = &mut self.purpose {
            let unit = self.calendar.unit();
            let start_of = |index| self.calendar.period_instants(Period { unit, index }).start;
            times.keep_within(start_of(kept.start)..start_of(kept.end));
        }
        for (index, sets) in (self.first_index..).zip(&mut self.periods) {
            if kept.contains(&index) {
                continue;
            }
            let has_signups = sets.get(SIGNUP).is_some_and(|users| !users.is_empty());
            if !has_signups {
                sets.clear();
            }
            for (users, subject) in sets.iter_mut().zip(&self.subjects.all) {
                if matches!(subject, Subject::Active | Subject::Event(_)) {
                    *users = Members::default();
                }
            }
        }
        while self.periods.pop_front_if(|sets| sets.is_empty()).is_some() {
            self.first_index += 1;
        }
    }
}
