//! Holds rows compactly, in buckets of consecutive users. Fresh memory is slow to get from the
//! kernel, so its amount decides much of a funnel's time as well as its size.
//!
//! A row is one or two 64-bit words. Each form begins, in its lowest bits, with a flag that tells
//! which it is, and then the user's position within the bucket.
//!
//! - The short form goes on with the kind and the time in milliseconds. It serves wherever both fit.
//! - The long form goes on with the kind alone, and has the instant in a second word.

use cohortkit_core::{Time, hints};

use super::Row;
use crate::calendar::NANOS_PER_SECOND;

const USER_BITS: u32 = 12;

/// A bucket has the rows of this many consecutive users, which can then be sorted within the cache.
pub const USERS_PER_BUCKET: usize = 1 << USER_BITS;

const IS_LONG: u64 = 1;
const USER_SHIFT: u32 = 1;
const KIND_SHIFT: u32 = USER_SHIFT + USER_BITS;
const SHORT_KIND_BITS: u32 = 7;
/// The 44 bits that are left hold the milliseconds of any time, with their sign.
const MILLIS_SHIFT: u32 = KIND_SHIFT + SHORT_KIND_BITS;
const _: () = assert!(Time::RANGE.end * 1000 < i64::MAX >> MILLIS_SHIFT);

const NANOS_PER_MILLI: i64 = NANOS_PER_SECOND / 1000;

/// A bucket moves its words to a slab this many at a time, so that adding one stays in the cache.
const WORDS_PER_RUN: usize = 1 << 7;

/// Each slab has twice the words of the one before, up to this many: 16 MB, on huge pages.
const MAX_WORDS_PER_SLAB: usize = 1 << 21;

/// Rows, grouped by their users' bucket. Within one they keep the order in which they came.
#[derive(Debug, Clone, Default)]
pub struct Buckets {
    buckets: Vec<Bucket>,
    /// The buckets' full runs of words.
    slabs: Vec<Vec<u64>>,
}

#[derive(Debug, Clone, Default)]
struct Bucket {
    /// Each full run's slab, and its start there.
    runs: Vec<(u32, u32)>,
    /// The words since the last full run.
    latest: Vec<u64>,
}

impl Buckets {
    /// The number of buckets.
    pub fn len(&self) -> usize {
        self.buckets.len()
    }

    /// Adds buckets until there is one for each of this many users.
    pub fn extend_to(&mut self, user_count: usize) {
        self.buckets.resize_with(user_count.div_ceil(USERS_PER_BUCKET), Bucket::default);
    }

    /// Adds a row, whose user must have a bucket.
    #[inline(always)]
    pub fn push(&mut self, Row { instant, user, kind }: Row) {
        let bucket = &mut self.buckets[user as usize / USERS_PER_BUCKET];
        let user_in_bucket = u64::from(user) % USERS_PER_BUCKET as u64;
        let word = u64::from(kind) << KIND_SHIFT | user_in_bucket << USER_SHIFT;
        let millis = instant / NANOS_PER_MILLI;
        if millis * NANOS_PER_MILLI == instant && kind < 1 << SHORT_KIND_BITS {
            bucket.push(millis.cast_unsigned() << MILLIS_SHIFT | word, &mut self.slabs);
        } else {
            bucket.push(word | IS_LONG, &mut self.slabs);
            bucket.push(instant.cast_unsigned(), &mut self.slabs);
        }
    }

    /// Replaces `rows` with those of the bucket at a position. `words` is scratch space.
    pub fn read(&self, position: usize, words: &mut Vec<u64>, rows: &mut Vec<Row>) {
        let bucket = &self.buckets[position];
        words.clear();
        for &(slab, start) in &bucket.runs {
            words.extend_from_slice(&self.slabs[slab as usize][start as usize..][..WORDS_PER_RUN]);
        }
        words.extend_from_slice(&bucket.latest);

        rows.clear();
        let first_user = (position * USERS_PER_BUCKET) as u32;
        let mut words = words.iter().copied();
        while let Some(word) = words.next() {
            let user = first_user + (word >> USER_SHIFT) as u32 % USERS_PER_BUCKET as u32;
            let kind = (word >> KIND_SHIFT) as u32;
            rows.push(if word & IS_LONG == 0 {
                let instant = (word.cast_signed() >> MILLIS_SHIFT) * NANOS_PER_MILLI;
                Row { instant, user, kind: kind % (1 << SHORT_KIND_BITS) }
            } else {
                let instant = words.next().expect("a long row has two words").cast_signed();
                Row { instant, user, kind }
            });
        }
    }
}

impl Bucket {
    #[inline(always)]
    fn push(&mut self, word: u64, slabs: &mut Vec<Vec<u64>>) {
        self.latest.push(word);
        if self.latest.len() == WORDS_PER_RUN {
            self.end_run(slabs);
        }
    }

    /// Moves the latest words, which make a full run, to the last slab.
    #[inline(never)]
    fn end_run(&mut self, slabs: &mut Vec<Vec<u64>>) {
        if slabs.last().is_none_or(|slab| slab.capacity() - slab.len() < WORDS_PER_RUN) {
            let words = slabs.last().map_or(WORDS_PER_RUN, |slab| slab.len() * 2);
            hints::make_room(slabs.push_mut(Vec::new()), words.min(MAX_WORDS_PER_SLAB));
        }
        let last = slabs.len() - 1;
        self.runs.push((last as u32, slabs[last].len() as u32));
        slabs[last].append(&mut self.latest);
    }
}

#[cfg(test)]
mod tests {
    use cohortkit_testkit::random;

    use super::*;

    #[test]
    fn rows_of_both_forms_come_back_in_order() {
        let [earliest, end] = [Time::RANGE.start, Time::RANGE.end].map(|it| it * NANOS_PER_SECOND);
        let instants = [earliest, -NANOS_PER_MILLI, -1, 0, 1, end - NANOS_PER_MILLI, end - 1];
        let kinds = [0, 127, 128, u32::MAX];
        let row = |draw: u64| Row {
            instant: instants[draw as usize % instants.len()],
            user: (draw >> 16) as u32 % 10_000,
            kind: kinds[(draw >> 48) as usize % kinds.len()],
        };
        let mut added = Vec::from_iter(random(1).take(5000).map(row));
        let mut buckets = Buckets::default();
        buckets.extend_to(10_000);
        added.iter().for_each(|&row| buckets.push(row));

        let mut found = Vec::new();
        for position in 0..buckets.len() {
            let mut rows = Vec::new();
            buckets.read(position, &mut Vec::new(), &mut rows);
            found.extend(rows);
        }
        added.sort_by_key(|row| row.user as usize / USERS_PER_BUCKET);
        assert_eq!(found, added);
    }
}
