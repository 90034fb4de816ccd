//! A solid part's bare triangles at no more detail than a voxel grid can use.

use glam::Vec3;
use serde::{Deserialize, Serialize};
use wpd_base::Weigh;
use wpd_scene::Library;

use super::half_edges::HalfEdge;
use super::{Lod, PartRef, area_vector, box_around, collapse_locked, thin_hull};
use crate::context::{Memo, MemoKey, Result, key};

const ERROR_PIXELS: f32 = 0.3;
/// Simplifying fewer would take longer than drawing them.
const MIN_SIMPLIFIED: usize = 64;

#[derive(Serialize, Deserialize)]
pub(crate) struct Hull {
    pub(crate) bulk: HullMesh,
    pub(crate) thin: HullMesh,
    /// They are fewer of the thin triangles, which are enough to give a skin its planes.
    pub(crate) thin_planes: HullMesh,
    /// The ends of each edge of the bulk that has a face on one side only, and that face's normal.
    pub(crate) rims: Vec<[Vec3; 3]>,
    /// It is the box of both meshes, which a collapse may have moved out of the part's own.
    pub(crate) bounds: (Vec3, Vec3),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct HullMesh {
    pub(crate) lod: Lod,
    /// Each run of triangles has its box, so that a brick passes over most of a large mesh. A small mesh has none.
    pub(crate) run_boxes: Vec<(Vec3, Vec3)>,
}

impl HullMesh {
    pub(crate) const RUN: usize = 64;
    const MIN_RUNS: usize = 8;

    fn of(lod: Lod) -> Self {
        let runs = lod.triangles.chunks(Self::RUN).take_while(|_| lod.triangles.len() >= Self::MIN_RUNS * Self::RUN);
        let run_box = |run: &[[u32; 3]]| box_around(run.as_flattened().iter().map(|&it| lod.positions[it as usize]));
        Self { run_boxes: runs.map(run_box).collect(), lod }
    }
}

impl Weigh for Hull {
    fn weight(&self) -> usize {
        self.bulk.lod.weight() + self.thin.lod.weight() + self.thin_planes.lod.weight() + self.rims.len() * 36
    }
}

impl Memo for Hull {}

impl Hull {
    /// Few parents share a child's mesh, and its hull is only welded.
    pub(crate) fn key(part: &PartRef) -> MemoKey {
        let digest = key("hull", &part.shape_key);
        if part.is_baked() { MemoKey::of_cell(digest).in_memory_only() } else { digest.into() }
    }

    pub(crate) fn of(source: &PartRef, library: &Library) -> Result<Self> {
        let _span = tracing::info_span!("hull").entered();
        let part = source.load(library)?;
        let tolerance = ERROR_PIXELS * part.pixel;
        let reduced = if source.is_baked() { None } else { part.reduced_bulk(tolerance) };
        let mut bulk = reduced.map_or_else(|| part.bulk(), |reduced| reduced.mesh.clone());
        if bulk.triangles.len() >= MIN_SIMPLIFIED && !source.is_baked() {
            bulk = collapse_locked(&bulk, &vec![false; bulk.positions.len()], bulk.error_left(tolerance));
        }
        let rim = |edge: &HalfEdge| {
            let [from, to] = edge.ends(&bulk);
            [from, to, area_vector(bulk.corners(edge.triangle as usize)).normalize_or_zero()]
        };
        let rims =
            HalfEdge::map_edges(&bulk, |edges| Vec::from_iter(edges.filter(|it| it.len() == 1).map(|it| rim(&it[0]))));
        let thin = thin_hull::covering(&part.thin(), part.pixel);
        let thin_planes = HullMesh::of(thin_hull::planes(&thin, part.pixel));
        let bounds = box_around(bulk.positions.iter().chain(&thin.positions).copied());
        Ok(Self { rims: rims.concat(), bulk: HullMesh::of(bulk), thin: HullMesh::of(thin), thin_planes, bounds })
    }
}
