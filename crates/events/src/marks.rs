//! The vector pass that lists the bytes of a text that may matter to a parser.

use fearless_simd::{Level, dispatch, prelude::*, u8x64};

/// Writes the position of every byte that is one of `wanted` to `buffer`, which only ever grows.
pub fn mark<'a, const N: usize>(
    level: Level,
    text: &[u8],
    wanted: [u8; N],
    buffer: &'a mut Vec<u32>,
) -> &'a [u32] {
    let (blocks, rest) = text.as_chunks::<64>();
    let mut last = [0; 64];
    last[..rest.len()].copy_from_slice(rest);
    let mut count = 0;
    dispatch!(level, simd => for index in 0..=blocks.len() {
        let block = u8x64::load_array_ref(simd, blocks.get(index).unwrap_or(&last));
        let mut hits = block.simd_eq(wanted[0]);
        for &byte in &wanted[1..] {
            hits |= block.simd_eq(byte);
        }
        let mut hits = hits.to_bitmask();
        if buffer.len() < count + 64 {
            buffer.resize(count * 2 + 64, 0);
        }
        // Eight at a time, spare ones included, spares a branch for each.
        let slots = buffer[count..][..64].as_chunks_mut::<8>().0;
        count += hits.count_ones() as usize;
        for slots in slots {
            for slot in slots {
                *slot = index as u32 * 64 + hits.trailing_zeros();
                hits &= hits.wrapping_sub(1);
            }
            if hits == 0 {
                break;
            }
        }
    });
    &buffer[..count]
}

#[cfg(test)]
mod tests {
    use cohortkit_testkit::{random, simd_levels};

    use super::*;

    #[test]
    fn marks_match_a_naive_loop_at_every_simd_level() {
        for (length, alphabet) in [(0, 1), (63, 2), (64, 1), (1000, 4), (5000, 200)] {
            let text: Vec<u8> =
                random(length).take(length as usize).map(|n| (n % alphabet) as u8 + 1).collect();
            let naive =
                Vec::from_iter((0..length as u32).filter(|&at| matches!(text[at as usize], 1 | 3)));
            for level in simd_levels() {
                assert_eq!(mark(level, &text, [1, 3], &mut Vec::new()), naive, "{level:?}");
            }
        }
    }
}
