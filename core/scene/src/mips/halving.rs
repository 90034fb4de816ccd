//! Makes an image's next mip.

use fearless_simd::prelude::*;
use fearless_simd::{f32x8, i32x8};
use wpd_base::{LANES, greater, with_simd};

use super::lanes::channel_of;
use crate::srgb::{FROM_SRGB, LINEAR_STEPS, TO_SRGB};
use crate::{Image, rounded};

/// sRGB is the power 2.4 of a byte plus this.
const SRGB_OFFSET: f32 = 14.0;
/// The darkest bytes are linear instead. Their means come out best if that sum counts as this at the least.
const MIN_SRGB_BASE: f32 = 34.0;
/// Up to so many steps, the second order is enough to say how much brighter a mean of light is than a mean of bytes.
const MAX_SMOOTH_LIFT: f32 = 4.0;

type Pixel = [u8; 4];

/// Takes means in linear light, by tables.
struct LightMixer {
    /// Each byte has its light, as a whole number.
    steps: [u64; 256],
    to_srgb: &'static [u8; LINEAR_STEPS],
}

impl LightMixer {
    fn new() -> Self {
        let steps = FROM_SRGB.map(|linear| u64::from(rounded(linear, 4 * (LINEAR_STEPS as u32 - 1))));
        Self { steps, to_srgb: &TO_SRGB }
    }

    #[inline(always)]
    fn mean(&self, [a, b, c, d]: [Pixel; 4]) -> Pixel {
        let step = |byte: u8| self.steps[usize::from(byte)];
        // Three channels are in one word, so that three additions sum four pixels.
        let light = |[r, g, b, _]: Pixel| step(r) | step(g) << 20 | step(b) << 40;
        let sum = light(a) + light(b) + light(c) + light(d) + (8 | 8 << 20 | 8 << 40);
        let byte = |shift: u32| self.to_srgb[(sum >> (shift + 4)) as usize % LINEAR_STEPS];
        [byte(0), byte(20), byte(40), mean_of_bytes([a, b, c, d])[3]]
    }

    /// Most of a photograph is smooth, and needs no tables.
    #[inline(always)]
    fn halve_rows<S: Simd>(&self, simd: S, top: &[Pixel], bottom: &[Pixel], halved: &mut [Pixel]) {
        let (tops, top_rest) = top.as_chunks::<{ 2 * LANES }>();
        let (bottoms, bottom_rest) = bottom.as_chunks::<{ 2 * LANES }>();
        let (whole, rest) = halved.split_at_mut(LANES * tops.len());
        for (halved, (top, bottom)) in whole.as_chunks_mut().0.iter_mut().zip(tops.iter().zip(bottoms)) {
            match smooth_means(simd, top, bottom) {
                Some(means) => *halved = means,
                None => halve_rows(top, bottom, halved, |quad| self.mean(quad)),
            }
        }
        halve_rows(top_rest, bottom_rest, rest, |quad| self.mean(quad));
    }
}

impl Image {
    /// Each pixel is the mean of four in linear light, to within a step.
    pub fn halved(&self, srgb: bool) -> Self {
        let width = self.width.div_ceil(2);
        let height = self.height.div_ceil(2);
        let mut pixels = vec![[0; 4]; (width * height) as usize];
        let mixer = srgb.then(LightMixer::new);
        let rows = self.pixels.chunks(2 * self.width as usize).zip(pixels.chunks_mut(width as usize));
        with_simd!(simd => for (rows, halved) in rows {
            let top = &rows[..self.width as usize];
            let bottom = &rows[rows.len() - self.width as usize..];
            match &mixer {
                Some(mixer) => mixer.halve_rows(simd, top, bottom, halved),
                None => halve_rows(top, bottom, halved, mean_of_bytes),
            }
        });
        Self { width, height, pixels }
    }
}

#[inline(always)]
fn halve_rows(top: &[Pixel], bottom: &[Pixel], halved: &mut [Pixel], mean: impl Fn([Pixel; 4]) -> Pixel) {
    let (top, top_rest) = top.as_chunks::<2>();
    let (bottom, bottom_rest) = bottom.as_chunks::<2>();
    for (pixel, (&[a, b], &[c, d])) in halved.iter_mut().zip(top.iter().zip(bottom)) {
        *pixel = mean([a, b, c, d]);
    }
    if let (&[a], &[c]) = (top_rest, bottom_rest) {
        halved[top.len()] = mean([a, a, c, c]);
    }
}

/// Two channels at a time, in the even and the odd bytes of a word.
#[inline(always)]
fn mean_of_bytes(quad: [Pixel; 4]) -> Pixel {
    const EVEN: u32 = 0x00FF_00FF;
    let words = quad.map(u32::from_le_bytes);
    let mean = |shift: u32| ((words.iter().map(|word| (word >> shift) & EVEN).sum::<u32>() + 0x0002_0002) >> 2) & EVEN;
    (mean(0) | mean(8) << 8).to_le_bytes()
}

#[inline(always)]
fn even_and_odd<S: Simd>(simd: S, row: &[Pixel; 2 * LANES]) -> (i32x8<S>, i32x8<S>) {
    let [left, right]: [[i32; LANES]; 2] = bytemuck::cast(*row);
    i32x8::load_array(simd, left).deinterleave(i32x8::load_array(simd, right))
}

/// A mean under the power p lies above the plain one by (p - 1) / 2 times the variance, over the plain one.
///
/// None where some pixels differ too much for that.
#[inline(always)]
fn smooth_means<S: Simd>(simd: S, top: &[Pixel; 2 * LANES], bottom: &[Pixel; 2 * LANES]) -> Option<[Pixel; LANES]> {
    let (a, b) = even_and_odd(simd, top);
    let (c, d) = even_and_odd(simd, bottom);
    let alphas = (channel_of(a, 3) + channel_of(b, 3) + channel_of(c, 3) + channel_of(d, 3)) * 0.25;
    let mut words = (alphas + 0.5).to_int::<i32x8<S>>() << 24;
    let mut highest_lifts = f32x8::splat(simd, 0.0);
    for channel in 0..3 {
        let mut means = f32x8::splat(simd, 0.0);
        let mut mean_squares = means;
        for pixels in [a, b, c, d] {
            let values = channel_of(pixels, channel);
            means += values * 0.25;
            mean_squares += values * values * 0.25;
        }
        let variances = mean_squares - means * means;
        let lifts = variances * 0.7 / greater(means + SRGB_OFFSET, MIN_SRGB_BASE);
        highest_lifts = greater(lifts, highest_lifts);
        words |= (means + lifts + 0.5).to_int::<i32x8<S>>() << (8 * channel);
    }
    highest_lifts.simd_le(MAX_SMOOTH_LIFT).all_true().then_some(bytemuck::cast(words.to_array()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::srgb::{linear_to_srgb, srgb_to_linear};

    #[test]
    fn at_any_contrast_a_pixel_is_within_a_step_of_its_mean_light_and_a_flat_one_stays_as_it_is() {
        let mut rng = fastrand::Rng::with_seed(1);
        for (darkest, contrast) in (0..=255u8).flat_map(|darkest| [0, 4, 12, 24, 50, 255].map(|it| (darkest, it))) {
            let image = Image::from_fn(35, 4, |_, _| [(); 4].map(|()| darkest.saturating_add(rng.u8(..=contrast))));
            for (number, pixel) in image.halved(true).pixels.into_iter().enumerate() {
                let source = |at: usize| 70 * (number / 18) + 35 * (at / 2) + (2 * (number % 18) + at % 2).min(34);
                let quad = [0, 1, 2, 3].map(|at| image.pixels[source(at)]);
                for channel in 0..3 {
                    let light = quad.iter().map(|it| srgb_to_linear(it[channel])).sum::<f32>() / 4.0;
                    assert!(pixel[channel].abs_diff(linear_to_srgb(light)) <= contrast.min(1), "{quad:?}: {pixel:?}");
                }
                assert_eq!(pixel[3], mean_of_bytes(quad)[3]);
            }
        }
    }
}
