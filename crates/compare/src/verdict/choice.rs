//! The rule that picks among contenders. It reads no time, so timing noise cannot change its pick.

use cohortkit_backends::{Kind, Location};

use super::{Contender, Recommendation};
use crate::{
    Budgets,
    units::{bytes, duration, percent},
};

/// How much more memory a backend may take for being exact, or for being a faster exact one.
const SLACK: f64 = 1.25;

impl Contender {
    /// Whether it can do the job within every budget.
    pub fn fits(&self) -> bool {
        self.ruled_out.is_none() && self.misses.is_empty()
    }

    /// The one with the least memory among those that fit. An exact backend that is within a
    /// quarter of that is preferred, and among those, the one whose structure is usually fastest.
    pub fn choose<'a>(contenders: impl IntoIterator<Item = &'a Self>) -> Option<&'a Self> {
        let fitting = Vec::from_iter(contenders.into_iter().filter(|it| it.fits()));
        let smallest = *fitting.iter().min_by_key(|it| it.memory)?;
        if smallest.kind().is_none() {
            // Nothing is known of the usual speed of a backend of the caller's own.
            return Some(smallest);
        }
        let limit = smallest.memory? as f64 * SLACK;
        let near = fitting.into_iter().filter(|it| it.memory.is_some_and(|it| it as f64 <= limit));
        let ranked = near.filter_map(|it| Some((it.kind()?.speed_rank()?, it)));
        Some(ranked.min_by_key(|(rank, _)| *rank).map_or(smallest, |(_, fastest)| fastest))
    }

    /// Those that can do the job come first: the ones that fit, then the nearest misses, and among
    /// equals the smallest.
    pub(crate) fn order(&self, other: &Self) -> std::cmp::Ordering {
        let distance = |it: &Self| match it.overshoot {
            _ if it.fits() => 0.0,
            Some(factor) => factor,
            None => f64::INFINITY,
        };
        (self.ruled_out.is_some().cmp(&other.ruled_out.is_some()))
            .then(distance(self).total_cmp(&distance(other)))
            .then(self.memory.cmp(&other.memory))
    }

    /// Its structure, unless it is a backend of the caller's own.
    pub fn kind(&self) -> Option<Kind> {
        Kind::parse(Location::split_name(&self.backend).1).ok().map(|(kind, _)| kind)
    }

    /// Notes each budget that its figures break. With `holds_observed`, the error that it had on
    /// the events must be within the budget too.
    pub(crate) fn hold_to(&mut self, budgets: &Budgets, holds_observed: bool) {
        let mut misses = Vec::new();
        let mut limit = |used: Option<u64>, budget: Option<u64>, show: fn(u64) -> String| {
            if let Some((used, budget)) = used.zip(budget).filter(|(used, budget)| used > budget) {
                let miss = format!("takes {} (budget {})", show(used), show(budget));
                misses.push((miss, Some(used as f64 / budget.max(1) as f64)));
            }
        };
        limit(self.memory, budgets.max_bytes, bytes);
        limit(self.median_ns, budgets.max_latency_ns, duration);
        misses.extend(self.error_miss(budgets.max_error, holds_observed));

        let factors: Option<Vec<f64>> = misses.iter().map(|(_, factor)| *factor).collect();
        self.overshoot = factors.and_then(|factors| factors.into_iter().reduce(f64::max));
        self.misses = misses.into_iter().map(|(miss, _)| miss).collect();
    }

    fn error_miss(
        &self,
        budget: Option<f64>,
        holds_observed: bool,
    ) -> Option<(String, Option<f64>)> {
        if self.exact {
            return None;
        }
        let Some(budget) = budget else {
            return Some(("is approximate, and no error budget was given".into(), None));
        };
        let Some(bound) = self.bound else {
            return Some(("has no complete answer to judge its error by".into(), None));
        };
        let miss = |what: &str, error: f64| {
            let words = format!("{what} {} (budget {})", percent(error), percent(budget));
            (words, Some(error / budget.max(1e-9)))
        };
        match self.observed {
            _ if bound > budget => Some(miss("may be off by", bound)),
            Some(observed) if holds_observed && observed > budget => {
                Some(miss("was off on these events by", observed))
            }
            _ => None,
        }
    }
}

impl Recommendation {
    /// The reason that stands for a job which is not among the [`Design`](crate::Design)'s.
    pub const NOT_ASKED: &str = "It was not asked for.";

    /// The contender that was chosen.
    pub fn chosen(&self) -> Option<&Contender> {
        self.contenders.iter().find(|it| Some(&it.backend) == self.backend.as_ref())
    }

    /// The best contender of each family: the chosen one first, and those that are ruled out last.
    pub fn finalists(&self) -> Vec<&Contender> {
        let mut ranked = Vec::from_iter(&self.contenders);
        ranked.sort_by(|a, b| a.order(b));
        let mut finalists: Vec<&Contender> = self.chosen().into_iter().collect();
        for contender in ranked {
            let is_kin = |other: &&Contender| {
                other.backend == contender.backend
                    || (other.kind().is_some() && other.kind() == contender.kind())
            };
            if !finalists.iter().any(is_kin) {
                finalists.push(contender);
            }
        }
        finalists
    }
}
