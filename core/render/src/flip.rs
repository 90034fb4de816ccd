//! The perceived difference between two pictures, from 0 to 1 for each pixel, after FLIP (Andersson et al. 2020).
//!
//! It is that paper's method for a desktop monitor, with one Gaussian for the blue-yellow channel where the paper has
//! two. It is written here so that it gives the same bits on every machine, since it may steer a bake.

use glam::{Mat3, Vec3, Vec3Swizzles};
use wpd_base::vectorised;

/// The standard deviations in pixels, at 67 pixels a degree, with which the eye blurs the three opponent channels.
const BLURS: [f32; 3] = [1.034, 1.098, 2.87];
const FEATURE_SIZE: f32 = 2.748;
/// It leads from linear sRGB to CIE XYZ, over the white point.
const TO_XYZ: Mat3 =
    Mat3::from_cols_array(&[0.433_95, 0.212_67, 0.017_76, 0.376_21, 0.715_15, 0.109_47, 0.189_84, 0.072_18, 0.872_77]);
const COLOR_EXPONENT: f32 = 0.7;
/// This share of the largest difference in colour gives this much error, and the rest is compressed above it.
const KNEE: [f32; 2] = [0.4, 0.95];

/// A picture as the eye filters it.
pub(crate) struct Perceived {
    /// Luminance, red against green, and yellow against blue.
    channels: [Vec<f32>; 3],
    edges: Vec<f32>,
    points: Vec<f32>,
}

impl Perceived {
    /// `pixels` are in linear light, row by row.
    pub(crate) fn of(pixels: impl Iterator<Item = Vec3>, width: usize) -> Self {
        let opponents: Vec<Vec3> =
            pixels.map(|light| TO_XYZ * light).map(|xyz| Vec3::new(xyz.y, xyz.x - xyz.y, xyz.y - xyz.z)).collect();
        let planes = [0, 1, 2].map(|channel| opponents.iter().map(|it| it[channel]).collect::<Vec<f32>>());
        let filtered = |plane: &[f32], across: &[f32], down: &[f32]| convolve(plane, width, across, down);
        let smooth = kernel(FEATURE_SIZE, |_| 1.0);
        let strength = |detector: Vec<f32>| {
            let across = filtered(&planes[0], &detector, &smooth);
            let down = filtered(&planes[0], &smooth, &detector);
            across.into_iter().zip(down).map(|(x, y)| (x * x + y * y).sqrt()).collect()
        };
        let blurred = |channel: usize| {
            let blur = kernel(BLURS[channel], |_| 1.0);
            filtered(&planes[channel], &blur, &blur)
        };
        let edges = strength(kernel(FEATURE_SIZE, |x| -x));
        let points = strength(kernel(FEATURE_SIZE, |x| x * x - 1.0));
        Self { channels: [0, 1, 2].map(blurred), edges, points }
    }

    /// Gives one for each pixel where `is_wanted` says so, and 0 elsewhere.
    pub(crate) fn errors(&self, other: &Self, is_wanted: impl Fn(usize) -> bool) -> Vec<f32> {
        let to_rgb = TO_XYZ.inverse();
        let largest = color_distance(Vec3::Y, Vec3::Z);
        let error = |pixel: usize| {
            let color = |picture: &Self| {
                let [y, red, yellow] = picture.channels.each_ref().map(|plane| plane[pixel]);
                (to_rgb * Vec3::new(y + red, y, y - yellow)).clamp(Vec3::ZERO, Vec3::ONE)
            };
            let share = color_distance(color(self), color(other)) / largest;
            let [knee, height] = KNEE;
            let compressed = || height + (share - knee) / (1.0 - knee) * (1.0 - height);
            let color = if share < knee { share / knee * height } else { compressed() };
            let feature =
                (self.edges[pixel] - other.edges[pixel]).abs().max((self.points[pixel] - other.points[pixel]).abs());
            libm::powf(color, 1.0 - (feature * std::f32::consts::FRAC_1_SQRT_2).sqrt()).min(1.0)
        };
        (0..self.edges.len()).map(|pixel| if is_wanted(pixel) { error(pixel) } else { 0.0 }).collect()
    }
}

/// The HyAB distance in CIELAB, where chroma counts for less in the dark.
fn color_distance(first: Vec3, second: Vec3) -> f32 {
    let lab = |light: Vec3| {
        let curve = |value: f32| if value > 0.008_856 { libm::cbrtf(value) } else { 7.787 * value + 4.0 / 29.0 };
        let [x, y, z] = (TO_XYZ * light).to_array().map(curve);
        let lightness = 116.0 * y - 16.0;
        Vec3::new(lightness, 5.0 * lightness * (x - y), 2.0 * lightness * (y - z))
    };
    let apart = lab(first) - lab(second);
    libm::powf(apart.x.abs() + apart.yz().length(), COLOR_EXPONENT)
}

/// A Gaussian times `shape`, which takes standard deviations. Its positive taps sum to 1, and its negative ones to -1.
fn kernel(deviation: f32, shape: impl Fn(f32) -> f32) -> Vec<f32> {
    let radius = (3.0 * deviation) as i32 + 1;
    let taps: Vec<f32> =
        (-radius..=radius).map(|x| x as f32 / deviation).map(|x| shape(x) * libm::expf(-0.5 * x * x)).collect();
    let total = |is_negative: bool| taps.iter().filter(|tap| (**tap < 0.0) == is_negative).sum::<f32>().abs();
    taps.iter().map(|tap| tap / total(*tap < 0.0)).collect()
}

/// The picture's edge runs on beyond it.
fn convolve(plane: &[f32], width: usize, across: &[f32], down: &[f32]) -> Vec<f32> {
    let last_row = plane.len() / width - 1;
    let margin = across.len() / 2;
    let mut result = vec![0.0; plane.len()];
    let mut padded = vec![0.0; width + 2 * margin];
    vectorised(
        #[inline(always)]
        || {
            for (y, row) in result.chunks_mut(width).enumerate() {
                padded.fill(0.0);
                for (offset, tap) in down.iter().enumerate() {
                    let source = &plane[(y + offset).saturating_sub(down.len() / 2).min(last_row) * width..][..width];
                    padded[margin..].iter_mut().zip(source).for_each(|(sum, value)| *sum += value * tap);
                }
                let left = padded[margin];
                let right = padded[margin + width - 1];
                padded[..margin].fill(left);
                padded[margin + width..].fill(right);
                for (offset, tap) in across.iter().enumerate() {
                    row.iter_mut().zip(&padded[offset..]).for_each(|(sum, value)| *sum += value * tap);
                }
            }
        },
    );
    result
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mean_error(first: impl Fn(usize, usize) -> Vec3, second: impl Fn(usize, usize) -> Vec3) -> f32 {
        let first = Perceived::of((0..64 * 64).map(|pixel| first(pixel % 64, pixel / 64)), 64);
        let second = Perceived::of((0..64 * 64).map(|pixel| second(pixel % 64, pixel / 64)), 64);
        first.errors(&second, |_| true).iter().sum::<f32>() / 4096.0
    }

    /// The expected values are those of NVIDIA's `flip-evaluator` for the same pictures.
    #[test]
    fn it_agrees_with_the_published_method() {
        let grey = |_, _| Vec3::splat(0.2);
        let checks =
            |side: usize| move |x: usize, y: usize| Vec3::new(0.4, 0.3, 0.1) * ((x / side + y / side) % 2) as f32;
        let errors = [
            mean_error(grey, grey),
            mean_error(grey, |_, _| Vec3::splat(0.25)),
            mean_error(grey, checks(1)),
            mean_error(checks(8), checks(9)),
        ];
        for (error, expected) in errors.into_iter().zip([0.0, 0.183, 0.444, 0.627]) {
            assert!((error - expected).abs() < 0.005, "{error} is not {expected}");
        }
    }
}
