use crate::Folder;

#[test]
fn plans_ten_billion_users_in_each_format() {
    let (folder, plan) = (
        Folder::new(),
        "cohortkit plan --users 10B --periods 3650 --segments country=200,3 --keep day=35,week=53",
    );
    let rows = &folder.json(plan)["rows"];
    assert_eq!((rows.as_array().unwrap().len(), &rows[1]["backend"]), (16, &"bitmap".into()));
    assert_eq!(rows[1]["dictionary_bytes"].as_u64().unwrap() / 1_000_000_000, 266);
    assert!(
        rows[7]["first_seen_bytes"].is_null() && rows[7]["retention_error"].as_f64() > Some(0.0)
    );
    assert!(
        folder.ok(&format!("{plan} --format csv")).starts_with("backend,bytes,dictionary_bytes,")
    );
    assert!(folder.ok(plan).contains("bitmap, roaring, sample-1: needs 3 stores"));
}

#[test]
fn impossible_plans_are_refused() {
    let folder = Folder::new();
    folder.refuses("cohortkit plan --users 11B", "from 1 to 10,000,000,000 users");
    folder.refuses("cohortkit plan --keep hour=48", "give the workload in hours");
    folder.refuses("cohortkit plan --keep day=0", "at least 1");
    folder.refuses("cohortkit plan --segments 0", "values in a segment column");
    folder.refuses("cohortkit plan --activity 8", "0.02 or 2%");
}
