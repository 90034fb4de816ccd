//! The geometry of one part: what its triangles are, and an LOD chain of meshes from fine to none with their measured visual error.

mod attributes;
mod baked;
mod box_tree;
mod bucket_queue;
mod cards;
mod classification;
mod clusters;
mod collapse;
mod collapser;
mod components;
mod decimation;
mod dense;
mod disjoint_sets;
mod distance;
mod fans;
mod half_edges;
mod hull;
mod lists;
mod lod;
mod lod_chain;
mod moments;
mod packs;
mod part;
mod planes;
mod profile;
mod quadric;
mod renumbering;
mod seams;
mod segments;
mod step;
mod thin_hull;
mod threads;
mod tree;
mod viewed_lod;
mod viewer;
mod voxels;
mod welding;

use glam::{Mat3, Vec2, Vec3, Vec3A};
use wpd_scene::Geometry;

pub(crate) use attributes::collapse_with_attributes;
pub(crate) use baked::BakedMesh;
pub(crate) use box_tree::BoxTree;
pub(crate) use classification::may_have_holes;
pub(crate) use clusters::{CardSurfaces, Clustering};
pub(crate) use collapse::{LockedVertices, collapse, collapse_locked};
pub(crate) use decimation::Decimated;
pub use disjoint_sets::DisjointSets;
pub use distance::distance_to_triangle;
pub(crate) use hull::{Hull, HullMesh};
pub(crate) use lists::Lists;
pub(crate) use lod::{CardCluster, Lod, LodKind};
pub(crate) use lod_chain::{LodChain, Method, Piece};
pub(crate) use moments::Moments;
pub(crate) use packs::PackedTriangles;
pub(crate) use part::{Fill, Part, PartRef, PartTriangle, PlacedPart};
pub(crate) use profile::Profile;
pub(crate) use renumbering::Renumbering;
pub(crate) use seams::{SeamedCopy, Seams};
pub(crate) use step::SizeStep;
pub(crate) use tree::Bvh;

pub(crate) fn adapter(positions: &[Vec3]) -> meshopt::VertexDataAdapter<'_> {
    meshopt::VertexDataAdapter::new(bytemuck::cast_slice(positions), 12, 0).expect("positions are three floats each")
}

/// Unlike [`point_key`], it tells the signs of zeros apart.
pub(crate) fn bits(position: Vec3) -> [u32; 3] {
    position.to_array().map(f32::to_bits)
}

/// It is equal for equal positions, whatever the signs of their zeros.
#[inline]
pub fn point_key(position: Vec3) -> [u32; 3] {
    bits(position + 0.0)
}

/// The least and the greatest corner.
pub fn box_around(points: impl IntoIterator<Item = Vec3>) -> (Vec3, Vec3) {
    let wide_points = points.into_iter().map(Vec3A::from);
    let (min, max) = wide_points.fold((Vec3A::MAX, Vec3A::MIN), |(min, max), point| (min.min(point), max.max(point)));
    (min.into(), max.into())
}

/// Halves the box of the items' places until no range has more than `most`. Each item ends in its number.
pub(crate) fn halve_until(items: &mut [(Vec3, u32)], most: usize) -> Vec<&mut [(Vec3, u32)]> {
    let mut ranges = Vec::new();
    let mut pending = vec![items];
    while let Some(range) = pending.pop() {
        let count = range.len().div_ceil(most);
        if count > 1 {
            let (min, max) = box_around(range.iter().map(|(place, _)| *place));
            let axis = (max - min).max_position();
            let middle = range.len() * (count / 2) / count;
            range.select_nth_unstable_by(middle, |a, b| a.0[axis].total_cmp(&b.0[axis]).then(a.1.cmp(&b.1)));
            let (low, high) = range.split_at_mut(middle);
            pending.extend([high, low]);
        } else if count == 1 {
            ranges.push(range);
        }
    }
    ranges
}

/// The corners of each triangle.
pub(crate) fn corners_of(geometry: &Geometry) -> impl Iterator<Item = [Vec3; 3]> {
    geometry.triangles().iter().map(|indices| indices.map(|index| geometry.positions[index as usize]))
}

/// Twice a triangle's area, along its normal.
pub(crate) fn area_vector([a, b, c]: [Vec3; 3]) -> Vec3 {
    (b - a).cross(c - a)
}

pub(crate) fn area_of(corners: [Vec3; 3]) -> f32 {
    area_vector(corners).length() * 0.5
}

pub(crate) fn longest_edge([a, b, c]: [Vec3; 3]) -> f32 {
    a.distance_squared(b).max(b.distance_squared(c)).max(c.distance_squared(a)).sqrt()
}

fn outer(vector: Vec3) -> Mat3 {
    Mat3::from_cols(vector * vector.x, vector * vector.y, vector * vector.z)
}

/// The point of this number in a triangle, as shares of two sides.
///
/// No regular pattern lines up with these irrational offsets.
fn scattered(number: usize) -> Vec2 {
    let at = (Vec2::new(0.754_877_7, 0.569_840_3) * number as f32).fract_gl();
    if at.x + at.y > 1.0 { 1.0 - at } else { at }
}

/// Points spread evenly over triangles of these areas, each with its normal. There must be a triangle.
fn spread_points<const COUNT: usize>(areas: &[f32], corners: impl Fn(usize) -> [Vec3; 3]) -> [(Vec3, Vec3); COUNT] {
    let whole: f64 = areas.iter().copied().map(f64::from).sum();
    let mut triangle = 0;
    let mut passed = f64::from(areas[0]);
    std::array::from_fn(|number| {
        while passed < whole * (number as f64 + 0.5) / COUNT as f64 && triangle + 1 < areas.len() {
            triangle += 1;
            passed += f64::from(areas[triangle]);
        }
        let at = scattered(number + 1);
        let [a, b, c] = corners(triangle);
        (a + (b - a) * at.x + (c - a) * at.y, area_vector([a, b, c]).normalize_or_zero())
    })
}

/// Each has its least and its greatest corner.
#[inline(always)]
pub(crate) fn boxes_overlap([min, max]: [Vec3A; 2], [other_min, other_max]: [Vec3A; 2]) -> bool {
    (min.cmple(other_max) & max.cmpge(other_min)).all()
}

/// The numbers of the bits that are set, from the lowest.
#[inline(always)]
pub(crate) fn set_bits(mut bits: u64) -> impl Iterator<Item = i32> {
    std::iter::from_fn(move || {
        let lowest = (bits != 0).then(|| bits.trailing_zeros() as i32);
        bits &= bits.wrapping_sub(1);
        lowest
    })
}
