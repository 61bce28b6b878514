//! The sizes of the sets behind each figure that error is judged by.

use std::collections::BTreeMap;

use cohortkit_backends::model::Cell;

use super::{Profile, Role, SubjectShape, middle, widening_runs};
use crate::dataset::Dataset;

/// Figures of about the same size are merged, since a matrix may have millions. Each list begins
/// with its smallest sets, which are the likeliest to break a budget.
#[derive(Debug, Clone, Default)]
pub struct Judged {
    /// Retention cells, each with the number that it stands for.
    pub cells: Vec<(Cell, f64)>,
    /// The users in windows of active users, likewise.
    pub windows: Vec<(f64, f64)>,
}

impl Judged {
    /// Those of a log.
    pub fn observed(data: &Dataset) -> Self {
        let mut cells = Merger::default();
        for breakdown in &data.breakdowns {
            for row in &breakdown.rows {
                for (position, offset) in data.judged_cells(breakdown, row) {
                    let periods = usize::from(offset.first)..=usize::from(offset.last);
                    // A range's users are at most the sum of its periods', and at most everyone.
                    let counts = periods.map(|age| f64::from(data.active_counts[row.cohort + age]));
                    let active = counts.sum::<f64>().min(data.activity.users().len() as f64);
                    let retained = row.retained[position].into();
                    cells.add([row.size.into(), row.cut_from.into(), active, retained], 1.0);
                }
            }
        }
        let mut windows = Merger::default();
        for counts in data.windows.iter().flat_map(|windows| windows.counts.values()) {
            for end in data.judged_windows().filter(|&end| counts[end] > 0) {
                windows.add([counts[end].into()], 1.0);
            }
        }
        Self::merged(cells, windows)
    }

    /// Those that a profile's curves lead to.
    pub fn expected(profile: &Profile) -> Self {
        let Profile { history, questions, subjects, .. } = profile;
        let returning = Vec::from_iter((0..history.periods()).map(|it| history.returning(it)));
        let set_size = |subject: &SubjectShape, period: usize| {
            subject.of_arrivals * history.arrivals[period]
                + subject.of_returning * returning[period]
        };
        let with_role = |roles: &'static [Role]| {
            subjects.iter().filter(move |subject| roles.contains(&subject.role))
        };
        let active =
            |period| with_role(&[Role::Active]).map(|it| set_size(it, period)).sum::<f64>();
        let all_arrivals = with_role(&[Role::Active, Role::Signup]).map(|it| it.of_arrivals);
        let all_arrivals = all_arrivals.fold(f64::MIN_POSITIVE, f64::max);

        let mut cells = Merger::default();
        for cohort in profile.kept() {
            let whole: f64 =
                with_role(&[Role::Cohort, Role::Signup]).map(|it| set_size(it, cohort)).sum();
            let segments = with_role(&[Role::Segment, Role::SignupSegment]).map(|segment| {
                let share = (segment.of_arrivals / all_arrivals).min(1.0);
                (whole * share, set_size(segment, cohort).max(whole), segment.count)
            });
            let rows = Vec::from_iter(segments.chain([(whole, whole, 1.0)]));
            for (periods, count) in judged_periods(profile, cohort) {
                let rate = history.chance_in_any(cohort, periods.clone());
                let active = periods.map(active).sum::<f64>().min(profile.users());
                for &(size, cut_from, rows) in rows.iter().filter(|row| row.0 > 0.0) {
                    // A row that is expected to have half a member has one, half of the time.
                    let rows = rows * size.min(1.0);
                    let size = size.max(1.0);
                    let retained = size * rate;
                    let sizes = [size, cut_from.max(size), active.max(retained), retained];
                    cells.add(sizes, count * rows);
                }
            }
        }

        let mut windows = Merger::default();
        for (end, count) in judged_windows(profile) {
            let everyone = profile.independent_window(end) * questions.window_overlap;
            for subject in with_role(&[Role::Active, Role::Segment]).filter(|_| everyone > 0.0) {
                let users = everyone * (set_size(subject, end) / active(end)).min(1.0);
                if users > 0.0 {
                    windows.add([users.max(1.0)], count * subject.count * users.min(1.0));
                }
            }
        }
        Self::merged(cells, windows)
    }

    fn merged(cells: Merger<4>, windows: Merger<1>) -> Self {
        let cell = |([cohort, cut_from, active, retained], count): ([f64; 4], f64)| {
            (Cell { cohort, cut_from, active, retained }, count)
        };
        Self {
            cells: cells.means().map(cell).collect(),
            windows: windows.means().map(|([users], count)| (users, count)).collect(),
        }
    }

    /// Multiplies every size.
    pub fn scale(&mut self, factor: f64) {
        for (Cell { cohort, cut_from, active, retained }, _) in &mut self.cells {
            [cohort, cut_from, active, retained].into_iter().for_each(|size| *size *= factor);
        }
        self.windows.iter_mut().for_each(|(users, _)| *users *= factor);
    }

    /// How many retention cells there are.
    pub fn cell_count(&self) -> f64 {
        self.cells.iter().map(|(_, count)| count).sum()
    }
}

impl Profile {
    /// The users in the window that ends with a period, were the periods independent.
    pub(super) fn independent_window(&self, end: usize) -> f64 {
        self.history.active_in_any(end + 1 - self.questions.window..end + 1)
    }
}

/// The periods of a cohort's typical cells, each with the number of cells that it stands for.
fn judged_periods(profile: &Profile, cohort: usize) -> Vec<(std::ops::Range<usize>, f64)> {
    let history = &profile.history;
    if profile.questions.offsets.is_empty() {
        let runs = widening_runs((cohort + 1).max(history.log_start)..history.finished());
        return runs.map(|run| (middle(&run)..middle(&run) + 1, run.len() as f64)).collect();
    }
    let offsets = profile.questions.offsets.iter();
    let periods =
        offsets.map(|it| cohort + usize::from(it.first)..cohort + usize::from(it.last) + 1);
    let complete =
        periods.filter(|it| it.start >= history.log_start && it.end <= history.finished());
    complete.map(|periods| (periods, 1.0)).collect()
}

/// The last periods of typical windows, each with the number of windows that it stands for.
pub fn judged_windows(profile: &Profile) -> impl Iterator<Item = (usize, f64)> {
    let first = profile.kept().start + profile.questions.window - 1;
    let ends = first.max(profile.history.log_start)..profile.history.finished();
    widening_runs(ends).map(|run| (middle(&run), run.len() as f64))
}

/// Merges lists of sizes that are alike into their mean.
#[derive(Default)]
struct Merger<const N: usize> {
    /// For each class of sizes, their weighted sums and the total weight.
    classes: BTreeMap<[u16; N], ([f64; N], f64)>,
}

impl<const N: usize> Merger<N> {
    fn add(&mut self, sizes: [f64; N], weight: f64) {
        // The first size matters most, so it has eight classes to a doubling and the rest four.
        // A class ends at each power of two, which is where sketches change their form.
        let class = |at: usize| {
            let classes = if at == 0 { 8.0 } else { 4.0 };
            ((sizes[at].log2() + 16.0) * classes).ceil() as u16
        };
        let (sums, total) =
            self.classes.entry(std::array::from_fn(class)).or_insert(([0.0; N], 0.0));
        sums.iter_mut().zip(sizes).for_each(|(sum, size)| *sum += size * weight);
        *total += weight;
    }

    fn means(self) -> impl Iterator<Item = ([f64; N], f64)> {
        self.classes.into_values().map(|(sums, total)| (sums.map(|sum| sum / total), total))
    }
}
