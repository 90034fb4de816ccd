//! A model's images, and the forms of them that engines want but glTF has no place for.
//!
//! Those stand beside the plain images and are named in `extras`, so that the model stays valid and every viewer draws it.

use std::sync::Arc;

use anyhow::Result;
use rustc_hash::FxHashMap;
use wpd_base::{Blob, BlobKind, Digest};
use wpd_scene::glb::{self, Document, ExtensionField, Extras, ImageExtras, MaterialExtras, SPECULAR, index_of};
use wpd_scene::{Image, Library, to_byte};

use super::folder::{SharedFiles, blob_at};
use super::ktx::{self, TexelRole};

/// It says where a material's metallic, roughness and specular come from.
#[derive(serde::Serialize)]
struct Mrs {
    metallic_roughness: Option<Blob>,
    specular: Option<Blob>,
    factors: [f32; 3],
}

pub(super) fn export(document: &mut Document, shared: &mut SharedFiles) -> Result<()> {
    let library = shared.library;
    let blobs: Vec<Blob> = document.images.iter().map(|image| blob_at(&image.uri)).collect::<Result<_>>()?;
    let mut encodings = FxHashMap::default();
    for (field, info) in document.materials.iter().flat_map(glb::Material::textures) {
        encodings.entry(document.textures[info.index].source).or_insert(encoding_of(field));
    }
    for (index, (image, &blob)) in document.images.iter_mut().zip(&blobs).enumerate() {
        image.uri = shared.add_blob("textures", blob, blob.kind.extension())?;
        image.mime_type = blob.kind.media_type().into();
        if let Some(&encoding) = encodings.get(&index)
            && let Some(ktx2) = ktx::add(blob.digest, encoding, shared, || Ok(library.image(blob)?))?
        {
            image.extras = Some(Extras { wpd: ImageExtras { ktx2 } });
        }
    }
    if !shared.options.unreal_mrs {
        return Ok(());
    }
    for material in &mut document.materials {
        let pbr = &material.pbr_metallic_roughness;
        let specular_map = material.textures().find(|(field, _)| *field == "specularTexture").map(|(_, info)| info);
        let infos = [pbr.metallic_roughness_texture.as_ref(), specular_map];
        let Some(mut info) = infos.into_iter().flatten().next().cloned() else { continue };
        let [metallic_roughness, specular] = infos.map(|info| Some(blobs[document.textures[info?.index].source]));
        let strength = match material.extensions.get(SPECULAR).and_then(|fields| fields.get("specularFactor")) {
            Some(ExtensionField::Factor(factor)) => factor.as_f64().unwrap_or(1.0) as f32,
            _ => 1.0,
        };
        let mrs = Mrs { metallic_roughness, specular, factors: [pbr.metallic_factor, pbr.roughness_factor, strength] };
        let key = Digest::of(&(super::VERSION, &mrs));
        let uri = shared.add("textures", key, "png", || Ok(mrs.in_unreals_order(library)?.encode_png()))?;
        let ktx2 = ktx::add(key, TexelRole::Linear, shared, || mrs.in_unreals_order(library).map(Arc::new))?;
        let extras = ktx2.map(|ktx2| Extras { wpd: ImageExtras { ktx2 } });
        let image = glb::Image { uri, mime_type: BlobKind::Png.media_type().into(), extras };
        let source = index_of(&mut document.images, image);
        let sampler = document.textures[info.index].sampler;
        info.index = index_of(&mut document.textures, glb::Texture { source, sampler });
        material.extras = Some(Extras { wpd: MaterialExtras { unreal_mrs_texture: info } });
    }
    Ok(())
}

fn encoding_of(field: &str) -> TexelRole {
    match field.to_lowercase() {
        field if field.ends_with("normaltexture") => TexelRole::Normal,
        field if field.ends_with("colortexture") || field == "emissivetexture" => TexelRole::Color,
        _ => TexelRole::Linear,
    }
}

impl Mrs {
    /// R metallic, G roughness and B specular, where a half is glTF's 1. The factors are multiplied in.
    fn in_unreals_order(&self, library: &Library) -> Result<Image> {
        let open = |blob: Option<Blob>| blob.map(|blob| library.image(blob)).transpose();
        let packed = open(self.metallic_roughness)?;
        let specular = open(self.specular)?;
        let (width, height) = packed.as_ref().or(specular.as_ref()).map_or((1, 1), |image| (image.width, image.height));
        Ok(Image::from_fn(width, height, |x, y| {
            let texel = |image: &Image| image.stretched_pixel([x, y], [width, height]).map(|it| f32::from(it) / 255.0);
            let [packed, specular] = [&packed, &specular].map(|image| image.as_deref().map_or([1.0; 4], texel));
            let [metallic, roughness, strength] = self.factors;
            [metallic * packed[2], roughness * packed[1], 0.5 * strength * specular[3], 1.0].map(to_byte)
        }))
    }
}
