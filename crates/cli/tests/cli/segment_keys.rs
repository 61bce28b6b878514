//! `--from-redis` with `--segment-keys`.

use cohortkit_testkit::RedisServer;

use crate::Folder;

/// The events that [`write_keys`] stands for. User 2 has two languages in the first week, and user 4
/// has no plan.
const LOG: &str = "user,time,plan,lang
1,2026-06-01,pro,en-US
2,2026-06-01,free,en-US
2,2026-06-01,free,fr
3,2026-06-01,free,
1,2026-06-08,pro,fr
2,2026-06-08,free,fr
4,2026-06-08,,en-US
";

/// Writes the keys, and gives the flags that name the server and the active users.
fn write_keys(server: &RedisServer) -> String {
    let commands = [
        "SADD active:2026-W23 1 2 3",
        "SADD active:2026-W24 1 2 4",
        // User 9 is never active, so is in no answer.
        "SETBIT plan:pro 1 1",
        "SETBIT plan:pro 9 1",
        "SADD plan:free 2 3",
        // The separator also occurs in a value and in the periods.
        "SADD lang:en-US-2026-W23 1 2",
        "SADD lang:fr-2026-W23 2",
        "SADD lang:fr-2026-W24 1 2 3",
        "SADD lang:en-US-2026-W24 4",
        // The same by day, with the period first.
        "SADD daily:2026-06-01-en-US 1 2",
        "SADD daily:2026-06-07-fr 2",
        "SADD daily:2026-06-08-fr 1",
        "SADD daily:2026-06-09-fr 2",
        "SADD daily:2026-06-14-en-US 4",
    ];
    for command in commands {
        server.run::<()>(command);
    }
    format!("--from-redis {} --active-keys 'active:{{period}}'", server.url())
}

/// Checks that questions about segments have the same answers from the keys as from the log.
pub fn check_against_a_log(server: &RedisServer) {
    let folder = Folder::with("log.csv", LOG);
    let from = write_keys(server);
    let questions = [
        "retention --by plan",
        "retention --by lang --where plan=free",
        "active --by lang",
        "active --by plan --by lang",
    ];
    for question in questions {
        let ask = |source: &str| {
            let answer =
                folder.ok(&format!("cohortkit {question} {source} --period week --format csv"));
            assert!(answer.lines().count() > 3, "{answer}");
            answer
        };
        for languages in ["lang:{value}-{period}", "daily:{period}-{value}"] {
            let segments =
                format!("--segment-keys 'plan=plan:{{value}}' --segment-keys 'lang={languages}'");
            assert_eq!(
                ask(&format!("{from} {segments}")),
                ask("log.csv"),
                "{question} {languages}"
            );
        }
    }
}

#[test]
fn segments_in_keys_give_the_answers_of_the_same_log() {
    check_against_a_log(&RedisServer::start(&[]));
}

#[test]
fn segments_in_keys_can_be_ingested() {
    let server = RedisServer::start(&[]);
    let folder = Folder::with("log.csv", LOG);
    let keys = format!("{} --segment-keys 'plan=plan:{{value}}'", write_keys(&server));
    folder.ok(&format!("cohortkit ingest {keys} --store s --period week --segment plan"));
    assert_eq!(
        folder.ok("cohortkit retention --store s --by plan --format csv"),
        folder.ok("cohortkit retention log.csv --by plan --format csv")
    );
}

#[test]
fn a_user_who_signs_up_without_being_active_keeps_their_segment() {
    let server = RedisServer::start(&[]);
    let keys = format!("{} --segment-keys 'plan=plan:{{value}}'", write_keys(&server));
    server.run::<()>("SADD signup:2026-W23 1 2 9");
    let answer = Folder::new().ok(&format!(
        "cohortkit retention {keys} --cohort-keys 'signup:{{period}}' --by plan --format csv"
    ));
    assert!(answer.contains("2026-W23,pro,2,0,complete,1,"), "{answer}");
}

#[test]
fn a_weeks_segments_hold_on_each_of_its_days() {
    let server = RedisServer::start(&[]);
    write_keys(&server);
    server.run::<()>("SADD day:2026-06-07 1");
    server.run::<()>("SADD day:2026-06-08 2 4");
    let keys = "--active-keys 'day:{period}' --segment-keys 'lang=lang:{value}-{period}'";
    let folder = Folder::with(
        "log.csv",
        "user,time,lang\n1,2026-06-07,en-US\n2,2026-06-08,fr\n4,2026-06-08,en-US\n",
    );
    let question = "cohortkit active --period week --by lang --format csv";
    assert_eq!(
        folder.ok(&format!("{question} --from-redis {} {keys}", server.url())),
        folder.ok(&format!("{question} log.csv"))
    );
}

#[test]
fn patterns_that_cannot_serve_are_refused() {
    let server = RedisServer::start(&[]);
    let folder = Folder::new();
    let question = format!("cohortkit retention {} --by plan", write_keys(&server));
    server.run::<()>("SADD recent:pro:2026-W24 1");
    folder.refuses(&question, "no keys are named for the column \"plan\"");
    let refusals = [
        ("plan:{value}", "expected a column and a pattern"),
        ("plan=plan:{period}", "must have {value}"),
        ("plan={value}{period}", "some text between"),
        ("plan={value}:{value}", "only once"),
        ("plan=none:{value}", "no key matches"),
        ("plan=plan:{value}' --segment-keys 'plan=other:{value}", "more than once"),
        ("plan=recent:{value}:{period}", "there is no key for 2026-W23"),
    ];
    for (keys, message) in refusals {
        folder.refuses(&format!("{question} --segment-keys '{keys}'"), message);
    }
    let with_gap = format!("{question} --segment-keys 'plan=recent:{{value}}:{{period}}'");
    assert!(folder.ok(&format!("{with_gap} --allow-gaps --format csv")).contains("W23,(none),3,"));
}
