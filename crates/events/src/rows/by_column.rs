//! Adds records a column at a time. Each loop then does one kind of work with little state, which
//! is faster than a record at a time, but only records of the usual forms can be added this way.

use std::ops::Range;

use cohortkit_core::{Id, Ids, Time};

use super::{Rows, is_utf8};
use crate::{
    Batch,
    columns::Columns,
    time::{self, TimeParser},
    user,
    value::Value,
};

/// One field of some consecutive records. A format need only list the values, and may replace the
/// other methods where it knows a quicker way.
pub trait ColumnValues {
    /// Calls `each` with every record's value.
    fn for_each(&self, each: impl FnMut(Value));

    /// Adds the values as times, and says whether all were of a usual form.
    fn push_times(&self, parser: &mut TimeParser, times: &mut Vec<Time>) -> bool {
        push_each_time(self, parser, times)
    }

    /// Adds the values as ids, and says whether each was surely a user's.
    fn push_users(&self, users: &mut Ids) -> bool {
        push_each_user(self, users)
    }

    /// Whether every value is UTF-8 text.
    fn is_text(&self) -> bool {
        is_each_text(self)
    }
}

impl Rows {
    /// Adds the records on these lines, and says whether it did. It adds none unless each is an
    /// event whose fields have their usual forms: [`push`](Self::push) must then judge them.
    pub fn push_by_column<C: ColumnValues>(
        &mut self,
        wanted: &Columns,
        lines: Range<u32>,
        column: impl Fn(usize) -> C,
    ) -> bool {
        // An awaited column may be absent from any record.
        if !wanted.derived.is_empty() || !wanted.awaited.is_empty() || self.keeper.is_some() {
            return false;
        }
        let Batch { users, times, nanos, events, segments } = &mut self.batch;
        let is_usual = wanted.time.is_none_or(|at| column(at).push_times(&mut self.times, times))
            && column(wanted.user).push_users(users)
            && wanted.labels().all(|at| column(at).is_text());
        if !is_usual {
            users.truncate(self.lines.len());
            times.truncate(self.lines.len());
            return false;
        }
        if let (Some(at), Some(_)) = (wanted.time, wanted.event) {
            column(at).for_each(
                #[inline(always)]
                |value| nanos.push(time::nanos(value, &mut self.scratch)),
            );
        }
        for (at, labels) in wanted.labels().zip(events.iter_mut().chain(segments)) {
            let mut bytes = 0;
            column(at).for_each(
                #[inline(always)]
                |value| {
                    if let Value::Text(text) = value {
                        bytes += text.len() + 8;
                        labels.push_utf8(text);
                    }
                },
            );
            self.label_bytes += bytes;
        }
        self.lines.extend(lines);
        true
    }
}

/// [`ColumnValues::push_times`] for any column.
pub fn push_each_time(
    column: &(impl ColumnValues + ?Sized),
    parser: &mut TimeParser,
    times: &mut Vec<Time>,
) -> bool {
    let mut is_usual = true;
    column.for_each(
        #[inline(always)]
        |value| match parser.parse_common(value) {
            // The row of a bare date must be noted.
            Some(time) if !(parser.may_be_bare_date(time) && parser.is_bare_date(value)) => {
                times.push(time);
            }
            _ => is_usual = false,
        },
    );
    is_usual
}

/// [`ColumnValues::push_users`] for any column.
pub fn push_each_user(column: &(impl ColumnValues + ?Sized), users: &mut Ids) -> bool {
    let mut is_usual = true;
    column.for_each(
        #[inline(always)]
        |value| {
            let id = match value {
                Value::Text(text) => Id::read(text).unwrap_or(None),
                typed => user::typed(typed),
            };
            match id {
                Some(id) => users.push(id),
                None => is_usual = false,
            }
        },
    );
    is_usual
}

/// [`ColumnValues::is_text`] for any column.
pub fn is_each_text(column: &(impl ColumnValues + ?Sized)) -> bool {
    let mut is_text = true;
    column.for_each(
        #[inline(always)]
        |value| is_text &= matches!(value, Value::Text(text) if is_utf8(text)),
    );
    is_text
}
