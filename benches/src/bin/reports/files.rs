//! The `reports` folder.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use cohortkit_benches::Case;
use cohortkit_compare::{Measurement, Results, Task};
use serde::{Serialize, de::DeserializeOwned};

/// Where a path from the top of the repository is.
pub fn in_repository(path: impl AsRef<Path>) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

pub fn path(name: &str) -> PathBuf {
    in_repository("reports").join(name)
}

pub fn write(name: &str, text: &str) -> Result<()> {
    write_to(&path(name), text.as_bytes())
}

/// Writes a file, and any folders above it that are not there.
pub fn write_to(path: &Path, content: &[u8]) -> Result<()> {
    fs::create_dir_all(path.parent().context("a file has a folder")?)?;
    fs::write(path, content).with_context(|| format!("cannot write {}", path.display()))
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
