//! The questions, each a file with its answer.

mod ab;
mod active;
mod funnel;
mod lifecycle;
mod matrix;
mod retention;
mod tally;

pub(crate) use ab::early_returns;
pub use ab::{AbOutcome, AbResult, AbTest, Variant};
pub use active::{Active, ActiveUsers, active_users};
pub use funnel::{Funnel, FunnelRow, Order};
pub use lifecycle::{Lifecycle, LifecycleRow};
pub use matrix::{Cell, CohortRow, RetentionMatrix};
pub use retention::{Mode, Offset, Retention};
