use cohortkit_core::IdSpace;
use cohortkit_roaring::Roaring;

use super::{Family, Kind, Role};
use crate::{
    constructors::{Constructors, REDIS_CHUNK},
    model::{Block, ENVELOPE, FILE_CHUNK, Medium, Members, Model, Numbering, chance_of_any},
};

pub const FAMILY: Family = Family {
    kind: Kind::Roaring,
    name: "roaring",
    about: "roaring is a compressed bitmap, and exact.",
    role: Role::Exact(2),
    sizes: None,
    constructors: |_| Ok(Constructors::of_cohort(|_| Ok(Roaring::new()))),
    model: |_, setting| {
        let numbering = Numbering::new(setting, IdSpace::Dense);
        Ok(Box::new(RoaringModel { medium: setting.medium, numbering }))
    },
};

/// The ids that one container spans.
const CONTAINER_IDS: u64 = 65_536;

pub struct RoaringModel {
    pub medium: Medium,
    pub numbering: Numbering,
}

/// A container is an array, a list of runs or plain bits, whichever is smallest.
fn container_bytes(members: f64, runs: f64) -> f64 {
    (2.0 * members).min(4.0 * runs).min(8192.0)
}

impl RoaringModel {
    /// A chunk of a durable store, with its members spread evenly over its containers.
    fn chunk_bytes(&self, chunk: Block) -> f64 {
        self.medium.value_of(chunk.members, |members| {
            let containers = (chunk.ids / CONTAINER_IDS as f64).ceil();
            let runs = chunk.runs * members / chunk.members;
            let content = containers * container_bytes(members / containers, runs / containers);
            ENVELOPE + 12.0 + 8.0 * containers.min(members) + content
        })
    }
}

impl Model for RoaringModel {
    fn dictionary_bytes(&self) -> f64 {
        self.numbering.dictionary_bytes
    }

    fn set_bytes(&self, set: &Members) -> f64 {
        let chunk_ids = match self.medium {
            Medium::File => FILE_CHUNK,
            Medium::Redis => REDIS_CHUNK,
            Medium::Heap => {
                let containers = self.numbering.sum_over_blocks(set, CONTAINER_IDS, |block| {
                    chance_of_any(block.members) * 40.0 + container_bytes(block.members, block.runs)
                });
                let members = set.count() * self.numbering.share_kept;
                return self.medium.value_of(members, |_| 320.0) + containers;
            }
        };
        self.numbering.sum_over_blocks(set, chunk_ids, |chunk| self.chunk_bytes(chunk))
    }
}
