//! Draws the proxy and the sources over a tile, and keeps which triangle each sample sees.

use fearless_simd::prelude::*;
use fearless_simd::{f32x8, i32x8, mask32x8, u32x8};
use wpd_base::{LANES, lane_numbers, overwrite, transform_points};
use wpd_render::{BlockGrid, RowSamples, ScreenTriangle, TrianglePack};

use super::subject::{Opacity, PatchSource, Prepared};
use super::tiles::TexelTile;

/// It is in place of a triangle's number in its tile, and below any.
pub(super) const NONE: i32 = -1;

pub(super) struct TileSamples<S: Simd> {
    pub(super) grid: BlockGrid,
    pub(super) blocks: Vec<SampleBlock<S>>,
    /// There is one for each block, or none if the tile has nothing translucent.
    pub(super) tints: Vec<Tints<S>>,
}

#[derive(Clone, Copy)]
pub(super) struct SampleBlock<S: Simd> {
    pub(super) proxies: i32x8<S>,
    /// NaN off the proxy. Nothing compares as near to that, so those samples take no source.
    proxy_depths: f32x8<S>,
    pub(super) sources: i32x8<S>,
    scores: f32x8<S>,
}

/// The translucent sources in front of what each sample sees.
#[derive(Clone, Copy)]
pub(super) struct Tints<S: Simd> {
    /// The most opaque of them, which gives its colour to all.
    pub(super) sources: i32x8<S>,
    their_coverages: f32x8<S>,
    /// The share of the light that passes them all.
    pub(super) transmittances: f32x8<S>,
}

impl<S: Simd> SampleBlock<S> {
    /// Within reach the frontmost source wins, as it would for a viewer. Beyond reach, the nearest does.
    #[inline(always)]
    fn scores_at(&self, depths: f32x8<S>, reach: f32) -> f32x8<S> {
        let ahead = depths - self.proxy_depths;
        ahead.simd_le(reach).select(ahead, -ahead)
    }

    #[inline(always)]
    fn take(&mut self, wins: mask32x8<S>, source: usize, scores: f32x8<S>) {
        self.sources = wins.select(i32x8::splat(wins.token(), source as i32), self.sources);
        overwrite(&mut self.scores, wins, scores);
    }
}

impl<S: Simd> Tints<S> {
    #[inline(always)]
    fn add(&mut self, source: usize, is_shown: mask32x8<S>, coverages: f32x8<S>) {
        let is_most_opaque = is_shown & coverages.simd_gt(self.their_coverages);
        self.transmittances *= 1.0 - is_shown.select(coverages, f32x8::splat(coverages.simd, 0.0));
        self.sources = is_most_opaque.select(i32x8::splat(is_shown.token(), source as i32), self.sources);
        overwrite(&mut self.their_coverages, is_most_opaque, coverages);
    }
}

/// Calls `visit(number, block)` for the blocks that each triangle may cover, in order.
#[inline(always)]
fn draw<S: Simd, T>(
    simd: S,
    triangles: &[(ScreenTriangle, T)],
    grid: BlockGrid,
    mut visit: impl FnMut(usize, RowSamples<S>),
) {
    for (first, chunk) in (0..).step_by(LANES).zip(triangles.chunks(LANES)) {
        TrianglePack::of(chunk.iter().map(|(screen, _)| screen.0)).load(simd).draw(
            lane_numbers(simd).simd_lt(chunk.len() as i32 as f32),
            grid,
            #[inline(always)]
            |lane, samples| visit(first + lane, samples),
        );
    }
}

/// A place within each sample. Regular places would beat against a fine, regular pattern.
#[inline(always)]
fn jittered<S: Simd>([xs, ys]: [f32x8<S>; 2]) -> [f32x8<S>; 2] {
    let columns: u32x8<S> = xs.to_int::<i32x8<S>>().bitcast();
    let rows: u32x8<S> = ys.to_int::<i32x8<S>>().bitcast();
    let seed = (columns * 0x9E37_79B1) ^ (rows * 0x85EB_CA6B);
    let hash: i32x8<S> = ((seed ^ (seed >> 15)) * 0x2C1B_3C6D).bitcast();
    let across: f32x8<S> = ((hash >> 24) & 0xFF).to_float();
    let down: f32x8<S> = ((hash >> 16) & 0xFF).to_float();
    [xs + (across + 0.5) * (1.0 / 256.0), ys + (down + 0.5) * (1.0 / 256.0)]
}

impl<S: Simd> TileSamples<S> {
    /// The grid has the samples of whole groups of texels, each of this size.
    #[inline(always)]
    pub(super) fn of(simd: S, subject: &PatchSource, tile: &TexelTile, group: [u32; 2]) -> Self {
        let samples = |axis: usize| tile.size[axis].next_multiple_of(group[axis]) as usize * subject.samples();
        let grid = BlockGrid::around([samples(0), samples(1)]);
        let none = i32x8::splat(simd, NONE);
        let proxy_depths = f32x8::splat(simd, f32::NAN);
        let empty =
            SampleBlock { proxies: none, proxy_depths, sources: none, scores: f32x8::splat(simd, -subject.limit()) };
        let mut samples = Self { grid, blocks: Vec::new(), tints: Vec::new() };
        samples.blocks.resize(grid.buffer_length(), empty);
        let blocks = &mut samples.blocks[..];
        draw(
            simd,
            &tile.proxy,
            grid,
            #[inline(always)]
            |number, RowSamples { index, is_covered, depths, .. }| {
                let block = &mut blocks[index];
                block.proxies = is_covered.select(i32x8::splat(simd, number as i32), block.proxies);
                overwrite(&mut block.proxy_depths, is_covered, depths);
            },
        );
        let opaque = tile.sources.partition_point(|(_, source)| source.cover == Opacity::Whole);
        let reach = subject.reach;
        draw(
            simd,
            &tile.sources[..opaque],
            grid,
            #[inline(always)]
            |number, RowSamples { index, is_covered, depths, .. }| {
                let block = &mut blocks[index];
                let scores = block.scores_at(depths, reach);
                block.take(is_covered & scores.simd_ge(block.scores), number, scores);
            },
        );
        if opaque < tile.sources.len() {
            samples.draw_with_alpha(simd, subject, tile, opaque);
        }
        samples
    }

    /// It draws the sources from the `first` on.
    #[inline(always)]
    fn draw_with_alpha(&mut self, simd: S, subject: &PatchSource, tile: &TexelTile, first: usize) {
        if tile.sources.last().is_some_and(|(_, source)| source.cover == Opacity::Translucent) {
            let sources = i32x8::splat(simd, NONE);
            let clear =
                Tints { sources, their_coverages: f32x8::splat(simd, 0.0), transmittances: f32x8::splat(simd, 1.0) };
            self.tints.resize(self.blocks.len(), clear);
        }
        // Most are hidden, and so are never prepared.
        let mut last: Option<(usize, Prepared)> = None;
        draw(
            simd,
            &tile.sources[first..],
            self.grid,
            #[inline(always)]
            |number, RowSamples { index, places, is_covered, depths }| {
                let number = first + number;
                let (screen, source) = &tile.sources[number];
                let is_translucent = source.cover == Opacity::Translucent;
                let block = &mut self.blocks[index];
                let scores = block.scores_at(depths, subject.reach);
                let slack = if is_translucent { subject.decal_slack } else { 0.0 };
                let is_shown = is_covered & scores.simd_ge(block.scores - slack);
                if is_shown.all_false() {
                    return;
                }
                let (_, Prepared { surface, weights, .. }) = match &mut last {
                    Some(known) if known.0 == number => known,
                    other => other.insert((number, subject.prepare_cover(screen, *source))),
                };
                if is_translucent {
                    let centres = transform_points(weights, [places[0] + 0.5, places[1] + 0.5]);
                    self.tints[index].add(number, is_shown, surface.coverages(centres));
                } else {
                    let alphas = surface.alphas(transform_points(weights, jittered(places)));
                    block.take(is_shown & alphas.simd_ge(surface.cutoff()), number, scores);
                }
            },
        );
    }
}
