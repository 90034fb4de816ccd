//! What sources cost to draw as they are.

use std::collections::BTreeMap;

use wpd_base::Blob;
use wpd_scene::{Library, Material};

use crate::copies::{self, Content};
use crate::workshop::Result;
use crate::{Cost, Sources};

/// The texels of each image that some material uses.
#[derive(Default)]
pub(crate) struct Images(BTreeMap<Blob, u64>);

impl Images {
    pub(crate) fn add(&mut self, material: &Material) {
        let images = material.all_textures().map(|texture| texture.image);
        self.0.extend(images.map(|image| (image.blob, u64::from(image.width) * u64::from(image.height))));
    }

    pub(crate) fn texels(&self) -> u64 {
        self.0.values().sum()
    }
}

/// With the LODs for `distance`.
pub fn cost_of(sources: &Sources, distance: f64, library: &Library) -> Result<Cost> {
    Ok(copies::gather(sources, distance, library)?.cost())
}

impl Content {
    /// A component is one draw for each material, however many instances it has. Landscape holds 16 bits a sample.
    pub(crate) fn cost(&self) -> Cost {
        let (mut cost, mut images, mut buffers) = (Cost::default(), Images::default(), BTreeMap::new());
        for copies in &self.meshes {
            let components = copies.origins.iter().filter(|origin| origin.row == 0).count();
            cost.triangles += copies.triangles();
            cost.draw_calls += (components * copies.model.primitives.len()) as u64;
            buffers.insert(copies.model.buffer, copies.model.buffer_length as u64);
            copies.model.primitives.iter().for_each(|primitive| images.add(&primitive.material));
        }
        for terrain in self.tiles.iter().map(|tile| &tile.terrain) {
            cost.triangles += 2 * u64::from(terrain.quads.element_product());
            cost.draw_calls += 1;
            buffers.insert(terrain.heights.field, 2 * u64::from((terrain.quads + 1).element_product()));
            terrain.layers.iter().for_each(|layer| images.add(&layer.material));
        }
        Cost { texels: images.texels(), mesh_bytes: buffers.values().sum(), ..cost }
    }
}
