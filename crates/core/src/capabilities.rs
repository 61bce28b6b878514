use std::fmt;

use crate::{Error, Result, Sample};

/// Something that only some structures can do. Every backend inserts, counts, unions and
/// counts overlaps.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Operation {
    /// Building the set of common members.
    Intersection,
    /// Building the set of members that another set lacks.
    Difference,
    /// Saying whether an id is a member.
    Membership,
    /// Adding an id and saying whether it was new.
    TestAndAdd,
    /// Taking an id out.
    Removal,
    /// Listing the members.
    Enumeration,
}

impl Operation {
    /// Every operation.
    pub const ALL: &[Self] = &[
        Self::Intersection,
        Self::Difference,
        Self::Membership,
        Self::TestAndAdd,
        Self::Removal,
        Self::Enumeration,
    ];
}

impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Intersection => "intersection",
            Self::Difference => "difference",
            Self::Membership => "membership tests",
            Self::TestAndAdd => "test-and-add",
            Self::Removal => "removal",
            Self::Enumeration => "listing members",
        })
    }
}

/// The 64-bit ids that suit a structure, which decides how users' own ids are mapped.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum IdSpace {
    /// Any distinct integers. Text needs the dictionary.
    Any,
    /// Distinct integers that lie close together. Text and scattered integers need the dictionary.
    Dense,
    /// Hashes will do, so nothing needs the dictionary.
    Hashed,
    /// The users of a sample, numbered by a dictionary of their hashes. All others are left out.
    Sampled(Sample),
}

/// What a backend can do. The conformance suite tests each claim, and each refusal.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Capabilities {
    /// The backend's name, which also marks its encoded cohorts.
    pub backend: &'static str,
    /// Whether every answer is exact.
    pub exact: bool,
    /// The ids that suit it.
    pub ids: IdSpace,
    /// The optional operations that it has.
    pub operations: &'static [Operation],
    /// Why it lacks the others.
    pub limitation: &'static str,
}

impl Capabilities {
    /// An exact set, with every operation.
    pub const fn exact(backend: &'static str, ids: IdSpace) -> Self {
        let limitation = "it is not implemented";
        Self { backend, exact: true, ids, operations: Operation::ALL, limitation }
    }

    /// A sketch of hashed ids, with only these operations.
    pub const fn sketch(
        backend: &'static str,
        operations: &'static [Operation],
        limitation: &'static str,
    ) -> Self {
        Self { backend, exact: false, ids: IdSpace::Hashed, operations, limitation }
    }

    /// Exact sets of the users in a sample, whose counts are scaled up to estimates.
    pub fn sampled(sample: Sample) -> Self {
        use Operation::{Difference, Intersection, Membership, Removal, TestAndAdd};
        let (operations, limitation): (&[Operation], _) = if sample.keeps_everyone() {
            (
                &[Intersection, Difference, Removal, Membership, TestAndAdd],
                "it keeps hashes of the ids, and not the ids themselves",
            )
        } else {
            (
                &[Intersection, Difference, Removal],
                "it keeps hashes of only some users' ids, and knows nothing of the other users \
                 (sample-1 keeps a hash for everyone)",
            )
        };
        let ids = IdSpace::Sampled(sample);
        Self { backend: "sample", exact: false, ids, operations, limitation }
    }

    /// The sample of users that it keeps, if it is a backend of that kind.
    #[inline]
    pub fn sample(&self) -> Option<Sample> {
        if let IdSpace::Sampled(sample) = self.ids { Some(sample) } else { None }
    }

    /// Whether its sets hold individual users, so that a store can tell who is new. Exact backends
    /// and samples do, and sketches do not.
    pub fn knows_users(&self) -> bool {
        self.exact || self.sample().is_some()
    }

    /// Whether the backend has this operation.
    pub fn supports(&self, operation: Operation) -> bool {
        self.operations.contains(&operation)
    }

    /// Fails with [`Error::Unsupported`] unless the backend has this operation.
    pub fn require(&self, operation: Operation) -> Result<()> {
        if self.supports(operation) { Ok(()) } else { self.refuse(operation) }
    }

    /// Fails unless every answer is exact. `purpose` names what needs that, as in "a sample".
    pub fn require_exact(&self, purpose: &str) -> Result<()> {
        if self.exact {
            return Ok(());
        }
        Err(Error::Invalid(format!(
            "{purpose} needs exact sets, such as Roaring, and {} is a sketch",
            self.backend
        )))
    }

    /// The error for an operation that the backend lacks.
    pub fn refuse<T>(&self, operation: Operation) -> Result<T> {
        Err(Error::Unsupported { backend: self.backend, operation, reason: self.limitation })
    }
}
