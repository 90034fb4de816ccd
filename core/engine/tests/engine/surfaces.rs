//! Makes ground for tests, and finds out where the triangles of HLODs and of collision lie.

use std::collections::BTreeMap;

use glam::{DMat4, DVec2, DVec3, Vec2, Vec3, Vec3Swizzles};
use serde_json::Value;
use wpd_base::Blob;
use wpd_engine::report;
use wpd_fixtures::{MeshFolder, SolidBuilder};
use wpd_scene::Material;

use crate::world::World;

pub(crate) type Triangle = [DVec3; 3];

pub(crate) fn hills(x: f64, z: f64) -> f64 {
    4.0 * (x / 17.0).sin() * (z / 23.0).cos() + 0.3 * (x / 3.0 + z / 5.0).sin()
}

/// The height of the highest triangle over a point of the ground plan.
pub(crate) fn height_at(triangles: &[Triangle], x: f64, z: f64) -> Option<f64> {
    let height = |&[a, b, c]: &Triangle| {
        let to_point = DVec2::new(x, z) - a.xz();
        let area = (b - a).xz().perp_dot((c - a).xz());
        let of_b = to_point.perp_dot((c - a).xz()) / area;
        let of_c = (b - a).xz().perp_dot(to_point) / area;
        let is_inside = of_b >= -1e-6 && of_c >= -1e-6 && of_b + of_c <= 1.0 + 1e-6;
        is_inside.then_some(a.y + (b - a).y * of_b + (c - a).y * of_c)
    };
    triangles.iter().filter_map(height).reduce(f64::max)
}

/// The edges that only one triangle has, with their ends in millimetres.
pub(crate) fn open_edges(triangles: &[Triangle]) -> Vec<[[i64; 3]; 2]> {
    let mut counts: BTreeMap<_, usize> = BTreeMap::new();
    for [a, b, c] in triangles.iter().map(|triangle| triangle.map(|it| (it * 1000.0).round().as_i64vec3().to_array())) {
        for [from, to] in [[a, b], [b, c], [c, a]].into_iter().filter(|[from, to]| from != to) {
            *counts.entry([from.min(to), from.max(to)]).or_default() += 1;
        }
    }
    counts.into_iter().filter_map(|(edge, count)| (count == 1).then_some(edge)).collect()
}

fn parsed<T: serde::de::DeserializeOwned>(value: &Value) -> T {
    serde_json::from_value(value.clone()).unwrap()
}

impl World {
    /// `Meshes/ground.glb` reaches from the origin to `size`, with a vertex every 4 m or so.
    pub(crate) fn make_ground(&mut self, size: [f32; 2], height: impl Fn(f64, f64) -> f64) {
        let point = |down: f32, across: f32| {
            let at = Vec2::new(across, down) * Vec2::from(size);
            (Vec3::new(at.x, height(at.x.into(), at.y.into()) as f32, at.y), Vec3::Y, at)
        };
        let quads = [size[1], size[0]].map(|metres| (metres / 4.1) as u32);
        let ground = SolidBuilder::default().surface(quads, point).take().with(Material::matte([0.2, 0.4, 0.1, 1.0]));
        self.make_mesh("ground", &[ground]);
    }

    pub(crate) fn make_mesh(&mut self, name: &str, primitives: &[wpd_scene::Primitive]) {
        MeshFolder::new(&self.path("Meshes")).mesh(&format!("{name}.glb"), primitives).unwrap();
        let path = format!("Meshes/{name}.glb");
        self.write(&path, self.read(&path));
    }

    /// They are in world space.
    pub(crate) fn triangles(&mut self, label: &str) -> Vec<Triangle> {
        let artifact = self.hlod(label).artifact.unwrap();
        let store = wpd_base::MemoryStore::default();
        let library = wpd_scene::Library::new(std::sync::Arc::new(store), 0);
        let document = self.document(label).0;
        let named = ["buffers", "images"].iter().flat_map(|list| document[list].as_array()).flatten();
        let files = named.filter_map(|it| Some(it["uri"].as_str()?.replace("..", ".wpd/objects")));
        let copy = |path: &str| library.store.write(Blob::from_name(path).unwrap().kind, &self.read(path)).unwrap();
        for path in files {
            copy(&path);
        }
        let (primitives, origin) = wpd_scene::read_artifact(copy(&artifact), &library).unwrap();
        let placed = |geometry: &wpd_scene::Geometry| -> Vec<Triangle> {
            let corner = |index: u32| origin + geometry.positions[index as usize].as_dvec3();
            geometry.triangles().iter().map(|triangle| triangle.map(corner)).collect()
        };
        primitives.iter().flat_map(|primitive| placed(&primitive.geometry)).collect()
    }

    pub(crate) fn triangles_of_layer(&mut self, layer: &str) -> Vec<Triangle> {
        let labels = self.labels().into_iter().filter(|label| label.starts_with(layer));
        labels.flat_map(|label| self.triangles(&label)).collect()
    }

    /// Each body of each cell, as its shape and its place.
    pub(crate) fn bodies(&mut self) -> Vec<(Value, DMat4)> {
        let mut bodies = Vec::new();
        for cell in report::collision(&self.snapshot(), &[]).unwrap().cells {
            let file: Value = serde_json::from_slice(&self.read(&cell.artifact)).unwrap();
            for body in file["bodies"].as_array().unwrap() {
                bodies.push((file["shapes"][parsed::<usize>(&body["shape"])].clone(), parsed(&body["matrix"])));
            }
        }
        bodies
    }

    /// Those of triangle meshes, in world space.
    pub(crate) fn colliding_meshes(&mut self) -> Vec<Triangle> {
        let mut triangles = Vec::new();
        for (shape, matrix) in self.bodies().iter().filter(|(shape, _)| !shape["triangle_mesh"].is_null()) {
            let points: Vec<DVec3> = parsed(&shape["triangle_mesh"]["points"]);
            let indices: Vec<usize> = parsed(&shape["triangle_mesh"]["indices"]);
            let corner = |index: usize| matrix.transform_point3(points[index]);
            triangles.extend(indices.as_chunks().0.iter().map(|triangle| triangle.map(corner)));
        }
        triangles
    }

    /// Those of heightfields, in world space and without their holes.
    pub(crate) fn colliding_landscape(&mut self) -> Vec<Triangle> {
        let mut triangles = Vec::new();
        for (shape, matrix) in self.bodies().iter().filter(|(shape, _)| shape["type"] == "heightfield") {
            let file = |field: &str| Some(self.read(&shape[field].as_str()?.replace("..", ".wpd/objects")));
            let heights: Vec<f32> =
                file("heights").unwrap().as_chunks().0.iter().map(|it| f32::from_le_bytes(*it)).collect();
            let holes = file("holes");
            let [across, down]: [usize; 2] = parsed(&shape["samples"]);
            let spacing: f64 = parsed(&shape["spacing"]);
            for (x, y) in (0..down - 1).flat_map(|y| (0..across - 1).map(move |x| (x, y))) {
                let [a, b, c, d] = [(x, y), (x, y + 1), (x + 1, y + 1), (x + 1, y)].map(|(x, y)| {
                    let height = heights[y * across + x].into();
                    matrix.transform_point3(DVec3::new(x as f64 * spacing, height, y as f64 * spacing))
                });
                if holes.as_ref().is_none_or(|holes| holes[y * (across - 1) + x] == 0) {
                    triangles.extend([[a, b, c], [a, c, d]]);
                }
            }
        }
        triangles
    }
}
