//! FBX and OBJ, which ufbx reads into the same tree of nodes.

mod load;
mod material;
mod mesh;

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use glam::DAffine3;
use serde_json::{Value, json};
use wpd_scene::limits::{check_instances, check_triangles};
use wpd_scene::{Children, Outline, OutlineNode};

use crate::model_file::{ModelFile, Result, invalid};
use crate::surface::UvMaterial;
use crate::textures::Textures;

/// Editors show a mesh without a material in this grey.
const NO_MATERIAL: [f32; 4] = [0.8, 0.8, 0.8, 1.0];

pub(crate) fn read_fbx(file: ModelFile) -> Result<Outline> {
    outline_of(&*load::fbx(file)?, Textures::new(file))
}

pub(crate) fn read_obj(file: ModelFile) -> Result<Outline> {
    let mut textures = Textures::new(file);
    outline_of(&*load::obj(file, &mut textures.warnings)?, textures)
}

fn affine(it: &ufbx::Matrix) -> DAffine3 {
    let columns = [it.m00, it.m10, it.m20, it.m01, it.m11, it.m21, it.m02, it.m12, it.m22, it.m03, it.m13, it.m23];
    DAffine3::from_cols_array(&columns)
}

fn outline_of(scene: &ufbx::Scene, mut textures: Textures) -> Result<Outline> {
    check_triangles(scene.meshes.iter().map(|mesh| mesh.num_triangles).sum())?;
    check_instances(scene.nodes.len() as u64)?;
    textures.warnings.extend(losses(scene).map(String::from));
    let mut outline = Outline::default();
    let mut surfaces: BTreeMap<Option<u32>, UvMaterial> = BTreeMap::from([(None, UvMaterial::plain(NO_MATERIAL))]);
    let mut meshes = BTreeMap::new();
    let mut pending: Vec<_> = scene.root_node.children.as_ref().iter().rev().map(|top| (top, None::<usize>)).collect();
    while let Some((node, parent)) = pending.pop() {
        let above = parent.map(|parent| &outline.nodes[parent]);
        let world = affine(&node.node_to_world);
        if !world.is_finite() {
            return invalid(format!("the transform of the node `{}` is not finite", node.element.name));
        }
        // Some modes of inheritance cannot be told as a product of matrices, so the place in the world decides.
        let local = match above {
            None => world,
            Some(_) if node.inherit_mode == ufbx::InheritMode::Normal => affine(&node.node_to_parent),
            Some(above) => Some(above.world.inverse() * world).filter(DAffine3::is_finite).unwrap_or(world),
        };
        let is_hidden = !node.visible || above.is_some_and(|above| above.is_hidden);
        let mut draws = None;
        if let Some(mesh) = &node.mesh {
            for material in &node.materials {
                if let Entry::Vacant(entry) = surfaces.entry(Some(material.element.typed_id)) {
                    entry.insert(material::read(material, scene.metadata.exporter, &mut textures)?);
                }
            }
            let materials: Vec<u32> = node.materials.iter().map(|material| material.element.typed_id).collect();
            let number = *meshes.entry((mesh.element.typed_id, materials.clone())).or_insert(outline.meshes.len());
            if number == outline.meshes.len() {
                let surface_of = |slot: usize| &surfaces[&materials.get(slot).copied()];
                outline.meshes.push(mesh::read(mesh, &node.element.name, &surface_of, &mut textures)?);
            }
            // A skin is posed in the world, whatever its node's transform.
            let instance = if mesh.skinned_is_local { affine(&node.geometry_to_node) } else { world.inverse() };
            draws = (instance.is_finite() && !outline.meshes[number].primitives.is_empty())
                .then(|| (number, vec![instance]));
        }
        let children_are =
            if node.attrib_type == ufbx::ElementType::LodGroup { Children::Lods } else { Children::AsNamed };
        pending.extend(node.children.as_ref().iter().rev().map(|child| (child, Some(outline.nodes.len()))));
        let name = node.element.name.to_string();
        let extras = user_properties(node);
        let placed = OutlineNode { parent, local, world, ..OutlineNode::default() };
        outline.nodes.push(OutlineNode { name, extras, draws, is_hidden, children_are, ..placed });
    }
    Ok(Outline { warnings: textures.warnings, ..outline })
}

fn losses(scene: &ufbx::Scene) -> impl Iterator<Item = &'static str> {
    let has_warning = |kind: ufbx::WarningType| scene.metadata.has_warning[kind as usize];
    let has_lines = scene.meshes.iter().any(|mesh| mesh.num_line_faces + mesh.num_point_faces > 0);
    let losses = [
        (has_lines, "its points and lines are left out; only polygons are drawn"),
        (!scene.nurbs_surfaces.is_empty(), "its NURBS surfaces are left out; convert them to polygons"),
        (has_warning(ufbx::WarningType::TruncatedArray), "some of its arrays are too short, so it may look wrong"),
    ];
    losses.into_iter().filter_map(|(holds, warning)| holds.then_some(warning))
}

fn user_properties(node: &ufbx::Node) -> Value {
    let own = node.element.props.props.iter().filter(|it| it.flags.has_any(ufbx::PropFlags::USER_DEFINED));
    let value = |property: &ufbx::Prop| {
        let ufbx::Vec4 { x, y, z, .. } = property.value_vec4;
        match property.type_ {
            ufbx::PropType::String => json!(&*property.value_str),
            ufbx::PropType::Boolean | ufbx::PropType::Integer => json!(property.value_int),
            ufbx::PropType::Vector | ufbx::PropType::Color => json!([x, y, z]),
            _ => json!(x),
        }
    };
    Value::Object(own.map(|property| (property.name.to_string(), value(property))).collect())
}
