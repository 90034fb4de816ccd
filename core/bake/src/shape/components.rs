//! Finds a mesh's edge-connected components, and how wide each one is.
//!
//! The width is the area over the integral of mean curvature. For a rod or a welded lattice of rods that is the
//! diameter, and for a plate about two thirds of its shorter side, however either is bent or tessellated.

use std::f32::consts::PI;
use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering};

use glam::Vec3;
use wpd_base::Weigh;

use super::disjoint_sets::{DisjointSets, Partition};
use super::half_edges::HalfEdge;
use super::threads::{map_ranges, tabulate};
use super::{Lod, area_vector, box_around};

pub(super) struct Shell {
    pub(super) area: f32,
    /// Twice the area of its largest triangle, along the normal.
    pub(super) largest_face: Vec3,
    curvature: f32,
    min: Vec3,
    max: Vec3,
}

pub(super) struct Components {
    pub(super) of_triangle: Vec<u32>,
    pub(super) all: Vec<Shell>,
    /// They are the ends of the edges where a surface is open.
    pub(super) border_vertices: Vec<u32>,
}

impl Weigh for Components {
    fn weight(&self) -> usize {
        size_of_val(&self.of_triangle[..]) + size_of_val(&self.all[..]) + size_of_val(&self.border_vertices[..])
    }
}

impl Shell {
    #[inline]
    fn add(&mut self, other: &Self) {
        self.area += other.area;
        self.curvature += other.curvature;
        self.min = self.min.min(other.min);
        self.max = self.max.max(other.max);
        if other.largest_face.length_squared() > self.largest_face.length_squared() {
            self.largest_face = other.largest_face;
        }
    }

    pub(super) fn size(&self) -> f32 {
        self.min.distance(self.max)
    }

    /// A shape that is hollow on the whole is as wide as it is large.
    pub(super) fn width(&self) -> f32 {
        if self.curvature > 0.0 { (self.area / self.curvature).min(self.size()) } else { self.size() }
    }
}

impl Components {
    pub(super) fn of(mesh: &Lod) -> Self {
        let count = mesh.triangles.len();
        let faces = tabulate(count, |triangle| area_vector(mesh.corners(triangle)));
        let sets = DisjointSets::new(count);
        // The first half of each edge has the bits of its curvature.
        let curvatures: Vec<[AtomicU32; 3]> = tabulate(count, |_| Default::default());
        let borders = HalfEdge::map_edges(mesh, |edges| {
            let mut border = Vec::new();
            for halves in edges {
                let HalfEdge { vertices, triangle, corner } = halves[0];
                let curvature = curvature_of(halves, mesh, &faces);
                curvatures[triangle as usize][corner as usize].store(curvature.to_bits(), Ordering::Relaxed);
                halves[1..].iter().for_each(|other| sets.join(triangle, other.triangle));
                if halves.len() % 2 == 1 {
                    border.extend(vertices);
                }
            }
            border
        });
        let Partition { numbers: of_triangle, firsts } = sets.partition();
        let shells_of = |triangles: Range<usize>| {
            let mut runs: Vec<(u32, Shell)> = Vec::new();
            for triangle in triangles {
                let curvature = curvatures[triangle].iter().map(|it| f32::from_bits(it.load(Ordering::Relaxed))).sum();
                let (min, max) = box_around(mesh.corners(triangle));
                let face = faces[triangle];
                let own = Shell { area: 0.5 * face.length(), largest_face: face, curvature, min, max };
                match runs.last_mut() {
                    Some((number, shell)) if *number == of_triangle[triangle] => shell.add(&own),
                    _ => runs.push((of_triangle[triangle], own)),
                }
            }
            runs
        };
        let mut all: Vec<Shell> = Vec::with_capacity(firsts.len());
        for (number, run) in map_ranges(count, shells_of).into_iter().flatten() {
            match all.get_mut(number as usize) {
                Some(shell) => shell.add(&run),
                None => all.push(run),
            }
        }
        Self { of_triangle, all, border_vertices: borders.concat() }
    }
}

/// It is an edge's part of the integral of mean curvature. `faces` has the area vector of each triangle.
fn curvature_of(halves: &[HalfEdge], mesh: &Lod, faces: &[Vec3]) -> f32 {
    let [from, to] = halves[0].ends(mesh);
    let angle = match halves {
        // A sheet has one face where a plate has two, so its rim counts for half a fold.
        [_] => PI / 2.0,
        [near, far] => turn(faces[near.triangle as usize], faces[far.triangle as usize], to - from),
        _ => 0.0,
    };
    0.5 * angle * from.distance(to)
}

/// The angle between two faces across their edge, positive where it is convex. A full fold has no sign, and is convex.
fn turn(near: Vec3, far: Vec3, along: Vec3) -> f32 {
    let angle = rough_atan2(near.cross(far).dot(along.normalize_or_zero()), near.dot(far));
    if angle < -3.0 { PI } else { angle }
}

/// It is within 0.0001, and has no branch.
fn rough_atan2(y: f32, x: f32) -> f32 {
    // This is the angle from the diagonal, by a fit of the arctangent (Abramowitz and Stegun, 4.4.47).
    let tangent = (y.abs() - x.abs()) / (y.abs() + x.abs());
    let square = tangent * tangent;
    let series = [0.020_835_1, -0.085_133, 0.180_141, -0.330_299_5, 0.999_866]
        .into_iter()
        .fold(0.0, |sum, it| sum * square + it);
    let from_x_axis = if y == 0.0 { 0.0 } else { PI / 4.0 + series * tangent };
    (if x < 0.0 { PI - from_x_axis } else { from_x_axis }).copysign(y)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_rough_angle_is_near_the_true_one_and_a_flat_edge_has_none() {
        for (sine, cosine) in (-314..=314).map(|step| libm::sincosf(step as f32 / 100.0)) {
            assert!((rough_atan2(7.0 * sine, 7.0 * cosine) - libm::atan2f(sine, cosine)).abs() < 1e-4);
        }
        assert_eq!([rough_atan2(0.0, 3.0), rough_atan2(0.0, 0.0), rough_atan2(0.0, -3.0)], [0.0, 0.0, PI]);
    }
}
