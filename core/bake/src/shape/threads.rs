//! Shares work on one huge mesh among threads of its own.
//!
//! It is for values that other threads wait for. A thread of the bakes' pool could steal a task that waits for the very value.

use std::hash::{BuildHasher, Hash};
use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{LazyLock, Mutex};

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};
use rustc_hash::{FxBuildHasher, FxHashMap};
use wpd_base::locked;

/// A thread pays for itself from so many triangles or vertices. Chunks are the same at any thread count, so sums of floats are too.
pub(super) const CHUNK: usize = 1 << 16;

fn is_worth_sharing(items: usize) -> bool {
    items > CHUNK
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

/// The task is `dyn`, since rayon's code would otherwise be compiled again for each kind of work.
fn run_tasks(count: usize, task: &(dyn Fn(usize) + Sync)) {
    match count {
        ..2 => (0..count).for_each(task),
        _ => on_own_threads(|| (0..count).into_par_iter().with_max_len(1).for_each(task)),
    }
}

/// Gives `value` of each number below `count`. Each is work enough for a thread.
fn map_tasks<T: Send>(count: usize, value: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let values = Vec::from_iter((0..count).map(|_| Mutex::new(None)));
    run_tasks(count, &|number| *locked(&values[number]) = Some(value(number)));
    values.iter().filter_map(|value| locked(value).take()).collect()
}

/// Gives `value` of each chunk of the numbers below `count`.
pub(super) fn map_ranges<T: Send>(count: usize, value: impl Fn(Range<usize>) -> T + Sync) -> Vec<T> {
    map_tasks(count.div_ceil(CHUNK), |chunk| value(chunk * CHUNK..count.min((chunk + 1) * CHUNK)))
}

/// Gives `value` of each chunk of the items.
pub(super) fn map_chunks<I: Sync, T: Send>(items: &[I], value: impl Fn(&[I]) -> T + Sync) -> Vec<T> {
    map_ranges(items.len(), |range| value(&items[range]))
}

/// Gives `value` of each number below `count`.
pub(super) fn tabulate<T: Send>(count: usize, value: impl Fn(usize) -> T + Sync) -> Vec<T> {
    match is_worth_sharing(count) {
        true => on_own_threads(|| (0..count).into_par_iter().map(&value).collect()),
        false => (0..count).map(value).collect(),
    }
}

/// Does two pieces of work on so many items.
pub(super) fn join<A: Send, B: Send>(
    items: usize,
    first: impl FnOnce() -> A + Send,
    second: impl FnOnce() -> B + Send,
) -> (A, B) {
    if is_worth_sharing(items) { on_own_threads(|| rayon::join(first, second)) } else { (first(), second()) }
}

/// Gives each key the number of the first that equals it.
pub(super) fn first_equals<K: Copy + Eq + Hash + Send + Sync>(keys: &[K]) -> Vec<u32> {
    let shard_count = keys.len().div_ceil(CHUNK).next_power_of_two().min(256);
    let shards_of = |range: Range<usize>| {
        let mut shards = vec![Vec::new(); shard_count];
        for (number, &key) in (range.start as u32..).zip(&keys[range]) {
            // A shard's table goes by the lowest and the highest bits of the hash.
            shards[(FxBuildHasher.hash_one(key) >> 40) as usize & (shard_count - 1)].push((key, number));
        }
        shards
    };
    let chunks = map_ranges(keys.len(), shards_of);
    let firsts = Vec::from_iter((0..keys.len() as u32).map(AtomicU32::new));
    run_tasks(shard_count, &|shard| {
        let own = || chunks.iter().map(|shards| &shards[shard]);
        let mut known = FxHashMap::with_capacity_and_hasher(own().map(Vec::len).sum(), FxBuildHasher);
        for &(key, number) in own().flatten() {
            let first = *known.entry(key).or_insert(number);
            if first != number {
                firsts[number as usize].store(first, Ordering::Relaxed);
            }
        }
    });
    firsts.into_iter().map(AtomicU32::into_inner).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_key_gets_the_first_of_its_equals_in_one_shard_as_in_many() {
        for count in [0, 100, 3 * CHUNK as u32 + 1] {
            let period = count / 3 + 1;
            let keys = Vec::from_iter((0..count).map(|number| u64::from(number % period) << 21));
            assert!(first_equals(&keys).into_iter().eq((0..count).map(|number| number % period)));
        }
    }
}
