//! Every backend and peer, at every operation, on every case of the grid. Each checks its answer.
//!
//! A benchmark is named `CASE/OPERATION/BACKEND`, and only those that match the filter are set up.

use std::{cell::LazyCell, time::Duration};

use cohortkit_benches::{Case, criterion, group};
use cohortkit_compare::{Probes, Task};
use cohortkit_core::Operation;
use criterion::BatchSize;

fn main() {
    let mut criterion = criterion(Duration::from_millis(300));
    for Case { name, workload, backends } in Case::grid() {
        let probes = LazyCell::new(|| Probes::new(&workload).unwrap());
        for task in Task::ALL {
            let mut group = group(&mut criterion, format!("{name}/{}", task.name()), 1);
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
