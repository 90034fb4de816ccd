//! The texels of one chart, and what they lose by being made fewer.

use std::hash::{Hash, Hasher};
use std::ops::Range;

use glam::{UVec2, Vec3, Vec4};
use wpd_base::vectorised;
use wpd_scene::srgb;

use super::byte_sums::ByteSums;
use super::emission;
use super::texel::Texel;

const BYTES: usize = size_of::<Texel>();
/// The byte of a texel that says how much of it lies on the proxy.
const PRESENCE: usize = 7;
/// How much a squared step of each byte shows, beside one of grey.
pub(super) const BASE_COLOR_WEIGHTS: [f32; 4] = [0.3, 0.5, 0.2, 1.0];
pub(super) const NORMAL_WEIGHTS: [f32; 4] = [0.15, 0.15, 0.0, 0.0];
pub(super) const PACKED_WEIGHTS: [f32; 4] = [0.1, 0.05, 0.3, 0.02];
const EMISSIVE_WEIGHTS: [f32; 4] = [0.5, 0.5, 0.5, 4000.0];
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
        self.texels.iter().step_by((self.texels.len() / 16) | 1).for_each(|texel| state.write(bytes_of(texel)));
    }
}

#[inline(always)]
fn bytes_of(texel: &Texel) -> &[u8; BYTES] {
    bytemuck::cast_ref(texel)
}

#[inline(always)]
fn mean(a: &Texel, b: &Texel) -> Texel {
    let mut mean = [0; BYTES];
    for (i, mean) in mean.iter_mut().enumerate() {
        *mean = ((u16::from(bytes_of(a)[i]) + u16::from(bytes_of(b)[i]) + 1) >> 1) as u8;
    }
    bytemuck::cast(mean)
}

/// The differences are four times as large as they are, and fit one vector of 16-bit lanes.
#[inline(always)]
fn add_loss(squares: &mut [f32; BYTES], fine: &Texel, near: &Texel, far: &Texel) {
    let presence = f32::from(bytes_of(fine)[PRESENCE]);
    for (i, square) in squares.iter_mut().enumerate() {
        let apart = f32::from(
            4 * i16::from(bytes_of(fine)[i]) - 3 * i16::from(bytes_of(near)[i]) - i16::from(bytes_of(far)[i]),
        );
        *square += apart * apart * presence;
    }
}

/// Call it outside a vectorised loop, or the compiler drops the lanes of no weight and breaks the vectors up.
fn weighed(squares: [f32; BYTES]) -> f32 {
    let weights = [BASE_COLOR_WEIGHTS, NORMAL_WEIGHTS, PACKED_WEIGHTS, EMISSIVE_WEIGHTS];
    squares.iter().zip(weights.as_flattened()).map(|(square, weight)| square * weight).sum::<f32>() / 255.0
}

impl ChartImage {
    /// None unless its texels differ in their presence alone, of which the result has the mean.
    pub(super) fn only_texel(&self) -> Option<Texel> {
        let without_presence = |texel: &Texel| u128::from_le_bytes(*bytes_of(texel)) & !(0xFF << (8 * PRESENCE));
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
    pub(super) fn halved_within(&self, axis: usize, is_allowed: impl Fn(f32) -> bool) -> Option<(Self, f32)> {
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
    fn losses(&self, coarse: &Self, axis: usize, rows: Range<usize>) -> [f32; BYTES] {
        let last = coarse.size[axis] as usize - 1;
        let taps = |fine: usize| {
            [fine / 2, if fine.is_multiple_of(2) { (fine / 2).saturating_sub(1) } else { (fine / 2 + 1).min(last) }]
        };
        let mut squares = [0.0; BYTES];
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
    pub(super) fn has_spread(&self, is_allowed: impl Fn(f32) -> bool) -> bool {
        let mut sums = ByteSums::about(self.texels[0]);
        self.texels.chunks(BAND_TEXELS).all(|band| {
            sums.add(band);
            is_allowed(weighed(sums.squares_about_mean()))
        })
    }

    /// A box filter in linear light, down to `size`. What is off the proxy counts only where nothing else does.
    pub(super) fn resampled(&self, size: UVec2) -> Self {
        let columns = Vec::from_iter((0..size.x).map(|x| Footprint::of(x, size.x, self.size.x)));
        let mut texels = Vec::with_capacity(size.element_product() as usize);
        let lights = srgb::linear_values();
        vectorised(
            #[inline(always)]
            || {
                for rows in (0..size.y).map(|y| Footprint::of(y, size.y, self.size.y)) {
                    for columns in &columns {
                        let mut sum = Sum::default();
                        for y in rows.first..=rows.last {
                            let height = rows.share(y);
                            for (x, texel) in (columns.first..).zip(&self.row(y)[columns.first..=columns.last]) {
                                sum.add(texel, columns.share(x) * height, lights);
                            }
                        }
                        texels.push(sum.mean());
                    }
                }
            },
        );
        Self { size, texels }
    }
}

/// The fine texels under a coarse one, along one axis.
struct Footprint {
    first: usize,
    last: usize,
    /// They are those of the first and of the last that are covered.
    end_shares: [f32; 2],
}

impl Footprint {
    /// It is for the texel of this number, where the axis has so many coarse and fine ones.
    #[inline(always)]
    fn of(number: u32, coarse: u32, fine: u32) -> Self {
        let start = number * fine;
        let end = start + fine;
        let covered = |texel: u32| (end.min((texel + 1) * coarse) - start.max(texel * coarse)) as f32 / coarse as f32;
        let ends @ [first, last] = [start / coarse, (end - 1) / coarse];
        Self { first: first as usize, last: last as usize, end_shares: ends.map(covered) }
    }

    #[inline(always)]
    fn share(&self, texel: usize) -> f32 {
        let of_others = if texel == self.last { self.end_shares[1] } else { 1.0 };
        if texel == self.first { self.end_shares[0] } else { of_others }
    }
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
    fn add(&mut self, texel: &Texel, area: f32, lights: &[f32; 256]) {
        let bytes = |[x, y, z, w]: [u8; 4]| Vec4::new(x.into(), y.into(), z.into(), w.into());
        let weight = area * (f32::from(texel.normal[3]) + 0.25);
        let [red, green, blue, alpha] = texel.base_color;
        let light = |byte: u8| lights[usize::from(byte)];
        self.base_color += Vec4::new(light(red), light(green), light(blue), alpha.into()) * weight;
        self.normal += bytes(texel.normal) * weight;
        self.packed += bytes(texel.packed) * weight;
        if texel.emissive != [0; 4] {
            self.emissive += emission::decode(texel.emissive) * weight;
        }
        self.weight += weight;
        self.area += area;
    }

    #[inline(always)]
    fn mean(&self) -> Texel {
        let bytes = |sum: Vec4| (sum / self.weight + 0.5).to_array().map(|value| value as u8);
        let [x, y, z, _] = bytes(self.normal);
        Texel {
            base_color: srgb::encode((self.base_color / self.weight).truncate(), bytes(self.base_color)[3]),
            normal: [x, y, z, (self.weight / self.area) as u8],
            packed: bytes(self.packed),
            emissive: if self.emissive == Vec3::ZERO { [0; 4] } else { emission::encode(self.emissive / self.weight) },
        }
    }
}
