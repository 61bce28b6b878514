//! The commands that ask a cohort question.

use std::io::{self, IsTerminal};

use anyhow::{Context, Result};
use cohortkit_analytics::{self as analytics, Date, Filter, Mode, Offset, Scope};
use cohortkit_core::Unit;
use cohortkit_report::questions::Reportable;

use crate::{
    console,
    data::{Data, DataFlags},
    joining::Joining,
};

/// Show how many of each cohort came back in each later period
#[derive(clap::Args)]
#[command(after_help = "Examples:
  cohortkit retention events.csv.gz --user customer --time ordered_at --period month
  cohortkit retention events.csv --period day --offsets 1,7,30 --by country --where plan=pro")]
pub struct Retention {
    /// hour, day, week or month
    #[arg(long, default_value = "week")]
    period: Unit,
    /// Periods since joining, such as 1,7,30 or 1-3,4-7 [default: all]
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    offsets: Vec<Offset>,
    #[command(flatten)]
    returns: Returns,
    #[command(flatten)]
    flags: CohortFlags,
}

impl Retention {
    pub fn run(self) -> Result<()> {
        self.flags.answer(self.period, &self.returns.retention(self.offsets, &self.flags))
    }
}

/// Count the users active in each period, or in trailing windows: DAU, WAU and MAU
#[derive(clap::Args)]
#[command(after_help = "Example:\n  cohortkit active events.csv --window 1,7,30")]
pub struct Active {
    /// hour, day, week or month
    #[arg(long, default_value = "day")]
    period: Unit,
    /// Lengths of trailing windows; the shortest over the longest is shown too, such as DAU/MAU
    #[arg(long, value_name = "PERIODS", value_delimiter = ',', default_value = "1")]
    window: Vec<usize>,
    #[command(flatten)]
    flags: Flags,
}

impl Active {
    pub fn run(self) -> Result<()> {
        let question = analytics::Active { windows: self.window, scope: self.flags.scope() };
        self.flags.answer(self.period, &question, &Joining::default())
    }
}

/// Count each period's new, returning, resurrected and dormant users
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  cohortkit lifecycle events.csv --period month --known old_users.txt"
)]
pub struct Lifecycle {
    /// hour, day, week or month
    #[arg(long, default_value = "week")]
    period: Unit,
    #[command(flatten)]
    flags: CohortFlags,
}

impl Lifecycle {
    pub fn run(self) -> Result<()> {
        let (start_event, scope) = self.flags.cohorts();
        self.flags.answer(self.period, &analytics::Lifecycle { start_event, scope })
    }
}

/// Count the users who did each of several events in turn
///
/// A step counts in the same period as the one before it, or later. Order within a period is not known.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  cohortkit funnel events.csv --steps view,cart,pay --within 7")]
pub struct Funnel {
    /// hour, day, week or month
    #[arg(long, default_value = "day")]
    period: Unit,
    /// The events, in order
    #[arg(long, value_name = "EVENTS", value_delimiter = ',', required = true)]
    steps: Vec<String>,
    /// The most periods from the first step to any other; 0 is the same period [default: no limit]
    #[arg(long, value_name = "PERIODS")]
    within: Option<usize>,
    /// A funnel for each cohort
    #[arg(long)]
    per_cohort: bool,
    #[command(flatten)]
    flags: CohortFlags,
}

impl Funnel {
    pub fn run(self) -> Result<()> {
        let Self { period, steps, within, per_cohort, flags } = self;
        let (start_event, scope) = flags.cohorts();
        flags.answer(period, &analytics::Funnel { steps, within, per_cohort, start_event, scope })
    }
}

/// Test whether an experiment's variants retain their users differently
#[derive(clap::Args)]
#[command(
    mut_arg("by", |by| by.required(true).help("The column of variants")),
    after_help = "Example:\n  cohortkit ab events.csv --by variant --control old --offsets 1,7"
)]
pub struct Ab {
    /// hour, day, week or month
    #[arg(long, default_value = "day")]
    period: Unit,
    /// The variant to set the others against [default: the one called control, or the first]
    #[arg(long, value_name = "VALUE")]
    control: Option<String>,
    /// The intended split, such as old=9,new=1 [default: equal shares]
    #[arg(long, value_name = "VALUE=WEIGHT", value_delimiter = ',', value_parser = weight)]
    shares: Vec<(String, u32)>,
    /// Periods since joining, such as 1,7,30 or 1-3,4-7
    #[arg(long, value_name = "LIST", value_delimiter = ',', default_value = "1,7,30")]
    offsets: Vec<Offset>,
    #[command(flatten)]
    returns: Returns,
    #[command(flatten)]
    flags: CohortFlags,
}

impl Ab {
    pub fn run(self) -> Result<()> {
        let Self { period, control, shares, offsets, returns, flags } = self;
        let retention = returns.retention(offsets, &flags);
        flags.answer(period, &analytics::AbTest { retention, control, shares })
    }
}

fn weight(text: &str) -> Result<(String, u32)> {
    let parse =
        |(name, weight): (&str, &str)| Some((name.trim().into(), weight.trim().parse().ok()?));
    text.rsplit_once('=')
        .and_then(parse)
        .context("expected a variant and a whole number, such as old=9")
}

#[derive(clap::Args)]
struct Returns {
    /// The event that counts as coming back [default: any]
    #[arg(long, value_name = "EVENT")]
    return_event: Option<String>,
    /// on: a return in that period; on-or-after: in that period or any later one
    #[arg(long, default_value = "on")]
    mode: Mode,
}

impl Returns {
    fn retention(self, offsets: Vec<Offset>, flags: &CohortFlags) -> analytics::Retention {
        let (Self { return_event, mode }, (start_event, scope)) = (self, flags.cohorts());
        analytics::Retention { start_event, return_event, mode, offsets, scope }
    }
}

/// The flags of every question that tells new users from old.
#[derive(clap::Args)]
struct CohortFlags {
    #[command(flatten)]
    flags: Flags,
    /// The event whose first occurrence puts a user in a cohort [default: any]
    #[arg(long, value_name = "EVENT", conflicts_with = "signups", help_heading = "Who is new")]
    start_event: Option<String>,
    #[command(flatten)]
    joining: Joining,
}

impl CohortFlags {
    fn cohorts(&self) -> (Option<String>, Scope) {
        (self.start_event.clone(), self.flags.scope())
    }

    fn answer(&self, unit: Unit, question: &impl Reportable) -> Result<()> {
        self.flags.answer(unit, question, &self.joining)
    }
}

/// The flags of every question.
#[derive(clap::Args)]
struct Flags {
    /// Break down by a column's values; given again, by each combination
    #[arg(long, value_name = "COLUMN")]
    by: Vec<String>,
    /// Keep the users who carried a value; given again, those who carried all
    #[arg(long = "where", value_name = "COLUMN=VALUE")]
    filters: Vec<Filter>,
    /// A day of the first cohort or period to show; earlier events still decide who is new
    #[arg(long, value_name = "DATE")]
    from: Option<Date>,
    /// A day of the last cohort or period to show
    #[arg(long, value_name = "DATE")]
    to: Option<Date>,
    /// What to print
    #[arg(long, value_enum, default_value_t = Format::Table)]
    format: Format,
    #[command(flatten)]
    data: DataFlags,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Table,
    Csv,
    Json,
    Html,
}

impl Flags {
    fn scope(&self) -> Scope {
        Scope { from: self.from, to: self.to, by: self.by.clone(), filters: self.filters.clone() }
    }

    fn answer(&self, unit: Unit, question: &impl Reportable, joining: &Joining) -> Result<()> {
        let Data { store, catalog } = self.data.open(unit, &question.needs()?, joining)?;
        let answer = question.ask(&*store, &catalog)?;
        let report = question.report(&catalog, &answer);
        if self.format != Format::Table || !io::stdout().is_terminal() {
            report
                .warnings()
                .iter()
                .for_each(|warning| console::notice(format_args!("note: {warning}")));
        }
        match self.format {
            Format::Table => report.write_table(console::output(), console::terminal())?,
            Format::Csv => report.write_csv(console::output())?,
            Format::Json => report.write_json(console::output())?,
            Format::Html => console::print(&report.html())?,
        }
        // The process is about to end, and freeing a breakdown's many sets would only delay that.
        std::mem::forget(store);
        Ok(())
    }
}
