//! The commands that ask a cohort question.

use std::io::{self, IsTerminal};

use anyhow::Result;
use cohortkit_flags::{self as flags, Asks};
use cohortkit_report::questions::Reportable;

use crate::{console, data::DataFlags, joining::Joining};

/// Show how many of each cohort came back in each later period
#[derive(clap::Args)]
#[command(after_help = "Examples:
  cohortkit retention events.csv.gz --user customer --time ordered_at --period month
  cohortkit retention events.csv --period day --offsets 1,7,30 --by country --where plan=pro")]
pub struct Retention {
    #[command(flatten)]
    pub ask: AskOfCohorts<flags::Retention>,
}

/// Count the users active in each period, or in trailing windows: DAU, WAU and MAU
#[derive(clap::Args)]
#[command(after_help = "Example:\n  cohortkit active events.csv --window 1,7,30")]
pub struct Active {
    #[command(flatten)]
    pub ask: Ask<flags::Active>,
}

/// Count each period's new, returning, resurrected and dormant users
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  cohortkit lifecycle events.csv --period month --known old_users.txt"
)]
pub struct Lifecycle {
    #[command(flatten)]
    pub ask: AskOfCohorts<flags::Lifecycle>,
}

/// Count the users who did each of several events in turn
///
/// On a log the steps are in time order. A store knows no order within a period, so it gives bounds.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  cohortkit funnel events.csv --steps view,cart,pay --within 7d
  cohortkit funnel events.csv --step 'Viewed, home' --step pay --within 30m --by platform")]
pub struct Funnel {
    #[command(flatten)]
    pub ask: AskOfCohorts<flags::Funnel>,
}

/// Test whether an experiment's variants retain their users differently
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  cohortkit ab events.csv --by variant --control old --offsets 1,7"
)]
pub struct Ab {
    #[command(flatten)]
    pub ask: AskOfCohorts<flags::Ab>,
}

// A question that tells new users from old.
#[derive(clap::Args)]
#[command(mut_arg("start_event", |event| event.conflicts_with("signups")))]
pub struct AskOfCohorts<F: Asks> {
    #[command(flatten)]
    ask: Ask<F>,
    #[command(flatten)]
    joining: Joining,
}

impl<F: Asks<Question: Reportable>> AskOfCohorts<F> {
    pub fn run(self) -> Result<()> {
        self.ask.answer(&self.joining)
    }
}

#[derive(clap::Args)]
pub struct Ask<F: Asks> {
    #[command(flatten)]
    flags: F,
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

impl<F: Asks<Question: Reportable>> Ask<F> {
    pub fn run(self) -> Result<()> {
        self.answer(&Joining::default())
    }

    fn answer(self, joining: &Joining) -> Result<()> {
        let (unit, question) = self.flags.question();
        let (answer, catalog) = self.data.ask(unit, &question, joining)?;
        let report = question.report(&catalog, &answer);
        if self.format != Format::Table || !io::stdout().is_terminal() {
            for warning in report.warnings().iter().chain(&report.stray_warnings()) {
                console::notice(format_args!("note: {warning}"));
            }
        }
        match self.format {
            Format::Table => report.write_table(console::output(), console::terminal())?,
            Format::Csv => report.write_csv(console::data_output())?,
            Format::Json => report.write_json(console::data_output())?,
            Format::Html => console::print(&report.html())?,
        }
        Ok(())
    }
}
