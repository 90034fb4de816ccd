//! Finds what no file event tells of: sources that changed unseen, and files of the cache that were lost or damaged.

use std::collections::{BTreeSet, HashMap};

use serde::{Deserialize, Serialize};
use wpd_base::{Blob, Store, locked, parallel};
use wpd_cache::{FileStore, Table};

use crate::engine::Engine;
use crate::error::Result;
use crate::graph::{HlodId, ResultRow};
use crate::link::Link;
use crate::problems::Owner;
use crate::snapshot::Snapshot;

#[derive(Clone, Copy, PartialEq)]
pub enum SweepScope {
    /// Every file of the world.
    Sources,
    /// The assets, and the current files of the cache.
    Cache,
    Everything,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Verification {
    /// So many files were hashed.
    pub checked: usize,
    /// The paths of files that were damaged, or missing although a result names them.
    pub damaged: Vec<String>,
    /// The names of HLODs that lost their artifacts just now.
    pub dropped: Vec<String>,
}

/// Returns the names of the HLODs that lost their results. If all is well, nothing is said.
pub fn sweep(link: &Link, scope: SweepScope) -> Result<Vec<String>> {
    let (snapshot, sources) = link.call(|engine| Ok((engine.snapshot()?, engine.sources.sweep())))?;
    let span = tracing::info_span!("sweep").entered();
    let suspects = parallel::on_pool(&snapshot.workers.new_idle_pool("sweep")?, || match scope {
        SweepScope::Cache => Ok(sources.check_assets()),
        _ => snapshot.read_index(|index| sources.check_all(index)),
    })?;
    let incomplete = if scope == SweepScope::Sources { Vec::new() } else { incomplete_results(&snapshot)? };
    drop((snapshot, span));
    link.call(move |engine| {
        if scope == SweepScope::Everything && !engine.journal.problems.current().of(&Owner::Exports).is_empty() {
            engine.exports.distrust();
        }
        engine.sources.follow_up(suspects, &mut engine.journal)?;
        let dropped = engine.graph.drop_lost_results(&incomplete, &engine.journal)?;
        engine.advance().map(|()| dropped)
    })
}

/// Checks the cache's own files, and has the named exports checked.
pub fn recheck(link: &Link) -> Result<()> {
    sweep(link, SweepScope::Cache)?;
    link.call(|engine| {
        engine.exports.distrust();
        engine.advance()
    })
}

/// Stores again what the bakes of these HLODs have missed, and lets them go on.
pub(crate) fn recover(link: &Link, missed: Vec<HlodId>) -> Result<()> {
    sweep(link, SweepScope::Cache)?;
    let resume = move |engine: &mut Engine| {
        engine.graph.resume_after_sweep(&missed);
        engine.advance()
    };
    link.call_when(|engine| !engine.is_loading(), resume)
}

/// Many results share their files, so each is looked for once.
fn missing_blobs(row: &ResultRow, files: &FileStore, present: &mut HashMap<Blob, bool>) -> Vec<Blob> {
    row.blobs().filter(|&blob| !*present.entry(blob).or_insert_with(|| files.contains(blob))).collect()
}

fn incomplete_results(snapshot: &Snapshot) -> Result<Vec<HlodId>> {
    let mut present = HashMap::new();
    let mut incomplete = Vec::new();
    for hlod in snapshot.hierarchy.hlods().filter(|hlod| hlod.result.is_some()) {
        let missing = snapshot.result_row(hlod)?.map(|row| missing_blobs(&row, &snapshot.workers.files, &mut present));
        if missing.is_none_or(|missing| !missing.is_empty()) {
            incomplete.push(hlod.id);
        }
    }
    Ok(incomplete)
}

/// Checks the cache against its hashes, and drops what is damaged so that the next build makes it again.
pub fn verify(link: &Link) -> Result<Verification> {
    let workers = link.call(|engine| Ok(engine.jobs.workers().clone()))?;
    let _no_eviction = locked(&workers.maintenance);
    let snapshot = link.snapshot()?;
    snapshot.read_index(|index| Ok(index.check()?))?;
    let scrub = parallel::on_pool(&workers.new_idle_pool("verify")?, || workers.files.scrub(workers.is_stopping()));
    let mut damaged = BTreeSet::from_iter(scrub.damaged);
    let mut present = HashMap::new();
    let mut broken_rows = Vec::new();
    let check_row = |key: &str, row: ResultRow| {
        let missing = missing_blobs(&row, &workers.files, &mut present);
        broken_rows.extend((!missing.is_empty()).then(|| key.to_owned()));
        damaged.extend(missing);
    };
    snapshot.read_index(|index| Ok(index.for_each(Table::Results, check_row)?))?;
    let damaged: Vec<_> =
        damaged.into_iter().map(|blob| FileStore::path_in_world(&snapshot.world.cache, blob)).collect();
    drop(snapshot);
    link.call(move |engine| {
        broken_rows.iter().try_for_each(|key| engine.journal.index.remove(Table::Results, key))?;
        engine.advance()
    })?;
    let dropped = if damaged.is_empty() { Vec::new() } else { sweep(link, SweepScope::Cache)? };
    Ok(Verification { checked: scrub.checked, damaged, dropped })
}
