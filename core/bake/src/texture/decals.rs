//! Draws roads and decals from above onto the texels of a ground that was painted in another way.

use glam::{Mat3, UVec2, Vec2, Vec3};
use wpd_scene::{Geometry, srgb};

use super::charts::Chart;
use super::painting::{self, Projected, Projection};
use super::texel::{Coverage, Texel};
use super::{PatchSource, emission};
use crate::context::{BakeContext, Result};
use crate::shape::{Fill, Lod, PlacedPart};

pub(crate) struct Decals {
    /// One for each texel of the ground, row by row.
    texels: Vec<Texel>,
    pub(crate) on_gpu: bool,
}

impl Decals {
    /// The ground reaches from the origin to `extent` in x and z, and its outermost texels lie on its edges.
    pub(crate) fn draw(
        ground: &Geometry,
        extent: Vec2,
        size: UVec2,
        sources: &[PlacedPart],
        reach: f32,
        context: &BakeContext,
    ) -> Result<Self> {
        let triangles = ground.triangles().to_vec();
        let two_sided = vec![false; ground.positions.len()];
        let lod = Lod { positions: ground.positions.clone(), two_sided, triangles, ..Lod::default() };
        let texel = extent / (size - 1).as_vec2();
        let view = Mat3::from_cols(Vec3::X, Vec3::Z, Vec3::Y);
        let triangles = (0..lod.triangles.len() as u32).collect();
        let chart = Chart { triangles, view, min: -0.5 * texel, size: extent + texel, is_sheltered: false };
        let subject = PatchSource::new(&lod, Fill::Solid, sources, reach, context.library)?;
        let projection = Projection { subject, charts: &[chart], sizes: vec![size] };
        let Projected { mut images, on_gpu } = painting::draw(&[projection], context)?.remove(0);
        Ok(Self { texels: images.remove(0).texels, on_gpu })
    }

    /// The ground's texel of this number, with the decals over it.
    pub(crate) fn over(&self, ground: Texel, number: usize) -> Texel {
        let decal = self.texels[number];
        if !decal.is_at_least(Coverage::Painted) {
            return ground;
        }
        let cover = f32::from(decal.base_color[3]) / 255.0;
        let mix = |under: [u8; 4], over: [u8; 4]| {
            std::array::from_fn(|i| (f32::from(under[i]) * (1.0 - cover) + f32::from(over[i]) * cover + 0.5) as u8)
        };
        let light = srgb::decode(ground.base_color) * (1.0 - cover) + srgb::decode(decal.base_color) * cover;
        Texel {
            base_color: srgb::encode(light, u8::MAX),
            normal: mix(ground.normal, decal.normal),
            packed: mix(ground.packed, decal.packed),
            emissive: emission::encode(emission::decode(ground.emissive).lerp(emission::decode(decal.emissive), cover)),
        }
    }
}
