//! Looks in the shared cache for what the local one lacks, and publishes what is fresh.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use rayon::{ThreadPool, ThreadPoolBuilder};
use rustc_hash::FxHashMap;
use wpd_base::{Digest, Store, StoreError};
use wpd_cache::{Index, Record, SharedCache, SharedError, Sharing};

use super::outcome::{Direction, JobReport, Transfer};
use super::workers::Workers;
use crate::backend::Backend;
use crate::error::{EngineError, Result, refused};
use crate::graph::{Download, HlodId, ResultRow};
use crate::problems::{Owner, Problem, Problems, Severity};

/// So many go each way.
const TRANSFERS_AT_ONCE: usize = 8;

pub(super) struct Transfers {
    cache: Arc<SharedCache>,
    workers: Arc<Workers>,
    /// There is one for each direction.
    queues: [TransferQueue; 2],
    /// Each has the recipe that was last looked up, and whether the answer has come.
    lookups: FxHashMap<HlodId, (Digest, bool)>,
    /// Each has the recipe that is in the shared cache, or on its way there.
    published: FxHashMap<HlodId, Digest>,
    /// An upload has failed since the last retry.
    pub(super) needs_retry: bool,
}

struct TransferQueue {
    pool: ThreadPool,
    pending: usize,
    /// It says why the last transfer could not be made.
    fault: Option<String>,
}

impl Transfers {
    pub(super) fn new(sharing: &Sharing, workers: Arc<Workers>) -> Result<Self> {
        let queue = || {
            let pool = ThreadPoolBuilder::new().num_threads(TRANSFERS_AT_ONCE).thread_name(|_| "transfer".into());
            let pool = pool.build().map_err(|error| EngineError::Threads(std::io::Error::other(error)));
            pool.map(|pool| TransferQueue { pool, pending: 0, fault: None })
        };
        Ok(Self {
            cache: Arc::new(SharedCache::new(sharing)),
            workers,
            queues: [queue()?, queue()?],
            lookups: FxHashMap::default(),
            published: FxHashMap::default(),
            needs_retry: false,
        })
    }

    pub(super) fn pending(&self, direction: Direction) -> usize {
        self.queues[direction as usize].pending
    }

    pub(super) fn require(&self, direction: Direction) -> Result<()> {
        let fault = self.queues[direction as usize].fault.as_ref();
        fault.map_or(Ok(()), |cause| Err(refused(format!("the shared cache {}: {cause}", self.cache.sharing.location))))
    }

    /// Starts a lookup if there has been none. Returns whether its answer has come.
    pub(super) fn look_up(&mut self, id: HlodId, recipe: Digest) -> bool {
        if let Some(&(_, is_answered)) = self.lookups.get(&id).filter(|(asked, _)| *asked == recipe) {
            return is_answered;
        }
        self.lookups.insert(id, (recipe, false));
        self.start(Direction::Down, id, recipe, move |cache, local| cache.fetch(recipe, local));
        false
    }

    /// If the result is lost later, it is looked up again.
    pub(super) fn end_lookup(&mut self, id: HlodId) {
        self.lookups.remove(&id);
    }

    pub(super) fn publish(&mut self, id: HlodId, recipe: Digest, index: &Index) -> Result<()> {
        if !self.cache.sharing.writable || self.published.get(&id) == Some(&recipe) {
            return Ok(());
        }
        self.published.insert(id, recipe);
        let Some(row) = ResultRow::get(recipe, index)? else { return Ok(()) };
        self.start(Direction::Up, id, recipe, move |cache, local| {
            // Everyone takes what a CPU has baked.
            let is_as_good = |theirs: &[u8]| {
                wpd_base::decode::<ResultRow>(theirs)
                    .is_some_and(|it| it.result.report.on_gpu <= row.result.report.on_gpu)
            };
            let record = Record { recipe, blobs: row.blobs().collect(), value: wpd_base::encode(&row) };
            cache.publish(record, is_as_good, local).map(|()| None)
        });
        Ok(())
    }

    /// From now on, everything is looked up and published anew.
    pub(super) fn forget(&mut self, problems: &mut Problems) {
        self.cache.start_afresh();
        self.queues.iter_mut().for_each(|queue| queue.fault = None);
        self.lookups.clear();
        self.published.clear();
        [Owner::Downloads, Owner::Uploads, Owner::SharedDamage].into_iter().for_each(|owner| problems.clear(owner));
    }

    pub(super) fn retry(&mut self) {
        self.needs_retry = false;
        self.cache.end_write_outage();
    }

    fn start(
        &mut self,
        direction: Direction,
        hlod: HlodId,
        recipe: Digest,
        work: impl FnOnce(&SharedCache, &dyn Store) -> Result<Option<Vec<u8>>, SharedError> + Send + 'static,
    ) {
        let queue = &mut self.queues[direction as usize];
        queue.pending += 1;
        let began_after_fault = queue.fault.is_some();
        let cache = self.cache.clone();
        let workers = self.workers.clone();
        queue.pool.spawn_fifo(move || {
            let Ok(lease) = workers.lease() else { return };
            // An upload only reads, so the engine's end need not wait for a slow server.
            let _lease = Some(lease).filter(|_| direction == Direction::Down);
            let result = catch_unwind(AssertUnwindSafe(|| work(&cache, &*workers.files)));
            let result = result.unwrap_or(Err(SharedError::Unusable("a transfer panicked".into())));
            workers.report(JobReport::Transfer(Transfer { direction, began_after_fault, hlod, recipe, result }));
        });
    }

    /// Returns what came down. Whoever asks for the CPU may rely on its exact bytes, and takes no result of a GPU.
    pub(super) fn finish(&mut self, transfer: Transfer, backend: Backend, problems: &mut Problems) -> Option<Download> {
        let Transfer { direction, hlod, recipe, .. } = transfer;
        self.queues[direction as usize].pending -= 1;
        let is_current = self.published.get(&hlod) == Some(&recipe);
        let is_lost = matches!(transfer.result, Err(SharedError::Local(StoreError::Lost(_))));
        let was_evicted = direction == Direction::Up && !is_current && is_lost;
        if was_evicted {
            return None;
        }
        self.note_fault(&transfer, problems);
        if direction == Direction::Up {
            self.needs_retry |= transfer.result.is_err();
            if is_current && transfer.result.is_err() {
                self.published.remove(&hlod);
            }
            return None;
        }
        if let Some((_, is_answered)) = self.lookups.get_mut(&hlod).filter(|(asked, _)| *asked == recipe) {
            *is_answered = true;
        }
        let row = wpd_base::decode::<ResultRow>(&transfer.result.ok()??)?;
        if row.result.report.on_gpu && backend == Backend::Cpu {
            return None;
        }
        self.published.insert(hlod, recipe);
        Some((recipe, Box::new(row)))
    }

    fn note_fault(&mut self, transfer: &Transfer, problems: &mut Problems) {
        let queue = &mut self.queues[transfer.direction as usize];
        let warning = |text| vec![Problem::new(Severity::Warning, &self.cache.sharing.location.to_string(), text)];
        let (owner, consequence) = match transfer.direction {
            Direction::Down => (Owner::Downloads, "read, so HLODs are baked here"),
            Direction::Up => (Owner::Uploads, "written, so nothing is shared"),
        };
        match &transfer.result {
            Err(damage @ SharedError::Damaged(_)) => {
                problems
                    .set(Owner::SharedDamage, warning(format!("{damage} in the shared cache, so it is baked here")));
            }
            // The bake that follows will name the local cache.
            Err(SharedError::Local(_)) if transfer.direction == Direction::Down => {}
            Err(error) if queue.fault.is_none() => {
                queue.fault = Some(error.to_string());
                problems.set(owner, warning(format!("the shared cache cannot be {consequence}: {error}")));
            }
            Ok(_) if transfer.began_after_fault && !(transfer.direction == Direction::Up && self.needs_retry) => {
                queue.fault = None;
                problems.clear(owner);
            }
            _ => {}
        }
    }
}
