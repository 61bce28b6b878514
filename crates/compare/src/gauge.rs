//! Memory and traffic, wherever a backend keeps its sets.

use std::time::Duration;

use cohortkit_backends::Scratch;
use cohortkit_core::Result;

use crate::{Backend, Traffic, meter::Mark, timing::timed};

/// What a store has taken since a moment.
#[derive(Clone, Copy)]
pub struct Gauge<'a> {
    pub heap: Mark,
    server: Option<(&'a Scratch, cohortkit_backends::Traffic)>,
}

impl<'a> Gauge<'a> {
    pub fn start(backend: &'a Backend) -> Self {
        Self {
            heap: Mark::now(),
            server: backend.server().map(|server| (server, server.traffic())),
        }
    }

    /// On a server, all the store's bytes whose keys start with `path`. Otherwise the heap's growth.
    pub fn bytes(&self, path: &str) -> Result<u64> {
        self.server.map_or(Ok(self.heap.bytes_since()), |(server, _)| server.bytes(path))
    }

    pub fn traffic(&self) -> Option<Traffic> {
        self.server.map(|(server, before)| {
            let now = server.traffic();
            Traffic {
                commands: now.commands - before.commands,
                round_trips: now.round_trips - before.round_trips,
                bytes: now.bytes - before.bytes,
            }
        })
    }
}

/// Times a query, and gives its traffic with its answer.
pub fn gauged<T>(
    backend: &Backend,
    query: impl FnOnce() -> Result<T>,
) -> Result<((T, Option<Traffic>), Duration)> {
    let gauge = Gauge::start(backend);
    timed(query).map(|(answer, time)| ((answer, gauge.traffic()), time))
}
