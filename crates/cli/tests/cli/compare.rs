use std::collections::BTreeSet;

use serde_json::Value;

use crate::{Folder, online_retail};

const SMALL: &str = "cohortkit compare --users 3000 --periods 6";

fn assert_measures_every_family(results: &Value) {
    let backends = results["backends"].as_array().unwrap();
    assert_eq!(
        BTreeSet::from_iter(backends.iter().map(|backend| backend["family"].as_str())).len(),
        7
    );
    for backend in backends {
        let retention = &backend["operations"]["retention"];
        assert!(backend["bytes"].as_u64() > Some(0) && retention["median_ns"].as_u64() > Some(0));
        assert!(backend["exact"] == false || retention["error"]["max"] == 0.0, "{backend}");
    }
    for choice in results["recommendations"].as_object().unwrap().values() {
        assert!(["set", "bitmap", "roaring"].contains(&choice["backend"].as_str().unwrap()));
    }
}

#[test]
fn with_no_file_it_measures_a_workload_and_leaves_a_report() {
    let folder = Folder::new();
    assert!(folder.ok(SMALL).ends_with("Report: cohortkit-report/report.html\n"));
    assert_eq!(folder.ok("ls -A cohortkit-report"), "report.html\nreport.md\nresults.json\n");
    assert_measures_every_family(
        &serde_json::from_str(&folder.read("cohortkit-report/results.json")).unwrap(),
    );
    let page = folder.read("cohortkit-report/report.html");
    assert!(!page.contains("<script") && !page.contains("http") && !page.contains("NaN"));
}

#[test]
fn budgets_change_the_recommendation() {
    let choice = |budgets| {
        Folder::new().json(&format!("{SMALL} --backends roaring,hll-p10 {budgets}"))["recommendations"]["retention"].take()
    };
    assert_eq!(choice("--max-error 30%")["backend"], "hll-p10");
    let none = choice("--max-memory 1kB");
    assert!(
        none["backend"].is_null()
            && none["reason"].as_str().unwrap().starts_with("No backend fits")
    );
}

#[test]
fn csv_leaves_what_was_not_measured_blank() {
    let csv = Folder::new().ok(&format!("{SMALL} --backends hll-p10 --format csv"));
    assert_eq!(csv.lines().count(), 5);
    assert!(csv.contains("\nhll-p10,first_seen,unsupported,,,,,,,,,\"hll does not"), "{csv}");
}

#[test]
fn one_event_is_enough_and_a_files_name_stays_text() {
    let folder = Folder::with("<b>|.csv", "user,time\n1,2026-06-01\n");
    let results = folder.json("cohortkit compare \"$PWD\"/*.csv --out . --max-error 5%");
    assert!(results["backends"][0]["operations"]["retention"]["error"].is_null());
    assert!(
        folder.read("report.html").contains(">&#60;b&#62;|.csv (")
            && folder.read("report.md").contains("\n\\<b\\>\\|.csv (")
    );
}

#[test]
fn bad_input_leaves_no_report() {
    let folder = Folder::with("log.csv", "user,time\n1,2026-06-01\n2,never\n");
    folder.refuses("cohortkit compare log.csv", "log.csv, line 3, column 2 (time)");
    folder.refuses("cohortkit compare log.csv --users 5", "cannot be used with");
    folder.refuses("cohortkit compare --max-error 2", "0.02 or 2%");
    folder.refuses(&format!("{SMALL} --out log.csv"), "cannot write the report to log.csv");
    folder.refuses(&format!("{SMALL} --window 7"), "from 1 to the 6 weeks");
    assert_eq!(folder.ok("ls -A"), "log.csv\n");
}

#[test]
#[cfg(target_os = "linux")]
fn a_backend_too_large_for_the_machine_is_skipped_not_killed() {
    let command = "ulimit -v 300000; cohortkit compare --users 200k --periods 400 --period day --ids sequential --backends bloom-0.000001,roaring";
    let results = Folder::new().json(command);
    assert_eq!(
        [0, 1].map(|backend| results["backends"][backend]["status"].as_str().unwrap()),
        ["skipped", "ok"]
    );
}

#[test]
#[ignore = "needs COHORTKIT_DATASETS"]
fn measures_every_family_on_online_retail() {
    let results = Folder::new().json(&format!("cohortkit compare {}", online_retail()));
    assert_measures_every_family(&results);
    assert_eq!(results["workload"]["users"], 4372);
}
