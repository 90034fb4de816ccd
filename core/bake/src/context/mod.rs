//! What a bake works with: the library, a thread pool, and memos of work that bakes share.
//!
//! A bake runs on a thread outside the pool, and only that thread ever waits for another bake's work.
//! Were pool threads to wait, one could steal a task that waits for the value it is in the middle of making.

mod memo_files;
mod memos;

use std::cmp::Reverse;
use std::collections::HashSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use rayon::ThreadPool;
use rayon::prelude::*;
use wpd_base::{CompactSort, Digest, Memory, StoreError, parallel};
use wpd_scene::Library;

use crate::Gpu;
pub use memo_files::MemoFiles;
pub(crate) use memos::{Memo, MemoKey, key, load};

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum BakeError {
    #[error("the bake was cancelled")]
    Cancelled,
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("{0}")]
    Impossible(String),
}

impl From<wpd_render::Cancelled> for BakeError {
    fn from(_: wpd_render::Cancelled) -> Self {
        Self::Cancelled
    }
}

pub(crate) type Result<T> = std::result::Result<T, BakeError>;

pub struct BakeContext<'a> {
    pub library: &'a Library,
    pub pool: &'a ThreadPool,
    pub gpu: Option<&'a Gpu>,
    pub cancelled: &'a AtomicBool,
    /// A forced bake has the keys of the memos made afresh so far, and trusts no other step of the baker's.
    pub redone: Option<&'a Mutex<HashSet<Digest>>>,
    /// Without it each new memo gets a file of its own at once, and none is found in a bundle.
    pub memo_files: Option<&'a MemoFiles>,
    /// It is given where no save is expected, and ends with the bake. It takes the memos that only this cell has use for.
    pub scratch: Option<&'a Memory>,
}

/// It is boxed, since rayon's code would otherwise be compiled again for each kind of work.
struct Task<'a> {
    size: usize,
    work: Box<dyn FnOnce() -> Result<()> + Send + 'a>,
}

impl<'a> Task<'a> {
    fn new(size: usize, work: impl FnOnce() -> Result<()> + Send + 'a) -> Self {
        Self { size, work: Box::new(work) }
    }
}

impl BakeContext<'_> {
    pub(crate) fn check(&self) -> Result<()> {
        if self.cancelled.load(Ordering::Relaxed) { Err(BakeError::Cancelled) } else { Ok(()) }
    }

    /// The work may then use [`parallel`].
    pub(crate) fn on_pool<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        parallel::on_pool(self.pool, work)
    }

    pub(crate) fn join<A: Send, B: Send>(
        &self,
        first: impl FnOnce() -> A + Send,
        second: impl FnOnce() -> B + Send,
    ) -> (A, B) {
        self.on_pool(|| parallel::join(first, second))
    }

    pub(crate) fn map<I: Sync, T: Send>(&self, items: &[I], work: impl Fn(&I) -> Result<T> + Sync) -> Result<Vec<T>> {
        let mut results: Vec<Option<T>> = items.iter().map(|_| None).collect();
        let mut tasks = Vec::with_capacity(items.len());
        for (item, result) in items.iter().zip(&mut results) {
            tasks.push(Task::new(0, || work(item).map(|made| *result = Some(made))));
        }
        self.run(tasks)?;
        Ok(results.into_iter().flatten().collect())
    }

    /// The largest start first, so that the threads end together.
    fn run(&self, mut tasks: Vec<Task>) -> Result<()> {
        if tasks.is_empty() {
            return Ok(());
        }
        tasks.compact_sort_by_key(|task| Reverse(task.size));
        let run = |task: Task| self.check().and_then(|()| (task.work)());
        self.on_pool(|| tasks.into_iter().par_bridge().try_for_each(run))
    }
}
