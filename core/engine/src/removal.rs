//! Deletes HLODs' results on request, so that the next build makes them again.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use wpd_base::Blob;
use wpd_cache::{Item, Table};

use crate::db::{HlodId, Slot};
use crate::hlods::Stored;
use crate::{Engine, Event, Result, Selection};

#[derive(Debug, Serialize, Deserialize)]
pub struct Removal {
    /// Names.
    pub deleted: Vec<String>,
    pub freed_bytes: u64,
    /// Whether a daemon is already baking them again.
    pub rebuilding: bool,
}

impl Engine {
    pub fn delete(&mut self, selection: &Selection) -> Result<Removal> {
        let selected = self.select(selection)?;
        let live: Vec<HlodId> = self.hlods.live().map(|(id, ..)| id).filter(|&id| selected.includes(id)).collect();
        let mut rows =
            if selected.is_everything() { std::mem::take(&mut self.hlods.left_over) } else { Default::default() };
        for id in live {
            let Some(name) = self.hlods.get(id).setup.as_ref().map(|setup| setup.name.clone()) else { continue };
            rows.extend(self.index.get(Table::Hlods, &name)?.map(|taken| (name, taken)));
            self.set_slot(id, Slot::default());
            self.hlods.mark(id);
        }
        let (mut deleted, mut blobs) = (Vec::new(), BTreeSet::new());
        for (name, taken) in rows {
            let recipe = taken.recipe.to_string();
            // Parents' records of their sources lead to these ones, so those stay.
            let stored = self.index.get::<Stored>(Table::Results, &recipe)?;
            blobs
                .extend(stored.iter().flat_map(|stored| stored.blobs().filter(|&blob| blob != stored.product.sources)));
            self.index.remove(Table::Results, &recipe)?;
            [Table::Hlods, Table::Reasons].into_iter().try_for_each(|table| self.index.remove(table, &name))?;
            self.events.push(Event::Deleted { name: name.to_string(), label: taken.label, level: taken.level });
            deleted.push(name.to_string());
        }
        self.index.commit()?;
        let freed_bytes = self.while_cache_is_unused(|engine| engine.remove_unused(blobs))?.unwrap_or(0);
        self.drop_lost_results()?;
        self.settle()?;
        Ok(Removal { rebuilding: !self.wanted.is_nothing() && !deleted.is_empty(), deleted, freed_bytes })
    }

    fn remove_unused(&self, mut blobs: BTreeSet<Blob>) -> Result<u64> {
        let mut used = Vec::new();
        self.assets.for_each_stored(&self.index, |_, _, blobs| used.extend(blobs))?;
        self.index.for_each(Table::Results, |_, stored: Stored| {
            used.extend(stored.blobs().filter(|blob| blobs.contains(blob)))
        })?;
        for blob in &used {
            blobs.remove(blob);
        }
        Ok(blobs.into_iter().map(|blob| self.files.remove(Item::Blob(blob))).sum())
    }
}
