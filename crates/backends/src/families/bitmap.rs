use cohortkit_bitmap::Bitmap;
use cohortkit_core::IdSpace;
use cohortkit_redis::BITMAP_CHUNK;

use super::{Family, Kind, Role};
use crate::{
    constructors::Constructors,
    model::{
        Block, ENVELOPE, FILE_CHUNK, Medium, Members, Model, Numbering, Setting, chance_of_any,
    },
};

pub const FAMILY: Family = Family {
    kind: Kind::Bitmap,
    name: "bitmap",
    about: "bitmap has a bit for each id, and is exact.",
    role: Role::Exact(1),
    sizes: None,
    constructors: |_| {
        Ok(Constructors {
            native: Some(Box::new(|redis, _| redis.bitmaps())),
            counts_on_server: true,
            ..Constructors::of_cohort(|_| Ok(Bitmap::new()))
        })
    },
    model: |_, setting| Ok(Box::new(BitmapModel::new(setting))),
};

/// The ids in a block, which a bitmap allocates whole once it has a member.
const BLOCK_IDS: u64 = 16_384;
const BLOCK_BYTES: f64 = 2048.0;

struct BitmapModel {
    medium: Medium,
    numbering: Numbering,
}

impl BitmapModel {
    fn new(setting: &Setting) -> Self {
        Self { medium: setting.medium, numbering: Numbering::new(setting, IdSpace::Dense) }
    }
}

impl Model for BitmapModel {
    fn dictionary_bytes(&self) -> f64 {
        self.numbering.dictionary_bytes
    }

    fn set_bytes(&self, set: &Members) -> f64 {
        let medium = self.medium;
        match medium {
            Medium::Heap => {
                let is_used = |block: Block| chance_of_any(block.members);
                let blocks = self.numbering.sum_over_blocks(set, BLOCK_IDS, is_used);
                medium.value_of(set.count(), |_| 0.0) + blocks * (BLOCK_BYTES + 24.0)
            }
            Medium::File => self.numbering.sum_over_blocks(set, FILE_CHUNK, |chunk| {
                medium.value_of(chunk.members, |members| {
                    let blocks = (chunk.ids / BLOCK_IDS as f64).ceil();
                    let used = blocks * chance_of_any(members / blocks);
                    ENVELOPE + used.max(1.0) * (BLOCK_BYTES + 8.0)
                })
            }),
            Medium::Redis => self.numbering.sum_over_blocks(set, BITMAP_CHUNK, |chunk| {
                medium.value_of(chunk.members, |_| BITMAP_CHUNK as f64 / 8.0)
            }),
        }
    }
}
