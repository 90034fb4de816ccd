//! Keeps the cache within its size, by dropping what was used longest ago. What is current always stays.
//!
//! It runs beside the bakes. It first has the cache note every file that is used from then on, and waits for the work
//! that had begun before. A file that neither the world nor any later work has used can then go.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use wpd_base::{Blob, CompactSort, Digest, locked, parallel};
use wpd_cache::{CachedFile, Index, Item, Table};

use super::sweep::{SweepScope, sweep};
use crate::cache_budget::CacheSize;
use crate::engine::Engine;
use crate::error::Result;
use crate::graph::{HlodRow, HlodSet, ResultRow, colliders};
use crate::jobs::Workers;
use crate::link::Link;
use crate::problems::{Owner, Problem, Severity};
use crate::snapshot::Snapshot;
use crate::sources::AssetRow;

/// The engine's thread deletes so many rows in one step, which no save will notice.
const ROWS_AT_ONCE: usize = 32;

#[derive(Debug, Serialize, Deserialize)]
pub struct Collection {
    pub removed_files: usize,
    pub freed_bytes: u64,
    /// So many are left.
    pub bytes: u64,
    /// The world as it is now needs so many of them.
    pub current_bytes: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Removal {
    /// The HLODs' names.
    pub deleted: Vec<String>,
    pub freed_bytes: u64,
    /// Whether a daemon is already baking them again.
    pub rebuilding: bool,
}

/// A row of the index that the world does not need now.
#[derive(Clone)]
struct SpareRow {
    table: Table,
    key: String,
    blobs: Vec<Blob>,
    /// It stopped being an HLOD's at this time, in nanoseconds.
    last_use: u64,
}

struct Usage {
    current: FxHashSet<Item>,
    spare_rows: Vec<SpareRow>,
}

/// Counts the cache's files if they never have been, and evicts if they are too many.
pub fn tidy(link: &Link) -> Result<()> {
    let (workers, budget) = link.call(|engine| Ok((engine.jobs.workers().clone(), engine.budget)))?;
    if budget.is_unknown() {
        let written = workers.files.bytes_written();
        let bytes = inventory(&workers)?.iter().map(|entry| entry.bytes).sum();
        link.call(move |engine| {
            engine.budget.set(CacheSize { bytes, needed: 0 }, written, &engine.journal.index)?;
            engine.advance()
        })?;
    }
    // A bake stores its memos after it has reported, and a command that ends now would never count those.
    workers.await_earlier_work();
    link.call(|engine| engine.advance())?;
    if link.call(|engine| Ok(engine.budget.is_exceeded()))? {
        evict(link, &workers, workers.options.cache_size / 5 * 4)?;
    }
    Ok(())
}

/// Evicts down to `target` bytes. It lets the bakes end first, since they outdate more, unless saves keep coming.
pub fn collect(link: &Link, target: u64) -> Result<Collection> {
    let saves = link.call_when(|engine| !engine.is_loading(), |engine| Ok(engine.graph.saves()))?;
    let may_start = move |engine: &Engine| !engine.jobs.is_baking() || engine.graph.saves() != saves;
    let workers = link.call_when(may_start, |engine| Ok(engine.jobs.workers().clone()))?;
    evict(link, &workers, target)
}

fn inventory(workers: &Workers) -> Result<Vec<CachedFile>> {
    Ok(parallel::on_pool(&workers.new_idle_pool("inventory")?, || workers.files.inventory()))
}

fn evict(link: &Link, workers: &Workers, target: u64) -> Result<Collection> {
    let _span = tracing::info_span!("evict").entered();
    let _only_one = locked(&workers.maintenance);
    let _noting = workers.files.note_uses();
    workers.await_earlier_work();
    let Usage { current, spare_rows } = find_usage(link, workers)?;
    let written = workers.files.bytes_written();
    let (needed, mut spare): (Vec<_>, Vec<_>) =
        inventory(workers)?.into_iter().partition(|it| current.contains(&it.item));
    sort_newest_first(&mut spare, &spare_rows);
    let current_bytes: u64 = needed.iter().map(|entry| entry.bytes).sum();
    let mut bytes = current_bytes;
    let mut staying = current;
    let mut spare = spare.into_iter().peekable();
    while let Some(entry) = spare.next_if(|entry| bytes + entry.bytes <= target) {
        bytes += entry.bytes;
        staying.insert(entry.item);
    }

    // Rows go first, so that none is left to name a file that is gone.
    let going = spare_rows.into_iter().filter_map(|row| {
        let blobs: Vec<Blob> = row.blobs.iter().copied().filter(|&blob| !staying.contains(&Item::Blob(blob))).collect();
        (row.blobs.is_empty() || !blobs.is_empty()).then_some(SpareRow { blobs, ..row })
    });
    for rows in going.collect::<Vec<_>>().chunks(ROWS_AT_ONCE) {
        remove_rows(link, rows.to_vec())?;
    }
    let mut collection = Collection { removed_files: 0, freed_bytes: 0, bytes, current_bytes };
    for entry in spare {
        let freed = workers.files.remove_unless_used(entry.item);
        collection.removed_files += usize::from(freed.is_some());
        collection.freed_bytes += freed.unwrap_or(0);
        collection.bytes += if freed.is_some() { 0 } else { entry.bytes };
    }
    let size = CacheSize { bytes: collection.bytes, needed: current_bytes + (collection.bytes - bytes) };
    link.call(move |engine| {
        let warning = size_warning(&engine.snapshot()?, current_bytes);
        engine.budget.set(size, written, &engine.journal.index)?;
        engine.journal.problems.set(Owner::Cache, Vec::from_iter(warning));
        engine.advance()
    })?;
    Ok(collection)
}

fn size_warning(snapshot: &Snapshot, current_bytes: u64) -> Option<Problem> {
    let cap = snapshot.workers.options.cache_size;
    let needed = current_bytes.div_ceil(1 << 20);
    let allowed = cap >> 20;
    let message = format!(
        "what is current takes {needed} MiB, more than the --cache-size of {allowed}; no earlier result is kept"
    );
    (current_bytes > cap).then(|| Problem::new(Severity::Warning, &snapshot.world.cache, message))
}

/// A blob counts as used when the last result that names it was.
fn sort_newest_first(entries: &mut [CachedFile], rows: &[SpareRow]) {
    let mut last_uses = FxHashMap::<Item, u64>::default();
    for row in rows {
        for &blob in &row.blobs {
            let last = last_uses.entry(Item::Blob(blob)).or_default();
            *last = row.last_use.max(*last);
        }
    }
    entries.compact_sort_by_key(|entry| {
        let own = entry.used.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_nanos() as u64);
        std::cmp::Reverse(own.max(last_uses.get(&entry.item).copied().unwrap_or(0)))
    });
}

/// Each has those of its blobs that are to go. It stays if all of them have been used since, as by an undo.
fn remove_rows(link: &Link, rows: Vec<SpareRow>) -> Result<()> {
    link.call(move |engine| {
        let files = &engine.jobs.workers().files;
        let is_used =
            |row: &SpareRow| !row.blobs.is_empty() && row.blobs.iter().all(|&it| files.was_used(Item::Blob(it)));
        for row in rows.iter().filter(|row| !is_used(row)) {
            engine.journal.index.remove(row.table, &row.key)?;
            engine.journal.index.remove(Table::LastUses, &row.key)?;
        }
        Ok(engine.journal.index.commit()?)
    })
}

/// It returns once nothing reads an earlier state of the world. A load that is under way notes its own uses.
fn find_usage(link: &Link, workers: &Workers) -> Result<Usage> {
    let (snapshot, assets) = link.call(|engine| Ok((engine.snapshot()?, engine.sources.assets().rows())))?;
    let mut usage = snapshot.read_index(|index| usage_by_rows(&snapshot, &assets, index))?;
    let mut sources = BTreeSet::new();
    // Such an HLOD's parent bakes from its sources, which may be meshes that the world no longer has.
    for result in snapshot.hierarchy.hlods().filter(|hlod| !hlod.is_baked()).filter_map(|hlod| hlod.last_result()) {
        wpd_bake::add_source_blobs(result.sources, &snapshot.workers.library, &mut sources);
    }
    usage.current.extend(sources.into_iter().map(Item::Blob));
    for cell in snapshot.hierarchy.cells().filter(|cell| !cell.members.is_empty()) {
        let colliders = colliders(&cell.members, snapshot.settings(), &mut Vec::new());
        if let Some((memo, made)) = wpd_bake::stored_collision(&colliders, &*snapshot.workers.files) {
            usage.current.extend(made.references.into_iter().chain([made.artifact]).map(Item::Blob));
            usage.current.insert(Item::Memo(memo));
        }
    }
    drop(snapshot);
    workers.await_earlier_work();
    Ok(usage)
}

fn usage_by_rows(snapshot: &Snapshot, assets: &[(Digest, Arc<AssetRow>)], index: &Index) -> Result<Usage> {
    let mut current: FxHashSet<Item> = assets.iter().flat_map(|(_, row)| row.blobs()).map(Item::Blob).collect();
    let recipes = snapshot.hierarchy.hlods().filter_map(|hlod| Some(hlod.result.as_ref()?.0));
    let mut keys: FxHashSet<String> =
        recipes.chain(assets.iter().map(|(key, _)| *key)).map(|it| it.to_string()).collect();
    index.for_each(Table::Hlods, |_, row: HlodRow| _ = keys.insert(row.recipe.to_string()))?;
    let mut last_uses = FxHashMap::<String, u64>::default();
    index.for_each(Table::LastUses, |key, time| _ = last_uses.insert(key.into(), time))?;
    let mut spare_rows = Vec::new();
    let mut visit = |table: Table, key: &str, blobs: Vec<Blob>| {
        let last_use = last_uses.remove(key).unwrap_or(0);
        match keys.contains(key) {
            true => current.extend(blobs.into_iter().map(Item::Blob)),
            false => spare_rows.push(SpareRow { table, key: key.into(), blobs, last_use }),
        }
    };
    index.for_each(Table::Results, |key, row: ResultRow| visit(Table::Results, key, row.blobs().collect()))?;
    index.for_each(Table::Assets, |key, row: AssetRow| visit(Table::Assets, key, row.blobs().collect()))?;
    let orphans =
        last_uses.into_keys().map(|key| SpareRow { table: Table::LastUses, key, blobs: Vec::new(), last_use: 0 });
    spare_rows.extend(orphans);
    Ok(Usage { current, spare_rows })
}

/// Deletes the HLODs' results, and the files that nothing else names, so that the next build makes them again.
pub fn delete(link: &Link, selected: HlodSet) -> Result<Removal> {
    let workers = link.call(|engine| Ok(engine.jobs.workers().clone()))?;
    let _only_one = locked(&workers.maintenance);
    let _noting = workers.files.note_uses();
    workers.await_earlier_work();
    let (deleted, blobs, is_building) = link.call(move |engine| {
        let (deleted, blobs) = engine.graph.delete(&selected, &mut engine.journal)?;
        engine.advance()?;
        Ok((deleted, blobs, !engine.graph.wanted().is_empty()))
    })?;
    let Usage { mut current, spare_rows } = find_usage(link, &workers)?;
    current.extend(spare_rows.into_iter().flat_map(|row| row.blobs).map(Item::Blob));
    let unused = blobs.into_iter().map(Item::Blob).filter(|item| !current.contains(item));
    let mut freed_bytes = 0;
    for item in unused {
        freed_bytes += workers.files.remove_unless_used(item).unwrap_or(0);
    }
    // Another HLOD may have had the same recipe, and so has lost its result too.
    sweep(link, SweepScope::Cache)?;
    Ok(Removal { rebuilding: is_building && !deleted.is_empty(), deleted, freed_bytes })
}
