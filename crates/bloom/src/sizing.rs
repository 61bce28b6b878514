//! How large a stage must be to meet its share of the error rate when full.

use cohortkit_core::{Error, Result};

use crate::pattern::LANES;

/// The most bytes in a stage: 1 TiB.
const MAX_BLOCKS: u64 = 1 << 34;

/// The size of a filter that has not grown, and what to expect of it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Dimensions {
    /// Its memory.
    pub bytes: u64,
    /// The bits that each id sets.
    pub bits_per_id: u8,
    /// The share of new ids that it calls old on the way from empty to full.
    pub rate_while_filling: f64,
    /// The share of new ids that it calls old once it holds its capacity.
    pub rate_when_full: f64,
}

/// A stage's dimensions.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Plan {
    /// How often the filter had grown before this stage.
    pub tier: u8,
    /// The new ids that it takes.
    pub capacity: u64,
    /// The bits that an id sets.
    pub k: u8,
    pub blocks: u64,
}

impl Plan {
    pub fn new(capacity: u64, error_rate: f64, tier: u8) -> Result<Self> {
        check(capacity, error_rate)?;
        // The shares add up to 0.8 + 0.16, which leaves a margin for chance.
        let share = if tier == 0 { 0.8 } else { 0.04 * 0.75_f64.powi(i32::from(tier) - 1) };
        let rate = error_rate * share;
        // Blocks shift the best `k` a little below the textbook's.
        let textbook = (-rate.log2()).ceil().min(LANES as f64) as u8;
        let (k, load) = (textbook.saturating_sub(2).max(1)..=textbook)
            .map(|k| (k, Model::new(k).load_at(rate)))
            .fold((1, 0.0), |best, next| if next.1 > best.1 { next } else { best });
        let capacity = capacity.saturating_mul(2_u64.saturating_pow(tier.into()));
        // A false positive takes up no capacity, though the stage then holds that id too.
        let blocks = (capacity as f64 * (1.0 + rate) / load).ceil() as u64;
        Self { tier, capacity, k, blocks }.checked()
    }

    pub fn dimensions(self) -> Dimensions {
        const STEPS: u32 = 64;
        let (model, load) = (Model::new(self.k), self.capacity as f64 / self.blocks as f64);
        let rates =
            (0..STEPS).map(|step| model.rate_at(load * (f64::from(step) + 0.5) / f64::from(STEPS)));
        let rate_while_filling = rates.sum::<f64>() / f64::from(STEPS);
        Dimensions {
            bytes: self.blocks * 64,
            bits_per_id: self.k,
            rate_while_filling,
            rate_when_full: model.rate_at(load),
        }
    }

    pub fn checked(self) -> Result<Self> {
        if !(1..=MAX_BLOCKS).contains(&self.blocks) || !(1..=LANES).contains(&self.k.into()) {
            let cause = format!("a Bloom filter for {} ids would pass 1 TiB", self.capacity);
            return Err(Error::TooLarge(cause));
        }
        Ok(self)
    }
}

pub fn check(capacity: u64, error_rate: f64) -> Result<()> {
    if capacity == 0 {
        return Err(Error::Invalid("a Bloom filter's capacity is at least 1".into()));
    }
    if !(1e-6..=0.5).contains(&error_rate) {
        let cause =
            format!("a Bloom filter's error rate is from 0.000001 to 0.5, not {error_rate}");
        return Err(Error::Invalid(cause));
    }
    Ok(())
}

/// The false-positive rate of blocks whose ids are Poisson distributed. The textbook formula
/// assumes that all blocks are equally full, and so promises too much.
pub struct Model {
    /// For each `m` up to `k`: the signed ways to choose `m` of a query's bits, and the chance
    /// that an id sets at least one of them.
    terms: Vec<(f64, f64)>,
}

impl Model {
    pub fn new(k: u8) -> Self {
        let k = usize::from(k);
        let term = |m: usize| {
            let shared = |j: usize| choose(m, j) * choose(LANES - m, k - j) / choose(LANES, k);
            let hit = (1..=m).map(|j| shared(j) * (1.0 - (31.0_f64 / 32.0).powi(j as i32))).sum();
            (choose(k, m) * if m.is_multiple_of(2) { 1.0 } else { -1.0 }, hit)
        };
        Self { terms: (1..=k).map(term).collect() }
    }

    /// The rate with `load` ids in the mean block, by inclusion-exclusion over the unset bits.
    pub fn rate_at(&self, load: f64) -> f64 {
        self.terms.iter().map(|(ways, hit)| ways * (-load * hit).exp_m1()).sum::<f64>().max(0.0)
    }

    /// The highest load that meets a rate.
    fn load_at(&self, rate: f64) -> f64 {
        let (mut low, mut high) = (0.0, 512.0);
        for _ in 0..20 {
            let middle = (low + high) / 2.0;
            *(if self.rate_at(middle) <= rate { &mut low } else { &mut high }) = middle;
        }
        low
    }
}

fn choose(n: usize, k: usize) -> f64 {
    (0..k).map(|i| n.saturating_sub(i) as f64 / (i + 1) as f64).product::<f64>().round()
}
