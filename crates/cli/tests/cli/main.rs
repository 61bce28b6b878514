//! The commands, run as a user runs them.

mod baselines;
mod bloom_key;
mod compare;
mod failover;
mod filters;
mod first_seen;
mod funnels;
mod gate;
mod help;
#[cfg(feature = "kafka")]
mod kafka;
mod kvrocks;
mod logs;
mod plan;
mod privacy;
mod questions;
mod reading;
mod redis;
mod retention;
mod sample;
mod segment_keys;
mod serve;
mod stores;
mod upkeep;
mod verdict;
mod writing;

use std::{
    fs,
    path::PathBuf,
    process::{Child, Command, Stdio},
};

use serde_json::Value;
use tempfile::TempDir;

/// An empty folder to run commands in.
struct Folder(TempDir);

struct Output {
    code: i32,
    out: String,
    err: String,
}

impl Folder {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn with(name: &str, content: &str) -> Self {
        let folder = Self::new();
        fs::write(folder.path(name), content).unwrap();
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// A shell command, with the program on the path.
    fn shell(&self, command: &str) -> Command {
        let program = PathBuf::from(env!("CARGO_BIN_EXE_cohortkit"));
        let path =
            format!("{}:{}", program.parent().unwrap().display(), std::env::var("PATH").unwrap());
        let mut shell = Command::new("bash");
        shell.args(["-o", "pipefail", "-c", command]).env("PATH", path).current_dir(&self.0);
        shell
    }

    /// Starts one program.
    fn spawn(&self, command: &str) -> Child {
        self.shell(&format!("exec {command}"))
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap()
    }

    fn run(&self, command: &str) -> Output {
        let output = self.shell(command).output().unwrap();
        let [out, err] =
            [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
        Output { code: output.status.code().unwrap_or(-1), out, err }
    }

    /// The output of a command that must succeed.
    #[track_caller]
    fn ok(&self, command: &str) -> String {
        let Output { code, out, err } = self.run(command);
        assert_eq!(code, 0, "{err}");
        out
    }

    #[track_caller]
    fn json(&self, command: &str) -> Value {
        serde_json::from_str(&self.ok(&format!("{command} --format json"))).unwrap()
    }

    /// Asserts that a command fails with this in its message, and prints no result.
    #[track_caller]
    fn refuses(&self, command: &str, message: &str) {
        let Output { code, out, err } = self.run(command);
        assert!(
            code == 2 && out.is_empty() && err.contains(message),
            "{command}: exit {code}: {err}"
        );
    }
}

fn online_retail() -> String {
    let path =
        cohortkit_testkit::dataset("online-retail/online_retail.csv.gz").canonicalize().unwrap();
    format!("'{}' --user CustomerID --time InvoiceDate --period month", path.display())
}
