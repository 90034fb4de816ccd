//! What a patch is baked from: placed copies of parts, with their materials at hand.

use glam::{Affine2, Affine3A, Vec2, Vec3A};
use wpd_base::parallel;
use wpd_render::ScreenTriangle;
use wpd_scene::{AlphaMode, Geometry, Library, Orientation, Shader, SurfaceTriangle, TextureSlot};

use super::uv_density::UvDensity;
use crate::context::Result;
use crate::distinct::distinct;
use crate::shape::{BoxTree, Fill, Lod, LodKind, Part, PartRef, PartTriangle, PlacedPart};

/// A child's texels are filtered already, and a whole footprint on top of that would blur them.
const BAKED_FOOTPRINT: f32 = 0.6;
const MIN_DENSE_TRIANGLES: usize = 1 << 17;
const MIN_COPIES_IN_TREE: usize = 64;

pub(crate) struct PatchSource<'a> {
    pub(crate) fill: Fill,
    pub(crate) lod: &'a Lod,
    pub(crate) parts: Vec<ShadedPart>,
    pub(crate) copies: Vec<SourceCopy>,
    /// None where the copies are too few to need it.
    pub(super) copy_boxes: Option<BoxTree>,
    /// The source within this distance in front of the proxy is what the proxy stands for.
    pub(crate) reach: f32,
    /// A decal may lie this far behind the surface that it tints.
    pub(crate) decal_slack: f32,
}

pub(crate) struct ShadedPart {
    pub(crate) part: Part,
    /// There is one for each primitive.
    pub(crate) shaders: Vec<Shader>,
    pub(super) has_two_sided: bool,
    pub(super) has_one_sided: bool,
    footprint: f32,
    uv_density: UvDensity,
}

pub(crate) struct SourceCopy {
    pub(crate) part: usize,
    /// It leads to the LOD's space.
    pub(crate) transform: Affine3A,
    pub(crate) orientation: Orientation,
    pub(super) centre: Vec3A,
    pub(super) half_size: Vec3A,
}

#[derive(Clone, Copy)]
pub(crate) struct SourceTriangle {
    pub(crate) copy: u32,
    /// Its number in the copy's part.
    pub(crate) triangle: u32,
    pub(crate) cover: Opacity,
}

/// How a source triangle covers a sample. `gpu/project.wgsl` knows these by number.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Opacity {
    Whole = 0,
    /// Wholly or not at all, by an alpha test.
    Tested = 1,
    /// In part, over whatever lies behind it.
    Translucent = 2,
}

/// A source triangle, with the way from a sample to its corner weights.
pub(crate) struct Prepared<'a> {
    pub(crate) surface: SurfaceTriangle<'a>,
    pub(crate) weights: Affine2,
    /// -1 where its back is seen.
    pub(crate) side: f32,
}

impl ShadedPart {
    #[inline]
    pub(super) fn cover(&self, triangle: u32) -> Opacity {
        let shader = || &self.shaders[self.part.triangles[triangle as usize].primitive as usize];
        match self.part.fill {
            Fill::Solid => Opacity::Whole,
            Fill::Blended if shader().is_translucent() => Opacity::Translucent,
            // Modelled leaves and twigs have no holes of their own.
            _ if shader().material.alpha == AlphaMode::Opaque => Opacity::Whole,
            Fill::CutOut | Fill::Blended => Opacity::Tested,
        }
    }
}

impl<'a> PatchSource<'a> {
    /// Lengths are in the LOD's units.
    pub(crate) fn new(
        lod: &'a Lod,
        fill: Fill,
        sources: &[PlacedPart],
        min_reach: f32,
        library: &Library,
    ) -> Result<Self> {
        let (part_refs, numbers) = distinct(sources.iter().map(|source| (source.part.look_key, &*source.part)));
        let copy = |(source, part): (&PlacedPart, usize)| {
            let (min, max) = source.bounds();
            let centre = Vec3A::from(min + max) * 0.5;
            let half_size = Vec3A::from(max - min) * 0.5;
            let transform = source.transform;
            SourceCopy { part, transform, orientation: Orientation::of(&transform), centre, half_size }
        };
        let copies: Vec<SourceCopy> = sources.iter().zip(numbers).map(copy).collect();
        let boxes = copies.iter().map(|copy| [copy.centre - copy.half_size, copy.centre + copy.half_size]);
        let is_searched = matches!(lod.kind, LodKind::Near) && copies.len() >= MIN_COPIES_IN_TREE;
        let copy_boxes = is_searched.then(|| BoxTree::new(&Vec::from_iter(boxes)));
        let shade = |source: &&PartRef| {
            let footprint = if source.is_baked() { BAKED_FOOTPRINT } else { 1.0 };
            let part = source.load(library)?;
            let shaders = source.shaders(library)?;
            let drawn = || shaders.iter().zip(&part.mesh.0).filter(|(_, geometry)| !geometry.indices.is_empty());
            let has_two_sided = drawn().any(|(shader, _)| shader.material.two_sided);
            let has_one_sided = drawn().any(|(shader, _)| !shader.material.two_sided);
            Ok(ShadedPart { part, shaders, has_two_sided, has_one_sided, footprint, uv_density: UvDensity::default() })
        };
        let parts: Vec<ShadedPart> = parallel::map(&part_refs, 1, shade).into_iter().collect::<Result<_>>()?;
        let reach = match lod.kind {
            // The error is a mean of sorts, and the surface may stray twice as far.
            LodKind::Near => (lod.error * 2.0).max(min_reach),
            LodKind::Exact | LodKind::Cards(_) | LodKind::Clusters(_) => f32::MAX,
        };
        Ok(Self { fill, lod, parts, copies, copy_boxes, reach, decal_slack: 0.05 * min_reach })
    }

    pub(super) fn shaders(&self) -> impl Iterator<Item = &Shader> {
        self.parts.iter().flat_map(|part| &part.shaders)
    }

    /// Whether a single chart or tile is work enough for a thread.
    pub(super) fn is_dense(&self) -> bool {
        self.parts.iter().any(|it| it.part.triangles.len() >= MIN_DENSE_TRIANGLES)
    }

    #[inline]
    pub(crate) fn part(&self, source: SourceTriangle) -> &ShadedPart {
        &self.parts[self.copies[source.copy as usize].part]
    }

    pub(crate) fn lookup(&self, source: SourceTriangle) -> (&PartTriangle, &Geometry, &Shader) {
        let ShadedPart { part, shaders, .. } = self.part(source);
        let triangle = &part.triangles[source.triangle as usize];
        (triangle, &part.mesh.0[triangle.primitive as usize], &shaders[triangle.primitive as usize])
    }

    /// It is for its colour, which is looked up once a texel.
    #[inline]
    pub(crate) fn prepare_shading(&self, screen: &ScreenTriangle, source: SourceTriangle) -> Prepared<'_> {
        let mut prepared = self.prepare(screen, source, self.shading_spacing(source));
        let ShadedPart { part, uv_density, .. } = self.part(source);
        let texels = || 0.5 * screen.facing().abs() / self.samples().pow(2) as f32;
        prepared.surface.prefer_levels_at_hand(|uv_set| uv_density.is_stray(part, source.triangle, uv_set, texels()));
        prepared
    }

    /// It is for its alpha, which is looked up at each sample.
    #[inline]
    pub(crate) fn prepare_cover(&self, screen: &ScreenTriangle, source: SourceTriangle) -> Prepared<'_> {
        let prepared = self.prepare(screen, source, 1.0);
        match source.cover {
            Opacity::Tested => Prepared { surface: prepared.surface.unfiltered(), ..prepared },
            Opacity::Whole | Opacity::Translucent => prepared,
        }
    }

    #[inline]
    fn shading_spacing(&self, source: SourceTriangle) -> f32 {
        self.samples() as f32 * self.part(source).footprint
    }

    /// Gives the mip level of each slot for shading, and then that of the base colour for its alpha.
    pub(crate) fn mip_levels(&self, screen: &ScreenTriangle, source: SourceTriangle) -> [(TextureSlot, usize); 7] {
        let for_shading = self.prepare_shading(screen, source).surface;
        let mut levels = [(TextureSlot::BaseColor, for_shading.level(TextureSlot::BaseColor)); 7];
        levels[..6].copy_from_slice(&TextureSlot::ALL.map(|slot| (slot, for_shading.level(slot))));
        // An alpha test may read the finest level, which an opaque surface must not ask for.
        if let Some(mips) = self.lookup(source).2.mips(TextureSlot::BaseColor)
            && source.cover != Opacity::Whole
        {
            levels[6].1 =
                mips.level_for_alpha(self.prepare_cover(screen, source).surface.level(TextureSlot::BaseColor));
        }
        levels
    }

    /// `spacing` is the distance between the places where it will be sampled, in samples.
    fn prepare(&self, screen: &ScreenTriangle, source: SourceTriangle, spacing: f32) -> Prepared<'_> {
        let (triangle, geometry, shader) = self.lookup(source);
        let orientation = &self.copies[source.copy as usize].orientation;
        let weights = screen.weights();
        let steps = Vec2::AXES.map(|axis| weights.matrix2 * axis * spacing);
        let surface = shader.triangle(geometry, triangle.indices, steps).oriented(orientation);
        Prepared { surface, weights, side: screen.facing().signum() * orientation.flip }
    }

    /// So many lie along each side of a texel. What has holes needs finer steps of coverage.
    pub(crate) fn samples(&self) -> usize {
        if self.fill == Fill::Solid { 2 } else { 4 }
    }

    /// Beyond this distance from the proxy, the source is ignored.
    pub(crate) fn limit(&self) -> f32 {
        match (&self.lod.kind, self.fill) {
            (LodKind::Near, Fill::Solid) => self.reach * 3.0,
            (LodKind::Near, _) => self.reach,
            _ => f32::MAX,
        }
    }
}
