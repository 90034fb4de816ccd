//! One mesh at rest, with a primitive for each of its materials.

use glam::{DVec3, Vec2, Vec3};
use wpd_scene::srgb::srgb_to_linear;
use wpd_scene::{OutlineMesh, TextureSlot, to_byte};

use crate::model_file::{Result, invalid};
use crate::polygons::Polygons;
use crate::surface::UvMaterial;
use crate::textures::Textures;

fn vector(ufbx::Vec3 { x, y, z }: ufbx::Vec3) -> Vec3 {
    DVec3::new(x, y, z).as_vec3()
}

/// Some faces of a mesh may lack an attribute that others have.
fn at<T: Copy>(values: &[T], indices: &[u32], corner: usize) -> Option<T> {
    values.get(*indices.get(corner)? as usize).copied()
}

pub(super) fn read<'a>(
    mesh: &ufbx::Mesh,
    node_name: &str,
    surface_of: &dyn Fn(usize) -> &'a UvMaterial,
    textures: &mut Textures,
) -> Result<OutlineMesh> {
    let name = if mesh.element.name.is_empty() { node_name } else { &mesh.element.name };
    let mut read = OutlineMesh { name: name.into(), ..OutlineMesh::default() };
    for part in &mesh.material_parts {
        let mut surface = surface_of(part.index as usize).clone();
        let faces =
            part.face_indices.iter().map(|&face| mesh.faces[face as usize]).filter(|face| face.num_indices >= 3);
        let corners_of = |face: ufbx::Face| face.index_begin..face.index_begin + face.num_indices;
        let corners = || faces.clone().flat_map(corners_of).map(|it| it as usize);
        let position = |corner| at(&mesh.skinned_position.values, &mesh.skinned_position.indices, corner).map(vector);
        let Some(positions) = corners().map(position).collect() else {
            return invalid(format!("a face of `{name}` uses a vertex that the file does not have"));
        };
        let sizes = faces.clone().map(|face| face.num_indices as usize).collect();
        let mut polygons = Polygons { sizes, positions, ..Polygons::default() };
        let ufbx::VertexVec3 { exists, values, indices, .. } = &mesh.skinned_normal;
        if *exists {
            polygons.normals = corners().map(|corner| at(values, indices, corner).map_or(Vec3::ZERO, vector)).collect();
        }
        for (uvs, name) in polygons.uvs.iter_mut().zip(&surface.uv_sets) {
            let named = mesh.uv_sets.iter().find(|set| !name.is_empty() && *set.name == **name);
            let set = named.map_or(&mesh.vertex_uv, |set| &set.vertex_uv);
            let uv = |corner| at(&set.values, &set.indices, corner).unwrap_or_default();
            uvs.extend(corners().take_while(|_| set.exists).map(uv).map(|uv| Vec2::new(uv.x as f32, uv.y as f32)));
        }
        // Beside a texture they are mostly masks for a game's own shader, as for wind.
        let ufbx::VertexVec4 { exists, values, indices, .. } = &mesh.vertex_color;
        if *exists && surface.material.texture(TextureSlot::BaseColor).is_none() {
            let linear =
                |it: ufbx::Vec4| [it.x, it.y, it.z, 1.0].map(|channel| srgb_to_linear(to_byte(channel as f32)));
            polygons.colors = corners().map(|corner| at(values, indices, corner).map_or([1.0; 4], linear)).collect();
            if mesh.materials.is_empty() {
                surface.material.base_color = [1.0; 4];
            }
        }
        polygons.add_to(&mut read, &surface, textures)?;
    }
    Ok(read)
}
