use cohortkit_bloom::{Bloom, Dimensions, Geometry, Split};
use cohortkit_core::Result;
use cohortkit_durable::{Encoded, Partition, Structure};

use super::{Family, Kind, Role, Sizes, two_digit_numbers};
use crate::{
    constructors::{Constructors, Request},
    model::{Cell, FalsePositives, Medium, Members, Model, Noise, Setting},
};

pub const FAMILY: Family = Family {
    kind: Kind::Bloom,
    name: "bloom",
    about: "bloom-0.01 is a Bloom filter with at most 1% false positives.",
    role: Role::Approximate,
    sizes: Some(Sizes {
        prefix: "",
        default: 0.01,
        compared: &[0.05, 0.01, 0.001],
        all: || two_digit_numbers(-6, 0.5).into_iter().rev().collect(),
    }),
    constructors,
    model: |error_rate, setting| Ok(Box::new(BloomModel::new(error_rate, setting)?)),
};

/// Filters merge only if they are alike, so each is sized for everyone.
fn constructors(error_rate: f64) -> Result<Constructors> {
    Bloom::dimensions(1, error_rate)?;
    let encoded = move |Request { space, name, capacity, .. }: Request| {
        let split = Bloom::split(capacity, error_rate)?;
        let structure = Structure { backend: name.into(), capacity: Some(capacity) };
        let new_part = move || Bloom::new(split.capacity, error_rate);
        Encoded::store(space, structure, Partition::Hashed(split.parts), new_part)
    };
    Ok(Constructors {
        encoded: Some(Box::new(encoded)),
        native: Some(Box::new(move |redis, capacity| redis.bloom_filters(capacity, error_rate))),
        ..Constructors::of_cohort(move |capacity| Bloom::new(capacity.max(1), error_rate))
    })
}

struct BloomModel {
    error_rate: f64,
    capacity: f64,
    medium: Medium,
    /// Those of the whole filter, before it grows.
    dimensions: Dimensions,
    /// The independent filters that make it up. On the heap there is one.
    split: Split,
    /// The bytes of one of those, before it grows.
    part_bytes: f64,
}

impl BloomModel {
    fn new(error_rate: f64, setting: &Setting) -> Result<Self> {
        let capacity = setting.capacity.max(1);
        let split = match setting.medium {
            Medium::Heap => Split { parts: 1, capacity },
            Medium::File | Medium::Redis => Bloom::split(capacity, error_rate)?,
        };
        Ok(Self {
            error_rate,
            capacity: capacity as f64,
            medium: setting.medium,
            dimensions: Bloom::dimensions(capacity, error_rate)?,
            split,
            part_bytes: Bloom::dimensions(split.capacity, error_rate)?.bytes as f64,
        })
    }

    /// The bytes of a part once it has added the stages that this many members need.
    fn grown_bytes(&self, members: f64) -> f64 {
        let mut bytes = self.part_bytes;
        let mut room = self.split.capacity as f64;
        let mut tier = 1;
        while members > room + 0.5 {
            let Ok(stage) = Geometry::new(self.split.capacity, self.error_rate, tier) else {
                return f64::INFINITY;
            };
            bytes += stage.bytes() as f64;
            room += stage.capacity() as f64;
            tier += 1;
        }
        bytes
    }

    /// The noise that comes of two groups of ids setting the same bits, as a share of `whole`.
    fn collisions(&self, a: f64, b: f64, whole: f64) -> Noise {
        let bits = self.dimensions.bytes as f64 * 8.0;
        let bits_per_id = f64::from(self.dimensions.bits_per_id);
        let fill = |members: f64| (members * bits_per_id / bits).exp_m1();
        // An id's bits share one block, so they collide together more often than apart.
        let crowding = 1.0 + bits_per_id * (bits_per_id - 1.0) / 512.0;
        Noise::of_rare_events(bits * fill(a) * fill(b) * crowding, 1.0 / (bits_per_id * whole))
    }

    /// Past its capacity a filter has several stages, and then cannot count unions or overlaps.
    fn unless_overfull(&self, members: f64, noise: Noise) -> Noise {
        if members > self.capacity + 0.5 { Noise::NO_ANSWER } else { noise }
    }
}

impl Model for BloomModel {
    fn set_bytes(&self, set: &Members) -> f64 {
        let parts = self.split.parts as f64;
        let header = if self.medium == Medium::Redis { 8.0 } else { 224.0 };
        let part = |members| header + self.grown_bytes(members);
        parts * self.medium.value_of(set.count() / parts, part)
    }

    fn rate_noise(&self, Cell { cohort, active, retained, .. }: Cell) -> Noise {
        let apart = self.collisions(cohort - retained, active - retained, cohort);
        // The cohort's own count errs too, and the rate's two parts do not share all of that.
        let rate = retained / cohort;
        let own = self.collisions(retained, cohort - retained, cohort);
        let deviation = apart.deviation.hypot(own.deviation * (2.0 * rate).min(1.0));
        self.unless_overfull(active.max(cohort), Noise { deviation, ..apart })
    }

    fn count_noise(&self, members: f64) -> Noise {
        self.unless_overfull(members, self.collisions(members / 2.0, members, members))
    }

    fn false_positives(&self) -> FalsePositives {
        // A block's own rate varies by about as much as its mean, so a small filter's does too.
        let blocks = self.dimensions.bytes as f64 / 64.0;
        let unlucky = self.dimensions.rate_when_full * (1.0 + 2.5 / blocks.sqrt());
        FalsePositives {
            when_full: self.dimensions.rate_when_full,
            bound: unlucky.max(self.error_rate),
        }
    }
}
