//! Builds a hierarchy of clusters over a baked proxy, which shares its atlas (Karis and others 2021).
//!
//! Each island of the mesh is simplified by itself, as a memo that holds wherever the island stands and wherever its
//! patches lie in the atlas. So copies share that work, and a save does it only for the islands that it changed.

mod cards;
mod charts;
mod clusters;
mod distance;
mod islands;
mod levels;
mod packing;
mod round;
mod solids;

use std::sync::Arc;

use glam::{DAffine3, Vec3};
use wpd_scene::{AlphaMode, Detail, Geometry, Primitive};

use crate::ClusterCounts;
use crate::context::{BakeContext, MemoKey, Result};
use crate::shape::BakedMesh;
use islands::Island;
use levels::Schedule;
use wpd_base::parallel;

const MAX_CLUSTER_TRIANGLES: usize = 128;
const CLUSTERS_A_GROUP: usize = 12;
const MAX_GROUP_TRIANGLES: usize = CLUSTERS_A_GROUP * MAX_CLUSTER_TRIANGLES;
/// The first round's error, from where the HLOD takes over. A proxy was reduced for that very distance, so less would find little.
const FIRST_ERROR_PIXELS: f32 = 4.0;
/// A group that keeps more of its triangles is not worth storing, and its clusters wait for a later round.
const MAX_KEPT_SHARE: f32 = 0.8;

type Triangle = [u32; 3];

/// A copy of one side of a baked mesh, as a draw holds it.
pub(crate) struct DrawnCopy<'a> {
    pub(crate) mesh: &'a BakedMesh,
    pub(crate) side: usize,
    /// It goes by the side's triangles, and is empty if all show.
    pub(crate) is_shown: Vec<bool>,
    /// It has those that show, with the UVs of the patch.
    pub(crate) geometry: Arc<Geometry>,
    pub(crate) transform: DAffine3,
    pub(crate) draw: usize,
    /// It is a number among the draw's vertices.
    pub(crate) first_vertex: usize,
}

fn may_have_cards(draw: &Primitive) -> bool {
    draw.material.two_sided || draw.material.alpha != AlphaMode::Opaque
}

/// Reorders each draw's triangles, and adds the vertices of its coarser clusters. `pixel` is in metres.
///
/// Vertices on a seam to another HLOD never move, and nor do those that two draws share.
pub(crate) fn build(
    draws: &mut [Primitive],
    copies: &[DrawnCopy],
    seams: &[Vec3],
    pixel: f32,
    context: &BakeContext,
) -> Result<(Vec<Detail>, ClusterCounts)> {
    let _span = tracing::info_span!("cluster hierarchy").entered();
    let (islands, pinned) = islands::find(draws, copies, seams);
    let schedules: Vec<Schedule> = (0..draws.len())
        .map(|draw| {
            let corners = islands.iter().filter(|island| island.draw() == draw).flat_map(|island| island.bounds);
            Schedule::for_mesh(FIRST_ERROR_PIXELS * pixel, corners)
        })
        .collect();
    // Most are made in about the time that a file of their own would take.
    let key = |island: &Island| MemoKey::from(island.key(schedules[island.draw()])).in_memory_only();
    let simplify = |island: &Island| Ok(island.simplify(schedules[island.draw()]));
    let levels = context.memos_by_size(&islands, Island::triangles, key, simplify)?;

    let pack = |(number, draw): (usize, &mut Primitive)| {
        let own = islands.iter().zip(&levels).filter(|(island, _)| island.draw() == number);
        packing::pack(draw, own.map(|(island, levels)| (island, &**levels)), &pinned, schedules[number])
    };
    let (details, counts): (Vec<Detail>, Vec<ClusterCounts>) =
        context.on_pool(|| parallel::map(draws.iter_mut().enumerate(), 1, pack)).into_iter().unzip();
    let whole = ClusterCounts {
        clusters: counts.iter().map(|it| it.clusters).sum(),
        coarse_triangles: counts.iter().map(|it| it.coarse_triangles).sum(),
        coarse_vertices: counts.iter().map(|it| it.coarse_vertices).sum(),
    };
    Ok((details, whole))
}
