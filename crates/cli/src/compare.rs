use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, bail};
use cohortkit_backends::{Options, Redis, Scratch};
use cohortkit_compare::{Backend, Budgets, Comparison, Results, units};
use cohortkit_core::Unit;
use cohortkit_report::comparison as report;

use crate::{console, generate::WorkloadFlags, input::Input};

const WORKLOAD: [&str; 5] = ["users", "periods", "ids", "activity", "seed"];

/// Measure each backend's memory, latency and error, and recommend one for each job
///
/// With no FILE it measures a built-in workload.
#[derive(clap::Args)]
#[command(
    mut_arg("files", |files| files.conflicts_with_all(WORKLOAD)),
    mut_arg("from_redis", |url| url.conflicts_with_all(WORKLOAD)),
    after_help = "Example:\n  cohortkit compare events.csv.gz --max-memory 50MB --max-error 2%"
)]
pub struct Compare {
    /// hour, day, week or month
    #[arg(long, default_value = "week")]
    period: Unit,
    #[command(flatten)]
    backends: BackendsFlag,
    /// Also measure them on this Redis server or cluster, in a namespace that is deleted afterwards
    #[arg(long, value_name = "URL")]
    redis: Option<String>,
    /// Periods in a window of active users [default: 24 hours, 7 days, 4 weeks or 3 months]
    #[arg(long, value_name = "PERIODS")]
    window: Option<usize>,
    /// Skip a backend that needs more than this [default: what the machine can spare]
    #[arg(long, value_name = "SIZE", value_parser = units::parse_bytes)]
    memory_limit: Option<u64>,
    /// The folder for results.json, report.html and report.md
    #[arg(long, value_name = "DIR", default_value = "cohortkit-report")]
    out: PathBuf,
    /// What to print
    #[arg(long, value_enum, default_value_t = Format::Table)]
    format: Format,
    /// The most memory, such as 64MB
    #[arg(long, value_name = "SIZE", value_parser = units::parse_bytes, help_heading = "Budgets")]
    max_memory: Option<u64>,
    /// The worst error, such as 0.02 or 2% [default: exact backends only]
    #[arg(long, value_name = "SHARE", value_parser = units::parse_share, help_heading = "Budgets")]
    max_error: Option<f64>,
    /// The longest median time of a whole operation, such as 10ms
    #[arg(long, value_name = "TIME", value_parser = units::parse_duration, help_heading = "Budgets")]
    max_latency: Option<u64>,
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    workload: WorkloadFlags,
}

#[derive(clap::Args)]
pub struct BackendsFlag {
    /// Only these, such as roaring,hll,bloom-0.01; a sketch's bare name means several sizes
    #[arg(long, value_name = "NAMES", value_delimiter = ',', value_parser = parse_name)]
    backends: Vec<String>,
}

impl BackendsFlag {
    /// Those in this process.
    pub fn chosen(&self) -> Result<Vec<Backend>> {
        let local = self.backends.iter().filter(|name| !name.starts_with("redis-"));
        let sizes = local.map(|name| Backend::sizes(name)).collect::<Result<Vec<_>, _>>()?;
        Ok(if self.backends.is_empty() { Backend::all() } else { sizes.concat() })
    }

    /// Those to put on Redis, each at one size.
    pub fn for_redis(&self) -> Result<Vec<Backend>> {
        let mut names = Vec::from_iter(self.backends.iter().map(|name| structure(name)));
        if names.is_empty() {
            names.extend(Backend::all().iter().map(|backend| backend.capabilities().backend));
        }
        names.dedup();
        Ok(names.into_iter().map(Backend::named).collect::<Result<_, _>>()?)
    }

    pub fn names_redis(&self) -> bool {
        self.backends.iter().any(|name| name.starts_with("redis-"))
    }

    fn placed(&self, scratch: Option<&Arc<Scratch>>) -> Result<Vec<Backend>> {
        let remote = match scratch {
            Some(scratch) => {
                self.for_redis()?.iter().flat_map(|backend| backend.on_redis(scratch)).collect()
            }
            None if self.names_redis() => {
                bail!("a redis- backend needs a server: name one with --redis")
            }
            None => Vec::new(),
        };
        Ok([self.chosen()?, remote].concat())
    }
}

/// A backend's name, without where it is kept and counted.
fn structure(name: &str) -> &str {
    name.strip_prefix("redis-").map_or(name, |name| name.trim_end_matches("-server"))
}

fn parse_name(name: &str) -> Result<String> {
    Ok(Backend::named(structure(name.trim())).map(|_| name.trim().into())?)
}

/// A namespace on the server, which is emptied if the program is told to stop.
fn scratch(url: &str) -> Result<Arc<Scratch>> {
    let scratch = Arc::new(Scratch::new(&Redis::connect(url, &Options::default())?)?);
    let watched = scratch.clone();
    ctrlc::set_handler(move || watched.abandon(|| std::process::exit(130)))?;
    Ok(scratch)
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Table,
    Csv,
    Json,
    Html,
}

impl Compare {
    pub fn run(self) -> Result<()> {
        // Before the long part, so that a bad folder does not cost the measurements.
        let existing =
            self.out.ancestors().find(|folder| folder.exists()).unwrap_or(Path::new("."));
        tempfile::tempfile_in(existing).with_context(|| unwritable(&self.out))?;
        let scratch = self.redis.as_deref().map(scratch).transpose().context("--redis")?;
        let backends = self.backends.placed(scratch.as_ref())?;
        let (activity, source) = if !self.input.is_given() {
            if self.input.has_calendar() {
                bail!("--tz, --week-start and --as-of need a FILE");
            }
            let (workload, _progress) =
                (self.workload.workload(self.period), console::progress(|| "Generating".into()));
            (workload.generate()?, workload.source())
        } else {
            self.input.read(self.period)?
        };
        let comparison = Comparison {
            backends,
            budgets: Budgets {
                max_bytes: self.max_memory,
                max_error: self.max_error,
                max_latency_ns: self.max_latency,
            },
            window: self.window,
            memory_limit: self.memory_limit,
        };
        let progress = console::progress(|| "Measuring ".into());
        let results = comparison.run(&activity, source, |backend| {
            progress.inc(1);
            progress.set_message(format!(
                "{backend} ({} of {})",
                progress.position(),
                comparison.backends.len()
            ));
        });
        drop(progress);
        let closed = scratch.map(|scratch| scratch.close()).transpose();
        let results = results.and_then(|results| closed.map(|_| results))?;
        save(&results, &self.out).with_context(|| unwritable(&self.out))?;

        let path = format!("Report: {}", self.out.join("report.html").display());
        let text = match self.format {
            Format::Table => {
                format!("{}\n{path}\n", report::text(&results, console::terminal().width))
            }
            Format::Csv => report::csv(&results),
            Format::Json => results.to_json(),
            Format::Html => report::html(&results),
        };
        if !matches!(self.format, Format::Table) {
            console::notice(path);
        }
        console::print(&text)
    }
}

fn unwritable(folder: &Path) -> String {
    format!("cannot write the report to {} (--out)", folder.display())
}

/// Writes all three files before any replaces an earlier one, so a full disk leaves no partial report.
fn save(results: &Results, folder: &Path) -> Result<()> {
    fs::create_dir_all(folder)?;
    let staging = tempfile::tempdir_in(folder)?;
    let files = [
        ("results.json", results.to_json()),
        ("report.html", report::html(results)),
        ("report.md", report::markdown(results)),
    ];
    files.iter().try_for_each(|(name, text)| fs::write(staging.path().join(name), text))?;
    Ok(files
        .iter()
        .try_for_each(|(name, _)| fs::rename(staging.path().join(name), folder.join(name)))?)
}
