//! Keeps the cache within its size, by dropping what was used longest ago. What is current always stays.

use std::time::{SystemTime, UNIX_EPOCH};

use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use wpd_base::{Blob, Digest};
use wpd_cache::{Entry, Files, Index, Item, Table};

use crate::hlods::{Stored, Taken};
use crate::problems::Owner;
use crate::report::{State, colliders};
use crate::{Engine, Problem, Result, Severity};

const SIZE: &str = "cache size";

#[derive(Debug, Serialize, Deserialize)]
pub struct Collection {
    pub removed_files: usize,
    pub freed_bytes: u64,
    /// What is left.
    pub bytes: u64,
    /// Of those, what the world needs as it is now.
    pub current_bytes: u64,
}

/// Kept in the index, so that no command has to walk the cache to know its size.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Size {
    bytes: u64,
    /// What the last collection had to leave.
    current: u64,
}

pub(crate) struct Room {
    cap: u64,
    /// None until the files have been counted.
    size: Option<Size>,
}

impl Room {
    pub(crate) fn open(index: &Index, cap: u64) -> Result<Self> {
        Ok(Self { cap, size: index.get(Table::Settings, SIZE)? })
    }

    pub(crate) fn count_growth(&mut self, files: &Files, index: &Index) -> Result<()> {
        let growth = files.take_growth();
        if let Some(size) = self.size.as_mut().filter(|_| growth > 0) {
            size.bytes += growth;
            index.put(Table::Settings, SIZE, size)?;
        }
        Ok(())
    }

    /// Where what is current fills the cache, there is some slack, or each save would be followed by a walk.
    fn is_over(&self, size: Size) -> bool {
        size.bytes > self.cap.max(size.current + size.current / 8)
    }
}

fn nanoseconds(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_nanos() as u64)
}

impl Engine {
    /// Collects if the cache is over its size and nothing is using it.
    pub fn tidy(&mut self) -> Result<()> {
        if self.room.size.is_none() {
            self.files.take_growth();
            let size = Size { bytes: self.files.inventory().iter().map(|entry| entry.bytes).sum(), current: 0 };
            self.set_size(size)?;
        }
        if self.room.size.is_some_and(|size| self.room.is_over(size)) {
            self.collect(self.room.cap / 5 * 4)?;
        }
        Ok(())
    }

    /// Down to `target` bytes. None while the cache is in use.
    pub fn collect(&mut self, target: u64) -> Result<Option<Collection>> {
        let Some(collection) = self.while_cache_is_unused(|engine| engine.evict(target))? else { return Ok(None) };
        self.set_size(Size { bytes: collection.bytes, current: collection.current_bytes })?;
        let (needed, cap) = (collection.current_bytes.div_ceil(1 << 20), self.room.cap >> 20);
        let message = format!(
            "what is current takes {needed} MiB, more than the --cache-size of {cap}; no earlier result is kept"
        );
        let warning = Problem::new(Severity::Warning, &self.world.cache, message);
        self.problems.set(Owner::Cache, Vec::from_iter((collection.current_bytes > self.room.cap).then_some(warning)));
        self.settle()?;
        Ok(Some(collection))
    }

    /// A bake or an export may be about to name any of the files.
    pub(crate) fn while_cache_is_unused<T>(&self, work: impl FnOnce(&Self) -> Result<T>) -> Result<Option<T>> {
        let shop = self.scheduler.shop();
        shop.claim_cache()
            .filter(|_| self.scheduler.is_idle() && self.pending_transfers() == 0)
            .map(|_claim| work(self))
            .transpose()
    }

    /// For a result that is no HLOD's any more.
    pub(crate) fn note_last_use(&self, recipe: Digest) -> Result<()> {
        Ok(self.index.put(Table::LastUses, &recipe.to_string(), &nanoseconds(SystemTime::now()))?)
    }

    fn set_size(&mut self, size: Size) -> Result<()> {
        self.room.size = Some(size);
        self.index.put(Table::Settings, SIZE, &size)?;
        Ok(self.index.commit()?)
    }

    fn evict(&self, target: u64) -> Result<Collection> {
        let _span = tracing::info_span!("evict").entered();
        let (mut current, mut recipes) = self.current_besides_rows();
        self.index.for_each(Table::Hlods, |_, taken: Taken| _ = recipes.insert(taken.recipe.to_string()))?;
        let (mut result_uses, mut blob_uses) = (FxHashMap::<String, u64>::default(), FxHashMap::<Blob, u64>::default());
        self.index.for_each(Table::LastUses, |key, time| _ = result_uses.insert(key.into(), time))?;
        let mut rows: Vec<(Table, String, Vec<Blob>)> = Vec::new();
        self.index.for_each(Table::Results, |key, stored: Stored| {
            let time = result_uses.remove(key).unwrap_or(0);
            if recipes.contains(key) {
                return current.extend(stored.blobs().map(Item::Blob));
            }
            stored
                .blobs()
                .for_each(|blob| _ = blob_uses.entry(blob).and_modify(|last| *last = time.max(*last)).or_insert(time));
            rows.push((Table::Results, key.into(), stored.blobs().collect()));
        })?;
        self.assets.for_each_stored(&self.index, |key, is_in_use, blobs| match is_in_use {
            true => current.extend(blobs.into_iter().map(Item::Blob)),
            false => rows.push((Table::Assets, key.into(), blobs)),
        })?;

        self.files.take_growth();
        let (needed, mut spare): (Vec<Entry>, Vec<Entry>) =
            self.files.inventory().into_iter().partition(|entry| current.contains(&entry.item));
        spare.sort_by_cached_key(|entry| {
            let by_results = if let Item::Blob(blob) = entry.item { blob_uses.get(&blob).copied() } else { None };
            std::cmp::Reverse(nanoseconds(entry.used).max(by_results.unwrap_or(0)))
        });
        let current_bytes: u64 = needed.iter().map(|entry| entry.bytes).sum();
        let mut bytes = current_bytes;
        let mut fitting = 0;
        while let Some(entry) = spare.get(fitting).filter(|entry| bytes + entry.bytes <= target) {
            (bytes, fitting) = (bytes + entry.bytes, fitting + 1);
        }
        let (staying, going) = spare.split_at(fitting);

        // Rows first, so that none is left to name a file that is gone.
        current.extend(staying.iter().map(|entry| entry.item));
        for (table, key, blobs) in rows {
            if blobs.is_empty() || blobs.iter().any(|&blob| !current.contains(&Item::Blob(blob))) {
                [table, Table::LastUses].into_iter().try_for_each(|table| self.index.remove(table, &key))?;
            }
        }
        result_uses.keys().try_for_each(|orphan| self.index.remove(Table::LastUses, orphan))?;
        self.index.commit()?;
        let freed: Vec<u64> =
            going.iter().map(|entry| self.files.remove(entry.item)).filter(|&bytes| bytes > 0).collect();
        let (freed_bytes, meant): (u64, u64) = (freed.iter().sum(), going.iter().map(|entry| entry.bytes).sum());
        Ok(Collection {
            removed_files: freed.len(),
            freed_bytes,
            bytes: bytes + meant.saturating_sub(freed_bytes),
            current_bytes,
        })
    }

    /// Files that are needed although no current row names them, and the recipes of the results in hand.
    fn current_besides_rows(&self) -> (FxHashSet<Item>, FxHashSet<String>) {
        let (mut blobs, mut recipes) = (std::collections::BTreeSet::new(), FxHashSet::default());
        for (_, hlod, _) in self.hlods.live() {
            let Some((recipe, product)) = &hlod.input.slot(&self.db).result else { continue };
            recipes.insert(recipe.to_string());
            // Its parent bakes from its sources, which may be meshes that the world no longer has.
            if hlod.state != State::Fresh || hlod.is_kept {
                wpd_bake::add_source_blobs(product.sources, &self.library, &mut blobs);
            }
        }
        let mut current: FxHashSet<Item> = blobs.into_iter().map(Item::Blob).collect();
        for members in self.cells.all().iter().map(|cell| cell.input.members(&self.db)).filter(|it| !it.is_empty()) {
            let bodies: Vec<_> =
                members.iter().flat_map(|member| colliders(&self.db, member, &mut Vec::new())).collect();
            if let Some((memo, made)) = wpd_bake::stored_collision(&bodies, &*self.files) {
                current.extend(
                    made.references.into_iter().chain([made.artifact]).map(Item::Blob).chain([Item::Memo(memo)]),
                );
            }
        }
        (current, recipes)
    }
}
