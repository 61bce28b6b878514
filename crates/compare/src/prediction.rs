//! A backend's model, applied to a profile.

use cohortkit_backends::{
    Counting, Location,
    model::{FalsePositives, Medium, Model, Setting},
};
use cohortkit_core::Result;

use crate::{
    Backend, Job,
    bound::{self, Figures},
    profile::{Contents, Profile},
    verdict::Purpose,
};

/// What a durable store's index of a period takes for each set that it lists.
const INDEX_ENTRY: f64 = 24.0;

/// The page of a file that holds one part of a Bloom filter.
const LARGEST_PAGE: f64 = 1_048_576.0;

/// What one backend is expected to take, and to get wrong, on one profile.
pub struct Prediction<'a> {
    profile: &'a Profile,
    model: Box<dyn Model>,
    medium: Medium,
    /// Whether the store has a header and indexes, as all of ours in a file or on Redis do.
    has_catalog: bool,
    /// What is added to the bound on retention, for a sketch whose cohorts hold repeated starts.
    bias: f64,
}

/// Where a backend's memory is counted.
pub fn memory_medium(backend: &Backend) -> Medium {
    if backend.location().is_redis() { Medium::Redis } else { Medium::Heap }
}

/// Where `ingest` or `first-seen` would keep a backend.
pub fn durable_medium(backend: &Backend) -> Medium {
    if backend.location().is_redis() { Medium::Redis } else { Medium::File }
}

fn setting(
    profile: &Profile,
    backend: &Backend,
    purpose: Purpose,
    medium: Medium,
    capacity: u64,
) -> Setting {
    Setting {
        medium,
        counts_on_server: backend.location() == Location::Redis(Counting::Server),
        is_streamed: false,
        users: if purpose == Purpose::FirstSeen { profile.users_seen() } else { profile.users() },
        capacity,
        ids: profile.ids,
    }
}

impl<'a> Prediction<'a> {
    /// For a backend as a comparison measures it: given the users in order of time, and sized for
    /// them all. `None` if it has no model.
    pub fn of_measured(profile: &'a Profile, backend: &Backend) -> Result<Option<Self>> {
        Self::of_measured_for(Purpose::Events, profile, backend)
    }

    /// The same for its sets of events, or for its set of everyone.
    pub fn of_measured_for(
        purpose: Purpose,
        profile: &'a Profile,
        backend: &Backend,
    ) -> Result<Option<Self>> {
        let capacity = profile.users().round() as u64;
        let mut setting = setting(profile, backend, purpose, memory_medium(backend), capacity);
        setting.ids.ordered_when_numbered = 1.0;
        Self::new(profile, backend, &setting)
    }

    /// For a store that is loaded from the log. `None` if the backend has no model.
    pub fn of_store(
        profile: &'a Profile,
        backend: &Backend,
        purpose: Purpose,
        medium: Medium,
        capacity: u64,
    ) -> Result<Option<Self>> {
        let mut setting = setting(profile, backend, purpose, medium, capacity);
        setting.is_streamed = purpose != Purpose::Events;
        if purpose == Purpose::Both && medium != Medium::Heap {
            // First-seen numbers old users as they come back, whenever they signed up.
            setting.ids.ordered_when_numbered *= 1.0 - profile.old_users_seen() / profile.users();
        }
        Self::new(profile, backend, &setting)
    }

    fn new(profile: &'a Profile, backend: &Backend, setting: &Setting) -> Result<Option<Self>> {
        let medium = setting.medium;
        let is_baseline = backend.kind().is_some_and(|kind| kind.is_baseline());
        let has_catalog = medium != Medium::Heap && !is_baseline;
        let bias = if backend.capabilities().knows_users() { 0.0 } else { profile.start_bias };
        Ok(backend.model(setting)?.map(|model| Self { profile, model, medium, has_catalog, bias }))
    }

    pub fn dictionary_bytes(&self) -> f64 {
        self.model.dictionary_bytes()
    }

    /// The bytes of first-seen's set of everyone, alone.
    pub fn seen_set_bytes(&self) -> f64 {
        self.model.set_bytes(&self.profile.seen_set())
    }

    /// The bytes of some sets, with the dictionary.
    pub fn bytes(&self, contents: Contents) -> f64 {
        let mut bytes = self.model.dictionary_bytes();
        let mut sets = 0.0;
        self.profile.for_each_set(contents, |members, count| {
            bytes += count * self.model.set_bytes(members);
            sets += count * members.count().min(1.0);
        });
        if !self.has_catalog {
            return bytes;
        }
        let indexes = match contents {
            Contents::Seen => 1.0,
            _ => self.profile.kept_in_all_units() as f64,
        };
        let index = self.medium.value(8.0 + INDEX_ENTRY * sets / indexes);
        let catalog = indexes * index + self.medium.empty_store();
        if self.medium == Medium::File && contents == Contents::Seen {
            // A page lies at a multiple of its own size, so a large one has as much room before it,
            // whether or not there are small pages to fill that.
            let set = bytes - self.dictionary_bytes();
            return set + (self.dictionary_bytes() + catalog).max(set.min(LARGEST_PAGE));
        }
        bytes + catalog
    }

    /// The figures that a job's error is judged by. First-seen has none.
    pub fn figures(&self, job: Job) -> Box<dyn Iterator<Item = Figures> + '_> {
        let judged = &self.profile.judged;
        match job {
            Job::Retention => Box::new(judged.cells.iter().map(|&(cell, count)| {
                Figures::of_rates(count, self.model.rate_noise(cell), cell.retained / cell.cohort)
            })),
            Job::Active => {
                Box::new(judged.windows.iter().map(|&(users, count)| {
                    Figures::of_counts(count, self.model.count_noise(users))
                }))
            }
            Job::FirstSeen => Box::new(std::iter::empty()),
        }
    }

    pub fn false_positives(&self) -> FalsePositives {
        self.model.false_positives()
    }

    /// The worst error that 95% of hashings stay under. `None` if no figure is complete enough to
    /// be judged.
    pub fn bound(&self, job: Job) -> Option<f64> {
        let of_figures = || bound::bound(&Vec::from_iter(self.figures(job)));
        match job {
            Job::Retention => of_figures().map(|bound| (bound + self.bias).min(1.0)),
            Job::Active => of_figures(),
            Job::FirstSeen => Some(self.false_positives().bound),
        }
    }

    /// Whether the [`bound`](Self::bound) is within a budget. It is quicker than finding the bound.
    pub fn is_within(&self, job: Job, budget: f64) -> bool {
        let bias = if job == Job::Retention { self.bias } else { 0.0 };
        // A bound is found to within a hair above its true value, and must still be in budget.
        let budget_for_noise = (budget - bias) * 0.9998;
        match job {
            Job::FirstSeen => self.false_positives().bound <= budget,
            _ if budget < bias || self.figures(job).next().is_none() => false,
            _ => bound::is_within(self.figures(job), budget_for_noise),
        }
    }
}
