//! Ids that stand for nobody, or for several users, and tables whose ids are not the log's.

use cohortkit_testkit::RedisServer;

use crate::Folder;

fn log_of(users: &[&str]) -> Folder {
    let rows = users.iter().map(|user| format!("{user};2026-06-15\n"));
    Folder::with("log", &format!("user_id;timestamp\n{}", String::from_iter(rows)))
}

#[test]
fn an_id_that_may_be_several_users_is_refused() {
    for id in ["1.87152e+09", "1.87152E+09", "9007199254740994.0", "123456789012345680000.0"] {
        log_of(&[id]).refuses("cohortkit active log", "has been rounded");
    }
    log_of(&["1", "1.000"]).refuses("cohortkit active log", "thousands separator");
    let one_user = ["12000000", "1.2e+07", "1.2E7", "12000000.000", "1.2000000E+07"];
    assert_eq!(log_of(&one_user).active("log"), "06-15=1");
}

#[test]
fn a_marker_of_no_user_is_not_a_user() {
    let nil = "00000000-0000-0000-0000-000000000000";
    let folder = log_of(&[
        "ada",
        "Nan",
        "undefined",
        "[object Object]",
        "(not set)",
        "(null)",
        "n/a",
        "#REF!",
        nil,
    ]);
    assert_eq!(folder.active("log"), "06-15=2");
    assert!(folder.run("cohortkit active log").err.contains("no user id: 7"));
}

#[test]
fn forget_takes_an_id_as_the_log_spelled_it() {
    let folder = log_of(&["1.2345678E7", "ada"]);
    folder.ok("cohortkit ingest log --store users && cohortkit forget 1.2345678E7 --store users");
    assert_eq!(folder.active("--store users"), "06-15=1");
    assert!(folder.run("cohortkit forget bob --store users").err.contains("was not found"));
}

#[test]
fn a_table_that_shares_no_user_with_the_log_is_refused() {
    let folder = log_of(&["a", "b", "17"]);
    folder.write("table", "id,account_id,created_at\na,1,2026-06-15\nb,1,2026-06-15\n");
    for (flag, advice, size) in [("--signups", "--signup-user", 2), ("--known", "--known-user", 1)]
    {
        let command = format!("cohortkit retention log {flag} table");
        folder.refuses(&command, &format!("no id in {flag} table (column \"account_id\""));
        folder.refuses(&command, "(column \"user_id\", such as \"a\")");
        folder.refuses(&command, advice);
        assert_eq!(folder.json(&format!("{command} {advice} id"))["rows"][0]["size"], size);
    }
}

#[test]
fn a_table_with_no_usual_columns_names_its_own_flags() {
    let folder = log_of(&["a", "b", "c"]);
    folder.write("table", "login,joined\na,2026-06-15\n");
    let size = |flags: &str| {
        folder.json(&format!("cohortkit retention log {flags}"))["rows"][0]["size"].clone()
    };
    folder.refuses("cohortkit retention log --known table", "--known: table, line 1");
    folder.refuses("cohortkit retention log --known table", "with --known-user");
    assert_eq!(size("--known table --known-user login"), 2);
    let marked = folder.ok("cohortkit first-seen log --known table --known-user login");
    assert_eq!(marked.matches("true").count(), 2);

    folder.refuses("cohortkit retention log --signups table", "with --signup-user");
    folder.refuses(
        "cohortkit retention log --signups table --signup-user login",
        "with --signup-time",
    );
    assert_eq!(size("--signups table --signup-user login --signup-time joined"), 1);
}

#[test]
fn strings_in_redis_are_counted_only_if_they_are_bitmaps() {
    let folder = Folder::new();
    let server = RedisServer::start(&[]);
    let store = |name: &str, value: &[u8]| {
        let escaped = String::from_iter(value.iter().map(|byte| format!("\\{byte}")));
        server
            .run::<()>(&format!("EVAL redis.call('SET',KEYS[1],'{escaped}') 1 {name}:2026-06-15"));
        format!("--from-redis {} --active-keys '{name}:{{period}}'", server.url())
    };
    // This is Roaring's portable form of 1, 2 and 300.
    let roaring = [0x3a, 0x30, 0, 0, 1, 0, 0, 0, 0, 0, 2, 0, 16, 0, 0, 0, 1, 0, 2, 0, 44, 1];
    assert_eq!(folder.active(&store("narrow", &roaring)), "06-15=3");
    let wide = [&[1, 0, 0, 0, 0, 0, 0, 0, 7, 0, 0, 0], &roaring[..]].concat();
    assert_eq!(folder.active(&store("wide", &wide)), "06-15=3");
    assert_eq!(folder.active(&store("bits", b"@`")), "06-15=3");
    let refusals: [(&[u8], _); 4] = [
        (b"42", "holds a number"),
        (b"[1,2,3]", "holds JSON"),
        (b"ada,bob,cy,dee,eve", "holds text"),
        (&roaring[..20], "is damaged"),
    ];
    for (value, cause) in refusals {
        folder.refuses(&format!("cohortkit active {}", store("other", value)), cause);
    }
}
