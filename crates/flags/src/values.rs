//! The values of flags that have a syntax of their own.

use std::{str::FromStr, time::Duration};

use cohortkit_analytics::parse_list;
use cohortkit_core::{Error, Result};
use jiff::{Span, SpanRelativeTo};

/// Names, written as one CSV record.
#[derive(Clone)]
pub struct Names(pub Vec<String>);

impl FromStr for Names {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        parse_list(text).map(Self)
    }
}

/// Variants and their weights, written as one CSV record such as `old=9,new=1`.
#[derive(Clone)]
pub struct Shares(pub Vec<(String, u32)>);

impl FromStr for Shares {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let share = |item: &String| {
            let (name, weight) = item.rsplit_once('=')?;
            Some((name.trim().into(), weight.trim().parse().ok()?))
        };
        let shares: Option<_> = parse_list(text)?.iter().map(share).collect();
        let expected = "expected a variant and a whole number, such as old=9";
        shares.map(Self).ok_or_else(|| Error::Invalid(expected.into()))
    }
}

/// A funnel's limit: a bare number of periods, or elapsed time, in which a day is 24 hours.
#[derive(Clone, Copy)]
pub enum Within {
    Periods(usize),
    Time(Duration),
}

impl FromStr for Within {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim();
        let elapsed = || {
            let span: Span = text.parse().ok()?;
            span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?.try_into().ok()
        };
        let expected = "expected a number of periods, such as 7, or a time, such as 30m, 24h or 7d";
        let limit = text.parse().ok().map(Self::Periods).or_else(|| elapsed().map(Self::Time));
        limit.ok_or_else(|| Error::Invalid(expected.into()))
    }
}
