//! Runs bakes, the latest save first, and cancels those that nobody wants any more.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use rayon::ThreadPool;
use rustc_hash::FxHashMap;
use wpd_bake::{BakeContext, MemoFiles};
use wpd_base::Memory;

use super::outcome::JobReport;
use super::policy::keeps;
use super::reused_threads::ReusedThreads;
use super::workers::{Workers, guarded};
use crate::backend::Backend;
use crate::error::{EngineError, Result, refused};
use crate::graph::{BakeJob, BakeOutcome, HlodId, Priority};

/// A shorter bake often waits for the disk and for other threads, and takes little memory, so more such run at once.
const SHORT_SECONDS: f32 = 0.15;
/// With so much baking ahead, a GPU saves more time than it takes to open.
const LONG_QUEUE_SECONDS: f32 = 2.0;
/// Each running bake has a scratch beside `--memory`. A cell of a city takes a third of this.
const MAX_SCRATCH_BYTES: u64 = 64 << 20;

struct RunningBake {
    job: BakeJob,
    cancelled: Arc<AtomicBool>,
}

struct Baker {
    pool: ThreadPool,
    /// A rebuild policy's program runs there.
    root: PathBuf,
}

pub(super) struct Bakes {
    baker: Arc<Baker>,
    threads: ReusedThreads,
    queue: BTreeMap<Priority, BakeJob>,
    queued: FxHashMap<HlodId, Priority>,
    /// They are by ticket. A cancelled bake stays until it has stopped.
    running: FxHashMap<u64, RunningBake>,
    /// How long the last bake took.
    last_seconds: Option<f32>,
    has_opened_gpu: bool,
    pub(super) backend: Backend,
}

impl RunningBake {
    fn is_wanted(&self) -> bool {
        !self.cancelled.load(Ordering::Relaxed)
    }
}

impl Bakes {
    pub(super) fn new(root: PathBuf, workers: &Workers) -> Result<Self> {
        let pool = workers.new_pool("baker", workers.options.jobs)?;
        Ok(Self {
            baker: Arc::new(Baker { pool, root }),
            threads: ReusedThreads::new("bake"),
            queue: BTreeMap::new(),
            queued: FxHashMap::default(),
            running: FxHashMap::default(),
            last_seconds: None,
            has_opened_gpu: false,
            backend: Backend::Cpu,
        })
    }

    /// A GPU that is insisted on must be there.
    pub(super) fn use_backend(&mut self, backend: Backend, workers: &Workers) -> Result<()> {
        if backend == Backend::Gpu && self.backend != Backend::Gpu {
            workers.adapters.gpu(backend).map_err(|cause| refused(format!("cannot bake on a GPU: {cause}")))?;
        }
        self.backend = backend;
        Ok(())
    }

    pub(super) fn submit(&mut self, job: BakeJob) {
        let hlod = job.priority.hlod;
        let is_same =
            |other: &BakeJob| other.ready.waiver == job.ready.waiver && other.redone.is_some() == job.redone.is_some();
        if !self.wanted().any(|running| running.job.priority.hlod == hlod && is_same(&running.job)) {
            self.cancel(hlod);
            self.queued.insert(hlod, job.priority.clone());
            self.queue.insert(job.priority.clone(), job);
        }
    }

    pub(super) fn cancel(&mut self, hlod: HlodId) {
        if let Some(priority) = self.queued.remove(&hlod) {
            self.queue.remove(&priority);
        }
        for running in self.running.values().filter(|running| running.job.priority.hlod == hlod) {
            running.cancelled.store(true, Ordering::Relaxed);
        }
    }

    pub(super) fn cancel_running(&self) {
        self.running.values().for_each(|running| running.cancelled.store(true, Ordering::Relaxed));
    }

    pub(super) fn is_idle(&self) -> bool {
        self.running.is_empty()
    }

    pub(super) fn building(&self) -> Vec<HlodId> {
        self.wanted().map(|running| running.job.priority.hlod).collect()
    }

    fn wanted(&self) -> impl Iterator<Item = &RunningBake> {
        self.running.values().filter(|running| running.is_wanted())
    }

    pub(super) fn start(&mut self, workers: &Arc<Workers>) -> Result<()> {
        while self.may_start(workers.options.jobs)
            && let Some((priority, job)) = self.queue.pop_first()
        {
            self.queued.remove(&priority.hlod);
            // A ticket may be used again once it has left `running`, since its bake has then made its only report.
            let ticket = self.running.keys().max().map_or(0, |last| last + 1);
            let cancelled = Arc::new(AtomicBool::new(false));
            self.running.insert(ticket, RunningBake { job: job.clone(), cancelled: cancelled.clone() });
            let baker = self.baker.clone();
            let backend = self.backend;
            // The other bakes go on meanwhile, on the CPU.
            let is_long = is_queue_long(self.queue.len(), self.last_seconds, workers.options.jobs);
            let opens_gpu = backend == Backend::Auto && !self.has_opened_gpu && is_long;
            self.has_opened_gpu |= opens_gpu;
            let bake = workers.leased(move |workers| {
                if opens_gpu {
                    workers.adapters.open_if_faster();
                }
                baker.run(ticket, job, backend, &cancelled, workers)
            })?;
            self.threads.run(bake).map_err(EngineError::Threads)?;
        }
        Ok(())
    }

    /// A new save does not wait for earlier saves' bakes to end, which may take seconds.
    fn may_start(&self, jobs: usize) -> bool {
        let running = self.running.len();
        let Some(next) = self.queue.keys().next() else { return false };
        let saves = || self.running.values().map(|running| running.job.priority.save);
        if saves().all(|save| next.save < save) {
            return running < 2 * jobs;
        }
        let may_overlap =
            self.last_seconds.is_some_and(|it| it < SHORT_SECONDS) && saves().all(|save| next.save == save);
        running < if may_overlap { jobs + jobs / 2 } else { jobs }
    }

    /// Returns whether the bake was still wanted.
    pub(super) fn finish(&mut self, ticket: u64, seconds: f32) -> bool {
        self.last_seconds = Some(seconds);
        self.running.remove(&ticket).is_some_and(|running| running.is_wanted())
    }
}

fn is_queue_long(queued: usize, seconds_each: Option<f32>, jobs: usize) -> bool {
    seconds_each.is_some_and(|each| each * queued as f32 / jobs as f32 >= LONG_QUEUE_SECONDS)
}

impl Baker {
    fn run(&self, ticket: u64, job: BakeJob, backend: Backend, cancelled: &AtomicBool, workers: &Workers) {
        let started = Instant::now();
        let span = tracing::info_span!("bake").entered();
        let recipe = &job.ready.recipe();
        let choice = recipe.builder.bakes_materials().then_some(backend);
        let Workers { library, adapters, .. } = workers;
        let gpu = choice.and_then(|choice| adapters.gpu(choice).ok()?);
        let redone = job.redone.as_deref();
        // A command waits for its memos anyway, and all threads store them sooner than one would.
        let files = MemoFiles::new(&job.name, workers.options.background);
        let memo_files = Some(&files);
        let scratch = workers.options.is_one_shot.then(|| Memory::new(workers.options.memory.min(MAX_SCRATCH_BYTES)));
        let scratch = scratch.as_ref();
        let context = BakeContext { library, pool: &self.pool, gpu, cancelled, redone, memo_files, scratch };
        let mut policy_fault = None;
        let baked = guarded(|| {
            match job.policy.as_ref().map(|check| keeps(check, recipe, &self.root, &context)) {
                Some(Ok(true)) => return Ok(None),
                Some(Err(error)) => policy_fault = Some(error.to_string()),
                _ => {}
            }
            wpd_bake::bake(recipe, &context).map(Some)
        });
        let outcome = Box::new(BakeOutcome { job, baked, policy_fault, seconds: started.elapsed().as_secs_f32() });
        drop(span);
        workers.report(JobReport::Bake { ticket, outcome, backend: choice.map(|choice| adapters.in_use(choice)) });
        files.finish(&*workers.files);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_queue_is_long_once_a_finished_bake_says_that_each_job_has_two_seconds_ahead() {
        assert!(is_queue_long(8, Some(0.5), 2));
        assert!(!is_queue_long(7, Some(0.5), 2));
        assert!(!is_queue_long(8, Some(0.5), 16));
        assert!(!is_queue_long(1000, None, 1));
    }
}
