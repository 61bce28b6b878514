#![doc = include_str!("../README.md")]

mod cohort;
mod dense;
mod encoding;
mod joint;
mod sparse;

use std::borrow::Cow;

pub use cohortkit_core::{Cohort, Error, Estimate, Id, Result};
use sparse::Tokens;

/// A HyperLogLog sketch. [`Cohort`] has the batch and set operations.
#[derive(Clone)]
pub struct Hll {
    precision: u8,
    state: State,
}

/// Which form a sketch has depends only on its members, never on their order.
#[derive(Clone)]
enum State {
    /// While the tokens take no more bytes than the registers would.
    Sparse(Tokens),
    /// A byte for each register.
    Dense(Vec<u8>),
}

impl Hll {
    /// The precision of [`Hll::default`].
    pub const DEFAULT_PRECISION: u8 = 14;

    /// An empty sketch with `2^precision` registers, for a precision from 7 to 20.
    pub fn new(precision: u8) -> Result<Self> {
        if !(7..=20).contains(&precision) {
            let cause = format!("a HyperLogLog's precision is from 7 to 20, not {precision}");
            return Err(Error::Invalid(cause));
        }
        Ok(Self { precision, state: State::Sparse(Tokens::default()) })
    }

    /// A sketch with these registers, each the highest rank that it has seen. Registers from another
    /// hash, such as Redis's, combine only with others from that hash.
    pub fn from_registers(registers: Vec<u8>) -> Result<Self> {
        let empty = Self::new(registers.len().trailing_zeros() as u8)?;
        let highest = registers.iter().copied().max().unwrap_or(0);
        if !registers.len().is_power_of_two() || highest > 65 - empty.precision {
            return Err(Error::Invalid("a register is out of range".into()));
        }
        Ok(if highest == 0 { empty } else { Self { state: State::Dense(registers), ..empty } })
    }

    /// The base-2 logarithm of its number of registers.
    pub fn precision(&self) -> u8 {
        self.precision
    }

    /// Adds an integer or text id. [`Cohort::insert_many`] is faster for many.
    #[inline]
    pub fn insert<'a>(&mut self, id: impl Into<Id<'a>>) {
        let id = id.into().fingerprint();
        match &mut self.state {
            State::Dense(registers) => dense::insert(registers, id),
            State::Sparse(_) => self.insert_many(&[id]),
        }
    }

    /// The standard error to expect of a retention rate, `overlap / cohort`, in sets of these sizes
    /// once they use registers. While both sets are small they do not, and are all but exact.
    pub fn expected_rate_error(&self, cohort: f64, active: f64, overlap: f64) -> f64 {
        joint::share_error(
            [cohort - overlap, active - overlap, overlap],
            (1 << self.precision).into(),
        )
    }

    fn token_limit(&self) -> usize {
        (1 << self.precision) / size_of::<u32>()
    }

    fn registers(&self) -> Cow<'_, [u8]> {
        match &self.state {
            State::Sparse(tokens) => Cow::Owned(tokens.to_registers(self.precision)),
            State::Dense(registers) => Cow::Borrowed(registers),
        }
    }

    fn densify_if_large(&mut self) {
        if matches!(&self.state, State::Sparse(tokens) if tokens.len() > self.token_limit()) {
            self.state = State::Dense(self.registers().into_owned());
        }
    }

    fn check_alike(&self, other: &Self) -> Result<()> {
        Error::unless_equal("precision", self.precision, other.precision)
    }
}

impl Default for Hll {
    fn default() -> Self {
        Self { precision: Self::DEFAULT_PRECISION, state: State::Sparse(Tokens::default()) }
    }
}

impl std::fmt::Debug for Hll {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Hll(precision {}, {})", self.precision, self.count())
    }
}
