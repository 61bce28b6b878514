//! A gate's verdict, as Markdown for a pull request.

use std::fmt::Write;

use cohortkit_compare::{
    gate::{Check, Figure, Finding, Verdict},
    units::{bytes, count, duration, percent},
};

use crate::{Table, table::escape_markdown};

/// The failures first, then what could not be compared, then every operation folded away.
pub fn markdown(verdict: &Verdict) -> String {
    let mut failures =
        Table::new(["Backend", "Operation", "Figure", "Baseline", "Current", "Finding"]);
    failures.rows.extend(verdict.failures().map(|check| {
        let [baseline, current] =
            [check.baseline, check.current].map(|value| show(check.figure, value));
        vec![
            check.backend.clone(),
            check.task.name().into(),
            name(check.figure).into(),
            baseline,
            current,
            finding(check),
        ]
    }));
    let mut text = match failures.rows.len() {
        0 => "### cohortkit gate: passed\n".into(),
        _ => format!("### cohortkit gate: failed\n\n{}", failures.to_markdown()),
    };

    let has = |figure| {
        verdict.checks.iter().any(|check| check.figure == figure && check.baseline.is_some())
    };
    let caveats = [
        ("Instruction counts", Figure::Instructions, &verdict.instruction_differences),
        ("Times", Figure::Time, &verdict.time_differences),
        ("Server memory and traffic", Figure::Commands, &verdict.server_differences),
    ];
    for (figures, figure, differences) in caveats {
        if has(figure) && !differences.is_empty() {
            _ = writeln!(
                text,
                "\n**{figures} cannot be compared:** {}.",
                escape_markdown(&differences.join("; "))
            );
        }
    }
    let limits = verdict.thresholds;
    let [memory, error, instructions] =
        [limits.memory, limits.error, limits.instructions].map(percent);
    let instructions = if has(Figure::Instructions) {
        instructions
    } else {
        "not gated, since the baseline has none".into()
    };
    let traffic = if has(Figure::Commands) {
        format!("; traffic {}", percent(limits.traffic))
    } else {
        String::new()
    };
    let time = limits.time.map_or("not gated".into(), percent);
    _ = writeln!(
        text,
        "\nGrowth allowed: memory {memory}; error {error}; instructions {instructions}{traffic}; time {time}."
    );
    text + "\n<details><summary>Every operation</summary>\n\n"
        + &overview(verdict).to_markdown()
        + "\n</details>\n"
}

fn overview(verdict: &Verdict) -> Table {
    let mut table = Table::new([
        "Backend",
        "Operation",
        "Memory",
        "Worst error",
        "Instructions",
        "Commands",
        "Moved",
        "Time",
    ]);
    for checks in verdict.checks.chunk_by(|a, b| (&a.backend, a.task) == (&b.backend, b.task)) {
        let cell = |figures: &[Figure]| match checks
            .iter()
            .find(|check| figures.contains(&check.figure))
        {
            None => String::new(),
            Some(check) if check.figure == Figure::Exactness => {
                if check.current == Some(0.0) {
                    "exact".into()
                } else {
                    finding(check)
                }
            }
            Some(check) if check.current.is_none() => finding(check),
            Some(check)
                if check.current == check.baseline && check.finding != Finding::Incomparable =>
            {
                show(check.figure, check.current)
            }
            Some(check) => format!("{} ({})", show(check.figure, check.current), finding(check)),
        };
        let columns: [&[Figure]; 6] = [
            &[Figure::Memory, Figure::Presence],
            &[Figure::WorstError, Figure::Exactness],
            &[Figure::Instructions],
            &[Figure::Commands],
            &[Figure::Moved],
            &[Figure::Time],
        ];
        table.rows.push(
            [checks[0].backend.clone(), checks[0].task.name().into()]
                .into_iter()
                .chain(columns.map(cell))
                .collect(),
        );
    }
    table
}

fn name(figure: Figure) -> &'static str {
    match figure {
        Figure::Presence => "measurement",
        Figure::Exactness => "wrong answers",
        Figure::Memory => "memory",
        Figure::Dictionary => "dictionary",
        Figure::MeanError => "mean error",
        Figure::WorstError => "worst error",
        Figure::Coverage => "coverage",
        Figure::Instructions => "instructions",
        Figure::Commands => "commands",
        Figure::Moved => "bytes moved",
        Figure::Time => "time",
    }
}

fn show(figure: Figure, value: Option<f64>) -> String {
    let Some(value) = value else { return "-".into() };
    match figure {
        Figure::Presence => "measured".into(),
        Figure::Exactness | Figure::Instructions | Figure::Commands => count(value as u64),
        Figure::Memory | Figure::Dictionary | Figure::Moved => bytes(value as u64),
        Figure::MeanError | Figure::WorstError | Figure::Coverage => percent(value),
        Figure::Time => duration(value as u64),
    }
}

fn finding(check: &Check) -> String {
    match (check.finding, check.baseline.zip(check.current)) {
        (Finding::Missing, _) => "missing".into(),
        (Finding::New, _) => "new".into(),
        (Finding::Incomparable, _) => "not comparable".into(),
        _ if check.figure == Figure::Exactness => "not exact".into(),
        (_, Some((before, after))) if before > 0.0 => {
            format!("{:+.1}%", (after / before - 1.0) * 100.0)
        }
        _ => "was none".into(),
    }
}
