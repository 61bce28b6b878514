//! The exact answers, counted user by user. This shares no code with any backend or query, so
//! exact backends are checked too.

use std::collections::BTreeMap;

use cohortkit_analytics::{BLANK, Offset};
use cohortkit_core::{Error, Result};

use crate::{
    log_sets::{LogSets, NEVER, Series, users_at},
    units,
};

/// The most retention cells that a comparison counts in one breakdown.
const MAX_CELLS: usize = 100_000_000;

/// A retention matrix, for everyone or broken down by one segment column.
pub struct Breakdown {
    pub column: Option<String>,
    /// With none, a row has a cell for every offset that the timeline reaches.
    pub offsets: Vec<Offset>,
    pub rows: Vec<Row>,
}

/// The members of one cohort in one segment. There is at least one.
pub struct Row {
    /// The position of the cohort's period.
    pub cohort: usize,
    pub segment: Option<String>,
    pub size: u32,
    /// The larger of the whole cohort and the segment's set in that period.
    pub cut_from: u32,
    /// The segment's users who repeated the start event then. A sketch takes them for members.
    pub repeats: u32,
    /// For each offset, the members who were active.
    pub retained: Vec<u32>,
}

impl Breakdown {
    /// Counts the cohorts from `first_cohort` on.
    pub fn new(
        sets: &LogSets,
        column: Option<&str>,
        offsets: &[Offset],
        first_cohort: usize,
    ) -> Result<Self> {
        let mut rows = RowsOfUsers::new(sets.users);
        for (cohort, members) in sets.cohorts.iter().filter(|(cohort, _)| *cohort >= first_cohort) {
            match column {
                Some(column) => rows.add_segments(sets, column, *cohort, members),
                None => {
                    let repeats = users_at(&sets.repeated_starts, *cohort).len();
                    rows.add(*cohort, None, members, members.len(), repeats);
                }
            }
        }
        let width = |row: &Row| match offsets {
            [] => sets.periods - row.cohort,
            named => named.len(),
        };
        let cells: usize = rows.rows.iter().map(width).sum();
        if cells > MAX_CELLS {
            return Err(Error::TooLarge(format!(
                "retention by {:?} has more cells than the limit of {}: choose some with --offsets",
                column.unwrap_or_default(),
                units::count(MAX_CELLS as u64)
            )));
        }
        for row in &mut rows.rows {
            row.retained = vec![0; width(row)];
        }
        rows.count_returns(sets, offsets);
        Ok(Self { column: column.map(Into::into), offsets: offsets.into(), rows: rows.rows })
    }

    /// The offset of a row's cell.
    pub fn offset(&self, position: usize) -> Offset {
        self.offsets.get(position).copied().unwrap_or(Offset::from(position as u16))
    }
}

/// Rows, and for each user a linked list of the rows that they are in. A user who carried two
/// values on joining is in two.
struct RowsOfUsers {
    rows: Vec<Row>,
    /// Each user's latest link.
    heads: Vec<u32>,
    /// A row, and the same user's link before this one.
    links: Vec<(u32, u32)>,
}

const NO_LINK: u32 = u32::MAX;

impl RowsOfUsers {
    fn new(users: usize) -> Self {
        Self { rows: Vec::new(), heads: vec![NO_LINK; users], links: Vec::new() }
    }

    fn add(
        &mut self,
        cohort: usize,
        segment: Option<&str>,
        members: &[u32],
        cut_from: usize,
        repeats: usize,
    ) {
        if members.is_empty() {
            return;
        }
        for &user in members {
            let head = &mut self.heads[user as usize];
            self.links.push((self.rows.len() as u32, *head));
            *head = self.links.len() as u32 - 1;
        }
        self.rows.push(Row {
            cohort,
            segment: segment.map(Into::into),
            size: members.len() as u32,
            cut_from: cut_from as u32,
            repeats: repeats as u32,
            retained: Vec::new(),
        });
    }

    /// Adds a cohort's row for each value of a column.
    fn add_segments(&mut self, sets: &LogSets, column: &str, cohort: usize, members: &[u32]) {
        let repeated = users_at(&sets.repeated_starts, cohort);
        let is_member = |user: &u32| usize::from(sets.cohort_of[*user as usize]) == cohort;
        let mut blank: &[u32] = &[];
        let add = |this: &mut Self, value, carriers: &[u32], in_both: &[u32]| {
            let repeats = carriers.iter().filter(|user| repeated.binary_search(user).is_ok());
            let cut_from = carriers.len().max(members.len());
            this.add(cohort, Some(value), in_both, cut_from, repeats.count());
        };
        for (_, value, series) in sets.segments().filter(|segment| segment.0 == column) {
            let carriers = users_at(series, cohort);
            if value == BLANK {
                blank = carriers;
            } else {
                let in_both = Vec::from_iter(carriers.iter().copied().filter(is_member));
                add(self, value, carriers, &in_both);
            }
        }
        // A member counts as blank only with no other value, as one who signed up and did nothing has.
        let is_blank = |user: &u32| self.heads[*user as usize] == NO_LINK;
        let without_value = Vec::from_iter(members.iter().copied().filter(is_blank));
        add(self, BLANK, blank, &without_value);
    }

    fn count_returns(&mut self, sets: &LogSets, offsets: &[Offset]) {
        // For each age, the cells that it falls in, each with the first age of its range.
        let cells_at = |age: usize| -> Vec<(usize, u16)> {
            if offsets.is_empty() {
                return vec![(age, age as u16)];
            }
            let holds = |offset: &Offset| (offset.first..=offset.last).contains(&(age as u16));
            let cells = offsets.iter().enumerate().filter(|(_, offset)| holds(offset));
            cells.map(|(position, offset)| (position, offset.first)).collect()
        };
        let cells_by_age = Vec::from_iter((0..sets.periods).map(cells_at));
        let mut last_age = vec![NEVER; sets.users];
        for (now, present) in &sets.active {
            for user in present.iter().map(|&user| user as usize) {
                let Some(age) = now.checked_sub(sets.cohort_of[user].into()) else { continue };
                let before = std::mem::replace(&mut last_age[user], age as u16);
                let mut link = self.heads[user];
                while let Some(&(row, earlier)) = self.links.get(link as usize) {
                    for &(cell, first_age) in &cells_by_age[age] {
                        // A user counts once in a range of offsets.
                        let is_first_return = before == NEVER || before < first_age;
                        self.rows[row as usize].retained[cell] += u32::from(is_first_return);
                    }
                    link = earlier;
                }
            }
        }
    }
}

/// The active users in rolling windows, for everyone or for each value of one segment column.
pub struct Windows {
    pub column: Option<String>,
    /// For each segment, the users in the window that ends with each period of the timeline.
    pub counts: BTreeMap<Option<String>, Vec<u32>>,
}

impl Windows {
    pub fn new(sets: &LogSets, column: Option<&str>, window: usize) -> Self {
        let mut counter = WindowCounter { window, covered_until: vec![0; sets.users] };
        let counts = match column {
            None => BTreeMap::from([(None, counter.count(&sets.active, sets.periods))]),
            Some(column) => {
                // Sketches that have no difference count blanks by another rule, so they are not judged.
                let values =
                    sets.segments().filter(|segment| segment.0 == column && segment.1 != BLANK);
                let count = |(_, value, series): (_, &str, _)| {
                    let active = while_active(sets, series);
                    (Some(value.into()), counter.count(&active, sets.periods))
                };
                values.map(count).collect()
            }
        };
        Self { column: column.map(Into::into), counts }
    }
}

/// A segment's sets without the users who carried its value only on a signup.
fn while_active(sets: &LogSets, series: &Series) -> Series {
    let mut series = series.clone();
    if !sets.signups.is_empty() {
        for (position, carriers) in &mut series {
            let active = users_at(&sets.active, *position);
            carriers.retain(|user| active.binary_search(user).is_ok());
        }
    }
    series
}

struct WindowCounter {
    window: usize,
    /// For each user, the end of the windows that they have been counted in. All zero between uses.
    covered_until: Vec<u16>,
}

impl WindowCounter {
    /// A user who is active in a period is in the next `window` windows. Each such run adds one
    /// where it begins and takes it away where it ends, so the counts are running sums.
    fn count(&mut self, series: &Series, periods: usize) -> Vec<u32> {
        let mut changes = vec![0_i64; periods + 1];
        for (now, present) in series {
            let end = (now + self.window).min(periods);
            for &user in present {
                let covered = std::mem::replace(&mut self.covered_until[user as usize], end as u16);
                changes[usize::from(covered).max(*now)] += 1;
            }
            changes[end] -= present.len() as i64;
        }
        for &user in series.iter().flat_map(|(_, present)| present) {
            self.covered_until[user as usize] = 0;
        }
        let mut users = 0;
        let add = |change: &i64| {
            users += change;
            users as u32
        };
        changes[..periods].iter().map(add).collect()
    }
}
