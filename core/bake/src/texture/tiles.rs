//! Splits a patch's charts into tiles, and finds the source triangles that each tile may show.
//!
//! A tile is the unit of per-texel work, and holds all that a back end needs for it.

use glam::{Affine2, Affine3A, UVec2, Vec3};
use rustc_hash::FxHashMap;
use wpd_render::ScreenTriangle;
use wpd_scene::{Shader, SurfaceTriangle};

use super::charts::{Chart, area_vector};
use super::layout::Frame;
use crate::shape::{Fill, Kind, Part, Rung};

const TILE_SIDE: u32 = 64;

/// What is baked onto what.
pub(crate) struct Subject<'a> {
    pub(crate) part: &'a Part,
    pub(crate) fill: Fill,
    pub(crate) rung: &'a Rung,
    /// For each primitive of the model.
    pub(crate) shaders: Vec<Shader>,
    /// Emission is stored as a share of this.
    pub(crate) brightest: f32,
    /// The source within this distance in front of the proxy is what the proxy stands for.
    pub(crate) reach: f32,
}

pub(crate) struct Tile {
    /// In the patch.
    pub(crate) corner: UVec2,
    pub(crate) size: UVec2,
    /// The direction of u, in the model.
    pub(crate) right: Vec3,
    /// In samples, with the normals at their corners.
    pub(crate) proxy: Vec<(ScreenTriangle, [Vec3; 3])>,
    /// In samples, with their numbers in the part, in order.
    pub(crate) sources: Vec<(ScreenTriangle, u32)>,
}

/// A source triangle, with the way from a sample to its corner weights.
pub(crate) struct Prepared<'a> {
    pub(crate) surface: SurfaceTriangle<'a>,
    pub(crate) weights: Affine2,
    /// -1 where its back is seen.
    pub(crate) side: f32,
}

impl Subject<'_> {
    /// `spacing` is the distance between the places where it will be sampled, in samples.
    pub(crate) fn prepare(&self, screen: &ScreenTriangle, number: u32, spacing: f32) -> Prepared<'_> {
        let triangle = &self.part.triangles[number as usize];
        let (primitive, weights) = (triangle.primitive as usize, screen.weights());
        let steps = [weights.matrix2.x_axis * spacing, weights.matrix2.y_axis * spacing];
        let surface = self.shaders[primitive].triangle(&self.part.mesh.0[primitive], triangle.indices, steps);
        Prepared { surface, weights, side: screen.facing().signum() }
    }

    /// Along each side of a texel. Cut-outs need finer steps of coverage.
    pub(crate) fn samples(&self) -> usize {
        if self.fill == Fill::CutOut { 4 } else { 2 }
    }

    /// Beyond this distance from the proxy, the source is ignored.
    pub(crate) fn limit(&self) -> f32 {
        match (&self.rung.kind, self.fill) {
            (Kind::Near, Fill::Solid) => self.reach * 3.0,
            (Kind::Near, Fill::CutOut) => self.reach,
            _ => f32::MAX,
        }
    }

    pub(super) fn tiles(&self, number: usize, chart: &Chart, frame: Frame) -> Vec<Tile> {
        let samples = self.samples() as f32;
        let to_samples = Affine3A::from_scale(Vec3::new(samples, samples, 1.0)) * frame.to_texels(chart);
        let normals = corner_normals(self.rung, Some(self.part), chart);
        let known: Option<Vec<u32>> = match &self.rung.kind {
            Kind::Near => None,
            Kind::Exact => Some(chart.triangles.clone()),
            Kind::Cards(cards) => {
                Some((0..).zip(cards).filter(|(_, card)| **card as usize == number).map(|(n, _)| n).collect())
            }
        };
        let starts = |side: u32| (0..side).step_by(TILE_SIDE as usize);
        let offsets = starts(frame.size.y).flat_map(|y| starts(frame.size.x).map(move |x| UVec2::new(x, y)));
        let tile = |offset: UVec2| {
            let size = (frame.size - offset).min(UVec2::splat(TILE_SIDE));
            let to_tile = Affine3A::from_translation(-offset.as_vec2().extend(0.0) * samples) * to_samples;
            let place = |corner: Vec3| to_tile.transform_point3(corner);
            let project = |[a, b, c]: [Vec3; 3]| ScreenTriangle([place(a), place(b), place(c)]);
            let extent = (size * samples as u32).to_array().map(|side| side as usize);
            let proxy =
                chart.triangles.iter().zip(&normals).map(|(&t, &n)| (project(self.rung.corners(t as usize)), n));
            let proxy: Vec<_> =
                proxy.filter(|(screen, _)| screen.facing() != 0.0 && screen.may_cover(extent)).collect();
            let depths = proxy.iter().flat_map(|(screen, _)| screen.0).map(|corner| corner.z);
            let (near, far) = depths.fold((f32::MIN, f32::MAX), |(near, far), z| (near.max(z), far.min(z)));
            let (min, max) =
                (Vec3::new(0.0, 0.0, far - self.limit()), (size.as_vec2() * samples).extend(near + self.limit()));
            let candidates =
                (!proxy.is_empty()).then(|| known.clone().unwrap_or_else(|| self.part.near(&to_tile, min, max)));
            let sources = candidates.into_iter().flatten().filter_map(|number| {
                let triangle = &self.part.triangles[number as usize];
                let screen = project(triangle.corners);
                let ((least, most), facing) = (screen.bounds(), screen.facing());
                // No short cuts: about half fail each test, and the processor cannot guess which.
                let shown = (facing > 0.0) | ((facing < 0.0) & (triangle.two_sided | known.is_some()));
                let within = (most.z >= min.z) & (least.z <= max.z);
                (shown & within & screen.may_cover(extent) & facing.is_finite()).then_some((screen, number))
            });
            Tile { corner: frame.corner + offset, size, right: chart.right(), sources: sources.collect(), proxy }
        };
        offsets.map(tile).filter(|tile| !tile.proxy.is_empty()).collect()
    }
}

/// For each of the chart's triangles. An exact rung keeps the source's; any other is smooth within a chart, by area.
pub(super) fn corner_normals(rung: &Rung, part: Option<&Part>, chart: &Chart) -> Vec<[Vec3; 3]> {
    if let (Kind::Exact, Some(part)) = (&rung.kind, part) {
        let of_source = |&number: &u32| {
            let triangle = &part.triangles[number as usize];
            let normals = &part.mesh.0[triangle.primitive as usize].normals;
            let flat = area_vector(rung, number).normalize_or(chart.facing());
            triangle.indices.map(|index| normals.get(index as usize).copied().unwrap_or(flat))
        };
        return chart.triangles.iter().map(of_source).collect();
    }
    let mut sums: FxHashMap<u32, Vec3> = FxHashMap::default();
    for &triangle in &chart.triangles {
        let area = area_vector(rung, triangle);
        rung.triangles[triangle as usize].iter().for_each(|&vertex| *sums.entry(vertex).or_default() += area);
    }
    let smooth =
        |&triangle: &u32| rung.triangles[triangle as usize].map(|vertex| sums[&vertex].normalize_or(chart.facing()));
    chart.triangles.iter().map(smooth).collect()
}

/// The tangent that goes with `normal` in a chart whose u runs along `right`. The bitangent is normal × tangent.
#[inline]
pub(crate) fn tangent(normal: Vec3, right: Vec3) -> Vec3 {
    (right - normal * right.dot(normal)).try_normalize().unwrap_or_else(|| normal.any_orthonormal_vector())
}
