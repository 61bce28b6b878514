use cohortkit_core::{Capabilities, Cohort, Estimate, Matrix, Operation, Result, Row};
use datasketches::theta::{ThetaANotB, ThetaIntersection};

use crate::{
    CHECKED, Theta, encoding,
    sample::{self, Sample},
    union,
};

impl Cohort for Theta {
    const CAPABILITIES: Capabilities = Capabilities::sketch(
        "theta",
        &[Operation::Intersection, Operation::Difference],
        "it keeps only a sample of the ids' hashes",
    );

    fn insert_many(&mut self, ids: &[u64]) {
        let recent = self.recent();
        // The library hashes native-endian bytes; stored sketches must not vary with the machine.
        ids.iter().for_each(|id| recent.update(id.to_le()));
    }

    fn count(&self) -> Estimate {
        let snapshot = self.snapshot();
        sample::estimate(snapshot.num_retained(), snapshot.theta())
    }

    fn union_with(&mut self, other: &Self) -> Result<()> {
        let lg_k = self.lg_k;
        self.combine(other, |a, b| union(lg_k, [a.as_view(), b.as_view()]))
    }

    fn bytes(&self) -> usize {
        self.settled.estimated_size() + self.recent.as_ref().map_or(0, |r| r.estimated_size())
    }

    fn encode(&self) -> Vec<u8> {
        encoding::encode(self)
    }

    fn decode(bytes: &[u8]) -> Result<Self> {
        encoding::decode(bytes)
    }

    fn compact(&mut self) {
        // A copy has no spare capacity.
        self.settled = self.snapshot().as_ref().clone();
        self.recent = None;
    }

    fn overlap(&self, other: &Self) -> Result<Estimate> {
        Sample::of(self).overlap(&Sample::of(other))
    }

    fn overlaps(rows: &[Row<&Self>], columns: &[&Self]) -> Result<Matrix> {
        Matrix::pairwise(rows, columns, Sample::of, Sample::overlap)
    }

    fn intersect_with(&mut self, other: &Self) -> Result<()> {
        self.combine(other, |a, b| {
            let mut intersection = ThetaIntersection::new();
            intersection.update(a).and_then(|()| intersection.update(b)).expect(CHECKED);
            intersection.to_sketch(true).expect("it was given two sketches")
        })
    }

    fn difference_with(&mut self, other: &Self) -> Result<()> {
        self.combine(other, |a, b| ThetaANotB::new().compute(a, b, true).expect(CHECKED))
    }
}
