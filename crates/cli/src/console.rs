//! Results go to standard output. Notices go to standard error, as does progress on a terminal.

use std::{
    fmt::Display,
    fs::{self, File},
    io::{self, BufWriter, IsTerminal, Write},
    path::Path,
    time::Duration,
};

use anyhow::Context;
use cohortkit_report::questions::Terminal;
use indicatif::{ProgressBar, ProgressFinish, ProgressState, ProgressStyle};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Table,
    Csv,
    Json,
}

pub fn output() -> impl Write {
    BufWriter::with_capacity(1 << 16, io::stdout().lock())
}

pub fn print(text: &str) -> anyhow::Result<()> {
    let mut out = output();
    Ok(out.write_all(text.as_bytes()).and_then(|()| out.flush())?)
}

/// Writes a file, which appears or replaces an earlier one only once it is whole.
pub fn save<T>(
    path: &Path,
    write: impl FnOnce(&mut (dyn Write + Send)) -> io::Result<T>,
) -> anyhow::Result<T> {
    let save = || {
        let staging = tempfile::tempdir_in(path.parent().unwrap_or(path))?;
        let staged = staging.path().join("file");
        let result = write(&mut File::create(&staged)?)?;
        fs::rename(staged, path).map(|()| result)
    };
    save().with_context(|| format!("cannot write {}", path.display()))
}

pub fn terminal() -> Terminal {
    let is_terminal = io::stdout().is_terminal();
    let unwanted = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty())
        || std::env::var_os("TERM").is_some_and(|term| term == "dumb");
    let width = terminal_size::terminal_size_of(io::stdout()).map(|(width, _)| width.0.into());
    let width = width.or_else(|| std::env::var("COLUMNS").ok()?.parse().ok());
    Terminal { width, color: is_terminal && !unwanted }
}

pub fn notice(message: impl Display) {
    // With standard error closed there is nobody left to tell.
    _ = writeln!(io::stderr(), "{message}");
}

/// Shows what `status` says until it is dropped.
pub fn progress(status: impl Fn() -> String + Clone + Send + Sync + 'static) -> ProgressBar {
    let style =
        ProgressStyle::with_template("{spinner} {status}{msg}").expect("the template is valid");
    let write =
        move |_: &ProgressState, out: &mut dyn std::fmt::Write| _ = out.write_str(&status());
    let bar = ProgressBar::new_spinner()
        .with_style(style.with_key("status", write))
        .with_finish(ProgressFinish::AndClear);
    if !bar.is_hidden() {
        bar.enable_steady_tick(Duration::from_millis(120));
    }
    bar
}
