//! The faces between one brick's solid voxels and the air. Each takes the plane of the source that a viewer meets there.

use fearless_simd::prelude::*;
use fearless_simd::{f32x8, i32x8};
use glam::{IVec3, Vec3A};
use wpd_base::{LANES, bounded, greater, overwrite, with_simd};
use wpd_scene::Orientation;

use super::crossings::{Crossings, GridTriangle, for_each_axis, voxel_of};
use super::neighbourhood::{Neighbourhood, REACH, SIDE};
use super::occupancy::Solid;
use crate::shape::set_bits;

/// Voxels along the side of a chunk, and chunks along the side of a neighbourhood.
const CHUNK: i32 = 4;
const CHUNKS: i32 = SIDE / CHUNK;
/// A face may take the plane of a triangle that its line misses by this many voxels.
const MAX_MISS: f32 = 0.75;
/// Added to the rank of a surface that is seen from behind, so that any front wins.
const BACK_RANK: f32 = 8.0;
/// Lines along an axis pass by a triangle whose normal has less along it.
const MIN_SAMPLED_NORMAL: f32 = 0.1;
/// Blocks of eight lines in each row. The first and the last voxel of a neighbourhood have no faces.
const BLOCKS: usize = (SIDE as usize - 2).div_ceil(LANES);

pub(super) struct Face {
    /// It is the solid one, in the neighbourhood.
    pub(super) voxel: IVec3,
    pub(super) axis: usize,
    /// Whether the air lies towards the positive end of the axis.
    pub(super) is_forward: bool,
    pub(super) plane: Option<SourcePlane>,
}

pub(super) struct SourcePlane {
    /// It is in voxels of the grid.
    pub(super) point: Vec3A,
    pub(super) normal: Vec3A,
    pub(super) is_seen_from_behind: bool,
}

/// Up to one face on each of eight neighbouring lines, with the best sample of each so far.
#[derive(Clone, Copy)]
#[repr(align(32))]
struct FaceLayer {
    /// They lie along the lines, in the grid. A line that has no face here has NaN.
    voxels: [f32; LANES],
    /// It is 1 where the air lies towards the positive end, and 0 otherwise.
    forward: [f32; LANES],
    /// It is infinite for a voxel that is not dense, which thin parts must leave alone.
    thin_penalties: [f32; LANES],
    /// Lower is better.
    ranks: [f32; LANES],
    depths: [f32; LANES],
    /// They are indices into [`Faces::normals`].
    triangles: [i32; LANES],
}

pub(super) struct Faces<'a> {
    voxels: &'a Neighbourhood,
    /// Each block of lines has the number of its first layer, and one more entry ends the last.
    first_layers: Vec<u32>,
    layers: Vec<FaceLayer>,
    /// They are those of the triangles that have been sampled.
    normals: Vec<Vec3A>,
    /// Rows of bits, set for each chunk that holds a face.
    chunks: [u32; (CHUNKS * CHUNKS) as usize],
}

/// `u` and `v` are the line's voxel in the neighbourhood, along the next axis and the one after that.
#[inline(always)]
fn line_number(axis: usize, u: i32, v: i32) -> usize {
    (axis * SIDE as usize + v as usize) * BLOCKS * LANES + (u - 1) as usize
}

/// Gives the axis, `u` and `v` of the block's first line.
fn first_line_of(block: usize) -> (usize, i32, i32) {
    let row = block / BLOCKS;
    (row / SIDE as usize, (block % BLOCKS * LANES) as i32 + 1, row as i32 % SIDE)
}

#[inline(always)]
pub(super) fn on_line<T: Copy>(axis: usize, depth: T, u: T, v: T) -> [T; 3] {
    [[depth, u, v], [v, depth, u], [u, v, depth]][axis]
}

impl FaceLayer {
    const EMPTY: Self = Self {
        voxels: [f32::NAN; LANES],
        forward: [0.0; LANES],
        thin_penalties: [0.0; LANES],
        ranks: [f32::MAX; LANES],
        depths: [0.0; LANES],
        triangles: [-1; LANES],
    };
}

impl<'a> Faces<'a> {
    pub(super) fn sampled(voxels: &'a Neighbourhood, solids: &[&Solid]) -> Self {
        let mut faces = Self::of(voxels);
        let has_dense = voxels.dense.iter().any(|&row| row != 0);
        if !faces.layers.is_empty() {
            solids.iter().for_each(|solid| faces.sample_solid(solid, has_dense));
        }
        faces
    }

    fn of(voxels: &'a Neighbourhood) -> Self {
        const WITHOUT_ENDS: u64 = (1 << (SIDE - 1)) - 2;
        // Each line has the voxels with a face backward, and those with one forward.
        let mut lines = vec![[0u64; 2]; line_number(3, 1, 0)];
        let mut chunks = [0; (CHUNKS * CHUNKS) as usize];
        for (y, z) in (1..SIDE - 1).flat_map(|y| (1..SIDE - 1).map(move |z| (y, z))) {
            let air = |y: i32, z: i32| voxels.air[(y * SIDE + z) as usize];
            let solid = voxels.solid[(y * SIDE + z) as usize] & WITHOUT_ENDS;
            let beside =
                [[air(y, z) << 1, air(y, z) >> 1], [air(y - 1, z), air(y + 1, z)], [air(y, z - 1), air(y, z + 1)]];
            let exposed = solid & beside.as_flattened().iter().fold(0, |any, air| any | air);
            if exposed == 0 {
                continue;
            }
            let has_face = |chunk: i32| u32::from(exposed >> (chunk * CHUNK) & ((1 << CHUNK) - 1) != 0) << chunk;
            chunks[(y / CHUNK * CHUNKS + z / CHUNK) as usize] |= (0..CHUNKS).map(has_face).sum::<u32>();
            for side in 0..2 {
                lines[line_number(0, y, z)][side] = solid & beside[0][side];
                set_bits(solid & beside[1][side]).for_each(|x| lines[line_number(1, z, x)][side] |= 1 << y);
                set_bits(solid & beside[2][side]).for_each(|x| lines[line_number(2, x, y)][side] |= 1 << z);
            }
        }
        let mut layers = Vec::new();
        let mut first_layers = vec![0];
        for (block, lines) in lines.as_chunks::<LANES>().0.iter().enumerate() {
            let (axis, first_u, v) = first_line_of(block);
            let first = layers.len();
            for (lane, sides) in lines.iter().enumerate().filter(|(_, sides)| **sides != [0; 2]) {
                let mut next = first;
                for (side, depths) in sides.iter().enumerate() {
                    for depth in set_bits(*depths) {
                        if next == layers.len() {
                            layers.push(FaceLayer::EMPTY);
                        }
                        let is_dense = voxels.is_dense(on_line(axis, depth, first_u + lane as i32, v).into());
                        layers[next].voxels[lane] = (depth + voxels.first[axis]) as f32;
                        layers[next].forward[lane] = side as i32 as f32;
                        layers[next].thin_penalties[lane] = if is_dense { 0.0 } else { f32::INFINITY };
                        next += 1;
                    }
                }
            }
            first_layers.push(layers.len() as u32);
        }
        Self { voxels, first_layers, layers, normals: Vec::new(), chunks }
    }

    /// Two bricks visit the faces that they share in the same order.
    #[inline(always)]
    pub(super) fn for_each(&self, mut visit: impl FnMut(Face)) {
        let origin = self.voxels.first;
        for (block, &[first, end]) in self.first_layers.array_windows().enumerate().filter(|(_, [a, b])| a != b) {
            let (axis, first_u, v) = first_line_of(block);
            for (lane, u) in (first_u..).take(LANES).enumerate() {
                let layers = self.layers[first as usize..end as usize].iter();
                for layer in layers.take_while(|layer| !layer.voxels[lane].is_nan()) {
                    let voxel = IVec3::from(on_line(axis, layer.voxels[lane] as i32 - origin[axis], u, v));
                    let centre = (voxel + origin).as_vec3a() + 0.5;
                    let plane = self.normals.get(layer.triangles[lane] as usize).map(|&normal| SourcePlane {
                        point: Vec3A::select(
                            Vec3A::AXES[axis].cmpeq(Vec3A::ONE),
                            Vec3A::splat(layer.depths[lane]),
                            centre,
                        ),
                        normal,
                        is_seen_from_behind: layer.ranks[lane] >= BACK_RANK,
                    });
                    visit(Face { voxel, axis, is_forward: layer.forward[lane] > 0.0, plane });
                }
            }
        }
    }

    fn sample_solid(&mut self, solid: &Solid, has_dense: bool) {
        let transform = &solid.placed.transform;
        let (min, max) = solid.placed.place_box(solid.hull.bounds);
        // The margin holds the sides of its rims, and any rounding.
        if !self.has_face_near(Vec3A::from(min) - 0.1, Vec3A::from(max) + 0.1) {
            return;
        }
        let orientation = Orientation::of(transform);
        let window = self.voxels.window(REACH - 1.0);
        let mut offer = |corners @ [a, b, c]: [Vec3A; 3], two_sided: bool, is_thin: bool| {
            let min = a.min(b).min(c);
            let max = a.max(b).max(c);
            if !window.is_far_from(min, max)
                && self.has_face_near(min, max)
                && let Some(triangle) = GridTriangle::of(corners, orientation.flip)
            {
                with_simd!(simd => self.sample(simd, &triangle, two_sided, is_thin));
            }
        };
        for (mesh, is_thin) in [(&solid.hull.bulk, false), (&solid.hull.thin_planes, true)] {
            if has_dense || !is_thin {
                solid.corners(mesh, window, |corners, first| {
                    offer(corners, mesh.lod.two_sided[first as usize], is_thin)
                });
            }
        }
        // A sheet counts as a slab without thickness, so that its outline is kept as a corner is.
        for &[from, to, normal] in &solid.hull.rims {
            let from = transform.transform_point3(from);
            let under = from - (orientation.for_normals * normal).normalize_or_zero() * 0.02;
            offer([from.into(), under.into(), transform.transform_point3a(to.into())], false, false);
        }
    }

    /// A quick way past most of what is buried. It may err towards yes.
    #[inline(always)]
    fn has_face_near(&self, min: Vec3A, max: Vec3A) -> bool {
        let first = self.voxels.first.as_vec3a();
        let within = |corner: Vec3A| {
            voxel_of((corner - first).max(Vec3A::ZERO).min(Vec3A::splat((SIDE - 1) as f32)) / CHUNK as f32)
        };
        let low = within(min - 2.0);
        let high = within(max + 2.0);
        let along_x = (2u32 << high.x) - (1 << low.x);
        (low.y..high.y + 1).any(|y| (low.z..high.z + 1).any(|z| self.chunks[(y * CHUNKS + z) as usize] & along_x != 0))
    }

    /// Offers the triangle to each face whose line it crosses in or near the face's voxel.
    #[inline(always)]
    fn sample<S: Simd>(&mut self, simd: S, triangle: &GridTriangle, two_sided: bool, is_thin: bool) {
        let number = i32x8::splat(simd, self.normals.len() as i32);
        self.normals.push(triangle.normal);
        let origin = self.voxels.first;
        let window = self.voxels.window(MAX_MISS);
        let zero = f32x8::splat(simd, 0.0);
        for_each_axis(
            #[inline(always)]
            |axis| {
                if triangle.normal[axis].abs() <= MIN_SAMPLED_NORMAL {
                    return;
                }
                let faces_forward = f32::from(triangle.normal[axis] > 0.0);
                let back_rank = if two_sided { 0.0 } else { BACK_RANK };
                triangle.crossings(
                    simd,
                    axis,
                    window,
                    #[inline(always)]
                    |Crossings { first_u, v, is_crossed, depths, misses }| {
                        let block =
                            line_number(axis, first_u - origin[(axis + 1) % 3], v - origin[(axis + 2) % 3]) / LANES;
                        let within_triangle = bounded(depths, triangle.min[axis], triangle.max[axis]);
                        for layer in
                            &mut self.layers[self.first_layers[block] as usize..self.first_layers[block + 1] as usize]
                        {
                            let forward = f32x8::load_array(simd, layer.forward);
                            let within = within_triangle - f32x8::load_array(simd, layer.voxels);
                            let behind = forward.simd_gt(0.0).select(1.0 - within, within);
                            // The first surface in the voxel is best, then one just in front of it, then one behind it.
                            let by_depth = behind.abs() * 0.2 + greater(behind - 1.0, 0.0);
                            let of_thin = if is_thin { f32x8::load_array(simd, layer.thin_penalties) } else { zero };
                            let ranks = by_depth + misses + (forward - faces_forward).abs() * back_rank + of_thin;
                            let best = f32x8::load_array(simd, layer.ranks);
                            let wins = is_crossed & within.simd_ge(-1.0) & within.simd_lt(2.0) & ranks.simd_lt(best);
                            overwrite(&mut layer.ranks, wins, ranks);
                            overwrite(&mut layer.depths, wins, depths);
                            layer.triangles = wins.select(number, i32x8::load_array(simd, layer.triangles)).to_array();
                        }
                    },
                );
            },
        );
    }
}
