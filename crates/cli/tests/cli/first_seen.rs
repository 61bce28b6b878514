use std::{
    collections::{BTreeMap, HashSet},
    fs,
    io::{BufRead, BufReader, Read, Write},
    process::Stdio,
};

use cohortkit_testkit::{RedisServer, random};

use crate::Folder;

const VISITS: &str = "user_id,page\nada,/\nbo,\"/a,b\"\n,/\nada,/help\n17.0,/\n17,/\n";

/// A table of `id,user`, with about four rows for each user.
pub fn log(rows: usize, seed: u64) -> String {
    let row = |(id, user): (usize, u64)| format!("{seed}-{id},u{}\n", user % (rows as u64 / 4));
    String::from_iter(
        ["id,user\n".into()].into_iter().chain(random(seed).take(rows).enumerate().map(row)),
    )
}

/// Each whole row's id, user and mark.
pub fn rows(output: &str) -> impl Iterator<Item = (&str, &str, bool)> {
    output.lines().filter_map(|line| {
        let [id, user, mark] = *Vec::from_iter(line.split(',')).as_array()?;
        Some((id, user, mark.parse().ok()?))
    })
}

/// For each user, the distinct rows that were called new.
pub fn firsts(output: &str) -> BTreeMap<&str, HashSet<&str>> {
    let mut firsts = BTreeMap::<_, HashSet<_>>::new();
    rows(output).for_each(|(id, user, is_new)| {
        firsts.entry(user).or_default().extend(is_new.then_some(id))
    });
    firsts
}

#[test]
fn rows_come_out_as_they_went_in() {
    let folder = Folder::with("visits.csv", VISITS);
    assert_eq!(
        folder.ok("cohortkit first-seen <visits.csv"),
        "user_id,page,is_new\nada,/,true\nbo,\"/a,b\",true\n,/,false\nada,/help,false\n17.0,/,true\n17,/,false\n"
    );
    assert_eq!(
        folder.ok(
            "echo bo >known; cohortkit first-seen visits.csv visits.csv --known known --only-new"
        ),
        "user_id,page,is_new\nada,/,true\n17.0,/,true\n"
    );
    assert_eq!(
        folder.ok(r#"printf '{"u":{"id":1}}\n{"u":{"id":"1"}}\n' | cohortkit first-seen --user u.id --flag f"#),
        "{\"u\":{\"id\":1},\"f\":true}\n{\"u\":{\"id\":\"1\"},\"f\":false}\n"
    );
    assert_eq!(folder.ok("head -1 visits.csv | cohortkit first-seen"), "user_id,page,is_new\n");
}

#[test]
fn every_place_and_backend_agrees_with_a_hash_set() {
    let (folder, server) = (Folder::with("log.csv", &log(40_000, 1)), RedisServer::start(&[]));
    for backend in ["bitmap", "roaring", "set", "bloom --capacity 2000"] {
        let name = &backend[..3];
        let stores =
            [format!("--store {name}"), format!("--store {} --namespace {name}", server.url())];
        for store in stores.iter().chain([&String::new()]) {
            let output =
                folder.ok(&format!("cohortkit first-seen log.csv --backend {backend} {store}"));
            let (mut seen, mut missed) = (HashSet::new(), 0);
            for (id, user, is_new) in rows(&output) {
                let is_first = seen.insert(user);
                assert!(is_first || !is_new, "{backend} {store}: {id}");
                missed += usize::from(is_first && !is_new);
            }
            assert_eq!(rows(&output).count(), 40_000);
            assert!(
                missed <= if name == "blo" { seen.len() / 100 } else { 0 },
                "{backend} {store}: {missed}"
            );
        }
        for store in stores {
            let again = folder.ok(&format!("cohortkit first-seen log.csv --only-new {store}"));
            assert_eq!(again, "id,user,is_new\n");
        }
    }
}

#[test]
fn a_row_of_a_slow_stream_comes_out_before_the_next_goes_in() {
    let folder = Folder::new();
    let mut child = folder.shell("cohortkit first-seen --store file");
    let mut child =
        child.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let mut input = child.stdin.take().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    for (user, mark) in [(1, true), (2, true), (1, false)] {
        writeln!(input, "{{\"user_id\":{user}}}").unwrap();
        assert_eq!(
            lines.next().unwrap().unwrap(),
            format!("{{\"user_id\":{user},\"is_new\":{mark}}}")
        );
    }
    drop(input);
    assert!(child.wait().unwrap().success());
}

#[test]
fn workers_on_one_redis_agree_on_one_first_row() {
    let (folder, server) = (Folder::new(), RedisServer::start(&[]));
    (1..=3).for_each(|seed| {
        fs::write(folder.path(&format!("{seed}.csv")), log(20_000, seed)).unwrap()
    });
    for (namespace, flags) in [("workers", ""), ("rows", "--event-id id")] {
        let store = format!("--store {} --namespace {namespace} {flags}", server.url());
        let output = folder.ok(&format!(
            "seq 3 | xargs -P3 -I@ sh -c 'cohortkit first-seen @.csv {store} >@.out' && cat ?.out"
        ));
        assert_eq!(rows(&output).count(), 60_000);
        assert!(firsts(&output).values().all(|rows| rows.len() == 1), "{namespace}");
    }
}

/// It is killed while it waits to write, so it has marked rows that nobody will ever read.
#[test]
fn a_killed_worker_loses_no_new_user() {
    let (folder, server) = (Folder::with("log.csv", &log(60_000, 1)), RedisServer::start(&[]));
    let redis = |namespace| format!("{} --namespace {namespace}", server.url());
    for store in
        ["file".into(), "rows --event-id id".into(), redis("workers"), redis("rows --event-id id")]
    {
        let command = format!("cohortkit first-seen log.csv --store {store}");
        let mut worker =
            folder.shell(&format!("exec {command}")).stdout(Stdio::piped()).spawn().unwrap();
        let mut before = [0; 1000];
        worker.stdout.as_mut().unwrap().read_exact(&mut before).unwrap();
        worker.kill().and_then(|()| worker.wait()).unwrap();

        let output = format!("{}\n{}", str::from_utf8(&before).unwrap(), folder.ok(&command));
        assert!(firsts(&output).values().all(|rows| rows.len() == 1), "{store}");
    }
}

#[test]
fn with_event_ids_a_whole_run_can_be_repeated() {
    let (folder, server) = (Folder::with("log.csv", &log(2000, 1)), RedisServer::start(&[]));
    let once = folder.ok("cohortkit first-seen log.csv");
    for store in ["file", &server.url()].repeat(2) {
        assert_eq!(
            folder.ok(&format!("cohortkit first-seen log.csv --store {store} --event-id id")),
            once
        );
    }
}

#[test]
fn a_mark_with_an_event_id_stands_though_its_run_was_cut_off() {
    let folder = Folder::with("log.csv", &log(60_000, 1));
    let run = "cohortkit first-seen --store file --event-id id";
    let cut = folder.ok(&format!("{run} log.csv | head -2"));
    let rival = folder.ok(&format!("head -2 log.csv | sed s/^1-0/other/ | {run}"));
    assert!(cut.ends_with("true\n") && rival.ends_with("false\n"), "{rival}");
    assert_eq!(folder.ok(&format!("head -2 log.csv | {run}")), cut);
}

#[test]
fn known_ids_may_look_like_a_table() {
    for id in ["Customer ", "auth0|", "user|f7c8e507"] {
        let folder = Folder::with("known", &format!("{id}1\n{id}2\n"));
        let run = format!(
            "printf 'user,x\\n{id}1,\\n{id}3,\\n' | cohortkit first-seen --known known --only-new"
        );
        assert_eq!(folder.ok(&run), format!("user,x,is_new\n{id}3,,true\n"));
    }
}

#[test]
fn a_store_of_events_knows_its_users() {
    let folder = Folder::with("visits.csv", VISITS);
    let output = folder
        .ok("printf 'user,time\\nada,2026-06-01\\n' | cohortkit ingest - --store file &&
         cohortkit first-seen visits.csv --store file --only-new");
    assert_eq!(output, "user_id,page,is_new\nbo,\"/a,b\",true\n17.0,/,true\n");
}

#[test]
fn a_bloom_filter_reports_its_fill() {
    let run = Folder::new()
        .run("seq 1000 | cohortkit first-seen --backend bloom --capacity 500 --error-rate 0.1%");
    assert!(run.err.contains("of its capacity of 500, and calls at most 0.1%"), "{}", run.err);
    assert!(run.err.contains("it has grown"), "{}", run.err);
}

#[test]
fn what_cannot_work_is_refused() {
    let folder = Folder::with("visits.csv", VISITS);
    let refuses = |flags: &str, message| {
        folder.refuses(&format!("cohortkit first-seen visits.csv {flags}"), message)
    };
    refuses("--backend hll --store file", "hll");
    assert!(!folder.path("file").exists());
    refuses("--capacity 1M", "--backend bloom");
    refuses("--flag page", "--flag");
    refuses("--user who", "who");
    folder.refuses(r#"echo '{"context":{"account_id":9}}' | cohortkit first-seen"#, "--user");
    folder.refuses(r#"printf 'r":1}\n{"user":1}\n' | cohortkit first-seen"#, "line 1: the JSON");
    folder.ok("cohortkit first-seen visits.csv --store file");
    refuses("--store file --backend bloom", "the store's backend is roaring");

    let run = folder.run("echo '{\"user_id\":1}' | cohortkit first-seen visits.csv -");
    assert!(
        run.code == 2 && run.err.contains("standard input does not have the same format"),
        "{}",
        run.err
    );
    assert_eq!(run.out.lines().count(), 7);
}

/// The fixture has a log, and the stores that it left in a file and on Redis.
#[test]
fn journals_of_format_1_give_the_same_marks() {
    let (folder, fixtures) =
        (Folder::new(), concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures"));
    folder.ok(&format!("tar xzf '{fixtures}/journals-1.tar.gz'"));
    let server = RedisServer::start(&[&format!("--dir {}", folder.path("").display())]);
    let redis = |namespace| format!("{} --namespace {namespace}", server.url());
    for store in ["file".into(), redis("bitmap"), redis("bloom")] {
        let run = |flags| folder.ok(&format!("cohortkit first-seen log.csv {flags}"));
        assert_eq!(run(format!("--store {store} --only-new")), "id,user,is_new\n");
        assert_eq!(run(format!("--store {store} --event-id id")), run(String::new()));
    }
}
