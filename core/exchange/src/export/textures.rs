//! A model's images, and the forms of them that engines want but glTF has no place for.
//!
//! Those stand beside the plain images and are named in `extras`, so that the model stays valid and every viewer draws it.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use serde_json::{Value, json};
use wpd_base::{Blob, Digest};
use wpd_scene::{Image, Library, to_byte};
use wpd_world::ExportOptions;

use super::folder::Shared;
use super::ktx::{self, Encoding};
use super::model::{blob_at, list, list_mut, number};

/// Where a material's metallic, roughness and specular come from.
#[derive(serde::Serialize)]
struct Mrs {
    metallic_roughness: Option<Blob>,
    specular: Option<Blob>,
    factors: [f32; 3],
}

pub(super) fn export(json: &mut Value, options: ExportOptions, shared: &mut Shared, library: &Library) -> Result<()> {
    let blobs: Vec<Blob> = list(json, "images").iter().map(|image| blob_at(&image["uri"])).collect::<Result<_>>()?;
    let mut encodings = BTreeMap::new();
    list(json, "materials").iter().for_each(|material| find_encodings(material, json, &mut encodings));
    for (index, &blob) in blobs.iter().enumerate() {
        json["images"][index]["uri"] =
            shared.add("textures", blob.digest, blob.kind.extension(), || Ok(library.store.read(blob)?))?.into();
        if let Some(&encoding) = encodings.get(&index).filter(|_| options.ktx2) {
            json["images"][index]["extras"] = add_ktx2(blob.digest, encoding, shared, || Ok(library.image(blob)?))?;
        }
    }
    for index in (0..list(json, "materials").len()).filter(|_| options.unreal_mrs) {
        let material = &json["materials"][index];
        let (own, specular) = (&material["pbrMetallicRoughness"], &material["extensions"]["KHR_materials_specular"]);
        let infos = [&own["metallicRoughnessTexture"], &specular["specularTexture"]];
        let Some(mut info) = infos.into_iter().find(|info| info.is_object()).cloned() else { continue };
        let [metallic_roughness, specular_map] = infos.map(|info| image_of(info, json).map(|image| blobs[image]));
        let factors = [&own["metallicFactor"], &own["roughnessFactor"], &specular["specularFactor"]];
        let mrs = Mrs {
            metallic_roughness,
            specular: specular_map,
            factors: factors.map(|factor| factor.as_f64().unwrap_or(1.0) as f32),
        };
        let key = Digest::of(&(super::VERSION, &mrs));
        let mut image =
            json!({ "uri": shared.add("textures", key, "png", || Ok(mrs.in_unreals_order(library)?.encode_png()))? });
        if options.ktx2 {
            image["extras"] = add_ktx2(key, Encoding::Linear, shared, || mrs.in_unreals_order(library).map(Arc::new))?;
        }
        let mut texture = json["textures"][number(&info["index"])].clone();
        texture["source"] = index_of(list_mut(json, "images"), image).into();
        info["index"] = index_of(list_mut(json, "textures"), texture).into();
        json["materials"][index]["extras"] = json!({ "wpd": { "unreal_mrs_texture": info } });
    }
    Ok(())
}

fn index_of(list: &mut Vec<Value>, item: Value) -> usize {
    let index = list.iter().position(|known| *known == item).unwrap_or(list.len());
    list.extend((index == list.len()).then_some(item));
    index
}

fn image_of(info: &Value, json: &Value) -> Option<usize> {
    Some(number(&json["textures"][info["index"].as_u64()? as usize]["source"]))
}

fn find_encodings(value: &Value, json: &Value, encodings: &mut BTreeMap<usize, Encoding>) {
    for (name, value) in value.as_object().into_iter().flatten() {
        let encoding = match name.to_lowercase() {
            name if name.ends_with("normaltexture") => Encoding::Normal,
            name if name.ends_with("colortexture") || name == "emissivetexture" => Encoding::Color,
            _ => Encoding::Linear,
        };
        match image_of(value, json).filter(|_| name.ends_with("Texture")) {
            Some(image) => drop(encodings.entry(image).or_insert(encoding)),
            None => find_encodings(value, json, encodings),
        }
    }
}

fn add_ktx2(
    key: Digest,
    encoding: Encoding,
    shared: &mut Shared,
    image: impl FnOnce() -> Result<Arc<Image>>,
) -> Result<Value> {
    let uri = shared.add("textures", Digest::of(&(super::VERSION, key, encoding)), "ktx2", || {
        Ok(ktx::encode(image()?, encoding))
    })?;
    Ok(json!({ "wpd": { "ktx2": uri } }))
}

impl Mrs {
    /// R metallic, G roughness and B specular, where a half is glTF's 1. The factors are multiplied in.
    fn in_unreals_order(&self, library: &Library) -> Result<Image> {
        let open = |blob: Option<Blob>| blob.map(|blob| library.image(blob)).transpose();
        let (packed, specular) = (open(self.metallic_roughness)?, open(self.specular)?);
        let (width, height) = packed.as_ref().or(specular.as_ref()).map_or((1, 1), |image| (image.width, image.height));
        Ok(Image::from_fn(width, height, |x, y| {
            let channel = |image: &Option<Arc<Image>>, channel: usize| {
                image.as_ref().map_or(1.0, |image| {
                    let index = y * image.height / height * image.width + x * image.width / width;
                    f32::from(image.pixels[index as usize][channel]) / 255.0
                })
            };
            let [metallic, roughness, strength] = self.factors;
            [
                metallic * channel(&packed, 2),
                roughness * channel(&packed, 1),
                0.5 * strength * channel(&specular, 3),
                1.0,
            ]
            .map(to_byte)
        }))
    }
}
