//! Walks the default scene, and says which meshes are drawn where.

use glam::{DAffine3, DMat4, DQuat, DVec3, Mat4, Quat, Vec3};
use serde::Deserialize;
use serde_json::Value;

use super::document::Document;
use super::source::GltfReader;
use super::{Result, invalid, item};
use crate::limits::check_instances;

pub(super) struct Draw {
    pub(super) node: usize,
    pub(super) mesh: usize,
    pub(super) transforms: Vec<DAffine3>,
    /// Each leads from bind space to the scene's, for a joint at rest. There are none without a skin.
    pub(super) joints: Vec<DAffine3>,
    pub(super) morph_weights: Vec<f32>,
}

/// A node of the default scene.
pub(super) struct Visit {
    pub(super) node: usize,
    /// Its place among the visits, which is an earlier one.
    pub(super) parent: Option<usize>,
    pub(super) local: DAffine3,
    pub(super) world: DAffine3,
    visible: bool,
}

pub(super) fn walk(document: &Document) -> Result<Vec<Visit>> {
    let root = &document.root;
    if root.scenes.is_empty() {
        return Ok(Vec::new());
    }
    let scene = item(&root.scenes, root.scene.map_or(0, |scene| scene.value()), "scene")?;
    let mut visits = Vec::<Visit>::new();
    let mut seen = vec![false; root.nodes.len()];
    let mut pending: Vec<_> = scene.nodes.iter().rev().map(|node| (node.value(), None::<usize>)).collect();
    while let Some((index, parent)) = pending.pop() {
        let node = item(&root.nodes, index, "node")?;
        let json = &document.json["nodes"][index];
        if seen[index] {
            return invalid(format!("node {index} is its own ancestor, or has two parents"));
        }
        seen[index] = true;
        let (above, above_visible) =
            parent.map_or((DAffine3::IDENTITY, true), |at| (visits[at].world, visits[at].visible));
        let local = local_transform(json);
        let visible = above_visible && json["extensions"]["KHR_node_visibility"]["visible"] != false;
        pending.extend(node.children.iter().flatten().rev().map(|child| (child.value(), Some(visits.len()))));
        visits.push(Visit { node: index, parent, local, world: above * local, visible });
    }
    Ok(visits)
}

pub(super) fn draws(source: &GltfReader, visits: &[Visit]) -> Result<Vec<Draw>> {
    let root = &source.document.root;
    let mut placed: Vec<Option<DAffine3>> = vec![None; root.nodes.len()];
    visits.iter().for_each(|visit| placed[visit.node] = Some(visit.world));
    let shown = visits.iter().filter(|visit| visit.visible);
    let shown = shown.filter_map(|visit| Some((visit.node, root.nodes[visit.node].mesh?.value(), visit.world)));
    let copies = shown.clone().map(|(node, ..)| instance_count(source, node)).fold(0, u64::saturating_add);
    check_instances(copies)?;
    let draw = |(index, mesh, transform): (usize, usize, DAffine3)| {
        let node = &root.nodes[index];
        let default_weights = &item(&root.meshes, mesh, "mesh")?.weights;
        let morph_weights = node.weights.clone().or_else(|| default_weights.clone()).unwrap_or_default();
        if let Some(skin) = node.skin {
            // glTF places a skinned mesh by its joints alone.
            let joints = joints(source, skin.value(), &placed)?;
            return Ok(Draw { node: index, mesh, transforms: vec![DAffine3::IDENTITY], joints, morph_weights });
        }
        let transforms = instances(source, index)?.into_iter().map(|instance| transform * instance).collect();
        Ok(Draw { node: index, mesh, transforms, joints: Vec::new(), morph_weights })
    };
    shown.map(draw).collect()
}

fn local_transform(node: &Value) -> DAffine3 {
    if let Ok(matrix) = <[f64; 16]>::deserialize(&node["matrix"]) {
        return DAffine3::from_mat4(DMat4::from_cols_array(&matrix));
    }
    let scale = DVec3::deserialize(&node["scale"]).unwrap_or(DVec3::ONE);
    let rotation = DQuat::deserialize(&node["rotation"]).unwrap_or_default();
    compose(scale, rotation, DVec3::deserialize(&node["translation"]).unwrap_or_default())
}

fn compose(scale: DVec3, rotation: DQuat, translation: DVec3) -> DAffine3 {
    let rotation = if rotation.length_squared() > 0.0 { rotation.normalize() } else { DQuat::IDENTITY };
    DAffine3::from_scale_rotation_translation(scale, rotation, translation)
}

fn instance_accessor(source: &GltfReader, node: usize, name: &str) -> Option<usize> {
    let attributes = &source.document.json["nodes"][node]["extensions"]["EXT_mesh_gpu_instancing"]["attributes"];
    attributes[name].as_u64().map(|index| index as usize)
}

/// It does not read them.
fn instance_count(source: &GltfReader, node: usize) -> u64 {
    let count = |name| Some(source.accessor(instance_accessor(source, node, name)?).ok()?.count.0);
    ["TRANSLATION", "ROTATION", "SCALE"].into_iter().filter_map(count).fold(1, u64::max)
}

/// One identity, for a node without GPU instancing.
pub(super) fn instances(source: &GltfReader, node: usize) -> Result<Vec<DAffine3>> {
    let index = |name: &str| instance_accessor(source, node, name);
    let translations = index("TRANSLATION").map_or(Ok(Vec::new()), |index| source.vectors::<3>(index))?;
    let rotations = index("ROTATION").map_or(Ok(Vec::new()), |index| source.vectors::<4>(index))?;
    let scales = index("SCALE").map_or(Ok(Vec::new()), |index| source.vectors::<3>(index))?;
    let instance = |i: usize| {
        let scale = scales.get(i).map_or(Vec3::ONE, |&scale| scale.into());
        let rotation = rotations.get(i).map_or(Quat::IDENTITY, |&rotation| Quat::from_array(rotation));
        let translation = translations.get(i).map_or(Vec3::ZERO, |&translation| translation.into());
        compose(scale.as_dvec3(), rotation.as_dquat(), translation.as_dvec3())
    };
    Ok((0..translations.len().max(rotations.len()).max(scales.len()).max(1)).map(instance).collect())
}

fn joints(source: &GltfReader, skin: usize, placed: &[Option<DAffine3>]) -> Result<Vec<DAffine3>> {
    let skin = item(&source.document.root.skins, skin, "skin")?;
    let inverse_binds =
        skin.inverse_bind_matrices.map_or(Ok(Vec::new()), |index| source.vectors::<16>(index.value()))?;
    let joint = |(number, node): (usize, &gltf::json::Index<gltf::json::Node>)| {
        let inverse_bind = inverse_binds.get(number).map_or(Mat4::IDENTITY, Mat4::from_cols_array);
        // A joint outside the scene has no pose, so it leaves its vertices as they were bound.
        let posed = item(placed, node.value(), "node")?.map(|at| at * DAffine3::from_mat4(inverse_bind.as_dmat4()));
        Ok(posed.unwrap_or(DAffine3::IDENTITY))
    };
    skin.joints.iter().enumerate().map(joint).collect()
}
