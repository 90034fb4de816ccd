//! Samples an image at eight places at once, as [`Mips::sample`] does at one.

use fearless_simd::prelude::*;
use fearless_simd::{f32x8, i32x8, u64x4};
use wpd_base::{LANES, Vec3Lanes, bounded};

use super::{Mips, is_unfiltered};
use crate::{Sampler, Wrap, srgb};

/// The four texels around each place, and how far across and down it lies between them.
#[derive(Clone, Copy)]
pub(crate) struct Quads<S: Simd> {
    texels: [i32x8<S>; 4],
    across: f32x8<S>,
    down: f32x8<S>,
}

/// One byte of each of eight pixels.
#[inline(always)]
pub(super) fn channel_of<S: Simd>(pixels: i32x8<S>, channel: u32) -> f32x8<S> {
    ((pixels >> (8 * channel)) & 0xFF).to_float()
}

/// The texels before and after each place along one axis, and how far between them it lies.
#[inline(always)]
fn neighbours<S: Simd>(coordinates: f32x8<S>, size: u32, wrap: Wrap, snap: bool) -> ([i32x8<S>; 2], f32x8<S>) {
    let simd = coordinates.simd;
    let last = size as i32 - 1;
    let within = match wrap {
        Wrap::Repeat => coordinates - coordinates.floor(),
        Wrap::Clamp => coordinates,
        Wrap::Mirror => (coordinates - (coordinates * 0.5 + 0.5).floor() * 2.0).abs(),
    };
    let position = bounded(within, 0.0, 1.0) * size as i32 as f32 - 0.5;
    let first: i32x8<S> = position.floor().to_int();
    let fraction = position - position.floor();
    let [before_all, after_all] = if wrap == Wrap::Repeat { [last, 0] } else { [0, last] };
    let before = first.simd_lt(0).select(i32x8::splat(simd, before_all), first);
    let after = first.simd_eq(last).select(i32x8::splat(simd, after_all), first + 1);
    ([before, after], if snap { (fraction + 0.5).floor() } else { fraction })
}

#[inline(always)]
fn gather<S: Simd>(pixels: &[[u8; 4]], indices: i32x8<S>) -> i32x8<S> {
    let mut found = [0; LANES];
    for (found, index) in found.iter_mut().zip(indices.to_array()) {
        *found = i32::from_le_bytes(pixels[index as u32 as usize]);
    }
    i32x8::load_array(indices.simd, found)
}

/// Gives the pixels at the indices and those that follow them, in half as many loads.
#[inline(always)]
fn gather_pairs<S: Simd>(pixels: &[[u8; 4]], indices: i32x8<S>) -> (i32x8<S>, i32x8<S>) {
    let mut pairs = [0; LANES];
    for (pair, index) in pairs.iter_mut().zip(indices.to_array()) {
        let index = index as u32 as usize;
        *pair = bytemuck::pod_read_unaligned(pixels[index..index + 2].as_flattened());
    }
    let low: i32x8<S> = u64x4::from_slice(indices.simd, &pairs[..4]).bitcast();
    low.deinterleave(u64x4::from_slice(indices.simd, &pairs[4..]).bitcast::<i32x8<S>>())
}

impl Mips {
    #[inline(always)]
    pub(crate) fn quads<S: Simd>(&self, [us, vs]: [f32x8<S>; 2], level: usize, sampler: Sampler) -> Quads<S> {
        let image = self.image(level);
        let pixels = &image.pixels[..];
        let snap = is_unfiltered(level, sampler);
        let ([left, right], across) = neighbours(us, image.width, sampler.wrap[0], snap);
        let ([top, bottom], down) = neighbours(vs, image.height, sampler.wrap[1], snap);
        let mut texels = [left; 4];
        let are_adjacent = right.simd_eq(left + 1).all_true();
        for (pair, row) in texels.as_chunks_mut().0.iter_mut().zip([top, bottom]) {
            let start = row * image.width as i32;
            *pair = match are_adjacent {
                true => gather_pairs(pixels, start + left).into(),
                false => [gather(pixels, start + left), gather(pixels, start + right)],
            };
        }
        Quads { texels, across, down }
    }
}

impl<S: Simd> Quads<S> {
    #[inline(always)]
    fn bytes(&self, tap: usize, channel: u32) -> f32x8<S> {
        channel_of(self.texels[tap], channel)
    }

    #[inline(always)]
    fn filtered(&self, [a, b, c, d]: [f32x8<S>; 4]) -> f32x8<S> {
        let top = a + (b - a) * self.across;
        let bottom = c + (d - c) * self.across;
        top + (bottom - top) * self.down
    }

    /// It is for a channel that is not sRGB.
    #[inline(always)]
    pub(crate) fn value(&self, channel: u32) -> f32x8<S> {
        let taps = [self.bytes(0, channel), self.bytes(1, channel), self.bytes(2, channel), self.bytes(3, channel)];
        self.filtered(taps) * (1.0 / 255.0)
    }

    /// The colour of an sRGB image, in linear light.
    #[inline(always)]
    pub(crate) fn light(&self) -> Vec3Lanes<S> {
        Vec3Lanes { x: self.channel_light(0), y: self.channel_light(1), z: self.channel_light(2) }
    }

    #[inline(always)]
    fn channel_light(&self, channel: u32) -> f32x8<S> {
        self.filtered([
            srgb::decode_lanes(self.bytes(0, channel)),
            srgb::decode_lanes(self.bytes(1, channel)),
            srgb::decode_lanes(self.bytes(2, channel)),
            srgb::decode_lanes(self.bytes(3, channel)),
        ])
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use glam::Vec2;
    use wpd_base::with_simd;

    use super::*;
    use crate::Image;

    #[test]
    fn eight_places_give_what_each_does_alone() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let image = Image::from_fn(rng.u32(1..20), rng.u32(1..9), |_, _| rng.u32(..).to_le_bytes());
            let mips = Mips::new(Arc::new(image), true);
            let wrap = [(); 2].map(|()| [Wrap::Repeat, Wrap::Clamp, Wrap::Mirror][rng.usize(..3)]);
            let sampler = Sampler { wrap, nearest: rng.bool() };
            let reach = [0.125, 1.0, 65.0][rng.usize(..3)];
            // No place lies exactly between two texels, where `nearest` might take either.
            let [us, vs] = [(); 2].map(|()| [(); 8].map(|()| (rng.i32(-40..40) as f32 + 0.25) / 16.0 * reach + 0.5));
            let level = rng.usize(..=mips.last_level());
            with_simd!(simd => {
                let quads = mips.quads([us.simd_into(simd), vs.simd_into(simd)], level, sampler);
                for lane in 0..LANES {
                    let alone = mips.sample(Vec2::new(us[lane], vs[lane]), level, sampler);
                    let together = quads.light().lane(lane).extend(quads.value(3)[lane]);
                    assert!(together.abs_diff_eq(alone, 1e-3), "{together} {alone} {sampler:?}");
                }
            });
        }
    }

    #[test]
    fn no_coordinate_reads_beyond_the_image() {
        let mips = Mips::new(Arc::new(Image::from_fn(3, 1, |_, _| [255; 4])), false);
        let wild = [f32::NAN, f32::INFINITY, f32::MIN, f32::MAX, -1e-30, 1.0, 3e9, -3e9];
        for wrap in [Wrap::Repeat, Wrap::Clamp, Wrap::Mirror] {
            let sampler = Sampler { wrap: [wrap; 2], nearest: false };
            assert_eq!(with_simd!(simd => *mips.quads([wild.simd_into(simd); 2], 0, sampler).value(0)), [1.0; 8]);
        }
    }
}
