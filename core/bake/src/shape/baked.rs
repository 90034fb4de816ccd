//! A mesh of a child's proxy with its patch of the child's atlas, as a source for the parent.
//!
//! The patch is cut out before it is sampled, so what the parent bakes does not depend on where in the atlas it lay.

use std::sync::Arc;

use glam::{UVec2, Vec2};
use serde::{Deserialize, Serialize};
use wpd_base::{Blob, Bounds, Digest, StoreError};
use wpd_scene::{AlphaMode, Geometry, Image, Library, Material, Mips, Shader, TextureSlot};

use super::classification::Class;
use super::components::Components;
use super::{Fill, Lod, box_around, corners_of};
use crate::texture::PaintedMap;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct BakedMesh {
    /// The one-sided and the two-sided triangles. Their UVs span the patch.
    pub(crate) sides: Arc<[Geometry; 2]>,
    pub(crate) fill: Fill,
    /// It is the whole atlas's.
    pub(crate) material: Material,
    pub(crate) atlas_size: UVec2,
    pub(crate) patch_corner: UVec2,
    pub(crate) patch_size: UVec2,
    pub(crate) shape_digest: Digest,
    /// It covers the geometry, the patch's texels and the material's factors.
    pub(crate) look_digest: Digest,
}

impl BakedMesh {
    pub(super) fn bounds(&self) -> Bounds {
        let (min, max) = box_around(self.sides.iter().flat_map(|side| &side.positions).copied());
        Bounds { min: min.as_dvec3(), max: max.as_dvec3() }
    }

    pub(crate) fn triangles(&self) -> usize {
        self.sides.iter().map(|side| side.triangles().len()).sum()
    }

    pub(crate) fn uv_in_atlas(&self, in_patch: Vec2) -> Vec2 {
        (self.patch_corner.as_vec2() + in_patch * self.patch_size.as_vec2()) / self.atlas_size.as_vec2()
    }

    pub(super) fn materials(&self) -> [Material; 2] {
        let alpha = match self.fill {
            Fill::Solid => AlphaMode::Opaque,
            Fill::CutOut => AlphaMode::Mask { cutoff: 0.5 },
            Fill::Blended => AlphaMode::Blend,
        };
        [false, true].map(|two_sided| Material { alpha, two_sided, ..self.material.clone() })
    }

    pub(super) fn shader(&self, material: &Material, library: &Library) -> Result<Shader, StoreError> {
        Shader::with_mips(material, |slot, texture| {
            let make = || Ok(Mips::new(self.patch(texture.image.blob, library)?, slot.is_srgb()));
            library.memory.get_or_make(self.map_key(slot), make)
        })
    }

    /// Frees the atlas and the mips that its shaders have made. A patch that was cut out of the atlas stays for the next save.
    pub(crate) fn forget_maps(&self, library: &Library) {
        for slot in TextureSlot::ALL {
            if let Some(texture) = self.material.texture(slot) {
                library.forget_image(texture.image.blob);
                library.memory.forget::<Mips>(self.map_key(slot));
            }
        }
    }

    pub(crate) fn forget_cut_patches(&self, library: &Library) {
        self.material.all_textures().for_each(|it| library.memory.forget::<Image>(self.cut_key(it.image.blob)));
    }

    fn cut_key(&self, file: Blob) -> Digest {
        Digest::of(&(file, self.patch_corner, self.patch_size))
    }

    fn map_key(&self, slot: TextureSlot) -> Digest {
        let is_packed = matches!(slot, TextureSlot::Occlusion | TextureSlot::Specular);
        let map = if is_packed { TextureSlot::MetallicRoughness } else { slot };
        Digest::of(&(self.look_digest, map as u8))
    }

    fn patch(&self, file: Blob, library: &Library) -> Result<Arc<Image>, StoreError> {
        let cut = || library.memory.get_or_make(self.cut_key(file), || Ok(self.cut_out_of(&*library.image(file)?)));
        PaintedMap::patch_of(file, self.patch_corner, self.patch_size, library).map_or_else(cut, Ok)
    }

    fn cut_out_of(&self, atlas: &Image) -> Image {
        // Some maps have half the atlas's size.
        let shrink = self.atlas_size.x.div_ceil(atlas.width);
        let corner = self.patch_corner / shrink;
        let size = self.patch_size / shrink;
        let rows = atlas.pixels.chunks(atlas.width as usize).skip(corner.y as usize).take(size.y as usize);
        let rows: Vec<&[[u8; 4]]> = rows.map(|row| &row[corner.x as usize..][..size.x as usize]).collect();
        Image { width: size.x, height: size.y, pixels: rows.concat() }
    }

    /// The child has already sorted its surfaces by fill, and its cards are separate quads.
    pub(super) fn classes(&self) -> Vec<Class> {
        let opacity = if self.fill == Fill::Solid { 1.0 } else { 0.4 };
        let class = Class { fill: Some(self.fill), thin_width: None, opacity, component: 0 };
        let triangles = self.sides.iter().flat_map(corners_of).map(|corners| (corners, false));
        if self.fill == Fill::Solid {
            return triangles.map(|_| class).collect();
        }
        let components = Components::of(&Lod::welded(triangles, 1e-6));
        components.of_triangle.into_iter().map(|component| Class { component, ..class }).collect()
    }
}
