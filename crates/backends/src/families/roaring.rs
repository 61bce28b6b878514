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
fn container_bytes(block: Block) -> f64 {
    (2.0 * block.members).min(4.0 * block.runs).min(8192.0)
}

/// What a chunk's containers would take, were its members spread evenly over them.
fn evenly_spread_bytes(chunk: Block) -> f64 {
    let containers = (chunk.ids / CONTAINER_IDS as f64).ceil().max(1.0);
    let each =
        Block { members: chunk.members / containers, runs: chunk.runs / containers, ..chunk };
    containers * container_bytes(each)
}

impl Model for RoaringModel {
    fn dictionary_bytes(&self) -> f64 {
        self.numbering.dictionary_bytes
    }

    fn set_bytes(&self, set: &Members) -> f64 {
        let Self { medium, numbering } = self;
        let content = numbering.sum_over_blocks(set, CONTAINER_IDS, container_bytes);
        let is_used = |block: Block| chance_of_any(block.members);
        let containers = numbering.sum_over_blocks(set, CONTAINER_IDS, is_used);
        let chunk_ids = match medium {
            Medium::File => FILE_CHUNK,
            Medium::Redis => REDIS_CHUNK,
            Medium::Heap => {
                // Roaring's own fields are a little larger than the other cohorts'. A sample keeps
                // an empty set where none of the members is sampled.
                let header = medium.value_of(set.count(), |_| 36.0);
                return header + 32.0 * containers + content;
            }
        };
        // Each chunk gets its share of the containers and of their headers.
        let evenly_spread = numbering.sum_over_blocks(set, chunk_ids, evenly_spread_bytes);
        numbering.sum_over_blocks(set, chunk_ids, |chunk| {
            medium.value_of(chunk.members, |members| {
                let share = evenly_spread_bytes(chunk) / evenly_spread * members / chunk.members;
                ENVELOPE + 12.0 + share * (8.0 * containers + content)
            })
        })
    }
}
