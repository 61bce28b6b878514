//! `serve --demo` and `serve FILE`, which need no store.

use super::{Server, days_ago, events};
use crate::Folder;

#[test]
fn the_demo_answers_every_question_up_to_today_and_leaves_no_file() {
    let folder = Folder::new();
    let server = Server::start(&folder, "--demo");
    assert_eq!(server.get("/api/store").json()["last_day"], days_ago(0));
    for question in ["retention?by=country", "active", "lifecycle", "funnel?steps=view,cart,pay"] {
        let answer = server.get(&format!("/api/{question}")).ok();
        assert!(answer.contains("\"rows\":[\n{") && !answer.contains("missing"), "{question}");
    }
    assert!(server.get("/api/ab?by=variant").ok().contains("welcome-tour"));
    server.post("/api/events", events([1])).ok();
    assert_eq!(folder.ok("ls -A"), "log\n");
    folder.refuses("cohortkit serve --demo --store s", "cannot be used with");
}

#[test]
fn a_log_is_served_with_the_answers_that_the_commands_give() {
    let log = "who,time,plan\nada,2026-06-01,pro\nbob,2026-06-01,free\nada,2026-06-09,pro\n";
    let folder = Folder::with("log.csv", log);
    let server = Server::start(&folder, "log.csv --user who --segment plan");
    assert_eq!(
        server.get("/api/retention?by=plan&format=csv").ok(),
        folder.ok("cohortkit retention log.csv --user who --by plan --format csv")
    );
    server.post("/api/events", events([1])).refuses(403, "read-only");
    folder.refuses("cohortkit serve log.csv --store s", "cannot be used with");
    folder.refuses("cohortkit serve --listen 0 log.csv", "--user");
}
