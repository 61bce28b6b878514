use anyhow::{Context, Result};
use cohortkit_compare::units;
use cohortkit_core::Unit;
use cohortkit_report::plan as report;

use crate::{
    compare::BackendsFlag,
    console::{self, Format},
    generate::WorkloadFlags,
};

/// Predict each backend's memory and error, with no data
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  cohortkit plan --users 500M --periods 365 --activity 8% --segments country=200 --keep day=35,week=53"
)]
pub struct Plan {
    /// hour, day, week or month
    #[arg(long, default_value = "day")]
    period: Unit,
    /// How many values each segment column has, such as 200,3 or country=200,plan=3
    #[arg(long, value_name = "COUNTS", value_delimiter = ',', value_parser = parse_segment)]
    segments: Vec<u64>,
    /// How many of the newest periods are kept, such as 35 or day=35,week=53 [default: all]
    #[arg(long, value_name = "PERIODS", value_delimiter = ',', value_parser = parse_keep)]
    keep: Vec<(Option<Unit>, usize)>,
    #[command(flatten)]
    backends: BackendsFlag,
    /// Also predict each backend in a Redis server's memory
    #[arg(long)]
    redis: bool,
    /// The memory of each Redis node, such as 16GB, to count the shards; implies --redis
    #[arg(long, value_name = "SIZE", value_parser = units::parse_bytes)]
    node_size: Option<u64>,
    /// What to print
    #[arg(long, value_enum, default_value_t = Format::Table)]
    format: Format,
    #[command(flatten)]
    workload: WorkloadFlags,
}

impl Plan {
    pub fn run(self) -> Result<()> {
        let plan = cohortkit_compare::plan::Plan {
            workload: self.workload.workload(self.period),
            segments: self.segments,
            keep: self
                .keep
                .into_iter()
                .map(|(unit, kept)| (unit.unwrap_or(self.period), kept))
                .collect(),
        };
        let backends = self.backends.chosen()?;
        let mut forecasts =
            backends.iter().map(|backend| plan.forecast(backend)).collect::<Result<Vec<_>, _>>()?;
        let on_redis = self.redis || self.node_size.is_some() || self.backends.names_redis();
        for backend in self.backends.for_redis()?.iter().filter(|_| on_redis) {
            forecasts.extend(plan.forecast_on_redis(backend, self.node_size)?);
        }
        console::print(&match self.format {
            Format::Table => report::text(&plan, &forecasts),
            Format::Csv => report::csv(&forecasts),
            Format::Json => report::json(&plan, &forecasts),
        })
    }
}

fn parse_segment(text: &str) -> Result<u64> {
    Ok(units::parse_count(text.rsplit_once('=').map_or(text, |(_, count)| count))?)
}

pub fn parse_keep(text: &str) -> Result<(Option<Unit>, usize)> {
    let (unit, kept) = text.split_once('=').map_or((None, text), |(unit, kept)| (Some(unit), kept));
    let kept =
        kept.trim().parse().ok().context("expected a number of periods, such as 35 or day=35")?;
    Ok((unit.map(|unit| unit.trim().parse()).transpose()?, kept))
}
