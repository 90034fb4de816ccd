//! The builders that bake an atlas. Pieces and the assembly's blocks share one cap on triangles, and one atlas.

use std::sync::Arc;

use glam::{DAffine3, DVec3, Vec3};
use wpd_base::parallel;
use wpd_scene::{Geometry, UvFormat};

use super::Output;
use super::allocation::choose;
use super::assembling::assemble;
use super::breakdown::compositions;
use super::cell::{PlacedCopy, Treatment};
use super::draws::{self, AtlasMesh, Draws};
use super::handover::{BakedCell, stand_in};
use super::pieces::{self, PieceCopies};
use crate::assembly::{Assembly, Block, PatchInputs};
use crate::context::{BakeContext, Result};
use crate::copies::CellCopies;
use crate::shape::{BakedMesh, Fill, Method, SizeStep};
use crate::stand_in::{Composition, StandIn};
use crate::texture::{self, Atlas, Charting, PatchRequest};
use crate::{Reduction, TextureOptions, TextureSize, cluster_lod};

/// A facet that is narrower than this gets no chart of its own.
pub(super) const SLIVER_PIXELS: f32 = 0.5;
/// Cards lie off their sources by more than a texel, so theirs are coarser by this many steps.
const CARD_TEXEL_STEPS: i32 = 2;

/// The cubes of a decimation span at most one texel, and so many times the layer's error. A vertex moves by about half a cube.
const CUBE_ERRORS: f32 = 1.5;

pub(super) struct ProxyPlan {
    pub(super) method: Method,
    pub(super) reduction: Option<Reduction>,
    pub(super) textures: TextureOptions,
    /// It is in metres.
    pub(super) pixel: f32,
    pub(super) clusters: bool,
}

impl ProxyPlan {
    pub(super) fn culls_hidden(&self) -> bool {
        self.reduction.is_none_or(|reduction| reduction.cull_hidden)
    }

    /// The texel to start from, in metres; a fixed size then finds its own.
    pub(super) fn texel(&self) -> f32 {
        match self.textures.size {
            TextureSize::PerPixel(texels) => self.pixel / texels,
            TextureSize::PerMetre(texels) => 1.0 / texels,
            TextureSize::Fixed(_) => 1.0,
        }
    }

    /// A dense model's vertices may merge within cubes of so many pixels. It is 0 where none may, as with a fixed size, whose
    /// texel is not known yet.
    pub(super) fn cube_pixels(&self) -> f32 {
        let texel_pixels = match self.textures.size {
            TextureSize::PerPixel(texels) => 1.0 / texels,
            TextureSize::PerMetre(_) => SizeStep::below(self.texel() / self.pixel).length(),
            TextureSize::Fixed(_) => 0.0,
        };
        self.reduction.map_or(0.0, |reduction| texel_pixels.min(CUBE_ERRORS * reduction.error_pixels))
    }

    /// The finest detail that matters, in metres. A builder that keeps every triangle may not heed the distance.
    pub(super) fn finest_detail(&self) -> f32 {
        match (self.reduction, self.textures.size) {
            (None, TextureSize::PerMetre(texels)) => 2.0 / texels,
            (None, TextureSize::Fixed(_)) => 1.0 / 64.0,
            _ => self.pixel,
        }
    }
}

/// What the steps of one cell's proxy work from.
#[derive(Clone, Copy)]
pub(super) struct ProxyInputs<'a> {
    pub(super) content: &'a CellCopies,
    pub(super) placements: &'a [PlacedCopy<'a>],
    pub(super) landscape: Option<&'a Geometry>,
    pub(super) plan: &'a ProxyPlan,
    pub(super) context: &'a BakeContext<'a>,
}

/// Returns what a parent may bake from, where the builder simplifies.
pub(super) fn build(inputs: ProxyInputs, output: &mut Output) -> Result<Option<StandIn>> {
    let ProxyInputs { content, placements, plan, context, .. } = inputs;
    if plan.method == Method::Exact {
        super::check_merged_size(placements.iter().map(|it| it.variant.model.triangles() as u64).sum())?;
    }
    let mut groups = pieces::groups(placements, plan, context)?;
    groups.iter().flat_map(|group| &group.lod_chain.warnings).for_each(|warning| output.warn(warning.clone()));
    let assembly = assemble(inputs, output)?;
    if let Some(assembly) = &assembly {
        context.on_pool(|| parallel::map(&mut groups, 1, |group| group.drop_hidden_copies(assembly)));
        groups.retain(|group| !group.copies.is_empty());
    }
    let allocation = choose(inputs, &groups, assembly.as_ref(), output);
    let placed =
        allocation.pieces.iter().map(|(group, lod)| group.lod_chain.lods[*lod].triangles.len() * group.copies.len());
    super::check_merged_size(placed.sum::<usize>() as u64)?;

    let mut is_drawn: Vec<bool> = placements.iter().map(|it| it.role != Treatment::Piece).collect();
    allocation.pieces.iter().flat_map(|(group, _)| &group.copies).for_each(|(number, _)| is_drawn[*number] = true);
    if allocation.blocks.is_empty() {
        placements.iter().zip(&mut is_drawn).for_each(|(placement, is_drawn)| *is_drawn &= !placement.is_joined());
    }
    output.report.culled += is_drawn.iter().filter(|is_drawn| !**is_drawn).count() as u64;

    let mut requests: Vec<PatchRequest> =
        allocation.pieces.iter().map(|(group, lod)| group.request(*lod, plan)).collect();
    if let Some(assembly) = &assembly {
        let request = |&(block, lod)| block_request(assembly, block, lod, plan);
        requests.extend(context.on_pool(|| parallel::map(&allocation.blocks, 4, request)));
    }
    if requests.is_empty() {
        return Ok(None);
    }
    let baked_atlas = texture::baked_atlas(&requests, &plan.textures, context)?;
    baked_atlas.warnings.iter().for_each(|warning| output.warn(warning.clone()));
    output.report.on_gpu |= baked_atlas.on_gpu;
    let has_maps = baked_atlas.material.all_textures().next().is_some();
    let scales = allocation.pieces.iter().map(|(group, _)| group.scale() / group.detail).chain(std::iter::repeat(1.0));
    for (request, scale) in requests.iter().zip(scales).filter(|_| has_maps) {
        output.note_error(request.texel.plus(baked_atlas.shift).length() * scale);
    }

    let (piece_meshes, block_meshes) = baked_atlas.meshes.split_at(allocation.pieces.len());
    let mut meshes: Vec<AtlasMesh> = Vec::new();
    for ((group, _), own) in allocation.pieces.iter().zip(piece_meshes) {
        let transforms = || group.copies.iter().map(|(_, transform)| *transform).collect();
        let hider = assembly.as_ref().map(|assembly| (assembly, group.margin));
        meshes.extend(own.iter().map(|mesh| AtlasMesh { mesh, transforms: transforms(), hider }));
    }
    let corner = DAffine3::from_translation(assembly.as_ref().map_or(DVec3::ZERO, |it| it.grid.local_corner));
    meshes.extend(block_meshes.iter().flatten().map(|mesh| AtlasMesh { mesh, transforms: vec![corner], hider: None }));
    let (Draws { mut primitives, copies, triangles }, of_blocks) = context.join(
        || draws::gather(&meshes, &baked_atlas.material, plan.finest_detail()),
        || assembly.as_ref().map(|assembly| compositions(inputs, &allocation, assembly)),
    );
    let texels_before = output.texels();
    let mut details = Vec::new();
    if plan.clusters {
        let seams = seam_points(placements);
        let counts;
        (details, counts) = cluster_lod::build(&mut primitives, &copies, &seams, plan.pixel, context)?;
        output.clusters = Some(counts);
    }
    output.add_primitives(&primitives, details, UvFormat::Unorm16);

    let of_blocks = of_blocks.transpose()?.unwrap_or_default();
    let source_of = |group: &PieceCopies| content.mesh_uses[placements[group.copies[0].0].origin.mesh_use].model;
    let of_pieces = allocation.pieces.iter().map(|(group, _)| vec![(source_of(group), 1.0)]);
    let all_compositions: Vec<Composition> = of_pieces.chain(of_blocks.iter().cloned()).collect();
    charge(&baked_atlas, &all_compositions, &triangles, output.texels() - texels_before, output);
    let coarseness = SizeStep::nearest(1.0).plus(baked_atlas.shift).length().powi(2);
    output.analysis.wanted_texels =
        (baked_atlas.shift > 0).then_some((plan.textures.max_texels as f32 * coarseness) as u64);

    let Some(assembly) = &assembly else { return Ok(None) };
    let baked = BakedCell { groups: &groups, allocation: &allocation, baked_atlas: &baked_atlas, assembly };
    let stand_in = stand_in(inputs, baked, &of_blocks);
    if stand_in.is_some() {
        baked_atlas.held_patches.hold(&baked_atlas.material, context.library);
    }
    Ok(stand_in)
}

/// They are placed as the draws' vertices are, so that they have the same bits.
fn seam_points(placements: &[PlacedCopy]) -> Vec<Vec3> {
    let mut placed = Geometry::default();
    for placement in placements.iter().filter(|it| it.has_seams()) {
        let positions = placement.variant.model.seams.concat();
        placed.append(&Geometry { positions, ..Geometry::default() }, &placement.transform);
    }
    placed.positions
}

/// `compositions` is for each of the atlas's requests, and `triangles` for each of its meshes. The texels are shared by area.
fn charge(baked_atlas: &Atlas, compositions: &[Composition], triangles: &[usize], texels: u64, output: &mut Output) {
    let area =
        |meshes: &Vec<Arc<BakedMesh>>| meshes.first().map_or(0.0, |it| f64::from(it.patch_size.element_product()));
    let texels_an_area = texels as f64 / baked_atlas.meshes.iter().map(area).sum::<f64>().max(1.0);
    let mut triangles = triangles.iter();
    for (meshes, composition) in baked_atlas.meshes.iter().zip(compositions) {
        let drawn = triangles.by_ref().take(meshes.len()).sum::<usize>() as f64;
        for &(source, share) in composition {
            output.charge(source, drawn * f64::from(share), area(meshes) * texels_an_area * f64::from(share));
        }
    }
}

fn block_request<'a>(assembly: &Assembly, block: &'a Block, lod: usize, plan: &ProxyPlan) -> PatchRequest<'a> {
    let PatchInputs { lod_key, sources, shelter } = assembly.patch_inputs(block, lod);
    let is_skin = block.fill == Fill::Solid;
    let upright = is_skin && plan.culls_hidden();
    PatchRequest {
        lod: &block.lod_chain.lods[lod],
        lod_key,
        fill: block.fill,
        sources,
        min_reach: assembly.reach(),
        texel: SizeStep::nearest(plan.texel()).plus(if is_skin { 0 } else { CARD_TEXEL_STEPS }),
        upright,
        is_skin,
        is_of_cell: true,
        shelter,
        charting: Charting { sliver_width: SLIVER_PIXELS * plan.pixel, seen_from_above: upright },
    }
}
