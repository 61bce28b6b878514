//! What to expect of a structure, with no data: the bytes of a set, and the error of a figure.
//!
//! Each model follows its structure's layout and its estimator's theory. A family's own is in its
//! row of the table, and what they share is here.

mod medium;
mod noise;
mod numbering;

pub(crate) use medium::{ENVELOPE, FILE_CHUNK, chance_of_any};
pub use medium::{Medium, jemalloc_size};
pub use noise::Noise;
pub(crate) use numbering::{Block, Numbering};
pub use numbering::{IdShape, Integers};

/// One structure at one size, in one [`Setting`]. The provided methods suit an exact structure.
pub trait Model {
    /// The bytes of one set, with its key.
    fn set_bytes(&self, set: &Members) -> f64;

    /// The bytes of the dictionary that numbers the users, if it needs one.
    fn dictionary_bytes(&self) -> f64 {
        0.0
    }

    /// The error of a retention rate, in points.
    fn rate_noise(&self, _cell: Cell) -> Noise {
        Noise::NONE
    }

    /// The error of a set's count, relative to the count.
    fn count_noise(&self, _members: f64) -> Noise {
        Noise::NONE
    }

    /// The share of new users that test-and-add calls old.
    fn false_positives(&self) -> FalsePositives {
        FalsePositives { when_full: 0.0, bound: 0.0 }
    }
}

/// The store that a model is of.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Setting {
    /// Where its sets are.
    pub medium: Medium,
    /// Whether Redis does the counting, with only the commands that it has.
    pub counts_on_server: bool,
    /// Whether it is fed by a stream, and so fits its ids to the first few users that it meets.
    pub is_streamed: bool,
    /// Its distinct users.
    pub users: f64,
    /// The users that a Bloom filter is sized for.
    pub capacity: u64,
    /// What their ids are like.
    pub ids: IdShape,
}

/// The expected members of a set, by when they joined.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Members(pub Vec<Group>);

/// Users who joined together. A set lists them from the earliest to join, and may stop early.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Group {
    /// How many there are.
    pub users: f64,
    /// The share of them that is in the set.
    pub share: f64,
}

impl Members {
    /// How many there are in all.
    pub fn count(&self) -> f64 {
        self.0.iter().map(|group| group.users * group.share).sum()
    }
}

/// The sizes of the sets behind one cell of a retention matrix.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Cell {
    /// The cohort's members, or those of them in one segment.
    pub cohort: f64,
    /// The larger of the two sets whose intersection gives those members. With no segment, it is
    /// the cohort itself.
    pub cut_from: f64,
    /// Everyone who was active at the offset.
    pub active: f64,
    /// The members who were.
    pub retained: f64,
}

/// How often a full filter calls a new user old.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct FalsePositives {
    /// The expected share.
    pub when_full: f64,
    /// The share that at least 95% of hashings stay under, however far the filter grows.
    pub bound: f64,
}
