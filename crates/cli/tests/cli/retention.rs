use serde_json::json;

use crate::{Folder, online_retail};

const LOG: &str =
    "user,time\nada,2026-06-01\nbob,2026-06-02\n,2026-06-02\nada,2026-06-08\ncy,2026-06-15\n";

#[test]
fn prints_each_format() {
    let folder = Folder::with("log.csv", LOG);
    let csv = "cohort,segment,size,offset,state,users,low,high,rate\n\
               2026-W23,,2,0,complete,2,2,2,1.0\n\
               2026-W23,,2,1,complete,1,1,1,0.5\n\
               2026-W23,,2,2,partial,0,0,0,0.0\n\
               2026-W25,,1,0,partial,1,1,1,1.0\n";
    assert_eq!(folder.ok("cohortkit retention log.csv --format csv"), csv);
    assert_eq!(
        folder.ok("gzip <log.csv | TZ=Pacific/Auckland cohortkit retention - log.csv --format csv"),
        csv
    );

    let json = folder.json("cohortkit retention log.csv --backend set");
    let definition = json!({"period": "week", "zone": "UTC", "week_start": "monday", "mode": "on", "as_of": "2026-06-15", "backend": "set"});
    assert_eq!(json["definition"], definition);
    assert_eq!((&json["rows"][1]["users"], &json["rows"][1]["segment"]), (&json!(1), &json!(null)));
    assert_eq!((&json["mean"][1]["rate"], &json["mean"][2]["rate"]), (&json!(0.5), &json!(null)));

    let table = folder.run("cohortkit retention log.csv");
    assert!(
        table.out.contains("2026-W23      2   100%  50%  *0%\n                     2    1    0\n"),
        "{}",
        table.out
    );
    assert!(table.err.contains("no user id: 1") && table.err.contains("first cohort, 2026-W23"));
}

#[test]
fn exact_backends_agree_and_sketches_bracket_them_on_every_kind_of_id() {
    let folder = Folder::new();
    let mut first = None;
    for ids in ["sequential", "shuffled", "sparse", "uuid"] {
        folder.ok(&format!(
            "cohortkit generate --users 30k --periods 6 --period week --ids {ids} >log.csv"
        ));
        let rows = |backend: &str| {
            folder.json(&format!("cohortkit retention log.csv --backend {backend}"))["rows"]
                .as_array()
                .unwrap()
                .clone()
        };
        let exact = first.get_or_insert_with(|| rows("set"));
        assert!(["set", "bitmap", "roaring"].into_iter().all(|backend| rows(backend) == *exact));
        assert_eq!((exact.len(), &exact[0]["size"]), (21, &json!(5000)));
        for sketch in ["hll", "theta", "bloom"] {
            let holds = |(row, exact): &(serde_json::Value, &serde_json::Value)| {
                let [low, high, truth] =
                    [&row["low"], &row["high"], &exact["users"]].map(|n| n.as_f64().unwrap());
                low < high && (low..=high).contains(&truth)
            };
            assert!(
                rows(sketch).into_iter().zip(&*exact).filter(holds).count() >= 15,
                "{sketch} on {ids}"
            );
        }
    }
}

#[test]
fn generate_repeats_for_a_seed_and_ends_quietly_at_a_closed_pipe() {
    let log = |flags| Folder::new().ok(&format!("cohortkit generate --users 50 {flags}"));
    assert!(log("--seed 7") == log("--seed 7") && log("--seed 7") != log("--seed 8"));
    let piped = Folder::new().run("cohortkit generate | head -1");
    assert_eq!((piped.code, &*piped.out, &*piped.err), (0, "user_id,timestamp,event\n", ""));
}

#[test]
fn errors_name_their_cause() {
    let folder = Folder::with("log.csv", LOG);
    folder.refuses("cohortkit retention nowhere.csv", "cannot read nowhere.csv");
    folder.refuses(
        "cohortkit retention log.csv --user id",
        "name one of \"user\", \"time\" with --user",
    );
    folder.refuses("cohortkit retention log.csv --tz Paris", "--tz: \"Paris\" is not a time zone");
    folder.refuses("cohortkit retention log.csv --backend btree", "choose from set, bitmap");
    folder.refuses("cohortkit retention log.csv --as-of 2026-01-01", "on or before 2026-01-01");
    folder.refuses("head -1 log.csv | cohortkit retention -", "no events");
    folder.refuses(
        "(cat log.csv; echo dee,2099-01-01) | cohortkit retention -",
        "standard input, line 7, column 2",
    );
    folder.refuses("cohortkit generate --periods 0", "at least one period");
}

#[test]
#[ignore = "needs COHORTKIT_DATASETS"]
fn gives_online_retails_published_counts() {
    let published = std::fs::read_to_string(cohortkit_testkit::dataset(
        "online-retail/published_cohort_counts.csv",
    ))
    .unwrap();
    assert_eq!(published.lines().count(), 1 + 91);
    for backend in ["set", "bitmap", "roaring"] {
        let command = format!(
            "cohortkit retention {} --backend {backend} --format csv | cut -d, -f1,4,6",
            online_retail()
        );
        assert!(Folder::new().ok(&command).lines().eq(published.lines()), "{backend}");
    }
}

#[test]
fn an_as_of_past_the_last_event_is_pointed_out() {
    let run = Folder::with("log.csv", LOG).run("cohortkit retention log.csv --as-of 2026-07-05");
    assert!(run.code == 0 && run.err.contains("the last event is on 2026-06-15"), "{}", run.err);
}
