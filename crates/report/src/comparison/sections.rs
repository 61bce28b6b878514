//! A comparison's tables of figures, in whichever format.

use cohortkit_compare::{
    BackendResult, Job, Kind, Measurement, Outcome, Projection, Results, Task,
    units::{bytes, count, duration, percent},
};

use crate::{Table, table::names_by_reason};

/// A table, with what it shows.
pub struct Section {
    /// The job whose operation it shows, if it is one of those.
    pub job: Option<Job>,
    pub title: String,
    pub about: String,
    pub table: Table,
    /// Why some backends have no figures.
    pub notes: Vec<String>,
}

impl Section {
    /// The projection if there is one, each operation's figures, then the baselines' commands.
    pub fn all(results: &Results) -> Vec<Self> {
        let projection = results.projection.as_ref().map(|it| Self::of_projection(results, it));
        let jobs = Job::ALL.map(Some).into_iter().chain([None]);
        let operations = jobs.map(|job| Self::of_operation(results, job));
        projection.into_iter().chain(operations).chain(Self::of_recipes(results)).collect()
    }

    /// With no job, it is of insertion.
    fn of_operation(results: &Results, job: Option<Job>) -> Self {
        let task = job.map_or(Task::Insert, Task::from);
        let (about, own_columns) = introduce(results, task);
        let traffic: &[&str] = match results.environment.server {
            Some(_) => &["Commands", "Trips", "Moved"],
            None => &[],
        };
        let mut table =
            Table::new([&["Backend", "Memory", "Time", "Spread"], own_columns, traffic].concat());
        let mut reasons = Vec::new();
        for backend in &results.backends {
            let outcome = backend.operations.get(task);
            let mut row = vec![backend.name.clone()];
            match (outcome, outcome.status()) {
                (Outcome::Ok(measured), _) => row.extend(figures(results, task, backend, measured)),
                (_, (status, reason)) => {
                    row.push(status.into());
                    let reason = format!("{status}, because {}.", reason.unwrap_or_default());
                    reasons.push((backend.name.as_str(), reason));
                }
            }
            row.resize(table.header.len(), String::new());
            table.rows.push(row);
        }
        let note = |(reason, names): (String, String)| format!("{names}: {reason}");
        let title = job.map_or("Insertion".into(), |job| job.to_string());
        Self {
            job,
            title: format!("{title}, as measured"),
            about,
            table,
            notes: names_by_reason(reasons.into_iter()).into_iter().map(note).collect(),
        }
    }

    fn of_projection(results: &Results, projection: &Projection) -> Self {
        let mut table = Table::new([
            "Backend",
            "Measured",
            "Model was off by",
            "Projected",
            "Retention bound",
            "Active bound",
        ]);
        for projected in &projection.backends {
            let measured = results.backends.iter().find(|backend| backend.name == projected.name);
            table.rows.push(vec![
                projected.name.clone(),
                or_dash(measured.and_then(|backend| backend.bytes).map(bytes)),
                or_dash(projected.model_error.map(|error| format!("{:+.1}%", error * 100.0))),
                bytes(projected.bytes),
                or_dash(projected.retention_bound.map(percent)),
                or_dash(projected.active_bound.map(percent)),
            ]);
        }
        let about = format!(
            "The memory of the period, segment and cohort sets: as measured on the events, how far \
             the model was from that, and as projected for {} users over {} {}s. The bounds are \
             projected too.",
            count(projection.users),
            projection.periods,
            results.workload.period
        );
        Self { job: None, title: "Projected figures".into(), about, table, notes: Vec::new() }
    }

    fn of_recipes(results: &Results) -> Option<Self> {
        let is_present = |kind: &Kind| results.backends.iter().any(|it| it.family == kind.name());
        let mut table = Table::new(["Baseline", "To", "Send"]);
        for kind in Kind::all().filter(is_present) {
            let row = |&(purpose, command): &(&str, &str)| {
                [kind.name(), purpose, command].map(String::from).into()
            };
            table.rows.extend(kind.commands().iter().map(row));
        }
        let about = "The baselines are what a program in any language can do with one key for each \
                     set. Their figures are in the tables above, beside those of cohortkit's layouts.";
        (!table.rows.is_empty()).then(|| Self {
            job: None,
            title: "The plain recipes".into(),
            about: about.into(),
            table,
            notes: Vec::new(),
        })
    }
}

/// What an operation is, and the titles of the columns that are its own.
fn introduce(results: &Results, task: Task) -> (String, &'static [&'static str]) {
    let workload = &results.workload;
    let period = &workload.period;
    let segments = if workload.segments.is_empty() { "" } else { ", for everyone and by segment" };
    match task {
        Task::Retention => (
            format!(
                "Every cohort against {}{segments}. Error is in points of the retention rate: 31% \
                 for a true 30% is 1%.",
                match workload.offsets.is_empty() {
                    true => format!("every {period} from its own onward"),
                    false => "the chosen offsets".into(),
                }
            ),
            &["Mean error", "Worst cell", "Bound", "Coverage"],
        ),
        Task::Active => (
            format!(
                "The distinct users in every rolling {}-{period} window{segments}. It needs no \
                 cohort sets. Error is relative to the true count.",
                workload.window
            ),
            &["Mean error", "Worst window", "Bound", "Coverage"],
        ),
        Task::FirstSeen => (
            format!(
                "Each {period}'s active users in turn, marked new or not against one set of \
                 everyone seen. Error is the share of new users wrongly called old."
            ),
            &["Per id", "While filling", "When full", "Bound"],
        ),
        Task::Insert => (
            format!(
                "Mapping the ids and building every cohort's and every {period}'s sets. Memory and \
                 time include the dictionary's, which are also shown apart."
            ),
            &["Per id", "Dictionary", "Its time"],
        ),
    }
}

fn figures(
    results: &Results,
    task: Task,
    backend: &BackendResult,
    measured: &Measurement,
) -> Vec<String> {
    let latency = measured.latency;
    let workload = &results.workload;
    let half_spread = latency.p75_ns.saturating_sub(latency.p25_ns) as f64 / 2.0;
    let spread = half_spread / latency.median_ns.max(1) as f64;
    let spread = (latency.samples > 1).then(|| format!("±{:.0}%", spread * 100.0));
    let per_id = |ids: u64| format!("{:.1} ns", latency.median_ns as f64 / ids as f64);
    let errors = measured.error.map_or([None; 3], |it| [Some(it.mean), Some(it.max), it.bound]);
    let errors = errors.map(|share| or_dash(share.map(percent)));

    let mut cells = vec![bytes(measured.bytes), duration(latency.median_ns), or_dash(spread)];
    match task {
        Task::Retention | Task::Active => {
            cells.extend(errors);
            cells.push(or_dash(measured.error.and_then(|error| error.coverage).map(percent)));
        }
        Task::FirstSeen => {
            cells.push(per_id(workload.memberships));
            cells.extend(errors);
        }
        Task::Insert => cells.extend([
            per_id(workload.memberships * (1 + workload.segments.len() as u64) + workload.users),
            backend.dictionary_bytes.filter(|&size| size > 0).map_or("none".into(), bytes),
            or_dash(measured.dictionary_ns.map(duration)),
        ]),
    }
    if let Some(traffic) = measured.traffic {
        cells.extend([count(traffic.commands), count(traffic.round_trips), bytes(traffic.bytes)]);
    }
    cells
}

fn or_dash(figure: Option<String>) -> String {
    figure.unwrap_or_else(|| "-".into())
}
