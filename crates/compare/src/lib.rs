#![doc = include_str!("../README.md")]

mod accuracy;
mod comparison;
mod dataset;
pub mod gate;
mod gauge;
mod instructions;
mod machine;
mod measure;
mod meter;
pub mod plan;
mod probe;
mod recommend;
mod results;
mod task;
mod timing;
pub mod units;
mod workload;

pub use cohortkit_backends::Backend;
pub use comparison::Comparison;
pub use machine::require_memory;
pub use meter::Meter;
pub use probe::{Probe, Probes};
pub use results::{
    BackendResult, Budgets, Environment, ErrorSummary, HeatMap, Latency, Measurement, Operations,
    Outcome, Recommendation, Recommendations, Results, Source, Traffic, WorkloadSummary,
};
pub use task::{Job, Task};
pub use workload::{IdKind, Workload};
