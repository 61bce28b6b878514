//! Puts a bucket's rows in order of user, and each user's in order of time.
//!
//! Sorting each user's few rows by comparison would mispredict a branch for most rows. Counting
//! sorts have no such branch, so they do nearly all of the work.

use super::{Row, buckets::USERS_PER_BUCKET};

/// The number of groups in a counting sort.
const GROUPS: usize = USERS_PER_BUCKET;

/// Passes on each user's rows in time order. Both lists are overwritten.
pub fn for_each_user(bucket: &mut Vec<Row>, sorted: &mut Vec<Row>, mut visit: impl FnMut(&[Row])) {
    if !bucket.is_sorted_by_key(|row| row.instant) {
        sort_roughly_by_time(bucket, sorted);
        std::mem::swap(bucket, sorted);
    }
    let mut start = 0;
    for end in counting_sort(bucket, sorted, |row| row.user as usize) {
        let rows = &mut sorted[start..end];
        start = end;
        if !rows.is_empty() {
            rows.sort_unstable_by_key(|row| row.instant);
            visit(rows);
        }
    }
}

/// Cuts the rows' span of time into equal parts, and sorts the rows by their part.
fn sort_roughly_by_time(rows: &[Row], sorted: &mut Vec<Row>) {
    let mut earliest = i64::MAX;
    let mut latest = i64::MIN;
    for row in rows {
        earliest = earliest.min(row.instant);
        latest = latest.max(row.instant);
    }
    let span_bits = u64::BITS - latest.abs_diff(earliest).leading_zeros();
    let shift = span_bits.saturating_sub(GROUPS.ilog2());
    counting_sort(rows, sorted, |row| (row.instant.abs_diff(earliest) >> shift) as usize);
}

/// Sorts rows by their key modulo [`GROUPS`], and keeps the order within each group. Returns the
/// position in `sorted` at which each group ends.
fn counting_sort(
    rows: &[Row],
    sorted: &mut Vec<Row>,
    key: impl Fn(&Row) -> usize,
) -> [usize; GROUPS] {
    let mut cursors = [0; GROUPS];
    for row in rows {
        cursors[key(row) % GROUPS] += 1;
    }
    let mut total = 0;
    for cursor in &mut cursors {
        let count = *cursor;
        *cursor = total;
        total += count;
    }
    sorted.resize(rows.len(), Row::default());
    for row in rows {
        let cursor = &mut cursors[key(row) % GROUPS];
        sorted[*cursor] = *row;
        *cursor += 1;
    }
    cursors
}
