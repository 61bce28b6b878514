//! Bitmaps of who was heard from in each slice of time. Every key has an expiry.

use std::{collections::BTreeMap, ops::RangeInclusive, time::Duration};

use cohortkit_core::{Id, Result};
use cohortkit_durable::Name;

use crate::{
    Redis,
    client::{Command, Lua, Script},
    deal::{Deal, PARTS},
};

static TOUCH: Lua = Lua::new(|| Script::new(include_str!("lua/touch.lua")));
static FORGET: Lua = Lua::new(|| Script::new(include_str!("lua/forget_presence.lua")));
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

impl Who<'_> {
    fn are_names(self) -> bool {
        matches!(self, Self::Names(_))
    }

    fn deal(self) -> Deal {
        match self {
            Self::Numbers(numbers) => Deal::new(numbers.iter().copied()),
            Self::Names(names) => Deal::new(names.iter().map(|name| Id::Text(name).fingerprint())),
        }
    }

    /// Appends the users at these positions to a script's arguments, as offsets or as names.
    fn append(self, script: Command, positions: &[usize]) -> Command {
        match self {
            Self::Numbers(numbers) => script.args(positions.iter().map(|&at| numbers[at] / PARTS)),
            Self::Names(names) => script.args(positions.iter().map(|&at| &names[at])),
        }
    }
}

fn kind(are_names: bool) -> &'static str {
    if are_names { "names" } else { "numbers" }
}

/// A place for presence's bitmaps.
pub trait Board: Send + Sync {
    /// Only [`Touch::Ask`] need give an answer for each user.
    fn touch(&self, touch: Touch, who: Who, buckets: &Buckets) -> Result<Vec<bool>>;

    /// The users in any of the buckets.
    fn count(&self, buckets: &Buckets) -> Result<u64>;

    /// Erases users' bits and names, in every epoch and for every width, and says of each user
    /// whether there were any.
    fn forget(&self, who: Who) -> Result<Vec<bool>>;
}

impl Redis {
    /// The names, a temporary key, then the buckets.
    fn board(&self, are_names: bool, part: u64, buckets: &Buckets) -> Vec<String> {
        let kind = kind(are_names);
        let stem = format!("presence:{}:{}:{kind}", buckets.width.as_millis(), buckets.epoch);
        let live = buckets.live.clone().map(|bucket| format!(":{bucket}"));
        let endings = [String::new(), ":temporary".into()].into_iter().chain(live);
        endings.map(|ending| self.key(Name { path: &format!("{stem}{ending}"), part })).collect()
    }

    /// Every board of one kind that is on the server, with its part: the names, then the buckets.
    fn stored_boards(&self, are_names: bool) -> Result<Vec<(u64, Vec<String>)>> {
        let kind = kind(are_names);
        let mut boards = BTreeMap::<(u64, String), Vec<i64>>::new();
        for key in self.scan(&format!("{}presence:*:{kind}:*", self.prefix), false)? {
            let Some((path, tag)) = key[self.prefix.len()..].rsplit_once(":{") else { continue };
            let Ok(part) = tag.trim_end_matches('}').parse() else { continue };
            let Some((start, bucket)) = path.split_once(kind) else { continue };
            let buckets = boards.entry((part, format!("{start}{kind}"))).or_default();
            // The next bucket may have been begun since the scan.
            if let Ok(bucket) = bucket.trim_start_matches(':').parse::<i64>() {
                buckets.extend([bucket, bucket.saturating_add(1)]);
            }
        }
        let keys = |((part, stem), buckets): ((u64, String), Vec<i64>)| {
            let buckets = buckets.iter().map(|bucket| format!("{stem}:{bucket}"));
            let paths = [stem.clone()].into_iter().chain(buckets);
            (part, paths.map(|path| self.key(Name { path: &path, part })).collect())
        };
        Ok(boards.into_iter().map(keys).collect())
    }
}

impl Board for Redis {
    fn touch(&self, touch: Touch, who: Who, buckets: &Buckets) -> Result<Vec<bool>> {
        let deal = who.deal();
        let are_names = who.are_names();
        let life = buckets.width.as_millis() as u64 * (buckets.live.clone().count() as u64 + 1);
        let settings =
            (format!("{touch:?}"), buckets.current - buckets.live.start() + 3, life, are_names);
        // These are safe to send twice, so they are not marked as writes.
        let command = |(part, hand): (u64, &[usize])| {
            let script =
                Command::script(&TOUCH, &self.board(are_names, part, buckets)).arg(&settings);
            who.append(script, hand)
        };
        Ok(deal.gather(self.query::<Vec<bool>>(deal.hands().map(command))?.into_iter().flatten()))
    }

    fn count(&self, buckets: &Buckets) -> Result<u64> {
        let boards =
            (0..PARTS).flat_map(|part| [false, true].map(|kind| self.board(kind, part, buckets)));
        Ok(self.query::<u64>(boards.map(|keys| Command::script(&COUNT, &keys)))?.into_iter().sum())
    }

    fn forget(&self, who: Who) -> Result<Vec<bool>> {
        let deal = who.deal();
        let mut found = deal.gather(std::iter::repeat(false));
        if found.is_empty() {
            return Ok(found);
        }
        for (part, keys) in self.stored_boards(who.are_names())? {
            for (_, hand) in deal.hands().filter(|hand| hand.0 == part) {
                let script = Command::script(&FORGET, &keys).arg(who.are_names());
                let answers: Vec<bool> = self.one(who.append(script, hand))?;
                hand.iter().zip(answers).for_each(|(&at, was_there)| found[at] |= was_there);
            }
        }
        Ok(found)
    }
}
