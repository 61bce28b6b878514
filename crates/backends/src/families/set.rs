use cohortkit_core::IdSpace;
use cohortkit_redis::SET_CHUNK;
use cohortkit_set::IdSet;

use super::{Family, Kind, Role};
use crate::{
    constructors::Constructors,
    model::{ENVELOPE, FILE_CHUNK, Medium, Members, Model, Numbering, Setting},
};

pub const FAMILY: Family = Family {
    kind: Kind::Set,
    name: "set",
    about: "set is a hash set, and exact.",
    role: Role::Exact(3),
    sizes: None,
    constructors: |_| {
        Ok(Constructors {
            native: Some(Box::new(|redis, _| redis.sets())),
            counts_on_server: true,
            ..Constructors::of_cohort(|_| Ok(IdSet::new()))
        })
    },
    model: |_, setting| Ok(Box::new(SetModel::new(setting))),
};

struct SetModel {
    medium: Medium,
    numbering: Numbering,
}

impl SetModel {
    fn new(setting: &Setting) -> Self {
        // A durable store cuts sets into ranges of ids, so there every structure gets dense ones.
        let space = if setting.medium == Medium::Heap { IdSpace::Any } else { IdSpace::Dense };
        Self { medium: setting.medium, numbering: Numbering::new(setting, space) }
    }
}

impl Model for SetModel {
    fn dictionary_bytes(&self) -> f64 {
        self.numbering.dictionary_bytes
    }

    fn set_bytes(&self, set: &Members) -> f64 {
        let medium = self.medium;
        match medium {
            Medium::Heap => {
                // A power of two of buckets, at most seven eighths full. Each is an id and a
                // control byte.
                medium.value_of(set.count(), |members| {
                    let buckets = (members * 8.0 / 7.0).max(4.0).log2().ceil().exp2();
                    9.0 * buckets + 16.0
                })
            }
            Medium::File => self.numbering.sum_over_blocks(set, FILE_CHUNK, |chunk| {
                medium.value_of(chunk.members, |members| ENVELOPE + 8.0 * members)
            }),
            // Redis keeps a small set of small integers in two bytes each.
            Medium::Redis => self.numbering.sum_over_blocks(set, SET_CHUNK, |chunk| {
                medium.value_of(chunk.members, |members| 10.0 + 2.0 * members)
            }),
        }
    }
}
