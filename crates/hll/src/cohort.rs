use std::cell::OnceCell;

use cohortkit_core::{Capabilities, Cohort, Estimate, Matrix, Result, Row};
use fearless_simd::Level;

use crate::{
    Hll, State, dense, encoding,
    joint::{self, Histogram, Side},
};

impl Cohort for Hll {
    const CAPABILITIES: Capabilities =
        Capabilities::sketch("hll", &[], "it keeps a summary of the ids' hashes, not the ids");

    fn insert_many(&mut self, mut ids: &[u64]) {
        let limit = self.token_limit();
        while !ids.is_empty() {
            match &mut self.state {
                State::Dense(registers) => return dense::insert_many(Level::new(), registers, ids),
                State::Sparse(tokens) => {
                    let batch;
                    (batch, ids) = ids.split_at(ids.len().min(limit + limit / 8));
                    tokens.insert_many(batch);
                }
            }
            self.densify_if_large();
        }
    }

    fn count(&self) -> Estimate {
        match &self.state {
            State::Sparse(tokens) => tokens.count(),
            State::Dense(registers) => dense::union_count(Level::new(), registers, registers),
        }
    }

    fn union_with(&mut self, other: &Self) -> Result<()> {
        self.check_alike(other)?;
        match (&mut self.state, &other.state) {
            (State::Dense(mine), State::Dense(theirs)) => dense::merge(Level::new(), mine, theirs),
            (State::Dense(mine), State::Sparse(theirs)) => theirs.raise(mine),
            (State::Sparse(mine), State::Sparse(theirs)) => mine.merge(&theirs.0),
            (State::Sparse(mine), State::Dense(theirs)) => {
                let mut registers = theirs.clone();
                mine.raise(&mut registers);
                self.state = State::Dense(registers);
            }
        }
        self.densify_if_large();
        Ok(())
    }

    fn bytes(&self) -> usize {
        match &self.state {
            State::Sparse(tokens) => tokens.0.capacity() * size_of::<u32>(),
            State::Dense(registers) => registers.capacity(),
        }
    }

    fn encode(&self) -> Vec<u8> {
        encoding::encode(self)
    }

    fn decode(bytes: &[u8]) -> Result<Self> {
        encoding::decode(bytes)
    }

    fn compact(&mut self) {
        if let State::Sparse(tokens) = &mut self.state {
            tokens.0.shrink_to_fit();
        }
    }

    fn union_count(&self, other: &Self) -> Result<Estimate> {
        self.check_alike(other)?;
        if let (State::Dense(a), State::Dense(b)) = (&self.state, &other.state) {
            return Ok(dense::union_count(Level::new(), a, b));
        }
        let mut union = self.clone();
        union.union_with(other)?;
        Ok(union.count())
    }

    fn overlap(&self, other: &Self) -> Result<Estimate> {
        Operand::new(self).overlap(&Operand::new(other))
    }

    fn overlaps(rows: &[Row<&Self>], columns: &[&Self]) -> Result<Matrix> {
        Matrix::pairwise(rows, columns, Operand::new, Operand::overlap)
    }
}

/// A sketch, with what every overlap of it needs.
struct Operand<'a> {
    sketch: &'a Hll,
    count: Estimate,
    histogram: OnceCell<Histogram>,
}

impl<'a> Operand<'a> {
    fn new(sketch: &'a Hll) -> Self {
        Self { sketch, count: sketch.count(), histogram: OnceCell::new() }
    }

    /// A sparse sketch's registers are made anew each time: keeping them for every row of a matrix
    /// would take many times the memory of the sketches.
    fn side(&self) -> Side<'_> {
        let registers = self.sketch.registers();
        let histogram = self.histogram.get_or_init(|| joint::histogram(&registers));
        Side { registers, histogram, count: self.count.value }
    }

    fn overlap(&self, other: &Self) -> Result<Estimate> {
        self.sketch.check_alike(other.sketch)?;
        let overlap = match (&self.sketch.state, &other.sketch.state) {
            _ if self.count.high == 0.0 || other.count.high == 0.0 => Estimate::exact(0),
            (State::Sparse(a), State::Sparse(b)) => a.overlap(b),
            _ => joint::overlap(Level::new(), self.side(), other.side()),
        };
        Ok(overlap.within(self.count, other.count))
    }
}
