//! Shares work on one huge mesh among threads of its own.
//!
//! It is for values that other threads wait for. A thread of the bakes' pool could steal a task that waits for the very value.

use std::hash::{BuildHasher, Hash};
use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{LazyLock, Mutex};

use rayon::{ThreadPool, ThreadPoolBuilder};
use rustc_hash::{FxBuildHasher, FxHashMap};
use wpd_base::{locked, parallel};

/// A thread pays for itself from so many triangles or vertices. Chunks are the same at any thread count, so sums of floats are too.
pub(super) const CHUNK: usize = 1 << 16;

fn is_worth_sharing(items: usize) -> bool {
    items > CHUNK
}

/// The work may use rayon, and must wait for no other value. All bakes share these threads, and have as many.
pub(super) fn on_own_threads<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    let mut work = Some(work);
    let mut result = None;
    run_on_own_threads(&mut || result = work.take().map(|work| work()));
    result.expect("the work has run")
}

/// The work is `dyn`, since a thread's code would otherwise be compiled again for each kind.
fn run_on_own_threads(work: &mut (dyn FnMut() + Send)) {
    static POOL: LazyLock<ThreadPool> = LazyLock::new(|| {
        let builder = ThreadPoolBuilder::new().num_threads(rayon::current_num_threads());
        builder.thread_name(|number| format!("mesh {number}")).build().expect("the system starts threads")
    });
    let pool = &*POOL;
    if pool.current_thread_index().is_some() {
        return work();
    }
    // A thread of a pool takes other tasks while it waits for another pool, but not while it waits for a plain thread.
    let result = std::thread::scope(|scope| scope.spawn(|| parallel::on_pool(pool, work)).join());
    result.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

fn run_tasks(count: usize, task: &(dyn Fn(usize) + Sync)) {
    match count {
        ..2 => (0..count).for_each(task),
        _ => on_own_threads(|| parallel::for_each_number(count, task)),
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

/// Gives `value` of each number below `count`. It fills the result in place, since a copy would take one thread.
#[allow(unsafe_code)]
pub(super) fn tabulate<T: Send>(count: usize, value: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let mut values = Vec::with_capacity(count);
    let chunks = Vec::from_iter(values.spare_capacity_mut()[..count].chunks_mut(CHUNK).map(Mutex::new));
    run_tasks(chunks.len(), &|chunk| {
        for (number, place) in (chunk * CHUNK..).zip(locked(&chunks[chunk]).iter_mut()) {
            place.write(value(number));
        }
    });
    // SAFETY: the chunks cover the first `count` places, and each task has written all of its chunk's.
    unsafe { values.set_len(count) };
    values
}

/// Does two pieces of work on so many items.
pub(super) fn join<A: Send, B: Send>(
    items: usize,
    first: impl FnOnce() -> A + Send,
    second: impl FnOnce() -> B + Send,
) -> (A, B) {
    if is_worth_sharing(items) { on_own_threads(|| parallel::join(first, second)) } else { (first(), second()) }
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
