//! The flags that `compare` and `plan` share: which backends, for what store, within which budgets.

use std::process::ExitCode;

use anyhow::Result;
use cohortkit_analytics::Offset;
use cohortkit_backends::{Backend, Kind, Location};
use cohortkit_compare::{Budgets, Design, Job, Recommendation, Target, flag_words, units};
use cohortkit_core::Unit;

use crate::{console, plan::parse_keep};

#[derive(clap::Args)]
pub struct BackendsFlag {
    /// Only these, such as roaring,hll,bloom-0.01; a bare name means several sizes, and the one that fits --max-error
    #[arg(long, value_name = "NAMES", value_delimiter = ',', value_parser = Named::parse)]
    backends: Vec<Named>,
}

/// A backend as `--backends` names it.
#[derive(Clone, Copy)]
struct Named {
    kind: Kind,
    size: Option<f64>,
    is_only_on_redis: bool,
}

impl Named {
    fn parse(name: &str) -> Result<Self> {
        let (location, structure) = Location::split_name(name.trim());
        let (kind, size) = Kind::parse(structure)?;
        Backend::of_kind(kind, size)?;
        Ok(Self { kind, size, is_only_on_redis: location.is_redis() || kind.is_baseline() })
    }

    /// At the size that was named, or else at its usual one.
    fn backend(self) -> Result<Backend> {
        let backend = Backend::of_kind(self.kind, self.size)?;
        Ok(if self.size.is_some() { backend } else { backend.resizable() })
    }
}

impl BackendsFlag {
    pub fn is_given(&self) -> bool {
        !self.backends.is_empty()
    }

    /// Whether any that was named can only be on Redis.
    pub fn names_redis(&self) -> bool {
        self.backends.iter().any(|named| named.is_only_on_redis)
    }

    /// Those in this process.
    pub fn in_process(&self) -> Result<Vec<Backend>> {
        if !self.is_given() {
            return Ok(Backend::all());
        }
        let sizes = |named: &Named| match named.size {
            Some(_) => Ok(vec![named.backend()?]),
            None => Ok(Backend::sizes(named.kind.name())?),
        };
        let local = self.backends.iter().filter(|named| !named.is_only_on_redis);
        Ok(local.map(sizes).collect::<Result<Vec<_>>>()?.concat())
    }

    /// Those to put on Redis, each at one size.
    pub fn for_redis(&self) -> Result<Vec<Backend>> {
        let usual = Kind::all().map(|kind| Named { kind, size: None, is_only_on_redis: true });
        let named = if self.is_given() { self.backends.clone() } else { usual.collect() };
        named.into_iter().map(Named::backend).collect()
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "The store and its questions")]
pub struct DesignFlags {
    /// Choose only for these, from retention, active and first-seen [default: all]
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    jobs: Vec<Job>,
    /// How many of the newest periods are kept, such as 35 or day=35,week=53 [default: all]
    #[arg(long, value_name = "PERIODS", value_delimiter = ',', value_parser = parse_keep)]
    keep: Vec<(Option<Unit>, usize)>,
    /// The event of signing up, whose first occurrence puts a user in a cohort
    #[arg(long, value_name = "EVENT", conflicts_with = "signups")]
    pub start_event: Option<String>,
    /// The retention cells that the error budget is for, such as 1,7,30 [default: all past 0]
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    offsets: Vec<Offset>,
    /// Periods in a window of active users [default: 24 hours, 7 days, 4 weeks or 3 months]
    #[arg(long, value_name = "PERIODS")]
    pub window: Option<usize>,
    /// The column that first-seen will tell rows apart by; its journal is then counted
    #[arg(long, value_name = "COLUMN")]
    event_id: Option<String>,
    /// Choose for this many users in all, such as 50M
    #[arg(long, value_name = "USERS", value_parser = units::parse_count)]
    grow_to: Option<u64>,
    /// Choose for this many periods in all, such as 365
    #[arg(long, value_name = "PERIODS")]
    horizon: Option<usize>,
}

impl DesignFlags {
    /// A bare number in `--keep` is of this unit.
    pub fn design(&self, unit: Unit) -> Design {
        let is_asked = |job: &Job| self.jobs.is_empty() || self.jobs.contains(job);
        let event_id = self.event_id.iter().flat_map(|column| flag_words("--event-id", column));
        Design {
            jobs: Job::ALL.into_iter().filter(is_asked).collect(),
            keep: self.keep.iter().map(|&(own, kept)| (own.unwrap_or(unit), kept)).collect(),
            start_event: self.start_event.as_ref().map(|event| event.trim().into()),
            offsets: self.offsets.clone(),
            has_event_ids: self.event_id.is_some(),
            first_seen_flags: event_id.collect(),
            ..Design::default()
        }
    }

    pub fn target(&self) -> Target {
        Target { users: self.grow_to, periods: self.horizon }
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Budgets")]
pub struct BudgetFlags {
    /// The most memory for a store, such as 64MB
    #[arg(long, value_name = "SIZE", value_parser = units::parse_bytes)]
    max_memory: Option<u64>,
    /// The worst error that 95% of hashings must stay under, such as 0.02 or 2% [default: exact backends only]
    #[arg(long, value_name = "SHARE", value_parser = units::parse_share)]
    max_error: Option<f64>,
    /// The longest median time of a whole operation, such as 10ms
    #[arg(long, value_name = "TIME", value_parser = units::parse_duration)]
    max_latency: Option<u64>,
    /// Exit with 1 if some job has no backend within the budgets
    #[arg(long)]
    check: bool,
}

impl BudgetFlags {
    pub fn budgets(&self) -> Budgets {
        Budgets {
            max_bytes: self.max_memory,
            max_error: self.max_error,
            max_latency_ns: self.max_latency,
        }
    }

    /// Prints a verdict, and gives the exit code that `--check` asks for, given each job's name and
    /// recommendation.
    pub fn conclude(&self, text: &str, jobs: &[(String, &Recommendation)]) -> Result<ExitCode> {
        let printed = console::print(text);
        let mut code = ExitCode::SUCCESS;
        for (job, choice) in jobs.iter().filter(|(_, it)| self.check && it.backend.is_none()) {
            console::notice(format_args!("check failed: {job}: {}", choice.reason));
            code = ExitCode::FAILURE;
        }
        // A closed pipe must not turn a failure into success.
        if code == ExitCode::SUCCESS { printed.map(|()| code) } else { Ok(code) }
    }
}
