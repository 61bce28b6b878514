use cohortkit_core::{Capabilities, Cohort, Estimate, Matrix, Result, Row};
use datasketches::hll::{Coupon, HllSketch, HllType, HllUnion};
use foldhash::quality::FixedState;
use hyperloglogplus::{HyperLogLog, HyperLogLogPlus};

const PRECISION: u8 = 14;

/// `hyperloglogplus` takes any hash, so it gets one of the fastest.
pub type PlusPlus = HyperLogLogPlus<u64, FixedState>;

/// A HyperLogLog with 2^14 registers, through its fastest calls.
pub trait Counter: Clone + Send + Sync + 'static {
    /// The library.
    const NAME: &'static str;
    /// An empty sketch.
    fn empty() -> Self;
    /// Adds ids.
    fn add_all(&mut self, ids: &[u64]);
    /// The union of two.
    fn merged(&self, other: &Self) -> Self;
    /// Its estimate.
    fn size(&self) -> f64;
    /// The estimate of a union.
    fn in_either(&self, other: &Self) -> f64;

    /// A sketch of these ids.
    fn of(ids: &[u64]) -> Self {
        let mut sketch = Self::empty();
        sketch.add_all(ids);
        sketch
    }
}

impl Counter for PlusPlus {
    const NAME: &'static str = "hyperloglogplus";
    fn empty() -> Self {
        Self::new(PRECISION, FixedState::default()).expect("the precision is valid")
    }
    fn add_all(&mut self, ids: &[u64]) {
        ids.iter().for_each(|id| self.insert(id));
    }
    fn merged(&self, other: &Self) -> Self {
        let mut union = self.clone();
        union.merge(other).expect("the precisions are equal");
        union
    }
    fn size(&self) -> f64 {
        self.clone().count()
    }
    fn in_either(&self, other: &Self) -> f64 {
        self.merged(other).count()
    }
}

impl Counter for HllSketch {
    const NAME: &'static str = "datasketches";
    fn empty() -> Self {
        Self::new(PRECISION, HllType::Hll8).expect("the precision is valid")
    }
    fn add_all(&mut self, ids: &[u64]) {
        for ids in ids.chunks(64) {
            let mut coupons = [Coupon::from_value(0); 64];
            coupons.iter_mut().zip(ids).for_each(|(coupon, id)| *coupon = Coupon::from_value(id));
            self.update_with_coupons(coupons[..ids.len()].iter().copied());
        }
    }
    fn merged(&self, other: &Self) -> Self {
        union(self, other).to_sketch(HllType::Hll8)
    }
    // The same estimator as a union's, so that their errors cancel in inclusion-exclusion.
    fn size(&self) -> f64 {
        self.composite_estimate()
    }
    fn in_either(&self, other: &Self) -> f64 {
        union(self, other).composite_estimate()
    }
}

/// DataSketches' smallest form, with four bits for each register.
#[derive(Clone)]
pub struct Hll4(HllSketch);

impl Counter for Hll4 {
    const NAME: &'static str = "datasketches-hll4";
    fn empty() -> Self {
        Self(HllSketch::new(PRECISION, HllType::Hll4).expect("the precision is valid"))
    }
    fn add_all(&mut self, ids: &[u64]) {
        self.0.add_all(ids);
    }
    fn merged(&self, other: &Self) -> Self {
        Self(union(&self.0, &other.0).to_sketch(HllType::Hll4))
    }
    fn size(&self) -> f64 {
        self.0.size()
    }
    fn in_either(&self, other: &Self) -> f64 {
        self.0.in_either(&other.0)
    }
}

fn union(a: &HllSketch, b: &HllSketch) -> HllUnion {
    let mut union = HllUnion::new(PRECISION).expect("the precision is valid");
    union.update(a);
    union.update(b);
    union
}

impl Counter for cohortkit_hll::Hll {
    const NAME: &'static str = "cohortkit";
    fn empty() -> Self {
        Self::default()
    }
    fn add_all(&mut self, ids: &[u64]) {
        self.insert_many(ids);
    }
    fn merged(&self, other: &Self) -> Self {
        let mut union = self.clone();
        union.union_with(other).expect("the precisions are equal");
        union
    }
    fn size(&self) -> f64 {
        self.count().value
    }
    fn in_either(&self, other: &Self) -> f64 {
        self.union_count(other).expect("the precisions are equal").value
    }
}

#[derive(Clone)]
pub struct Peer<S>(S);

impl<S: Counter> Default for Peer<S> {
    fn default() -> Self {
        Self(S::empty())
    }
}

/// With the textbook standard error.
fn estimate(count: f64) -> Estimate {
    Estimate::normal(count, count * 1.04 / f64::from(1 << PRECISION).sqrt())
}

impl<S: Counter> Cohort for Peer<S> {
    const CAPABILITIES: Capabilities = Capabilities::sketch(S::NAME, &[], "it is a HyperLogLog");

    fn insert_many(&mut self, ids: &[u64]) {
        self.0.add_all(ids);
    }
    fn count(&self) -> Estimate {
        estimate(self.0.size())
    }
    fn union_count(&self, other: &Self) -> Result<Estimate> {
        Ok(estimate(self.0.in_either(&other.0)))
    }
    fn overlaps(rows: &[Row<&Self>], columns: &[&Self]) -> Result<Matrix> {
        Matrix::by_inclusion_exclusion(rows, columns)
    }
    fn union_with(&mut self, other: &Self) -> Result<()> {
        self.0 = self.0.merged(&other.0);
        Ok(())
    }
    fn decode(_: &[u8]) -> Result<Self> {
        super::not_stored()
    }
    fn encode(&self) -> Vec<u8> {
        Vec::new()
    }
    fn bytes(&self) -> usize {
        0
    }
}
