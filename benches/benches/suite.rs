//! Every backend and peer, at every operation, on every case of the grid. Each checks its answer.
//!
//! A benchmark is named `CASE/OPERATION/BACKEND`, and only those that match the filter are set up.

use std::{cell::LazyCell, time::Duration};

use cohortkit_benches::Case;
use cohortkit_compare::{Probes, Task};
use cohortkit_core::Operation;
use criterion::{BatchSize, Criterion, SamplingMode};

fn main() {
    let mut criterion = Criterion::default()
        .sample_size(10)
        .nresamples(2000)
        .warm_up_time(Duration::from_millis(50))
        .measurement_time(Duration::from_millis(300))
        .configure_from_args();
    for Case { name, workload, backends } in Case::grid() {
        let probes = LazyCell::new(|| Probes::new(&workload).unwrap());
        for task in Task::ALL {
            let mut group = criterion.benchmark_group(format!("{name}/{}", task.name()));
            group.sampling_mode(SamplingMode::Flat);
            for backend in &backends {
                if task == Task::FirstSeen
                    && !backend.capabilities().supports(Operation::TestAndAdd)
                {
                    continue;
                }
                let (prepare, mut checked) = (|| probes.probe(backend, task).unwrap(), None);
                group.bench_function(backend.name(), |bencher| {
                    let checked = checked.get_or_insert_with(|| {
                        let mut probe = prepare();
                        probe.run().and_then(|()| probe.check()).unwrap();
                        probe
                    });
                    match task {
                        Task::Retention | Task::Active => bencher.iter(|| checked.run()),
                        Task::Insert | Task::FirstSeen => bencher.iter_batched_ref(
                            prepare,
                            |probe| probe.run(),
                            BatchSize::PerIteration,
                        ),
                    }
                });
            }
        }
    }
    criterion.final_summary();
}
