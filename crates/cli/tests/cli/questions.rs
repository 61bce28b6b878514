//! The five questions' flags and formats. Their figures are tested in `analytics`.

use std::fs;

use serde_json::json;

use crate::Folder;

const LOG: &str = "user,time,event,plan,arm
ada,2026-06-01,view,pro,old
bob,2026-06-01,view,,new
cy,2026-06-01,pay,pro,new
ada,2026-06-02,pay,free,old
cy,2026-06-03,view,pro,new
dee,2026-06-03,view,free,old
dee,2026-06-03,view,free,new
";

const QUESTIONS: [&str; 5] = [
    "retention --period day --offsets 0,1-2 --by plan",
    "active --window 1,7 --by plan --where arm=new",
    "lifecycle --period day --by plan",
    "funnel --steps view,pay --within 1 --per-cohort",
    "ab --by arm --control old --offsets 1",
];

/// The CSV that a question gives on the log, with the header as its first row.
fn rows(folder: &Folder, question: &str) -> Vec<String> {
    folder
        .ok(&format!("cohortkit {question} log.csv --format csv"))
        .lines()
        .map(Into::into)
        .collect()
}

#[test]
fn each_question_has_its_columns() {
    let folder = Folder::with("log.csv", LOG);
    assert_eq!(
        rows(&folder, "retention --period day --offsets 1-2,7 --where plan=pro --return-event pay"),
        [
            "cohort,segment,size,offset,state,users,low,high,rate",
            "2026-06-01,,2,1-2,partial,1,1,1,0.5",
            "2026-06-01,,2,7,future,,,,",
        ]
    );
    assert_eq!(
        rows(&folder, "active --window 1,2 --from 2026-06-02 --to 2026-06-02"),
        [
            "period,segment,window,state,users,low,high",
            "2026-06-02,,1,complete,1,1,1",
            "2026-06-02,,2,complete,3,3,3"
        ]
    );
    assert_eq!(
        rows(&folder, "lifecycle --period day --from 2026-06-03 --as-of 2026-06-03"),
        [
            "period,segment,group,state,users,low,high",
            "2026-06-03,,new,complete,1,1,1",
            "2026-06-03,,returning,complete,0,0,0",
            "2026-06-03,,resurrected,complete,1,1,1",
            "2026-06-03,,dormant,complete,1,1,1",
        ]
    );
    assert_eq!(
        rows(&folder, "funnel --steps view,pay"),
        [
            "cohort,segment,step,event,users,low,high,rate",
            ",,1,view,4,4,4,1.0",
            ",,2,pay,1,1,1,0.25"
        ]
    );
    let test = rows(&folder, QUESTIONS[4]);
    assert_eq!(test[0], "offset,variant,size,users,rate,rate_low,rate_high,difference,z,p_value");
    assert!(
        test[1].starts_with("1,old,1,1,1.0,0.2065") && test[1].ends_with(",1.0,,,"),
        "{test:?}"
    );
    assert!(
        test[2].starts_with("1,new,2,0,0.0,0.0,0.6576") && test[2].contains(",-1.0,-1.7320"),
        "{test:?}"
    );
}

#[test]
fn json_has_the_csvs_rows_and_every_exact_backend_agrees() {
    let folder = Folder::with("log.csv", LOG);
    for question in QUESTIONS {
        let (csv, json) =
            (rows(&folder, question), folder.json(&format!("cohortkit {question} log.csv")));
        let line = |row: &serde_json::Value| {
            let fields = csv[0].split(',').map(|column| row.get(column).unwrap().to_string());
            Vec::from_iter(fields).join(",").replace('"', "").replace("null", "")
        };
        assert_eq!(Vec::from_iter(json["rows"].as_array().unwrap().iter().map(line)), csv[1..]);
        for backend in ["set", "roaring"] {
            assert_eq!(rows(&folder, &format!("{question} --backend {backend}")), csv);
        }
    }
    let active = folder.json("cohortkit active log.csv --window 1,30");
    assert_eq!(
        (&active["stickiness"][2]["rate"], &active["definition"]["period"]),
        (&json!(0.5), &json!("day"))
    );
}

#[test]
fn what_csv_cannot_say_goes_to_standard_error() {
    let folder = Folder::with("log.csv", LOG);
    let notices =
        |question: &str| folder.run(&format!("cohortkit {question} log.csv --format csv")).err;
    assert!(notices("ab --by arm").contains("seen in two variants: 1"));
    assert!(!notices("ab --by arm").contains("Sample ratio mismatch"));
    assert!(notices("ab --by arm --shares old=999,new=1").contains("Sample ratio mismatch"));
    assert!(notices("funnel --steps view,pay --order period").contains("is an upper bound"));
}

#[test]
fn known_users_are_never_new_and_signups_give_cohorts_and_segments() {
    let folder = Folder::with("log.csv", LOG);
    let sizes = |flags: &str| {
        rows(&folder, &format!("retention --period day --offsets 1 {flags}")).split_off(1)
    };
    for known in ["ada\r\ndee\r\n", "user\nada\n\ndee", "name,user_id\nA,ada\nD,dee\n"] {
        fs::write(folder.path("known"), known).unwrap();
        assert_eq!(sizes("--known known"), ["2026-06-01,,2,1,complete,0,0,0,0.0"], "{known:?}");
    }
    fs::write(
        folder.path("signups.csv"),
        "id,joined,source\nada,2026-06-01,ad\neve,2026-06-01,mail\n",
    )
    .unwrap();
    let signups = "--signups signups.csv --signup-user id --signup-time joined";
    assert_eq!(sizes(signups), ["2026-06-01,,2,1,complete,1,1,1,0.5"]);
    assert_eq!(
        sizes(&format!("{signups} --by source --by plan")),
        [
            "2026-06-01,ad / pro,1,1,complete,1,1,1,1.0",
            "2026-06-01,mail / (none),1,1,complete,0,0,0,0.0"
        ]
    );
    folder.refuses("cohortkit retention log.csv --signups signups.csv", "--signup-user");
}

#[test]
fn a_users_text_stays_text() {
    let log = "user,time,event,plan\na,2026-06-01,<b>x,\"=1+1,\"\"\"\nb,2026-06-01,<b>x,<b>\x1b[2J\nc,2026-06-02,<b>x,-5\n";
    let folder = Folder::with("log.csv", log);
    let segments = rows(&folder, "active --by plan --to 2026-06-01").join("\n");
    assert!(segments.contains(",\"'=1+1,\"\"\",1,"), "{segments}");
    assert!(rows(&folder, "active --by plan")[1].starts_with("2026-06-01,-5,"));
    for question in ["retention", "active", "lifecycle", "ab --offsets 0", "funnel --steps '<b>x'"]
    {
        let output = |format| {
            folder.ok(&format!("cohortkit {question} log.csv --by plan --format {format}"))
        };
        let page = output("html");
        assert!(page.contains("<svg") && page.contains("&#60;b&#62;"), "{question}");
        assert!(
            !page.contains("<b>x") && !page.contains("<b>\x1b") && !page.contains("NaN"),
            "{question}"
        );
        assert!(!output("table").contains('\x1b'), "{question}");
    }
}

#[test]
fn tables_fit_the_terminal_at_365_cohorts() {
    let folder = Folder::new();
    folder.ok("cohortkit generate --users 20k --periods 365 >log.csv");
    for question in [
        "retention --period day",
        "active --window 1,7,30",
        "funnel --steps signup,visit --per-cohort",
    ] {
        let table = folder.ok(&format!("COLUMNS=60 cohortkit {question} log.csv"));
        assert!(table.lines().all(|line| line.chars().count() <= 60), "{table}");
        assert!((365..400).contains(&table.lines().count()), "{table}");
    }
    assert!(folder.ok("COLUMNS=60 cohortkit retention log.csv").contains("do not fit"));
}

#[test]
fn a_sketch_shows_its_intervals_and_no_number_where_they_say_nothing() {
    // A cohort of 20 is lost among 50,000.
    let row = |user| format!("{user},2026-06-{}\n", if user < 20 { "01" } else { "02" });
    let log = String::from_iter((0..50_000).map(row)) + "1,2026-06-02\n";
    let folder = Folder::with("log.csv", &format!("user,time\n{log}"));
    let table = folder.ok("cohortkit retention log.csv --period day --backend theta-k1024");
    let first = table.lines().find(|line| line.starts_with("2026-06-01")).unwrap();
    assert!(
        first.ends_with('?') && table.contains("? The interval spans") && table.contains('±'),
        "{table}"
    );
}

#[test]
fn mistakes_are_refused_with_their_remedy() {
    let folder = Folder::with("log.csv", LOG);
    let refuses = |command: &str, message| folder.refuses(&format!("cohortkit {command}"), message);
    // The file is not even opened.
    refuses(
        "funnel nowhere.csv --steps a,b --backend hll",
        "can answer (--backend): set, bitmap, roaring, theta, sample\n",
    );
    refuses(
        "ab nowhere.csv --by arm --backend theta",
        "can answer (--backend): set, bitmap, roaring, sample\n",
    );
    refuses("retention nowhere.csv --offsets 3-1", "3-1 (--offsets) ends before it begins");
    refuses("retention nowhere.csv --offsets 1-3 --mode on-or-after", "needs --mode on");
    refuses("active nowhere.csv --window 0", "from 1 to 10000");
    refuses("active nowhere.csv --from 2026-02-01 --to 2026-01-01", "later than --to");

    refuses("active log.csv --from 2027-01-01", "runs from 2026-06-01 to 2026-06-03");
    refuses("funnel log.csv --steps view,pai", "did you mean \"pay\"?");
    refuses("retention log.csv --start-event View", "did you mean \"view\"?");
    refuses("retention log.csv --where plan=Pro", "did you mean \"pro\"?");
    refuses("retention log.csv --by plam", "\"plan\"");
    refuses("ab log.csv --by arm --control olf", "did you mean \"old\"?");
    refuses("funnel <(cut -d, -f1,2 log.csv) --steps view", "name one with --event");
    refuses("generate --users 2000 | cohortkit active - --by user_id", "limit of 1024");
}
