//! Finds the finest texels at which the patches fit the layer's limit, and bakes them.
//!
//! How many texels a patch keeps is known only once it is baked, so a limit that binds may take several tries.

use std::sync::Arc;

use glam::UVec2;
use wpd_base::Digest;

use super::charts::Charts;
use super::layout::Density;
use super::painting::{self, Painting};
use super::{AtlasLayout, MAX_ATLAS_SIDE, Patch, PatchRequest};
use crate::context::{BakeContext, BakeError, Result, key};
use crate::shape::SizeStep;
use crate::{TextureOptions, TextureSize};

/// Thirty halvings or doublings of the texel reach any size that makes sense.
const MAX_SHIFT: i32 = 30 * SizeStep::PER_OCTAVE;
/// An atlas takes so much of its charts' area, where none is reduced.
const PACKING_PERCENT: u64 = 115;
/// A small atlas is first tried with several times the texels, since most are reduced. A large one would take too long.
const HOPEFUL_FACTOR: u64 = 4;
const MAX_HOPEFUL_TEXELS: u64 = 1_500_000;
/// Fewer would fill the atlas too unevenly, if they took turns.
const MIN_STAGGERED_PATCHES: usize = 16;
/// A round trip to a GPU takes as long as the CPU does for a patch, so small patches go there together. Their triangles count too.
const GPU_BATCH_TEXELS: usize = 150_000;
/// Each triangle of a source takes about as long to draw as so many texels do.
const TEXELS_A_TRIANGLE: usize = 4;

pub(super) struct Fitter<'a> {
    pub(super) requests: &'a [PatchRequest<'a>],
    /// There is one for each request, as there is of the charts.
    pub(super) keys: &'a [Digest],
    pub(super) charts: &'a [Arc<Charts>],
    pub(super) options: &'a TextureOptions,
    pub(super) context: &'a BakeContext<'a>,
}

pub(super) struct Fit {
    /// The most steps by which a texel is larger than was asked for.
    pub(super) shift: i32,
    pub(super) patches: Vec<Arc<Patch>>,
    pub(super) atlas: AtlasLayout,
    pub(super) warning: Option<String>,
}

impl<'a> Fitter<'a> {
    /// Many patches take turns: half of them grow by two steps at each shift. A cell whose shift changes then keeps the
    /// other half, and cells whose shifts differ by one still share them.
    fn density(&self, request: &PatchRequest, shift: i32) -> Density {
        let takes_turns = shift > 0 && self.requests.len() >= MIN_STAGGERED_PATCHES;
        let waits = takes_turns && (shift + i32::from(request.lod_key.0[0])) % 2 == 1;
        request.density(shift - i32::from(waits), self.options.gutter)
    }

    fn baked_area(&self, shift: i32) -> u64 {
        let areas = self.requests.iter().zip(self.charts);
        areas.map(|(request, charts)| self.density(request, shift).area(charts)).sum()
    }

    fn patches(&self, shift: i32) -> Result<Vec<Arc<Patch>>> {
        let tolerance = self.options.tolerance;
        let painting = |(request, charts): (&'a PatchRequest, &'a Arc<Charts>)| Painting {
            request,
            charts,
            density: self.density(request, shift),
        };
        let all: Vec<Painting> = self.requests.iter().zip(self.charts).map(painting).collect();
        let work = |number: usize| {
            let it = &all[number];
            let of_piece = it.request.sources.first().filter(|_| !it.request.is_of_cell);
            it.density.area(it.charts) as usize + of_piece.map_or(0, |it| TEXELS_A_TRIANGLE * it.part.most_triangles())
        };
        let keys = all.iter().zip(self.keys).map(|(it, request)| {
            let sheltered = Vec::from_iter(it.charts.0.iter().map(|chart| chart.is_sheltered));
            it.request.memo_key(key("patch", &(request, it.density, sheltered, tolerance)))
        });
        let bake = |numbers: &[usize]| {
            painting::bake(&Vec::from_iter(numbers.iter().map(|&n| &all[n])), tolerance, self.context)
        };
        let batch_size = if self.context.gpu.is_some() { GPU_BATCH_TEXELS } else { 0 };
        self.context.memos_in_batches(&Vec::from_iter(keys), &work, batch_size, &bake)
    }

    /// `room` is the most texels that the atlas may have.
    pub(super) fn fit(&self, room: u64) -> Result<Fit> {
        let _span = tracing::info_span!("fit atlas").entered();
        let fixed = if let TextureSize::Fixed(side) = self.options.size { Some(side) } else { None };
        let room = fixed.map_or(room, |side| u64::from(side).pow(2)).min(u64::from(MAX_ATLAS_SIDE).pow(2));
        // Every chart needs a few texels however large they are, so a mesh of very many charts may never fit.
        let floor = self.charts.iter().map(|charts| Density::least_area(charts, self.options.gutter)).sum::<u64>();
        let is_reduced = self.options.tolerance > 0.0;
        let hopeful = if is_reduced { room.max((HOPEFUL_FACTOR * room).min(MAX_HOPEFUL_TEXELS)) } else { room };
        let is_crowded = floor * 5 / 4 > hopeful;
        let allowed = if is_crowded { floor * 3 / 2 + 4096 } else { room };
        let fixed = fixed.filter(|_| !is_crowded);
        let shifts: Vec<i32> = (if fixed.is_some() { -MAX_SHIFT } else { 0 }..MAX_SHIFT).collect();
        let is_too_fine = |&shift: &i32| self.baked_area(shift) * PACKING_PERCENT / 100 > hopeful.max(allowed);
        // Most atlases fit at once, and each try visits every chart.
        let mut shift =
            shifts[0] + if is_too_fine(&shifts[0]) { shifts.partition_point(is_too_fine) as i32 } else { 0 };
        loop {
            let patches = self.patches(shift)?;
            let atlas = AtlasLayout::of(&patches, fixed);
            let is_last = || shift >= MAX_SHIFT || self.baked_area(shift) == floor;
            if (atlas.area() <= allowed || is_last()) && atlas.size.max_element() <= MAX_ATLAS_SIDE {
                let UVec2 { x, y } = atlas.size;
                let warning =
                    format!("the atlas is {x} × {y}, above the layer's limit: the meshes have too many charts");
                return Ok(Fit { shift, patches, warning: (atlas.area() > room).then_some(warning), atlas });
            }
            if is_last() {
                let cause = format!("the meshes have too many charts for an atlas of {MAX_ATLAS_SIDE}²");
                let advice = "simplify this layer, or set merge_materials = false";
                return Err(BakeError::Impossible(format!("{cause}; {advice}")));
            }
            // Two steps halve the area at the most.
            let excess = SizeStep::below(atlas.area() as f32 / allowed as f32).steps_above_one();
            shift += (excess / 2).max(1);
        }
    }
}
