//! What a comparison has measured, which corrects the models that its verdict goes by.

use std::collections::HashMap;

use cohortkit_core::{Error, Result};

use crate::{
    Backend, BackendResult, Design, Job, Outcome, Task,
    dataset::Dataset,
    deploy,
    prediction::Prediction,
    profile::{Contents, Profile},
    verdict::{Brief, Purpose, Size},
};

pub struct Evidence<'a> {
    data: &'a Dataset<'a>,
    design: &'a Design,
    /// The log at its own size.
    present: &'a Profile,
    results: &'a [BackendResult],
    /// Whether stores may be built.
    builds_stores: bool,
    /// By structure, each store that has been tried. `None` for one that its server had no room for.
    built: HashMap<(String, Purpose), Option<Size>>,
}

impl<'a> Evidence<'a> {
    pub fn new(
        data: &'a Dataset,
        design: &'a Design,
        present: &'a Profile,
        results: &'a [BackendResult],
        builds_stores: bool,
    ) -> Self {
        Self { data, design, present, results, builds_stores, built: HashMap::new() }
    }

    pub fn outcome(&self, backend: &Backend, task: Task) -> Option<&'a Outcome> {
        let result = self.results.iter().find(|result| result.name == backend.name())?;
        Some(result.operations.get(task))
    }

    /// Builds and measures those of some stores that have not been tried. Says whether there were any.
    pub fn build(&mut self, mut stores: Vec<(&Backend, Purpose)>) -> Result<bool> {
        let key =
            |(backend, purpose): &(&Backend, Purpose)| (backend.structure().to_owned(), *purpose);
        stores.retain(|(backend, _)| self.builds_stores && backend.kind().is_some());
        stores.retain(|store| {
            let is_new = !self.built.contains_key(&key(store));
            self.built.entry(key(store)).or_default();
            is_new
        });
        for (store, size) in stores.iter().zip(deploy::measure_all(self.data, self.design, &stores))
        {
            match size {
                Err(Error::TooLarge(_)) => {}
                size => _ = self.built.insert(key(store), Some(size?)),
            }
        }
        Ok(!stores.is_empty())
    }

    pub fn is_built(&self, backend: &Backend, purpose: Purpose) -> bool {
        self.built_size(backend, purpose).is_some()
    }

    fn built_size(&self, backend: &Backend, purpose: Purpose) -> Option<Size> {
        *self.built.get(&(backend.structure().to_owned(), purpose))?
    }

    /// A store's size by its model, plus what that model missed on the events. A backend with no
    /// model gets the bytes that were measured.
    pub fn corrected(
        &self,
        brief: &Brief,
        backend: &Backend,
        purpose: Purpose,
        modelled: Option<Size>,
    ) -> Result<Size> {
        let (task, contents) = match purpose {
            Purpose::Events | Purpose::Both => (Task::Insert, Contents::Measured),
            Purpose::FirstSeen => (Job::FirstSeen.into(), Contents::Seen),
        };
        let Some(modelled) = modelled else {
            let memory = self.measured_bytes(backend, task).unwrap_or_default();
            return Ok(Size { memory, bytes: memory });
        };
        let capacity = self.present.users().round() as u64;
        let at_present = || brief.modelled_size(self.present, backend, purpose, capacity);
        let missed = match self.built_size(backend, purpose) {
            Some(built) => {
                let expected = at_present()?.unwrap_or(built);
                Size { memory: built.memory - expected.memory, bytes: built.bytes - expected.bytes }
            }
            None => {
                let memory = self.missed_bytes(backend, task, contents)?.unwrap_or_default();
                Size { memory, bytes: if backend.location().is_redis() { memory } else { 0.0 } }
            }
        };
        let carry = |modelled, missed| self.carry_over(brief, contents, modelled, missed);
        Ok(Size {
            memory: carry(modelled.memory, missed.memory),
            bytes: carry(modelled.bytes, missed.bytes),
        })
    }

    /// Adds what a model missed on the events to its figure for the brief's size.
    ///
    /// The miss is taken to recur in each period that is kept, but not to grow with the users: a
    /// small sample's sets are laid out unlike a large store's, so its miss says little of theirs.
    pub fn carry_over(&self, brief: &Brief, contents: Contents, modelled: f64, missed: f64) -> f64 {
        let periods = match contents {
            Contents::Seen => 1.0,
            _ => brief.profile.kept().len() as f64 / self.present.kept().len() as f64,
        };
        let corrected = modelled + missed * periods;
        if brief.is_projected { corrected.max(modelled / 2.0) } else { corrected.max(0.0) }
    }

    /// What an operation's sets took, less what the backend's model says of them.
    pub fn missed_bytes(
        &self,
        backend: &Backend,
        task: Task,
        contents: Contents,
    ) -> Result<Option<f64>> {
        let Some(measured) = self.measured_bytes(backend, task) else { return Ok(None) };
        let purpose = if contents == Contents::Seen { Purpose::FirstSeen } else { Purpose::Events };
        let prediction = Prediction::of_measured_for(purpose, self.present, backend)?;
        Ok(prediction.map(|prediction| measured - prediction.bytes(contents)))
    }

    pub fn measured_bytes(&self, backend: &Backend, task: Task) -> Option<f64> {
        Some(self.outcome(backend, task)?.ok()?.bytes as f64)
    }
}
