//! The overlap of two sketches by joint maximum likelihood (Ertl, arXiv:1702.01284, section 5).
//!
//! Two sets are three disjoint parts: only A, only B, and both. Each pair of registers is evidence
//! about their sizes. Newton's method finds the most likely sizes, and the curvature there gives
//! the interval.

use cohortkit_core::{Estimate, Z_95};
use fearless_simd::Level;

use crate::planes::{Histogram, Planes, RANKS, compare};

type Vector = [f64; 3];
type Square = [Vector; 3];

/// One sketch's side of an overlap.
pub struct Side<'a> {
    pub planes: &'a Planes,
    pub count: f64,
}

pub fn overlap(level: Level, a: Side, b: Side) -> Estimate {
    let m = a.planes.len as f64;
    let likelihood = Likelihood::new(compare(level, a.planes, b.planes), a.planes, b.planes);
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
    /// For consecutive ranks above 0, the rank's weight and its counts: A lower, B lower, A higher, B higher, equal.
    ranks: Vec<(f64, [f64; 5])>,
    /// What each rate loses through the higher ranks that were not seen.
    slope: Vector,
}

impl Likelihood {
    fn new([a_lower, b_lower, equal]: [Histogram; 3], a: &Planes, b: &Planes) -> Self {
        let seen = a.lowest.min(b.lowest)..a.highest.max(b.highest) + 1;
        let mut ranks = Vec::with_capacity(seen.len());
        let mut slope = [0.0; 3];
        for k in seen {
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
        let mut last_curvature = [[0.0; 3]; 3];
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
            last_curvature = curvature;
            if (0..3).map(|i| (step[i] * gradient[i]).abs()).sum::<f64>() < 1e-6 {
                break;
            }
        }
        let variance = solve(last_curvature, [0.0, 0.0, 1.0])[2];
        (rates.map(|rate| if rate <= NONE { 0.0 } else { rate }), variance)
    }

    /// The gradient, and the negated Hessian.
    fn derivatives(&self, rates: Vector) -> (Vector, Square) {
        let mut gradient = self.slope.map(|slope| -slope);
        let mut curvature = [[0.0; 3]; 3];
        // The chances that each part has a member of a rank, given none higher.
        let least_weight = self.ranks.last().map_or(0.0, |rank| rank.0);
        let mut chances = rates.map(|rate| -(-rate * least_weight).exp_m1());
        for &(weight, [a_lower, b_lower, a_higher, b_higher, equal]) in self.ranks.iter().rev() {
            let [a, b, x] = chances;
            let either = |p: f64, q: f64| p + q - p * q;
            // Each term is count × ln(p), where p = 1 - exp(-g). These are its derivatives by g.
            let term = |count: f64, p: f64| {
                let scale = weight / p;
                let first = count * (1.0 - p) * scale;
                (first, first * scale)
            };
            let (all_a, all_a_bend) = term(a_lower, either(a, x));
            let (all_b, all_b_bend) = term(b_lower, either(b, x));
            let (only_a, only_a_bend) = term(a_higher, a);
            let (only_b, only_b_bend) = term(b_higher, b);
            // Equal registers have a common member, or one from each side by chance.
            let (tie, tie_bend) = term(equal, either(a * b, x));
            let per_apart = (1.0 - a * b).max(f64::MIN_POSITIVE).recip();
            let by_a = b * (1.0 - a) * per_apart;
            let by_b = a * (1.0 - b) * per_apart;
            let cross = weight * tie;

            gradient[0] += all_a + only_a + tie * by_a;
            gradient[1] += all_b + only_b + tie * by_b;
            gradient[2] += all_a + all_b + tie;
            curvature[0][0] +=
                all_a_bend + only_a_bend + by_a * (tie_bend * by_a + cross * (1.0 - by_a));
            curvature[1][1] +=
                all_b_bend + only_b_bend + by_b * (tie_bend * by_b + cross * (1.0 - by_b));
            curvature[2][2] += all_a_bend + all_b_bend + tie_bend;
            curvature[0][1] += tie_bend * by_a * by_b - cross * (1.0 - by_a) * (1.0 - by_b);
            curvature[0][2] += all_a_bend + tie_bend * by_a;
            curvature[1][2] += all_b_bend + tie_bend * by_b;
            // The next rank down has twice the weight, which squares the chance of no member.
            chances = chances.map(|chance| chance * (2.0 - chance));
        }
        for (row, column) in [(1, 0), (2, 0), (2, 1)] {
            curvature[row][column] = curvature[column][row];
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
