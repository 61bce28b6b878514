//! Quotes, delimiters, encodings and decoration.

use crate::Folder;

#[test]
fn two_stray_quotes_do_not_swallow_rows() {
    let log = "user_id\ttimestamp\tquery\n\
               a\t2026-06-15\t\"red shoes\nb\t2026-06-15\tboots\nc\t2026-06-15\ttv 55\"\n";
    let folder = Folder::with("log", log);
    folder.refuses("cohortkit active log --skip-bad-rows", "from line 2 to line 4");
    assert_eq!(folder.active_as_advised("log", "--quote none"), "06-15=3");
    assert_eq!(folder.active_as_advised("log", "--quote double"), "06-15=1");
    assert_eq!(folder.run("cohortkit first-seen log").code, 2);
    assert_eq!(folder.ok("cohortkit first-seen log --quote none").matches("\ttrue").count(), 3);

    folder.write("open", log.replace("55\"", "55"));
    assert_eq!(folder.active_as_advised("open", "--quote none"), "06-15=3");
    folder.write("prose", "user,time,note\na,2026-06-15,\"Dear Ada,\nyes, no, maybe\"\n");
    assert_eq!(folder.active("prose"), "06-15=1");
}

#[test]
fn tables_that_sql_clients_print_are_read() {
    let psql = " user_id | timestamp\n---------+------------\n a       | 2026-06-15\n \
                b       | 2026-06-15\n a       | 2026-06-16\n(3 rows)\n\nTime: 0.4 ms\n";
    let header = "| user_id | timestamp |\n";
    let rows = "| a | 2026-06-15 |\n| b | 2026-06-15 |\n| a | 2026-06-16 |\n";
    let rule = "+---------+-----------+\n";
    let mysql = format!("{rule}{header}{rule}{rows}{rule}3 rows in set (0.00 sec)\n");
    let markdown = format!("{header}|:---|---:|\n{rows}");
    let sqlcmd = format!("{header}------- ---------\n{rows}\n(3 rows affected)\n").replace('|', "");
    let duckdb = format!("┌──┬──┐\n{header}| varchar | date |\n├──┼──┤\n{rows}└──┴──┘\n");
    let duckdb = duckdb.replace('|', "│");
    let clickhouse = format!("┌─user_id─┬─timestamp─┐\n{rows}└──┴──┘\n").replace('|', "│");
    for table in [psql, &mysql, &markdown, &sqlcmd, &duckdb, &clickhouse] {
        let folder = Folder::with("log", table);
        assert_eq!(folder.active("log"), "06-15=2 06-16=1", "{table}");
        assert_eq!(folder.ok("cohortkit first-seen log").matches("true").count(), 2, "{table}");
    }
    // A client that says it has left rows out has not given the whole log.
    for cut in [mysql + "only showing top 3 rows\n", duckdb + "│ 90 rows (3 shown) │\n"] {
        Folder::with("log", &cut).refuses("cohortkit active log", "log, line 9");
    }
}

#[test]
fn json_lines_cut_at_the_start_have_one_bad_row() {
    let row = |user| format!("{{\"user_id\": \"{user}\", \"timestamp\": \"2026-06-15\"}}\n");
    let folder = Folder::with("log", &format!("p\": \"2026-06-15\"}}\n{}{}", row("a"), row("b")));
    folder.refuses("cohortkit active log", "log, line 1: ");
    assert_eq!(folder.active_as_advised("log", "--skip-bad-rows"), "06-15=2");
}

#[test]
fn another_encoding_is_named_and_never_skipped() {
    let folder = Folder::new();
    folder.write("log", b"user_id;timestamp;country\na;2026-06-15;\xd6sterreich\n");
    let refusal = folder.run("cohortkit active log --by country --skip-bad-rows");
    assert!(refusal.code == 2 && !refusal.err.contains("--skip-bad-rows"), "{}", refusal.err);
    let counts = folder.active_as_advised("log --by country", "--encoding windows-1252");
    assert_eq!(counts, "06-15/Österreich=1");

    let wide = "user,time\na,2026-06-15\n".encode_utf16().flat_map(u16::to_le_bytes);
    folder.write("wide", Vec::from_iter(wide));
    assert_eq!(folder.active_as_advised("wide", "--encoding utf-16le"), "06-15=1");
}

#[test]
fn a_web_servers_log_is_split_at_spaces_and_keeps_its_offsets() {
    let log = r#"10.0.0.1 - - [01/Jun/2026:10:00:00 +0000] "GET / HTTP/1.1" 200 "Agent (X; Y)"
10.0.0.2 - - [02/Jun/2026:01:00:00 +0200] "GET /a\" b HTTP/1.1" 200 "Agent (X; Y; Z; W)"
10.0.0.1 - - [02/Jun/2026:10:00:00 +0000] "GET / HTTP/1.1" 200 "Agent (X; Y)"
"#;
    let folder = Folder::with("log", log);
    for flags in ["", "--delimiter ' '", "--delimiter ' ' --time-format '[%d/%b/%Y:%T %z]'"] {
        assert_eq!(folder.active(&format!("log --user 1 --time 4 {flags}")), "06-01=2 06-02=1");
    }
}

#[test]
fn an_unusual_delimiter_is_named() {
    let folder = Folder::with("log", "user~time\na~2026-06-15\n");
    folder.refuses("cohortkit active log", "--delimiter");
    assert_eq!(folder.active("log --delimiter '~'"), "06-15=1");
}

#[test]
fn a_store_is_not_a_log() {
    let folder = Folder::with("log", "user,time\na,2026-06-15\n");
    folder.ok("cohortkit ingest log --store users");
    folder.refuses("cohortkit active users", "give it with --store");
    assert_eq!(folder.active("--store users"), "06-15=1");
}
