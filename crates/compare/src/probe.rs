//! One operation at a time, for a harness that does its own timing or counting.

use std::{borrow::Cow, sync::Arc};

use cohortkit_analytics::RetentionMatrix;
use cohortkit_core::{Error, Key, Operation, Result, Store};

use crate::{
    Backend, Design, Task, Workload, accuracy,
    dataset::{ActiveAnswers, Batch, Dataset},
    log_sets::LogSets,
};

/// The most new users that a sketch may call old before a probe fails: the highest error rate
/// that a Bloom filter takes, as an average while it fills.
const MAX_MISTAKEN: f64 = 0.3;

/// A workload with its batches of ids laid out, so that a [`Probe`] runs the backend's work alone.
#[derive(Clone)]
pub struct Probes(Arc<Dataset<'static>>);

impl Probes {
    /// Generates the workload.
    pub fn new(workload: &Workload) -> Result<Self> {
        let activity = workload.generate()?;
        let sets = LogSets::new(&activity, None)?;
        let data = Dataset::new(Cow::Owned(activity), &sets, &Design::default(), None)?;
        Ok(Self(Arc::new(data)))
    }

    /// Gets an operation ready: a store is opened, and for a query, filled.
    pub fn probe(&self, backend: &Backend, task: Task) -> Result<Probe> {
        let store = backend.open(self.0.activity.users())?;
        let mut probe = Probe { data: self.0.clone(), task, store, answer: Answer::NotRun };
        match task {
            Task::Insert => {}
            Task::Retention | Task::Active => probe.fill()?,
            Task::FirstSeen => backend.capabilities().require(Operation::TestAndAdd)?,
        }
        Ok(probe)
    }
}

/// One operation on one backend, as a [`Comparison`](crate::Comparison) measures it. A query can
/// be run again and again; an operation that writes needs a new probe each time.
pub struct Probe {
    data: Arc<Dataset<'static>>,
    task: Task,
    store: Box<dyn Store>,
    answer: Answer,
}

enum Answer {
    NotRun,
    Filled,
    Retention(Vec<RetentionMatrix>),
    Active(ActiveAnswers),
    FirstSeen(Vec<Vec<bool>>),
}

impl Probe {
    /// Does the work, and keeps the answer for [`check`](Self::check).
    pub fn run(&mut self) -> Result<()> {
        let data = &*self.data;
        let store = &mut *self.store;
        self.answer = match self.task {
            Task::Insert => self.fill().map(|()| Answer::Filled)?,
            Task::Retention => Answer::Retention(data.retention(store)?),
            Task::Active => Answer::Active(data.active(store)?),
            Task::FirstSeen => {
                let mark = |batch: &Batch| {
                    let ids = store.resolve(&batch.users)?;
                    store.test_and_add(&Key::Seen, &ids)
                };
                Answer::FirstSeen(data.active_sets.iter().map(mark).collect::<Result<_>>()?)
            }
        };
        Ok(())
    }

    /// Fails unless the last answer was right, or for a sketch, as near as its intervals promise.
    pub fn check(&self) -> Result<()> {
        let (data, capabilities) = (&*self.data, self.store.capabilities());
        let wrong = match &self.answer {
            Answer::NotRun => return Err(Error::Invalid("the probe has not been run".into())),
            Answer::Filled => accuracy::wrong_in_retention(data, &data.retention(&*self.store)?),
            Answer::Retention(answers) => accuracy::wrong_in_retention(data, answers),
            Answer::Active(answers) => accuracy::wrong_in_active(data, answers),
            Answer::FirstSeen(batches) => {
                let mistakes = data
                    .active_sets
                    .iter()
                    .zip(batches)
                    .map(|(batch, are_new)| batch.mistakes(are_new));
                let allowed = if capabilities.exact {
                    0.0
                } else {
                    MAX_MISTAKEN * data.activity.users().len() as f64
                };
                mistakes.sum::<u64>().saturating_sub(allowed as u64)
            }
        };
        if wrong > 0 {
            let (backend, task) = (capabilities.backend, self.task.name());
            return Err(Error::Invalid(format!("{backend} gave {wrong} wrong answers at {task}")));
        }
        Ok(())
    }

    fn fill(&mut self) -> Result<()> {
        self.data.fill(&mut *self.store, |_| {})
    }
}
