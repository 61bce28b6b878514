//! Which backends a comparison measures, and what it leaves out.

use std::collections::HashSet;

use cohortkit_backends::Kind;
use cohortkit_core::Result;

use crate::{
    Backend, Contender, Job,
    prediction::Prediction,
    profile::{Contents, Profile},
    units::bytes,
    verdict::{Brief, Judge},
};

/// A backend with this many times the likely choice's memory cannot win, whatever its model missed.
const OUT_OF_REACH: f64 = 1.5;

/// Sets of more bytes than this are costly to build.
const COSTLY_SETS: f64 = 256e6;

/// With more members than this in all its sets, a log is costly for any backend, so each family is
/// measured only at its usual size and at those that may win.
const LONG_LOG: f64 = 5e6;

/// A matrix is costly if its cells read more bytes of sets than this.
const COSTLY_MATRIX: f64 = 2e9;

/// A plain bitmap with more ids than this for each user, and a megabit more, is mostly zeros.
const SPARSE_IDS_PER_USER: f64 = 64.0;

/// The backends that were asked for, each once, and for each resizable family the sizes that just
/// fit the error budget. A size that would be larger than an exact backend is not added.
pub fn with_fitted_sizes(brief: &Brief, asked: &[Backend]) -> Result<Vec<Backend>> {
    let mut names = HashSet::new();
    let mut field = Vec::from_iter(asked.iter().filter(|it| names.insert(it.name())).cloned());
    let Some(budget) = brief.budgets.max_error else { return Ok(field) };
    let mut families = HashSet::new();
    let resizable = Judge::eligible(asked).filter(|it| it.is_resizable() && it.size().is_some());
    for backend in resizable.filter(|backend| families.insert(backend.kind())) {
        for &job in &brief.design.jobs {
            let Some(fitted) = brief.fitted(backend, job, budget) else { continue };
            if !is_larger_than_exact(brief, &fitted, asked, job)? {
                add(&mut field, fitted);
            }
        }
    }
    Ok(field)
}

/// Adds a backend after the others of its family, unless it is there. Says whether it was added.
pub fn add(field: &mut Vec<Backend>, backend: Backend) -> bool {
    if field.iter().any(|other| other.name() == backend.name()) {
        return false;
    }
    let is_kin =
        |other: &Backend| other.kind() == backend.kind() && other.location() == backend.location();
    let after = field.iter().rposition(is_kin).map_or(field.len(), |last| last + 1);
    field.insert(after, backend);
    true
}

fn is_larger_than_exact(
    brief: &Brief,
    fitted: &Backend,
    asked: &[Backend],
    job: Job,
) -> Result<bool> {
    let exact = Judge::eligible(asked).filter(|it| it.capabilities().exact && it.kind().is_some());
    let rivals = Vec::from_iter([fitted].into_iter().chain(exact).cloned());
    let contenders = Judge::new(brief, &rivals, None).contenders(&[job])?;
    let mut memories = contenders.iter().map(|contender| contender.memory);
    let own = memories.next().flatten().unwrap_or(u64::MAX);
    Ok(memories.flatten().any(|exact| exact < own))
}

/// Why some of a backend's operations are not to be measured.
#[derive(Debug, Clone, Default)]
pub struct Omissions {
    /// Why nothing of it is.
    pub everything: Option<String>,
    /// Why its sets are not built.
    pub sets: Option<String>,
    /// Why its matrix is not counted.
    pub matrix: Option<String>,
}

/// Decides what to leave out, from the models alone, so that one log always gets the same omissions.
pub struct Screen<'a> {
    present: &'a Profile,
    /// The backends that may win at retention or at all the jobs, and those that may win at active
    /// users. `None` if those that cannot are measured all the same.
    hopefuls: Option<[HashSet<String>; 2]>,
}

impl<'a> Screen<'a> {
    pub fn new(
        brief: &Brief,
        present: &'a Profile,
        field: &[Backend],
        skips_hopeless: bool,
    ) -> Result<Self> {
        let mut judge = Judge::new(brief, field, None);
        let mut hopefuls = |jobs: &[Job]| -> Result<HashSet<String>> {
            let contenders = judge.contenders(jobs)?;
            let least = Contender::choose(&contenders).and_then(|chosen| chosen.memory);
            let reach = least.map_or(f64::INFINITY, |least| least as f64 * OUT_OF_REACH);
            let may_win =
                |it: &Contender| it.fits() && it.memory.is_some_and(|it| it as f64 <= reach);
            Ok(contenders.into_iter().filter(may_win).map(|it| it.backend).collect())
        };
        if !skips_hopeless {
            return Ok(Self { present, hopefuls: None });
        }
        let need_matrix = &hopefuls(&[Job::Retention])? | &hopefuls(&brief.design.jobs)?;
        Ok(Self { present, hopefuls: Some([need_matrix, hopefuls(&[Job::Active])?]) })
    }

    pub fn omissions(&self, backend: &Backend) -> Result<Omissions> {
        let mut omissions = Omissions::default();
        let Some(prediction) = Prediction::of_measured(self.present, backend)? else {
            return Ok(omissions);
        };
        let predicted = prediction.bytes(Contents::Measured);
        if backend.kind() == Some(Kind::PlainBitmap) && self.has_sparse_integers() {
            let size = bytes(predicted as u64);
            omissions.everything =
                Some(format!("the ids are sparse, so its keys would take {size}"));
        }
        // An exact backend in this process is always measured, since it is quick and shows what the
        // others save.
        let is_spared = backend.capabilities().exact && !backend.location().is_redis();
        let Some([at_retention, at_active]) = self.hopefuls.as_ref().filter(|_| !is_spared) else {
            return Ok(omissions);
        };
        if at_retention.contains(backend.name()) {
            return Ok(omissions);
        }
        let reason = format!(
            "it is slow to measure and cannot win, with about {}; name it in --backends to measure it",
            bytes(predicted as u64)
        );
        let sets = predicted - prediction.dictionary_bytes();
        let mean_set = sets / (2 * self.present.kept().len()) as f64;
        let is_costly = sets > COSTLY_SETS || (self.is_long() && !is_usual_size(backend)?);
        if is_costly && !at_active.contains(backend.name()) {
            omissions.sets = Some(reason);
        } else if self.present.judged.cell_count() * mean_set > COSTLY_MATRIX {
            omissions.matrix = Some(reason);
        }
        Ok(omissions)
    }

    fn is_long(&self) -> bool {
        let mut members = 0.0;
        self.present.for_each_set(Contents::Measured, |set, count| members += count * set.count());
        members > LONG_LOG
    }

    fn has_sparse_integers(&self) -> bool {
        let limit = SPARSE_IDS_PER_USER * self.present.users() + 1e6;
        self.present.ids.integers.is_some_and(|integers| integers.highest > limit)
    }
}

/// Whether a backend is what its family's bare name opens.
fn is_usual_size(backend: &Backend) -> Result<bool> {
    let usual = backend.kind().map(|kind| Backend::of_kind(kind, None)).transpose()?;
    Ok(usual.is_none_or(|usual| usual.size() == backend.size()))
}
