#![doc = include_str!("../README.md")]

mod accuracy;
mod comparison;
mod dataset;
mod machine;
mod measure;
mod meter;
mod recommend;
mod results;
mod timing;
pub mod units;
mod workload;

pub use cohortkit_backends::Backend;
pub use comparison::Comparison;
pub use meter::Meter;
pub use results::{
    BackendResult, Budgets, Environment, ErrorSummary, HeatMap, Job, Latency, Measurement,
    Operations, Outcome, Recommendation, Recommendations, Results, Source, WorkloadSummary,
};
pub use workload::{IdKind, Workload};
