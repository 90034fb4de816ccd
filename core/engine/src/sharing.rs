//! Looks in the shared cache for what the local one lacks, and publishes what is fresh.
//!
//! What was stale when the world was opened waits for its lookup. A save never does: its bake races the lookup.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use rayon::{ThreadPool, ThreadPoolBuilder};
use wpd_base::{Digest, Store};
use wpd_cache::{SharedCache, SharedError, Sharing, Table};

use crate::db::HlodId;
use crate::hlods::Stored;
use crate::problems::Owner;
use crate::scheduler::Work;
use crate::{Backend, Engine, EngineError, Problem, Result, Severity};

/// Each way.
const TRANSFERS_AT_ONCE: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Direction {
    Down,
    Up,
}

pub(crate) struct Transfers {
    cache: Arc<SharedCache>,
    /// By direction.
    lanes: [Lane; 2],
}

struct Lane {
    pool: ThreadPool,
    pending: usize,
    /// Why the last transfer could not be made.
    fault: Option<String>,
}

/// An HLOD's dealings with the shared cache, each by its recipe.
#[derive(Default)]
pub(crate) struct Shared {
    asked: Option<Digest>,
    answered: Option<Digest>,
    pub(crate) downloaded: Option<Digest>,
    published: Option<Digest>,
}

impl Shared {
    /// If the result is lost later, it is looked up again.
    pub(crate) fn end_lookup(&mut self) {
        (self.asked, self.answered) = (None, None);
    }
}

pub(crate) struct Transfer {
    direction: Direction,
    /// Only such a one shows by its success that the fault is over.
    began_after_fault: bool,
    hlod: HlodId,
    recipe: Digest,
    /// What came down, if anything did.
    outcome: std::result::Result<Option<Vec<u8>>, SharedError>,
}

impl Transfers {
    pub(crate) fn new(sharing: &Sharing) -> Result<Self> {
        let lane = || -> Result<Lane> {
            let pool =
                ThreadPoolBuilder::new().num_threads(TRANSFERS_AT_ONCE).thread_name(|_| "transfer".into()).build();
            Ok(Lane { pool: pool.map_err(|error| EngineError::Threads(error.to_string()))?, pending: 0, fault: None })
        };
        Ok(Self { cache: Arc::new(SharedCache::new(sharing)), lanes: [lane()?, lane()?] })
    }
}

impl Engine {
    pub fn pending_transfers(&self) -> usize {
        self.pending(Direction::Down) + self.pending(Direction::Up)
    }

    pub(crate) fn pending(&self, direction: Direction) -> usize {
        self.transfers.as_ref().map_or(0, |transfers| transfers.lanes[direction as usize].pending)
    }

    pub(crate) fn publishes(&self) -> bool {
        self.transfers.as_ref().is_some_and(|transfers| transfers.cache.sharing.writable)
    }

    /// For work that is of no use without the shared cache.
    pub(crate) fn require_shared(&self, direction: Direction) -> Result<()> {
        let transfers = self.transfers.as_ref().ok_or(EngineError::Refused("there is no shared cache".into()))?;
        match &transfers.lanes[direction as usize].fault {
            Some(cause) => {
                Err(EngineError::Refused(format!("the shared cache {}: {cause}", transfers.cache.sharing.location)))
            }
            None => Ok(()),
        }
    }

    /// Starts a lookup if there has been none. Returns whether the bake should wait for it.
    pub(crate) fn awaits_lookup(&mut self, id: HlodId, recipe: Digest) -> bool {
        if self.transfers.is_none() {
            return false;
        }
        if self.hlods.get_mut(id).shared.asked.replace(recipe) != Some(recipe) {
            self.hlods.get_mut(id).shared.answered = None;
            self.start_transfer(Direction::Down, id, recipe, move |cache, local| cache.fetch(recipe, local));
        }
        let hlod = self.hlods.get(id);
        hlod.shared.answered != Some(recipe) && hlod.save == 0
    }

    /// The next demand looks up and publishes everything anew.
    pub fn forget_transfers(&mut self) {
        let Some(transfers) = &mut self.transfers else { return };
        transfers.cache.start_afresh();
        transfers.lanes.iter_mut().for_each(|lane| lane.fault = None);
        for owner in [Owner::Shared(Direction::Down), Owner::Shared(Direction::Up), Owner::SharedDamage] {
            self.problems.set(owner, Vec::new());
        }
        for id in self.hlods.live().map(|(id, ..)| id).collect::<Vec<_>>() {
            self.hlods.get_mut(id).shared = Shared::default();
        }
    }

    /// For an HLOD that is fresh.
    pub(crate) fn publish(&mut self, id: HlodId) -> Result<()> {
        let Some((recipe, _)) = self.hlods.get(id).input.slot(&self.db).result else { return Ok(()) };
        if !self.publishes()
            || !self.wanted.includes(id)
            || self.hlods.get_mut(id).shared.published.replace(recipe) == Some(recipe)
        {
            return Ok(());
        }
        if let Some(stored) = self.index.get::<Stored>(Table::Results, &recipe.to_string())? {
            let (blobs, value) = (stored.blobs().collect(), wpd_base::encode(&stored));
            // Everyone takes what a CPU has baked.
            let is_as_good = move |theirs: &[u8]| {
                wpd_base::decode::<Stored>(theirs)
                    .is_some_and(|it| it.product.report.on_gpu <= stored.product.report.on_gpu)
            };
            self.start_transfer(Direction::Up, id, recipe, move |cache, local| {
                cache.publish((recipe, blobs, value), is_as_good, local).map(|()| None)
            });
        }
        Ok(())
    }

    /// Those that failed before.
    pub(crate) fn publish_again(&mut self) {
        self.transfers.iter().for_each(|transfers| transfers.cache.end_write_outage());
        let unpublished = self.hlods.live().filter(|(_, hlod, _)| self.publishes() && hlod.shared.published.is_none());
        unpublished.map(|(id, ..)| id).collect::<Vec<_>>().into_iter().for_each(|id| self.hlods.mark(id));
    }

    fn start_transfer(
        &mut self,
        direction: Direction,
        hlod: HlodId,
        recipe: Digest,
        work: impl FnOnce(&SharedCache, &dyn Store) -> std::result::Result<Option<Vec<u8>>, SharedError> + Send + 'static,
    ) {
        let Some(transfers) = &mut self.transfers else { return };
        let (lane, cache, shop) =
            (&mut transfers.lanes[direction as usize], Arc::downgrade(&transfers.cache), self.scheduler.shop());
        lane.pending += 1;
        let began_after_fault = lane.fault.is_some();
        lane.pool.spawn_fifo(move || {
            // What is still queued when its engine ends is dropped.
            let Some(cache) = cache.upgrade() else { return };
            let outcome = catch_unwind(AssertUnwindSafe(|| work(&cache, &*shop.library.store)));
            let outcome = outcome.unwrap_or(Err(SharedError::Unusable("a transfer panicked".into())));
            shop.report(Work::Transfer(Box::new(Transfer { direction, began_after_fault, hlod, recipe, outcome })));
        });
    }

    pub(crate) fn take_in_transfer(
        &mut self,
        Transfer { direction, began_after_fault, hlod: id, recipe, outcome }: Transfer,
    ) -> Result<()> {
        let Some(transfers) = &mut self.transfers else { return Ok(()) };
        let (lane, location) = (&mut transfers.lanes[direction as usize], transfers.cache.sharing.location.to_string());
        let warning = |text| vec![Problem::new(Severity::Warning, &location, text)];
        lane.pending -= 1;
        match &outcome {
            Err(damage @ SharedError::Damaged(_)) => {
                self.problems
                    .set(Owner::SharedDamage, warning(format!("{damage} in the shared cache, so it is baked here")));
            }
            // The bake that follows will name the local cache.
            Err(SharedError::Local(_)) if direction == Direction::Down => {}
            Err(error) if lane.fault.is_none() => {
                lane.fault = Some(error.to_string());
                let what = if direction == Direction::Up {
                    "written, so nothing is shared"
                } else {
                    "read, so HLODs are baked here"
                };
                self.problems
                    .set(Owner::Shared(direction), warning(format!("the shared cache cannot be {what}: {error}")));
            }
            Err(_) => {}
            Ok(_) if began_after_fault && !(direction == Direction::Up && self.could_not_store) => {
                lane.fault = None;
                self.problems.set(Owner::Shared(direction), Vec::new());
            }
            Ok(_) => {}
        }
        if direction == Direction::Up {
            self.could_not_store |= outcome.is_err();
            self.hlods.get_mut(id).shared.published.take_if(|published| *published == recipe && outcome.is_err());
            return Ok(());
        }
        // Whoever asks for the CPU may rely on its exact bytes.
        let takes_gpu_results = self.scheduler.backend != Backend::Cpu;
        let stored = outcome.ok().flatten().and_then(|value| wpd_base::decode::<Stored>(&value));
        if let Some(stored) = stored.filter(|stored| takes_gpu_results || !stored.product.report.on_gpu)
            && self.find_result(recipe)?.is_none()
        {
            self.index.put(Table::Results, &recipe.to_string(), &stored)?;
            let shared = &mut self.hlods.get_mut(id).shared;
            (shared.downloaded, shared.published) = (Some(recipe), Some(recipe));
        }
        let shared = &mut self.hlods.get_mut(id).shared;
        if shared.asked == Some(recipe) {
            shared.answered = Some(recipe);
            self.hlods.mark(id);
        }
        Ok(())
    }
}
