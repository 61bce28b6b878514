#![doc = include_str!("../README.md")]
#![warn(missing_debug_implementations)]

mod cohort;
mod dense;
mod encoding;
mod joint;
mod overlap;
mod packed;
mod planes;
mod sparse;

pub use cohortkit_core::{Cohort, Error, Estimate, Id, Matrix, Result, Row, SketchKey};
use cohortkit_core::{KeyRule, insert_all};
use fearless_simd::Level;
use packed::Packed;
use sparse::Tokens;

/// A HyperLogLog sketch. [`Cohort`] has its count, unions, overlaps and encoding.
///
/// Sketches of the same keys are equal, whatever their order and however they were merged.
///
/// ```
/// use cohortkit_hll::{Cohort, Hll};
///
/// let mut visitors: Hll = ["ada", "grace"].into_iter().collect();
/// visitors.extend(0..100_000);
/// assert!(visitors.count().contains(100_002));
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct Hll {
    precision: u8,
    keys: KeyRule,
    state: State,
}

/// Which form a sketch has depends only on its members, never on their order.
#[derive(Clone, PartialEq, Eq)]
enum State {
    /// While there is at most one token for every four registers.
    Sparse(Tokens),
    Dense(Packed),
}

impl Hll {
    /// The precision of [`Hll::default`].
    pub const DEFAULT_PRECISION: u8 = 14;

    /// An empty sketch with `2^precision` registers, for a precision from 7 to 20.
    ///
    /// ```
    /// // A standard error of 1.6%, in 2 KiB.
    /// assert_eq!(cohortkit_hll::Hll::new(12)?.precision(), 12);
    /// # Ok::<(), cohortkit_hll::Error>(())
    /// ```
    pub fn new(precision: u8) -> Result<Self> {
        if !(7..=20).contains(&precision) {
            let cause = format!("a HyperLogLog's precision is from 7 to 20, not {precision}");
            return Err(Error::Invalid(cause));
        }
        Ok(Self { precision, ..Self::default() })
    }

    /// A sketch with these registers, each the highest rank that it has seen. Registers from another
    /// hash, such as Redis's, combine only with others from that hash.
    pub fn from_registers(registers: Vec<u8>) -> Result<Self> {
        let empty = Self::new(registers.len().trailing_zeros() as u8)?;
        let highest = registers.iter().copied().max().unwrap_or(0);
        if !registers.len().is_power_of_two() || highest > 65 - empty.precision {
            return Err(Error::Invalid("a register is out of range".into()));
        }
        if highest == 0 {
            return Ok(empty);
        }
        Ok(Self { state: State::Dense(Packed::new(Level::new(), &registers)), ..empty })
    }

    /// The base-2 logarithm of its number of registers.
    pub fn precision(&self) -> u8 {
        self.precision
    }

    /// Whether it has been given no key.
    pub fn is_empty(&self) -> bool {
        matches!(&self.state, State::Sparse(tokens) if tokens.0.is_empty())
    }

    /// Adds a key. `extend` is faster for many.
    #[inline]
    pub fn insert(&mut self, key: impl SketchKey) {
        let id = self.keys.fingerprint(&key);
        match &mut self.state {
            State::Dense(packed) => dense::insert_packed(packed, id),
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

    /// A byte for each register.
    fn registers(&self) -> Vec<u8> {
        let mut registers = vec![0; 1 << self.precision];
        self.raise(&mut registers);
        registers
    }

    /// The same for its union with a sketch of the same precision.
    fn union_registers(&self, other: &Self) -> Vec<u8> {
        let mut registers = self.registers();
        other.raise(&mut registers);
        registers
    }

    fn raise(&self, registers: &mut [u8]) {
        match &self.state {
            State::Sparse(tokens) => tokens.raise(registers),
            State::Dense(packed) => packed.raise(Level::new(), registers),
        }
    }

    fn densify_if_large(&mut self) {
        if matches!(&self.state, State::Sparse(tokens) if tokens.len() > self.token_limit()) {
            self.state = State::Dense(Packed::new(Level::new(), &self.registers()));
        }
    }

    fn check_alike(&self, other: &Self) -> Result<()> {
        Error::unless_equal("precision", self.precision, other.precision)
    }
}

impl Default for Hll {
    fn default() -> Self {
        let state = State::Sparse(Tokens::default());
        Self { precision: Self::DEFAULT_PRECISION, keys: KeyRule::default(), state }
    }
}

impl<K: SketchKey> Extend<K> for Hll {
    fn extend<I: IntoIterator<Item = K>>(&mut self, keys: I) {
        let rule = self.keys;
        insert_all(self, keys.into_iter().map(|key| rule.fingerprint(&key)));
    }
}

/// Collects keys into a sketch of the default precision.
impl<K: SketchKey> FromIterator<K> for Hll {
    fn from_iter<I: IntoIterator<Item = K>>(keys: I) -> Self {
        let mut sketch = Self::default();
        sketch.extend(keys);
        sketch
    }
}

impl std::fmt::Debug for Hll {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Hll(precision {}, {})", self.precision, self.count())
    }
}
