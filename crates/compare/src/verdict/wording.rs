//! A choice as a recommendation: why it was made, and the flags that make its store.

use cohortkit_backends::{Counting, Kind, Location};
use cohortkit_core::{Result, Unit};

use super::{Brief, Contender, Judge, Purpose, Recommendation, judge::claim_bytes};
use crate::{
    Backend, Budgets, Interval, Job, flag_words,
    prediction::durable_medium,
    profile::hours,
    units::{bytes, count, percent},
};

impl Judge<'_> {
    pub(super) fn write_up(
        &self,
        jobs: &[Job],
        chosen: Option<&Backend>,
        contenders: Vec<Contender>,
    ) -> Result<Recommendation> {
        let mut recommendation = Recommendation {
            backend: chosen.map(|backend| backend.name().into()),
            contenders,
            ..Recommendation::default()
        };
        if let [job] = *jobs {
            let finalists = recommendation.finalists().into_iter();
            let modelled = finalists.filter(|it| it.ruled_out.is_none() && it.kind().is_some());
            let growth = modelled.map(|it| self.growth(self.backend(&it.backend), job));
            recommendation.growth = growth.collect::<Result<_>>()?;
        }
        let Some((backend, contender)) = chosen.zip(recommendation.chosen()) else {
            recommendation.reason = why_none(&recommendation.contenders, &self.brief.budgets);
            return Ok(recommendation);
        };
        let mut sentences = vec![why_chosen(contender, &recommendation.contenders, self.brief)];

        let max_error = self.brief.budgets.max_error;
        if let Some(observed) = contender.observed.filter(|&observed| Some(observed) > max_error)
            && self.brief.is_projected
            && !contender.exact
        {
            let error = percent(observed);
            sentences.push(format!("With only these events' users, it was off by {error}."));
        }

        // No command makes a store of a backend of the caller's own, and no model lets it grow.
        if backend.kind().is_some() {
            let size = self.size(self.brief.profile, backend, jobs)?;
            recommendation.bytes = Some(size.bytes.round() as u64);
            recommendation.memory_range = self.memory_range(backend, jobs, size.memory);
            let doubt = |range| how_uncertain(range, size.memory as u64, &self.brief.budgets);
            sentences.extend(recommendation.memory_range.and_then(doubt));
            let mut commands =
                Purpose::of(jobs).into_iter().map(|it| flags(self.brief, backend, it));
            recommendation.flags = commands.next().unwrap_or_default();
            recommendation.first_seen_flags = commands.next().unwrap_or_default();
            recommendation.max_users = self.max_users(backend, jobs)?;
            sentences.extend(how_far(recommendation.max_users, backend, self.brief));
            sentences.extend(self.advice(backend, jobs)?);
        }
        recommendation.reason = sentences.join(" ");
        Ok(recommendation)
    }

    /// What someone who deploys the choice must also know.
    fn advice(&self, backend: &Backend, jobs: &[Job]) -> Result<Vec<String>> {
        let brief = self.brief;
        let mut advice = Vec::new();
        if let Some(event) = brief.start_event
            && jobs.contains(&Job::Retention)
            && (brief.design.start_event.is_some() || !backend.capabilities().knows_users())
        {
            advice.push(format!("Ask for retention with --start-event {event:?}."));
        }
        if backend.location() == Location::Redis(Counting::Server) && jobs != [Job::FirstSeen] {
            advice.push("Ask with --count server.".into());
        }
        if !jobs.contains(&Job::FirstSeen) {
            return Ok(advice);
        }
        if brief.profile.history.log_start > 0 {
            let advice_on_signups = "first-seen reads no signups, so list those who signed up before \
                                     the log began in --known, or they will be called new.";
            advice.push(advice_on_signups.into());
        }
        if backend.kind() == Some(Kind::Bloom) {
            let grown = self.size(&brief.profile.scaled(2.0), backend, jobs)?.bytes;
            advice.push(format!(
                "The filter is full at {} users, and then grows to about {} to keep its error: \
                 --grow-to sizes it for more.",
                count(brief.capacity()),
                bytes(grown as u64)
            ));
        }
        if jobs == [Job::FirstSeen] {
            advice.push(journal(brief, backend));
        }
        Ok(advice)
    }
}

fn why_chosen(chosen: &Contender, all: &[Contender], brief: &Brief) -> String {
    let accuracy = match (chosen.bound, chosen.observed) {
        _ if chosen.exact => "is exact".into(),
        (Some(0.0), _) => "is right on at least 95% of hashings".into(),
        (bound, _) if brief.is_projected => {
            let bound = percent(bound.unwrap_or_default());
            format!("is projected to be off by at most {bound} on 95% of hashings")
        }
        (bound, observed) => {
            let bound = percent(bound.unwrap_or_default());
            let observed = observed.map(|it| format!(" ({} on these events)", percent(it)));
            format!("is off by at most {bound} on 95% of hashings{}", observed.unwrap_or_default())
        }
    };
    let memory = |contender: &Contender| bytes(contender.memory.unwrap_or_default());
    let need = match chosen.is_measured {
        true => format!("needs {}", memory(chosen)),
        false if brief.is_projected => format!("needs a projected {}", memory(chosen)),
        false => format!("needs about {}", memory(chosen)),
    };
    let smaller = all.iter().filter(|it| it.fits() && it.memory < chosen.memory);
    let why = match smaller.min_by_key(|it| it.memory) {
        Some(other) => {
            let drawback = if other.exact { "usually slower" } else { "not exact" };
            format!("{} needs about as little ({}) but is {drawback}", other.backend, memory(other))
        }
        None if brief.budgets == Budgets::default() => "no exact backend needs less".into(),
        None => "no backend within the budgets needs less".into(),
    };
    format!("{} {accuracy}, and {need} of memory; {why}.", chosen.backend)
}

fn why_none(contenders: &[Contender], budgets: &Budgets) -> String {
    let Some(closest) = contenders.iter().min_by(|a, b| a.order(b)) else {
        return "No backend was compared.".into();
    };
    let mut able = contenders.iter().filter(|it| it.ruled_out.is_none());
    match &closest.ruled_out {
        Some(reason) => {
            format!("No backend that was compared can do this. For {}, {reason}.", closest.backend)
        }
        None if budgets.max_error.is_none() && able.all(|it| !it.exact) => {
            "No backend fits: those that can do this are approximate, and need an error budget \
             (--max-error)."
                .into()
        }
        None => format!(
            "No backend fits the budgets: the closest, {}, {}.",
            closest.backend,
            closest.misses.join(" and ")
        ),
    }
}

/// A sentence on a projected memory's range, if that is wide or reaches past the budget.
fn how_uncertain(range: Interval, memory: u64, budgets: &Budgets) -> Option<String> {
    let may_break_budget = budgets.max_bytes.is_some_and(|budget| range.high > budget);
    let warning = if may_break_budget { ", so it may break the memory budget" } else { "" };
    (may_break_budget || range.is_wide_around(memory)).then(|| {
        format!(
            "These events leave its memory anywhere from {} to {}{warning}.",
            bytes(range.low),
            bytes(range.high)
        )
    })
}

fn how_far(max_users: Option<u64>, backend: &Backend, brief: &Brief) -> Option<String> {
    let has_budget = brief.budgets.max_bytes.is_some() || !backend.capabilities().exact;
    match max_users {
        Some(users) => {
            Some(format!("It is projected to break a budget past {} users.", count(users)))
        }
        None => has_budget.then(|| "More users are not projected to break a budget.".into()),
    }
}

/// A journal keeps each claim for one or two days.
fn journal(brief: &Brief, backend: &Backend) -> String {
    let history = &brief.profile.history;
    let periods_in_two_days = 48.0 / hours(history.unit);
    let new_users = brief.profile.new_users();
    let recent =
        new_users * (periods_in_two_days / (history.periods() - history.log_start) as f64).min(1.0);
    let claims = |users: f64| bytes((users * claim_bytes(durable_medium(backend))) as u64);
    if brief.design.has_event_ids {
        return format!(
            "The store includes a journal of about {} for all the new users, which falls to \
             about {} once it holds only two days of them.",
            claims(new_users),
            claims(recent)
        );
    }
    format!("With --event-id or Kafka, two days of journal add about {}.", claims(recent))
}

/// The flags of `ingest` or of `first-seen` that make a backend's store.
fn flags(brief: &Brief, backend: &Backend, purpose: Purpose) -> Vec<String> {
    let design = brief.design;
    let mut flags = Vec::new();
    let mut add = |flag: &str, value: String| flags.extend(flag_words(flag, &value));
    add("--backend", backend.structure().into());
    if backend.kind() == Some(Kind::Bloom) {
        add("--capacity", brief.capacity().to_string());
    }
    if purpose == Purpose::FirstSeen {
        flags.extend(design.first_seen_flags.iter().cloned());
        return flags;
    }
    let units = design.units(brief.profile.history.unit);
    add("--period", Vec::from_iter(units.iter().map(Unit::to_string)).join(","));
    brief.segments.iter().for_each(|column| add("--segment", column.clone()));
    if !design.keep.is_empty() {
        let keep = design.keep.iter().map(|(unit, periods)| format!("{unit}={periods}"));
        add("--keep", Vec::from_iter(keep).join(","));
    }
    flags.extend(design.ingest_flags.iter().cloned());
    flags
}
