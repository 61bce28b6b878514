use cohortkit_core::{Error, Result, Time};
use jiff::{Timestamp, tz::TimeZone};

/// A time zone's offsets, listed once so that no row needs a look-up by name or rule.
#[derive(Debug, Clone)]
pub struct Zone {
    pub name: String,
    /// Ascending, and never empty.
    spans: Vec<Span>,
}

#[derive(Debug, Clone, Copy)]
struct Span {
    from_utc: i64,
    /// A reading that a clock change skips or repeats takes the offset from before the change.
    from_local: i64,
    offset: i64,
}

impl Zone {
    pub fn utc() -> Self {
        Self::new(&TimeZone::UTC)
    }

    pub fn named(name: &str) -> Result<Self> {
        match TimeZone::get(name) {
            Ok(zone) if !zone.is_unknown() => Ok(Self::new(&zone)),
            _ => Err(Error::Invalid(format!(
                "{name:?} is not a time zone: use an IANA name, such as Europe/Paris or UTC"
            ))),
        }
    }

    fn new(zone: &TimeZone) -> Self {
        let start = Timestamp::constant(Time::RANGE.start, 0);
        let offset = zone.to_offset(start).seconds().into();
        let mut spans = vec![Span { from_utc: i64::MIN, from_local: i64::MIN, offset }];
        for change in zone.following(start) {
            let (from_utc, offset) =
                (change.timestamp().as_second(), change.offset().seconds().into());
            if from_utc >= Time::RANGE.end {
                break;
            }
            let from_local = from_utc + spans[spans.len() - 1].offset.max(offset);
            spans.push(Span { from_utc, from_local, offset });
        }
        Self { name: zone.iana_name().unwrap_or("UTC").into(), spans }
    }

    pub fn is_utc(&self) -> bool {
        matches!(self.spans[..], [Span { offset: 0, .. }])
    }

    /// Seconds ahead of UTC.
    #[inline]
    pub fn offset(&self, time: Time) -> i64 {
        self.offsets()(time)
    }

    /// Gives many times' offsets, with no search while they stay between the same two changes.
    #[inline]
    pub fn offsets(&self) -> impl FnMut(Time) -> i64 {
        let mut at = 0;
        move |time| {
            let has_begun = |span: &Span| match time {
                Time::Utc(seconds) => span.from_utc <= seconds,
                Time::Local(seconds) => span.from_local <= seconds,
            };
            if !has_begun(&self.spans[at]) || self.spans.get(at + 1).is_some_and(has_begun) {
                at = self.spans[1..].partition_point(has_begun);
            }
            self.spans[at].offset
        }
    }

    /// What a clock in the zone reads.
    #[inline]
    pub fn local(&self, time: Time) -> i64 {
        self.locals()(time)
    }

    /// The same for many times.
    #[inline]
    pub fn locals(&self) -> impl FnMut(Time) -> i64 {
        let mut offset = self.offsets();
        move |time| match time {
            Time::Utc(seconds) => seconds.wrapping_add(offset(time)),
            Time::Local(seconds) => seconds,
        }
    }
}
