//! Bitmaps of who was heard from in each slice of time. Every key has an expiry.

use std::{ops::RangeInclusive, time::Duration};

use cohortkit_core::{Id, Result};
use cohortkit_durable::Name;

use crate::{
    Redis,
    client::{Command, Lua, Script},
    deal::{Deal, PARTS},
};

static TOUCH: Lua = Lua::new(|| Script::new(include_str!("lua/touch.lua")));
static COUNT: Lua = Lua::new(|| Script::new(include_str!("lua/count_union.lua")));

/// The slices of time that count at some moment.
#[derive(Debug, Clone)]
pub struct Buckets {
    /// The length of each.
    pub width: Duration,
    /// Names are numbered afresh in each epoch, which has bitmaps of its own.
    pub epoch: i64,
    /// The moment's own.
    pub current: i64,
    /// All of them, in widths since 1970.
    pub live: RangeInclusive<i64>,
}

/// What to do with users' bits.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Touch {
    /// Set them in the current bucket.
    Beat,
    /// Clear them in every bucket.
    Leave,
    /// Say whether they are set in any bucket.
    Ask,
}

/// Users of one kind.
#[derive(Debug, Clone, Copy)]
pub enum Who<'a> {
    /// Integers that are small enough to be their own bits.
    Numbers(&'a [u64]),
    /// Any others, which get the next free bits.
    Names(&'a [Vec<u8>]),
}

/// A place for presence's bitmaps.
pub trait Board: Send + Sync {
    /// Only [`Touch::Ask`] need give an answer for each user.
    fn touch(&self, touch: Touch, who: Who, buckets: &Buckets) -> Result<Vec<bool>>;

    /// The users in any of the buckets.
    fn count(&self, buckets: &Buckets) -> Result<u64>;
}

impl Redis {
    /// The names, a temporary key, then the buckets.
    fn board(&self, are_names: bool, part: u64, buckets: &Buckets) -> Vec<String> {
        let kind = if are_names { "names" } else { "numbers" };
        let stem = format!("presence:{}:{}:{kind}", buckets.width.as_millis(), buckets.epoch);
        let live = buckets.live.clone().map(|bucket| format!(":{bucket}"));
        let endings = [String::new(), ":temporary".into()].into_iter().chain(live);
        endings.map(|ending| self.key(Name { path: &format!("{stem}{ending}"), part })).collect()
    }
}

impl Board for Redis {
    fn touch(&self, touch: Touch, who: Who, buckets: &Buckets) -> Result<Vec<bool>> {
        let (deal, are_names) = match who {
            Who::Numbers(numbers) => (Deal::new(numbers.iter().copied()), false),
            Who::Names(names) => {
                (Deal::new(names.iter().map(|name| Id::Text(name).fingerprint())), true)
            }
        };
        let life = buckets.width.as_millis() as u64 * (buckets.live.clone().count() as u64 + 1);
        let settings =
            (format!("{touch:?}"), buckets.current - buckets.live.start() + 3, life, are_names);
        // These are safe to send twice, so they are not marked as writes.
        let command = |(part, hand): (u64, &[usize])| {
            let script =
                Command::script(&TOUCH, &self.board(are_names, part, buckets)).arg(&settings);
            match who {
                Who::Numbers(numbers) => script.args(hand.iter().map(|&at| numbers[at] / PARTS)),
                Who::Names(names) => script.args(hand.iter().map(|&at| &names[at])),
            }
        };
        Ok(deal.gather(self.query::<Vec<bool>>(deal.hands().map(command))?.into_iter().flatten()))
    }

    fn count(&self, buckets: &Buckets) -> Result<u64> {
        let boards =
            (0..PARTS).flat_map(|part| [false, true].map(|kind| self.board(kind, part, buckets)));
        Ok(self.query::<u64>(boards.map(|keys| Command::script(&COUNT, &keys)))?.into_iter().sum())
    }
}
