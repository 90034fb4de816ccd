//! Gives each chart no more texels than its detail is worth.
//!
//! A chart is halved along one axis at a time for as long as the squared error that this adds is less than a fixed
//! price for each texel saved, which is rate-distortion optimisation. A chart of one colour becomes a single value.

use std::hash::{Hash, Hasher};
use std::ops::Range;

use glam::{UVec2, Vec3, Vec4};
use wpd_base::vectorised;
use wpd_scene::srgb;

use super::byte_sums::ByteSums;
use super::emission;
use super::layout::Frame;
use super::texel::Texel;

const LANES: usize = size_of::<Texel>();
/// The byte of a texel that says how much of it lies on the proxy.
const PRESENCE: usize = 7;
/// How much a squared step of each byte shows, beside one of grey.
pub(super) const BASE_COLOR_WEIGHTS: [f32; 4] = [0.3, 0.5, 0.2, 1.0];
pub(super) const NORMAL_WEIGHTS: [f32; 4] = [0.15, 0.15, 0.0, 0.0];
pub(super) const PACKED_WEIGHTS: [f32; 4] = [0.1, 0.05, 0.3, 0.02];
const EMISSIVE_WEIGHTS: [f32; 4] = [0.5, 0.5, 0.5, 4000.0];
/// A GPU picks the mip by the finer axis, and would then blend a much coarser one with the chart's neighbours.
const MAX_STRETCH: u32 = 4;
/// The share of a swatch that a chart is charged, since most are shared.
const SWATCH_TEXELS: f32 = 2.0;
/// An error only grows, and most charts have too much long before their end. So it is looked at after each such band.
const BAND_TEXELS: usize = 256;

/// The texels of one chart, without a gutter. The normal's fourth byte is 255 on the proxy and 0 off it.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct ChartImage {
    pub(crate) size: UVec2,
    pub(crate) texels: Vec<Texel>,
}

/// A few texels tell nearly all images apart.
impl Hash for ChartImage {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.texels.iter().step_by((self.texels.len() / 16) | 1).for_each(|texel| state.write(lanes(texel)));
    }
}

/// A chart at the size that it keeps.
pub(crate) struct Reduced {
    /// It has one texel if the frame is a swatch.
    pub(super) image: ChartImage,
    pub(super) frame: Frame,
    /// What each of its texels covers, in texels of the size that the layer asked for.
    pub(super) texel_area: f32,
}

/// The squared error, in bytes, that is accepted for each texel saved. `tolerance` is a share of the range of a byte.
pub(super) fn price(tolerance: f32) -> f32 {
    (255.0 * tolerance).powi(2)
}

/// `texel_area` is as in [`Reduced`], for the image as it is.
pub(crate) fn reduce(image: ChartImage, frame: Frame, texel_area: f32, tolerance: f32) -> Reduced {
    if tolerance == 0.0 {
        return Reduced { image, frame, texel_area };
    }
    let whole_area = texel_area * frame.size.element_product() as f32;
    let swatch = |texel: Texel| {
        let image = ChartImage { size: UVec2::ONE, texels: vec![texel] };
        Reduced { image, frame: Frame::swatch(whole_area), texel_area: whole_area }
    };
    if let Some(texel) = image.only_texel() {
        return swatch(texel);
    }
    let price = price(tolerance);
    let mut factors = UVec2::ONE;
    let mut halved: Option<ChartImage> = None;
    loop {
        let current = halved.as_ref().unwrap_or(&image);
        let area = texel_area * factors.element_product() as f32;
        let size = frame.reduced(factors).size;
        let texels = frame.reduced(factors).padded_area() as f32;
        let attempt = |axis: usize| {
            let next = factors * (UVec2::ONE + UVec2::AXES[axis]);
            let saved = texels - frame.reduced(next).padded_area() as f32;
            let is_stretched = next[axis] > MAX_STRETCH * next[1 - axis] && size[1 - axis] > 2;
            if size[axis] <= 2 || is_stretched {
                return None;
            }
            let weight = area * visibility(texel_area.sqrt() * factors[axis] as f32);
            let (coarse, loss) = current.halved_within(axis, |loss| loss * weight <= price * saved)?;
            Some((loss * weight / saved.max(1.0), next, coarse))
        };
        let Some((_, next, coarse)) = (0..2).filter_map(attempt).min_by(|a, b| a.0.total_cmp(&b.0)) else {
            if current.has_spread(|spread| spread * area <= price * (texels - SWATCH_TEXELS)) {
                return swatch(image.resampled(UVec2::ONE).texels[0]);
            }
            let image = if factors == UVec2::ONE { image } else { image.resampled(size) };
            let texel_area = whole_area / size.element_product() as f32;
            return Reduced { image, frame: frame.reduced(factors), texel_area };
        };
        factors = next;
        halved = Some(coarse);
    }
}

/// The share of the detail at this size that survives the screen's pixels, which are two texels by default.
fn visibility(texel: f32) -> f32 {
    texel * texel / (texel * texel + 3.0)
}

#[inline(always)]
fn lanes(texel: &Texel) -> &[u8; LANES] {
    bytemuck::cast_ref(texel)
}

#[inline(always)]
fn mean(a: &Texel, b: &Texel) -> Texel {
    let mut mean = [0; LANES];
    for (i, mean) in mean.iter_mut().enumerate() {
        *mean = ((u16::from(lanes(a)[i]) + u16::from(lanes(b)[i]) + 1) >> 1) as u8;
    }
    bytemuck::cast(mean)
}

/// The differences are four times as large as they are, and fit one vector of 16-bit lanes.
#[inline(always)]
fn add_loss(squares: &mut [f32; LANES], fine: &Texel, near: &Texel, far: &Texel) {
    let presence = f32::from(lanes(fine)[PRESENCE]);
    for (i, square) in squares.iter_mut().enumerate() {
        let apart = f32::from(4 * i16::from(lanes(fine)[i]) - 3 * i16::from(lanes(near)[i]) - i16::from(lanes(far)[i]));
        *square += apart * apart * presence;
    }
}

/// Call it outside a vectorised loop, or the compiler drops the lanes of no weight and breaks the vectors up.
fn weighed(squares: [f32; LANES]) -> f32 {
    let weights = [BASE_COLOR_WEIGHTS, NORMAL_WEIGHTS, PACKED_WEIGHTS, EMISSIVE_WEIGHTS];
    squares.iter().zip(weights.as_flattened()).map(|(square, weight)| square * weight).sum::<f32>() / 255.0
}

impl ChartImage {
    /// None unless its texels differ in their presence alone, of which the result has the mean.
    fn only_texel(&self) -> Option<Texel> {
        let without_presence = |texel: &Texel| u128::from_le_bytes(*lanes(texel)) & !(0xFF << (8 * PRESENCE));
        let mut texel = self.texels[0];
        if self.texels.iter().any(|other| without_presence(other) != without_presence(&texel)) {
            return None;
        }
        texel.normal[3] =
            (self.texels.iter().map(|it| usize::from(it.normal[3])).sum::<usize>() / self.texels.len()) as u8;
        Some(texel)
    }

    /// It has a plain mean of the bytes, which is near enough to judge the loss by.
    ///
    /// That is the squared error, summed over the texels on the proxy, when the result is filtered back up to this size.
    fn halved_within(&self, axis: usize, is_allowed: impl Fn(f32) -> bool) -> Option<(Self, f32)> {
        let mut size = self.size;
        size[axis] = size[axis].div_ceil(2);
        let mut coarse = Self { size, texels: Vec::with_capacity(size.element_product() as usize) };
        let height = self.size.y as usize;
        let band = BAND_TEXELS.div_ceil(self.size.x as usize);
        let mut loss = 0.0;
        for first in (0..height).step_by(band) {
            let rows = first..height.min(first + band);
            let squares = vectorised(
                #[inline(always)]
                || {
                    coarse.grow_from(self, axis, if axis == 0 { rows.end } else { rows.end / 2 + 1 });
                    self.losses(&coarse, axis, rows)
                },
            );
            loss += weighed(squares) / 16.0;
            if !is_allowed(loss) {
                return None;
            }
        }
        Some((coarse, loss))
    }

    #[inline(always)]
    fn row(&self, y: usize) -> &[Texel] {
        &self.texels[y * self.size.x as usize..][..self.size.x as usize]
    }

    /// Halves rows of `fine` until it has so many, or all.
    #[inline(always)]
    fn grow_from(&mut self, fine: &Self, axis: usize, rows: usize) {
        for y in self.texels.len() / self.size.x as usize..rows.min(self.size.y as usize) {
            if axis == 0 {
                let (pairs, rest) = fine.row(y).as_chunks();
                self.texels.extend(pairs.iter().map(|[a, b]| mean(a, b)));
                self.texels.extend(rest);
            } else {
                let below = fine.row((2 * y + 1).min(fine.size.y as usize - 1));
                self.texels.extend(fine.row(2 * y).iter().zip(below).map(|(a, b)| mean(a, b)));
            }
        }
    }

    #[inline(always)]
    fn losses(&self, coarse: &Self, axis: usize, rows: Range<usize>) -> [f32; LANES] {
        let last = coarse.size[axis] as usize - 1;
        let taps = |fine: usize| {
            [fine / 2, if fine.is_multiple_of(2) { (fine / 2).saturating_sub(1) } else { (fine / 2 + 1).min(last) }]
        };
        let mut squares = [0.0; LANES];
        for y in rows {
            if axis == 0 {
                let coarse = coarse.row(y);
                for (x, fine) in self.row(y).iter().enumerate() {
                    let [near, far] = taps(x);
                    add_loss(&mut squares, fine, &coarse[near], &coarse[far]);
                }
            } else {
                let [near, far] = taps(y);
                for ((fine, near), far) in self.row(y).iter().zip(coarse.row(near)).zip(coarse.row(far)) {
                    add_loss(&mut squares, fine, near, far);
                }
            }
        }
        squares
    }

    /// The spread is the squared error, summed over the texels on the proxy, when all have their mean.
    fn has_spread(&self, is_allowed: impl Fn(f32) -> bool) -> bool {
        let mut sums = ByteSums::about(self.texels[0]);
        self.texels.chunks(BAND_TEXELS).all(|band| {
            sums.add(band);
            is_allowed(weighed(sums.squares_about_mean()))
        })
    }

    /// A box filter in linear light, down to `size`. What is off the proxy counts only where nothing else does.
    fn resampled(&self, size: UVec2) -> Self {
        let columns: Vec<_> = (0..size.x).map(|x| footprint(x, size.x, self.size.x)).collect();
        let mut texels = Vec::with_capacity(size.element_product() as usize);
        for y in 0..size.y {
            let rows = footprint(y, size.y, self.size.y);
            for columns in &columns {
                let mut sum = Sum::default();
                for &(y, height) in &rows {
                    let row = &self.texels[y * self.size.x as usize..];
                    columns.iter().for_each(|&(x, width)| sum.add(&row[x], width * height));
                }
                texels.push(sum.mean());
            }
        }
        Self { size, texels }
    }
}

/// The fine texels under the coarse one of this number, each with the share of it that is covered.
fn footprint(number: u32, coarse: u32, fine: u32) -> Vec<(usize, f32)> {
    let start = number * fine;
    let end = start + fine;
    let covered = |texel: u32| (end.min((texel + 1) * coarse) - start.max(texel * coarse)) as f32 / coarse as f32;
    (start / coarse..end.div_ceil(coarse)).map(|texel| (texel as usize, covered(texel))).collect()
}

#[derive(Default)]
struct Sum {
    base_color: Vec4,
    normal: Vec4,
    packed: Vec4,
    emissive: Vec3,
    weight: f32,
    area: f32,
}

impl Sum {
    #[inline(always)]
    fn add(&mut self, texel: &Texel, area: f32) {
        let bytes = |[x, y, z, w]: [u8; 4]| Vec4::new(x.into(), y.into(), z.into(), w.into());
        let weight = area * (f32::from(texel.normal[3]) + 0.25);
        self.base_color += srgb::decode(texel.base_color).extend(texel.base_color[3].into()) * weight;
        self.normal += bytes(texel.normal) * weight;
        self.packed += bytes(texel.packed) * weight;
        if texel.emissive != [0; 4] {
            self.emissive += emission::decode(texel.emissive) * weight;
        }
        self.weight += weight;
        self.area += area;
    }

    fn mean(&self) -> Texel {
        let bytes = |sum: Vec4| (sum / self.weight + 0.5).to_array().map(|value| value as u8);
        let [x, y, z, _] = bytes(self.normal);
        Texel {
            base_color: srgb::encode((self.base_color / self.weight).truncate(), bytes(self.base_color)[3]),
            normal: [x, y, z, (self.weight / self.area) as u8],
            packed: bytes(self.packed),
            emissive: emission::encode(self.emissive / self.weight),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reduced_size(grey: impl Fn(u32, u32) -> u8) -> UVec2 {
        let size = UVec2::splat(128);
        let texel = |number: u32| {
            let grey = grey(number % size.x, number / size.x);
            Texel { base_color: [grey, grey, grey, 255], normal: [128, 128, 255, 255], ..Texel::default() }
        };
        let image = ChartImage { size, texels: (0..size.element_product()).map(texel).collect() };
        reduce(image, Frame::new(size, 4), 1.0, 0.02).image.size
    }

    #[test]
    fn one_colour_takes_one_texel_a_gradient_a_few_and_a_fine_pattern_all() {
        assert_eq!(reduced_size(|_, _| 90), UVec2::ONE);
        assert!((4..=256).contains(&reduced_size(|x, y| (x + y) as u8).element_product()));
        assert_eq!(reduced_size(|x, y| ((x / 2 + y / 2) % 2 * 200) as u8), UVec2::splat(128));
    }

    #[test]
    fn stripes_are_squeezed_only_along_themselves() {
        assert_eq!(reduced_size(|x, _| (x / 2 % 2 * 200) as u8), UVec2::new(128, 32));
    }

    #[test]
    fn a_small_sign_on_a_plain_wall_still_shows() {
        let size = reduced_size(|x, y| if (60..68).contains(&x) && (60..68).contains(&y) { 255 } else { 40 });
        assert!(size.min_element() >= 32, "{size}");
    }
}
