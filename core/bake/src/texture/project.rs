//! The CPU's per-texel work: shades what the samples of a tile see, and filters that down to texels.
//!
//! Each lane is one texel of a group of four by two. A triangle is shaded once for each group that it shows in.

use fearless_simd::prelude::*;
use fearless_simd::{f32x8, i32x8};
use glam::{Affine2, Vec3A};
use wpd_base::{LANES, Vec3Lanes, transform_points, with_simd};
use wpd_scene::{CornerAxes, SurfaceLanes};

use super::samples::{NONE, TileSamples};
use super::subject::{PatchSource, Prepared};
use super::texel::{Texel, TexelSums};
use super::tiles::TexelTile;

/// Texels across and down a group.
const GROUP: [u32; 2] = [4, 2];
/// Each lane's column and row in its group.
const LANE_PLACES: [[f32; LANES]; 2] =
    [[0.0, 1.0, 2.0, 3.0, 0.0, 1.0, 2.0, 3.0], [0.0, 0.0, 0.0, 0.0, 1.0, 1.0, 1.0, 1.0]];

/// Few tiles show more.
const MAX_EXPECTED_SOURCES: usize = 256;

/// Shades the triangles of a tile that some sample sees.
struct TileShader<'a> {
    subject: &'a PatchSource<'a>,
    tile: &'a TexelTile,
    /// Each has the way from a sample to its corner weights, and its normals as [`Vec3Lanes::interpolate`] takes them.
    proxies: Vec<(Affine2, [Vec3A; 3])>,
    prepared: Vec<(Prepared<'a>, CornerAxes)>,
    /// Each source has its index in `prepared`, once it is there.
    places: Vec<u32>,
}

/// The samples of one group of texels. There are `SIDE` along each side of a texel, and `COUNT` in all.
#[derive(Clone, Copy)]
struct TexelGroup<S: Simd, const SIDE: usize, const COUNT: usize> {
    first_block: usize,
    blocks_across: usize,
    /// The middle of each texel's first sample.
    origins: [f32x8<S>; 2],
}

pub(crate) fn project(subject: &PatchSource, tile: &TexelTile) -> Vec<Texel> {
    let proxies = tile.proxy.iter().map(|(screen, [a, b, c])| (screen.weights(), [*a, b - a, c - a].map(Vec3A::from)));
    let places = vec![u32::MAX; tile.sources.len()];
    let prepared = Vec::with_capacity(tile.sources.len().min(MAX_EXPECTED_SOURCES));
    let mut shader = TileShader { subject, tile, proxies: proxies.collect(), prepared, places };
    with_simd!(simd => {
        let samples = TileSamples::of(simd, subject, tile, GROUP);
        shader.resolve(simd, &samples)
    })
}

/// It is [`NONE`] if all are.
#[inline(always)]
fn highest<S: Simd>(numbers: &[i32x8<S>]) -> i32 {
    let mut highest = numbers[0];
    for &other in &numbers[1..] {
        highest = highest.max(other);
    }
    highest.reduce_max()
}

impl<S: Simd, const SIDE: usize, const COUNT: usize> TexelGroup<S, SIDE, COUNT> {
    /// `x` and `y` are those of its first texel.
    #[inline(always)]
    fn at(simd: S, x: usize, y: usize, blocks_across: usize) -> Self {
        let columns = f32x8::load_array(simd, LANE_PLACES[0]) + x as i32 as f32;
        let rows = f32x8::load_array(simd, LANE_PLACES[1]) + y as i32 as f32;
        let origins = [columns * SIDE as f32 + 0.5, rows * SIDE as f32 + 0.5];
        Self { first_block: y * SIDE * blocks_across + x * SIDE / LANES, blocks_across, origins }
    }

    /// Gives the field for the first sample of every texel, then for the second, and so on.
    #[inline(always)]
    fn by_sample<T, V: SimdBase<S>>(&self, blocks: &[T], field: impl Fn(&T) -> V) -> [V; COUNT] {
        let mut values = [field(&blocks[self.first_block]); COUNT];
        for (row, values) in values.chunks_mut(SIDE).enumerate() {
            let upper = self.first_block + row * self.blocks_across;
            let lower = upper + SIDE * self.blocks_across;
            if SIDE == 2 {
                (values[0], values[1]) = field(&blocks[upper]).deinterleave(field(&blocks[lower]));
            } else {
                let (upper_even, upper_odd) = field(&blocks[upper]).deinterleave(field(&blocks[upper + 1]));
                let (lower_even, lower_odd) = field(&blocks[lower]).deinterleave(field(&blocks[lower + 1]));
                (values[0], values[2]) = upper_even.deinterleave(lower_even);
                (values[1], values[3]) = upper_odd.deinterleave(lower_odd);
            }
        }
        values
    }

    /// Where a sample lies in its texel: its column is in the second byte, and its row in the third.
    #[inline(always)]
    fn offset(sample: usize) -> i32 {
        ((sample % SIDE) << 8 | (sample / SIDE) << 16) as i32
    }

    #[inline(always)]
    fn places(&self, offsets: i32x8<S>, scales: f32x8<S>) -> [f32x8<S>; 2] {
        let columns: f32x8<S> = ((offsets >> 8) & 0xFF).to_float();
        let rows: f32x8<S> = (offsets >> 16).to_float();
        [self.origins[0] + columns * scales, self.origins[1] + rows * scales]
    }

    /// It is None if no sample lies on the proxy.
    #[inline(always)]
    fn texels(&self, shader: &mut TileShader, samples: &TileSamples<S>) -> Option<TexelSums<S>> {
        let mut sums = self.on_proxy(shader, self.by_sample(&samples.blocks, |block| block.proxies))?;
        let sources = self.by_sample(&samples.blocks, |block| block.sources);
        if samples.tints.is_empty() {
            self.add_sources(shader, sources, None, &mut sums);
            return Some(sums);
        }
        let mut weights = self.by_sample(&samples.tints, |tints| tints.transmittances);
        self.add_sources(shader, sources, Some(&weights), &mut sums);
        for weight in &mut weights {
            *weight = 1.0 - *weight;
        }
        self.add_sources(shader, self.by_sample(&samples.tints, |tints| tints.sources), Some(&weights), &mut sums);
        Some(sums)
    }

    /// Each texel takes the proxy's normal at the first of its samples that lies on it.
    #[inline(always)]
    fn on_proxy(&self, shader: &TileShader, proxies: [i32x8<S>; COUNT]) -> Option<TexelSums<S>> {
        let simd = proxies[0].simd;
        let mut firsts = i32x8::splat(simd, NONE);
        let mut offsets = i32x8::splat(simd, 0);
        let mut inside = i32x8::splat(simd, 0);
        for sample in (0..COUNT).rev() {
            let is_inside = proxies[sample].simd_gt(NONE);
            firsts = is_inside.select(proxies[sample], firsts);
            offsets = is_inside.select(i32x8::splat(simd, Self::offset(sample)), offsets);
            inside -= is_inside.to_vector();
        }
        if firsts.simd_eq(NONE).all_true() {
            return None;
        }
        let places = self.places(offsets, f32x8::splat(simd, 1.0));
        let mut normals = Vec3Lanes::splat(simd, Vec3A::Z);
        while let proxy @ 0.. = firsts.reduce_max() {
            let (weights, steps) = &shader.proxies[proxy as usize];
            let is_its = firsts.simd_eq(proxy);
            normals =
                Vec3Lanes::select(is_its, Vec3Lanes::interpolate(steps, transform_points(weights, places)), normals);
            firsts |= is_its.to_vector();
        }
        let hits = f32x8::splat(simd, 0.0);
        Some(TexelSums { surface: SurfaceLanes::zero(simd), hits, inside: inside.to_float(), normals })
    }

    /// Adds each source once to a texel, as it is at the middle of its samples there. Without `weights`, each weighs 1.
    #[inline(always)]
    fn add_sources(
        &self,
        shader: &mut TileShader,
        mut sources: [i32x8<S>; COUNT],
        weights: Option<&[f32x8<S>; COUNT]>,
        sums: &mut TexelSums<S>,
    ) {
        let simd = sums.hits.simd;
        let zero = f32x8::splat(simd, 0.0);
        while let source @ 0.. = highest(&sources) {
            // The lowest byte counts the samples.
            let mut offsets = i32x8::splat(simd, 0);
            let mut weight = zero;
            for (sample, sources) in sources.iter_mut().enumerate() {
                let is_its = sources.simd_eq(source);
                offsets += is_its.to_vector() & (Self::offset(sample) + 1);
                *sources |= is_its.to_vector();
                if let Some(weights) = weights {
                    weight += is_its.select(weights[sample], zero);
                }
            }
            let count: f32x8<S> = (offsets & 0xFF).to_float();
            let weight = if weights.is_some() { weight } else { count };
            shader.add(source as usize, self.places(offsets, count.recip()), weight, sums);
        }
    }
}

impl<'a> TileShader<'a> {
    #[inline(always)]
    fn resolve<S: Simd>(&mut self, simd: S, samples: &TileSamples<S>) -> Vec<Texel> {
        let [width, height] = self.tile.size.to_array().map(|side| side as usize);
        let [group_width, group_height] = GROUP.map(|side| side as usize);
        let mut texels = vec![Texel::default(); width * height];
        for (y, rows) in (0..).step_by(group_height).zip(texels.chunks_mut(group_height * width)) {
            for x in (0..width).step_by(group_width) {
                let sums = match self.subject.samples() {
                    2 => TexelGroup::<S, 2, 4>::at(simd, x, y, samples.grid.across).texels(self, samples),
                    _ => TexelGroup::<S, 4, 16>::at(simd, x, y, samples.grid.across).texels(self, samples),
                };
                let Some(sums) = &sums else { continue };
                let encoded = sums.encode(self.tile.right, self.tile.gain);
                for (row, encoded) in rows.chunks_mut(width).zip(encoded.chunks(group_width)) {
                    match row[x..].get_mut(..group_width) {
                        Some(whole) => whole.copy_from_slice(encoded),
                        None => row[x..].copy_from_slice(&encoded[..width - x]),
                    }
                }
            }
        }
        texels
    }

    #[inline(always)]
    fn prepared(&mut self, source: usize) -> &(Prepared<'a>, CornerAxes) {
        if self.places[source] == u32::MAX {
            self.prepare(source);
        }
        &self.prepared[self.places[source] as usize]
    }

    #[inline(never)]
    fn prepare(&mut self, source: usize) {
        let (screen, triangle) = &self.tile.sources[source];
        let prepared = self.subject.prepare_shading(screen, *triangle);
        let axes = prepared.surface.corner_axes();
        self.places[source] = self.prepared.len() as u32;
        self.prepared.push((prepared, axes));
    }

    /// It is never inlined, since it is long and has six callers.
    #[inline(never)]
    fn add<S: Simd>(&mut self, source: usize, places: [f32x8<S>; 2], weights: f32x8<S>, sums: &mut TexelSums<S>) {
        let simd = weights.simd;
        let (Prepared { surface, weights: to_corner_weights, side }, axes) = self.prepared(source);
        simd.vectorize(
            #[inline(always)]
            || {
                // A texel that does not see it is shaded at its centroid, and adds nothing.
                let is_seen = weights.simd_gt(0.0);
                let third = f32x8::splat(simd, 1.0 / 3.0);
                let [u, v] = transform_points(to_corner_weights, places);
                let seen = surface.surfaces(axes, [is_seen.select(u, third), is_seen.select(v, third)]);
                sums.surface.add(&SurfaceLanes { normal: seen.normal * f32x8::splat(simd, *side), ..seen }, weights);
                sums.hits += weights;
            },
        );
    }
}
