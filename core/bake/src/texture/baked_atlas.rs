//! Bakes a set of LODs into one atlas, with their UVs and its material. Cells with the same pieces share it.

use std::sync::Arc;

use bytemuck::cast_slice;
use glam::{UVec2, Vec2, Vec3Swizzles};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use wpd_base::{Digest, Store, Weigh};
use wpd_scene::{Geometry, Material, TextureSlot};

use super::charts::{self, Chart, Charting};
use super::fitting::Fitter;
use super::layout::{Density, Frame};
use super::maps::{self, AtlasMaterial, Maps};
use super::{emits, tiles};
use crate::TextureOptions;
use crate::context::{BakeContext, Memo, Result, key};
use crate::distinct::distinct;
use crate::shape::{BakedMesh, Fill, Lod, LodKind, Part, PlacedPart, SizeStep};

/// Steps by which a skin's level charts give way beyond its others, where the atlas is full.
const MAX_LEVEL_SHIFT: i32 = 3;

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
    /// Says of each triangle whether it is only glimpsed. It may be empty if none is.
    pub(crate) is_sheltered: Vec<bool>,
    pub(crate) charting: Charting,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Atlas {
    /// Each request has one mesh, and a second where its lamps need a material of their own.
    pub(crate) meshes: Vec<Vec<Arc<BakedMesh>>>,
    pub(crate) material: Material,
    /// Steps by which every texel is larger than was asked for.
    pub(crate) shift: i32,
    pub(crate) on_gpu: bool,
    pub(crate) warnings: Vec<String>,
    has_skin: bool,
}

impl Weigh for Atlas {
    fn weight(&self) -> usize {
        self.meshes.iter().flatten().flat_map(|mesh| &mesh.sides).map(Geometry::byte_size).sum()
    }
}

impl Memo for Atlas {
    fn is_whole(&self, store: &dyn Store) -> bool {
        self.material.all_textures().all(|texture| store.contains(texture.image.blob))
    }

    fn is_from_gpu(&self) -> bool {
        self.on_gpu
    }

    /// Nearly every edit of a cell with a skin changes its atlas.
    fn is_worth_storing(&self) -> bool {
        !self.has_skin
    }
}

impl PatchRequest<'_> {
    pub(super) fn density(&self, shift: i32, gutter: u32) -> Density {
        let level_shift = if self.is_skin && self.upright { shift.clamp(0, MAX_LEVEL_SHIFT) } else { 0 };
        Density { texel: self.texel.plus(shift), shift, gutter, upright: self.upright, level_shift }
    }

    /// It covers all but the density.
    fn key(&self) -> Digest {
        let sources: Vec<_> = self.sources.iter().map(PlacedPart::look_identity).collect();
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
    let shelters = Vec::from_iter(requests.iter().map(|request| &request.is_sheltered));
    context.memo(key("atlas", &(&keys, densities, shelters, options)), || make(requests, &keys, options, context))
}

fn make(requests: &[PatchRequest], keys: &[Digest], options: &TextureOptions, context: &BakeContext) -> Result<Atlas> {
    let charts_key =
        |request: &PatchRequest| key("charts", &(request.lod_key, request.charting, &request.is_sheltered));
    let charts = context
        .memos(requests, charts_key, |request| Ok(charts::cut(request.lod, request.charting, &request.is_sheltered)))?;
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
        let PatchRequest { lod, fill, sources, .. } = &requests[n];
        let patch = &patches[n];
        let exact = matches!(lod.kind, LodKind::Exact).then(|| sources[0].part.load(context.library)).transpose()?;
        let mesh = |&(of_lamps, material, factors): &(bool, &Material, Digest)| {
            let all = charts[n].0.iter().zip(&patch.frames).zip(&patch.is_lamp);
            let own = all.filter(|(_, is_lamp)| variants.len() == 1 || **is_lamp == of_lamps).map(|(framed, _)| framed);
            let mut sides = unwrap(lod, exact.as_deref(), own, patch.size);
            if material.texture(TextureSlot::Normal).is_none() {
                sides.iter_mut().for_each(|geometry| geometry.tangents = Vec::new());
            }
            let shapes = sides
                .each_ref()
                .map(|side| [cast_slice(&side.positions), cast_slice(&side.indices)].map(Digest::of_bytes));
            let shape_digest = Digest::of(&shapes);
            let attributes = sides.each_ref().map(|side| {
                [cast_slice(&side.uvs[0]), cast_slice(&side.normals), cast_slice(&side.tangents)].map(Digest::of_bytes)
            });
            BakedMesh {
                sides,
                fill: *fill,
                material: material.clone(),
                atlas_size: fit.atlas.size,
                patch_corner: fit.atlas.corners[n],
                patch_size: patch.size,
                shape_digest,
                look_digest: Digest::of(&(shape_digest, attributes, patch.digest, factors)),
            }
        };
        Ok(variants.iter().map(mesh).filter(|mesh| mesh.triangles() > 0).map(Arc::new).collect())
    })?;
    let on_gpu = patches.iter().any(|patch| patch.on_gpu);
    let has_skin = requests.iter().any(|request| request.is_skin);
    Ok(Atlas { meshes, material, shift: fit.shift, on_gpu, has_skin, warnings: fit.warning.into_iter().collect() })
}

/// It covers all that the material says apart from its pixels and its atlas's size.
fn factors_digest(material: &Material, atlas_size: UVec2) -> Digest {
    let shrinks = material.textures.map(|texture| texture.map(|texture| atlas_size.x.div_ceil(texture.image.width)));
    Digest::of(&(Material { textures: [None; 6], ..material.clone() }, shrinks))
}

fn unwrap<'a>(
    lod: &Lod,
    exact: Option<&Part>,
    charts: impl Iterator<Item = (&'a Chart, &'a Frame)>,
    patch_size: UVec2,
) -> [Geometry; 2] {
    let mut sides: [Geometry; 2] = Default::default();
    let mut known = FxHashMap::default();
    for (chart, frame) in charts {
        let geometry = &mut sides[usize::from(lod.is_two_sided(chart.triangles[0] as usize))];
        let to_chart = chart.to_picture(Vec2::ONE);
        known.clear();
        for (&triangle, normals) in chart.triangles.iter().zip(tiles::corner_normals(lod, exact, chart)) {
            for (vertex, normal) in lod.triangles[triangle as usize].into_iter().zip(normals) {
                let index = *known.entry((vertex, normal.to_array().map(f32::to_bits))).or_insert_with(|| {
                    let position = lod.positions[vertex as usize];
                    let texel = frame.place(to_chart.transform_point3(position).xy());
                    geometry.positions.push(position);
                    geometry.normals.push(normal);
                    geometry.tangents.push(tiles::tangent(normal.into(), chart.right().into()).extend(1.0).to_array());
                    geometry.uvs[0].push(texel / patch_size.as_vec2());
                    geometry.positions.len() as u32 - 1
                });
                geometry.indices.push(index);
            }
        }
    }
    sides
}
