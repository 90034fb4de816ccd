//! The copies that keep meshes of their own.
//!
//! A piece is one part of a model at one size on screen. It has an LOD chain of detail; the cell picks an LOD, and all
//! copies share that LOD's patch of the atlas. So a move only places the same pieces again.

use std::collections::BTreeMap;
use std::sync::Arc;

use glam::DAffine3;
use wpd_base::Digest;

use super::budget::Candidate;
use super::cell::{PlacedCopy, Treatment};
use super::overlays::decals_of;
use super::proxy::{ProxyPlan, SLIVER_PIXELS};
use crate::assembly::{Assembly, VisibilityMargin};
use crate::context::{BakeContext, Result};
use crate::copies::scale_of;
use crate::landscape::OVERLAY_REACH_PIXELS;
use crate::shape::{
    Fill, Hull, LodChain, LodKind, Method, PackedTriangles, PartRef, Piece, PlacedPart, SeamedCopy, Seams, SizeStep,
};
use crate::texture::{Charting, PatchRequest, Shelter};

/// The cosine of the tilt up to which a copy is still seen from above and from the sides.
const UPRIGHT: f64 = 0.85;
/// From this many components, mostly thin, a model is a heap of parts that collapsing would only delete.
const MIN_HEAP_COMPONENTS: usize = 48;

/// Fewer say too little about how much of a copy is hidden.
const MIN_PROBED_TRIANGLES: usize = 24;
const MIN_HUGE_TRIANGLES: usize = 200_000;

/// The copies of one piece.
pub(super) struct PieceCopies {
    pub(super) piece: Piece,
    pub(super) lod_chain: Arc<LodChain>,
    pub(super) detail: f32,
    /// Each has the number of its placement.
    pub(super) copies: Vec<(usize, DAffine3)>,
    /// A copy with decals is a group of its own.
    decals: Vec<PlacedPart>,
    visible_eighths: usize,
    pub(super) margin: VisibilityMargin,
}

/// What the copies of a group agree in. The shape comes first, so that a new colour or texture cannot change how a tie
/// over the cap falls.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct GroupKey {
    shape: Digest,
    upright: bool,
    look: Digest,
    detail_bits: u32,
    /// The number of the one placement, where it has decals.
    host: Option<usize>,
    /// Among its variant's.
    part: usize,
    seams: Option<Digest>,
}

/// They are by the number of the placement. A builder that keeps every triangle needs none.
fn seams_of(placements: &[PlacedCopy], plan: &ProxyPlan) -> BTreeMap<usize, Seams> {
    let Some(reduction) = plan.reduction else { return BTreeMap::new() };
    let seamed = placements.iter().enumerate().filter(|(_, it)| it.role == Treatment::Piece && it.has_seams());
    let (numbers, copies): (Vec<usize>, Vec<SeamedCopy>) = seamed
        .map(|(number, it)| {
            (number, SeamedCopy { model: &it.variant.model, transform: &it.transform, detail: it.detail })
        })
        .unzip();
    numbers.into_iter().zip(Seams::of_all(&copies, reduction.error_pixels * plan.pixel).into_iter().flatten()).collect()
}

pub(super) fn groups(placements: &[PlacedCopy], plan: &ProxyPlan, context: &BakeContext) -> Result<Vec<PieceCopies>> {
    let seams = seams_of(placements, plan);
    let mut members: BTreeMap<GroupKey, Vec<usize>> = BTreeMap::new();
    for (number, placement) in placements.iter().enumerate().filter(|(_, it)| it.role == Treatment::Piece) {
        let is_upright = placement.transform.matrix3.y_axis.normalize_or_zero().y > UPRIGHT;
        for (index, part) in placement.variant.parts.iter().enumerate() {
            let key = GroupKey {
                shape: part.shape_key,
                upright: is_upright && plan.culls_hidden(),
                look: part.look_key,
                detail_bits: placement.detail.to_bits(),
                host: (part.fill == Fill::Solid && !placement.decals.is_empty()).then_some(number),
                part: index,
                seams: seams.get(&number).map(|seams| seams.key),
            };
            members.entry(key).or_default().push(number);
        }
    }
    let piece = |(key, numbers): (&GroupKey, &Vec<usize>)| {
        let variant = &placements[numbers[0]].variant;
        let part = variant.parts[key.part].clone();
        let pixel = part.pixel.length();
        let is_heap = variant.profile.components >= MIN_HEAP_COMPONENTS
            && variant.profile.thin_area > 0.5 * variant.profile.area(Fill::Solid);
        let voxel_size = plan.reduction.and_then(|reduction| reduction.voxel_size);
        Piece {
            part,
            method: if plan.reduction.is_some() && is_heap { Method::Heap } else { plan.method },
            upright: key.upright,
            seams: seams.get(&numbers[0]).cloned(),
            culls_hidden: plan.culls_hidden(),
            is_capped: plan.reduction.is_some_and(|reduction| reduction.max_triangles.is_some()),
            tolerance: plan.reduction.map_or(0.0, |reduction| reduction.error_pixels * pixel),
            voxel: voxel_size.map(|metres| SizeStep::nearest(metres / plan.pixel * pixel)),
        }
    };
    let pieces: Vec<Piece> = members.iter().map(piece).collect();
    let is_huge = |it: &&PlacedCopy| it.role == Treatment::Piece && it.variant.model.triangles() >= MIN_HUGE_TRIANGLES;
    let huge = placements.iter().filter(is_huge).filter(|_| plan.reduction.is_some() && plan.culls_hidden());
    let huge: Vec<&PartRef> = huge.filter_map(|it| Some(&**it.solid_part()?)).collect();
    let lod_chains = std::thread::scope(|scope| {
        if !huge.is_empty() {
            scope.spawn(|| prepare_later_steps(&huge, context));
        }
        context.memos_by_size(
            &pieces,
            |piece| piece.part.most_triangles(),
            Piece::key,
            |piece| piece.lod_chain(context),
        )
    })?;
    let groups = members.into_iter().zip(pieces).zip(lod_chains).map(|(((key, numbers), piece), lod_chain)| {
        let first = &placements[numbers[0]];
        let margin = if first.is_rounded() { VisibilityMargin::OneVoxel } else { VisibilityMargin::TwoVoxels };
        let copies = numbers.into_iter().map(|number| (number, placements[number].transform)).collect();
        let decals = key.host.map_or_else(Vec::new, |host| decals_of(&placements[host], placements));
        PieceCopies { piece, lod_chain, detail: first.detail, copies, decals, visible_eighths: 8, margin }
    });
    Ok(groups.collect())
}

/// One mesh's LOD chain has stretches that use one core, so its hull and its tree are made meanwhile.
///
/// Any failure comes again in the step that needs them.
fn prepare_later_steps(parts: &[&PartRef], context: &BakeContext) {
    let hull = |part: &&PartRef| {
        part.load(context.library)?.tree();
        Hull::of(part, context.library)
    };
    let _ = context.memos(parts, |part| Hull::key(part), hull);
}

impl PieceCopies {
    /// It is that of its largest copy, with the artist's wish for detail counted as size.
    pub(super) fn scale(&self) -> f32 {
        self.copies.iter().map(|(_, transform)| scale_of(transform)).fold(0.0, f32::max) * self.detail
    }

    /// Before the cap is shared, so that furniture takes no triangles from the walls around it.
    pub(super) fn drop_hidden_copies(&mut self, assembly: &Assembly) {
        let lods = &self.lod_chain.lods;
        let within = self.lod_chain.coarsest_within(assembly.grid.voxel / self.scale());
        let within =
            lods.iter().rposition(|lod| lod.triangles.len() >= MIN_PROBED_TRIANGLES).map_or(0, |it| it.min(within));
        let lod = &lods[within];
        let mesh = PackedTriangles::of(lod);
        let mut visible = 0;
        self.copies.retain(|(_, transform)| {
            let count = assembly.shown(&mesh, transform, self.margin).count();
            let is_kept = count > 0 && !assembly.buries(&lod.positions, transform);
            visible += if is_kept { count } else { 0 };
            is_kept
        });
        // Rounded up, so that a move seldom changes the LODs, and with them the atlas.
        let eighths = (8 * visible).div_ceil((lod.triangles.len() * self.copies.len()).max(1));
        self.visible_eighths = if eighths > 6 { 8 } else { eighths };
    }

    pub(super) fn visible_triangles(&self, lod: usize, assembly: &Assembly) -> usize {
        let mesh = PackedTriangles::of(&self.lod_chain.lods[lod]);
        self.copies.iter().map(|(_, transform)| assembly.shown(&mesh, transform, self.margin).count()).sum()
    }

    fn mean_area_scale(&self) -> f32 {
        let areas = self.copies.iter().map(|(_, transform)| (scale_of(transform) * self.detail).powi(2));
        areas.sum::<f32>() / self.copies.len() as f32
    }

    /// The visual error of leaving one copy out.
    pub(super) fn seen_area(&self) -> f32 {
        self.lod_chain.lods.last().map_or(0.0, |lod| lod.visual_error * self.mean_area_scale())
    }

    /// Its choices start from the LOD of the number returned. `error` is in metres.
    pub(super) fn candidate(&self, error: f32) -> (usize, Candidate) {
        // To leave out a part of a larger mesh would tear a hole in that.
        let count = (self.lod_chain.lods.len() - usize::from(self.piece.seams.is_some())).max(1);
        let first = self.lod_chain.coarsest_within(error / self.scale()).min(count - 1);
        let lods = &self.lod_chain.lods[first..count];
        (first, Candidate::new(lods, self.mean_area_scale(), self.copies.len(), self.visible_eighths))
    }

    pub(super) fn request(&self, lod: usize, plan: &ProxyPlan) -> PatchRequest<'_> {
        let part = &self.piece.part;
        let is_exact = matches!(self.lod_chain.lods[lod].kind, LodKind::Exact);
        let pixel = SizeStep::nearest(plan.pixel / self.scale()).length();
        let sliver_width = if is_exact { 0.0 } else { SLIVER_PIXELS * pixel };
        let own = PlacedPart { part: part.clone(), transform: glam::Affine3A::IDENTITY };
        PatchRequest {
            lod: &self.lod_chain.lods[lod],
            lod_key: Digest::of(&(self.piece.key(), lod)),
            fill: part.fill,
            sources: std::iter::once(own).chain(self.decals.iter().cloned()).collect(),
            min_reach: part.pixel.length() * if self.decals.is_empty() { 0.5 } else { OVERLAY_REACH_PIXELS },
            texel: SizeStep::nearest(plan.texel() / self.scale()),
            upright: self.piece.upright,
            is_skin: false,
            is_of_cell: false,
            shelter: Shelter::NONE,
            charting: Charting { sliver_width, seen_from_above: false },
        }
    }
}
