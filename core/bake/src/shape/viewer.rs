//! Looks at an LOD from all around, to measure how wrong it looks and to find the triangles that nobody sees.
//!
//! Only depth is compared, since the bake restores colour and normals: a sample is wholly wrong where the outlines
//! differ, and partly wrong where the surface has shifted, which slides the texture.

use fearless_simd::prelude::*;
use fearless_simd::{f32x8, i32x8};
use glam::{Affine3A, Mat3, Vec3, Vec3Swizzles};
use wpd_base::{LANES, bounded, with_simd};
use wpd_render::BlockGrid;
use wpd_scene::rounded_lanes;

use super::viewed_lod::{DepthBlock, EMPTY, ViewedLod};
use super::{Lod, box_around};

/// Visual error is an area, so sparse samples find it well enough.
const SAMPLES_A_PIXEL: f32 = 0.25;
const SAMPLES_ACROSS: (f32, f32) = (48.0, 400.0);
/// A surface that has shifted this far is as wrong as it gets, which is still less wrong than a hole.
const WORST_SHIFT_PIXELS: f32 = 8.0;
const WORST_SHIFT_VISUAL_ERROR: f32 = 0.6;

/// Elevation in degrees, the number of views at it, and their share of the visual error for an upright copy.
const RINGS: [(f32, usize, f32); 5] =
    [(9.0, 7, 0.46), (33.0, 5, 0.37), (66.0, 3, 0.14), (-22.0, 4, 0.025), (-62.0, 3, 0.005)];

pub(super) struct Viewer {
    views: Vec<ReferenceView>,
    /// The side of a sample, in the model's units.
    sample: f32,
    pixel: f32,
    /// Otherwise it drops the triangles that no view shows.
    keeps_unseen: bool,
}

struct ReferenceView {
    to_screen: Affine3A,
    grid: BlockGrid,
    weight: f32,
    reference: Vec<[f32; LANES]>,
}

impl Viewer {
    /// It also gives what it keeps of the reference.
    pub(super) fn new(reference: &Lod, pixel: f32, upright: bool, keeps_unseen: bool) -> (Self, Lod) {
        let (min, max) = reference.bounds();
        let size = min.distance(max).max(1e-12);
        let sample = size / (size / pixel * SAMPLES_A_PIXEL).clamp(SAMPLES_ACROSS.0, SAMPLES_ACROSS.1);
        let mut viewed = ViewedLod::of(reference);
        let mut views = Vec::new();
        for (ring, (elevation, count, share)) in RINGS.into_iter().enumerate() {
            for number in 0..count {
                let azimuth = (number as f32 + 0.17 + 0.41 * ring as f32) * std::f32::consts::TAU / count as f32;
                let turn = Mat3::from_rotation_x(elevation.to_radians()) * Mat3::from_rotation_y(azimuth);
                let linear = Mat3::from_diagonal(Vec3::new(1.0 / sample, -1.0 / sample, 1.0)) * turn;
                let (low, high) = box_around(reference.positions.iter().map(|&position| linear * position));
                // The margin catches an LOD that bulges.
                let low = low - 3.0;
                let high = high + 3.0;
                let [width, height] = (high - low).xy().to_array().map(|side| (side as usize).min(512) + 1);
                let to_screen = Affine3A::from_mat3_translation(linear, -low);
                let weight = if upright { share } else { 1.0 / RINGS.len() as f32 } / count as f32;
                let grid = BlockGrid::around([width, height]);
                viewed.draw(&to_screen, grid, (!keeps_unseen).then_some(sample));
                let reference = viewed.blocks.iter().map(|block| block.depths).collect();
                views.push(ReferenceView { to_screen, grid, weight, reference });
            }
        }
        let kept = if keeps_unseen { reference.clone() } else { reference.filtered(|it| viewed.is_seen[it]) };
        (Self { views, sample, pixel, keeps_unseen }, kept)
    }

    /// The visual error of drawing nothing.
    pub(super) fn seen_area(&self) -> f32 {
        let covered = |view: &ReferenceView| {
            view.reference.as_flattened().iter().filter(|&&depth| depth > EMPTY).count() as f32 * view.weight
        };
        self.views.iter().map(covered).sum::<f32>() * self.sample * self.sample
    }

    /// Gives what it keeps of the LOD, with its visual error.
    pub(super) fn assess(&self, lod: Lod) -> Lod {
        let _span = tracing::info_span!("assess").entered();
        let mut viewed = ViewedLod::of(&lod);
        let mut visual_error = 0.0;
        for view in &self.views {
            viewed.draw(&view.to_screen, view.grid, (!self.keeps_unseen).then_some(self.sample));
            visual_error += with_simd!(simd => self.wrong_samples(simd, &viewed.blocks, view)) * view.weight;
        }
        let lod = if self.keeps_unseen { lod } else { lod.filtered(|triangle| viewed.is_seen[triangle]) };
        Lod { visual_error: visual_error * self.sample * self.sample, ..lod }
    }

    #[inline(always)]
    fn wrong_samples<S: Simd>(&self, simd: S, blocks: &[DepthBlock], view: &ReferenceView) -> f32 {
        const STEPS: u32 = 1024;
        let per_shift = 1.0 / (WORST_SHIFT_PIXELS * self.pixel);
        let mut sums = i32x8::splat(simd, 0);
        for (block, reference) in blocks.iter().zip(&view.reference) {
            let depths = f32x8::load_array(simd, block.depths);
            let reference = f32x8::load_array(simd, *reference);
            let of_shift = bounded((depths - reference).abs() * per_shift, 0.0, 1.0) * WORST_SHIFT_VISUAL_ERROR;
            let outline_differs = depths.simd_eq(EMPTY) ^ reference.simd_eq(EMPTY);
            sums += rounded_lanes(outline_differs.select(f32x8::splat(simd, 1.0), of_shift), STEPS);
        }
        sums.reduce_sum() as f32 / STEPS as f32
    }
}
