//! Makes one brick's surface between solid voxels and the air, and moves it onto the sources' own planes.
//!
//! Each face of a voxel takes the plane of the source that a viewer meets there, and each vertex goes where the planes
//! of its faces meet (dual contouring, Ju and others 2002). So walls are flat at any angle, and corners are sharp.
//! Bricks give the vertices that they share the same bits.

use std::sync::LazyLock;

use glam::{IVec3, Mat3, Vec3};
use wpd_base::{Digest, vectorised};
use wpd_scene::Orientation;

use super::bits::{Bits, spread};
use super::crossings::{Crossing, GridTriangle, VoxelBox, for_each_axis, voxel_at};
use super::occupancy::Solid;
use crate::shape::{Lod, Renumbering, set_bits};

/// Voxels along the side of a brick of the surface. Smaller ones make a save cheaper, and a whole bake dearer.
pub(super) const SURFACE_BRICK: i32 = 32;
/// A vertex on the brick's side needs the faces one voxel beyond it, and they need the air beyond that.
const APRON: i32 = 2;
const SIDE: i32 = SURFACE_BRICK + 2 * APRON;
/// Voxels along the side of a chunk, and chunks along the side of a neighbourhood.
const CHUNK: i32 = 4;
const CHUNKS: i32 = SIDE / CHUNK;
/// A face may take the plane of a triangle that its line misses by this many voxels.
const MAX_MISS: f32 = 0.75;
/// Solids within this many voxels of a brick may decide its surface.
pub(super) const REACH: f32 = 3.5;
/// Added to the rank of a surface that is seen from behind, so that any front wins.
const BACK_RANK: f32 = 8.0;
/// Draws a vertex to the middle of its samples, along the directions that their planes leave open.
const REGULARISATION: f32 = 0.02;

/// The voxels of a brick and its apron. Each row runs along x.
pub(super) struct Neighbourhood {
    first: IVec3,
    solid: Vec<u64>,
    dense: Vec<u64>,
    air: Vec<u64>,
}

impl Neighbourhood {
    pub(super) fn of(brick: IVec3, solid: &Bits, dense: &Bits, air: &Bits) -> Self {
        let first = brick * SURFACE_BRICK - APRON;
        let solid = solid.rows(first, SIDE);
        // Air far from the solids decides nothing, and must not change the key.
        let mut near: Vec<u64> = solid.iter().map(|row| row | row << 1 | row >> 1).collect();
        for stride in [1, SIDE as usize] {
            let before = near.clone();
            spread(&mut near, &before, stride);
        }
        let air = air.rows(first, SIDE).into_iter().zip(near).map(|(air, near)| air & near).collect();
        Self { first, solid, dense: dense.rows(first, SIDE), air }
    }

    /// It holds the voxels that may have faces.
    #[inline(always)]
    fn window(&self, margin: f32) -> VoxelBox {
        VoxelBox { first: self.first + 1, last: self.first + (SIDE - 2), margin }
    }

    pub(super) fn has_faces(&self) -> bool {
        self.air.iter().any(|&row| row != 0)
    }

    /// It counts the voxels of air near a solid, which the work on the surface follows.
    pub(super) fn air_count(&self) -> usize {
        self.air.iter().map(|row| row.count_ones() as usize).sum()
    }

    pub(super) fn digest(&self) -> Digest {
        let rows = [&self.solid, &self.dense, &self.air]
            .map(|rows| rows.iter().any(|&row| row != 0).then(|| Digest::of_bytes(bytemuck::cast_slice(rows))));
        Digest::of(&(self.first, rows))
    }
}

#[inline(always)]
fn is_set(rows: &[u64], voxel: IVec3) -> bool {
    rows[(voxel.y * SIDE + voxel.z) as usize] >> voxel.x & 1 == 1
}

/// It lies between a solid voxel and the air.
struct Face {
    voxel: IVec3,
    /// Twice the axis, and one more where the air lies towards its positive end.
    direction: usize,
    /// The best sample so far has this rank. Lower is better.
    rank: f32,
    point: Vec3,
    normal: Vec3,
}

struct Faces<'a> {
    voxels: &'a Neighbourhood,
    /// Each line along each direction has the voxels that have a face, and the number of the first.
    lines: Vec<(u64, u32)>,
    all: Vec<Face>,
    /// Rows of bits, set for each chunk that holds a face.
    chunks: Vec<u32>,
}

fn line_of(direction: usize, u: i32, v: i32) -> usize {
    direction * (SIDE * SIDE) as usize + (v * SIDE + u) as usize
}

fn on_line(axis: usize, depth: f32, u: f32, v: f32) -> Vec3 {
    [Vec3::new(depth, u, v), Vec3::new(v, depth, u), Vec3::new(u, v, depth)][axis]
}

impl<'a> Faces<'a> {
    fn of(voxels: &'a Neighbourhood) -> Self {
        const WITHOUT_ENDS: u64 = (1 << (SIDE - 1)) - 2;
        let mut lines = vec![(0u64, 0); 6 * (SIDE * SIDE) as usize];
        for (y, z) in (1..SIDE - 1).flat_map(|y| (1..SIDE - 1).map(move |z| (y, z))) {
            let air = |y: i32, z: i32| voxels.air[(y * SIDE + z) as usize];
            let solid = voxels.solid[(y * SIDE + z) as usize] & WITHOUT_ENDS;
            let beside = [air(y, z) << 1, air(y, z) >> 1, air(y - 1, z), air(y + 1, z), air(y, z - 1), air(y, z + 1)];
            for (direction, air) in beside.into_iter().enumerate() {
                let axis = direction / 2;
                for voxel in set_bits(solid & air).map(|x| IVec3::new(x, y, z)) {
                    lines[line_of(direction, voxel[(axis + 1) % 3], voxel[(axis + 2) % 3])].0 |= 1 << voxel[axis];
                }
            }
        }
        let mut all = Vec::new();
        for (number, (depths, first)) in (0..).zip(&mut lines) {
            *first = all.len() as u32;
            let direction = (number / (SIDE * SIDE)) as usize;
            all.extend(set_bits(*depths).map(|depth| {
                let voxel = on_line(direction / 2, depth as f32, (number % SIDE) as f32, (number / SIDE % SIDE) as f32);
                Face { voxel: voxel.as_ivec3(), direction, rank: f32::MAX, point: Vec3::ZERO, normal: Vec3::ZERO }
            }));
        }
        let mut chunks = vec![0; (CHUNKS * CHUNKS) as usize];
        for chunk in all.iter().map(|face| face.voxel / CHUNK) {
            chunks[(chunk.y * CHUNKS + chunk.z) as usize] |= 1 << chunk.x;
        }
        Self { voxels, lines, all, chunks }
    }

    #[inline(always)]
    fn number(&self, line: usize, depth: i32) -> usize {
        let (depths, first) = self.lines[line];
        (first + (depths & ((1 << depth) - 1)).count_ones()) as usize
    }

    fn find(&self, voxel: IVec3, direction: usize) -> Option<&Face> {
        let axis = direction / 2;
        let line = line_of(direction, voxel[(axis + 1) % 3], voxel[(axis + 2) % 3]);
        (self.lines[line].0 >> voxel[axis] & 1 == 1).then(|| &self.all[self.number(line, voxel[axis])])
    }

    #[inline(always)]
    fn sample_solid(&mut self, solid: &Solid, has_dense: bool) {
        let transform = &solid.placed.transform;
        let (min, max) = solid.placed.place_box(solid.hull.bounds);
        // The margin holds the sides of its rims, and any rounding.
        if !self.has_face_near(min - 0.1, max + 0.1) {
            return;
        }
        let window = self.voxels.window(REACH - 1.0);
        for (mesh, is_thin) in [(&solid.hull.bulk, false), (&solid.hull.thin, true)] {
            if has_dense || !is_thin {
                solid.triangles(
                    mesh,
                    window,
                    #[inline(always)]
                    |triangle, two_sided| self.sample(triangle, two_sided, is_thin),
                );
            }
        }
        // A sheet counts as a slab without thickness, so that its outline is kept as a corner is.
        let orientation = Orientation::of(transform);
        for &[from, to, normal] in &solid.hull.rims {
            let from = transform.transform_point3(from);
            let under = from - (orientation.for_normals * normal).normalize_or_zero() * 0.02;
            let side = [from, under, transform.transform_point3(to)];
            if let Some(triangle) = GridTriangle::near(side, orientation.flip, window) {
                self.sample(&triangle, false, false);
            }
        }
    }

    /// A quick way past most of what is buried. It may err towards yes.
    #[inline(always)]
    fn has_face_near(&self, min: Vec3, max: Vec3) -> bool {
        let within = |corner: Vec3| {
            (corner - self.voxels.first.as_vec3()).as_ivec3().clamp(IVec3::ZERO, IVec3::splat(SIDE - 1)) / CHUNK
        };
        let low = within(min - 2.0);
        let high = within(max + 2.0);
        let along_x = (2u32 << high.x) - (1 << low.x);
        (low.y..=high.y).any(|y| (low.z..=high.z).any(|z| self.chunks[(y * CHUNKS + z) as usize] & along_x != 0))
    }

    /// Offers the triangle to each face whose line it crosses in or near the face's voxel.
    #[inline(always)]
    fn sample(&mut self, triangle: &GridTriangle, two_sided: bool, is_thin: bool) {
        if !self.has_face_near(triangle.min, triangle.max) {
            return;
        }
        for_each_axis(
            #[inline(always)]
            |axis| {
                if triangle.normal[axis].abs() > 0.1 {
                    triangle.crossings(
                        axis,
                        self.voxels.window(MAX_MISS),
                        #[inline(always)]
                        |crossing| self.sample_crossing(triangle, axis, crossing, two_sided, is_thin),
                    );
                }
            },
        );
    }

    #[inline(always)]
    fn sample_crossing(
        &mut self,
        triangle: &GridTriangle,
        axis: usize,
        crossing: Crossing,
        two_sided: bool,
        is_thin: bool,
    ) {
        let origin = self.voxels.first;
        let depth = crossing.depth.max(triangle.min[axis]).min(triangle.max[axis]);
        let nearest = voxel_at(depth) - origin[axis];
        if !(0..SIDE).contains(&nearest) {
            return;
        }
        for towards_positive in [false, true] {
            let direction = 2 * axis + usize::from(towards_positive);
            let line = line_of(direction, crossing.u - origin[(axis + 1) % 3], crossing.v - origin[(axis + 2) % 3]);
            let is_front = two_sided || (triangle.normal[axis] > 0.0) == towards_positive;
            for voxel in set_bits(self.lines[line].0 & (0b111 << nearest >> 1)) {
                let within = depth - (voxel + origin[axis]) as f32;
                let behind = if towards_positive { 1.0 - within } else { within };
                // The first surface in the voxel is best, then one just in front of it, then one behind it.
                let by_depth = 0.2 * behind.abs() + (behind - 1.0).max(0.0);
                let rank = by_depth + crossing.miss + if is_front { 0.0 } else { BACK_RANK };
                let number = self.number(line, voxel);
                let face = &mut self.all[number];
                if rank < face.rank && (!is_thin || is_set(&self.voxels.dense, face.voxel)) {
                    face.rank = rank;
                    face.point = on_line(axis, crossing.depth, crossing.u as f32 + 0.5, crossing.v as f32 + 0.5);
                    face.normal = triangle.normal;
                }
            }
        }
    }

    /// `air` holds those of the eight voxels around the corner that are on this vertex's side of the surface.
    fn vertex(&self, corner: IVec3, air: u8) -> Vec3 {
        let lattice = (corner + self.voxels.first).as_vec3();
        let mut planes = Mat3::ZERO;
        let mut offsets = Vec3::ZERO;
        let mut middle = Vec3::ZERO;
        let mut total = 0.0;
        for octant in set_bits(air.into()) {
            for axis in 0..3 {
                let direction = 2 * axis + (octant >> axis & 1) as usize;
                let face = self.find(corner + octant_offset(octant ^ 1 << axis), direction);
                let Some(face) = face.filter(|face| face.rank < f32::MAX) else { continue };
                let weight = if face.rank < BACK_RANK { 1.0 } else { 0.05 };
                let point = face.point - lattice;
                let normal = face.normal * weight;
                planes += Mat3::from_cols(normal * face.normal.x, normal * face.normal.y, normal * face.normal.z);
                offsets += normal * face.normal.dot(point);
                middle += point * weight;
                total += weight;
            }
        }
        if total == 0.0 {
            return lattice;
        }
        // Twice, which takes out most of the pull that the first step left.
        let pull = REGULARISATION * total;
        let inverse = (planes + Mat3::IDENTITY * pull).inverse();
        let solved = inverse * (offsets + inverse * (offsets + middle / total * pull) * pull);
        // Vertices that meet on a crease stay a trifle apart, since those with the same bits are welded.
        let side: IVec3 = set_bits(air.into()).map(|octant| octant_offset(octant) * 2 + 1).sum();
        lattice + solved.clamp(Vec3::splat(-1.5), Vec3::splat(1.5)) * 0.998 + side.as_vec3() * 2e-4
    }
}

fn octant_offset(octant: i32) -> IVec3 {
    IVec3::new(octant & 1, octant >> 1 & 1, octant >> 2) - 1
}

/// Given a set of the eight voxels around a corner and one of them, it has those of the set that this one is connected to.
static CONNECTED: LazyLock<[[u8; 8]; 256]> = LazyLock::new(|| {
    let grow = |set: u8| {
        set | (set & 0x55) << 1 | (set & 0xAA) >> 1 | (set & 0x33) << 2 | (set & 0xCC) >> 2 | set.rotate_left(4)
    };
    std::array::from_fn(|air| std::array::from_fn(|octant| (0..7).fold(1 << octant, |set, _| grow(set) & air as u8)))
});

/// The surface in voxels, and for each vertex whether another brick may have it too.
pub(super) fn surface(voxels: &Neighbourhood, solids: &[&Solid]) -> (Lod, Vec<bool>) {
    let _span = tracing::info_span!("contour").entered();
    let mut faces = Faces::of(voxels);
    let has_dense = voxels.dense.iter().any(|&row| row != 0);
    if !faces.all.is_empty() {
        vectorised(
            #[inline(always)]
            || {
                for solid in solids {
                    faces.sample_solid(solid, has_dense);
                }
            },
        );
    }

    let mut mesh = Lod::default();
    let mut is_shared = Vec::new();
    let mut known = Renumbering::new(9 * SIDE.pow(3) as usize);
    let is_own = |face: &&Face| face.voxel.min_element() >= APRON && face.voxel.max_element() < APRON + SURFACE_BRICK;
    // The back of a one-sided sheet shows nothing.
    let is_drawn = |face: &&Face| face.rank < BACK_RANK || face.rank == f32::MAX;
    for face in faces.all.iter().filter(is_own).filter(is_drawn) {
        let axis = face.direction / 2;
        let outward = (face.direction % 2) as i32;
        let air_voxel = face.voxel + IVec3::AXES[axis] * (2 * outward - 1);
        let [a, b, c, d] = [(0, 0), (outward, 1 - outward), (1, 1), (1 - outward, outward)].map(|(u, v)| {
            let corner = face.voxel + on_line(axis, outward as f32, u as f32, v as f32).as_ivec3();
            let pair = |y: i32, z: i32| {
                (voxels.air[((corner.y + y) * SIDE + corner.z + z) as usize] >> (corner.x - 1)) as u8 & 3
            };
            let around = pair(-1, -1) | pair(0, -1) << 2 | pair(-1, 0) << 4 | pair(0, 0) << 6;
            let air = CONNECTED[usize::from(around)][(air_voxel - corner + 1).dot(IVec3::new(1, 2, 4)) as usize];
            // Few corners have more than one vertex, so the others lie close together in the table.
            let which = if air == around { 0 } else { 1 + air.trailing_zeros() as i32 };
            known.get_or_insert_with((((which * SIDE + corner.y) * SIDE + corner.z) * SIDE + corner.x) as u32, || {
                is_shared.push(corner.min_element() == APRON || corner.max_element() == APRON + SURFACE_BRICK);
                mesh.add_vertex(faces.vertex(corner, air), false)
            })
        });
        let length = |from: u32, to: u32| mesh.positions[from as usize].distance_squared(mesh.positions[to as usize]);
        let halves = if length(a, c) <= length(b, d) { [[a, b, c], [a, c, d]] } else { [[a, b, d], [b, c, d]] };
        mesh.triangles.extend(halves);
    }
    (mesh, is_shared)
}
