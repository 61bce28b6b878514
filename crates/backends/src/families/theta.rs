use cohortkit_theta::Theta;

use super::{Family, Kind, Role, Sizes, whole};
use crate::{
    constructors::Constructors,
    model::{Cell, ENVELOPE, Medium, Members, Model, Noise},
};

pub const FAMILY: Family = Family {
    kind: Kind::Theta,
    name: "theta",
    about: "theta-k4096 is a Theta sketch, which keeps each set's 4,096 lowest hashes.",
    role: Role::Approximate,
    sizes: Some(Sizes {
        prefix: "k",
        default: 4096.0,
        compared: &[1024.0, 4096.0, 16_384.0],
        all: || (4..=26).map(|power| f64::from(power).exp2()).collect(),
    }),
    constructors: |k| {
        let empty = Theta::new(whole(k)?)?;
        Ok(Constructors::of_cohort(move |_| Ok(empty.clone())))
    },
    model: |k, setting| Ok(Box::new(ThetaModel { k, medium: setting.medium })),
};

struct ThetaModel {
    k: f64,
    medium: Medium,
}

impl ThetaModel {
    /// The share of a set's members that its sketch keeps.
    fn sampling_rate(&self, members: f64) -> f64 {
        (self.k / members).min(1.0)
    }
}

impl Model for ThetaModel {
    fn set_bytes(&self, set: &Members) -> f64 {
        let header = if self.medium == Medium::Heap { 0.0 } else { ENVELOPE + 24.0 };
        self.medium.value_of(set.count(), |members| header + 8.0 * members.min(self.k))
    }

    /// An intersection is sampled at the lower of its two sets' rates.
    fn rate_noise(&self, cell: Cell) -> Noise {
        let cohort_rate = self.sampling_rate(cell.cut_from);
        let overlap_rate = self.sampling_rate(cell.active).min(cohort_rate);
        Noise::of_sampled_rate(cell, cohort_rate, overlap_rate)
    }

    fn count_noise(&self, members: f64) -> Noise {
        let noise = Noise::of_sampled_count(members, self.sampling_rate(members));
        // The estimate divides by the k-th lowest hash, which skews it upward.
        Noise { step: 4.0 * noise.step, ..noise }
    }
}
