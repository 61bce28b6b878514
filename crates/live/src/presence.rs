use std::{
    collections::BTreeMap,
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, SystemTime},
};

use cohortkit_bitmap::Bitmap;
use cohortkit_core::{Cohort, Error, Id, Ids, Result, Time};
use cohortkit_redis::{Board, Buckets, Redis, Touch, Who};
use foldhash::HashMap;

use crate::first_seen::require_ids;

/// The buckets in a timeout.
const BUCKETS: i64 = 12;

/// The buckets in an epoch. Its numbering of names goes with it, so nobody is remembered for good.
const EPOCH: i64 = 20 * BUCKETS;

/// Integers below this are their own bits, which bounds a bucket of them at 8 MiB.
const NUMBERS: u64 = 1 << 26;

/// Who is online: a bitmap of heartbeats for each twelfth of the timeout.
///
/// A user is online for the timeout after their last heartbeat from any device, and at most a twelfth
/// longer. Callers' clocks may differ by that much too. Each method takes the present time, and fails
/// if an id is blank.
pub struct Presence {
    board: Box<dyn Board>,
    width: Duration,
}

impl Presence {
    /// Integer ids below this are their own bits. Every other id is numbered in a table.
    pub const OWN_BITS: u64 = NUMBERS;

    /// One for this process. The timeout is from a second to 30 days.
    pub fn in_memory(timeout: Duration) -> Result<Self> {
        Self::new(Box::new(Memory::default()), timeout)
    }

    /// One that is shared by all who use the same namespace and the same timeout.
    pub fn on_redis(redis: &Redis, timeout: Duration) -> Result<Self> {
        Self::new(Box::new(redis.clone()), timeout)
    }

    fn new(board: Box<dyn Board>, timeout: Duration) -> Result<Self> {
        if !(1..=30 * 86_400).contains(&timeout.as_secs()) {
            return Err(Error::Invalid("a presence timeout is from 1 second to 30 days".into()));
        }
        let width = Duration::from_millis((timeout.as_millis() as u64).div_ceil(BUCKETS as u64));
        Ok(Self { board, width })
    }

    /// Notes that these users are there.
    pub fn heartbeat(&self, users: &Ids, now: SystemTime) -> Result<()> {
        self.write(Touch::Beat, users, now)
    }

    /// Takes users offline at once, until the next heartbeat from any of their devices.
    pub fn sign_out(&self, users: &Ids, now: SystemTime) -> Result<()> {
        self.write(Touch::Leave, users, now)
    }

    /// Whether each user is online.
    pub fn are_online(&self, users: &Ids, now: SystemTime) -> Result<Vec<bool>> {
        self.touch(Touch::Ask, users, &self.buckets(now)?)
    }

    /// How many users are online.
    pub fn count(&self, now: SystemTime) -> Result<u64> {
        self.board.count(&self.buckets(now)?)
    }

    /// Erases every trace of these users, and says of each whether there was any. On Redis that
    /// covers the whole namespace, whatever the timeout, and takes a scan of the server's keys.
    pub fn forget(&self, users: &Ids) -> Result<Vec<bool>> {
        by_kind(users, |who| self.board.forget(who))
    }

    /// The same for a caller that has no timeout of its own.
    pub fn forget_on_redis(redis: &Redis, users: &Ids) -> Result<Vec<bool>> {
        by_kind(users, |who| redis.forget(who))
    }

    fn buckets(&self, now: SystemTime) -> Result<Buckets> {
        let since = now.duration_since(SystemTime::UNIX_EPOCH).ok();
        let since = since.filter(|since| since.as_secs() < Time::RANGE.end as u64);
        let since =
            since.ok_or_else(|| Error::Invalid("the time must be from 1970 to 2199".into()))?;
        let current = (since.as_millis() / self.width.as_millis()) as i64;
        // The one ahead is for a caller whose clock is.
        let live = current - BUCKETS..=current + 1;
        Ok(Buckets { width: self.width, epoch: current / EPOCH, current, live })
    }

    /// Near an epoch's edge, in both: every reader for whom this bucket is live must see it.
    fn write(&self, touch: Touch, users: &Ids, now: SystemTime) -> Result<()> {
        let buckets = self.buckets(now)?;
        ((buckets.current - 1) / EPOCH..=(buckets.current + BUCKETS + 1) / EPOCH).try_for_each(
            |epoch| self.touch(touch, users, &Buckets { epoch, ..buckets.clone() }).map(drop),
        )
    }

    fn touch(&self, touch: Touch, users: &Ids, buckets: &Buckets) -> Result<Vec<bool>> {
        by_kind(users, |who| self.board.touch(touch, who, buckets))
    }
}

/// Has `act` deal with the users who are their own bits and then with the rest, and puts its answers
/// in the users' order.
fn by_kind(users: &Ids, act: impl Fn(Who) -> Result<Vec<bool>>) -> Result<Vec<bool>> {
    require_ids(users)?;
    let (mut numbers, mut names) = (Vec::new(), Vec::new());
    for user in users.iter() {
        match user {
            Id::Integer(number @ ..NUMBERS) => numbers.push(number),
            Id::Text(text) => names.push(text.into()),
            other => names.push(other.to_string().into_bytes()),
        }
    }
    let mut numbers = act(Who::Numbers(&numbers))?.into_iter();
    let mut names = act(Who::Names(&names))?.into_iter();
    let answer =
        |user| if let Id::Integer(..NUMBERS) = user { numbers.next() } else { names.next() };
    Ok(users.iter().filter_map(answer).collect())
}

#[derive(Default)]
struct Memory(Mutex<BTreeMap<i64, Epoch>>);

#[derive(Default)]
struct Epoch {
    /// Their bits come after the numbers'.
    names: HashMap<Vec<u8>, u64>,
    /// The names that have been removed. Their bits are not given out again.
    forgotten: u64,
    bitmaps: BTreeMap<i64, Bitmap>,
}

impl Memory {
    /// Without what has expired.
    fn epochs(&self, buckets: &Buckets) -> MutexGuard<'_, BTreeMap<i64, Epoch>> {
        let mut epochs = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        epochs.retain(|_, Epoch { bitmaps, .. }| {
            bitmaps.retain(|bucket, _| *bucket >= buckets.live.start() - 1);
            !bitmaps.is_empty()
        });
        epochs
    }
}

impl Board for Memory {
    fn touch(&self, touch: Touch, who: Who, buckets: &Buckets) -> Result<Vec<bool>> {
        let mut epochs = self.epochs(buckets);
        let Epoch { names, forgotten, bitmaps } = epochs.entry(buckets.epoch).or_default();
        let first = NUMBERS + *forgotten;
        let mut bit = |name: &Vec<u8>| match (names.get(name), first + names.len() as u64) {
            (Some(&bit), _) => bit,
            (None, next) if touch == Touch::Beat => *names.entry(name.clone()).or_insert(next),
            (None, _) => u64::MAX,
        };
        let bits = match who {
            Who::Numbers(numbers) => numbers.to_vec(),
            Who::Names(names) => names.iter().map(&mut bit).collect(),
        };
        let mut live = bitmaps.range_mut(buckets.live.clone()).map(|(_, bitmap)| bitmap);
        match touch {
            Touch::Beat => bitmaps.entry(buckets.current).or_default().insert_many(&bits),
            Touch::Leave => live.try_for_each(|bitmap| bitmap.remove_many(&bits))?,
            Touch::Ask => {
                let live = Vec::from_iter(live.rev());
                return Ok(bits
                    .iter()
                    .map(|&bit| live.iter().any(|it| it.contains(bit)))
                    .collect());
            }
        }
        Ok(Vec::new())
    }

    fn count(&self, buckets: &Buckets) -> Result<u64> {
        let (epochs, mut online) = (self.epochs(buckets), Bitmap::new());
        let live =
            epochs.get(&buckets.epoch).map(|epoch| epoch.bitmaps.range(buckets.live.clone()));
        live.into_iter().flatten().try_for_each(|(_, bitmap)| online.union_with(bitmap))?;
        Ok(online.len())
    }

    fn forget(&self, who: Who) -> Result<Vec<bool>> {
        let mut epochs = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let count = match who {
            Who::Numbers(numbers) => numbers.len(),
            Who::Names(names) => names.len(),
        };
        let mut found = vec![false; count];
        for epoch in epochs.values_mut() {
            for (position, found) in found.iter_mut().enumerate() {
                let bit = match who {
                    Who::Numbers(numbers) => numbers[position],
                    Who::Names(names) => {
                        let Some(bit) = epoch.names.remove(&names[position]) else { continue };
                        epoch.forgotten += 1;
                        *found = true;
                        bit
                    }
                };
                for bitmap in epoch.bitmaps.values_mut() {
                    *found |= bitmap.contains(bit);
                    bitmap.remove_many(&[bit])?;
                }
            }
        }
        Ok(found)
    }
}
