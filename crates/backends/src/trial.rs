//! A durable store that is made only to see how large it is.

use std::sync::Arc;

use cohortkit_core::Result;
use cohortkit_durable::DurableStore;
use cohortkit_embedded::File;
use cohortkit_redis::Counting;

use crate::{Backend, constructors::Request};

impl Backend {
    /// Makes a durable store of this backend, has `fill` write to it, and gives its bytes. `fill` is
    /// given a function that opens the store, so that it can act as several commands in turn.
    ///
    /// The store is on the backend's server if it has one, and is deleted when the next is opened.
    /// Otherwise it is a file with no name, so that not even a killed process leaves ids behind.
    pub fn durable_bytes(
        &self,
        capacity: u64,
        fill: impl FnOnce(&dyn Fn() -> Result<DurableStore>) -> Result<()>,
    ) -> Result<u64> {
        let name = self.structure();
        if let Some(server) = self.server() {
            let redis = server.empty(Counting::Fetch)?;
            fill(&|| self.constructors.on_redis(&redis, name, capacity))?;
            return server.bytes("");
        }
        File::temporary_bytes(|file: Arc<File>| {
            fill(&|| {
                let request = Request { space: file.clone(), name, ranges: File::RANGES, capacity };
                self.constructors.encoded(request)
            })
        })
    }
}
