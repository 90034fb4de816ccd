//! Gives an LOD its normals, its tangents and its UVs in its patch, in the order in which a GPU draws it best.

use std::sync::Arc;

use bytemuck::cast_slice;
use glam::{Vec2, Vec3Swizzles};
use rustc_hash::FxHashMap;
use wpd_base::{Digest, Weigh};
use wpd_scene::{Geometry, Library, Material, TextureSlot};

use super::charts::Charts;
use super::{Patch, PatchRequest, tiles};
use crate::context::{BakeContext, Result, key};
use crate::shape::LodKind;

/// It is the same in any atlas, so it is kept in memory as its patch is.
pub(super) struct Unwrapped {
    /// They are as in [`crate::shape::BakedMesh`].
    pub(super) sides: Arc<[Geometry; 2]>,
    /// The first covers the positions and the triangles, and the second all else.
    pub(super) digests: [Digest; 2],
}

impl Weigh for Unwrapped {
    fn weight(&self) -> usize {
        self.sides.iter().map(Geometry::byte_size).sum()
    }
}

pub(super) struct PaintedLod<'a> {
    pub(super) request: &'a PatchRequest<'a>,
    pub(super) request_key: Digest,
    pub(super) charts: &'a Charts,
    pub(super) patch: &'a Patch,
}

impl PaintedLod<'_> {
    /// It has only the attributes that the material reads. Given `of_lamps`, it has only the charts of lamps, or the others.
    pub(super) fn unwrapped(
        &self,
        material: &Material,
        of_lamps: Option<bool>,
        context: &BakeContext,
    ) -> Result<Arc<Unwrapped>> {
        let Patch { size, frames, is_lamp, .. } = self.patch;
        let has_uvs = material.all_textures().next().is_some();
        let has_tangents = material.texture(TextureSlot::Normal).is_some();
        let is_wanted = Vec::from_iter(is_lamp.iter().map(|&is_lamp| of_lamps.is_none_or(|it| it == is_lamp)));
        let key = key("unwrapped", &(self.request_key, size, frames, &is_wanted, has_uvs, has_tangents));
        context.memory_for(self.request.memo_key(key)).get_or_make(key, || {
            let sides = self.sides(&is_wanted, context.library)?.map(|mut side| {
                side.uvs[0].retain(|_| has_uvs);
                side.tangents.retain(|_| has_tangents);
                if side.indices.is_empty() { side } else { side.optimised() }
            });
            let shapes =
                sides.each_ref().map(|it| [cast_slice(&it.positions), cast_slice(&it.indices)].map(Digest::quick));
            let attributes = sides.each_ref().map(|it| {
                [cast_slice(&it.uvs[0]), cast_slice(&it.normals), cast_slice(&it.tangents)].map(Digest::quick)
            });
            Ok(Unwrapped { digests: [Digest::of(&shapes), Digest::of(&attributes)], sides: Arc::new(sides) })
        })
    }

    /// `is_wanted` is for each chart.
    fn sides(&self, is_wanted: &[bool], library: &Library) -> Result<[Geometry; 2]> {
        let PatchRequest { lod, sources, .. } = self.request;
        let exact = matches!(lod.kind, LodKind::Exact).then(|| sources[0].part.load(library)).transpose()?;
        let mut sides: [Geometry; 2] = Default::default();
        let mut known = FxHashMap::default();
        for ((chart, frame), _) in self.charts.0.iter().zip(&self.patch.frames).zip(is_wanted).filter(|it| *it.1) {
            let geometry = &mut sides[usize::from(lod.is_two_sided(chart.triangles[0] as usize))];
            let to_chart = chart.to_picture(Vec2::ONE);
            known.clear();
            for (&triangle, normals) in chart.triangles.iter().zip(tiles::corner_normals(lod, exact.as_ref(), chart)) {
                for (vertex, normal) in lod.triangles[triangle as usize].into_iter().zip(normals) {
                    let index = *known.entry((vertex, normal.to_array().map(f32::to_bits))).or_insert_with(|| {
                        let position = lod.positions[vertex as usize];
                        let texel = frame.place(to_chart.transform_point3(position).xy());
                        geometry.positions.push(position);
                        geometry.normals.push(normal);
                        geometry
                            .tangents
                            .push(tiles::tangent(normal.into(), chart.right().into()).extend(1.0).to_array());
                        geometry.uvs[0].push(texel / self.patch.size.as_vec2());
                        geometry.positions.len() as u32 - 1
                    });
                    geometry.indices.push(index);
                }
            }
        }
        Ok(sides)
    }
}
