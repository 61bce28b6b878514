use cohortkit_core::{Capabilities, Cohort, Estimate, Matrix, Result, Row};
use fearless_simd::Level;

use crate::{
    Hll, State, dense, encoding,
    overlap::{self, Operand},
    packed::Packed,
    sparse,
};

impl Cohort for Hll {
    const CAPABILITIES: Capabilities =
        Capabilities::sketch("hll", &[], "it keeps a summary of the ids' hashes, not the ids");

    fn insert_many(&mut self, mut ids: &[u64]) {
        let limit = self.token_limit();
        while !ids.is_empty() {
            match &mut self.state {
                State::Dense(packed) => return insert_dense(packed, ids),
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
            State::Sparse(tokens) => sparse::count(tokens.len()),
            State::Dense(_) => dense::count(Level::new(), &self.registers()),
        }
    }

    fn union_with(&mut self, other: &Self) -> Result<()> {
        self.check_alike(other)?;
        self.keys = self.keys.merged(self.is_empty(), other.keys, other.is_empty());
        if let (State::Sparse(mine), State::Sparse(theirs)) = (&mut self.state, &other.state) {
            mine.merge(&theirs.0);
            self.densify_if_large();
        } else {
            self.state = State::Dense(Packed::new(Level::new(), &self.union_registers(other)));
        }
        Ok(())
    }

    fn bytes(&self) -> usize {
        match &self.state {
            State::Sparse(tokens) => tokens.0.capacity() * size_of::<u32>(),
            State::Dense(packed) => packed.bytes(),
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
        if let (State::Sparse(a), State::Sparse(b)) = (&self.state, &other.state) {
            let tokens = a.len() + b.len() - a.common(b);
            if tokens <= self.token_limit() {
                return Ok(sparse::count(tokens));
            }
        }
        Ok(dense::count(Level::new(), &self.union_registers(other)))
    }

    fn overlap(&self, other: &Self) -> Result<Estimate> {
        Operand::new(self).overlap(&Operand::new(other))
    }

    fn overlaps(rows: &[Row<&Self>], columns: &[&Self]) -> Result<Matrix> {
        overlap::matrix(rows, columns)
    }
}

fn insert_dense(packed: &mut Packed, ids: &[u64]) {
    // Bytes take an id with no branch, but only a large batch repays unpacking them.
    if ids.len() < packed.len() / 16 {
        return ids.iter().for_each(|&id| dense::insert_packed(packed, id));
    }
    let level = Level::new();
    let mut registers = packed.unpack(level);
    dense::insert_many(level, &mut registers, ids);
    *packed = Packed::new(level, &registers);
}
