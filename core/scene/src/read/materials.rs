//! Leads from glTF's materials and their extensions to our one model, with every factor in its legal range.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use super::nodes::Draw;
use super::source::GltfReader;
use super::textures::Textures;
use super::{Result, item, specular_glossiness};
use crate::{AlphaMode, Extension, Material};

/// Ratified extensions whose textures are all plain `…Texture` keys.
const PASSED_ON: [&str; 9] = [
    "KHR_materials_anisotropy",
    "KHR_materials_clearcoat",
    "KHR_materials_dispersion",
    "KHR_materials_ior",
    "KHR_materials_iridescence",
    "KHR_materials_sheen",
    "KHR_materials_specular",
    "KHR_materials_transmission",
    "KHR_materials_volume",
];

pub(super) struct NamedMaterial {
    pub(super) name: String,
    pub(super) material: Material,
}

/// They are by index. `None` is glTF's default material.
pub(super) type Materials = BTreeMap<Option<usize>, NamedMaterial>;

/// The materials that `draws` use.
pub(super) fn read_used(source: &GltfReader, draws: &[Draw]) -> Result<Materials> {
    let document = source.document;
    let mut used = BTreeMap::from([(None, &Value::Null)]);
    let primitives = draws.iter().flat_map(|draw| &document.root.meshes[draw.mesh].primitives);
    for index in primitives.filter_map(|primitive| Some(primitive.material?.value())) {
        item(&document.root.materials, index, "material")?;
        used.insert(Some(index), &document.json["materials"][index]);
    }
    let textures = Textures::load(source, &Vec::from_iter(used.values().copied()))?;
    let read = |(index, json): (Option<usize>, &Value)| {
        let mut material = metallic_roughness(json, &textures);
        if let Some(legacy) = json["extensions"].get("KHR_materials_pbrSpecularGlossiness") {
            specular_glossiness::convert(legacy, &textures, source.library, &mut material)?;
        }
        Ok((index, NamedMaterial { name: json["name"].as_str().unwrap_or_default().into(), material }))
    };
    used.into_iter().map(read).collect()
}

pub(super) fn unit(value: &Value, default: f32) -> f32 {
    value.as_f64().map_or(default, |value| value.clamp(0.0, 1.0) as f32)
}

pub(super) fn units<const N: usize>(value: &Value, default: f32) -> [f32; N] {
    std::array::from_fn(|index| unit(&value[index], default))
}

fn metallic_roughness(json: &Value, textures: &Textures) -> Material {
    let pbr = &json["pbrMetallicRoughness"];
    let extensions = &json["extensions"];
    let specular = &extensions["KHR_materials_specular"];
    let number = |value: &Value, default: f64, min: f64| value.as_f64().unwrap_or(default).clamp(min, 1e6) as f32;
    let strength = number(&extensions["KHR_materials_emissive_strength"]["emissiveStrength"], 1.0, 0.0);
    let unlit = extensions.get("KHR_materials_unlit").is_some();
    let infos = [
        &pbr["baseColorTexture"],
        &pbr["metallicRoughnessTexture"],
        &json["normalTexture"],
        &json["occlusionTexture"],
        &json["emissiveTexture"],
        &specular["specularTexture"],
    ];
    let lacks_map = |info: &Value| !info.is_null() && textures.get(info).is_none();
    let emissive = units(&json["emissiveFactor"], 0.0).map(|channel| channel * strength);
    let passed = PASSED_ON.iter().filter_map(|name| passed_on(name, extensions, textures));
    Material {
        base_color: units(&pbr["baseColorFactor"], 1.0),
        // Without their maps, these factors would make the stand-in a mirror or a lamp.
        metallic: if lacks_map(&pbr["metallicRoughnessTexture"]) { 0.0 } else { unit(&pbr["metallicFactor"], 1.0) },
        emissive: if lacks_map(&json["emissiveTexture"]) { [0.0; 3] } else { emissive },
        roughness: unit(&pbr["roughnessFactor"], 1.0),
        specular: unit(&specular["specularFactor"], 1.0),
        normal_scale: number(&json["normalTexture"]["scale"], 1.0, -1e6),
        occlusion_strength: unit(&json["occlusionTexture"]["strength"], 1.0),
        textures: std::array::from_fn(|slot| textures.get(infos[slot]).filter(|_| !unlit || slot == 0)),
        alpha: match json["alphaMode"].as_str() {
            Some("MASK") => AlphaMode::Mask { cutoff: number(&json["alphaCutoff"], 0.5, 0.0) },
            Some("BLEND") => AlphaMode::Blend,
            _ => AlphaMode::Opaque,
        },
        two_sided: json["doubleSided"] == true,
        unlit,
        extensions: if unlit { Vec::new() } else { passed.collect() },
    }
}

fn passed_on(name: &str, extensions: &Value, textures: &Textures) -> Option<Extension> {
    let mut factors = Map::new();
    let mut maps = Vec::new();
    for (key, value) in extensions[name].as_object()? {
        match key.as_str() {
            "specularFactor" | "specularTexture" | "extras" | "extensions" => {}
            _ if key.ends_with("Texture") => maps.extend(textures.get(value).map(|texture| (key.clone(), texture))),
            _ => drop(factors.insert(key.clone(), as_floats(value))),
        }
    }
    let says_something = !(factors.is_empty() && maps.is_empty());
    says_something.then(|| Extension { name: name.into(), factors: Value::Object(factors).to_string(), textures: maps })
}

/// It makes `1` and `1.0` the same content.
fn as_floats(value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(as_floats).collect(),
        _ => value.as_f64().map_or_else(|| value.clone(), Value::from),
    }
}
