//! Makes candidate LODs in every way that suits a piece, and keeps those that measure best for their triangles.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use wpd_base::{CompactSort, Digest, Weigh, parallel};

use super::collapse::{LockedVertices, collapse};
use super::seams::MAX_SEAMED_ERROR_SHARE;
use super::viewer::Viewer;
use super::{Fill, Lod, LodKind, Part, PartRef, Seams, SizeStep, cards, voxels};
use crate::context::{BakeContext, Memo, Result, key};

/// Each LOD has this share of the triangles of the one before.
const LOD_RATIO: f32 = 0.7;
/// A large LOD is slow to measure and to paint. So under a cap those lie farther apart, and more cells choose the same one.
const LARGE_LOD_RATIO: f32 = 0.6;
const MIN_LARGE_LOD_TRIANGLES: usize = 100;
/// A collapse within the tolerance that keeps less of the area than this has deleted parts, and not only detail.
const MIN_KEPT_AREA: f32 = 0.6;
/// An LOD that gets more than this share of such a model wrong is never within the tolerance.
const MAX_LOST_SHARE: f32 = 0.25;
const PIXELS_A_VOXEL: f32 = 1.5;
/// A mesh is at most so many across. A finer skin wins only at triangle counts that collapsing serves as well.
const MAX_AUTOMATIC_VOXELS: f32 = 64.0;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub(crate) enum Method {
    /// One LOD: the source's own triangles.
    Exact,
    Collapse,
    /// It collapses the mesh, and also a skin of voxels around it.
    Voxels,
    /// It does as `Voxels` does, for a model of many small parts, even if that has open borders to keep.
    Heap,
}

/// Lengths are in the model's own units.
pub(crate) struct Piece {
    pub(crate) part: Arc<PartRef>,
    pub(crate) method: Method,
    /// It is seldom seen from below.
    pub(crate) upright: bool,
    /// Whether triangles that show from no side may be dropped.
    pub(crate) culls_hidden: bool,
    /// Without a cap, a copy draws the first LOD within its error, and wide steps between LODs would add to its triangles.
    pub(crate) is_capped: bool,
    /// The error of the finest LOD.
    pub(crate) tolerance: f32,
    pub(crate) voxel: Option<SizeStep>,
    pub(crate) seams: Option<Seams>,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct LodChain {
    /// They are sorted by falling triangle count and rising visual error. Unless it is exact, the last one is empty.
    pub(crate) lods: Vec<Lod>,
    pub(crate) warnings: Vec<String>,
}

impl Weigh for LodChain {
    fn weight(&self) -> usize {
        self.lods.iter().map(Weigh::weight).sum()
    }
}

impl Memo for LodChain {}

impl LodChain {
    /// Adds the LOD, unless it saves no triangles against the last.
    pub(crate) fn offer(&mut self, lod: Lod) {
        if self.lods.last().is_none_or(|last| lod.triangles.len() < last.triangles.len()) {
            self.lods.push(lod);
        }
    }

    pub(crate) fn coarsest_within(&self, tolerance: f32) -> usize {
        self.lods.iter().rposition(|lod| lod.error <= tolerance).unwrap_or(0)
    }
}

impl Piece {
    pub(crate) fn key(&self) -> Digest {
        let detail = (self.method != Method::Exact).then_some((
            self.upright,
            self.culls_hidden,
            self.is_capped,
            self.tolerance,
            self.voxel,
        ));
        let own = key("LOD chain", &(self.part.shape_key, self.method, detail));
        self.seams.as_ref().map_or(own, |seams| Digest::of(&(own, seams.key)))
    }

    pub(crate) fn lod_chain(&self, context: &BakeContext) -> Result<LodChain> {
        let _span = tracing::info_span!("LOD chain").entered();
        let part = self.part.load(context.library)?;
        if let Some(seams) = &self.seams {
            return Ok(LodChain { lods: self.lods_within_seams(&part, seams), ..LodChain::default() });
        }
        let mut warnings = Vec::new();
        if self.method == Method::Exact || part.triangles.is_empty() {
            let source = Lod { kind: LodKind::Exact, ..part.welded(|_| true) };
            return Ok(LodChain { lods: vec![source], warnings });
        }
        let reduced = part.reduced_bulk(self.tolerance);
        let source = reduced.map_or_else(|| part.welded(|_| true).compacted(), |it| it.with(&part.thin()));
        let nothing = Lod { error: part.size(), ..Lod::default() };
        if source.is_empty() {
            return Ok(LodChain { lods: vec![nothing], warnings });
        }
        if part.size() <= 2.0 * self.tolerance {
            return Ok(LodChain { lods: vec![source, nothing], warnings });
        }
        let mut locked = LockedVertices::of(&source);
        if let Some(reduced) = reduced {
            locked.extend(&reduced.locked);
        }
        let finest = collapse(&source, &locked, 0, source.error_left(self.tolerance));
        // Leaves or tiles that are each below the tolerance vanish one by one, although together they show.
        let is_eroded = finest.area() < MIN_KEPT_AREA * source.area();
        let is_lean = !is_eroded && reduced.is_none() && 2 * finest.triangles.len() > source.triangles.len();
        let within_octave =
            if is_lean { self.within_octave(&source, &locked, finest.triangles.len()) } else { Vec::new() };
        let finest = if is_eroded { source } else { finest };
        context.check()?;

        let pixel = self.part.pixel.length();
        let is_solid = part.fill == Fill::Solid;
        // Leaves hide each other less than their triangles do, so none may be dropped as unseen.
        let keeps_unseen = !(is_solid && self.culls_hidden);
        let (viewer, finest_as_seen) = Viewer::new(&finest, pixel, self.upright, keeps_unseen);
        let mut meshes = if is_eroded && !is_solid { vec![finest] } else { descend(finest, &locked, self.is_capped) };
        let wants_skin = self.method == Method::Heap || (self.method == Method::Voxels && locked.is_empty());
        if is_solid && (is_eroded || wants_skin) {
            meshes.extend(self.skins(&meshes[0], &mut warnings));
        }
        meshes.extend(within_octave);
        context.check()?;

        let opacity = part.opacity().sqrt();
        let seen_area = viewer.seen_area() * opacity;
        let assess = |mesh: Lod| {
            let seen = viewer.assess(mesh);
            let is_gappy = is_eroded && seen.visual_error > MAX_LOST_SHARE * viewer.seen_area();
            let error = if is_gappy { seen.error.max(2.0 * pixel) } else { seen.error };
            let visual_error = seen.visual_error * if is_solid { 1.0 } else { 2.0 * opacity };
            Lod { visual_error, error, ..seen }
        };
        let mut lods = vec![finest_as_seen];
        lods.extend(parallel::map(meshes.drain(1..), 1, assess));
        if !is_solid {
            lods.extend(cards::lods(&part, lods[0].triangles.len(), seen_area, pixel, self.upright));
        }
        lods.retain(|lod| !lod.is_empty());
        lods.push(Lod { visual_error: seen_area, ..nothing });
        Ok(LodChain { lods: best_of(lods), warnings })
    }

    /// Each of these LODs but the last, empty one has all of the seams and every triangle, seen or not.
    fn lods_within_seams(&self, part: &Part, seams: &Seams) -> Vec<Lod> {
        // Only equal vertices are welded, since those of the seams must keep their bits.
        let mut source = Lod::welded(part.triangles.iter().map(|it| (it.corners, it.two_sided)), 1e-9);
        let is_locked = seams.straighten(&mut source.positions);
        let locked = LockedVertices::of_seams(&source, &is_locked);
        let mut meshes = vec![collapse(&source.compacted(), &locked, 0, self.tolerance)];
        if meshes[0].is_empty() {
            return meshes;
        }
        let max_error = MAX_SEAMED_ERROR_SHARE * part.size();
        loop {
            let from = &meshes[meshes.len() - 1];
            let count = from.triangles.len();
            let coarser = collapse(from, &locked, (count as f32 * LOD_RATIO) as usize, max_error);
            if coarser.is_empty() || coarser.triangles.len() >= count {
                break;
            }
            meshes.push(coarser);
        }
        let (viewer, finest) = Viewer::new(&meshes[0], self.part.pixel.length(), self.upright, true);
        let coarser = meshes.drain(1..).map(|mesh| viewer.assess(mesh));
        let mut lods = best_of(std::iter::once(finest).chain(coarser).collect());
        lods.push(Lod { error: part.size(), visual_error: viewer.seen_area(), ..Lod::default() });
        lods
    }

    /// Copies of a piece may allow up to twice its tolerance. For a lean mesh that is less than one ordinary LOD, so
    /// these LODs let it stop nearer to what was asked for. `most` is the triangles of the finest LOD.
    fn within_octave(&self, source: &Lod, locked: &LockedVertices, most: usize) -> Vec<Lod> {
        let mut lods: Vec<Lod> = Vec::new();
        for factor in [1.3, 1.65] {
            let lod = collapse(source, locked, 0, factor * self.tolerance);
            let last = lods.last().map_or(most, |last| last.triangles.len());
            if lod.triangles.len() < last * 19 / 20 && lod.area() >= MIN_KEPT_AREA * source.area() {
                lods.push(lod);
            }
        }
        lods
    }

    /// Ever coarser meshes, from a skin of voxels around this one.
    fn skins(&self, mesh: &Lod, warnings: &mut Vec<String>) -> Vec<Lod> {
        let voxel = self.voxel.map_or(self.part.pixel.length() * PIXELS_A_VOXEL, SizeStep::length);
        let resolution = voxels::longest_side(mesh) / voxel;
        if self.voxel.is_some() && resolution > voxels::RESOLUTIONS.1 {
            warnings.push(format!("voxel_size is clamped: a mesh is at most {} voxels across", voxels::RESOLUTIONS.1));
        }
        let resolution = if self.voxel.is_some() { resolution } else { resolution.min(MAX_AUTOMATIC_VOXELS) };
        let skin = voxels::remesh(mesh, resolution);
        if skin.is_empty() {
            return Vec::new();
        }
        descend(
            collapse(&skin, &LockedVertices::default(), mesh.triangles.len(), f32::MAX),
            &LockedVertices::default(),
            self.is_capped,
        )
    }
}

/// `finest`, then ever coarser meshes. Locked borders are let go only when nothing else can.
fn descend(finest: Lod, locked: &LockedVertices, is_capped: bool) -> Vec<Lod> {
    let mut meshes = vec![finest];
    let unlocked = LockedVertices::default();
    let mut locked = locked;
    let mut target = meshes[0].triangles.len();
    while target > 2 {
        let ratio = if is_capped && target >= MIN_LARGE_LOD_TRIANGLES { LARGE_LOD_RATIO } else { LOD_RATIO };
        target = (target as f32 * ratio) as usize;
        // Planes that are taken afresh from each LOD measure better than the source's (Lindstrom and Turk 1998).
        let coarser = collapse(&meshes[meshes.len() - 1], locked, target, f32::MAX);
        let count = coarser.triangles.len();
        if 0 < count && count < meshes[meshes.len() - 1].triangles.len() {
            target = target.min(count);
            meshes.push(coarser);
        } else {
            locked = &unlocked;
        }
    }
    meshes
}

/// Drops each LOD that a smaller one matches. The first stays, since only it is sure to be within the tolerance.
fn best_of(mut lods: Vec<Lod>) -> Vec<Lod> {
    let finest = lods.remove(0);
    lods.retain(|lod| lod.triangles.len() < finest.triangles.len());
    lods.compact_sort_by(|a, b| {
        a.triangles.len().cmp(&b.triangles.len()).then(a.visual_error.total_cmp(&b.visual_error))
    });
    let mut least_visual_error = f32::INFINITY;
    lods.retain(|lod| {
        let is_better = lod.visual_error < least_visual_error;
        least_visual_error = least_visual_error.min(lod.visual_error);
        is_better
    });
    lods.push(finest);
    lods.reverse();
    lods
}
