//! The `peers` benchmark's figures, taken from criterion's folder.

use std::{collections::BTreeMap, fs, path::Path};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Serialize, Deserialize)]
pub struct Timing {
    pub work: String,
    pub library: String,
    /// The median, for each item.
    pub nanoseconds: f64,
    /// What else the benchmark measured.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub notes: BTreeMap<String, u64>,
}

pub fn collect(folder: &Path) -> Result<Vec<Timing>> {
    let mut timings = Vec::new();
    for work in fs::read_dir(folder)? {
        for run in fs::read_dir(work?.path())? {
            let run = run?.path().join("new");
            let read =
                |name| anyhow::Ok(serde_json::from_slice::<Value>(&fs::read(run.join(name))?)?);
            let (benchmark, estimates) = (read("benchmark.json")?, read("estimates.json")?);
            let timing = || {
                Some(Timing {
                    work: benchmark["group_id"].as_str()?.into(),
                    notes: read("../notes.json").map_or(Some(BTreeMap::new()), |notes| {
                        serde_json::from_value(notes).ok()
                    })?,
                    library: benchmark["function_id"].as_str()?.into(),
                    nanoseconds: estimates["median"]["point_estimate"].as_f64()?
                        / benchmark["throughput"]["Elements"].as_f64()?,
                })
            };
            timings.push(
                timing()
                    .with_context(|| format!("{} is not as criterion writes it", run.display()))?,
            );
        }
    }
    timings.sort_by(|a, b| (&a.work, &a.library).cmp(&(&b.work, &b.library)));
    Ok(timings)
}
