use anyhow::Result;
use cohortkit_analytics::{Activity, Entry, retention};
use cohortkit_backends::Backend;
use cohortkit_core::Unit;
use cohortkit_report::retention::RetentionReport;

use crate::{
    console::{self, Format},
    input::Input,
};

/// Show how many of each cohort came back in each later period
#[derive(clap::Args)]
#[command(
    mut_arg("files", |files| files.required(true)),
    after_help = "Example:\n  cohortkit retention events.csv.gz --user customer --time ordered_at --period month"
)]
pub struct Retention {
    /// hour, day, week or month
    #[arg(long, default_value = "week")]
    period: Unit,
    /// set, bitmap, roaring, hll, theta or bloom, or a size such as hll-p12 [default: an exact one]
    #[arg(long, value_name = "NAME", value_parser = Backend::named)]
    backend: Option<Backend>,
    /// What to print
    #[arg(long, value_enum, default_value_t = Format::Table)]
    format: Format,
    #[command(flatten)]
    input: Input,
}

impl Retention {
    pub fn run(self) -> Result<()> {
        let (activity, _) = self.input.read(self.period)?;
        let backend =
            self.backend.map_or_else(|| Backend::named(exact_backend_for(&activity)), Ok)?;
        let mut store = backend.open(activity.users())?;
        if backend.capabilities().exact {
            activity.load_positions(&mut *store)?;
        } else {
            console::notice(
                "note: a sketch cannot tell who is new, so its cohorts came from an exact pass",
            );
            activity.load(&mut *store)?;
        }
        let matrix = &retention(&*store, activity.timeline(), Entry::Signup)?;

        let report = RetentionReport {
            matrix,
            calendar: activity.calendar(),
            as_of: activity.as_of(),
            backend: backend.name(),
        };
        Ok(match self.format {
            Format::Table => report.write_table(console::output(), console::terminal()),
            Format::Csv => report.write_csv(console::output()),
            Format::Json => report.write_json(console::output()),
        }?)
    }
}

/// The bitmap is the fastest, unless its size would be out of all proportion to the events.
fn exact_backend_for(activity: &Activity) -> &'static str {
    let bytes = activity.users().len() as u64 * activity.timeline().periods().len() as u64 / 4;
    if bytes <= (activity.memberships() * 64).max(64 << 20) { "bitmap" } else { "roaring" }
}
