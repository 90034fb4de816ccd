//! Bakes the parts of a cell that belong together as a whole: one skin around the solids, and cards for the rest.
//!
//! Space is cut into bricks on a lattice that is fixed in the world. Each step of a brick is a memo whose key is the
//! content that reaches into it, so a save makes only the bricks around it again, just as a clean build would.

mod bits;
mod cards;
mod contour;
mod crossings;
mod exposure;
mod faces;
mod grid;
mod ground;
mod neighbourhood;
mod occupancy;
mod skin;
mod small_triangles;
mod visibility;

use std::collections::BTreeMap;
use std::sync::Arc;

use glam::{Affine3A, DAffine3, Vec3, Vec3A};
use rustc_hash::FxHashMap;
use wpd_base::Digest;
use wpd_scene::Geometry;

use crate::Reduction;
use crate::context::{BakeContext, Result, key};
use crate::distinct::distinct;
use crate::shape::{Fill, Hull, Lod, LodChain, PartRef, PlacedPart, boxes_overlap};
use bits::BRICK;
use cards::SegmentGroup;
pub(crate) use grid::VoxelGrid;
use grid::Voxels;
use neighbourhood::Neighbourhood;
use skin::Tolerances;
pub(crate) use visibility::VisibilityMargin;

/// What lies so many voxels in front of the skin is baked onto it, and needs no card.
const SKIN_REACH: f32 = 1.1;
/// The blocks' coarsest LODs may take this share of the cap.
const MAX_BORDER_SHARE: f32 = 0.7;
/// The children's skins are simplified as they are if that meets the cap at this error, which keeps them sharper than
/// voxels would. Otherwise their gaps and small features must go, and they are voxelised again.
const MAX_INHERITED_ERROR_PIXELS: f32 = 1.5;
/// A block keeps up to this share of hidden triangles, since to drop them takes a test of each of its LODs.
const MAX_KEPT_HIDDEN_SHARE: f32 = 1.0 / 32.0;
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
    /// Cards have the LOD chain's key and sources of their own; the skin shows whatever lies near it.
    group: Option<(Digest, Vec<PlacedPart>)>,
}

pub(crate) struct Assembly {
    pub(crate) grid: VoxelGrid,
    pub(crate) blocks: Vec<Block>,
    pub(crate) has_ground: bool,
    voxels: Voxels,
    /// Each comes with its box.
    joined: Vec<(PlacedPart, [Vec3A; 2])>,
}

#[derive(Default)]
struct Skin {
    whole: Lod,
    /// There is one for each block.
    lod_chains: Vec<Arc<LodChain>>,
}

/// None where the children's skins must be voxelised again.
fn inherited_skin(inputs: &AssemblyInputs, context: &BakeContext) -> Result<Option<Skin>> {
    let _span = tracing::info_span!("inherited skin").entered();
    if inputs.voxelises_inherited {
        return Ok(None);
    }
    let is_skin = |it: &&JoinedCopy| it.membership == Membership::Inherited && it.part.fill == Fill::Solid;
    let members: Vec<&JoinedCopy> = inputs.members.iter().filter(is_skin).collect();
    let hulls = context.memos(&members, |it| Hull::key(&it.part), |it| Hull::of(&it.part, context.library))?;
    let place = |(member, hull): (&&JoinedCopy, Arc<Hull>)| {
        let transform = inputs.grid.in_metres(&member.transform);
        let positions = hull.bulk.lod.positions.iter().map(|&position| transform.transform_point3(position)).collect();
        Lod { positions, triangles: hull.bulk.lod.triangles.clone(), ..Lod::default() }
    };
    let whole = skin::weld(&members.iter().zip(hulls).map(place).collect::<Vec<_>>());
    let lod_chains = skin::block_lod_chains(&whole, inputs.tolerances(), context)?;
    let error = MAX_INHERITED_ERROR_PIXELS * inputs.pixel;
    let triangles: usize = lod_chains.iter().map(|it| it.lods[it.coarsest_within(error)].triangles.len()).sum();
    let room = MAX_BORDER_SHARE * inputs.reduction.max_triangles.unwrap_or(NOMINAL_CAP) as f32;
    Ok((triangles as f32 <= room).then_some(Skin { whole, lod_chains }))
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
            (placed, [min.into(), max.into()])
        };
        let joined = members.iter().filter(|member| member.membership != Membership::Piece).map(place).collect();
        let mut assembly = Self { grid, blocks: Vec::new(), has_ground: voxels.has_ground, voxels, joined };
        assembly.blocks = assembly.skin(inherited.unwrap_or_default(), inputs, context)?;
        assembly.blocks.extend(assembly.cards(pixel, context)?);
        Ok(assembly)
    }

    /// Says of triangles that `transform` places in the HLOD whether they may be seen, given whether they are two-sided.
    pub(crate) fn visibility_test(
        &self,
        transform: &DAffine3,
        slack: VisibilityMargin,
    ) -> impl Fn([Vec3; 3], bool) -> bool {
        self.test_in_voxels(self.grid.in_voxels(transform), slack)
    }

    /// How many of the LOD's triangles may be seen, once `transform` has placed it in the HLOD.
    pub(crate) fn visible_triangles(&self, lod: &Lod, transform: &DAffine3, slack: VisibilityMargin) -> usize {
        let shows = self.visibility_test(transform, slack);
        (0..lod.triangles.len()).filter(|&it| shows(lod.corners(it), lod.is_two_sided(it))).count()
    }

    /// Whether all the points, once `transform` has placed them in the HLOD, lie under the ground.
    pub(crate) fn buries(&self, points: &[Vec3], transform: &DAffine3) -> bool {
        let to_voxels = self.grid.in_voxels(transform);
        self.voxels.visibility.as_ref().is_some_and(|it| it.ground.buries_all(points, &to_voxels))
    }

    fn test_in_voxels(&self, to_voxels: Affine3A, slack: VisibilityMargin) -> impl Fn([Vec3; 3], bool) -> bool {
        let flip = to_voxels.matrix3.determinant().signum();
        let visibility = self.voxels.visibility.as_ref();
        let place = move |corner: Vec3| to_voxels.transform_point3a(corner.into());
        move |[a, b, c], two_sided| {
            visibility.is_none_or(|it| it.shows([place(a), place(b), place(c)], flip, two_sided, slack))
        }
    }

    /// Metres in front of the skin.
    pub(crate) fn reach(&self) -> f32 {
        SKIN_REACH * self.grid.voxel
    }

    /// The key of the block's LOD of this number, and what its patch is baked from.
    pub(crate) fn sources_of(&self, block: &Block, number: usize) -> (Digest, Vec<PlacedPart>) {
        if let Some((lod_chain, sources)) = &block.group {
            return (Digest::of(&(lod_chain, number)), sources.clone());
        }
        let lod = &block.lod_chain.lods[number];
        let reach = self.reach().max(2.0 * lod.error);
        let (min, max) = lod.bounds();
        let around = [min - reach, max + reach].map(Vec3A::from);
        let near = self.joined.iter().filter(|(_, bounds)| boxes_overlap(*bounds, around));
        (Digest::of(&(lod.digest(), lod.error)), near.map(|(placed, _)| placed.clone()).collect())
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
            |(_, (key, _))| *key,
            |(brick, (_, voxels))| Ok(skin::reduced_surface(voxels, &brick.solids, tolerances)),
        )?;
        let whole = skin::weld(surfaces.iter().map(|surface| &**surface));
        let visible = |lod_chain: &Arc<LodChain>| {
            let lod_chain = self.without_hidden(lod_chain);
            let exposure = self.voxels.open_air.as_ref().map_or(1.0, |air| air.exposure(&lod_chain.lods[0]));
            Ok(Block { fill: Fill::Solid, lod_chain, exposure, group: None })
        };
        let mut lod_chains = skin::block_lod_chains(&whole, tolerances, context)?;
        lod_chains.extend(inherited.lod_chains);
        let blocks = context.map(&lod_chains, visible)?;
        let least: usize = blocks.iter().filter_map(|block| Some(block.lod_chain.lods.last()?.triangles.len())).sum();
        if inputs.reduction.max_triangles.is_none_or(|cap| least as f32 <= MAX_BORDER_SHARE * cap as f32) {
            return Ok(blocks);
        }
        Ok(vec![visible(&skin::whole_lod_chain(&skin::weld([&whole, &inherited.whole]), tolerances, context)?)?])
    }

    /// Says of each triangle of the block's LOD whether it is only glimpsed. It may be empty if none is.
    pub(crate) fn sheltered_triangles(&self, block: &Block, number: usize) -> Vec<bool> {
        let Some(air) = self.voxels.open_air.as_ref().filter(|_| block.fill == Fill::Solid) else { return Vec::new() };
        let lod = &block.lod_chain.lods[number];
        (0..lod.triangles.len()).map(|triangle| !air.reaches(lod, triangle)).collect()
    }

    /// The skin runs on a little way into the ground and into pieces, so that no gap opens where they meet.
    fn without_hidden(&self, lod_chain: &Arc<LodChain>) -> Arc<LodChain> {
        let shows =
            self.test_in_voxels(Affine3A::from_scale(Vec3::splat(1.0 / self.grid.voxel)), VisibilityMargin::TwoVoxels);
        let shown_of = |lod: &Lod| Vec::from_iter((0..lod.triangles.len()).map(|it| shows(lod.corners(it), false)));
        let of_finest = shown_of(&lod_chain.lods[0]);
        let hidden = of_finest.iter().filter(|is_shown| !**is_shown).count();
        if hidden <= (MAX_KEPT_HIDDEN_SHARE * of_finest.len() as f32) as usize {
            return lod_chain.clone();
        }
        let mut visible = LodChain::default();
        let of_each = std::iter::once(of_finest).chain(lod_chain.lods[1..].iter().map(shown_of));
        for (lod, is_shown) in lod_chain.lods.iter().zip(of_each) {
            visible.offer(if is_shown.contains(&false) { lod.filtered(|it| is_shown[it]) } else { lod.clone() });
        }
        Arc::new(visible)
    }

    fn cards(&self, pixel: f32, context: &BakeContext) -> Result<Vec<Block>> {
        let _span = tracing::info_span!("gather segments").entered();
        let parts = self.joined.iter().map(|(it, _)| &*it.part).filter(|it| !it.is_baked() || it.fill != Fill::Solid);
        let (parts, _) = distinct(parts.map(|part| (part.shape_key, part)));
        let loaded = context.map(&parts, |part| {
            let loaded = part.load(context.library)?;
            loaded.segments();
            Ok((part.shape_key, loaded))
        })?;
        let loaded: FxHashMap<_, _> = loaded.into_iter().collect();

        // Each group comes with the number of the copy that it saw last.
        let mut groups: BTreeMap<(Fill, [i32; 3]), (SegmentGroup, usize)> = BTreeMap::new();
        for (copy, (placed, _)) in self.joined.iter().enumerate() {
            let Some(part) = loaded.get(&placed.part.shape_key) else { continue };
            let in_voxels = |point: Vec3| placed.transform.transform_point3(point) / self.grid.voxel;
            for (number, segment) in (0..).zip(part.segments()) {
                let free = segment.probes.iter().filter(|&&probe| self.voxels.is_in_the_open(in_voxels(probe).into()));
                if free.count() * 3 < segment.probes.len() {
                    continue;
                }
                let fill = if part.fill == Fill::CutOut { Fill::CutOut } else { Fill::Blended };
                let brick = (in_voxels(segment.moments.centre) / BRICK as f32).as_ivec3();
                let (group, last) =
                    groups.entry((fill, brick.to_array())).or_insert((SegmentGroup::default(), usize::MAX));
                if *last != copy {
                    *last = copy;
                    group.sources.push(placed.clone());
                }
                group.segments.push((group.sources.len() as u32 - 1, number));
            }
        }
        let groups: Vec<(Fill, Digest, SegmentGroup)> =
            groups.into_iter().map(|((fill, _), (group, _))| (fill, group.key(pixel), group)).collect();
        let lod_chains = context.memos(&groups, |(_, key, _)| *key, |(.., it)| it.lod_chain(pixel, context.library))?;
        let origins = groups.into_iter().map(|(fill, key, group)| (fill, Some((key, group.sources))));
        let block = |((fill, group), lod_chain)| Block { fill, lod_chain, exposure: 1.0, group };
        Ok(origins.zip(lod_chains).map(block).collect())
    }
}
