//! Makes candidate rungs in every way that suits a piece, and keeps those that measure best for their triangles.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use wpd_base::{Digest, Weigh};
use wpd_scene::Model;

use super::collapse::{Pins, collapse};
use super::viewer::Viewer;
use super::{Fill, Part, Rung, Step, cards, voxels};
use crate::workshop::{Memo, Result, Workshop, key};

/// Of a rung's triangles to those of the one before.
const RUNG_RATIO: f32 = 0.7;
const PIXELS_A_VOXEL: f32 = 1.5;
/// Across a mesh. A finer skin wins only at triangle counts that collapsing serves as well.
const MAX_AUTOMATIC_VOXELS: f32 = 64.0;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub(crate) enum Method {
    /// One rung: the source's own triangles.
    Exact,
    Collapse,
    /// As `Collapse`, and also from a skin of voxels.
    Voxels,
}

/// Lengths are in the model's own units.
pub(crate) struct Piece {
    pub(crate) model: Arc<Model>,
    pub(crate) fill: Fill,
    pub(crate) method: Method,
    /// Seldom seen from below.
    pub(crate) upright: bool,
    pub(crate) pixel: Step,
    /// The error of the finest rung.
    pub(crate) tolerance: f32,
    pub(crate) voxel: Option<Step>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Ladder {
    /// By falling triangle count and rising harm. Unless it is exact, the last one is empty.
    pub(crate) rungs: Vec<Rung>,
    pub(crate) warnings: Vec<String>,
}

impl Weigh for Ladder {
    fn weight(&self) -> usize {
        self.rungs.iter().map(|rung| (rung.positions.len() + rung.triangles.len()) * 16).sum()
    }
}

impl Memo for Ladder {}

impl Ladder {
    pub(crate) fn coarsest_within(&self, tolerance: f32) -> usize {
        self.rungs.iter().rposition(|rung| rung.error <= tolerance).unwrap_or(0)
    }
}

impl Piece {
    pub(crate) fn key(&self) -> Digest {
        let detail = (self.method != Method::Exact).then_some((self.upright, self.pixel, self.tolerance, self.voxel));
        key("ladder", &(Part::key(&self.model, self.fill), self.method, detail))
    }

    pub(crate) fn ladder(&self, workshop: &Workshop) -> Result<Ladder> {
        let _span = tracing::info_span!("ladder").entered();
        let part = Part::of(&self.model, self.fill, workshop.library)?;
        let source = Rung::of_part(&part);
        let mut warnings = Vec::new();
        if self.method == Method::Exact || source.is_empty() {
            return Ok(Ladder { rungs: vec![source], warnings });
        }
        let source = source.compacted(&source.positions, source.triangles.iter().copied());
        let nothing = Rung { error: part.size(), ..Rung::default() };
        if source.is_empty() {
            return Ok(Ladder { rungs: vec![nothing], warnings });
        }
        let pins = Pins::of(&source);
        let finest = Some(collapse(&source, &pins, 0, self.tolerance)).filter(|finest| !finest.is_empty());
        let Some(finest) = finest else { return Ok(Ladder { rungs: vec![source, nothing], warnings }) };
        workshop.check()?;

        let pixel = self.pixel.length();
        let viewer = Viewer::new(&finest, pixel, self.upright);
        let mut meshes = descend(finest, &pins);
        let side = voxels::longest_side(&meshes[0]);
        if self.fill == Fill::Solid && self.method == Method::Voxels && pins.is_empty() {
            let resolution = side / self.voxel.map_or(pixel * PIXELS_A_VOXEL, Step::length);
            if self.voxel.is_some() && resolution > voxels::RESOLUTIONS.1 {
                warnings
                    .push(format!("voxel_size is clamped: a mesh is at most {} voxels across", voxels::RESOLUTIONS.1));
            }
            let resolution = if self.voxel.is_some() { resolution } else { resolution.min(MAX_AUTOMATIC_VOXELS) };
            let skin = voxels::remesh(&meshes[0], resolution);
            if !skin.is_empty() {
                let skin = collapse(&skin, &pins, meshes[0].triangles.len(), f32::MAX);
                meshes.extend(descend(skin, &pins));
            }
        }
        workshop.check()?;

        let mut rungs: Vec<Rung> = meshes.iter().map(|mesh| viewer.assess(mesh)).collect();
        let mut seen_area = viewer.seen_area();
        if self.fill == Fill::CutOut {
            // Leaves hide each other less than their triangles do, so none may be dropped as unseen.
            let opacity = part.opacity.sqrt();
            seen_area *= opacity;
            rungs = meshes
                .into_iter()
                .zip(rungs)
                .map(|(mesh, seen)| Rung { harm: seen.harm * opacity * 2.0, ..mesh })
                .collect();
            rungs.extend(cards::rungs(&part, rungs[0].triangles.len(), seen_area, pixel));
        }
        rungs.retain(|rung| !rung.is_empty());
        rungs.push(Rung { harm: seen_area, ..nothing });
        Ok(Ladder { rungs: best_of(rungs), warnings })
    }
}

/// `finest`, then ever coarser meshes. Pinned borders are let go only when nothing else can.
fn descend(finest: Rung, pins: &Pins) -> Vec<Rung> {
    let (mut meshes, unpinned) = (vec![finest], Pins::default());
    let mut pins = pins;
    let mut target = meshes[0].triangles.len();
    while target > 2 {
        target = (target as f32 * RUNG_RATIO) as usize;
        // Not from the previous rung, since each pass forgets the error of those before it.
        let from = &meshes[meshes.len().saturating_sub(3)];
        let coarser = collapse(from, pins, target, f32::MAX);
        let count = coarser.triangles.len();
        if 0 < count && count < meshes[meshes.len() - 1].triangles.len() {
            target = target.min(count);
            meshes.push(coarser);
        } else {
            pins = &unpinned;
        }
    }
    meshes
}

/// Drops each rung that a smaller one matches. The first stays, since only it is sure to be within the tolerance.
fn best_of(mut rungs: Vec<Rung>) -> Vec<Rung> {
    let finest = rungs.remove(0);
    rungs.retain(|rung| rung.triangles.len() < finest.triangles.len());
    rungs.sort_by(|a, b| a.triangles.len().cmp(&b.triangles.len()).then(a.harm.total_cmp(&b.harm)));
    let mut least_harm = f32::INFINITY;
    rungs.retain(|rung| rung.harm < least_harm && std::mem::replace(&mut least_harm, rung.harm) > rung.harm);
    rungs.push(finest);
    rungs.reverse();
    rungs
}
