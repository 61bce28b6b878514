use anyhow::Result;
use cohortkit_compare::{IdKind, Workload, units};
use cohortkit_core::Unit;

use crate::console;

/// Write the built-in workload as a CSV event log
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  cohortkit generate --users 1M --periods 52 --period week > events.csv"
)]
pub struct Generate {
    /// hour, day, week or month
    #[arg(long, default_value = "day")]
    period: Unit,
    #[command(flatten)]
    workload: WorkloadFlags,
}

#[derive(clap::Args)]
#[command(next_help_heading = "The built-in workload")]
pub struct WorkloadFlags {
    /// How many users join in all, such as 50000 or 2M
    #[arg(long, value_parser = units::parse_count, default_value_t = Workload::default().users)]
    users: u64,
    /// Over how many periods
    #[arg(long, default_value_t = Workload::default().periods)]
    periods: usize,
    /// sequential, shuffled, sparse or uuid
    #[arg(long, value_name = "KIND", default_value_t = Workload::default().ids)]
    ids: IdKind,
    /// The chance of being active in each period after joining, such as 5% [default: a falling curve]
    #[arg(long, value_name = "SHARE", value_parser = units::parse_share)]
    activity: Option<f64>,
    /// Another seed gives other ids and other activity
    #[arg(long, default_value_t = Workload::default().seed)]
    seed: u64,
}

impl WorkloadFlags {
    pub fn workload(&self, unit: Unit) -> Workload {
        let Self { users, periods, ids, activity, seed } = *self;
        Workload { users, periods, unit, ids, activity, seed }
    }
}

impl Generate {
    pub fn run(self) -> Result<()> {
        Ok(self.workload.workload(self.period).write_csv(console::output())?)
    }
}
