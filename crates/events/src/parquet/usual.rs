//! Adds records a column at a time, which is faster than a record at a time.

use std::ops::Range;

use cohortkit_core::{Id, Time};

use super::column::Column;
use crate::{
    Batch,
    columns::Columns,
    rows::{Rows, is_utf8},
    user,
    value::Value,
};

/// Adds the records that the columns last decoded, and says whether it did. It adds none unless
/// each is an event whose fields have their usual forms.
pub fn push_all<'a>(
    rows: &mut Rows,
    wanted: &Columns,
    lines: Range<u32>,
    column: impl Fn(usize) -> &'a Column,
) -> bool {
    let is_usual = wanted.time.is_none_or(|time| push_times(rows, column(time)))
        && push_users(rows, column(wanted.user))
        && wanted.labels().all(|labels| is_all_text(column(labels)));
    let Batch { users, times, events, segments } = &mut rows.batch;
    if !is_usual {
        users.truncate(rows.lines.len());
        times.truncate(rows.lines.len());
        return false;
    }
    for (from, labels) in wanted.labels().zip(events.iter_mut().chain(segments)) {
        column(from).for_each(
            #[inline(always)]
            |value| {
                if let Value::Text(text) = value {
                    rows.label_bytes += text.len() + 8;
                    labels.push_utf8(text);
                }
            },
        );
    }
    rows.lines.extend(lines);
    true
}

fn push_times(rows: &mut Rows, column: &Column) -> bool {
    let mut is_usual = true;
    column.map_into(
        &mut rows.batch.times,
        #[inline(always)]
        |value| match rows.times.parse_common(value) {
            Some(time) if !rows.times.may_be_bare_date(time) => time,
            _ => {
                is_usual = false;
                Time::Utc(0)
            }
        },
    );
    is_usual
}

fn push_users(rows: &mut Rows, column: &Column) -> bool {
    let mut is_usual = true;
    column.for_each(
        #[inline(always)]
        |value| {
            let id = match value {
                Value::Text(text) => Id::read(text).unwrap_or(None),
                typed => user::typed(typed),
            };
            match id {
                Some(id) => rows.batch.users.push(id),
                None => is_usual = false,
            }
        },
    );
    is_usual
}

fn is_all_text(column: &Column) -> bool {
    let mut is_usual = true;
    column.for_each(
        #[inline(always)]
        |value| is_usual &= matches!(value, Value::Text(text) if is_utf8(text)),
    );
    is_usual
}
