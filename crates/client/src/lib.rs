#![doc = include_str!("../README.md")]

mod answer;
mod builder;
mod client;
mod pending;
mod queue;
mod shared;
mod users;
mod workers;
mod writing;

pub use answer::Answer;
pub use builder::Builder;
pub use client::Client;
pub use cohortkit_analytics::{
    AbOutcome, AbResult, AbTest, Active, ActiveUsers, AnyOf, Calendar, Catalog, Cell, CohortRow,
    Date, Difference, Event, Events, Experiment, Figure, Filter, Funnel, FunnelRow, Lifecycle,
    LifecycleRow, Mode, Offset, Order, Proportion, Question, Retention, RetentionMatrix, Scope,
    State, Timeline, Variant, WeekStart,
    writing::{Definition, LogColumns, Written},
};
pub use cohortkit_archive::Archive;
pub use cohortkit_backends::Place;
pub use cohortkit_core::{Error, Estimate, Id, Period, Result, Sample, Time, Unit, UserId};
pub use cohortkit_durable::Forgotten;
pub use pending::Pending;
pub use shared::Totals;
