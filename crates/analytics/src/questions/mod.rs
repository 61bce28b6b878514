//! The questions, each a file with its answer.

mod ab;
mod active;
mod funnel;
mod lifecycle;
mod matrix;
mod retention;

pub use ab::{AbOutcome, AbResult, AbTest, Variant};
pub use active::{Active, ActiveUsers, active_users};
pub use funnel::{Funnel, FunnelRow};
pub use lifecycle::{Lifecycle, LifecycleRow};
pub use matrix::{Cell, CohortRow, RetentionMatrix};
pub use retention::{Mode, Offset, Retention};
