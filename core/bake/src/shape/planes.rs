//! The planes that each vertex of a mesh should stay on while the mesh is simplified.

use glam::Vec3A;

use super::fans::RingEdge;
use super::quadric::Quadric;

/// The weights of the planes that hold an open border and a fold in place, beside that of the face.
const BORDER_WEIGHT: f32 = 2.0;
const FOLD_WEIGHT: f32 = 1.0;
/// A narrow face, such as a slab's rim, shapes a mesh more than its area says. So its squared sides count, by this share.
const SIDE_WEIGHT: f32 = 0.2;
/// Two normals whose sum is shorter meet at a fold.
const MAX_FOLD_SUM: f32 = 0.5;
/// A vertex whose mean normal is longer lies on no fold.
const MAX_FOLD_MEAN: f32 = 0.6;

/// One triangle's side, from the vertex at hand.
struct Spoke {
    end: u32,
    offset: Vec3A,
    /// It is 1 if the triangle runs out along it, and -1 if it runs back.
    direction: i32,
    normal: Vec3A,
    weight: f32,
}

/// The normal and the weight of a triangle with these sides from one corner. Without area it has no normal.
#[inline]
fn face_plane(first: Vec3A, second: Vec3A) -> (Vec3A, f32) {
    let area_vector = first.cross(second);
    let area = area_vector.length();
    let sides = (first * first + second * second + (second - first) * (second - first)).element_sum();
    (if area > 0.0 { area_vector / area } else { Vec3A::ZERO }, (area + SIDE_WEIGHT * sides).sqrt())
}

/// Gives each vertex the planes of its triangles, and whether it may lie on a border or a fold.
pub(super) fn face_planes(positions: &[Vec3A], triangles: &[[u32; 3]]) -> (Vec<Quadric>, Vec<bool>) {
    let mut quadrics = vec![Quadric::default(); positions.len()];
    // Each vertex has the sum of its weighted normals, and a hash that is 0 if each of its edges has a twin.
    let mut sums = vec![(Vec3A::ZERO, 0u64); positions.len()];
    let hash_of = |vertex: u32| (u64::from(vertex) + 0x9E37_79B9_7F4A_7C15).wrapping_pow(3).swap_bytes();
    for &[a, b, c] in triangles {
        let first = positions[b as usize] - positions[a as usize];
        let second = positions[c as usize] - positions[a as usize];
        let (normal, weight) = face_plane(first, second);
        let plane = Quadric::of_plane(normal, weight);
        for [vertex, next, last] in [[a, b, c], [b, c, a], [c, a, b]] {
            quadrics[vertex as usize].add(&plane);
            let (normals, hash) = &mut sums[vertex as usize];
            *normals += normal * weight;
            *hash = hash.wrapping_add(hash_of(next)).wrapping_sub(hash_of(last));
        }
    }
    let is_sharp = |((normals, hash), quadric): (&(Vec3A, u64), &Quadric)| {
        (*hash != 0) | (normals.length() < MAX_FOLD_MEAN * quadric.weight())
    };
    let is_sharp = sums.iter().zip(&quadrics).map(is_sharp).collect();
    (quadrics, is_sharp)
}

/// Without them a border or a fold would shrink to nothing at no error. It returns whether the vertex is on a border.
pub(super) fn add_edge_planes(quadric: &mut Quadric, ring: &[RingEdge]) -> bool {
    let mut spokes = Vec::with_capacity(2 * ring.len());
    for &RingEdge { ends, offsets, .. } in ring {
        let (normal, weight) = face_plane(offsets[0], offsets[1]);
        let spoke =
            |side: usize, direction| Spoke { end: ends[side], offset: offsets[side], direction, normal, weight };
        spokes.extend([spoke(0, 1), spoke(1, -1)]);
    }
    spokes.sort_by_key(|spoke| spoke.end);
    let mut is_on_border = false;
    for twins in spokes.chunk_by(|a, b| a.end == b.end) {
        let is_border = twins.iter().map(|twin| twin.direction).sum::<i32>() != 0;
        if is_border || twins.iter().map(|twin| twin.normal).sum::<Vec3A>().length() < MAX_FOLD_SUM {
            let Spoke { offset, normal, weight, .. } = twins[0];
            let weight = weight * if is_border { BORDER_WEIGHT } else { FOLD_WEIGHT };
            quadric.add(&Quadric::of_plane(offset.cross(normal).normalize_or_zero(), weight));
            // The face's own plane counts as much, or an edge would be freer to leave it than the face is.
            quadric.add(&Quadric::of_plane(normal, weight));
        }
        is_on_border |= is_border;
    }
    is_on_border
}
