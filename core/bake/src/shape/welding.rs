//! Finds which vertices of a model lie at one point. That holds at every size on screen, so it is found once.

use std::sync::Arc;

use glam::Vec3;
use wpd_base::Weigh;
use wpd_scene::{Geometry, Library, Mesh, Model};

use super::Lod;
use super::disjoint_sets::Partition;
use super::threads::{first_equals, tabulate};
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

impl Welding {
    pub(super) fn of(model: &Model, mesh: &Mesh, library: &Library) -> Result<Arc<Self>> {
        library.memory.get_or_make(model.geometry_key(), || {
            let size = model.bounds().map_or(0.0, |bounds| bounds.size().length() as f32);
            let grain = (size * GRAIN).max(1e-12);
            // The model spans fewer cubes than 21 bits count.
            let cube_at = |at: Vec3| cube_of(at, grain).iter().fold(0, |bits, side| bits << 21 | side & 0x1F_FFFF);
            let cubes = mesh.0.iter().map(|it| tabulate(it.positions.len(), |vertex| cube_at(it.positions[vertex])));
            let Partition { numbers, firsts } = Partition::of_firsts(first_equals(&concatenated(cubes)));
            let mut numbers = numbers.into_iter();
            let points = mesh.0.iter().map(|it| numbers.by_ref().take(it.positions.len()).collect()).collect();
            Ok(Self { points, point_count: firsts.len() })
        })
    }

    /// It has every triangle, in order, and its vertices are the points.
    pub(super) fn whole(&self, mesh: &Mesh) -> Lod {
        let mut positions = Vec::with_capacity(self.point_count);
        for (geometry, points) in mesh.0.iter().zip(&self.points) {
            for (&point, &position) in points.iter().zip(&geometry.positions) {
                positions.extend((point as usize == positions.len()).then_some(position));
            }
        }
        let triangles = mesh.0.iter().map(Geometry::triangles).zip(&self.points).map(|(triangles, points)| {
            tabulate(triangles.len(), |number| triangles[number].map(|index| points[index as usize]))
        });
        Lod {
            positions,
            two_sided: vec![false; self.point_count],
            triangles: concatenated(triangles),
            ..Lod::default()
        }
    }

    /// Whether some point is a corner of triangles with both marks.
    pub(super) fn do_marks_meet(&self, triangles: impl Iterator<Item = MarkedTriangle>) -> bool {
        let mut marks = vec![[false; 2]; self.point_count];
        triangles.for_each(|(primitive, indices, mark)| {
            let points = &self.points[primitive as usize];
            indices.iter().for_each(|&index| marks[points[index as usize] as usize][usize::from(mark)] = true);
        });
        marks.contains(&[true; 2])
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

/// The first list is not copied, since a huge mesh seldom has a second.
fn concatenated<T>(mut lists: impl Iterator<Item = Vec<T>>) -> Vec<T> {
    let mut whole = lists.next().unwrap_or_default();
    lists.for_each(|list| whole.extend(list));
    whole
}

/// The cube of side `grain` that the position lies in.
pub(super) fn cube_of(position: Vec3, grain: f32) -> [i64; 3] {
    // The odd offset keeps round coordinates away from the cubes' walls.
    (position.as_dvec3() / f64::from(grain) + 0.382).to_array().map(|value| value as i64)
}
