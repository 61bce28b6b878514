//! Tells whether a log holds an earlier one, of which only a few numbers were kept.

use cohortkit_core::hash_id;
use serde::{Deserialize, Serialize};

use crate::{Activity, subjects::ACTIVE};

/// The most periods from which a user is remembered, and the most users of each.
const PERIODS: usize = 8;
const USERS_PER_PERIOD: usize = 4;

/// A few of a log's rows. A log that has grown since still has them all. Another part of the same
/// days, which must not pass for the first, almost surely does not.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Witnesses {
    events: u64,
    /// Each is a period's index, and a tag of a user who was active in it.
    rows: Vec<(i32, u32)>,
}

impl Witnesses {
    /// Rows that are spread evenly over a log's periods and users.
    pub fn of(log: &Activity) -> Self {
        let positions = 0..log.timeline.periods().len();
        let busy = Vec::from_iter(positions.filter(|&at| !log.set(at, ACTIVE).is_empty()));
        let mut rows = Vec::new();
        for position in spread(&busy, PERIODS) {
            let index = log.timeline.period(position).index;
            let users = log.set(position, ACTIVE).to_vec();
            rows.extend(spread(&users, USERS_PER_PERIOD).map(|user| (index, tag(log, user))));
        }
        Self { events: log.events, rows }
    }

    pub fn has_rows(&self) -> bool {
        !self.rows.is_empty()
    }

    /// Whether a log has at least as many events, and each of these rows.
    pub fn are_in(&self, log: &Activity) -> bool {
        let has_row = |&(index, wanted): &(i32, u32)| {
            let position = usize::try_from(index - log.timeline.period(0).index);
            let users = position.map_or(Vec::new(), |at| log.set(at, ACTIVE).to_vec());
            users.into_iter().any(|user| tag(log, user) == wanted)
        };
        log.events >= self.events && self.rows.iter().all(has_row)
    }

    /// A name that the same log will have again.
    pub fn name(&self) -> String {
        let mix = |hash: u64, &(index, tag): &(i32, u32)| {
            hash_id(hash ^ (u64::from(index as u32) << 32 | u64::from(tag)))
        };
        format!("{:016x}", self.rows.iter().fold(hash_id(self.events), mix))
    }
}

/// At most `count` items, at even steps from the first to the last.
fn spread<T: Copy>(items: &[T], count: usize) -> impl Iterator<Item = T> {
    let count = count.min(items.len());
    (0..count).map(move |step| items[step * (items.len() - 1) / (count - 1).max(1)])
}

/// Part of the hash of a user's id: too little of it to be a copy that `forget` would have to find.
fn tag(log: &Activity, user: u32) -> u32 {
    log.users.get(user as usize).map_or(0, |id| hash_id(id.fingerprint()) as u32 >> 8)
}
