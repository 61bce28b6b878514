//! Our Redis stores against the usual recipe, and against each other.

use anyhow::{Context, Result};
use askama::Template;
use cohortkit_compare::{
    Results, Task,
    units::{bytes, count, duration, percent},
};
use cohortkit_report::Table;

use crate::{files, kernels::Timing, page, peers::ratio};

/// Each server's name in the results files, and its title.
const SERVERS: [(&str, &str); 2] = [("7", "Redis 7.0"), ("8", "Redis 8")];

#[derive(Template)]
#[template(path = "redis.md", escape = "none")]
struct Page {
    matrix: String,
    load: String,
    first_seen: String,
    track: String,
    /// Each title, and its table.
    comparisons: Vec<(String, String)>,
}

pub fn render() -> Result<page::Page> {
    let mut matrix =
        Table::new(["Server", "Ids", "Counted", "Time", "Ratio", "Target", "Memory", "Moved"]);
    let mut load = Table::new(["Server", "Ids", "cohortkit", "SETBIT", "Ratio", "Target"]);
    let mut first_seen =
        Table::new(["Server", "New", "Marked", "Events/s", "Ratio", "Target", "Bytes/event"]);
    let mut track = Table::new(["Server", "cohortkit", "SETBIT", "Ratio", "Target"]);
    let mut comparisons = Vec::new();
    for (server, title) in SERVERS {
        let timings: Vec<Timing> = files::load(&format!("kernels-redis-{server}"))?;
        first_seen.rows.extend(first_seen_rows(title, &timings)?);
        track.rows.push(track_row(title, &timings)?);
        for (ids, target) in [("sequential", 20), ("shuffled", if server == "7" { 8 } else { 3 })] {
            let find =
                |work: &str, library: &str| find(&timings, &format!("{work}/{ids}"), library);
            let ways = [
                ("cohortkit", "here, from the periods"),
                ("cohortkit-stored", "here, with stored cohorts"),
                ("cohortkit-server", "in the server, with stored cohorts"),
                ("BITOP", "by the recipe"),
            ];
            for (library, way) in ways {
                let run = find("matrix", library)?;
                let times = find("matrix", "BITOP")?.nanoseconds / run.nanoseconds;
                let [memory, moved] = ["memory", "moved"]
                    .map(|figure| run.notes.get(figure).map_or("-".into(), |&size| bytes(size)));
                let target =
                    if library == "cohortkit" { verdict(times, target) } else { String::new() };
                matrix.rows.push(vec![
                    title.into(),
                    ids.into(),
                    way.into(),
                    duration(run.nanoseconds as u64),
                    ratio(times),
                    target,
                    memory,
                    moved,
                ]);
            }
            let [ours, theirs] =
                [find("load", "cohortkit")?.nanoseconds, find("load", "SETBIT")?.nanoseconds];
            let rate = |nanoseconds: f64| format!("{} ids/s", page::short(1e9 / nanoseconds));
            load.rows.push(vec![
                title.into(),
                ids.into(),
                rate(ours),
                rate(theirs),
                ratio(theirs / ours),
                verdict(theirs / ours, 5),
            ]);
        }
    }
    for (name, ids) in [("shuffled", "shuffled"), ("uuid", "uuid"), ("kvrocks", "uuid")] {
        let results: Results = files::load(&format!("redis-{name}"))?;
        let server = results.environment.server.as_deref().unwrap_or_default();
        comparisons.push((
            format!("{} users with {ids} ids, on {server}", count(results.workload.users)),
            backends(&results).to_markdown(),
        ));
    }
    page::Page::new(
        "redis",
        Page {
            matrix: matrix.to_markdown(),
            load: load.to_markdown(),
            first_seen: first_seen.to_markdown(),
            track: track.to_markdown(),
            comparisons,
        },
        &[],
    )
}

fn find<'a>(timings: &'a [Timing], work: &str, library: &str) -> Result<&'a Timing> {
    let is_it = |it: &&Timing| it.work == format!("redis-{work}") && it.library == library;
    timings.iter().find(is_it).with_context(|| format!("{work} was not run for {library}"))
}

fn verdict(times: f64, target: u8) -> String {
    format!("{target}×, {}", if times >= target.into() { "met" } else { "not met" })
}

fn first_seen_rows(server: &str, timings: &[Timing]) -> Result<Vec<Vec<String>>> {
    let ways = [
        ("cohortkit", "by a worker"),
        ("cohortkit-event-ids", "with event ids"),
        ("BITFIELD", "by the recipe"),
    ];
    let mut rows = Vec::new();
    for percent_new in [1, 10, 100] {
        let find = |library| find(timings, &format!("first-seen/{percent_new}"), library);
        for (library, way) in ways {
            let run = find(library)?;
            let times = find("BITFIELD")?.nanoseconds / run.nanoseconds;
            rows.push(vec![
                server.into(),
                format!("{percent_new}%"),
                way.into(),
                count((1e6 / run.nanoseconds) as u64 * 1000),
                ratio(times),
                if library == "BITFIELD" { String::new() } else { verdict(times, 2) },
                run.notes.get("moved").map_or("-".into(), u64::to_string),
            ]);
        }
    }
    Ok(rows)
}

fn track_row(server: &str, timings: &[Timing]) -> Result<Vec<String>> {
    let ours = find(timings, "track/shuffled", "cohortkit")?.nanoseconds;
    let theirs = find(timings, "track/shuffled", "SETBIT")?.nanoseconds;
    let rate = |nanoseconds: f64| format!("{} events/s", page::short(1e9 / nanoseconds));
    let times = theirs / ours;
    Ok(vec![server.into(), rate(ours), rate(theirs), ratio(times), verdict(times, 5)])
}

fn backends(results: &Results) -> Table {
    let mut table = Table::new([
        "Backend",
        "Memory",
        "Dictionary",
        "Insertion",
        "Matrix",
        "Its commands",
        "Moved",
        "Worst cell",
        "First-seen",
        "Its memory",
    ]);
    for backend in results.backends.iter().filter(|backend| backend.is_on_server()) {
        let measured = |task| backend.operations.get(task).ok();
        let (time, matrix) = (
            |task| measured(task).map(|it| duration(it.latency.median_ns)),
            measured(Task::Retention),
        );
        let traffic = matrix.and_then(|matrix| matrix.traffic);
        let cells = [
            Some(backend.name.clone()),
            backend.bytes.map(bytes),
            backend.dictionary_bytes.filter(|&size| size > 0).map(bytes),
            time(Task::Insert),
            time(Task::Retention),
            traffic.map(|traffic| count(traffic.commands)),
            traffic.map(|traffic| bytes(traffic.bytes)),
            matrix.and_then(|matrix| matrix.error).map(|error| percent(error.max)),
            time(Task::FirstSeen),
            measured(Task::FirstSeen).map(|first_seen| bytes(first_seen.bytes)),
        ];
        table.rows.push(cells.map(|cell| cell.unwrap_or_else(|| "-".into())).into());
    }
    table
}
