use cohortkit_compare::Workload;

/// Each cohort's and each period's ids, ascending, and the matrix from a tally of users.
#[expect(missing_docs)]
pub struct Sets {
    pub cohorts: Vec<Vec<u32>>,
    pub periods: Vec<Vec<u32>>,
    pub truth: Vec<Vec<u64>>,
}

impl Sets {
    /// Those of a workload with dense integer ids.
    pub fn new(workload: Workload) -> Self {
        let (id, periods) = (workload.ids(), 0..workload.periods);
        let ids = |users: Vec<u32>| {
            let mut ids =
                Vec::from_iter(users.into_iter().map(|user| id(user).fingerprint() as u32));
            ids.sort_unstable();
            ids
        };
        let cohorts =
            Vec::from_iter(periods.clone().map(|period| ids(workload.cohort(period).collect())));
        let periods = Vec::from_iter(periods.map(|period| ids(workload.active(period))));
        let mut cohort_of = vec![0; workload.users as usize + 1];
        for (cohort, ids) in cohorts.iter().enumerate() {
            ids.iter().for_each(|&id| cohort_of[id as usize] = cohort);
        }
        let mut truth = vec![vec![0; periods.len()]; cohorts.len()];
        for (period, ids) in periods.iter().enumerate() {
            ids.iter().for_each(|&id| truth[cohort_of[id as usize]][period] += 1);
        }
        Self { cohorts, periods, truth }
    }

    /// The cohorts and the periods in some structure.
    pub fn build<S>(&self, set: impl Fn(&[u32]) -> S) -> [Vec<S>; 2] {
        [&self.cohorts, &self.periods].map(|sets| sets.iter().map(|ids| set(ids)).collect())
    }
}
