//! Measures fresh HLODs against their sources.
//!
//! No save waits for it. Unasked, it runs only once the owner says that all is quiet, and stops as soon as a bake starts.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rustc_hash::FxHashMap;

use super::gpu_trial;
use super::outcome::JobReport;
use super::priority::lower_priority;
use super::workers::Workers;
use crate::backend::Backend;
use crate::error::Result;
use crate::graph::{Hierarchy, HlodId, HlodSet, subject_of};

/// Each holds the pictures of one HLOD, and the meshes and textures of its sources.
const MAX_AT_ONCE: usize = 4;

#[derive(Default)]
pub(super) struct MeasurementQueue {
    /// These are fresh, and have no measurement yet.
    pending: BTreeSet<HlodId>,
    /// Someone waits for these of them.
    demanded: BTreeSet<HlodId>,
    pub(super) is_quiet: bool,
    /// Each has the flag that cancels it.
    running: FxHashMap<HlodId, Arc<AtomicBool>>,
}

impl MeasurementQueue {
    pub(super) fn add(&mut self, id: HlodId) {
        self.pending.insert(id);
    }

    pub(super) fn cancel(&mut self, id: HlodId) {
        self.pending.remove(&id);
        self.demanded.remove(&id);
        self.cancel_running(|running| running == id);
    }

    pub(super) fn cancel_running(&self, is_unwanted: impl Fn(HlodId) -> bool) {
        for (_, cancelled) in self.running.iter().filter(|(id, _)| is_unwanted(**id)) {
            cancelled.store(true, Ordering::Relaxed);
        }
    }

    /// Returns those of the set that are yet to be measured.
    pub(super) fn demand(&mut self, set: &HlodSet) -> HlodSet {
        let wanted = || self.pending.iter().copied().filter(|&id| set.contains(id));
        self.demanded.extend(wanted());
        HlodSet::of(wanted())
    }

    pub(super) fn count_demanded(&self, set: &HlodSet) -> usize {
        self.demanded.iter().filter(|&&id| set.contains(id)).count()
    }

    pub(super) fn awaits_quiet(&self) -> bool {
        !self.is_quiet && !self.pending.is_empty()
    }

    pub(super) fn start(&mut self, hierarchy: &Arc<Hierarchy>, backend: Backend, workers: &Arc<Workers>) -> Result<()> {
        self.cancel_running(|id| !self.is_quiet && !self.demanded.contains(&id));
        let (candidates, at_once) = match self.demanded.is_empty() {
            true => (&self.pending, usize::from(self.is_quiet)),
            false => (&self.demanded, workers.options.jobs.min(MAX_AT_ONCE)),
        };
        while self.running.len() < at_once
            && let Some(&id) = candidates.iter().find(|id| !self.running.contains_key(id))
        {
            let cancelled = Arc::new(AtomicBool::new(false));
            self.running.insert(id, cancelled.clone());
            let hierarchy = hierarchy.clone();
            // Nobody waits for it, so there is time to try the GPU too.
            let may_try_gpu = backend == Backend::Auto && self.demanded.is_empty();
            workers.spawn("measure", move |workers| {
                lower_priority(&workers.options);
                let measured = workers.lend_until(&cancelled, |context| {
                    let hlod = hierarchy.hlod(id).expect("what is pending is fresh");
                    let (measurement, _) = wpd_bake::measure(&subject_of(&[hlod], &hierarchy), context)?;
                    if may_try_gpu {
                        workers.adapters.open_if_faster();
                        gpu_trial::run_if_due(hlod, workers, context);
                    }
                    Ok(measurement.of_originals(hlod.appearance.as_ref().and_then(|it| it.originals)))
                });
                workers.report(JobReport::Measurement(id, measured));
            })?;
        }
        Ok(())
    }

    /// Returns whether the measurement was still wanted.
    pub(super) fn finish(&mut self, id: HlodId) -> bool {
        let is_wanted = self.running.remove(&id).is_some_and(|cancelled| !cancelled.load(Ordering::Relaxed));
        if is_wanted {
            self.cancel(id);
        }
        is_wanted
    }
}
