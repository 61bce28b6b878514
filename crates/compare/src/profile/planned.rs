//! The profile of a store that has no data yet.

use super::{History, Judged, Profile, Questions, Role, SubjectShape, ids};
use crate::plan::{Cohorts, Plan};

impl Profile {
    /// `window` is the periods in a window of active users.
    pub fn of_plan(plan: &Plan, window: usize) -> Self {
        let workload = &plan.workload;
        let periods = workload.periods;
        let retention = Vec::from_iter((0..periods).map(|age| workload.retention_at(age)));
        let history = History {
            unit: workload.unit,
            known: plan.known as f64,
            arrivals: vec![workload.users as f64 / periods as f64; periods],
            // Known users are taken to be as active as the oldest cohort ever gets.
            known_activity: vec![workload.retention_at(periods); periods],
            first_activity: retention.clone(),
            retention,
            pace: vec![1.0; periods],
            log_start: 0,
            is_finished: true,
        };

        let subject = |role, of_arrivals, of_returning| SubjectShape {
            role,
            count: 1.0,
            of_arrivals,
            of_returning,
            of_everyone: 1.0,
            since: 0,
        };
        let mut subjects = vec![subject(Role::Active, 1.0, 1.0)];
        match plan.cohorts {
            Cohorts::StartEvent => subjects.extend([
                subject(Role::Cohort, 1.0, 0.0),
                subject(Role::Event, 1.0, 0.0),
                subject(Role::Event, 0.0, 1.0),
            ]),
            Cohorts::Signups => subjects.push(subject(Role::Signup, 1.0, 0.0)),
            Cohorts::FirstActivity => subjects.push(subject(Role::Cohort, 1.0, 0.0)),
        }
        for column in &plan.segments {
            let count = column.values as f64;
            let share = 1.0 / count;
            let value = subject(Role::Segment, share, share);
            subjects.push(SubjectShape { count, of_everyone: share, ..value });
        }

        let mut profile = Self {
            ids: ids::planned(workload.ids, history.users()),
            history,
            subjects,
            questions: Questions {
                units: plan.design.units(workload.unit),
                keep: plan.design.keep.clone(),
                offsets: plan.design.sorted_offsets(),
                window,
                window_overlap: 1.0,
            },
            judged: Judged::default(),
            start_bias: 0.0,
            share_seen: 1.0,
        };
        profile.judged = Judged::expected(&profile);
        profile
    }
}
