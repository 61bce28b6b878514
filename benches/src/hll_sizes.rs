//! Memory against error, for our HyperLogLog and the most compact of its peers.

use cohortkit_core::{Cohort, hash_id};
use cohortkit_hll::Hll;
use datasketches::{
    cpc::{CpcSketch, CpcUnion},
    hll::{HllSketch, HllType, HllUnion},
};
use exaloglog::ExaLogLog;
use serde::{Deserialize, Serialize};

/// The members of each set.
pub const MEMBERS: u64 = 100_000;

/// The sets over which errors are averaged.
pub const TRIALS: u64 = 1000;

/// The base-2 logarithm of a HyperLogLog's registers, and of a CPC sketch's rows.
const PRECISION: u8 = 12;

/// ExaLogLog's registers are seven times as large, so this gives it a similar size.
const EXALOGLOG_PRECISION: u32 = 9;

/// One sketch's means over the trials.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct SketchSize {
    /// The library, and the form of its sketch.
    pub name: String,
    /// The bytes in memory, with the sketch's own fields.
    pub bytes: f64,
    /// The mean squared relative error of a sketch that saw all the ids itself. The peers then
    /// use a running estimate, which depends on the ids' order and does not survive a merge.
    pub streamed_variance: f64,
    /// The same for the estimate that a merged sketch gives.
    pub merged_variance: f64,
}

/// What one trial gave.
struct Trial {
    bytes: usize,
    streamed: f64,
    merged: f64,
}

/// Measures each sketch, ours first.
pub fn measure() -> Vec<SketchSize> {
    vec![
        average("cohortkit", ours),
        average("datasketches Hll4", hll4),
        average("datasketches CPC", cpc),
        average("exaloglog", exaloglog),
    ]
}

fn average(name: &str, run: fn(&[u64]) -> Trial) -> SketchSize {
    let squared_error = |count: f64| (count / MEMBERS as f64 - 1.0).powi(2);
    let mut size = SketchSize { name: name.into(), ..SketchSize::default() };
    for seed in 0..TRIALS {
        let trial = run(&Vec::from_iter((0..MEMBERS).map(|id| seed << 40 | id)));
        size.bytes += trial.bytes as f64 / TRIALS as f64;
        size.streamed_variance += squared_error(trial.streamed) / TRIALS as f64;
        size.merged_variance += squared_error(trial.merged) / TRIALS as f64;
    }
    size
}

const VALID: &str = "the precision is valid";

fn ours(ids: &[u64]) -> Trial {
    let mut sketch = Hll::new(PRECISION).expect(VALID);
    sketch.insert_many(ids);
    let count = sketch.count().value;
    Trial { bytes: size_of::<Hll>() + sketch.bytes(), streamed: count, merged: count }
}

fn hll4(ids: &[u64]) -> Trial {
    let mut sketch = HllSketch::new(PRECISION, HllType::Hll4).expect(VALID);
    ids.iter().for_each(|id| sketch.update(id));
    let mut union = HllUnion::new(PRECISION).expect(VALID);
    union.update(&sketch);
    Trial {
        bytes: size_of::<HllSketch>() + sketch.estimated_size(),
        streamed: sketch.estimate(),
        merged: union.composite_estimate(),
    }
}

fn cpc(ids: &[u64]) -> Trial {
    let mut sketch = CpcSketch::new(PRECISION).expect(VALID);
    ids.iter().for_each(|id| sketch.update(id));
    let mut union = CpcUnion::new(PRECISION).expect(VALID);
    union.update(&sketch).expect("the seeds are equal");
    Trial {
        bytes: size_of::<CpcSketch>() + sketch.estimated_size(),
        streamed: sketch.estimate(),
        merged: union.estimate(),
    }
}

fn exaloglog(ids: &[u64]) -> Trial {
    let mut sketch = ExaLogLog::new_dense(EXALOGLOG_PRECISION);
    ids.iter().for_each(|&id| sketch.add_hash(hash_id(id)));
    Trial {
        bytes: size_of::<ExaLogLog>() + sketch.register_bytes(),
        streamed: sketch.estimate_martingale().expect("it was never merged"),
        merged: sketch.estimate_ml(),
    }
}
