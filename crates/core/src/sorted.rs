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
