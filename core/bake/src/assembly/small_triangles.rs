//! Marks the voxels of small triangles, eight at a time. Each crosses so few lines that its branches would cost most.
//!
//! It gives the very bits that `occupancy.rs` does for one triangle. Every loop over lanes is one that the compiler vectorises.

use glam::{Vec2, Vec3, Vec3A};

use super::bits::BRICK;
use super::crossings::{MISS_SLACK, VoxelBox, for_each_axis, inward_normal, voxel_at};
use super::occupancy::{BrickWords, MIN_CROSSED_NORMAL, VOXEL_SHIFTS, gap_closing};

const LANES: usize = 8;
/// It is in voxels, along any axis.
pub(super) const MAX_SIZE: f32 = 4.0;

type Lanes<T = f32> = [T; LANES];

/// A lane that is not in use has no area, or has been marked already.
#[derive(Default)]
pub(super) struct SmallTriangles {
    /// They are by corner, and then by axis.
    corners: [[Lanes; 3]; 3],
    count: usize,
}

/// The triangles as they are seen along one axis.
#[derive(Default)]
struct Flattened {
    /// Both are for the next axis, and for the one after that.
    first_line: [Lanes<i32>; 2],
    line_count: [Lanes<i32>; 2],
    inward: [[Lanes; 2]; 3],
    slope: [Lanes; 2],
    max_miss: Lanes,
    least_depth: Lanes,
    most_depth: Lanes,
}

/// `f32::max` would spend instructions on NaN.
#[inline(always)]
fn larger(a: f32, b: f32) -> f32 {
    if a > b { a } else { b }
}

#[inline(always)]
fn smaller(a: f32, b: f32) -> f32 {
    if a < b { a } else { b }
}

#[allow(clippy::needless_range_loop)]
impl SmallTriangles {
    /// Returns whether it is now full, and must be marked.
    #[inline(always)]
    pub(super) fn push(&mut self, corners: [Vec3A; 3]) -> bool {
        for corner in 0..3 {
            for_each_axis(|axis| self.corners[corner][axis][self.count % LANES] = corners[corner][axis]);
        }
        self.count += 1;
        self.count.is_multiple_of(LANES)
    }

    #[inline(always)]
    pub(super) fn mark(&self, words: &mut BrickWords, window: VoxelBox, are_joined: bool) {
        let mut normals = [Lanes::default(); 3];
        for lane in 0..LANES {
            let corner = |number: usize| {
                let [x, y, z] = &self.corners[number];
                Vec3::new(x[lane], y[lane], z[lane])
            };
            let area = (corner(1) - corner(0)).cross(corner(2) - corner(0));
            let scale = 1.0 / area.length_squared().sqrt();
            let normal = area * if scale < f32::INFINITY { scale } else { 0.0 };
            for_each_axis(|axis| normals[axis][lane] = normal[axis]);
        }
        for_each_axis(
            #[inline(always)]
            |axis| self.mark_lines(&self.flattened(axis, &normals, window, are_joined), axis, words, window),
        );
    }

    #[inline(always)]
    fn flat_corner(&self, corner: usize, axis: usize, lane: usize) -> Vec2 {
        Vec2::new(self.corners[corner][(axis + 1) % 3][lane], self.corners[corner][(axis + 2) % 3][lane])
    }

    #[inline(always)]
    fn flattened(&self, axis: usize, normals: &[Lanes; 3], window: VoxelBox, are_joined: bool) -> Flattened {
        let mut flat = Flattened::default();
        let [a, b, c] = &self.corners;
        for lane in 0..LANES {
            let least = |axis: usize| smaller(smaller(a[axis][lane], b[axis][lane]), c[axis][lane]);
            let most = |axis: usize| larger(larger(a[axis][lane], b[axis][lane]), c[axis][lane]);
            let along = normals[axis][lane];
            let margin = gap_closing(along, are_joined);
            for side in 0..2 {
                let other = (axis + 1 + side) % 3;
                let first = (-voxel_at(0.5 - (least(other) - margin))).max(window.first[other]);
                let last = voxel_at(most(other) + margin - 0.5).min(window.last[other]);
                flat.first_line[side][lane] = first;
                flat.line_count[side][lane] = if along.abs() < MIN_CROSSED_NORMAL { 0 } else { last - first + 1 };
                flat.slope[side][lane] = normals[other][lane] / -along;
            }
            let corner = |number: usize| self.flat_corner(number % 3, axis, lane);
            let winding = 1f32.copysign((corner(1) - corner(0)).perp_dot(corner(2) - corner(0)));
            for edge in 0..3 {
                let inward = inward_normal(corner(edge), corner(edge + 1), winding);
                flat.inward[edge][0][lane] = inward.x;
                flat.inward[edge][1][lane] = inward.y;
            }
            flat.max_miss[lane] = margin + MISS_SLACK;
            flat.least_depth[lane] = least(axis);
            flat.most_depth[lane] = most(axis);
        }
        flat
    }

    #[inline(always)]
    fn mark_lines(&self, flat: &Flattened, axis: usize, words: &mut BrickWords, window: VoxelBox) {
        let [columns, rows] = &flat.line_count;
        let most = |counts: &Lanes<i32>| counts.iter().fold(0, |most, &count| most.max(count));
        let place = |voxel: i32, axis: usize| (voxel - window.first[axis % 3]) << VOXEL_SHIFTS[axis % 3];
        for row in 0..most(rows) {
            for column in 0..most(columns) {
                let mut numbers = [0; LANES];
                let mut hits = [0u32; LANES];
                for lane in 0..LANES {
                    let pair = |[x, y]: &[Lanes; 2]| Vec2::new(x[lane], y[lane]);
                    let u = flat.first_line[0][lane] + column;
                    let v = flat.first_line[1][lane] + row;
                    let point = Vec2::new(u as f32 + 0.5, v as f32 + 0.5);
                    let outside =
                        |edge: usize| pair(&flat.inward[edge]).dot(self.flat_corner(edge, axis, lane) - point);
                    let is_inside = larger(larger(outside(0), outside(1)), outside(2)) <= flat.max_miss[lane];
                    let rise = pair(&flat.slope).dot(point - self.flat_corner(0, axis, lane));
                    let depth = larger(self.corners[0][axis][lane] + rise, flat.least_depth[lane]);
                    let voxel = voxel_at(smaller(depth, flat.most_depth[lane]));
                    let is_within = ((voxel - window.first[axis]) as u32) < BRICK as u32;
                    hits[lane] = u32::from(is_inside & is_within & (column < columns[lane]) & (row < rows[lane]));
                    numbers[lane] = (place(voxel, axis) | place(u, axis + 1) | place(v, axis + 2)) as u32;
                }
                for (number, hit) in numbers.into_iter().zip(hits) {
                    words[(number >> 6) as usize % words.len()] |= u64::from(hit) << (number % 64);
                }
            }
        }
    }
}
