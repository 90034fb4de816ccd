//! Shares work among the threads of the current pool, through one copy of rayon's code.
//!
//! Each direct call of rayon compiles its scheduler again, which lengthens a first build.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::ThreadPool;
use rayon::prelude::*;

use crate::locked;

/// A pass over fewer takes about as long as to start a thread and wait for it.
const MIN_SHARED_BYTES: usize = 4 << 20;

type Work<'a> = &'a mut (dyn FnMut() + Send);

/// Each number below `count` is a task of its own. They start in order, so a caller can put the longest first.
#[inline(never)]
pub fn for_each_number(count: usize, task: &(dyn Fn(usize) + Sync)) {
    if count < 2 {
        return (0..count).for_each(task);
    }
    let next = AtomicUsize::new(0);
    (0..count).into_par_iter().with_max_len(1).for_each(|_| task(next.fetch_add(1, Ordering::Relaxed)));
}

/// The results keep the order of the items, and one thread takes `items_a_task` of those at a time.
pub fn map<I: Send, T: Send>(
    items: impl IntoIterator<Item = I>,
    items_a_task: usize,
    work: impl Fn(I) -> T + Sync,
) -> Vec<T> {
    let mut slots: Vec<(Option<I>, Option<T>)> = items.into_iter().map(|item| (Some(item), None)).collect();
    let tasks = Vec::from_iter(slots.chunks_mut(items_a_task).map(Mutex::new));
    for_each_number(tasks.len(), &|task| {
        for (item, result) in locked(&tasks[task]).iter_mut() {
            *result = item.take().map(&work);
        }
    });
    slots.into_iter().filter_map(|(_, result)| result).collect()
}

pub fn join<A: Send, B: Send>(first: impl FnOnce() -> A + Send, second: impl FnOnce() -> B + Send) -> (A, B) {
    let mut first = Pending::new(first);
    let mut second = Pending::new(second);
    run_both(&mut || first.run(), &mut || second.run());
    (first.into_result(), second.into_result())
}

/// As [`join`], for two passes over so many bytes. It takes no other task meanwhile, so a pool's threads may wait for its result.
pub fn join_passes<A: Send, B: Send>(
    bytes: usize,
    first: impl FnOnce() -> A + Send,
    second: impl FnOnce() -> B + Send,
) -> (A, B) {
    let mut first = Pending::new(first);
    let mut second = Pending::new(second);
    run_passes(bytes, &mut || first.run(), &mut || second.run());
    (first.into_result(), second.into_result())
}

/// Whether [`join_passes`] would take a second thread. The size of the current pool says whether it may.
pub(crate) fn is_worth_a_thread(bytes: usize) -> bool {
    bytes >= MIN_SHARED_BYTES && rayon::current_num_threads() > 1
}

/// Makes `pool` the current one for the work.
pub fn on_pool<T: Send>(pool: &ThreadPool, work: impl FnOnce() -> T + Send) -> T {
    let mut work = Pending::new(work);
    run_on(pool, &mut || work.run());
    work.into_result()
}

#[inline(never)]
fn run_both(first: Work, second: Work) {
    rayon::join(first, second);
}

#[inline(never)]
fn run_passes(bytes: usize, first: Work, second: Work) {
    if !is_worth_a_thread(bytes) {
        first();
        return second();
    }
    std::thread::scope(|scope| {
        scope.spawn(second);
        first();
    });
}

#[inline(never)]
fn run_on(pool: &ThreadPool, work: Work) {
    pool.install(work);
}

/// It lets work that runs once, and has a result, pass as [`Work`].
struct Pending<F, T> {
    work: Option<F>,
    result: Option<T>,
}

impl<F: FnOnce() -> T, T> Pending<F, T> {
    fn new(work: F) -> Self {
        Self { work: Some(work), result: None }
    }

    fn run(&mut self) {
        self.result = self.work.take().map(|work| work());
    }

    fn into_result(self) -> T {
        self.result.expect("the work has run, or its panic has been passed on")
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::*;

    fn two_threads() -> ThreadPool {
        rayon::ThreadPoolBuilder::new().num_threads(2).build().unwrap()
    }

    #[test]
    fn results_keep_their_order_in_tasks_of_any_size() {
        let pool = two_threads();
        for (count, items_a_task) in [(0, 1), (1, 1), (100, 1), (100, 7), (100, 1000)] {
            let names = on_pool(&pool, || map(0..count, items_a_task, |number| number.to_string()));
            assert_eq!(names, Vec::from_iter((0..count).map(|number| number.to_string())));
        }
    }

    #[test]
    fn tasks_and_both_sides_of_a_join_run_at_once_on_the_given_pool() {
        let pool = two_threads();
        let both = Barrier::new(2);
        let thread = || {
            both.wait();
            pool.current_thread_index().unwrap()
        };
        let (first, second) = on_pool(&pool, || join(thread, thread));
        assert_eq!(first + second, 1);
        assert_eq!(on_pool(&pool, || map(0..2, 1, |_| thread())).iter().sum::<usize>(), 1);
    }

    #[test]
    fn only_a_long_pass_on_a_pool_of_several_threads_takes_another() {
        let thread = || std::thread::current().id();
        let takes_another = |bytes| matches!(join_passes(bytes, thread, thread), (first, second) if first != second);
        let one_thread = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
        assert!(on_pool(&two_threads(), || takes_another(MIN_SHARED_BYTES) && !takes_another(MIN_SHARED_BYTES - 1)));
        assert!(!on_pool(&one_thread, || takes_another(MIN_SHARED_BYTES)));
    }
}
