//! The set against the oracle.

use cohortkit_set::{Cohort, IdSet, Row};
use cohortkit_testkit::{check_cohort, check_fixture};

#[test]
fn conforms() {
    check_cohort(&IdSet::new());
}

#[test]
fn acts_as_a_standard_set() {
    cohortkit_testkit::check_set_api!(IdSet);
}

#[test]
fn opens_version_1() {
    check_fixture(include_bytes!("fixtures/v1.bin"), IdSet::new(), [0, 7, 1 << 40, u64::MAX]);
}

#[test]
#[cfg(feature = "serde")]
fn survives_serde() {
    cohortkit_testkit::check_serde(IdSet::new());
}

#[test]
fn a_matrix_is_right_whether_or_not_its_rows_have_members_in_common() {
    // Column `c` has one id in every `c + 2`, so it is small beside the rows that it meets.
    let columns = Vec::from_iter((0..60).map(|c| IdSet::from_iter((0..6000).step_by(c + 2))));
    for row_length in [100, 150] {
        let cohorts = (0..60).map(|r| IdSet::from_iter(r * 100..r * 100 + row_length));
        let cohorts = Vec::from_iter(cohorts);
        let rows = Row::triangle(&cohorts, columns.len());
        let matrix = IdSet::overlaps(&rows, &Vec::from_iter(&columns)).unwrap();
        for (r, c) in (0..60).flat_map(|r| (0..60).map(move |c| (r, c))) {
            let common = cohorts[r].iter().filter(|&id| columns[c].contains(id)).count();
            let cell = matrix.get(r, c).map(|cell| cell.value as usize);
            assert_eq!(cell, (c >= r).then_some(common));
        }
    }
}
