//! Shares work on one huge mesh among plain threads.
//!
//! It is for values that other threads wait for. A thread of the pool could steal a task that waits for the very value.

/// A thread pays for itself from so many triangles or edges.
const MIN_ITEMS_A_THREAD: usize = 1 << 16;

pub(super) fn threads_for(items: usize) -> usize {
    if items < 2 * MIN_ITEMS_A_THREAD { 1 } else { (items / MIN_ITEMS_A_THREAD).min(rayon::current_num_threads()) }
}

/// The last task runs on this thread.
pub(super) fn each_on_a_thread<T: Send>(tasks: impl IntoIterator<Item = T>, work: impl Fn(T) + Sync) {
    std::thread::scope(|scope| {
        let mut tasks = tasks.into_iter().peekable();
        while let Some(task) = tasks.next() {
            match tasks.peek() {
                Some(_) => _ = scope.spawn(|| work(task)),
                None => work(task),
            }
        }
    });
}

/// Gives `value` of each number below `count`.
pub(super) fn tabulate<T: Clone + Default + Send>(count: usize, value: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let mut values = vec![T::default(); count];
    let share = count.div_ceil(threads_for(count)).max(1);
    each_on_a_thread(values.chunks_mut(share).enumerate(), |(number, own)| {
        (number * share..).zip(own).for_each(|(index, entry)| *entry = value(index));
    });
    values
}

/// Gives `value` of each chunk of the items. The chunks are the same at any thread count, so sums of floats are too.
pub(super) fn map_chunks<I: Sync, T: Send>(items: &[I], value: impl Fn(&[I]) -> T + Sync) -> Vec<T> {
    let mut chunks: Vec<(&[I], Option<T>)> = items.chunks(MIN_ITEMS_A_THREAD).map(|chunk| (chunk, None)).collect();
    let share = chunks.len().div_ceil(threads_for(items.len())).max(1);
    each_on_a_thread(chunks.chunks_mut(share), |own| {
        own.iter_mut().for_each(|(chunk, result)| *result = Some(value(chunk)));
    });
    chunks.into_iter().filter_map(|(_, result)| result).collect()
}
