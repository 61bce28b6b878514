use serde_json::{Value, json};

use crate::{Folder, Output};

const COMPARE: &str = "cohortkit compare --users 5000 --periods 6 --backends bitmap,hll-p8";

type Change<'a> = &'a dyn Fn(&Value) -> Value;

/// A folder with `base/results.json`, whose bitmap has an instruction count.
fn baseline() -> Folder {
    let metrics = json!({"metrics": {"Ir": {"values": {"new": 1000}}}});
    let counts = json!({"function_name": "bitmap", "id": "retention", "profiles": [{"data": {"total": metrics}}]});
    let folder = Folder::with("counts.json", &counts.to_string());
    folder.ok(&format!(
        "{COMPARE} --out base && cohortkit add-instructions base/results.json counts.json"
    ));
    folder
}

/// Gates a copy of the baseline with the value at each pointer changed.
fn gate(folder: &Folder, changes: &[(&str, Change)], flags: &str) -> Output {
    let mut results: Value = serde_json::from_str(&folder.read("base/results.json")).unwrap();
    for (pointer, change) in changes {
        let value = results.pointer_mut(pointer).unwrap();
        *value = change(value);
    }
    std::fs::write(folder.path("current.json"), results.to_string()).unwrap();
    folder.run(&format!("cohortkit gate base/results.json current.json {flags}"))
}

fn times(factor: f64) -> impl Fn(&Value) -> Value {
    move |value| {
        value
            .as_u64()
            .map_or(json!(value.as_f64().unwrap() * factor), |n| json!((n as f64 * factor) as u64))
    }
}

#[test]
fn a_second_run_passes() {
    let folder = baseline();
    folder.ok(&format!(
        "{COMPARE} --out now && cohortkit add-instructions now/results.json counts.json"
    ));
    let table = folder.ok(
        "iconv -t UTF-16 now/results.json >now.json && cohortkit gate base/results.json now.json",
    );
    assert!(
        table.starts_with("### cohortkit gate: passed") && table.contains("| bitmap | retention |")
    );
}

#[test]
fn each_kind_of_regression_fails_and_is_named() {
    let folder = baseline();
    let cases: [(&str, Change, &str); 9] = [
        ("/backends/0/bytes", &times(1.1), "| bitmap | insert | memory |"),
        (
            "/backends/0/operations/first_seen/bytes",
            &times(1.1),
            "| bitmap | first_seen | memory |",
        ),
        (
            "/backends/0/operations/retention/instructions",
            &times(1.2),
            "| instructions | 1,000 | 1,200 | +20.0% |",
        ),
        (
            "/backends/0/operations/retention/instructions",
            &|_| Value::Null,
            "| instructions | 1,000 | - | missing |",
        ),
        (
            "/backends/0/operations/active/wrong",
            &|_| json!(1),
            "| wrong answers | 0 | 1 | not exact |",
        ),
        ("/backends/0/operations/retention/error/max", &|_| json!(1e-9), "| not exact |"),
        (
            "/backends/1/operations/retention/error/mean",
            &times(1.1),
            "| hll-p8 | retention | mean error |",
        ),
        (
            "/backends/1/operations/active",
            &|_| json!({"status": "skipped", "reason": ""}),
            "| hll-p8 | active | measurement |",
        ),
        (
            "/backends",
            &|backends| json!([backends[0]]),
            "| hll-p8 | insert | measurement | measured | - | missing |",
        ),
    ];
    for (pointer, change, row) in cases {
        let Output { code, out, .. } = gate(&folder, &[(pointer, change)], "");
        assert!(code == 1 && out.contains(row), "{pointer}: {out}");
    }
    assert_eq!(gate(&folder, &[("/backends/0/bytes", &times(1.1))], "--memory 15%").code, 0);
    assert_eq!(gate(&folder, &[("/backends/0/bytes", &times(0.5))], "").code, 0);
}

#[test]
fn time_is_gated_only_on_request() {
    let (folder, slower) = (baseline(), times(3.0));
    let code =
        |flags| gate(&folder, &[("/backends/0/operations/insert/median_ns", &slower)], flags).code;
    assert_eq!(["", "--time 50%", "--time 250%"].map(code), [0, 1, 0]);
}

#[test]
fn figures_from_another_toolchain_or_cpu_are_named_not_judged() {
    let (folder, more, other) = (baseline(), times(2.0), |_: &Value| json!("other"));
    let more: (_, Change) = ("/backends/0/operations/retention/instructions", &more);
    let run = gate(&folder, &[more, ("/environment/toolchain", &other)], "");
    assert!(
        run.code == 0 && run.out.contains("**Instruction counts cannot be compared:** toolchain"),
        "{}",
        run.out
    );
    assert_eq!(gate(&folder, &[("/environment/toolchain", &other)], "--strict").code, 1);
    let run = gate(&folder, &[more, ("/environment/cpu", &other)], "");
    assert!(run.code == 1 && run.out.contains("**Times cannot be compared:** CPU"), "{}", run.out);
}

#[test]
fn other_workloads_and_other_files_are_refused() {
    let folder = baseline();
    folder.ok(&format!("{COMPARE} --seed 2 --out other"));
    folder.refuses("cohortkit gate base/results.json other/results.json", "different workloads");
    folder.refuses(
        "cohortkit gate base/results.json counts.json",
        "counts.json: this is not a results file",
    );
    folder.refuses("cohortkit gate base/results.json absent.json", "cannot read absent.json");
    folder.refuses("sed -i s/bitmap/btree/ counts.json; cohortkit add-instructions other/results.json counts.json", "\"btree\"");
}

#[test]
fn a_log_is_the_same_workload_in_any_order_and_under_any_name_but_not_with_other_users() {
    let folder = Folder::new();
    folder.ok("cohortkit generate --users 300 --ids sequential >a.csv; (head -1 a.csv; tail +2 a.csv | tac) >b.csv; sed 's/^7,/777,/' a.csv >c.csv");
    folder.ok("for log in a b c; do cohortkit compare $log.csv --backends set --out $log; done; cohortkit gate a/results.json b/results.json");
    folder.refuses("cohortkit gate a/results.json c/results.json", "fingerprint");
}

#[test]
fn a_baseline_of_format_1_still_gates_a_new_run() {
    let baseline = include_str!("../../../compare/tests/fixtures/results-v1.json");
    let folder = Folder::with("baseline.json", baseline);
    let compare = "cohortkit compare --users 3000 --periods 5 --ids shuffled --activity 30% \
                   --backends set,bitmap,hll-p10,bloom-0.001";
    let gate = "cohortkit gate baseline.json cohortkit-report/results.json";
    let passed = folder.run(&format!("{compare} >/dev/null && {gate}"));
    assert_eq!(passed.code, 0, "{}{}", passed.out, passed.err);
    folder.refuses(&format!("{compare} --offsets 1 >/dev/null && {gate}"), "offsets null against");
}
