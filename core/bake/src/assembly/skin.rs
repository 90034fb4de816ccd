//! Simplifies the bricks' surfaces into LOD chains, with no crack between neighbours whichever LODs they take.
//!
//! Each brick is first reduced with its border locked. The result is cut again along a shifted grid, whose borders
//! pass through what is coarse already, and each of those blocks gets an LOD chain that keeps its border.

use std::sync::Arc;

use glam::{IVec3, Vec3};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use wpd_base::Digest;

use super::contour;
use super::neighbourhood::Neighbourhood;
use super::occupancy::Solid;
use crate::context::{BakeContext, Result, key};
use crate::shape::{LockedVertices, Lod, LodChain, bits, collapse, collapse_locked};

/// The side of a block, and where the blocks start, in voxels. No border of theirs is then one of a brick.
const BLOCK_VOXELS: f32 = 40.0;
const BLOCK_SHIFT: f32 = 4.0;
/// A smaller sheet is not worth an LOD chain and a patch of its own.
const MIN_SHEET_TRIANGLES: usize = 200;
/// A smaller sheet takes less to simplify than to store.
const MIN_STORED_TRIANGLES: usize = 800;
/// Each LOD has so many times the error of the one before.
const ERROR_RATIO: f32 = 1.5;
/// Beyond this the locked borders hold most of a block's triangles.
const MAX_BLOCK_ERROR_PIXELS: f32 = 4.0;
/// The share of a surface's area that looks wrong for each pixel of error, on the scale of the pieces' measured visual error.
const VISUAL_ERROR_PER_PIXEL: f32 = 0.012;
const UNUSED: u32 = u32::MAX;

/// Lengths are in metres.
#[derive(Clone, Copy, serde::Serialize)]
pub(super) struct Tolerances {
    pub(super) voxel: f32,
    pub(super) pixel: f32,
    pub(super) error: f32,
}

/// The result is in metres from the grid's corner.
pub(super) fn reduced_surface(voxels: &Neighbourhood, solids: &[&Solid], tolerances: Tolerances) -> Lod {
    let (mut mesh, is_shared) = contour::surface(voxels, solids);
    mesh.positions.iter_mut().for_each(|position| *position *= tolerances.voxel);
    // Less would only keep the noise of the contouring.
    let error = tolerances.error.max(0.02 * tolerances.voxel);
    let reduce = |(sheet, locks): (Lod, Vec<bool>)| collapse_locked(&sheet, &locks, error);
    weld(&sheets(&mesh, &is_shared, 0).into_iter().map(reduce).collect::<Vec<_>>())
}

/// Joins the vertices that have the same bits.
pub(super) fn weld<'a>(surfaces: impl IntoIterator<Item = &'a Lod>) -> Lod {
    let surfaces: Vec<&Lod> = surfaces.into_iter().collect();
    let vertices = surfaces.iter().map(|surface| surface.positions.len()).sum();
    let mut whole = Lod::default();
    let mut known = FxHashMap::with_capacity_and_hasher(vertices, Default::default());
    for surface in surfaces {
        let number = |&at: &Vec3| *known.entry(bits(at)).or_insert_with(|| whole.add_vertex(at, false));
        let numbers: Vec<u32> = surface.positions.iter().map(number).collect();
        whole.triangles.extend(surface.triangles.iter().map(|corners| corners.map(|corner| numbers[corner as usize])));
    }
    whole
}

/// For each block, the numbers of its triangles; and for each vertex, whether more than one block has it.
fn cut_into_blocks(whole: &Lod, voxel: f32) -> (Vec<Vec<u32>>, Vec<bool>) {
    let mut numbers: FxHashMap<IVec3, u32> = FxHashMap::default();
    let mut blocks: Vec<(IVec3, Vec<u32>)> = Vec::new();
    let mut first_user = vec![UNUSED; whole.positions.len()];
    let mut is_shared = vec![false; whole.positions.len()];
    let place_of = |triangle: usize| {
        let [a, b, c] = whole.corners(triangle);
        (((a + b + c) / (3.0 * voxel) + BLOCK_SHIFT) / BLOCK_VOXELS).as_ivec3()
    };
    let places: Vec<IVec3> = (0..whole.triangles.len()).into_par_iter().with_min_len(4096).map(place_of).collect();
    for ((triangle, corners), place) in (0..).zip(&whole.triangles).zip(places) {
        let block = *numbers.entry(place).or_insert(blocks.len() as u32);
        if block as usize == blocks.len() {
            blocks.push((place, Vec::new()));
        }
        blocks[block as usize].1.push(triangle);
        for &vertex in corners {
            let first = &mut first_user[vertex as usize];
            *first = if *first == UNUSED { block } else { *first };
            is_shared[vertex as usize] |= *first != block;
        }
    }
    blocks.sort_by_key(|(place, _)| place.to_array());
    (blocks.into_iter().map(|(_, triangles)| triangles).collect(), is_shared)
}

/// The mesh's connected sheets, each with its locks. Those of fewer than `min_triangles` stay together.
///
/// Sheets are kept apart, so that a room that comes into view changes nothing of the facade in front of it.
fn sheets(mesh: &Lod, is_shared: &[bool], min_triangles: usize) -> Vec<(Lod, Vec<bool>)> {
    let mut by_component: Vec<(u32, u32)> = mesh.components().into_iter().zip(0..).collect();
    by_component.sort_by_key(|&(component, _)| component);
    let components = by_component.chunk_by(|a, b| a.0 == b.0).map(|own| own.iter().map(|it| it.1).collect());
    let (mut large, small): (Vec<Vec<u32>>, Vec<_>) = components.partition(|it: &Vec<u32>| it.len() >= min_triangles);
    large.extend((!small.is_empty()).then(|| small.concat()));
    large.iter().map(|triangles| extract(mesh, triangles, is_shared)).collect()
}

/// Those of the triangles as a mesh of their own, and for each of its vertices whether it is shared.
fn extract(whole: &Lod, triangles: &[u32], is_shared: &[bool]) -> (Lod, Vec<bool>) {
    let (mesh, origins) = whole.extract(triangles.iter().copied());
    (mesh, origins.into_iter().map(|origin| is_shared[origin as usize]).collect())
}

pub(super) fn block_lod_chains(
    whole: &Lod,
    tolerances: Tolerances,
    context: &BakeContext,
) -> Result<Vec<Arc<LodChain>>> {
    let most = (MAX_BLOCK_ERROR_PIXELS * tolerances.pixel).max(tolerances.error);
    let (blocks, is_shared) = context.pool.install(|| cut_into_blocks(whole, tolerances.voxel));
    let blocks = context.map(&blocks, |triangles| {
        let (mesh, locks) = extract(whole, triangles, &is_shared);
        let keyed = |(sheet, locks): (Lod, Vec<bool>)| (lod_chain_key(&sheet, &locks, tolerances, most), sheet, locks);
        Ok(sheets(&mesh, &locks, MIN_SHEET_TRIANGLES).into_iter().map(keyed).collect::<Vec<_>>())
    })?;
    let blocks: Vec<_> = blocks.into_iter().flatten().collect();
    context.memos_by_size(
        &blocks,
        |(_, mesh, _)| mesh.triangles.len(),
        |(key, ..)| *key,
        |(_, mesh, locks)| Ok(lod_chain(mesh, locks, tolerances, most)),
    )
}

/// A cap that is too harsh for the blocks' borders gets one LOD chain, which goes down to nothing.
pub(super) fn whole_lod_chain(whole: &Lod, tolerances: Tolerances, context: &BakeContext) -> Result<Arc<LodChain>> {
    let locks = vec![false; whole.positions.len()];
    let (min, max) = whole.bounds();
    context.memo(lod_chain_key(whole, &locks, tolerances, f32::MAX), || {
        let mut lod_chain = lod_chain(whole, &locks, tolerances, min.distance(max));
        lod_chain.lods.retain(|lod| !lod.is_empty());
        lod_chain.lods.push(Lod { error: min.distance(max), visual_error: 0.25 * whole.area(), ..Lod::default() });
        Ok(lod_chain)
    })
}

fn lod_chain_key(mesh: &Lod, locks: &[bool], tolerances: Tolerances, most: f32) -> Digest {
    key("skin LOD chain", &(mesh.digest(), locks, tolerances, most))
}

/// `most` is the error of the last LOD.
fn lod_chain(mesh: &Lod, locks: &[bool], tolerances: Tolerances, most: f32) -> LodChain {
    let _span = tracing::info_span!("skin LOD chain").entered();
    let area = mesh.area();
    let locked = LockedVertices::of_seams(mesh, locks);
    let mut chain = LodChain { is_cheap: mesh.triangles.len() < MIN_STORED_TRIANGLES, ..LodChain::default() };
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
