//! Wires the stages together: file → descriptor → cell → recipe → bake → event.

use std::collections::BTreeSet;
use std::sync::Arc;

use crossbeam_channel::{Receiver, Sender};
use wpd_cache::{FileStore, Index};
use wpd_exchange::Exported;

use crate::backend::{Backend, BackendInUse};
use crate::cache_budget::CacheBudget;
use crate::error::Result;
use crate::event::Event;
use crate::export_schedule::ExportSchedule;
use crate::formats;
use crate::graph::{Graph, HlodSet};
use crate::jobs::{Direction, Finished, Jobs, Outcome, Reporter, Workers};
use crate::journal::{Journal, Query, QueryLog};
use crate::options::Options;
use crate::placement::Placer;
use crate::problems::{Owner, Problem, Problems, Severity};
use crate::snapshot::{Lookups, Snapshot};
use crate::sources::{Sources, WorldFolder};
use crate::world::World;

/// To place so many leaves large blocks behind, which the allocator would not use for the graph's small ones.
const MANY_ACTORS: usize = 50_000;

/// Each stage keeps its own state to itself. Only `tasks` reaches them from outside this file, through their methods.
pub struct Engine {
    world: Arc<World>,
    /// It comes before the journal, so that all work has ended when the index closes.
    pub(crate) jobs: Jobs,
    pub(crate) sources: Sources,
    placer: Placer,
    pub(crate) graph: Graph,
    pub(crate) journal: Journal,
    pub(crate) budget: CacheBudget,
    pub(crate) exports: ExportSchedule,
    /// It takes what the caches have, and bakes nothing.
    only_restores: bool,
    outbox: Outbox,
}

/// The events whose changes have been committed.
#[derive(Default)]
struct Outbox {
    events: Vec<Event>,
    subscribers: Vec<Sender<Event>>,
    revision: u64,
    owes_idle: bool,
}

impl Engine {
    /// Reads the world as it is now. Nothing can be saved or asked yet, so it loads the assets on this thread.
    pub(crate) fn open(world: &World, options: &Options, report: Reporter) -> Result<Self> {
        let cache = wpd_cache::prepare_folder(world.cache_folder())?;
        let index = Index::open(&cache)?;
        let files = FileStore::open(&cache)?;
        let budget = CacheBudget::open(&index, &files, options.cache_size)?;
        let workers = Arc::new(Workers::new(files, options, report));
        let files = workers.files.clone();
        let mut journal =
            Journal { index, files, problems: Problems::default(), events: Vec::new(), queries: QueryLog::default() };
        let folder = WorldFolder::new(&world.root, &options.allowed_folders);
        let jobs = Jobs::new(&world.root, workers.clone())?;
        let (sources, first_scan) =
            Sources::open(world, folder, formats::all(world, options)?, workers.library.clone(), &mut journal)?;
        let mut engine = Self {
            world: Arc::new(world.clone()),
            jobs,
            sources,
            placer: Placer::open(&journal.index)?,
            graph: Graph::open(&world.cache, options.allow_commands, &journal)?,
            budget,
            journal,
            exports: ExportSchedule::default(),
            only_restores: false,
            outbox: Outbox { owes_idle: true, ..Outbox::default() },
        };
        engine.graph.take_gpu_results(options.backend != Backend::Cpu);
        // Most of the world is as it was, and is set up while its folders are still being walked.
        engine.set_up()?;
        engine.sources.finish_scan(first_scan, &mut engine.journal)?;
        engine.set_up()?;
        engine.graph.forget_saves();
        engine.advance()?;
        Ok(engine)
    }

    /// Passes what has changed through the stages, and announces nothing.
    fn set_up(&mut self) -> Result<()> {
        let Self { sources, placer, graph, journal, jobs, .. } = self;
        // The actors of a scene are known only once it has been loaded, and they name more assets.
        let mut may_have_more = true;
        while may_have_more {
            let expanded = placer.expand(sources, journal)?;
            let job = sources.take_load_job(journal)?;
            may_have_more = job.is_some();
            if let Some(job) = job {
                let loaded = job.run(&|| ());
                sources.assets_mut().finish_load(loaded, journal)?;
            }
            placer.place(expanded, sources, journal)?;
        }
        let edits = placer.take_edits();
        if edits.values().map(Vec::len).sum::<usize>() >= MANY_ACTORS {
            (jobs.workers().options.release_freed_memory)();
        }
        graph.update(sources.settings(), edits, journal)?;
        graph.review(placer.actors(), journal)
    }

    /// Ends all work and closes the index, but frees nothing else: for a large world that takes longer than to open it.
    pub(crate) fn abandon(self) {
        let decoded = self.jobs.workers().library.memory.clone();
        std::mem::forget((self.sources, self.placer, self.graph, decoded));
    }

    /// Whether the engine has read the file at `path`, or one under it.
    pub fn knows(&self, path: &str) -> bool {
        self.sources.knows(path)
    }

    /// Takes in whatever has become of these files and folders. They are from the world's root, which is "".
    pub fn look_at(&mut self, paths: &BTreeSet<String>) -> Result<()> {
        self.sources.look_at(paths, &mut self.journal)?;
        self.advance()
    }

    /// Has the content read that only an export or the live view needs. A snapshot waits for it to load.
    pub fn read_all(&mut self) -> Result<()> {
        if self.sources.read_all(&mut self.journal)? { self.advance() } else { Ok(()) }
    }

    pub(crate) fn finish(&mut self, finished: Finished) -> Result<()> {
        let journal = &mut self.journal;
        match self.jobs.finish(finished, journal) {
            Some(Outcome::Bake { outcome, is_wanted }) => {
                self.graph.finish_bake(*outcome, is_wanted, self.placer.actors(), journal)?;
                // The news need not wait for the parent's recipe.
                journal.index.commit()?;
                self.send_events();
            }
            Some(Outcome::Measurement(id, measured)) => self.graph.finish_measurement(id, measured, journal)?,
            Some(Outcome::Download(id, found)) => self.graph.finish_download(id, found, journal)?,
            Some(Outcome::Load(outcome)) => {
                self.sources.assets_mut().finish_load(outcome, journal)?;
                self.placer.resume();
            }
            None => {}
        }
        self.advance()
    }

    /// Passes what has changed through every stage, and commits before any event can be seen.
    pub(crate) fn advance(&mut self) -> Result<()> {
        self.start_load()?;
        if !self.is_awaiting_small_load() {
            let expanded = self.placer.expand(&mut self.sources, &mut self.journal)?;
            self.placer.place(expanded, &mut self.sources, &mut self.journal)?;
            self.start_load()?;
        }
        if !self.is_awaiting_small_load() {
            self.graph.update(self.sources.settings(), self.placer.take_edits(), &mut self.journal)?;
        }
        self.graph.review(self.placer.actors(), &mut self.journal)?;
        for request in self.graph.take_requests() {
            self.jobs.submit(request, &self.journal)?;
        }
        self.jobs.start(self.graph.hierarchy(), !self.graph.is_held() && !self.only_restores)?;
        self.budget.count_growth(self.jobs.workers().files.bytes_written(), &self.journal.index)?;
        self.journal.index.commit()?;
        self.announce();
        self.graph.find_reasons(&self.jobs.building(), self.placer.actors(), &self.journal.index)
    }

    fn start_load(&mut self) -> Result<()> {
        self.sources.take_load_job(&self.journal)?.map_or(Ok(()), |job| self.jobs.load(job))
    }

    fn announce(&mut self) {
        if self.graph.hierarchy().settings.exports.is_empty() {
            self.journal.problems.clear(Owner::Exports);
        }
        if !self.is_awaiting_small_load() {
            let changes = self.journal.problems.take_changes(|path| self.sources.label_in(path));
            let event = |(problem, is_there)| if is_there { Event::Problem(problem) } else { Event::Resolved(problem) };
            self.journal.events.extend(changes.into_iter().map(event));
        }
        self.outbox.owes_idle |= self.graph.take_activity() || self.owes_exports();
        let is_at_work = !self.graph.wanted().is_empty() && !self.graph.is_held();
        if is_at_work && self.outbox.owes_idle && self.count_unfinished(&HlodSet::default()) == 0 {
            self.outbox.owes_idle = false;
            self.journal.events.push(Event::Idle);
        }
        self.send_events();
    }

    fn send_events(&mut self) {
        for event in self.journal.events.drain(..) {
            self.outbox.subscribers.retain(|subscriber| subscriber.send(event.clone()).is_ok());
            self.outbox.events.push(event);
        }
        self.outbox.revision += 1;
    }

    pub fn snapshot(&self) -> Result<Snapshot> {
        Ok(Snapshot {
            world: self.world.clone(),
            folder: self.sources.folder().clone(),
            hierarchy: self.graph.hierarchy().clone(),
            problems: self.journal.problems.current().clone(),
            building: self.jobs.building(),
            loading: self.sources.assets().loading(),
            levels: self.sources.levels().paths(),
            instances: self.placer.instances().clone(),
            workers: self.jobs.workers().clone(),
            lookups: Lookups::default(),
            _lease: self.jobs.workers().lease()?,
        })
    }

    /// Until it is false, a snapshot lacks what is being loaded.
    pub fn is_loading(&self) -> bool {
        self.jobs.is_loading()
    }

    /// Changes wait for a small load, so that an actor and its mesh that are saved together cause one bake.
    pub fn is_awaiting_small_load(&self) -> bool {
        self.jobs.has_small_load()
    }

    /// Starts to make the HLODs fresh, even those that are if `force`. Returns them with their descendants.
    pub fn demand(&mut self, selected: &HlodSet, force: bool) -> Result<HlodSet> {
        let demanded = self.graph.demand(selected, force);
        self.graph.request_uploads();
        self.advance().map(|()| demanded)
    }

    /// How many of the HLODs are yet to be dealt with. It is not 0 while loads, exports or uploads are to follow.
    pub fn remaining(&self, demanded: &HlodSet) -> usize {
        self.count_unfinished(demanded).max(self.jobs.pending_transfers(Direction::Up))
    }

    fn count_unfinished(&self, set: &HlodSet) -> usize {
        let has_more = self.is_loading() || (set.is_everything() && self.owes_exports());
        self.graph.count_stale(set).max(usize::from(has_more))
    }

    /// While it is held, the engine looks at what it is told to, but starts no bake.
    pub fn hold(&mut self, is_held: bool) -> Result<()> {
        if is_held == self.graph.is_held() {
            return Ok(());
        }
        self.graph.hold(is_held);
        self.advance()
    }

    /// It holds for the bakes that start from now on.
    pub fn use_backend(&mut self, backend: Backend) -> Result<()> {
        self.jobs.use_backend(backend)?;
        self.graph.take_gpu_results(backend != Backend::Cpu);
        self.advance()
    }

    pub fn backend_in_use(&self) -> Option<&BackendInUse> {
        self.jobs.backend_in_use()
    }

    /// Starts to measure those of the set that are fresh. Returns those that were not known yet.
    pub fn measure(&mut self, set: &HlodSet) -> Result<HlodSet> {
        let started = self.jobs.demand_measurements(set);
        self.advance().map(|()| started)
    }

    /// Those of the set whose bakes gave up so much that they may look wrong.
    pub fn doubtful(&self, set: &HlodSet) -> HlodSet {
        let hlods = self.graph.hierarchy().hlods().filter(|hlod| set.contains(hlod.id));
        HlodSet::of(hlods.filter(|hlod| hlod.appearance.as_ref().is_some_and(|it| it.is_doubtful)).map(|hlod| hlod.id))
    }

    /// An HLOD that has gone stale since [`Self::measure`] does not count.
    pub fn count_unmeasured(&self, set: &HlodSet) -> usize {
        self.jobs.count_unmeasured(set)
    }

    /// Whether there is work that waits only for [`Self::measure_while_quiet`].
    pub fn awaits_quiet(&self) -> bool {
        self.jobs.awaits_quiet() && !self.graph.is_held()
    }

    /// Measures all that is fresh, one at a time, until the next bake starts.
    pub fn measure_while_quiet(&mut self) -> Result<()> {
        self.jobs.measure_while_quiet();
        self.advance()
    }

    /// Starts to take what the shared cache has, and to give it what it lacks. It ends with the pending transfers.
    ///
    /// Unless the engine `goes_on` to other work, it bakes nothing. No rebuild policy has a say, as none has on a builder.
    pub fn exchange_with_shared_cache(&mut self, goes_on: bool) -> Result<HlodSet> {
        self.only_restores = !goes_on;
        self.forget_transfers();
        self.graph.revoke_waivers();
        self.demand(&HlodSet::default(), false)
    }

    /// The next demand looks up and publishes everything anew.
    pub fn forget_transfers(&mut self) {
        self.jobs.forget_transfers(&mut self.journal);
    }

    pub fn pending_transfers(&self) -> usize {
        self.jobs.pending_transfers(Direction::Down) + self.jobs.pending_transfers(Direction::Up)
    }

    /// Fails unless the shared cache has taken every upload and, if those are needed, answered every lookup.
    pub fn require_shared_cache(&self, needs_downloads: bool) -> Result<()> {
        self.jobs.require_shared_cache(needs_downloads)
    }

    /// Whether anything failed that may work later although no source changes, as when the disk was full.
    pub fn needs_retry(&self) -> bool {
        let in_sources = self.sources.assets().needs_retry() || self.sources.folder().has_files_in_use();
        in_sources || self.graph.needs_retry() || self.jobs.needs_retry()
    }

    pub fn retry(&mut self) -> Result<()> {
        let in_use = self.sources.folder().take_files_in_use();
        self.sources.look_at(&in_use, &mut self.journal)?;
        self.sources.assets_mut().retry();
        self.graph.retry();
        self.jobs.retry();
        self.graph.request_uploads();
        self.advance()
    }

    /// The revision to export, if the exports that `world.toml` names are behind.
    fn unexported_revision(&self) -> Option<u64> {
        let has_exports = !self.only_restores && !self.graph.hierarchy().settings.exports.is_empty();
        let has_errors = || self.journal.problems.current().has_errors_in_sources();
        self.graph.content_revision().filter(|&revision| has_exports && self.exports.is_due(revision, has_errors()))
    }

    fn owes_exports(&self) -> bool {
        self.exports.is_running() || self.unexported_revision().is_some()
    }

    /// None unless they are due and all is fresh. The caller writes them, and then calls [`Self::finish_exports`].
    pub(crate) fn start_exports(&mut self) -> Result<Option<Snapshot>> {
        let is_ready =
            !self.exports.is_running() && !self.is_loading() && self.graph.count_stale(&HlodSet::default()) == 0;
        let Some(revision) = self.unexported_revision().filter(|_| is_ready) else { return Ok(None) };
        self.exports.start(revision, self.journal.problems.current().has_errors_in_sources());
        self.snapshot().map(Some)
    }

    pub(crate) fn finish_exports(&mut self, written: Vec<Exported>, failures: Vec<Problem>) -> Result<()> {
        self.exports.finish();
        self.journal.events.extend(written.into_iter().filter(|it| it.written + it.removed > 0).map(Event::Exported));
        self.journal.problems.set(Owner::Exports, failures);
        self.advance()
    }

    /// Says why changes are not seen as they happen.
    pub fn warn_of_watcher(&mut self, message: &str) -> Result<()> {
        self.journal.problems.set(Owner::Watcher, vec![Problem::new(Severity::Warning, ".", message)]);
        self.advance()
    }

    /// It rises whenever anything may have changed.
    pub fn revision(&self) -> u64 {
        self.outbox.revision
    }

    pub fn take_events(&mut self) -> Vec<Event> {
        std::mem::take(&mut self.outbox.events)
    }

    /// It gets a copy of each event from now on.
    pub fn subscribe(&mut self) -> Receiver<Event> {
        let (sender, events) = crossbeam_channel::unbounded();
        self.outbox.subscribers.push(sender);
        events
    }

    /// The work done since the last call. The first call starts the log.
    pub fn take_query_log(&self) -> Vec<Query> {
        self.journal.queries.take()
    }
}
