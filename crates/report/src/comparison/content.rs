//! What a comparison's report says, in whichever format.

use cohortkit_compare::{
    BackendResult, Budgets, Job, Measurement, Outcome, Results, Source,
    units::{bytes, count, duration, percent},
};

use crate::Table;

/// One operation's figures.
pub struct Section {
    /// `None` for insertion, which no backend is chosen for.
    pub job: Option<Job>,
    pub title: String,
    pub about: String,
    pub table: Table,
    /// Why some backends have no figures.
    pub notes: Vec<String>,
}

impl Section {
    pub fn all(results: &Results) -> Vec<Self> {
        Job::ALL.map(Some).into_iter().chain([None]).map(|job| Self::new(results, job)).collect()
    }

    fn new(results: &Results, job: Option<Job>) -> Self {
        let (window, period) = (results.workload.window, &results.workload.period);
        let (about, extra): (String, &[&str]) = match job {
            Some(Job::Retention) => (
                format!(
                    "Every cohort against every {period} from its own onward. Error is in points of the retention rate: 31% for a true 30% is 1%."
                ),
                &["Mean error", "Worst cell", "Coverage"],
            ),
            Some(Job::Active) => (
                format!(
                    "The distinct users in every rolling {window}-{period} window. It needs no cohort sets. Error is relative to the true count."
                ),
                &["Mean error", "Worst window", "Coverage"],
            ),
            Some(Job::FirstSeen) => (
                format!(
                    "Each {period}'s active users in turn, marked new or not against one set of everyone seen. Error is the share of new users wrongly called old."
                ),
                &["Per id", "New called old"],
            ),
            None => (
                format!(
                    "Mapping the ids and building every cohort's and every {period}'s set. Memory and time include the dictionary's, which are also shown apart."
                ),
                &["Per id", "Dictionary", "Its time"],
            ),
        };
        let traffic: &[&str] = if results.environment.server.is_some() {
            &["Commands", "Trips", "Moved"]
        } else {
            &[]
        };
        let mut table =
            Table::new([&["Backend", "Memory", "Time", "Spread"], extra, traffic].concat());
        let mut reasons: Vec<(String, Vec<&str>)> = Vec::new();
        for backend in &results.backends {
            let outcome = job.map_or(&backend.operations.insert, |job| backend.operations.get(job));
            let mut row = vec![backend.name.clone()];
            match (outcome, outcome.status()) {
                (Outcome::Ok(measured), _) => row.extend(figures(results, job, backend, measured)),
                (_, (status, reason)) => {
                    row.push(status.into());
                    let reason = format!("{status}, because {}.", reason.unwrap_or_default());
                    match reasons.iter_mut().find(|known| known.0 == reason) {
                        Some(known) => known.1.push(&backend.name),
                        None => reasons.push((reason, vec![&backend.name])),
                    }
                }
            }
            row.resize(table.header.len(), String::new());
            table.rows.push(row);
        }
        let notes = reasons
            .into_iter()
            .map(|(reason, names)| format!("{}: {reason}", names.join(", ")))
            .collect();
        Self {
            job,
            title: job.map_or("Insertion".into(), |job| job.to_string()),
            about,
            table,
            notes,
        }
    }
}

fn figures(
    results: &Results,
    job: Option<Job>,
    backend: &BackendResult,
    measured: &Measurement,
) -> Vec<String> {
    let or_dash = |figure: Option<String>| figure.unwrap_or_else(|| "-".into());
    let (latency, error, workload) = (measured.latency, measured.error, &results.workload);
    let spread = latency.p75_ns.saturating_sub(latency.p25_ns) as f64
        / 2.0
        / latency.median_ns.max(1) as f64;
    let spread = (latency.samples > 1).then(|| format!("±{:.0}%", spread * 100.0));
    let per_id = |ids: u64| format!("{:.1} ns", latency.median_ns as f64 / ids as f64);
    let mut cells = vec![bytes(measured.bytes), duration(latency.median_ns), or_dash(spread)];
    match job {
        Some(Job::Retention | Job::Active) => {
            let shares =
                [error.map(|e| e.mean), error.map(|e| e.max), error.and_then(|e| e.coverage)];
            cells.extend(shares.map(|share| or_dash(share.map(percent))));
        }
        Some(Job::FirstSeen) => {
            cells.extend([per_id(workload.memberships), or_dash(error.map(|e| percent(e.max)))])
        }
        None => cells.extend([
            per_id(workload.memberships + workload.users),
            backend.dictionary_bytes.filter(|&size| size > 0).map_or("none".into(), bytes),
            or_dash(measured.dictionary_ns.map(duration)),
        ]),
    }
    if let Some(traffic) = measured.traffic {
        cells.extend([count(traffic.commands), count(traffic.round_trips), bytes(traffic.bytes)]);
    }
    cells
}

fn counted(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", count(number), if number == 1 { "" } else { "s" })
}

/// Sentences on the events and the budgets.
pub fn describe(results: &Results) -> Vec<String> {
    let (workload, Budgets { max_bytes, max_error, max_latency_ns }) =
        (&results.workload, results.budgets);
    let source = match &workload.source {
        Source::Generated { ids, activity, seed } => {
            let activity =
                activity.map(|share| format!(", {} active", percent(share))).unwrap_or_default();
            format!("The built-in workload ({ids} ids{activity}, seed {seed})")
        }
        Source::Files { names, events, .. } if names.len() > 3 => {
            format!("{} files ({})", names.len(), counted(*events, "event"))
        }
        Source::Files { names, events, .. } => {
            format!("{} ({})", names.join(", "), counted(*events, "event"))
        }
    };
    let (users, periods) =
        (counted(workload.users, "user"), counted(workload.periods as u64, &workload.period));
    let budgets = [
        max_bytes.map(|limit| format!("memory {}", bytes(limit))),
        Some(
            max_error.map_or("exact answers only (--max-error admits sketches)".into(), |limit| {
                format!("worst error {}", percent(limit))
            }),
        ),
        max_latency_ns.map(|limit| format!("time {}", duration(limit))),
    ];
    let mut sentences = vec![
        format!(
            "{source}: {users} over {periods} from {}, as of {}.",
            workload.first, workload.as_of
        ),
        format!("Budgets: {}.", Vec::from_iter(budgets.into_iter().flatten()).join(", ")),
    ];
    if !results.environment.optimized {
        sentences
            .push("This was a debug build, so its times say little: build with --release.".into());
    }
    sentences
}

/// How the figures were measured, by topic.
pub fn method(results: &Results) -> Vec<(&'static str, String)> {
    let (workload, machine) = (&results.workload, &results.environment);
    let skipped = match workload.source {
        Source::Files { anonymous: rows @ 1.., .. } => {
            format!(" The input had {} with no user id, left out.", counted(rows, "row"))
        }
        _ => String::new(),
    };
    let period = &workload.period;
    let redis = machine.server.iter().map(|server| ("Redis", format!(
        "The redis- backends ran on {server}, in a namespace of their own. Their memory is the server's MEMORY USAGE of each key, and their time includes the network. \
         Those that end in -server count there; the others fetch each set once and count here, on up to four threads. \
         Commands, round trips and bytes moved are for one run of the whole operation.")));
    let topics = vec![
        ("Backends", "set is a hash set, bitmap has a bit for each id, and roaring is a compressed bitmap: all exact. \
             hll-p14 is HyperLogLog with 2^14 registers, theta-k4096 a Theta sketch that samples 4,096 hashes, \
             and bloom-0.01 a Bloom filter with at most 1% false positives.".into()),
        (
            "Sets", format!(
            "Every backend was given each {period}'s active users ({} in all) and each {period}'s cohort, in shuffled order, as an application that records signups has them. \
             The cohorts came from an exact pass over the events: a sketch cannot work out who is new. Periods are in {}, and weeks start on {}.{skipped}",
            count(workload.memberships), workload.zone, if workload.week_start == "sunday" { "Sunday" } else { "Monday" })),
        ("Memory", "Heap bytes still allocated once the sets are built and compacted, counted at the allocator. \
             Exact backends need a dictionary for text ids, and bitmaps also for scattered integers; its bytes and time are charged to them. \
             Sketches hash ids instead. Every Bloom filter is sized for all the users, since only like filters merge.".into()),
        ("Time", "The median of repeated runs of the whole operation on one thread, each computed afresh. \
             The spread is half the distance between the quartiles. No network is included unless the backend is on a server.".into()),
        ("Error", "Against a direct tally of the events, which also checks the exact backends. Retention counts complete cells past offset 0, unweighted, so a small cohort can give the worst cell. \
             Coverage is the share of 95% intervals that held the truth. Cells share their sketches, so coverage on one data set can stray far from 95%.".into()),
        ("Recommendation", "The least memory within the budgets; among those within 25% of that, the fastest. \
             With no error budget, only exact backends qualify.".into()),
        ("Machine", format!("cohortkit {} on {} ({}), with {} instructions.", machine.version, machine.cpu, machine.platform, machine.simd)),
    ];
    topics.into_iter().chain(redis).collect()
}
