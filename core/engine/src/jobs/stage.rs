//! Takes requests for jobs, and gives their outcomes.

use std::path::Path;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use wpd_base::parallel;

use super::bakes::Bakes;
use super::measurements::MeasurementQueue;
use super::outcome::{Direction, Finished, JobReport, Outcome};
use super::transfers::Transfers;
use super::workers::Workers;
use crate::backend::{Backend, BackendInUse};
use crate::error::{Result, refused};
use crate::event::Event;
use crate::graph::{Hierarchy, HlodId, HlodSet, JobRequest};
use crate::journal::Journal;
use crate::sources::LoadJob;

pub(crate) struct Jobs {
    workers: Arc<Workers>,
    bakes: Bakes,
    measurements: MeasurementQueue,
    transfers: Option<Transfers>,
    /// The running loads are by ticket, each with whether it is large.
    loads: FxHashMap<u64, bool>,
    /// This is the one that was last announced.
    backend_in_use: Option<BackendInUse>,
}

/// Nothing writes to the cache or to an export once this has returned, so the cache's lock can go.
impl Drop for Jobs {
    fn drop(&mut self) {
        self.bakes.cancel_running();
        self.measurements.cancel_running(|_| true);
        self.workers.stop();
    }
}

impl Jobs {
    pub(crate) fn new(root: &Path, workers: Arc<Workers>) -> Result<Self> {
        let mut bakes = Bakes::new(root.into(), &workers)?;
        bakes.use_backend(workers.options.backend, &workers)?;
        let measurements = MeasurementQueue::default();
        let transfers = workers.options.sharing.as_ref().map(|it| Transfers::new(it, workers.clone())).transpose()?;
        Ok(Self { workers, bakes, measurements, transfers, loads: FxHashMap::default(), backend_in_use: None })
    }

    pub(crate) fn workers(&self) -> &Arc<Workers> {
        &self.workers
    }

    pub(crate) fn submit(&mut self, request: JobRequest, journal: &Journal) -> Result<()> {
        match (request, &mut self.transfers) {
            (JobRequest::Bake(job), transfers) => {
                let lookups = transfers.as_mut().filter(|_| job.redone.is_none());
                let is_answered = lookups.is_none_or(|it| it.look_up(job.priority.hlod, job.ready.digest));
                // What was stale when the world was opened waits for its lookup. A save's bake races it instead.
                if is_answered || job.priority.save.0 > 0 {
                    self.bakes.submit(job);
                }
            }
            (JobRequest::CancelBake(id), transfers) => {
                self.bakes.cancel(id);
                transfers.iter_mut().for_each(|transfers| transfers.end_lookup(id));
            }
            (JobRequest::Upload(id, recipe), Some(transfers)) => transfers.publish(id, recipe, &journal.index)?,
            (JobRequest::Upload(..), None) => {}
            (JobRequest::Measure(id), _) => self.measurements.add(id),
            (JobRequest::CancelMeasurement(id), _) => self.measurements.cancel(id),
        }
        Ok(())
    }

    /// Starts as many of the bakes and measurements as there is room for.
    pub(crate) fn start(&mut self, hierarchy: &Arc<Hierarchy>, may_bake: bool) -> Result<()> {
        if may_bake {
            self.bakes.start(&self.workers)?;
        }
        self.measurements.is_quiet &= may_bake && self.bakes.is_idle();
        self.measurements.start(hierarchy, self.bakes.backend, &self.workers)
    }

    /// Each load has threads of its own, so that a small one never waits behind a large one.
    pub(crate) fn load(&mut self, job: LoadJob) -> Result<()> {
        // A ticket may be used again once it has left `loads`, since its load has then made its last report.
        let ticket = self.loads.keys().max().map_or(0, |last| last + 1);
        self.loads.insert(ticket, false);
        let pool = self.workers.new_pool("loader", job.len().min(self.workers.options.jobs))?;
        self.workers.spawn("load", move |workers| {
            let outcome = parallel::on_pool(&pool, || job.run(&|| workers.report(JobReport::LargeLoad(ticket))));
            workers.report(JobReport::Load(ticket, outcome));
        })
    }

    /// None if the earlier stages need not know.
    pub(crate) fn finish(&mut self, Finished(report): Finished, journal: &mut Journal) -> Option<Outcome> {
        match report {
            JobReport::Bake { ticket, outcome, backend } => {
                if backend.is_some() && backend != self.backend_in_use {
                    journal.events.extend(backend.clone().map(Event::Backend));
                    self.backend_in_use = backend;
                }
                let is_wanted = self.bakes.finish(ticket, outcome.seconds);
                Some(Outcome::Bake { outcome, is_wanted })
            }
            JobReport::Measurement(id, measured) => {
                let is_wanted = self.measurements.finish(id);
                is_wanted.then_some(Outcome::Measurement(id, measured))
            }
            JobReport::Transfer(transfer) => {
                let looked_up = (transfer.direction == Direction::Down).then_some(transfer.hlod);
                let found = self.transfers.as_mut()?.finish(transfer, self.bakes.backend, &mut journal.problems);
                looked_up.map(|id| Outcome::Download(id, found))
            }
            JobReport::LargeLoad(ticket) => {
                self.loads.insert(ticket, true);
                None
            }
            JobReport::Load(ticket, outcome) => {
                self.loads.remove(&ticket);
                Some(Outcome::Load(outcome))
            }
        }
    }

    pub(crate) fn is_loading(&self) -> bool {
        !self.loads.is_empty()
    }

    pub(crate) fn has_small_load(&self) -> bool {
        self.loads.values().any(|is_large| !is_large)
    }

    pub(crate) fn is_baking(&self) -> bool {
        !self.bakes.is_idle()
    }

    pub(crate) fn building(&self) -> Vec<HlodId> {
        self.bakes.building()
    }

    pub(crate) fn use_backend(&mut self, backend: Backend) -> Result<()> {
        self.bakes.use_backend(backend, &self.workers)
    }

    pub(crate) fn backend_in_use(&self) -> Option<&BackendInUse> {
        self.backend_in_use.as_ref()
    }

    pub(crate) fn demand_measurements(&mut self, set: &HlodSet) -> HlodSet {
        self.measurements.demand(set)
    }

    pub(crate) fn count_unmeasured(&self, set: &HlodSet) -> usize {
        self.measurements.count_demanded(set)
    }

    pub(crate) fn awaits_quiet(&self) -> bool {
        self.measurements.awaits_quiet() && self.bakes.is_idle()
    }

    pub(crate) fn measure_while_quiet(&mut self) {
        self.measurements.is_quiet = true;
    }

    pub(crate) fn pending_transfers(&self, direction: Direction) -> usize {
        self.transfers.as_ref().map_or(0, |transfers| transfers.pending(direction))
    }

    /// It is for work that is of no use unless the shared cache takes uploads and, if need be, gives downloads.
    pub(crate) fn require_shared_cache(&self, needs_downloads: bool) -> Result<()> {
        let transfers = self.transfers.as_ref().ok_or_else(|| refused("there is no shared cache"))?;
        if needs_downloads {
            transfers.require(Direction::Down)?;
        }
        transfers.require(Direction::Up)
    }

    pub(crate) fn forget_transfers(&mut self, journal: &mut Journal) {
        self.transfers.iter_mut().for_each(|transfers| transfers.forget(&mut journal.problems));
    }

    pub(crate) fn needs_retry(&self) -> bool {
        self.transfers.as_ref().is_some_and(|transfers| transfers.needs_retry)
    }

    pub(crate) fn retry(&mut self) {
        self.transfers.iter_mut().for_each(Transfers::retry);
    }
}
