//! Gathers the baked meshes of an atlas into at most three draws: one-sided, two-sided and blended.
//!
//! Lamps that need an emissive strength of their own are a fourth.

use std::sync::Arc;

use glam::DAffine3;
use wpd_base::parallel;
use wpd_scene::{AlphaMode, Geometry, Material, Primitive};

use crate::assembly::{Assembly, ShownTriangles, VisibilityMargin};
use crate::cluster_lod::DrawnCopy;
use crate::shape::{BakedMesh, Fill, PackedTriangles, area_of, corners_of};

/// Blended surfaces are worth a draw if they are this share of the whole, or one copy has this many square pixels.
/// Otherwise they are cut out, as the lenses of a statue's goggles may be.
const MIN_BLENDED_SHARE: f32 = 0.003;
const MIN_BLENDED_PIXELS: f32 = 256.0;

/// A mesh of the atlas, and where its copies go.
pub(super) struct AtlasMesh<'a> {
    pub(super) mesh: &'a BakedMesh,
    pub(super) transforms: Vec<DAffine3>,
    /// Where given, the triangles that it hides are left out.
    pub(super) hider: Option<(&'a Assembly, VisibilityMargin)>,
}

/// It has the triangles that show and, unless all do, whether each of the mesh's does.
type VisibleCopy = (Arc<Geometry>, Vec<bool>);

impl AtlasMesh<'_> {
    /// Gives one for each transform, or none if that side has no triangles.
    fn visible_copies(&self, side: usize) -> Vec<VisibleCopy> {
        if self.mesh.sides[side].indices.is_empty() {
            return Vec::new();
        }
        let whole = Arc::new(self.mesh.sides[side].clone());
        let Some((assembly, margin)) = self.hider else { return vec![(whole, Vec::new()); self.transforms.len()] };
        let corners = |triangle: usize| whole.triangles()[triangle].map(|index| whole.positions[index as usize]);
        let packed = PackedTriangles::new(whole.triangles().len(), corners, |_| side == 1);
        let visible = |transform: &DAffine3| visible_part(&whole, &assembly.shown(&packed, transform, margin));
        self.transforms.iter().map(visible).collect()
    }

    /// Gives the area of each copy, in square metres.
    fn areas(&self) -> impl Iterator<Item = f32> {
        let of_side = |side: &Geometry| corners_of(side).map(area_of).sum::<f32>();
        let area: f32 = self.mesh.sides.iter().map(of_side).sum();
        self.transforms.iter().map(move |transform| area * crate::copies::scale_of(transform).powi(2))
    }
}

fn is_blending_worth_a_draw(meshes: &[AtlasMesh], pixel: f32) -> bool {
    let blended = || meshes.iter().filter(|placed| placed.mesh.fill == Fill::Blended).flat_map(AtlasMesh::areas);
    let area: f32 = blended().sum();
    let has_both_others = [0, 1].map(|side| {
        meshes.iter().any(|placed| placed.mesh.fill != Fill::Blended && !placed.mesh.sides[side].indices.is_empty())
    });
    area > 0.0
        && (has_both_others != [true; 2]
            || blended().any(|area| area >= MIN_BLENDED_PIXELS * pixel * pixel)
            || area >= MIN_BLENDED_SHARE * meshes.iter().flat_map(AtlasMesh::areas).sum::<f32>())
}

pub(super) struct Draws<'a> {
    pub(super) primitives: Vec<Primitive>,
    pub(super) copies: Vec<DrawnCopy<'a>>,
    /// It says how many each mesh came to.
    pub(super) triangles: Vec<usize>,
}

/// `pixel` is in metres.
pub(super) fn gather<'a>(meshes: &[AtlasMesh<'a>], material: &Material, pixel: f32) -> Draws<'a> {
    const TWO_SIDED: usize = 1;
    const BLENDED: usize = 2;
    const LAMPS: usize = 3;
    let _span = tracing::info_span!("place pieces").entered();
    let blends = is_blending_worth_a_draw(meshes, pixel);
    let is_blended = |mesh: &BakedMesh| blends && mesh.fill == Fill::Blended;
    let draw_of = |mesh: &BakedMesh, side: usize| {
        let by_surface = if is_blended(mesh) { BLENDED } else { side };
        if mesh.material.emissive == material.emissive { by_surface } else { LAMPS }
    };
    let visible: Vec<[Vec<VisibleCopy>; 2]> =
        parallel::map(meshes, 3, |placed| [0, 1].map(|side| placed.visible_copies(side)));
    let mut parts: [Vec<&Geometry>; 4] = Default::default();
    for (placed, sides) in meshes.iter().zip(&visible) {
        (0..2).for_each(|side| parts[draw_of(placed.mesh, side)].extend(sides[side].iter().map(|(it, _)| &**it)));
    }
    let mut draws: [Primitive; 4] = std::array::from_fn(|number| {
        let alpha = if number == BLENDED { AlphaMode::Blend } else { AlphaMode::Opaque };
        let material = Material { two_sided: number == TWO_SIDED, alpha, ..material.clone() };
        Primitive { geometry: Geometry::with_room_for(&parts[number]), material }
    });
    let mut copies = Vec::new();
    let mut triangles = vec![0; meshes.len()];
    for ((AtlasMesh { mesh, transforms, .. }, sides), count) in meshes.iter().zip(visible).zip(&mut triangles) {
        for (side, visible) in sides.into_iter().enumerate().filter(|(_, visible)| !visible.is_empty()) {
            let number = draw_of(mesh, side);
            let draw = &mut draws[number];
            draw.material.emissive = mesh.material.emissive;
            draw.material.two_sided |= side == 1;
            if is_blended(mesh) {
                draw.material.alpha = AlphaMode::Blend;
            } else if mesh.fill != Fill::Solid && draw.material.alpha == AlphaMode::Opaque {
                draw.material.alpha = AlphaMode::Mask { cutoff: 0.5 };
            }
            for (&transform, (geometry, is_shown)) in transforms.iter().zip(visible) {
                if geometry.indices.is_empty() {
                    continue;
                }
                *count += geometry.triangles().len();
                let first_vertex = draw.geometry.positions.len();
                draw.geometry.append(&geometry, &transform);
                draw.geometry.uvs[0].iter_mut().skip(first_vertex).for_each(|uv| *uv = mesh.uv_in_atlas(*uv));
                copies.push(DrawnCopy { mesh, side, is_shown, geometry, transform, draw: number, first_vertex });
            }
        }
    }
    Draws { primitives: draws.into(), copies, triangles }
}

fn visible_part(whole: &Arc<Geometry>, shown: &ShownTriangles) -> VisibleCopy {
    if shown.hidden_count() == 0 {
        return (whole.clone(), Vec::new());
    }
    let is_shown = Vec::from_iter((0..whole.triangles().len()).map(|triangle| shown.contains(triangle)));
    let mut indices = Vec::with_capacity(3 * shown.count());
    whole.triangles().iter().zip(&is_shown).filter(|(_, is_shown)| **is_shown).for_each(|(it, _)| indices.extend(it));
    (Arc::new(whole.subset(&indices)), is_shown)
}
