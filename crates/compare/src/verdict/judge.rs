//! Puts each backend's case together, from its model and from whatever has been measured.

use std::collections::HashMap;

use cohortkit_backends::model::Medium;
use cohortkit_core::{Dictionary, Error, Operation, Result};

use super::{Contender, Recommendation, Recommendations};
use crate::{
    Backend, Budgets, Design, Job, Outcome,
    evidence::Evidence,
    prediction::{Prediction, memory_medium},
    profile::{Contents, Profile},
};

/// What is being chosen for.
pub struct Brief<'a> {
    /// The log at the size to choose for.
    pub profile: &'a Profile,
    /// The same at the ends of what the log leaves open, if it was projected.
    pub extremes: &'a [Profile],
    pub design: &'a Design,
    pub budgets: Budgets,
    /// The store's segment columns.
    pub segments: Vec<String>,
    /// Whether cohorts are recorded signups.
    pub has_signups: bool,
    /// The event of signing up, if there is one.
    pub start_event: Option<&'a str>,
    /// Whether the profile is larger than the events that were measured.
    pub is_projected: bool,
}

/// What a store is made by.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Purpose {
    /// The one that `ingest` makes.
    Events,
    /// The one that `first-seen` makes.
    FirstSeen,
    /// The one that `first-seen` makes and `ingest` then adds to. It has one dictionary, whose ids
    /// are given as `first-seen` meets the users.
    Both,
}

impl Purpose {
    /// Those whose commands some jobs need, each once.
    pub fn of(jobs: &[Job]) -> Vec<Self> {
        let events = jobs.iter().any(|&job| job != Job::FirstSeen).then_some(Self::Events);
        let first_seen = jobs.contains(&Job::FirstSeen).then_some(Self::FirstSeen);
        events.into_iter().chain(first_seen).collect()
    }

    /// The stores that a backend needs for some jobs. One that knows its users needs only one.
    pub fn of_stores(backend: &Backend, jobs: &[Job]) -> Vec<Self> {
        let purposes = Self::of(jobs);
        let can_share = backend.kind().is_some() && backend.capabilities().knows_users();
        if can_share && purposes.len() > 1 { vec![Self::Both] } else { purposes }
    }
}

/// What a store takes.
#[derive(Debug, Clone, Copy, Default)]
pub struct Size {
    /// In the server, or else in a process.
    pub memory: f64,
    /// In the server, or else as a file.
    pub bytes: f64,
}

/// What a journal takes for each new user: a field of a hash on Redis, or an entry of a file.
const CLAIM_ON_REDIS: f64 = 67.0;
const CLAIM_IN_FILE: f64 = 38.0;

/// What the journal's hashes take on Redis when they hold no claim.
const EMPTY_JOURNAL_ON_REDIS: f64 = 16.0 * 400.0;

impl Brief<'_> {
    /// The users that a Bloom filter is sized for.
    pub fn capacity(&self) -> u64 {
        self.profile.users().round() as u64
    }

    /// Why a backend could not do a job with these events, once it was deployed.
    pub fn why_unable(&self, backend: &Backend, job: Job) -> Option<String> {
        let capabilities = backend.capabilities();
        let has_cohorts = self.has_signups || self.start_event.is_some();
        let is_by_segment = !self.segments.is_empty();
        let reason = match job {
            Job::FirstSeen if !capabilities.supports(Operation::TestAndAdd) => {
                "it cannot tell whether a given user is in a set"
            }
            Job::Retention if is_by_segment && !capabilities.supports(Operation::Intersection) => {
                "it cannot intersect sets, which retention by segment needs"
            }
            Job::Retention if !capabilities.knows_users() && !has_cohorts => {
                "its store cannot tell who is new without an event of signing up (--start-event) \
                 or a table of signups (--signups)"
            }
            _ => return None,
        };
        Some(reason.into())
    }

    /// How many dictionaries a backend's users would fill. It is 0 if it needs none.
    pub fn dictionaries(&self, backend: &Backend) -> Result<f64> {
        let kept = backend.capabilities().sample().map_or(1.0, |sample| sample.rate());
        let filled = (self.profile.users() * kept / f64::from(Dictionary::CAPACITY)).ceil();
        let prediction = match self.predict(self.profile, backend, memory_medium(backend)) {
            Err(Error::TooLarge(_)) => None,
            prediction => prediction?,
        };
        Ok(if prediction.is_some_and(|it| it.dictionary_bytes() > 0.0) { filled } else { 0.0 })
    }

    /// The smallest size of a backend's family whose bound at a job is within an error budget.
    pub fn fitted(&self, backend: &Backend, job: Job, budget: f64) -> Option<Backend> {
        let fits = |sized: &Backend| {
            // A size that is past its structure's limits has no prediction, and so does not fit.
            let prediction = self.predict(self.profile, sized, memory_medium(sized)).ok().flatten();
            prediction.is_some_and(|prediction| prediction.is_within(job, budget))
        };
        backend.every_size().filter(|sized| self.why_unable(sized, job).is_none()).find(fits)
    }

    pub(super) fn predict<'p>(
        &self,
        profile: &'p Profile,
        backend: &Backend,
        medium: Medium,
    ) -> Result<Option<Prediction<'p>>> {
        Prediction::of_store(profile, backend, Purpose::Events, medium, self.capacity())
    }

    /// What a backend's model says of one store, when it is sized for `capacity` users. A backend of
    /// the caller's own has no model.
    pub fn modelled_size(
        &self,
        profile: &Profile,
        backend: &Backend,
        purpose: Purpose,
        capacity: u64,
    ) -> Result<Option<Size>> {
        let bytes_in = |medium| -> Result<Option<f64>> {
            let prediction = Prediction::of_store(profile, backend, purpose, medium, capacity)?;
            Ok(prediction.map(|prediction| match purpose {
                Purpose::Events => prediction.bytes(Contents::Ingested),
                Purpose::FirstSeen => {
                    prediction.bytes(Contents::Seen) + self.journal_bytes(profile, medium)
                }
                Purpose::Both => {
                    prediction.bytes(Contents::Ingested)
                        + prediction.seen_set_bytes()
                        + self.journal_bytes(profile, medium)
                }
            }))
        };
        let memory = bytes_in(memory_medium(backend))?;
        let bytes = if backend.location().is_redis() { memory } else { bytes_in(Medium::File)? };
        Ok(memory.zip(bytes).map(|(memory, bytes)| Size { memory, bytes }))
    }

    /// The journal at its largest. With event ids, it then has a claim for everyone who is not
    /// known, as it does once a whole history has been replayed.
    fn journal_bytes(&self, profile: &Profile, medium: Medium) -> f64 {
        let new_users = profile.new_users();
        let claims = if self.design.has_event_ids { new_users } else { 0.0 };
        let empty = if medium == Medium::Redis { EMPTY_JOURNAL_ON_REDIS } else { 0.0 };
        empty + claims * claim_bytes(medium)
    }
}

pub(super) fn claim_bytes(medium: Medium) -> f64 {
    match medium {
        Medium::Heap => 0.0,
        Medium::File => CLAIM_IN_FILE,
        Medium::Redis => CLAIM_ON_REDIS,
    }
}

/// Chooses among some backends. With no evidence it goes by their models alone, as a plan does.
pub struct Judge<'a> {
    pub brief: &'a Brief<'a>,
    backends: Vec<&'a Backend>,
    evidence: Option<Evidence<'a>>,
    bounds: HashMap<(&'a str, Job), Option<f64>>,
}

impl<'a> Judge<'a> {
    /// If any backend is on Redis, the choice is among those that are. A baseline is never chosen.
    pub fn new(brief: &'a Brief, backends: &'a [Backend], evidence: Option<Evidence<'a>>) -> Self {
        let backends = Self::eligible(backends).collect();
        Self { brief, backends, evidence, bounds: HashMap::new() }
    }

    /// The backends that a choice is among.
    pub fn eligible(backends: &[Backend]) -> impl Iterator<Item = &Backend> {
        let on_redis = backends.iter().any(|backend| backend.location().is_redis());
        backends.iter().filter(move |backend| {
            backend.location().is_redis() == on_redis
                && !backend.kind().is_some_and(|kind| kind.is_baseline())
        })
    }

    /// The choice for each job, and the best single backend for all of them if there are several.
    pub fn verdict(&mut self) -> Result<(Recommendations, Option<Recommendation>)> {
        let jobs = &self.brief.design.jobs[..];
        let mut contests = Vec::from_iter(jobs.chunks(1));
        contests.extend((jobs.len() > 1).then_some(jobs));
        // Building a choice's store may change its memory, and so the choice. This goes on until
        // every choice has been built.
        while self.build_choices(&contests)? {}

        let not_asked =
            Recommendation { reason: Recommendation::NOT_ASKED.into(), ..Default::default() };
        let mut for_job =
            |job| if jobs.contains(&job) { self.recommend(&[job]) } else { Ok(not_asked.clone()) };
        let recommendations = Recommendations {
            retention: for_job(Job::Retention)?,
            active: for_job(Job::Active)?,
            first_seen: for_job(Job::FirstSeen)?,
        };
        let all_jobs = (jobs.len() > 1).then(|| self.recommend(jobs)).transpose()?;
        Ok((recommendations, all_jobs))
    }

    /// Builds the stores of each contest's present choice. Says whether any had not been built.
    fn build_choices(&mut self, contests: &[&[Job]]) -> Result<bool> {
        if self.evidence.is_none() {
            return Ok(false);
        }
        let mut stores = Vec::new();
        for jobs in contests {
            let contenders = self.contenders(jobs)?;
            let Some(chosen) = Contender::choose(&contenders) else { continue };
            let backend = self.backend(&chosen.backend);
            let purposes = Purpose::of_stores(backend, jobs);
            stores.extend(purposes.into_iter().map(|purpose| (backend, purpose)));
        }
        self.evidence.as_mut().map_or(Ok(false), |evidence| evidence.build(stores))
    }

    fn recommend(&mut self, jobs: &[Job]) -> Result<Recommendation> {
        let contenders = self.contenders(jobs)?;
        let chosen = Contender::choose(&contenders).map(|chosen| self.backend(&chosen.backend));
        self.write_up(jobs, chosen, contenders)
    }

    pub(super) fn backend(&self, name: &str) -> &'a Backend {
        let found = self.backends.iter().find(|backend| backend.name() == name);
        found.expect("every contender is one of the backends")
    }

    /// Each backend's case for some jobs together.
    pub fn contenders(&mut self, jobs: &[Job]) -> Result<Vec<Contender>> {
        self.backends.clone().into_iter().map(|backend| self.contender(backend, jobs)).collect()
    }

    fn contender(&mut self, backend: &'a Backend, jobs: &[Job]) -> Result<Contender> {
        let exact = backend.capabilities().exact;
        let mut contender =
            Contender { backend: backend.name().into(), exact, ..Default::default() };
        contender.ruled_out = jobs.iter().find_map(|&job| self.why_ruled_out(backend, job));
        if contender.ruled_out.is_some() {
            return Ok(contender);
        }
        if self.brief.dictionaries(backend)? > 1.0 {
            let reason = "one store's dictionary holds only 4.29 billion ids".into();
            return Ok(Contender { ruled_out: Some(reason), ..contender });
        }
        let size = match self.size(self.brief.profile, backend, jobs) {
            Err(Error::TooLarge(limit)) => {
                return Ok(Contender { ruled_out: Some(limit), ..contender });
            }
            size => size?,
        };
        contender.memory = Some(size.memory.round() as u64);
        contender.is_measured = !self.brief.is_projected
            && self.evidence.as_ref().is_some_and(|evidence| {
                Purpose::of_stores(backend, jobs)
                    .into_iter()
                    .all(|purpose| evidence.is_built(backend, purpose))
            });

        let mut bounds = Vec::new();
        let mut skipped = None;
        for &job in jobs {
            bounds.push(self.bound(backend, job)?);
            match self.outcome(backend, job) {
                Some(Outcome::Ok(measured)) => {
                    contender.median_ns = contender.median_ns.max(Some(measured.latency.median_ns));
                    let is_shown = job != Job::FirstSeen || jobs.len() == 1;
                    let worst = measured.error.map(|error| error.max).filter(|_| is_shown);
                    contender.observed =
                        contender.observed.into_iter().chain(worst).reduce(f64::max);
                }
                Some(other) => skipped = other.status().1.map(String::from),
                None => {}
            }
        }
        let bounds: Option<Vec<f64>> = bounds.into_iter().collect();
        contender.bound = bounds.and_then(|bounds| bounds.into_iter().reduce(f64::max));
        // The error on the events is not that of a projected store. A full filter's is itself
        // measured on a sample of strangers, and its bound is the better guide.
        let holds_observed = !self.brief.is_projected && jobs != [Job::FirstSeen];
        contender.hold_to(&self.brief.budgets, holds_observed);
        if let Some(reason) = skipped.filter(|_| contender.fits()) {
            contender.misses.push(format!("was not measured, because {reason}"));
        }
        Ok(contender)
    }

    fn why_ruled_out(&self, backend: &Backend, job: Job) -> Option<String> {
        let has_model = backend.kind().is_some();
        let measured = self.outcome(backend, job);
        let from_evidence = || match measured {
            Some(Outcome::Ok(measured))
                if backend.capabilities().exact && measured.is_inexact() =>
            {
                Some("it claims to be exact but gave wrong answers".into())
            }
            Some(Outcome::Unsupported { reason }) => Some(reason.clone()),
            Some(Outcome::Skipped { reason }) if !has_model => Some(reason.clone()),
            _ if self.brief.is_projected && !has_model => {
                Some("it has no model to project by".into())
            }
            _ => None,
        };
        self.brief.why_unable(backend, job).or_else(from_evidence)
    }

    fn outcome(&self, backend: &Backend, job: Job) -> Option<&'a Outcome> {
        self.evidence.as_ref()?.outcome(backend, job.into())
    }

    fn bound(&mut self, backend: &'a Backend, job: Job) -> Result<Option<f64>> {
        if backend.capabilities().exact {
            return Ok(Some(0.0));
        }
        if let Some(&known) = self.bounds.get(&(backend.name(), job)) {
            return Ok(known);
        }
        let bound = match self.brief.predict(self.brief.profile, backend, memory_medium(backend))? {
            Some(prediction) => prediction.bound(job),
            None => self.outcome(backend, job).and_then(|outcome| outcome.ok()?.error?.bound),
        };
        self.bounds.insert((backend.name(), job), bound);
        Ok(bound)
    }

    /// What a backend takes for some jobs together, on the brief's profile or a larger one.
    pub(super) fn size(&self, profile: &Profile, backend: &Backend, jobs: &[Job]) -> Result<Size> {
        let mut total = Size::default();
        for purpose in Purpose::of_stores(backend, jobs) {
            let modelled =
                self.brief.modelled_size(profile, backend, purpose, self.brief.capacity())?;
            let size = match &self.evidence {
                Some(evidence) => evidence.corrected(self.brief, backend, purpose, modelled)?,
                None => modelled.unwrap_or_default(),
            };
            total.memory += size.memory;
            total.bytes += size.bytes;
        }
        Ok(total)
    }
}
