//! The promise of `compare` and `plan`: the printed command makes a store of the stated size, which
//! answers within the budget.

use std::{collections::BTreeMap, fmt::Write};

use cohortkit_compare::{IdKind, Workload};
use cohortkit_core::{Unit, hash_id};
use cohortkit_testkit::RedisServer;
use serde_json::Value;

use crate::Folder;

const BUDGET: f64 = 0.08;

/// A log with columns of unusual names, so that the printed commands must repeat the reading flags.
fn shop(ids: IdKind) -> Folder {
    let workload =
        Workload { users: 40_000, periods: 10, unit: Unit::Day, ids, ..Workload::default() };
    let id = workload.ids();
    let mut log = String::from("row,who,when,event,plan\n");
    for day in 0..workload.periods {
        for user in workload.active(day) {
            let event = if workload.cohort(day).contains(&user) { "signup" } else { "visit" };
            let plan = ["free", "free", "pro"][(hash_id(user.into()) % 3) as usize];
            _ = writeln!(log, "{day}-{user},{},2026-06-{:02},{event},{plan}", id(user), day + 1);
        }
    }
    Folder::with("shop's log.csv", &log)
}

const LOG: &str = "\"shop's log.csv\" --user who --time when";

/// The commands in a verdict's text, under each heading.
fn commands(text: &str) -> BTreeMap<String, Vec<String>> {
    let sections = text.split("\n\n").filter_map(|section| {
        let (heading, _) = section.split_once(": ")?;
        let commands = section.lines().filter(|line| line.starts_with("   cohortkit"));
        Some((heading.to_owned(), Vec::from_iter(commands.map(|line| line.trim().to_owned()))))
    });
    sections.filter(|(_, commands)| !commands.is_empty()).collect()
}

/// The `--store` and `--namespace` of a command.
fn store_of(command: &str) -> &str {
    let flags = &command[command.find("--store").unwrap()..];
    &flags[..flags.find(" --backend").unwrap()]
}

/// Each complete figure of an answer, by the columns that name it.
fn figures(answer: &Value, names: &[&str], figure: &str) -> BTreeMap<String, f64> {
    let rows = answer["rows"].as_array().unwrap().iter().filter(|row| row["state"] == "complete");
    let name = |row: &Value| String::from_iter(names.iter().map(|name| row[name].to_string()));
    rows.filter_map(|row| Some((name(row), row[figure].as_f64()?))).collect()
}

/// The worst error of a store's answers to a job's questions, against those of the log itself.
fn worst_error(folder: &Folder, job: &str, store: &str, by: &[&str]) -> f64 {
    let (question, names, figure): (_, &[&str], _) = match job {
        "retention" => (
            "retention --period day --start-event signup --offsets 1,3",
            &["cohort", "segment", "offset"],
            "rate",
        ),
        _ => ("active --period day --window 7", &["period", "segment"], "users"),
    };
    let mut worst: f64 = 0.0;
    for by in by {
        let ask = |source: &str| {
            figures(&folder.json(&format!("cohortkit {question} {source} {by}")), names, figure)
        };
        let exact = ask(LOG);
        let stored = ask(store);
        assert!(stored.len() >= 2 && stored.keys().all(|name| exact.contains_key(name)));
        for (name, value) in stored {
            let scale = if job == "retention" { 1.0 } else { exact[&name] };
            worst = worst.max((value - exact[&name]).abs() / scale);
        }
    }
    worst
}

fn used_memory(server: &RedisServer) -> u64 {
    let keys = server.keys("cohortkit:*");
    let usage = |key: &String| server.run::<Option<u64>>(&format!("MEMORY USAGE {key} SAMPLES 0"));
    keys.iter().filter_map(usage).sum()
}

/// Runs every command that a comparison prints, on a server if there is one, and otherwise in files.
#[track_caller]
fn assert_promise_holds(ids: IdKind, flags: &str, server: Option<&RedisServer>) -> Value {
    let folder = shop(ids);
    let redis = server.map(|server| format!("--redis {}", server.url())).unwrap_or_default();
    let text = folder.ok(&format!(
        "cohortkit compare {LOG} --period day --start-event signup --offsets 1,3 \
         --max-error {BUDGET} {flags} {redis}"
    ));
    let results: Value =
        serde_json::from_str(&folder.read("cohortkit-report/results.json")).unwrap();
    let by: &[&str] = if flags.contains("--segment") { &["", "--by plan"] } else { &[""] };
    let commands = commands(&text);
    let choices = [
        ("Retention", "retention", &results["recommendations"]["retention"]),
        ("Active users", "active", &results["recommendations"]["active"]),
        ("First-seen", "first_seen", &results["recommendations"]["first_seen"]),
        ("One backend for all", "retention", &results["all_jobs"]),
    ];
    for (heading, job, choice) in choices.into_iter().filter(|(.., it)| it["backend"].is_string()) {
        folder.ok("rm -f *.cohorts");
        server.iter().for_each(|server| server.run::<()>("FLUSHALL"));
        commands[heading].iter().for_each(|command| _ = folder.ok(command));
        let in_files = || folder.ok("cat *.cohorts | wc -c").trim().parse().unwrap();
        let bytes: u64 = server.map_or_else(in_files, used_memory);
        let ratio = bytes as f64 / choice["bytes"].as_f64().unwrap();
        assert!((0.85..1.15).contains(&ratio), "{heading}: {bytes} bytes, from {text}");

        let error = if job == "first_seen" {
            // The last tenth of the users came when the filter was nearly full.
            let new = folder.ok("grep ',2026-06-10,signup,' marked-rows | grep -c ',true$'");
            1.0 - new.trim().parse::<f64>().unwrap() / 4000.0
        } else {
            worst_error(&folder, job, store_of(commands[heading].last().unwrap()), by)
        };
        assert!(error <= BUDGET, "{heading}: off by {error}, from {text}");
    }
    results
}

fn chosen(results: &Value) -> [&str; 3] {
    let choices = &results["recommendations"];
    ["retention", "active", "first_seen"]
        .map(|job| choices[job]["backend"].as_str().unwrap_or("none"))
}

#[test]
fn the_printed_commands_keep_the_promise_on_redis() {
    let server = RedisServer::start(&[]);
    let flags = "--backends redis-roaring,redis-sample,redis-bloom --segment plan --event-id row";
    let results = assert_promise_holds(IdKind::Uuid, flags, Some(&server));
    assert!(chosen(&results)[0].starts_with("redis-sample-"));
    assert!(
        results["recommendations"]["first_seen"]["bytes"].as_u64() > Some(40_000 * 40),
        "a journal"
    );

    let flags = "--backends redis-hll,redis-theta,redis-bloom --keep 9";
    let results = assert_promise_holds(IdKind::Shuffled, flags, Some(&server));
    assert!(
        chosen(&results)[1].starts_with("redis-hll-")
            && chosen(&results)[2].starts_with("redis-bloom-")
    );
    assert_promise_holds(IdKind::Shuffled, "--backends redis-roaring", Some(&server));
}

#[test]
fn the_printed_commands_keep_the_promise_in_files() {
    let flags = "--backends roaring,theta,bloom --segment plan --keep day=9,week=2";
    assert_promise_holds(IdKind::Uuid, flags, None);
    assert_promise_holds(IdKind::Shuffled, "--backends bitmap", None);
}

#[test]
fn the_printed_ingest_stops_at_the_as_of_day() {
    let folder = shop(IdKind::Uuid);
    let flags = "--period day --jobs active --as-of 2026-06-04";
    let text = folder.ok(&format!("cohortkit compare {LOG} {flags} --backends roaring"));
    let command = &commands(&text)["Active users"][0];
    folder.ok(command);
    let active = |source: &str| folder.ok(&format!("cohortkit active {source} --format csv"));
    assert_eq!(active(store_of(command)), active(&format!("{LOG} --as-of 2026-06-04")));
}

#[test]
fn a_log_of_only_users_and_times_gets_a_backend_that_can_tell_who_is_new() {
    let folder = Folder::new();
    folder.ok("cohortkit generate --users 20k --periods 5 | cut -d, -f1,2 > log.csv");
    let compare = "cohortkit compare log.csv --period day --max-error 20% --backends roaring,hll";
    let text = folder.ok(compare);
    assert!(
        text.contains("Retention: roaring\n")
            && text.contains("Not hll: its store cannot tell who is new")
    );
    assert!(text.contains("Active users: hll-"), "{text}");
}

#[test]
fn check_fails_when_a_store_outgrows_its_budget() {
    let folder = shop(IdKind::Uuid);
    folder.ok(&format!("cohortkit ingest {LOG} --store live --segment plan --keep day=8"));
    let compare = "cohortkit compare --store live --backends roaring --jobs retention";
    let results = folder.json(compare);
    assert_eq!(results["workload"]["users"], 40_000);
    let choice = &results["recommendations"]["retention"];
    let flags =
        Vec::from_iter(choice["flags"].as_array().unwrap().iter().filter_map(Value::as_str));
    assert_eq!(
        flags.join(" "),
        "--backend roaring --period day,week,month --segment plan --keep day=8"
    );
    let ratio =
        choice["bytes"].as_f64().unwrap() / folder.path("live").metadata().unwrap().len() as f64;
    assert!((0.85..1.15).contains(&ratio), "{ratio}");
    let from_log =
        folder.json(&format!("cohortkit compare {LOG} --period day --keep 8 --backends roaring"));
    assert_eq!(results["exact_retention"], from_log["exact_retention"]);

    let memory = choice["contenders"][0]["memory"].as_u64().unwrap();
    let check = |budget: u64| folder.run(&format!("{compare} --max-memory {budget} --check"));
    assert_eq!(check(memory * 11 / 10).code, 0);
    let failed = check(memory * 9 / 10);
    assert!(failed.code == 1 && failed.err.contains("check failed: Retention"), "{}", failed.err);
    assert_eq!(folder.run(&format!("{compare} --max-memory 1kB")).code, 0);
    assert_eq!(folder.run("cohortkit plan --max-memory 1kB --check").code, 1);
}

#[test]
fn a_store_with_signups_is_compared_as_its_logs_are() {
    let folder = Folder::with(
        "signups.csv",
        "user,time,plan\nada,2026-06-01,pro\nbob,2026-06-01,free\ncy,2026-06-02,pro\n",
    );
    std::fs::write(
        folder.path("log.csv"),
        "user,time\nada,2026-06-02\nbob,2026-06-03\ncy,2026-06-04\n",
    )
    .unwrap();
    let flags = "log.csv --signups signups.csv --segment plan --period day";
    folder.ok(&format!("cohortkit ingest {flags} --store s"));
    let [of_store, of_logs] = ["--store s", flags]
        .map(|it| folder.json(&format!("cohortkit compare {it} --backends roaring")));
    assert_eq!(of_store["workload"]["fingerprint"], of_logs["workload"]["fingerprint"]);
    assert_eq!(of_store["backends"][0]["operations"]["retention"]["wrong"], 0);
    assert_eq!(of_store["backends"][0]["bytes"], of_logs["backends"][0]["bytes"]);
}

#[test]
fn flags_that_conflict_are_refused() {
    let folder = Folder::with("log.csv", "user,time\n1,2026-06-01\n2,2026-06-02\n");
    folder.ok("cohortkit ingest log.csv --store sketch --backend hll");
    let refusals = [
        ("log.csv --grow-to 1", "less than the 2 users"),
        ("log.csv --period day --horizon 1", "less than the 2 periods"),
        ("log.csv --period day --horizon 30", "at least 4 finished days"),
        ("log.csv --grow-to 11B", "past the limit"),
        ("log.csv --grow-to 5 --max-latency 1ms", "times are not projected"),
        ("log.csv --keep 7 --offsets 7", "keep at least 8"),
        ("log.csv --period day --offsets 30", "--horizon 32"),
        ("log.csv --keep month=2", "--period day"),
        ("log.csv --namespace shop", "cannot be used with"),
        ("log.csv --keep day=7", "--period"),
        ("log.csv --start-event signup", "name one with --event"),
        ("log.csv --start-event signup --signups log.csv", "cannot be used with"),
        ("--start-event sinup", "did you mean \"signup\""),
        ("--segment country", "need a FILE"),
        ("log.csv --store sketch", "cannot be used with"),
        ("--store sketch --user user", "cannot be used with"),
        ("--store sketch", "no exact answers"),
    ];
    for (flags, message) in refusals {
        folder.refuses(&format!("cohortkit compare {flags}"), message);
    }
    folder.refuses("cohortkit plan --grow-to 5", "less than the 200,000 users");
    folder.refuses("cohortkit plan --max-latency 1ms", "predicts no times");
    folder.refuses("cohortkit ingest log.csv --store s --backend redis-hll-p14", "write hll-p14");
}

#[test]
fn a_projection_is_marked_as_one() {
    let folder = Folder::new();
    let text = folder
        .ok("cohortkit compare --users 3000 --periods 6 --grow-to 3M --horizon 12 --max-error 2%");
    assert!(
        text.contains("projected, for 3,000,000 users over 12 weeks")
            && text.contains("a projected")
    );
    let page = folder.read("cohortkit-report/report.html");
    assert!(page.contains("Projected figures") && page.contains("Projected memory against Users"));
}

#[test]
fn one_row_dated_far_ahead_changes_no_projection() {
    let folder = Folder::new();
    folder.ok("cohortkit generate --users 3000 --periods 30 > log.csv");
    let projected = || {
        let compare = "cohortkit compare log.csv --period day --horizon 400 --backends roaring";
        folder.json(compare)["projection"]["users"].as_u64().unwrap()
    };
    let clean = projected();
    folder.ok("echo 'stray,2026-09-01T00:00:00Z,visit' >> log.csv");
    assert!(clean > 39_000 && projected().abs_diff(clean) <= 1);
}

#[test]
fn signups_from_before_the_log_count_in_the_store_and_not_in_the_horizon_or_first_seen() {
    let folder = Folder::new();
    folder.ok("cohortkit generate --users 30k --periods 20 --activity 1% > all.csv");
    folder.ok("grep -v visit all.csv > signups.csv; awk -F, 'NR == 1 || $2 > \"2026-01-20\"' all.csv > log.csv");
    let compare = "cohortkit compare log.csv --signups signups.csv --period day --backends roaring";
    assert_eq!(folder.json(&format!("{compare} --horizon 10"))["projection"]["periods"], 10);

    let text = folder.ok(compare);
    assert!(text.contains("first-seen reads no signups"), "{text}");
    let results: Value =
        serde_json::from_str(&folder.read("cohortkit-report/results.json")).unwrap();
    commands(&text)["Retention"].iter().for_each(|command| _ = folder.ok(command));
    let bytes = folder.path("retention.cohorts").metadata().unwrap().len() as f64;
    assert!(
        (0.85..1.15).contains(
            &(bytes / results["recommendations"]["retention"]["bytes"].as_f64().unwrap())
        ),
        "{bytes}: {text}"
    );
}
