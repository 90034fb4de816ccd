//! Finds which sides of a mesh's triangles lie on one edge.

use std::ops::Range;

use glam::Vec3;

use super::Lod;
use super::threads::{CHUNK, map_ranges};

/// One side of a triangle, from the corner of that number to the next.
#[derive(Clone, Copy, Default)]
pub(super) struct HalfEdge {
    /// The lower one comes first.
    pub(super) vertices: [u32; 2],
    pub(super) triangle: u32,
    pub(super) corner: u32,
}

impl HalfEdge {
    /// Gives `value` of each batch of the mesh's edges. Each edge is all its halves, in the order of their triangles.
    pub(super) fn map_edges<T: Send>(
        mesh: &Lod,
        value: impl Fn(&mut dyn Iterator<Item = &[Self]>) -> T + Sync,
    ) -> Vec<T> {
        let chunks = map_ranges(mesh.triangles.len(), |triangles| by_batch(mesh, triangles));
        map_ranges(mesh.positions.len(), |vertices| {
            let triangles = chunks.iter().flat_map(|batches| &batches[vertices.start / CHUNK]).copied();
            value(&mut sorted(mesh, &Vec::from_iter(triangles), vertices).chunk_by(|a, b| a.vertices == b.vertices))
        })
    }

    /// Whether each edge has two halves.
    #[cfg(test)]
    pub(super) fn is_closed(mesh: &Lod) -> bool {
        Self::map_edges(mesh, |edges| edges.filter(|halves| halves.len() != 2).count()).iter().all(|&open| open == 0)
    }

    pub(super) fn ends(&self, mesh: &Lod) -> [Vec3; 2] {
        let corners = mesh.triangles[self.triangle as usize];
        [self.corner, (self.corner + 1) % 3].map(|corner| mesh.positions[corners[corner as usize] as usize])
    }
}

/// An edge is in the batch of its lower vertex. Each batch gets those of the triangles that have three corners and an edge in it.
fn by_batch(mesh: &Lod, triangles: Range<usize>) -> Vec<Vec<u32>> {
    let mut batches = vec![Vec::new(); mesh.positions.len().div_ceil(CHUNK)];
    for (triangle, &[a, b, c]) in (triangles.start as u32..).zip(&mesh.triangles[triangles]) {
        if a != b && b != c && c != a {
            let lowest = a.min(b).min(c) as usize / CHUNK;
            let middle = a.min(b).max(b.min(c)).max(c.min(a)) as usize / CHUNK;
            batches[lowest].push(triangle);
            batches[middle].extend((middle != lowest).then_some(triangle));
        }
    }
    batches
}

/// The triangles' sides whose lower vertex is one of these. A counting sort by that leaves only a few to compare.
fn sorted(mesh: &Lod, triangles: &[u32], vertices: Range<usize>) -> Vec<HalfEdge> {
    let place_of = |lower: u32| (lower as usize).wrapping_sub(vertices.start);
    let mut places = vec![0u32; vertices.len()];
    for &triangle in triangles {
        let [a, b, c] = mesh.triangles[triangle as usize];
        for lower in [a.min(b), b.min(c), c.min(a)] {
            places.get_mut(place_of(lower)).into_iter().for_each(|count| *count += 1);
        }
    }
    let mut count = 0;
    for place in &mut places {
        count += std::mem::replace(place, count);
    }
    let mut edges = vec![HalfEdge::default(); count as usize];
    for &triangle in triangles {
        let [a, b, c] = mesh.triangles[triangle as usize];
        for (corner, (from, to)) in (0..).zip([(a, b), (b, c), (c, a)]) {
            if let Some(place) = places.get_mut(place_of(from.min(to))) {
                edges[*place as usize] = HalfEdge { vertices: [from.min(to), from.max(to)], triangle, corner };
                *place += 1;
            }
        }
    }
    edges.chunk_by_mut(|a, b| a.vertices[0] == b.vertices[0]).for_each(|own| own.sort_by_key(|edge| edge.vertices[1]));
    edges
}
