//! The program's allocator. The system's hands large buffers back at once, and a bake then spends its time on page faults.

use std::alloc::{GlobalAlloc, Layout};

use mimalloc::MiMalloc;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

/// It is mimalloc, which pads a block to the next size when it is asked for an alignment that the block has anyway.
/// That would make each actor a fifth larger.
struct Allocator;

// SAFETY: each of mimalloc's blocks is aligned to a word, and is freed and resized alike however it was asked for.
#[allow(unsafe_code)]
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        match layout.align() <= align_of::<usize>() {
            true => unsafe { libmimalloc_sys::mi_malloc(layout.size()).cast() },
            false => unsafe { MiMalloc.alloc(layout) },
        }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        unsafe { MiMalloc.alloc_zeroed(layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        unsafe { MiMalloc.realloc(block, layout, new_size) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        unsafe { MiMalloc.dealloc(block, layout) }
    }
}

/// The crate has no name for mimalloc's `mi_option_purge_delay`.
const PURGE_DELAY: libmimalloc_sys::mi_option_t = 15;

/// Bakes come in runs, whether of saves or of one build, and after mimalloc's own delay of a second each would fault its buffers in again.
#[allow(unsafe_code)]
pub(crate) fn keep_freed_memory_between_bakes() {
    // SAFETY: it stores one number, and no other thread has started.
    unsafe { libmimalloc_sys::mi_option_set(PURGE_DELAY, 30_000) };
}

#[allow(unsafe_code)]
pub(crate) fn release_freed_memory() {
    // SAFETY: it touches only what has been freed, and any thread may call it.
    unsafe { libmimalloc_sys::mi_collect(true) };
}

#[cfg(test)]
mod tests {
    #[test]
    #[allow(unsafe_code)]
    fn an_actor_takes_160_bytes() {
        // An `Arc` adds two counts.
        const WORDS: usize = size_of::<wpd_world::Actor>() / 8 + 2;
        for block in Vec::from_iter((0..1000).map(|_| Box::new([1u64; WORDS]))) {
            // SAFETY: the block is mimalloc's, and is alive.
            assert_eq!(unsafe { libmimalloc_sys::mi_usable_size(block.as_ptr().cast()) }, 160);
        }
    }

    #[test]
    #[allow(unsafe_code)]
    fn the_option_of_that_number_is_the_delay_of_a_second() {
        // SAFETY: it reads one number.
        assert_eq!(unsafe { libmimalloc_sys::mi_option_get(super::PURGE_DELAY) }, 1000);
    }
}
