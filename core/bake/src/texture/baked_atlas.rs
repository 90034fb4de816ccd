//! Bakes a set of LODs into one atlas, with their UVs and its material. Cells with the same pieces share it.

use std::sync::Arc;

use glam::UVec2;
use serde::{Deserialize, Serialize};
use wpd_base::{Digest, Store, Weigh};
use wpd_scene::{Geometry, Material};

use super::charts::{self, Charting, Shelter};
use super::emits;
use super::fitting::Fitter;
use super::held_patches::HeldPatches;
use super::layout::Density;
use super::maps::{self, AtlasMaterial, Maps};
use super::unwrapping::PaintedLod;
use crate::TextureOptions;
use crate::context::{BakeContext, Memo, MemoKey, Result, key};
use crate::distinct::distinct;
use crate::shape::{BakedMesh, Fill, Lod, PlacedPart, SizeStep};

/// Steps by which a skin's level charts give way beyond its others, where the atlas is full.
const MAX_LEVEL_SHIFT: i32 = 3;
/// Fewer are cut into charts sooner than a file is written.
const MIN_STORED_CHARTS_TRIANGLES: usize = 400;

/// One LOD to be baked, at the texel size that it would like. Lengths are in the LOD's units.
pub(crate) struct PatchRequest<'a> {
    pub(crate) lod: &'a Lod,
    /// It is a digest of all that decided the LOD.
    pub(crate) lod_key: Digest,
    pub(crate) fill: Fill,
    /// An LOD that was made from one part has that part first.
    pub(crate) sources: Vec<PlacedPart>,
    /// What lies this far in front of the LOD is baked onto it, however exact the LOD is.
    pub(crate) min_reach: f32,
    pub(crate) texel: SizeStep,
    /// It is seldom seen from below.
    pub(crate) upright: bool,
    pub(crate) is_skin: bool,
    /// Whether it is a block of one cell's assembly, and not a piece that other cells may have too.
    pub(crate) is_of_cell: bool,
    pub(crate) shelter: &'a Shelter,
    pub(crate) charting: Charting,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Atlas {
    /// Each request has one mesh, and a second where its lamps need a material of their own.
    pub(crate) meshes: Vec<Vec<Arc<BakedMesh>>>,
    pub(crate) material: Material,
    /// The most steps by which a texel is larger than was asked for.
    pub(crate) shift: i32,
    pub(crate) on_gpu: bool,
    pub(crate) warnings: Vec<String>,
    /// They are those that would end with the bake's scratch.
    #[serde(skip)]
    pub(crate) held_patches: HeldPatches,
}

impl Weigh for Atlas {
    fn weight(&self) -> usize {
        let of_meshes = self.meshes.iter().flatten().flat_map(|mesh| &*mesh.sides).map(Geometry::byte_size);
        of_meshes.sum::<usize>() + self.held_patches.weight()
    }
}

impl Memo for Atlas {
    fn is_whole(&self, store: &dyn Store) -> bool {
        self.material.all_textures().all(|texture| store.contains(texture.image.blob))
    }

    fn is_from_gpu(&self) -> bool {
        self.on_gpu
    }
}

impl PatchRequest<'_> {
    pub(super) fn density(&self, shift: i32, gutter: u32) -> Density {
        let level_shift = if self.is_skin && self.upright { shift.clamp(0, MAX_LEVEL_SHIFT) } else { 0 };
        Density { texel: self.texel.plus(shift), shift, gutter, upright: self.upright, level_shift }
    }

    pub(super) fn memo_key(&self, digest: Digest) -> MemoKey {
        MemoKey::new(digest, self.is_of_cell)
    }

    /// It covers all but the density.
    fn key(&self) -> Digest {
        let sources = PlacedPart::digest_of_looks(self.sources.iter());
        key("request", &(self.lod_key, self.fill, self.charting, sources, self.min_reach))
    }
}

pub(crate) fn baked_atlas(
    requests: &[PatchRequest],
    options: &TextureOptions,
    context: &BakeContext,
) -> Result<Arc<Atlas>> {
    let keys: Vec<Digest> = context.map(requests, |request| Ok(request.key()))?;
    let densities: Vec<Density> = requests.iter().map(|request| request.density(0, options.gutter)).collect();
    let shelters = Vec::from_iter(requests.iter().map(|request| request.shelter.digest));
    let digest = key("atlas", &(&keys, densities, shelters, options));
    let is_of_cell = requests.iter().any(|request| request.is_of_cell);
    // It is as large as the artifact, and is soon made again from its patches.
    context.memo(MemoKey::new(digest, is_of_cell).in_memory_only(), || make(requests, &keys, options, context))
}

fn make(requests: &[PatchRequest], keys: &[Digest], options: &TextureOptions, context: &BakeContext) -> Result<Atlas> {
    let charts_key = |request: &PatchRequest| {
        let key = request.memo_key(key("charts", &(request.lod_key, request.charting, request.shelter.digest)));
        let is_quick = !request.is_of_cell && request.lod.triangles.len() < MIN_STORED_CHARTS_TRIANGLES;
        if is_quick { key.in_memory_only() } else { key }
    };
    let charts = context
        .memos(requests, charts_key, |request| Ok(charts::cut(request.lod, request.charting, request.shelter)))?;
    let parts = requests.iter().flat_map(|request| &request.sources).map(|source| (source.part.look_key, &source.part));
    let materials: Vec<Material> = distinct(parts).0.iter().flat_map(|part| part.materials()).collect();
    let sharp_emissive = materials.iter().any(|material| material.unlit);
    let maps = Maps { channels: options.channels, sharp_emissive, separates_lamps: true, tolerance: options.tolerance };
    let room = options.max_texels as f64 / maps.weight(materials.iter().any(emits));
    let fit = Fitter { requests, keys, charts: &charts, options, context }.fit(room as u64)?;
    let patches = &fit.patches;
    let AtlasMaterial { material, of_lamps } = maps::material(patches, &fit.atlas, maps, context)?;

    let variant = |is_lamp: bool, material| (is_lamp, material, factors_digest(material, fit.atlas.size));
    let mut variants = vec![variant(false, &material)];
    variants.extend(of_lamps.iter().map(|material| variant(true, material)));
    let numbers: Vec<usize> = (0..requests.len()).collect();
    let meshes = context.map(&numbers, |&n| {
        let patch = &patches[n];
        let painted = PaintedLod { request: &requests[n], request_key: keys[n], charts: &charts[n], patch };
        let mut meshes = Vec::new();
        for &(of_lamps, material, factors) in &variants {
            let unwrapped = painted.unwrapped(material, (variants.len() > 1).then_some(of_lamps), context)?;
            let mesh = BakedMesh {
                sides: unwrapped.sides.clone(),
                fill: requests[n].fill,
                material: material.clone(),
                atlas_size: fit.atlas.size,
                patch_corner: fit.atlas.corners[n],
                patch_size: patch.size,
                shape_digest: unwrapped.digests[0],
                look_digest: Digest::of(&(unwrapped.digests, patch.digest, factors)),
            };
            meshes.extend((mesh.triangles() > 0).then(|| Arc::new(mesh)));
        }
        Ok(meshes)
    })?;
    let on_gpu = patches.iter().any(|patch| patch.on_gpu);
    let in_scratch =
        patches.iter().zip(requests).filter(|(_, request)| request.is_of_cell && context.scratch.is_some());
    let held_patches = HeldPatches(in_scratch.map(|(patch, _)| patch.clone()).collect());
    let warnings = fit.warning.into_iter().collect();
    Ok(Atlas { meshes, material, shift: fit.shift, on_gpu, warnings, held_patches })
}

/// It covers all that the material says apart from its pixels and its atlas's size.
fn factors_digest(material: &Material, atlas_size: UVec2) -> Digest {
    let shrinks = material.textures.map(|texture| texture.map(|texture| atlas_size.x.div_ceil(texture.image.width)));
    Digest::of(&(Material { textures: [None; 6], ..material.clone() }, shrinks))
}
