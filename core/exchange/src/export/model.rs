//! Turns an artifact of the cache into a GLB of an export. It relies on how wpd writes artifacts, and reads no others.

use anyhow::{Context, Result};
use glam::DVec3;
use serde::Deserialize;
use serde_json::{Value, json};
use wpd_base::Blob;
use wpd_scene::Library;
use wpd_streaming::{Batch, Bounds};
use wpd_world::ExportOptions;

use super::folder::Shared;
use super::{buffers, instances, textures};

pub(super) fn convert(
    glb: &[u8],
    options: ExportOptions,
    shared: &mut Shared,
    library: &Library,
) -> Result<(Vec<u8>, Vec<Batch>)> {
    let length = glb.get(12..).and_then(|rest| rest.first_chunk()).context("the artifact is no GLB")?;
    let (text, rest) = glb[20..].split_at(u32::from_le_bytes(*length) as usize);
    let (mut json, binary): (Value, _) = (serde_json::from_slice(text)?, rest.get(8..).unwrap_or_default());
    let root = &json["nodes"][number(&json["scenes"][0]["nodes"][0])];
    let origin = DVec3::deserialize(&root["translation"]).unwrap_or_default();
    let batches = list(&json, "nodes")
        .iter()
        .enumerate()
        .filter_map(|(node, json)| batch(node, &json["extras"]["wpd"], origin))
        .collect();
    if !options.instancing {
        instances::expand(&mut json, binary);
    }
    let binary = buffers::repack(&mut json, binary, options.compress, shared, library)?;
    textures::export(&mut json, options, shared, library)?;
    json.as_object_mut().into_iter().for_each(|lists| lists.retain(|_, list| *list != json!([])));
    Ok((wpd_scene::container(json.to_string().into_bytes(), &binary), batches))
}

fn batch(node: usize, extras: &Value, origin: DVec3) -> Option<Batch> {
    let [min, max] =
        ["min", "max"].map(|end| DVec3::deserialize(&extras["bounds"][end]).map(|it| (it + origin).into()));
    Some(Batch {
        node,
        fingerprint: extras["batch"].as_str()?.into(),
        cast_shadow: extras["cast_shadow"].as_bool()?,
        bounds: Bounds { min: min.ok()?, max: max.ok()? },
        actors: Vec::deserialize(&extras["actors"]).ok()?,
    })
}

pub(super) fn list<'a>(json: &'a Value, name: &str) -> &'a [Value] {
    json[name].as_array().map_or(&[], Vec::as_slice)
}

pub(super) fn list_mut<'a>(json: &'a mut Value, name: &str) -> &'a mut Vec<Value> {
    if !json[name].is_array() {
        json[name] = json!([]);
    }
    json[name].as_array_mut().expect("it was just made an array")
}

pub(super) fn number(value: &Value) -> usize {
    value.as_u64().unwrap_or(0) as usize
}

pub(super) fn blob_at(uri: &Value) -> Result<Blob> {
    uri.as_str()
        .and_then(Blob::from_name)
        .with_context(|| format!("the artifact refers to {uri}, which is no file of the cache"))
}

/// Both as used and as required, or as neither.
pub(super) fn set_extension(json: &mut Value, name: &str, is_required: bool) {
    for list in ["extensionsUsed", "extensionsRequired"] {
        list_mut(json, list).retain(|known| known != name);
        list_mut(json, list).extend(is_required.then(|| json!(name)));
    }
}
