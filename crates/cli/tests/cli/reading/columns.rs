//! Which columns a log is read from, across its files and from one ingest to the next.

use crate::Folder;

const AMPLITUDE: &str = r#"
{"amplitude_id":1,"user_id":null,"event_time":"2026-06-01 09:00:00.123000","event_type":"open"}
{"amplitude_id":1,"user_id":"ada","event_time":"2026-06-01 10:00:00","event_type":"open"}
{"amplitude_id":2,"user_id":null,"event_time":"2026-06-01 10:00:00","event_type":"open"}
"#;

#[test]
fn products_exports_are_read_by_person_and_in_utc() {
    assert_eq!(Folder::with("log", AMPLITUDE).active("log"), "06-01=2");

    let folder = Folder::new();
    let event = |id: &str, person: &str, properties: &str| {
        let rest = r#""uuid":"1","event":"x","timestamp":"2026-06-01T09:00:00Z""#;
        format!(
            r#"{{{rest},"distinct_id":"{id}","person_id":"{person}","properties":{properties}}}"#
        )
    };
    let like_mixpanel = r#"{"distinct_id":"anon","$time":1780304400.1}"#;
    let events =
        [event("anon", "p1", like_mixpanel), event("ada", "p1", "{}"), event("bob", "p2", "{}")];
    folder.write("posthog/0.jsonl", events.join("\n"));
    folder.write("posthog/2026-06-01_manifest.json", r#"{"files": ["0.jsonl"]}"#);
    assert_eq!(folder.active("posthog"), "06-01=2");

    let tracks = "received_at,anonymous_id,user_id,timestamp\nx,an,a,2026-06-02 01:00:00\n";
    assert_eq!(Folder::with("log", tracks).active("log --tz America/Los_Angeles"), "06-01=1");
}

#[test]
fn a_log_has_one_user_column_whatever_the_order_of_its_files() {
    let folder = Folder::new();
    let time = r#""timestamp":"2026-06-01T09:00:00Z""#;
    folder.write("named", format!(r#"{{"userId":"a",{time}}}"#));
    folder.write("page", format!(r#"{{"anonymousId":"y","messageId":"2",{time}}}"#));
    folder.write("group", format!(r#"{{"properties":{{"account_id":7}},{time}}}"#));
    for files in ["named page group", "group page named", "page - <named"] {
        assert_eq!(folder.active(files), "06-01=1", "{files}");
    }
    folder.write("accounts", "account_id,timestamp\n7,2026-06-01\n");
    folder.refuses("cohortkit active named accounts", "the users of named are in \"userId\"");
}

#[test]
fn a_store_remembers_its_columns() {
    let folder = Folder::with("first", "login,at,kind,user_id\nada,2026-06-01,open,1\n");
    folder.write("second", "login,at,kind,user_id\nada,2026-06-01,open,2\n");
    folder.ok("cohortkit ingest first --store users --user login --time at --event kind");
    folder.ok("cohortkit ingest second --store users");
    assert_eq!(folder.active("--store users"), "06-01=1");

    folder.write("renamed", "customer,at,kind\nada,2026-06-01,open\n");
    let ingest = "cohortkit ingest renamed --store users";
    folder.refuses(ingest, "the users of the store are in \"login\"");
    folder.refuses(ingest, "\"customer\" with --user");
    folder.ok(&format!("{ingest} --user customer && {ingest}"));
    assert_eq!(folder.active("--store users"), "06-01=1");
}

#[test]
fn a_store_that_records_no_column_asks_once_where_the_default_has_changed() {
    let folder = Folder::with("log", AMPLITUDE);
    // Columns with no header are not recorded, just as none were by the first release.
    folder.write("old", "ada,2026-06-01,open\n");
    folder.ok("cohortkit ingest old --store users --user 1 --time 2 --event 3");
    let ingest = "cohortkit ingest log --store users";
    folder.refuses(ingest, "--user user_id");
    folder.ok(&format!("{ingest} --user user_id && {ingest}"));
    assert_eq!(folder.active("--store users"), "06-01=1");
}

#[test]
fn key_value_folders_are_columns() {
    let folder = Folder::new();
    folder.write("hive/event_date=2026-06-15/os=Mac%20OS/0", "user,created_at\na,2026-01-01\n");
    folder.write(
        "hive/event_date=2026-06-16/os=__HIVE_DEFAULT_PARTITION__/0",
        "user,created_at\na,2026-01-01\n",
    );
    folder.refuses("cohortkit active hive", "\"created_at\", \"event_date\" with --time");
    assert_eq!(folder.active("hive --time event_date --by os"), "06-15/Mac OS=1 06-16/(none)=1");

    folder.write("daily/month=6/day=15/0", "user,timestamp\na,2026-06-15\n");
    assert_eq!(folder.active("daily"), "06-15=1");
}

#[test]
fn a_table_that_keeps_deleted_rows_is_refused() {
    let folder = Folder::new();
    folder.write("table/_delta_log/0.json", "{}");
    folder.write("table/os=ios/0", "user,time\na,2026-06-15\n");
    for path in ["table", "table/os=ios", "."] {
        folder.refuses(&format!("cohortkit active {path}"), "_delta_log");
    }
}

#[test]
fn a_column_may_be_missing_from_some_files_but_not_from_all() {
    let folder = Folder::new();
    folder.write("logs/1", "user_id,timestamp\na,2026-06-01\n");
    folder.write("logs/2", "user_id,timestamp,plan\nb,2026-06-02,pro\n");
    assert_eq!(folder.active("logs --by plan"), "06-01/(none)=1 06-02/pro=1");
    folder.refuses("cohortkit active logs --by plna", "there is no column \"plna\"");
}

#[test]
fn a_path_leads_into_a_column_of_json() {
    let log = "distinct_id,timestamp,properties\na,2026-06-15,\"{\"\"plan\"\":\"\"pro\"\"}\"\nb,2026-06-16,\n";
    let folder = Folder::with("log", log);
    assert_eq!(folder.active("log --by properties.plan"), "06-15/pro=1 06-16/(none)=1");
    folder.refuses("cohortkit active log --by properties.plna", "no row has it");
    folder.write("text", r#"{"user":1,"time":"2026-06-15","properties":"{\"plan\":\"pro\"}"}"#);
    assert_eq!(folder.active("text --by properties.plan"), "06-15/pro=1");
}
