//! Runs the four operations on one backend.

use std::time::Duration;

use cohortkit_backends::Kind;
use cohortkit_core::{Error, Ids, Key, Operation, Result, Store, hash_id};

use crate::{
    Backend, BackendResult, ErrorSummary, Latency, Measurement, Operations, Outcome, accuracy,
    dataset::{Batch, Dataset},
    field::Omissions,
    gauge::{Gauge, gauged},
    timing::{self, repeat, timed},
    units,
};

/// A full set is asked about strangers until it has taken this many for members, which measures its
/// rate to within a few percent, or until it has been asked about the most that are worth the time.
const ENOUGH_MISTAKES: usize = 1000;
const MOST_STRANGERS: usize = 1 << 21;
const STRANGERS_TOGETHER: usize = 1 << 14;

pub struct Trial<'a> {
    pub backend: &'a Backend,
    pub data: &'a Dataset<'a>,
    pub omissions: Omissions,
    /// The bytes past which the backend is skipped.
    pub memory_limit: u64,
    /// How long an operation is repeated for.
    pub patience: Duration,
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
        let dictionary_bytes = self.check_ids().and_then(|()| self.dictionary_bytes());
        let operations = match &dictionary_bytes {
            Ok(bytes) => self.operations(*bytes > 0)?,
            Err(error) => {
                let failed = outcome(Err(error.clone()))?;
                let first_seen = self.backend.capabilities().require(Operation::TestAndAdd);
                Operations {
                    first_seen: outcome(first_seen.and(Err(error.clone())))?,
                    insert: failed.clone(),
                    retention: failed.clone(),
                    active: failed,
                }
            }
        };
        let capabilities = self.backend.capabilities();
        let (status, reason) = operations.insert.status();
        Ok(BackendResult {
            name: self.backend.name().into(),
            family: capabilities.backend.into(),
            exact: capabilities.exact,
            status: status.into(),
            reason: reason.map(Into::into),
            bytes: operations.insert.ok().map(|insert| insert.bytes),
            dictionary_bytes: operations.insert.ok().and(dictionary_bytes.ok()),
            operations,
        })
    }

    /// Fails if the backend cannot take these users' ids, or must not be given them.
    fn check_ids(&self) -> Result<()> {
        let needs_integers = self.backend.kind() == Some(Kind::PlainBitmap);
        if needs_integers && self.data.activity.users().integers().is_none() {
            let reason = "its offsets are the users' own ids, and these are not all integers";
            let backend = self.backend.capabilities().backend;
            return Err(Error::Unsupported { backend, operation: Operation::Membership, reason });
        }
        skip_if(&self.omissions.everything)
    }

    fn operations(&self, has_dictionary: bool) -> Result<Operations> {
        let first_seen = outcome(self.first_seen(has_dictionary))?;
        let (store, insert, active_bytes) = match self.insert(has_dictionary) {
            Ok(filled) => filled,
            Err(error) => {
                let insert = outcome(Err(error))?;
                let retention = insert.clone();
                return Ok(Operations { active: insert.clone(), retention, insert, first_seen });
            }
        };
        Ok(Operations {
            retention: outcome(self.retention(&*store, insert.bytes, active_bytes))?,
            active: outcome(self.active(&*store, insert.bytes, active_bytes))?,
            insert: Outcome::Ok(insert),
            first_seen,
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
        if self.backend.kind() == Some(Kind::ServerBloom) {
            let reason = "it is one filter of everyone, for first-seen alone";
            let backend = self.backend.capabilities().backend;
            return Err(Error::Unsupported { backend, operation: Operation::Intersection, reason });
        }
        skip_if(&self.omissions.sets)?;
        let (store, active_bytes, measured) =
            self.repeat_filling(has_dictionary, |mut filling| {
                self.data.drop_old_periods(&mut *filling.store)?;
                for batch in self.data.numbered_first() {
                    self.write(&mut filling, batch, |_, _| Ok(()))?;
                }
                self.insert_sets(&mut filling, self.data.period_sets())?;
                let active_bytes = filling.compact()?;
                self.insert_sets(&mut filling, self.data.cohort_sets.iter())?;
                self.data.record(&mut *filling.store)?;
                Ok((filling, active_bytes))
            })?;
        Ok((store, measured, active_bytes))
    }

    fn insert_sets<'b>(
        &self,
        filling: &mut Filling,
        mut batches: impl Iterator<Item = &'b Batch>,
    ) -> Result<()> {
        batches.try_for_each(|batch| {
            self.write(filling, batch, |store, ids| store.insert(&batch.key, ids))
        })
    }

    fn retention(&self, store: &dyn Store, bytes: u64, active_bytes: u64) -> Result<Measurement> {
        let capabilities = self.backend.capabilities();
        if self.data.breakdowns.len() > 1 {
            capabilities.require(Operation::Intersection)?;
        }
        skip_if(&self.omissions.matrix)?;
        let rows = self.data.breakdowns.iter().flat_map(|breakdown| &breakdown.rows);
        let cells: u64 = rows.map(|row| row.retained.len() as u64).sum();
        // The answer, and for a sketch, a working copy of each cohort.
        let working = if capabilities.exact {
            cells * 8
        } else {
            cells * 24 + bytes.saturating_sub(active_bytes)
        };
        self.check_memory("its sets and the matrix", bytes + working)?;
        let ((answers, traffic), latency) =
            repeat(self.patience, || gauged(self.backend, || self.data.retention(store)))?;
        let (error, error_map) = accuracy::of_retention(self.data, &answers);
        let wrong = self.if_exact(|| accuracy::wrong_in_retention(self.data, &answers));
        Ok(Measurement { traffic, wrong, error, error_map, ..measurement(bytes, latency) })
    }

    fn active(&self, store: &dyn Store, store_bytes: u64, bytes: u64) -> Result<Measurement> {
        // The query holds a union for each period of the window, and a union can be as large as
        // that many sets, or for a hash set, 21 bytes for each user.
        let window = self.data.window as u64;
        let most_users = self.data.windows[0].counts[&None].iter().copied().max().unwrap_or(0);
        let kept = (self.data.periods() - self.data.first_kept) as u64;
        let union = (bytes / kept * window).min(u64::from(most_users) * 21);
        let working = union * (window / 2 + 1);
        self.check_memory("its sets and the windows' unions", store_bytes + working)?;
        let ((answers, traffic), latency) =
            repeat(self.patience, || gauged(self.backend, || self.data.active(store)))?;
        Ok(Measurement {
            traffic,
            wrong: self.if_exact(|| accuracy::wrong_in_active(self.data, &answers)),
            error: accuracy::of_active(self.data, &answers),
            ..measurement(bytes, latency)
        })
    }

    fn first_seen(&self, has_dictionary: bool) -> Result<Measurement> {
        self.backend.capabilities().require(Operation::TestAndAdd)?;
        let (mut store, mistakes, measured) =
            self.repeat_filling(has_dictionary, |mut filling| {
                for batch in &self.data.known_sets {
                    self.write(&mut filling, batch, |store, ids| store.insert(&Key::Seen, ids))?;
                }
                let mut mistakes = 0;
                for batch in &self.data.active_sets {
                    mistakes +=
                        batch.mistakes(&self.write(&mut filling, batch, |store, ids| {
                            store.test_and_add(&Key::Seen, ids)
                        })?);
                }
                Ok((filling, mistakes))
            })?;
        // No conforming backend calls an old user new, so these are new users called old.
        let new_users = self.data.new_users().count();
        let mean = mistakes as f64 / new_users.max(1) as f64;
        // Only a filter's mistakes become more likely as it fills.
        let capabilities = self.backend.capabilities();
        let is_filter = !capabilities.knows_users() && capabilities.supports(Operation::Membership);
        let max = if is_filter { rate_when_full(&mut *store)? } else { mean };
        Ok(Measurement {
            wrong: self.if_exact(|| mistakes),
            error: Some(ErrorSummary { mean, max, bound: None, coverage: None }),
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
        let ((store, result, bytes, traffic), latency) = repeat(self.patience, || {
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

/// The share of strangers that a store takes for users whom it has seen.
fn rate_when_full(store: &mut dyn Store) -> Result<f64> {
    let mut asked = 0;
    let mut mistakes = 0;
    while mistakes < ENOUGH_MISTAKES && asked < MOST_STRANGERS {
        // No log is likely to have these integers, which are scattered over 64 bits.
        let numbers = asked as u64..(asked + STRANGERS_TOGETHER) as u64;
        let ids = store.resolve(&Ids::from_iter(numbers.map(|number| hash_id(!number))))?;
        mistakes += store.has_seen(&ids)?.into_iter().filter(|&is_seen| is_seen).count();
        asked += STRANGERS_TOGETHER;
    }
    Ok(mistakes as f64 / asked as f64)
}

/// Turns a reason to leave an operation out into the error that marks it as skipped.
fn skip_if(reason: &Option<String>) -> Result<()> {
    reason.clone().map_or(Ok(()), |reason| Err(Error::TooLarge(reason)))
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
