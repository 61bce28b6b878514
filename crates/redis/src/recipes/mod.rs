//! The plain ways of keeping cohorts in Redis, as baselines to measure our own layouts against.

mod query;
mod store;

use cohortkit_core::{Capabilities, IdSpace, Operation, Result, Store};

use crate::{Redis, client::Command};

/// A way of keeping each set in one plain key, which holds users' own ids.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Recipe {
    /// `SADD` of each id's text.
    Set,
    /// `SETBIT` at each id, which must be an integer below 2^32.
    Bitmap,
    /// `PFADD` of each id's text.
    HyperLogLog,
}

/// What a plain set and a plain bitmap can do.
const EXACT_OPERATIONS: &[Operation] =
    &[Operation::Intersection, Operation::Difference, Operation::Membership, Operation::TestAndAdd];

impl Recipe {
    /// The commands that a program needs to follow this recipe, each after its purpose.
    pub fn commands(self) -> &'static [(&'static str, &'static str)] {
        match self {
            Self::Set => &[
                ("Record a user", "SADD active:PERIOD ID"),
                ("Count a period", "SCARD active:PERIOD"),
                ("Count a cohort's retained users", "SINTERCARD 2 signup:COHORT active:PERIOD"),
                ("Count a window", "SUNIONSTORE tmp active:FIRST ... active:LAST; DEL tmp"),
                ("Detect a new user (the reply is 1)", "SADD seen ID"),
            ],
            Self::Bitmap => &[
                ("Record a user", "SETBIT active:PERIOD ID 1"),
                ("Count a period", "BITCOUNT active:PERIOD"),
                (
                    "Count a cohort's retained users",
                    "BITOP AND tmp signup:COHORT active:PERIOD; BITCOUNT tmp; DEL tmp",
                ),
                (
                    "Count a window",
                    "BITOP OR tmp active:FIRST ... active:LAST; BITCOUNT tmp; DEL tmp",
                ),
                ("Detect a new user (the reply is 0)", "SETBIT seen ID 1"),
            ],
            Self::HyperLogLog => &[
                ("Record a user", "PFADD active:PERIOD ID"),
                ("Count a period", "PFCOUNT active:PERIOD"),
                (
                    "Count a cohort's retained users (the first two replies less the third)",
                    "PFCOUNT signup:COHORT; PFCOUNT active:PERIOD; PFCOUNT signup:COHORT active:PERIOD",
                ),
                (
                    "Count a window",
                    "PFMERGE tmp active:FIRST ... active:LAST; PFCOUNT tmp; DEL tmp",
                ),
            ],
        }
    }

    /// What a store of this recipe can do.
    pub fn capabilities(self) -> Capabilities {
        let exact = |backend, ids| Capabilities {
            operations: EXACT_OPERATIONS,
            limitation: "the recipe has no command for it",
            ..Capabilities::exact(backend, ids)
        };
        match self {
            Self::Set => exact("plain-set", IdSpace::Any),
            Self::Bitmap => exact("plain-bitmap", IdSpace::Dense),
            Self::HyperLogLog => Capabilities::sketch(
                "plain-hll",
                &[],
                "it keeps a summary of the ids' hashes, not the ids",
            ),
        }
    }

    /// The command that stores the union of two keys. The destination may be one of them.
    fn union(self, destination: &str, a: &str, b: &str) -> Command {
        match self {
            Self::Set => Command::new("SUNIONSTORE", destination.into()).args([a, b]),
            Self::Bitmap => Command::new("BITOP OR", destination.into()).args([a, b]),
            Self::HyperLogLog => {
                // PFMERGE always includes the destination, so it need not be read twice.
                let sources = [a, b].into_iter().filter(|&source| source != destination);
                Command::new("PFMERGE", destination.into()).args(sources)
            }
        }
    }
}

impl Redis {
    /// A new, empty store that follows a recipe, in a namespace from [`Scratch::empty`](crate::Scratch::empty).
    ///
    /// The store is for measuring and cannot be reopened: only this process knows which key holds
    /// which set. All its keys have one hash tag, so a cluster keeps them on one node.
    ///
    /// Fails outside a scratch namespace, where nothing would delete the keys.
    pub fn recipe(&self, recipe: Recipe) -> Result<Box<dyn Store>> {
        self.require_scratch()?;
        Ok(Box::new(store::RecipeStore::new(self.clone(), recipe)))
    }
}
