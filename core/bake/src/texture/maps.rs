//! Writes the maps of an atlas, and gives their material. A map that adds too little becomes a factor.

use std::sync::Arc;

use glam::{Vec3, Vec4};
use wpd_base::BlobKind;
use wpd_scene::{ImageRef, Library, Material, Texture, TextureSlot, srgb};

use super::AtlasLayout;
use super::chart_image::{BASE_COLOR_WEIGHTS, NORMAL_WEIGHTS, PACKED_WEIGHTS};
use super::emission::{self, Strengths};
use super::painted_map::{Map, MapStyle, PaintedMap};
use super::patch::{MapTexels, Patch, TexelMoments};
use super::resolution;
use crate::Channels;
use crate::context::{BakeContext, Result};

const FLAT_NORMAL: [u8; 4] = [128, 128, 255, 255];
/// Leaving out one of the first three maps saves this share of the price of a texel of the atlas.
const PRICE_SHARES: [f32; 3] = [0.1, 0.45, 0.1];

/// How the maps are written.
#[derive(Clone, Copy)]
pub(crate) struct Maps {
    pub(crate) channels: Channels,
    /// Where emission is a surface's whole colour, it needs the base colour's resolution. Otherwise it gets half.
    pub(crate) sharp_emissive: bool,
    /// Whether lamps may get a material of their own. Otherwise they are clipped where dim glows need it.
    pub(crate) separates_lamps: bool,
    /// It is as in [`crate::TextureOptions`].
    pub(crate) tolerance: f32,
}

impl Maps {
    /// The most texels that all maps together hold, for each texel of the atlas.
    pub(crate) fn weight(self, emits: bool) -> f64 {
        let Channels { base_color, normal, packed, emissive } = self.channels;
        let of_emissive = if self.sharp_emissive { 1.0 } else { 0.25 };
        let shares = [(base_color, 1.0), (normal, 1.0), (packed, 0.25), (emissive && emits, of_emissive)];
        shares.iter().map(|&(written, share)| if written { share } else { 0.0 }).sum::<f64>().max(1.0)
    }
}

pub(crate) struct AtlasMaterial {
    pub(crate) material: Material,
    /// It is for the charts of lamps, where they need another emissive strength.
    pub(super) of_lamps: Option<Material>,
}

/// The patches of an atlas, where they lie in it.
struct PackedPatches<'a> {
    patches: &'a [Arc<Patch>],
    layout: &'a AtlasLayout,
    strengths: Strengths,
}

impl PackedPatches<'_> {
    /// The space between patches takes their mean, which is what the smallest mips tend to anyway.
    fn background(&self, map: Map) -> [u8; 4] {
        match map {
            Map::Normal => FLAT_NORMAL,
            Map::Emissive => emission::share_of(self.mean_light(map), self.strengths.glow),
            Map::BaseColor => srgb::encode(self.mean_light(map), u8::MAX),
            Map::Packed => self.moments(map).mean_bytes(),
        }
    }

    /// Gives the value of each channel of the packed map that has only one.
    fn steady_packed_channels(&self) -> [Option<u8>; 4] {
        let background = self.background(Map::Packed);
        let differing = |bits, &texel| bits | (u32::from_le_bytes(texel) ^ u32::from_le_bytes(background));
        let texels = self.patches.iter().flat_map(|patch| patch.planes[Map::Packed as usize].texels());
        let varying = texels.fold(0, differing).to_le_bytes();
        [0, 1, 2, 3].map(|channel| (varying[channel] == 0).then_some(background[channel]))
    }

    fn min_alpha(&self, map: Map) -> u8 {
        self.patches.iter().map(|patch| patch.planes[map as usize].min_alpha()).min().unwrap_or(u8::MAX)
    }

    fn write(&self, style: MapStyle, library: &Library) -> Result<ImageRef> {
        let _span = tracing::info_span!("atlas map").entered();
        let background = self.background(style.map);
        let may_have_alpha = matches!(style.map, Map::BaseColor | Map::Packed) && !style.whitened[3];
        let min_alpha = if may_have_alpha { self.min_alpha(style.map).min(background[3]) } else { u8::MAX };
        let file = style.encoded(self.patches, self.layout, background, min_alpha < u8::MAX);
        let blob = library.store.write(BlobKind::Png, &file)?;
        PaintedMap::remember(blob, style, self.patches, &self.layout.corners, library);
        let [width, height] = style.size(self.layout.size).to_array();
        Ok(ImageRef { blob, width, height, min_alpha })
    }

    fn moments(&self, map: Map) -> TexelMoments {
        self.patches.iter().map(|patch| patch.moments[map as usize]).fold(TexelMoments::default(), TexelMoments::with)
    }

    /// It is in linear light and weighted by the patches' areas on the proxy, from a sparse sample of each.
    fn mean_light(&self, map: Map) -> Vec3 {
        let mut sum = Vec3::ZERO;
        let mut whole = 0.0;
        for patch in self.patches {
            let area = patch.moments[0].area.max(1e-6);
            whole += area;
            if map == Map::BaseColor {
                sum += srgb::decode(patch.moments[0].mean_bytes()) * area;
                continue;
            }
            let texels = patch.planes[map as usize].texels();
            let is_all_lamps = patch.is_lamp.iter().all(|&is_lamp| is_lamp);
            let strength = if is_all_lamps { patch.strengths.lamp } else { patch.strengths.glow };
            let probes = texels.iter().step_by((texels.len() / 256) | 1).map(|&texel| srgb::decode(texel));
            sum += probes.clone().sum::<Vec3>() * (area * strength / probes.len() as f32);
        }
        sum / whole
    }

    /// Whether a factor in its place would cost more in error than its texels do. Any emission that varies does.
    fn needs(&self, map: Map, tolerance: f32) -> bool {
        let weights = match map {
            Map::BaseColor => BASE_COLOR_WEIGHTS,
            Map::Normal => NORMAL_WEIGHTS,
            Map::Packed => PACKED_WEIGHTS,
            Map::Emissive => return !self.is_emission_constant(),
        };
        let moments = self.moments(map);
        let factor = if map == Map::Normal { Vec4::from(FLAT_NORMAL.map(f32::from)) } else { moments.mean };
        let error = moments.squares_about(factor).dot(weights.into());
        // Rounding alone leaves up to half a step in each texel.
        let rounding = 0.25 * moments.area;
        let saved = PRICE_SHARES[map as usize] * moments.area.min(self.layout.area() as f32);
        error > rounding.max(resolution::price(tolerance) * saved)
    }

    fn is_emission_constant(&self) -> bool {
        let constant = |patch: &Arc<Patch>| match patch.planes[Map::Emissive as usize] {
            MapTexels::Constant([0, 0, 0, _]) => Some(None),
            MapTexels::Constant(texel) if patch.is_lamp.iter().all(|&it| it == patch.is_lamp[0]) => {
                Some(Some((texel, patch.strengths)))
            }
            _ => None,
        };
        let first = constant(&self.patches[0]);
        first.is_some() && self.patches.iter().all(|patch| constant(patch) == first)
    }
}

pub(crate) fn material(
    patches: &[Arc<Patch>],
    layout: &AtlasLayout,
    maps: Maps,
    context: &BakeContext,
) -> Result<AtlasMaterial> {
    let mut strengths = patches.iter().map(|patch| patch.strengths).fold(Strengths::NONE, Strengths::with).settled();
    if !maps.separates_lamps {
        strengths = strengths.clipped();
    }
    let atlas = PackedPatches { patches, layout, strengths };
    let Channels { base_color, normal, packed, emissive } = maps.channels;
    // Each half has one large map, so that two threads share the work evenly.
    let allowed =
        [(Map::BaseColor, base_color), (Map::Packed, packed), (Map::Normal, normal), (Map::Emissive, emissive)];
    let written = context.map(&allowed, |&(map, is_allowed)| {
        let is_worth_texels = is_allowed && atlas.needs(map, maps.tolerance);
        let is_wanted = is_worth_texels || (map == Map::BaseColor && atlas.min_alpha(map) < u8::MAX);
        if !is_wanted {
            return Ok(None);
        }
        let is_halved = map == Map::Packed || (map == Map::Emissive && !maps.sharp_emissive);
        let steady = if map == Map::Packed { atlas.steady_packed_channels() } else { [None; 4] };
        let whitened = std::array::from_fn(|channel| channel > 0 && steady[channel].is_some());
        let written = atlas.write(MapStyle { map, is_halved, strengths, whitened }, context.library)?;
        Ok(Some((Texture::clamped(written), steady)))
    })?;

    let [base_color, packed, normal, emissive] = std::array::from_fn(|number| written[number]);
    let mut material = Material::default();
    if base_color.is_none() {
        material.base_color = atlas.mean_light(Map::BaseColor).min(Vec3::ONE).extend(1.0).to_array();
    }
    material.emissive = if emissive.is_some() { [strengths.glow; 3] } else { atlas.mean_light(Map::Emissive).into() };
    let steady = packed.map_or_else(|| atlas.moments(Map::Packed).mean_bytes().map(Some), |(_, steady)| steady);
    [_, material.roughness, material.metallic, material.specular] =
        steady.map(|byte| f32::from(byte.unwrap_or(255)) / 255.0);
    let [occlusion, roughness, metallic, specular] = steady;
    let slots = [
        (TextureSlot::BaseColor, base_color),
        (TextureSlot::Normal, normal),
        (TextureSlot::Emissive, emissive),
        (TextureSlot::Occlusion, packed.filter(|_| occlusion != Some(u8::MAX))),
        (TextureSlot::MetallicRoughness, packed.filter(|_| roughness.is_none() || metallic.is_none())),
        (TextureSlot::Specular, packed.filter(|_| specular.is_none())),
    ];
    for (slot, map) in slots {
        material.textures[slot as usize] = map.map(|(texture, _)| texture);
    }
    let has_lamps = strengths.lamp > strengths.glow && emissive.is_some();
    let of_lamps = has_lamps.then(|| Material { emissive: [strengths.lamp; 3], ..material.clone() });
    Ok(AtlasMaterial { material, of_lamps })
}
