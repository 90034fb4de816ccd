//! An image with its mip chain, filtered and sampled in linear light.

mod halving;
mod lanes;
mod loading;

use std::sync::{Arc, LazyLock};

use glam::{UVec2, Vec2, Vec4};
use wpd_base::{StoreError, Weigh};

use crate::srgb::FROM_SRGB;
use crate::{Image, Sampler, Wrap};
pub(crate) use lanes::Quads;
use loading::{DEFERRED_LEVELS, DeferredLevels};

/// It is in place of a level, for the pixels that were picked from a large image for its alpha test. They are never filtered.
///
/// No image has so many levels. `gpu/project.wgsl` knows the number.
const PICKED_LEVEL: usize = 15;

static FROM_LINEAR: LazyLock<[f32; 256]> = LazyLock::new(|| std::array::from_fn(|byte| byte as f32 / 255.0));

pub struct Mips {
    size: UVec2,
    min_alpha: u8,
    /// The levels before `levels`, where they are not at hand.
    deferred: Option<DeferredLevels>,
    levels: Arc<[Arc<Image>]>,
    /// It leads from a colour byte to linear light.
    curve: &'static [f32; 256],
}

impl Mips {
    pub fn new(image: Arc<Image>, srgb: bool) -> Self {
        let _span = tracing::info_span!("mips").entered();
        let curve = if srgb { &*FROM_SRGB } else { &*FROM_LINEAR };
        let size = UVec2::new(image.width, image.height);
        let min_alpha = image.min_alpha();
        let mut levels = vec![image];
        while let Some(last) = levels.last().filter(|last| last.pixels.len() > 1) {
            levels.push(Arc::new(last.halved(srgb)));
        }
        Self { size, min_alpha, deferred: None, levels: levels.into(), curve }
    }

    /// It fails if a level was sampled whose file could not be read. A coarser one has then stood in for it.
    pub fn check(&self) -> Result<(), StoreError> {
        self.deferred.as_ref().and_then(DeferredLevels::error).cloned().map_or(Ok(()), Err)
    }

    pub fn size(&self) -> UVec2 {
        self.size
    }

    #[inline(always)]
    fn last_level(&self) -> usize {
        self.levels.len() - 1 + self.first_level_at_hand()
    }

    #[inline(always)]
    pub fn image(&self, level: usize) -> &Arc<Image> {
        match &self.deferred {
            None => &self.levels[level],
            Some(DeferredLevels { picked: Some(picked), .. }) if level == PICKED_LEVEL => picked,
            Some(_) if level >= DEFERRED_LEVELS => &self.levels[level - DEFERRED_LEVELS],
            Some(deferred) => deferred.level(level).unwrap_or(&self.levels[0]),
        }
    }

    /// Gives a level that has the same alpha as this one, and is at hand if any is.
    #[inline(always)]
    pub fn level_for_alpha(&self, level: usize) -> usize {
        if self.min_alpha == u8::MAX { self.last_level() } else { level }
    }

    /// The finest level that needs no decoding.
    #[inline(always)]
    pub(crate) fn first_level_at_hand(&self) -> usize {
        if self.deferred.is_some() { DEFERRED_LEVELS } else { 0 }
    }

    /// The level for an alpha test, where `level` suits the samples' spacing. A mean would lose or close up a fine pattern.
    #[inline]
    pub(crate) fn level_for_test(&self, level: usize) -> usize {
        let has_picked = self.deferred.as_ref().is_some_and(|deferred| deferred.picked.is_some());
        if has_picked && level >= DEFERRED_LEVELS { PICKED_LEVEL } else { 0 }
    }

    /// The level to sample when neighbouring samples lie these steps apart in UV space.
    #[inline]
    pub fn level(&self, step_x: Vec2, step_y: Vec2) -> usize {
        let size = self.size.as_vec2();
        let squared = (step_x * size).length_squared().max((step_y * size).length_squared());
        // Half the exponent of twice the square is log2 of the step, rounded to nearest.
        let exponent = ((squared * 2.0).to_bits() >> 23) as i32 - 127;
        ((exponent >> 1).max(0) as usize).min(self.last_level())
    }

    #[inline(always)]
    pub fn sample(&self, uv: Vec2, level: usize, sampler: Sampler) -> Vec4 {
        let ([a, b, c, d], across, down) = self.taps(uv, level, sampler);
        let curve = |byte: u8| self.curve[usize::from(byte)];
        let linear = |[r, g, b, a]: [u8; 4]| Vec4::new(curve(r), curve(g), curve(b), f32::from(a) * (1.0 / 255.0));
        let a = linear(a);
        let b = linear(b);
        let c = linear(c);
        let d = linear(d);
        let top = a + (b - a) * across;
        let bottom = c + (d - c) * across;
        top + (bottom - top) * down
    }

    #[inline]
    pub fn sample_alpha(&self, uv: Vec2, level: usize, sampler: Sampler) -> f32 {
        let (taps, across, down) = self.taps(uv, self.level_for_alpha(level), sampler);
        filtered_alpha(taps.map(|pixel| f32::from(pixel[3])), across, down)
    }

    /// The four texels around `uv`, and how far across and down it lies between them.
    #[inline(always)]
    fn taps(&self, uv: Vec2, level: usize, sampler: Sampler) -> ([[u8; 4]; 4], f32, f32) {
        let image = self.image(level);
        let snap = is_unfiltered(level, sampler);
        let (left, right, across) = neighbours(uv.x, image.width, sampler.wrap[0], snap);
        let (top, bottom, down) = neighbours(uv.y, image.height, sampler.wrap[1], snap);
        let at = |x: usize, y: usize| image.pixels[y * image.width as usize + x];
        ([at(left, top), at(right, top), at(left, bottom), at(right, bottom)], across, down)
    }
}

#[inline(always)]
fn is_unfiltered(level: usize, sampler: Sampler) -> bool {
    (sampler.nearest && level == 0) || level == PICKED_LEVEL
}

#[inline(always)]
fn filtered_alpha([a, b, c, d]: [f32; 4], across: f32, down: f32) -> f32 {
    let top = a + (b - a) * across;
    let bottom = c + (d - c) * across;
    (top + (bottom - top) * down) * (1.0 / 255.0)
}

#[inline(always)]
fn neighbours(coordinate: f32, size: u32, wrap: Wrap, snap: bool) -> (usize, usize, f32) {
    let position = (coordinate * size as f32 - 0.5).clamp(-1e9, 1e9);
    // It avoids `floor`, which is a library call on baseline x86-64.
    let first = position as i32 - i32::from((position as i32 as f32) > position);
    let fraction = position - first as f32;
    let size = size as i32;
    let fraction = if snap { f32::from(fraction >= 0.5) } else { fraction };
    if (0..size - 1).contains(&first) {
        return (first as usize, first as usize + 1, fraction);
    }
    let wrapped = |index: i32| match wrap {
        Wrap::Repeat if size & (size - 1) == 0 => index & (size - 1),
        Wrap::Repeat => index.rem_euclid(size),
        Wrap::Clamp => index.clamp(0, size - 1),
        Wrap::Mirror => index.rem_euclid(2 * size).min(2 * size - 1 - index.rem_euclid(2 * size)),
    };
    (wrapped(first) as usize, wrapped(first + 1) as usize, fraction)
}

impl Weigh for Mips {
    fn weight(&self) -> usize {
        self.levels.iter().map(|level| level.weight()).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn black_and_white() -> Mips {
        Mips::new(Arc::new(Image::from_fn(2, 1, |x, _| [x as u8 * 255; 4])), true)
    }

    #[test]
    fn black_and_white_average_in_linear_light() {
        assert_eq!(black_and_white().image(1).pixels, [[188, 188, 188, 128]]);
    }

    #[test]
    fn each_wrap_mode_finds_its_own_texel() {
        for (wrap, u, expected) in
            [(Wrap::Repeat, 1.25, 0.0), (Wrap::Clamp, 1.25, 1.0), (Wrap::Mirror, 1.25, 1.0), (Wrap::Mirror, 1.75, 0.0)]
        {
            let sampler = Sampler { wrap: [wrap; 2], nearest: false };
            assert_eq!(black_and_white().sample(Vec2::new(u, 0.5), 0, sampler).x, expected, "{wrap:?} at {u}");
        }
    }
}
