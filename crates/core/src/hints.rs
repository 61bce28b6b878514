//! Hints to the CPU and the kernel for large tables with random access. None changes a result.
#![expect(unsafe_code)]

use std::collections::TryReserveError;

/// Starts loading the cache line that holds `value`.
#[inline(always)]
pub fn prefetch<T>(value: &T) {
    let address = std::ptr::from_ref(value);
    #[cfg(target_arch = "x86_64")]
    // SAFETY: SSE is part of x86-64, and a prefetch has no effect that a program can see.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(address.cast());
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch has no effect that a program can see.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly));
    }
    let _ = address;
}

/// Brings these positions of a table into the cache; one past the end stands for the last.
///
/// The loads overlap because the loop does nothing else. Prefetches would not do here: some
/// processors drop most of a burst of them.
#[inline]
pub fn warm<T: Copy>(table: &[T], positions: impl Iterator<Item = usize>) {
    if let Some(last) = table.len().checked_sub(1) {
        positions.for_each(|position| _ = std::hint::black_box(table[position.min(last)]));
    }
}

/// `len` copies of `value`, on huge pages where the system grants them, which spares a random
/// access its walk of the page table.
pub fn table<T: Clone>(value: T, len: usize) -> Result<Vec<T>, TryReserveError> {
    let mut table = empty_table(len)?;
    table.resize(len, value);
    Ok(table)
}

/// Moves a list to such pages, with room for `capacity` in all, if there is the memory.
pub fn make_room<T>(list: &mut Vec<T>, capacity: usize) {
    if let Ok(mut table) = empty_table(capacity) {
        table.append(list);
        *list = table;
    }
}

/// Prepares the calling thread's heap for work that allocates and frees buffers of megabytes.
///
/// Left alone, glibc returns such a buffer to the kernel, and the next one takes a fault for each
/// of its pages. Once it has freed a larger block, it serves all smaller ones from its heap and
/// keeps them there. The second block is therefore part of the heap, which it leaves on huge pages.
/// Neither block is touched, so with another allocator this costs next to nothing.
pub fn expect_large_buffers() {
    const BLOCK_BYTES: usize = 24 << 20;
    for _ in 0..2 {
        drop(std::hint::black_box(empty_table::<u8>(BLOCK_BYTES)));
    }
}

fn empty_table<T>(len: usize) -> Result<Vec<T>, TryReserveError> {
    let mut table = Vec::<T>::new();
    table.try_reserve_exact(len)?;
    #[cfg(target_os = "linux")]
    {
        const HUGE_PAGE: usize = 2 << 20;
        let start = table.as_mut_ptr().cast::<u8>();
        let skip = start.align_offset(HUGE_PAGE);
        let bytes = (len * size_of::<T>()).saturating_sub(skip) / HUGE_PAGE * HUGE_PAGE;
        if bytes > 0 {
            // SAFETY: the range lies within the allocation, and this advice leaves its contents be.
            unsafe { libc::madvise(start.add(skip).cast(), bytes, libc::MADV_HUGEPAGE) };
        }
    }
    Ok(table)
}
