//! Exports on request, and those that `world.toml` names, which follow each change once its HLODs are fresh.

mod content;
mod snapshot;
mod stage;

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};

use wpd_exchange::Exported;
use wpd_world::{ExportOptions, SETTINGS_FILE};

use crate::db::{SettingsInput, settings};
use crate::problems::Owner;
use crate::world::resolved;
use crate::{Engine, EngineError, Event, Problem, Result, Severity};
use snapshot::Gathered;
pub use stage::Stage;

/// For each named export, what it did or why it failed.
pub(crate) type Outcomes = Vec<std::result::Result<Exported, String>>;

#[derive(Default)]
pub(crate) struct Exports {
    /// Something that they hold may have changed since they last started.
    pub(crate) is_due: bool,
    is_running: bool,
    /// They may have been refused for that, and are due again once the errors are gone.
    started_with_errors: bool,
}

impl Exports {
    pub(crate) fn new() -> Self {
        Self { is_due: true, ..Self::default() }
    }
}

impl Gathered {
    fn export(&self, folder: &Path, options: ExportOptions) -> std::result::Result<Exported, String> {
        let _span = tracing::info_span!("export").entered();
        let _in_use = self.shop.use_cache();
        let export = || wpd_exchange::export(self.snapshot(), folder, options, &self.shop.library, self.shop.jobs());
        let outcome = catch_unwind(AssertUnwindSafe(export)).map_err(|_| "wpd has a bug: an export panicked")?;
        outcome.map_err(|error| format!("{error:#}"))
    }
}

impl Engine {
    /// Of the artifacts as they are now. Returns the slow part, for any thread to run.
    pub fn export(
        &self,
        folder: &Path,
        options: ExportOptions,
    ) -> Result<impl FnOnce() -> Result<Exported> + Send + use<>> {
        let (folder, gathered) = (self.export_folder(folder).map_err(EngineError::Refused)?, self.gather());
        Ok(move || gathered.export(&folder, options).map_err(EngineError::Refused))
    }

    /// Refuses one whose JSON files would be taken for actors, or that goes with the cache.
    pub fn export_folder(&self, folder: &Path) -> std::result::Result<PathBuf, String> {
        let content = crate::unreal_content(folder).map(|_| "Content");
        let (folder, root) = (resolved(folder), resolved(&self.world.root));
        let mut taken = [&*self.world.actors, &self.world.cache].into_iter().chain(self.levels.paths());
        match taken.find(|taken| folder.starts_with(self.tree.locate(taken).unwrap_or(root.join(taken)))).or(content) {
            Some(taken) => Err(format!("an export cannot go inside {taken}")),
            None => Ok(folder),
        }
    }

    pub fn has_hlods_on_server(&self) -> bool {
        settings(&self.db).layers.iter().any(|layer| layer.on_server)
    }

    fn has_errors_in_sources(&self) -> bool {
        self.problems.errors().any(|problem| !self.problems.of(&Owner::Exports).contains(problem))
    }

    pub(crate) fn owes_exports(&self) -> bool {
        let are_wanted = self.wanted.is_everything()
            && self.may_bake()
            && SettingsInput::get(&self.db).broken_by(&self.db).is_none();
        let is_due = self.exports.is_due || (self.exports.started_with_errors && !self.has_errors_in_sources());
        self.exports.is_running || (is_due && are_wanted && !settings(&self.db).exports.is_empty())
    }

    pub(crate) fn start_exports(&mut self) -> Result<()> {
        if settings(&self.db).exports.is_empty() {
            self.problems.set(Owner::Exports, Vec::new());
        }
        if !self.owes_exports() || self.exports.is_running || !self.hlods.stale.is_empty() {
            return Ok(());
        }
        let mut taken = BTreeSet::new();
        let targets = settings(&self.db).exports.iter().map(|export| {
            let folder = self.export_folder(&self.world.root.join(&export.path)).and_then(|folder| {
                match self.tree.may_reach(&folder) {
                    true if taken.insert(folder.clone()) => Ok(folder),
                    true => Err("an earlier `[[export]]` names the same folder".into()),
                    false => Err(format!(
                        "it lies outside the world; to allow that, start wpd with --allow-folder {}",
                        folder.display()
                    )),
                }
            });
            (export.clone(), folder)
        });
        let (targets, gathered): (Vec<_>, _) = (targets.collect(), self.gather());
        self.exports.started_with_errors = self.has_errors_in_sources();
        (self.exports.is_due, self.exports.is_running, self.owes_idle) = (false, true, true);
        self.scheduler.run_exports(move || {
            let outcomes = targets.into_iter().map(|(export, folder)| {
                let outcome = folder.and_then(|folder| gathered.export(&folder, export.options));
                outcome.map_err(|cause| format!("the export to {} failed: {cause}", export.path))
            });
            outcomes.collect()
        })
    }

    pub(crate) fn take_in_exports(&mut self, outcomes: Outcomes) {
        self.exports.is_running = false;
        let mut problems = Vec::new();
        for outcome in outcomes {
            match outcome {
                Ok(exported) => {
                    self.events.extend((exported.written + exported.removed > 0).then_some(Event::Exported(exported)))
                }
                Err(cause) => problems.push(Problem::new(Severity::Error, SETTINGS_FILE, cause)),
            }
        }
        self.problems.set(Owner::Exports, problems);
    }
}
