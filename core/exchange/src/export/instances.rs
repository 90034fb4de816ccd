//! Gives each GPU instance a plain node, for engines that lack the extension. The nodes still share their mesh.

use serde_json::{Map, Value, json};

use super::model::{list, list_mut, number, set_extension};

pub(super) const EXTENSION: &str = "EXT_mesh_gpu_instancing";

/// The instances become the children of their batch's node, in order. Their actors and data go to their `extras`.
pub(super) fn expand(json: &mut Value, binary: &[u8]) {
    for index in 0..list(json, "nodes").len() {
        let node = &json["nodes"][index];
        let Some(attributes) = node["extensions"][EXTENSION]["attributes"].as_object() else { continue };
        let columns: Vec<(&String, Vec<Value>)> =
            attributes.iter().map(|(name, accessor)| (name, rows(json, number(accessor), binary))).collect();
        let actors =
            list(&node["extras"]["wpd"], "actors").iter().flat_map(|run| std::iter::repeat_n(&run[0], number(&run[1])));
        let child = |(row, actor): (usize, &Value)| {
            let (mut child, mut own) =
                (json!({ "mesh": node["mesh"] }), Map::from_iter([("actor".into(), actor.clone())]));
            for (name, values) in &columns {
                match name.starts_with('_') {
                    true => drop(own.insert(name.to_string(), values[row].clone())),
                    false => child[name.to_lowercase()] = values[row].clone(),
                }
            }
            child["extras"] = json!({ "wpd": own });
            child
        };
        let (children, nodes): (Vec<Value>, _) = (actors.enumerate().map(child).collect(), list_mut(json, "nodes"));
        nodes[index]["children"] = (nodes.len()..nodes.len() + children.len()).collect();
        nodes[index]
            .as_object_mut()
            .into_iter()
            .for_each(|node| node.retain(|field, _| field != "mesh" && field != "extensions"));
        nodes.extend(children);
    }
    set_extension(json, EXTENSION, false);
}

fn rows(json: &Value, accessor: usize, binary: &[u8]) -> Vec<Value> {
    let accessor = &json["accessors"][accessor];
    let view = &json["bufferViews"][number(&accessor["bufferView"])];
    let floats: Vec<f32> =
        bytemuck::pod_collect_to_vec(&binary[number(&view["byteOffset"])..][..number(&view["byteLength"])]);
    floats.chunks(floats.len() / number(&accessor["count"])).map(|row| json!(row)).collect()
}
