//! Finds what a whole cell shuts in: voxelises its solid surfaces, and floods the air from outside.
//!
//! Sampled views would miss alleys and courtyards, and leave holes there. The flood errs the other way: whatever air
//! can reach through an opening two voxels wide is kept, and so is anything within a voxel of such air.

use glam::{UVec3, Vec3};

const MAX_VOXELS_ACROSS: f32 = 256.0;
/// Air around the content, so that the flood can get round it.
const MARGIN: f32 = 2.5;
const SOLID: u8 = 1;
const OUTSIDE: u8 = 2;

pub(super) struct Enclosure {
    corner: Vec3,
    voxel: f32,
    size: UVec3,
    voxels: Vec<u8>,
}

impl Enclosure {
    /// Voxels are as small as a pixel, where the cell's size allows.
    pub(super) fn empty(min: Vec3, max: Vec3, pixel: f32) -> Self {
        let voxel = pixel.max((max - min).max_element() / MAX_VOXELS_ACROSS);
        let size = ((max - min) / voxel + 2.0 * MARGIN).as_uvec3() + 1;
        Self { corner: min - MARGIN * voxel, voxel, size, voxels: vec![0; size.element_product() as usize] }
    }

    pub(super) fn voxel(&self) -> f32 {
        self.voxel
    }

    pub(super) fn add_wall(&mut self, corners: [Vec3; 3]) {
        let (size, mut voxels) = (self.size, std::mem::take(&mut self.voxels));
        self.probe(corners, 0.45, |at| {
            voxels[index(size, at.clamp(UVec3::ONE, size - 2))] = SOLID;
            false
        });
        self.voxels = voxels;
    }

    /// Call it once, after the last wall.
    pub(super) fn flood(&mut self) {
        let strides = [1, self.size.x as usize, (self.size.x * self.size.y) as usize];
        // A step off one side of the grid lands on the opposite side, which is outside air too.
        let mut pending = vec![0usize];
        while let Some(seed) = pending.pop() {
            if self.voxels[seed] != 0 {
                continue;
            }
            let start = self.voxels[..seed].iter().rposition(|&voxel| voxel != 0).map_or(0, |wall| wall + 1);
            let end =
                self.voxels[seed..].iter().position(|&voxel| voxel != 0).map_or(self.voxels.len(), |wall| seed + wall);
            self.voxels[start..end].fill(OUTSIDE);
            for stride in strides.into_iter().skip(1) {
                for row in [
                    start.saturating_sub(stride)..end.saturating_sub(stride),
                    start + stride..(end + stride).min(self.voxels.len()),
                ] {
                    pending.extend(
                        row.clone().filter(|&at| self.voxels[at] == 0 && (at == row.start || self.voxels[at - 1] != 0)),
                    );
                }
            }
        }
        // Twice, since a surface may lie in the far half of a wall that is two voxels thick.
        for stride in strides.into_iter().chain(strides) {
            let before = self.voxels.clone();
            self.voxels[stride..].iter_mut().zip(&before).for_each(|(voxel, other)| *voxel |= other);
            self.voxels.iter_mut().zip(&before[stride..]).for_each(|(voxel, other)| *voxel |= other);
        }
    }

    pub(super) fn hides_anything(&self) -> bool {
        self.voxels.iter().any(|voxel| voxel & OUTSIDE == 0)
    }

    pub(super) fn exposes(&self, corners: [Vec3; 3]) -> bool {
        self.probe(corners, 1.0, |at| self.voxels[index(self.size, at.min(self.size - 1))] & OUTSIDE != 0)
    }

    /// Visits the voxels of points at most `spacing` voxels apart, until `is_last` says so.
    fn probe(&self, corners: [Vec3; 3], spacing: f32, mut is_last: impl FnMut(UVec3) -> bool) -> bool {
        let mut corners = corners.map(|corner| (corner - self.corner) / self.voxel);
        // Rows run parallel to the shortest side, so that a sliver needs few points.
        let shortest = (0..3).min_by(|&i, &j| opposite(corners, i).total_cmp(&opposite(corners, j))).unwrap_or(0);
        corners.rotate_left(shortest);
        let [apex, left, right] = corners;
        let steps = |length: f32| (length.min(4.0 * MAX_VOXELS_ACROSS) / spacing) as u32 + 1;
        let (rows, base) = (steps(apex.distance(left).max(apex.distance(right))), left.distance(right));
        (0..=rows).any(|row| {
            let share = row as f32 / rows as f32;
            let (start, across) = (apex + (left - apex) * share, steps(base * share));
            let step = (right - left) * (share / across as f32);
            (0..=across).any(|number| is_last((start + step * number as f32).as_uvec3()))
        })
    }
}

fn opposite(corners: [Vec3; 3], corner: usize) -> f32 {
    corners[(corner + 1) % 3].distance_squared(corners[(corner + 2) % 3])
}

fn index(size: UVec3, at: UVec3) -> usize {
    ((at.z * size.y + at.y) * size.x + at.x) as usize
}
