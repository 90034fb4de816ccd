//! Finds, checks and stores the images that materials use.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io;

use glam::Vec2;
use rustc_hash::FxHashMap;
use serde::Deserialize;
use serde_json::Value;
use wpd_base::parallel;

use super::document::Document;
use super::source::{GltfReader, embedded, unescape};
use super::{ReadError, Result, invalid, item};
use crate::{ImageRef, LibraryError, Sampler, Texture, Wrap};

/// Their images are sampled as sRGB.
const COLOR_TEXTURES: [&str; 4] =
    ["baseColorTexture", "emissiveTexture", "diffuseTexture", "specularGlossinessTexture"];

pub(super) struct Textures<'a> {
    document: &'a Document<'a>,
    /// By image index; a missing file has no entry.
    images: FxHashMap<usize, ImageRef>,
}

impl<'a> Textures<'a> {
    pub(super) fn load(source: &GltfReader<'a>, materials: &[&Value]) -> Result<Self> {
        let document = source.document;
        let mut infos = Vec::new();
        materials.iter().for_each(|material| find_texture_infos(material, &mut infos));
        let mut used = BTreeMap::new();
        for (key, info) in infos {
            used.extend(image_index(document, info)?.map(|index| (index, COLOR_TEXTURES.contains(&key))));
        }
        let loaded = parallel::map(&used, 1, |(&index, &srgb)| load_image(source, index, srgb));
        let mut images = FxHashMap::default();
        for (index, image) in used.into_keys().zip(loaded) {
            images.extend(image?.map(|image| (index, image)));
        }
        Ok(Self { document, images })
    }

    /// `info` is a glTF `textureInfo`, or null.
    pub(super) fn get(&self, info: &Value) -> Option<Texture> {
        let image = *self.images.get(&image_index(self.document, info).ok()??)?;
        let texture = &self.document.json["textures"][info["index"].as_u64()? as usize];
        let sampler = texture["sampler"].as_u64().map_or(&Value::Null, |i| &self.document.json["samplers"][i as usize]);
        let wrap = ["wrapS", "wrapT"].map(|axis| match sampler[axis].as_u64() {
            Some(33071) => Wrap::Clamp,
            Some(33648) => Wrap::Mirror,
            _ => Wrap::Repeat,
        });
        let transform = &info["extensions"]["KHR_texture_transform"];
        let pair = |key: &str| Vec2::deserialize(&transform[key]).ok().filter(|pair| pair.is_finite());
        Some(Texture {
            image,
            sampler: Sampler { wrap, nearest: sampler["magFilter"] == 9728 },
            uv_set: transform["texCoord"].as_u64().or(info["texCoord"].as_u64()).unwrap_or(0) as usize,
            offset: pair("offset").unwrap_or(Vec2::ZERO),
            rotation: transform["rotation"].as_f64().unwrap_or(0.0).clamp(-1e6, 1e6) as f32,
            scale: pair("scale").unwrap_or(Vec2::ONE),
        })
    }
}

fn find_texture_infos<'a>(value: &'a Value, found: &mut Vec<(&'a str, &'a Value)>) {
    for (key, value) in value.as_object().into_iter().flatten() {
        if key.ends_with("Texture") {
            found.push((key, value));
        } else if key == "extensions" || key == "pbrMetallicRoughness" || key.starts_with("KHR_materials_") {
            find_texture_infos(value, found);
        }
    }
}

/// Prefers the core image, which can be passed on as it is.
fn image_index(document: &Document, info: &Value) -> Result<Option<usize>> {
    let Some(index) = info["index"].as_u64().map(|index| index as usize) else { return Ok(None) };
    item(&document.root.textures, index, "texture")?;
    let texture = &document.json["textures"][index];
    let choices = [texture, &texture["extensions"]["EXT_texture_webp"], &texture["extensions"]["KHR_texture_basisu"]];
    Ok(choices.iter().find_map(|choice| choice["source"].as_u64()).map(|source| source as usize))
}

/// None, with a warning, if its file is missing.
fn load_image(source: &GltfReader, index: usize, srgb: bool) -> Result<Option<ImageRef>> {
    let image = item(&source.document.root.images, index, "image")?;
    let mut file = None;
    let bytes: Cow<[u8]> = match (&image.uri, image.buffer_view) {
        (_, Some(view)) => source.view(view.value())?.into(),
        (Some(uri), None) => match embedded(uri) {
            Some(bytes) => bytes?.into(),
            None => match source.files.read(file.insert(unescape(uri))) {
                Ok(bytes) => bytes.into(),
                Err(error) if error.kind() == io::ErrorKind::NotFound => {
                    source.warn(format!("its texture {} is missing; a plain one stands in", unescape(uri)));
                    return Ok(None);
                }
                Err(error) => return Err(ReadError::Referenced { uri: unescape(uri), cause: error.to_string() }),
            },
        },
        (None, None) => return invalid(format!("image {index} has neither a URI nor a buffer view")),
    };
    match (source.library.add_texture_file(&bytes, srgb), file) {
        (Ok(image), _) => Ok(Some(image)),
        (Err(LibraryError::Store(error)), _) => Err(error.into()),
        (Err(LibraryError::Image(error)), Some(uri)) => Err(ReadError::Referenced { uri, cause: error.to_string() }),
        (Err(LibraryError::Image(error)), None) => invalid(format!("its image {index}: {error}")),
    }
}
