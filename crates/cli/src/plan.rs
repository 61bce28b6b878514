//! The `plan` command.

use std::process::ExitCode;

use anyhow::{Context, Result};
use cohortkit_backends::{Counting, Location};
use cohortkit_compare::{
    Workload, flag_words,
    plan::{Cohorts, Presence, SegmentColumn},
    units,
};
use cohortkit_core::Unit;
use cohortkit_report::plan as report;

use crate::{
    choice::{BackendsFlag, BudgetFlags, DesignFlags},
    console::{self, Format},
    generate::WorkloadFlags,
};

/// Predict each backend's memory and error, and recommend one for each job, with no data
#[derive(clap::Args)]
#[command(
    mut_arg("max_latency", |latency| latency.hide(true)),
    after_help = "Examples:
  cohortkit plan --users 500M --periods 365 --activity 8% --segments country=200 --keep day=35,week=53
  cohortkit plan --users 20M --known 480M --periods 90 --offsets 1,7,30 --online 5M \\
    --max-error 1% --max-memory 16GB --redis"
)]
pub struct Plan {
    /// hour, day, week or month
    #[arg(long, default_value = "day")]
    period: Unit,
    #[command(flatten)]
    backends: BackendsFlag,
    /// Choose for a Redis server's memory, and predict each backend there too
    #[arg(long)]
    redis: bool,
    /// The memory of each Redis node, such as 16GB, to count the shards; implies --redis
    #[arg(long, value_name = "SIZE", value_parser = units::parse_bytes)]
    node_size: Option<u64>,
    /// What to print
    #[arg(long, value_enum, default_value_t = Format::Table)]
    format: Format,
    #[command(flatten)]
    budgets: BudgetFlags,
    #[command(flatten)]
    design: DesignFlags,
    /// How many values each segment column has, such as 200,3 or country=200,plan=3
    #[arg(long, visible_alias = "segment", value_name = "COUNTS", value_delimiter = ',', value_parser = parse_segment)]
    segments: Vec<(Option<String>, u64)>,
    /// Users from before the first period, on top of --users, who are never new
    #[arg(long, value_name = "USERS", value_parser = units::parse_count, default_value_t = 0)]
    known: u64,
    /// Cohorts come from a table of signups [default: from an event of signing up]
    #[arg(long)]
    signups: bool,
    /// The log has only users and times, so cohorts come from first activity
    #[arg(long, conflicts_with_all = ["signups", "start_event"])]
    no_signups: bool,
    /// Plan presence too, for this many users in the busiest 20 timeouts
    #[arg(long, value_name = "USERS", value_parser = units::parse_count)]
    online: Option<u64>,
    #[command(flatten)]
    workload: WorkloadFlags,
}

impl Plan {
    pub fn run(self) -> Result<ExitCode> {
        let plan = self.plan()?;
        let mut backends = self.backends.in_process()?;
        if self.redis || self.node_size.is_some() || self.backends.names_redis() {
            let on_redis = Location::Redis(Counting::Fetch);
            backends.extend(self.backends.for_redis()?.iter().map(|backend| backend.at(on_redis)));
        }
        let verdict = plan.verdict(&backends, self.node_size)?;
        let text = match self.format {
            Format::Table => report::text(&plan, &verdict, console::terminal().width),
            Format::Csv => report::csv(&verdict),
            Format::Json => report::json(&plan, &verdict),
        };
        let jobs = plan.design.jobs.iter();
        let jobs = jobs.map(|&job| (job.to_string(), verdict.recommendations.get(job)));
        let presence = verdict.presence.iter().map(|presence| ("Presence".into(), presence));
        self.budgets.conclude(&text, &Vec::from_iter(jobs.chain(presence)))
    }

    fn plan(&self) -> Result<cohortkit_compare::plan::Plan> {
        let mut design = self.design.design(self.period);
        if self.known > 0 {
            design.ingest_flags.extend(flag_words("--known", "KNOWN"));
            design.first_seen_flags.extend(flag_words("--known", "KNOWN"));
        }
        if self.signups {
            design.ingest_flags.extend(flag_words("--signups", "SIGNUPS"));
        }
        let column = |(position, (name, values)): (usize, &(Option<String>, u64))| SegmentColumn {
            name: name.clone().unwrap_or(format!("COLUMN{}", position + 1)),
            values: *values,
        };
        Ok(cohortkit_compare::plan::Plan {
            workload: self.grown_workload()?,
            known: self.known,
            cohorts: match (self.signups, self.no_signups) {
                (true, _) => Cohorts::Signups,
                (_, true) => Cohorts::FirstActivity,
                _ => Cohorts::StartEvent,
            },
            segments: self.segments.iter().enumerate().map(column).collect(),
            design,
            window: self.design.window,
            budgets: self.budgets.budgets(),
            presence: self.online.map(|users| Presence { users }),
        })
    }

    /// The workload at `--grow-to` and `--horizon`. Over more periods, users go on joining as before.
    fn grown_workload(&self) -> Result<Workload> {
        let workload = self.workload.workload(self.period);
        let target = self.design.target();
        target.check(workload.users.saturating_add(self.known), workload.periods)?;
        let periods = target.periods.unwrap_or(workload.periods);
        let at_same_pace =
            u128::from(workload.users) * periods as u128 / workload.periods.max(1) as u128;
        let users = target.users.map_or(at_same_pace as u64, |users| users - self.known);
        Ok(Workload { users, periods, ..workload })
    }
}

fn parse_segment(text: &str) -> Result<(Option<String>, u64)> {
    let (name, values) = text.rsplit_once('=').map_or((None, text), |(name, it)| (Some(name), it));
    let values = units::parse_count(values)
        .context("a plan has no data, so give the number of values, such as country=200")?;
    Ok((name.map(|name| name.trim().into()), values))
}

pub fn parse_keep(text: &str) -> Result<(Option<Unit>, usize)> {
    let (unit, kept) = text.split_once('=').map_or((None, text), |(unit, kept)| (Some(unit), kept));
    let kept =
        kept.trim().parse().ok().context("expected a number of periods, such as 35 or day=35")?;
    Ok((unit.map(|unit| unit.trim().parse()).transpose()?, kept))
}
