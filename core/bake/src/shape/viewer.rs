//! Looks at an LOD from all around, to measure how wrong it looks and to find the triangles that nobody sees.
//!
//! Only depth is compared, since the bake restores colour and normals: a sample is wholly wrong where the outlines
//! differ, and partly wrong where the surface has shifted, which slides the texture.

use glam::{Affine3A, Mat3, Vec3, Vec3Swizzles};
use wpd_base::vectorised;
use wpd_render::{LANES, RowSamples, ScreenTriangle};
use wpd_scene::rounded;

use super::{Lod, box_around};

const EMPTY: f32 = f32::MIN;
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
    /// The width is a whole number of blocks.
    size: [usize; 2],
    weight: f32,
    reference: Vec<f32>,
}

#[derive(Default)]
struct DepthBuffer {
    projected: Vec<Vec3>,
    shown: Vec<u32>,
    depth: Vec<f32>,
    nearest: Vec<u32>,
}

impl Viewer {
    /// It also gives what it keeps of the reference.
    pub(super) fn new(reference: &Lod, pixel: f32, upright: bool, keeps_unseen: bool) -> (Self, Lod) {
        let (min, max) = reference.bounds();
        let size = min.distance(max).max(1e-12);
        let sample = size / (size / pixel * SAMPLES_A_PIXEL).clamp(SAMPLES_ACROSS.0, SAMPLES_ACROSS.1);
        let mut buffer = DepthBuffer::default();
        let mut views = Vec::new();
        let mut seen = vec![false; reference.triangles.len() + 1];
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
                let size = [width.next_multiple_of(LANES), height];
                let mut view = ReferenceView { to_screen, size, weight, reference: Vec::new() };
                buffer.draw(reference, &view);
                if !keeps_unseen {
                    buffer.mark_seen(reference, &view, sample, &mut seen);
                }
                view.reference = std::mem::take(&mut buffer.depth);
                views.push(view);
            }
        }
        let kept = if keeps_unseen { reference.clone() } else { reference.filtered(|triangle| seen[triangle]) };
        (Self { views, sample, pixel, keeps_unseen }, kept)
    }

    /// The visual error of drawing nothing.
    pub(super) fn seen_area(&self) -> f32 {
        let covered =
            |view: &ReferenceView| view.reference.iter().filter(|&&depth| depth > EMPTY).count() as f32 * view.weight;
        self.views.iter().map(covered).sum::<f32>() * self.sample * self.sample
    }

    /// Gives what it keeps of the LOD, with its visual error.
    pub(super) fn assess(&self, lod: Lod) -> Lod {
        let _span = tracing::info_span!("assess").entered();
        let mut buffer = DepthBuffer::default();
        let mut visual_error = 0.0;
        let mut seen = vec![false; lod.triangles.len() + 1];
        let per_shift = 1.0 / (WORST_SHIFT_PIXELS * self.pixel);
        for view in &self.views {
            buffer.draw(&lod, view);
            let wrong = vectorised(
                #[inline(always)]
                || {
                    let mut sum = 0;
                    for (&depth, &reference) in buffer.depth.iter().zip(&view.reference) {
                        let shift = (depth - reference).abs() * per_shift;
                        let shift = if shift < 1.0 { shift } else { 1.0 } * WORST_SHIFT_VISUAL_ERROR;
                        // Integers, so that the sum is vectorised and still has one result.
                        sum += rounded(if (depth == EMPTY) == (reference == EMPTY) { shift } else { 1.0 }, 1024);
                    }
                    sum
                },
            );
            visual_error += wrong as f32 / 1024.0 * view.weight;
            if !self.keeps_unseen {
                buffer.mark_seen(&lod, view, self.sample, &mut seen);
            }
        }
        let lod = if self.keeps_unseen { lod } else { lod.filtered(|triangle| seen[triangle]) };
        Lod { visual_error: visual_error * self.sample * self.sample, ..lod }
    }
}

#[inline(always)]
fn on_screen(projected: &[Vec3], lod: &Lod, triangle: usize) -> ScreenTriangle {
    let [a, b, c] = lod.triangles[triangle];
    ScreenTriangle([projected[a as usize], projected[b as usize], projected[c as usize]])
}

#[inline(always)]
fn is_shown(screen: &ScreenTriangle, lod: &Lod, triangle: usize) -> bool {
    let facing = screen.facing();
    (facing > 0.0) | ((facing < 0.0) & lod.is_two_sided(triangle))
}

impl DepthBuffer {
    fn draw(&mut self, lod: &Lod, view: &ReferenceView) {
        let [width, height] = view.size;
        self.projected.clear();
        self.projected.extend(lod.positions.iter().map(|&position| view.to_screen.transform_point3(position)));
        self.depth.clear();
        self.depth.resize(width * height, EMPTY);
        self.nearest.clear();
        self.nearest.resize(width * height, lod.triangles.len() as u32);
        self.shown.resize(lod.triangles.len(), 0);
        let depths = self.depth.as_chunks_mut::<LANES>().0;
        let nearest = self.nearest.as_chunks_mut::<LANES>().0;
        vectorised(
            #[inline(always)]
            || {
                // It takes two passes, so that the one over all triangles has no branch.
                let mut count = 0;
                for triangle in 0..lod.triangles.len() {
                    let screen = on_screen(&self.projected, lod, triangle);
                    self.shown[count] = triangle as u32;
                    count += usize::from(is_shown(&screen, lod, triangle) & screen.may_cover(view.size));
                }
                for &triangle in &self.shown[..count] {
                    let screen = on_screen(&self.projected, lod, triangle as usize);
                    screen.blocks(
                        [width / LANES, height],
                        #[inline(always)]
                        |RowSamples { index, depths: new, .. }| {
                            let mut known = depths[index];
                            let mut owners = nearest[index];
                            for lane in 0..LANES {
                                owners[lane] = if new[lane] > known[lane] { triangle } else { owners[lane] };
                                known[lane] = if new[lane] > known[lane] { new[lane] } else { known[lane] };
                            }
                            depths[index] = known;
                            nearest[index] = owners;
                        },
                    );
                }
            },
        );
    }

    /// `seen` has an entry for each triangle, and one more for the samples that show nothing.
    fn mark_seen(&self, lod: &Lod, view: &ReferenceView, sample: f32, seen: &mut [bool]) {
        let blocks = self.nearest.as_chunks::<LANES>().0;
        for block in blocks.iter().filter(|block| **block != [lod.triangles.len() as u32; LANES]) {
            block.iter().for_each(|&triangle| seen[triangle as usize] = true);
        }
        for (triangle, seen) in seen[..lod.triangles.len()].iter_mut().enumerate().filter(|(_, seen)| !**seen) {
            *seen = self.shows_centre(lod, triangle, view, sample * 0.5);
        }
    }

    /// It is for a triangle that fell between the samples.
    fn shows_centre(&self, lod: &Lod, triangle: usize, view: &ReferenceView, slack: f32) -> bool {
        let screen = on_screen(&self.projected, lod, triangle);
        let centre = (screen.0[0] + screen.0[1] + screen.0[2]) / 3.0;
        let x = (centre.x as u32 as usize).min(view.size[0] - 1);
        let y = (centre.y as u32 as usize).min(view.size[1] - 1);
        is_shown(&screen, lod, triangle) & (centre.z + slack >= self.depth[y * view.size[0] + x])
    }
}
