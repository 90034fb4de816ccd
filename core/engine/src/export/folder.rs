//! Writes an export of the artifacts as they are in a snapshot.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};

use wpd_exchange::Exported;
use wpd_world::{ExportOptions, Gap};

use super::manifest::{ActorLists, export_plan};
use crate::error::{Result, refused};
use crate::formats::read_only_folder;
use crate::snapshot::Snapshot;
use crate::world::resolved;

/// Refuses one whose JSON files would be taken for actors, or that goes with the cache.
pub fn export_folder(snapshot: &Snapshot, folder: &Path) -> Result<PathBuf> {
    let world = &snapshot.world;
    let real = resolved(folder);
    let holds_it =
        |own: &&String| real.starts_with(snapshot.folder.locate(own).unwrap_or(resolved(&world.root).join(own)));
    let own = [&world.actors, &world.cache].into_iter().chain(&snapshot.levels).find(holds_it).cloned();
    let foreign = read_only_folder(folder).and_then(|it| Some(it.file_name()?.display().to_string()));
    own.or(foreign).map_or(Ok(real), |taken| Err(refused(format!("an export cannot go inside {taken}"))))
}

pub fn export(snapshot: &Snapshot, folder: &Path, options: ExportOptions) -> Result<Exported> {
    let _span = tracing::info_span!("export").entered();
    let folder = export_folder(snapshot, folder)?;
    let workers = &snapshot.workers;
    let lacks_oodle = snapshot.problems().iter().any(|problem| problem.unread == Some(Gap::Oodle));
    let write = || {
        let mut plan = export_plan(snapshot, ActorLists::Include);
        // One run without the library must not empty a good export.
        plan.has_errors |= lacks_oodle;
        wpd_exchange::export(plan, dunce::simplified(&folder), options, &workers.library, workers.options.jobs)
    };
    let outcome = catch_unwind(AssertUnwindSafe(write)).map_err(|_| refused("wpd has a bug: an export panicked"))?;
    let warning = lacks_oodle.then(|| format!("it lacks the {}", Gap::Oodle));
    match (outcome, warning) {
        (Ok(exported), warning) => Ok(Exported { warning, ..exported }),
        (Err(error), None) => Err(refused(format!("{error:#}"))),
        (Err(error), Some(warning)) => Err(refused(format!("{error:#}; {warning}"))),
    }
}
