//! What all work off the engine's thread shares: the cache, the thread pools and the GPU.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};
use std::thread;

use rayon::{ThreadPool, ThreadPoolBuilder};
use wpd_bake::{BakeContext, BakeError};
use wpd_base::locked;
use wpd_cache::FileStore;
use wpd_scene::Library;

use super::leases::{Lease, Leases};
use super::outcome::{Finished, JobReport, Reporter};
use super::priority::{lower_priority, set_bake_priority};
use crate::backend::Adapters;
use crate::error::{EngineError, Result};
use crate::options::Options;

pub(crate) struct Workers {
    pub(crate) files: Arc<FileStore>,
    pub(crate) library: Arc<Library>,
    pub(crate) options: Options,
    /// Whatever deletes files of the cache, or must not see them go, holds it.
    pub(crate) maintenance: Mutex<()>,
    pub(super) adapters: Adapters,
    leases: Arc<Leases>,
    idle_pool: Mutex<Option<Arc<ThreadPool>>>,
    report: Reporter,
}

impl Workers {
    pub(crate) fn new(files: FileStore, options: &Options, report: Reporter) -> Self {
        let files = Arc::new(files);
        Self {
            library: Arc::new(Library::new(files.clone(), options.memory)),
            adapters: Adapters::new(&*files),
            files,
            options: options.clone(),
            maintenance: Mutex::default(),
            leases: Arc::default(),
            idle_pool: Mutex::default(),
            report,
        }
    }

    /// It fails once the engine has begun to stop.
    pub(crate) fn lease(&self) -> Result<Lease> {
        self.leases.take()
    }

    /// By its end, every job that had started has reported. The caller must hold no lease.
    pub(crate) fn await_earlier_work(&self) {
        self.leases.await_earlier();
    }

    pub(crate) fn is_stopping(&self) -> &AtomicBool {
        &self.leases.is_closed
    }

    pub(super) fn stop(&self) {
        self.leases.close();
        self.files.sync_before_exit();
    }

    pub(super) fn report(&self, report: JobReport) {
        (self.report)(Finished(report));
    }

    /// Runs a job on a thread of its own, at the priority of a bake. It must [report](Self::report) its result.
    pub(super) fn spawn(self: &Arc<Self>, name: &str, job: impl FnOnce(&Self) + Send + 'static) -> Result<()> {
        thread::Builder::new().name(name.into()).spawn(self.leased(job)?).map(drop).map_err(EngineError::Threads)
    }

    /// Gives what [`Self::spawn`] would run.
    pub(super) fn leased<J: FnOnce(&Self)>(self: &Arc<Self>, job: J) -> Result<impl FnOnce() + use<J>> {
        let lease = self.lease()?;
        let workers = self.clone();
        Ok(move || {
            set_bake_priority(&workers.options);
            job(&workers);
            // While others run, the blobs gather into batches. A command would wait for the sync before it could end.
            if workers.options.background && workers.leases.is_only_one_open() {
                workers.files.sync_unless_busy();
            }
            drop(lease);
        })
    }

    pub(super) fn new_pool(&self, name: &'static str, threads: usize) -> Result<ThreadPool> {
        self.pool_at(name, threads, set_bake_priority)
    }

    /// A sweep gets a pool of its own, since in a shared one it could wait long for a free thread.
    pub(crate) fn new_idle_pool(&self, name: &'static str) -> Result<ThreadPool> {
        self.pool_at(name, self.options.jobs, lower_priority)
    }

    fn pool_at(&self, name: &'static str, threads: usize, set_priority: fn(&Options)) -> Result<ThreadPool> {
        let options = self.options.clone();
        let pool = ThreadPoolBuilder::new().num_threads(threads).thread_name(move |number| format!("{name} {number}"));
        let pool = pool.start_handler(move |_| set_priority(&options)).build();
        pool.map_err(|error| EngineError::Threads(std::io::Error::other(error)))
    }

    /// Lends the baker to work on the caller's thread that no save waits for.
    pub(crate) fn lend<T>(&self, work: impl FnOnce(&BakeContext) -> Result<T, BakeError>) -> Result<T, BakeError> {
        self.lend_until(self.is_stopping(), work)
    }

    pub(super) fn lend_until<T>(
        &self,
        cancelled: &AtomicBool,
        work: impl FnOnce(&BakeContext) -> Result<T, BakeError>,
    ) -> Result<T, BakeError> {
        let _lease = self.lease().map_err(|_| BakeError::Cancelled)?;
        let pool = &*self.idle_pool().map_err(|error| BakeError::Impossible(error.to_string()))?;
        guarded(|| {
            work(&BakeContext {
                library: &self.library,
                pool,
                gpu: None,
                cancelled,
                redone: None,
                memo_files: None,
                scratch: None,
            })
        })
    }

    fn idle_pool(&self) -> Result<Arc<ThreadPool>> {
        match &mut *locked(&self.idle_pool) {
            Some(pool) => Ok(pool.clone()),
            none => Ok(none.insert(Arc::new(self.new_idle_pool("idle")?)).clone()),
        }
    }
}

pub(super) fn guarded<T>(work: impl FnOnce() -> Result<T, BakeError>) -> Result<T, BakeError> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(BakeError::Impossible(format!("wpd has a bug: {}", text.unwrap_or("a bake panicked"))))
    })
}
