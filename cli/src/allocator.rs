//! The program's allocator. The system's hands large buffers back at once, and a bake then spends its time on page faults.

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The crate has no name for mimalloc's `mi_option_purge_delay`.
const PURGE_DELAY: libmimalloc_sys::mi_option_t = 15;

/// Bakes come in runs, whether of saves or of one build, and after mimalloc's own delay of a second each would fault its buffers in again.
#[allow(unsafe_code)]
pub(crate) fn keep_freed_memory_between_bakes() {
    // SAFETY: it stores one number, and no other thread has started.
    unsafe { libmimalloc_sys::mi_option_set(PURGE_DELAY, 30_000) };
}

#[cfg(test)]
mod tests {
    #[test]
    #[allow(unsafe_code)]
    fn the_option_of_that_number_is_the_delay_of_a_second() {
        // SAFETY: it reads one number.
        assert_eq!(unsafe { libmimalloc_sys::mi_option_get(super::PURGE_DELAY) }, 1000);
    }
}
