//! Runs the four operations on one backend.

use std::time::Duration;

use cohortkit_analytics::active_users;
use cohortkit_core::{Error, Key, Operation, Result, Store};

use crate::{
    Backend, BackendResult, ErrorSummary, Latency, Measurement, Operations, Outcome, accuracy,
    dataset::{Batch, Dataset},
    gauge::{Gauge, gauged},
    timing::{self, repeat, timed},
    units,
};

pub struct Trial<'a> {
    pub backend: &'a Backend,
    pub data: &'a Dataset<'a>,
    /// The bytes past which the backend is skipped.
    pub memory_limit: u64,
}

/// A store being filled, with the time and memory that it has taken.
struct Filling<'a> {
    store: Box<dyn Store>,
    gauge: Gauge<'a>,
    mapping: Duration,
    writing: Duration,
}

impl Trial<'_> {
    pub fn run(&self) -> Result<BackendResult> {
        let dictionary_bytes = self.dictionary_bytes();
        let has_dictionary = dictionary_bytes.as_ref().is_ok_and(|&bytes| bytes > 0);
        let first_seen = outcome(self.first_seen(has_dictionary))?;
        let (insert, retention, active) = match self.insert(has_dictionary) {
            Ok((store, insert, active_bytes)) => {
                let retention = outcome(self.retention(&*store, insert.bytes, active_bytes))?;
                let active = outcome(self.active(&*store, insert.bytes, active_bytes))?;
                (Outcome::Ok(insert), retention, active)
            }
            Err(error) => {
                let failed = outcome(Err(error))?;
                (failed.clone(), failed.clone(), failed)
            }
        };
        let (capabilities, (status, reason)) = (self.backend.capabilities(), insert.status());
        Ok(BackendResult {
            name: self.backend.name().into(),
            family: capabilities.backend.into(),
            exact: capabilities.exact,
            status: status.into(),
            reason: reason.map(Into::into),
            bytes: insert.ok().map(|insert| insert.bytes),
            dictionary_bytes: insert.ok().and(dictionary_bytes.ok()),
            operations: Operations { insert, retention, active, first_seen },
        })
    }

    fn dictionary_bytes(&self) -> Result<u64> {
        let mut store = self.backend.open(self.data.activity.users())?;
        let gauge = Gauge::start(self.backend);
        store.resolve(self.data.activity.users())?;
        store.compact()?;
        gauge.bytes("ids:")
    }

    /// The full store, its insertion, and the bytes that it had before the cohorts were added.
    fn insert(&self, has_dictionary: bool) -> Result<(Box<dyn Store>, Measurement, u64)> {
        let (store, active_bytes, measured) =
            self.repeat_filling(has_dictionary, |mut filling| {
                self.insert_sets(&mut filling, &self.data.active_sets)?;
                let active_bytes = filling.compact()?;
                self.insert_sets(&mut filling, &self.data.cohort_sets)?;
                self.data.record(&mut *filling.store)?;
                Ok((filling, active_bytes))
            })?;
        Ok((store, measured, active_bytes))
    }

    fn insert_sets(&self, filling: &mut Filling, batches: &[Batch]) -> Result<()> {
        batches.iter().try_for_each(|batch| {
            self.write(filling, batch, |store, ids| store.insert(&batch.key, ids))
        })
    }

    fn retention(&self, store: &dyn Store, bytes: u64, active_bytes: u64) -> Result<Measurement> {
        let cells =
            self.data.judged_cells().map(|(_, offsets)| offsets.len() as u64 + 2).sum::<u64>();
        // The answer, and for a sketch, a working copy of each cohort.
        let working = if self.backend.capabilities().exact {
            cells * 8
        } else {
            cells * 24 + bytes.saturating_sub(active_bytes)
        };
        self.check_memory("its sets and the matrix", bytes + working)?;
        let ((answer, traffic), latency) =
            repeat(|| gauged(self.backend, || self.data.retention(store)))?;
        let (error, error_map) = accuracy::of_retention(self.data, &answer);
        let wrong =
            self.if_exact(|| accuracy::wrong(accuracy::retention_counts(self.data, &answer)));
        Ok(Measurement { traffic, wrong, error, error_map, ..measurement(bytes, latency) })
    }

    fn active(&self, store: &dyn Store, store_bytes: u64, bytes: u64) -> Result<Measurement> {
        // The query holds a union for each period of the window, and a union can be as large as
        // that many sets, or for a hash set, 21 bytes for each user.
        let (timeline, window) = (self.data.activity.timeline(), self.data.window as u64);
        let largest = self.data.active.iter().max().map_or(0, |users| users * 21);
        let union = (bytes / self.data.periods() as u64 * window).min(largest);
        self.check_memory(
            "its sets and the windows' unions",
            store_bytes + union * (window / 2 + 1),
        )?;
        let ((answer, traffic), latency) =
            repeat(|| gauged(self.backend, || active_users(store, timeline, self.data.window)))?;
        let wrong = self.if_exact(|| accuracy::wrong(accuracy::active_counts(self.data, &answer)));
        Ok(Measurement {
            traffic,
            wrong,
            error: accuracy::of_active(self.data, &answer),
            ..measurement(bytes, latency)
        })
    }

    fn first_seen(&self, has_dictionary: bool) -> Result<Measurement> {
        self.backend.capabilities().require(Operation::TestAndAdd)?;
        let (_, mistakes, measured) = self.repeat_filling(has_dictionary, |mut filling| {
            let mut mistakes = 0;
            for batch in &self.data.active_sets {
                mistakes += batch.mistakes(&self.write(&mut filling, batch, |store, ids| {
                    store.test_and_add(&Key::Seen, ids)
                })?);
            }
            Ok((filling, mistakes))
        })?;
        // No conforming backend calls an old user new, so these are new users called old.
        let share = mistakes as f64 / self.data.activity.users().len() as f64;
        Ok(Measurement {
            wrong: self.if_exact(|| mistakes),
            error: Some(ErrorSummary { mean: share, max: share, coverage: None }),
            ..measured
        })
    }

    /// Times `fill` on a new store each time, and keeps the last.
    fn repeat_filling<T>(
        &self,
        has_dictionary: bool,
        fill: impl Fn(Filling) -> Result<(Filling, T)>,
    ) -> Result<(Box<dyn Store>, T, Measurement)> {
        let mut mapping_times = Vec::new();
        let ((store, result, bytes, traffic), latency) = repeat(|| {
            let store = self.backend.open(self.data.activity.users())?;
            let (mapping, writing) = Default::default();
            let (mut filling, result) =
                fill(Filling { store, gauge: Gauge::start(self.backend), mapping, writing })?;
            let bytes = filling.compact()?;
            mapping_times.push(filling.mapping);
            Ok((
                (filling.store, result, bytes, filling.gauge.traffic()),
                filling.mapping + filling.writing,
            ))
        })?;
        let dictionary_ns = has_dictionary.then(|| timing::latency(mapping_times).median_ns);
        Ok((store, result, Measurement { dictionary_ns, traffic, ..measurement(bytes, latency) }))
    }

    /// Maps a batch of users and writes it, timing those two steps alone.
    fn write<T>(
        &self,
        filling: &mut Filling,
        batch: &Batch,
        write: impl FnOnce(&mut dyn Store, &[u64]) -> Result<T>,
    ) -> Result<T> {
        // A copy is in the cache, as a batch that had just been parsed would be.
        let users = batch.users.clone();
        let (ids, mapping) = timed(|| filling.store.resolve(&users))?;
        let (result, writing) = timed(|| write(&mut *filling.store, &ids))?;
        filling.mapping += mapping;
        filling.writing += writing;
        drop((users, ids));
        self.check_memory("its sets", filling.gauge.heap.bytes_since())?;
        Ok(result)
    }

    fn if_exact(&self, wrong: impl FnOnce() -> u64) -> Option<u64> {
        self.backend.capabilities().exact.then(wrong)
    }

    fn check_memory(&self, what: &str, bytes: u64) -> Result<()> {
        if bytes <= self.memory_limit {
            return Ok(());
        }
        Err(Error::TooLarge(format!(
            "{what} would pass the memory limit of {}",
            units::bytes(self.memory_limit)
        )))
    }
}

impl Filling<'_> {
    /// The bytes that the store holds in its smallest form.
    fn compact(&mut self) -> Result<u64> {
        self.writing += timed(|| self.store.commit().and_then(|()| self.store.compact()))?.1;
        self.gauge.bytes("")
    }
}

fn measurement(bytes: u64, latency: Latency) -> Measurement {
    Measurement {
        bytes,
        latency,
        dictionary_ns: None,
        instructions: None,
        traffic: None,
        wrong: None,
        error: None,
        error_map: None,
    }
}

/// What a backend cannot do is a result. Any other failure ends the comparison.
fn outcome(measured: Result<Measurement>) -> Result<Outcome> {
    match measured {
        Ok(measurement) => Ok(Outcome::Ok(measurement)),
        Err(error @ Error::Unsupported { .. }) => {
            Ok(Outcome::Unsupported { reason: error.to_string() })
        }
        Err(Error::TooLarge(reason)) => Ok(Outcome::Skipped { reason }),
        Err(error) => Err(error),
    }
}
