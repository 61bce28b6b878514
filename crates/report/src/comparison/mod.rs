//! A comparison's results, in each format.

mod about;
mod html;
mod maps;
mod plots;
mod sections;

use std::fmt::Write;

pub(crate) use about::budgets;
use about::{describe, method};
use cohortkit_compare::{Results, Task};
pub use html::html;
use sections::Section;

use crate::{
    table::{self, escape_markdown},
    verdict::{Choice, Deployment},
};

/// The verdict, with each job's serious contenders. The other formats have the rest.
/// Sentences are wrapped to `width`, if there is one.
pub fn text(results: &Results, deployment: &Deployment, width: Option<usize>) -> String {
    let wrapped = describe(results).into_iter().map(|sentence| table::wrap("", &sentence, width));
    let mut text = String::from_iter(wrapped);
    text.extend(choices(results, deployment).iter().map(|choice| choice.to_text(width)));
    text
}

/// The report without its charts, for a pull request or a wiki.
pub fn markdown(results: &Results) -> String {
    let description = escape_markdown(&describe(results).join(" "));
    let mut text = format!("# Which backend to use\n\n{description}\n");
    text.extend(choices(results, &Deployment::of(results)).iter().map(Choice::to_markdown));
    for Section { title, about, table, notes, .. } in Section::all(results) {
        _ = write!(text, "\n## {title}\n\n{about}\n\n{}", table.to_markdown());
        notes.iter().for_each(|note| _ = writeln!(text, "\n{}", escape_markdown(note)));
    }
    text += "\n## Method\n\n";
    for (topic, paragraph) in method(results) {
        _ = writeln!(text, "- **{topic}.** {}", escape_markdown(&paragraph));
    }
    text
}

fn choices<'a>(results: &'a Results, deployment: &Deployment) -> Vec<Choice<'a>> {
    Choice::all(&results.recommendations, results.all_jobs.as_ref(), results.budgets, deployment)
}

/// A row for each backend and operation. A figure that was not measured is blank.
pub fn csv(results: &Results) -> String {
    const HEADER: &str = "backend,operation,status,bytes,dictionary_bytes,median_ns,p25_ns,p75_ns,\
                          error_mean,error_max,coverage,reason,commands,round_trips,bytes_moved,\
                          error_bound\n";
    let mut rows = Vec::new();
    for backend in &results.backends {
        for task in Task::ALL {
            let outcome = backend.operations.get(task);
            let (status, reason) = outcome.status();
            let measured = outcome.ok();
            let latency = measured.map(|it| it.latency);
            let error = measured.and_then(|it| it.error);
            let traffic = measured.and_then(|it| it.traffic);
            rows.push((
                (&backend.name, task.name(), status),
                [measured.map(|it| it.bytes), measured.and(backend.dictionary_bytes)],
                latency.map_or([None; 3], |it| [it.median_ns, it.p25_ns, it.p75_ns].map(Some)),
                error.map_or([None; 3], |it| [Some(it.mean), Some(it.max), it.coverage]),
                reason,
                traffic.map_or([None; 3], |it| [it.commands, it.round_trips, it.bytes].map(Some)),
                error.and_then(|it| it.bound),
            ));
        }
    }
    table::csv(HEADER, rows)
}
