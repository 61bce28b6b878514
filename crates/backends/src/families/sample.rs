use cohortkit_core::{Capabilities, IdMap, Ids, MemoryStore, Result, Sample, Store};
use cohortkit_durable::{Encoded, Structure};
use cohortkit_roaring::Roaring;

use super::{Family, Kind, Role, Sizes, roaring::RoaringModel, two_digit_numbers};
use crate::{
    constructors::{Constructors, Request},
    model::{Cell, Members, Model, Noise, Numbering, Setting},
};

pub const FAMILY: Family = Family {
    kind: Kind::Sample,
    name: "sample",
    about: "sample-0.1 keeps the sets of a tenth of the users, who are chosen and numbered by a \
            hash of their ids.",
    role: Role::Approximate,
    sizes: Some(Sizes {
        prefix: "",
        default: 0.1,
        compared: &[0.01, 0.1, 1.0],
        all: || two_digit_numbers(-5, 1.0),
    }),
    constructors,
    model: |rate, setting| Ok(Box::new(SampleModel::new(rate, setting))),
};

fn constructors(rate: f64) -> Result<Constructors> {
    let sample = Sample::new(rate)?;
    let capabilities = Capabilities::sampled(sample);
    let in_memory = move |_users: Option<&Ids>, _capacity| -> Result<Box<dyn Store>> {
        let ids = IdMap::new(capabilities.ids);
        Ok(Box::new(MemoryStore::with_ids(ids, || Ok(Roaring::new()))))
    };
    let encoded = move |Request { space, name, ranges, .. }: Request| {
        Encoded::<Roaring>::sampled_store(space, Structure::named(name), ranges, sample)
    };
    Ok(Constructors {
        in_memory: Some(Box::new(in_memory)),
        encoded: Some(Box::new(encoded)),
        ..Constructors::none(capabilities)
    })
}

/// Roaring sets of the sampled users. Each user is in the sample independently, at the same rate.
struct SampleModel {
    rate: f64,
    sets: RoaringModel,
}

impl SampleModel {
    fn new(rate: f64, setting: &Setting) -> Self {
        let numbering = Numbering::sampled(setting, rate);
        Self { rate, sets: RoaringModel { medium: setting.medium, numbering } }
    }
}

impl Model for SampleModel {
    fn dictionary_bytes(&self) -> f64 {
        self.sets.dictionary_bytes()
    }

    fn set_bytes(&self, set: &Members) -> f64 {
        self.sets.set_bytes(set)
    }

    fn rate_noise(&self, cell: Cell) -> Noise {
        Noise::of_sampled_rate(cell, self.rate, self.rate)
    }

    fn count_noise(&self, members: f64) -> Noise {
        Noise::of_sampled_count(members, self.rate)
    }
}
