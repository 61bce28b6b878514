//! Whether one results file is worse than another.

use cohortkit_core::{Error, Result};

use crate::{BackendResult, Environment, Measurement, Results, Source, Task};

/// How far each figure may grow, as a fraction of the baseline's.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Thresholds {
    /// Bytes.
    pub memory: f64,
    /// Mean and worst error. Interval coverage may fall by this much, as a share of the intervals.
    pub error: f64,
    /// Instruction counts.
    pub instructions: f64,
    /// Commands sent to a server, and bytes moved.
    pub traffic: f64,
    /// Wall time, which is only shown unless this is set.
    pub time: Option<f64>,
    /// Whether a gated figure that cannot be compared fails.
    pub strict: bool,
}

impl Default for Thresholds {
    fn default() -> Self {
        Self {
            memory: 0.02,
            error: 0.05,
            instructions: 0.05,
            traffic: 0.05,
            time: None,
            strict: false,
        }
    }
}

/// Errors below this are rounding, which may differ between maths libraries.
const ERROR_NOISE: f64 = 1e-7;

/// What a check is about.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Figure {
    /// That the operation was measured at all.
    Presence,
    /// An exact backend's wrong answers.
    Exactness,
    /// Bytes.
    Memory,
    /// The dictionary's bytes.
    Dictionary,
    /// The mean error.
    MeanError,
    /// The worst error.
    WorstError,
    /// The share of intervals that held the truth.
    Coverage,
    /// The instruction count.
    Instructions,
    /// Commands sent to a server.
    Commands,
    /// Bytes sent to and from it.
    Moved,
    /// The median wall time, in nanoseconds.
    Time,
}

/// What a check found.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Finding {
    /// Within its threshold, or better.
    Passed,
    /// Past its threshold, or for an exact backend, wrong.
    Worse,
    /// In the baseline, and gone.
    Missing,
    /// Not in the baseline.
    New,
    /// Measured under conditions that make the two figures unlike.
    Incomparable,
    /// Shown, but not gated.
    Ungated,
}

/// One figure of one operation, then and now.
#[derive(Debug, Clone, PartialEq)]
#[expect(missing_docs)]
pub struct Check {
    pub backend: String,
    pub task: Task,
    pub figure: Figure,
    pub baseline: Option<f64>,
    pub current: Option<f64>,
    pub finding: Finding,
}

/// The outcome of gating.
#[derive(Debug, Clone, PartialEq)]
pub struct Verdict {
    /// Every check, by backend and operation.
    pub checks: Vec<Check>,
    /// The thresholds that they were held to.
    pub thresholds: Thresholds,
    /// What makes instruction counts incomparable, if anything.
    pub instruction_differences: Vec<String>,
    /// What makes wall times incomparable, if anything.
    pub time_differences: Vec<String>,
    /// What makes a server's memory and traffic incomparable, if anything.
    pub server_differences: Vec<String>,
    /// Whether one file is of format 1 and the other is not, so that first-seen's worst error means
    /// another thing in each. Its mean error is gated all the same.
    first_seen_worst_differs: bool,
}

impl Verdict {
    /// Holds `current` to `baseline`. Fails if they were not measured on the same workload.
    pub fn new(baseline: &Results, current: &Results, thresholds: Thresholds) -> Result<Self> {
        check_same_workload(baseline, current)?;
        let differences = |of| differences(&baseline.environment, &current.environment, of);
        let mut verdict = Self {
            checks: Vec::new(),
            thresholds,
            instruction_differences: differences(Figure::Instructions),
            time_differences: differences(Figure::Time),
            first_seen_worst_differs: (baseline.format == 1) != (current.format == 1),
            server_differences: match (&baseline.environment.server, &current.environment.server) {
                (Some(before), Some(after)) if before != after => {
                    vec![format!("{before} against {after}")]
                }
                _ => Vec::new(),
            },
        };
        let find = |results: &'_ Results, name: &str| {
            results.backends.iter().position(|backend| backend.name == name)
        };
        for before in &baseline.backends {
            verdict.check_backend(
                &before.name,
                Some(before),
                find(current, &before.name).map(|at| &current.backends[at]),
            );
        }
        for after in current.backends.iter().filter(|after| find(baseline, &after.name).is_none()) {
            verdict.check_backend(&after.name, None, Some(after));
        }
        if verdict.checks.iter().all(|check| check.finding == Finding::New) {
            return Err(Error::Invalid("the baseline has no measurements to gate against".into()));
        }
        Ok(verdict)
    }

    /// The checks that fail the gate.
    pub fn failures(&self) -> impl Iterator<Item = &Check> {
        self.checks.iter().filter(|check| match check.finding {
            Finding::Worse | Finding::Missing => true,
            Finding::Incomparable => self.thresholds.strict,
            Finding::Passed | Finding::New | Finding::Ungated => false,
        })
    }

    fn check_backend(
        &mut self,
        name: &str,
        before: Option<&BackendResult>,
        after: Option<&BackendResult>,
    ) {
        let exact = [before, after].into_iter().flatten().any(|backend| backend.exact);
        let is_on_server = before.is_some_and(BackendResult::is_on_server);
        for task in Task::ALL {
            let [then, now] = [before, after].map(|backend| figures(backend, task, exact));
            // One line for an operation that is gone, not one for each of its figures.
            let gone = now.is_empty();
            let mut wanted = Vec::from_iter(then.iter().chain(&now).map(|(figure, _)| *figure));
            wanted.sort_by_key(|&figure| figure as u8);
            wanted.dedup();
            if task == Task::FirstSeen && self.first_seen_worst_differs {
                wanted.retain(|&figure| figure != Figure::WorstError);
            }
            for figure in wanted.into_iter().filter(|&figure| gone == (figure == Figure::Presence))
            {
                let [baseline, current] = [&then, &now]
                    .map(|all| all.iter().find(|known| known.0 == figure).map(|known| known.1));
                let finding = self.judge(figure, is_on_server, baseline, current);
                self.checks.push(Check {
                    backend: name.into(),
                    task,
                    figure,
                    baseline,
                    current,
                    finding,
                });
            }
        }
    }

    fn judge(
        &self,
        figure: Figure,
        is_on_server: bool,
        baseline: Option<f64>,
        current: Option<f64>,
    ) -> Finding {
        let Thresholds { memory, error, instructions, traffic, time, .. } = self.thresholds;
        let (before, after) = match (baseline, current) {
            (_, Some(wrong)) if figure == Figure::Exactness && wrong > 0.0 => {
                return Finding::Worse;
            }
            (Some(before), Some(after)) => (before, after),
            (Some(_), None) => return Finding::Missing,
            (None, _) => return Finding::New,
        };
        let is_worse = match (figure, time) {
            (Figure::Time, None) => return Finding::Ungated,
            (Figure::Time, _) if !self.time_differences.is_empty() => return Finding::Incomparable,
            (Figure::Instructions, _) if !self.instruction_differences.is_empty() => {
                return Finding::Incomparable;
            }
            (
                Figure::Memory
                | Figure::Dictionary
                | Figure::Commands
                | Figure::Moved
                | Figure::Time,
                _,
            ) if is_on_server && !self.server_differences.is_empty() => {
                return Finding::Incomparable;
            }
            (Figure::Commands | Figure::Moved, _) => after > before * (1.0 + traffic),
            (Figure::Time, Some(time)) => after > before * (1.0 + time),
            (Figure::Instructions, _) => after > before * (1.0 + instructions),
            (Figure::Memory | Figure::Dictionary, _) => after > before * (1.0 + memory),
            (Figure::MeanError | Figure::WorstError, _) => {
                after > before * (1.0 + error) + ERROR_NOISE
            }
            (Figure::Coverage, _) => after < before - error,
            (Figure::Presence | Figure::Exactness, _) => false,
        };
        if is_worse { Finding::Worse } else { Finding::Passed }
    }
}

/// The figures that an operation has, or none if it was not measured.
fn figures(backend: Option<&BackendResult>, task: Task, exact: bool) -> Vec<(Figure, f64)> {
    let backend = backend.filter(|backend| backend.status == "ok" || task == Task::FirstSeen);
    let Some((backend, measured)) =
        backend.and_then(|backend| Some((backend, backend.operations.get(task).ok()?)))
    else {
        return Vec::new();
    };
    let Measurement { bytes, latency, instructions, traffic, wrong, error, .. } = *measured;
    let is_insert = task == Task::Insert;
    let estimated = error.filter(|_| !exact);
    let wrong = wrong.unwrap_or(0).max(measured.is_inexact().into());
    let all = [
        (Figure::Presence, Some(1.0)),
        (Figure::Exactness, (exact && (error.is_some() || wrong > 0)).then_some(wrong as f64)),
        (
            Figure::Memory,
            if is_insert { backend.bytes } else { Some(bytes) }.map(|bytes| bytes as f64),
        ),
        (
            Figure::Dictionary,
            backend.dictionary_bytes.filter(|_| is_insert).map(|bytes| bytes as f64),
        ),
        (Figure::MeanError, estimated.map(|error| error.mean)),
        (Figure::WorstError, estimated.map(|error| error.max)),
        (Figure::Coverage, estimated.and_then(|error| error.coverage)),
        (Figure::Instructions, instructions.map(|count| count as f64)),
        (Figure::Commands, traffic.map(|traffic| traffic.commands as f64)),
        (Figure::Moved, traffic.map(|traffic| traffic.bytes as f64)),
        (Figure::Time, Some(latency.median_ns as f64)),
    ];
    all.into_iter().filter_map(|(figure, value)| Some((figure, value?))).collect()
}

fn check_same_workload(baseline: &Results, current: &Results) -> Result<()> {
    let [before, after] = [baseline, current].map(|results| {
        let mut workload = results.workload.clone();
        // A log may be renamed.
        if let Source::Files { names, .. } = &mut workload.source {
            names.clear();
        }
        serde_json::json!(workload).as_object().cloned().unwrap_or_default()
    });
    // A field that has its default value is left out of a file.
    let fields = std::collections::BTreeSet::from_iter(before.keys().chain(after.keys()));
    let difference = |field: &String| {
        let [then, now] = [&before, &after].map(|all| all.get(field).cloned().unwrap_or_default());
        (then != now).then(|| format!("{field} {then} against {now}"))
    };
    let unlike = Vec::from_iter(fields.into_iter().filter_map(difference));
    if unlike.is_empty() {
        return Ok(());
    }
    Err(Error::Invalid(format!("the two files are of different workloads: {}", unlike.join("; "))))
}

/// What differs between two environments that bears on instruction counts, or on times.
fn differences(before: &Environment, after: &Environment, figure: Figure) -> Vec<String> {
    let [before, after] = [before, after].map(|environment| {
        let Environment { toolchain, platform, cpu, simd, optimized, .. } = environment.clone();
        let build = if optimized { "release" } else { "debug" }.into();
        // Valgrind hides AVX-512, so every processor with AVX2 runs the same instructions under it.
        let (cpu, simd) = if figure == Figure::Time {
            (cpu, simd)
        } else {
            (String::new(), simd.replace("avx512", "avx2"))
        };
        [
            ("toolchain", toolchain),
            ("platform", platform),
            ("CPU", cpu),
            ("vector instructions", simd),
            ("build", build),
        ]
    });
    let unlike = before.into_iter().zip(after).filter(|(before, after)| before != after);
    unlike.map(|((name, before), (_, after))| format!("{name} {before} against {after}")).collect()
}
