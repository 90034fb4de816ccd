//! Reduces a dense mesh once, by less than any view of it shows. Its hull and its LOD chain at each size start from that.

use super::collapse::{LockedVertices, MIN_CHUNKED_TRIANGLES, collapse_within_chunks};
use super::{Lod, PartTriangle};

/// The error of the reduction, as a share of a typical edge.
const ERROR_EDGES: f32 = 0.2;
/// A later step may spend no more of its own error on the reduction.
const MAX_ERROR_SHARE: f32 = 0.5;
const SAMPLED_EDGES: usize = 1024;

/// It has the triangles of a part that are not thin. The thin ones would vanish, although together they show.
pub(super) struct ReducedBulk {
    pub(super) mesh: Lod,
    /// They are found in the bulk, before it is reduced.
    pub(super) locked: LockedVertices,
}

impl ReducedBulk {
    /// The error to reduce these triangles by. None if they are few, or it is too large for a step with this tolerance.
    pub(super) fn error_for(triangles: &[PartTriangle], tolerance: f32) -> Option<f32> {
        if triangles.len() < MIN_CHUNKED_TRIANGLES {
            return None;
        }
        let sampled = triangles.iter().step_by(triangles.len() / SAMPLED_EDGES);
        let middle_edge = |&PartTriangle { corners: [a, b, c], .. }: &PartTriangle| {
            median(&mut [a.distance(b), b.distance(c), c.distance(a)])
        };
        let error = ERROR_EDGES * median(&mut Vec::from_iter(sampled.map(middle_edge)));
        (error <= MAX_ERROR_SHARE * tolerance).then_some(error)
    }

    /// None if most of the part is thin, so that the bulk is not dense.
    pub(super) fn of(bulk: &Lod, error: f32) -> Option<Self> {
        let _span = tracing::info_span!("reduce dense mesh").entered();
        if bulk.triangles.len() < MIN_CHUNKED_TRIANGLES {
            return None;
        }
        let locked = LockedVertices::of(bulk);
        let mesh = collapse_within_chunks(bulk, &locked, error);
        Some(Self { mesh, locked })
    }

    /// The whole part, given its thin triangles.
    pub(super) fn with(&self, thin: &Lod) -> Lod {
        let mut whole = self.mesh.clone();
        whole.append(thin);
        whole
    }
}

fn median(lengths: &mut [f32]) -> f32 {
    *lengths.select_nth_unstable_by(lengths.len() / 2, f32::total_cmp).1
}
