//! Simplifies one group of triangles to one round's error.

use glam::{Vec2, Vec3};

use super::charts::Charts;
use super::{Triangle, cards, solids};

#[derive(Clone, Copy)]
pub(super) struct Vertex {
    pub(super) position: Vec3,
    pub(super) normal: Vec3,
    pub(super) tangent: [f32; 4],
    pub(super) uv: Vec2,
    /// The number of the first vertex at its position.
    pub(super) point: u32,
    pub(super) chart: u32,
}

/// What all groups of one round read. Lengths are in the mesh's units.
pub(super) struct Round<'a> {
    pub(super) vertices: &'a [Vertex],
    pub(super) charts: &'a Charts,
    /// It goes by the point.
    pub(super) is_locked: &'a [bool],
    pub(super) error: f32,
    /// A group keeps so many of its cards.
    pub(super) min_cards: usize,
}

impl Round<'_> {
    pub(super) fn vertex(&self, number: u32) -> &Vertex {
        &self.vertices[number as usize]
    }

    pub(super) fn card_of(&self, triangle: &Triangle) -> Option<u32> {
        self.charts.get(self.vertex(triangle[0]).chart).card
    }

    /// None if more than this share of the triangles would remain.
    pub(super) fn simplify(&self, triangles: impl Iterator<Item = Triangle>, share: f32) -> Option<Simplified> {
        let (mut of_cards, of_solids): (Vec<_>, Vec<_>) = triangles.partition(|it| self.card_of(it).is_some());
        let mut simplified = Simplified::default();
        cards::merge(&mut of_cards, self, &mut simplified);
        let limit = (share * (of_cards.len() + of_solids.len()) as f32) as usize;
        solids::collapse(&of_solids, limit.checked_sub(simplified.triangles.len())?, self, &mut simplified)?;
        Some(simplified)
    }
}

/// What a group became.
#[derive(Default)]
pub(super) struct Simplified {
    pub(super) triangles: Vec<Triangle>,
    /// They are numbered on from the round's own.
    pub(super) new_vertices: Vec<Vertex>,
    /// It says how far they lie from the group's own triangles.
    pub(super) error: f32,
}

impl Simplified {
    pub(super) fn next_number(&self, round: &Round) -> u32 {
        (round.vertices.len() + self.new_vertices.len()) as u32
    }

    pub(super) fn add_vertex(&mut self, vertex: Vertex, round: &Round) -> u32 {
        self.new_vertices.push(vertex);
        self.next_number(round) - 1
    }

    pub(super) fn position(&self, number: u32, round: &Round) -> Vec3 {
        let new = || &self.new_vertices[number as usize - round.vertices.len()];
        round.vertices.get(number as usize).unwrap_or_else(new).position
    }
}
