//! Finds a mesh's edge-connected components, and how wide each one is.
//!
//! The width is the area over the integral of mean curvature. For a rod or a welded lattice of rods that is the
//! diameter, and for a plate about two thirds of its shorter side, however either is bent or tessellated.

use std::f32::consts::PI;

use glam::Vec3;
use rayon::prelude::*;
use wpd_base::Weigh;

use super::threads::{is_worth_sharing, on_own_threads, tabulate};
use super::{Lod, area_vector};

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
}

impl Weigh for Components {
    fn weight(&self) -> usize {
        size_of_val(&self.of_triangle[..]) + size_of_val(&self.all[..])
    }
}

impl Shell {
    pub(super) fn size(&self) -> f32 {
        self.min.distance(self.max)
    }

    /// A shape that is hollow on the whole is as wide as it is large.
    pub(super) fn width(&self) -> f32 {
        if self.curvature > 0.0 { (self.area / self.curvature).min(self.size()) } else { self.size() }
    }
}

/// One side of a triangle, from the corner of that number to the next.
#[derive(Clone, Copy, Default)]
pub(super) struct HalfEdge {
    /// The lower one comes first.
    vertices: [u32; 2],
    pub(super) triangle: u32,
    pub(super) corner: u32,
}

impl HalfEdge {
    /// They are sorted so that those of one edge follow each other.
    pub(super) fn all(mesh: &Lod) -> Vec<Self> {
        let proper = (0..).zip(&mesh.triangles).filter(|(_, [a, b, c])| a != b && b != c && c != a);
        // A counting sort by the lower vertex leaves only a few edges to compare.
        let mut places = vec![0u32; mesh.positions.len() + 1];
        for (_, &[a, b, c]) in proper.clone() {
            [a.min(b), b.min(c), c.min(a)].into_iter().for_each(|lower| places[lower as usize + 1] += 1);
        }
        (1..places.len()).for_each(|vertex| places[vertex] += places[vertex - 1]);
        let mut edges = vec![Self::default(); places[mesh.positions.len()] as usize];
        for (triangle, &[a, b, c]) in proper {
            for (corner, (from, to)) in (0..).zip([(a, b), (b, c), (c, a)]) {
                let place = &mut places[from.min(to) as usize];
                edges[*place as usize] = Self { vertices: [from.min(to), from.max(to)], triangle, corner };
                *place += 1;
            }
        }
        let is_from_one = |a: &Self, b: &Self| a.vertices[0] == b.vertices[0];
        let sort = |from_one: &mut [Self]| from_one.sort_by_key(|edge| edge.vertices[1]);
        match is_worth_sharing(mesh.triangles.len()) {
            true => on_own_threads(|| edges.par_chunk_by_mut(is_from_one).for_each(sort)),
            false => edges.chunk_by_mut(is_from_one).for_each(sort),
        }
        edges
    }

    pub(super) fn is_twin_of(&self, other: &Self) -> bool {
        self.vertices == other.vertices
    }

    pub(super) fn ends(&self, mesh: &Lod) -> [Vec3; 2] {
        let corners = mesh.corners(self.triangle as usize);
        [corners[self.corner as usize], corners[(self.corner as usize + 1) % 3]]
    }
}

/// Disjoint sets of numbers. The lowest number of a set stands for it.
pub struct DisjointSets(Vec<u32>);

impl DisjointSets {
    pub fn new(count: usize) -> Self {
        Self((0..count as u32).collect())
    }

    /// The corners of each triangle are joined.
    pub fn of_triangles(count: usize, triangles: impl Iterator<Item = [u32; 3]>) -> Self {
        let mut sets = Self::new(count);
        for [a, b, c] in triangles {
            sets.join(a, b);
            sets.join(a, c);
        }
        sets
    }

    pub fn root(&mut self, mut member: u32) -> u32 {
        while self.0[member as usize] != member {
            self.0[member as usize] = self.0[self.0[member as usize] as usize];
            member = self.0[member as usize];
        }
        member
    }

    pub fn join(&mut self, first: u32, second: u32) {
        let first = self.root(first);
        let second = self.root(second);
        self.0[first.max(second) as usize] = first.min(second);
    }
}

impl Components {
    pub(super) fn of(mesh: &Lod) -> Self {
        let count = mesh.triangles.len();
        let faces = tabulate(count, |triangle| area_vector(mesh.corners(triangle)));
        let edges = HalfEdge::all(mesh);
        let is_twin = |number: usize, other: usize| edges.get(other).is_some_and(|it| it.is_twin_of(&edges[number]));
        // The first of each edge's halves has its curvature.
        let of_edges = tabulate(edges.len(), |number| {
            if is_twin(number, number.wrapping_sub(1)) || is_twin(number, number + 2) {
                return 0.0;
            }
            let [from, to] = edges[number].ends(mesh);
            let face = |number: usize| faces[edges[number].triangle as usize];
            // A sheet has one face where a plate has two, so its rim counts for half a fold.
            let angle =
                if is_twin(number, number + 1) { turn(face(number), face(number + 1), to - from) } else { PI / 2.0 };
            0.5 * angle * from.distance(to)
        });
        let mut curvatures = vec![0.0; count];
        edges.iter().zip(of_edges).for_each(|(edge, curvature)| curvatures[edge.triangle as usize] += curvature);
        let mut sets = DisjointSets::new(count);
        for pair in edges.windows(2).filter(|pair| pair[0].is_twin_of(&pair[1])) {
            sets.join(pair[0].triangle, pair[1].triangle);
        }
        let mut components = Self { of_triangle: Vec::with_capacity(count), all: Vec::new() };
        for (triangle, (face, curvature)) in faces.into_iter().zip(curvatures).enumerate() {
            let root = sets.root(triangle as u32) as usize;
            let number = components.of_triangle.get(root).copied().unwrap_or(components.all.len() as u32);
            if root == triangle {
                let empty = Shell { area: 0.0, largest_face: face, curvature: 0.0, min: Vec3::MAX, max: Vec3::MIN };
                components.all.push(empty);
            }
            components.of_triangle.push(number);
            let component = &mut components.all[number as usize];
            let (min, max) = super::box_around(mesh.corners(triangle));
            component.area += face.length() * 0.5;
            component.curvature += curvature;
            component.min = component.min.min(min);
            component.max = component.max.max(max);
            if face.length_squared() > component.largest_face.length_squared() {
                component.largest_face = face;
            }
        }
        components
    }
}

/// The angle between two faces across their edge, positive where it is convex. A full fold has no sign, and is convex.
fn turn(near: Vec3, far: Vec3, along: Vec3) -> f32 {
    let angle = libm::atan2f(near.cross(far).dot(along.normalize_or_zero()), near.dot(far));
    if angle < -3.0 { PI } else { angle }
}
