use crate::Folder;

const LOG: &str = "user,time\nada,2026-06-01\nbob,2026-06-02\nada,2026-06-08\ncy,2026-06-15\n";
const RETENTION: &str = "cohortkit retention --format csv";

#[test]
fn folders_pipes_and_numbered_columns_give_the_same_matrix() {
    let folder = Folder::with("log.csv", LOG);
    let expected = folder.ok(&format!("{RETENTION} log.csv"));
    folder.ok(r#"mkdir parts; touch parts/none; head -4 log.csv | gzip >parts/a
                 echo '[{"who": {"user_id": "cy"}, "ts": "15 June 2026"}]' >parts/b"#);
    let parts = folder.run(&format!("{RETENTION} parts"));
    assert_eq!(parts.out, expected);
    for notice in
        ["the user is \"who.user_id\" and the time is \"ts\"", "empty: 1, such as parts/none"]
    {
        assert!(parts.err.contains(notice), "{}", parts.err);
    }
    assert_eq!(folder.ok(&format!("{RETENTION} <(tail -n+2 log.csv) --user 1 --time 2")), expected);
}

#[test]
fn bad_rows_stop_the_run_unless_they_are_skipped() {
    let folder = Folder::with("log.csv", LOG);
    folder.ok("(cat log.csv; echo dee,soon; echo eve,2099-01-01) >bad.csv");
    folder.refuses(&format!("{RETENTION} bad.csv"), "bad.csv, line 6, column 2 (time): \"soon\"");
    folder.refuses(&format!("grep -v soon bad.csv | {RETENTION} -"), "add --skip-bad-rows");
    let skipped = folder.run(&format!("{RETENTION} bad.csv --skip-bad-rows"));
    assert_eq!(skipped.out, folder.ok(&format!("{RETENTION} log.csv")));
    assert!(
        skipped.err.contains("bad rows skipped: 2, such as bad.csv, line 6"),
        "{}",
        skipped.err
    );
}

#[test]
fn the_flag_that_an_error_offers_mends_it() {
    let folder = Folder::with("log.csv", "user,time\nada,01/06/2026 9:30 PM\n");
    let flag = "--time-format '%d/%m/%Y %I:%M %p'";
    folder.refuses(&format!("{RETENTION} log.csv"), flag);
    assert!(folder.ok(&format!("{RETENTION} log.csv {flag}")).contains("2026-W23"));
}
