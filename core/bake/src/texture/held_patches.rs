//! Keeps a cell's own patches alive from the end of its bake until its parent's, where no save is expected.
//!
//! The parent would otherwise decode the child's atlas to get them back.

use std::sync::Arc;

use wpd_base::{Blob, Weigh};
use wpd_scene::{Library, Material};

use super::Patch;

#[derive(Clone, Default)]
pub(crate) struct HeldPatches(pub(super) Vec<Arc<Patch>>);

impl Weigh for HeldPatches {
    fn weight(&self) -> usize {
        self.0.iter().map(|patch| patch.weight()).sum()
    }
}

impl HeldPatches {
    /// `material` is that of their atlas.
    pub(crate) fn hold(&self, material: &Material, library: &Library) {
        if let Some(map) = material.all_textures().next().filter(|_| !self.0.is_empty()) {
            library.memory.insert(map.image.blob.digest, self.clone());
        }
    }

    /// It must be called for each map of the atlas.
    pub(crate) fn release(map: Blob, library: &Library) {
        library.memory.forget::<Self>(map.digest);
    }
}
