//! The memory that it takes to know who is online.

use cohortkit_backends::model::{Medium, jemalloc_size};
use cohortkit_live::Presence as Board;

use crate::{Budgets, Contender, Recommendation, profile::Profile, units::bytes};

/// Presence as a job.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Presence {
    /// The most users who are heard from within twenty timeouts, which is how long their numbering
    /// lasts.
    pub users: u64,
}

/// The bitmaps that are alive at once: a timeout's twelve, the one being written, and one that has
/// just expired.
const BITMAPS: f64 = 14.0;

/// Near the end of a numbering, heartbeats go to the next one too.
const NUMBERINGS: f64 = 2.0;

/// Redis deals the users among this many keys.
const PARTS: f64 = 16.0;

impl Presence {
    /// Presence has one structure, so this only holds its memory to the budget.
    pub(super) fn recommend(
        self,
        profile: &Profile,
        budgets: Budgets,
        on_redis: bool,
    ) -> Recommendation {
        let memory = self.peak_bytes(profile, on_redis) as u64;
        let mut contender = Contender {
            backend: if on_redis { "redis-bitmap" } else { "bitmap" }.into(),
            exact: true,
            memory: Some(memory),
            bound: Some(0.0),
            ..Contender::default()
        };
        contender.hold_to(&budgets, false);
        let reason = match &contender.misses[..] {
            [] => format!(
                "Presence is exact, and needs at most about {} of memory. `cohortkit serve` keeps \
                 it beside any store.",
                bytes(memory)
            ),
            misses => format!("Presence does not fit the budgets: it {}.", misses.join(" and ")),
        };
        Recommendation {
            backend: contender.fits().then(|| contender.backend.clone()),
            bytes: contender.fits().then_some(memory),
            reason,
            contenders: vec![contender],
            ..Recommendation::default()
        }
    }

    fn peak_bytes(self, profile: &Profile, on_redis: bool) -> f64 {
        let users = self.users as f64;
        // Small integers are their own bits. Every other id is numbered in a table of names.
        let own_bits = Board::OWN_BITS as f64;
        let highest = profile.ids.integers.map_or(f64::INFINITY, |integers| integers.highest);
        let named = users * (1.0 - own_bits / highest).max(0.0);
        let direct_bits = if users - named >= 1.0 { highest.min(own_bits) } else { 0.0 };
        let bits = direct_bits + named;
        let name = profile.ids.text_bytes;
        let slots = |per_entry: f64| (named * per_entry).max(1.0).log2().ceil().exp2();
        let (bitmap, names) = if on_redis {
            // A string that grows bit by bit takes up to twice its length.
            let bitmap = PARTS * Medium::Redis.value(2.0 * bits / 8.0 / PARTS);
            // A field is an entry, its name and its number.
            (bitmap, named * (24.0 + jemalloc_size(name + 4.0) + 8.0) + 8.0 * slots(1.0))
        } else {
            (bits / 8.0 + 2048.0, named * name + 33.0 * slots(8.0 / 7.0))
        };
        NUMBERINGS * (BITMAPS * bitmap + names)
    }
}
