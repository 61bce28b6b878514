//! Kernels on registers: a power of two of them, at least 128, each the highest rank it has seen.

use cohortkit_core::{Estimate, hash_id};
use fearless_simd::{Level, Simd, dispatch, f32x16, prelude::*, u8x64, u32x16};

use crate::packed::Packed;

/// One more than the zeros that follow a hash's first `precision` bits.
#[inline(always)]
pub fn rank(hash: u64, precision: u32) -> u8 {
    (hash << precision | 1 << (precision - 1)).leading_zeros() as u8 + 1
}

#[inline]
pub fn insert_packed(packed: &mut Packed, id: u64) {
    let hash = hash_id(id);
    let precision = packed.len().trailing_zeros();
    packed.raise_one((hash >> (64 - precision)) as usize, rank(hash, precision));
}

#[inline(always)]
fn insert(registers: &mut [u8], id: u64) {
    let (hash, precision) = (hash_id(id), registers.len().trailing_zeros());
    let register = &mut registers[(hash >> (64 - precision)) as usize];
    *register = rank(hash, precision).max(*register);
}

pub fn insert_many(level: Level, registers: &mut [u8], ids: &[u64]) {
    const BATCH: usize = 64;
    let precision = registers.len().trailing_zeros();
    let (batches, rest) = ids.as_chunks::<BATCH>();
    dispatch!(level, _ => {
        // Hashing apart from the scattered stores lets it vectorise.
        let (mut indexes, mut ranks) = ([0; BATCH], [0; BATCH]);
        for ids in batches {
            for i in 0..BATCH {
                let hash = hash_id(ids[i]);
                (indexes[i], ranks[i]) = ((hash >> (64 - precision)) as u32, rank(hash, precision));
            }
            for i in 0..BATCH {
                let register = &mut registers[indexes[i] as usize];
                *register = ranks[i].max(*register);
            }
        }
        rest.iter().for_each(|&id| insert(registers, id));
    });
}

#[inline(always)]
pub fn load<S: Simd>(simd: S, registers: &[u8; 64]) -> u8x64<S> {
    u8x64::load_array_ref(simd, registers)
}

/// The count of a sketch, by the improved estimator of Ertl (arXiv:1702.01284,
/// section 3), which needs no bias tables. Its correction for saturated registers is left out:
/// that matters only near 2^64 members.
pub fn count(level: Level, registers: &[u8]) -> Estimate {
    let m = registers.len() as f64;
    let (powers, zeros) = dispatch!(level, simd => sum_powers(simd, registers));
    let denominator = m * sigma(zeros / m) + powers - zeros;
    let count = m * m / (2.0 * std::f64::consts::LN_2 * (1.0 + 1.079 / m) * denominator);
    // While many registers are zero, the error is that of linear counting.
    let load = count / m;
    let variance = (m * (load.exp_m1() - load)).min(1.079 * count * count / m);
    Estimate::normal(count, variance.sqrt())
}

/// The sum of 2^-register, and how many are zero.
#[inline(always)]
fn sum_powers<S: Simd>(simd: S, registers: &[u8]) -> (f64, f64) {
    const EXPONENT: u32 = 0xff << 23;
    let (mut powers, mut zeros) = (0.0, 0);
    // Short runs keep the byte counters from wrapping and the `f32` sums precise.
    for run in registers.chunks(64 * 128) {
        let (mut sums, mut run_zeros) = ([f32x16::splat(simd, 0.0); 4], u8x64::splat(simd, 0));
        for line in run.as_chunks().0 {
            let registers = load(simd, line);
            run_zeros -= registers.simd_eq(0).to_vector().cast_unsigned();
            // A float whose exponent field is 127 - r, and nothing else, is 2^-r.
            let exponents: u32x16<S> = (registers ^ 127).bitcast();
            sums[0] += ((exponents << 23) & EXPONENT).bitcast::<f32x16<S>>();
            sums[1] += ((exponents << 15) & EXPONENT).bitcast::<f32x16<S>>();
            sums[2] += ((exponents << 7) & EXPONENT).bitcast::<f32x16<S>>();
            sums[3] += ((exponents >> 1) & EXPONENT).bitcast::<f32x16<S>>();
        }
        let sum = (sums[0] + sums[1]) + (sums[2] + sums[3]);
        powers += sum.iter().copied().map(f64::from).sum::<f64>();
        zeros += run_zeros.iter().copied().map(u32::from).sum::<u32>();
    }
    (powers, zeros.into())
}

/// Ertl's σ: what the share `x` of zero registers stands for.
fn sigma(mut x: f64) -> f64 {
    if x == 1.0 {
        return f64::INFINITY;
    }
    let (mut sum, mut weight) = (x, 1.0);
    while x > f64::EPSILON {
        x *= x;
        sum += x * weight;
        weight *= 2.0;
    }
    sum
}

#[cfg(test)]
mod tests {
    use cohortkit_testkit::{random, simd_levels};

    use super::*;

    #[test]
    fn kernels_match_naive_loops_at_every_simd_level() {
        for (precision, members) in [(7, 100), (14, 3_001), (16, 500_000)] {
            let ids: Vec<u64> = random(members).take(members as usize).collect();
            let mut naive = vec![0_u8; 1 << precision];
            for hash in ids.iter().copied().map(hash_id) {
                let zeros =
                    (0..64 - precision).rev().take_while(|bit| hash >> bit & 1 == 0).count();
                let register = &mut naive[(hash >> (64 - precision)) as usize];
                *register = (*register).max(zeros as u8 + 1);
            }
            let powers: f64 = naive.iter().map(|&rank| 0.5_f64.powi(rank.into())).sum();
            let zeros = naive.iter().filter(|&&rank| rank == 0).count() as f64;

            for level in simd_levels() {
                let mut registers = vec![0; 1 << precision];
                insert_many(level, &mut registers, &ids);
                assert_eq!(registers, naive, "{level:?}");
                let sums = dispatch!(level, simd => sum_powers(simd, &registers));
                assert!((sums.0 / powers - 1.0).abs() < 1e-6 && sums.1 == zeros, "{level:?}");
            }
        }
    }
}
