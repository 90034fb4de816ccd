//! Finds what a proxy has lost, by depth and not by colour, so that a green tree is missed before green ground too.

use glam::{DVec3, Vec2};
use wpd_base::Bounds;

use crate::camera::{Camera, FOCAL_PIXELS};
use crate::scene::{Picture, SAMPLES, Sample, Scene};

/// Surfaces that are this near to each other are the same.
const MAX_SHIFT_PIXELS: f32 = 3.0;
/// Anything inside the box of a part up to this size stands for it, as cards do for a tree of any size.
const MAX_SMALL_PART_PIXELS: f64 = 48.0;
/// The lowest share of a part's box, where the ground is.
const FOOT: f64 = 0.1;
/// What is lost and what is gained cancel within a square of this many samples, as leaves that have only moved do.
const BLOCK_SAMPLES: usize = 16 * SAMPLES;

/// They are counted in samples.
#[derive(Default)]
pub(crate) struct Losses {
    pub(crate) lost: f64,
    pub(crate) gained: f64,
    /// There is one for each of the source's copies.
    pub(crate) parts: Vec<PartSamples>,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct PartSamples {
    pub(crate) seen: u32,
    /// At so many of those, the proxy shows nothing in its place.
    pub(crate) missing: u32,
}

impl Losses {
    pub(crate) fn add_view(&mut self, scene: &Scene, camera: &Camera, source: &Picture, proxy: &Picture) {
        self.parts.resize(scene.copies.len(), PartSamples::default());
        let width = camera.size[0] * SAMPLES;
        let blocks_across = width.div_ceil(BLOCK_SAMPLES);
        let mut blocks = vec![0.0; blocks_across * (camera.size[1] * SAMPLES).div_ceil(BLOCK_SAMPLES)];
        let to_world = camera.view.inverse();
        for (index, (ours, theirs)) in source.samples.iter().zip(&proxy.samples).enumerate() {
            let x = index % width;
            let y = index / width;
            let stands_for_part = || {
                let ray = camera.ray((Vec2::new(x as f32, y as f32) + 0.5) / SAMPLES as f32);
                let point = to_world.transform_point3(ray / theirs.nearness).as_dvec3();
                is_in_part(point, theirs, &scene.copies[ours.copy as usize].bounds)
            };
            let is_alike = match [ours, theirs].map(Sample::is_empty) {
                [false, false] => are_near(ours, theirs) || stands_for_part(),
                [first, second] => first == second,
            };
            let is_lost = !is_alike && ours.nearness > theirs.nearness;
            let is_gained = !is_alike && !is_lost;
            let in_front = |sample: &Sample, is_ahead: bool| if is_ahead { 1.0 } else { 1.0 - sample.transmittance };
            blocks[y / BLOCK_SAMPLES * blocks_across + x / BLOCK_SAMPLES] +=
                in_front(ours, is_lost) - in_front(theirs, is_gained);
            if !ours.is_empty() {
                let part = &mut self.parts[ours.copy as usize];
                part.seen += 1;
                part.missing += u32::from(is_lost && theirs.transmittance > 0.95);
            }
        }
        self.lost += blocks.iter().map(|net| f64::from(net.max(0.0))).sum::<f64>();
        self.gained -= blocks.iter().map(|net| f64::from(net.min(0.0))).sum::<f64>();
    }
}

/// It goes by the distance from the plane of the farther one, so that ground at a slant is not taken for a gap.
fn are_near(first: &Sample, second: &Sample) -> bool {
    let [near, far] = if first.nearness > second.nearness { [first, second] } else { [second, first] };
    (near.nearness / far.nearness - 1.0) * FOCAL_PIXELS * far.facing <= MAX_SHIFT_PIXELS
}

fn is_in_part(point: DVec3, sample: &Sample, part: &Bounds) -> bool {
    let pixel = f64::from(1.0 / (sample.nearness * FOCAL_PIXELS));
    let slack = f64::from(MAX_SHIFT_PIXELS) * pixel;
    let min = (part.min - slack).with_y(part.min.y + FOOT * part.size().y);
    let may_stand_in = sample.has_holes || part.size().max_element() <= MAX_SMALL_PART_PIXELS * pixel;
    may_stand_in && point.cmpge(min).all() && point.cmple(part.max + slack).all()
}
