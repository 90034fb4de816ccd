//! Finds which vertices of a model lie at one point. That holds at every size on screen, so it is found once.

use std::sync::Arc;

use glam::Vec3;
use rustc_hash::FxHashMap;
use wpd_base::{Digest, Weigh};
use wpd_scene::{Library, Mesh, Model};

use super::Lod;
use crate::context::Result;

/// Vertices are one point within this share of the model's size.
const GRAIN: f32 = 1e-5;

pub(super) struct Welding {
    /// Each vertex of each primitive has the number of its point.
    pub(super) points: Vec<Vec<u32>>,
    pub(super) point_count: usize,
}

/// A triangle's primitive, its vertices there, and a mark. Triangles with different marks share no vertex.
pub(super) type MarkedTriangle = (u32, [u32; 3], bool);

impl Weigh for Welding {
    fn weight(&self) -> usize {
        self.points.iter().map(|points| size_of_val(&points[..])).sum()
    }
}

/// It covers the model's geometry, and none of its materials.
pub(super) fn geometry_key(model: &Model) -> Digest {
    Digest::of(&(model.buffer, model.primitives.iter().map(|primitive| &primitive.layout).collect::<Vec<_>>()))
}

impl Welding {
    pub(super) fn of(model: &Model, mesh: &Mesh, library: &Library) -> Result<Arc<Self>> {
        library.memory.get_or_make(geometry_key(model), || {
            let size = model.bounds().map_or(0.0, |bounds| bounds.size().length() as f32);
            let grain = (size * GRAIN).max(1e-12);
            let vertex_count = mesh.0.iter().map(|geometry| geometry.positions.len()).sum::<usize>();
            let mut known = FxHashMap::with_capacity_and_hasher(vertex_count, Default::default());
            let mut point_at = |&position: &Vec3| {
                // The model spans fewer cubes than 21 bits count.
                let cube = cube_of(position, grain).iter().fold(0, |bits, side| bits << 21 | side & 0x1F_FFFF);
                let next = known.len() as u32;
                *known.entry(cube).or_insert(next)
            };
            let points = mesh.0.iter().map(|geometry| geometry.positions.iter().map(&mut point_at).collect()).collect();
            Ok(Self { points, point_count: known.len() })
        })
    }

    /// It keeps every triangle, in order. The marks become the vertices' `two_sided`.
    pub(super) fn lod(&self, mesh: &Mesh, triangles: impl Iterator<Item = MarkedTriangle>) -> Lod {
        let mut lod = Lod { triangles: Vec::with_capacity(triangles.size_hint().0), ..Lod::default() };
        let mut numbers = vec![[u32::MAX; 2]; self.point_count];
        for (primitive, indices, mark) in triangles {
            let points = &self.points[primitive as usize];
            let triangle = indices.map(|index| {
                let number = &mut numbers[points[index as usize] as usize][usize::from(mark)];
                if *number == u32::MAX {
                    *number = lod.add_vertex(mesh.0[primitive as usize].positions[index as usize], mark);
                }
                *number
            });
            lod.triangles.push(triangle);
        }
        lod
    }
}

/// The cube of side `grain` that the position lies in.
pub(super) fn cube_of(position: Vec3, grain: f32) -> [i64; 3] {
    // The odd offset keeps round coordinates away from the cubes' walls.
    (position.as_dvec3() / f64::from(grain) + 0.382).to_array().map(|value| value as i64)
}
