//! Makes one brick's surface between solid voxels and the air, and moves it onto the sources' own planes.
//!
//! Each face of a voxel takes the plane of the source that a viewer meets there, and each vertex goes where the planes
//! of its faces meet (dual contouring, Ju and others 2002). So walls are flat at any angle, and corners are sharp.
//! Bricks give the vertices that they share the same bits.

use std::sync::LazyLock;

use glam::{IVec3, Mat3A, Vec3, Vec3A, Vec4};

use super::faces::{Face, Faces, SourcePlane, on_line};
use super::neighbourhood::{APRON, Neighbourhood, SIDE, SURFACE_BRICK};
use super::occupancy::Solid;
use crate::shape::{Lod, Renumbering};

/// Draws a vertex to the middle of its samples, along the directions that their planes leave open.
const REGULARISATION: f32 = 0.02;
/// It is the weight of a plane that is seen from behind, beside that of one in front.
const BACK_WEIGHT: f32 = 0.05;

/// Given a set of the eight voxels around a corner and one of them, it has those of the set that this one is connected to.
static CONNECTED: LazyLock<[[u8; 8]; 256]> = LazyLock::new(|| {
    let grow = |set: u8| {
        set | (set & 0x55) << 1 | (set & 0xAA) >> 1 | (set & 0x33) << 2 | (set & 0xCC) >> 2 | set.rotate_left(4)
    };
    std::array::from_fn(|air| std::array::from_fn(|octant| (0..7).fold(1 << octant, |set, _| grow(set) & air as u8)))
});

/// A corner of the voxels, with the sums over the planes of its faces. Points are relative to the corner.
struct Vertex {
    /// It is in voxels of the grid.
    corner: Vec3A,
    planes: Mat3A,
    offsets: Vec3A,
    /// The sum of the points, and then that of their weights.
    middle: Vec4,
    /// It has those of the eight voxels around the corner that are on this vertex's side of the surface.
    air: u8,
}

impl Vertex {
    #[inline(always)]
    fn add(&mut self, &SourcePlane { point, normal, is_seen_from_behind }: &SourcePlane) {
        let weight = if is_seen_from_behind { BACK_WEIGHT } else { 1.0 };
        let point = point - self.corner;
        let weighted = normal * weight;
        self.planes += Mat3A::from_cols(weighted * normal.x, weighted * normal.y, weighted * normal.z);
        self.offsets += weighted * normal.dot(point);
        self.middle += point.extend(1.0) * weight;
    }

    fn position(&self) -> Vec3 {
        let Self { corner, planes, offsets, middle, air } = *self;
        if middle.w == 0.0 {
            return corner.into();
        }
        // Twice, which takes out most of the pull that the first step left.
        let pull = REGULARISATION * middle.w;
        let inverse = (planes + Mat3A::IDENTITY * pull).inverse();
        let solved = inverse * (offsets + inverse * (offsets + Vec3A::from_vec4(middle) * REGULARISATION) * pull);
        // Vertices that meet on a crease stay a trifle apart, since those with the same bits are welded.
        let side = Vec3A::from(AIR_SIDES[usize::from(air)]);
        (corner + solved.clamp(Vec3A::splat(-1.5), Vec3A::splat(1.5)) * 0.998 + side * 2e-4).into()
    }
}

/// For each set of the eight voxels around a corner, how many more lie after it than before it along each axis.
static AIR_SIDES: LazyLock<[[f32; 3]; 256]> = LazyLock::new(|| {
    let surplus = |air: usize, after: usize| (air & after).count_ones() as f32 - (air & !after).count_ones() as f32;
    std::array::from_fn(|air| [0xAA, 0xCC, 0xF0].map(|after| surplus(air, after)))
});

/// It has its offset from the face's solid voxel, and which of the eight voxels around it is the face's air.
type FaceCorner = (IVec3, usize);

/// For each axis, backward and forward, a face's corners in the order of its winding.
static FACE_CORNERS: LazyLock<[[[FaceCorner; 4]; 2]; 3]> = LazyLock::new(|| {
    let corners = |axis: usize, outward: i32| {
        [(0, 0), (outward, 1 - outward), (1, 1), (1 - outward, outward)].map(|(u, v)| {
            let offset = IVec3::from(on_line(axis, outward, u, v));
            (offset, (IVec3::AXES[axis] * (2 * outward - 1) - offset + 1).dot(IVec3::new(1, 2, 4)) as usize)
        })
    };
    [0, 1, 2].map(|axis| [corners(axis, 0), corners(axis, 1)])
});

/// The surface in voxels, and for each vertex whether another brick may have it too. Not every vertex has a triangle.
pub(super) fn surface(voxels: &Neighbourhood, solids: &[&Solid]) -> (Lod, Vec<bool>) {
    let _span = tracing::info_span!("contour").entered();
    let mut vertices: Vec<Vertex> = Vec::with_capacity(voxels.air_count());
    let mut quads = Vec::with_capacity(vertices.capacity());
    let mut known = Renumbering::new(9 * SIDE.pow(3) as usize);
    let connected = &*CONNECTED;
    let face_corners = &*FACE_CORNERS;
    Faces::sampled(voxels, solids).for_each(|Face { voxel, axis, is_forward, plane }| {
        let mut quad = [0; 4];
        for (number, &(offset, octant)) in quad.iter_mut().zip(&face_corners[axis][usize::from(is_forward)]) {
            let corner = voxel + offset;
            let pair = |y: i32, z: i32| {
                (voxels.air[((corner.y + y) * SIDE + corner.z + z) as usize] >> (corner.x - 1)) as u8 & 3
            };
            let around = pair(-1, -1) | pair(0, -1) << 2 | pair(-1, 0) << 4 | pair(0, 0) << 6;
            let air = connected[usize::from(around)][octant % 8];
            // Few corners have more than one vertex, so the others lie close together in the table.
            let which = if air == around { 0 } else { 1 + air.trailing_zeros() as i32 };
            *number = known.number_of((((which * SIDE + corner.y) * SIDE + corner.z) * SIDE + corner.x) as u32);
            if *number as usize == vertices.len() {
                let corner = (corner + voxels.first).as_vec3a();
                vertices.push(Vertex { corner, planes: Mat3A::ZERO, offsets: Vec3A::ZERO, middle: Vec4::ZERO, air });
            }
            if let Some(plane) = &plane {
                vertices[*number as usize].add(plane);
            }
        }
        let is_own = voxel.min_element() >= APRON && voxel.max_element() < APRON + SURFACE_BRICK;
        // The back of a one-sided sheet shows nothing.
        if is_own && plane.is_none_or(|plane| !plane.is_seen_from_behind) {
            quads.push(quad);
        }
    });
    let positions: Vec<Vec3> = vertices.iter().map(Vertex::position).collect();
    let halves = |&[a, b, c, d]: &[u32; 4]| {
        let length = |from: u32, to: u32| positions[from as usize].distance_squared(positions[to as usize]);
        // It takes the shorter diagonal, and has no branch, which could not be predicted.
        let [a, b, c, d] = [[a, b, c, d], [b, c, d, a]][usize::from(length(a, c) > length(b, d))];
        [[a, b, c], [a, c, d]]
    };
    let triangles = Vec::from_iter(quads.iter().map(halves)).into_flattened();
    let [first, last] = [APRON, APRON + SURFACE_BRICK].map(|side| (voxels.first + side).as_vec3a());
    let is_shared = vertices.iter().map(|it| (it.corner.cmpeq(first) | it.corner.cmpeq(last)).any()).collect();
    (Lod { two_sided: vec![false; positions.len()], positions, triangles, ..Lod::default() }, is_shared)
}
