use std::{
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, Result};
use cohortkit_compare::{
    Results,
    gate::{Thresholds, Verdict},
    units::parse_growth,
};

use crate::console;

/// Fail if one results file is worse than another, and print a Markdown table
///
/// Exits with 1 on a wrong exact answer, more memory, more error, more instructions or traffic, or a
/// measurement that has gone missing, and with 2 if the files are of different workloads.
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  cohortkit gate baseline.json cohortkit-report/results.json --memory 5%"
)]
pub struct Gate {
    /// The results.json to hold to
    baseline: PathBuf,
    /// The results.json to check
    current: PathBuf,
    /// How much memory may grow
    #[arg(long, value_name = "GROWTH", value_parser = parse_growth, default_value_t = Thresholds::default().memory)]
    memory: f64,
    /// How much an error may grow, relative to itself
    #[arg(long, value_name = "GROWTH", value_parser = parse_growth, default_value_t = Thresholds::default().error)]
    error: f64,
    /// How much an instruction count may grow
    #[arg(long, value_name = "GROWTH", value_parser = parse_growth, default_value_t = Thresholds::default().instructions)]
    instructions: f64,
    /// How much the commands sent to Redis, and the bytes moved, may grow
    #[arg(long, value_name = "GROWTH", value_parser = parse_growth, default_value_t = Thresholds::default().traffic)]
    traffic: f64,
    /// How much wall time may grow, such as 50% [default: shown, not gated]
    #[arg(long, value_name = "GROWTH", value_parser = parse_growth)]
    time: Option<f64>,
    /// Also fail when another toolchain or CPU makes a gated figure incomparable
    #[arg(long)]
    strict: bool,
}

impl Gate {
    pub fn run(self) -> Result<ExitCode> {
        let Self { memory, error, instructions, traffic, time, strict, .. } = self;
        let thresholds = Thresholds { memory, error, instructions, traffic, time, strict };
        let verdict = Verdict::new(
            &read_results(&self.baseline)?,
            &read_results(&self.current)?,
            thresholds,
        )?;
        let printed = console::print(&cohortkit_report::gate::markdown(&verdict));
        // A closed pipe must not turn a failure into success.
        if verdict.failures().next().is_some() {
            return Ok(ExitCode::FAILURE);
        }
        printed.map(|()| ExitCode::SUCCESS)
    }
}

/// Add gungraun's instruction counts to a results file, for the gate
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  cargo bench --bench instructions -- --output-format=json > counts.json\n  \
                        cohortkit add-instructions results.json counts.json"
)]
pub struct AddInstructions {
    /// The results.json to change
    results: PathBuf,
    /// What gungraun printed
    counts: PathBuf,
}

impl AddInstructions {
    pub fn run(self) -> Result<()> {
        let mut results = read_results(&self.results)?;
        let added = results
            .add_instructions(&read(&self.counts)?)
            .with_context(|| self.counts.display().to_string())?;
        crate::saving::Draft::of_text(&self.results, &results.to_json())?.commit()?;
        console::notice(format_args!("note: added {added} instruction counts"));
        Ok(())
    }
}

fn read_results(path: &Path) -> Result<Results> {
    Results::from_json(&read(path)?).with_context(|| path.display().to_string())
}

fn read(path: &Path) -> Result<String> {
    cohortkit_events::read_text(path, MAX_FILE_BYTES)
        .with_context(|| format!("cannot read {}", path.display()))
}

/// A results file is about a megabyte at most.
const MAX_FILE_BYTES: u64 = 64 << 20;
