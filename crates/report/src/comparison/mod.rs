//! A comparison's results, in each format.

mod content;
mod html;

use std::fmt::Write;

use cohortkit_compare::{Job, Results, Task};
use content::{Section, describe, method};
pub use html::html;

use crate::table::{self, escape_markdown};

/// Each job's table, then the recommendations, where the eye ends up.
/// Sentences are wrapped to `width`, if there is one.
pub fn text(results: &Results, width: Option<usize>) -> String {
    let wrap = |lead: &str, sentence: &str| table::wrap(lead, sentence, width);
    let mut text = String::from_iter(describe(results).iter().map(|sentence| wrap("", sentence)));
    for Section { title, table, notes, .. } in Section::all(results) {
        _ = write!(text, "\n{title}\n{}", table.to_text());
        text.extend(notes.iter().map(|note| wrap(" ", note)));
    }
    text += "\nRecommendation\n";
    text.extend(
        Job::ALL.map(|job| wrap(&format!(" {job:14}"), &results.recommendations.get(job).reason)),
    );
    text
}

/// The report without its charts, for a pull request or a wiki.
pub fn markdown(results: &Results) -> String {
    let mut text =
        format!("# Which backend to use\n\n{}\n\n", escape_markdown(&describe(results).join(" ")));
    for job in Job::ALL {
        let choice = results.recommendations.get(job);
        let (backend, reason) = (choice.backend.as_deref().unwrap_or("none fits"), &choice.reason);
        _ = writeln!(
            text,
            "- **{job}: {}.** {}",
            escape_markdown(backend),
            escape_markdown(reason)
        );
    }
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

/// A row for each backend and operation. A figure that was not measured is blank.
pub fn csv(results: &Results) -> String {
    const HEADER: &str = "backend,operation,status,bytes,dictionary_bytes,median_ns,p25_ns,p75_ns,\
                          error_mean,error_max,coverage,reason,commands,round_trips,bytes_moved\n";
    let mut rows = Vec::new();
    for backend in &results.backends {
        for task in Task::ALL {
            let outcome = backend.operations.get(task);
            let ((status, reason), measured) = (outcome.status(), outcome.ok());
            let (latency, error) = (measured.map(|m| m.latency), measured.and_then(|m| m.error));
            rows.push((
                (&backend.name, task.name(), status),
                (measured.map(|m| m.bytes), measured.and(backend.dictionary_bytes)),
                (
                    latency.map(|l| l.median_ns),
                    latency.map(|l| l.p25_ns),
                    latency.map(|l| l.p75_ns),
                ),
                (
                    error.map(|e| e.mean),
                    error.map(|e| e.max),
                    error.and_then(|e| e.coverage),
                    reason,
                ),
                measured
                    .and_then(|m| m.traffic)
                    .map_or([None; 3], |t| [t.commands, t.round_trips, t.bytes].map(Some)),
            ));
        }
    }
    table::csv(HEADER, rows)
}
