//! Results go to standard output. Notices go to standard error, as does progress on a terminal.

use std::{
    fmt::Display,
    io::{self, BufWriter, IsTerminal, LineWriter, Write},
    time::Duration,
};

use cohortkit_report::questions::{Terminal, printable};
use indicatif::{ProgressBar, ProgressFinish, ProgressState, ProgressStyle};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Table,
    Csv,
    Json,
}

/// Standard output, for text that the caller has made safe for a terminal.
pub fn output() -> impl Write + Send {
    BufWriter::with_capacity(1 << 16, io::stdout())
}

/// Standard output, for users' data. A pipe or a file gets it as it is, and a terminal gets no
/// character that could command it.
pub fn data_output() -> Box<dyn Write + Send> {
    if io::stdout().is_terminal() {
        Box::new(LineWriter::with_capacity(1 << 16, Printable(io::stdout())))
    } else {
        Box::new(output())
    }
}

struct Printable<W>(W);

impl<W: Write> Write for Printable<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write_all(printable_lines(&String::from_utf8_lossy(bytes)).as_bytes())?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// Text whose only control characters are line ends and tabs.
fn printable_lines(text: &str) -> String {
    let line = |line: &str| {
        let fields = line.strip_suffix('\r').unwrap_or(line).split('\t');
        Vec::from_iter(fields.map(printable)).join("\t")
    };
    Vec::from_iter(text.split('\n').map(line)).join("\n")
}

pub fn print(text: &str) -> anyhow::Result<()> {
    let mut out = data_output();
    Ok(out.write_all(text.as_bytes()).and_then(|()| out.flush())?)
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
    _ = writeln!(io::stderr(), "{}", printable_lines(&message.to_string()));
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
