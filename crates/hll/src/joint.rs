//! The overlap of two sketches by joint maximum likelihood (Ertl, arXiv:1702.01284, section 5).
//!
//! Two sets are three disjoint parts: only A, only B, and both. Each pair of registers is evidence
//! about their sizes. Newton's method finds the most likely sizes, and the curvature there gives
//! the interval.

use std::borrow::Cow;

use cohortkit_core::{Estimate, Z_95};
use fearless_simd::{Level, dispatch, prelude::*, u8x64};

use crate::dense::load;

/// More than the highest rank.
const RANKS: usize = 64;

/// How many registers have each rank.
pub type Histogram = [u32; RANKS];

type Vector = [f64; 3];
type Square = [Vector; 3];

const ONLY_A: Vector = [1.0, 0.0, 0.0];
const ONLY_B: Vector = [0.0, 1.0, 0.0];
const ALL_A: Vector = [1.0, 0.0, 1.0];
const ALL_B: Vector = [0.0, 1.0, 1.0];

pub fn histogram(registers: &[u8]) -> Histogram {
    let mut counts = [0; RANKS];
    registers.iter().for_each(|&rank| counts[usize::from(rank) % RANKS] += 1);
    counts
}

/// The rank of the lower register of each pair, where A's is lower, B's is, and they are equal.
fn compare(level: Level, a: &[u8], b: &[u8]) -> [Histogram; 3] {
    // Neighbours count in separate tables, so that an increment seldom waits for the last one.
    let mut tables = [[0_u32; 256]; 4];
    dispatch!(level, simd => for (a, b) in a.chunks(1024).zip(b.chunks(1024)) {
        let mut cases = [[0; 64]; 16];
        for ((a, b), case) in a.as_chunks().0.iter().zip(b.as_chunks().0).zip(&mut cases) {
            let (a, b): (u8x64<_>, _) = (load(simd, a), load(simd, b));
            a.simd_lt(b).select(a, b.simd_lt(a).select(b + 64, a + 128)).store_array(case);
        }
        for cases in cases.as_flattened()[..a.len()].as_chunks::<4>().0 {
            for (table, &case) in tables.iter_mut().zip(cases) {
                table[usize::from(case)] += 1;
            }
        }
    });
    let total = |case: usize| tables.iter().map(|table| table[case]).sum();
    std::array::from_fn(|order| std::array::from_fn(|rank| total(order * RANKS + rank)))
}

/// One sketch's side of an overlap.
pub struct Side<'a> {
    pub registers: Cow<'a, [u8]>,
    pub histogram: &'a Histogram,
    pub count: f64,
}

pub fn overlap(level: Level, a: Side, b: Side) -> Estimate {
    let m = a.registers.len() as f64;
    let likelihood = Likelihood::new(compare(level, &a.registers, &b.registers), &a, &b);
    let both = a.count.min(b.count) / 2.0;
    let (rates, variance) =
        likelihood.maximise([a.count - both, b.count - both, both].map(|n| n / m));
    let overlap = rates[2] * m;
    // The model draws each part's size from a Poisson distribution, but the sets are given.
    let variance = (variance * m * m - overlap).max(0.0);
    // A far smaller set shows in only a few registers, and curvature then overstates the evidence.
    // As in the Agresti-Coull interval, allow for the members that one more register stands for.
    let deviation = variance.sqrt().hypot(1.4 * a.count.max(b.count) / m);
    Estimate::new(overlap, overlap - Z_95 * deviation, overlap + Z_95 * deviation)
}

/// The standard error of the overlap as a share of A, for parts of these sizes in `m` registers:
/// the Cramér-Rao bound, which the estimator attains.
pub fn share_error(parts: Vector, m: f64) -> f64 {
    let rates = parts.map(|members| members.max(1.0) / m);
    let [a, _, x] = rates;
    let expected = |k: usize| {
        let weight = 0.5_f64.powi(k as i32);
        let [none_a, none_b, none_x] = rates.map(|rate| (-rate * weight).exp());
        let [a, b, x] = rates.map(|rate| -(-rate * weight).exp_m1());
        // No part has a higher rank; and for "higher", only that side has this one.
        let none_higher = none_a * none_b * none_x;
        let chances = [
            none_a * none_x * (a + x - a * x) * b,
            none_b * none_x * (b + x - b * x) * a,
            none_higher * a * none_b * none_x,
            none_higher * b * none_a * none_x,
            none_higher * (a * b + x - a * b * x),
        ];
        (weight, chances.map(|chance| chance * m))
    };
    let (_, curvature) = Likelihood { ranks: (1..RANKS).map(expected).collect(), slope: [0.0; 3] }
        .derivatives(rates);
    let slope = [-x, 0.0, a].map(|slope| slope / (a + x).powi(2));
    let variance: f64 =
        solve(curvature, slope).iter().zip(slope).map(|(solved, slope)| solved * slope).sum();
    (variance - a * x / (a + x).powi(3) / m).max(0.0).sqrt()
}

/// The log-likelihood of the three parts' rates: their members for each register.
struct Likelihood {
    /// For each rank from 1: A lower, B lower, A higher, B higher, equal.
    ranks: Vec<(f64, [f64; 5])>,
    /// What each rate loses through the higher ranks that were not seen.
    slope: Vector,
}

impl Likelihood {
    fn new([a_lower, b_lower, equal]: [Histogram; 3], a: &Side, b: &Side) -> Self {
        let (mut ranks, mut slope) = (Vec::new(), [0.0; 3]);
        for k in (0..RANKS).filter(|&k| a.histogram[k] + b.histogram[k] > 0) {
            let weight = 1.0 / (1_u64 << k) as f64;
            let lowest = a_lower[k] + b_lower[k] + equal[k];
            for (slope, count) in slope.iter_mut().zip([a.histogram[k], b.histogram[k], lowest]) {
                *slope += weight * f64::from(count);
            }
            let a_higher = a.histogram[k] - a_lower[k] - equal[k];
            let b_higher = b.histogram[k] - b_lower[k] - equal[k];
            if k > 0 {
                ranks.push((
                    weight,
                    [a_lower[k], b_lower[k], a_higher, b_higher, equal[k]].map(f64::from),
                ));
            }
        }
        Self { ranks, slope }
    }

    /// The most likely rates, and the variance of the last.
    fn maximise(&self, mut rates: Vector) -> (Vector, f64) {
        // A rate this small is no member at all.
        const NONE: f64 = 1e-12;
        let mut variance = f64::INFINITY;
        for _ in 0..100 {
            let (gradient, mut curvature) = self.derivatives(rates);
            // Near zero a rate's likelihood is a slope, not a peak. The barrier term keeps steps
            // positive, and the squared slope bounds the interval as a count of no events would.
            let mut barrier = curvature;
            for i in 0..3 {
                barrier[i][i] += gradient[i].abs() / rates[i];
                curvature[i][i] += gradient[i].powi(2);
            }
            let step = solve(barrier, gradient);
            rates = std::array::from_fn(|i| (rates[i] + step[i]).max(rates[i] / 64.0).max(NONE));
            variance = solve(curvature, [0.0, 0.0, 1.0])[2];
            if (0..3).map(|i| (step[i] * gradient[i]).abs()).sum::<f64>() < 1e-6 {
                break;
            }
        }
        (rates.map(|rate| if rate <= NONE { 0.0 } else { rate }), variance)
    }

    /// The gradient, and the negated Hessian.
    fn derivatives(&self, rates: Vector) -> (Vector, Square) {
        let (mut gradient, mut curvature) = (self.slope.map(|slope| -slope), [[0.0; 3]; 3]);
        for &(weight, [a_lower, b_lower, a_higher, b_higher, equal]) in &self.ranks {
            // The chances that each part has a member of this rank, given none higher.
            let [a, b, x] = rates.map(|rate| -(-rate * weight).exp_m1());
            let either = |p: f64, q: f64| p + q - p * q;
            // Each term is count × ln(p), where p = 1 - exp(-g) and g has this direction.
            let mut add = |count: f64, p: f64, direction: Vector| {
                let first = count * weight * (1.0 - p) / p;
                for i in 0..3 {
                    gradient[i] += first * direction[i];
                    for j in 0..3 {
                        curvature[i][j] += first * weight / p * direction[i] * direction[j];
                    }
                }
                first
            };
            add(a_lower, either(a, x), ALL_A);
            add(b_lower, either(b, x), ALL_B);
            add(a_higher, a, ONLY_A);
            add(b_higher, b, ONLY_B);
            // Equal registers have a common member, or one from each side by chance.
            let apart = (1.0 - a * b).max(f64::MIN_POSITIVE);
            let (by_a, by_b) = (b * (1.0 - a) / apart, a * (1.0 - b) / apart);
            let bend = weight * add(equal, either(a * b, x), [by_a, by_b, 1.0]);
            let cross = bend * (1.0 - by_a) * (1.0 - by_b);
            curvature[0][0] += bend * by_a * (1.0 - by_a);
            curvature[1][1] += bend * by_b * (1.0 - by_b);
            curvature[0][1] -= cross;
            curvature[1][0] -= cross;
        }
        (gradient, curvature)
    }
}

/// Solves a symmetric system by elimination. A direction with no curvature gets a tiny one.
fn solve(mut matrix: Square, mut vector: Vector) -> Vector {
    let floors: Vector = std::array::from_fn(|i| matrix[i][i] * 1e-9 + f64::MIN_POSITIVE);
    for pivot in 0..3 {
        matrix[pivot][pivot] = matrix[pivot][pivot].abs().max(floors[pivot]);
        for row in (0..3).filter(|&row| row != pivot) {
            let factor = matrix[row][pivot] / matrix[pivot][pivot];
            matrix[row] = std::array::from_fn(|i| matrix[row][i] - factor * matrix[pivot][i]);
            vector[row] -= factor * vector[pivot];
        }
    }
    std::array::from_fn(|i| vector[i] / matrix[i][i])
}

#[cfg(test)]
mod tests {
    use cohortkit_testkit::{random, simd_levels};

    use super::*;

    #[test]
    fn comparing_registers_matches_a_naive_loop_at_every_simd_level() {
        for length in [128, 4096] {
            let [a, b] = [1, 2]
                .map(|seed| Vec::from_iter(random(seed).take(length).map(|n| (n % 58) as u8)));
            let mut naive = [[0; RANKS]; 3];
            for (a, b) in a.iter().zip(&b) {
                let order = [a < b, b < a, a == b].iter().position(|&holds| holds).unwrap();
                naive[order][usize::from(*a.min(b))] += 1;
            }
            for level in simd_levels() {
                assert_eq!(compare(level, &a, &b), naive, "{level:?}");
            }
        }
    }
}
