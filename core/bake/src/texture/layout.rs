//! Gives each chart a whole number of texels and a gutter, and arranges one piece's charts as a patch.
//!
//! Charts of a piece stay together, so that in the small mips they blend with each other and not with strangers.

use glam::{Affine3A, UVec2, Vec2, Vec3};
use serde::{Deserialize, Serialize};

use super::charts::{Chart, Charts};
use super::skyline;
use crate::shape::SizeStep;

/// Patches start at multiples of this, so they stay apart for three mips and share no compression block.
pub(crate) const PATCH_GRID: u32 = 8;
/// A longer chart is squeezed, rather than making every other chart of the atlas coarser.
const MAX_CHART_SIDE: f32 = 2000.0;

/// A larger chart of one colour gets a whole block of a compressed texture to itself.
const MAX_SMALL_SWATCH_AREA: f32 = 64.0;

#[derive(Clone, Copy, Serialize)]
pub(super) struct Density {
    pub(super) texel: SizeStep,
    /// Steps by which that is larger than the layer asked for.
    pub(super) shift: i32,
    pub(super) gutter: u32,
    pub(super) upright: bool,
    /// Steps by which level charts are coarser still. They are seen at a slant, so they give way first.
    pub(super) level_shift: i32,
}

/// Its measures are in texels of the patch.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Frame {
    pub(super) corner: UVec2,
    pub(super) size: UVec2,
    pub(super) gutter: u32,
    /// All of the chart shows the frame's centre. Its UVs then never change, so no mip blends it with a neighbour.
    pub(super) is_swatch: bool,
}

impl Density {
    /// The chart's size in texels, before it is rounded.
    fn texels(self, chart: &Chart, texel: f32) -> Vec2 {
        let is_seldom_seen = chart.is_sheltered || (self.upright && chart.facing().y < -0.8);
        let is_level = self.level_shift > 0 && chart.facing().y > 0.9;
        let texel = if is_level { self.texel.plus(self.level_shift).length() } else { texel };
        (chart.size / if is_seldom_seen { texel * 3.0 } else { texel }).min(Vec2::splat(MAX_CHART_SIDE))
    }

    /// `texel` is its own texel's length, which is too slow to find for each chart.
    fn frame(self, chart: &Chart, texel: f32) -> Frame {
        Frame::around(self.texels(chart, texel), self.gutter)
    }

    /// Gives each chart's frame, and what a texel of that covers in texels of the size that the layer asked for.
    pub(super) fn frames(self, charts: &Charts) -> Vec<(Frame, f32)> {
        let texel = self.texel.length();
        let coarseness = SizeStep::nearest(1.0).plus(self.shift).length().powi(2);
        let sized = |chart: &Chart| {
            let frame = self.frame(chart, texel);
            (frame, coarseness * (self.texels(chart, texel) / frame.size.as_vec2()).element_product())
        };
        charts.0.iter().map(sized).collect()
    }

    /// The texels that are baked for the charts, with their gutters.
    pub(super) fn area(self, charts: &Charts) -> u64 {
        let texel = self.texel.length();
        charts.0.iter().map(|chart| u64::from(self.frame(chart, texel).padded_area())).sum()
    }

    /// It is what [`Self::area`] comes to, however large the texels are.
    pub(super) fn least_area(charts: &Charts, gutter: u32) -> u64 {
        charts.0.len() as u64 * u64::from(Frame::around(Vec2::ZERO, gutter).padded_area())
    }
}

impl Frame {
    pub(crate) fn new(size: UVec2, gutter: u32) -> Self {
        Self { corner: UVec2::ZERO, size, gutter, is_swatch: false }
    }

    /// It is for a chart of about so many texels, in a layer with this gutter.
    fn around(texels: Vec2, gutter: u32) -> Self {
        // It is even, so that a map at half size keeps the charts apart too.
        let size = ((texels * 0.5 + 0.75).as_uvec2() * 2).max(UVec2::splat(2));
        // A small chart is gone before the mips that a wide gutter protects.
        Self::new(size, gutter.min(1 + size.min_element() / 8))
    }

    /// It is for a chart of one colour and of this area in texels.
    pub(super) fn swatch(area: f32) -> Self {
        Self { is_swatch: true, ..Self::new(UVec2::splat(2), if area > MAX_SMALL_SWATCH_AREA { 2 } else { 0 }) }
    }

    /// Its texels are larger by these factors. It reaches the mips later, and so needs less of a gutter.
    pub(super) fn reduced(self, factors: UVec2) -> Self {
        let size = UVec2::new(self.size.x.div_ceil(2 * factors.x), self.size.y.div_ceil(2 * factors.y)) * 2;
        Self::new(size, self.gutter.div_ceil(factors.min_element()))
    }

    pub(super) fn padded_size(&self) -> UVec2 {
        self.size + 2 * self.gutter
    }

    pub(super) fn padded_area(&self) -> u32 {
        self.padded_size().element_product()
    }

    /// Gives the place, in texels of the patch, that lies this share of the way across and down the chart.
    pub(crate) fn place(&self, share: Vec2) -> Vec2 {
        let share = if self.is_swatch { Vec2::splat(0.5) } else { share.clamp(Vec2::ZERO, Vec2::ONE) };
        self.corner.as_vec2() + share * self.size.as_vec2()
    }
}

impl Chart {
    /// From the model to a picture of the chart with this size; z stays in the model's units.
    pub(super) fn to_picture(&self, size: Vec2) -> Affine3A {
        let scale = size / self.size.max(Vec2::splat(1e-12));
        Affine3A::from_scale(scale.extend(1.0))
            * Affine3A::from_mat3_translation(self.view, -Vec3::from((self.min, 0.0)))
    }
}

/// Gives each frame its corner, and returns the size of the patch.
pub(super) fn arrange(frames: &mut [Frame]) -> UVec2 {
    let sizes: Vec<UVec2> = frames.iter().map(Frame::padded_size).collect();
    let widest = sizes.iter().map(|size| size.x).max().unwrap_or(1);
    let side = frames.iter().map(|frame| u64::from(frame.padded_area())).sum::<u64>().isqrt() as u32;
    let mut widths =
        [side * 3 / 4, side, side * 5 / 4, side * 3 / 2].map(|it| it.max(widest).next_multiple_of(PATCH_GRID)).to_vec();
    widths.dedup();
    let attempt = |width: u32| {
        let (corners, height) = skyline::pack(&sizes, width, skyline::tallest_first);
        (UVec2::new(width, height.next_multiple_of(PATCH_GRID)), corners)
    };
    let smallest = widths.into_iter().map(attempt).min_by_key(|(size, _)| u64::from(size.x) * u64::from(size.y));
    let (size, corners) = smallest.expect("there is a width");
    frames.iter_mut().zip(corners).for_each(|(frame, corner)| frame.corner = corner + frame.gutter);
    size
}
