//! The `compare` command.

mod stored;
mod typed;

use std::{
    fs,
    path::{Path, PathBuf},
    process::ExitCode,
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result, bail};
use cohortkit_analytics::Activity;
use cohortkit_backends::{Options, Redis, Scratch};
use cohortkit_compare::{Backend, Comparison, Design, ExistingKeys, Job, Results, Source, units};
use cohortkit_core::Unit;
use cohortkit_events::Event;
use cohortkit_report::{
    comparison as report,
    verdict::{Deployment, Events, KEYS_URL, STORE_URL},
};

use crate::{
    choice::{BackendsFlag, BudgetFlags, DesignFlags},
    console,
    generate::WorkloadFlags,
    input::{Input, first_cohort},
    joining::Joining,
    saving::Draft,
};

const WORKLOAD: [&str; 5] = ["users", "periods", "ids", "activity", "seed"];

/// The period when neither `--period` nor a store gives one.
const USUAL_PERIOD: Unit = Unit::Week;

/// How long an operation is repeated for when no budget depends on its time.
const BRIEF_TIMING: Duration = Duration::from_millis(10);

/// Measure each backend's memory, latency and error, and recommend one for each job
///
/// Each recommendation has the command that makes its store, and that store's size. With no FILE it
/// measures a built-in workload.
#[derive(clap::Args)]
#[command(
    mut_arg("files", |files| files.conflicts_with_all(WORKLOAD)),
    mut_arg("from_redis", |url| url.conflicts_with_all(WORKLOAD)),
    after_help = "Examples:
  cohortkit compare events.csv.gz --max-memory 50MB --max-error 2%
  cohortkit compare sample.csv --period day --segment country --offsets 1,7,30 --max-error 2% \\
    --grow-to 50M --horizon 365 --redis redis://localhost
  cohortkit compare --store users.cohorts --backends roaring --max-memory 2GB --check"
)]
pub struct Compare {
    /// hour, day, week or month [default: week, or a store's shortest]
    #[arg(long)]
    period: Option<Unit>,
    #[command(flatten)]
    backends: BackendsFlag,
    /// Choose for this Redis server or cluster, measuring in a namespace that is deleted afterwards
    #[arg(long, value_name = "URL")]
    redis: Option<String>,
    /// Skip a backend that needs more than this [default: what the machine can spare]
    #[arg(long, value_name = "SIZE", value_parser = units::parse_bytes)]
    memory_limit: Option<u64>,
    /// The folder for results.json, report.html and report.md
    #[arg(long, value_name = "DIR", default_value = "cohortkit-report")]
    out: PathBuf,
    /// What to print
    #[arg(long, value_enum, default_value_t = Format::Table)]
    format: Format,
    #[command(flatten)]
    budgets: BudgetFlags,
    #[command(flatten)]
    design: DesignFlags,
    /// A column to break down by, whose values the error budget is for too; repeats
    #[arg(long, value_name = "COLUMN")]
    segment: Vec<String>,
    #[command(flatten)]
    input: Input,
    /// The column of event names [default: the one with a usual name, if there is one]
    #[arg(long, value_name = "COLUMN", requires = "files", help_heading = "Reading events")]
    event: Option<String>,
    #[command(flatten)]
    joining: Joining,
    #[command(flatten)]
    store: stored::StoreInput,
    #[command(flatten)]
    workload: WorkloadFlags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Table,
    Csv,
    Json,
    Html,
}

/// The events to compare on, and the store that is being chosen for them.
struct Subject {
    activity: Activity,
    source: Source,
    design: Design,
}

impl Compare {
    pub fn run(self) -> Result<ExitCode> {
        // These come before the long part, so that a mistake does not cost the measurements.
        let existing = self.out.ancestors().find(|folder| folder.exists());
        tempfile::tempfile_in(existing.unwrap_or(Path::new(".")))
            .with_context(|| unwritable(&self.out))?;
        let scratch = self.redis.as_deref().map(scratch).transpose().context("--redis")?;
        let backends = self.backends(scratch.as_ref())?;

        let Subject { activity, source, design } = self.subject()?;
        let jobs = design.jobs.clone();
        let results = self.measure(backends, design, &activity, source);
        let closed = scratch.map(|scratch| scratch.close()).transpose();
        let mut results = results.and_then(|results| closed.map(|_| results))?;
        let usage = self.input.keys.usage()?;
        results.existing_keys = usage.map(|it| ExistingKeys { keys: it.keys, bytes: it.bytes });
        save(&results, &self.out).with_context(|| unwritable(&self.out))?;

        let choices = jobs.iter().map(|&job| (job.to_string(), results.recommendations.get(job)));
        self.budgets.conclude(&self.render(&results), &Vec::from_iter(choices))
    }

    fn backends(&self, scratch: Option<&Arc<Scratch>>) -> Result<Vec<Backend>> {
        let mut backends = self.backends.in_process()?;
        match scratch {
            Some(scratch) => {
                let remote = self.backends.for_redis()?;
                backends.extend(remote.iter().flat_map(|backend| backend.on_redis(scratch)));
            }
            None if self.backends.names_redis() => {
                bail!("a redis- backend or a baseline needs a server: name one with --redis")
            }
            None => {}
        }
        Ok(backends)
    }

    fn subject(&self) -> Result<Subject> {
        if self.store.is_given() {
            return self.store.read(self.period, &self.design);
        }
        let unit = self.period.unwrap_or(USUAL_PERIOD);
        let design = self.design.design(unit);
        design.check(unit)?;
        if self.input.is_given() {
            return self.read_events(unit, design);
        }
        if self.input.has_calendar() || self.joining.is_given() || !self.segment.is_empty() {
            bail!("--tz, --week-start, --as-of, --known and --segment need a FILE");
        }
        let workload = self.workload.workload(unit);
        let _progress = console::progress(|| "Generating".into());
        Ok(Subject { activity: workload.generate()?, source: workload.source(), design })
    }

    /// Reads the events as `ingest` would, so that the store which is measured is the one it makes.
    fn read_events(&self, unit: Unit, mut design: Design) -> Result<Subject> {
        let mut segments = [self.segment.clone(), self.input.keys.segment_columns()].concat();
        segments.sort();
        segments.dedup();
        let mut recorder = self.input.recorder(unit)?.without_strays()?;
        let columns = self.joining.record(&mut recorder, &self.input.logs, &segments)?;
        let event = self.event.clone().map_or(Event::Usual, Event::Column);
        let (activity, summary) = self.input.record(recorder, &[unit], event, &columns)?;
        if let (Some(name), None) = (&design.start_event, &summary.event_column) {
            bail!(
                "no column looks like the event, so {name:?} cannot be found: name one with --event"
            );
        }
        if !activity.has_signups() && !self.joining.is_given() {
            console::notice(format_args!("note: {}: --known names them", first_cohort(&activity)));
        }
        if let Some(day) = self.input.as_of.filter(|_| design.jobs.contains(&Job::FirstSeen)) {
            console::notice(format_args!(
                "note: first-seen reads no times, so its size is for the rows up to {day} (--as-of) only"
            ));
        }
        let left_out = activity.catalog("").left_out;
        if let rows @ 1.. = [left_out.early, left_out.late].iter().flatten().map(|it| it.rows).sum()
        {
            let rows = units::count(rows);
            console::notice(format_args!(
                "note: rows left out for being dated far from the rest: {rows}"
            ));
        }

        segments.retain(|column| !columns.contains(column));
        design.signup_segments = segments;
        design.ingest_flags = typed::flags_for("ingest");
        design.first_seen_flags = typed::flags_for("first-seen");
        let names = match self.input.keys.from_redis {
            Some(_) => vec!["Keys in Redis".into()],
            None => self.input.logs.names(),
        };
        let source =
            Source::Files { names, events: activity.events(), anonymous: summary.anonymous };
        Ok(Subject { activity, source, design })
    }

    fn measure(
        &self,
        backends: Vec<Backend>,
        design: Design,
        activity: &Activity,
        source: Source,
    ) -> cohortkit_core::Result<Results> {
        let mut comparison = Comparison {
            backends,
            budgets: self.budgets.budgets(),
            design,
            target: self.design.target(),
            window: self.design.window,
            memory_limit: self.memory_limit,
            skips_hopeless: !self.backends.is_given(),
            ..Comparison::default()
        };
        if comparison.budgets.max_latency_ns.is_none() {
            comparison.time_per_operation = BRIEF_TIMING;
        }
        let progress = console::progress(|| "Measuring ".into());
        progress.set_message("the exact answers");
        comparison.run(activity, source, |step| progress.set_message(step.to_owned()))
    }

    fn render(&self, results: &Results) -> String {
        let path = format!("Report: {}", self.out.join("report.html").display());
        if !matches!(self.format, Format::Table) {
            console::notice(&path);
        }
        match self.format {
            Format::Table => {
                let text =
                    report::text(results, &self.deployment(results), console::terminal().width);
                format!("{text}\n{path}\n")
            }
            Format::Csv => report::csv(results),
            Format::Json => results.to_json(),
            Format::Html => report::html(results),
        }
    }

    /// What the printed commands name: the logs and the server as they were typed.
    fn deployment(&self, results: &Results) -> Deployment {
        let mut deployment = Deployment::of(results);
        deployment.redis = self.redis.as_deref().map(|url| without_password(url, STORE_URL));
        let files = &self.input.logs.files;
        if let Some(url) = &self.input.keys.from_redis {
            let server = ["--from-redis".into(), without_password(url, KEYS_URL)];
            deployment.events =
                Events::Keys(server.into_iter().chain(typed::key_patterns()).collect());
        } else if !files.is_empty() {
            deployment.events = Events::Files(files.iter().map(|path| as_argument(path)).collect());
        }
        deployment
    }
}

/// A path that a command will not take for a flag.
fn as_argument(path: &Path) -> String {
    let text = path.display().to_string();
    if text.starts_with('-') && text != "-" { format!("./{text}") } else { text }
}

/// A URL, or a variable to stand for it if it may hold credentials.
fn without_password(url: &str, variable: &str) -> String {
    if url.contains(['@', '?', '#']) { variable } else { url }.into()
}

/// A namespace on the server, which is emptied if the program is told to stop.
fn scratch(url: &str) -> Result<Arc<Scratch>> {
    let scratch = Arc::new(Scratch::new(&Redis::connect(url, &Options::default())?)?);
    let watched = scratch.clone();
    ctrlc::set_handler(move || watched.abandon(|| std::process::exit(130)))?;
    Ok(scratch)
}

fn unwritable(folder: &Path) -> String {
    format!("cannot write the report to {} (--out)", folder.display())
}

/// Writes all three files before any replaces an earlier one, so a full disk leaves no partial report.
fn save(results: &Results, folder: &Path) -> Result<()> {
    fs::create_dir_all(folder)?;
    let files = [
        ("results.json", results.to_json()),
        ("report.html", report::html(results)),
        ("report.md", report::markdown(results)),
    ];
    let drafts = files.iter().map(|(name, text)| Draft::of_text(&folder.join(name), text));
    drafts.collect::<Result<Vec<_>>>()?.into_iter().try_for_each(Draft::commit)
}
