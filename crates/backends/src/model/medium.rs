//! What it costs to keep a value on the heap, in a file or on Redis.

use cohortkit_embedded::File;

/// Where a store's sets are.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Medium {
    /// In a process, counted at the allocator.
    Heap,
    /// In an embedded store's file.
    File,
    /// In a Redis server's memory.
    Redis,
}

/// The header, the count and the checksum of an encoded cohort.
pub const ENVELOPE: f64 = 28.0;

/// The ids in a chunk of an exact set in a file.
pub const FILE_CHUNK: u64 = File::CHUNK_IDS;

/// A set's key and header in a memory store's table, which is about two thirds full.
const HEAP_ENTRY: f64 = 135.0;

/// A key's name, its object and its entry in the server's table: between Redis 7's and Redis 8's.
const REDIS_KEY: f64 = 84.0;

/// A value's name and offsets in a page of a file, and the size of the smallest page.
const FILE_ENTRY: f64 = 44.0;
const FILE_PAGE: f64 = 4096.0;

/// The chance that there are any of something that comes at random, when this many are expected.
pub fn chance_of_any(expected: f64) -> f64 {
    -(-expected).exp_m1()
}

impl Medium {
    /// The bytes that a value of this length takes, with its key.
    pub fn value(self, length: f64) -> f64 {
        match self {
            Self::Heap => HEAP_ENTRY + length,
            Self::File => page_share(FILE_ENTRY + length),
            // A string has a header and a terminator.
            Self::Redis => REDIS_KEY + jemalloc_size(length + 6.0),
        }
    }

    /// The expected bytes of a value that is stored only if it has members. `length` is given the
    /// members that it has when it has any.
    pub(crate) fn value_of(self, members: f64, length: impl FnOnce(f64) -> f64) -> f64 {
        let chance = chance_of_any(members);
        if chance > 0.0 { chance * self.value(length(members / chance)) } else { 0.0 }
    }

    /// The bytes of a store with no users: its header, and a file's own bookkeeping.
    pub fn empty_store(self) -> f64 {
        match self {
            Self::Heap => 0.0,
            Self::File => 12.0 * FILE_PAGE,
            Self::Redis => self.value(750.0),
        }
    }
}

/// What jemalloc, Redis's allocator, gives for a request: there are four sizes to each doubling.
pub fn jemalloc_size(bytes: f64) -> f64 {
    let step = (bytes.log2().floor().exp2() / 4.0).max(8.0);
    (bytes / step).ceil() * step
}

/// An entry's share of a file. Small entries share a page, and a large one gets a power of two.
fn page_share(bytes: f64) -> f64 {
    if bytes > FILE_PAGE / 2.0 {
        return bytes.log2().ceil().exp2();
    }
    // On average, half an entry's room is left over at the end of a page.
    bytes * FILE_PAGE / (FILE_PAGE - bytes / 2.0)
}
