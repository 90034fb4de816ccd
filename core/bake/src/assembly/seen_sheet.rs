//! What is seen of one sheet of the skin. It is kept in memory, and holds while the air and the ground around the sheet stay the same.

use std::sync::{Arc, OnceLock};

use glam::{Affine3A, Vec3};
use wpd_base::{Digest, Weigh};

use super::crossings::{VoxelBox, voxel_of};
use super::exposure::OpenAir;
use super::grid::Voxels;
use super::skin::SheetChain;
use super::visibility::VisibilityMargin;
use crate::context::BakeContext;
use crate::shape::{Lod, LodChain, PackedTriangles, box_around};
use crate::texture::Shelter;

/// A sheet keeps up to this share of hidden triangles, since to drop them takes a test of each of its LODs.
const MAX_KEPT_HIDDEN_SHARE: f32 = 1.0 / 32.0;

pub(super) struct SeenSheet {
    /// No voxel beyond it has been looked at.
    window: VoxelBox,
    /// It covers all that was in the window.
    surroundings: Digest,
    /// None where the sheet's own chain serves.
    without_hidden: Option<Arc<LodChain>>,
    pub(super) exposure: f32,
    /// It is that of the finest LOD.
    pub(super) area: f32,
    /// There is one for each LOD.
    chosen: Vec<OnceLock<ChosenLod>>,
    /// They are those of all LODs. Each may come to take a byte of a shelter.
    triangles: usize,
}

/// What a patch needs to know of an LOD.
pub(super) struct ChosenLod {
    pub(super) key: Digest,
    pub(super) bounds: (Vec3, Vec3),
    pub(super) shelter: Shelter,
}

impl Weigh for SeenSheet {
    fn weight(&self) -> usize {
        let of_chosen = self.chosen.len() * size_of::<OnceLock<ChosenLod>>() + self.triangles;
        size_of::<Self>() + of_chosen + self.without_hidden.as_ref().map_or(0, |chain| chain.weight())
    }
}

impl SeenSheet {
    /// `voxel` is in metres.
    pub(super) fn of(sheet: &SheetChain, voxels: &Voxels, voxel: f32, context: &BakeContext) -> Arc<Self> {
        let known = context.recall::<Self>(sheet.key);
        let window = known.as_ref().map_or_else(|| window_of(&sheet.chain, voxel), |known| known.window);
        let surroundings = voxels.digest_of_surroundings(window);
        if let Some(known) = known.filter(|known| known.surroundings == surroundings) {
            return known;
        }
        let without_hidden = without_hidden(&sheet.chain, voxels, voxel).map(Arc::new);
        let lods = &without_hidden.as_ref().unwrap_or(&sheet.chain).lods;
        let exposure = voxels.open_air.as_ref().map_or(1.0, |air| air.exposure(&lods[0]));
        let area = lods[0].area();
        let chosen = lods.iter().map(|_| OnceLock::new()).collect();
        let triangles = lods.iter().map(|lod| lod.triangles.len()).sum();
        context.remember(sheet.key, Self { window, surroundings, without_hidden, exposure, area, chosen, triangles })
    }

    pub(super) fn lod_chain(&self, sheet: &SheetChain) -> Arc<LodChain> {
        self.without_hidden.as_ref().unwrap_or(&sheet.chain).clone()
    }

    /// `lod` is the one of this number in [`Self::lod_chain`].
    pub(super) fn chosen(&self, number: usize, lod: &Lod, voxels: &Voxels) -> &ChosenLod {
        self.chosen[number].get_or_init(|| {
            let sheltered = |air: &OpenAir| (0..lod.triangles.len()).map(|it| !air.reaches(lod, it)).collect();
            let shelter = Shelter::new(voxels.open_air.as_ref().map(sheltered).unwrap_or_default());
            ChosenLod { key: Digest::of(&(lod.digest(), lod.error)), bounds: lod.bounds(), shelter }
        })
    }
}

/// It holds every voxel that a test of any LOD looks at.
fn window_of(chain: &LodChain, voxel: f32) -> VoxelBox {
    let corners = chain.lods.iter().filter(|lod| !lod.is_empty()).flat_map(|lod| {
        let (min, max) = lod.bounds();
        // The further voxel allows for rounding.
        let reach = OpenAir::farthest_probe(lod, voxel) + 1.0;
        [min / voxel - reach, max / voxel + reach]
    });
    let (min, max) = box_around(corners);
    VoxelBox { first: voxel_of(min.into()), last: voxel_of(max.into()), margin: 0.0 }
}

/// The skin runs on a little way into the ground and into pieces, so that no gap opens where they meet.
fn without_hidden(chain: &LodChain, voxels: &Voxels, voxel: f32) -> Option<LodChain> {
    let to_voxels = Affine3A::from_scale(Vec3::splat(1.0 / voxel));
    let shown_of = |lod: &Lod| voxels.shown(&PackedTriangles::of(lod), &to_voxels, VisibilityMargin::TwoVoxels);
    let of_finest = shown_of(&chain.lods[0]);
    if of_finest.hidden_count() <= (MAX_KEPT_HIDDEN_SHARE * chain.lods[0].triangles.len() as f32) as usize {
        return None;
    }
    let mut visible = LodChain::default();
    let of_each = std::iter::once(of_finest).chain(chain.lods[1..].iter().map(shown_of));
    for (lod, shown) in chain.lods.iter().zip(of_each) {
        visible.offer(if shown.hidden_count() > 0 { lod.filtered(|it| shown.contains(it)) } else { lod.clone() });
    }
    Some(visible)
}
