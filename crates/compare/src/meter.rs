#![expect(unsafe_code)]

use std::{
    alloc::{GlobalAlloc, Layout, System},
    cell::Cell,
    hint::black_box,
};

thread_local! {
    /// Bytes that this thread has allocated, less those that it has freed.
    static LIVE: Cell<i64> = const { Cell::new(0) };
}

/// The system allocator, counting bytes for each thread. A program that runs a
/// [`Comparison`](crate::Comparison) must make it the `#[global_allocator]`.
#[derive(Debug, Clone, Copy)]
pub struct Meter;

impl Meter {
    /// Runs `work`, and also gives the bytes that it left allocated on this thread.
    pub fn measure<T>(work: impl FnOnce() -> T) -> (T, u64) {
        let start = Mark::now();
        (work(), start.bytes_since())
    }

    pub(crate) fn is_installed() -> bool {
        Self::measure(|| black_box(Box::new(0_u8))).1 > 0
    }
}

/// A reading of this thread's meter.
#[derive(Clone, Copy)]
pub struct Mark(i64);

impl Mark {
    pub fn now() -> Self {
        Self(LIVE.get())
    }

    pub fn bytes_since(self) -> u64 {
        (LIVE.get() - self.0).max(0) as u64
    }
}

#[inline]
fn counted(pointer: *mut u8, before: usize, after: usize) -> *mut u8 {
    if !pointer.is_null() {
        LIVE.set(LIVE.get().wrapping_add(after as i64 - before as i64));
    }
    pointer
}

// SAFETY: every call goes to `System` unchanged, and counting neither allocates nor unwinds.
unsafe impl GlobalAlloc for Meter {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are those that `System` needs.
        counted(unsafe { System.alloc(layout) }, 0, layout.size())
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        counted(unsafe { System.alloc_zeroed(layout) }, 0, layout.size())
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as above.
        counted(unsafe { System.realloc(pointer, layout, size) }, layout.size(), size)
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(counted(pointer, layout.size(), 0), layout) }
    }
}
