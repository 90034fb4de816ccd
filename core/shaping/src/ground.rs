//! Finds the height of the ground under a point, among landscapes and meshes.

use glam::{DAffine3, DVec2, DVec3, Vec3Swizzles};
use rstar::primitives::{GeomWithData, Rectangle};
use rstar::{AABB, RTree};
use wpd_bake::{OpenWindow, Terrain};
use wpd_base::Bounds;
use wpd_scene::Library;
use wpd_world::Ground;

use crate::Result;

/// A point may lie this share of a quad or of a triangle beyond its edge, for rounding.
const SLACK: f64 = 1e-6;

pub(crate) struct GroundHeights {
    landscapes: Vec<Heightfield>,
    /// Only those that face up, in world space.
    triangles: RTree<GeomWithData<Rectangle<[f64; 2]>, [DVec3; 3]>>,
}

struct Heightfield {
    heights: OpenWindow,
    quads: DVec2,
    to_world: DAffine3,
    to_samples: DAffine3,
}

/// It leads from a tile's samples and heights to the world.
pub(crate) fn samples_to_world(terrain: &Terrain, transform: &DAffine3) -> DAffine3 {
    *transform * DAffine3::from_scale(DVec3::new(terrain.spacing.into(), 1.0, terrain.spacing.into()))
}

impl GroundHeights {
    /// It knows only the ground under `area`.
    pub(crate) fn of(ground: &Ground, area: &Bounds, library: &Library) -> Result<Self> {
        let mut landscapes = Vec::new();
        for placed in &ground.landscapes {
            let terrain: Terrain = library.record(placed.record)?;
            let to_world = samples_to_world(&terrain, &placed.transform);
            let heights = terrain.heights.open(library)?;
            let quads = terrain.quads.as_dvec2();
            landscapes.push(Heightfield { heights, quads, to_world, to_samples: to_world.inverse() });
        }
        let mut triangles = Vec::new();
        for placed in &ground.meshes {
            let flip = placed.transform.matrix3.determinant().signum();
            for geometry in &library.mesh(&*library.model(placed.record)?)?.0 {
                let points: Vec<DVec3> =
                    geometry.positions.iter().map(|it| placed.transform.transform_point3(it.as_dvec3())).collect();
                for [a, b, c] in geometry.triangles().iter().map(|indices| indices.map(|it| points[it as usize])) {
                    let min = a.min(b).min(c).xz();
                    let max = a.max(b).max(c).xz();
                    let is_near = min.cmple(area.max.xz()).all() && max.cmpge(area.min.xz()).all();
                    if is_near && (b - a).cross(c - a).y * flip > 0.0 {
                        triangles.push(GeomWithData::new(Rectangle::from_corners(min.into(), max.into()), [a, b, c]));
                    }
                }
            }
        }
        Ok(Self { landscapes, triangles: RTree::bulk_load(triangles) })
    }

    /// Where there are several, as under a bridge, it gives the one that is nearest to the point. A mesh that
    /// lies under a landscape does not count.
    pub(crate) fn under(&self, point: DVec3) -> Option<f64> {
        let around = AABB::from_corners((point.xz() - SLACK).into(), (point.xz() + SLACK).into());
        let near = self.triangles.locate_in_envelope_intersecting(around);
        let of_meshes = near.filter_map(|triangle| height_on(triangle.data, point.xz()));
        let of_landscapes = || self.landscapes.iter().filter_map(|landscape| landscape.under(point));
        let buried_below = of_landscapes().reduce(f64::min).unwrap_or(f64::MIN);
        let heights = of_landscapes().chain(of_meshes.filter(|&height| height >= buried_below));
        heights.min_by(|a, b| (a - point.y).abs().total_cmp(&(b - point.y).abs()).then(a.total_cmp(b)))
    }

    /// The mean within `radius`, which evens out bumps. It depends on the point alone, so it has no step at a joint.
    pub(crate) fn mean_under(&self, point: DVec3, radius: f64) -> Option<f64> {
        const WEIGHTS: [(f64, f64); 5] = [(-1.0, 1.0), (-0.5, 2.0), (0.0, 3.0), (0.5, 2.0), (1.0, 1.0)];
        let own = self.under(point)?;
        let mut sum = 0.0;
        for (x, across) in WEIGHTS {
            for (z, down) in WEIGHTS {
                sum += across * down * self.under(point.with_y(own) + DVec3::new(x, 0.0, z) * radius).unwrap_or(own);
            }
        }
        Some(sum / 81.0)
    }
}

impl Heightfield {
    fn under(&self, point: DVec3) -> Option<f64> {
        let sample = self.to_samples.transform_point3(point).xz();
        let is_over = sample.cmpge(DVec2::splat(-SLACK)).all() && sample.cmple(self.quads + SLACK).all();
        let height = || self.heights.sample(sample.as_vec2()).into();
        is_over.then(|| self.to_world.transform_point3(DVec3::new(sample.x, height(), sample.y)).y)
    }
}

fn height_on([a, b, c]: [DVec3; 3], point: DVec2) -> Option<f64> {
    let area = (b - a).xz().perp_dot((c - a).xz());
    let of_b = (point - a.xz()).perp_dot((c - a).xz()) / area;
    let of_c = (b - a).xz().perp_dot(point - a.xz()) / area;
    (of_b >= -SLACK && of_c >= -SLACK && of_b + of_c <= 1.0 + SLACK)
        .then_some(a.y + (b - a).y * of_b + (c - a).y * of_c)
}
