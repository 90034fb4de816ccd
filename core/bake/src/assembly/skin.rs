//! Simplifies the bricks' surfaces into LOD chains, with no crack between neighbours whichever LODs they take.
//!
//! Each brick is first reduced with its border locked. The result is [cut again](super::blocks) along a shifted grid, whose
//! borders pass through what is coarse already, and each of those blocks gets an LOD chain that keeps its border.

use std::sync::Arc;

use glam::Vec3;
use rustc_hash::FxHashMap;
use wpd_base::Digest;

use super::contour;
use super::neighbourhood::Neighbourhood;
use super::occupancy::Solid;
use crate::context::{BakeContext, MemoKey, Result, key};
use crate::shape::{LockedVertices, Lod, LodChain, bits, collapse, collapse_locked};

/// Each LOD has so many times the error of the one before.
const ERROR_RATIO: f32 = 1.5;
/// The share of a surface's area that looks wrong for each pixel of error, on the scale of the pieces' measured visual error.
const VISUAL_ERROR_PER_PIXEL: f32 = 0.012;

/// Lengths are in metres.
#[derive(Clone, Copy, serde::Serialize)]
pub(super) struct Tolerances {
    pub(super) voxel: f32,
    pub(super) pixel: f32,
    pub(super) error: f32,
}

/// A stretch of the skin that is simplified on its own.
pub(super) struct Sheet {
    pub(super) mesh: Lod,
    /// It says of each vertex whether another sheet has it too.
    pub(super) is_locked: Vec<bool>,
}

/// A sheet's LOD chain, with the key of that memo.
pub(super) struct SheetChain {
    pub(super) key: Digest,
    pub(super) chain: Arc<LodChain>,
}

/// The result is in metres from the grid's corner.
pub(super) fn reduced_surface(voxels: &Neighbourhood, solids: &[&Solid], tolerances: Tolerances) -> Lod {
    let (mut mesh, is_locked) = contour::surface(voxels, solids);
    mesh.positions.iter_mut().for_each(|position| *position *= tolerances.voxel);
    // Less would only keep the noise of the contouring.
    let error = tolerances.error.max(0.02 * tolerances.voxel);
    let reduce = |sheet: Sheet| collapse_locked(&sheet.mesh, &sheet.is_locked, error);
    weld(&Vec::from_iter(Sheet { mesh, is_locked }.split(0).into_iter().map(reduce)))
}

/// Joins the vertices that have the same bits.
pub(super) fn weld<'a>(meshes: impl IntoIterator<Item = &'a Lod>) -> Lod {
    weld_with(meshes, &mut FxHashMap::default())
}

/// It does as [`weld`] does, and leaves the number of each position's bits in `numbers`, which starts empty.
pub(super) fn weld_with<'a>(meshes: impl IntoIterator<Item = &'a Lod>, numbers: &mut FxHashMap<[u32; 3], u32>) -> Lod {
    let meshes: Vec<&Lod> = meshes.into_iter().collect();
    let vertices = meshes.iter().map(|mesh| mesh.positions.len()).sum();
    let triangles = Vec::with_capacity(meshes.iter().map(|mesh| mesh.triangles.len()).sum());
    let mut whole = Lod { positions: Vec::with_capacity(vertices), triangles, ..Lod::default() };
    numbers.reserve(vertices);
    for mesh in meshes {
        let number = |&at: &Vec3| *numbers.entry(bits(at)).or_insert_with(|| whole.add_vertex(at, false));
        let own: Vec<u32> = mesh.positions.iter().map(number).collect();
        whole.triangles.extend(mesh.triangles.iter().map(|corners| corners.map(|corner| own[corner as usize])));
    }
    whole
}

impl Sheet {
    /// Gives its connected sheets. Those of fewer than `min_triangles` stay together.
    ///
    /// Sheets are kept apart, so that a room that comes into view changes nothing of the facade in front of it.
    pub(super) fn split(&self, min_triangles: usize) -> Vec<Self> {
        let mut by_component: Vec<(u32, u32)> = self.mesh.components().into_iter().zip(0..).collect();
        by_component.sort_by_key(|&(component, _)| component);
        let components = by_component.chunk_by(|a, b| a.0 == b.0).map(|own| own.iter().map(|it| it.1).collect());
        let (mut large, small): (Vec<Vec<u32>>, Vec<_>) =
            components.partition(|it: &Vec<u32>| it.len() >= min_triangles);
        large.extend((!small.is_empty()).then(|| small.concat()));
        let extract = |triangles: &Vec<u32>| {
            let (mesh, origins) = self.mesh.extract(triangles);
            Self { mesh, is_locked: origins.into_iter().map(|origin| self.is_locked[origin as usize]).collect() }
        };
        large.iter().map(extract).collect()
    }

    pub(super) fn chain_key(&self, tolerances: Tolerances, most: f32) -> Digest {
        let locks = Digest::quick(bytemuck::cast_slice(&self.is_locked));
        key("skin LOD chain", &(self.mesh.digest(), locks, tolerances, most))
    }

    /// `most` is the error of the last LOD.
    pub(super) fn lod_chain(&self, tolerances: Tolerances, most: f32) -> LodChain {
        let _span = tracing::info_span!("skin LOD chain").entered();
        let Self { mesh, is_locked } = self;
        let area = mesh.area();
        let locked = LockedVertices::of_seams(mesh, is_locked);
        let mut chain = LodChain::default();
        let mut error = tolerances.error.max(0.03 * tolerances.voxel);
        loop {
            let lod = collapse(chain.lods.last().unwrap_or(mesh), &locked, 0, error);
            // Its error is its worst place's, and that bounds the visual error far too loosely once it is a few pixels.
            let pixels = lod.error / tolerances.pixel;
            chain.offer(Lod { visual_error: area * VISUAL_ERROR_PER_PIXEL * pixels / (1.0 + pixels / 16.0), ..lod });
            if error >= most || chain.lods.last().is_some_and(|last| last.triangles.len() <= 2) {
                return chain;
            }
            error *= ERROR_RATIO;
        }
    }
}

/// A cap that is too harsh for the blocks' borders gets one LOD chain, which goes down to nothing.
pub(super) fn whole_lod_chain(mesh: Lod, tolerances: Tolerances, context: &BakeContext) -> Result<SheetChain> {
    let (min, max) = mesh.bounds();
    let whole = Sheet { is_locked: vec![false; mesh.positions.len()], mesh };
    let key = whole.chain_key(tolerances, f32::MAX);
    let chain = context.memo(MemoKey::of_cell(key), || {
        let mut chain = whole.lod_chain(tolerances, min.distance(max));
        chain.lods.retain(|lod| !lod.is_empty());
        chain.lods.push(Lod { error: min.distance(max), visual_error: 0.25 * whole.mesh.area(), ..Lod::default() });
        Ok(chain)
    })?;
    Ok(SheetChain { key, chain })
}
