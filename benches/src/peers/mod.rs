//! Other libraries behind the `Cohort` trait, so that they run the same work and the same checks.

mod exact;
mod hll;

use cohortkit_compare::Backend;
use cohortkit_core::{Cohort, Error, Result};
pub use exact::ExactSet;
pub use hll::{Counter, PlusPlus};

/// Every peer that can run a whole comparison. The Bloom peers, which cannot count, are in the
/// `peers` benchmark alone.
pub fn all() -> Vec<Backend> {
    vec![
        backend::<exact::Peer<croaring::Bitmap>>(),
        backend::<exact::Peer<roaring::RoaringBitmap>>(),
        backend::<exact::Peer<fixedbitset::FixedBitSet>>(),
        backend::<hll::Peer<PlusPlus>>(),
        backend::<hll::Peer<datasketches::hll::HllSketch>>(),
        backend::<hll::Peer<hll::Hll4>>(),
    ]
}

/// Whether a backend's name is a peer's.
pub fn is_peer(name: &str) -> bool {
    all().iter().any(|peer| peer.name() == name)
}

fn backend<C: Cohort + Default>() -> Backend {
    Backend::new(C::CAPABILITIES.backend, |_| Ok(C::default()))
}

/// A comparison measures memory at the allocator and stores nothing, so no peer reports or encodes.
fn not_stored<T>() -> Result<T> {
    Err(Error::corrupt("a peer has no stored form"))
}
