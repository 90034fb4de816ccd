//! Answers a request on the caller's thread, the same way with or without a daemon.

use std::collections::{BTreeMap, BTreeSet};

use crossbeam_channel::Receiver;
use wpd_engine::export::{LiveWorld, export, export_folder};
use wpd_engine::report::{self, State};
use wpd_engine::{Engine, EngineError, Event, HlodSet, Link, Selection, Snapshot, farm, select, tasks, unreal};

use crate::protocol::{Answer, Measuring, Notice, Progress, RebuildRequest, Rebuilt, Request, Response};

type Result<T> = std::result::Result<T, EngineError>;

/// It says how much of the work on a set remains.
type Count = fn(&Engine, &HlodSet) -> usize;

pub(crate) struct Responder<'a> {
    pub(crate) link: &'a Link,
    pub(crate) is_daemon: bool,
    /// It returns false once the client has left.
    pub(crate) notify: &'a dyn Fn(Notice) -> bool,
}

/// What happened to HLODs while a request waited for them, by name.
#[derive(Default)]
struct BuildLog {
    /// Each has whether it was really baked at any time.
    made: BTreeMap<String, bool>,
    kept: BTreeSet<String>,
    deleted: BTreeSet<String>,
    /// The answer is made of these HLODs, so they must still be fresh in its snapshot.
    needed: Option<HlodSet>,
}

impl Responder<'_> {
    pub(crate) fn answer(&self, request: &Request) -> Result<Response> {
        let log = self.link.escalate(self.prepare(request))?;
        let answer = match request {
            Request::Verify => tasks::verify(self.link).map(Answer::Verification),
            Request::Collect(target) => tasks::collect(self.link, *target).map(Answer::Collection),
            Request::Delete(selection) => tasks::delete(self.link, self.select(selection)?).map(Answer::Removal),
            _ => {
                let snapshot = self.snapshot(request, log.needed.clone())?;
                let answer = self.link.escalate(self.read(request, &snapshot, log))?;
                return Ok(Response { answer, world_has_errors: snapshot.has_errors() });
            }
        };
        Ok(Response { answer: self.link.escalate(answer)?, world_has_errors: self.link.snapshot()?.has_errors() })
    }

    /// Only `status` goes ahead of a large load, and says so.
    fn snapshot(&self, request: &Request, needed: Option<HlodSet>) -> Result<Snapshot> {
        let take = |engine: &mut Engine| engine.snapshot();
        match (request, needed) {
            (Request::Status, _) => self.link.call_when(|engine| !engine.is_awaiting_small_load(), take),
            (_, Some(needed)) => self.link.call_when(move |engine| engine.remaining(&needed) == 0, take),
            (_, None) => self.link.snapshot(),
        }
    }

    fn select(&self, selection: &Selection) -> Result<HlodSet> {
        select(&self.link.snapshot()?, selection)
    }

    /// Has all baked and measured that the answer needs.
    fn prepare(&self, request: &Request) -> Result<BuildLog> {
        let mut log = BuildLog::default();
        let needs_all = match request {
            Request::Export(_, options) => options.has_actors(),
            _ => matches!(request, Request::Collision(_) | Request::Map(_) | Request::Simulate(_)),
        };
        if needs_all {
            self.link.call(Engine::read_all)?;
        }
        match request {
            Request::Check(Measuring::Wait) => self.measure(self.select(&Selection::default())?)?,
            Request::Stats(request, Measuring::Wait) => self.measure(self.select(&request.selection)?)?,
            Request::Overview(selection, _) => {
                self.build(self.select(selection)?, &mut log)?;
                self.measure(self.select(selection)?)?;
            }
            Request::Preview(request) => {
                let patterns = report::previewed(&self.link.snapshot()?, request)?;
                self.build(self.select(&Selection { patterns, layer: None })?, &mut log)?;
            }
            Request::Simulate(_) => self.build(HlodSet::default(), &mut log)?,
            Request::Export(folder, options) => {
                let snapshot = self.link.snapshot()?;
                export_folder(&snapshot, folder)?;
                let needs_hlods = !options.server || snapshot.settings().layers.iter().any(|layer| layer.on_server);
                drop(snapshot);
                if needs_hlods {
                    self.recheck()?;
                    self.build(HlodSet::default(), &mut log)?;
                }
            }
            Request::Rebuild(rebuild) if !rebuild.report_only => self.rebuild(rebuild, &mut log)?,
            // Builders would not have the last good content that stands in here for a broken file.
            Request::Plan(_) if self.link.snapshot()?.has_errors() => {}
            Request::Plan(_) | Request::Finalize(_) => {
                let goes_on = self.is_daemon;
                let start = move |engine: &mut Engine| engine.exchange_with_shared_cache(goes_on);
                self.farm_step(start, |engine, _| engine.pending_transfers(), &mut log)?;
                self.link.call(|engine| engine.require_shared_cache(true))?;
            }
            Request::Workload(workload) => {
                let selected = farm::select_workload(&self.link.snapshot()?, workload)?;
                self.farm_step(move |engine| engine.demand(&selected, false), Engine::remaining, &mut log)?;
                self.link.call(|engine| engine.require_shared_cache(false))?;
            }
            _ => {}
        }
        Ok(log)
    }

    fn read(&self, request: &Request, snapshot: &Snapshot, log: BuildLog) -> Result<Answer> {
        let status = || Answer::Status(report::Status { daemon: self.is_daemon, ..report::status(snapshot) });
        Ok(match request {
            Request::Status => status(),
            Request::List => Answer::List(report::hlods(snapshot)),
            Request::Actors => Answer::Actors(report::actors(snapshot)),
            Request::Cells => Answer::Cells(report::cells(snapshot)),
            Request::Explain(subject) => Answer::Explanation(report::explain(snapshot, subject)?),
            Request::Setup => Answer::Setup(report::setup_plan(snapshot)?),
            Request::Recipes => Answer::Recipes(report::current_recipes(snapshot)?),
            Request::Audit => Answer::Audit(unreal::audit(snapshot)?),
            Request::Check(_) => Answer::Check(report::check(snapshot)?),
            Request::Stats(request, _) => Answer::Stats(report::stats(snapshot, request)?),
            Request::Overview(selection, worst) => {
                Answer::Overview(Box::new(report::overview(snapshot, selection, *worst)?))
            }
            Request::Collision(patterns) => Answer::Collision(report::collision(snapshot, patterns)?),
            Request::Preview(request) => {
                Answer::Preview(report::preview(snapshot, &report::previewed(snapshot, request)?)?)
            }
            Request::Export(folder, options) => Answer::Exported(export(snapshot, folder, *options)?),
            Request::Map(wanted) => Answer::Map(LiveWorld::of(snapshot).draw_map(&wanted.0, &wanted.1)?),
            Request::Simulate(flight) => Answer::Simulation(LiveWorld::of(snapshot).simulate(flight)?),
            Request::Rebuild(rebuild) if rebuild.report_only => {
                let (would_build, would_delete) = report::rebuild_plan(snapshot, &rebuild.selection, rebuild.force)?;
                Answer::Rebuilt(Rebuilt { would_build, would_delete, ..self.rebuilt(snapshot, log)? })
            }
            Request::Rebuild(_) | Request::Workload(_) => Answer::Rebuilt(self.rebuilt(snapshot, log)?),
            Request::Plan(_) if snapshot.has_errors() => status(),
            Request::Plan(builders) => Answer::Plan(farm::plan(snapshot, *builders)?),
            Request::Finalize(manifest) => Answer::Finalized(farm::finalize(snapshot, manifest)),
            Request::Pause(_) | Request::Verify | Request::Collect(_) | Request::Delete(_) => {
                return Err(EngineError::Refused("that request is for the daemon or the cache".into()));
            }
        })
    }

    fn rebuilt(&self, snapshot: &Snapshot, BuildLog { made, kept, deleted, .. }: BuildLog) -> Result<Rebuilt> {
        let names =
            |baked: bool| made.iter().filter(|(_, really)| **really == baked).map(|(name, _)| name.clone()).collect();
        let backend = self.link.call(|engine| Ok(engine.backend_in_use().cloned()))?;
        Ok(Rebuilt {
            built: names(true),
            restored: names(false),
            kept: kept.into_iter().filter(|name| !made.contains_key(name)).collect(),
            deleted: deleted.into_iter().collect(),
            failed: report::names_in_state(snapshot, State::Failed),
            blocked: report::names_in_state(snapshot, State::Blocked),
            problems: snapshot.problems(),
            backend: backend.filter(|_| made.values().any(|&really| really)),
            ..Rebuilt::default()
        })
    }

    /// A command that runs alone has just checked the cache, as it opened it.
    fn recheck(&self) -> Result<()> {
        if self.is_daemon { tasks::recheck(self.link) } else { Ok(()) }
    }

    fn rebuild(&self, rebuild: &RebuildRequest, log: &mut BuildLog) -> Result<()> {
        let RebuildRequest { backend, publish, force, .. } = *rebuild;
        let events = self.link.call(move |engine| {
            backend.map_or(Ok(()), |backend| engine.use_backend(backend))?;
            if publish {
                engine.forget_transfers();
            }
            Ok(engine.subscribe())
        })?;
        self.recheck()?;
        let selected = self.select(&rebuild.selection)?;
        let demanded = self.link.call(move |engine| engine.demand(&selected, force))?;
        self.follow(&demanded, Engine::remaining, &events, log)?;
        self.measure(self.link.call(move |engine| Ok(engine.doubtful(&demanded)))?)
    }

    fn build(&self, selected: HlodSet, log: &mut BuildLog) -> Result<()> {
        let events = self.link.call(|engine| Ok(engine.subscribe()))?;
        let demanded = self.link.call(move |engine| engine.demand(&selected, false))?;
        log.needed = Some(demanded.clone());
        self.follow(&demanded, Engine::remaining, &events, log)
    }

    /// It tries once more what has failed, so that one bad moment of the shared cache does not cost a builder its work.
    fn farm_step(
        &self,
        start: impl FnOnce(&mut Engine) -> Result<HlodSet> + Send + 'static,
        count: Count,
        log: &mut BuildLog,
    ) -> Result<()> {
        let events = self.link.call(|engine| Ok(engine.subscribe()))?;
        let demanded = self.link.call(start)?;
        self.follow(&demanded, count, &events, log)?;
        self.link.call(|engine| if engine.needs_retry() { engine.retry() } else { Ok(()) })?;
        self.follow(&demanded, count, &events, log)
    }

    /// Passes events and progress on until `count` is 0.
    fn follow(&self, set: &HlodSet, count: Count, events: &Receiver<Event>, log: &mut BuildLog) -> Result<()> {
        self.count_down(set, count, |remaining| {
            for event in events.try_iter() {
                match &event {
                    Event::Built { name, cached, .. } => *log.made.entry(name.clone()).or_default() |= !cached,
                    Event::Kept { name, .. } => drop(log.kept.insert(name.clone())),
                    Event::Deleted { name, .. } => drop(log.deleted.insert(name.clone())),
                    _ => {}
                }
                (self.notify)(Notice::Event(event));
            }
            Progress { done: log.made.len() + log.kept.len(), remaining, is_measuring: false }
        })
    }

    fn measure(&self, set: HlodSet) -> Result<()> {
        let started = self.link.call(move |engine| engine.measure(&set))?;
        let mut total = 0;
        self.count_down(&started, Engine::count_unmeasured, |remaining| {
            total = total.max(remaining);
            Progress { done: total - remaining, remaining, is_measuring: true }
        })
    }

    fn count_down(&self, set: &HlodSet, count: Count, mut progress: impl FnMut(usize) -> Progress) -> Result<()> {
        let mut last = None;
        while last != Some(0) {
            let watched = set.clone();
            let counted = set.clone();
            let has_changed = move |engine: &Engine| Some(count(engine, &watched)) != last;
            let remaining = self.link.call_when(has_changed, move |engine| Ok(count(engine, &counted)))?;
            if !(self.notify)(Notice::Progress(progress(remaining))) {
                return Err(EngineError::Refused("the client has left".into()));
            }
            last = Some(remaining);
        }
        Ok(())
    }
}
