//! Holds an actor in its cell while it names an asset that has never loaded, such as a mistyped mesh.
//!
//! Its true bounds are unknown then. Were it placed as a point, its HLOD would be rebaked without it instead of blocked.

use rustc_hash::FxHashMap;
use wpd_base::Bounds;
use wpd_cache::{Index, Table};
use wpd_world::Guid;

use crate::error::Result;

#[derive(Default)]
pub(super) struct KeptBounds(FxHashMap<Guid, Bounds>);

impl KeptBounds {
    pub(super) fn open(index: &Index) -> Result<Self> {
        let mut kept = FxHashMap::default();
        index.for_each(Table::KeptBounds, |guid, bounds| kept.extend(guid.parse().map(|guid: Guid| (guid, bounds))))?;
        Ok(Self(kept))
    }

    /// What is kept already, or else `earlier`.
    pub(super) fn keep(&mut self, guid: Guid, earlier: Option<Bounds>, index: &Index) -> Result<Option<Bounds>> {
        if !self.0.contains_key(&guid)
            && let Some(bounds) = earlier
        {
            index.put(Table::KeptBounds, &guid.to_string(), &bounds)?;
            self.0.insert(guid, bounds);
        }
        Ok(self.0.get(&guid).copied())
    }

    pub(super) fn release(&mut self, guid: Guid, index: &Index) -> Result<()> {
        if self.0.remove(&guid).is_some() {
            index.remove(Table::KeptBounds, &guid.to_string())?;
        }
        Ok(())
    }
}
