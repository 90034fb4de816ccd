//! Bakes the parts of a cell that belong together as a whole: one skin around the solids, and cards for the rest.
//!
//! Space is cut into bricks on a lattice that is fixed in the world. Each step of a brick is a memo whose key is the
//! content that reaches into it, so a save makes only the bricks around it again, just as a clean build would.

mod bits;
mod blocks;
mod cards;
mod contour;
mod crossings;
mod exposure;
mod faces;
mod grid;
mod ground;
mod neighbourhood;
mod occupancy;
mod seen_air;
mod seen_sheet;
mod skin;
mod small_triangles;
mod visibility;

use std::collections::BTreeMap;
use std::sync::Arc;

use glam::{DAffine3, Vec3, Vec3A};
use rustc_hash::FxHashMap;
use wpd_base::{Digest, parallel};
use wpd_scene::Geometry;

use crate::Reduction;
use crate::context::{BakeContext, MemoKey, Result, key};
use crate::distinct::distinct;
use crate::shape::{BoxTree, Fill, Hull, Lod, LodChain, PackedTriangles, PartRef, PlacedPart};
use crate::texture::Shelter;
use bits::BRICK;
use blocks::Surface;
use cards::SegmentGroup;
pub(crate) use grid::VoxelGrid;
use grid::Voxels;
use neighbourhood::Neighbourhood;
use seen_sheet::SeenSheet;
use skin::{SheetChain, Tolerances};
pub(crate) use visibility::{ShownTriangles, VisibilityMargin};

/// What lies so many voxels in front of the skin is baked onto it, and needs no card.
const SKIN_REACH: f32 = 1.1;
/// The blocks' coarsest LODs may take this share of the cap.
const MAX_BORDER_SHARE: f32 = 0.7;
/// The children's skins are simplified as they are if that meets the cap at this error, which keeps them sharper than
/// voxels would. Otherwise their gaps and small features must go, and they are voxelised again.
const MAX_INHERITED_ERROR_PIXELS: f32 = 1.5;
/// Stands in for the cap of a layer that has none, so that no level hands on more than this allows.
pub(crate) const NOMINAL_CAP: usize = 200_000;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Membership {
    /// It keeps its own mesh, and only hides other things.
    Piece,
    Joined,
    /// A child has joined it already.
    Inherited,
}

/// A copy of a part, local to the HLOD.
pub(crate) struct JoinedCopy {
    pub(crate) part: Arc<PartRef>,
    pub(crate) transform: DAffine3,
    pub(crate) membership: Membership,
    /// Whether it may be part of the ground.
    pub(crate) is_level: bool,
}

pub(crate) struct AssemblyInputs<'a> {
    pub(crate) grid: VoxelGrid,
    pub(crate) members: &'a [JoinedCopy],
    pub(crate) landscape: Option<&'a Geometry>,
    pub(crate) reduction: Reduction,
    /// It is in metres.
    pub(crate) pixel: f32,
    /// It is set when something new lies on a child's skin, or the layer asks for voxels of its own.
    pub(crate) voxelises_inherited: bool,
}

impl AssemblyInputs<'_> {
    fn tolerances(&self) -> Tolerances {
        Tolerances { voxel: self.grid.voxel, pixel: self.pixel, error: self.reduction.error_pixels * self.pixel }
    }
}

/// A part of the result that gets an LOD and a patch of its own. It lies in metres from the grid's corner.
pub(crate) struct Block {
    pub(crate) fill: Fill,
    pub(crate) lod_chain: Arc<LodChain>,
    /// It scales the LODs' visual error, since less is seen of a sheltered surface.
    pub(crate) exposure: f32,
    /// It is that of the finest LOD, times the exposure.
    pub(crate) exposed_area: f32,
    origin: BlockOrigin,
}

enum BlockOrigin {
    /// It shows whatever lies near it.
    Skin(Arc<SeenSheet>),
    /// They have the key of their LOD chain, and sources of their own.
    Cards(Digest, Vec<PlacedPart>),
}

/// What the patch of a block's LOD is baked from.
pub(crate) struct PatchInputs<'a> {
    pub(crate) lod_key: Digest,
    pub(crate) sources: Vec<PlacedPart>,
    pub(crate) shelter: &'a Shelter,
}

pub(crate) struct Assembly {
    pub(crate) grid: VoxelGrid,
    pub(crate) blocks: Vec<Block>,
    pub(crate) has_ground: bool,
    voxels: Voxels,
    joined: Vec<PlacedPart>,
    joined_boxes: BoxTree,
}

#[derive(Default)]
struct Skin {
    surfaces: Vec<Arc<Surface>>,
    lod_chains: Vec<SheetChain>,
}

/// None where the children's skins must be voxelised again.
fn inherited_skin(inputs: &AssemblyInputs, context: &BakeContext) -> Result<Option<Skin>> {
    let _span = tracing::info_span!("inherited skin").entered();
    if inputs.voxelises_inherited {
        return Ok(None);
    }
    let is_skin = |it: &&JoinedCopy| it.membership == Membership::Inherited && it.part.fill == Fill::Solid;
    let members: Vec<&JoinedCopy> = inputs.members.iter().filter(is_skin).collect();
    let tolerances = inputs.tolerances();
    let hulls = context.memos(&members, |it| Hull::key(&it.part), |it| Hull::of(&it.part, context.library))?;
    let transforms = members.iter().map(|member| inputs.grid.in_metres(&member.transform));
    let placed = Vec::from_iter(members.iter().zip(hulls).zip(transforms));
    let surfaces = context.memos(
        &placed,
        |((it, _), transform)| {
            MemoKey::of_cell(key("child surface", &(it.part.shape_key, transform, tolerances))).in_memory_only()
        },
        |((_, hull), transform)| {
            let positions = hull.bulk.lod.positions.iter().map(|&at| transform.transform_point3(at)).collect();
            Ok(Surface::of(&Lod { positions, ..hull.bulk.lod.clone() }, tolerances.voxel))
        },
    )?;
    let lod_chains = blocks::lod_chains(&surfaces, tolerances, context)?;
    let error = MAX_INHERITED_ERROR_PIXELS * inputs.pixel;
    let triangles_within =
        |SheetChain { chain, .. }: &SheetChain| chain.lods[chain.coarsest_within(error)].triangles.len();
    let triangles: usize = lod_chains.iter().map(triangles_within).sum();
    let room = MAX_BORDER_SHARE * inputs.reduction.max_triangles.unwrap_or(NOMINAL_CAP) as f32;
    Ok((triangles as f32 <= room).then_some(Skin { surfaces, lod_chains }))
}

impl Assembly {
    pub(crate) fn build(inputs: &AssemblyInputs, context: &BakeContext) -> Result<Self> {
        let _span = tracing::info_span!("assembly").entered();
        let AssemblyInputs { grid, members, pixel, .. } = *inputs;
        let inherited = inherited_skin(inputs, context)?;
        let voxels = Voxels::of(inputs, inherited.is_none(), context)?;
        let place = |member: &JoinedCopy| {
            let placed = PlacedPart { part: member.part.clone(), transform: grid.in_metres(&member.transform) };
            let (min, max) = placed.bounds();
            (placed, [min, max].map(Vec3A::from))
        };
        let (joined, boxes): (_, Vec<_>) =
            members.iter().filter(|member| member.membership != Membership::Piece).map(place).unzip();
        let has_ground = voxels.has_ground;
        let joined_boxes = BoxTree::new(&boxes);
        let mut assembly = Self { grid, blocks: Vec::new(), has_ground, voxels, joined, joined_boxes };
        assembly.blocks = assembly.skin(inherited.unwrap_or_default(), inputs, context)?;
        assembly.blocks.extend(assembly.cards(pixel, context)?);
        Ok(assembly)
    }

    /// Says which triangles may be seen, once `transform` has placed the mesh in the HLOD.
    pub(crate) fn shown(
        &self,
        mesh: &PackedTriangles,
        transform: &DAffine3,
        margin: VisibilityMargin,
    ) -> ShownTriangles {
        self.voxels.shown(mesh, &self.grid.in_voxels(transform), margin)
    }

    /// Whether all the points, once `transform` has placed them in the HLOD, lie under the ground.
    pub(crate) fn buries(&self, points: &[Vec3], transform: &DAffine3) -> bool {
        let to_voxels = self.grid.in_voxels(transform);
        self.voxels.visibility.as_ref().is_some_and(|it| it.ground.buries_all(points, &to_voxels))
    }

    /// Metres in front of the skin.
    pub(crate) fn reach(&self) -> f32 {
        SKIN_REACH * self.grid.voxel
    }

    /// It is for the block's LOD of this number.
    pub(crate) fn patch_inputs<'a>(&self, block: &'a Block, number: usize) -> PatchInputs<'a> {
        let sheet = match &block.origin {
            BlockOrigin::Skin(sheet) => sheet,
            BlockOrigin::Cards(chain, sources) => {
                let lod_key = Digest::of(&(chain, number));
                return PatchInputs { lod_key, sources: sources.clone(), shelter: Shelter::NONE };
            }
        };
        let lod = &block.lod_chain.lods[number];
        let chosen = sheet.chosen(number, lod, &self.voxels);
        let reach = self.reach().max(2.0 * lod.error);
        let (min, max) = chosen.bounds;
        let around = [min - reach, max + reach].map(Vec3A::from);
        let sources = self.joined_boxes.near(around).into_iter().map(|number| self.joined[number].clone()).collect();
        PatchInputs { lod_key: chosen.key, sources, shelter: &chosen.shelter }
    }

    fn skin(&self, inherited: Skin, inputs: &AssemblyInputs, context: &BakeContext) -> Result<Vec<Block>> {
        let tolerances = inputs.tolerances();
        let Voxels { solid, dense, air, .. } = &self.voxels;
        let bricks = self.voxels.bricks(&self.grid);
        let with_faces = context.map(&bricks, |brick| {
            let voxels = Neighbourhood::of(brick.place, solid, dense, air);
            let identity = || occupancy::identity(&brick.solids);
            Ok(voxels.has_faces().then(|| (key("brick surface", &(voxels.digest(), identity(), tolerances)), voxels)))
        })?;
        let with_faces: Vec<_> =
            bricks.iter().zip(with_faces).filter_map(|(brick, found)| Some((brick, found?))).collect();
        let surfaces = context.memos_by_size(
            &with_faces,
            |(_, (_, voxels))| voxels.air_count(),
            |(_, (key, _))| MemoKey::of_cell(*key),
            |(brick, (_, voxels))| {
                Ok(Surface::of(&skin::reduced_surface(voxels, &brick.solids, tolerances), tolerances.voxel))
            },
        )?;
        let visible = |sheet: &SheetChain| {
            let seen = SeenSheet::of(sheet, &self.voxels, self.grid.voxel, context);
            let lod_chain = seen.lod_chain(sheet);
            let SeenSheet { exposure, area, .. } = *seen;
            Ok(Block {
                fill: Fill::Solid,
                lod_chain,
                exposure,
                exposed_area: exposure * area,
                origin: BlockOrigin::Skin(seen),
            })
        };
        let mut lod_chains = blocks::lod_chains(&surfaces, tolerances, context)?;
        lod_chains.extend(inherited.lod_chains);
        let blocks = context.map(&lod_chains, visible)?;
        let least: usize = blocks.iter().filter_map(|block| Some(block.lod_chain.lods.last()?.triangles.len())).sum();
        if inputs.reduction.max_triangles.is_none_or(|cap| least as f32 <= MAX_BORDER_SHARE * cap as f32) {
            return Ok(blocks);
        }
        let whole = skin::weld(surfaces.iter().chain(&inherited.surfaces).flat_map(|surface| surface.meshes()));
        Ok(vec![visible(&skin::whole_lod_chain(whole, tolerances, context)?)?])
    }

    fn cards(&self, pixel: f32, context: &BakeContext) -> Result<Vec<Block>> {
        let _span = tracing::info_span!("gather segments").entered();
        let parts = self.joined.iter().map(|it| &*it.part).filter(|it| !it.is_baked() || it.fill != Fill::Solid);
        let (parts, _) = distinct(parts.map(|part| (part.shape_key, part)));
        let loaded = context.map(&parts, |part| {
            let loaded = part.load(context.library)?;
            loaded.segments();
            Ok((part.shape_key, loaded))
        })?;
        let loaded: FxHashMap<_, _> = loaded.into_iter().collect();

        // It gives the number of each segment of the copy that needs a card, with its group.
        let open_segments = |placed: &PlacedPart| {
            let Some(part) = loaded.get(&placed.part.shape_key) else { return Vec::new() };
            let in_voxels = |point: Vec3| placed.transform.transform_point3(point) / self.grid.voxel;
            let fill = if part.fill == Fill::CutOut { Fill::CutOut } else { Fill::Blended };
            let open = (0..).zip(part.segments()).filter(|(_, segment)| {
                let free = segment.probes.iter().filter(|&&probe| self.voxels.is_in_the_open(in_voxels(probe).into()));
                free.count() * 3 >= segment.probes.len()
            });
            let brick_of = |centre: Vec3| (in_voxels(centre) / BRICK as f32).as_ivec3().to_array();
            open.map(|(number, segment)| (number, (fill, brick_of(segment.moments.centre)))).collect()
        };
        let open: Vec<Vec<_>> = context.on_pool(|| parallel::map(&self.joined, 64, open_segments));

        // Each group comes with the number of the copy that it saw last.
        let mut groups: BTreeMap<(Fill, [i32; 3]), (SegmentGroup, usize)> = BTreeMap::new();
        for (copy, (placed, segments)) in self.joined.iter().zip(open).enumerate() {
            for (number, place) in segments {
                let (group, last) = groups.entry(place).or_insert((SegmentGroup::default(), usize::MAX));
                if *last != copy {
                    *last = copy;
                    group.sources.push(placed.clone());
                }
                group.segments.push((group.sources.len() as u32 - 1, number));
            }
        }
        let groups: Vec<(Fill, Digest, SegmentGroup)> =
            groups.into_iter().map(|((fill, _), (group, _))| (fill, group.key(pixel), group)).collect();
        let lod_chains = context.memos(
            &groups,
            |(_, key, _)| MemoKey::of_cell(*key),
            |(.., it)| it.lod_chain(pixel, context.library),
        )?;
        let origins = groups.into_iter().map(|(fill, key, group)| (fill, BlockOrigin::Cards(key, group.sources)));
        let block = |((fill, origin), lod_chain): (_, Arc<LodChain>)| Block {
            fill,
            exposed_area: lod_chain.lods[0].area(),
            lod_chain,
            exposure: 1.0,
            origin,
        };
        Ok(origins.zip(lod_chains).map(block).collect())
    }
}
