//! What sources cost to draw as they are.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use wpd_base::Blob;
use wpd_scene::{Library, Material, Model};

use crate::context::Result;
use crate::{BakeSources, Cost, Terrain, copies};

/// The texels of each image that some material uses.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Images(BTreeMap<Blob, u64>);

impl Images {
    /// Returns the texels of those that are new.
    pub(crate) fn add(&mut self, material: &Material) -> u64 {
        let mut added = 0;
        for image in material.all_textures().map(|texture| texture.image) {
            let texels = u64::from(image.width) * u64::from(image.height);
            added += self.0.insert(image.blob, texels).map_or(texels, |_| 0);
        }
        added
    }

    pub(crate) fn texels(&self) -> u64 {
        self.0.values().sum()
    }
}

/// It counts the LODs for `distance`.
pub fn cost_of(sources: &BakeSources, distance: f64, library: &Library) -> Result<Cost> {
    Ok(copies::gather(sources, distance, None, library)?.tally.cost())
}

/// A [`Cost`] that others can be added to, with what they share counted once.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct CostSum {
    triangles: u64,
    draw_calls: u64,
    images: Images,
    /// Each has its size in bytes.
    buffers: BTreeMap<Blob, u64>,
}

impl CostSum {
    /// A component is one draw for each material, however many instances it has.
    pub(crate) fn add_model(&mut self, model: &Model, copies: usize, components: usize) {
        self.triangles += (model.triangles() * copies) as u64;
        self.draw_calls += (components * model.primitives.len()) as u64;
        self.buffers.insert(model.buffer, model.buffer_length as u64);
        model.primitives.iter().for_each(|primitive| _ = self.images.add(&primitive.material));
    }

    /// Landscape holds 16 bits a sample.
    pub(crate) fn add_terrain(&mut self, terrain: &Terrain) {
        self.triangles += 2 * u64::from(terrain.quads.element_product());
        self.draw_calls += 1;
        self.buffers.insert(terrain.heights.field, 2 * u64::from((terrain.quads + 1).element_product()));
        terrain.layers.iter().for_each(|layer| _ = self.images.add(&layer.material));
    }

    pub(crate) fn add(&mut self, other: &Self) {
        self.triangles += other.triangles;
        self.draw_calls += other.draw_calls;
        self.images.0.extend(&other.images.0);
        self.buffers.extend(&other.buffers);
    }

    pub(crate) fn cost(&self) -> Cost {
        let Self { triangles, draw_calls, .. } = *self;
        Cost { triangles, draw_calls, texels: self.images.texels(), mesh_bytes: self.buffers.values().sum() }
    }
}
