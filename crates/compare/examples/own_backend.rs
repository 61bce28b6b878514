//! Checks a backend of your own against the conformance suite, then measures it and prints a
//! results file for `cohortkit gate`.

use cohortkit_compare::{Backend, Comparison, Meter, Workload};
use cohortkit_core::{Capabilities, Cohort, Estimate, IdSpace, Result, count_common, encoding};

#[global_allocator]
static METER: Meter = Meter;

/// Distinct ids, ascending.
#[derive(Clone, Default)]
struct SortedList(Vec<u64>);

impl Cohort for SortedList {
    const CAPABILITIES: Capabilities = Capabilities {
        operations: &[],
        limitation: "this example does not implement it",
        ..Capabilities::exact("sorted-list", IdSpace::Any)
    };

    fn insert_many(&mut self, ids: &[u64]) {
        self.0.extend(ids);
        self.0.sort();
        self.0.dedup();
    }

    fn count(&self) -> Estimate {
        Estimate::exact(self.0.len() as u64)
    }

    fn union_with(&mut self, other: &Self) -> Result<()> {
        self.insert_many(&other.0);
        Ok(())
    }

    fn overlap(&self, other: &Self) -> Result<Estimate> {
        Ok(Estimate::exact(count_common(&self.0, &other.0) as u64))
    }

    fn bytes(&self) -> usize {
        self.0.capacity() * size_of::<u64>()
    }

    fn encode(&self) -> Vec<u8> {
        encoding::seal::<Self>(1, |out| out.extend(self.0.iter().flat_map(|id| id.to_le_bytes())))
    }

    fn decode(bytes: &[u8]) -> Result<Self> {
        encoding::open(bytes, 1, |data| {
            let (ids, rest) = data.rest().as_chunks();
            let ids = Vec::from_iter(ids.iter().copied().map(u64::from_le_bytes));
            encoding::ensure(
                rest.is_empty() && ids.is_sorted_by(|a, b| a < b),
                "the ids are damaged",
            )?;
            Ok(Self(ids))
        })
    }
}

#[cfg_attr(test, test)]
fn main() -> Result<()> {
    cohortkit_testkit::check_cohort(&SortedList::default());
    eprintln!("sorted-list passes the conformance suite");

    let workload = Workload { users: 20_000, ..Workload::default() };
    let backends = vec![Backend::new("sorted-list", |_| Ok(SortedList::default()))];
    let comparison = Comparison { backends, ..Comparison::default() };
    print!("{}", comparison.run(&workload.generate()?, workload.source(), |_| {})?.to_json());
    Ok(())
}
