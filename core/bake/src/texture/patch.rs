//! A patch: the charts of one LOD or one landscape tile as a finished rectangle of each map, gutters and all.

use std::sync::Arc;

use glam::{UVec2, Vec4};
use serde::{Deserialize, Serialize};
use wpd_base::{Digest, Weigh};
use wpd_scene::Image;

use super::byte_sums::ByteSums;
use super::emission::{self, Strengths};
use super::gutters::{flood, rows};
use super::layout::{self, Frame};
use super::painted_map::Map;
use super::resolution::Reduced;
use super::texel::Texel;
use crate::context::Memo;
use crate::distinct::distinct;

/// One map of a patch.
#[derive(Serialize, Deserialize)]
pub(super) enum MapTexels {
    Constant([u8; 4]),
    /// A parent samples it where it lies.
    Texels(Arc<Image>),
}

/// They are of the bytes of one map, weighted by the area that each texel covers on the proxy.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct TexelMoments {
    pub(super) area: f32,
    pub(super) mean: Vec4,
    /// The sum of the squared differences from the mean.
    pub(super) squares: Vec4,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Patch {
    pub(crate) size: UVec2,
    /// There is one for each chart. Equal charts share one.
    pub(crate) frames: Vec<Frame>,
    /// For each chart, whether its emission is a share of the strength of lamps, and not of glows.
    pub(super) is_lamp: Vec<bool>,
    pub(super) strengths: Strengths,
    /// Base colour, normal, packed and emissive. The packed one has half the size, and so has the emissive unless sharp.
    pub(super) planes: [MapTexels; 4],
    pub(super) has_sharp_emissive: bool,
    /// They are those of the first three maps.
    pub(super) moments: [TexelMoments; 3],
    /// It covers the texels and what they mean.
    pub(super) digest: Digest,
    pub(crate) on_gpu: bool,
    /// To make it again costs less than to store it.
    pub(crate) is_cheap: bool,
}

impl Weigh for Patch {
    fn weight(&self) -> usize {
        let planes = self.planes.iter().map(|plane| size_of_val(plane.texels()));
        planes.sum::<usize>() + self.frames.len() * size_of::<Frame>()
    }
}

impl Memo for Patch {
    fn is_from_gpu(&self) -> bool {
        self.on_gpu
    }

    fn is_worth_storing(&self) -> bool {
        !self.is_cheap
    }
}

impl MapTexels {
    /// It is one of the four maps of the texels of a patch of this size.
    fn of<const MAP: usize>(texels: &[Texel], size: UVec2, is_halved: bool) -> Self {
        let texels: &[[[u8; 4]; 4]] = bytemuck::cast_slice(texels);
        let first = texels[0][MAP];
        if texels.iter().all(|texel| texel[MAP] == first) {
            return Self::Constant(first);
        }
        let image = Image { width: size.x, height: size.y, pixels: texels.iter().map(|texel| texel[MAP]).collect() };
        let is_srgb = MAP != Map::Packed as usize;
        Self::Texels(Arc::new(if is_halved { image.halved(is_srgb) } else { image }))
    }

    pub(super) fn min_alpha(&self) -> u8 {
        match self {
            Self::Constant(texel) => texel[3],
            Self::Texels(image) => image.min_alpha(),
        }
    }

    /// A constant one has just one.
    pub(super) fn texels(&self) -> &[[u8; 4]] {
        match self {
            Self::Constant(texel) => std::slice::from_ref(texel),
            Self::Texels(image) => &image.pixels,
        }
    }
}

impl TexelMoments {
    /// Gives those of the first three maps.
    fn of(chart: &Reduced) -> [Self; 3] {
        let mut sums = ByteSums::about(chart.image.texels[0]);
        sums.add(&chart.image.texels);
        let to_area = chart.texel_area / 255.0;
        let means: [Vec4; 4] = bytemuck::cast(sums.mean());
        let squares: [Vec4; 4] = bytemuck::cast(sums.squares_about_mean());
        [0, 1, 2].map(|map| Self { area: sums.presence * to_area, mean: means[map], squares: squares[map] * to_area })
    }

    pub(super) fn with(self, other: Self) -> Self {
        if self.area == 0.0 {
            return other;
        }
        let area = self.area + other.area;
        let mean = self.mean.lerp(other.mean, other.area / area);
        Self { area, mean, squares: self.squares_about(mean) + other.squares_about(mean) }
    }

    pub(super) fn mean_bytes(self) -> [u8; 4] {
        (self.mean + 0.5).to_array().map(|value| value as u8)
    }

    pub(super) fn squares_about(self, value: Vec4) -> Vec4 {
        self.squares + (self.mean - value) * (self.mean - value) * self.area
    }
}

impl Patch {
    /// With `shares_frames`, equal charts are stored once.
    pub(crate) fn of(mut charts: Vec<Reduced>, has_sharp_emissive: bool, shares_frames: bool, on_gpu: bool) -> Self {
        let mut moments = [TexelMoments::default(); 3];
        for own in charts.iter().map(TexelMoments::of) {
            moments = [0, 1, 2].map(|map| moments[map].with(own[map]));
        }
        let own_strengths: Vec<Strengths> =
            charts.iter().map(|chart| Strengths::of_chart(chart.image.texels.iter().map(|it| it.emissive))).collect();
        let strengths = own_strengths.iter().copied().fold(Strengths::NONE, Strengths::with);
        let is_lamp: Vec<bool> = own_strengths.iter().map(|own| own.lamp > 0.0).collect();
        for (chart, &is_lamp) in charts.iter_mut().zip(&is_lamp) {
            let strength = if is_lamp { strengths.lamp } else { strengths.glow };
            chart.image.texels.iter_mut().for_each(|texel| finish(texel, strength));
        }

        let (stored, numbers) = if shares_frames {
            distinct(charts.iter().zip(&is_lamp).map(|(it, is_lamp)| ((it.frame, is_lamp, &it.image), it)))
        } else {
            distinct(charts.iter().enumerate())
        };
        let mut frames: Vec<Frame> = stored.iter().map(|chart| chart.frame).collect();
        let size = layout::arrange(&mut frames);
        let texels = composed(&stored, &frames, size);

        let planes = [
            MapTexels::of::<{ Map::BaseColor as usize }>(&texels, size, false),
            MapTexels::of::<{ Map::Normal as usize }>(&texels, size, false),
            MapTexels::of::<{ Map::Packed as usize }>(&texels, size, true),
            MapTexels::of::<{ Map::Emissive as usize }>(&texels, size, !has_sharp_emissive),
        ];
        let frames: Vec<Frame> = numbers.into_iter().map(|number| frames[number]).collect();
        let lamps: Vec<&Frame> = lamp_frames(&frames, &is_lamp).collect();
        let plane_digests = planes.each_ref().map(|plane| Digest::quick(plane.texels().as_flattened()));
        let digest = Digest::of(&(size, plane_digests, strengths, lamps));
        Self { size, frames, is_lamp, strengths, planes, has_sharp_emissive, moments, digest, on_gpu, is_cheap: false }
    }
}

pub(super) fn lamp_frames<'a>(frames: &'a [Frame], is_lamp: &[bool]) -> impl Iterator<Item = &'a Frame> {
    frames.iter().zip(is_lamp).filter(|(_, is_lamp)| **is_lamp).map(|(frame, _)| frame)
}

/// Makes the texel what the maps hold.
#[inline]
fn finish(texel: &mut Texel, strength: f32) {
    texel.normal[3] = u8::MAX;
    texel.emissive = match u32::from_le_bytes(texel.emissive) << 8 {
        0 => [0, 0, 0, u8::MAX],
        _ => emission::share_of(emission::decode(texel.emissive), strength),
    };
}

/// Each gutter repeats its chart's edge, and the space between frames takes the nearest gutter.
fn composed(charts: &[&Reduced], frames: &[Frame], size: UVec2) -> Vec<Texel> {
    let mut texels = vec![Texel::default(); size.element_product() as usize];
    for (chart, frame) in charts.iter().zip(frames) {
        let gutter = frame.gutter as usize;
        let [width, height] = chart.image.size.to_array().map(|side| side as usize);
        for (y, row) in rows(frame.corner - frame.gutter, frame.padded_size(), size.x).enumerate() {
            let source = &chart.image.texels[y.saturating_sub(gutter).min(height - 1) * width..][..width];
            let row = &mut texels[row];
            row[..gutter].fill(source[0]);
            row[gutter..][..width].copy_from_slice(source);
            row[gutter + width..].fill(source[width - 1]);
        }
    }
    flood(&mut texels, size, |texel| texel.normal[3] > 0, |from, to| *to = *from);
    texels
}
