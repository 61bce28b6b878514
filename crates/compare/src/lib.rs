#![doc = include_str!("../README.md")]

mod accuracy;
mod bound;
mod comparison;
mod dataset;
mod deploy;
mod design;
mod evidence;
mod field;
pub mod gate;
mod gauge;
mod instructions;
mod interval;
mod log_sets;
mod machine;
mod measure;
mod meter;
pub mod plan;
mod prediction;
mod probe;
mod profile;
mod rehash;
mod results;
mod tally;
mod task;
mod timing;
pub mod units;
mod verdict;
mod workload;

pub use cohortkit_backends::{Backend, Kind};
pub use comparison::Comparison;
pub use design::{Design, Target, flag_words};
pub use interval::Interval;
pub use machine::require_memory;
pub use meter::Meter;
pub use probe::{Probe, Probes};
pub use results::{
    BackendResult, Budgets, Environment, ErrorSummary, ExistingKeys, HeatMap, Latency, Measurement,
    Operations, Outcome, ProjectedBackend, Projection, Results, Source, Traffic, WorkloadSummary,
};
pub use task::{Job, Task};
pub use verdict::{Contender, Growth, GrowthPoint, Recommendation, Recommendations};
pub use workload::{IdKind, Workload};
