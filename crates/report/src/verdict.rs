//! The recommendations of a comparison or a plan, as people read them.

use std::fmt::Write;

use cohortkit_compare::{
    Budgets, Contender, Job, Recommendation, Recommendations, Results, Source,
    units::{bytes, duration, percent},
};

use crate::{
    Table,
    table::{escape_markdown, names_by_reason, wrap},
};

/// The shell variable that a command has in place of the store's URL, which may hold a password.
pub const STORE_URL: &str = "$REDIS_URL";

/// The same for the URL of the server whose keys are read.
pub const KEYS_URL: &str = "$FROM_REDIS_URL";

/// What the commands that make the recommended stores are to name.
#[derive(Debug, Clone, Default)]
pub struct Deployment {
    /// The events.
    pub events: Events,
    /// The URL of the Redis server, if the stores are on one. It must have no password: use
    /// [`STORE_URL`] in its place.
    pub redis: Option<String>,
    /// Whether the figures are a model's for a size that was not measured.
    pub is_projected: bool,
}

/// Where a command gets its events.
#[derive(Debug, Clone, Default)]
pub enum Events {
    /// From these files.
    Files(Vec<String>),
    /// From a command, given as its words, through a pipe.
    Piped(Vec<String>),
    /// From the keys in Redis that these arguments name.
    Keys(Vec<String>),
    /// From a log that the reader is to name.
    #[default]
    Unknown,
}

impl Deployment {
    /// The one for a report, which gets forwarded, so names neither folders nor servers.
    pub fn of(results: &Results) -> Self {
        let workload = &results.workload;
        let events = match &workload.source {
            Source::Generated { ids, activity, seed } => {
                let activity = activity.map(|share| format!(" --activity {}%", share * 100.0));
                let command = format!(
                    "cohortkit generate --users {} --periods {} --period {} --ids {ids} --seed {seed}{}",
                    workload.users,
                    workload.periods,
                    workload.period,
                    activity.unwrap_or_default()
                );
                Events::Piped(command.split(' ').map(Into::into).collect())
            }
            Source::Files { names, .. }
                if names.len() <= 3 && names.iter().all(|it| it.contains('.')) =>
            {
                Events::Files(names.clone())
            }
            Source::Files { .. } | Source::Store { .. } => Events::Unknown,
        };
        let redis = results.environment.server.as_ref().map(|_| STORE_URL.into());
        Self { events, redis, is_projected: results.projection.is_some() }
    }

    /// A command line that makes the store called `name`.
    fn command(&self, program: &str, name: &str, flags: &[String]) -> String {
        let is_first_seen = program == "first-seen";
        // `first-seen` passes rows on as they were written, so it reads only text.
        let is_text = |file: &String| ![".parquet", ".xlsx"].iter().any(|it| file.ends_with(it));
        let (pipe, log) = match &self.events {
            Events::Piped(words) => (format!("{} | ", shell_words(words)), "-".into()),
            Events::Files(files) if !is_first_seen || files.iter().all(is_text) => {
                (String::new(), shell_words(files))
            }
            Events::Keys(words) if !is_first_seen => (String::new(), shell_words(words)),
            Events::Files(_) | Events::Keys(_) | Events::Unknown => (String::new(), "LOG".into()),
        };
        let store = match &self.redis {
            Some(url) => format!("{} --namespace {name}", shell_words([url])),
            None => format!("{name}.cohorts"),
        };
        let output = if is_first_seen { " > marked-rows" } else { "" };
        format!("{pipe}cohortkit {program} {log} --store {store} {}{output}", shell_words(flags))
    }
}

/// Words as a POSIX shell must be given them. Control characters cannot be printed, and become spaces.
fn shell_words<'a>(words: impl IntoIterator<Item = &'a String>) -> String {
    let quoted = |word: &String| {
        let is_plain =
            |character: char| character.is_alphanumeric() || "-_./:,=%+@".contains(character);
        if !word.is_empty() && word.chars().all(is_plain) {
            return word.clone();
        }
        if [STORE_URL, KEYS_URL].contains(&word.as_str()) {
            return format!("\"{word}\"");
        }
        format!("'{}'", word.replace(char::is_control, " ").replace('\'', r"'\''"))
    };
    Vec::from_iter(words.into_iter().map(quoted)).join(" ")
}

/// One recommendation, ready to show.
pub(crate) struct Choice<'a> {
    /// `None` for several jobs together, and for presence.
    pub job: Option<Job>,
    pub title: String,
    pub recommendation: &'a Recommendation,
    /// A sentence that says what the commands make.
    pub makes: String,
    pub commands: Vec<String>,
    /// The best of each family that can do the job.
    pub contenders: Table,
    /// Why the other families cannot.
    pub ruled_out: Vec<String>,
}

impl<'a> Choice<'a> {
    /// The choice for each job that was asked for, then for them all together.
    pub fn all(
        recommendations: &'a Recommendations,
        all_jobs: Option<&'a Recommendation>,
        budgets: Budgets,
        deployment: &Deployment,
    ) -> Vec<Self> {
        let of_job = |job: Job| Self::of_job(job, recommendations.get(job), budgets, deployment);
        let was_asked = |choice: &Self| choice.recommendation.reason != Recommendation::NOT_ASKED;
        let mut choices = Vec::from_iter(Job::ALL.map(of_job).into_iter().filter(was_asked));
        choices.extend(all_jobs.map(|together| Self::of_all_jobs(together, deployment)));
        choices
    }

    fn of_job(
        job: Job,
        recommendation: &'a Recommendation,
        budgets: Budgets,
        deployment: &Deployment,
    ) -> Self {
        let (program, name) = match job {
            Job::Retention => ("ingest", "retention"),
            Job::Active => ("ingest", "active"),
            Job::FirstSeen => ("first-seen", "first-seen"),
        };
        let flags = Some(&recommendation.flags).filter(|flags| !flags.is_empty());
        let mut finalists = recommendation.finalists();
        finalists.retain(|contender| contender.exact || budgets.max_error.is_some());
        Self {
            job: Some(job),
            commands: flags
                .map(|flags| deployment.command(program, name, flags))
                .into_iter()
                .collect(),
            contenders: contenders(&finalists),
            ruled_out: ruled_out(&finalists),
            ..Self::bare(job.to_string(), recommendation, deployment)
        }
    }

    fn of_all_jobs(recommendation: &'a Recommendation, deployment: &Deployment) -> Self {
        // Filters of past periods cannot be added to first-seen's, so it needs a store of its own.
        let is_filter = recommendation.flags.iter().any(|flag| flag == "--capacity");
        let marker = if is_filter { "users-seen" } else { "users" };
        // `first-seen` comes first, since it takes the users of a store's earlier events for known.
        let steps = [
            ("first-seen", marker, &recommendation.first_seen_flags),
            ("ingest", "users", &recommendation.flags),
        ];
        let steps = steps.into_iter().filter(|(.., flags)| !flags.is_empty());
        Self {
            commands: steps
                .map(|(program, name, flags)| deployment.command(program, name, flags))
                .collect(),
            ..Self::bare("One backend for all".into(), recommendation, deployment)
        }
    }

    /// A choice with no commands and no contenders.
    pub fn bare(
        title: String,
        recommendation: &'a Recommendation,
        deployment: &Deployment,
    ) -> Self {
        let is_measured = recommendation.chosen().is_some_and(|chosen| chosen.is_measured);
        let makes = recommendation.bytes.map(|size| {
            let size = match (deployment.is_projected, is_measured) {
                (true, _) => format!("a projected {}", bytes(size)),
                (false, true) => bytes(size),
                (false, false) => format!("about {}", bytes(size)),
            };
            match deployment.redis {
                Some(_) => format!("To make it, which takes {size} on Redis:"),
                None => format!("To make it as a file, which takes {size} on disk:"),
            }
        });
        Self {
            job: None,
            title,
            recommendation,
            makes: makes.unwrap_or_default(),
            commands: Vec::new(),
            contenders: Table::default(),
            ruled_out: Vec::new(),
        }
    }

    pub fn backend(&self) -> &str {
        self.recommendation.backend.as_deref().unwrap_or("none fits")
    }

    /// The choice's memory and error in a few words, or why there is none.
    pub fn summary(&self) -> String {
        let Some(chosen) = self.recommendation.chosen() else {
            return self.recommendation.reason.clone();
        };
        let error = match chosen.bound {
            Some(bound) if !chosen.exact => format!("error bound {}", percent(bound)),
            _ => "exact".into(),
        };
        format!("{} of memory, {error}", memory(chosen))
    }

    /// Commands are not wrapped, so that they can be pasted.
    pub fn to_text(&self, width: Option<usize>) -> String {
        let mut text = format!("\n{}: {}\n", self.title, self.backend());
        text += &wrap(" ", &self.recommendation.reason, width);
        if !self.commands.is_empty() {
            text += &wrap(" ", &self.makes, width);
            self.commands.iter().for_each(|command| _ = writeln!(text, "   {command}"));
        }
        if !self.contenders.rows.is_empty() {
            _ = write!(text, "\n{}", self.contenders.to_text());
        }
        text.extend(self.ruled_out.iter().map(|reason| wrap(" ", reason, width)));
        text
    }

    pub fn to_markdown(&self) -> String {
        let mut text = format!("\n## {}: {}\n\n", self.title, escape_markdown(self.backend()));
        _ = writeln!(text, "{}", escape_markdown(&self.recommendation.reason));
        if !self.commands.is_empty() {
            _ = writeln!(text, "\n{}\n", self.makes);
            self.commands.iter().for_each(|command| _ = writeln!(text, "    {command}"));
        }
        if !self.contenders.rows.is_empty() {
            _ = write!(text, "\n{}", self.contenders.to_markdown());
        }
        self.ruled_out
            .iter()
            .for_each(|reason| _ = writeln!(text, "\n{}", escape_markdown(reason)));
        text
    }
}

fn contenders(finalists: &[&Contender]) -> Table {
    let was_measured = finalists.iter().any(|contender| contender.median_ns.is_some());
    let measured: &[&str] = if was_measured { &["Observed", "Time"] } else { &[] };
    let mut table =
        Table::new([&["Backend", "Memory", "Error bound"], measured, &["Budgets"]].concat());
    let or_dash = |figure: Option<String>| figure.unwrap_or_else(|| "-".into());
    for contender in finalists.iter().filter(|contender| contender.ruled_out.is_none()) {
        let mut row = vec![
            contender.backend.clone(),
            memory(contender),
            if contender.exact { "exact".into() } else { or_dash(contender.bound.map(percent)) },
        ];
        if was_measured {
            row.push(or_dash(contender.observed.map(percent)));
            row.push(or_dash(contender.median_ns.map(duration)));
        }
        row.push(match contender.overshoot {
            _ if contender.fits() => "met".into(),
            Some(factor) if factor < 2.0 => format!("{:.0}% over", ((factor - 1.0) * 100.0).ceil()),
            Some(factor) if factor < 100.0 => format!("{factor:.1}× over"),
            _ => "not met".into(),
        });
        table.rows.push(row);
    }
    table
}

/// A contender's memory, marked if a model gave it.
fn memory(contender: &Contender) -> String {
    let mark = if contender.is_measured { "" } else { "~" };
    contender.memory.map_or("-".into(), |memory| format!("{mark}{}", bytes(memory)))
}

/// A sentence for each reason, which names the families that it rules out.
fn ruled_out(finalists: &[&Contender]) -> Vec<String> {
    let reasons = finalists.iter().filter_map(|contender| {
        let family = contender.kind().map_or(&*contender.backend, |kind| kind.name());
        Some((family, contender.ruled_out.clone()?))
    });
    let sentence = |(reason, families): (String, String)| format!("Not {families}: {reason}.");
    names_by_reason(reasons).into_iter().map(sentence).collect()
}
