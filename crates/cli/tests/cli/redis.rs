//! `compare --redis`, `--from-redis`, and TLS.

use cohortkit_testkit::{RedisServer, free_port, wait_until};
use serde_json::{Value, json};

use crate::Folder;

pub fn named<'a>(rows: &'a Value, field: &str, name: &str) -> &'a Value {
    rows.as_array()
        .unwrap()
        .iter()
        .find(|row| row[field] == name)
        .unwrap_or_else(|| panic!("no {name}"))
}

#[test]
fn a_comparison_measures_the_server_as_planned_and_leaves_nothing_on_it() {
    let (folder, server) = (Folder::new(), RedisServer::start(&[]));
    server.run::<()>("SET theirs 1");
    let url = server.url().replace("//", "//default:hunter2@");
    for workload in ["--users 70k --periods 5 --ids shuffled", "--users 9k --periods 7 --ids uuid"]
    {
        let backends = "--backends set,bitmap,roaring,hll-p14,theta-k1024,bloom-0.01";
        let results =
            folder.json(&format!("cohortkit compare {workload} {backends} --redis {url}"));
        let plan = folder.json(&format!("cohortkit plan {workload} {backends} --node-size 100kB"));
        for planned in plan["rows"].as_array().unwrap().iter().filter(|row| row["shards"].is_u64())
        {
            let measured =
                named(&results["backends"], "name", planned["backend"].as_str().unwrap());
            let ratio = planned["bytes"].as_f64().unwrap() / measured["bytes"].as_f64().unwrap();
            assert!(
                (0.85..1.15).contains(&ratio),
                "{workload}: {planned} against {}",
                measured["bytes"]
            );
            assert_eq!(planned["shards"], planned["bytes"].as_u64().unwrap().div_ceil(75_000));
        }
        let matrix = |name| &named(&results["backends"], "name", name)["operations"]["retention"];
        let moved = |name| matrix(name)["traffic"]["bytes"].as_u64().unwrap();
        assert!(
            moved("redis-bitmap-server") * 5 < moved("redis-bitmap")
                && matrix("bitmap")["traffic"].is_null()
        );
        assert!(
            ["redis-set", "redis-set-server", "redis-bitmap-server", "redis-roaring"]
                .iter()
                .all(|name| matrix(name)["wrong"] == 0)
        );
        assert!(
            results["recommendations"]["retention"]["reason"].as_str().unwrap().contains("redis-")
        );
    }
    assert_eq!(server.keys("*"), ["theirs"]);
    assert_eq!(folder.run("grep -r hunter2 cohortkit-report").code, 1);
    folder.refuses("cohortkit compare --backends redis-set", "--redis");

    let mut results: Value =
        serde_json::from_str(&folder.read("cohortkit-report/results.json")).unwrap();
    results["backends"].as_array_mut().unwrap().last_mut().unwrap()["operations"]["retention"]["traffic"]
        ["commands"] = json!(1);
    std::fs::write(folder.path("baseline.json"), results.to_string()).unwrap();
    let gate = folder.run("cohortkit gate baseline.json cohortkit-report/results.json");
    assert!(
        gate.code == 1 && gate.out.contains("| redis-bloom-0.01 | retention | commands |"),
        "{}",
        gate.out
    );
}

#[test]
fn a_comparison_skips_what_would_not_fit_and_cleans_up_when_interrupted() {
    let (folder, server) =
        (Folder::new(), RedisServer::start(&["--maxmemory 6mb --maxmemory-policy allkeys-lru"]));
    let compare = format!(
        "cohortkit compare --redis {} --backends redis-hll,redis-bitmap --periods 3",
        server.url()
    );
    let results = folder.json(&format!("{compare} --users 150k"));
    assert_eq!(named(&results["backends"], "name", "redis-bitmap")["status"], "skipped");
    assert_eq!(named(&results["backends"], "name", "redis-hll-p14")["status"], "ok");
    assert_eq!(server.info::<u64>("evicted_keys"), Some(0));

    let mut running = folder.spawn(&format!("{compare} --users 1M"));
    wait_until(|| server.run::<u64>("DBSIZE") > 2);
    folder.ok(&format!("kill -INT {}", running.id()));
    assert_eq!((running.wait().unwrap().code(), server.run::<u64>("DBSIZE")), (Some(130), 0));
}

#[test]
fn keys_that_another_program_wrote_are_read_and_left_alone() {
    let (folder, server) = (Folder::new(), RedisServer::start(&[]));
    let commands = [
        "SADD join:[2026-W20] 9",
        "SADD join:[2026-W23] 1 2 3 4",
        "SADD join:[2026-W24] ada",
        "SADD seen:2026-06-01 1 2 9",
        "SADD seen:2026-06-08 1 ada",
        "SETBIT seen:2026-06-15 3 1",
        "SETBIT seen:2026-06-15 2000000 1",
        // As bitmapist names them.
        "SETBIT trackist_a_W2026-9 1 1",
        "SETBIT trackist_a_2026-2 1 1",
        "SETBIT trackist_a_2026-2-23 1 1",
        "SETBIT trackist_a_2026-2-25 1 1",
        "PFADD sketch:202606 1",
        "SET counter:2026-W23 12345",
    ];
    commands.iter().for_each(|command| server.run::<()>(command));
    let changes = server.info::<u64>("rdb_changes_since_last_save");
    let from = format!("--from-redis {}", server.url());
    let keys = format!("{from} --cohort-keys 'join:[{{period}}]' --active-keys 'seen:{{period}}'");
    let expected = "cohort,segment,size,offset,state,users,low,high,rate\n\
                    2026-W23,,4,0,complete,2,2,2,0.5\n\
                    2026-W23,,4,1,complete,1,1,1,0.25\n\
                    2026-W23,,4,2,partial,1,1,1,0.25\n\
                    2026-W24,,1,0,complete,1,1,1,1.0\n\
                    2026-W24,,1,1,partial,0,0,0,0.0\n";
    assert_eq!(folder.ok(&format!("cohortkit retention {keys} --format csv")), expected);
    folder.ok(&format!("cohortkit ingest {keys} --store s --period week"));
    assert_eq!(folder.ok("cohortkit retention --store s --format csv"), expected);
    folder.refuses(&format!("cohortkit retention {keys} --as-of 2026-06-09"), "cannot be split");
    let results = folder.json(&format!("cohortkit compare {keys} --backends roaring"));
    assert_eq!(results["exact_retention"]["rows"][0][0], 0.25);
    assert_eq!(results["backends"][0]["operations"]["retention"]["wrong"], 0);

    let tracked = format!("cohortkit active {from} --active-keys 'trackist_a_{{period}}'");
    assert_eq!(folder.json(&format!("{tracked} --period week"))["rows"][0]["period"], "2026-W09");
    folder.refuses(&tracked, "no key of active users for 2026-02-24");
    assert_eq!(folder.json(&format!("{tracked} --allow-gaps"))["rows"][1]["users"], 0);
    let refusals = [
        ("sketch:{period}' --period 'month", "is a HyperLogLog"),
        ("sketch:{period}", "give --period month"),
        ("counter:{period}", "holds a number"),
        ("none:{period}", "no key matches"),
        ("seen", "must have {period}"),
    ];
    refusals.iter().for_each(|(pattern, cause)| {
        folder.refuses(&format!("cohortkit retention {from} --active-keys '{pattern}'"), cause)
    });
    assert_eq!(server.info::<u64>("rdb_changes_since_last_save"), changes);
}

#[test]
fn tls_works_and_checks_the_certificate() {
    let (folder, port) = (Folder::with("log.csv", "user,time\nada,2026-06-01\n"), free_port());
    folder.ok("openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out certificate.pem -subj /CN=test \
               -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE");
    let [key, certificate] =
        ["key.pem", "certificate.pem"].map(|name| folder.path(name).display().to_string());
    let _server = RedisServer::start(&[&format!(
        "--tls-port {port} --tls-cert-file {certificate} --tls-key-file {key} --tls-auth-clients no"
    )]);
    let store = format!("--store rediss://127.0.0.1:{port}");
    folder.refuses(&format!("cohortkit ingest log.csv {store}"), "certificate");
    folder.ok(&format!("SSL_CERT_FILE=certificate.pem cohortkit ingest log.csv {store}"));
    assert_eq!(
        folder.json(&format!("SSL_CERT_FILE=certificate.pem cohortkit active {store}"))["rows"][0]
            ["users"],
        1
    );
}
