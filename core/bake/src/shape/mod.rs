//! The geometry of one part: what its triangles are, and an LOD chain of meshes from fine to none with their measured visual error.

mod attributes;
mod baked;
mod cards;
mod classification;
mod clusters;
mod collapse;
mod components;
mod distance;
mod hull;
mod lists;
mod lod;
mod lod_chain;
mod moments;
mod part;
mod profile;
mod renumbering;
mod seams;
mod segments;
mod step;
mod threads;
mod tree;
mod viewer;
mod voxels;
mod welding;

use glam::{Vec2, Vec3};

pub(crate) use attributes::collapse_with_attributes;
pub(crate) use baked::BakedMesh;
pub(crate) use classification::{area_of, may_have_holes};
pub(crate) use clusters::{Cluster, Clustering};
pub(crate) use collapse::{collapse_locked, halve_until};
pub use components::DisjointSets;
pub use distance::distance_to_triangle;
pub(crate) use hull::{Hull, HullMesh};
pub(crate) use lists::Lists;
pub(crate) use lod::{CardCluster, Kind, Lod};
pub(crate) use lod_chain::{LodChain, Method, Piece};
pub(crate) use moments::Moments;
pub(crate) use part::{Fill, Part, PartRef, PartTriangle, PlacedPart};
pub(crate) use profile::Profile;
pub(crate) use renumbering::Renumbering;
pub(crate) use seams::{SeamedCopy, Seams};
pub(crate) use step::SizeStep;
pub(crate) use tree::Tree;

pub(crate) fn adapter(positions: &[Vec3]) -> meshopt::VertexDataAdapter<'_> {
    meshopt::VertexDataAdapter::new(bytemuck::cast_slice(positions), 12, 0).expect("positions are three floats each")
}

/// It is equal for equal positions, whatever the signs of their zeros.
pub(crate) fn point_key(position: Vec3) -> [u32; 3] {
    (position + 0.0).to_array().map(f32::to_bits)
}

/// The least and the greatest corner.
pub(crate) fn box_around(points: impl IntoIterator<Item = Vec3>) -> (Vec3, Vec3) {
    points.into_iter().fold((Vec3::MAX, Vec3::MIN), |(min, max), point| (min.min(point), max.max(point)))
}

/// Points spread evenly over the triangles' area, each with its normal. There must be a triangle.
fn spread_points<const COUNT: usize>(triangles: impl Iterator<Item = [Vec3; 3]> + Clone) -> [(Vec3, Vec3); COUNT] {
    let whole: f64 = triangles.clone().map(|corners| f64::from(area_of(corners))).sum();
    let mut triangles = triangles;
    let mut current = triangles.next().expect("there is a triangle");
    let mut passed = f64::from(area_of(current));
    std::array::from_fn(|number| {
        while passed < whole * (number as f64 + 0.5) / COUNT as f64
            && let Some(next) = triangles.next()
        {
            current = next;
            passed += f64::from(area_of(next));
        }
        let at = (Vec2::new(0.754_877_7, 0.569_840_3) * (number + 1) as f32).fract_gl();
        let at = if at.x + at.y > 1.0 { 1.0 - at } else { at };
        let [a, b, c] = current;
        (a + (b - a) * at.x + (c - a) * at.y, (b - a).cross(c - a).normalize_or_zero())
    })
}
