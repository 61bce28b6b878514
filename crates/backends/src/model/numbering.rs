//! Which ids an exact structure gets for its users, and so how a set's members fall in its blocks.

use cohortkit_core::IdSpace;
use cohortkit_durable::STREAM_SPAN;

use super::{Medium, Members, Setting};

/// What users' ids are like.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct IdShape {
    /// The mean bytes of an id in memory.
    pub bytes: f64,
    /// The mean bytes of an id in a durable store's dictionary, without its tag.
    pub stored_bytes: f64,
    /// The mean length of an id as text.
    pub text_bytes: f64,
    /// How they lie, if most of them are integers.
    pub integers: Option<Integers>,
    /// The share of users that a dictionary numbers in order of joining. It is 1 for events that
    /// arrive in order of time.
    pub ordered_when_numbered: f64,
}

/// How integer ids lie.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Integers {
    /// The first id of the range that holds nearly all of them.
    pub start: u64,
    /// The length of that range.
    pub range: f64,
    /// The largest.
    pub highest: f64,
    /// The share of users whose ids follow the order of joining. The rest are scattered.
    pub ordered: f64,
}

/// An aligned run of ids, and a set's expected members in it.
#[derive(Debug, Clone, Copy, Default)]
pub struct Block {
    /// The ids in it that can be members.
    pub ids: f64,
    pub members: f64,
    /// The runs of consecutive members.
    pub runs: f64,
}

impl Block {
    fn add(&mut self, ids: f64, density: f64) {
        if density > 0.0 {
            self.ids += ids;
            self.members += ids * density;
            self.runs += ids * density * (1.0 - density) + density * ids.min(1.0);
        }
    }
}

/// Where users lie among a structure's ids: first those who are scattered, then the others in
/// order of joining.
#[derive(Debug, Clone, Copy)]
pub struct Numbering {
    pub dictionary_bytes: f64,
    /// The share of users who get an id at all.
    pub share_kept: f64,
    users: f64,
    /// The lowest id. Unless a block begins with it, the users may reach into one block more.
    start: u64,
    ordered: f64,
    /// The ids that go by for each user who is kept.
    spacing: f64,
}

/// The most entries in a bucket of a durable dictionary, before it is split in four.
const BUCKET: f64 = 192.0;

/// The buckets that a durable dictionary begins with.
const ROOTS: f64 = 16.0;

/// The bytes of a sampled user in memory: a packed entry of 9, and 0.5 to 1 of the directory.
const SAMPLED_USER: f64 = 9.75;

impl Numbering {
    /// The ids that `IdMap::fitted` gives a structure.
    pub fn new(setting: &Setting, space: IdSpace) -> Self {
        let Setting { medium, users, ids, .. } = *setting;
        let dictionary_of = |users: f64| match medium {
            // Each id, and its slot in a table that is three quarters full.
            Medium::Heap => users * (ids.bytes + 8.0 / 0.75),
            Medium::File | Medium::Redis => durable_dictionary(medium, users, ids.stored_bytes),
        };
        let numbered = Self {
            dictionary_bytes: dictionary_of(users),
            share_kept: 1.0,
            users,
            start: 0,
            ordered: ids.ordered_when_numbered,
            spacing: 1.0,
        };
        let Some(integers) = ids.integers else { return numbered };
        let with_direct = |share: f64| Self {
            dictionary_bytes: dictionary_of(users * (1.0 - share)),
            start: integers.start,
            ordered: integers.ordered,
            spacing: (integers.range * share / users).max(1.0),
            ..numbered
        };

        if setting.is_streamed && medium != Medium::Heap {
            // Past that span, only those that came first and in order stand for themselves.
            let within_span = STREAM_SPAN as f64 / integers.range;
            let direct = if within_span >= 1.0 { 1.0 } else { within_span * integers.ordered };
            return if direct > 0.01 { with_direct(direct) } else { numbered };
        }
        // Integers stand for themselves if most lie within this distance of their median.
        let reach = (4.0 * users).max(32_768.0);
        let within_reach = (2.0 * reach / integers.range).min(1.0);
        if space == IdSpace::Dense && within_reach <= 0.5 {
            return numbered;
        }
        // A durable store widens the range to take in the rest.
        let takes_all = space != IdSpace::Dense || medium != Medium::Heap;
        with_direct(if takes_all { 1.0 } else { within_reach })
    }

    /// The ids of a sample of users, who are numbered by a dictionary of their hashes.
    pub fn sampled(setting: &Setting, rate: f64) -> Self {
        let sampled = setting.users * rate;
        Self {
            dictionary_bytes: match setting.medium {
                Medium::Heap => sampled * SAMPLED_USER,
                durable => durable_dictionary(durable, sampled, 8.0),
            },
            share_kept: rate,
            users: setting.users,
            start: 0,
            ordered: setting.ids.ordered_when_numbered,
            spacing: 1.0,
        }
    }

    /// Adds up `bytes` of each block of `width` ids that may have members of a set.
    pub fn sum_over_blocks(&self, set: &Members, width: u64, bytes: impl Fn(Block) -> f64) -> f64 {
        let mut room = (width - self.start % width) as f64;
        let width = width as f64;
        let mut total = 0.0;
        let mut open = Block::default();
        for (mut ids, density) in self.stretches(set) {
            if ids >= room {
                open.add(room, density);
                total += bytes(std::mem::take(&mut open));
                ids -= room;
                room = width;

                let whole_blocks = (ids / width).floor();
                let mut whole = Block::default();
                whole.add(width, density);
                total += whole_blocks * bytes(whole);
                ids -= whole_blocks * width;
            }
            open.add(ids, density);
            room -= ids;
        }
        total + bytes(open)
    }

    /// Consecutive stretches of ids from the lowest, each as its length and the share that are members.
    fn stretches(&self, set: &Members) -> impl Iterator<Item = (f64, f64)> {
        let ids_per_user = self.share_kept * self.spacing;
        let scattered_ids = self.users * (1.0 - self.ordered) * ids_per_user;
        let scattered = (scattered_ids, set.count() / self.users / self.spacing);
        let ordered = set.0.iter().map(move |group| {
            (group.users * self.ordered * ids_per_user, group.share / self.spacing)
        });
        [scattered].into_iter().chain(ordered)
    }
}

/// The bytes of the trie that numbers a durable store's users. Every node is a value: a bucket of
/// entries, or once that has split, an empty marker.
fn durable_dictionary(medium: Medium, users: f64, id_bytes: f64) -> f64 {
    let mut total = 0.0;
    let mut nodes = if users > 0.0 { ROOTS } else { 0.0 };
    let mut entries = users / ROOTS;
    while nodes > 0.01 {
        // A logistic curve stands in for the chance that a bucket's Poisson load passed the limit.
        let split = 1.0 / (1.0 + (1.7 * (BUCKET - entries) / entries.sqrt()).exp());
        // Loads vary, so buckets fall on both sides of a size class. Three typical loads stand
        // for them all.
        let bucket = [-1.0, 0.0, 1.0].map(|deviations: f64| {
            let load = (entries + deviations * entries.sqrt()).clamp(0.0, BUCKET);
            medium.value(9.0 + load * (id_bytes + 5.0)) / 3.0
        });
        total += nodes * (split * medium.value(9.0) + (1.0 - split) * bucket.iter().sum::<f64>());
        nodes *= split * 4.0;
        entries /= 4.0;
    }
    total
}
