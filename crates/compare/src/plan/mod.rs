//! Memory and error, predicted from a workload's shape with no data.
//!
//! The models follow each structure's layout and its estimator's theory; none is fitted to runs.

mod error;
mod memory;
mod population;
mod redis;

use cohortkit_bloom::Bloom;
use cohortkit_core::{Dictionary, Error, IdSpace, Result, Unit};
use cohortkit_hll::Hll;
use population::{Population, Set};
use serde::Serialize;

use crate::{Backend, IdKind, Workload, units};

/// The most users that a plan covers.
pub const MAX_USERS: u64 = 10_000_000_000;

/// The most values of one segment column.
pub const MAX_SEGMENT_VALUES: u64 = 1_000_000;

/// A store that does not exist yet.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Plan {
    /// Its users, and how they come and go. The seed plays no part.
    pub workload: Workload,
    /// For each segment column, its number of values. A user has one, and all are equally common.
    pub segments: Vec<u64>,
    /// How many of the newest periods are kept. A longer unit than the workload's adds its own sets.
    pub keep: Vec<(Unit, usize)>,
}

/// What to expect of one backend. Errors are defined as in a comparison's results.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Forecast {
    /// Its name.
    pub backend: String,
    /// Every set, with the dictionary.
    pub bytes: u64,
    /// The dictionary alone.
    pub dictionary_bytes: u64,
    /// Without the cohort sets.
    pub active_bytes: u64,
    /// One set of everyone, with the dictionary, if it can test-and-add.
    pub first_seen_bytes: Option<u64>,
    /// The mean error of a retention rate, if there is a cell past offset 0.
    pub retention_error: Option<f64>,
    /// The likely error of the worst cell.
    pub retention_worst: Option<f64>,
    /// The mean relative error of a period's active users.
    pub active_error: f64,
    /// The share of new users called old, if it can test-and-add.
    pub first_seen_error: Option<f64>,
    /// On Redis, the nodes of a given size that hold it, each three quarters full.
    pub shards: Option<u64>,
    /// A limit that the plan passes.
    pub note: Option<String>,
}

/// A built-in structure, with what its models need.
enum Structure {
    Set,
    Bitmap,
    Roaring,
    Hll(Hll),
    Theta { k: f64 },
    Bloom(cohortkit_bloom::Dimensions),
}

impl Plan {
    /// Predicts a built-in backend's figures.
    pub fn forecast(&self, backend: &Backend) -> Result<Forecast> {
        self.predict(backend, false)
    }

    /// The same in a Redis server's memory, with the shards that it needs if each node has this
    /// many bytes. `None` for a size of HyperLogLog that Redis does not have.
    pub fn forecast_on_redis(
        &self,
        backend: &Backend,
        node_bytes: Option<u64>,
    ) -> Result<Option<Forecast>> {
        let (mut forecast, family) = (self.predict(backend, true)?, backend.capabilities().backend);
        forecast.backend = format!("redis-{}", forecast.backend);
        forecast.shards = node_bytes.map(|node| forecast.bytes.div_ceil((node / 4 * 3).max(1)));
        if forecast.shards > Some(1) && matches!(family, "hll" | "theta") {
            forecast.note = Some("keeps every set on one node, so it needs a larger one".into());
        }
        Ok((family != "hll" || backend.size() == Some(14.0)).then_some(forecast))
    }

    fn predict(&self, backend: &Backend, on_redis: bool) -> Result<Forecast> {
        self.check()?;
        let (workload, capabilities) = (&self.workload, backend.capabilities());
        let structure = match (capabilities.backend, backend.size()) {
            ("set", _) => Structure::Set,
            ("bitmap", _) => Structure::Bitmap,
            ("roaring", _) => Structure::Roaring,
            ("hll", Some(precision)) => Structure::Hll(Hll::new(precision as u8)?),
            ("theta", Some(k)) => Structure::Theta { k },
            ("bloom", Some(rate)) => Structure::Bloom(Bloom::dimensions(workload.users, rate)?),
            _ => return Err(Error::Invalid(format!("there is no model of {}", backend.name()))),
        };
        let dictionary = match (workload.ids, capabilities.ids) {
            (IdKind::Uuid, _) if on_redis && capabilities.exact => {
                redis::dictionary(workload.users, 16)
            }
            (IdKind::Sparse, _) if on_redis && capabilities.exact => {
                redis::dictionary(workload.users, 8)
            }
            (IdKind::Uuid, IdSpace::Any | IdSpace::Dense) => memory::dictionary(workload.users, 16),
            (IdKind::Sparse, IdSpace::Dense) => memory::dictionary(workload.users, 8),
            _ => 0.0,
        };

        let (mut active, mut cohorts) = (dictionary, 0.0);
        let populations = self.populations()?;
        let bytes = |set: Set| {
            if on_redis { structure.bytes_on_redis(&set) } else { structure.bytes(&set) }
        };
        for population in &populations {
            for (period, weight) in population.kept_periods() {
                let segments = self.segments.iter().map(|&values| {
                    values as f64 * bytes(population.active(period, 1.0 / values as f64))
                });
                active += weight * (bytes(population.active(period, 1.0)) + segments.sum::<f64>());
                cohorts += weight * bytes(population.joined(period..period + 1));
            }
            // Each subject keeps one set of its users from the dropped periods.
            let earlier =
                |values: u64| values as f64 * bytes(population.dropped(1.0 / values as f64));
            active += earlier(1) + self.segments.iter().copied().map(earlier).sum::<f64>();
            cohorts += earlier(1);
        }
        // Redis's HyperLogLog is not exact while it is small, so it gets a large one's errors.
        let least = if on_redis && capabilities.backend == "hll" {
            workload.periods as u64 * 5000
        } else {
            0
        };
        let large =
            Population { users: workload.users.max(least) as f64, ..populations[0].clone() };
        let population = &large;
        let first_seen_error = structure.first_seen_error();
        let retention = structure.retention_error(population);
        let shards = workload.users.div_ceil(Dictionary::CAPACITY.into());
        Ok(Forecast {
            backend: backend.name().into(),
            bytes: (active + cohorts) as u64,
            dictionary_bytes: dictionary as u64,
            active_bytes: active as u64,
            first_seen_bytes: first_seen_error
                .map(|_| (dictionary + bytes(population.joined(0..population.periods))) as u64),
            retention_error: retention.map(|(mean, _)| mean),
            retention_worst: retention.map(|(_, worst)| worst),
            active_error: structure.active_error(population),
            first_seen_error,
            shards: None,
            note: (dictionary > 0.0 && shards > 1).then(|| {
                format!("needs {shards} stores, since a dictionary holds 4.29 billion ids")
            }),
        })
    }

    /// The workload's own periods, then each longer unit that is kept.
    fn populations(&self) -> Result<Vec<Population>> {
        let hours = |unit| match unit {
            Unit::Hour => 1.0,
            Unit::Day => 24.0,
            Unit::Week => 168.0,
            Unit::Month => 730.5,
        };
        let base = self.workload.unit;
        let kept =
            self.keep.iter().find(|(unit, _)| *unit == base).map_or(usize::MAX, |(_, kept)| *kept);
        let mut populations = vec![Population::new(&self.workload, 1.0, kept)];
        for &(unit, kept) in self.keep.iter().filter(|(unit, _)| *unit != base) {
            if unit < base {
                return Err(Error::Invalid(format!(
                    "to keep {unit}s, give the workload in {unit}s, not {base}s"
                )));
            }
            populations.push(Population::new(&self.workload, hours(unit) / hours(base), kept));
        }
        Ok(populations)
    }

    fn check(&self) -> Result<()> {
        let within = |what: &str, value: u64, limit: u64| match (1..=limit).contains(&value) {
            true => Ok(()),
            false => Err(Error::Invalid(format!(
                "a plan has from 1 to {} {what}, not {value}",
                units::count(limit)
            ))),
        };
        within("users", self.workload.users, MAX_USERS)?;
        within(
            "periods",
            self.workload.periods as u64,
            cohortkit_analytics::Timeline::MAX_PERIODS as u64,
        )?;
        self.segments.iter().try_for_each(|&values| {
            within("values in a segment column", values, MAX_SEGMENT_VALUES)
        })?;
        cohortkit_archive::check_keep(&self.keep)?;
        self.workload.check_activity()
    }
}
