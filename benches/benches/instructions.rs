//! Instruction counts for the gate, on the workload of the results file in `COHORTKIT_RESULTS`.
#![expect(missing_docs, reason = "gungraun's macros generate public items")]

use cohortkit_compare::{Backend, Probe, Probes, Results, Task, Workload};
use gungraun::{Callgrind, prelude::*};

fn prepare(backend: &str, task: Task) -> Probe {
    let path = std::env::var("COHORTKIT_RESULTS").expect("COHORTKIT_RESULTS names a results file");
    let results = Results::from_json(&std::fs::read_to_string(path).unwrap()).unwrap();
    let probes = Probes::new(&Workload::of(&results).unwrap()).unwrap();
    probes.probe(&Backend::named(backend).unwrap(), task).unwrap()
}

fn run(mut probe: Probe) -> Probe {
    probe.run().unwrap();
    probe
}

fn check(probe: Probe) {
    probe.check().unwrap();
}

/// A function named for each backend, with a benchmark named for each of its operations.
macro_rules! backends {
    ([$($full:ident $full_name:literal),*], [$($counter:ident $counter_name:literal),*]) => {
        $(
            #[library_benchmark(setup = prepare, teardown = check)]
            #[bench::insert($full_name, Task::Insert)]
            #[bench::retention($full_name, Task::Retention)]
            #[bench::active($full_name, Task::Active)]
            #[bench::first_seen($full_name, Task::FirstSeen)]
            fn $full(probe: Probe) -> Probe { run(probe) }
        )*
        $(
            #[library_benchmark(setup = prepare, teardown = check)]
            #[bench::insert($counter_name, Task::Insert)]
            #[bench::retention($counter_name, Task::Retention)]
            #[bench::active($counter_name, Task::Active)]
            fn $counter(probe: Probe) -> Probe { run(probe) }
        )*
        library_benchmark_group!(name = backends, benchmarks = [$($full,)* $($counter),*]);
    };
}

backends!(
    [set "set", bitmap "bitmap", roaring "roaring", bloom_0_01 "bloom-0.01"],
    [hll_p10 "hll-p10", theta_k1024 "theta-k1024", sample_0_5 "sample-0.5"]
);

main!(
    config = LibraryBenchmarkConfig::default()
        .pass_through_env("COHORTKIT_RESULTS")
        .tool(Callgrind::with_args(["--cache-sim=no"])),
    library_benchmark_groups = backends
);
