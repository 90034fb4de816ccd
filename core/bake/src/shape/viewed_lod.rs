//! Draws an LOD's depths from one side after another, and notes which of its triangles have shown.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{f32x8, i32x8, mask32x8};
use glam::Affine3A;
use wpd_base::{LANES, bounded, overwrite, set_lanes, with_simd};
use wpd_render::{BlockGrid, RowSamples, TrianglePack};

use super::{Lod, PackedTriangles};

/// It is the depth of a sample that shows nothing.
pub(super) const EMPTY: f32 = f32::MIN;

/// An LOD, and what the views so far have shown of it.
pub(super) struct ViewedLod {
    /// Each has a bit for each of its triangles that is two-sided.
    packs: Vec<(TrianglePack, u64)>,
    pub(super) blocks: Vec<DepthBlock>,
    /// Each pack has one, in the last view.
    centres: Vec<Centres>,
    /// It has an entry for each triangle of each pack, and one more for the samples that show nothing.
    pub(super) is_seen: Vec<bool>,
    /// The triangles that no view has shown yet are among these.
    unseen: Range<usize>,
}

#[derive(Clone, Copy)]
#[repr(align(64))]
pub(super) struct DepthBlock {
    pub(super) depths: [f32; LANES],
    nearest: [i32; LANES],
}

/// Where the centres of a pack's triangles fall.
struct Centres {
    /// It has a bit for each triangle that shows its front.
    facing: u64,
    samples: [i32; LANES],
    depths: [f32; LANES],
}

impl ViewedLod {
    pub(super) fn of(lod: &Lod) -> Self {
        let PackedTriangles { packs, count } = PackedTriangles::of(lod);
        let is_seen = vec![false; count.next_multiple_of(LANES) + 1];
        Self { packs, blocks: Vec::new(), centres: Vec::new(), is_seen, unseen: 0..count }
    }

    /// Given the side of a `sample` in the model's units, it also marks the triangles that show.
    pub(super) fn draw(&mut self, to_screen: &Affine3A, grid: BlockGrid, sample: Option<f32>) {
        let nothing = self.is_seen.len() as i32 - 1;
        self.blocks.clear();
        self.blocks.resize(grid.buffer_length(), DepthBlock { depths: [EMPTY; LANES], nearest: [nothing; LANES] });
        self.centres.clear();
        let sample = sample.filter(|_| !self.unseen.is_empty());
        with_simd!(simd => {
            self.rasterise(simd, to_screen, grid, sample.is_some());
            if let Some(sample) = sample {
                self.mark_seen(simd, 0.5 * sample);
            }
        });
        self.unseen.start += self.is_seen[self.unseen.clone()].iter().take_while(|&&is_seen| is_seen).count();
    }

    #[inline(always)]
    fn rasterise<S: Simd>(&mut self, simd: S, to_screen: &Affine3A, grid: BlockGrid, finds_centres: bool) {
        let [width, height] = grid.extent();
        let blocks = &mut self.blocks[..];
        for (first, (pack, two_sided)) in (0..).step_by(LANES).zip(&self.packs) {
            let screen = pack.load(simd).transformed(to_screen);
            let facing = screen.facing();
            let is_shown = facing.simd_gt(0.0) | (facing.simd_lt(0.0) & mask32x8::from_bitmask(simd, *two_sided));
            if finds_centres {
                let centre = (screen.0[0] + screen.0[1] + screen.0[2]) * f32x8::splat(simd, 1.0 / 3.0);
                let columns: i32x8<S> = bounded(centre.x, 0.0, (width - 1) as f32).to_int();
                let rows: i32x8<S> = bounded(centre.y, 0.0, (height - 1) as f32).to_int();
                let samples = (rows * width as i32 + columns).to_array();
                self.centres.push(Centres { facing: is_shown.to_bitmask(), samples, depths: centre.z.to_array() });
            }
            screen.draw(
                is_shown & screen.may_cover(grid.extent()),
                grid,
                #[inline(always)]
                |lane, RowSamples { index, is_covered, depths, .. }| {
                    let block = &mut blocks[index];
                    let known = f32x8::load_array(simd, block.depths);
                    let is_nearer = is_covered & depths.simd_gt(known);
                    let triangle = i32x8::splat(simd, first + lane as i32);
                    overwrite(&mut block.depths, is_nearer, depths);
                    block.nearest = is_nearer.select(triangle, i32x8::load_array(simd, block.nearest)).to_array();
                },
            );
        }
    }

    /// A triangle that fell between the samples is seen if its centre is no more than `slack` behind the nearest.
    #[inline(always)]
    fn mark_seen<S: Simd>(&mut self, simd: S, slack: f32) {
        let is_seen = &mut self.is_seen[..];
        for block in &self.blocks {
            if f32x8::load_array(simd, block.depths).simd_gt(EMPTY).any_true() {
                block.nearest.iter().for_each(|&triangle| is_seen[triangle as usize] = true);
            }
        }
        for (is_seen, Centres { facing, samples, depths }) in
            is_seen.as_chunks_mut::<LANES>().0.iter_mut().zip(&self.centres)
        {
            if *is_seen == [true; LANES] {
                continue;
            }
            for lane in set_lanes(mask32x8::from_bitmask(simd, *facing)) {
                let sample = samples[lane] as usize;
                is_seen[lane] |= depths[lane] + slack >= self.blocks[sample / LANES].depths[sample % LANES];
            }
        }
    }
}
