//! Makes sound, welded triangles of polygons whose corners each have their own attributes.

use glam::{Vec2, Vec3};
use wpd_scene::limits::check_positions;
use wpd_scene::{Geometry, OutlineMesh, Primitive};

use crate::model_file::Result;
use crate::surface::{UvMaterial, flip_v, without_textures};
use crate::textures::Textures;

/// Twice its area, along its normal.
pub(crate) fn area_vector(corners: &[Vec3]) -> Vec3 {
    corners.windows(2).skip(1).map(|pair| (pair[0] - corners[0]).cross(pair[1] - corners[0])).sum()
}

/// Gives indices into `corners`, wound as the polygon is.
fn triangulate(corners: &[Vec3]) -> Vec<u32> {
    let count = corners.len();
    let normal = area_vector(corners);
    let edge = |from: usize| corners[(from + 1) % count] - corners[from];
    let turn = |at: usize| edge(at).cross(edge((at + 1) % count));
    let mut indices: Vec<u32> = Vec::new();
    if count > 3 && (0..count).any(|at| turn(at).dot(normal) < 0.0) {
        let (across, up) = normal.normalize_or(Vec3::Y).any_orthonormal_pair();
        let flat = corners.iter().map(|&corner| [across, up].map(|axis| f64::from((corner - corners[0]).dot(axis))));
        earcut::Earcut::new().earcut(flat, &[], &mut indices);
        for triangle in indices.as_chunks_mut::<3>().0 {
            if area_vector(&triangle.map(|index| corners[index as usize])).dot(normal) < 0.0 {
                triangle.swap(1, 2);
            }
        }
    }
    if indices.is_empty() {
        indices.extend((2..count as u32).flat_map(|last| [0, last - 1, last]));
    }
    indices
}

/// The polygons of one material. Each attribute is empty, or has a value for every corner.
#[derive(Default)]
pub(crate) struct Polygons {
    /// Each polygon has so many corners.
    pub(crate) sizes: Vec<usize>,
    pub(crate) positions: Vec<Vec3>,
    pub(crate) normals: Vec<Vec3>,
    /// They are in the order of the surface's sets, with v pointing up.
    pub(crate) uvs: [Vec<Vec2>; 2],
    pub(crate) colors: Vec<[f32; 4]>,
}

impl Polygons {
    /// Adds them to `mesh` as a primitive, unless they have no triangle.
    pub(crate) fn add_to(self, mesh: &mut OutlineMesh, surface: &UvMaterial, textures: &mut Textures) -> Result<()> {
        let Self { sizes, positions, mut normals, uvs, colors } = self;
        check_positions(&positions)?;
        let mut indices = Vec::new();
        let mut first = 0;
        for size in sizes {
            let corners = &positions[first..first + size];
            indices.extend(triangulate(corners).into_iter().map(|index| first as u32 + index));
            // Exporters do write normals of zero and NaN.
            for normal in normals.iter_mut().skip(first).take(size) {
                *normal = normal.try_normalize().unwrap_or_else(|| area_vector(corners).normalize_or(Vec3::Y));
            }
            first += size;
        }
        if indices.is_empty() {
            return Ok(());
        }
        let mut material = surface.material.clone();
        if material.all_textures().any(|texture| uvs[texture.uv_set].is_empty()) {
            material = without_textures(&material, textures.model.library)?;
            let name = &surface.name;
            textures
                .warn(format!("a mesh with the material `{name}` has no UVs, so its textures' mean colours stand in"));
        }
        let finite = |value: f32| if value.is_finite() { value } else { 0.0 };
        let uvs = uvs.map(|set| set.into_iter().map(|uv| flip_v(uv.map(finite))).collect());
        let colors = colors.into_iter().map(|color| color.map(|channel| finite(channel).clamp(0.0, 1.0))).collect();
        let geometry = Geometry { positions, normals, tangents: Vec::new(), uvs, colors, indices }.optimised();
        mesh.primitives.push(Primitive { geometry, material });
        mesh.material_names.push(surface.name.clone());
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_concave_polygon_keeps_its_area_and_its_side_from_whichever_corner_it_starts() {
        let mut corners =
            [[0, 0], [3, 0], [3, 1], [1, 1], [1, 3], [0, 3]].map(|[x, z]| Vec3::new(x as f32, 7.0, z as f32));
        for round in 0..12 {
            corners.rotate_left(1);
            if round == 6 {
                corners.reverse();
            }
            let indices = triangulate(&corners);
            let areas =
                indices.as_chunks::<3>().0.iter().map(|it| area_vector(&it.map(|index| corners[index as usize])));
            assert_eq!(areas.clone().sum::<Vec3>(), area_vector(&corners));
            assert_eq!(areas.map(Vec3::length).sum::<f32>(), 10.0);
        }
    }
}
