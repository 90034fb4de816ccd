//! Answers requests from an engine, the same way with or without a daemon.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use wpd_engine::farm::Manifest;
use wpd_engine::report::State;
use wpd_engine::{Demand, Engine, EngineError, Event, ExportOptions, Selection};

use wpd_inspect::{Flight, draw_scene, simulate};

use crate::{Answer, Progress, Rebuilt, Request, Response};

pub(crate) enum Handling {
    Answered(Response),
    Deferred(Deferred),
    Rebuilding(Rebuild),
    /// The cache is in use; ask again.
    Busy,
}

/// A rebuild that waits for its bakes.
pub(crate) struct Rebuild {
    demand: Demand,
    /// Whether each was really baked at any time during the rebuild.
    made: BTreeMap<String, bool>,
    kept: BTreeSet<String>,
    deleted: BTreeSet<String>,
    sequel: Option<Sequel>,
}

/// What a rebuild was for.
enum Sequel {
    Preview(String),
    Export(PathBuf, ExportOptions),
    Simulate(Box<Flight>),
    Plan(usize),
    Workload,
    Finalize(Box<Manifest>),
}

/// The rest of the work for an answer, which needs the engine no more.
pub(crate) type Deferred = Box<dyn FnOnce() -> Result<Response, EngineError> + Send>;

fn defer<T: 'static>(
    engine: &Engine,
    work: impl FnOnce() -> Result<T, EngineError> + Send + 'static,
    answer: fn(T) -> Answer,
) -> Deferred {
    let world_has_errors = engine.has_errors();
    Box::new(move || Ok(Response { answer: answer(work()?), world_has_errors }))
}

fn respond(engine: &Engine, answer: Answer) -> Response {
    Response { answer, world_has_errors: engine.has_errors() }
}

pub(crate) fn handle(engine: &mut Engine, request: &Request, daemon: bool) -> Result<Handling, EngineError> {
    let answer = match request {
        Request::Pause(_) => return Err(EngineError::Refused("only a daemon can pause".into())),
        Request::Status => Answer::Status(engine.status(daemon)),
        Request::List => Answer::List(engine.hlod_list()),
        Request::Actors => Answer::Actors(engine.actor_list()),
        Request::Cells => Answer::Cells(engine.cell_list()),
        Request::Explain(subject) => Answer::Explanation(engine.explain(subject)?),
        Request::Verify => Answer::Verification(engine.verify()?),
        Request::Collect(target) => match engine.collect(*target)? {
            Some(collection) => Answer::Collection(collection),
            None => return Ok(Handling::Busy),
        },
        Request::Setup => Answer::Setup(engine.setup_plan()?),
        Request::Audit => Answer::Audit(engine.audit()?),
        Request::Check => Answer::Check(engine.check()),
        Request::Stats(selection) => Answer::Stats(engine.stats(selection)?),
        Request::Delete(selection) => Answer::Removal(engine.delete(selection)?),
        Request::Collision(patterns) => {
            return Ok(Handling::Deferred(defer(engine, engine.collision(patterns)?, Answer::Collision)));
        }
        Request::Rebuild(rebuild) if rebuild.report_only => {
            let (would_build, would_delete) = engine.plan(&rebuild.selection, rebuild.force)?;
            Answer::Rebuilt(Rebuilt { would_build, would_delete, ..troubles(engine) })
        }
        Request::Rebuild(rebuild) => {
            rebuild.backend.map(|backend| engine.use_backend(backend)).transpose()?;
            if daemon {
                engine.recheck()?;
            }
            if rebuild.publish {
                engine.forget_transfers();
            }
            return Ok(Rebuild::start(engine.demand(&rebuild.selection, rebuild.force)?, None));
        }
        // Builders would not have the last good content that stands in here for a broken file.
        Request::Plan(_) if engine.has_errors() => Answer::Status(engine.status(daemon)),
        Request::Plan(builders) => {
            return Ok(Rebuild::start(engine.exchange_with_shared(daemon)?, Some(Sequel::Plan(*builders))));
        }
        Request::Workload(workload) => {
            return Ok(Rebuild::start(engine.demand_workload(workload)?, Some(Sequel::Workload)));
        }
        Request::Finalize(manifest) => {
            return Ok(Rebuild::start(engine.exchange_with_shared(daemon)?, Some(Sequel::Finalize(manifest.clone()))));
        }
        Request::Preview(subject) => {
            let name = engine.name_one(subject)?;
            return Ok(Rebuild::start(
                engine.demand(&Selection { patterns: vec![name.clone()], layer: None }, false)?,
                Some(Sequel::Preview(name)),
            ));
        }
        Request::Map(wanted) => {
            let (stage, (scene, options)) = (engine.stage(), *wanted.clone());
            let draw = move || {
                let stage = stage();
                draw_scene(stage.manifest.clone(), &stage.builds, &scene, &options, &|file| stage.weigh(file))
                    .map_err(EngineError::Refused)
            };
            return Ok(Handling::Deferred(defer(engine, draw, Answer::Map)));
        }
        Request::Simulate(flight) => {
            return Ok(Rebuild::start(
                engine.demand(&Selection::default(), false)?,
                Some(Sequel::Simulate(flight.clone())),
            ));
        }
        Request::Export(folder, options) => {
            let sequel = Some(Sequel::Export(engine.export_folder(folder).map_err(EngineError::Refused)?, *options));
            if options.server && !engine.has_hlods_on_server() {
                return Ok(Handling::Deferred(defer(engine, engine.export(folder, *options)?, Answer::Exported)));
            }
            if daemon {
                engine.recheck()?;
            }
            return Ok(Rebuild::start(engine.demand(&Selection::default(), false)?, sequel));
        }
    };
    Ok(Handling::Answered(respond(engine, answer)))
}

fn troubles(engine: &Engine) -> Rebuilt {
    let (failed, blocked) = (engine.names_in_state(State::Failed), engine.names_in_state(State::Blocked));
    Rebuilt { failed, blocked, problems: engine.problems(), ..Rebuilt::default() }
}

impl Rebuild {
    fn start(demand: Demand, sequel: Option<Sequel>) -> Handling {
        Handling::Rebuilding(Self {
            demand,
            made: BTreeMap::new(),
            kept: BTreeSet::new(),
            deleted: BTreeSet::new(),
            sequel,
        })
    }

    pub(crate) fn note(&mut self, event: &Event) {
        match event {
            Event::Built { name, cached, .. } => *self.made.entry(name.clone()).or_default() |= !cached,
            Event::Kept { name, .. } => drop(self.kept.insert(name.clone())),
            Event::Deleted { name, .. } => drop(self.deleted.insert(name.clone())),
            _ => {}
        }
    }

    pub(crate) fn progress(&self, engine: &Engine) -> Progress {
        let remaining = match self.sequel {
            Some(Sequel::Plan(_) | Sequel::Finalize(_)) => engine.pending_transfers(),
            _ => engine.remaining(&self.demand),
        };
        Progress { done: self.made.len() + self.kept.len(), remaining }
    }

    pub(crate) fn conclude(self, engine: &Engine) -> Result<Deferred, EngineError> {
        match &self.sequel {
            Some(Sequel::Preview(name)) => return Ok(defer(engine, engine.preview(name)?, Answer::Preview)),
            Some(Sequel::Export(folder, options)) => {
                return Ok(defer(engine, engine.export(folder, *options)?, Answer::Exported));
            }
            Some(Sequel::Simulate(flight)) => {
                let (stage, flight) = (engine.stage(), flight.clone());
                let fly = move || {
                    let stage = stage();
                    simulate(&stage.manifest, &flight, &|file| stage.weigh(file)).map_err(EngineError::Refused)
                };
                return Ok(defer(engine, fly, Answer::Simulation));
            }
            Some(Sequel::Plan(builders)) => {
                let manifest = engine.plan_workloads(*builders);
                return Ok(defer(engine, || manifest, Answer::Plan));
            }
            Some(Sequel::Finalize(manifest)) => {
                let finalized = engine.finalize(manifest);
                return Ok(defer(engine, || finalized, Answer::Finalized));
            }
            Some(Sequel::Workload) => engine.require_uploads()?,
            None => {}
        }
        let backend = engine.backend_in_use().filter(|_| self.made.values().any(|&really| really)).cloned();
        let names = |baked: bool| {
            self.made.iter().filter(|(_, really)| **really == baked).map(|(name, _)| name.clone()).collect()
        };
        let (built, restored, deleted) = (names(true), names(false), self.deleted.into_iter().collect());
        let kept = self.kept.into_iter().filter(|name| !self.made.contains_key(name)).collect();
        let rebuilt = Rebuilt { built, restored, kept, deleted, backend, ..troubles(engine) };
        Ok(defer(engine, || Ok(rebuilt), Answer::Rebuilt))
    }
}
