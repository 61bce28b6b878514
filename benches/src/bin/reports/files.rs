//! The `reports` folder.

use std::{fs, path::PathBuf};

use anyhow::{Context, Result};
use cohortkit_benches::Case;
use cohortkit_compare::{Measurement, Results, Task};
use serde::{Serialize, de::DeserializeOwned};

fn path(name: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "..", "reports", name].iter().collect()
}

pub fn write(name: &str, text: &str) -> Result<()> {
    let path = path(name);
    fs::create_dir_all(path.parent().context("a file has a folder")?)?;
    fs::write(&path, text).with_context(|| format!("cannot write reports/{name}"))
}

pub fn save(name: &str, results: &impl Serialize) -> Result<()> {
    write(&format!("results/{name}.json"), &(serde_json::to_string(results)? + "\n"))
}

pub fn load<T: DeserializeOwned>(name: &str) -> Result<T> {
    let read =
        || anyhow::Ok(serde_json::from_slice(&fs::read(path(&format!("results/{name}.json")))?)?);
    read().with_context(|| format!("cannot read reports/results/{name}.json"))
}

pub fn results(case: &Case) -> Result<Results> {
    load(&case.name)
}

/// A backend's figures for an operation, if it was measured.
pub fn measured<'a>(
    results: &'a Results,
    backend: &str,
    task: impl Into<Task>,
) -> Option<&'a Measurement> {
    results.backends.iter().find(|known| known.name == backend)?.operations.get(task).ok()
}
