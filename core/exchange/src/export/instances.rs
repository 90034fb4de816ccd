//! Gives each GPU instance a plain node, for engines that lack the extension. The nodes still share their mesh.

use std::collections::BTreeMap;

use glam::{Quat, Vec3};
use wpd_scene::glb::{Document, Extras, INSTANCING, Node, NodeExtras};

use super::names::NamesByGuid;

/// The instances become the children of their batch's node, in order. Their actors and data go to their `extras`.
pub(super) fn expand(document: &mut Document, binary: &[u8], names: &NamesByGuid) {
    for index in 0..document.nodes.len() {
        let Some(instancing) = document.nodes[index].extensions.instancing.take() else { continue };
        let mesh = document.nodes[index].mesh.take();
        let Some(Extras { wpd: NodeExtras::Batch(batch) }) = &document.nodes[index].extras else { continue };
        let attributes = instancing.attributes.iter();
        let columns: BTreeMap<&str, _> =
            attributes.map(|(name, &it)| (name.as_str(), rows(document, it, binary))).collect();
        let actors = batch.actors.iter().flat_map(|(actor, count, _)| std::iter::repeat_n(actor, *count));
        let child = |(row, actor): (usize, &Option<String>)| {
            let own = columns.iter().filter(|(name, _)| name.starts_with('_'));
            let data = own.map(|(name, rows)| (name.to_string(), rows[row].clone())).collect();
            Node {
                name: actor.as_ref().and_then(|guid| names.get(guid)).map_or(String::new(), |it| it.label.clone()),
                mesh,
                translation: Some(Vec3::from_slice(&columns["TRANSLATION"][row]).as_dvec3()),
                rotation: Some(Quat::from_slice(&columns["ROTATION"][row]).as_dquat()),
                scale: Some(Vec3::from_slice(&columns["SCALE"][row]).as_dvec3()),
                extras: Some(Extras { wpd: NodeExtras::Instance { actor: actor.clone(), data } }),
                ..Node::default()
            }
        };
        let children: Vec<Node> = actors.enumerate().map(child).collect();
        document.nodes[index].children = (document.nodes.len()..).take(children.len()).collect();
        document.nodes.extend(children);
    }
    document.require_extension(INSTANCING, false);
}

fn rows(document: &Document, accessor: usize, binary: &[u8]) -> Vec<Vec<f32>> {
    let floats: Vec<f32> = bytemuck::pod_collect_to_vec(document.bytes_of(accessor, binary));
    floats.chunks(floats.len() / document.accessors[accessor].count).map(<[f32]>::to_vec).collect()
}
