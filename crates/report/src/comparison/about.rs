//! What a comparison was of, and how it was measured.

use cohortkit_compare::{
    Budgets, Kind, Results, Source, WorkloadSummary,
    units::{bytes, count, duration, percent},
};

/// With fewer users than this, chance decides much of a projection.
const FEW_USERS: u64 = 1000;

fn counted(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", count(number), if number == 1 { "" } else { "s" })
}

/// Sentences on the events, the store, the size to choose for and the budgets.
pub fn describe(results: &Results) -> Vec<String> {
    let workload = &results.workload;
    let mut sentences = vec![format!(
        "{}: {} over {} from {}, as of {}.",
        source(&workload.source),
        counted(workload.users, "user"),
        counted(workload.periods as u64, &workload.period),
        workload.first,
        workload.as_of
    )];
    sentences.extend(results.existing_keys.map(|existing| {
        let size = existing.bytes.map_or("an amount that the server will not tell".into(), bytes);
        format!("Those {} take {size} now.", counted(existing.keys, "key"))
    }));
    sentences.extend(store(workload));
    sentences.extend(results.projection.as_ref().map(|projection| {
        format!(
            "The choices are projected, for {} over {}.",
            counted(projection.users, "user"),
            counted(projection.periods as u64, &workload.period)
        )
    }));
    if results.projection.is_some() && workload.users < FEW_USERS {
        let caution = "So few users show little of a shape, so the projection may be far off.";
        sentences.push(caution.into());
    }
    sentences.push(budgets(results.budgets));
    if !results.environment.optimized {
        sentences
            .push("This was a debug build, so its times say little: build with --release.".into());
    }
    sentences
}

fn source(source: &Source) -> String {
    match source {
        Source::Generated { ids, activity, seed } => {
            let activity = activity.map(|share| format!(", {} active", percent(share)));
            format!(
                "The built-in workload ({ids} ids{}, seed {seed})",
                activity.unwrap_or_default()
            )
        }
        Source::Store { backend } => format!("A {backend} store"),
        Source::Files { names, events, .. } if names.len() > 3 => {
            format!("{} files ({})", names.len(), counted(*events, "event"))
        }
        Source::Files { names, events, .. } => {
            format!("{} ({})", names.join(", "), counted(*events, "event"))
        }
    }
}

fn store(workload: &WorkloadSummary) -> Option<String> {
    let list = |lead: &str, items: &[String]| {
        (!items.is_empty()).then(|| format!("{lead} {}", items.join(", ")))
    };
    let parts = [
        list("segments by", &workload.segments),
        list("keeps", &workload.keep),
        workload.start_event.as_ref().map(|event| format!("cohorts from {event:?}")),
        workload.known.map(|users| counted(users, "known user")),
        list("error at offsets", &workload.offsets),
    ];
    let parts = Vec::from_iter(parts.into_iter().flatten());
    (!parts.is_empty()).then(|| format!("The store: {}.", parts.join("; ")))
}

/// A sentence that lists the budgets.
pub fn budgets(budgets: Budgets) -> String {
    let no_error = "exact answers only (--max-error admits the others)";
    let parts = [
        budgets.max_bytes.map(|limit| format!("memory {}", bytes(limit))),
        Some(
            budgets.max_error.map_or(no_error.into(), |it| format!("worst error {}", percent(it))),
        ),
        budgets.max_latency_ns.map(|limit| format!("time {}", duration(limit))),
    ];
    format!("Budgets: {}.", Vec::from_iter(parts.into_iter().flatten()).join(", "))
}

const MEMORY: &str = "Heap bytes still allocated once the sets are built and compacted, counted at \
    the allocator. A dictionary's bytes and time are charged to the backends that need one. Every \
    Bloom filter is sized for all the users, since only like filters merge.";

const STORES: &str = "A choice goes by the memory of the whole store that its command makes, which \
    has the log's events and signups in place of derived cohorts. Each recommended store was built \
    and measured. A figure with ~ comes from the backend's model, corrected by what was measured.";

const TIME: &str = "The median of repeated runs of the whole operation on one thread, each computed \
    afresh. A slow one is run once. The spread is half the distance between the quartiles. No \
    network is included unless the backend is on a server.";

const ERROR: &str = "Against a direct tally of the events, which also checks the exact backends. \
    Retention counts complete cells, unweighted, so a small cohort can give the worst cell. The \
    observed error is that of one hashing. The bound is the worst error that 95% of independent \
    hashings stay under, by each estimator's theory. Coverage is the share of 95% intervals that held \
    the truth. Cells share their sketches, so on one data set it can stray far from 95%.";

const RECOMMENDATION: &str = "The least memory among the backends whose bound, and whose observed \
    error, are within the budgets. An exact backend within 25% of that is preferred, and among \
    those, the structure that is usually fastest. Times count only against a time budget. With no \
    error budget, only exact backends qualify.";

const GROWTH: &str = "Figures for more users or periods are projected by each backend's model, from \
    the log's arrivals, its retention curve, the sizes of its segments and its kind of id.";

/// How the figures were measured, by topic.
pub fn method(results: &Results) -> Vec<(&'static str, String)> {
    let machine = &results.environment;
    let is_present = |kind: &Kind| results.backends.iter().any(|it| it.family == kind.name());
    let kinds = Vec::from_iter(Kind::all().filter(is_present).map(Kind::about));
    let mut topics = vec![
        ("Backends", kinds.join(" ")),
        ("Sets", sets(&results.workload)),
        ("Memory", MEMORY.into()),
        ("Stores", STORES.into()),
        ("Time", TIME.into()),
        ("Error", ERROR.into()),
        ("Recommendation", RECOMMENDATION.into()),
        ("Growth", GROWTH.into()),
        (
            "Machine",
            format!(
                "cohortkit {} on {} ({}), with {} instructions.",
                machine.version, machine.cpu, machine.platform, machine.simd
            ),
        ),
    ];
    topics.extend(machine.server.as_ref().map(|server| ("Redis", redis(server))));
    topics.retain(|(_, paragraph)| !paragraph.is_empty());
    topics
}

fn sets(workload: &WorkloadSummary) -> String {
    let skipped = match workload.source {
        Source::Files { anonymous: rows @ 1.., .. } => {
            format!(" The input had {} with no user id, left out.", counted(rows, "row"))
        }
        _ => String::new(),
    };
    format!(
        "Every backend was given each {period}'s active users ({} in all), its segments if there \
         are any, and its cohort, in shuffled order. The cohorts came from an exact pass over the \
         events. Periods are in {}, and weeks start on {}.{skipped}",
        count(workload.memberships),
        workload.zone,
        if workload.week_start == "sunday" { "Sunday" } else { "Monday" },
        period = workload.period,
    )
}

fn redis(server: &str) -> String {
    format!(
        "The redis- backends ran on {server}, in a namespace of their own. Their memory is the \
         server's own account of each key, and their time includes the network. The baselines, and \
         those that end in -server, count there; the others fetch each set once and count here, on \
         up to four threads. Commands, round trips and bytes moved are for one run of the whole \
         operation."
    )
}
