/// The number of values in both of two strictly ascending lists.
pub fn count_common<T: Ord>(a: &[T], b: &[T]) -> usize {
    let (short, long) = if a.len() <= b.len() { (a, b) } else { (b, a) };
    // Searches overlap in the processor, where each step of a merge waits for the last.
    if short.len() * 8 < long.len() {
        return short.iter().filter(|value| long.binary_search(value).is_ok()).count();
    }
    let (mut i, mut j, mut common) = (0, 0, 0);
    while let (Some(a), Some(b)) = (short.get(i), long.get(j)) {
        common += usize::from(a == b);
        i += usize::from(a <= b);
        j += usize::from(b <= a);
    }
    common
}

/// The values in either of two strictly ascending lists, ascending.
pub fn merge_sorted<T: Ord + Copy + Default>(a: &[T], b: &[T]) -> Vec<T> {
    let mut merged = vec![T::default(); a.len() + b.len()];
    let mut in_a = 0;
    let mut in_b = 0;
    let mut written = 0;
    // The lists interleave unpredictably, so no step branches on which value is lower.
    while let (Some(&from_a), Some(&from_b)) = (a.get(in_a), b.get(in_b)) {
        merged[written] = from_a.min(from_b);
        written += 1;
        in_a += usize::from(from_a <= from_b);
        in_b += usize::from(from_b <= from_a);
    }
    merged.truncate(written);
    merged.extend_from_slice(&a[in_a..]);
    merged.extend_from_slice(&b[in_b..]);
    merged
}

/// Like [`count_common`], for a caller that can compare blocks of values with vector instructions.
/// `common_to_blocks` gives the number of values in both of two blocks.
#[inline(always)]
pub fn count_common_by_blocks<T: Ord, const BLOCK: usize>(
    mut a: &[T],
    mut b: &[T],
    common_to_blocks: impl Fn(&[T; BLOCK], &[T; BLOCK]) -> u32,
) -> usize {
    let mut common = 0;
    // With lists of very unlike lengths, searching the longer is quicker than reading it all.
    if a.len().max(b.len()) / 32 < a.len().min(b.len()) {
        while let Some((of_a, of_b)) = a.first_chunk::<BLOCK>().zip(b.first_chunk::<BLOCK>()) {
            common += common_to_blocks(of_a, of_b) as usize;
            a = &a[BLOCK * usize::from(of_a[BLOCK - 1] <= of_b[BLOCK - 1])..];
            b = &b[BLOCK * usize::from(of_b[BLOCK - 1] <= of_a[BLOCK - 1])..];
        }
    }
    common + count_common(a, b)
}
