//! Every cohort's decoder, and the portable Roaring ones: bytes are refused, or give a usable set.
#![no_main]

use arbitrary::Arbitrary;
use cohortkit_core::Cohort;
use cohortkit_fuzz::{Backend, Batch, Check};
use cohortkit_roaring::Roaring;
use xxhash_rust::xxh3::xxh3_64;

/// A valid encoding, and the damage to do to it.
#[derive(Debug, Arbitrary)]
struct Input<'a> {
    batch: Batch,
    is_compact: bool,
    /// Positions, and the bytes to put there.
    changes: Vec<(u16, u8)>,
    keep: Option<u16>,
    tail: &'a [u8],
}

impl Input<'_> {
    fn filled<C: Cohort>(&self, mut cohort: C) -> C {
        cohort.insert_many(&self.batch.ids());
        if self.is_compact {
            cohort.compact();
        }
        cohort
    }

    fn damaged(&self, valid: &[u8]) -> Vec<u8> {
        let mut bytes = valid.to_vec();
        self.changes.iter().for_each(|&(at, byte)| bytes[usize::from(at) % valid.len()] = byte);
        bytes.truncate(self.keep.map_or(usize::MAX, usize::from));
        [&bytes, self.tail].concat()
    }
}

impl Check for &Input<'_> {
    /// Small enough to grow a second stage.
    const BLOOM_CAPACITY: u64 = 2000;

    fn run<C: Cohort>(self, empty: C) {
        let valid = self.filled(empty);
        let encoded = valid.encode();
        // With the checksum made good, the backend's own validation is all that stands.
        let mut bytes = self.damaged(&encoded[..encoded.len() - 8]);
        bytes.extend(xxh3_64(&bytes).to_le_bytes());
        if let Ok(decoded) = C::decode(&bytes) {
            cohortkit_testkit::check_usable(decoded, &valid, &self.batch.ids());
        }
    }
}

libfuzzer_sys::fuzz_target!(|input: (Option<Backend>, Input<'_>)| match input {
    (Some(backend), input) => backend.check(&input),
    (None, input) => {
        let valid = input.filled(Roaring::new());
        let narrow = valid
            .to_portable32()
            .and_then(|bytes| Roaring::from_portable32(&input.damaged(&bytes)));
        let wide = Roaring::from_portable64(&input.damaged(&valid.to_portable64()));
        for decoded in [narrow, wide].into_iter().flatten() {
            cohortkit_testkit::check_usable(decoded, &valid, &input.batch.ids());
        }
    }
});
