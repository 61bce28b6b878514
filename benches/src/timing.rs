//! What the criterion benchmarks share. One is named `WORK/LIBRARY`, perhaps with a variant after it.

use std::{collections::BTreeMap, fs, path::PathBuf, time::Duration};

use criterion::{BenchmarkGroup, Criterion, SamplingMode, Throughput, measurement::WallTime};

/// A group of libraries that do one piece of work.
pub type Group<'a> = BenchmarkGroup<'a, WallTime>;

/// Ten samples in about this time, unless the arguments say otherwise.
pub fn criterion(time: Duration) -> Criterion {
    let criterion = Criterion::default().sample_size(10).nresamples(2000);
    criterion.warm_up_time(time / 6).measurement_time(time).configure_from_args()
}

/// A group whose iterations each handle this many items.
pub fn group(criterion: &mut Criterion, work: String, items: u64) -> Group<'_> {
    let mut group = criterion.benchmark_group(work);
    group.sampling_mode(SamplingMode::Flat).throughput(Throughput::Elements(items));
    group
}

/// Prints a benchmark's other figures, and leaves them in its folder under `CRITERION_HOME`.
pub fn note<const N: usize>(work: &str, library: &str, figures: [(&str, u64); N]) {
    let figures = serde_json::json!(BTreeMap::from(figures));
    eprintln!("\n{work}/{library}: {figures}");
    if let Some(home) = std::env::var_os("CRITERION_HOME") {
        let folder = PathBuf::from(home).join(work.replace('/', "_")).join(library);
        fs::create_dir_all(&folder)
            .and_then(|()| fs::write(folder.join("notes.json"), figures.to_string()))
            .unwrap();
    }
}
