use cohortkit_core::Result;
use cohortkit_hll::Hll;

use super::{Family, Kind, Role, Sizes, whole};
use crate::{
    constructors::Constructors,
    model::{Cell, ENVELOPE, Medium, Members, Model, Noise, Setting},
};

pub const FAMILY: Family = Family {
    kind: Kind::Hll,
    name: "hll",
    about: "hll-p14 is a HyperLogLog with 2^14 registers.",
    role: Role::Approximate,
    sizes: Some(Sizes {
        prefix: "p",
        default: 14.0,
        compared: &[10.0, 12.0, 14.0, 16.0],
        all: || (7..=20).map(f64::from).collect(),
    }),
    constructors,
    model: |precision, setting| Ok(Box::new(HllModel::new(whole(precision)?, setting)?)),
};

/// The precision of Redis's own HyperLogLog. On Redis, the other sizes are encoded cohorts.
pub const REDIS_PRECISION: u8 = 14;

/// The chance that two ids have the same token in a small sketch.
const TOKEN_COLLISION: f64 = 1.0 / (3 << 26) as f64;

fn constructors(precision: f64) -> Result<Constructors> {
    let empty = Hll::new(whole(precision)?)?;
    let is_native = empty.precision() == REDIS_PRECISION;
    let mut constructors = Constructors::of_cohort(move |_| Ok(empty.clone()));
    if is_native {
        constructors.native = Some(Box::new(|redis, _| redis.hyperloglogs()));
        constructors.counts_on_server = true;
    }
    Ok(constructors)
}

pub struct HllModel {
    sketch: Hll,
    registers: f64,
    medium: Medium,
    /// Whether it is Redis's own, which uses registers however few its members are.
    is_native: bool,
    /// Whether overlaps come from three counts, which is all that `PFCOUNT` can give.
    by_inclusion_exclusion: bool,
}

impl HllModel {
    pub fn new(precision: u8, setting: &Setting) -> Result<Self> {
        Ok(Self {
            sketch: Hll::new(precision)?,
            registers: f64::from(precision).exp2(),
            medium: setting.medium,
            is_native: setting.medium == Medium::Redis && precision == REDIS_PRECISION,
            by_inclusion_exclusion: setting.counts_on_server,
        })
    }

    /// Whether a set is still a list of four-byte tokens, which is all but exact.
    fn is_tokens(&self, members: f64) -> bool {
        !self.is_native && 4.0 * members <= self.registers
    }
}

impl Model for HllModel {
    fn set_bytes(&self, set: &Members) -> f64 {
        self.medium.value_of(set.count(), |members| {
            let ours = (4.0 * members).min(self.registers);
            match self.medium {
                // Redis's sparse form takes about two bytes a member, and room to grow into.
                _ if self.is_native && members < 1650.0 => 24.0 + 3.0 * members,
                _ if self.is_native => 12_304.0,
                Medium::Heap if self.is_tokens(members) => ours,
                // On the heap a register takes four bits.
                Medium::Heap => self.registers / 2.0,
                Medium::File | Medium::Redis => ENVELOPE + ours,
            }
        })
    }

    fn rate_noise(&self, Cell { cohort, active, retained, .. }: Cell) -> Noise {
        if self.is_tokens(cohort.max(active)) {
            let false_matches = (cohort - retained) * (active - retained) * TOKEN_COLLISION;
            let hidden = cohort * cohort / 2.0 * TOKEN_COLLISION;
            return Noise::of_rare_events(false_matches + hidden, 1.0 / cohort);
        }
        // A cohort shows only in the registers where it outranks the active users, so each of
        // those stands for many members.
        let members_per_step = 1.0 + 1.4 * active / self.registers;
        let mut deviation = self.sketch.expected_rate_error(cohort, active, retained);
        if self.by_inclusion_exclusion {
            // The three counts' errors cancel, but for the members that each set has alone.
            let apart = (cohort - retained) * (active - retained);
            deviation = deviation.hypot((2.0 * apart / self.registers).sqrt() / cohort);
        }
        // With few registers the cohort's own count is uncertain too, which lengthens a rate's tail.
        let widening = 1.0 + 16.0 / self.registers;
        let step = members_per_step / cohort;
        Noise { deviation: deviation * widening, step: step * widening, chance_of_none: 0.0 }
    }

    fn count_noise(&self, members: f64) -> Noise {
        if self.is_tokens(members) {
            return Noise::of_rare_events(members * members / 2.0 * TOKEN_COLLISION, 1.0 / members);
        }
        // While many registers are zero, the error is that of linear counting.
        let load = members / self.registers;
        let linear = (self.registers * (load.exp_m1() - load)).sqrt() / members;
        Noise {
            deviation: linear.min(1.04 / self.registers.sqrt()),
            step: 1.0 / members + 2.0 / self.registers,
            chance_of_none: 0.0,
        }
    }
}
