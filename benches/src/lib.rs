//! The workloads and the peers that the benchmarks and the reports share.

pub mod hll_sizes;
pub mod peers;
mod sets;
mod timing;

use cohortkit_compare::{Backend, IdKind, Workload};
pub use sets::Sets;
pub use timing::{Group, criterion, group, note};

/// A workload, and the backends to run on it.
pub struct Case {
    /// Names its benchmarks and its results file.
    pub name: String,
    /// The workload.
    pub workload: Workload,
    /// Ours, then the peers.
    pub backends: Vec<Backend>,
}

/// The numbers of users at which every kind of id is run.
pub const SCALES: [u64; 4] = [10_000, 200_000, 2_000_000, 20_000_000];

/// The chances of being active at which a million users are run.
pub const DENSITIES: [f64; 5] = [0.001, 0.005, 0.02, 0.1, 0.5];

/// The periods of every case but the largest.
pub const PERIODS: usize = 26;

impl Case {
    /// The standard workload. Above two million users it leaves out the hash set and the
    /// smallest sketches, and the exact peers where our dictionary would be most of their cost.
    pub fn at_scale(users: u64, ids: IdKind) -> Self {
        let workload = Workload { users, periods: PERIODS, ids, ..Workload::default() };
        let mut backends = [Backend::all(), peers::all()].concat();
        if users > 2_000_000 {
            let is_dense = matches!(ids, IdKind::Sequential | IdKind::Shuffled);
            let kept = [
                "bitmap",
                "roaring",
                "hll-p14",
                "hll-p16",
                "theta-k16384",
                "bloom-0.05",
                "bloom-0.01",
                "sample-0.01",
                "sample-1",
            ];
            backends.retain(|backend| {
                kept.contains(&backend.name()) || (is_dense && peers::is_peer(backend.name()))
            });
        }
        Self { name: format!("{ids}-{users}"), workload, backends }
    }

    /// A million shuffled users, each active in a period with this chance.
    pub fn at_density(density: f64) -> Self {
        let mut case = Self::at_scale(1_000_000, IdKind::Shuffled);
        case.workload.activity = Some(density);
        Self { name: format!("density-{density}"), ..case }
    }

    /// A hundred million shuffled users over twelve periods: too slow for criterion's ten runs.
    pub fn largest() -> Self {
        let mut case = Self::at_scale(100_000_000, IdKind::Shuffled);
        case.workload.periods = 12;
        case.backends.retain(|backend| !["hll-p16", "bloom-0.05"].contains(&backend.name()));
        case
    }

    /// Every scale of every kind of id, then every density.
    pub fn grid() -> Vec<Self> {
        let scales =
            SCALES.into_iter().flat_map(|users| IdKind::ALL.map(|ids| Self::at_scale(users, ids)));
        scales.chain(DENSITIES.map(Self::at_density)).collect()
    }
}
