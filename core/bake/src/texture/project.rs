//! The CPU's per-texel work: draws the source over a tile, and shades and filters what each texel sees.

use glam::{Affine2, Vec2, Vec3, Vec3A, Vec4};
use wpd_base::vectorised;
use wpd_render::{LANES, RowSamples};
use wpd_scene::{Surface, srgb, to_byte, transform_points};

use super::emission;
use super::subject::{Opacity, PatchSource, Prepared};
use super::tiles::{TexelTile, tangent};

const NONE: u32 = u32::MAX;
/// Normals that agree so well differ by about one step of a normal map, so one normal serves their triangle.
const MIN_FLAT_COSINE: f32 = 0.99997;

/// Each texel ends in a long chain of roots and divisions. In short loops of their own, the processor overlaps those.
const ENCODED_TOGETHER: usize = 32;

/// The four maps' bytes. The normal's fourth byte is a [`Coverage`], and the emission has a shared exponent.
#[derive(Clone, Copy, Debug, Default, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(crate) struct Texel {
    pub(crate) base_color: [u8; 4],
    pub(crate) normal: [u8; 4],
    pub(crate) packed: [u8; 4],
    pub(crate) emissive: [u8; 4],
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) enum Coverage {
    /// It lies on the proxy, but with no source behind it.
    Bare = 1,
    Painted = 2,
}

/// What each sample of a tile sees.
struct TileSamples {
    /// Blocks across, and rows.
    extent: [usize; 2],
    proxy: Vec<[u32; LANES]>,
    proxy_depth: Vec<[f32; LANES]>,
    source: Vec<[u32; LANES]>,
    score: Vec<[f32; LANES]>,
    /// Empty if the tile has nothing translucent.
    tints: Vec<Tint>,
}

/// The translucent sources in front of what a sample sees.
#[derive(Clone, Copy)]
struct Tint {
    /// The most opaque of them, which gives its colour to all.
    source: u32,
    its_coverage: f32,
    /// The share of the light that passes them all.
    transmittance: f32,
}

/// What a texel's samples see.
struct TexelSum {
    number: usize,
    /// It is of `hits` samples, out of those `inside` the proxy.
    surface: Surface,
    hits: f32,
    inside: f32,
    /// It is the proxy's.
    normal: Vec3A,
}

/// Shades each source triangle of a tile that some sample sees.
struct TileShader<'a> {
    subject: &'a PatchSource<'a>,
    tile: &'a TexelTile,
    prepared: Vec<Prepared<'a>>,
    /// Each source has its index in `prepared`.
    places: Vec<u32>,
}

pub(crate) fn project(subject: &PatchSource, tile: &TexelTile) -> Vec<Texel> {
    let [width, height] = tile.size.to_array().map(|side| side as usize * subject.samples());
    let count = width.div_ceil(LANES) * height;
    let mut samples = TileSamples {
        extent: [width.div_ceil(LANES), height],
        proxy: vec![[NONE; LANES]; count],
        // Nothing compares as near to this, so samples off the proxy take no source.
        proxy_depth: vec![[f32::NAN; LANES]; count],
        source: vec![[NONE; LANES]; count],
        score: vec![[-subject.limit(); LANES]; count],
        tints: Vec::new(),
    };
    vectorised(
        #[inline(always)]
        || {
            samples.draw_proxy(tile);
            samples.draw_sources(subject, tile);
            match subject.samples() {
                2 => samples.resolve::<2, 4>(subject, tile),
                _ => samples.resolve::<4, 16>(subject, tile),
            }
        },
    )
}

impl TileSamples {
    #[inline(always)]
    fn draw_proxy(&mut self, tile: &TexelTile) {
        for (number, (screen, _)) in (0..).zip(&tile.proxy) {
            screen.blocks(
                self.extent,
                #[inline(always)]
                |RowSamples { index, depths, .. }| {
                    let mut owners = self.proxy[index];
                    let mut known = self.proxy_depth[index];
                    for lane in 0..LANES {
                        owners[lane] = if depths[lane].is_nan() { owners[lane] } else { number };
                        known[lane] = if depths[lane].is_nan() { known[lane] } else { depths[lane] };
                    }
                    self.proxy[index] = owners;
                    self.proxy_depth[index] = known;
                },
            );
        }
    }

    /// Within reach the frontmost source wins, as it would for a viewer. Beyond reach, the nearest does.
    #[inline(always)]
    fn draw_sources(&mut self, subject: &PatchSource, tile: &TexelTile) {
        for (number, (screen, source)) in (0..).zip(&tile.sources) {
            let cover = subject.cover(*source);
            let alpha = (cover != Opacity::Whole).then(|| subject.prepare_cover(screen, *source));
            if cover == Opacity::Translucent && self.tints.is_empty() {
                self.tints =
                    vec![Tint { source: NONE, its_coverage: 0.0, transmittance: 1.0 }; self.score.len() * LANES];
            }
            screen.blocks(
                self.extent,
                #[inline(always)]
                |RowSamples { index, corner, depths }| {
                    let mut scores = self.proxy_depth[index];
                    let mut best = self.score[index];
                    let mut owners = self.source[index];
                    for lane in 0..LANES {
                        let ahead = depths[lane] - scores[lane];
                        scores[lane] = if ahead <= subject.reach { ahead } else { -ahead };
                    }
                    match &alpha {
                        Some(alpha) if cover == Opacity::Translucent => {
                            let shown = std::array::from_fn(|lane| scores[lane] >= best[lane] - subject.decal_slack);
                            return alpha.tint(number, shown, corner, &mut self.tints[index * LANES..][..LANES]);
                        }
                        Some(alpha) => scores = alpha.cut(scores, best, corner),
                        None => {}
                    }
                    for lane in 0..LANES {
                        owners[lane] = if scores[lane] >= best[lane] { number } else { owners[lane] };
                        best[lane] = if scores[lane] >= best[lane] { scores[lane] } else { best[lane] };
                    }
                    self.score[index] = best;
                    self.source[index] = owners;
                },
            );
        }
    }

    /// Filters the samples down to texels.
    #[inline(always)]
    fn resolve<const SIDE: usize, const COUNT: usize>(&self, subject: &PatchSource, tile: &TexelTile) -> Vec<Texel> {
        let proxy_weights: Vec<Affine2> = tile.proxy.iter().map(|(screen, _)| screen.weights()).collect();
        let is_flat = |[a, b, c]: [Vec3; 3]| a.dot(b).min(a.dot(c)) >= MIN_FLAT_COSINE;
        let is_flat: Vec<bool> = tile.proxy.iter().map(|(_, normals)| is_flat(*normals)).collect();
        let mut shading = TileShader { subject, tile, prepared: Vec::new(), places: vec![NONE; tile.sources.len()] };
        let offsets: [Vec2; COUNT] = std::array::from_fn(|i| Vec2::new((i % SIDE) as f32, (i / SIDE) as f32) + 0.5);
        let mut texels = vec![Texel::default(); tile.size.element_product() as usize];
        let mut sums = Vec::with_capacity(ENCODED_TOGETHER);
        let [width, height] = tile.size.to_array().map(|side| side as usize);
        for (number, (x, y)) in (0..height).flat_map(|y| (0..width).map(move |x| (x * SIDE, y * SIDE))).enumerate() {
            let mut proxies = [NONE; COUNT];
            let mut sources = [NONE; COUNT];
            for row in 0..SIDE {
                let start = (y + row) * self.extent[0] * LANES + x;
                proxies[row * SIDE..][..SIDE].copy_from_slice(&self.proxy.as_flattened()[start..][..SIDE]);
                sources[row * SIDE..][..SIDE].copy_from_slice(&self.source.as_flattened()[start..][..SIDE]);
            }
            let Some(first) = proxies.iter().position(|&proxy| proxy != NONE) else { continue };
            let corner = Vec2::new(x as i32 as f32, y as i32 as f32);
            let mut places = offsets;
            places.iter_mut().for_each(|place| *place += corner);
            let mut sum = Surface::default();
            let mut hits = 0.0;
            let mut weights = [1.0; COUNT];
            if !self.tints.is_empty() {
                let tints: [Tint; COUNT] =
                    std::array::from_fn(|i| self.tints[(y + i / SIDE) * self.extent[0] * LANES + x + i % SIDE]);
                weights = tints.map(|tint| tint.transmittance);
                hits += shading.add(&mut sum, tints.map(|tint| tint.source), &weights.map(|it| 1.0 - it), &places);
            }
            hits += shading.add(&mut sum, sources, &weights, &places);
            let proxy = proxies[first] as usize;
            let [a, b, c] = &tile.proxy[proxy].1;
            let mut normal = Vec3A::from(*a);
            if !is_flat[proxy] {
                let at = proxy_weights[proxy].transform_point2(corner + offsets[first]);
                let blend = normal + (Vec3A::from(*b) - normal) * at.x + (Vec3A::from(*c) - normal) * at.y;
                normal = blend.normalize_or(normal);
            }
            let inside = proxies.iter().filter(|&&proxy| proxy != NONE).count() as f32 / tile.gain;
            sums.push(TexelSum { number, surface: sum, hits, inside, normal });
            if sums.len() == ENCODED_TOGETHER {
                TexelSum::encode_all(&mut sums, tile.right.into(), &mut texels);
            }
        }
        TexelSum::encode_all(&mut sums, tile.right.into(), &mut texels);
        texels
    }
}

impl TexelSum {
    #[inline(always)]
    fn encode_all(sums: &mut Vec<Self>, right: Vec3A, texels: &mut [Texel]) {
        let mut frames = [TangentFrame::default(); ENCODED_TOGETHER];
        for (frame, sum) in frames.iter_mut().zip(&*sums) {
            *frame = TangentFrame::of(sum.normal, right);
        }
        for (frame, sum) in frames.iter().zip(&*sums) {
            texels[sum.number] = Texel::encode(&sum.surface, sum.hits, sum.inside, *frame);
        }
        sums.clear();
    }
}

impl Prepared<'_> {
    /// Takes the samples that fall in holes out of the running, if any would win.
    #[inline(always)]
    fn cut(&self, mut scores: [f32; LANES], best: [f32; LANES], corner: Vec2) -> [f32; LANES] {
        if (0..LANES).fold(false, |any, lane| any | (scores[lane] >= best[lane])) {
            let first = corner.as_ivec2();
            let places = transform_points(&self.weights, |lane| jittered(first.x + lane as i32, first.y));
            let alphas = self.surface.alphas_at::<LANES>(&places);
            let cutoff = self.surface.cutoff();
            for lane in 0..LANES {
                scores[lane] = if alphas[lane] >= cutoff { scores[lane] } else { f32::NAN };
            }
        }
        scores
    }

    #[inline(always)]
    fn tint(&self, source: u32, shown: [bool; LANES], corner: Vec2, tints: &mut [Tint]) {
        if shown == [false; LANES] {
            return;
        }
        let places = transform_points(&self.weights, |lane| corner + Vec2::new(lane as i32 as f32 + 0.5, 0.5));
        let alphas = self.surface.alphas_at::<LANES>(&places);
        for (lane, tint) in tints.iter_mut().enumerate().filter(|(lane, _)| shown[*lane]) {
            let coverage = self.surface.coverage_of(alphas[lane]);
            tint.transmittance *= 1.0 - coverage;
            if coverage > tint.its_coverage {
                *tint = Tint { source, its_coverage: coverage, ..*tint };
            }
        }
    }
}

/// A place within this sample. Regular places would beat against a fine, regular pattern.
#[inline(always)]
fn jittered(x: i32, y: i32) -> Vec2 {
    let seed = (x as u32).wrapping_mul(0x9E37_79B1) ^ (y as u32).wrapping_mul(0x85EB_CA6B);
    let hash = (seed ^ seed >> 15).wrapping_mul(0x2C1B_3C6D);
    Vec2::new(x as f32, y as f32)
        + (Vec2::new((hash >> 24) as i32 as f32, (hash >> 16 & 0xFF) as i32 as f32) + 0.5) / 256.0
}

impl TileShader<'_> {
    /// Adds each of the samples' sources once, as it is at the middle of its samples. Returns the weight added.
    #[inline(always)]
    fn add<const COUNT: usize>(
        &mut self,
        sum: &mut Surface,
        mut sources: [u32; COUNT],
        weights: &[f32; COUNT],
        places: &[Vec2; COUNT],
    ) -> f32 {
        let mut total = 0.0;
        for start in 0..COUNT {
            let source = sources[start];
            if source == NONE {
                continue;
            }
            let mut middle = Vec2::ZERO;
            let mut count = 0.0;
            let mut weight = 0.0;
            for sample in start..COUNT {
                if sources[sample] == source {
                    sources[sample] = NONE;
                    middle += places[sample];
                    count += 1.0;
                    weight += weights[sample];
                }
            }
            if self.places[source as usize] == NONE {
                self.places[source as usize] = self.prepared.len() as u32;
                let (screen, triangle) = &self.tile.sources[source as usize];
                self.prepared.push(self.subject.prepare_shading(screen, *triangle));
            }
            let Prepared { surface, weights, side } = &self.prepared[self.places[source as usize] as usize];
            let seen = surface.surface(weights.transform_point2(middle / count));
            sum.add(&Surface { normal: seen.normal * *side, ..seen }, weight);
            total += weight;
        }
        total
    }
}

/// The proxy's own axes at a texel.
#[derive(Clone, Copy, Default)]
pub(crate) struct TangentFrame {
    tangent: Vec3A,
    bitangent: Vec3A,
    normal: Vec3A,
}

impl TangentFrame {
    /// `right` is the direction of u.
    #[inline(always)]
    pub(crate) fn of(normal: Vec3A, right: Vec3A) -> Self {
        let tangent = tangent(normal, right);
        Self { tangent, bitangent: normal.cross(tangent), normal }
    }
}

impl Texel {
    pub(crate) fn is_at_least(&self, coverage: Coverage) -> bool {
        self.normal[3] >= coverage as u8
    }

    /// `sum` is of `hits` samples, out of those `inside` the proxy.
    #[inline(always)]
    pub(crate) fn encode(sum: &Surface, hits: f32, inside: f32, frame: TangentFrame) -> Texel {
        if hits < 1e-3 {
            return Texel { normal: [0, 0, 0, Coverage::Bare as u8], ..Texel::default() };
        }
        let TangentFrame { tangent, bitangent, normal } = frame;
        let bump = Vec3A::new(sum.normal.dot(tangent), sum.normal.dot(bitangent), sum.normal.dot(normal).max(0.0));
        let bump = bump.normalize_or(Vec3A::Z) * 0.5 + 0.501;
        let mean = 1.0 / hits;
        let bytes = |values: Vec4| [to_byte(values.x), to_byte(values.y), to_byte(values.z), to_byte(values.w)];
        Texel {
            base_color: srgb::encode((sum.base_color * mean).into(), to_byte(hits / inside)),
            normal: [to_byte(bump.x), to_byte(bump.y), to_byte(bump.z), Coverage::Painted as u8],
            packed: bytes(sum.packed * mean),
            emissive: if sum.emissive == Vec3A::ZERO { [0; 4] } else { emission::encode((sum.emissive * mean).into()) },
        }
    }
}
