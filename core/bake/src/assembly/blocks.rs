//! Cuts surfaces along a shifted grid, and gives each block's sheets an LOD chain that keeps the block's border.
//!
//! A surface is cut when it is made. A save puts together only those blocks in or beside which a fragment has changed.

use std::collections::BTreeMap;
use std::sync::Arc;

use glam::{Vec3, Vec3A};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use wpd_base::{Digest, Weigh};

use super::skin::{self, Sheet, SheetChain, Tolerances};
use crate::context::{BakeContext, Memo, MemoKey, Result, key};
use crate::shape::{Lod, LodChain, bits, boxes_overlap};

/// The side of a block, and where the blocks start, in voxels. No border of theirs is then one of a brick.
const BLOCK_VOXELS: f32 = 40.0;
const BLOCK_SHIFT: f32 = 4.0;
/// A smaller sheet is not worth an LOD chain and a patch of its own.
const MIN_SHEET_TRIANGLES: usize = 200;
/// Beyond this the locked borders hold most of a block's triangles.
const MAX_BLOCK_ERROR_PIXELS: f32 = 4.0;

/// That of a brick, or of a child's mesh, in metres from the grid's corner.
#[derive(Serialize, Deserialize)]
pub(super) struct Surface {
    fragments: Vec<Fragment>,
}

/// The triangles of a surface whose middles lie in one block.
#[derive(Serialize, Deserialize)]
struct Fragment {
    block: [i32; 3],
    mesh: Lod,
    bounds: [Vec3; 2],
    digest: Digest,
}

/// The fragments of one block, in the order of their surfaces.
struct BlockFragments<'a> {
    own: Vec<&'a Fragment>,
    bounds: [Vec3A; 2],
}

/// Each of a block's sheets has the key of its LOD chain here.
struct ChainKeys(Vec<Digest>);

enum BlockSheets {
    AsBefore(Vec<SheetChain>),
    /// Each has the key of its LOD chain.
    Changed(Vec<(Digest, Sheet)>),
}

impl Weigh for Surface {
    fn weight(&self) -> usize {
        self.fragments.iter().map(|fragment| size_of::<Fragment>() + fragment.mesh.weight()).sum()
    }
}

impl Memo for Surface {}

impl Weigh for ChainKeys {
    fn weight(&self) -> usize {
        size_of_val(&*self.0)
    }
}

impl Surface {
    pub(super) fn of(mesh: &Lod, voxel: f32) -> Self {
        let block_of = |triangle: u32| {
            let [a, b, c] = mesh.corners(triangle as usize);
            (((a + b + c) / (3.0 * voxel) + BLOCK_SHIFT) / BLOCK_VOXELS).as_ivec3().to_array()
        };
        let placed = Vec::from_iter((0..mesh.triangles.len() as u32).map(|triangle| (block_of(triangle), triangle)));
        let mut blocks: BTreeMap<[i32; 3], Vec<u32>> = BTreeMap::new();
        for run in placed.chunk_by(|one, other| one.0 == other.0) {
            blocks.entry(run[0].0).or_default().extend(run.iter().map(|(_, triangle)| triangle));
        }
        let fragment = |(block, triangles): (_, Vec<u32>)| {
            let (mesh, _) = mesh.extract(&triangles);
            Fragment { block, bounds: mesh.bounds().into(), digest: mesh.digest(), mesh }
        };
        Self { fragments: blocks.into_iter().map(fragment).collect() }
    }

    pub(super) fn meshes(&self) -> impl Iterator<Item = &Lod> {
        self.fragments.iter().map(|fragment| &fragment.mesh)
    }
}

impl Fragment {
    fn wide_bounds(&self) -> [Vec3A; 2] {
        self.bounds.map(Vec3A::from)
    }
}

impl<'a> BlockFragments<'a> {
    /// They are sorted by their places.
    fn all(surfaces: &'a [Arc<Surface>]) -> Vec<Self> {
        let mut blocks: BTreeMap<[i32; 3], Self> = BTreeMap::new();
        for fragment in surfaces.iter().flat_map(|surface| &surface.fragments) {
            let bounds @ [min, max] = fragment.wide_bounds();
            let block = blocks.entry(fragment.block).or_insert(Self { own: Vec::new(), bounds });
            block.own.push(fragment);
            block.bounds = [block.bounds[0].min(min), block.bounds[1].max(max)];
        }
        blocks.into_values().collect()
    }

    /// Those of the other blocks' fragments that may share a vertex with this block.
    fn neighbours(&self, blocks: &[Self]) -> Vec<&'a Fragment> {
        let is_near = |other: &&Self| !std::ptr::eq(*other, self) && boxes_overlap(other.bounds, self.bounds);
        let fragments = blocks.iter().filter(is_near).flat_map(|other| other.own.iter().copied());
        fragments.filter(|it| self.own.iter().any(|own| boxes_overlap(own.wide_bounds(), it.wide_bounds()))).collect()
    }

    /// A vertex is locked where one of the `neighbours` has it too.
    fn sheets(&self, neighbours: &[&Fragment]) -> Vec<Sheet> {
        let mut numbers = FxHashMap::default();
        let mesh = skin::weld_with(self.own.iter().map(|fragment| &fragment.mesh), &mut numbers);
        let mut is_locked = vec![false; mesh.positions.len()];
        let positions = neighbours.iter().flat_map(|fragment| &fragment.mesh.positions);
        for &position in positions.filter(|&&position| boxes_overlap([position.into(); 2], self.bounds)) {
            if let Some(&number) = numbers.get(&bits(position)) {
                is_locked[number as usize] = true;
            }
        }
        Sheet { mesh, is_locked }.split(MIN_SHEET_TRIANGLES)
    }
}

/// Gives an LOD chain for each sheet of each block.
pub(super) fn lod_chains(
    surfaces: &[Arc<Surface>],
    tolerances: Tolerances,
    context: &BakeContext,
) -> Result<Vec<SheetChain>> {
    let _span = tracing::info_span!("blocks").entered();
    let most = (MAX_BLOCK_ERROR_PIXELS * tolerances.pixel).max(tolerances.error);
    let blocks = BlockFragments::all(surfaces);
    let blocks = context.map(&blocks, |block| {
        let neighbours = block.neighbours(&blocks);
        let digests = [&block.own, &neighbours].map(|fragments| Vec::from_iter(fragments.iter().map(|it| it.digest)));
        let block_key = key("block", &(digests, tolerances));
        if let Some(chains) = recalled_chains(block_key, context) {
            return Ok(BlockSheets::AsBefore(chains));
        }
        let sheets = block.sheets(&neighbours).into_iter().map(|sheet| (sheet.chain_key(tolerances, most), sheet));
        let sheets = Vec::from_iter(sheets);
        context.remember(block_key, ChainKeys(sheets.iter().map(|(key, _)| *key).collect()));
        Ok(BlockSheets::Changed(sheets))
    })?;

    let changed = blocks.iter().flat_map(|block| match block {
        BlockSheets::AsBefore(_) => &[][..],
        BlockSheets::Changed(sheets) => sheets,
    });
    let made = context.memos_by_size(
        &Vec::from_iter(changed),
        |(_, sheet)| sheet.mesh.triangles.len(),
        |(key, _)| MemoKey::of_cell(*key),
        |(_, sheet)| Ok(sheet.lod_chain(tolerances, most)),
    )?;
    let mut made = made.into_iter();
    let mut chains = Vec::new();
    for block in blocks {
        match block {
            BlockSheets::AsBefore(own) => chains.extend(own),
            BlockSheets::Changed(sheets) => {
                chains.extend(sheets.iter().zip(&mut made).map(|(&(key, _), chain)| SheetChain { key, chain }));
            }
        }
    }
    Ok(chains)
}

fn recalled_chains(block_key: Digest, context: &BakeContext) -> Option<Vec<SheetChain>> {
    let keys = context.recall::<ChainKeys>(block_key)?;
    keys.0.iter().map(|&key| Some(SheetChain { key, chain: context.recall::<LodChain>(key)? })).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_vertex_is_locked_exactly_where_two_blocks_have_it_whichever_surfaces_they_take_it_from() {
        // Four surfaces make one square, and their borders lie near those of the blocks.
        let surface = |(left, top): (u16, u16)| {
            let mut mesh = Lod::default();
            for (x, z) in (left..left + 12).flat_map(|x| (top..top + 12).map(move |z| (x, z))) {
                let corners = [(x, z), (x, z + 1), (x + 1, z + 1), (x + 1, z)];
                let [a, b, c, d] =
                    corners.map(|(x, z)| mesh.add_vertex(Vec3::new(x.into(), 0.0, z.into()) * 3.0, false));
                mesh.triangles.extend([[a, b, c], [a, c, d]]);
            }
            Arc::new(Surface::of(&skin::weld([&mesh]), 1.0))
        };
        let surfaces = [(0, 1), (12, 1), (0, 13), (12, 13)].map(surface);
        let blocks = BlockFragments::all(&surfaces);
        let sheets = Vec::from_iter(blocks.iter().flat_map(|block| block.sheets(&block.neighbours(&blocks))));
        assert_eq!((sheets.len(), sheets.iter().map(|it| it.mesh.triangles.len()).sum()), (4, 2 * 24 * 24));
        for sheet in &sheets {
            let is_shared = |at: &Vec3| sheets.iter().filter(|other| other.mesh.positions.contains(at)).count() > 1;
            assert_eq!(sheet.is_locked, Vec::from_iter(sheet.mesh.positions.iter().map(is_shared)));
            assert!(sheet.is_locked.contains(&true));
        }
    }
}
