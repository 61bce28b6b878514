use std::{fmt, str::FromStr, time::SystemTime};

use crate::Error;

/// The length of a calendar period.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(rename_all = "lowercase"))]
#[expect(missing_docs)]
pub enum Unit {
    Hour,
    Day,
    Week,
    Month,
}

impl Unit {
    /// Every unit, from the shortest.
    pub const ALL: [Self; 4] = [Self::Hour, Self::Day, Self::Week, Self::Month];
}

impl fmt::Display for Unit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Hour => "hour",
            Self::Day => "day",
            Self::Week => "week",
            Self::Month => "month",
        })
    }
}

impl FromStr for Unit {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        Self::ALL
            .into_iter()
            .find(|unit| unit.to_string().eq_ignore_ascii_case(name))
            .ok_or_else(|| Error::Invalid("a period is hour, day, week or month".into()))
    }
}

/// One period of a calendar. Consecutive periods have consecutive indexes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
pub struct Period {
    /// Its length.
    pub unit: Unit,
    /// Periods since the one that holds 1970-01-01T00:00.
    pub index: i32,
}

/// When an event happened, in whole seconds since 1970-01-01T00:00.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Time {
    /// An instant: Unix time.
    Utc(i64),
    /// A wall-clock reading with no offset, to be read in the calendar's zone.
    Local(i64),
}

impl Time {
    /// The seconds that a time may have: the years 1900 to 2199.
    pub const RANGE: std::ops::Range<i64> = -2_208_988_800..7_258_118_400;

    /// The seconds on its own clock.
    #[inline]
    pub fn seconds(self) -> i64 {
        let (Self::Utc(seconds) | Self::Local(seconds)) = self;
        seconds
    }
}

impl From<SystemTime> for Time {
    fn from(time: SystemTime) -> Self {
        let since = time.duration_since(SystemTime::UNIX_EPOCH);
        Self::Utc(since.map_or_else(
            |before| -before.duration().as_secs_f64().ceil() as i64,
            |after| after.as_secs() as i64,
        ))
    }
}

/// What the users of a period's set have in common.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Subject {
    /// They did anything.
    Active,
    /// They signed up: the period's cohort.
    Signup,
    /// They did this event.
    Event(String),
    /// They carried this value in this column.
    Segment {
        /// The column, such as `country`.
        column: String,
        /// Its value.
        value: String,
    },
}

/// The name of a set in a store.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Key {
    /// One period's users. Missing unless the store has recorded the period.
    Period(Subject, Period),
    /// A subject's users in every dropped period of this unit. Never dropped.
    Earlier(Subject, Unit),
    /// Users from before the log began, who are never new. Never dropped.
    Known,
    /// Everyone that first-seen detection has met. Never dropped.
    Seen,
}

impl Key {
    /// The users active in a period.
    pub fn active(period: Period) -> Self {
        Self::Period(Subject::Active, period)
    }

    /// The users who signed up in a period.
    pub fn signup(period: Period) -> Self {
        Self::Period(Subject::Signup, period)
    }

    /// What its users have in common, if it is a set of periods.
    pub fn subject(&self) -> Option<&Subject> {
        match self {
            Self::Period(subject, _) | Self::Earlier(subject, _) => Some(subject),
            Self::Known | Self::Seen => None,
        }
    }
}
