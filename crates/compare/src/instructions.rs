use cohortkit_core::{Error, Result};
use serde_json::Value;

use crate::{Outcome, Results, Task};

impl Results {
    /// Adds the counts that gungraun printed with `--output-format=json`, and returns how many.
    ///
    /// A benchmark's function is named for its backend, with `_` for `-` and `.`, and its id is
    /// the operation's name. Any other benchmark is an error, and nothing is added.
    pub fn add_instructions(&mut self, gungraun_json: &str) -> Result<usize> {
        let invalid =
            |cause: String| Error::Invalid(format!("cannot use gungraun's output: {cause}"));
        let (mut backends, mut added) = (self.backends.clone(), 0);
        for summary in serde_json::Deserializer::from_str(gungraun_json).into_iter::<Value>() {
            let summary = summary.map_err(|cause| invalid(cause.to_string()))?;
            let [function, id] =
                ["function_name", "id"].map(|field| summary[field].as_str().unwrap_or_default());
            let backend = backends
                .iter_mut()
                .find(|backend| backend.name.replace(['-', '.'], "_") == function);
            let task = Task::ALL.into_iter().find(|task| task.name() == id);
            let Some(Outcome::Ok(measured)) =
                backend.zip(task).map(|(backend, task)| backend.operations.get_mut(task))
            else {
                return Err(invalid(format!(
                    "the results have no operation {id:?} of a backend {function:?}"
                )));
            };
            let count = summary
                .pointer("/profiles/0/data/total/metrics/Ir/values/new")
                .and_then(Value::as_u64);
            let count = count.filter(|&count| count > 0);
            measured.instructions = Some(
                count
                    .ok_or_else(|| invalid(format!("{function} {id} has no instruction count")))?,
            );
            added += 1;
        }
        if added == 0 {
            return Err(invalid("it has no benchmarks".into()));
        }
        self.backends = backends;
        Ok(added)
    }
}
