//! The standard workload. It is a pure function of its parameters, in every release.

use std::{fmt, io, str::FromStr};

use cohortkit_analytics::{Activity, Calendar, Date, Recorder, Timeline};
use cohortkit_core::{Dictionary, Error, Id, Ids, Labels, Period, Result, Time, Unit, hash_id};

use crate::{Results, Source, machine, units};

/// The first period is the one that holds this Monday.
const START: Date = Date::constant(2026, 1, 5);

/// What users' ids look like.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum IdKind {
    /// 1, 2, 3… in order of joining.
    Sequential,
    /// The same integers, unrelated to time.
    Shuffled,
    /// Random 64-bit integers.
    Sparse,
    /// Random UUIDs.
    Uuid,
}

impl IdKind {
    /// Every kind.
    pub const ALL: [Self; 4] = [Self::Sequential, Self::Shuffled, Self::Sparse, Self::Uuid];
}

impl fmt::Display for IdKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

impl FromStr for IdKind {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let kind = Self::ALL.into_iter().find(|kind| kind.to_string().eq_ignore_ascii_case(name));
        kind.ok_or_else(|| Error::Invalid("ids are sequential, shuffled, sparse or uuid".into()))
    }
}

/// Users who join evenly over the periods. Each is active on joining, and `a` periods later with
/// probability `0.05 + 0.35 a^-0.6`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Workload {
    /// How many join in all.
    pub users: u64,
    /// Over how many periods.
    pub periods: usize,
    /// The periods' length.
    pub unit: Unit,
    /// What their ids look like.
    pub ids: IdKind,
    /// A chance of being active in each later period, in place of the falling curve.
    pub activity: Option<f64>,
    /// Another seed gives other ids and other activity.
    pub seed: u64,
}

impl Default for Workload {
    fn default() -> Self {
        Self {
            users: 200_000,
            periods: 26,
            unit: Unit::Week,
            ids: IdKind::Uuid,
            activity: None,
            seed: 1,
        }
    }
}

/// The streams of random numbers that are not a period's activity.
const IDS: u64 = u64::MAX;
const UUID_TAILS: u64 = u64::MAX - 1;

impl Workload {
    /// The event that a user does in the period of joining.
    pub const SIGNUP_EVENT: &str = "signup";

    /// The event that a user does in each later period of being active.
    const VISIT_EVENT: &str = "visit";

    /// The chance that a user is active this many periods after joining.
    pub fn retention_at(&self, age: usize) -> f64 {
        if age == 0 { 1.0 } else { self.activity.unwrap_or(0.05 + 0.35 * (age as f64).powf(-0.6)) }
    }

    /// The users who join in a period, by their order of joining.
    pub fn cohort(&self, period: usize) -> std::ops::Range<u32> {
        let joined_before =
            |period: usize| (self.users * period as u64).div_ceil(self.periods as u64) as u32;
        joined_before(period)..joined_before(period + 1)
    }

    /// The users who are active in a period, by their order of joining.
    pub fn active(&self, period: usize) -> Vec<u32> {
        let (mut active, stream) = (Vec::new(), self.stream(period as u64));
        for cohort in 0..=period {
            let chance = (self.retention_at(period - cohort) * u64::MAX as f64) as u64;
            let mut count = active.len();
            active.resize(count + self.cohort(cohort).len(), 0);
            for user in self.cohort(cohort) {
                active[count] = user;
                count += usize::from(draw(stream, user.into()) <= chance);
            }
            active.truncate(count);
        }
        active
    }

    /// Each user's id, from their order of joining.
    pub fn ids(&self) -> impl Fn(u32) -> Id<'static> + use<> {
        let (kind, stream, tails) = (self.ids, self.stream(IDS), self.stream(UUID_TAILS));
        let mut shuffled =
            Vec::from_iter(0..if kind == IdKind::Shuffled { self.users as u32 } else { 0 });
        shuffle(&mut shuffled, stream);
        move |user| match kind {
            IdKind::Sequential => Id::Integer(u64::from(user) + 1),
            IdKind::Shuffled => Id::Integer(u64::from(shuffled[user as usize]) + 1),
            IdKind::Sparse => Id::Integer(draw(stream, user.into())),
            IdKind::Uuid => {
                let bits = u128::from(draw(stream, user.into())) << 64
                    | u128::from(draw(tails, user.into()));
                Id::Uuid(bits & !(0xf << 76 | 3 << 62) | 4 << 76 | 2 << 62)
            }
        }
    }

    /// Its sets, with every period finished. Fails if they would not fit in memory.
    pub fn generate(&self) -> Result<Activity> {
        let (calendar, timeline) = self.timeline()?;
        self.check_memory(self.users * (100 + self.periods as u64 / 8))?;
        let end = calendar.start(timeline.period(self.periods)).seconds();
        let mut recorder = Recorder::as_of(calendar.clone(), calendar.date(Time::Utc(end - 1)))?;
        if self.unit == Unit::Hour && !self.periods.is_multiple_of(24) {
            // Only whole days can be declared finished, so the last hour is still running.
            recorder = Recorder::new(calendar.clone());
        }
        let id = self.ids();
        for (position, period) in timeline.periods().enumerate() {
            let cohort = self.cohort(position);
            for users in self.active(position).chunks(1 << 14) {
                let ids: Ids = users.iter().map(|&user| id(user)).collect();
                let events: Labels =
                    users.iter().map(|user| event(cohort.contains(user))).collect();
                let times = vec![calendar.start(period); ids.len()];
                recorder.record(&ids, &times, Some(&events), &[])?;
            }
        }
        recorder.finish()
    }

    /// The workload that these results were measured on. Fails if they came from files.
    pub fn of(results: &Results) -> Result<Self> {
        let summary = &results.workload;
        let Source::Generated { ref ids, activity, seed } = summary.source else {
            return Err(Error::Invalid("these results are not of the built-in workload".into()));
        };
        let (users, periods) = (summary.users, summary.periods);
        Ok(Self {
            users,
            periods,
            unit: summary.period.parse()?,
            ids: ids.parse()?,
            activity,
            seed,
        })
    }

    /// How results should describe it.
    pub fn source(&self) -> Source {
        Source::Generated { ids: self.ids.to_string(), activity: self.activity, seed: self.seed }
    }

    /// Writes it as CSV, in time order, with one event for each user in each period they are active.
    pub fn write_csv(&self, mut out: impl io::Write) -> io::Result<()> {
        let (calendar, timeline) = self.timeline().map_err(io::Error::other)?;
        self.check_memory(self.users * 12).map_err(io::Error::other)?;
        let (id, mut date) = (self.ids(), (i64::MIN, String::new()));
        writeln!(out, "user_id,timestamp,event")?;
        for position in 0..self.periods {
            let [start, end] =
                [position, position + 1].map(|at| calendar.start(timeline.period(at)).seconds());
            let (mut users, cohort) = (self.active(position), self.cohort(position));
            shuffle(&mut users, self.stream(position as u64) ^ 1);
            for (row, &user) in (0..).zip(&users) {
                let time = start + (end - start) * row / users.len() as i64;
                if date.0 != time / 86_400 {
                    date = (time / 86_400, format!(",{}T", calendar.date(Time::Utc(time))));
                }
                let [h, m, s] = [time / 3600 % 24, time / 60 % 60, time % 60]
                    .map(|n| [b'0' + n as u8 / 10, b'0' + n as u8 % 10]);
                write!(out, "{}{}", id(user), date.1)?;
                out.write_all(&[h[0], h[1], b':', m[0], m[1], b':', s[0], s[1], b'Z'])?;
                let event = event(cohort.contains(&user)).as_bytes();
                [b",", event, b"\n"].iter().try_for_each(|piece| out.write_all(piece))?;
            }
        }
        out.flush()
    }

    fn timeline(&self) -> Result<(Calendar, Timeline)> {
        if !(1..=Dictionary::CAPACITY.into()).contains(&self.users) {
            let limit = units::count(Dictionary::CAPACITY.into());
            return Err(Error::Invalid(format!("a workload has from 1 to {limit} users")));
        }
        self.check_activity()?;
        let calendar = Calendar::utc(self.unit);
        let first: Period = calendar.period(Calendar::midnight(START))?;
        let timeline = Timeline::new(first, self.periods, true)?;
        calendar.period(calendar.start(timeline.period(self.periods)))?;
        Ok((calendar, timeline))
    }

    pub(crate) fn check_activity(&self) -> Result<()> {
        if self.activity.is_some_and(|activity| !(0.0..=1.0).contains(&activity)) {
            return Err(Error::Invalid("activity is a share from 0 to 1".into()));
        }
        Ok(())
    }

    fn check_memory(&self, bytes: u64) -> Result<()> {
        machine::require_memory(bytes, &format!("a workload of {} users", units::count(self.users)))
    }

    fn stream(&self, stream: u64) -> u64 {
        draw(hash_id(self.seed), stream)
    }
}

fn event(is_joining: bool) -> &'static str {
    if is_joining { Workload::SIGNUP_EVENT } else { Workload::VISIT_EVENT }
}

/// A stream's `n`th random number. No two of one stream are equal.
#[inline]
fn draw(stream: u64, n: u64) -> u64 {
    hash_id(stream.wrapping_add(n))
}

pub(crate) fn shuffle<T>(items: &mut [T], stream: u64) {
    let stream = hash_id(stream);
    for last in (1..items.len()).rev() {
        items.swap(
            last,
            ((u128::from(draw(stream, last as u64)) * (last as u128 + 1)) >> 64) as usize,
        );
    }
}
