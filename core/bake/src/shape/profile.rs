//! The few facts about a model at one size on screen that decide how its copies are baked.

use std::sync::Arc;

use glam::{IVec3, Mat3, Vec3};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use wpd_base::{CompactSort, Digest, Weigh};
use wpd_scene::{Library, Model};

use super::classification::{TriangleClasses, classification_key};
use super::threads::map_chunks;
use super::{Fill, PartRef, PartTriangle, SizeStep, area_of, area_vector, outer, spread_points};
use crate::context::{Memo, Result, key};

const PROBES: usize = 64;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Profile {
    /// There is one for each fill.
    areas: [f32; 3],
    pub(crate) thin_area: f32,
    /// All that is thin would have this length, were it made of rods.
    pub(crate) rod_length: f32,
    pub(crate) components: usize,
    /// The share of its area that faces along its eight commonest directions: high for what is built, low for a rock.
    pub(crate) faceted: f32,
    /// The mean of each normal times itself, by area, which says how far the surface faces one way.
    facing: Mat3,
    /// Points spread over the surface by area, each with its normal.
    pub(crate) probes: Vec<(Vec3, Vec3)>,
    /// The vertices that lie farthest along each axis and each diagonal.
    pub(crate) extremes: Vec<Vec3>,
}

impl Weigh for Profile {
    fn weight(&self) -> usize {
        size_of::<Self>() + self.probes.len() * 24
    }
}

impl Memo for Profile {}

impl Profile {
    pub(crate) fn key(model: &Model, pixel: SizeStep) -> Digest {
        key("profile", &classification_key(model, pixel))
    }

    /// The sizes at which the model has the same classes share the work.
    pub(crate) fn of(model: &Arc<Model>, pixel: SizeStep, library: &Library) -> Result<Self> {
        let key = TriangleClasses::shared_key(model, &*library.mesh(model)?, pixel, library)?;
        library.memory.get_or_make(key, || Self::measure(model, pixel, library)).map(Arc::unwrap_or_clone)
    }

    fn measure(model: &Arc<Model>, pixel: SizeStep, library: &Library) -> Result<Self> {
        let parts = Fill::ALL.map(|fill| PartRef::of_model(model, fill, pixel).load(library));
        let parts = parts.into_iter().collect::<Result<Vec<_>>>()?;
        let mut profile = Self {
            areas: [0.0; 3],
            thin_area: 0.0,
            rod_length: 0.0,
            components: 0,
            faceted: 0.0,
            facing: Mat3::ZERO,
            probes: vec![],
            extremes: vec![],
        };
        let mut by_direction: FxHashMap<i32, f32> = FxHashMap::default();
        let mut triangle_areas = Vec::new();
        let mut farthest = Vec::new();
        for part in &parts {
            for sums in map_chunks(&part.triangles, Sums::of) {
                sums.by_direction.into_iter().for_each(|(bin, area)| *by_direction.entry(bin).or_default() += area);
                profile.areas[part.fill as usize] += sums.triangle_areas.iter().sum::<f32>();
                profile.thin_area += sums.thin_area;
                profile.rod_length += sums.rod_length;
                profile.components = profile.components.max(sums.components);
                profile.facing += sums.facing;
                triangle_areas.extend(sums.triangle_areas);
                farthest.extend(sums.extremes);
            }
        }
        if profile.whole_area() > 0.0 {
            profile.facing *= 1.0 / profile.whole_area();
            let mut areas: Vec<f32> = by_direction.into_values().collect();
            areas.compact_sort_by(|a, b| b.total_cmp(a));
            profile.faceted = areas.iter().take(8).sum::<f32>() / profile.whole_area();
            let triangle = |number: usize| parts.iter().flat_map(|part| &part.triangles).nth(number);
            let corners = |number: usize| triangle(number).expect("each area is a triangle's").corners;
            profile.probes = spread_points::<PROBES>(&triangle_areas, corners).into();
            profile.extremes = extremes(farthest.into_iter());
        }
        Ok(profile)
    }

    pub(crate) fn area(&self, fill: Fill) -> f32 {
        self.areas[fill as usize]
    }

    pub(crate) fn whole_area(&self) -> f32 {
        self.areas.iter().sum()
    }

    pub(crate) fn fills(&self) -> impl Iterator<Item = Fill> {
        Fill::ALL.into_iter().filter(|&fill| self.area(fill) > 0.0)
    }

    /// It goes from 1 where all of it faces along `direction` or against it, to 0 where none does.
    pub(crate) fn facing(&self, for_normals: &Mat3, direction: Vec3) -> f32 {
        let placed = *for_normals * self.facing * for_normals.transpose();
        direction.dot(placed * direction) / placed.diagonal().element_sum().max(1e-20)
    }

    /// It goes from 1 for a sheet or a slab, down to a third for a ball or a cube.
    pub(crate) fn flatness(&self, for_normals: &Mat3) -> f32 {
        let placed = *for_normals * self.facing * for_normals.transpose();
        let trace = placed.diagonal().element_sum();
        (placed * placed).diagonal().element_sum() / (trace * trace).max(1e-30)
    }
}

/// What some of a part's triangles add to its profile.
struct Sums {
    triangle_areas: Vec<f32>,
    by_direction: FxHashMap<i32, f32>,
    thin_area: f32,
    rod_length: f32,
    components: usize,
    facing: Mat3,
    extremes: Vec<Vec3>,
}

impl Sums {
    fn of(triangles: &[PartTriangle]) -> Self {
        let mut sums = Self {
            triangle_areas: Vec::with_capacity(triangles.len()),
            by_direction: FxHashMap::default(),
            thin_area: 0.0,
            rod_length: 0.0,
            components: 0,
            facing: Mat3::ZERO,
            extremes: extremes(triangles.iter().flat_map(|triangle| triangle.corners)),
        };
        for triangle in triangles {
            let area = area_of(triangle.corners);
            let normal = area_vector(triangle.corners).normalize_or_zero();
            let direction = normal * normal[normal.abs().max_position()].signum();
            let bin = (direction * 16.0 + 32.5).as_ivec3().dot(IVec3::new(1, 64, 4096));
            *sums.by_direction.entry(bin).or_default() += area;
            sums.triangle_areas.push(area);
            if let Some(width) = triangle.thin_width {
                sums.thin_area += area;
                sums.rod_length += area / (std::f32::consts::PI * width.max(1e-12));
            }
            sums.components = sums.components.max(triangle.component as usize + 1);
            sums.facing += outer(normal) * area;
        }
        sums
    }
}

fn extremes(points: impl Iterator<Item = Vec3>) -> Vec<Vec3> {
    let diagonals = [(1.0, 1.0), (1.0, -1.0), (-1.0, 1.0), (-1.0, -1.0)].map(|(x, z)| Vec3::new(x, 1.0, z));
    let directions: Vec<Vec3> = Vec3::AXES.into_iter().chain(diagonals).flat_map(|it| [it, -it]).collect();
    let [x, y, z]: [[f32; 14]; 3] = [0, 1, 2].map(|axis| std::array::from_fn(|number| directions[number][axis]));
    let mut farthest = [f32::MIN; 14];
    let mut extremes = vec![Vec3::ZERO; 14];
    points.for_each(|point| {
        let reach: [f32; 14] = std::array::from_fn(|n| point.x * x[n] + point.y * y[n] + point.z * z[n]);
        // Few points are the farthest so far, so all directions are tested at once.
        if reach.iter().zip(&farthest).fold(false, |any, (reach, most)| any | (reach > most)) {
            for number in 0..14 {
                if reach[number] > farthest[number] {
                    farthest[number] = reach[number];
                    extremes[number] = point;
                }
            }
        }
    });
    extremes
}
