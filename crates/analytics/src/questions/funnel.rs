use cohortkit_core::{Error, Estimate, Period, Query, Result, Sample, SetId, Store, Subject};

use crate::{
    Catalog, Needs, Question, Scope,
    planner::{Planner, may_have_users},
    question::doing,
    statistics::share,
};

/// With a time limit, the work grows with the square of the steps.
const MAX_STEPS: usize = 20;

/// How many users did each of several events in turn.
///
/// A step counts in the same period as the one before it, or later: sets hold no order within a
/// period.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Funnel {
    /// The events, in order.
    pub steps: Vec<String>,
    /// The most periods from the first step to any other. Any occurrence of the first may be the start.
    pub within: Option<usize>,
    /// Whether each cohort has its own row.
    pub per_cohort: bool,
    /// The event whose first occurrence puts a user in a cohort. By default any, or a recorded signup.
    pub start_event: Option<String>,
    /// The cohorts and segments. With neither, nor a start event, users in no cohort count too.
    pub scope: Scope,
}

/// The funnel of some users.
#[derive(Debug, Clone, PartialEq)]
pub struct FunnelRow {
    /// Their cohort, unless the row is for all.
    pub cohort: Option<Period>,
    /// The segment's name, if there is a breakdown.
    pub segment: Option<String>,
    /// How many reached each step, unless that is missing.
    pub steps: Vec<Option<Estimate>>,
    /// The sample that the counts were scaled up from, if there was one.
    pub sample: Option<Sample>,
}

impl FunnelRow {
    /// The share of the first step's users who reached the step at this position.
    pub fn rate(&self, position: usize) -> Option<Estimate> {
        self.share(position, 0)
    }

    /// The same, of the users who reached an earlier step.
    pub fn share(&self, position: usize, of: usize) -> Option<Estimate> {
        share((*self.steps.get(position)?)?, (*self.steps.get(of)?)?.value, self.sample)
    }
}

impl Question for Funnel {
    /// Cohort after cohort, a row for each segment in which anyone took the first step.
    type Answer = Vec<FunnelRow>;

    fn needs(&self) -> Result<Needs<'_>> {
        if !(1..=MAX_STEPS).contains(&self.steps.len()) {
            return Err(Error::Invalid(format!(
                "a funnel has from 1 to {MAX_STEPS} steps (--steps)"
            )));
        }
        let has_cohorts =
            self.per_cohort || self.start_event.is_some() || self.scope != Scope::default();
        Ok(Needs {
            entry: has_cohorts.then(|| doing(self.start_event.as_ref())),
            segments_at_entry: true,
            intersections: true,
            ..Needs::new(&self.scope, self.steps.iter().map(|step| doing(Some(step))).collect())?
        })
    }

    fn ask(&self, store: &dyn Store, catalog: &Catalog) -> Result<Self::Answer> {
        let needs = self.needs()?;
        let mut plan = Planner::new(store, catalog, &needs)?;
        // If nobody can begin before joining, no earlier period matters. Otherwise a dropped one
        // does, and naming it makes the answer missing.
        let begins_on_joining = needs.entry.as_ref().is_some_and(|entry| {
            *entry == needs.counted[0] || (*entry == Subject::Active && !plan.cohorts_are_signups())
        });
        let first = match begins_on_joining {
            true => plan.shown.start,
            false => plan.origin()?.unwrap_or(plan.oldest()? - 1),
        };
        let periods =
            Vec::from_iter((first..plan.end()).map(|index| {
                Vec::from_iter(needs.counted.iter().map(|step| plan.set(step, index)))
            }));
        let window = self.within.map_or(usize::MAX, |within| within.saturating_add(1));
        let reached = reached(&mut plan.query, &periods, window);
        if !needs.has_cohorts() {
            reached.into_iter().for_each(|set| plan.query.count(set));
            let steps = plan.run()?.counts;
            return Ok(vec![FunnelRow {
                cohort: None,
                segment: None,
                steps,
                sample: plan.sample(),
            }]);
        }

        reached.iter().for_each(|&set| plan.query.column(set));
        let populations = self.populations(&mut plan)?;
        populations.iter().for_each(|&(_, _, set)| plan.query.row(set, 0..reached.len()));
        let answer = plan.run()?;
        let rows =
            populations.into_iter().enumerate().map(|(row, (cohort, segment, _))| FunnelRow {
                cohort,
                segment: plan.segments[segment].clone(),
                steps: (0..reached.len()).map(|step| answer.cell(row, step)).collect(),
                sample: plan.sample(),
            });
        let is_whole = |row: &FunnelRow| row.cohort.is_none() && row.segment.is_none();
        Ok(rows.filter(|row| may_have_users(row.steps[0]) || is_whole(row)).collect())
    }
}

impl Funnel {
    /// The cohort, segment and users of each row.
    fn populations(&self, plan: &mut Planner) -> Result<Vec<(Option<Period>, usize, SetId)>> {
        let mut rows: Vec<(_, _, SetId)> = Vec::new();
        for (index, cohort) in plan.shown.clone().zip(plan.cohorts()?) {
            for segment in 0..plan.segments.len() {
                let members = plan.cohort_in(segment, index, cohort);
                match rows.get_mut(segment).filter(|_| !self.per_cohort) {
                    Some((_, _, all)) => *all = plan.query.union(*all, members),
                    None => {
                        rows.push((self.per_cohort.then(|| plan.period(index)), segment, members))
                    }
                }
            }
        }
        Ok(rows)
    }
}

/// Who reached each step within some `window` consecutive periods, given each period's set for each
/// step. The cost does not grow with the window.
///
/// The periods are cut into blocks of that length. A user's steps then lie in one block, or the
/// first few lie in the end of one block and the rest in the beginning of the next.
fn reached(query: &mut Query, periods: &[Vec<SetId>], window: usize) -> Vec<SetId> {
    let steps = periods[0].len();
    let mut reached = vec![None; steps];
    let mut before = &periods[..0];
    for block in periods.chunks(window) {
        let whole = chains(query, block.iter(), 0..steps).pop().unwrap_or_default();
        reached.iter_mut().zip(whole).for_each(|(all, set)| _ = add(query, all, set));
        for split in (1..steps).filter(|_| !before.is_empty()) {
            // Run backward, the last of each chain is those who took all the steps before the split.
            let ends = chains(query, before[1..].iter().rev(), (0..split).rev());
            for (end, beginning) in ends.iter().rev().zip(chains(query, block.iter(), split..steps))
            {
                for (all, rest) in reached[split..].iter_mut().zip(beginning) {
                    let both = query.intersection(rest, end[split - 1]);
                    add(query, all, both);
                }
            }
        }
        before = block;
    }
    reached.into_iter().flatten().collect()
}

/// After each period, who has taken the first of `steps`, who the first two in turn, and so on.
fn chains<'a>(
    query: &mut Query,
    periods: impl Iterator<Item = &'a Vec<SetId>>,
    steps: impl ExactSizeIterator<Item = usize> + Clone,
) -> Vec<Vec<SetId>> {
    let mut done = vec![None; steps.len()];
    let advance = |period: &Vec<SetId>| {
        let mut ready = None;
        let take = |(step, done): (usize, &mut Option<SetId>)| {
            let now = ready.map_or(period[step], |ready| query.intersection(period[step], ready));
            *ready.insert(add(query, done, now))
        };
        steps.clone().zip(&mut done).map(take).collect()
    };
    periods.map(advance).collect()
}

/// Adds a set to a union that may have none yet.
fn add(query: &mut Query, all: &mut Option<SetId>, set: SetId) -> SetId {
    *all.insert(all.map_or(set, |all| query.union(all, set)))
}
