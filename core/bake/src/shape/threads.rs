//! Shares work on one huge mesh among threads of its own.
//!
//! It is for values that other threads wait for. A thread of the bakes' pool could steal a task that waits for the very value.

use std::sync::LazyLock;

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

/// A thread pays for itself from so many triangles or edges.
const MIN_ITEMS_A_THREAD: usize = 1 << 16;

pub(super) fn is_worth_sharing(items: usize) -> bool {
    items >= 2 * MIN_ITEMS_A_THREAD
}

/// The work may use rayon, and must wait for no other value. All bakes share these threads, and have as many.
pub(super) fn on_own_threads<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    static POOL: LazyLock<ThreadPool> = LazyLock::new(|| {
        let builder = ThreadPoolBuilder::new().num_threads(rayon::current_num_threads());
        builder.thread_name(|number| format!("mesh {number}")).build().expect("the system starts threads")
    });
    let pool = &*POOL;
    if pool.current_thread_index().is_some() {
        return work();
    }
    // A thread of a pool takes other tasks while it waits for another pool, but not while it waits for a plain thread.
    let result = std::thread::scope(|scope| scope.spawn(|| pool.install(work)).join());
    result.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// Gives `value` of each number below `count`.
pub(super) fn tabulate<T: Send>(count: usize, value: impl Fn(usize) -> T + Sync) -> Vec<T> {
    match is_worth_sharing(count) {
        true => on_own_threads(|| (0..count).into_par_iter().map(&value).collect()),
        false => (0..count).map(value).collect(),
    }
}

/// Gives `value` of each chunk of the items. The chunks are the same at any thread count, so sums of floats are too.
pub(super) fn map_chunks<I: Sync, T: Send>(items: &[I], value: impl Fn(&[I]) -> T + Sync) -> Vec<T> {
    match is_worth_sharing(items.len()) {
        true => on_own_threads(|| items.par_chunks(MIN_ITEMS_A_THREAD).map(&value).collect()),
        false => items.chunks(MIN_ITEMS_A_THREAD).map(value).collect(),
    }
}
