//! The container, the JSON, and whether we understand all that the file requires.

use glam::DVec3;
use gltf::json::Root;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{ReadError, Result, invalid};
use crate::is_lfs_pointer;

/// Each takes far more memory than its text.
const MAX_VALUES: usize = 1 << 25;

/// Required extensions that we read, or that do not change what a mesh looks like.
const UNDERSTOOD: [&str; 12] = [
    "EXT_mesh_gpu_instancing",
    "EXT_meshopt_compression",
    "EXT_texture_webp",
    "KHR_animation_pointer",
    "KHR_draco_mesh_compression",
    "KHR_lights_punctual",
    "KHR_mesh_quantization",
    "KHR_meshopt_compression",
    "KHR_node_visibility",
    "KHR_texture_basisu",
    "KHR_texture_transform",
    "KHR_xmp_json_ld",
];

pub(super) struct Document<'a> {
    pub(super) root: Root,
    /// It is for materials and extensions, and for transforms in double precision.
    pub(super) json: Value,
    pub(super) binary: Option<&'a [u8]>,
}

impl<'a> Document<'a> {
    pub(super) fn parse(bytes: &'a [u8]) -> Result<Self> {
        if is_lfs_pointer(bytes) {
            return invalid("it is a Git LFS pointer, not the mesh; run `git lfs pull`");
        }
        let (text, binary) = if bytes.starts_with(b"glTF") { split_glb(bytes)? } else { (bytes, None) };
        let (text, _, is_malformed) = encoding_rs::UTF_8.decode(text);
        match text.trim_ascii_start().bytes().next() {
            None => return invalid("the file is empty"),
            Some(b'{') => {}
            Some(_) => return invalid("it is not a glTF or GLB file"),
        }
        let values =
            if text.len() > MAX_VALUES { text.bytes().filter(|byte| b",[{".contains(byte)).count() } else { 0 };
        if values > MAX_VALUES {
            return invalid(format!("its JSON has {values} values, over the limit of {MAX_VALUES}"));
        }
        if is_malformed {
            return invalid("its JSON is not UTF-8");
        }
        let mut json: Value = serde_json::from_str(text.trim_end_matches('\0'))
            .or_else(|error| invalid(format!("its JSON cannot be read: {error}")))?;
        check_requirements(&json)?;
        make_whole_numbers_integers(&mut json);

        // The schema is stricter about these than glTF is, and nothing here needs them.
        let object = json.as_object_mut().expect("the text starts with a brace");
        object.retain(|key, _| key != "animations" && key != "cameras");
        for scene in object.get_mut("scenes").and_then(Value::as_array_mut).into_iter().flatten() {
            scene.as_object_mut().map(|scene| scene.entry("nodes").or_insert(json!([])));
        }
        let root = Root::deserialize(&json).map_err(|error| ReadError::Invalid(format!("not valid glTF: {error}")))?;
        Ok(Self { root, json, binary })
    }

    pub(super) fn take_root_translation(&mut self) -> DVec3 {
        let root = self.root.scenes.first().and_then(|scene| scene.nodes.first());
        let translation = root.and_then(|root| self.json["nodes"].get_mut(root.value())?.get_mut("translation"));
        translation.and_then(|value| DVec3::deserialize(value.take()).ok()).unwrap_or_default()
    }
}

/// glTF allows `3.0` wherever it asks for an integer.
fn make_whole_numbers_integers(json: &mut Value) {
    match json {
        Value::Array(items) => items.iter_mut().for_each(make_whole_numbers_integers),
        Value::Object(fields) => fields
            .iter_mut()
            .filter(|(key, _)| *key != "extras")
            .for_each(|(_, value)| make_whole_numbers_integers(value)),
        Value::Number(number) if number.is_f64() => {
            let is_whole = |value: &f64| value.is_sign_positive() && f64::from(*value as u32) == *value;
            if let Some(whole) = number.as_f64().filter(is_whole) {
                *number = (whole as u32).into();
            }
        }
        _ => {}
    }
}

fn check_requirements(json: &Value) -> Result<()> {
    let asset = &json["asset"];
    let version = asset["version"].as_str().unwrap_or("(none)");
    if !version.starts_with("2.") {
        return invalid(format!("its glTF version is {version}; wpd reads 2.0"));
    }
    if let Some(needed) = asset["minVersion"].as_str().filter(|&needed| needed != "2.0") {
        return invalid(format!("it needs glTF {needed}; wpd reads 2.0"));
    }
    let mut required = json["extensionsRequired"].as_array().into_iter().flatten().filter_map(Value::as_str);
    match required.find(|name| !name.starts_with("KHR_materials_") && !UNDERSTOOD.contains(name)) {
        Some(name) => invalid(format!("it requires the unknown extension {name}")),
        None => Ok(()),
    }
}

pub(crate) fn split_glb(bytes: &[u8]) -> Result<(&[u8], Option<&[u8]>)> {
    let word = |at: usize| bytes.get(at..)?.first_chunk().map(|&word| u32::from_le_bytes(word) as usize);
    let length = word(8).unwrap_or(20);
    if length > bytes.len() {
        return invalid(format!("the GLB is truncated: it has {} of {length} bytes", bytes.len()));
    }
    if word(4) != Some(2) {
        return invalid("it is not a version 2 GLB");
    }
    let mut json = None;
    let mut binary = None;
    let mut at = 12;
    while let Some(size) = word(at).filter(|_| at + 8 <= length) {
        let Some(chunk) = bytes[..length].get(at + 8..at + 8 + size) else {
            return invalid("the GLB is truncated: a chunk runs past its end");
        };
        match &bytes[at + 4..at + 8] {
            b"JSON" => json = json.or(Some(chunk)),
            b"BIN\0" => binary = binary.or(Some(chunk)),
            _ => {}
        }
        at += 8 + size;
    }
    json.map_or_else(|| invalid("the GLB has no JSON chunk"), |json| Ok((json, binary)))
}
