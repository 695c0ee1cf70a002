//! The program's allocator. `docs/performance.md` has its measured gain.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::Once;

use mimalloc::MiMalloc;

/// Blocks of this size or more come from the system's allocator.
const MIN_SYSTEM_BYTES: usize = 16 << 20;
/// The default of 1 GiB would count against `ulimit -v` and `ulimit -d`.
const ARENA_KIB: std::ffi::c_long = 32 << 10;

/// mimalloc, whose huge pages avoid most page faults, except for the largest blocks. The system's allocator grows
/// those without a copy and releases them at once, on which the memory limit for one line depends.
pub struct Allocator;

/// Returns mimalloc, with its options set. `main` is too late for that, since the runtime allocates before it.
#[inline]
fn get_mimalloc() -> MiMalloc {
    static CONFIGURATION: Once = Once::new();
    CONFIGURATION.call_once(|| mimalloc::option_set(mimalloc::sys::mi_option_arena_reserve, ARENA_KIB));
    MiMalloc
}

// SAFETY: a block's size alone selects its allocator, and callers pass the layout with which the block was allocated.
#[expect(unsafe_code, reason = "`GlobalAlloc` is an unsafe trait")]
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        unsafe { if layout.size() < MIN_SYSTEM_BYTES { get_mimalloc().alloc(layout) } else { System.alloc(layout) } }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        unsafe {
            if layout.size() < MIN_SYSTEM_BYTES {
                get_mimalloc().alloc_zeroed(layout)
            } else {
                System.alloc_zeroed(layout)
            }
        }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        unsafe {
            if layout.size() < MIN_SYSTEM_BYTES {
                MiMalloc.dealloc(block, layout)
            } else {
                System.dealloc(block, layout)
            }
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        match (layout.size() < MIN_SYSTEM_BYTES, new_size < MIN_SYSTEM_BYTES) {
            (true, true) => unsafe { MiMalloc.realloc(block, layout, new_size) },
            (false, false) => unsafe { System.realloc(block, layout, new_size) },
            // SAFETY: the caller guarantees that `new_size` is valid for this alignment, and the blocks are distinct.
            _ => unsafe {
                let new_block = self.alloc(Layout::from_size_align_unchecked(new_size, layout.align()));
                if !new_block.is_null() {
                    new_block.copy_from_nonoverlapping(block, layout.size().min(new_size));
                    self.dealloc(block, layout);
                }
                new_block
            },
        }
    }
}
